"""The accelerated failure time (AFT) model: log T = μ(x) + ε.

A proportional hazard cannot be sharp when the columns nearly fix the duration, but this can.

**The centre** μ is learned as if ε were logistic with the scale σ, so that a few early failures cannot move it. With
u = (log t − μ)/σ, F the logistic function and L(u) = log(1 + eᵘ), a subject has the negative log-likelihood

    L(u) + event·(L(−u) + log σ) − L(u at its entry).

Each step is a regression of μ + σ·g/h with the weights h, where g = F(u) − event·F(−u) − F(u at its entry) is the
score. An event has h = tanh(u/2)/u, so that its target is its own log time. A censored subject has h = F(u)/(1 + L(u)),
so it counts only as far as it outlasted its centre. The additive centre takes these steps, beginning with the events
alone, until its held-out predictions settle. The last step is a stack. That has the boosted and the kernel centres
too, if boosting lowered the deviance of Cox's additive model by a tenth.

**The distribution** of ε is not assumed. It is that of the held-out residuals, by Nelson and Aalen's estimate at up
to 25 knots. Its log-odds are linear between the knots, and go on beyond them as the logistic distribution's do.

An unfamiliar row's residual is stretched by as much as `adjust/unfamiliar.py` would widen it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import exp, expm1, floor, inf, log, log1p, log2, pi, sin, sqrt, tanh
from statistics import fmean
from typing import cast

from ...algebra import Vector
from ...grid import blurred
from ...life_table import Subject, nelson_aalen, with_full_risk_sets
from ...ranks import Number, exact
from ...table import Cell
from ..adjust.unfamiliar import Novelty, Unfamiliar, variances_of
from ..events.distributions import likeliest
from ..learners.additive import MOST_RAMPED, additive, numbers_of
from ..learners.scale import shares
from ..learners.stack import Stacked, stack_centres
from ..problem.problem import Problem, Row
from ..problem.target import ABSOLUTE_ERROR
from ..tabular.fit import LEARNERS

LEAST_EVENTS = 10
MOST_STEPS = 6
SETTLED = 0.1  # the root mean square of a step, over σ
LEAST_WEIGHT = 1e-6


def softplus(u: float) -> float:
    return max(u, 0) + log1p(exp(-abs(u)))


def logistic(u: float) -> float:
    return exp(-softplus(-u))


def residuals_of(subjects: Sequence[Subject], centres: Vector) -> list[Subject]:
    pairs = zip(subjects, centres, strict=True)
    return [own._replace(time=own.time - centre, entry=own.entry - centre) for own, centre in pairs]


def likeliest_scale(residuals: Sequence[Subject]) -> float:
    def loss(_: None, scale: float) -> float:
        return sum(
            weight * (softplus(time / scale) + event * (softplus(-time / scale) + log(scale)) - softplus(entry / scale))
            for time, event, weight, entry in residuals
        )

    return likeliest([None], loss)[1]


def linearised(problem: Problem, subjects: Sequence[Subject], centres: Vector | None) -> Problem:
    """Return the regression of one step from these centres; or from none, that of the events alone."""
    targets, weights = [float(own.time) for own in subjects], [float(own.has_ended) for own in subjects]
    if centres is not None:
        scale = likeliest_scale(residuals := residuals_of(subjects, centres))
        for row, (time, event, _, entry) in enumerate(residuals):
            u = time / scale
            h = (tanh(u / 2) / u if u else 1 / 2) if event else logistic(u) / (1 + softplus(u))
            weights[row] = max(h, LEAST_WEIGHT)
            g = logistic(u) - event * logistic(-u) - logistic(entry / scale)
            targets[row] = centres[row] + scale * g / weights[row]
    w = exact([own * max(h, LEAST_WEIGHT) for own, h in zip(problem.w, weights, strict=True)])
    return replace(problem, table=replace(problem.table, w=w)).learning(targets)


def knots_of(residuals: Sequence[Subject]) -> list[float]:
    """They lie closer towards both ends of the events, and one is near the last residual of all."""
    events = sorted(float(own.time) for own in residuals if own.has_ended)
    count = min(len(events) // 5, 24)
    ranks = [2 + round((len(events) - 5) * sin(pi / 2 * k / (count - 1)) ** 2 + 1e-6) for k in range(count)]
    last = blurred(sorted(float(own.time) for own in residuals), len(residuals) - 3)
    return sorted({last, *(blurred(events, rank) for rank in ranks)})


class Aft:
    """A fit of at least ten events, given the losses of Cox's centres.

    A time of 0 counts as half of the least other one, rounded down to a power of 2."""

    def __init__(
        self,
        problem: Problem,
        subjects: Sequence[Subject],
        of_cox: Mapping[str, float],
        categories: Mapping[int, set[Cell]],
        proxies: Mapping[int, list[int]],
    ) -> None:
        self.least = 2.0 ** floor(log2(min(own.time for own in subjects if own.time > 0))) / 2
        logs = [
            own._replace(time=self.log(own.time), entry=-inf if own.entry < self.least else self.log(own.entry))
            for own in subjects
        ]
        problem = replace(problem, point_loss=ABSOLUTE_ERROR)
        centres = None
        for step in range(1 if len(numbers_of(problem)) > MOST_RAMPED else MOST_STEPS):
            found = additive(linearised(problem.choosing(f"log time step {step}"), logs, centres), None)
            before, centres = centres, found.held_out if found else None
            if centres is None:
                break
            if before is not None:
                moved = problem.average([(new - old) ** 2 for new, old in zip(centres, before, strict=True)])
                if sqrt(moved) < SETTLED * likeliest_scale(residuals_of(logs, centres)):
                    break
        self.is_fitted = centres is not None
        if not self.is_fitted:
            return

        has_more = min(of_cox.values()) < 0.9 * of_cox.get("Poisson additive", 0)
        learners = {name: LEARNERS[name] for name in (("additive", "boosted", "kernel") if has_more else ("additive",))}
        last = linearised(problem.choosing("log time"), logs, centres)
        self.centre = cast(Stacked, stack_centres(last, learners)).centre
        novelty = Novelty(last, self.centre, proxies)
        self.unfamiliar = Unfamiliar(last, variances_of(last, self.centre), categories, novelty)

        residuals = residuals_of(logs, self.centre.held_out)
        self.scale = likeliest_scale(residuals)
        self.knots = knots_of(residuals)
        guarded = with_full_risk_sets(residuals)
        self.log_odds = [log(expm1(nelson_aalen(guarded, knot + 1e-9))) for knot in self.knots]

    def widen_to(self, scale: float) -> None:
        """Add a logistic distribution's quantiles to the residuals', if their scale is less than this."""
        added = max(scale - self.scale, 0)
        self.knots = [knot + added * own for knot, own in zip(self.knots, self.log_odds, strict=True)]
        self.scale += added

    def log(self, time: Number) -> float:
        return log(max(time, self.least))

    def hazard_until(self, log_time: float, centre: float, stretch: float) -> float:
        """Return the cumulative hazard."""
        residual = (log_time - centre) / stretch
        within = max(self.knots[0], min(residual, self.knots[-1]))
        pairs = zip(shares(exact(self.knots), exact([within])[0]), self.log_odds, strict=True)
        return softplus(sum(share * own for share, own in pairs) + (residual - within) / self.scale)

    def edges(self, times: Vector, end: Number) -> list[float]:
        """Return the logarithm up to which each event time takes the durations: those that are nearest to it. The last
        takes those up to the `end`."""
        return [*map(fmean, pairwise(map(self.log, times))), self.log(end)]

    def steps(self, edges: Vector, centre: float, stretch: float = 1) -> list[float]:
        """Return the hazard from each edge to the next."""
        until = [self.hazard_until(edge, centre, stretch) for edge in edges]
        return [late - early for early, late in pairwise([0, *until])]

    def stretch(self, row: Row) -> float:
        unknown, novelty = self.unfamiliar.unknown(row), cast(Novelty, self.unfamiliar.novelty)
        centre = self.centre.predict(row)
        usual = sqrt(novelty.variance) * novelty.scale(centre)
        return sqrt(1 + unknown) + novelty.added(row, centre, unknown, 1) / max(usual, 1e-12)
