"""Running some tests on one mutant, in a process that is forked with the large libraries loaded already."""

import multiprocessing
import os
import resource
import sys
from importlib.machinery import SourceFileLoader
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType

import pytest
from mutants import Mutant

MOST_BYTES = 2**33  # of one process, since a mutant may ask for any amount

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "hypothesis", "pandas", "scipy.stats", "sklearn.ensemble", "narwhals"])


class _Chosen:
    """A plugin that keeps only some tests, and reports the first to fail."""

    def __init__(self, tests: list[str], connection: Connection) -> None:
        self.tests = set(tests)
        self.connection = connection

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self.tests]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.connection.send(report.nodeid)
            os._exit(0)


def _load_in_place(mutant: Mutant) -> None:
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_mutated = Path(loader.path) == mutant.path
        return compile(mutant.source(), loader.path, "exec") if is_mutated else usual(loader, name)

    SourceFileLoader.get_code = get_code


def _run(mutant: Mutant | None, extension: Path | None, tests: list[str], connection: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if extension:
        os.environ["SCOREWOOD_EXTENSION"] = str(extension)
    elif mutant:
        _load_in_place(mutant)
    files = [*dict.fromkeys(test.partition("::")[0] for test in tests)]
    options = ["-p", "no:cacheprovider", "-p", "no:xdist", "--tb=no", "--hypothesis-profile", "unshrunk"]
    status = pytest.main([*options, *files], [_Chosen(tests, connection)])
    connection.send(None if status == pytest.ExitCode.OK else f"collecting ({status!r})")
    os._exit(0)


def first_failure(mutant: Mutant | None, extension: Path | None, tests: list[str], patience: float) -> str | None:
    """The test that failed, or what else went wrong. A mutant of the C comes as a built `extension`."""
    ours, theirs = _context.Pipe(duplex=False)
    process = _context.Process(target=_run, args=(mutant, extension, tests, theirs))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(patience) else "a hang"
    except EOFError:
        return "a crash"
    finally:
        process.kill()
        process.join()
