"""The small-sample correction: with few units, a forecast has Student's tails and not the normal's."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from ..._base.native import Floats
from ..._base.stored import frozen, require
from ..._forecasts.batches import grid_levels
from ..._forecasts.coverage import effective_count, shared_variance
from ..._forecasts.distributions import Distributions
from ..._forecasts.tails import TAIL, Widened
from ..._trees.outliers import within_fences
from ..learners.scale import Scale
from ..scoring.held_out import LEVELS, HeldOut
from .adjustment import Adjustment, Context

N_LEVELS = 200  # of the correction: half a point of probability apart
LEAST_FREEDOM = 3  # below it Student's distribution has no variance, and one odd unit would decide every mean
MOST_FREEDOM = 1e6  # by then it is normal
LEAST_CORRECTION = 0.02  # standard deviations at the end of a 90% interval, which is less than half a point of coverage
_MEDIAN = np.array([[0.5]])
_NORMAL_SPREAD = np.sqrt(np.pi / 2)  # a normal standard deviation over the mean absolute deviation


def student_excess(levels: Floats, n_units: float, shared: float) -> Floats:
    """Return how far Student's quantiles lie beyond the normal's. Only the `shared` part of the variance, which is that
    of the units' means, rests on so few values; by Satterthwaite's rule the freedom grows as that part shrinks."""
    freedom = np.clip((n_units - 1) / max(shared**2, 1 / MOST_FREEDOM), LEAST_FREEDOM, MOST_FREEDOM)
    return np.asarray(stdtrit(freedom, levels) * np.sqrt(1 + shared / n_units) - ndtri(levels))


@dataclass(frozen=True, eq=False)
class SmallSample(Adjustment):
    """What the uncertain mean and spread of a few units add to each quantile. It is measured in the `scale` at the
    forecast's median, times any scale that the row has."""

    scale: Scale
    correction: Floats

    def __post_init__(self) -> None:
        require(len(self.correction), "no correction")
        self._derive(correction=frozen(self.correction, np.float64))

    @classmethod
    def learn(cls, held_out: HeldOut, follows_median: bool = False) -> "SmallSample | None":
        """Return None if there are too many units for it to matter.

        A leaf whose rows come from few units also shows less spread than its errors have. That is made up.
        """
        if not len(held_out):
            return None
        quantiles, y, w, units = held_out.quantiles, held_out.winsorised, held_out.w, held_out.units
        medians = quantiles[:, LEVELS.size // 2]
        middles = medians + (quantiles - medians[:, None]).mean(axis=1)  # exact where the quantiles are equal
        scale = Scale.learn(medians, y, w) if follows_median else Scale()
        scales = scale.at(medians) * (1 if held_out.scales is None else held_out.scales)
        residuals = within_fences((y - middles) / scales)
        spread = _NORMAL_SPREAD * float(np.average(np.abs(residuals), weights=w))
        if not spread:
            return None
        shared = shared_variance(residuals, w, units)
        n_units = effective_count(units, w)
        if student_excess(np.array([1 - TAIL]), n_units, shared)[0] < LEAST_CORRECTION:
            return None
        by_body = np.abs(quantiles - middles[:, None]).mean(axis=1) / np.abs(ndtri(LEVELS)).mean()
        shown = np.minimum(by_body, (quantiles[:, -1] - quantiles[:, 0]) / np.ptp(ndtri(LEVELS))) / scales
        lacking = max(spread - float(np.average(shown, weights=w)), 0)
        grid = grid_levels(N_LEVELS)
        return cls(scale, spread * student_excess(grid, n_units, shared) + lacking * ndtri(grid))

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        is_flat = len(self.scale.knots) == 1  # which spares a pass over the forecasts
        sizes = self.scale.at(np.zeros(len(forecasts)) if is_flat else forecasts.ppf(_MEDIAN)[:, 0])
        return Widened(forecasts, sizes if context.scales is None else sizes * context.scales, self.correction)

    def notes(self) -> list[str]:
        return ["Few independent errors taught the spread, so it has a small-sample correction, as Student's t has."]
