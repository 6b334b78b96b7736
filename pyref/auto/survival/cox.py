"""Cox's proportional hazards model in discrete time.

A subject with the hazard ratio r(x) outlasts the event time s, if it comes so far, with the chance

    exp(−r(x)·h(s)).

Given the baseline h, an EM step for r is a Poisson regression of the event, with the subject's expected cumulative
baseline hazard as its exposure. So r is a rate, and the stack of `learners/poisson.py` learns it. Given r, the baseline
has a formula. The two take turns.

Then r is raised to the likeliest calibration slope, which must gain 2 in the log-likelihood of the held-out hazard
ratios. `effects.py` lets r change with the time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import expm1, inf, log, log1p
from statistics import fmean, pvariance
from typing import cast

from ...algebra import Vector
from ...life_table import Subject, ending, event_times
from ...ranks import Number, exact
from ..events.rate import Rate
from ..learners.additive import MOST_RAMPED, numbers_of
from ..learners.poisson import poisson_additive
from ..learners.stack import Stacked, stack_centres
from ..problem.problem import Problem

MOST_TURNS = 6  # most fits take three
SETTLED = 0.02  # the standard deviation of a turn's change in the logarithms
CALIBRATION_SLOPES = [2 ** (k / 8) for k in range(-8, 9)]  # from a half to two
WORTH_A_CHANGE = 2  # in the log-likelihood, which chance gives one time in 20 for one parameter
HUGE_STEP = 700  # a little more would overflow

Baseline = Mapping[Number, float]
"""h, by event time."""


def step_at(time: Number, subjects: Sequence[Subject], hazard_ratios: Vector) -> float:
    """The product-limit form. With equal hazard ratios its curve is Kaplan and Meier's, where Breslow's would lie
    above."""
    risks = [
        (own, own.weight * ratio) for own, ratio in zip(subjects, hazard_ratios, strict=True) if own.is_at_risk(time)
    ]
    ends = sum(risk for own, risk in risks if own.has_ended and own.time == time)
    passes = sum(risk for own, risk in risks if not own.has_ended or own.time > time)
    if not passes and any(own.entry >= time for own in subjects):
        passes = ends / expm1(1) or 1  # as in the life table
    return float(log1p(ends / passes) * ending(subjects, time) / (ends or 1)) if passes else inf


def baseline(subjects: Sequence[Subject], hazard_ratios: Vector) -> Baseline:
    return {time: step_at(time, subjects, hazard_ratios) for time in event_times(subjects)}


def passed(subject: Subject, steps: Baseline) -> dict[Number, float]:
    """The steps of the times that a subject was seen to pass."""
    times = [time for time in steps if subject.is_at_risk(time)]
    return {time: steps[time] for time in times if time < subject.time or not subject.has_ended}


def exposures(subject: Subject, hazard_ratio: float, steps: Baseline) -> dict[Number, float]:
    """How much of each step a subject went through. One that ended went through a part of its last, and has the mean
    of that part."""
    if not subject.has_ended:
        return passed(subject, steps)
    u = steps[subject.time] * hazard_ratio
    return passed(subject, steps) | {subject.time: (1 - (u / expm1(u) if u < HUGE_STEP else 0)) / hazard_ratio}


def log_loss(subjects: Sequence[Subject], hazard_ratios: Vector) -> float:
    """The negative log-likelihood, at these hazard ratios' own baseline."""
    steps = baseline(subjects, hazard_ratios)

    def of(subject: Subject, ratio: float) -> float:
        of_end = -log(-expm1(-ratio * steps[subject.time])) if subject.has_ended else 0
        return float(subject.weight) * (ratio * sum(passed(subject, steps).values()) + of_end)

    return sum(map(of, subjects, hazard_ratios))


def worth_of(subjects: Sequence[Subject]) -> float:
    """The factor on the weights, by which the events count as so many independent ones as would be as precise."""
    weights = [subject.weight for subject in subjects if subject.has_ended]
    return fmean(weights) / fmean(w**2 for w in weights)


def as_rates(problem: Problem, subjects: Sequence[Subject], hazard_ratios: Vector) -> Problem:
    """Each subject's event over its exposure, weighing as much as that."""
    steps = baseline(subjects, hazard_ratios)
    totals = [sum(exposures(own, ratio, steps).values()) for own, ratio in zip(subjects, hazard_ratios, strict=True)]
    weights = [w * own for w, own in zip(problem.w, totals, strict=True)]
    rates = [subject.has_ended / own for subject, own in zip(subjects, totals, strict=True)]
    return replace(problem, table=replace(problem.table, w=exact(weights))).learning(rates)


def settled_ratios(problem: Problem, subjects: Sequence[Subject]) -> Vector:
    """The baseline and the additive model take turns, until the held-out logarithms settle. A wide table
    takes no turns, which would cost too much there."""
    hazard_ratios: Vector = [1.0] * problem.n
    is_wide = len(numbers_of(problem)) > MOST_RAMPED
    for turn in range(MOST_TURNS if problem.n_units > 1 and not is_wide else 0):
        rates = replace(as_rates(problem, subjects, hazard_ratios), chooser=problem.chooser.within(f"turn {turn}"))
        if (found := poisson_additive(rates)) is None:
            break
        before, hazard_ratios = hazard_ratios, found.candidate.held_out
        if pvariance([log(new / old) for new, old in zip(hazard_ratios, before, strict=True)]) < SETTLED**2:
            break
    return hazard_ratios


def fit_cox(problem: Problem, subjects: Sequence[Subject]) -> Rate:
    """The subjects are those of the problem's rows. Each was at risk at some event time.

    Boosted trees may add to the additive model. That steepens the baseline which they should have had, so the hazard
    ratios are made as steep as is likeliest at last.
    """
    rates = as_rates(problem, subjects, settled_ratios(problem, subjects))
    centre, losses, _ = cast(Stacked, stack_centres(rates, {}))
    mean = rates.average(rates.y)
    flat = Rate(centre.predict, list(centre.held_out), [size / mean for size in centre.influence], losses)
    flat = flat.times(1 / mean)

    def loss(slope: float) -> float:
        return worth_of(subjects) * log_loss(subjects, flat.times(1, slope).held_out) + WORTH_A_CHANGE * (slope != 1)

    return flat.times(1, problem.chooser.least("calibration slope", CALIBRATION_SLOPES, loss))
