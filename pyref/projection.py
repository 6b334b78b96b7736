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

A small node finds ‖S‖² whole instead, and a large one first looks at S only after each block of rows. The last part
of this file gives the form that these bounds take under leave-one-out.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from math import isqrt

from .losses import crps_loss
from .ranks import Sample, add, mean, total_weight


def projected_norm(side: Sample, node: Sample, knots: Sequence[Fraction]) -> Fraction:
    """The squared norm of S's projection. The knots ascend from the node's least y to its greatest."""
    norm = Fraction(0)
    for low, high in pairwise(knots):
        centre = mean([(max(low, min(y, high)), w) for y, w in node])
        norm += add(w * (max(low, min(y, high)) - centre) for y, w in side) ** 2 / (high - low)
    return norm


def projected_gain(left: Sample, right: Sample, knots: Sequence[Fraction]) -> Fraction:
    """The lower bound."""
    return projected_norm(left, [*left, *right], knots) * (1 / total_weight(left) + 1 / total_weight(right))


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


def shares(rows: Sample, node: Sample) -> Fraction:
    """What these rows add to the node's loss."""
    return add(w * share(y, node) for y, w in rows)


def squared_norm(side: Sample, node: Sample) -> Fraction:
    """‖S‖² with no projection. The side's shares exceed its own loss by ‖S‖² over its weight."""
    return total_weight(side) * (shares(side, node) - crps_loss(side))


def squared_stray(block: Sample, node: Sample) -> Fraction:
    """While a block of rows joins a side, S stays within the root of this of the line between its two ends.

    After a part p of the block's weight m, S is off that line by the part's sum about the block's mean. Its square is
    p (m − p) / m ≤ m / 4 times the gain of that cut of the block, and no gain exceeds the block's shares.
    """
    return total_weight(block) / 4 * shares(block, node)


def grouped_error(values: Sequence[Fraction], size: int) -> Fraction:
    """How far any sum of some of these ascending values can move when each is replaced by the middle of its group of
    `size` neighbours. A value moves by at most half of its group's range, and those ranges do not overlap."""
    return size * (values[-1] - values[0]) / 2


# ---- Under leave-one-out ----


def inflation(weight: Fraction) -> Fraction:
    """What leaving one out multiplies a side's loss by. It falls as the side grows, and so does inflation/weight."""
    return (weight / (weight - 1)) ** 2


def left_out_score(left: Sample, right: Sample, norm: Fraction) -> Fraction:
    """A cut's leave-one-out score, if `norm` is ‖S‖². It falls as `norm` rises, so the projected norm gives a ceiling.

    A side's plain loss is its shares less ‖S‖² over its weight. The two sides' shares add up to the node's loss.
    """
    node = [*left, *right]
    a, b = total_weight(left), total_weight(right)
    added = (inflation(a) - 1) * shares(left, node) + (inflation(b) - 1) * shares(right, node)
    return crps_loss(node) + added - norm * (inflation(a) / a + inflation(b) / b)


def root_above(square: Fraction) -> Fraction:
    """A fraction that is not below the square root, and within a billionth of it."""
    return Fraction(isqrt(int(square * 10**18)) + 1, 10**9)


def block_floor(before: Sample, block: Sample, after: Sample, knots: Sequence[Fraction]) -> Fraction:
    """**Theorem.** No cut after a row of `block` has a leave-one-out score below this.

    Take each factor of `left_out_score` where it makes the score least. The near side has at least the shares of
    `before`, and weighs from a_first to a_end. The far side has at least those of `after`, and weighs from b_first
    down to b_end. The projection of S stays within `squared_stray` of the line between its ends, and the remainder
    adds at most its bound times ab/(a + b) to ‖S‖².
    """
    node = [*before, *block, *after]
    weight = total_weight(node)
    a_first = total_weight([*before, block[0]])
    a_end = total_weight([*before, *block])
    b_first = weight - a_first
    b_end = weight - a_end
    added = (inflation(a_end) - 1) * shares(before, node) + (inflation(b_first) - 1) * shares(after, node)

    at_ends = max(projected_norm(side, node, knots) for side in (before, [*before, *block]))
    farthest = root_above(at_ends) + root_above(squared_stray(block, node))
    remainder = root_above(squared_remainder_bound(node, knots)) * a_end * b_first / weight
    per_norm = inflation(a_first) / a_first + inflation(b_end) / b_end
    return crps_loss(node) + added - (farthest**2 + remainder) * per_norm
