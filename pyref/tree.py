"""A partition of the feature space, as a list of nodes. Split j makes nodes 2j + 1 and 2j + 2."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .ranks import Number
from .table import Cell, Split


@dataclass
class Node:
    """A leaf, until it has a split. Its children are then `left` and `left + 1`."""

    split: Split | None = None
    left: int = 0
    gain: Number = 0


Tree = list[Node]


def attach(tree: Tree, node: int, split: Split | None, gain: Number) -> int:
    """Split a leaf, and return its left child."""
    tree[node] = Node(split, len(tree), gain)
    tree += [Node(), Node()]
    return tree[node].left


def path(tree: Tree, row: Sequence[Cell]) -> list[int]:
    """The nodes that a row passes, from the root to its leaf."""
    nodes = [0]
    while split := tree[nodes[-1]].split:
        nodes.append(tree[nodes[-1]].left + split.goes_right(row))
    return nodes


def splits(tree: Tree) -> list[int]:
    """The split nodes, in the order they were split."""
    return sorted((index for index, node in enumerate(tree) if node.split), key=lambda index: tree[index].left)


def n_leaves(tree: Tree) -> int:
    return len(tree) // 2 + 1


def subtree(tree: Tree, keep: Collection[int]) -> Tree:
    """The tree of those splits in `keep` whose ancestors are all in it too."""
    result = [Node()]
    renumbered = {0: 0}
    for index in splits(tree):
        if index in keep and index in renumbered:
            node = tree[index]
            left = attach(result, renumbered[index], node.split, node.gain)
            renumbered |= {node.left: left, node.left + 1: left + 1}
    return result
