"""One fit's data, in the forms that its centres and members share."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._base.workers import Workers
from .._data.holdout import Fold, HoldOut
from .._data.table import Table
from .._forecasts.coverage import shared_variance
from .._trees.forest import Job
from .._trees.grow import Options
from .._trees.losses import Loss

TREE_ROWS = 50_000  # the most that one tree draws, which bounds time and memory on a large table
MANY_ROWS = 200_000  # from here, fewer trees: each one holds a leaf number for every row
N_FOLDS = 5

SQUARED, CRPS, LEFT_OUT_CRPS = Loss("squared_error"), Loss("crps"), Loss("crps", leave_one_out=True)


@dataclass(frozen=True, eq=False)
class Problem:
    """The first n rows of `table` have the targets `y`, and the weights `w`. The targets ascend, except where a wild
    one was clipped. Any further rows weigh nothing, but are still predicted. A feature with a sign must move the
    forecast only that way."""

    table: Table
    y: Floats
    w: Floats | None
    holdout: HoldOut
    signs: Array
    seed: int
    workers: Workers

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def d(self) -> int:
        return len(self.table.x)

    @property
    def y_range(self) -> tuple[float, float]:
        return float(self.y.min()), float(self.y.max())

    def weights_of(self, rows: Array) -> Floats:
        return np.ones(len(rows)) if self.w is None else self.w[rows]

    def units_of(self, rows: Array) -> Array:
        """Numbered from 0, with none left out. A row with no unit is its own."""
        return np.unique(self.holdout.units_of(rows), return_inverse=True)[1]

    def stream(self, name: str) -> int:
        """A seed for the part of this name."""
        return rng.word(self.seed, zlib.crc32(name.encode()))

    def average(self, values: Floats, rows: Any = slice(None)) -> float:
        """The weighted mean of one value for each of these rows. It is exact if they are all equal."""
        return float(values[0] + np.average(values - values[0], weights=None if self.w is None else self.w[rows]))

    def squared_error(self, held_out: Floats) -> float:
        return self.average((self.y - held_out[: self.n]) ** 2)

    def some_rows(self, name: str, most: int) -> Array:
        """All the rows, or a random part of about this size that keeps units whole."""
        if self.n <= most:
            return np.arange(self.n)
        return np.flatnonzero(self.holdout.draw(self.stream(name), most)[: self.n])

    def folds(self, rows: Array) -> list[Fold]:
        """Each of these rows is held out once, with the rest of its unit."""
        own = self.holdout.take(rows)
        folds = own.folds(self.stream("folds"), min(N_FOLDS, own.n_units))
        return [Fold(rows[kept], rows[held]) for kept, held in folds]

    def leaf(self, rows: int, least: int = 1) -> int:
        """A leaf size, made smaller on a small table. With units, a leaf needs several units and not several rows."""
        usual = max(least, min(rows, self.n // 20))
        per_unit = self.n / self.holdout.n_units
        return max(usual, min(round(math.sqrt(rows) * per_unit), self.n // 10)) if per_unit > 1 else usual

    def rows_worth(self, independent: int) -> int:
        """How many rows tell as much as so many independent ones, by Kish's design effect; a tenth of all at most."""
        if self.holdout.n_units == self.n or not np.ptp(self.y):
            return 0
        shared = shared_variance(self.y - self.y.mean(), np.ones(self.n), self.units_of(np.arange(self.n)))
        return min(round(independent * shared * self.n / self.holdout.n_units), self.n // 10)

    def n_trees(self, count: int) -> int:
        return count if self.n < MANY_ROWS else count // 2

    def job(self, name: str, options: Options, share: float) -> Job:
        size = min(TREE_ROWS, max(1, int(share * self.n)))
        return Job(self.table, self.y, self.w, options, self.stream(name), self.holdout, size)

    def blind_to(self, features: Array) -> "Problem":
        """With these features made constant, so that nothing can use them."""
        if not len(features):
            return self
        x = self.table.x.copy()
        x[features] = 0
        return replace(self, table=Table(x, self.table.n_labels, self.table.complete).presorted(self.workers))
