"""Fitted trees: partitions whose leaves are filled with training targets."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ._native import NONE, SPAN, Array, Floats, check, ffi, lib, pointer
from ._partition import Partition, route
from ._schema import Encoded
from ._stored import Stored, frozen, narrowed, require
from ._table import Targets


@dataclass(frozen=True, eq=False)
class Tree(Stored):
    """A filled partition. `leaf_of` and `uses` have an entry for each of `targets.rows`.

    A row's use is twice the number of its copies in its leaf, plus 1 if it helped to choose the splits.
    The other arrays are derived here, so they cannot disagree with these.
    """

    partition: Partition
    targets: Targets
    leaf_of: Array
    uses: Array
    spans: Array = field(init=False)
    means: Floats = field(init=False)
    members: Array = field(init=False)
    _cumulative: Floats | None = field(init=False)
    _ascending: Array = field(init=False)

    def __post_init__(self) -> None:
        count, n = len(self.partition.nodes), len(self.targets.y)
        leaf_of = frozen(self.leaf_of, np.uint32, self.targets.rows.shape)
        uses = frozen(self.uses, np.uint8, leaf_of.shape)
        require(leaf_of.max() < count, "a row lies outside its tree")
        copies = uses[:n] >> 1
        size = int(copies.sum(dtype=np.int64))
        self._derive(
            leaf_of=narrowed(leaf_of),
            uses=uses,
            spans=np.empty(count, SPAN),
            means=np.zeros(count),
            members=np.empty(size, np.uint32),
            _cumulative=None if self.targets.w is None else np.empty(size),
            _ascending=np.empty(count, np.uint8),
        )
        tree, targets = ffi.new("sw_tree *", self.struct()), ffi.new("sw_targets *", self.targets.struct())
        check(lib.sw_fill(tree, targets, pointer(leaf_of, "uint32_t"), pointer(copies, "uint8_t")), "leaves")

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


def every_row_used(targets: Targets, use: int = 3) -> Array:
    return (np.arange(len(targets.rows)) < len(targets.y)) * np.uint8(use)


@dataclass(frozen=True, eq=False)
class Ensemble(Stored):
    """Trees that share their targets."""

    trees: tuple[Tree, ...]
    structs: Any = field(init=False)

    def __post_init__(self) -> None:
        require(self.trees and all(type(tree) is Tree for tree in self.trees), "no trees")
        for tree in self.trees:
            require(
                tree.targets is self.targets and tree.partition.n_features == self.n_features,
                "trees of different tables",
            )
        self._derive(structs=ffi.new("sw_tree[]", [tree.struct() for tree in self.trees]))

    @property
    def targets(self) -> Targets:
        return self.trees[0].targets

    @property
    def n_features(self) -> int:
        return self.trees[0].partition.n_features

    @cached_property
    def singles(self) -> list["Ensemble"]:
        return [Ensemble((tree,)) for tree in self.trees]

    def apply(self, encoded: Encoded) -> Array:
        require(encoded.x.shape[1] == self.n_features, "trees do not match the columns")
        return route(self.structs, encoded)

    def out_of_bag(self, rows: Array | slice = slice(None)) -> Array:
        """The leaves of training rows, by their place in the user's table, in the trees that never saw them."""
        place = np.empty(len(self.targets.rows), np.intp)
        place[self.targets.rows] = np.arange(len(place))
        place = place[rows]
        leaves = np.empty((len(place), len(self.trees)), np.uint32)
        for t, tree in enumerate(self.trees):
            leaves[:, t] = np.where(tree.uses[place], np.uint32(NONE), tree.leaf_of[place])
        return leaves
