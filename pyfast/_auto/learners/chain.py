"""The chained centre: forests, each fitted to the out-of-bag residuals of those before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base import rng
from ..._base.native import Array, Floats
from ..._trees import workspaces
from ..._trees.forest import Job, draw_and_grow, importances, shares
from ..._trees.grow import Options, Sample
from ..problem.folds import CrossValidation
from ..problem.forests import SQUARED, most_features
from ..problem.problem import Problem
from .centre import Candidate, Learner
from .tree_sum import TreeSum, ValuedTree

_N_TREES = 50  # in a stage; each row then has some fifteen that never saw it
_PILOT_SHARE = 1 / 4  # of those trees, which foretell the error of them all within a few hundredths
_MOST_STAGES = 5  # each costs as much as a small forest, to fit and to keep
_PROGRESS = 0.98  # what a stage must bring the squared error down to
_FAR_BEHIND = 1.25  # times an incumbent's squared error, after two stages


class _MeanTree(NamedTuple):
    tree: ValuedTree
    importances: Floats
    predicted: Floats
    seen: Array


def _mean_tree(job: Job, index: int, cancel: Array) -> _MeanTree:
    grown, _, seen = draw_and_grow(job, index, cancel)
    sample = Sample.of(np.flatnonzero(seen[: len(job.y)]), job.y, job.w)
    leaves = grown.leaf_of[sample.rows]
    weights = np.bincount(leaves, sample.w, len(grown.gains))
    sums = np.bincount(leaves, sample.y if sample.w is None else sample.w * sample.y, len(grown.gains))
    means = sums / np.where(weights, weights, 1)
    tree = ValuedTree(grown.partition.nodes, grown.partition.categories, means)
    return _MeanTree(tree, importances(grown), means[grown.leaf_of], seen)


class _Stage:
    """A forest of the job's targets, and the totals of each row's predictions by the trees that never saw it."""

    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem = problem
        self.job = job
        self.trees: list[ValuedTree] = []
        self.gains = np.zeros(problem.d)
        self.sums, self.squares, self.counts = np.zeros((3, problem.n))

    def grow_to(self, n_trees: int) -> None:
        problem = self.problem
        numbers = range(len(self.trees), n_trees)
        for grown in problem.workers.distribute(_mean_tree, self.job, numbers, lambda grown: grown):
            is_unseen = ~grown.seen[: problem.n]
            predicted = np.where(is_unseen, grown.predicted[: problem.n], 0)
            self.sums += predicted
            self.squares += predicted**2
            self.counts += is_unseen
            self.gains += grown.importances
            self.trees.append(grown.tree)
            problem.workers.advance()

    def out_of_bag(self) -> Floats:
        return np.asarray(self.sums / np.maximum(self.counts, 1))

    def _variances(self) -> Floats:
        return np.asarray((self.squares - self.sums * self.out_of_bag()) / np.maximum(self.counts - 1, 1))

    def is_hopeless(self) -> bool:
        """Whether it would do worse than no stage, even with the steadier means that the rest of its trees bring."""
        residuals = self.job.y[: self.problem.n]
        steadied = (1 - _PILOT_SHARE) * self._variances() / np.maximum(self.counts, 1)
        changes = (residuals - self.out_of_bag()) ** 2 - steadied - residuals**2
        return self.problem.target.average(np.where(self.counts > 1, changes, 0)) > 0


@workspaces.reused()
def chained(problem: Problem, cv: CrossValidation, incumbent: Floats | None) -> Candidate:
    """Stages are added for as long as each lowers the error by 2%, unless the chain is far behind `incumbent`. It needs
    no folds, since each row has trees that never saw its unit."""
    problem.workers.stage("Chaining forests", None, "tree")
    target = problem.target
    n_trees = problem.n_trees(_N_TREES)
    options = Options(SQUARED, max_features=most_features(problem), min_samples_leaf=problem.leaf(2), splitter="random")
    job = problem.job("chained", options, share=0.7)

    stages = list[_Stage]()
    held_out = np.full(problem.n, target.mean)
    gains = np.zeros(problem.d)
    for number in range(_MOST_STAGES):
        error = target.squared_error(held_out)
        if number >= 2 and incumbent is not None and error > _FAR_BEHIND * target.squared_error(incumbent):
            break
        stage = _Stage(problem, replace(job, y=target.errors(held_out), seed=rng.word(job.seed, number)))
        stage.grow_to(int(_PILOT_SHARE * n_trees))
        if stage.is_hopeless():
            break
        stage.grow_to(n_trees)
        lowered = target.squared_error(held_out + stage.out_of_bag())
        if not lowered < _PROGRESS * error:
            break
        stages.append(stage)
        held_out = held_out + stage.out_of_bag()
        gains += shares(stage.gains) * (error - lowered)

    centre = TreeSum.of(target.mean, [tree for stage in stages for tree in stage.trees], problem.d, 1 / n_trees)
    return Candidate(centre, held_out, np.sqrt(gains))


CHAINED = Learner("chained", chained, "chained forests, which follow fine local detail")
