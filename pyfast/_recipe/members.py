"""The recipe of AutoForestRegressor: plain forests, forests around centres, and the weights that blend them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._base.workers import Workers
from .._data.holdout import RandomRows
from .._data.schema import Encoded
from .._data.table import Table, Targets
from .._forecasts.blends import Shifted
from .._forecasts.distributions import Distributions, Index, Mixture
from .._trees.filled import Ensemble
from .._trees.forest import Job, grow_trees, shares
from .._trees.grow import Options
from .._trees.losses import Loss, pinball_losses
from .centre import Centre
from .tree_centres import Schedule, Term, TreeCentre, boost, chain_forests

LEVELS = np.arange(1, 20)[None] / 20
BLEND_STEPS = 12

_TREE_ROWS = 50_000  # the most that one tree draws, which bounds time and memory on a large table
_MANY_ROWS = 200_000  # from here, fewer trees: each one holds a leaf number for every row
_SQUARED, _CRPS, _LEFT_OUT = Loss("squared_error"), Loss("crps"), Loss("crps", leave_one_out=True)


def _with_column(encoded: Encoded, column: Floats) -> Encoded:
    return Encoded(np.column_stack([encoded.x, column]), encoded.complete)


def _held_out(centres: Sequence[Centre], rows: Index = slice(None)) -> Floats:
    return np.asarray(np.mean([centre.held_out[rows] for centre in centres], axis=0))


@dataclass(frozen=True, eq=False)
class Member(Stored):
    """A forest of the targets or, if it has centres, of the residuals from their mean, which is then a last feature."""

    name: str
    ensemble: Ensemble
    importances: Floats
    centres: tuple[TreeCentre, ...] = ()

    def __post_init__(self) -> None:
        require(type(self.ensemble) is Ensemble, "a member without trees")
        require(all(type(centre) is TreeCentre for centre in self.centres), "an unknown centre")
        widths = {partition.n_features + 1 for centre in self.centres for partition in centre.partitions}
        require(widths <= {self.ensemble.n_features}, "a centre of other columns")

    def forecast(self, encoded: Encoded, limits: tuple[float, float], known: dict[Centre, Floats]) -> Distributions:
        """`known` keeps each centre's prediction of these rows for the other members."""
        if not self.centres:
            return Mixture(self.ensemble, self.ensemble.apply(encoded))
        require(encoded.x.shape[1] + 1 == self.ensemble.n_features, "trees do not match the columns")
        known.update({centre: centre.predict(encoded) for centre in self.centres if centre not in known})
        shift = np.mean([known[centre] for centre in self.centres], axis=0)
        return Shifted(Mixture(self.ensemble, self.ensemble.apply(_with_column(encoded, shift))), shift, *limits)

    def out_of_bag(self, rows: Index, limits: tuple[float, float]) -> Distributions:
        mixture = Mixture(self.ensemble, self.ensemble.out_of_bag(rows))
        return Shifted(mixture, _held_out(self.centres, rows), *limits) if self.centres else mixture


class Problem:
    """Grows the parts of one fit from one table."""

    def __init__(
        self, encoded: Encoded, n_labels: Array, y: Floats, w: Floats | None, seed: int, workers: Workers
    ) -> None:
        self.encoded, self.n_labels, self.y, self.w, self.seed, self.workers = encoded, n_labels, y, w, seed, workers
        self.targets = Targets.of(y, w)
        self.n, self.d = len(self.targets.y), len(n_labels)
        self.table = self.smooth(self.d).prepare(Table.of(encoded, n_labels, self.targets.rows), workers)
        self.base = float(self.targets.y[0] + np.average(self.targets.y - self.targets.y[0], weights=self.targets.w))

    def smooth(self, d: int) -> Options:
        return Options(_LEFT_OUT, math.ceil(d / 2), max(2, min(10, self.n // 20)))

    def _trees(self, count: int) -> int:
        return count if self.n < _MANY_ROWS else count // 2

    def _job(self, part: int, table: Table, y: Floats, w: Floats | None, options: Options, share: float) -> Job:
        return Job(
            table,
            y,
            w,
            options,
            rng.word(self.seed, part),
            RandomRows(self.n),
            min(_TREE_ROWS, max(1, int(share * self.n))),
        )

    def _forest(self, name: str, job: Job, targets: Targets, count: int, *centres: Centre) -> Member:
        self.workers.stage(f"Growing {name}", self._trees(count), "tree")
        trees, importances = zip(*grow_trees(job, targets, range(self._trees(count)), self.workers), strict=True)
        return Member(name, Ensemble(trees), shares(np.sum(importances, axis=0)), centres)

    def plain(self, name: str, part: int, options: Options, share: float) -> Member:
        return self._forest(
            name, self._job(part, self.table, self.targets.y, self.targets.w, options, share), self.targets, 100
        )

    def _centre(self, terms: list[Term], by_rank: Floats) -> Centre:
        held_out = np.empty(len(by_rank))
        held_out[self.targets.rows] = self.base + by_rank
        return TreeCentre.of(self.base, terms, held_out)

    def chained(self) -> Centre:
        options = Options(_SQUARED, self.d, 2, splitter="random")
        job = self._job(2, self.table, self.targets.y - self.base, self.targets.w, options, 0.7)
        self.workers.stage("Chaining forests", None, "tree")
        return self._centre(*chain_forests(job, self._trees(60), 6, self.workers))

    def boosted(self) -> Centre:
        """Random thresholds are cheap and smooth; every fourth tree takes the best ones, which find sharp edges."""
        best = Options(_SQUARED, math.ceil(self.d / 2), max(1, min(5, self.n // 20)), max_leaf_nodes=16)
        drawn = Options(_SQUARED, self.d, min(3, best.min_samples_leaf), max_leaf_nodes=24, splitter="random")
        if self.n >= _MANY_ROWS:
            best, drawn = (replace(options, max_leaf_nodes=255) for options in (best, drawn))
        job = self._job(3, self.table, self.targets.y - self.base, self.targets.w, best, 0.7)
        schedule = Schedule((drawn, drawn, drawn, best), 0.12, min(5, self.n), 600 if self.n < _MANY_ROWS else 100, 40)
        self.workers.stage("Boosting", None, "tree")
        return self._centre(*boost(job, schedule, self.workers))

    def around(self, name: str, part: int, *centres: Centre, n_trees: int = 80) -> Member:
        shift, n_labels = _held_out(centres), np.append(self.n_labels, np.uint32(0))
        targets, options = Targets.of(self.y - shift, self.w), self.smooth(self.d + 1)
        table = options.prepare(Table.of(_with_column(self.encoded, shift), n_labels, targets.rows), self.workers)
        return self._forest(
            name, self._job(part, table, targets.y, targets.w, options, 0.5), targets, n_trees, *centres
        )


def grow_all(
    encoded: Encoded, n_labels: Array, y: Floats, w: Floats | None, seed: int, workers: Workers
) -> list[Member]:
    """The fine and the smooth forest, then the two that have centres."""
    problem = Problem(encoded, n_labels, y, w, seed, workers)
    members = [
        problem.plain("fine", 0, Options(_CRPS, problem.d, splitter="random"), 0.7),
        problem.plain("smooth", 1, problem.smooth(problem.d), 0.5),
    ]
    if problem.n > 1:
        boosted = problem.boosted()
        members += [problem.around("boosted", 5, boosted), problem.around("combined", 4, boosted, problem.chained())]
    return members


def pinball(quantiles: Floats, y: Floats, w: Floats | None) -> float:
    return float(np.average(pinball_losses(y, quantiles, LEVELS).mean(axis=1), weights=w))


def blend_counts(quantiles: list[Floats], y: Floats, w: Floats | None) -> Array:
    """Fill an average one place at a time, each with the member that then scores best; the first wins a near tie."""
    counts, total = np.zeros(len(quantiles), int), np.zeros_like(quantiles[0])
    for size in range(1, BLEND_STEPS + 1):
        scores = np.array([pinball((total + own) / size, y, w) for own in quantiles])
        best = int((scores <= scores.min() * (1 + 1e-9)).argmax())
        counts[best] += 1
        total += quantiles[best]
    return counts
