"""Contributions. The worth of a set of columns is the mean, over background rows, of a quantity of the row that takes
those columns from x and the others from the background. A column's contribution is its Shapley value."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import permutations
from math import factorial
from statistics import mean, variance

from .ranks import Number, add
from .table import Cell
from .tree import Tree

Row = Sequence[Cell]


def contributions(quantity: Callable[[Row], Number], x: Row, background: Sequence[Row]) -> list[Fraction]:
    """By definition: what each column adds to the worth of those before it, averaged over every order."""

    def worth(columns: Sequence[int]) -> Fraction:
        mixed = ([x[k] if k in columns else other[k] for k in range(len(x))] for other in background)
        return add(Fraction(quantity(row)) for row in mixed) / len(background)

    orders = list(permutations(range(len(x))))
    return [
        add(worth(order[: order.index(k) + 1]) - worth(order[: order.index(k)]) for order in orders) / len(orders)
        for k in range(len(x))
    ]


def sampled_contributions(
    quantity: Callable[[Row], Number], x: Row, other: Row, orders: Sequence[Sequence[int]]
) -> tuple[list[Fraction], list[Fraction]]:
    """Estimates against one background row from two or more random orders, and the variance of each estimate.

    Each order is walked both ways. Of any two columns, each then comes first once, so one pair of walks is exact for
    a quantity in which no three columns interact. Every walk adds up to quantity(x) − quantity(other).
    """

    def walk(order: Sequence[int]) -> list[Fraction]:
        row = list(other)
        changes = [Fraction(0)] * len(x)
        for column in order:
            before = Fraction(quantity(row))
            row[column] = x[column]
            changes[column] = Fraction(quantity(row)) - before
        return changes

    pairs = [[(a + b) / 2 for a, b in zip(walk(order), walk(order[::-1]), strict=True)] for order in orders]
    by_column = list(zip(*pairs, strict=True))
    return [mean(own) for own in by_column], [variance(own) / len(orders) for own in by_column]


def tree_contributions(tree: Tree, values: Mapping[int, Fraction], x: Row, other: Row) -> list[Fraction]:
    """The same for one tree and one background row, without trying every order.

    A leaf is reached exactly when some p columns come from x and some q from the other row. So a column of the p
    switches it on when it comes last of them and before all of the q, which is in a share (p − 1)!q!/(p + q)! of the
    orders. A column of the q switches it off in a share p!(q − 1)!/(p + q)!.
    """
    shares = defaultdict[int, Fraction](Fraction)

    def visit(index: int, from_x: frozenset[int], from_other: frozenset[int]) -> None:
        node = tree[index]
        p = len(from_x)
        q = len(from_other)
        if not node.split:
            each = values[index] * Fraction(factorial(p) * factorial(q), factorial(p + q))
            for column in from_x | from_other:
                shares[column] += each / p if column in from_x else -each / q
            return
        column = node.split.feature
        way_of_x, way_of_other = (node.left + node.split.goes_right(row) for row in (x, other))
        if column in from_x or column in from_other or way_of_x == way_of_other:
            visit(way_of_other if column in from_other else way_of_x, from_x, from_other)
        else:
            visit(way_of_x, from_x | {column}, from_other)
            visit(way_of_other, from_x, from_other | {column})

    visit(0, frozenset(), frozenset())
    return [shares[column] for column in range(len(x))]
