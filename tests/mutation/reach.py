"""Which tests reach which line. One traced run of the suite finds that for the C and the Python together."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import coverage
from mutants import Mutant

ROOT = Path.cwd()
FOLDER = ROOT / "build" / "mutation" / "reach"
EXTENSION = FOLDER / "core.so"
DONE = FOLDER / "done"
SUITES = ["tests/spec", "tests/differential", "tests/unit", "tests/api"]
# This reads signatures, which takes no line of the code, so that no trace can show it.
READERS = ("tests/api/test_surface.py",)
UNTIMED_SECONDS = 1.0  # that a test is taken to need, if it was not traced


def _build() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    gcc = ["gcc", "-std=c99", "-ffp-contract=off", "-fPIC", "-O1", "-g"]
    subprocess.run([*gcc, "-c", Path(__file__).with_name("trace.c"), "-o", FOLDER / "trace.o"], check=True)
    linked = [*(ROOT / "csrc").rglob("*.c"), FOLDER / "trace.o", ROOT / "build" / "binding.o"]
    subprocess.run([*gcc, "-fsanitize-coverage=trace-pc", "-shared", *linked, "-lm", "-o", EXTENSION], check=True)


def _forget(files: list[str]) -> None:
    for path in FOLDER.glob("*.jsonl"):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(line for line in lines if json.loads(line)["test"].partition("::")[0] not in files))


def _record(tests: list[str]) -> None:
    variables = {
        "SCOREWOOD_EXTENSION": EXTENSION,
        "SCOREWOOD_RECORDS": FOLDER,
        "COVERAGE_FILE": FOLDER / "python.db",
        "PYTHONPATH": Path(__file__).parent,
    }
    options = "-q -n auto --dist worksteal -p recorder --cov --cov-append --cov-context=test --cov-report="
    command = [sys.executable, "-m", "pytest", *options.split(), "--disable-warnings", "-m", "not deep", *tests]
    subprocess.run(command, env=os.environ | {name: str(value) for name, value in variables.items()}, check=True)
    DONE.touch()


def _changed(folders: list[str], *patterns: str) -> list[str]:
    """The files that are newer than the trace."""
    traced_at = DONE.stat().st_mtime if DONE.exists() else 0
    paths = (path for folder in folders for pattern in patterns for path in Path(folder).rglob(pattern))
    return [str(path) for path in paths if path.stat().st_mtime > traced_at]


def _c_lines(blocks: list[int]) -> dict[int, list[tuple[Path, int]]]:
    """The line at which each block starts, and those from which that was inlined."""
    addresses = "\n".join(f"{block:x}" for block in blocks)
    text = subprocess.check_output(["addr2line", "-a", "-i", "-e", EXTENSION], input=addresses, text=True)
    found = (re.findall(r"^(/.*):(\d+)", part, re.MULTILINE) for part in re.split(r"(?m)^0x.*$", text)[1:])
    return {
        block: [(Path(os.path.normpath(path)), int(line)) for path, line in own]
        for block, own in zip(blocks, found, strict=True)
    }


def _scopes(mutant: Mutant) -> Iterator[range]:
    """The lines of its statement, or of its C function; and, for a constant, which no test runs, those of its file."""
    text = mutant.path.read_text()
    lines = text.splitlines()
    line = text.count("\n", 0, mutant.start) + 1
    if mutant.path.suffix == ".py":
        statements = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
        around = (range(node.lineno, (node.end_lineno or 0) + 1) for node in statements)
        yield min((own for own in around if line in own), key=len, default=range(0))
    else:
        starts = [k + 2 for k, own in enumerate(lines[:-1]) if not own and not lines[k + 1].startswith(" ")]
        yield range(
            max((k for k in starts if k <= line), default=1),
            min((k for k in starts if k > line), default=len(lines) + 1),
        )
    yield range(len(lines) + 1)


def _importers(path: Path) -> tuple[str, ...]:
    """The test files that import a module, or from it."""
    package = re.escape(".".join(path.parent.relative_to(ROOT).parts))
    statement = re.compile(rf"^from {package}(\.| import (.*, )?){path.stem}\b", re.MULTILINE)
    files = (file for suite in SUITES for file in Path(suite).glob("test_*.py"))
    return tuple(str(file) for file in files if statement.search(file.read_text()))


class Reach:
    def __init__(self) -> None:
        records = [json.loads(line) for path in FOLDER.glob("*.jsonl") for line in path.read_text().splitlines()]
        self.seconds = {
            each["test"].removesuffix("|call"): each["seconds"] for each in records if each["test"].endswith("|call")
        }
        self._python = coverage.CoverageData(FOLDER / "python.db")
        self._python.read()
        self._c = defaultdict[Path, defaultdict[int, set[str]]](lambda: defaultdict(set))
        by_block = defaultdict[int, list[str]](list)
        for each in records:
            for block in each["blocks"]:
                by_block[block].append(each["test"])
        for block, places in _c_lines([*by_block]).items():
            for path, line in places:
                self._c[path][line].update(by_block[block])

    def _tests(self, phases: set[str]) -> set[str]:
        """What a fixture reaches may show in any test of its file."""
        files = tuple(phase.partition("::")[0] + "::" for phase in phases if phase.endswith("|setup"))
        named = {phase.rpartition("|")[0] for phase in phases}
        return {test for test in self.seconds if test in named or test.startswith(files)}

    def tests_of(self, mutant: Mutant) -> list[str]:
        """Those of files that import its module come first. Then the quickest do; but one case of each test comes
        before a second of any."""
        by_line = (
            self._python.contexts_by_lineno(str(mutant.path)) if mutant.path.suffix == ".py" else self._c[mutant.path]
        )
        reaching = (
            self._tests({phase for line in scope for phase in by_line.get(line, ())}) for scope in _scopes(mutant)
        )
        found = set(next(filter(None, reaching), self.seconds))
        if mutant.path.suffix == ".py":
            found |= {test for test in self.seconds if test.startswith(READERS)}
        tests = sorted(found, key=lambda test: (self.seconds[test], test))
        seen = Counter[str]()
        turns = {}
        for test in tests:
            turns[test] = seen[function := test.partition("[")[0]]
            seen[function] += 1
        near = _importers(mutant.path)
        return sorted(tests, key=lambda test: (not test.startswith(near), turns[test]))


def traced() -> Reach:
    """A changed source needs a whole new trace. A changed test needs only its own file traced again."""
    if _changed(["csrc", "pyfast", "pyref"], "*.[ch]", "*.py"):
        _build()
        _record(SUITES)
    elif files := _changed(SUITES, "test_*.py"):
        _forget(files)
        _record(files)
    return Reach()


class Named:
    """In place of a trace: every mutant meets the tests in the given files, or of the given names."""

    def __init__(self, names: list[str]) -> None:
        listed = subprocess.check_output([sys.executable, "-m", "pytest", "-q", "--collect-only", *names], text=True)
        self.seconds = {line: UNTIMED_SECONDS for line in listed.splitlines() if line.startswith("tests/")}

    def tests_of(self, mutant: Mutant) -> list[str]:
        return list(self.seconds)
