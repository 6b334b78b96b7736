"""Balance: a forecast's means should add up to its outcomes, as actuaries require of a tariff.

Scaled errors that are pooled over series can have the right quantiles and the wrong mean, since E[e/s]·s is not E[e]
when the scale s is noisy. That fault lies in the upper tail, and the forests have already learned any bias of the
median m. So

    Q(τ)  becomes  m + f·(Q(τ) − m)  for τ > ½.

Let r be the held-out winsorised outcomes' sum over their means' sum, and c the margin within which chance would keep r:
Student's 95% interval from the sums of whole periods, or of whole series if that is wider. Only the share 1 − c²/(r −
1)² of the imbalance is believed, as in the James–Stein estimator, and f removes that share. It lies between ½ and 2.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from fractions import Fraction
from math import hypot, inf, sqrt
from statistics import fmean

from ...algebra import Vector, dot
from ...forecast import Distribution
from ...ranks import Number
from ..problem.units import effective_count
from ..scoring.held_out import HeldOut
from .adjustment import Adjustment
from .small_sample import student_quantiles

LEAST_IMBALANCE = 0.02  # a smaller one is not worth moving the quantiles for


def margin_of_error(residuals: Vector, means: Vector, units: Sequence[Hashable]) -> float:
    """Return c. The residuals and the means are weighted already."""
    count = effective_count(units, means)
    if count < 2:
        return inf
    sums = defaultdict[Hashable, float](float)
    for unit, residual in zip(units, residuals, strict=True):
        sums[unit] += residual
    error = hypot(*sums.values()) / sum(means) * sqrt(count / (count - 1))
    return float(student_quantiles(count - 1, [0.975])[0] * error)


def balancing_factor(held_out: HeldOut, high: Number) -> float | None:
    """Return f, or None if a target is negative or nothing is to be mended. Forecasts will be clipped to [0, `high`].
    What that adds to a mean, and the lower half of a forecast, are read from its 19 quantiles."""
    if min(held_out.y) < 0:
        return None
    clipped = [[max(0, min(value, high)) for value in own] for own in held_out.quantiles]
    each = zip(held_out.w, held_out.forecasts, clipped, held_out.quantiles, strict=True)
    means = [w * max(forecast.mean() + fmean(after) - fmean(before), 0) for w, forecast, after, before in each]
    outcomes = [w * y for w, y in zip(held_out.w, held_out.winsorised, strict=True)]
    if not any(means) or not any(outcomes) or abs((ratio := sum(outcomes) / sum(means)) - 1) < LEAST_IMBALANCE:
        return None
    residuals = [y - ratio * mean for y, mean in zip(outcomes, means, strict=True)]
    groupings = [held_out.periods(), *([held_out.units] if len(set(held_out.units)) > 1 else [])]
    believed = 1 - (max(margin_of_error(residuals, means, units) for units in groupings) / (ratio - 1)) ** 2
    lower_halves = [fmean(min(value, own[len(own) // 2]) for value in own) for own in clipped]
    excess = sum(means) - dot(held_out.w, lower_halves)
    if believed <= 0 or excess <= 0:
        return None
    return float(max(0.5, min(1 + believed * (ratio - 1) * sum(means) / excess, 2)))


def stretched(forecast: Distribution, factor: float) -> Distribution:
    median = max(forecast.ppf(0.5), Fraction(0))
    return forecast.transform(lambda y: median + Fraction(factor) * (y - median) if y > median else y)


def balance(held_out: HeldOut, high: Number) -> Adjustment | None:
    factor = balancing_factor(held_out, high)
    return None if factor is None else lambda forecast, _: stretched(forecast, factor)
