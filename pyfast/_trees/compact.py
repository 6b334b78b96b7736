"""Making fitted trees small to store, without moving any training row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.native import NODE, Array, Floats, lib
from .._base.stored import narrowed
from .filled import Ensemble

_LOW_BITS = 2**32 - 1  # of a float64. What is left has six digits


def _rounded_up(values: Floats) -> Floats:
    """Clearing the low bits moves a number towards zero, which is up for a negative one."""
    bits = values.view(np.int64)
    carried = np.where(bits > 0, bits + _LOW_BITS, bits)
    return (carried & ~_LOW_BITS).view(np.float64)


def _joined(nodes: list[Array]) -> Array:
    """A copy, made as bytes, since NumPy copies records field by field."""
    return np.concatenate([own.view(np.uint8) for own in nodes]).view(NODE)


def _by_feature(splits: Array, features: Array, n_features: int) -> list[Array]:
    order = narrowed(features).argsort(kind="stable")  # narrow numbers are sorted by radix
    ends = np.bincount(features, minlength=n_features).cumsum()
    return np.split(splits[order], ends[:-1])


class Cells(NamedTuple):
    """The training table, feature by feature."""

    x: Floats

    def shortened(self, nodes: Array) -> Array:
        """The nodes, with each threshold rounded up to six digits, unless that would reach a training value."""
        out = _joined([nodes])
        splits = np.flatnonzero(np.isfinite(nodes["threshold"]) & (nodes["test"] & lib.SW_CATEGORICAL == 0))
        features = nodes["test"][splits] & lib.SW_FEATURE_MASK
        for column, own in zip(self.x, _by_feature(splits, features, len(self.x)), strict=True):
            values = np.append(np.unique(column[~np.isnan(column)]), np.inf)
            thresholds = nodes["threshold"][own]
            rounded = _rounded_up(thresholds)
            is_clear = rounded < values[values.searchsorted(thresholds, "right")]
            out["threshold"][own] = np.where(is_clear, rounded, thresholds)
        return out


def compacted(ensemble: Ensemble, cells: Cells) -> Ensemble:
    nodes = [tree.partition.nodes for tree in ensemble.trees]
    shortened = np.split(cells.shortened(_joined(nodes)), np.cumsum([len(own) for own in nodes])[:-1])
    trees = tuple(
        tree.over(replace(tree.partition, nodes=own)) for tree, own in zip(ensemble.trees, shortened, strict=True)
    )
    return Ensemble(trees)
