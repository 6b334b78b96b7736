"""Sharing leaves among regions.

Region j has probability p, difficulty C and exponent α; write a = pC. With k leaves it adds a·k^(−α) to the
approximation bound. Each term is convex and falls ever more slowly, so at the best allocation no region would gain
more from one more leaf than another loses from one fewer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, exp, expm1, floor, inf, isclose, log, log1p

from .ranks import Number, exact

__all__ = [
    "Allocation",
    "allocate_budget",
    "allocate_penalized",
    "allocate_proportional",
    "approximation_bound",
    "approximation_exponent",
]

PerRegion = Number | Sequence[Number]


@dataclass(frozen=True)
class Allocation:
    """Leaves per region, their bound, the bound plus the cost of the leaves, and each region's marginal gain."""

    leaves: list[Number]
    bound: Number
    objective: Number
    marginal_gains: list[Number]


@dataclass(frozen=True)
class Region:
    a: Fraction
    alpha: Fraction
    low: Number = 0
    high: Number = inf

    def term(self, k: Number) -> Number:
        """a·k^(−α): a fraction when α is whole."""
        return self.a * Fraction(k) ** -self.alpha if k else inf

    def slope(self, k: Number) -> Number:
        """α·a·k^(−α−1), the gain per leaf when leaves need not be whole."""
        return self.alpha * self.term(k) / Fraction(k) if k else inf

    def gain(self, k: Number) -> Number:
        """g(k) = a·(k^(−α) − (k+1)^(−α)), the gain of one more whole leaf. In floats that difference would cancel."""
        if self.alpha.denominator == 1 or not k:
            return self.term(k) - self.term(k + 1)
        return -self.term(k) * expm1(-self.alpha * log1p(1 / k))

    def clip(self, k: Number) -> Number:
        return max(self.low, min(k, self.high))

    def wanted(self, log_cost: float) -> float:
        """x(λ) = (αa/λ)^(1/(α+1)), where the slope equals the cost of a leaf."""
        return exp(min(700, (log(self.alpha * self.a) - log_cost) / (self.alpha + 1)))


def _each(name: str, values: PerRegion, count: int) -> list[Number]:
    listed = list(values) if isinstance(values, Iterable) else [values] * count
    if len(listed) != count:
        raise ValueError(f"{name} needs one value, or one for each of the {count} regions")
    return listed


def _regions(
    probability: Sequence[Number],
    difficulty: PerRegion,
    exponent: PerRegion,
    integer: bool = False,
    min_leaves: PerRegion | None = None,
    max_leaves: PerRegion | None = None,
) -> list[Region]:
    count = len(probability)
    constants = _each("difficulty", difficulty, count)
    exponents = _each("exponent", exponent, count)
    for name, values in ("probability", probability), ("difficulty", constants), ("exponent", exponents):
        if not all(0 < value < inf for value in values):
            raise ValueError(f"{name} must be positive and finite")
    if not isclose(sum(probability), 1, abs_tol=1e-6):
        raise ValueError("probability must sum to 1")
    lows = _each("min_leaves", int(integer) if min_leaves is None else min_leaves, count)
    highs = _each("max_leaves", inf if max_leaves is None else max_leaves, count)
    if integer:
        lows, highs = [ceil(low) for low in lows], [high if high == inf else floor(high) for high in highs]
    if not all(integer <= low <= high and high > 0 for low, high in zip(lows, highs, strict=True)):
        raise ValueError("min_leaves and max_leaves leave some region no positive count")
    rows = zip(exact(probability), exact(constants), exact(exponents), lows, highs, strict=True)
    return [Region(p * c, alpha, low, high) for p, c, alpha, low, high in rows]


def _result(regions: Sequence[Region], leaves: Sequence[Number], integer: bool, leaf_cost: Number = 0) -> Allocation:
    pairs = list(zip(regions, leaves, strict=True))
    bound = sum(region.term(k) for region, k in pairs)
    gains = [region.gain(k) if integer else region.slope(k) for region, k in pairs]
    return Allocation(list(leaves), bound, bound + Fraction(leaf_cost) * sum(leaves), gains)


def _check_budget(regions: Sequence[Region], budget: Number, integer: bool) -> None:
    if not 0 < budget < inf or (integer and budget % 1):
        raise ValueError("budget must be positive and, for whole leaves, whole")
    if not sum(region.low for region in regions) <= budget <= sum(region.high for region in regions):
        raise ValueError("budget is infeasible: it must lie between the sums of min_leaves and of max_leaves")


def approximation_exponent(smoothness: Number, dimension: int) -> Fraction:
    """α = 2s/d. With k cells each is about k^(−1/d) wide, and the squared error goes as the width to the 2s."""
    if smoothness <= 0 or dimension < 1:
        raise ValueError("smoothness and dimension must be positive")
    return 2 * Fraction(smoothness) / dimension


def approximation_bound(
    probability: Sequence[Number], difficulty: PerRegion, exponent: PerRegion, leaves: PerRegion
) -> Number:
    """B = Σ p·C·k^(−α)."""
    counts = _each("leaves", leaves, len(probability))
    if min(counts) <= 0:
        raise ValueError("leaves must be positive")
    return _result(_regions(probability, difficulty, exponent), exact(counts), integer=False).bound


def shared_exponent_optimum(a: Sequence[Number], exponent: Number, budget: Number) -> tuple[list[float], float]:
    """With one exponent and no limits, k_j = K·a_j^(1/(α+1))/S and B = K^(−α)·S^(α+1), where S = Σ a_j^(1/(α+1))."""
    roots = [exp(log(value) / (exponent + 1)) for value in a]
    return [budget * root / sum(roots) for root in roots], exp(
        (exponent + 1) * log(sum(roots)) - exponent * log(budget)
    )


def allocate_penalized(
    probability: Sequence[Number],
    difficulty: PerRegion,
    exponent: PerRegion,
    leaf_cost: Number,
    *,
    integer: bool = True,
    min_leaves: PerRegion | None = None,
    max_leaves: PerRegion | None = None,
) -> Allocation:
    """Minimise B + λ·Σk. Each region decides alone: x(λ), or for whole leaves the smallest k with g(k) ≤ λ."""
    regions = _regions(probability, difficulty, exponent, integer, min_leaves, max_leaves)
    if not 0 < leaf_cost < inf:
        raise ValueError("leaf_cost must be positive and finite")
    leaves = []
    for region in regions:
        k: Number = region.wanted(log(leaf_cost))
        if integer:  # g(k) lies between the slopes at k and k + 1, so the answer is next to x
            k = region.clip(floor(k) - 1)
            while k < region.high and region.gain(k) > leaf_cost:
                k += 1
        leaves.append(region.clip(k))
    return _result(regions, leaves, integer, leaf_cost)


def allocate_budget(
    probability: Sequence[Number],
    difficulty: PerRegion,
    exponent: PerRegion,
    budget: Number,
    *,
    integer: bool = True,
    min_leaves: PerRegion | None = None,
    max_leaves: PerRegion | None = None,
) -> Allocation:
    """Minimise B with Σk = K: bisect for the leaf cost at which the regions together want the budget.

    For whole leaves, no region's optimum lies below ⌊x⌋ − 1 once Σ(⌊x⌋ + 1) fits the budget. Start there, and
    hand out the rest one by one to the largest gain.
    """
    regions = _regions(probability, difficulty, exponent, integer, min_leaves, max_leaves)
    _check_budget(regions, budget, integer)

    def counts(log_cost: float, offset: int) -> list[Number]:
        return [r.clip(floor(r.wanted(log_cost)) + offset if integer else r.wanted(log_cost)) for r in regions]

    cheap, dear = -1e6, 1e6
    for _ in range(200):
        middle = (cheap + dear) / 2
        cheap, dear = (cheap, middle) if sum(counts(middle, +1)) <= budget else (middle, dear)
    leaves = counts(dear, -1)
    while integer and sum(leaves) < budget:
        with_room = (j for j, region in enumerate(regions) if leaves[j] < region.high)
        leaves[max(with_room, key=lambda j: regions[j].gain(leaves[j]))] += 1
    return _result(regions, leaves, integer)


def allocate_proportional(
    probability: Sequence[Number], difficulty: PerRegion, exponent: PerRegion, budget: Number, *, integer: bool = True
) -> Allocation:
    """k = K·p, ignoring difficulty. Whole counts round by largest remainder, after any region whose share is
    below one leaf has been given one. Of remainders that agree to 12 places, the earlier wins."""
    regions = _regions(probability, difficulty, exponent, integer)
    _check_budget(regions, budget, integer)
    shares = [Fraction(p) for p in probability]
    raised = set[int]()
    while True:
        scale = (Fraction(budget) - len(raised)) / sum(p for j, p in enumerate(shares) if j not in raised)
        quotas = [Fraction(1) if j in raised else p * scale for j, p in enumerate(shares)]
        if not integer or min(quotas) >= 1:
            break
        raised |= {j for j, quota in enumerate(quotas) if quota < 1}
    if not integer:
        return _result(regions, quotas, integer)
    leaves = [floor(quota) for quota in quotas]
    for j in sorted(range(len(quotas)), key=lambda j: -round(quotas[j] % 1, 12))[: int(budget) - sum(leaves)]:
        leaves[j] += 1
    return _result(regions, leaves, integer)
