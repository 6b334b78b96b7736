"""The bounds that let a node skip most of its features.

Write a target as the step function t ↦ [y ≤ t]. A node's CRPS loss is the squared error of these functions about
their mean, so a cut whose sides weigh a and b gains ‖S‖²·(1/a + 1/b), where S sums the centred functions of one side.

Cut the range of y into a few intervals, and replace each function by its average on each. That is an orthogonal
projection, so by Pythagoras the gain is the projection's gain plus the remainder's.

- The projection is one number per interval, y clamped to it. Its gain is cheap, and is a lower bound.
- A row's remainder is zero outside the interval that holds the row. So whatever the cut, the remainder's gain is at
  most the largest eigenvalue, in any one interval, of the matrix of its rows' inner products. That in turn is at most
  the root of the sum of the matrix's squares.

**Theorem.** projected_gain ≤ gain ≤ projected_gain + √squared_remainder_bound, for every cut. A cut whose upper bound
is below another's lower bound cannot win, and need not be scanned.

A small node finds ‖S‖² whole instead, and a large one first looks at S only after each block of rows.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from .losses import crps_loss
from .ranks import Sample, add, mean, total_weight


def projected_gain(left: Sample, right: Sample, knots: Sequence[Fraction]) -> Fraction:
    """The lower bound. The knots ascend from the node's least y to its greatest."""
    a, b = total_weight(left), total_weight(right)
    norm = Fraction(0)
    for low, high in pairwise(knots):
        clamped = [(max(low, min(y, high)), w) for y, w in [*left, *right]]
        centre = mean(clamped)
        norm += add(w * (y - centre) for y, w in clamped[: len(left)]) ** 2 / (high - low)
    return norm * (1 / a + 1 / b)


def squared_remainder_bound(sample: Sample, knots: Sequence[Fraction]) -> Fraction:
    """Steps at s ≤ t, less their averages over [low, high], have the inner product (s − low)(high − t)/(high − low)."""

    def squares(low: Fraction, high: Fraction) -> Fraction:
        inside = [(y, w) for y, w in sample if low <= y <= high]
        products = (
            (v * w, (min(s, t) - low) * (high - max(s, t)) / (high - low)) for s, v in inside for t, w in inside
        )
        return add(weight * product**2 for weight, product in products)

    return max((squares(low, high) for low, high in pairwise(knots)), default=Fraction(0))


def share(y: Fraction, node: Sample) -> Fraction:
    """The squared norm of one centred step function: what a unit of weight at y adds to the node's loss."""
    return (add(w * abs(y - other) for other, w in node) - crps_loss(node)) / total_weight(node)


def squared_norm(side: Sample, node: Sample) -> Fraction:
    """‖S‖² with no projection. The side's shares exceed its own loss by ‖S‖² over its weight."""
    return total_weight(side) * (add(w * share(y, node) for y, w in side) - crps_loss(side))


def squared_stray(block: Sample, node: Sample) -> Fraction:
    """While a block of rows joins a side, S stays within the root of this of the line between its two ends.

    After a part p of the block's weight m, S is off that line by the part's sum about the block's mean. Its square is
    p (m − p) / m ≤ m / 4 times the gain of that cut of the block, and no gain exceeds the block's shares.
    """
    return total_weight(block) / 4 * add(w * share(y, node) for y, w in block)


def grouped_error(values: Sequence[Fraction], size: int) -> Fraction:
    """How far any sum of some of these ascending values can move when each is replaced by the middle of its group of
    `size` neighbours. A value moves by at most half of its group's range, and those ranges do not overlap."""
    return size * (values[-1] - values[0]) / 2
