"""Exact contributions to a quantity that is a mean over trees: a plain forest's mean, or its probabilities."""

import numpy as np

from .._base.native import Floats, check, ffi, lib, pointer
from .._base.workers import Workers
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble

_PAIRS_AT_ONCE = 2**16  # of a row and a background row, between which Ctrl-C is seen


def _leaf_values(single: Ensemble, above: float | None) -> Floats:
    tree = single.trees[0]
    if above is None:
        return tree.means - float(tree.means[0])  # a constant contributes nothing, and would cost digits
    nodes = np.arange(len(tree.means), dtype=np.uint32)[:, None]
    return 1 - Mixture(single, nodes).around(np.full(len(nodes), above))[:, 1]


def tree_contributions(
    ensemble: Ensemble, x: Floats, background: Floats, above: float | None, workers: Workers
) -> Floats:
    d = x.shape[1]
    background = np.ascontiguousarray(background)
    x = np.ascontiguousarray(x)
    values = [_leaf_values(single, above) for single in ensemble.singles]
    trees = [
        ffi.new("sw_tree *", tree.struct() | {"means": pointer(own)})
        for tree, own in zip(ensemble.trees, values, strict=True)
    ]
    out = np.zeros(x.shape)
    step = max(1, min(_PAIRS_AT_ONCE // len(background), -(-len(x) // workers.threads)))

    def add(start: int) -> int:
        rows = x[start : start + step]
        sums = out[start : start + step]
        for tree in trees:
            if workers.cancel[0]:
                break
            status = lib.sw_add_contributions(
                tree, d, pointer(rows), len(rows), pointer(background), len(background), pointer(sums)
            )
            check(status, "contributions")
        return len(rows)

    for count in workers.map(add, range(0, len(x), step)):
        workers.advance(count)
    return out / (len(trees) * len(background))
