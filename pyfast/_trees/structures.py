"""The two data structures behind the textbook scans, for use on their own."""

import math
import operator
from collections.abc import Iterable
from threading import Lock

import numpy as np

from .._base import checks
from .._base.native import lib, pointer
from .._base.stored import public


@public
class FenwickTree:
    """Prefix sums of `size` numbers, all zero at first, with O(log size) updates and queries.

    Parameters
    ----------
    size
        How many numbers there are.
    """

    def __init__(self, size: int) -> None:
        self._cells = np.zeros(checks.whole("size", size, 0, checks.MAX_ROWS))

    def __len__(self) -> int:
        return len(self._cells)

    def _inside(self, name: str, index: int, stop: int) -> int:
        if not 0 <= operator.index(index) < stop:
            raise IndexError(f"{name} {index} is out of range for a tree of size {len(self)}")
        return int(index)

    def add(self, index: int, value: float) -> None:
        """Add to one of the numbers.

        Parameters
        ----------
        index
            Which one, counting from 0.
        value
            How much.
        """
        amount = checks.real("value", value, -math.inf, math.inf, "()")
        lib.sw_fenwick_add(pointer(self._cells), len(self), self._inside("index", index, len(self)), amount)

    def prefix_sum(self, stop: int) -> float:
        """Returns the sum of the first numbers.

        Parameters
        ----------
        stop
            How many.
        """
        return float(lib.sw_fenwick_prefix(pointer(self._cells), self._inside("stop", stop, len(self) + 1)))

    def range_sum(self, start: int, stop: int) -> float:
        """Returns the sum of a range of the numbers.

        Parameters
        ----------
        start
            The first index.
        stop
            The index after the last.
        """
        return self.prefix_sum(stop) - self.prefix_sum(self._inside("start", start, stop + 1))


@public
class MinMaxHeap:
    """A collection of numbers whose least and greatest can each be removed in O(log n).

    Parameters
    ----------
    values
        The numbers to start with.
    """

    _lock = Lock()  # C runs without the GIL, and a stale size would take it out of bounds

    def __init__(self, values: Iterable[float] = ()) -> None:
        self._items = np.empty(8)
        self._size = 0
        for value in values:
            self.push(value)

    def __len__(self) -> int:
        return self._size

    def _occupied(self) -> int:
        if not self._size:
            raise IndexError("the heap is empty")
        return self._size

    def push(self, value: float) -> None:
        """Add a number.

        Parameters
        ----------
        value
            Any number but NaN.
        """
        number = checks.real("value", value, -math.inf, math.inf, "[]")
        with self._lock:
            if self._size == len(self._items):
                self._items = np.resize(self._items, 2 * self._size)
            lib.sw_heap_push(pointer(self._items), self._size, number)
            self._size += 1

    def min(self) -> float:
        """Returns the least number."""
        self._occupied()
        return float(self._items[0])

    def max(self) -> float:
        """Returns the greatest number."""
        with self._lock:
            return float(lib.sw_heap_max(pointer(self._items), self._occupied()))

    def _pop(self, greatest: bool) -> float:
        with self._lock:
            value = (lib.sw_heap_pop_max if greatest else lib.sw_heap_pop_min)(pointer(self._items), self._occupied())
            self._size -= 1
        return float(value)

    def pop_min(self) -> float:
        """Returns and removes the least number."""
        return self._pop(greatest=False)

    def pop_max(self) -> float:
        """Returns and removes the greatest number."""
        return self._pop(greatest=True)
