"""One fit's data, in the forms that its centres and members share."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..._base import rng
from ..._base.native import Array, Floats
from ..._base.workers import Workers
from ..._data.holdout import HoldOut
from ..._data.table import Table, Targets
from ..._forecasts.coverage import shared_variance
from ..._trees.forest import Job
from ..._trees.grow import Options
from .target import Target

T = TypeVar("T")

TREE_ROWS = 50_000  # the most that one tree draws, which bounds time and memory on a large table
LARGE_TABLE = 20_000  # rows, beyond which a smaller share of them tells a model nearly as much
MANY_ROWS = 200_000  # from here, fewer trees: each one holds a leaf number for every row
SCORED_ROWS = 20_000  # the most that judge the centres and the members: a few weights need no more

_BLOCK_ROWS = 2048  # so that a block's columns stay within some megabytes
_LEAST_LEAVES = 20  # that a small table must have room for, which shrinks its leaves
_LEAST_LEAVES_OF_UNITS = 10  # the same, where leaves are enlarged to hold several units


@dataclass(frozen=True, eq=False)
class Problem:
    """The first n rows of `table` are those of the target. Any further rows weigh nothing, but are still predicted.
    A feature with a sign must move the forecast only that way."""

    table: Table
    target: Target
    holdout: HoldOut
    signs: Array
    seed: int
    workers: Workers
    most_trees: int | None = None

    @property
    def n(self) -> int:
        return self.target.n

    @property
    def d(self) -> int:
        return len(self.table.x)

    @property
    def is_constrained(self) -> bool:
        return bool(self.signs.any())

    def stream(self, name: str) -> int:
        """A seed for the part of this name."""
        return rng.word(self.seed, zlib.crc32(name.encode()))

    def units_of(self, rows: Array) -> Array:
        """Numbered from 0, with none left out. A row with no unit is its own."""
        return np.unique(self.holdout.units_of(rows), return_inverse=True)[1]

    @property
    def units(self) -> Array:
        """The unit of each row that has weight."""
        return self.holdout.units_of(np.arange(self.n))

    @property
    def y_by_unit(self) -> Floats:
        """The true targets, ascending, with each unit's counted once: a value that one unit repeats is no atom."""
        y = self.target.true.y
        order = np.lexsort((self.units, y))
        return np.asarray(y[np.append(True, (np.diff(y) != 0) | (np.diff(self.units[order]) != 0))])

    def some_rows(self, name: str, most: int) -> Array:
        """All the rows, or a random part of about this size that keeps units whole."""
        if self.n <= most:
            return np.arange(self.n)
        return np.flatnonzero(self.holdout.draw(self.stream(name), most)[: self.n])

    def at_most(self, name: str, rows: Array, size: int) -> Array:
        """So many of these rows, by lot."""
        return rng.deal(self.stream(name), rows, [min(size, len(rows))])[0]

    def in_blocks(self, rows: Array, compute: Callable[[Array], T]) -> Iterator[T]:
        """Blocks have one size for any number of threads, so that sums do too."""
        blocks = [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
        for result in self.workers.map(compute, blocks):
            self.workers.advance()
            yield result

    # ---- The sizes of trees ----

    def leaf(self, rows: int, least: int = 1) -> int:
        """A leaf size, made smaller on a small table. With units, a leaf needs several units and not several rows."""
        usual = max(least, min(rows, self.n // _LEAST_LEAVES))
        per_unit = self.n / self.holdout.n_units
        if per_unit == 1:
            return usual
        return max(usual, min(round(math.sqrt(rows) * per_unit), self.n // _LEAST_LEAVES_OF_UNITS))

    def rows_worth(self, independent: int) -> int:
        """How many rows tell as much as so many independent ones, by Kish's design effect; a tenth of all at most."""
        y = self.target.y
        if self.holdout.n_units == self.n or not np.ptp(y):
            return 0
        shared = shared_variance(y - y.mean(), np.ones(self.n), self.units_of(np.arange(self.n)))
        return min(round(independent * shared * self.n / self.holdout.n_units), self.n // _LEAST_LEAVES_OF_UNITS)

    def n_trees(self, count: int) -> int:
        return min(count if self.n < MANY_ROWS else count // 2, self.most_trees or count)

    def job(self, name: str, options: Options, share: float) -> Job:
        size = min(TREE_ROWS, max(1, int(share * self.n)))
        return Job(self.table, self.target.y, self.target.w, options, self.stream(name), self.holdout, size)

    # ---- Other problems on the same rows ----

    def learning(self, target: Target) -> "Problem":
        return replace(self, target=target)

    def blind_to(self, features: Array) -> "Problem":
        """With these features made constant, so that nothing can use them."""
        if not len(features):
            return self
        x = self.table.x.copy()
        x[features] = 0
        return replace(self, table=Table(x, self.table.n_categories, self.table.complete).presorted(self.workers))

    def with_true_values(self, values: Floats) -> "Problem":
        """The same features, for another quantity such as the residuals. The rows are put in its order."""
        ranked = np.argsort(values, kind="stable")
        order = np.append(ranked, np.arange(self.n, self.table.shape[1]))
        weights = None if self.target.w is None else self.target.w[ranked]
        true = Targets(values[ranked], weights, self.target.users_rows(order))
        table = Table(self.table.x.take(order, axis=1), self.table.n_categories, self.table.complete)
        holdout = self.holdout.take(order)
        return replace(self, table=table.presorted(self.workers), target=Target.winsorised(true), holdout=holdout)
