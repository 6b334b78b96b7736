"""Successes among trials. `pyref/auto/events/successes.py` is the specification."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, expit

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.successes import LEAST, Successes, log_chances
from ..problem.task import Task
from .dispersion import likeliest
from .rate import Learned, Rate, learn_rate, predicted

EM_STEPS = 3
_LOG_FACTORS = -40, 40  # on the odds, that are searched
_UNCAPPED = 0.25  # the least share of the rows, from which a first share is learned
_TINY = np.finfo(float).tiny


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


def uncapped(task: Task) -> Array:
    """Return which rows have too few trials to pass the cap."""
    return task.exposure <= task.limits[1]


def can_learn_share(sample: Task) -> bool:
    is_in = uncapped(sample)
    return bool(is_in.mean() >= _UNCAPPED and 0 < sample.y[is_in].sum() < sample.exposure[is_in].sum())


def with_hidden(task: Task, chances: Floats) -> Floats:
    """Return the successes, and at the cap those that binomial trials with these chances expect, given so many."""
    cap, y = task.limits[1], task.y.copy()
    rows = np.flatnonzero((y == cap) & ~uncapped(task))
    n, p = task.exposure[rows], np.clip(chances[rows], LEAST, 1 - LEAST)
    reached = np.maximum(betainc(cap, n - cap + 1, p), _TINY)
    y[rows] = np.clip(n * p * (betainc(cap - 1, n - cap + 1, p) if cap > 1 else 1) / reached, cap, n)
    return y


def learn_share(
    task: Task, sample: Task, rows: Array, y: Floats, trials: Floats, successes: Learned | None = None
) -> tuple[Learned, Learned, Floats]:
    """Return the rates of these successes and of their failures, which expect as many as there were; and each row's
    chance, which is held out for the sample's `rows`."""
    successes = successes or learn_rate(sample, y[rows], trials[rows])
    failures = learn_rate(replace(sample, signs=-sample.signs), (trials - y)[rows], trials[rows])
    log_odds = np.log(predicted(successes.rate, task) / predicted(failures.rate, task))
    shift = brentq(lambda own: task.w @ (trials * expit(log_odds + own) - y), *_LOG_FACTORS)
    log_odds[rows] = np.log(successes.held_out / failures.held_out)
    return successes, failures.times(float(np.exp(-shift))), expit(log_odds + shift)
