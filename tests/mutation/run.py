"""Changes the sources one token at a time, and checks that the tests notice.

A mutant is caught if a test fails, crashes or hangs, or if a C driver fails or trips a sanitizer. Only the tests that
reach it are run, the quickest first, until one fails. A survivor either gets a new test, or a line in equivalent.txt
that says why it cannot change a result.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import reach
from mutants import Mutant, sample
from trial import first_failure

ROOT = Path.cwd()
SOURCES, BUILD = ROOT / "csrc", ROOT / "build"
FLAGS = {"plain": "-O1", "checked": "-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"}
DRIVERS = "tests/native/test_drivers.py::test_driver"
FIRST_SECONDS = 3  # of tests in the first process; each later one has four times as many
START_SECONDS = 60  # that a process may take beyond three times its tests' own, before it counts as hanging


def compile_into(folder: Path, build: str, sources: list[Path]) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-std=c99", "-ffp-contract=off", "-fPIC", "-w", "-MMD", *FLAGS[build].split(), "-c", *sources]
    return not subprocess.run(command, cwd=folder, capture_output=True).returncode


def users_of(path: Path) -> list[Path]:
    """The C files that are compiled from this one."""
    rules = (rule.read_text().replace("\\", "").split()[1:] for rule in (BUILD / "mutation" / "plain").glob("*.d"))
    return [Path(names[0]) for names in rules if path in (Path(name).resolve() for name in names)]


def batches(tests: list[str], seconds: dict[str, float], most: float) -> Iterator[list[str]]:
    """Of growing length, so that few files are loaded for a mutant that is soon caught."""
    batch, spent, limit = list[str](), 0.0, FIRST_SECONDS
    for test in tests:
        batch.append(test)
        spent += seconds[test]
        if spent > min(limit, most):
            yield batch
            batch, limit = [], 4 * limit
        if spent > most:
            return
    yield from filter(None, [batch])


def by_tests(
    mutant: Mutant | None, extension: Path | None, work: list[list[str]], seconds: dict[str, float]
) -> str | None:
    for batch in work:
        patience = START_SECONDS + 3 * sum(seconds[test] for test in batch)
        if cause := first_failure(mutant, extension, batch, patience):
            return cause
    return None


def linked(objects: Path) -> Path:
    extension = objects / "core.so"
    subprocess.run(["gcc", "-shared", *objects.glob("*.o"), BUILD / "binding.o", "-lm", "-o", extension], check=True)
    return extension


def by_drivers(objects: Path) -> str | None:
    variables = {"SCOREWOOD_OBJECTS": str(objects), "SCOREWOOD_CFLAGS": FLAGS["checked"], "CC": "gcc"}
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", DRIVERS]
    return "a driver" if subprocess.run(command, env=os.environ | variables, capture_output=True).returncode else None


def c_fate(mutant: Mutant, work: list[list[str]], seconds: dict[str, float]) -> tuple[str, str | None]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = Path(shutil.copytree(SOURCES, folder / "csrc"))
        (sources / mutant.path.relative_to(SOURCES)).write_text(mutant.source())
        changed = [sources / path.relative_to(SOURCES) for path in users_of(mutant.path)]
        plain, checked = (Path(shutil.copytree(BUILD / "mutation" / build, folder / build)) for build in FLAGS)
        if not compile_into(plain, "plain", changed):
            return "not valid C", None
        cause = by_tests(mutant, linked(plain), work, seconds)
        if cause is None and compile_into(checked, "checked", changed):
            cause = by_drivers(checked)
    return "caught" if cause else "survived", cause


def check_without_mutants(package: str, causes: set[str | None], seconds: dict[str, float]) -> None:
    """Whatever caught a mutant must pass on the unchanged code, when it is run in the same way."""
    is_c = package == "csrc"
    tests = sorted(causes & seconds.keys())
    cause = by_tests(None, linked(BUILD / "mutation" / "plain") if is_c else None, [tests] if tests else [], seconds)
    if cause is None and "a driver" in causes:
        cause = by_drivers(BUILD / "mutation" / "checked")
    if cause is not None:
        sys.exit(f"{cause} fails on the unchanged code too, so nothing was measured")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=["csrc", "pyfast", "pyref"])
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression: run only the mutants whose name matches")
    parser.add_argument("--seconds", type=float, default=200, help="of traced tests, after which a mutant has survived")
    parser.add_argument("--tests", nargs="+", help="run just these, with no trace: to try a new test on a survivor")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    reached = reach.Named(arguments.tests) if arguments.tests else reach.traced()
    for build in FLAGS if arguments.package == "csrc" else ():
        shutil.rmtree(BUILD / "mutation" / build, ignore_errors=True)
        if not compile_into(BUILD / "mutation" / build, build, list(SOURCES.rglob("*.c"))):
            sys.exit("the unchanged C does not compile")

    lines = Path(__file__).with_name("equivalent.txt").read_text(encoding="utf-8").splitlines()
    equivalent = {line for line in lines if line and not line.startswith(("#", " "))}
    mutants = sample(ROOT / arguments.package, arguments.count, arguments.seed)
    mutants = [mutant for mutant in mutants if re.search(arguments.only, mutant.name)]
    works = [[*batches(reached.tests_of(mutant), reached.seconds, arguments.seconds)] for mutant in mutants]

    def fate(mutant: Mutant, work: list[list[str]]) -> tuple[str, str | None]:
        if mutant.name in equivalent:
            return "equivalent", None
        if arguments.package == "csrc":
            return c_fate(mutant, work, reached.seconds)
        cause = by_tests(mutant, None, work, reached.seconds)
        return "caught" if cause else "survived", cause

    counts = Counter[str]()
    causes = set[str | None]()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for mutant, (found, cause) in zip(mutants, pool.map(fate, mutants, works), strict=True):
            counts[found] += 1
            causes.add(cause)
            print(f"{found:12}{mutant.name}" + (f"\n{'':12}by {cause}" if cause else ""), flush=True)
    check_without_mutants(arguments.package, causes, reached.seconds)
    share = counts["caught"] / max(1, counts["caught"] + counts["survived"])
    print(f"{len(mutants)} mutants: {dict(counts)}. Caught {share:.1%} of those that change behaviour; 95% is needed.")
    return share >= 0.95


if __name__ == "__main__":
    sys.exit(not main())
