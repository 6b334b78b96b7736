"""Successes among trials. `pyref/auto/events/successes.py` is the specification."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..._base.native import Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.successes import LEAST, Successes, log_chances
from ..problem.task import Task
from .dispersion import likeliest
from .rate import Learned, Rate, learn_rate, predicted

_LOG_FACTORS = -40, 40  # on the odds, that are searched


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


def learn_failures(task: Task, sample: Task, successes: Learned) -> Learned:
    """Return their rate, scaled so that the training rows expect as many successes as they had."""
    failures = learn_rate(replace(sample, signs=-sample.signs), sample.exposure - sample.y, sample.exposure)
    log_odds = np.log(predicted(successes.rate, task) / predicted(failures.rate, task))
    shift = brentq(lambda own: task.w @ (task.exposure * expit(log_odds + own) - task.y), *_LOG_FACTORS)
    return failures.times(float(np.exp(-shift)))
