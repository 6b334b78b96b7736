"""Fitted trees: partitions whose leaves are filled with training targets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._base.cached import cached_property
from .._base.native import NONE, SPAN, Array, Floats, check, ffi, lib, pointer
from .._base.stored import Stored, frozen, narrowed, require
from .._data.table import Targets, Values, sort_order
from .._encoding.schema import Encoded
from .partition import Partition, route


@dataclass(frozen=True, eq=False)
class Tree(Stored):
    """A filled partition. For each of `targets.rows`, it holds the row's leaf, its number of `copies` there, and
    whether the tree has `seen` it in any role. The other arrays are derived here, so they cannot disagree with these.
    """

    partition: Partition
    targets: Targets
    leaf_of: Array
    copies: Array
    seen: Array
    spans: Array = field(init=False)
    means: Floats = field(init=False)
    members: Array = field(init=False)
    _cumulative: Floats | None = field(init=False)
    _ascending: Array = field(init=False)

    def __post_init__(self) -> None:
        count = len(self.partition.nodes)
        leaf_of = frozen(self.leaf_of, np.uint32, self.targets.rows.shape)
        copies = frozen(self.copies, np.uint8, leaf_of.shape)
        require(leaf_of.max() < count, "a row lies outside its tree")
        size = int(copies[: len(self.targets.y)].sum(dtype=np.int64))
        self._derive(
            leaf_of=narrowed(leaf_of),
            copies=copies,
            seen=frozen(self.seen, bool, leaf_of.shape),
            spans=np.empty(count, SPAN),
            means=np.zeros(count),
            members=np.empty(size, np.uint32),
            _cumulative=None if self.targets.w is None else np.empty(size),
            _ascending=np.empty(count, np.uint8),
        )
        tree = ffi.new("sw_tree *", self.struct())
        targets = ffi.new("sw_targets *", self.targets.struct())
        check(lib.sw_fill(tree, targets, pointer(leaf_of, "uint32_t"), pointer(copies, "uint8_t")), "leaves")

    @classmethod
    def of_every_row(cls, partition: Partition, targets: Targets, leaf_of: Array) -> "Tree":
        """Filled once by each row that has any weight."""
        weighs = np.arange(len(targets.rows)) < len(targets.y)
        return cls(partition, targets, leaf_of, weighs.view(np.uint8), weighs)

    def over(self, partition: Partition) -> "Tree":
        """The same leaves, not filled again, under a partition that sends every training row to the same one."""
        tree = object.__new__(Tree)
        tree._derive(**vars(self) | {"partition": partition})
        return tree

    def _fields(self) -> dict[str, Any]:
        """Only honest trees and trees of whole units have seen more rows than they hold."""
        fields = super()._fields()
        return fields | {"seen": None} if np.array_equal(self.seen, self.copies > 0) else fields

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields | {"seen": fields["copies"] > 0} if fields["seen"] is None else fields)

    def struct(self) -> dict[str, Any]:
        return self.partition.struct() | {
            "spans": pointer(self.spans, "sw_span"),
            "means": pointer(self.means),
            "members": pointer(self.members, "uint32_t"),
            "cumulative": pointer(self._cumulative),
            "ascending": pointer(self._ascending, "uint8_t"),
        }

    def ranks(self, node: int) -> Array:
        """The y ranks that a node forecasts from, ascending."""
        return np.sort(self.members[self.spans["start"][node] : self.spans["stop"][node]])


class Filled(Stored, ABC):
    """Trees whose nodes hold ranks among one list of values, as C mixes them."""

    @property
    @abstractmethod
    def structs(self) -> Any:
        """An sw_tree for each."""

    @property
    @abstractmethod
    def targets(self) -> Values: ...

    @property
    def tallies(self) -> Array | None:
        """The large leaves as counts, which sw_tally_lists describes."""
        return None

    @cached_property
    def mixture_fields(self) -> dict[str, Any]:
        """Those of an sw_mixture that do not depend on its rows."""
        targets = ffi.new("sw_targets *", self.targets.struct())[0]
        return {"targets": targets, "n_trees": len(self.structs), "trees": self.structs}

    @abstractmethod
    def contents(self, tree: int) -> tuple[Array, Array]:
        """Return the spans of a tree's nodes, and the members that those index."""

    @abstractmethod
    def holds(self, leaves: Array) -> bool:
        """Return whether each of these nodes, with a column for each tree, has members or is NONE."""


@dataclass(frozen=True, eq=False)
class Ensemble(Filled):
    """Trees that share their targets."""

    trees: tuple[Tree, ...]

    def __post_init__(self) -> None:
        require(self.trees and all(type(tree) is Tree for tree in self.trees), "no trees")
        for tree in self.trees:
            require(
                tree.targets is self.targets and tree.partition.n_features == self.n_features,
                "trees of different tables",
            )

    @cached_property
    def structs(self) -> Any:
        return ffi.new("sw_tree[]", [tree.struct() for tree in self.trees])

    @property
    def targets(self) -> Targets:
        return self.trees[0].targets

    @property
    def n_features(self) -> int:
        return self.trees[0].partition.n_features

    def contents(self, tree: int) -> tuple[Array, Array]:
        return self.trees[tree].spans, self.trees[tree].members

    def holds(self, leaves: Array) -> bool:
        return bool(((leaves < [len(tree.means) for tree in self.trees]) | (leaves == NONE)).all())

    @cached_property
    def singles(self) -> list["Ensemble"]:
        return [Ensemble((tree,)) for tree in self.trees]

    def apply(self, encoded: Encoded) -> Array:
        require(encoded.x.shape[1] == self.n_features, "trees do not match the columns")
        return route(self.structs, encoded)

    def with_rows(self, wanted: str) -> "Ensemble":
        """Itself, for a method that must know which row of the user's table each target came from."""
        return self

    def out_of_bag(self, rows: Array | slice = slice(None)) -> Array:
        """The leaves of training rows, by their place in the user's table, in the trees that never saw them."""
        place = np.empty(len(self.targets.rows), np.intp)
        place[self.targets.rows] = np.arange(len(place))
        place = place[rows]
        leaves = np.empty((len(place), len(self.trees)), np.uint32)
        for t, tree in enumerate(self.trees):
            leaves[:, t] = np.where(tree.seen[place], np.uint32(NONE), tree.leaf_of[place])
        return leaves


@dataclass(frozen=True, eq=False)
class Sharded(Ensemble):
    """Trees of several shards of one table, mixed as one forest. Each tree holds only its own shard's rows; here its
    members are renumbered into one list of all the targets, which keeps them in order."""

    _targets: Targets = field(init=False)
    _members: list[Array] = field(init=False)

    def __post_init__(self) -> None:
        require(self.trees and all(type(tree) is Tree for tree in self.trees), "no trees")
        require(len({(tree.partition.n_features, tree.targets.w is None) for tree in self.trees}) == 1, "unlike shards")
        shards = list(dict.fromkeys(tree.targets for tree in self.trees))
        y = np.concatenate([shard.y for shard in shards])
        order = sort_order(y)
        ranks = np.empty(len(y), np.uint32)
        ranks[order] = np.arange(len(y))
        ranks_of = dict(zip(shards, np.split(ranks, np.cumsum([len(shard.y) for shard in shards])), strict=False))
        weights = [shard.w for shard in shards if shard.w is not None]
        members = [ranks_of[tree.targets][tree.members] for tree in self.trees]
        structs = [
            tree.struct() | {"members": pointer(own, "uint32_t")} for tree, own in zip(self.trees, members, strict=True)
        ]
        targets = Targets(y[order], np.concatenate(weights)[order] if weights else None, order)
        self._derive(_targets=targets, _members=members, structs=ffi.new("sw_tree[]", structs))

    @property
    def targets(self) -> Targets:
        return self._targets

    def contents(self, tree: int) -> tuple[Array, Array]:
        return self.trees[tree].spans, self._members[tree]

    def with_rows(self, wanted: str) -> Ensemble:
        raise ValueError(f"{wanted} needs the training rows' places, which a forest grown on Dask shards does not keep")
