"""Prints the share of branches taken in C and in each package, from the reports in a folder, and requires 95%."""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1])
c, files = (json.loads((folder / name).read_text()) for name in ("c.json", "python.json"))
counts = {"csrc": (c["branch_covered"], c["branch_total"])}
for package in "pyfast", "pyref":
    own = [file["summary"] for name, file in files["files"].items() if name.startswith(package)]
    counts[package] = sum(file["covered_branches"] for file in own), sum(file["num_branches"] for file in own)
for name, (taken, total) in counts.items():
    print(f"{name}: {taken:,} of {total:,} branches, {taken / total:.1%}")
sys.exit(any(taken < 0.95 * total for taken, total in counts.values()))
