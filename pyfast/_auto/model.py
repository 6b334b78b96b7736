"""The contract of the four models: each forecasts, gives its held-out forecasts, describes itself, and may update."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NoReturn, TypeVar

import numpy as np
from scipy.sparse import csr_array

from .._base.native import Array, Floats
from .._base.stored import Stored, recorded, require
from .._data.table import Values
from .._encoding.schema import Encoded, Positions
from .._forecasts.batches import Gridded, Interleaved
from .._forecasts.distributions import Distributions, Index
from .._forecasts.fit import Fit
from .._forecasts.mixture import Mixture
from .._input.frames import Input
from .._trees.filled import Ensemble, Tree
from .adjust.adjustment import Adjustment, adjusted_record
from .choices import Choices
from .problem.features import Features
from .scoring.held_out import HeldOut
from .totals.scores import Blocks, Draws
from .totals.together import Together

Kind = TypeVar("Kind", bound=Adjustment)


@dataclass(frozen=True, eq=False)
class Record(Stored):
    """All that a model knows of its `n_rows` single training rows. No forecast needs it.

    The forecasts in `held_out` are not adjusted yet. The `forests`, with their `weights`, find comparable rows among
    the `sampled` ones.
    """

    held_out: HeldOut
    n_rows: int
    forests: tuple[Ensemble, ...]
    weights: Floats
    sampled: Array

    def __post_init__(self) -> None:
        require(type(self.held_out) is HeldOut and self.weights.shape == (len(self.forests),), "an unknown record")
        require({len(each.targets.rows) for each in self.forests} == {len(self.sampled)}, "a sample of other rows")
        every_row = np.append(self.sampled, self.held_out.rows)
        require(0 <= every_row.min() <= every_row.max() < self.n_rows, "a record of other rows")

    def row_weights(self, features: Encoded) -> csr_array:
        """Return each training row's share of the pooled leaves that these rows reach."""
        parts = (
            weight * Mixture(each, each.apply(features), each.targets.w is not None).row_weights(each.targets.rows)
            for each, weight in zip(self.forests, self.weights.tolist(), strict=True)
        )
        found = csr_array(reduce(add, parts))
        return csr_array((found.data, self.sampled[found.indices], found.indptr), shape=(len(features.x), self.n_rows))


@dataclass(frozen=True, eq=False)
class Model(Fit):
    """`adjustments` are applied to every forecast, in their order. `importances` has a share for each of the user's
    columns. `marginal` is the distribution of the training targets, on their grid."""

    features: Features
    adjustments: tuple[Adjustment, ...]
    importances: Floats
    marginal: Values
    record: Record | None

    _row_fields = ("record",)

    def __post_init__(self) -> None:
        require(self.features.schema is self.schema and isinstance(self.marginal, Values), "parts of another model")
        require(all(isinstance(each, Adjustment) for each in self.adjustments), "an unknown adjustment")
        require(self.record is None or type(self.record) is Record, "an unknown record")

    # ---- It forecasts: `distributions` is each model's own ----

    def features_of(self, encoded: Encoded) -> Encoded:
        return self.features.of(encoded)

    def adjustment(self, kind: type[Kind]) -> Kind:
        """Return its one adjustment of a kind that it is known to have."""
        [found] = (each for each in self.adjustments if isinstance(each, kind))
        return found

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        """Return normal scores of the rows that depend on each other as their errors do."""
        raise NotImplementedError("this model has no totals")

    # ---- It gives its held-out forecasts ----

    def held_out(self, index: Index = slice(None)) -> HeldOut:
        """Return some of its held-out forecasts, adjusted as a new row's would be."""
        return adjusted_record(recorded(self.record).held_out.take(index), self.adjustments)

    def out_of_bag(self) -> Distributions:
        """Return each training row's last held-out forecast, or NaN if it has none."""
        record = recorded(self.record)
        last = np.full(record.n_rows, -1)
        np.maximum.at(last, record.held_out.rows, np.arange(len(record.held_out)))

        def untested(rows: Index) -> Distributions:
            return Gridded(np.full((len(last[rows]), 1), np.nan))

        return Interleaved.of(last >= 0, [untested, lambda rows: self.held_out(last[rows]).forecasts])

    @property
    def trees(self) -> tuple[Tree, ...]:
        return () if self.record is None else self.record.forests[0].trees

    # ---- It describes itself ----

    @property
    def targets(self) -> Values:
        return self.marginal

    @property
    @abstractmethod
    def member_weights(self) -> dict[str, float]: ...

    @abstractmethod
    def paragraphs(self) -> list[str]:
        """Return the tables and the text of its summary."""

    def adjustment_notes(self) -> list[str]:
        return [sentence for each in self.adjustments for sentence in each.notes()]

    # ---- It may update ----

    @property
    def series_keys(self) -> tuple[int, ...] | None:
        """The features that name its series, or None if it follows no series and so cannot update."""
        return None

    def refuse_update(self, method: str) -> NoReturn:
        raise ValueError(
            f"{method} needs a model that follows a time_column, and this one had too little history to back-test; "
            "fit it again on more"
        )

    def updated(self, table: Input, positions: Positions, y: Floats, bounds: tuple[float, float]) -> "Model":
        """Return the model after these observations. `bounds` are the user's own."""
        self.refuse_update("update")

    def next_rows(self, steps: int | None, seconds: float | None, include_ended: bool) -> Any:
        """Return each series' next rows, for a horizon in steps or in seconds, or else for the model's own."""
        self.refuse_update("make_future_dataframe")


@dataclass(frozen=True, eq=False)
class StackedModel(Model):
    """A model of stacks and members, whose `choices` describe it."""

    choices: Choices

    @property
    def member_weights(self) -> dict[str, float]:
        return {name: weight for name, _, weight in self.choices.members}
