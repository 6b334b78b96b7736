"""Batches of discrete distributions, computed on demand: the interface, and mixtures of leaves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.native import NONE, Array, Floats, check, lib, pointer, struct
from .._base.stored import Stored, frozen, narrowed, require
from .._trees.filled import Ensemble

_BLOCK_ATOMS = 2**18

Index = slice | Array


class Atoms(NamedTuple):
    """Row i's ascending values and cumulative probabilities are entries offsets[i] to offsets[i + 1]."""

    offsets: Array
    values: Floats
    cumulative: Floats

    def struct(self) -> Any:
        return struct("sw_steps", offsets=pointer(self.offsets, "int64_t"), cumulative=pointer(self.cumulative))

    def mass(self) -> Floats:
        mass = np.diff(self.cumulative, prepend=0)
        mass[self.offsets[:-1]] = self.cumulative[self.offsets[:-1]]
        return mass

    def spread(self, per_row: Array) -> Array:
        return np.repeat(per_row, np.diff(self.offsets))

    def total(self, per_atom: Array) -> Array:
        return np.add.reduceat(per_atom, self.offsets[:-1])

    def mean(self) -> Floats:
        least = self.values[self.offsets[:-1]]
        return np.asarray(least + self.total(self.mass() * (self.values - self.spread(least))))


class Distributions(Stored, ABC):
    """n distributions. A row that has no forecast gives NaN throughout."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, index: Index) -> "Distributions": ...

    @abstractmethod
    def ppf(self, levels: Floats) -> Floats:
        """Quantiles at ascending levels: one row of levels for all, or one for each."""

    @abstractmethod
    def sizes(self) -> Array:
        """At least each row's number of atoms."""

    @abstractmethod
    def atoms(self) -> Atoms: ...

    def distinct(self) -> tuple["Distributions", Array]:
        """The distributions without such repeats as are easy to find, and which of them each row is."""
        return self, np.arange(len(self))

    def blocks(self) -> Iterator[slice]:
        """Ranges of rows whose atoms fit in bounded memory."""
        ends = np.cumsum(self.sizes()) // _BLOCK_ATOMS
        starts = np.flatnonzero(np.diff(ends, prepend=-1)).tolist()
        return map(slice, starts, [*starts[1:], len(self)])

    def summarise(self, summary: Callable[[Atoms], Floats]) -> Floats:
        distinct, which = self.distinct()
        out = np.empty(len(distinct))
        for rows in distinct.blocks():
            out[rows] = summary(distinct.take(rows).atoms())
        return out[which]

    def mean(self) -> Floats:
        return self.summarise(Atoms.mean)

    def _at_outcomes(self, y: Floats) -> Floats:
        """P(Y < y), P(Y <= y) and the CRPS, as three columns. Rows that share a distribution share its atoms."""
        distinct, which = self.distinct()
        order = np.argsort(which, kind="stable")
        starts, outcomes = np.searchsorted(which[order], np.arange(len(distinct) + 1)).astype(np.int64), y[order]
        found, out = np.empty((2, len(y), 3))
        for rows in distinct.blocks():
            atoms = distinct.take(rows).atoms()
            given = (
                pointer(atoms.values),
                rows.stop - rows.start,
                pointer(starts[rows.start :], "int64_t"),
                pointer(outcomes),
            )
            check(lib.sw_judge_steps(atoms.struct(), *given, pointer(found)), "scores")
        out[order] = found
        return out

    def crps(self, y: Floats) -> Floats:
        return self._at_outcomes(y)[:, 2].copy()

    def around(self, y: Floats) -> Floats:
        """P(Y < y) and P(Y <= y), as two columns."""
        return self._at_outcomes(y)[:, :2]


@dataclass(frozen=True, eq=False)
class Mixture(Distributions):
    """Each row mixes one leaf per tree equally. A leaf of NONE leaves that tree out."""

    ensemble: Ensemble
    leaves: Array

    def __len__(self) -> int:
        return len(self.leaves)

    def _fields(self) -> dict[str, Any]:
        return {"ensemble": self.ensemble, "leaves": narrowed(self.leaves + np.uint32(1))}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        ensemble, stored = fields["ensemble"], fields["leaves"]
        require(type(ensemble) is Ensemble, "a forecast without trees")
        shifted = frozen(stored, np.uint32, (len(stored), len(ensemble.trees)))
        require(
            (shifted <= [len(tree.partition.nodes) for tree in ensemble.trees]).all(), "a row lies outside its tree"
        )
        return cls(ensemble, shifted + np.uint32(NONE))

    def take(self, index: Index) -> "Mixture":
        return Mixture(self.ensemble, np.ascontiguousarray(self.leaves[index]))

    def distinct(self) -> tuple[Distributions, Array]:
        keys = self.leaves.view(np.dtype((np.void, 4 * self.leaves.shape[1])))[:, 0]
        _, first, which = np.unique(self.leaves[:, 0] if self.leaves.shape[1] == 1 else keys, True, True)
        return self.take(first), which

    def _struct(self) -> Any:
        trees = self.ensemble.structs
        return struct(
            "sw_mixture",
            targets=self.ensemble.targets.struct(),
            n_trees=len(trees),
            trees=trees,
            n=len(self),
            leaves=pointer(self.leaves, "uint32_t"),
        )

    def ppf(self, levels: Floats) -> Floats:
        count = levels.shape[1]
        out = np.empty((len(self), count))
        step = count if len(levels) == len(self) else 0
        check(lib.sw_mixture_quantiles(self._struct(), pointer(levels), count, step, pointer(out)), "quantiles")
        return out

    def sizes(self) -> Array:
        out = np.empty(len(self), np.int64)
        lib.sw_mixture_sizes(self._struct(), pointer(out, "int64_t"))
        return out

    def by_rank(self) -> tuple[Array, Array, Floats, Floats]:
        """Offsets, then the y rank, probability and cumulative probability of each atom."""
        room = int(self.sizes().sum())
        offsets, ranks, mass, cumulative = (
            np.empty(len(self) + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room),
            np.empty(room),
        )
        outputs = pointer(offsets, "int64_t"), pointer(ranks, "uint32_t"), pointer(mass), pointer(cumulative)
        check(lib.sw_mixture_atoms(self._struct(), *outputs), "forecasts")
        return offsets, ranks[: offsets[-1]], mass[: offsets[-1]], cumulative[: offsets[-1]]

    def atoms(self) -> Atoms:
        offsets, ranks, mass, cumulative = self.by_rank()
        values = self.ensemble.targets.y.take(ranks)
        values[offsets[:-1][np.isnan(mass[offsets[:-1]])]] = np.nan
        return Atoms(offsets, values, cumulative)

    def mean(self) -> Floats:
        out = np.empty(len(self))
        lib.sw_mixture_means(self._struct(), pointer(out))
        return out

    def _below(self, stops: Array) -> Floats:
        out = np.empty(len(self))
        lib.sw_mixture_below(self._struct(), pointer(stops.astype(np.uint32), "uint32_t"), pointer(out))
        return out

    def around(self, y: Floats) -> Floats:
        """The two differ only where y equals a training target."""
        starts, stops = self.ensemble.targets.y.searchsorted(y), self.ensemble.targets.y.searchsorted(y, "right")
        out, tied = np.tile(self._below(starts)[:, None], 2), np.flatnonzero(starts < stops)
        out[tied, 1] = self.take(tied)._below(stops[tied])
        return out
