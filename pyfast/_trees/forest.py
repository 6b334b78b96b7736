"""Growing many trees, each from its own sample of rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base import checks, rng
from .._base.native import Array, Floats
from .._base.workers import Shipped, Workers
from .._data.holdout import HoldOut
from .._data.table import Table, Targets, sort_order
from . import workspaces
from .filled import Tree
from .grow import Grown, Options, Sample, count_or_share, grow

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

    @classmethod
    def of(
        cls,
        given: Mapping[str, Any],
        table: Table,
        y: Floats,
        w: Floats | None,
        holdout: HoldOut,
        seed: int,
        workers: Workers,
    ) -> "Job":
        """Checks an estimator's parameters."""
        n = len(y)
        options = Options.of(given, len(y), table.shape[0])
        size = n if given["max_samples"] is None else count_or_share("max_samples", given["max_samples"], n, 1, n)
        bootstrap = checks.flag("bootstrap", given["bootstrap"])
        honest = checks.flag("honest", given["honest"])
        return cls(options.prepare(table, workers), y, w, options, seed, holdout, size, bootstrap, honest)

    @property
    def is_brief(self) -> bool:
        return self.options.is_brief(self.size, self.table.shape[0])


class Draw(NamedTuple):
    """A partition, and what its subsample did with each row of the table: as in `Tree`."""

    grown: Grown
    copies: Array
    seen: Array


class ForestTree(NamedTuple):
    tree: Tree
    importances: Floats


def draw_and_grow(job: Job, index: int, cancel: Array, own_y: Floats | None = None) -> Draw:
    """Tree `index` of a forest, before its leaves are filled. `own_y` replaces the job's targets, in any order."""
    stream = rng.word(job.seed, index)
    counts = job.holdout.draw(rng.word(stream, _ROWS), job.size, job.bootstrap)
    copies = np.zeros(job.table.shape[1], np.uint8)
    copies[: len(counts)] = counts
    seen = copies > 0
    rows = np.flatnonzero(seen[: len(job.y)])
    if job.honest and len(rows) > 1:
        halves = job.holdout.split(rng.word(stream, _HONESTY), rows, len(rows) // 2)
        if len(halves.held):
            rows = halves.kept
            copies[rows] = 0
    if own_y is not None:
        rows = rows[sort_order(own_y[rows])]
    sample = Sample.of(rows, job.y if own_y is None else own_y, job.w)
    if job.bootstrap:
        sample = Sample(sample.rows, sample.y, counts[rows] * (1.0 if sample.w is None else sample.w))
    grown = grow(job.table, sample, job.options, growth_seed(job.seed, index), cancel, in_ensemble=True)
    return Draw(grown, copies, seen)


def shares(gains: Floats) -> Floats:
    total = gains.sum()
    return np.asarray(gains / total) if total > 0 else gains.copy()


def importances(grown: Grown) -> Floats:
    """Each feature's share of one tree's total gain."""
    return shares(np.bincount(grown.partition.features(), grown.gains, grown.partition.n_features).astype(np.float64))


def grow_trees(
    job: Any,
    targets: Targets,
    indices: range,
    workers: Workers,
    task: Callable[[Any, int, Array], Draw] = draw_and_grow,
) -> list[ForestTree]:
    def fill(draw: Draw) -> ForestTree:
        tree = Tree(draw.grown.partition, targets, draw.grown.leaf_of, draw.copies, draw.seen)
        return ForestTree(tree, importances(draw.grown))

    trees = []
    with workspaces.reused():
        for tree in workers.distribute(task, job, indices, fill, brief=job.is_brief):
            trees.append(tree)
            workers.advance()
    return trees
