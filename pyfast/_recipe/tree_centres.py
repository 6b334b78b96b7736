"""Centres: sums of squared-error trees, with a prediction for each training row that leaves out its own target."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base import rng
from .._base.native import Array, Floats, ffi, lib, pointer
from .._base.stored import frozen, require
from .._base.workers import Workers
from .._data.schema import Encoded
from .._trees.forest import Job, draw_and_grow
from .._trees.grow import Grown, Options, Sample, grow
from .._trees.partition import Partition, rows_struct
from .centre import Centre

Term = tuple[Partition, Floats]

_ROUNDS_AT_ONCE = 10


@dataclass(frozen=True, eq=False)
class TreeCentre(Centre):
    """`base` plus one value from each tree. `values` holds the nodes of one tree after another, and `held_out`
    the training rows in the user's order."""

    base: float
    partitions: tuple[Partition, ...]
    values: Floats
    held_out: Floats
    _structs: Any = field(init=False)

    def __post_init__(self) -> None:
        require(all(type(partition) is Partition for partition in self.partitions), "a centre without trees")
        starts = np.cumsum([0, *(len(partition.nodes) for partition in self.partitions)])
        values = frozen(self.values, np.float64, (starts[-1],))
        trees = [p.struct() | {"means": pointer(values[at:])} for p, at in zip(self.partitions, starts, strict=False)]
        self._derive(values=values, held_out=frozen(self.held_out, np.float64), _structs=ffi.new("sw_tree[]", trees))

    @classmethod
    def of(cls, base: float, terms: Sequence[Term], held_out: Floats) -> "TreeCentre":
        return cls(base, tuple(term[0] for term in terms), np.concatenate([[], *(term[1] for term in terms)]), held_out)

    def predict(self, encoded: Encoded) -> Floats:
        out, (given, _memory) = np.zeros(len(encoded.x)), rows_struct(encoded)
        lib.sw_add_trees(self._structs, len(self._structs), given, pointer(out))
        return self.base + out


def _leaf_means(grown: Grown, sample: Sample) -> Floats:
    leaves, count = grown.leaf_of[sample.rows], len(grown.gains)
    weights = np.bincount(leaves, sample.w, count)
    return np.bincount(leaves, sample.y if sample.w is None else sample.w * sample.y, count) / np.where(
        weights, weights, 1
    )


def _error(job: Job, predicted: Floats) -> float:
    return float(np.average((job.y - predicted[: len(job.y)]) ** 2, weights=job.w))


def _mean_tree(job: Job, index: int, cancel: Array) -> tuple[Partition, Floats, Array, Array]:
    grown, _, seen = draw_and_grow(job, index, cancel)
    return grown.partition, _leaf_means(grown, Sample.of(np.flatnonzero(seen), job.y, job.w)), grown.leaf_of, ~seen


def chain_forests(job: Job, n_trees: int, n_stages: int, workers: Workers) -> tuple[list[Term], Floats]:
    """Forests, each fitted to the out-of-bag residuals of those before, for as long as that lowers them by 1%."""
    terms, held_out = list[Term](), np.zeros(job.table.x.shape[1])
    for stage in range(n_stages):
        residual = replace(job, y=job.y - held_out[: len(job.y)], seed=rng.word(job.seed, stage))
        sums, counts, trees = np.zeros(len(held_out)), np.zeros(len(held_out)), []
        for partition, means, leaf_of, unseen in workers.distribute(_mean_tree, residual, range(n_trees), lambda r: r):
            sums += means[leaf_of] * unseen
            counts += unseen
            trees.append((partition, means / n_trees))
            workers.advance()
        better = held_out + sums / np.maximum(counts, 1)
        if not _error(job, better) < 0.99 * _error(job, held_out):
            break
        terms, held_out = terms + trees, better
    return terms, held_out


@dataclass(frozen=True)
class Schedule:
    """How to boost. It stops once `patience` rounds have not lowered the held-out error by a thousandth."""

    rotation: tuple[Options, ...]  # the rounds take these in turn
    rate: float
    n_folds: int
    max_rounds: int
    patience: int


class _Fold:
    """One boosted model, and its predictions for every row of the table."""

    def __init__(self, job: Job, held: Array, seed: int) -> None:
        self.job, self.held, self.seed = job, held, seed
        self.rows = np.delete(np.arange(len(job.y), dtype=np.uint32), held)
        self.predicted = np.zeros(job.table.x.shape[1])
        self.terms: list[Term] = []

    def step(self, schedule: Schedule, cancel: Array) -> float:
        """Add one tree, and return the summed squared error of the held-out rows."""
        job, stream = self.job, rng.word(self.seed, len(self.terms))
        drawn = rng.draw_rows(rng.word(stream, 0), len(self.rows), min(job.size, len(self.rows)))
        rows = self.rows[drawn.view(bool)]
        sample = Sample(rows, job.y[rows] - self.predicted[rows], None if job.w is None else job.w[rows])
        grown = grow(
            job.table, sample, schedule.rotation[len(self.terms) % len(schedule.rotation)], rng.word(stream, 1), cancel
        )
        values = schedule.rate * _leaf_means(grown, sample)
        self.terms.append((grown.partition, values))
        self.predicted += values[grown.leaf_of]
        errors = (job.y[self.held] - self.predicted[self.held]) ** 2
        return float((errors if job.w is None else errors * job.w[self.held]).sum())


def boost(job: Job, schedule: Schedule, workers: Workers) -> tuple[list[Term], Floats]:
    """Gradient boosting, once without each fold, all stopped at the round with the least held-out error."""
    n, count = len(job.y), schedule.n_folds
    parts = [fold.held for fold in job.holdout.folds(rng.word(job.seed, count), count)]
    folds = [_Fold(job, held, rng.word(job.seed, k)) for k, held in enumerate(parts)]
    errors = [float((job.y**2 if job.w is None else job.w * job.y**2).sum())]
    while len(errors) <= schedule.max_rounds and (
        len(errors) <= schedule.patience or min(errors) < 0.999 * min(errors[: -schedule.patience])
    ):
        steps = workers.map(lambda fold: [fold.step(schedule, workers.cancel) for _ in range(_ROUNDS_AT_ONCE)], folds)
        errors += np.sum(list(steps), axis=0).tolist()
        workers.advance(_ROUNDS_AT_ONCE * count)
    best, held_out = int(np.argmin(errors)), np.zeros(job.table.x.shape[1])
    for fold in folds:
        rows = np.append(fold.held, np.arange(n, len(held_out)))
        centre = TreeCentre.of(0.0, fold.terms[:best], np.empty(0))
        held_out[rows] += centre.predict(Encoded(job.table.x[:, rows].T, job.table.complete)) / np.where(
            rows < n, 1, count
        )
    return [(partition, values / count) for fold in folds for partition, values in fold.terms[:best]], held_out
