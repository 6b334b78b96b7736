"""The frequency behind costs, where a row shows only whether it had any event: a binary regression.

A row that expects m events has none with the chance e^(−m), which is the complementary log–log model; or, with the NB2
overdispersion φ, with the chance (1 + φm)^(−1/φ). The frequency is fitted in three steps.

1. A row counts its first event, over the part of its exposure that came before that. With Poisson arrivals this is the
   expected time until the event. That part depends on the rate, so it and the Poisson additive model take turns, from
   one rate for all, for as long as that gains 2 in the held-out log-likelihood.
   Rare events and wide tables take no turns.
2. A rate is learned from those. It may still be too flat where a second event is common, so it is raised to the
   likeliest power.
3. It is scaled so that as many rows are expected to have no event as did.

A power other than 1, or a φ above 0, must gain 2 in the log-likelihood.
"""

from math import exp, log
from operator import mul
from statistics import fmean

from ...algebra import Vector, dot
from ..learners.additive import MOST_RAMPED
from ..learners.poisson import poisson_additive
from ..problem.target import POISSON_DEVIANCE
from ..problem.task import Task
from .distributions import Arrivals
from .rate import Rate, constant_rate, learn_rate

CERTAIN = 10_000  # events in the shortest exposure, for a cost that was never zero


def factor_for(task: Task, expected: Vector, arrivals: Arrivals) -> float:
    """Return the factor of step 3 on these numbers of events."""
    if all(task.y):
        return CERTAIN / float(min(expected))
    y, w = task.y, task.w
    low, high = -300.0, 300.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        pairs = zip(expected, y, strict=True)
        excess = dot(w, [(outcome > 0) - arrivals.chance(exp(middle) * own) for own, outcome in pairs])
        low, high = (middle, high) if excess > 0 else (low, middle)
    return exp(low)


def log_loss(task: Task, expected: Vector, arrivals: Arrivals) -> float:
    """Return the negative log-likelihood of which rows had any event, at that factor."""
    factor = factor_for(task, expected, arrivals)
    pairs = zip(task.y, (factor * own for own in expected), strict=True)
    return -float(dot(task.w, [log(arrivals.chance(own)) if y else arrivals.log_none(own) for y, own in pairs]))


def likeliest_arrivals(task: Task, expected: Vector) -> Arrivals:
    tried = map(Arrivals, (0,) if all(task.y) else (0, 0.25, 0.5, 1, 2, 4))
    return min(tried, key=lambda own: log_loss(task, expected, own) + 2 * (own.nb2 > 0))


def at_risk(task: Task) -> tuple[list[float], Arrivals]:
    """Return the exposures of step 1, and the arrivals."""

    def given(rates: Vector) -> tuple[list[float], Arrivals, float]:
        expected = [rate * exposure for rate, exposure in zip(rates, task.exposure, strict=True)]
        arrivals = likeliest_arrivals(task, expected)
        factor = factor_for(task, expected, arrivals)
        rows = zip(task.exposure, expected, task.y, strict=True)
        parts = [exposure * arrivals.share_at_risk(factor * own, y > 0) for exposure, own, y in rows]
        return parts, arrivals, log_loss(task, expected, arrivals)

    parts, arrivals, loss = given([1] * len(task.y))
    is_wide = len(task.table.X[0]) - len(task.table.categorical) > MOST_RAMPED
    for turn in range(5 if fmean([y > 0 for y in task.y], task.w) > 0.02 and not is_wide else 0):
        rates = [(y > 0) / part for y, part in zip(task.y, parts, strict=True)]
        problem, rows = task.problem(rates, [*map(mul, task.table.w, parts)], POISSON_DEVIANCE)
        if problem.n_units < 2 or (found := poisson_additive(problem.choosing(f"frequency turn {turn}"))) is None:
            break
        held_out = [rate for _, rate in sorted(zip(rows, found.candidate.held_out, strict=True))]
        if (turned := given(held_out))[2] > loss - 2:
            break
        parts, arrivals, loss = turned
    return parts, arrivals


def frequency_of_costs(task: Task) -> tuple[Rate, Arrivals]:
    if all(task.y):
        return constant_rate(task, factor_for(task, task.exposure, Arrivals())), Arrivals()
    parts, pooled = at_risk(task)
    flat = learn_rate(task, "frequency", [y > 0 for y in task.y], parts, {})

    def loss(power: float) -> float:
        return log_loss(task, flat.times(1, power).expected(task), pooled) + 2 * (power != 1)

    power = min((1, 1.25, 1.5, 2, 3, 4), key=loss)
    expected = flat.times(1, power).expected(task)
    arrivals = likeliest_arrivals(task, expected)
    return flat.times(factor_for(task, expected, arrivals), power), arrivals
