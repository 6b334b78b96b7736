"""Laying out a model file's arrays so that they compress well.

Arrays of one field lie together, in runs. A run holds the first byte of each number, then the second, and so on.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.native import Array
from .._base.stored import require

_RUN_BYTES = 2**22  # after which another starts, so that little is copied at once


class Planes:
    def __init__(self) -> None:
        self.size = 0
        self._by_field = defaultdict[tuple[str, str], list[tuple[Array, list[Any]]]](list)

    def add(self, field: str, array: Array) -> list[Any]:
        """Returns its type, its shape, and the place for its offset, which `runs` fills."""
        entry = [array.dtype.str, array.shape, None]
        self._by_field[field, array.dtype.str].append((array, entry))
        self.size += array.nbytes
        return entry

    def runs(self) -> list[list[Array]]:
        runs = list[list[Array]]()
        offset = 0
        for arrays in self._by_field.values():
            start = -_RUN_BYTES
            for array, entry in arrays:
                if offset - start >= _RUN_BYTES:
                    runs.append([])
                    start = offset
                runs[-1].append(array)
                entry[-1] = offset
                offset += array.nbytes
        return runs


def described(run: list[Array]) -> tuple[int, int]:
    """The bytes of a number, and how many there are."""
    return run[0].itemsize, sum(array.size for array in run)


def planes_of(run: list[Array]) -> Iterator[bytes]:
    numbers = np.concatenate([array.ravel() for array in run])
    return (plane.tobytes() for plane in numbers.view(np.uint8).reshape(len(numbers), numbers.itemsize).T)


def restored(planes: memoryview, runs: list[tuple[int, int]]) -> memoryview:
    """The arrays end to end."""
    require(sum(width * count for width, count in runs) == len(planes), "runs of other arrays")
    given, out = np.frombuffer(planes, np.uint8), np.empty(len(planes), np.uint8)
    start = 0
    for width, count in runs:
        run = slice(start, start + width * count)
        out[run].reshape(count, width)[:] = given[run].reshape(width, count).T
        start = run.stop
    return out.data
