"""The generalised Pareto distribution, P(Z > z) = (1 + ξz/σ)^(−1/ξ), whose `size` is σ and whose `shape` is ξ.

For most continuous distributions, the excesses over a high threshold tend to it.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import exp, expm1, log, log1p, sqrt
from statistics import fmean
from typing import NamedTuple

CHANCES = [*(0.8**k for k in range(80)), 0.0]
"""A tail is cut into slices at these chances of being passed. Each slice becomes one atom, at its own mean."""


class Pareto(NamedTuple):
    """A shape of 0 is the exponential distribution. Below it the distribution has an end, and from 1 on it has no
    mean."""

    size: float
    shape: float

    @classmethod
    def fit(cls, excesses: Sequence[float], w: Sequence[float], usual: float = 0.1) -> "Pareto":
        """Given θ = shape/size, the likeliest shape is the mean of log(1 + θx). Zhang and Stephens (2009) average θ
        over a grid, by its likelihood. The shape is then drawn towards `usual` as if ten more rows had said so."""
        count = sum(w) ** 2 / sum(weight**2 for weight in w)
        quartile = sorted(excesses)[len(excesses) // 4]

        def size_at(ratio: float) -> float:
            return fmean([log1p(ratio * excess) / ratio if ratio else excess for excess in excesses], w)

        grid = [(sqrt(100 / (k + 0.5)) - 1) / (3 * quartile) - 1 / max(excesses) for k in range(100)]
        logarithms = [-count * (log(size_at(ratio)) + ratio * size_at(ratio)) for ratio in grid]
        ratio = fmean(grid, [exp(own - max(logarithms)) for own in logarithms])
        shape = fmean([ratio * size_at(ratio), usual], [count, 10])
        return cls(size_at(ratio), max(shape, -1))

    def passed_with(self, chance: float) -> float:
        return self.size * (expm1(-self.shape * log(chance)) / self.shape if self.shape else -log(chance))

    def log_loss(self, excess: float) -> float:
        """The negative log density. Beyond the distribution's end, it is that of a point just inside."""
        grown = log(max(1 + self.shape * excess / self.size, 1e-9))
        return log(self.size) + (grown + grown / self.shape if self.shape else excess / self.size)

    def slices(self, within: float = 1) -> list[float]:
        """The slices' means, for the last `within` of a distribution that has a mean."""

        def sum_beyond(chance: float) -> float:
            """An excess that passes q has the mean (q + size)/(1 − shape)."""
            return chance and chance * (self.passed_with(within * chance) + self.size) / (1 - self.shape)

        return [(sum_beyond(inner) - sum_beyond(outer)) / (inner - outer) for inner, outer in pairwise(CHANCES)]
