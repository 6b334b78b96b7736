"""The contract between the model and its centres."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..._base.checks import MAX_ROWS
from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._trees.compact import Cells
from ..problem.folds import CrossValidation
from ..problem.problem import Problem

_LARGEST_EXPONENT = 700  # a little more would overflow


class Centre(Stored, ABC):
    """A forecast of the target's location. A row's prediction has the same bits in any batch."""

    @abstractmethod
    def predict(self, encoded: Encoded) -> Floats: ...

    def compacted(self, cells: Cells) -> Self:
        """Smaller to store: see `_trees/compact.py`."""
        return self

    def held_within(self, predicted: Floats, low: float, high: float) -> Floats:
        """Its predictions, as a stack with these limits takes them."""
        return np.minimum(np.maximum(predicted, low), high)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted centre, and what the model needs to judge it.

    `held_out` predicts each row of the cross-validation without that row's target. `influence` is the standard
    deviation of what each feature adds to the prediction. `settings` are what the fit chose for itself, as plain data.
    A centre that cannot read encoded rows has `predict_rows`, which takes rows of the problem.
    """

    centre: Centre
    held_out: Floats
    influence: Floats
    settings: dict[str, Any] = field(default_factory=dict)
    predict_rows: Callable[[Array], Floats] | None = None


@dataclass(frozen=True)
class Learner:
    """One way to make a centre, with its `words` for the summary. Ours learn the winsorised values.

    `learn` gets folds of at most `most_rows` rows, and an incumbent: the held-out predictions of the centres so far, if
    there are any. It calls `CrossValidation.refit`, unless it knows a quicker way to held-out predictions. It may give
    up, by returning None or by failing a factorisation.
    """

    name: str
    learn: Callable[[Problem, CrossValidation, Floats | None], Candidate | None]
    words: str = ""
    most_rows: int = MAX_ROWS
    obeys_signs: bool = False
    learns_true_values: bool = False


def exponential(logarithms: Floats) -> Floats:
    return np.exp(np.minimum(logarithms, _LARGEST_EXPONENT))


@dataclass(frozen=True, eq=False)
class Exponential(Centre):
    """A centre that was fitted to the logarithm of the target."""

    inner: Centre

    def predict(self, encoded: Encoded) -> Floats:
        return exponential(self.inner.predict(encoded))


@dataclass(frozen=True, eq=False)
class Sum(Centre):
    parts: tuple[Centre, ...]

    def __post_init__(self) -> None:
        require(self.parts and all(isinstance(part, Centre) for part in self.parts), "an unknown centre")

    def predict(self, encoded: Encoded) -> Floats:
        return sum((part.predict(encoded) for part in self.parts[1:]), self.parts[0].predict(encoded))

    def compacted(self, cells: Cells) -> "Sum":
        return Sum(tuple(part.compacted(cells) for part in self.parts))


def deviation(predictions: Floats) -> float:
    """Return their standard deviation. That of a constant is exactly 0, so that no share is made of its rounding."""
    return float((predictions - predictions[0]).std())
