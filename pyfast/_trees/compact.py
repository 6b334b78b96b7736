"""Making fitted trees small to store, without moving any training row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._base.native import NODE, Array, Floats, lib
from .._base.stored import Stored, frozen, narrowed, require
from .._data.schema import Encoded
from .._data.table import Targets
from .filled import Ensemble, Tree
from .partition import Partition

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


@dataclass(frozen=True, eq=False)
class Cells(Stored):
    """The training table, feature by feature, in the user's order of rows."""

    x: Floats

    def __post_init__(self) -> None:
        require(self.x.ndim == 2, "cells that are no table")
        self._derive(x=frozen(self.x, np.float64, self.x.shape))

    def leaves(self, partition: Partition, rows: Array) -> Array:
        require(self.x.shape == (partition.n_features, len(rows)), "cells of another table")
        return partition.apply(Encoded(self.x.T), rows)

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


@dataclass(frozen=True, eq=False)
class Routed(Ensemble):
    """Trees that are stored without the leaves of their training rows. Loading sends the rows down them again."""

    cells: Cells

    def _fields(self) -> dict[str, Any]:
        trees = [tree._fields() for tree in self.trees]
        of_each = {name: tuple(tree[name] for tree in trees) for name in ("partition", "copies", "seen")}
        return of_each | {"targets": self.targets, "cells": self.cells}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        targets, cells = fields["targets"], fields["cells"]
        require(type(targets) is Targets and type(cells) is Cells, "an unknown table")

        def filled(partition: Partition, copies: Array, seen: Array | None) -> Tree:
            return Tree(
                partition, targets, cells.leaves(partition, targets.rows), copies, copies > 0 if seen is None else seen
            )

        each = zip(fields["partition"], fields["copies"], fields["seen"], strict=True)
        return cls(tuple(filled(*own) for own in each), cells)


def compacted(ensemble: Ensemble, cells: Cells, keeps_cells: bool) -> Ensemble:
    nodes = [tree.partition.nodes for tree in ensemble.trees]
    shortened = np.split(cells.shortened(_joined(nodes)), np.cumsum([len(own) for own in nodes])[:-1])
    trees = tuple(
        tree.over(replace(tree.partition, nodes=own)) for tree, own in zip(ensemble.trees, shortened, strict=True)
    )
    return Routed(trees, cells) if keeps_cells else Ensemble(trees)
