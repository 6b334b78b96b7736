"""Cox's model: one baseline for all lives, and for each a ratio that multiplies it.

A life of ratio r passes the event time s with the chance exp(−r·h(s)). Given the baseline h, the ratios are the rates
of a Poisson regression, so the centres of `rates/centres.py` learn them. Given the ratios, the baseline has a formula.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import expm1, inf, log, log1p
from statistics import fmean, pvariance

from ..algebra import Vector
from ..auto.additive import MOST_RAMPED, numbers_of
from ..auto.problem import Problem
from ..ranks import Number, exact
from ..rates.centres import factors, stack_rate
from ..rates.recipe import Rate
from .table import Life, ending, event_times

Baseline = Mapping[Number, float]

POWERS = [2 ** (k / 8) for k in range(-8, 9)]


def baseline(lives: Sequence[Life], ratios: Vector) -> Baseline:
    """The product-limit form. With equal ratios its curve is Kaplan and Meier's, where Breslow's would lie above."""
    found = {}
    for time in event_times(lives):
        risks = [(life, life.weight * ratio) for life, ratio in zip(lives, ratios, strict=True) if life.time >= time]
        ends = sum(risk for life, risk in risks if life.has_ended and life.time == time)
        passes = sum(risk for life, risk in risks if not life.has_ended or life.time > time)
        found[time] = log1p(ends / passes) * ending(lives, time) / ends if passes else inf
    return found


def chance(step: float, ratio: Number) -> float:
    """That a life which has come this far ends at a time where the baseline is `step`."""
    return -expm1(-step * ratio)


def passed(life: Life, steps: Baseline) -> float:
    """The sum of the baseline over the times that a life was seen to pass."""
    return sum(step for time, step in steps.items() if time < life.time or (time == life.time and not life.has_ended))


def exposure(life: Life, ratio: Number, steps: Baseline) -> float:
    """How much of the baseline a life went through. One that ended went through a part of its last step, and this is
    the mean of that part."""
    if not life.has_ended:
        return passed(life, steps)
    u = steps[life.time] * ratio
    return passed(life, steps) + (1 - (u / expm1(u) if u < 700 else 0)) / ratio


def surprise(lives: Sequence[Life], ratios: Vector) -> float:
    """The negative log-likelihood, at these ratios' own baseline."""
    steps = baseline(lives, ratios)
    return sum(
        life.weight * (ratio * passed(life, steps) - (log(chance(steps[life.time], ratio)) if life.has_ended else 0))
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
    """The baseline and the additive model take turns, until the held-out logarithms move by less than 0.02. A wide
    table takes no turns, which would cost too much there."""
    ratios: Vector = [1.0] * problem.n
    is_wide = len(numbers_of(problem)) > MOST_RAMPED
    for turn in range(6 if problem.n_units > 1 and not is_wide else 0):
        rates = replace(as_rates(problem, lives, ratios), chooser=problem.chooser.within(f"turn {turn}"))
        if (found := factors(rates)) is None:
            break
        before, ratios = ratios, found.candidate.held_out
        if pvariance([log(new / old) for new, old in zip(ratios, before, strict=True)]) < 0.02**2:
            break
    return ratios


def fit_cox(problem: Problem, lives: Sequence[Life]) -> Rate:
    """The lives are those of the problem's rows. Each was at risk at some event time.

    Boosted trees may add to the additive model. That steepens the baseline which they should have had, so the ratios
    are raised to the likeliest power at last. One other than 1 must gain 2 in the log-likelihood.
    """
    rates = as_rates(problem, lives, settled_ratios(problem, lives))
    centre, losses = stack_rate(rates, {}, [])
    mean = rates.average(rates.y)
    flat = Rate(centre.predict, list(centre.held_out), [size / mean for size in centre.influence], losses)
    flat = flat.times(1 / mean)

    # As independent rows: together as many as would give a mean that is as precise.
    worth = fmean(problem.w) / fmean(w**2 for w in problem.w)

    def loss(power: float) -> float:
        return worth * surprise(lives, flat.times(1, power).held_out) + 2 * (power != 1)

    return flat.times(1, problem.chooser.least("power", POWERS, loss))
