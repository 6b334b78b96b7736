"""Filling leaves, and forests: each tree has its own sample of rows and its own random stream."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import inf

from . import holdout, rng
from .forecast import Distribution, mixture, quantile_average
from .grow import grow
from .ranks import Number, add, exact
from .split import Options
from .table import Cell, Table
from .tree import Tree, path

ROW_STREAM, HONESTY_STREAM, GROWTH_STREAM = range(3)
"""Words of a tree's random stream."""


@dataclass(frozen=True)
class FilledTree:
    """A partition, the rows that fill it, and every row that it has seen in either role."""

    tree: Tree
    table: Table
    filling: Sequence[int]
    seen: frozenset[int] = frozenset()

    @cached_property
    def paths(self) -> dict[int, list[int]]:
        return {member: path(self.tree, self.table.X[member]) for member in self.filling}

    def members(self, row: Sequence[Cell]) -> list[int]:
        """The filling rows in this row's leaf or, if that is empty, in its nearest non-empty ancestor."""
        paths = self.paths
        found = (
            [member for member in self.filling if node in paths[member]] for node in reversed(path(self.tree, row))
        )
        return next(members for members in found if members)

    def forecast(self, row: Sequence[Cell]) -> Distribution:
        return Distribution(self.table.sample(self.members(row)))

    def importances(self) -> list[Number]:
        """Each feature's share of the total gain."""
        gains: list[Number] = [0] * len(self.table.X[0])
        for node in self.tree:
            if node.split:
                gains[node.split.feature] += node.gain
        return [gain / (sum(gains) or 1) for gain in gains]


def bulk(ascending: Sequence[Fraction]) -> tuple[Fraction, Fraction]:
    """The range that holds nearly all the values."""
    beyond = min(max(1, len(ascending) // 200), len(ascending) - 1)
    return ascending[beyond], ascending[-1 - beyond]


def fences(ascending: Sequence[Fraction]) -> tuple[Number, Number]:
    """The bulk, extended by its own width on each side."""
    low, high = bulk(ascending)
    return (low - (high - low), high + (high - low)) if high > low else (-inf, inf)


def within_fences(values: Sequence[float]) -> list[float]:
    low, high = fences(sorted(exact(values)))
    return [float(max(low, min(value, high))) for value in values]


def winsorised(table: Table) -> Table:
    """Under leave-one-out, one huge target makes every small child costly, and growth stops. So an ensemble chooses
    its splits on targets clipped to their fences."""
    low, high = fences([table.y[row] for row in table.rows()])
    return replace(table, y=[Fraction(max(low, min(value, high))) for value in table.y])


def draw_member(
    rows: Sequence[int], stream: int, size: int, bootstrap: bool, honest: bool, units: holdout.Units
) -> tuple[Mapping[int, int], list[int], list[int]]:
    """Return how often each row is drawn, the rows that choose a tree's splits, and those that fill its leaves. An
    honest tree has half of the drawn rows for each."""
    counts = holdout.draw(rng.word(stream, ROW_STREAM), rows, units, size, bootstrap)
    seen = [row for row in rows if counts[row]]
    if honest and len(holdout.by_unit(seen, units)) > 1:
        return counts, *holdout.split(rng.word(stream, HONESTY_STREAM), seen, units, len(seen) // 2)
    return counts, seen, seen


def grow_member(
    table: Table,
    rows: Sequence[int],
    options: Options,
    stream: int,
    size: int,
    bootstrap: bool = False,
    honest: bool = False,
    units: holdout.Units = None,
    splitting: Sequence[Fraction] | None = None,
) -> FilledTree:
    """One tree from `size` draws of `rows`. A row drawn twice is one row of double weight.

    The splits are chosen on the targets `splitting`, if given; the leaves always hold the true ones.
    """
    counts, structure, filling = draw_member(rows, stream, size, bootstrap, honest, units)
    table = replace(table, w=[weight * counts.get(row, 0) for row, weight in enumerate(table.w)])
    seen = [*structure, *filling]
    if units is not None:  # a row that weighs nothing is still not a stranger to a tree that saw its unit
        seen = [row for row, unit in enumerate(units) if unit in {units[other] for other in seen}]
    chooser = replace(table, y=splitting or table.y)
    tree = grow(chooser, structure, options, rng.word(stream, GROWTH_STREAM), in_ensemble=True)
    return FilledTree(tree, table, filling, frozenset(seen))


@dataclass(frozen=True)
class Forest:
    members: Sequence[FilledTree]
    aggregation: str = "mixture"

    def pooled(self, row: Sequence[Cell]) -> Distribution:
        """Mixing leaves equally cancels uneven weights when leaves are small: a leaf of one row is that row, whatever
        it weighs. Pooling gives each row its unweighted share of the forest times its weight, and normalises once."""
        leaves = [member.table.sample(member.members(row)) for member in self.members]
        return Distribution([(y, w / len(leaf)) for leaf in leaves for y, w in leaf])

    def forecast(self, row: Sequence[Cell]) -> Distribution:
        if self.aggregation == "pooled":
            return self.pooled(row)
        leaves = [member.forecast(row) for member in self.members]
        return mixture(leaves) if self.aggregation == "mixture" else quantile_average(leaves)

    def out_of_bag(self, row: int) -> Distribution | None:
        """A training row's forecast from the trees that never saw it, if there are any."""
        others = [member for member in self.members if row not in member.seen]
        return replace(self, members=others).forecast(others[0].table.X[row]) if others else None

    def weights(self, row: Sequence[Cell]) -> dict[int, Fraction]:
        """The probability that the mixture, or the pooled one, gives to each training row."""
        shares = defaultdict(list)
        for member in self.members:
            rows = member.members(row)
            for other in rows:
                size = len(rows) if self.aggregation == "pooled" else member.table.weight(rows)
                shares[other].append(member.table.w[other] / size)
        total = add(share for parts in shares.values() for share in parts)
        return {other: add(parts) / total for other, parts in shares.items()}


def grow_forest(
    table: Table,
    options: Options,
    n_trees: int,
    size: int,
    seed: int,
    *,
    bootstrap: bool = False,
    honest: bool = False,
    aggregation: str = "mixture",
    units: holdout.Units = None,
) -> Forest:
    streams = (rng.word(seed, index) for index in range(n_trees))
    rows = table.rows()
    splitting = winsorised(table).y
    members = [grow_member(table, rows, options, s, size, bootstrap, honest, units, splitting) for s in streams]
    return Forest(members, aggregation)
