"""Making fitted trees small to store, without moving any training row."""

from dataclasses import replace

import numpy as np

from .._base.native import NODE, Array, Floats, lib
from .._base.workers import Workers
from .filled import Ensemble, Tree

_LOW_BITS = 2**32 - 1  # of a float64. What is left has six digits
_N_SLOTS = 2**22
_STRIDE = 2_654_435_761  # between the slots of neighbouring features


def _rounded_up(values: Floats) -> Floats:
    """Clearing the low bits moves a number towards zero, which is up for a negative one."""
    bits = values.view(np.int64)
    carried = np.where(bits > 0, bits + _LOW_BITS, bits)
    return (carried & ~_LOW_BITS).view(np.float64)


def _slots(rounded: Floats, features: Array | int) -> Array:
    """Hash each rounded number with its feature."""
    return ((rounded.view(np.int64) >> 32) + features * _STRIDE) & (_N_SLOTS - 1)


class Cells:
    """The training table, feature by feature."""

    def __init__(self, x: Floats) -> None:
        self._values = [np.append(np.unique(column[~np.isnan(column)]), np.inf) for column in x]
        self._is_taken = np.zeros(_N_SLOTS, bool)
        for feature, values in enumerate(self._values):
            self._is_taken[_slots(_rounded_up(values), feature)] = True

    def shortened(self, nodes: Array) -> Array:
        """The nodes, with each threshold rounded up to six digits, unless that would reach a training value. Such a
        value rounds to the same number, so only the few thresholds whose slot is taken are looked up."""
        out = nodes.view(np.uint8).copy().view(NODE)  # as bytes, since NumPy copies records field by field
        splits = np.flatnonzero(np.isfinite(nodes["threshold"]) & (nodes["test"] & lib.SW_CATEGORICAL == 0))
        features, thresholds = nodes["test"][splits].astype(np.int64) & lib.SW_FEATURE_MASK, nodes["threshold"][splits]
        rounded = _rounded_up(thresholds)
        doubtful = np.flatnonzero(self._is_taken[_slots(rounded, features)] | np.isinf(rounded))
        for feature in np.unique(features[doubtful]).tolist():
            values, own = self._values[feature], doubtful[features[doubtful] == feature]
            is_reached = rounded[own] >= values[values.searchsorted(thresholds[own], "right")]
            rounded[own[is_reached]] = thresholds[own[is_reached]]
        out["threshold"][splits] = rounded
        return out


def compacted(ensemble: Ensemble, cells: Cells, workers: Workers) -> Ensemble:
    def of_tree(tree: Tree) -> Tree:
        return tree.over(replace(tree.partition, nodes=cells.shortened(tree.partition.nodes)))

    return Ensemble(tuple(workers.map(of_tree, ensemble.trees, brief=True)))
