"""The small-sample correction: Student's t in place of the normal distribution.

The mean and the spread of K normal units are themselves uncertain, so a new unit follows Student's distribution with
K − 1 degrees of freedom, widened by √(1 + 1/K). Only a share ρ of the residuals' variance lies between the units, and
by Satterthwaite's rule the freedom is then ν = max(3, (K − 1)/ρ²). Let s be a robust standard deviation of the
held-out residuals: √(π/2) times their winsorised mean absolute value. Then

    Q(τ) + s·(t_ν(τ)·√(1 + ρ/K) − Φ⁻¹(τ))

replaces Q(τ). A leaf of few units also shows less spread than its errors have. If the forecasts' own standard
deviation, by their body or by their ends, falls short of s, the difference times Φ⁻¹(τ) is added too. All of this is
measured in each row's scale.
"""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import accumulate
from math import cos, pi, sqrt, tan
from statistics import NormalDist, fmean

from ...forecast import Distribution, pointwise
from ...forest import within_fences
from ...ranks import add, exact, weighted
from ..learners.scale import GRID, scale_of
from ..problem.units import effective_count, shared_variance
from ..scoring.held_out import LEVELS, HeldOut
from .adjustment import Adjustment, Context

normal_quantile = NormalDist().inv_cdf


def student_quantiles(freedom: float, levels: Sequence[float], steps: int = 20_000) -> list[float]:
    """For t = √ν·tan θ, the density of θ goes with cos(θ) to the power ν − 1. That is summed over small steps."""
    width = pi / steps
    masses: list[float] = [cos((k + 0.5) * width - pi / 2) ** (freedom - 1) for k in range(steps)]
    ends = list(accumulate(masses))

    def angle(level: float) -> float:
        k = bisect_left(ends, level * ends[-1])
        return (k + 1 - (ends[k] - level * ends[-1]) / masses[k]) * width - pi / 2

    return [sqrt(freedom) * tan(angle(level)) for level in levels]


def correction(
    residuals: Sequence[float], shown: float, w: Sequence[float], units: Sequence[Hashable], levels: Sequence[float]
) -> list[float] | None:
    """Return what to add to a forecast's quantiles at these levels, or None if that would be less than s/50 at the
    level 0.95. `shown` is the forecasts' own standard deviation."""
    clipped = within_fences(residuals)
    spread = sqrt(pi / 2) * fmean([abs(value) for value in clipped], w)  # s, in a form that no few rows decide
    if not spread:
        return None
    shared = shared_variance(clipped, w, units)
    count = effective_count(units, w)
    student = student_quantiles(max(3, min((count - 1) / max(shared**2, 1e-6), 1e6)), [0.95, *levels])
    at_end, *excess = (
        t * sqrt(1 + shared / count) - normal_quantile(level) for t, level in zip(student, [0.95, *levels], strict=True)
    )
    if at_end < 0.02:
        return None
    lacking = max(spread - shown, 0)
    return [spread * more + lacking * normal_quantile(level) for more, level in zip(excess, levels, strict=True)]


def widened(forecast: Distribution, added: Sequence[Fraction]) -> Distribution:
    """Return the sum of two quantile functions, of which the second has the equally likely values `added`."""
    return pointwise([forecast, Distribution(weighted(added))], add)


def small_sample(held_out: HeldOut, follows_median: bool = False) -> Adjustment | None:
    """Return the correction. A row's scale is the record's, times a function of its median if it `follows_median`."""
    if not held_out.y:
        return None
    medians = [own[len(LEVELS) // 2] for own in held_out.quantiles]
    of_median = scale_of(medians, held_out.winsorised, held_out.w, is_constant=not follows_median)
    normal_deviation = fmean(abs(normal_quantile(float(level))) for level in LEVELS)
    residuals = []
    deviations = []
    for y, own, median, scale in zip(held_out.winsorised, held_out.quantiles, medians, held_out.scales, strict=True):
        middle = median + fmean(value - median for value in own)
        size = scale * of_median(median)
        residuals.append((y - middle) / size)
        by_ends = (own[-1] - own[0]) / (2 * normal_quantile(0.95))
        deviations.append(min(fmean(abs(value - middle) for value in own) / normal_deviation, by_ends) / size)
    added = correction(residuals, fmean(deviations, held_out.w), held_out.w, held_out.units, [*map(float, GRID)])
    if added is None:
        return None

    def apply(forecast: Distribution, context: Context) -> Distribution:
        size = context.scale * of_median(float(forecast.ppf(0.5)))
        return widened(forecast, exact([size * value for value in added]))

    return apply
