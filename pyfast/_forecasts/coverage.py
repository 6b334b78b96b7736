"""How often 90% intervals cover held-out rows, and whether chance explains a shortfall."""

from typing import NamedTuple

import numpy as np

from .._base.native import Array, Floats

AIM = 0.9
_ROUNDING = 1e-9  # of the targets' range, by which an average of equal values may miss them


def effective_count(units: Array, w: Floats) -> float:
    """As many equal units would give a mean that is as precise."""
    totals = np.bincount(units, w / w.max())
    return float(totals.sum() ** 2 / (totals**2).sum())


class Coverage(NamedTuple):
    share: float
    standard_error: float

    @classmethod
    def of(cls, ends: Floats, y: Floats, w: Floats, units: Array) -> "Coverage":
        """A unit's rows tend to be missed together, so the standard error counts units."""
        slack = _ROUNDING * np.ptp(y)
        covered = (ends[:, 0] - slack <= y) & (y <= ends[:, 1] + slack)
        return cls(float(np.average(covered, weights=w)), float(np.sqrt(AIM * (1 - AIM) / effective_count(units, w))))

    @property
    def is_short(self) -> bool:
        """By more than two standard errors, and by more than the point or two that out-of-bag forecasts are off."""
        return self.share < AIM - max(2 * self.standard_error, 0.02)
