"""The leaves of some trees, apart from their splits and from the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._base.cached import cached_property
from .._base.checks import MAX_ROWS
from .._base.native import NONE, SPAN, Array, check, ffi, lib, pointer
from .._base.stored import frozen, narrowed, require
from .._base.workers import Workers
from .._data.table import Values
from .filled import Ensemble, Filled
from .grid import Grid
from .partition import Partition

_LOW_BITS = np.uint64(32)  # of a key that sorts members by their node, and then by their rank


def _in_order(nodes: Array, ranks: Array) -> Array:
    """Return the ranks node by node, ascending within each."""
    return np.sort(nodes.astype(np.uint64) << _LOW_BITS | ranks.astype(np.uint64)).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class Leaves(Filled):
    """Node k holds the next `sizes[k]` of the `members`, which are ranks among the `values`. A split holds none. Tree t
    numbers its nodes from `roots[t]`."""

    values: Values
    sizes: Array
    members: Array
    roots: Array
    _arrays: dict[str, Array] = field(init=False)

    def __post_init__(self) -> None:
        require(isinstance(self.values, Values), "leaves without values")
        sizes = frozen(self.sizes, np.uint32)
        members = frozen(self.members, np.uint32)
        roots = frozen(self.roots, np.int64)
        require(len(roots) and 0 <= roots.min() <= roots.max() < len(sizes), "a root outside the leaves")
        require(sizes.sum(dtype=np.int64) == len(members) <= 4 * MAX_ROWS, "leaves of other members")
        arrays = {
            "spans": np.empty(len(sizes), SPAN),
            "means": np.empty(len(sizes)),
            "ascending": np.empty(len(sizes), np.uint8),
            "cumulative": np.empty(0 if self.values.w is None else len(members)),
        }
        self._derive(sizes=sizes, members=members, roots=roots, _arrays=arrays)
        every_node = ffi.new("sw_tree *", self.struct(0) | {"n_nodes": len(sizes)})
        values = ffi.new("sw_targets *", self.values.struct())
        check(lib.sw_fill_lists(every_node, values, pointer(sizes, "uint32_t")), "leaves")

    @classmethod
    def on_grid(cls, ensemble: Ensemble, grid: Grid, workers: Workers | None = None) -> "Leaves":
        """The ensemble's leaves, with the points of their rows' cells. The grid has a cell for each of its targets."""
        weights = None
        if ensemble.targets.w is not None:
            grid, weights = grid.by_weight(ensemble.targets.w)
        pairs = np.column_stack([grid.points, np.ones(len(grid.points)) if weights is None else weights])
        distinct, rank_of = np.unique(pairs, axis=0, return_inverse=True)
        rank_of = rank_of.ravel()
        values = Values(distinct[:, 0], None if weights is None else distinct[:, 1])
        return cls.of(ensemble, values, lambda tree: rank_of[grid.places(tree)][grid.cell_of], workers)

    @classmethod
    def of(
        cls, ensemble: Ensemble, values: Values, ranks_in: Callable[[int], Array], workers: Workers | None = None
    ) -> "Leaves":
        """The ensemble's leaves. `ranks_in` gives, for a tree's number, the rank among `values` of each target."""

        def of_tree(number: int) -> tuple[Array, Array]:
            tree = ensemble.trees[number]
            nodes = tree.leaf_of[tree.members]
            sizes = np.bincount(nodes, minlength=len(tree.means)).astype(np.uint32)
            return sizes, _in_order(nodes, ranks_in(number)[tree.members])

        sizes, members = zip(*(workers or Workers(1)).map(of_tree, range(len(ensemble.trees)), brief=True), strict=True)
        return cls(values, np.concatenate(sizes), np.concatenate(members), np.cumsum([0, *map(len, sizes[:-1])]))

    @classmethod
    def reached(cls, filled: Filled, leaves: Array) -> tuple["Leaves", Array]:
        """Return only the leaves that some rows reach, with only their values; and those rows' leaves among them."""
        sizes = [np.zeros(1, np.uint32)]  # a node that holds nothing, to be every tree's root
        members = [np.empty(0, np.uint32)]
        renumbered = np.full_like(leaves, NONE)
        count = 1
        for t, own in enumerate(leaves.T):
            nodes, places = np.unique(own[own != NONE], return_inverse=True)
            renumbered[own != NONE, t] = count + places
            count += len(nodes)
            spans, ranks = filled.contents(t)
            starts, stops = (spans[end][nodes].astype(np.intp) for end in ("start", "stop"))
            owners = np.arange(len(nodes)).repeat(stops - starts)
            sizes.append((stops - starts).astype(np.uint32))
            members.append(
                _in_order(owners, ranks[np.arange(len(owners)) + (stops - sizes[-1].cumsum(dtype=np.intp))[owners]])
            )
        used, ranks = np.unique(np.concatenate(members), return_inverse=True)
        values = filled.targets
        kept = (
            Values(values.y[used], None if values.w is None else values.w[used])
            if len(used)
            else Values(np.zeros(1), None)
        )
        return cls(
            kept, np.concatenate(sizes), ranks.astype(np.uint32), np.zeros(leaves.shape[1], np.int64)
        ), renumbered

    def _fields(self) -> dict[str, Any]:
        """Neighbouring members are near each other, so each is stored as its step from the one before: twice a step up,
        or one less than twice a step down."""
        steps: Array = np.diff(self.members.astype(np.int64), prepend=0)
        folded = narrowed(steps << 1 ^ steps >> 63)
        return {"values": self.values, "sizes": narrowed(self.sizes), "steps": folded, "roots": self.roots}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        folded = frozen(fields.pop("steps"), np.uint32).astype(np.int64)
        return cls(members=np.cumsum(folded >> 1 ^ -(folded & 1)).astype(np.uint32), **fields)

    def check(self, partitions: Sequence[Partition]) -> None:
        """Refuse trees whose leaves these are not."""
        roots = np.cumsum([0, *(len(each.nodes) for each in partitions[:-1])])
        require(np.array_equal(self.roots, roots), "leaves of other trees")
        is_leaf = np.concatenate([each.is_leaf() for each in partitions])
        require(np.array_equal(self.sizes > 0, is_leaf), "an empty leaf")

    def struct(self, root: int) -> dict[str, Any]:
        """Return the fields of an sw_tree that say what its nodes hold."""
        return {
            "spans": pointer(self._arrays["spans"][root:], "sw_span"),
            "means": pointer(self._arrays["means"][root:]),
            "ascending": pointer(self._arrays["ascending"][root:], "uint8_t"),
            "members": pointer(self.members, "uint32_t"),
            "cumulative": pointer(None if self.values.w is None else self._arrays["cumulative"]),
        }

    @cached_property
    def structs(self) -> Any:
        return ffi.new("sw_tree[]", [*map(self.struct, self.roots.tolist())])

    @property
    def targets(self) -> Values:
        return self.values

    @cached_property
    def tallies(self) -> Array | None:
        """Only the pages that hold a large leaf's counts are ever written, and so take memory."""
        n_ranks = len(self.values.y)
        if lib.SW_TALLY_ROOM * int(self.sizes.max()) < n_ranks:
            return None
        tallies = np.zeros(lib.SW_TALLY_ROOM * len(self.members), np.float32)
        every_node = ffi.new("sw_tree *", self.struct(0) | {"n_nodes": len(self.sizes)})
        lib.sw_tally_lists(every_node, n_ranks, pointer(self.sizes, "uint32_t"), pointer(tallies, "float"))
        return tallies

    def contents(self, tree: int) -> tuple[Array, Array]:
        return self._arrays["spans"][self.roots[tree] :], self.members

    def holds(self, leaves: Array) -> bool:
        nodes = (leaves + self.roots)[leaves != NONE]
        return bool((nodes < len(self.sizes)).all() and self.sizes[nodes].all())
