"""Growing many trees, each from its own sample of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _rng
from ._grow import Grown, Options, Sample, grow
from ._model import Tree
from ._native import Array, Floats
from ._table import Table, Targets
from ._workers import Shipped, Workers

# Words of a tree's random stream.
_ROWS, _HONESTY, _GROWTH = range(3)


def growth_seed(seed: int, index: int = 0) -> int:
    return _rng.word(_rng.word(seed, index), _GROWTH)


@dataclass(frozen=True, eq=False)
class Job(Shipped):
    """All that a worker needs to grow any tree of a forest."""

    table: Table
    y: Floats
    w: Floats | None
    options: Options
    seed: int
    size: int
    bootstrap: bool = False
    honest: bool = False


class Member(NamedTuple):
    tree: Tree
    importances: Floats


def grow_member(job: Job, index: int, cancel: Array) -> tuple[Grown, Array]:
    """Tree `index`, and how it used each row."""
    stream = _rng.word(job.seed, index)
    counts = _rng.draw_rows(_rng.word(stream, _ROWS), len(job.y), job.size, job.bootstrap)
    rows = np.flatnonzero(counts > 0)
    uses = np.zeros(job.table.x.shape[1], np.uint8)
    uses[: len(counts)] = 2 * counts + (counts > 0)
    if job.honest and len(rows) > 1:
        filling, rows = _rng.deal(_rng.word(stream, _HONESTY), rows, [len(rows) // 2])
        uses[filling] -= 1
        uses[rows] = 1
    sample = Sample.of(rows, job.y, job.w)
    if job.bootstrap:
        sample = Sample(sample.rows, sample.y, counts[rows] * (1.0 if sample.w is None else sample.w))
    return grow(job.table, sample, job.options, growth_seed(job.seed, index), cancel), uses


def shares(gains: Floats) -> Floats:
    total = gains.sum()
    return np.asarray(gains / total) if total > 0 else gains.copy()


def importances(grown: Grown) -> Floats:
    """Each feature's share of one tree's total gain."""
    return shares(np.bincount(grown.partition.features(), grown.gains, grown.partition.n_features).astype(np.float64))


def grow_members(job: Job, targets: Targets, indices: range, workers: Workers) -> list[Member]:
    def fill(result: tuple[Grown, Array]) -> Member:
        grown, uses = result
        return Member(Tree(grown.partition, targets, grown.leaf_of, uses), importances(grown))

    members = []
    for member in workers.distribute(grow_member, job, indices, fill):
        members.append(member)
        workers.advance()
    return members
