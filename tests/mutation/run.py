"""Changes the sources one token at a time, and checks that the tests notice.

A mutant is caught if a test fails, crashes or hangs, or if a C driver trips a sanitizer. A survivor either gets a
new test, or a line in equivalent.txt that says why it cannot change a result.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants import Mutant, sample

ROOT = Path.cwd()
SOURCES, BUILD = ROOT / "csrc", ROOT / "build"
FLAGS = {"plain": "-O1", "checked": "-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"}
SUBJECTS = ["structures", "sort", "grow", "scan", "forest", "shortcuts", "auto", "smooth", "decisions"]
DRIVERS = "tests/native/test_drivers.py::test_driver"
HANG = ["-o", "faulthandler_timeout=40", "-o", "faulthandler_exit_on_timeout=true"]


def compile_into(folder: Path, build: str, sources: list[Path]) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-std=c99", "-ffp-contract=off", "-fPIC", "-w", *FLAGS[build].split(), "-c", *sources]
    return not subprocess.run(command, cwd=folder, capture_output=True).returncode


def passes(tests: list[str], folder: Path | None = None, **variables: object) -> bool:
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", "--hypothesis-profile", "unshrunk"]
    environment = os.environ | {f"SCOREWOOD_{name}": str(value) for name, value in variables.items()} | {"CC": "gcc"}
    environment["OMP_NUM_THREADS"] = "1"
    return not subprocess.run([*command, *tests], cwd=folder, env=environment, capture_output=True).returncode


def likely_tests(mutant: Mutant | None) -> list[str]:
    """Every test that can see the mutant. Files whose names share a word with its path go first."""
    package = mutant.path.relative_to(ROOT).parts[0] if mutant else ""
    folders = {"pyref": ["spec", "differential"], "pyfast": ["differential", "api"]}.get(package, ["spec"])
    files = sorted(path.relative_to(ROOT) for name in folders for path in (ROOT / "tests" / name).glob("test_*.py"))
    words = {word[:5] for word in re.findall("[a-z]{4,}", str(mutant.path.relative_to(ROOT)))} if mutant else set()
    return [str(path) for path in sorted(files, key=lambda path: not any(word in path.stem[5:] for word in words))]


def python_fate(mutant: Mutant | None) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "copy")
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
        if mutant:
            (folder / mutant.path.relative_to(ROOT)).write_text(mutant.source())
        return "survived" if passes([*HANG, "-m", "not slow", *likely_tests(mutant)], folder) else "caught"


def c_fate(mutant: Mutant | None) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources, changed = Path(shutil.copytree(SOURCES, folder / "csrc")), []
        if mutant:
            (sources / mutant.path.relative_to(SOURCES)).write_text(mutant.source())
            changed = list(sources.rglob(mutant.path.name if mutant.path.suffix == ".c" else "*.c"))
        for build, flags in FLAGS.items():
            objects = Path(shutil.copytree(BUILD / "mutation" / build, folder / build))
            if changed and not compile_into(objects, build, changed):
                return "not valid C"
            if build == "plain":
                linked = [*objects.glob("*.o"), BUILD / "binding.o"]
                subprocess.run(["gcc", "-shared", *linked, "-lm", "-o", folder / "core.so"], check=True)
                tests = [f"tests/differential/test_{subject}.py" for subject in SUBJECTS]
                if not passes([*HANG, *tests], EXTENSION=folder / "core.so"):
                    return "caught"
            elif not passes([DRIVERS], OBJECTS=objects, CFLAGS=flags):
                return "caught"
    return "survived"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=["csrc", "pyfast", "pyref"])
    parser.add_argument("--count", type=int, default=130)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression: run only the mutants whose name matches")
    arguments = parser.parse_args()
    lines = Path(__file__).with_name("equivalent.txt").read_text(encoding="utf-8").splitlines()
    equivalent = {line for line in lines if line and not line.startswith(("#", " "))}
    fate = c_fate if arguments.package == "csrc" else python_fate
    if fate is c_fate:
        shutil.rmtree(BUILD / "mutation", ignore_errors=True)
        for build in FLAGS:
            compile_into(BUILD / "mutation" / build, build, list(SOURCES.rglob("*.c")))
    if fate(None) != "survived":
        sys.exit("the tests must pass on the unchanged sources")
    mutants = sample(ROOT / arguments.package, arguments.count, arguments.seed)
    mutants = [mutant for mutant in mutants if re.search(arguments.only, mutant.name)]
    counts = Counter[str]()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        fates = pool.map(lambda mutant: "equivalent" if mutant.name in equivalent else fate(mutant), mutants)
        for mutant, found in zip(mutants, fates, strict=True):
            counts[found] += 1
            print(f"{found:12}{mutant.name}", flush=True)
    share = counts["caught"] / max(1, counts["caught"] + counts["survived"])
    print(f"{len(mutants)} mutants: {dict(counts)}. Caught {share:.1%} of those that change behaviour; 95% is needed.")
    return share >= 0.95


if __name__ == "__main__":
    sys.exit(not main())
