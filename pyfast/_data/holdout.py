"""Which rows may judge which. Subsamples, out-of-bag forecasts, folds and calibration all ask here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base import rng
from .._base.native import Array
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


HoldOut = RandomRows
