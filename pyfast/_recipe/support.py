"""Where the target can lie: its limits, its lattice, and the values that hold mass of their own.

Shifting and averaging smear such structure. A non-decreasing map of the quantile function puts it back.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.native import Floats
from .._base.stored import Stored
from .._forecasts.blends import Anchored
from .._forecasts.distributions import Distributions
from .._forecasts.maps import Confined, Lattice

_DENOMINATORS = (1, 10, 100, 1000, 16, 12, 60)
_LEAST_ROWS_ON_LATTICE = 12
_END_SHARE, _INNER_SHARE = 0.01, 0.03  # of the rows, at one value
_LEAST_TIES = 5
_STANDS_OUT = 3  # times the rows at each neighbouring value, or at the typical one


def find_lattice(ascending: Floats) -> Lattice | None:
    """Whole numbers are a lattice. Fractions are one only if they repeat, since every measurement is rounded."""
    values = np.unique(ascending)
    if len(values) < 2 or len(ascending) < _LEAST_ROWS_ON_LATTICE or np.abs(values).max() > 2**53 / 1000:
        return None
    for denominator in _DENOMINATORS if 4 * len(values) <= len(ascending) else (1,):
        scaled = np.rint(values * denominator)
        if (scaled / denominator == values).all():
            return Lattice(float(scaled[0]), float(np.gcd.reduce(np.diff(scaled).astype(np.int64))), float(denominator))
    return None


def find_atoms(ascending: Floats) -> Floats:
    """Values that many targets share: at either end, at zero, or far more than at the values around them."""
    values, counts = np.unique(ascending, return_counts=True)
    is_end = (values == values[0]) | (values == values[-1])
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    stands_out = (counts >= _STANDS_OUT * neighbours) | (np.median(counts) == 1)
    shared = counts >= np.where(is_end | (values == 0), _END_SHARE, _INNER_SHARE) * len(ascending)
    return np.asarray(values[shared & (counts >= np.where(values == 0, 2, _LEAST_TIES)) & (is_end | stands_out)])


@dataclass(frozen=True, eq=False)
class Support(Stored):
    """At each of the `anchors`, a plain forest says which levels of a forecast belong to it."""

    low: float
    high: float
    lattice: Lattice | None
    anchors: Floats

    def apply(self, forecast: Distributions, guide: Callable[[], Distributions]) -> Distributions:
        if len(self.anchors):
            forecast = Anchored(forecast, guide(), self.anchors)
        if self.lattice is None and (self.low, self.high) == (-np.inf, np.inf):
            return forecast
        return Confined(forecast, self.low, self.high, self.lattice)

    def confine(self, values: Floats) -> Floats:
        return np.clip(values if self.lattice is None else self.lattice.nearest(values), self.low, self.high)

    def notes(self) -> list[str]:
        notes = [f"Forecasts lie within [{self.low:g}, {self.high:g}]."]
        if self.lattice is not None:
            notes.append(f"Like the targets, they move in steps of {self.lattice.step / self.lattice.denominator:g}.")
        if len(self.anchors):
            notes.append(f"The mass at {', '.join(f'{anchor:g}' for anchor in self.anchors)} is kept.")
        return notes
