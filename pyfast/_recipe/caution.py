"""The last word on a blend's spread: it allows for how few units taught it, and must cover its own held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from .._base.native import Array, Floats
from .._base.stored import Stored, frozen
from .._forecasts.batches import grid_levels
from .._forecasts.coverage import Coverage, effective_count
from .._forecasts.distributions import Distributions
from .._forecasts.tails import TAIL, Padded
from .._trees.wild import fences
from .scale import Scale

N_LEVELS = 200
LEAST_FREEDOM = 3  # below it Student's law has no variance, and one odd unit would decide every mean
WORTH_PADDING = 0.02  # standard deviations at the end of a 90% interval, which is less than half a point of coverage
TAILS = (TAIL, 0.04, 0.03, 0.02, 0.01, 0.005)
_MEDIAN = np.array([[0.5]])
_NORMAL_SPREAD = np.sqrt(np.pi / 2)  # a normal law's standard deviation over its mean absolute deviation


def student_excess(levels: Floats, n_units: float, shared: float) -> Floats:
    """How far Student's quantiles lie beyond the normal law's. Only the `shared` part of the variance, which is that
    of the units' means, rests on so few values; by Satterthwaite's rule the freedom grows as that part shrinks."""
    freedom = max((n_units - 1) / shared**2, LEAST_FREEDOM)
    return np.asarray(stdtrit(freedom, levels) * np.sqrt(1 + shared / n_units) - ndtri(levels))


@dataclass(frozen=True, eq=False)
class FewUnits(Stored):
    """What the uncertain mean and spread of a few units add to each quantile, in the scale of the forecast's median."""

    scale: Scale
    padding: Floats

    def __post_init__(self) -> None:
        self._derive(padding=frozen(self.padding, np.float64))

    @classmethod
    def learn(
        cls, quantiles: Floats, levels: Floats, y: Floats, w: Floats, units: Array, scale: Scale
    ) -> "FewUnits | None":
        """From out-of-bag quantiles at levels around the median. None if there are too many units for it to matter.

        A leaf of few units also shows less spread than its forecasts turn out to have, and that is made up.
        """
        medians = quantiles[:, len(levels) // 2]
        scales = scale.at(medians)
        residuals = (y - medians) / scales
        residuals = np.clip(residuals, *fences(np.sort(residuals)))
        spread = _NORMAL_SPREAD * float(np.average(np.abs(residuals), weights=w))
        if not spread:
            return None
        residuals = residuals / spread
        means = np.bincount(units, w * residuals) / np.bincount(units, w)
        shared = float(np.average(means[units] ** 2, weights=w) / np.average(residuals**2, weights=w))
        n_units = effective_count(units, w)
        if shared < 1e-6 or student_excess(np.array([1 - TAIL]), n_units, shared)[0] < WORTH_PADDING:
            return None
        shown = np.abs(quantiles - medians[:, None]).mean(axis=1) / scales / np.abs(ndtri(levels)).mean()
        lacking = max(spread - float(np.average(shown, weights=w)), 0)
        grid = grid_levels(N_LEVELS)
        return cls(scale, spread * student_excess(grid, n_units, shared) + lacking * ndtri(grid))

    def apply(self, forecast: Distributions) -> Distributions:
        return Padded(forecast, self.scale.at(forecast.ppf(_MEDIAN)[:, 0]), self.padding)


def covering_tail(quantiles: Floats, y: Floats, w: Floats, units: Array) -> float:
    """The first of TAILS whose interval is not short, or else the last. `quantiles` are at their ends, ascending."""
    for k, tail in enumerate(TAILS):
        ends = quantiles[:, [len(TAILS) - 1 - k, len(TAILS) + k]]
        if not Coverage.of(ends, y, w, units).is_short:
            return tail
    return TAILS[-1]
