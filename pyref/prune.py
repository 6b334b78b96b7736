"""Choosing a subtree. A tree's loss is the root's less the gains of its splits, so only gains are needed."""

from fractions import Fraction

from .ranks import Number
from .tree import Tree, n_leaves, splits, subtree

TOLERANCE = Fraction(1, 10**9)
"""Gains and costs this close in ratio tie."""


def total_gain(tree: Tree) -> Number:
    return sum(node.gain for node in tree)


def prune(tree: Tree, leaf_cost: Number) -> Tree:
    """The smallest subtree that minimises loss + leaf_cost·leaves.

    Each split adds one leaf. It is worth its gain, less that cost, plus the worth of the splits kept below it.
    """
    worth: list[Number] = [0] * len(tree)
    for index in reversed(splits(tree)):
        node = tree[index]
        worth[index] = max(0, node.gain - leaf_cost * (1 + TOLERANCE) + worth[node.left] + worth[node.left + 1])
    return subtree(tree, {index for index, value in enumerate(worth) if value > 0})


def pruning_path(tree: Tree) -> list[tuple[Number, Tree]]:
    """Each leaf cost at which the best subtree changes, from 0 up, with that subtree.

    The next to go is the weakest link: the branch with the least gain per split.
    """
    steps: list[tuple[Number, Tree]] = [(0, tree)]
    while n_leaves(tree) > 1:
        gain = [node.gain for node in tree]
        count = [0] * len(tree)
        for index in reversed(splits(tree)):
            left = tree[index].left
            gain[index] += gain[left] + gain[left + 1]
            count[index] = 1 + count[left] + count[left + 1]
        cost = min(gain[index] / count[index] for index in splits(tree))
        tree = prune(tree, cost)
        steps.append((cost, tree))
    return steps


def best_subtree(tree: Tree, leaves: int) -> Tree:
    """The subtree with this many leaves, or all there are, that has the least loss.

    best[node][k] is the best use of k splits at or below a node: one for itself, and the rest shared between its
    children in whichever way gains most. The pruning path skips some sizes; this does not.
    """
    best: list[dict[int, tuple[Number, list[int]]]] = [{0: (0, [])} for _ in tree]
    for index in reversed(splits(tree)):
        node = tree[index]
        for a, (left_gain, left_kept) in best[node.left].items():
            for b, (right_gain, right_kept) in best[node.left + 1].items():
                k = 1 + a + b
                gain = node.gain + left_gain + right_gain
                if k < leaves and (k not in best[index] or gain > best[index][k][0]):
                    best[index][k] = gain, [index, *left_kept, *right_kept]
    return subtree(tree, set(best[0][max(best[0])][1]))
