"""A fitted survival model."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.native import Floats
from ..._base.stored import require
from ..._data.life_table import LifeTable
from ..._encoding.schema import Encoded
from ..._forecasts.curves import Baseline, Curves
from ..._trees.leaves import Leaves
from ..._trees.partition import Partition
from ..events.rate import Rate
from ..learners.forest import Forest
from ..model import StackedModel
from .aft import Aft
from .effects import TimeEffects


@dataclass(frozen=True, eq=False)
class SurvivalModel(StackedModel):
    """Cox's model is the `baseline`, the `hazard_ratio` and its `effects` in time. The `forest` and the `marginal` hold
    event-time codes. With late entry, `entries` are the forest's leaves with the number of times that each subject
    missed. `last` is about the last time seen."""

    baseline: Baseline
    hazard_ratio: Rate
    effects: TimeEffects
    aft: Aft | None
    forest: Forest
    entries: Leaves | None
    last: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.hazard_ratio) is Rate and type(self.forest) is Forest, "unknown members")
        require(type(self.baseline) is Baseline, "an unknown baseline")
        require(type(self.effects) is TimeEffects and isinstance(self.aft, Aft | None), "unknown members")
        if self.entries is not None:
            require(type(self.entries) is Leaves, "leaves of other trees")
            self.entries.check(self.forest.partitions)

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return self.forest.partitions

    @property
    def recorded_outcomes(self) -> Floats | None:
        if self.record is None:
            return None
        targets = self.trees[0].targets
        return self.record.held_out.y[targets.rows[: len(targets.y)]]

    @property
    def target_range(self) -> Floats:
        return np.array([self.baseline.times[0], self.last])

    @property
    def life_table(self) -> LifeTable:
        """One with the curve of the training subjects, on their grid."""
        targets = self.targets
        w = np.ones(len(targets.y)) if targets.w is None else targets.w
        return LifeTable(self.baseline.times, targets.y.astype(np.intp), w, np.zeros(len(w), np.intp))

    def distributions(self, encoded: Encoded) -> Curves:
        rows = self.features_of(encoded)
        near = self.forest.forecast(rows)
        entries = None if self.entries is None else replace(near, ensemble=self.entries)
        curves = Curves.of(
            self.baseline, near, self.effects.hazard_ratios(rows.x, self.hazard_ratio.predict(rows)), entries
        )
        if self.aft is None:
            return curves
        centres, stretches = self.aft.predict(rows)
        return replace(curves, centres=centres, stretches=stretches)

    def means(self, encoded: Encoded) -> Floats:
        return self.distributions(encoded).restricted_means(self.last)

    def paragraphs(self) -> list[str]:
        (first, last), basis, notes = self.effects.slopes[0, [0, -1]], self.effects.basis, []
        if first != last:
            trend = f"{'fades' if last < first else 'grows'} from the power {first:.2f} to {last:.2f}"
            notes.append(f"The hazard ratio has a time-varying effect, which {trend}.")
        for column in () if basis is None else np.unique(self.features.sources[basis.features]).tolist():
            notes.append(f"The effect of {self.schema.title(column)} changes with the time.")
        return self.choices.paragraphs("held-out loss", notes)
