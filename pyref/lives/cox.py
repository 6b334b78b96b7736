"""Cox's model: one baseline for all lives, and for each a ratio that multiplies it.

A life of ratio r passes the event time s with the chance exp(−r^p(s)·h(s)). At first the power p is 1. Given the
baseline h, the ratios are then the rates of a Poisson regression, so the centres of `rates/centres.py` learn them.
Given the ratios, the baseline has a formula.

The power comes last. Effects often fade: those of high risk who last long are not like the rest of their kind.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import expm1, inf, log, log1p
from statistics import fmean, pvariance
from typing import NamedTuple, TypeVar

from ..algebra import Vector
from ..auto.additive import MOST_RAMPED, numbers_of
from ..auto.problem import Problem
from ..ranks import Number, exact
from ..rates.centres import factors, stack_rate
from ..rates.recipe import Rate
from .table import Life, coarsened, ending, event_times

MOST_TURNS = 6  # most fits take three
SETTLED = 0.02  # the standard deviation of a turn's change in the logarithms
STEEPNESSES = [2 ** (k / 8) for k in range(-8, 9)]  # from a half to two
STRETCHES = 10  # of the time, each with its own power
WORTH_A_CHANGE = 2  # in the log-likelihood, which chance gives about one time in twenty
HUGE_STEP = 700  # a little more would overflow

Fade = tuple[int, int]
"""The first power and the last, in eighths."""

STEADY = 8, 8
FADES = [(first, last) for first in range(0, 17, 2) for last in range(0, 17, 2)]
T = TypeVar("T")


class Step(NamedTuple):
    """The baseline at one event time."""

    size: float
    power: float = 1

    def of(self, ratio: Number) -> float:
        return self.size * float(ratio**self.power)

    def chance(self, ratio: Number) -> float:
        """That a life which has come this far ends here."""
        return -expm1(-self.of(ratio))


Baseline = Mapping[Number, Step]


def powers_of(lives: Sequence[Life], fade: Fade) -> dict[Number, float]:
    """By event time. From the first stretch to the last they lie on a line, rounded to eighths."""
    ends = event_times(coarsened(lives, STRETCHES))
    first, last = fade
    stretches = {time: bisect_left(ends, time) for time in event_times(lives)}
    return {time: round(first + (last - first) * k / max(len(ends) - 1, 1)) / 8 for time, k in stretches.items()}


def baseline(lives: Sequence[Life], ratios: Vector, fade: Fade = STEADY) -> Baseline:
    """The product-limit form. With equal ratios its curve is Kaplan and Meier's, where Breslow's would lie above."""
    found = {}
    for time, power in powers_of(lives, fade).items():
        pairs = zip(lives, ratios, strict=True)
        risks = [(life, life.weight * ratio**power) for life, ratio in pairs if life.time >= time]
        ends = sum(risk for life, risk in risks if life.has_ended and life.time == time)
        passes = sum(risk for life, risk in risks if not life.has_ended or life.time > time)
        found[time] = Step(log1p(ends / passes) * ending(lives, time) / ends if passes else inf, power)
    return found


def passed(life: Life, ratio: Number, steps: Baseline) -> float:
    """The sum of a life's steps over the times that it was seen to pass."""
    times = [time for time in steps if time < life.time or (time == life.time and not life.has_ended)]
    return sum(steps[time].of(ratio) for time in times)


def exposure(life: Life, ratio: Number, steps: Baseline) -> float:
    """How much of the baseline a life went through. One that ended went through a part of its last step, and this is
    the mean of that part."""
    part = 0.0
    if life.has_ended:
        u = steps[life.time].of(ratio)
        part = 1 - (u / expm1(u) if u < HUGE_STEP else 0)
    return (passed(life, ratio, steps) + part) / ratio


def surprise(lives: Sequence[Life], ratios: Vector, fade: Fade = STEADY) -> float:
    """The negative log-likelihood, at these ratios' own baseline."""
    steps = baseline(lives, ratios, fade)
    return sum(
        life.weight * (passed(life, ratio, steps) - (log(steps[life.time].chance(ratio)) if life.has_ended else 0))
        for life, ratio in zip(lives, ratios, strict=True)
    )


def as_rates(problem: Problem, lives: Sequence[Life], ratios: Vector) -> Problem:
    """Each life's event over its exposure, weighing as much as that."""
    steps = baseline(lives, ratios)
    exposures = [exposure(life, ratio, steps) for life, ratio in zip(lives, ratios, strict=True)]
    weights = [w * own for w, own in zip(problem.w, exposures, strict=True)]
    rates = [life.has_ended / own for life, own in zip(lives, exposures, strict=True)]
    return replace(problem, table=replace(problem.table, w=exact(weights))).learning(rates)


def settled_ratios(problem: Problem, lives: Sequence[Life]) -> Vector:
    """The baseline and the additive model take turns, until the held-out logarithms settle. A wide table
    takes no turns, which would cost too much there."""
    ratios: Vector = [1.0] * problem.n
    is_wide = len(numbers_of(problem)) > MOST_RAMPED
    for turn in range(MOST_TURNS if problem.n_units > 1 and not is_wide else 0):
        rates = replace(as_rates(problem, lives, ratios), chooser=problem.chooser.within(f"turn {turn}"))
        if (found := factors(rates)) is None:
            break
        before, ratios = ratios, found.candidate.held_out
        if pvariance([log(new / old) for new, old in zip(ratios, before, strict=True)]) < SETTLED**2:
            break
    return ratios


def likeliest(
    problem: Problem,
    lives: Sequence[Life],
    name: str,
    options: Sequence[T],
    usual: T,
    surprise_at: Callable[[T], float],
) -> T:
    """The events count as so many independent ones as would give a mean that is as precise."""
    weights = [life.weight for life in lives if life.has_ended]
    worth = fmean(weights) / fmean(w**2 for w in weights)

    def loss(option: T) -> float:
        return worth * surprise_at(option) + WORTH_A_CHANGE * (option != usual)

    return problem.chooser.least(name, options, loss)


def fit_cox(problem: Problem, lives: Sequence[Life]) -> Rate:
    """The lives are those of the problem's rows. Each was at risk at some event time.

    Boosted trees may add to the additive model. That steepens the baseline which they should have had, so the ratios
    are made as steep as is likeliest at last.
    """
    rates = as_rates(problem, lives, settled_ratios(problem, lives))
    centre, losses = stack_rate(rates, {}, [])
    mean = rates.average(rates.y)
    flat = Rate(centre.predict, list(centre.held_out), [size / mean for size in centre.influence], losses)
    flat = flat.times(1 / mean)

    steepness = likeliest(
        problem, lives, "steepness", STEEPNESSES, 1, lambda own: surprise(lives, flat.times(1, own).held_out)
    )
    return flat.times(1, steepness)


def best_fade(problem: Problem, lives: Sequence[Life], ratios: Vector) -> Fade:
    coarse = coarsened(lives, STRETCHES)
    return likeliest(problem, lives, "fade", FADES, STEADY, lambda own: surprise(coarse, ratios, own))
