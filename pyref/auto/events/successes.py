"""Successes among trials: the beta-binomial distribution.

Each of n trials succeeds with a chance that is itself drawn from a beta distribution, with the mean p. Two trials of
a row then have the correlation ρ, and the count has the variance n·p(1 − p)·(1 + (n − 1)ρ). With a = p(1/ρ − 1) and
b = (1 − p)(1/ρ − 1),

    P(k) = C(n, k)·B(k + a, n − k + b)/B(a, b).

The chance p is s/(s + f), from one rate of the successes and one of the failures. So it stays within (0, 1), and the
columns' effects multiply its odds.
"""

from fractions import Fraction
from math import ceil, exp, floor, lgamma, log1p, pi, sin, sqrt
from typing import NamedTuple

from ...algebra import Vector, dot
from ...forecast import Distribution
from ...ranks import weighted
from .distributions import likeliest

MOST_POINTS = 512
LEAST = 1e-9  # of a chance, of its complement and of the correlation


def log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def points_of(n: int, p: float, correlation: float) -> list[int]:
    """Return the counts that have any mass to speak of; or of many, 512 that lie closer towards both ends."""
    variance = n * p * (1 - p) * (1 + (n - 1) * correlation)
    low = max(floor(n * p - 10 * sqrt(variance) - 25 * variance / (n - n * p)), 0)
    high = min(ceil(n * p + 10 * sqrt(variance) + 25 * variance / (n * p)), n)
    if high - low < MOST_POINTS:
        return [*range(low, high + 1)]
    return [low + round((high - low) * sin(pi / 2 * k / (MOST_POINTS - 1)) ** 2) for k in range(MOST_POINTS)]


class BetaBinomial(NamedTuple):
    correlation: float

    @classmethod
    def learn(cls, y: Vector, expected: Vector, trials: Vector, w: Vector) -> "BetaBinomial":
        """By maximum likelihood. The chance itself is known no better than the number of trials tells."""

        def of(odds: float) -> BetaBinomial:
            return cls(max(1 - 1 / (1 + odds + 1 / dot(w, trials)), LEAST))

        def loss(_: None, odds: float) -> float:
            rows = zip(y, trials, expected, strict=True)
            return float(-dot(w, [of(odds).log_chance(k, n, mean / n) for k, n, mean in rows]))

        return of(likeliest([None], loss)[1])

    def log_chance(self, k: float, n: float, p: float) -> float:
        p = max(LEAST, min(p, 1 - LEAST))
        a, b = p * (1 / self.correlation - 1), (1 - p) * (1 / self.correlation - 1)
        return log_beta(k + a, n - k + b) - log_beta(a, b) - log_beta(k + 1, n - k + 1) - log1p(n)

    def less_sure(self, variance: float) -> "BetaBinomial":
        """Return it for odds that are multiplied by something unknown, with a mean of 1 and this variance."""
        return BetaBinomial(1 - (1 - self.correlation) / (1 + log1p(variance) / 4))

    def distribution(self, mean: float, exposure: float) -> Distribution:
        """A part of a trial counts as a whole one, at a chance that keeps the mean. A point stands for the counts that
        are nearest to it."""
        if not (n := ceil(exposure)):
            return Distribution([(Fraction(0), Fraction(1))])
        points = points_of(n, max(LEAST, min(mean / n, 1 - LEAST)), self.correlation)
        around = zip([points[0] - 1, *points], points, [*points[1:], points[-1] + 1], strict=False)
        masses = [(after - before) * exp(self.log_chance(k, n, mean / n)) for before, k, after in around]
        return Distribution([atom for atom in weighted(points, masses) if atom[1]])
