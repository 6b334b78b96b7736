"""Growing many trees, each from its own sample of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._base.workers import Shipped, Workers
from .._data.holdout import HoldOut
from .._data.table import Table, Targets
from .filled import Tree
from .grow import Grown, Options, Sample, grow

# Words of a tree's random stream.
_ROWS, _HONESTY, _GROWTH = range(3)


def growth_seed(seed: int, index: int = 0) -> int:
    return rng.word(rng.word(seed, index), _GROWTH)


@dataclass(frozen=True, eq=False)
class Job(Shipped):
    """All that a worker needs to grow any tree of a forest."""

    table: Table
    y: Floats
    w: Floats | None
    options: Options
    seed: int
    holdout: HoldOut
    size: int
    bootstrap: bool = False
    honest: bool = False


class Draw(NamedTuple):
    """A partition, and what its subsample did with each row of the table: as in `Tree`."""

    grown: Grown
    copies: Array
    seen: Array


class ForestTree(NamedTuple):
    tree: Tree
    importances: Floats


def draw_and_grow(job: Job, index: int, cancel: Array) -> Draw:
    """Tree `index` of a forest, before its leaves are filled."""
    stream = rng.word(job.seed, index)
    counts = job.holdout.draw(rng.word(stream, _ROWS), job.size, job.bootstrap)
    copies = np.zeros(job.table.x.shape[1], np.uint8)
    copies[: len(counts)] = counts
    seen = copies > 0
    rows = np.flatnonzero(seen[: len(job.y)])
    if job.honest and len(rows) > 1:
        rows = job.holdout.split(rng.word(stream, _HONESTY), rows, len(rows) // 2).kept
        copies[rows] = 0
    sample = Sample.of(rows, job.y, job.w)
    if job.bootstrap:
        sample = Sample(sample.rows, sample.y, counts[rows] * (1.0 if sample.w is None else sample.w))
    return Draw(grow(job.table, sample, job.options, growth_seed(job.seed, index), cancel), copies, seen)


def shares(gains: Floats) -> Floats:
    total = gains.sum()
    return np.asarray(gains / total) if total > 0 else gains.copy()


def importances(grown: Grown) -> Floats:
    """Each feature's share of one tree's total gain."""
    return shares(np.bincount(grown.partition.features(), grown.gains, grown.partition.n_features).astype(np.float64))


def grow_trees(job: Job, targets: Targets, indices: range, workers: Workers) -> list[ForestTree]:
    def fill(draw: Draw) -> ForestTree:
        tree = Tree(draw.grown.partition, targets, draw.grown.leaf_of, draw.copies, draw.seen)
        return ForestTree(tree, importances(draw.grown))

    trees = []
    for tree in workers.distribute(draw_and_grow, job, indices, fill):
        trees.append(tree)
        workers.advance()
    return trees
