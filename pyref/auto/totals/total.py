"""From the draws of a total to its distribution.

A few thousand draws show the body of a distribution. They do not show its far ends, and their mean is noisy where most
outcomes are zero. But the total's mean is known exactly, as the sum of its rows' means. So:

1. At each end, the ten outermost draws give way to a generalised Pareto tail, which is fitted to the outer twentieth.
2. If the draws have missed a rare event, one far atom stands for it.
3. The masses are tilted, p(x) → p(x)·exp(θ·asinh((x − μ)/σ)), by the θ that gives the mean μ. This is weighted Monte
   Carlo. It moves no value, so counts stay whole and bounds hold. The asinh keeps the far tail from taking it all.
"""

from itertools import pairwise
from math import asinh, ceil, copysign, exp, floor, sqrt
from statistics import fmean
from typing import NamedTuple

from ...algebra import Vector
from ...pareto import CHANCES, Pareto

N_REPLACED = 10

Atoms = list[tuple[float, float]]
"""Ascending values, with their masses."""


class Sums(NamedTuple):
    """Of the rows' means, their variances, and their least and greatest values."""

    mean: float
    variance: float
    low: float
    high: float


def upper_tail(draws: Vector) -> Atoms | None:
    """Return what takes the place of the ten greatest of some ascending draws, in units of one draw's mass; or None if
    the greatest is tied, as at a cap, or fewer than twenty pass the threshold. That lies halfway between two draws,
    which corrects for a lattice."""
    if len(draws) < 100 or draws[-1] == draws[-2]:
        return None
    below = draws[-max(len(draws) // 20, 2 * N_REPLACED) - 1]
    passing = [value for value in draws if value > below]
    if len(passing) < 2 * N_REPLACED:
        return None
    threshold, start = (below + passing[0]) / 2, draws[-N_REPLACED - 1]
    size, shape = Pareto.fit([value - threshold for value in passing], [1] * len(passing))
    shape = min(shape, 0.9)
    beyond = Pareto(max(size + shape * (start - threshold), 0), shape)
    masses = [N_REPLACED * (inner - outer) for inner, outer in pairwise(CHANCES)]
    return [(start + excess, mass) for excess, mass in zip(beyond.slices(), masses, strict=True)]


def with_tails(draws: Vector, sums: Sums) -> Atoms:
    """The tails keep within the bounds, and are whole if all the draws are."""
    draws = sorted(draws)
    atoms = [(value, 1.0) for value in draws]
    if upper := upper_tail(draws):
        atoms[-N_REPLACED:] = upper
    if lower := upper_tail([-value for value in reversed(draws)]):
        atoms[:N_REPLACED] = [(-value, mass) for value, mass in reversed(lower)]
    are_whole = not any(value % 1 for value in draws)
    low, high = min(sums.low, draws[0]), max(sums.high, draws[-1])
    return [(max(low, min(round(value) if are_whole else value, high)), mass) for value, mass in atoms]


def reaching(atoms: Atoms, sums: Sums) -> Atoms:
    """Return them with one more, if their mean is off by over four standard errors. A rare event was then never drawn,
    and the body must not move to pay for it. The atom lies where two points have the rows' own mean and variance."""
    values, masses = zip(*atoms, strict=True)
    gap = fmean([sums.mean - value for value in values], masses)
    error = sqrt(fmean([(sums.mean - gap - value) ** 2 for value in values], masses) / sum(masses))
    if abs(gap) <= 4 * error + 1e-12 * abs(sums.mean):
        return atoms
    far = sums.mean + copysign(max(sums.variance / abs(gap), abs(gap)), gap)
    if not any(value % 1 for value in values):
        far = ceil(far) if gap > 0 else floor(far)
    far = max(sums.low, min(far, sums.high))
    return sorted([*atoms, (far, sum(masses) * gap / (far - sums.mean))]) if (far - sums.mean) * gap > 0 else atoms


def tilted(atoms: Atoms, mean: float) -> Atoms:
    """Return them with masses that sum to 1. The mean rises with θ, so that is found by bisection."""
    values, masses = zip(*atoms, strict=True)
    deviation = sqrt(fmean([(value - mean) ** 2 for value in values], masses))
    scores = [asinh((value - mean) / (deviation or 1)) for value in values]

    def at(theta: float) -> Vector:
        most = max(theta * score for score in scores)
        return [mass * exp(theta * score - most) for mass, score in zip(masses, scores, strict=True)]

    low, high = (-1e3, 1e3) if values[0] < mean < values[-1] else (0, 0)
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if fmean(values, at(middle)) < mean else (low, middle)
    found = at(low)
    return [(value, mass / sum(found)) for value, mass in zip(values, found, strict=True)]


def total_of(draws: Vector, sums: Sums) -> Atoms:
    return tilted(reaching(with_tails(draws, sums), sums), sums.mean)
