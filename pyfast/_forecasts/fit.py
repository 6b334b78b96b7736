"""What every fitted model offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored
from .._data.table import Values
from .._encoding.schema import Consulted, Encoded, Positions, Schema
from .._input.frames import Input
from .._trees.filled import Tree
from .._trees.partition import Partition
from .distributions import Distributions
from .wrappers import Inverse


@dataclass(frozen=True, eq=False)
class Fit(Stored, ABC):
    """A fitted model that turns encoded rows into distributions."""

    schema: Schema

    @property
    @abstractmethod
    def trees(self) -> tuple[Tree, ...]:
        """The trees that hold training rows, if the model has kept any. The first holds the targets themselves."""

    @property
    def partitions(self) -> tuple[Partition, ...]:
        """Those that a forecast sends each row down."""
        return tuple(tree.partition for tree in self.trees)

    @property
    def targets(self) -> Values:
        """The distribution of the training targets."""
        return self.trees[0].targets

    @property
    def recorded_outcomes(self) -> Floats | None:
        """Those of the rows that the first tree holds, in its order. None if they were not kept."""
        return self.trees[0].targets.y if self.trees else None

    @property
    def target_range(self) -> Floats:
        """About the least and the greatest training target."""
        return self.targets.y[[0, -1]]

    @property
    def expects_later(self) -> bool:
        """Whether the model was made for rows that are later than all of training."""
        return False

    @property
    def key_columns(self) -> list[int]:
        """The columns that name a row: those of its series, and its time."""
        return []

    def are_later(self, encoded: Encoded) -> Array:
        """Return whether each row is known to come after the training rows of its series."""
        return np.zeros(len(encoded.x), bool)

    def naive_losses(self, encoded: Encoded, y: Floats, inverse: Inverse, constant: Floats) -> tuple[str, Floats]:
        """Return the name of the simplest forecast that knows what this model is told of the rows, and its CRPS on
        each. `constant` has that of the training targets' distribution."""
        return "the constant forecast", constant

    @property
    def users_models(self) -> list[str]:
        """The names of the user's own models that a forecast needs. They read the table itself, not encoded rows."""
        return []

    @property
    def reads_table(self) -> bool:
        """Whether a forecast needs more of a table than its encoded rows."""
        return False

    def consult(self, table: Input, positions: Positions) -> Consulted:
        """What `Encoded.given` must hold for a whole table."""
        return {}

    def features_of(self, encoded: Encoded) -> Encoded:
        """The rows as the first trees read them."""
        return encoded

    def neighbourhoods(self, encoded: Encoded) -> Array:
        """A number for each row, equal for rows that tend to reach the same nodes."""
        return self.partitions[0].apply(self.features_of(encoded))

    @abstractmethod
    def distributions(self, encoded: Encoded) -> Distributions: ...

    def means(self, encoded: Encoded) -> Floats:
        """What `predict` gives."""
        return self.distributions(encoded).mean()
