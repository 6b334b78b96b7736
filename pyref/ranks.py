"""Exact numbers, and the one definition of a quantile. Everything else builds on this file."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import ceil

Number = Fraction | float
Sample = Sequence[tuple[Fraction, Fraction]]
"""Pairs (value, weight), each weight positive."""

RANK_TOLERANCE = Fraction(1, 10**12)  # see `reaches`


def exact(values: Iterable[Number]) -> list[Fraction]:
    """Every finite float is a fraction, so nothing is lost here and nothing is rounded later. An array's scalars
    give up their fixed width first."""
    return [Fraction(value.item() if hasattr(value, "item") else value) for value in values]


def add(terms: Iterable[Fraction]) -> Fraction:
    return sum(terms, Fraction(0))


def weighted(values: Sequence[Number], weights: Sequence[Number] | None = None) -> Sample:
    """Weights are frequencies: 1 by default, and a row of weight 0 is not there."""
    pairs = list(zip(exact(values), exact([1] * len(values) if weights is None else weights), strict=True))
    if any(weight < 0 for _, weight in pairs):
        raise ValueError("sample_weight must not be negative")
    return [(value, weight) for value, weight in pairs if weight > 0]


def total_weight(sample: Sample) -> Fraction:
    return add(weight for _, weight in sample)


def mean(sample: Sample) -> Fraction:
    return add(weight * value for value, weight in sample) / total_weight(sample)


def reaches(cumulative: Fraction, target: Fraction, total: Fraction) -> bool:
    """Whether a cumulative weight is at least the target. The slack forgives a level such as 0.07, which as a
    float is a little more than 7/100."""
    return cumulative >= target - RANK_TOLERANCE * total


def value_at(sample: Sample, target: Fraction) -> Fraction:
    """Q(t): the smallest value whose cumulative weight reaches t."""
    total = total_weight(sample)
    cumulative = Fraction(0)
    for value, weight in sorted(sample):
        cumulative += weight
        if reaches(cumulative, target, total):
            return value
    raise ValueError("the target exceeds the total weight")


def quantile(sample: Sample, level: Number) -> Fraction:
    """Q(τW), with no interpolation. Level 1 is the largest value, however light."""
    if not 0 <= level <= 1:
        raise ValueError(f"a level must lie from 0 to 1; got {level}")
    return max(sample)[0] if level == 1 else value_at(sample, Fraction(level) * total_weight(sample))


def rank(level: Number, n: int) -> int:
    """Which of n equally weighted values is the quantile, counting from 1: ⌈τn⌉."""
    return max(1, ceil((Fraction(level) - RANK_TOLERANCE) * n))
