"""The scale of a series' errors: its own recent ones, drawn towards its fellows' where it has few."""

from collections.abc import Sequence
from math import exp, hypot, log, pi, sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from ..algebra import dot
from .guesses import Facts
from .panel import Guesses

ROUNDING = 1e-9  # of a level: a smaller error is none
LOG_VARIANCE = pi**2 / 8  # of the logarithm of one normal error's size
ERROR_STEPS = 50  # that a recent error rests on, and so about how long it speaks for


def own_error(facts: Facts) -> float:
    """Zero for a series that has never erred. The change over a whole season shows slow errors that one step hides, and
    has three tenths of the say."""
    if facts.error <= ROUNDING * facts.level:
        return 0
    change = facts.short_change if facts.short_change > ROUNDING * facts.level else facts.error
    return float(facts.error**0.7 * change**0.3)


class Noise(NamedTuple):
    """Among the series, an error is usually `error` times (level / `level`) to the `power`. That is worth as much as
    `n_errors` of a series' own. `alpha` is the smoothers' mean, which a series' own replaces as far as the trials have
    `trust`."""

    error: float
    level: float
    power: float
    n_errors: float
    alpha: float
    trust: float

    @classmethod
    def learn(cls, trials: Sequence[Facts], trust: float) -> "Noise":
        """By a line through the logarithms. The series differ by as much of its scatter as their few errors do not
        explain; and by a variance of 0.1 at least, so that a long history speaks for itself."""
        alpha = fmean(facts.alpha for facts in trials)
        used = [facts for facts in trials if own_error(facts) and facts.level]
        if not used:
            return cls(1, 1, 0, 1, alpha, trust)
        sizes = [log(own_error(facts)) for facts in used]
        middle = fmean(log(facts.level) for facts in used)
        apart = [log(facts.level) - middle for facts in used]
        power = max(0, min(dot(apart, sizes) / (dot(apart, apart) + ROUNDING), 1))
        scatter = pvariance([size - power * level for size, level in zip(sizes, apart, strict=True)])
        by_chance = fmean(LOG_VARIANCE / max(facts.n_values - 1, 1) for facts in used)
        return cls(exp(fmean(sizes)), exp(middle), power, LOG_VARIANCE / max(scatter - by_chance, 0.1), alpha, trust)

    def one_step(self, facts: Facts) -> float:
        """A series that has never erred gets its fellows' error, over its number of values."""
        fellows = self.error * (facts.level / self.level or 1) ** self.power
        if not own_error(facts):
            return float(fellows / facts.n_values)
        say = (facts.n_values - 1) / (facts.n_values - 1 + self.n_errors)
        return float(own_error(facts) ** say * fellows ** (1 - say))

    def growth(self, facts: Facts, horizon: int, longest: int) -> float:
        """Of a smoother's error. Past the longest horizon nothing was tested, so half of its variance then grows at
        least as a random walk's does. And far ahead, a calm or a stormy spell will have given way to the usual; by ten
        times at most, since a series that has stood still for long has next to no recent error."""
        alpha = self.trust * facts.alpha + (1 - self.trust) * self.alpha
        variance = 1 + (horizon - 1) * alpha**2
        if horizon > longest:
            variance = max(variance, (1 + (longest - 1) * alpha**2) * (1 + horizon / longest) / 2)
        reversion = min(facts.usual_over_recent, 10) ** (horizon / (horizon + ERROR_STEPS))
        return float(reversion * sqrt(variance))

    def scale(self, guesses: Guesses, horizon: int, longest: int) -> float:
        """It follows the root of the season, as a count's does. A closed day keeps a little. The unrest of the
        step's phase does not grow with the horizon."""
        of_level = hypot(self.one_step(guesses.facts), guesses.scatter)
        of_step = of_level * sqrt(max(guesses.facts.season, 0.001))
        return hypot(of_step * self.growth(guesses.facts, horizon, longest), guesses.facts.unrest)
