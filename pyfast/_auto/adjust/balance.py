"""Balance: the held-out means should add up to their outcomes. `pyref/auto/adjust/balance.py` is the specification."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..._base.native import Array, Floats
from ..._base.stored import require
from ..._forecasts.coverage import effective_count
from ..._forecasts.distributions import Distributions
from ..._forecasts.tails import UpperStretched
from ..scoring.held_out import LEVELS, HeldOut
from .adjustment import Adjustment, Context
from .support import Support

CONFIDENCE = 0.975  # of each one-sided bound on the imbalance
LEAST_IMBALANCE = 0.02  # a smaller one is not worth moving the quantiles for
LARGEST_FACTOR = 2  # and its inverse is the least
_MEDIAN = np.array([[0.5]])


def margin_of_error(residuals: Floats, means: Floats, units: Array) -> float:
    """Return how far chance could take the residuals' sum, over that of the means, by Student's t on the units' sums.
    Both are weighted already."""
    count = effective_count(units, means)
    if count < 2:
        return np.inf
    error = np.linalg.norm(np.bincount(units, residuals)) / means.sum() * np.sqrt(count / (count - 1))
    return float(stdtrit(count - 1, CONFIDENCE) * error)


@dataclass(frozen=True, eq=False)
class Balance(Adjustment):
    """Each forecast's upper half is stretched away from its median by the `factor`."""

    factor: float

    def __post_init__(self) -> None:
        require(0 < self.factor < np.inf, "an unknown factor")

    @classmethod
    def learn(cls, held_out: HeldOut, support: Support) -> "Balance | None":
        """Return None if a target is negative, or if chance explains the imbalance. Errors are alike within a period,
        and within a series if there are several, so the wider of those margins counts."""
        if held_out.y.min() < 0 or not held_out.y.any():
            return None
        # Only the upper tail needs the whole distribution. What clipping adds, and the lower half, are read at LEVELS.
        clipped = np.clip(held_out.quantiles, 0, support.high)
        means = held_out.w * (held_out.forecasts.mean() + (clipped - held_out.quantiles).mean(axis=1))
        outcomes = held_out.w * held_out.winsorised
        means = np.maximum(means, 0)
        if not means.any() or not outcomes.any() or abs((ratio := outcomes.sum() / means.sum()) - 1) < LEAST_IMBALANCE:
            return None
        groupings = [held_out.periods, *([held_out.units] if held_out.units.any() else [])]
        margin = max(margin_of_error(outcomes - ratio * means, means, units) for units in groupings)
        credibility = 1 - (margin / (ratio - 1)) ** 2
        excess = means.sum() - held_out.w @ np.minimum(clipped, clipped[:, [LEVELS.size // 2]]).mean(axis=1)
        if credibility <= 0 or excess <= 0:
            return None
        factor = 1 + credibility * (ratio - 1) * means.sum() / excess
        return cls(float(np.clip(factor, 1 / LARGEST_FACTOR, LARGEST_FACTOR)))

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        return UpperStretched(forecasts, np.maximum(forecasts.ppf(_MEDIAN)[:, 0], 0), self.factor)

    def notes(self) -> list[str]:
        return [f"For the means to balance the held-out outcomes, upper halves are stretched by {self.factor:.2f}."]
