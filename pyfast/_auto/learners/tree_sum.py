"""A centre that is a sum of trees."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..._base.native import NODE, Array, Floats, check, ffi, lib, pointer, struct
from ..._base.stored import frozen, narrowed, require
from ..._encoding.schema import Encoded
from ..._trees.compact import Cells
from ..._trees.partition import rows_struct
from .centre import Centre


class ValuedTree(NamedTuple):
    """One tree, and a value for each of its nodes."""

    nodes: Array
    categories: Array
    values: Floats


def _ends(parts: Sequence[Array]) -> Array:
    return np.cumsum([len(part) for part in parts], dtype=np.int64)


def _own_numbers(ends: Array) -> Array:
    """Each node's number within its tree."""
    sizes = np.diff(ends, prepend=0)
    return np.asarray(np.arange(sizes.sum()) - np.repeat(ends - sizes, sizes))


@dataclass(frozen=True, eq=False)
class TreeSum(Centre):
    """`base` plus one value from each tree. The trees lie end to end, as in sw_packed."""

    base: float
    nodes: Array
    categories: Array
    values: Floats
    node_ends: Array
    category_ends: Array
    n_features: int
    _trees: Any = field(init=False)

    def __post_init__(self) -> None:
        nodes, categories = frozen(self.nodes, NODE), frozen(self.categories, np.uint32)
        values = frozen(self.values, np.float64, nodes.shape)
        node_ends = frozen(self.node_ends, np.int64)
        category_ends = frozen(self.category_ends, np.int64, node_ends.shape)
        for ends, items in (node_ends, nodes), (category_ends, categories):
            require((np.diff(ends, prepend=0, append=len(items)) >= 0).all(), "trees that overlap")
        packed = struct(
            "sw_packed",
            n_trees=len(node_ends),
            node_ends=pointer(node_ends, "int64_t"),
            label_ends=pointer(category_ends, "int64_t"),
            nodes=pointer(nodes, "sw_node"),
            labels=pointer(categories, "uint32_t"),
            values=pointer(values),
        )
        self._derive(nodes=nodes, categories=categories, values=values, _trees=ffi.new("sw_tree[]", len(node_ends)))
        check(lib.sw_unpack(packed, self.n_features, self._trees), "tree")

    @classmethod
    def of(cls, base: float, trees: Sequence[ValuedTree], n_features: int, factor: float = 1.0) -> "TreeSum":
        nodes = [tree.nodes for tree in trees]
        categories = [tree.categories for tree in trees]
        return cls(
            base=base,
            nodes=np.concatenate([np.empty(0, np.uint8), *(each.view(np.uint8) for each in nodes)]).view(NODE),
            categories=np.concatenate([np.empty(0, np.uint32), *categories]),
            values=factor * np.concatenate([[], *(tree.values for tree in trees)]),
            node_ends=_ends(nodes),
            category_ends=_ends(categories),
            n_features=n_features,
        )

    def _fields(self) -> dict[str, Any]:
        """A split needs no value, and a leaf no threshold, so one array holds both."""
        fields = super()._fields()
        is_leaf = self.nodes["child"] == _own_numbers(self.node_ends)
        del fields["nodes"], fields["values"]
        return fields | {
            "children": narrowed(self.nodes["child"].copy()),
            "tests": self.nodes["test"][~is_leaf],
            "numbers": np.where(is_leaf, self.values, self.nodes["threshold"]),
            "categories": narrowed(self.categories),
        }

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        children, tests, numbers = (fields.pop(key) for key in ("children", "tests", "numbers"))
        require(np.append(0, fields["node_ends"]).max() == len(children), "trees that overlap")
        is_leaf = children == _own_numbers(fields["node_ends"])
        nodes = np.zeros(len(children), NODE)
        nodes["child"] = children
        nodes["threshold"] = np.where(is_leaf, np.inf, numbers)
        nodes["test"][~is_leaf] = tests
        return cls(nodes=nodes, values=np.where(is_leaf, numbers, 0), **fields)

    def compacted(self, cells: Cells) -> Self:
        return replace(self, nodes=cells.shortened(self.nodes))

    def predict(self, encoded: Encoded) -> Floats:
        require(encoded.x.shape[1] == self.n_features, "trees do not match the columns")
        out = np.zeros(len(encoded.x))
        given, _memory = rows_struct(encoded)
        lib.sw_add_trees(self._trees, len(self._trees), given, pointer(out))
        return self.base + out
