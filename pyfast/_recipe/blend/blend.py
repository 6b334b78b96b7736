"""The blend: a weighted average of the members' quantile functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..._base.native import Floats
from ..._base.stored import Stored, require
from ..._data.schema import Encoded
from ..._forecasts.batches import Interleaved
from ..._forecasts.blends import Average
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.tails import TAIL, Stretched
from ..members.member import Forest, Member
from .caution import FewUnits
from .doubt import Doubt
from .one_row import OneRow, Packed
from .support import Support
from .tails import Tails


@dataclass(frozen=True, eq=False)
class Blend(Stored):
    """`members` are only those that a forecast needs. `plain` is the forest that unfamiliar rows lean on, and `guide`
    the member that places the support's anchors. A 90% interval leaves out `tail` of the average on each side,
    and the far `tails` start no further in."""

    members: tuple[Member, ...]
    weights: Floats
    plain: int
    guide: int
    support: Support
    doubt: Doubt
    few_units: FewUnits | None = None
    tail: float = TAIL
    tails: Tails | None = None

    def __post_init__(self) -> None:
        require(all(isinstance(member, Member) for member in self.members), "unknown members")
        require(self.weights.shape == (len(self.members),) and self.weights.any(), "weights of other members")
        require(type(self.members[self.plain]) is Forest, "no plain member")

    @property
    def forest(self) -> Forest:
        return cast(Forest, self.members[self.plain])

    def _combine(self, forecast: Callable[[Member], Distributions], lean: Floats | None = None) -> Distributions:
        weights = self.weights
        if lean is not None:
            weights = np.outer(1 - lean, weights) + np.outer(lean, np.arange(len(weights)) == self.plain)
        used = [k for k, weight in enumerate(self.weights.tolist()) if weight or (lean is not None and k == self.plain)]
        parts = {k: forecast(self.members[k]) for k in used}
        average = parts[used[0]] if len(used) == 1 else Average(tuple(parts.values()), weights.take(used, axis=-1))
        return self._finished(
            average, lambda: parts[self.guide] if self.guide in parts else forecast(self.members[self.guide])
        )

    def _finished(self, average: Distributions, guide: Callable[[], Distributions]) -> Distributions:
        padded = average if self.few_units is None else self.few_units.apply(average)
        supported = self.support.apply(padded, guide)
        body = supported if self.tail == TAIL else Stretched(supported, self.tail)
        return body if self.tails is None else self.tails.apply(body, self.support)

    @cached_property
    def _packed(self) -> Packed | None:
        return Packed.of(self.members, self.weights)

    def for_quantiles(self, encoded: Encoded) -> Distributions:
        """The forecast, or a quicker form of it that gives only quantiles."""
        packed = self._packed
        if packed is None or encoded.x.shape != (1, packed.n_features) or self.doubt.lean(encoded)[0]:
            return self.forecast(encoded)
        return self._finished(OneRow(packed, encoded), lambda: self.members[self.guide].forecast(encoded))

    def forecast(self, encoded: Encoded) -> Distributions:
        lean = self.doubt.lean(encoded)

        def familiar(rows: Index) -> Distributions:
            return self._combine(lambda member: member.forecast(encoded.take(rows)))

        def unfamiliar(rows: Index) -> Distributions:
            return self._combine(lambda member: member.forecast(encoded.take(rows)), lean[rows])

        return Interleaved.of(lean > 0, [familiar, unfamiliar])

    def out_of_bag(self, rows: Index = slice(None)) -> Distributions:
        return self._combine(lambda member: member.out_of_bag(rows))
