"""Filling leaves, and forests: each tree has its own sample of rows and its own random stream."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from . import rng
from .forecast import Distribution, mixture, quantile_average
from .grow import grow
from .ranks import Number, add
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

    def members(self, row: Sequence[Cell]) -> list[int]:
        """The filling rows in this row's leaf or, if that is empty, in its nearest non-empty ancestor."""
        paths = {member: path(self.tree, self.table.X[member]) for member in self.filling}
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


def grow_member(
    table: Table,
    rows: Sequence[int],
    options: Options,
    stream: int,
    size: int,
    bootstrap: bool = False,
    honest: bool = False,
) -> FilledTree:
    """One tree from `size` draws of `rows`. A row drawn twice is one row of double weight.
    An honest tree chooses its splits from half of the rows drawn, and fills its leaves from the others."""
    counts = dict(zip(rows, rng.draw_rows(rng.word(stream, ROW_STREAM), len(rows), size, bootstrap), strict=True))
    table = replace(table, w=[weight * counts.get(row, 0) for row, weight in enumerate(table.w)])
    drawn = filling = structure = [row for row in rows if counts[row]]
    if honest and len(drawn) > 1:
        filling, structure = rng.deal(rng.word(stream, HONESTY_STREAM), drawn, [len(drawn) // 2])
    return FilledTree(
        grow(table, structure, options, rng.word(stream, GROWTH_STREAM)), table, filling, frozenset(drawn)
    )


@dataclass(frozen=True)
class Forest:
    members: Sequence[FilledTree]
    aggregation: str = "mixture"

    def forecast(self, row: Sequence[Cell]) -> Distribution:
        leaves = [member.forecast(row) for member in self.members]
        return mixture(leaves) if self.aggregation == "mixture" else quantile_average(leaves)

    def out_of_bag(self, row: int) -> Distribution | None:
        """A training row's forecast from the trees that never saw it, if there are any."""
        others = [member for member in self.members if row not in member.seen]
        return replace(self, members=others).forecast(others[0].table.X[row]) if others else None

    def weights(self, row: Sequence[Cell]) -> dict[int, Fraction]:
        """The probability that the mixture gives to each training row."""
        shares = defaultdict(list)
        for member in self.members:
            rows = member.members(row)
            for other in rows:
                shares[other].append(member.table.w[other] / member.table.weight(rows))
        return {other: add(parts) / len(self.members) for other, parts in shares.items()}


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
) -> Forest:
    streams = (rng.word(seed, index) for index in range(n_trees))
    return Forest([grow_member(table, table.rows(), options, s, size, bootstrap, honest) for s in streams], aggregation)
