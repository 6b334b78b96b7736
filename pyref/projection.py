"""The bounds that let a node skip most of its features.

Write a target as the step function t ↦ [y ≤ t]. A node's CRPS loss is the squared error of these functions about
their mean, so a cut whose sides weigh a and b gains ‖S‖²·(1/a + 1/b), where S sums the centred functions of one side.

Cut the range of y into a few intervals, and replace each function by its average on each. That is an orthogonal
projection, so by Pythagoras the gain is the projection's gain plus the remainder's.

- The projection is one number per interval, y clamped to it. Its gain is cheap, and is a lower bound.
- A row's remainder is zero outside the interval that holds the row. So the remainder's gain is at most the largest
  remainder loss of any one interval, whatever the cut.

**Theorem.** projected_gain ≤ gain ≤ projected_gain + remainder_bound, for every cut. A feature whose best upper bound
is below another feature's best lower bound cannot win, and need not be scanned.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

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


def remainder_bound(sample: Sample, knots: Sequence[Fraction]) -> Fraction:
    """A step at y, less its average over [low, high], has the squared norm (y − low)(high − y)/(high − low)."""
    losses = (
        add(w * (y - low) * (high - y) for y, w in sample if low <= y <= high) / (high - low)
        for low, high in pairwise(knots)
    )
    return max(losses, default=Fraction(0))
