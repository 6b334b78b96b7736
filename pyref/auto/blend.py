"""The blend: from the members' forecasts of a row to the one that the user gets."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import fmean

from ..algebra import Matrix, Vector
from ..forecast import Distribution, quantile_average
from ..ranks import exact
from . import caution
from .doubt import Doubt
from .members import Member, scale_of
from .own_target import GRID
from .problem import Problem, Row
from .support import Support
from .tails import Tails
from .weights import LEVELS, Scored


def padding_of(
    quantiles: Matrix, y: Vector, scales: Vector, w: Vector, units: Sequence[Hashable]
) -> list[float] | None:
    """As `caution.padding` says, for out-of-bag quantiles at LEVELS that each have a scale."""
    normal_deviation = fmean(abs(caution.normal_quantile(float(level))) for level in LEVELS)
    residuals = []
    deviations = []
    for outcome, own, scale in zip(y, quantiles, scales, strict=True):
        median = own[len(LEVELS) // 2]
        middle = median + fmean(value - median for value in own)
        residuals.append((outcome - middle) / scale)
        deviations.append(fmean(abs(value - middle) for value in own) / scale / normal_deviation)
    return caution.padding(residuals, fmean(deviations, w), w, units, [float(level) for level in GRID])


def few_units(problem: Problem, scored: Scored, quantiles: Matrix) -> Callable[[Distribution], Distribution] | None:
    """Pads a forecast in the scale of its median. None if that is too little to matter."""
    medians = [own[len(LEVELS) // 2] for own in quantiles]
    scale = scale_of(problem, medians, scored.rows)
    added = padding_of(quantiles, scored.y, [*map(scale, medians)], scored.w, scored.units)
    if added is None:
        return None

    def pad(forecast: Distribution) -> Distribution:
        size = scale(float(forecast.ppf(0.5)))
        return caution.padded(forecast, exact([size * value for value in added]))

    return pad


@dataclass(frozen=True)
class Blend:
    """Unfamiliar rows lean on the member `plain`, and the member `guide` places the support's anchors."""

    members: Mapping[str, Member]
    weights: Mapping[str, float]
    plain: str
    guide: str
    support: Support
    doubt: Doubt
    pad: Callable[[Distribution], Distribution] | None = None
    tail: Fraction = caution.TAILS[0]
    tails: Tails | None = None

    def _combine(self, forecasts: Mapping[str, Distribution], lean: float) -> Distribution:
        weights = {name: (1 - lean) * self.weights[name] + lean * (name == self.plain) for name in forecasts}
        used = [name for name in forecasts if weights[name]]
        forecast = quantile_average([forecasts[name] for name in used], [weights[name] for name in used])
        if self.pad:
            forecast = self.pad(forecast)
        forecast = self.support.apply(forecast, forecasts.get(self.guide, forecast))
        if self.tail != caution.TAILS[0]:
            forecast = caution.stretched(forecast, self.tail)
        return self.tails.apply(forecast) if self.tails else forecast

    def forecast(self, row: Row) -> Distribution:
        forecasts = {name: member.forecast(row) for name, member in self.members.items()}
        return self._combine(forecasts, self.doubt.lean(row))

    def has_out_of_bag(self, row: int) -> bool:
        return any(self.members[name].out_of_bag(row) for name, weight in self.weights.items() if weight)

    def out_of_bag(self, rows: Sequence[int]) -> list[Distribution]:
        """Of rows that have one. A member whose trees all saw a row has no say in it, even as the guide."""
        found = (
            {name: own for name, member in self.members.items() if (own := member.out_of_bag(row))} for row in rows
        )
        return [self._combine(forecasts, 0) for forecasts in found]

    def with_caution(self, problem: Problem, scored: Scored, quantiles: Matrix) -> "Blend":
        """Allow for few units. Then, if the 90% intervals still miss too many rows, take them further out."""
        if not scored.rows:
            return self
        blend = replace(self, pad=few_units(problem, scored, quantiles))
        confined = [[self.support.confine(value) for value in own] for own in quantiles]
        if not caution.is_short(scored.coverage(confined), scored.w, scored.units):
            return blend
        tail = caution.covering_tail(blend.out_of_bag(scored.rows), exact(scored.y), scored.w, scored.units)
        return replace(blend, tail=tail)

    def with_tails(self, problem: Problem, scored: Scored) -> "Blend":
        if not scored.rows:
            return self
        return replace(self, tails=Tails(problem, scored.rows, self.out_of_bag(scored.rows), self.support))
