"""Growing a partition: which leaf is split next, and when growth stops."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf
from typing import NamedTuple

from . import prune, rng
from .ranks import Number
from .split import TOLERANCE, Options, Search
from .table import Split, Table
from .tree import Node, Tree, attach, n_leaves


class _Pending(NamedTuple):
    node: int
    depth: int
    search: Search
    gain: Number
    split: Split


def may_split(options: Options, n_rows: int, depth: int) -> bool:
    deep_enough = options.max_depth is not None and depth >= options.max_depth
    return not deep_enough and n_rows >= max(options.min_samples_split, 2 * options.min_samples_leaf)


def grow(table: Table, rows: Sequence[int], options: Options, seed: int = 0, in_ensemble: bool = False) -> Tree:
    """Depth first, left before right; or with `max_leaf_nodes`, best first, so that the first 2K − 1 nodes are the
    K-leaf tree. The result is then pruned by `ccp_alpha`."""
    tree = [Node()]
    pending = list[_Pending]()
    weight = table.weight(rows)

    def consider(node: int, depth: int, search: Search) -> None:
        if may_split(options, len(search.rows), depth) and (found := search.best()):
            gain, split = found
            if gain + TOLERANCE * search.loss(search.rows) >= Fraction(options.min_impurity_decrease) * weight:
                pending.append(_Pending(node, depth, search, gain, split))

    consider(0, 0, Search(table, rows, options, seed, in_ensemble))
    while pending and n_leaves(tree) < (options.max_leaf_nodes or inf):
        chosen = pending[-1]
        if options.max_leaf_nodes:  # the largest gain; on a tie, the earliest node
            enough = max(leaf.gain for leaf in pending) * (1 - prune.TOLERANCE)
            chosen = min((leaf for leaf in pending if leaf.gain >= enough), key=lambda leaf: leaf.node)
        pending.remove(chosen)
        left = attach(tree, chosen.node, chosen.split, chosen.gain)
        sides = chosen.split.divide(table, chosen.search.rows)
        for side in (1, 0):
            child = replace(chosen.search, rows=sides[side], seed=rng.word(chosen.search.seed, side))
            consider(left + side, chosen.depth + 1, child)
    return prune.prune(tree, Fraction(options.ccp_alpha) * weight)
