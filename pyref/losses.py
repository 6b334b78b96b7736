"""The node losses, straight from their definitions. Slow, and meant to be: the scans are tested against these.

A node's loss is the total loss of the best forecast for its own rows. Its leave-one-out loss scores each unit of
weight by the forecast made without that unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from math import inf

from .ranks import Number, Sample, add, exact, mean, total_weight, value_at

CRITERIA = ("crps", "pinball", "squared_error")
TWO_UNITS = 2 - Fraction(1, 10**9)
"""With less weight than this there is no unit to leave out, and the leave-one-out loss is infinite."""


@dataclass(frozen=True)
class Loss:
    """A criterion. Only the pinball criterion reads `quantiles`."""

    criterion: str = "crps"
    quantiles: Sequence[Number] = (0.1, 0.5, 0.9)
    leave_one_out: bool = False

    def __post_init__(self) -> None:
        if self.criterion not in CRITERIA:
            raise ValueError(f"criterion must be one of {CRITERIA}; got {self.criterion!r}")
        if self.criterion == "pinball" and not (self.quantiles and all(0 < level < 1 for level in self.quantiles)):
            raise ValueError("quantiles must lie strictly between 0 and 1")

    @property
    def levels(self) -> list[Fraction]:
        return sorted(exact(self.quantiles))


def crps_loss(sample: Sample) -> Fraction:
    """G / W, where G = Σ_{i<j} w_i w_j |y_i − y_j|."""
    return add(w * v * abs(y - z) for (y, w), (z, v) in combinations(sample, 2)) / total_weight(sample)


def squared_loss(sample: Sample) -> Fraction:
    """Σ w (y − mean)²."""
    centre = mean(sample)
    return add(w * (y - centre) ** 2 for y, w in sample)


def pinball(error: Fraction, level: Fraction) -> Fraction:
    """ρ(u) = max(τu, (τ − 1)u)."""
    return max(level * error, (level - 1) * error)


def pinball_at(sample: Sample, level: Fraction, forecast: Fraction) -> Fraction:
    """L(z) = Σ w ρ(y − z)."""
    return add(w * pinball(y - forecast, level) for y, w in sample)


def pinball_left_out(sample: Sample, level: Fraction) -> Fraction:
    """L(lo) + (1 − τ)·Cum(lo)·(hi − lo).

    Without a unit that lies above it, the quantile is lo = Q(τ(W − 1)). Without a unit at or below it, the
    quantile moves up to hi = Q(τ(W − 1) + 1), which costs each such unit (1 − τ)(hi − lo) more.
    """
    target = level * (total_weight(sample) - 1)
    lo, hi = value_at(sample, target), value_at(sample, target + 1)
    return pinball_at(sample, level, lo) + (1 - level) * add(w for y, w in sample if y <= lo) * (hi - lo)


def inflated(plain: Fraction, weight: Fraction) -> Number:
    """For CRPS and squared error, leaving one unit out multiplies the loss by (W / (W − 1))²."""
    return inf if weight < TWO_UNITS else plain * (weight / (weight - 1)) ** 2


def node_loss(sample: Sample, loss: Loss) -> Number:
    """The loss of one node, by definition."""
    weight = total_weight(sample)
    if loss.leave_one_out and weight < TWO_UNITS:
        return inf
    if not sample:
        return Fraction(0)
    if loss.criterion != "pinball":
        plain = crps_loss(sample) if loss.criterion == "crps" else squared_loss(sample)
        return inflated(plain, weight) if loss.leave_one_out else plain
    if loss.leave_one_out:
        return add(pinball_left_out(sample, level) for level in loss.levels)
    return add(pinball_at(sample, level, value_at(sample, level * weight)) for level in loss.levels)
