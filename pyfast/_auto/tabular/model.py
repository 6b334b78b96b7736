"""A fitted tabular model: a blend of members' quantile functions, and its adjustments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from ..._base.cached import cached_property
from ..._base.native import Floats
from ..._base.stored import require
from ..._encoding.schema import UNKNOWN, Consulted, Encoded, Positions
from ..._forecasts.batches import Interleaved
from ..._forecasts.blends import blended
from ..._forecasts.distributions import Distributions
from ..._forecasts.mixture import OutOfBag
from ..._input.frames import Input
from ..._input.words import Texts
from ..._trees.filled import Ensemble
from ..._trees.forest import shares
from ..._trees.partition import Partition
from ..adjust.adjustment import Adjustment, Context, adjusted
from ..adjust.support import Support
from ..adjust.tails import Tails
from ..adjust.unfamiliar import Unfamiliar
from ..learners.forest import Forest, Member
from ..learners.given import Given
from ..learners.text import Words
from ..model import StackedModel
from ..totals.rows import RowCopula
from ..totals.scores import NOVEL, Blocks, Draws, mixed
from ..totals.together import Together
from .blend import Blend
from .centred import Centred


def comparable_rows(
    held_out: Sequence[Distributions], weights: Sequence[float], fallback: OutOfBag
) -> tuple[tuple[Ensemble, ...], Floats]:
    """Return the forests that find comparable rows, and their shares: the plain members that have a weight, or else the
    fallback."""
    pairs = zip(held_out, weights, strict=True)
    plain = {own.ensemble: weight for own, weight in pairs if weight and isinstance(own, OutOfBag)}
    plain = plain or {fallback.ensemble: 1.0}
    return tuple(plain), shares(np.array([*plain.values()]))


@dataclass(frozen=True, eq=False)
class TabularModel(StackedModel):
    """`members` are only those that a forecast needs. The one at `plain` is the fallback for unfamiliar rows, and the
    one at `guide` places the point masses. `texts` are the words that its centres read."""

    members: tuple[Member, ...]
    weights: Floats
    plain: int
    guide: int
    copula: RowCopula
    texts: tuple[Words, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require(all(isinstance(member, Member) for member in self.members), "unknown members")
        require(self.weights.shape == (len(self.members),) and self.weights.any(), "weights of other members")
        require(type(self.members[self.plain]) is Forest, "no plain member")

    @property
    def forest(self) -> Forest:
        return cast(Forest, self.members[self.plain])

    @cached_property
    def partitions(self) -> tuple[Partition, ...]:
        forests = [member.residuals if isinstance(member, Centred) else member for member in self.members]
        return sum((forest.partitions for forest in forests if isinstance(forest, Forest)), ())

    @cached_property
    def _given_centres(self) -> list[Given]:
        stacks = [member.stack for member in self.members if isinstance(member, Centred)]
        return [centre for stack in stacks for centre in stack.centres if isinstance(centre, Given)]

    @property
    def users_models(self) -> list[str]:
        return [centre.name for centre in self._given_centres]

    @property
    def reads_table(self) -> bool:
        return bool(self.texts or self._given_centres)

    def consult(self, table: Input, positions: Positions) -> Consulted:
        found: Consulted = {}
        for centre in self._given_centres:
            found[centre.name] = centre.consult(table, positions[: self.schema.n_columns])
        for words in self.texts:
            found[words.feature] = words.consult(Texts.of(table.column(positions[words.feature])))
        return found

    @cached_property
    def _blend(self) -> Blend | None:
        return Blend.of(self.members, self.weights, self.guide, self.adjustments)

    def layers(self, rows: Encoded) -> Distributions:
        """Return the forecasts as each adjustment in turn makes them. They serve any row, and define the blend's."""
        forecast_of = cache(lambda k: self.members[k].forecast(rows))
        plain = self.forest.forecast
        context = Context(None, lambda: forecast_of(self.guide), rows, lambda some: plain(rows.take(some)))
        return adjusted(blended(forecast_of, self.weights.tolist()), self.adjustments, context)

    def distributions(self, encoded: Encoded) -> Distributions:
        return self.forecast(self.features_of(encoded))

    def forecast(self, rows: Encoded) -> Distributions:
        """Return the forecasts of rows that have their features already."""
        if (blend := self._blend) is None:
            return self.layers(rows)
        first = self.adjustments[0] if self.adjustments else None
        if not isinstance(first, Unfamiliar) or not np.count_nonzero(is_new := first.are_unfamiliar(rows)):
            return blend.forecast(rows)
        return Interleaved.of(
            is_new, [lambda some: blend.forecast(rows.take(some)), lambda some: self.layers(rows.take(some))]
        )

    def within(self, support: Support) -> "TabularModel":
        """Return the same model with another support."""

        def changed(old: Adjustment) -> Adjustment:
            if isinstance(old, Tails):
                return replace(old, support=replace(support, point_masses=old.support.point_masses))
            return support if isinstance(old, Support) else old

        return replace(self, adjustments=tuple(map(changed, self.adjustments)))

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        features = self.features_of(together.encoded)
        novelty = self.adjustment(Unfamiliar).novelty
        blocks = self.copula.scores(features, np.arange(len(together.units)), together, draws)
        if novelty is None or not novelty.are_novel(features.x).any():
            return blocks
        named = features.x.copy()
        for feature, names in together.names.items():  # so that each unseen category is a group of its own
            named[:, feature] -= np.where(named[:, feature] == UNKNOWN, names, 0)
        keys, novel = novelty.shared(features.x, named)
        return ((rows, mixed(novel[rows], draws.of(NOVEL, keys[rows]), scores)) for rows, scores in blocks)

    def paragraphs(self) -> list[str]:
        return self.choices.paragraphs("out-of-bag loss", self.adjustment_notes())
