"""Mixtures of leaves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from .._base.native import NONE, Array, Floats, check, lib, pointer, struct
from .._base.stored import frozen, narrowed, require
from .._base.workers import Workers
from .._data.table import Values
from .._trees.filled import Ensemble, Filled
from .._trees.grid import Grid
from .._trees.leaves import Leaves
from .distributions import Atoms, Deferred, Distributions, Index

_MEMBERS_PER_ATOM = 8  # that take as much room in a pickle


@dataclass(frozen=True, eq=False)
class Mixture(Distributions):
    """Each row mixes one leaf per tree: equally, or `pooled` as scorewood.h describes. A leaf of NONE leaves that
    tree out. Unless it `merges_ties`, equal targets stay apart as atoms of their own rows.
    """

    ensemble: Filled
    leaves: Array
    pooled: bool = False
    merges_ties: bool = True

    def __len__(self) -> int:
        return len(self.leaves)

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"leaves": narrowed(self.leaves + np.uint32(1))}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        ensemble = fields["ensemble"]
        stored = fields["leaves"]
        require(isinstance(ensemble, Filled), "a forecast without trees")
        fields["leaves"] = frozen(stored, np.uint32, (len(stored), len(ensemble.structs))) + np.uint32(NONE)
        require(ensemble.holds(fields["leaves"]), "a row lies outside its tree")
        return cls(**fields)

    def of_own_leaves(self) -> "Mixture":
        """Return the same to the bit, holding only the leaves that its rows reach."""
        reached, leaves = Leaves.reached(self.ensemble, self.leaves)
        return replace(self, ensemble=reached, leaves=leaves)

    def detached(self) -> "Mixture":
        """Many rows share the leaves that they reach. For a few, it is smaller to give each a leaf of its own atoms."""
        shared = self.of_own_leaves()
        n_members = len(shared.ensemble.contents(0)[1])
        if _MEMBERS_PER_ATOM * self.sizes().sum() >= n_members or (self.leaves == NONE).all(axis=1).any():
            return shared
        offsets, ranks, mass, _ = self.by_rank()
        order = np.argsort(ranks, kind="stable")
        values = Values(self.ensemble.targets.y[ranks[order]], mass[order])
        own = Leaves(
            values, np.diff(offsets, prepend=0).astype(np.uint32), order.argsort().astype(np.uint32), np.zeros(1, int)
        )
        return Mixture(own, np.arange(1, len(self) + 1, dtype=np.uint32)[:, None])

    def take(self, index: Index) -> "Mixture":
        return replace(self, leaves=np.ascontiguousarray(self.leaves[index]))

    def distinct(self) -> tuple[Distributions, Array]:
        keys = self.leaves.view(np.dtype((np.void, 4 * self.leaves.shape[1])))[:, 0]
        _, first, which = np.unique(self.leaves[:, 0] if self.leaves.shape[1] == 1 else keys, True, True)
        return self.take(first), which

    @property
    def _mixing(self) -> Any:
        return lib.SW_POOLED if self.pooled else lib.SW_EQUAL

    @property
    def _ties(self) -> Any:
        return pointer(self.ensemble.targets.last_tie if self.merges_ties else None, "uint32_t")

    def _struct(self) -> Any:
        return struct(
            "sw_mixture", n=len(self), leaves=pointer(self.leaves, "uint32_t"), **self.ensemble.mixture_fields
        )

    def _tallied(self) -> tuple[Any, Any, Any]:
        return self._struct(), pointer(self.ensemble.tallies, "float"), self._mixing

    def ppf(self, levels: Floats) -> Floats:
        count = levels.shape[1]
        out = np.empty((len(self), count))
        step = count if len(levels) == len(self) else 0
        check(lib.sw_tallied_quantiles(*self._tallied(), pointer(levels), count, step, pointer(out)), "quantiles")
        return out

    def sizes(self) -> Array:
        out = np.empty(len(self), np.int64)
        lib.sw_mix_sizes(self._struct(), self._ties, pointer(out, "int64_t"))
        return out

    def by_rank(self) -> tuple[Array, Array, Floats, Floats]:
        """Offsets, then the y rank, probability and cumulative probability of each atom."""
        room = int(self.sizes().sum())
        offsets = np.empty(len(self) + 1, np.int64)
        ranks = np.empty(room, np.uint32)
        mass, cumulative = np.empty((2, room))
        outputs = pointer(offsets, "int64_t"), pointer(ranks, "uint32_t"), pointer(mass), pointer(cumulative)
        check(lib.sw_tallied_atoms(*self._tallied(), self._ties, *outputs), "forecasts")
        return offsets, ranks[: offsets[-1]], mass[: offsets[-1]], cumulative[: offsets[-1]]

    def tally(self, n_values: int) -> Floats:
        """Each row's probability of each target, where those are whole numbers from 0 to n_values − 1."""
        least, most = self.ensemble.targets.y[[0, -1]]
        require(0 <= least <= most < n_values, "targets that cannot be tallied")
        out = np.empty((len(self), n_values))
        lib.sw_mix_tally(self._struct(), self._mixing, self._ties, n_values, pointer(out))
        return out

    def row_weights(self, rows: Array) -> csr_array:
        """The probability of each training row in each distribution. `rows` are their places in the user's table."""
        apart = replace(self, merges_ties=False)
        blocks = [csr_array((0, len(rows)))]
        for block in apart.blocks():
            offsets, ranks, mass, _ = apart.take(block).by_rank()
            blocks.append(csr_array((mass.copy(), rows[ranks], offsets), shape=(len(offsets) - 1, len(rows))))
        weights = csr_array(vstack(blocks, format="csr"))
        weights.sort_indices()
        return weights

    def atoms(self) -> Atoms:
        offsets, ranks, mass, cumulative = self.by_rank()
        values = self.ensemble.targets.y.take(ranks)
        values[offsets[:-1][np.isnan(mass[offsets[:-1]])]] = np.nan
        return Atoms(offsets, values, cumulative)

    def mean(self) -> Floats:
        out = np.empty(len(self))
        lib.sw_mix_means(self._struct(), self._mixing, pointer(out))
        return out

    def trimmed(self, levels: Floats, start: float, stop: float) -> Floats:
        out = np.empty((len(self), len(levels) + 1))
        asked = pointer(levels), len(levels), start, stop
        check(lib.sw_mix_trimmed(self._struct(), self._mixing, *asked, pointer(out)), "means")
        return out

    def _below(self, stops: Array) -> Floats:
        out = np.empty(len(self))
        lib.sw_mix_below(self._struct(), self._mixing, pointer(stops.astype(np.uint32), "uint32_t"), pointer(out))
        return out

    def around(self, y: Floats) -> Floats:
        """The two differ only where y equals a training target."""
        starts = self.ensemble.targets.y.searchsorted(y)
        stops = self.ensemble.targets.y.searchsorted(y, "right")
        out = np.tile(self._below(starts)[:, None], 2)
        tied = np.flatnonzero(starts < stops)
        out[tied, 1] = self.take(tied)._below(stops[tied])
        return out


@dataclass(frozen=True, eq=False)
class OutOfBag(Deferred):
    """Each training row's mixture of the `leaves` that it reaches in the trees that never saw it."""

    ensemble: Ensemble
    leaves: Leaves

    def __post_init__(self) -> None:
        require(type(self.ensemble) is Ensemble and type(self.leaves) is Leaves, "a forecast without trees")
        self.leaves.check([tree.partition for tree in self.ensemble.trees])

    @classmethod
    def on_grid(cls, ensemble: Ensemble, grid: Grid | None = None, workers: Workers | None = None) -> "OutOfBag":
        """Return them on a grid that has a bin for each of the ensemble's targets; by default the grid of those."""
        targets = ensemble.targets
        return cls(ensemble, Leaves.on_grid(ensemble, Grid.of(targets.y, targets.w) if grid is None else grid, workers))

    def __len__(self) -> int:
        return len(self.ensemble.targets.rows)

    def take(self, index: Index) -> Mixture:
        return Mixture(self.leaves, self.ensemble.out_of_bag(index), self.leaves.values.w is not None)
