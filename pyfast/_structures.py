"""The two data structures behind the textbook scans, for use on their own."""

import math
import operator
from collections.abc import Iterable
from threading import Lock

import numpy as np

from . import _checks
from ._native import lib, pointer


class FenwickTree:
    """Prefix sums of `size` numbers, all zero at first, with O(log size) updates and queries."""

    def __init__(self, size: int) -> None:
        self._cells = np.zeros(_checks.whole("size", size, 0, _checks.MAX_ROWS))

    def __len__(self) -> int:
        return len(self._cells)

    def _inside(self, name: str, index: int, stop: int) -> int:
        if not 0 <= operator.index(index) < stop:
            raise IndexError(f"{name} {index} is out of range for a tree of size {len(self)}")
        return int(index)

    def add(self, index: int, value: float) -> None:
        """Add `value` to the number at `index`."""
        amount = _checks.real("value", value, -math.inf, math.inf, "()")
        lib.sw_fenwick_add(pointer(self._cells), len(self), self._inside("index", index, len(self)), amount)

    def prefix_sum(self, stop: int) -> float:
        """The sum of the numbers before `stop`."""
        return float(lib.sw_fenwick_prefix(pointer(self._cells), self._inside("stop", stop, len(self) + 1)))

    def range_sum(self, start: int, stop: int) -> float:
        """The sum of the numbers from `start` up to, but excluding, `stop`."""
        return self.prefix_sum(stop) - self.prefix_sum(self._inside("start", start, stop + 1))


class MinMaxHeap:
    """A collection of numbers whose least and greatest can each be removed in O(log n)."""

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
        """Add a number."""
        number = _checks.real("value", value, -math.inf, math.inf, "[]")
        with self._lock:
            if self._size == len(self._items):
                self._items = np.resize(self._items, 2 * self._size)
            lib.sw_heap_push(pointer(self._items), self._size, number)
            self._size += 1

    def min(self) -> float:
        """The least number."""
        self._occupied()
        return float(self._items[0])

    def max(self) -> float:
        """The greatest number."""
        with self._lock:
            return float(lib.sw_heap_max(pointer(self._items), self._occupied()))

    def _pop(self, greatest: bool) -> float:
        with self._lock:
            value = (lib.sw_heap_pop_max if greatest else lib.sw_heap_pop_min)(pointer(self._items), self._occupied())
            self._size -= 1
        return float(value)

    def pop_min(self) -> float:
        """Remove and return the least number."""
        return self._pop(greatest=False)

    def pop_max(self) -> float:
        """Remove and return the greatest number."""
        return self._pop(greatest=True)
