"""Distributions made from others by a pointwise, non-decreasing map of their quantile functions.

Each class applies one formula both to quantiles and to atoms, so the two agree to the bit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._base.native import Array, Floats, lib, pointer
from .._base.stored import require
from .._trees.filled import Ensemble
from .distributions import Atoms, Distributions, Index
from .mixture import Mixture

T = TypeVar("T")


def aligned(a: Atoms, b: Atoms) -> tuple[Atoms, Floats]:
    """a, cut at b's levels too, and b's value on each of the new steps."""
    room = len(a.values) + len(b.values)
    out = Atoms(np.empty(len(a.offsets), np.int64), a.values, np.empty(room))
    in_a, in_b = np.empty((2, room), np.int64)
    lib.sw_align_steps(
        a.struct(), b.struct(), len(a.offsets) - 1, out.struct(), pointer(in_a, "int64_t"), pointer(in_b, "int64_t")
    )
    count = out.offsets[-1]
    return Atoms(out.offsets, a.values[in_a[:count]], out.cumulative[:count]), b.values[in_b[:count]]


def between(a: Floats, b: Floats, share: Floats) -> Floats:
    """The point `share` of the way from a to b: exact where they are equal, and the other where one is NaN."""
    return np.fmin(np.fmax(a * (1 - share) + b * share, np.fmin(a, b)), np.fmax(a, b))


@dataclass(frozen=True, eq=False)
class Average(Distributions):
    """The weighted average of the parts' quantile functions. A part with no forecast for a row is left out of it.

    `weights` has one entry for each part, or a row of them for each distribution.
    """

    parts: tuple[Distributions, ...]
    weights: Floats

    def __post_init__(self) -> None:
        require(len({len(part) for part in self.parts}) == 1, "forecasts of unequal length")
        require(self.weights.shape in ((len(self.parts),), (len(self), len(self.parts))), "weights of other parts")
        require((self.weights >= 0).all(), "weights are negative")

    @classmethod
    def of_trees(cls, ensemble: Ensemble, leaves: Array) -> "Average":
        columns = np.ascontiguousarray(leaves.T)[:, :, None]
        return cls(tuple(map(Mixture, ensemble.singles, columns)), np.ones(len(columns)))

    def __len__(self) -> int:
        return len(self.parts[0])

    def take(self, index: Index) -> "Average":
        weights = self.weights[index] if self.weights.ndim == 2 else self.weights
        return Average(tuple(part.take(index) for part in self.parts), weights)

    def sizes(self) -> Array:
        return np.asarray(sum(part.sizes() for part in self.parts))

    def _fold(self, read: Callable[[Distributions], tuple[T, Floats]], merge: Callable[[T, T, Floats], T]) -> T:
        """Merge the parts in pairs, so that each atom takes part in few merges. `read` also gives a value per row."""

        def span(first: int, stop: int) -> tuple[T, Floats]:
            if stop - first == 1:
                result, probe = read(self.parts[first])
                return result, np.where(np.isnan(probe), 0, self.weights[..., first])
            (a, a_weight), (b, b_weight) = span(first, (first + stop) // 2), span((first + stop) // 2, stop)
            weight = a_weight + b_weight
            return merge(a, b, b_weight / np.where(weight, weight, 1)), weight

        return span(0, len(self.parts))[0]

    def _of_columns(self, columns_of: Callable[[Distributions], Floats]) -> Floats:
        def read(part: Distributions) -> tuple[Floats, Floats]:
            columns = columns_of(part)
            return columns, columns[:, 0]

        return self._fold(read, lambda a, b, share: between(a, b, share[:, None]))

    def ppf(self, levels: Floats) -> Floats:
        return self._of_columns(lambda part: part.ppf(levels))

    def trimmed(self, levels: Floats, start: float, stop: float) -> Floats:
        return self._of_columns(lambda part: part.trimmed(levels, start, stop))

    def mean(self) -> Floats:
        return self._fold(lambda part: (mean := part.mean(), mean), between)

    def atoms(self) -> Atoms:
        def read(part: Distributions) -> tuple[Atoms, Floats]:
            atoms = part.atoms()
            return atoms, atoms.values[atoms.offsets[:-1]]

        def merge(a: Atoms, b: Atoms, share: Floats) -> Atoms:
            both, other = aligned(a, b)
            return both._replace(values=between(both.values, other, both.per_atom(share)))

        return self._fold(read, merge)


def blended(forecast_of: Callable[[int], Distributions], weights: Sequence[float]) -> Distributions:
    """Return the weighted average of the members' quantile functions. One with no weight is not asked."""
    used = [k for k, weight in enumerate(weights) if weight]
    parts = tuple(map(forecast_of, used))
    return parts[0] if len(parts) == 1 else Average(parts, np.take(weights, used))


def aggregated(ensemble: Ensemble, leaves: Array, aggregation: str) -> Distributions:
    """Return a forest's forecasts: the "mixture" of each row's leaves, their "pooled" one or "quantile_average"."""
    if aggregation == "quantile_average":
        return Average.of_trees(ensemble, leaves)
    return Mixture(ensemble, leaves, aggregation == "pooled")


def with_point_masses(values: Floats, guide: Floats, point_masses: Floats) -> Floats:
    """Each value stays on its guide's side of each point mass."""
    for point_mass in point_masses:
        values = np.where(guide <= point_mass, np.minimum(values, point_mass), values)
        values = np.where(guide >= point_mass, np.maximum(values, point_mass), values)
    return values


@dataclass(frozen=True, eq=False)
class PointMasses(Distributions):
    """`base`, changed as little as possible so that each point mass holds at least the levels that it holds in
    `guide`."""

    base: Distributions
    guide: Distributions
    point_masses: Floats

    def __post_init__(self) -> None:
        require(len(self.base) == len(self.guide), "forecasts of unequal length")

    def __len__(self) -> int:
        return len(self.base)

    def take(self, index: Index) -> "PointMasses":
        return PointMasses(self.base.take(index), self.guide.take(index), self.point_masses)

    def sizes(self) -> Array:
        return np.asarray(self.base.sizes() + self.guide.sizes())

    def ppf(self, levels: Floats) -> Floats:
        return with_point_masses(self.base.ppf(levels), self.guide.ppf(levels), self.point_masses)

    def atoms(self) -> Atoms:
        both, guide = aligned(self.base.atoms(), self.guide.atoms())
        return both._replace(values=with_point_masses(both.values, guide, self.point_masses))
