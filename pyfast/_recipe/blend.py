"""The blend: a weighted average of the members' quantile functions, and the choice of its weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._data.schema import Encoded
from .._forecasts.batches import Interleaved
from .._forecasts.blends import Average
from .._forecasts.coverage import AIM, standard_error
from .._forecasts.distributions import Distributions, Index
from .._forecasts.tails import TAIL, Stretched
from .._trees.losses import pinball_losses
from .caution import FewUnits
from .doubt import Doubt
from .members import Forest, Member
from .stack import WORTH_KEEPING
from .support import Support

LEVELS = np.arange(1, 20)[None] / 20
BLEND_STEPS = 12
_SPREADS = (1.0, 0.95, 0.9, 0.85, 0.8, 1.05, 1.1, 1.2)


def mean_pinball(quantiles: Floats, y: Floats, w: Floats | None) -> float:
    return float(np.average(pinball_losses(y, quantiles, LEVELS).mean(axis=1), weights=w))


def blend_counts(quantiles: list[Floats], y: Floats, w: Floats | None) -> Array:
    """Fill an average one place at a time, each with the member that then scores best; the first wins a near tie."""
    counts, total = np.zeros(len(quantiles), int), np.zeros_like(quantiles[0])
    for size in range(1, BLEND_STEPS + 1):
        scores = np.array([mean_pinball((total + own) / size, y, w) for own in quantiles])
        best = int((scores <= scores.min() * (1 + 1e-9)).argmax())
        counts[best] += 1
        total += quantiles[best]
    return counts


def blended(quantiles: list[Floats], weights: Floats) -> Floats:
    return np.asarray(sum(weight * own for weight, own in zip(weights, quantiles, strict=True)))


def frugal_blend(quantiles: list[Floats], y: Floats, w: Floats | None) -> Floats:
    """The weights, without the members that save too little. The lightest are let go first."""
    weights = blend_counts(quantiles, y, w) / BLEND_STEPS
    for member in np.argsort(weights, kind="stable")[:-1]:
        without = np.where(np.arange(len(weights)) == member, 0, weights)
        without /= without.sum()
        losses = [mean_pinball(blended(quantiles, each), y, w) for each in (without, weights)]
        weights = without if losses[0] <= (1 + WORTH_KEEPING) * losses[1] else weights
    return weights


def best_spread(blend: Floats, residuals: Floats, y: Floats, w: Floats | None, n_units: float) -> float:
    """The factor on one part of the blend's quantiles that lowers its loss most. Narrowing must leave the 90%
    intervals covering 90%, with a standard error to spare."""
    enough = AIM + standard_error(n_units)

    def loss(factor: float) -> float:
        quantiles = blend + (factor - 1) * residuals
        coverage = np.average((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]), weights=w)
        return np.inf if factor < 1 and coverage < enough else mean_pinball(quantiles, y, w)

    return min(_SPREADS, key=loss)


@dataclass(frozen=True, eq=False)
class Blend(Stored):
    """`members` are only those that a forecast needs. `plain` is the forest that unfamiliar rows lean on, and `guide`
    the member that places the support's anchors. A 90% interval leaves out `tail` of the average on each side."""

    members: tuple[Member, ...]
    weights: Floats
    plain: int
    guide: int
    support: Support
    doubt: Doubt
    few_units: FewUnits | None = None
    tail: float = TAIL

    def __post_init__(self) -> None:
        require(all(isinstance(member, Member) for member in self.members), "unknown members")
        require(self.weights.shape == (len(self.members),) and self.weights.any(), "weights of other members")
        require(type(self.members[self.plain]) is Forest, "no plain member")

    @property
    def forest(self) -> Forest:
        return cast(Forest, self.members[self.plain])

    def _combine(self, forecast: Callable[[Member], Distributions], lean: Floats | None = None) -> Distributions:
        of_member, weights = cache(lambda index: forecast(self.members[index])), self.weights
        if lean is not None:
            weights = np.outer(1 - lean, weights) + np.outer(lean, np.arange(len(weights)) == self.plain)
        used = [k for k, weight in enumerate(self.weights) if weight or (lean is not None and k == self.plain)]
        average = of_member(used[0]) if len(used) == 1 else Average(tuple(map(of_member, used)), weights[..., used])
        if self.few_units is not None:
            average = self.few_units.apply(average)
        supported = self.support.apply(average, lambda: of_member(self.guide))
        return supported if self.tail == TAIL else Stretched(supported, self.tail)

    def forecast(self, encoded: Encoded) -> Distributions:
        lean = self.doubt.lean(encoded)

        def familiar(rows: Index) -> Distributions:
            return self._combine(lambda member: member.forecast(encoded.take(rows)))

        def unfamiliar(rows: Index) -> Distributions:
            return self._combine(lambda member: member.forecast(encoded.take(rows)), lean[rows])

        return Interleaved.of(lean > 0, [familiar, unfamiliar])

    def out_of_bag(self, rows: Index = slice(None)) -> Distributions:
        return self._combine(lambda member: member.out_of_bag(rows))
