"""The scale of a series' errors at the horizon h, as simple exponential smoothing would have it:

    σ·√(1 + (h − 1)·α²).

The one-step error σ is the series' own recent one, shrunk by empirical Bayes towards that of the pooled series of its
level, which follows a power law. The smoothing constant α is shrunk towards the series' mean by the back-tests'
credibility. The scale also follows the root of the seasonal factor, and holds any scatter of the rows within one step.
"""

from collections.abc import Sequence
from math import exp, hypot, log, pi, sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from ...algebra import dot
from .base_forecasts import SeriesFeatures
from .panel import BaseForecasts

ROUNDING = 1e-9  # of a level: a smaller error is none
LOG_VARIANCE = pi**2 / 8  # of the logarithm of one normal error's size
ERROR_STEPS = 50  # that a recent error rests on, and so about how long it speaks for


def own_error(series_features: SeriesFeatures) -> float:
    """Zero for a series that has never erred. The change over a whole season shows slow errors that one step hides, and
    has three tenths of the weight."""
    if series_features.error <= ROUNDING * series_features.level:
        return 0
    change = (
        series_features.short_change
        if series_features.short_change > ROUNDING * series_features.level
        else series_features.error
    )
    return float(series_features.error**0.7 * change**0.3)


class Noise(NamedTuple):
    """Among the series, an error is usually `error` times (level / `level`) to the `power`. That is worth as much as
    `n_errors` of a series' own. `alpha` is the smoothers' mean, which a series' own replaces as far as the back-tests
    have `credibility`."""

    error: float
    level: float
    power: float
    n_errors: float
    alpha: float
    credibility: float

    @classmethod
    def learn(cls, backtests: Sequence[SeriesFeatures], credibility: float) -> "Noise":
        """By a line through the logarithms. The series differ by as much of its scatter as their few errors do not
        explain; and by a variance of 0.1 at least, so that a long history speaks for itself."""
        alpha = fmean(series_features.alpha for series_features in backtests)
        used = [
            series_features for series_features in backtests if own_error(series_features) and series_features.level
        ]
        if not used:
            return cls(1, 1, 0, 1, alpha, credibility)
        sizes = [log(own_error(series_features)) for series_features in used]
        middle = fmean(log(series_features.level) for series_features in used)
        apart = [log(series_features.level) - middle for series_features in used]
        power = max(0, min(dot(apart, sizes) / (dot(apart, apart) + ROUNDING), 1))
        scatter = pvariance([size - power * level for size, level in zip(sizes, apart, strict=True)])
        by_chance = fmean(LOG_VARIANCE / max(series_features.n_values - 1, 1) for series_features in used)
        return cls(
            exp(fmean(sizes)), exp(middle), power, LOG_VARIANCE / max(scatter - by_chance, 0.1), alpha, credibility
        )

    def one_step(self, series_features: SeriesFeatures) -> float:
        """A series that has never erred gets its pooled series' error, over its number of values."""
        pooled = self.error * (series_features.level / self.level or 1) ** self.power
        if not own_error(series_features):
            return float(pooled / series_features.n_values)
        own_weight = (series_features.n_values - 1) / (series_features.n_values - 1 + self.n_errors)
        return float(own_error(series_features) ** own_weight * pooled ** (1 - own_weight))

    def growth(self, series_features: SeriesFeatures, horizon: int, longest: int) -> float:
        """Of a smoother's error. Past the longest horizon nothing was tested, so half of its variance then grows at
        least as a random walk's does. And far ahead, a calm or a stormy spell will have given way to the usual; by ten
        times at most, since a series that has stood still for long has next to no recent error."""
        alpha = self.credibility * series_features.alpha + (1 - self.credibility) * self.alpha
        variance = 1 + (horizon - 1) * alpha**2
        if horizon > longest:
            variance = max(variance, (1 + (longest - 1) * alpha**2) * (1 + horizon / longest) / 2)
        reversion = min(series_features.usual_over_recent, 10) ** (horizon / (horizon + ERROR_STEPS))
        return float(reversion * sqrt(variance))

    def scale(self, base_forecasts: BaseForecasts, horizon: int, longest: int) -> float:
        """It follows the root of the season, as a count's does. A closed day keeps a little."""
        features = base_forecasts.series_features
        of_step = hypot(self.one_step(features), base_forecasts.scatter) * sqrt(max(features.season, 0.001))
        return of_step * self.growth(features, horizon, longest)
