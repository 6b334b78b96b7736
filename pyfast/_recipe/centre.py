"""The seam between the recipe and its centres."""

from abc import ABC, abstractmethod

from .._base.native import Floats
from .._base.stored import Stored
from .._data.schema import Encoded


class Centre(Stored, ABC):
    """A forecast of the target's location."""

    held_out: Floats

    @abstractmethod
    def predict(self, encoded: Encoded) -> Floats: ...
