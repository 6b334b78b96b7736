"""The scale of a series' errors: its own recent ones, drawn towards its pooled series' where it has few."""

import math
from dataclasses import dataclass

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored
from .past import BaseForecasts

_ROUNDING = 1e-9  # of a level: a smaller error is none
_CHANGE_POWER = 0.3  # the change over a whole season has this weight: it shows slow errors that one step hides
_LOG_VARIANCE = np.pi**2 / 8  # of the logarithm of one normal error's size
_LEAST_DIFFERENCE = 0.1  # the variance of series' true logarithms, at least, so that a long history speaks for itself
_ERROR_STEPS = 50  # that a recent error rests on, and so about how long it speaks for
_MOST_REVERSION = 10  # a series that has stood still for long has a recent error of next to nothing
_LEAST_SEASON = 0.001  # of the level, so that a closed day still has a scale


def own_errors(base_forecasts: BaseForecasts) -> Floats:
    """Zero for a series that has never erred."""
    least = _ROUNDING * base_forecasts.level
    changes = np.where(base_forecasts.short_change > least, base_forecasts.short_change, base_forecasts.error)
    error = base_forecasts.error
    return np.where(error > least, error ** (1 - _CHANGE_POWER) * changes**_CHANGE_POWER, 0)


@dataclass(frozen=True, eq=False)
class Noise(Stored):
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
    def learn(cls, base_forecasts: BaseForecasts, credibility: float) -> "Noise":
        """By a line through the logarithms. The series differ by as much of its scatter as their few errors do not
        explain."""
        errors = own_errors(base_forecasts)
        used = (errors > 0) & (base_forecasts.level > 0)
        alpha = float(base_forecasts.alpha.mean())
        if not used.any():
            return cls(1.0, 1.0, 0.0, 1.0, alpha, credibility)
        sizes, levels = np.log(errors[used]), np.log(base_forecasts.level[used])
        apart = levels - levels.mean()
        power = float(np.clip(apart @ sizes / (apart @ apart + _ROUNDING), 0, 1))
        by_chance = np.mean(_LOG_VARIANCE / np.maximum(base_forecasts.n_values[used] - 1, 1))
        difference = max(np.var(sizes - power * apart) - by_chance, _LEAST_DIFFERENCE)
        n_errors = float(_LOG_VARIANCE / difference)
        return cls(math.exp(sizes.mean()), math.exp(levels.mean()), power, n_errors, alpha, credibility)

    def pooled(self, base_forecasts: BaseForecasts) -> Floats:
        """Return the usual error of series at these levels."""
        return self.error * np.where(base_forecasts.level > 0, base_forecasts.level / self.level, 1) ** self.power

    def one_step(self, base_forecasts: BaseForecasts) -> Floats:
        """A series that has never erred gets its pooled series' error, over its number of values."""
        pooled = self.pooled(base_forecasts)
        errors = own_errors(base_forecasts)
        n_own = np.maximum(base_forecasts.n_values - 1, 0)
        own_weight = n_own / (n_own + self.n_errors)
        return np.where(errors > 0, errors**own_weight * pooled ** (1 - own_weight), pooled / (1 + n_own))

    def growth(self, base_forecasts: BaseForecasts, horizons: Array, longest: float) -> Floats:
        """Of a smoother's error. Past the longest horizon nothing was tested, so half of its variance then grows at
        least as a random walk's does. And far ahead, a calm or a stormy spell will have given way to the usual."""
        alpha = self.credibility * base_forecasts.alpha + (1 - self.credibility) * self.alpha
        untested = np.where(horizons > longest, (1 + (longest - 1) * alpha**2) * (1 + horizons / longest) / 2, 0)
        ratio = np.minimum(base_forecasts.usual_over_recent, _MOST_REVERSION)
        reversion = ratio ** (horizons / (horizons + _ERROR_STEPS))
        return np.asarray(reversion * np.sqrt(np.maximum(1 + (horizons - 1) * alpha**2, untested)))

    def scale(self, base_forecasts: BaseForecasts) -> Floats:
        """Of a row in the step that is asked for, before the horizon counts."""
        of_level = np.hypot(self.one_step(base_forecasts), base_forecasts.scatter)
        return np.asarray(of_level * np.sqrt(np.maximum(base_forecasts.season, _LEAST_SEASON)))
