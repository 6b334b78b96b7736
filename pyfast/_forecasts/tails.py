"""Distributions whose tails are made wider than another's: by moving its levels, or by adding to its quantiles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._base import checks
from .._base.native import Array, Floats
from .._base.stored import frozen, require
from .batches import Gridded
from .blends import aligned
from .distributions import Atoms, Index
from .maps import OfOne

TAIL = 0.05  # beyond each end of a 90% interval


def _knots(tail: float) -> list[float]:
    return [0, tail, 0.5, 1 - tail, 1]


def moved_levels(levels: Floats, tail: float) -> Floats:
    return np.ascontiguousarray(np.interp(levels, _knots(TAIL), _knots(tail)))


@dataclass(frozen=True, eq=False)
class MovedLevels(OfOne):
    """The 90% interval is the base's from the level `tail` to 1 − `tail`. Other levels move linearly, and the median
    and the ends stay. So no new value appears."""

    tail: float

    def __post_init__(self) -> None:
        require(0 < self.tail <= TAIL, "an unknown tail")

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(cumulative=np.interp(atoms.cumulative, _knots(self.tail), _knots(TAIL)))

    def ppf(self, levels: Floats) -> Floats:
        return self.base.ppf(moved_levels(levels, self.tail))


@dataclass(frozen=True, eq=False)
class UpperStretched(OfOne):
    """Whatever lies above a row's `pivot` lies `factor` times as far above it."""

    pivot: Floats
    factor: float

    def __post_init__(self) -> None:
        require(self.pivot.shape == (len(self.base),) and self.factor > 0, "an unknown stretch")

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), pivot=self.pivot[index])

    def _stretched(self, values: Floats, pivots: Floats) -> Floats:
        return np.where(values > pivots, pivots + self.factor * (values - pivots), values)

    def ppf(self, levels: Floats) -> Floats:
        return self._stretched(self.base.ppf(levels), self.pivot[:, None])

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=self._stretched(atoms.values, atoms.per_atom(self.pivot)))


@dataclass(frozen=True, eq=False)
class Widened(OfOne):
    """Each row's quantile function, plus its own `size` times one that all share, whose equally likely values are the
    ascending `correction`."""

    size: Floats
    correction: Floats

    def __post_init__(self) -> None:
        require(len(self.correction), "no correction")
        size = frozen(self.size, np.float64, (len(self.base),))
        self._derive(size=size, correction=frozen(self.correction, np.float64))

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), size=self.size[index])

    def sizes(self) -> Array:
        return self.base.sizes() + len(self.correction)

    def ppf(self, levels: Floats) -> Floats:
        added: Floats = self.correction[checks.rank(levels, len(self.correction)) - 1]
        return self.base.ppf(levels) + self.size[:, None] * added

    def mean(self) -> Floats:
        return self.base.mean() + self.size * float(self.correction.mean())

    def atoms(self) -> Atoms:
        both, added = aligned(self.base.atoms(), Gridded(self.size[:, None] * self.correction).atoms())
        return both._replace(values=both.values + added)
