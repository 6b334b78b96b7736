"""What a forecast combination is told of one request: the point forecasts, the scale of their errors, and features.

The scale always rests on the series' own values. A covariate model's residuals are too small on the rows that it was
fitted to, which at the end are all of them. So how much those leave is only a *trait*, which the scale follows as far
as the back-tests show that it should.
"""

from math import exp, hypot, log
from typing import NamedTuple

from ...algebra import Vector
from ..adjust.support import Support, nearest
from ..problem.problem import Row
from .autoregression import DECIMALS
from .base_forecasts import NAMES
from .noise import Noise, own_error
from .panel import BaseForecasts

LARGEST_RATIO = 1000  # of two sizes, one of which may be zero


class CovariateResidual(NamedTuple):
    """The base forecasts of what remains after the covariate model; the way back, which is times their scale, the
    `length`, plus the offset; and the features of the row that is asked for, without those that would only date it."""

    base_forecasts: BaseForecasts
    offset: float
    length: float
    features: Row


def trait(ratio: float) -> float:
    """Return its logarithm, within ±3: no power of a trait was tested beyond that."""
    return log(max(exp(-3), min(ratio, exp(3))))


class Inputs(NamedTuple):
    """The `yardstick` is the scale without the season, in which errors are measured when the forecasts are weighed. The
    `growth` is that of the scale with the horizon. The `level` is 0 for a target that can be negative. The `deviation`
    is that of a phase which differs from cycle to cycle, or was never seen."""

    forecasts: Vector
    scale: float
    horizon: int
    columns: Row
    series_features: Vector
    level: float
    traits: Vector
    yardstick: float
    growth: float
    deviation: float

    def with_forecasts(self, more: Vector, youth: float, support: Support) -> "Inputs":
        """Return them with further forecasts. As far as a series is young, Theta with the pooled seasons stands in."""
        stand_in = self.forecasts[NAMES.index("Theta, multiplicative")]
        added = [float(nearest(value + youth * (stand_in - value), support.low, support.high)) for value in more]
        return self._replace(forecasts=[*self.forecasts, *added])

    def traits_at(self, centre: float, scale: float) -> Vector:
        """Return the seasonal factor, the share of the recent error that the covariates leave, the forecast over its
        series' level, and what the forecasts' disagreement has added to the scale."""
        return [*self.traits, trait(centre / self.level if self.level else 1), trait(scale / self.scale)]


def read(
    noise: Noise, own: BaseForecasts, horizon: int, longest: int, support: Support, residual: CovariateResidual | None
) -> Inputs:
    features = own.series_features
    error = noise.one_step(features)
    followed, forecasts, length, unexplained = features, own.values, 1.0, 1.0
    columns: Row = [horizon, round(features.season, DECIMALS)]
    if residual:
        followed, length = residual.base_forecasts.series_features, residual.length
        forecasts = [residual.offset + length * value for value in residual.base_forecasts.values]
        columns = [*residual.features, *columns, round(residual.offset / max(features.level, error), DECIMALS)]
        unexplained = own_error(followed) * length / error or 1
    about_series = [features.zero_share, features.since_nonzero, error / max(features.level, error / LARGEST_RATIO)]
    about_series += [size / error for size in (features.error, features.short_change, features.long_change)]
    growth = noise.growth(features, horizon, longest)
    return Inputs(
        forecasts=[float(nearest(value, support.low, support.high)) for value in forecasts],
        scale=noise.scale(own, horizon, longest),
        horizon=horizon,
        columns=columns,
        series_features=[*about_series, followed.alpha, followed.strength],
        level=max(features.level, error) if support.low >= 0 else 0,
        traits=[trait(features.season), trait(unexplained)],
        yardstick=hypot(error, own.scatter) * growth,
        growth=growth,
        deviation=followed.seasonal_deviation * length,
    )
