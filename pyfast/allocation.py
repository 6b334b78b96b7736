"""Sharing leaves among regions so that the approximation bound Σ p·C·k^(−α) is least.

Region j has `probability` p, `difficulty` C and `exponent` α. All but the probabilities may be one number or one
per region. The work is done in logarithms, so no coefficient overflows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base import checks
from ._base.native import Array, Floats
from ._base.reference import documented
from ._base.stored import Stored

__all__ = [
    "Allocation",
    "allocate_budget",
    "allocate_penalized",
    "allocate_proportional",
    "approximation_bound",
    "approximation_exponent",
]

_MAX_LEAVES = 1e15  # whole numbers up to here, and their neighbours, are exact in float64
_MAX_EXPONENT = 1000  # beyond it, even two leaves to that power overflow
_LOG_COST_RANGE = 1e6  # holds the logarithm of every gain within those limits
_MAX_REAL_LEAVES = 1e34  # far beyond any tree, and safe to square
_LOG_LEAVES_CAP = 80  # just past that, so that a demand never overflows
_PROBABILITY_SLACK = 1e-6  # by which probabilities may miss a sum of 1
_SUM_ROUNDING = 4e-16  # relative: what adding up the limits may lose
_LOG_GAIN_ROUNDING = 4e-15  # relative: a gain that equals the cost but for this does not buy a whole leaf
_LOG_COST_RESOLUTION = 3e-16  # relative: two costs this close are neighbouring floats
_REMAINDER_DIGITS = 12  # remainders that agree this far tie


@dataclass(frozen=True, eq=False)
class Allocation(Stored):
    """Leaves per region, and what they achieve."""

    leaves: Array
    """The count of each region."""
    bound: float
    """The approximation bound."""
    objective: float
    """The bound plus the cost of the leaves."""
    marginal_gains: Floats
    """The fall in the bound per leaf: a derivative, or for whole leaves the gain of one more."""


def _each(name: str, values: Any, count: int) -> Floats:
    array = checks.floats(name, values)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} needs one value, or one for each of the {count:,} regions; got shape {array.shape}")
    return np.broadcast_to(array, count)


def _positive(name: str, values: Any, count: int, most: float = np.finfo(np.float64).max) -> Floats:
    array = _each(name, values, count)
    if (bad := ~((array > 0) & (array <= most))).any():
        raise ValueError(f"{name} must be positive and at most {most:g}; got {array[bad][0]}")
    return array


class _Regions:
    def __init__(
        self, probability: Any, difficulty: Any, exponent: Any, integer: Any, low: Any = None, high: Any = None
    ) -> None:
        count = len(checks.vector("probability", probability))
        self.p = _positive("probability", np.ravel(probability), count)
        if abs(self.p.sum() - 1) > _PROBABILITY_SLACK:
            raise ValueError(f"probability must sum to 1; it sums to {self.p.sum():.9g}")
        self.log_a = np.log(self.p) + np.log(_positive("difficulty", difficulty, count))
        self.alpha = _positive("exponent", exponent, count, _MAX_EXPONENT)
        self.log_slope = self.log_a + np.log(self.alpha)
        self.integer = checks.flag("integer", integer)
        self.low = _each("min_leaves", int(self.integer) if low is None else low, count)
        self.high = _each("max_leaves", math.inf if high is None else high, count)
        if self.integer:
            self.low, self.high = np.ceil(self.low), np.floor(self.high)
        feasible = (self.integer <= self.low) & (self.low <= np.minimum(self.high, _MAX_LEAVES)) & (self.high > 0)
        if not feasible.all():
            raise ValueError(f"min_leaves and max_leaves leave region {feasible.argmin()} no positive count")

    def budget(self, value: Any) -> float:
        budget = checks.real("budget", value, 0, _MAX_LEAVES, "(]")
        if self.integer and budget % 1:
            raise ValueError(f"budget must be whole when leaves are; got {value!r}")
        if not self.low.sum() * (1 - _SUM_ROUNDING) <= budget <= self.high.sum() * (1 + _SUM_ROUNDING):
            limits = f"at least {self.low.sum():g} and at most {self.high.sum():g}"
            raise ValueError(f"budget {value!r} is infeasible: by min_leaves and max_leaves the regions take {limits}")
        return budget

    def log_gain(self, k: Floats) -> Floats:
        """Of one more whole leaf."""
        return np.asarray(self.log_a - self.alpha * np.log(k) + np.log(-np.expm1(-self.alpha * np.log1p(1 / k))))

    def demand(self, log_cost: float) -> Floats:
        """What each region takes at this cost of a leaf. Whole leaves end next to the real optimum."""
        k = np.exp(np.minimum((self.log_slope - log_cost) / (self.alpha + 1), _LOG_LEAVES_CAP))
        if self.integer:
            k = np.maximum(np.floor(k), 1)
            k += self.log_gain(k) > log_cost
        return np.asarray(np.clip(k, self.low, self.high))

    def result(self, leaves: Floats, leaf_cost: float = 0) -> Allocation:
        with np.errstate(over="ignore", divide="ignore"):
            log_k = np.log(leaves)
            bound = float(np.exp(self.log_a - self.alpha * log_k).sum())
            gains = np.exp(self.log_gain(leaves) if self.integer else self.log_slope - (self.alpha + 1) * log_k)
        counts = leaves.astype(np.int64) if self.integer else np.array(leaves)
        return Allocation(counts, bound, bound + leaf_cost * float(leaves.sum()), gains)


@documented
def approximation_exponent(smoothness: float, dimension: int) -> float:
    """Returns α = 2s/d, the exponent that smoothness s in d dimensions suggests.

    Parameters
    ----------
    smoothness
        The smoothness s of the regression function.
    dimension
        The number of features, d.
    """
    return 2 * checks.real("smoothness", smoothness, 0, ends="()") / checks.whole("dimension", dimension, 1)


@documented
def approximation_bound(probability: ArrayLike, difficulty: ArrayLike, exponent: ArrayLike, leaves: ArrayLike) -> float:
    """Returns the bound Σ p·C·k^(−α) at these numbers of leaves.

    Parameters
    ----------
    leaves
        The leaves k of each region.
    """
    regions = _Regions(probability, difficulty, exponent, False)
    return regions.result(_positive("leaves", leaves, len(regions.p))).bound


@documented
def allocate_penalized(
    probability: ArrayLike,
    difficulty: ArrayLike,
    exponent: ArrayLike,
    leaf_cost: float,
    *,
    integer: bool = True,
    min_leaves: ArrayLike | None = None,
    max_leaves: ArrayLike | None = None,
) -> Allocation:
    """Minimise the bound plus a cost for each leaf.

    Parameters
    ----------
    leaf_cost
        The cost λ of one leaf.

    Returns
    -------
    Allocation
        The leaves of each region, and what they achieve.
    """
    regions = _Regions(probability, difficulty, exponent, integer, min_leaves, max_leaves)
    cost = checks.real("leaf_cost", leaf_cost, 0, ends="()")
    rounding = _LOG_GAIN_ROUNDING * (1 + abs(math.log(cost))) if regions.integer else 0
    leaves = regions.demand(math.log(cost) + rounding)
    if leaves.max() > (_MAX_LEAVES if regions.integer else _MAX_REAL_LEAVES):
        raise ValueError(
            f"leaf_cost {leaf_cost!r} asks for more leaves than can be counted; raise it or set max_leaves"
        )
    return regions.result(leaves, cost)


def _spend(demand: Callable[[float], Floats], budget: float) -> tuple[Floats, Floats]:
    """The demands at two costs, as close as floats allow, whose totals lie on each side of the budget."""
    cheap, dear = -_LOG_COST_RANGE, _LOG_COST_RANGE
    while dear - cheap > _LOG_COST_RESOLUTION * (1 + abs(dear)):
        middle = (cheap + dear) / 2
        total = demand(middle).sum()
        if total >= budget:
            cheap = middle
        if total <= budget:
            dear = middle
    return demand(dear), demand(cheap)


@documented
def allocate_budget(
    probability: ArrayLike,
    difficulty: ArrayLike,
    exponent: ArrayLike,
    budget: float,
    *,
    integer: bool = True,
    min_leaves: ArrayLike | None = None,
    max_leaves: ArrayLike | None = None,
) -> Allocation:
    """Minimise the bound with exactly `budget` leaves in all. Whole leaves are optimal, not rounded.

    Returns
    -------
    Allocation
        The leaves of each region, and what they achieve.
    """
    regions = _Regions(probability, difficulty, exponent, integer, min_leaves, max_leaves)
    total = regions.budget(budget)
    if not integer and min_leaves is None and max_leaves is None and np.ptp(regions.alpha) == 0:
        roots = np.exp((regions.log_a - regions.log_a.max()) / (regions.alpha + 1))
        return regions.result(total * roots / roots.sum())
    fewer, more = _spend(regions.demand, total)
    # The leaves between the two demands all gain alike, so the earlier regions take them.
    room = np.maximum(more - fewer, 0)
    return regions.result(fewer + np.clip(total - fewer.sum() - (np.cumsum(room) - room), 0, room))


@documented
def allocate_proportional(
    probability: ArrayLike, difficulty: ArrayLike, exponent: ArrayLike, budget: float, *, integer: bool = True
) -> Allocation:
    """Returns leaves in proportion to probability, for comparison. Whole counts round by largest remainder, after
    any region whose share is below one leaf has been given one.
    """
    regions = _Regions(probability, difficulty, exponent, integer)
    total = regions.budget(budget)
    p = regions.p
    if not integer:
        return regions.result(total * p / p.sum())
    return regions.result(np.array(_by_largest_remainder(p.tolist(), int(total)), np.float64))


def _by_largest_remainder(probabilities: list[float], budget: int) -> list[int]:
    """In whole numbers, since a float holds too few places of the remainder of a large quota."""
    ratios = [p.as_integer_ratio() for p in probabilities]
    common = max(denominator for _, denominator in ratios)  # each is a power of two
    shares = [numerator * (common // denominator) for numerator, denominator in ratios]
    left = budget
    rest = sum(shares)
    for share in sorted(shares):
        if share * left >= rest:
            break
        left = left - 1
        rest = rest - share
    quotas = [divmod(max(share * left, rest), rest) for share in shares]
    leaves = [whole for whole, _ in quotas]
    remainders = [round(Fraction(part, rest), _REMAINDER_DIGITS) for _, part in quotas]
    for region in sorted(range(len(leaves)), key=remainders.__getitem__, reverse=True)[: budget - sum(leaves)]:
        leaves[region] += 1
    return leaves
