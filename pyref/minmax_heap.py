"""The min-max heap: both the least and the greatest item can be removed in O(log n).

Items lie in a list as a binary tree. One on an even level is the least of its subtree; on an odd level, the greatest:

    min            1
    max        9       7
    min      2   4   3   5
"""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

Item = TypeVar("Item", bound=Any)


def _on_min_level(index: int) -> bool:
    return (index + 1).bit_length() % 2 == 1


class MinMaxHeap(Generic[Item]):
    """A collection of comparable items."""

    def __init__(self, values: Iterable[Item] = ()) -> None:
        self.items: list[Item] = []
        for value in values:
            self.push(value)

    def __len__(self) -> int:
        return len(self.items)

    def _out_of_order(self, lower: int, upper: int) -> bool:
        """Whether an item breaks the rule of an ancestor's level."""
        a, b = self.items[lower], self.items[upper]
        return bool(a < b if _on_min_level(upper) else b < a)

    def _swap(self, a: int, b: int) -> None:
        self.items[a], self.items[b] = self.items[b], self.items[a]

    def push(self, value: Item) -> None:
        """Append. The parent decides whether the item climbs the min or the max levels, two at a time."""
        at = len(self.items)
        self.items.append(value)
        if at > 0 and self._out_of_order(at, parent := (at - 1) // 2):
            self._swap(at, parent)
            at = parent
        while at > 2 and self._out_of_order(at, grandparent := (at - 3) // 4):
            self._swap(at, grandparent)
            at = grandparent

    def _max_index(self) -> int:
        return max(range(min(3, len(self))), key=lambda index: (self.items[index], index), default=0)

    def min(self) -> Item:
        """The least item is the root."""
        return self.items[0]

    def max(self) -> Item:
        """The greatest is a child of the root, if it has any."""
        return self.items[self._max_index()]

    def _remove(self, at: int) -> Item:
        """The last item takes the place, and sinks by swapping with its most extreme child or grandchild."""
        self._swap(at, -1)
        removed = self.items.pop()
        extreme = min if _on_min_level(at) else max
        while below := [i for i in (2 * at + 1, 2 * at + 2, *range(4 * at + 3, 4 * at + 7)) if i < len(self)]:
            best = extreme(below, key=lambda index: self.items[index])
            if not self._out_of_order(best, at):
                break
            self._swap(best, at)
            if best <= 2 * at + 2:
                break
            if self._out_of_order(best, parent := (best - 1) // 2):
                self._swap(best, parent)
            at = best
        return removed

    def pop_min(self) -> Item:
        """Remove and return the least item."""
        return self._remove(0)

    def pop_max(self) -> Item:
        """Remove and return the greatest item."""
        return self._remove(self._max_index())
