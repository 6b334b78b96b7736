"""Conformal intervals.

A score says how badly a forecast missed its outcome. If a new row is exchangeable with n calibration rows, its score
is equally likely to take each of the n + 1 ranks. So it is at most the ⌈γ(n+1)⌉-th smallest calibration score with
probability at least γ, and the interval is every outcome whose score would be.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import inf

from .forecast import Distribution
from .ranks import Number, rank

__all__ = ["conformal_quantile"]

METHODS = ("cqr", "cqr_r", "cqr_m", "distributional")
HALF = Fraction(1, 2)


def conformal_quantile(scores: Sequence[Number], confidence_level: Number) -> Number:
    """The ⌈γ(n+1)⌉-th smallest score, or infinity if there are too few."""
    if not 0 < confidence_level < 1:
        raise ValueError("confidence_level must lie strictly between 0 and 1")
    return [*sorted(scores), inf][rank(confidence_level, len(scores) + 1) - 1]


@dataclass(frozen=True)
class Method:
    """A score and its intervals. `scale` is the range of the training targets."""

    name: str = "cqr"
    confidence_level: Number = 0.9
    scale: Fraction = Fraction(1)

    def _band(self, forecast: Distribution) -> tuple[Fraction, Fraction, Fraction, Fraction]:
        """The central interval, and the unit in which a miss on each side is measured."""
        (lo, hi), median, floor = forecast.interval(self.confidence_level), forecast.ppf(HALF), self.scale / 10**6
        if self.name == "cqr":
            return lo, hi, Fraction(1), Fraction(1)
        d_lo, d_hi = (hi - lo, hi - lo) if self.name == "cqr_r" else (median - lo, hi - median)
        return lo, hi, max(d_lo, floor), max(d_hi, floor)

    def score(self, forecast: Distribution, outcome: Number) -> Fraction:
        y = Fraction(outcome)
        if self.name != "distributional":
            lo, hi, d_lo, d_hi = self._band(forecast)
            return max((lo - y) / d_lo, (y - hi) / d_hi)
        # Inside the support, minus the smaller tail that includes y. Outside it, the distance to it.
        distance = max(forecast.ppf(0) - y, y - forecast.ppf(1))
        return distance / self.scale if distance > 0 else -min(forecast.cdf(y), 1 - forecast.below(y), HALF)

    def interval(self, forecast: Distribution, threshold: Number) -> tuple[Number, Number]:
        """Every y whose score is at most the threshold; if there is none, the y with the lowest score."""
        if threshold == inf:
            return -inf, inf
        if self.name != "distributional":
            lo, hi, d_lo, d_hi = self._band(forecast)
            reach = max(threshold, (lo - hi) / (d_lo + d_hi))
            return lo - reach * d_lo, hi + reach * d_hi
        if threshold >= 0:
            return forecast.ppf(0) - threshold * self.scale, forecast.ppf(1) + threshold * self.scale
        inside = [value for value, _ in forecast.atoms if self.score(forecast, value) <= threshold]
        return inside[0], inside[-1]

    def thresholds(
        self, forecasts: Sequence[Distribution], outcomes: Sequence[Number], groups: Sequence[Hashable] | None = None
    ) -> dict[Hashable, Number]:
        """One threshold per group, each from that group's rows alone. Without groups, all rows are in group None."""
        rows = list(
            zip(map(self.score, forecasts, outcomes), [None] * len(outcomes) if groups is None else groups, strict=True)
        )
        return {
            group: conformal_quantile([score for score, other in rows if other == group], self.confidence_level)
            for group in {group for _, group in rows}
        }
