"""Successes among trials. `pyref/auto/events/successes.py` is the specification."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.successes import LEAST, Successes, log_chances
from ..problem.task import Task
from .dispersion import likeliest
from .rate import Learned, Rate, learn_rate, predicted

_LOG_FACTORS = -40, 40  # on the odds, that are searched
_UNCAPPED = 0.25  # the least share of the rows to learn from


@dataclass(frozen=True, eq=False)
class BetaBinomial(Stored):
    """Two trials of one row have the `correlation`."""

    correlation: float

    @classmethod
    def learn(cls, y: Floats, expected: Floats, trials: Floats, w: Floats) -> "BetaBinomial":
        """Return the likeliest. The chance itself is known no better than the number of trials tells."""

        def of(odds: float) -> float:
            return max(1 - 1 / (1 + odds + 1 / float(w @ trials)), LEAST)

        def loss(_: None, odds: float) -> float:
            return -float(w @ log_chances(y, trials, expected / trials, of(odds)))

        return cls(of(likeliest([None], loss)[1]))

    def less_sure(self, variance: float) -> "BetaBinomial":
        """Return it for odds that are multiplied by something unknown, with a mean of 1 and this variance."""
        return BetaBinomial(float(1 - (1 - self.correlation) / (1 + np.log1p(variance) / 4)))

    def family(self, expected: Floats, most: float) -> "BetaBinomial":
        """Return itself, since a formula gives it at every mean."""
        return self

    def forecasts(self, means: Floats, exposure: Floats) -> Successes:
        """A part of a trial counts as a whole one, at a chance that keeps the mean."""
        return Successes(means, np.ceil(exposure), self.correlation)

    def words(self) -> str:
        return f"Successes are beta-binomial: two trials of a row have a correlation of {self.correlation:.2g}."


@dataclass(frozen=True, eq=False)
class Share(Stored):
    """The chance of a success, from the rates of the `successes` and of the `failures`."""

    successes: Rate
    failures: Rate

    def __post_init__(self) -> None:
        require(type(self.successes) is type(self.failures) is Rate, "unknown rates")

    def predict(self, encoded: Encoded) -> Floats:
        return 1 / (1 + self.failures.predict(encoded) / self.successes.predict(encoded))


def can_learn_share(sample: Task) -> bool:
    is_in = uncapped(sample)
    return bool(is_in.mean() >= _UNCAPPED and 0 < sample.y[is_in].sum() < sample.exposure[is_in].sum())


def uncapped(task: Task) -> Array:
    """Return which rows have too few trials to pass the cap. Only they show all of their successes."""
    return task.exposure <= task.limits[1]


def learn_share(task: Task, sample: Task, successes: Learned) -> tuple[Learned, Learned]:
    """Return the rates of the successes and of the failures, from the uncapped rows. These then expect as many
    successes as they had. The rate that is given is from all the rows."""
    y, trials = uncapped(sample) * np.array([sample.y, sample.exposure])
    if not uncapped(sample).all():
        successes = learn_rate(sample, y, trials)
    failures = learn_rate(replace(sample, signs=-sample.signs), trials - y, trials)
    log_odds = np.log(predicted(successes.rate, task) / predicted(failures.rate, task))
    w = task.w * uncapped(task)
    shift = brentq(lambda own: w @ (task.exposure * expit(log_odds + own) - task.y), *_LOG_FACTORS)
    return successes, failures.times(float(np.exp(-shift)))
