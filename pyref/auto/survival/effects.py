"""Time-varying effects, with a random-walk prior.

Hazards are seldom proportional for ever. Those of high risk who last long are not like the rest of their kind, and a
new plan may lose some customers at once and then be like any other. So the time is cut into 20 periods, and in period k

    log r(x, k) = log r(x) + Σ β_j(k)·z_j(x).

A term z is log r(x) itself, or a column of the additive centre. Its β starts with a variance of 1, and takes normal
steps with the standard deviation τ. Where no subject of a kind is at risk any more, its β therefore stays where the
*latest* data left it.

Let O and E be a subject's events in a period and those that were expected. With z measured from its mean under E, a
period has the score U = Σ z·(O − E) and the information I = Σ z²·E, and its log-likelihood is about U·β − I·β²/2.
Kalman's filter then gives the evidence for each τ, and his smoother gives a Newton step for β. A period does not
count if z has under a twentieth of its greatest variance there: what is left would be extrapolated to the kind that has
gone.

Up to five terms are added, one by one. Each has the most evidence over that of a constant β, which must be 1, and for
a column also the logarithm of their number.

Last, the logarithms are bent. Whoever seems much riskier than the others who are still there has probably lasted by
being less so, as under a frailty. So each period has two knees, half a standard deviation on each side of the mean of
log r(x, k) under E. The slopes below, between and above them are the same in all periods, and have a normal prior
around 1 with the standard deviation ½.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import exp, log, log1p, sqrt
from operator import mul
from statistics import fmean
from typing import NamedTuple

from ...algebra import Vector, columns_of, dot, identity, solve
from ...life_table import Subject, coarsened, event_times
from ...ranks import Number
from ..learners.additive import Design, learn_basis
from ..problem.problem import Problem, Row
from .cox import baseline, exposures, worth_of

N_PERIODS = 20
STEPS = 0.06, 0.2, 0.6  # τ
MOST_TERMS = 5
BEND = 0.5
SWEEPS = 4  # of Newton's steps over all the terms, after each is added


class Posterior(NamedTuple):
    """The log-evidence, the means of β, and its effective number of parameters."""

    evidence: float
    means: list[float]
    freedom: float


def filtered(scores: Vector, information: Vector, step: float) -> Posterior:
    evidence, mean, variance = 0.0, 0.0, 1.0
    path = []
    for u, i in zip(scores, information, strict=True):
        variance += step**2
        evidence += u * mean - i * mean**2 / 2 + (u - i * mean) ** 2 * variance / (2 + 2 * i * variance)
        evidence -= log1p(i * variance) / 2
        variance /= 1 + i * variance
        mean += variance * (u - i * mean)
        path.append((mean, variance))
    means, variances = [mean], [variance]
    for mean, variance in path[-2::-1]:
        gain = variance / (variance + step**2)
        means.insert(0, mean + gain * (means[0] - mean))
        variances.insert(0, variance + gain**2 * (variances[0] - variance - step**2))
    return Posterior(evidence, means, dot(information, variances))


def knees_of(logarithms: Vector, expected: Vector) -> tuple[float, float]:
    mean = fmean(logarithms, expected)
    deviation = sqrt(fmean([(own - mean) ** 2 for own in logarithms], expected))
    return mean - deviation / 2, mean + deviation / 2


def hinges(logarithm: float, knees: tuple[float, float]) -> tuple[float, float, float]:
    low, high = knees
    return min(logarithm - low, 0), max(low, min(logarithm, high)) - low, max(logarithm - high, 0)


class TimeEffects:
    """The last event time of each period, the path of each term's β, and the bends."""

    def __init__(self, problem: Problem, subjects: Sequence[Subject], hazard_ratios: Vector) -> None:
        self.ends = event_times(coarsened(subjects, N_PERIODS))
        self.design = Design(learn_basis(problem, problem.rows), 1)
        self.terms = [[log(own), *self.design.of(row)] for row, own in zip(problem.table.X, hazard_ratios, strict=True)]

        # Each subject's events in each period, and how much of the baseline it went through there.
        steps, worth = baseline(subjects, hazard_ratios), worth_of(subjects)
        self.seen, self.through = ([[0.0] * problem.n for _ in self.ends] for _ in range(2))
        for row, (subject, ratio) in enumerate(zip(subjects, hazard_ratios, strict=True)):
            for time, exposure in exposures(subject, ratio, steps).items():
                self.through[self.period(time)][row] += problem.w[row] * exposure
            if subject.has_ended:
                self.seen[self.period(subject.time)][row] = worth * problem.w[row]

        self.paths = defaultdict[int, list[float]](lambda: [0.0] * len(self.ends))
        self.step_of, freedom = dict[int, float](), dict[int, float]()
        while len(self.step_of) < MOST_TERMS and (gains := self.gains()):
            term, self.step_of[term] = max(gains, key=gains.__getitem__)
            for j in [*self.step_of] * SWEEPS:  # a step longer than 1 may overshoot
                _, means, freedom[j] = self.posterior(j, self.step_of[j], self.expected(self.logarithm))
                self.paths[j] = [max(old - 1, min(new, old + 1)) for old, new in zip(self.paths[j], means, strict=True)]
        self.freedom = sum(freedom.values()) + 3

        by_period = enumerate(self.expected(self.logarithm))
        self.knees = [knees_of([self.logarithm(terms, k) for terms in self.terms], own) for k, own in by_period]
        self.bends = [1.0, 1.0, 1.0]
        for _ in range(SWEEPS):
            self.bends = [old + max(-BEND, min(step, BEND)) for old, step in zip(self.bends, self.bend(), strict=True)]

    def period(self, time: Number) -> int:
        return min(bisect_left(self.ends, time), len(self.ends) - 1)

    def logarithm(self, terms: Vector, period: int) -> float:
        return float(terms[0] + sum(self.paths[j][period] * terms[j] for j in self.step_of))

    def bent(self, terms: Vector, period: int) -> float:
        return float(dot(self.bends, hinges(self.logarithm(terms, period), self.knees[period])))

    def hazard_ratio(self, row: Row, steady: float, time: Number) -> float:
        return exp(self.bent([log(steady), *self.design.of(row)], self.period(time)))

    def expected(self, logarithm: Callable[[Vector, int], float]) -> list[list[float]]:
        """Return E. The baseline follows, so each period expects as many events as it had."""
        found = []
        for k, (seen, through) in enumerate(zip(self.seen, self.through, strict=True)):
            risks = [own * exp(logarithm(terms, k)) for own, terms in zip(through, self.terms, strict=True)]
            factor = sum(seen) / sum(risks)
            found.append([factor * own for own in risks])
        return found

    def posterior(self, j: int, step: float, expected: list[list[float]]) -> Posterior:
        z = [row[j] for row in self.terms]
        variances = [fmean([value**2 for value in z], own) - fmean(z, own) ** 2 for own in expected]
        scores, information = [], []
        for seen, own, variance, beta in zip(self.seen, expected, variances, self.paths[j], strict=True):
            counts = variance > max(variances) / 20 + 1e-12
            information.append(counts * sum(seen) * variance)
            scores.append(counts * (dot(z, seen) - dot(z, own)) + information[-1] * beta)
        return filtered(scores, information, step)

    def gains(self) -> dict[tuple[int, float], float]:
        """Return the evidence of each further term and τ that has enough."""
        expected, found = self.expected(self.logarithm), dict[tuple[int, float], float]()
        for j in (j for j in range(len(self.terms[0])) if j not in self.step_of):
            constant, *varying = (self.posterior(j, step, expected).evidence for step in (0, *STEPS))
            needed = 1 + (log(len(self.design.columns)) if j else 0)
            found |= {(j, s): own - constant for s, own in zip(STEPS, varying, strict=True) if own - constant > needed}
        return found

    def bend(self) -> list[float]:
        """Return Newton's step for the slopes."""
        scores = [(1 - own) / BEND**2 for own in self.bends]
        information = [[own / BEND**2 for own in row] for row in identity(3)]
        for k, (seen, expected) in enumerate(zip(self.seen, self.expected(self.bent), strict=True)):
            parts = columns_of([hinges(self.logarithm(terms, k), self.knees[k]) for terms in self.terms])
            parts = [[value - middle for value in own] for own in parts for middle in [fmean(own, expected)]]
            for i, one in enumerate(parts):
                scores[i] += dot(one, seen)
                for j, other in enumerate(parts):
                    information[i][j] += dot([*map(mul, one, other)], expected)
        return solve(information, scores)
