"""Which rows may judge which. Subsamples, out-of-bag forecasts, folds and calibration all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._base.workers import Shipped


class Fold(NamedTuple):
    """A model of the `kept` rows may be judged by the `held` ones. Both are ascending."""

    kept: Array
    held: Array


@dataclass(frozen=True, eq=False)
class RandomRows(Shipped):
    """Rows 0 to n − 1 are independent, so any of them may judge any other."""

    n: int

    def draw(self, seed: int, size: int, replace: bool = False) -> Array:
        """How often each row is in a subsample of `size` rows."""
        return rng.draw_rows(seed, self.n, size, replace)

    def split(self, seed: int, rows: Array, size: int) -> Fold:
        """Hold out `size` of these rows."""
        held, kept = rng.deal(seed, rows, [size])
        return Fold(kept, held)

    def folds(self, seed: int, count: int) -> list[Fold]:
        """Hold out each row once."""
        rows = np.arange(self.n)
        parts = rng.deal(seed, rows, [(self.n + k) // count for k in range(count - 1)])
        return [Fold(np.delete(rows, held), held) for held in parts]

    def units_of(self, rows: Array) -> Array:
        return rows

    def take(self, rows: Array) -> "RandomRows":
        """The hold-out of a table of these rows. Any that weigh nothing come last."""
        return RandomRows(int((rows < self.n).sum()))

    @property
    def n_units(self) -> int:
        return self.n


@dataclass(frozen=True, eq=False)
class WholeUnits(Shipped):
    """Rows of one unit are alike, so a unit is drawn or held out whole. Sizes are still asked for in rows.

    Rows from `n` on weigh nothing. Units are numbered by their first row, and those with no weight come last.
    """

    unit_of: Array
    n: int
    n_units: int

    @classmethod
    def of(cls, units: Array, n: int) -> "WholeUnits":
        _, first, which = np.unique(units, return_index=True, return_inverse=True)
        return cls(first.argsort().argsort()[which], n, int((first < n).sum()))

    def draw(self, seed: int, size: int, replace: bool = False) -> Array:
        """As large a share of the units as `size` is of the rows. Anything short of all the rows leaves a unit out."""
        count = self.n_units if size == self.n else min(max(1, size * self.n_units // self.n), self.n_units - 1)
        drawn = np.append(rng.draw_rows(seed, self.n_units, count, replace), np.uint8(0))
        return drawn.take(self.unit_of, mode="clip")

    def split(self, seed: int, rows: Array, size: int) -> Fold:
        """Of a single unit, nothing is held out."""
        held = WholeUnits.of(self.unit_of[rows], len(rows)).draw(rng.word(seed, 0), size) > 0
        return Fold(rows[~held], rows[held])

    def folds(self, seed: int, count: int) -> list[Fold]:
        held = (np.isin(self.unit_of[: self.n], units.held) for units in RandomRows(self.n_units).folds(seed, count))
        return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]

    def units_of(self, rows: Array) -> Array:
        return np.asarray(self.unit_of[rows])

    def take(self, rows: Array) -> "WholeUnits":
        return WholeUnits.of(self.unit_of[rows], int((rows < self.n).sum()))


def latest_rows(times: Floats, rows: Array, size: int) -> Fold:
    """Hold out the latest of these rows: about `size`, since rows that share a time stay together."""
    own = times[rows]
    first_held = np.sort(own)[-size]
    held = own >= first_held if first_held > own.min() else own > first_held
    return Fold(rows[~held], rows[held])


def forward_folds(times: Floats, starts: Sequence[float], length: float) -> list[Fold]:
    """Back-tests. Each keeps the history up to a share of the distinct times, and holds out the next `length`."""
    distinct = np.unique(times)
    n_held = max(1, round(length * len(distinct)))
    n_kept = sorted({min(max(2, round(start * len(distinct))), len(distinct) - 1) for start in starts} - {0, 1})
    ends = [(distinct[count - 1], distinct[: count + n_held][-1]) for count in n_kept]
    return [Fold(np.flatnonzero(times <= end), np.flatnonzero((times > end) & (times <= last))) for end, last in ends]


HoldOut = RandomRows | WholeUnits
