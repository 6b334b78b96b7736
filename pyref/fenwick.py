"""The Fenwick tree: prefix sums that can be updated, each in O(log n).

Counting from 1, cell i holds the sum of the values that end at i, as many as the lowest set bit of i:

    cell 8   [1 2 3 4 5 6 7 8]
    cell 4   [1 2 3 4]
    2 and 6  [1 2]   [5 6]
    odd      [1] [3] [5] [7]
"""

from fractions import Fraction

from .ranks import Number


class FenwickTree:
    """Prefix sums of `size` numbers, all zero at first."""

    def __init__(self, size: int) -> None:
        if size < 0:
            raise ValueError(f"size must not be negative; got {size}")
        self.cells = [Fraction(0)] * size

    def __len__(self) -> int:
        return len(self.cells)

    def add(self, index: int, value: Number) -> None:
        """Add to every cell that covers the index: the next such cell is one lowest bit further on."""
        if not 0 <= index < len(self):
            raise IndexError(f"index {index} is out of range")
        cell = index + 1
        amount = Fraction(value)
        while cell <= len(self):
            self.cells[cell - 1] += amount
            cell += cell & -cell

    def prefix_sum(self, stop: int) -> Fraction:
        """The sum before `stop`. Dropping the lowest bit steps to the cell that ends where this one starts."""
        if not 0 <= stop <= len(self):
            raise IndexError(f"stop {stop} is out of range")
        total = Fraction(0)
        while stop:
            total += self.cells[stop - 1]
            stop -= stop & -stop
        return total

    def range_sum(self, start: int, stop: int) -> Fraction:
        """The sum from `start` up to, but excluding, `stop`."""
        if start > stop:
            raise IndexError(f"start {start} is after stop {stop}")
        return self.prefix_sum(stop) - self.prefix_sum(start)
