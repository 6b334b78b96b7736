"""A tree's splits, apart from whatever fills its leaves."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.cached import cached_property
from .._base.native import NODE, Array, check, ffi, lib, pointer, struct
from .._base.stored import Stored, frozen, narrowed, require
from .._encoding.schema import Encoded

_FLAG_SHIFT = 28  # the bits of a node's test below this are its feature


def rows_struct(encoded: Encoded, rows: Array | None = None) -> tuple[Any, Array]:
    """An sw_rows, and the memory that must outlive it."""
    x = encoded.x
    if rows is None and x.dtype == np.float64 and x.flags.carray:  # the usual case in service, and so the quickest
        n, row_step = x.shape
        feature_step = 1
        cells = ffi.from_buffer("double[]", x)
        return ffi.new("sw_rows *", (cells, row_step, feature_step, n, ffi.NULL, encoded.complete)), x
    if x.dtype != np.float64 or not x.flags.aligned or min(x.strides) < 0:
        x = np.array(x, np.float64, order="C")
    given = struct(
        "sw_rows",
        x=ffi.cast("double *", x.__array_interface__["data"][0]),  # a block of a wide frame is read where it lies
        row_step=x.strides[0] // x.itemsize,
        feature_step=x.strides[1] // x.itemsize,
        n=len(x if rows is None else rows),
        rows=pointer(rows, "uint32_t"),
        complete=encoded.complete,
    )
    return given, x


def route(trees: Any, encoded: Encoded, rows: Array | None = None) -> Array:
    """The leaf of each row in each tree of a C array of trees."""
    given, _memory = rows_struct(encoded, rows)
    leaves = np.empty((given.n, len(trees)), np.uint32)
    lib.sw_route(trees, len(trees), given, pointer(leaves, "uint32_t"))
    return leaves


def leaf_nodes(count: int) -> Array:
    nodes = np.zeros(count, NODE)
    nodes["threshold"] = np.inf
    nodes["child"] = np.arange(count)
    return nodes


class Shape(NamedTuple):
    """Per node: its parent and depth, and the range of leaves under it, counted from the left."""

    parent: Array
    depth: Array
    first: Array
    stop: Array


@dataclass(frozen=True, eq=False)
class Partition(Stored):
    """Nodes as scorewood.h describes them. Split j made nodes 2j + 1 and 2j + 2."""

    nodes: Array
    categories: Array
    n_features: int

    def __post_init__(self) -> None:
        self._derive(nodes=frozen(self.nodes, NODE), categories=frozen(self.categories, np.uint32))
        check(lib.sw_check_tree(ffi.new("sw_tree *", self.struct()), self.n_features), "tree")

    def struct(self) -> dict[str, Any]:
        return {
            "n_nodes": len(self.nodes),
            "n_labels": len(self.categories),
            "nodes": pointer(self.nodes, "sw_node"),
            "labels": pointer(self.categories, "uint32_t"),
        }

    def _fields(self) -> dict[str, Any]:
        """Split j is of one of the nodes up to 2j, and mostly of a late one. Its lag is how far before that."""
        order = self.splits()
        splits = self.nodes[order]
        return {
            "lags": narrowed(2 * np.arange(len(order)) - order),
            "features": narrowed(splits["test"] & lib.SW_FEATURE_MASK),
            "flags": narrowed(splits["test"] >> _FLAG_SHIFT),
            "thresholds": splits["threshold"].copy(),
            "categories": narrowed(self.categories),
            "n_features": self.n_features,
        }

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        lags = frozen(fields["lags"], np.uint32)
        splits = 2 * np.arange(len(lags)) - lags
        features, flags = (frozen(fields[key], np.uint32, splits.shape) for key in ("features", "flags"))
        require((splits >= 0).all(), "a split comes before the root")
        nodes = leaf_nodes(2 * len(splits) + 1)
        nodes["child"][splits] = 2 * np.arange(len(splits)) + 1
        nodes["test"][splits] = features | flags << _FLAG_SHIFT
        nodes["threshold"][splits] = frozen(fields["thresholds"], np.float64, splits.shape)
        return cls(nodes, fields["categories"], fields["n_features"])

    @property
    def n_leaves(self) -> int:
        return len(self.nodes) // 2 + 1

    def is_leaf(self) -> Array:
        return np.asarray(self.nodes["child"] == np.arange(len(self.nodes)))

    def features(self) -> Array:
        return np.asarray(self.nodes["test"] & lib.SW_FEATURE_MASK)

    def missing_right(self) -> Array:
        return np.asarray(self.nodes["test"] & lib.SW_MISSING_RIGHT > 0)

    def unseen_right(self) -> Array:
        """At each categorical split, the side of the categories that it never saw."""
        return np.asarray(self.missing_right() ^ (self.nodes["test"] & lib.SW_UNSEEN_APART > 0))

    def splits(self) -> Array:
        """The split nodes, in the order they were split."""
        split = np.flatnonzero(~self.is_leaf())
        order = np.empty_like(split)
        order[self.nodes["child"][split] // 2] = split
        return order

    def first_splits(self, count: int) -> Array:
        """A mask of the nodes that were among the first `count` to be split."""
        return ~self.is_leaf() & (self.nodes["child"] < 2 * count)

    def listed_codes(self, node: int) -> list[int] | None:
        """At a categorical split, the codes that do not follow the unseen categories."""
        if not self.nodes["test"][node] & lib.SW_CATEGORICAL:
            return None
        at = int(self.nodes["threshold"][node])
        return list(map(int, self.categories[at + 1 : at + 1 + int(self.categories[at])]))

    @cached_property
    def shape(self) -> Shape:
        count = len(self.nodes)
        splits = self.splits().tolist()
        parent = [0] * count
        depth = [0] * count
        first = [0] * count
        width = [1] * count
        for j in reversed(range(len(splits))):
            width[splits[j]] = width[2 * j + 1] + width[2 * j + 2]
        for j, node in enumerate(splits):
            left, right = 2 * j + 1, 2 * j + 2
            parent[left] = parent[right] = node
            depth[left] = depth[right] = depth[node] + 1
            first[left], first[right] = first[node], first[node] + width[left]
        return Shape(np.array(parent), np.array(depth), np.array(first), np.add(first, width))

    def apply(self, encoded: Encoded, rows: Array | None = None) -> Array:
        return route(ffi.new("sw_tree[]", [self.struct()]), encoded, rows)[:, 0]

    def owners(self, keep: Array) -> Array:
        """For each leaf, counted from the left, the node that holds it once only the splits in `keep` remain."""
        parent, _, first, stop = self.shape
        reached = keep[parent]
        reached[0] = True
        leaves = np.flatnonzero(reached & ~keep)
        leaves = leaves[np.argsort(first[leaves])]
        return np.repeat(leaves, stop[leaves] - first[leaves])

    def subtree(self, keep: Array) -> tuple["Partition", Array, Array]:
        """The tree of the splits in `keep`, which holds the parent of each. Also returns each new node's old
        number, and each old leaf's new one."""
        splits = self.splits()
        kept = splits[keep[splits]]
        old = np.concatenate([[0], (self.nodes["child"][kept, None] + np.arange(2)).ravel()])
        new = np.zeros(len(self.nodes), np.uint32)
        new[old] = np.arange(len(old))
        nodes = leaf_nodes(len(old))
        nodes[new[kept]] = self.nodes[kept]
        nodes["child"][new[kept]] = 2 * np.arange(len(kept)) + 1
        return Partition(nodes, self.categories, self.n_features), old, new[self.owners(keep)[self.shape.first]]
