"""The benchmarks. Each part prints Markdown tables; run them on an idle machine."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import accuracy
import choices
import scale
import speed

from pyfast._base.native import lib

parser = argparse.ArgumentParser(description=__doc__)
parts = {
    "speed": speed.main,
    "scale": scale.main,
    "accuracy": lambda: accuracy.main(arguments.data),
    "defaults": lambda: accuracy.defaults(arguments.data),
    "criteria": choices.criteria,
    "conformal": choices.conformal,
    "allocation": choices.allocation,
}
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
parser.add_argument("--data", type=Path, help="a folder of CSV files, with the target in column y or else last")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - parts.keys():
    parser.error(f"unknown parts: {', '.join(unknown)}")

described = "".join(path.read_text() for path in Path("/proc").glob("cpuinfo"))
processor = next(iter(re.findall(r"model name\s*: (.*)", described)), platform.processor())
packages = "scorewood", "numpy", "scikit-learn", "quantile-forest", "lightgbm"
print(f"{processor}, {os.cpu_count()} cores, vector code {'on' if lib.sw_has_vector_code() else 'off'}")
print(f"Python {platform.python_version()},", ", ".join(f"{name} {version(name)}" for name in packages))
for part in arguments.parts or parts:
    print(f"\n## {part}")
    parts[part]()
