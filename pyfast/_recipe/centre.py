"""The seam between the recipe and its centres."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._base.native import Floats
from .._base.stored import Stored, require
from .._data.schema import Encoded

_LARGEST_EXPONENT = 700


class Centre(Stored, ABC):
    """A forecast of the target's location. A row's prediction has the same bits in any batch."""

    @abstractmethod
    def predict(self, encoded: Encoded) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted centre, and what the recipe needs to judge it.

    `held_out` predicts each row of the problem's table without that row's target. `influence` is the standard
    deviation of what each feature adds to the prediction. `ambiguity` is the squared error that a held-out prediction
    has and a new row's does not, because it comes from only a part of an averaged model.
    """

    centre: Centre
    held_out: Floats
    influence: Floats
    ambiguity: float = 0.0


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
