"""The one piece of format version 1 that only its pickled forecasts still need."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import require
from .._forecasts.distributions import Atoms, Distributions, Index


@dataclass(frozen=True, eq=False)
class Shifted(Distributions):
    """Each distribution moved by its own amount, then clipped."""

    base: Distributions
    shift: Floats
    low: float
    high: float

    def __post_init__(self) -> None:
        require(self.shift.shape == (len(self.base),), "forecasts of unequal length")

    def __len__(self) -> int:
        return len(self.base)

    def take(self, index: Index) -> "Shifted":
        return replace(self, base=self.base.take(index), shift=self.shift[index])

    def sizes(self) -> Array:
        return self.base.sizes()

    def ppf(self, levels: Floats) -> Floats:
        return np.clip(self.base.ppf(levels) + self.shift[:, None], self.low, self.high)

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=np.clip(atoms.values + atoms.per_atom(self.shift), self.low, self.high))
