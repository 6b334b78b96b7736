"""Batches that are put together from rows: of other batches, or of plain numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import checks
from .._base.native import Array, Floats
from .._base.stored import frozen, require
from .distributions import Atoms, Distributions, Index, levels_of


@dataclass(frozen=True, eq=False)
class Interleaved(Distributions):
    """Each row comes from one of several batches. Part k holds, in order, the rows whose `part_of` is k."""

    parts: tuple[Distributions, ...]
    part_of: Array

    def __post_init__(self) -> None:
        counts = np.bincount(np.minimum(self.part_of, len(self.parts)), minlength=len(self.parts)).tolist()
        require(counts == [len(part) for part in self.parts], "forecasts of unequal length")

    @classmethod
    def of(cls, part_of: Array, makers: Sequence[Callable[[Index], Distributions]]) -> Distributions:
        """Each maker forecasts the rows that it is given. One that has no rows is not called."""
        if not len(part_of) or (part_of == part_of[0]).all():
            return makers[int(part_of[0]) if len(part_of) else 0](slice(None))
        used, which = np.unique(part_of, return_inverse=True)
        return cls(tuple(makers[int(k)](np.flatnonzero(part_of == k)) for k in used), which)

    def __len__(self) -> int:
        return len(self.part_of)

    def _rows(self) -> list[Array]:
        return [np.flatnonzero(self.part_of == k) for k in range(len(self.parts))]

    def _gather(self, read: Callable[[Distributions, Array], Array], *shape: int, dtype: Any = np.float64) -> Array:
        out = np.empty((len(self), *shape), dtype)
        for part, rows in zip(self.parts, self._rows(), strict=True):
            out[rows] = read(part, rows)
        return out

    def take(self, index: Index) -> "Interleaved":
        place = self._gather(lambda _, rows: np.arange(len(rows)), dtype=np.intp)[index]
        part_of = self.part_of[index]
        return Interleaved(tuple(part.take(place[part_of == k]) for k, part in enumerate(self.parts)), part_of)

    def sizes(self) -> Array:
        return self._gather(lambda part, _: part.sizes(), dtype=np.int64)

    def check_outcomes(self, y: Floats) -> None:
        for part, rows in zip(self.parts, self._rows(), strict=True):
            part.check_outcomes(y[rows])

    def ppf(self, levels: Floats) -> Floats:
        return self._gather(lambda part, rows: part.ppf(levels_of(levels, rows)), levels.shape[1])

    def mean(self) -> Floats:
        return self._gather(lambda part, _: part.mean())

    def trimmed(self, levels: Floats, start: float, stop: float) -> Floats:
        return self._gather(lambda part, _: part.trimmed(levels, start, stop), len(levels) + 1)

    def atoms(self) -> Atoms:
        own = [(part.atoms(), rows) for part, rows in zip(self.parts, self._rows(), strict=True) if len(rows)]
        offsets = np.zeros(len(self) + 1, np.int64)
        for atoms, rows in own:
            offsets[rows + 1] = np.diff(atoms.offsets)
        offsets = offsets.cumsum()
        values, cumulative = np.empty((2, offsets[-1]))
        for atoms, rows in own:
            places = np.arange(len(atoms.values)) + atoms.per_atom(offsets[rows] - atoms.offsets[:-1])
            values[places] = atoms.values
            cumulative[places] = atoms.cumulative
        return Atoms(offsets, values, cumulative)


@dataclass(frozen=True, eq=False)
class Gridded(Distributions):
    """Each row's equally likely values, ascending. A row of NaN has no forecast."""

    values: Floats

    def __post_init__(self) -> None:
        require(self.values.ndim == 2 and self.values.shape[1], "a grid without levels")
        self._derive(values=frozen(self.values, np.float64, self.values.shape))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Index) -> "Gridded":
        return Gridded(self.values[index])

    def sizes(self) -> Array:
        return np.full(len(self), self.values.shape[1])

    def ppf(self, levels: Floats) -> Floats:
        ranks = checks.rank(levels, self.values.shape[1]) - 1
        return np.take_along_axis(self.values, np.broadcast_to(ranks, (len(self), ranks.shape[1])), axis=1)

    def atoms(self) -> Atoms:
        n, count = self.values.shape
        return Atoms(count * np.arange(n + 1), self.values.ravel(), np.tile(np.arange(1, count + 1) / count, n))


@dataclass(frozen=True, eq=False)
class Listed(Distributions):
    """Each row's atoms, written out as `Atoms` has them."""

    offsets: Array
    values: Floats
    cumulative: Floats

    def __post_init__(self) -> None:
        offsets, values = frozen(self.offsets, np.int64), frozen(self.values, np.float64, (len(self.values),))
        require(offsets.ndim == 1 and offsets[0] == 0 and offsets[-1] == len(values), "atoms of other rows")
        require((np.diff(offsets) > 0).all(), "a distribution without atoms")
        self._derive(offsets=offsets, values=values, cumulative=frozen(self.cumulative, np.float64, values.shape))

    @classmethod
    def of(cls, each: Sequence[tuple[Floats, Floats]]) -> "Listed":
        """From each row's ascending values and their masses."""
        offsets = np.cumsum([0, *(len(values) for values, _ in each)])
        values, cumulative = np.empty((2, offsets[-1]))
        for start, (own, masses) in zip(offsets.tolist(), each, strict=False):
            sums = masses.cumsum()
            values[start : start + len(own)], cumulative[start : start + len(own)] = own, sums / sums[-1]
        return cls(offsets, values, cumulative)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, index: Index) -> "Listed":
        counts = self.sizes()[index]
        offsets = np.append(0, counts.cumsum())
        places = np.arange(offsets[-1]) + (self.offsets[:-1][index] - offsets[:-1]).repeat(counts)
        return Listed(offsets, self.values[places], self.cumulative[places])

    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def atoms(self) -> Atoms:
        return Atoms(self.offsets, self.values, self.cumulative)


def grid_levels(count: int) -> Floats:
    """The levels whose quantiles stand for `count` equally likely values."""
    return np.asarray((np.arange(count) + 0.5) / count, np.float64)
