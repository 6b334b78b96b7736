"""Limits that the data show. `pyref/auto/events/caps.py` is the specification."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import pdtrc

from ..._base.native import Floats
from ..._encoding.lone import units_with
from ..._forecasts.distributions import Distributions
from ..._forecasts.maps import AtMost, Lattice
from ..adjust.adjustment import Adjustment, Context
from ..learners.scale import Scale
from ..problem.task import Task
from ..scoring.held_out import HeldOut

SHOWN = 5  # outcomes that were expected beyond a limit, where none at all is a chance of under 1%
SLACK = 1e-9  # by which equal ratios differ
LIFT_KNOTS = 8  # under a ceiling, which takes most from the rows that are nearest to it
_LIFT_STEPS = 8  # of the secant method, in the logarithms
_BALANCED = 0.002
_SHORTER = 0.8  # of the longest exposure
_MISSED = 3  # rows at the greatest value that shorter exposures had to expect, where none is a chance of 5%


def may_be_trials(sample: Task) -> bool:
    y, exposure = sample.y, sample.exposure
    return bool(exposure.max() > 1 and (y <= exposure).all() and not (y % 1).any() and not (exposure % 1).any())


def find_cap(sample: Task) -> float:
    """Return the greatest target if the data show it to be a cap, and else infinity."""
    values, which = np.unique(sample.y, return_inverse=True)
    if len(values) < 2:
        return np.inf
    cap, longest = float(values[-1]), sample.exposure.max()
    next_count, count = units_with(which, len(values), sample.units)[-2:].tolist()
    if count < SHOWN or count**2 < 2 * SHOWN * next_count or (may_be_trials(sample) and cap == longest):
        return np.inf
    is_shorter = sample.exposure < _SHORTER * longest
    expected = count * sample.exposure[is_shorter].sum() / sample.exposure.sum()
    return np.inf if expected >= _MISSED and (sample.y[is_shorter] < cap).all() else cap


def uncensored(task: Task, sample: Task) -> tuple[Floats, Floats]:
    """Return the costs of each, with the expected excess added to those at the cap."""
    cap = task.limits[1]
    below = sample.w @ ((sample.y > 0) & (sample.y < cap))
    excess = sample.w @ sample.y / below if below else 0
    return task.y + excess * (task.y == cap), sample.y + excess * (sample.y == cap)


@dataclass(frozen=True, eq=False)
class Ceiling(Adjustment):
    """No total passes the `ratio` times its exposure, which is its scale; rounded down to any `lattice`."""

    ratio: float
    lattice: Lattice | None

    @classmethod
    def learn(cls, held_out: HeldOut, sample: Task, lattice: Lattice | None) -> "Ceiling | None":
        """Return None unless the data show one."""
        ratios = sample.y / sample.exposure
        ratio = float(ratios.max())
        if may_be_trials(sample) or (ratios >= (1 - SLACK) * ratio).sum() < SHOWN:
            if ratio > 1:
                return None
            ratio = 1.0
        ceilings = (1 + SLACK) * ratio * cast(Floats, held_out.scales)
        can_pass = ceilings < sample.limits[1]
        if may_be_trials(sample):
            n_full = ((sample.y == sample.exposure) & (sample.y >= SHOWN)).sum()
            if n_full > 1 or can_pass @ pdtrc(np.floor(ceilings), held_out.forecasts.mean()) >= SHOWN:
                return cls(ratio, lattice)
        beyond = 1 - held_out.forecasts.around(ceilings)[:, 1]
        return cls(ratio, lattice) if beyond.sum() >= SHOWN else None

    def at(self, exposure: Floats) -> Floats:
        if self.lattice is None:
            return self.ratio * exposure
        return self.lattice.at(np.floor(self.lattice.steps_of(self.ratio * exposure) * (1 + SLACK)))

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        return AtMost(forecasts, self.at(cast(Floats, context.scales)))

    def notes(self) -> list[str]:
        return [f"No total passes {'' if self.ratio == 1 else f'{self.ratio:g} times '}its exposure."]


def learn_lift(
    judged: Callable[[Scale], HeldOut], rates: Floats, wanted: Floats, n_knots: int, must_rise: bool
) -> Scale:
    """Return the factor on the severity, by the mean per exposure, that makes up for what a limit takes. Around each
    knot, the means should add up as those that are `wanted` do."""
    held_out = judged(Scale())
    rates = rates[held_out.rows]
    knots = np.unique(np.quantile(rates, (np.arange(n_knots) + 0.5) / n_knots, method="lower"))
    weights = held_out.w * np.array([np.interp(rates, knots, own) for own in np.eye(len(knots))])
    totals, lift = weights @ wanted[held_out.rows], Scale(knots, np.ones(len(knots)))
    steps = gaps = np.zeros(len(knots))
    for _ in range(_LIFT_STEPS):
        before, gaps = gaps, np.log(np.where(totals > 0, totals / (weights @ judged(lift).forecasts.mean()), 1))
        if np.abs(gaps).max() < _BALANCED:
            break
        steps = gaps * np.clip(np.divide(steps, before - gaps, out=np.ones(len(knots)), where=before != gaps), 1, 4)
        sizes = lift.sizes * np.exp(steps)
        lift = Scale(knots, np.maximum.accumulate(sizes) if must_rise else sizes)
    return lift
