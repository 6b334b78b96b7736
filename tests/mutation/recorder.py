"""A pytest plugin that writes down how long each test takes, and which blocks of the C it runs."""

import ctypes
import json
import os
from pathlib import Path

import numpy as np
import pytest

_reached = np.frombuffer(
    (ctypes.c_ubyte * 2**21).in_dll(ctypes.CDLL(os.environ["SCOREWOOD_EXTENSION"]), "sw_reached"), "u1"
)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The other slow tests start processes, which would not see a mutant."""
    items[:] = [item for item in items if "differential" in item.path.parts or not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> object:
    record = {
        "test": f"{item.nodeid}|{call.when}",
        "seconds": call.duration,
        "blocks": np.flatnonzero(_reached).tolist(),
    }
    _reached[:] = 0
    with Path(os.environ["SCOREWOOD_RECORDS"], f"{os.getpid()}.jsonl").open("a") as file:
        print(json.dumps(record), file=file)
    return (yield)
