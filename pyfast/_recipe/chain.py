"""The chained centre: forests, each fitted to the out-of-bag residuals of those before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._trees.forest import Job, draw_and_grow, importances, shares
from .._trees.grow import Options, Sample
from .centre import Candidate
from .problem import SQUARED, Problem
from .tree_sum import Term, TreeSum

_PROGRESS = 0.98  # what a stage must bring the squared error down to
_FAR_BEHIND = 1.25  # times a rival's squared error, after two stages


class _MeanTree(NamedTuple):
    term: Term
    importances: Floats
    predicted: Floats
    seen: Array


def _mean_tree(job: Job, index: int, cancel: Array) -> _MeanTree:
    grown, _, seen = draw_and_grow(job, index, cancel)
    sample = Sample.of(np.flatnonzero(seen[: len(job.y)]), job.y, job.w)
    leaves, count = grown.leaf_of[sample.rows], len(grown.gains)
    weights = np.bincount(leaves, sample.w, count)
    sums = np.bincount(leaves, sample.y if sample.w is None else sample.w * sample.y, count)
    means = sums / np.where(weights, weights, 1)
    return _MeanTree(
        Term(grown.partition.nodes, grown.partition.labels, means), importances(grown), means[grown.leaf_of], seen
    )


def chained(problem: Problem, rival: Floats | None = None, n_trees: int = 50, n_stages: int = 5) -> Candidate:
    """Stages are added for as long as each lowers the error by 2%, unless the chain is far behind `rival`."""
    workers, n_trees, n_rows = problem.workers, problem.n_trees(n_trees), problem.table.x.shape[1]
    workers.stage("Chaining forests", None, "tree")
    options = Options(SQUARED, max_features=problem.d, min_samples_leaf=problem.leaf(2), splitter="random")
    job, base = problem.job("chained", options, share=0.7), problem.average(problem.y)
    terms, held_out, gains, ambiguity = list[Term](), np.full(n_rows, base), np.zeros(problem.d), 0.0
    for stage in range(n_stages):
        error = problem.squared_error(held_out)
        if stage >= 2 and rival is not None and error > _FAR_BEHIND * problem.squared_error(rival):
            break
        residual = replace(job, y=job.y - held_out[: problem.n], seed=rng.word(job.seed, stage))
        (sums, squares, counts), own_gains, trees = np.zeros((3, n_rows)), np.zeros(problem.d), []
        for tree in workers.distribute(_mean_tree, residual, range(n_trees), lambda tree: tree):
            unseen = np.where(tree.seen, 0, tree.predicted)
            sums += unseen
            squares += unseen**2
            counts += ~tree.seen
            own_gains += tree.importances
            trees.append(tree.term)
            workers.advance()
        means = sums / np.maximum(counts, 1)
        if not problem.squared_error(held_out + means) < _PROGRESS * error:
            break
        terms, held_out = terms + trees, held_out + means
        gains += shares(own_gains) * (error - problem.squared_error(held_out))
        # An out-of-bag mean has only some of the trees. What it lacks, a later stage cannot see, so these add up.
        variances = (squares - sums * means) / np.maximum(counts - 1, 1)
        ambiguity += problem.average((variances * (1 / np.maximum(counts, 1) - 1 / n_trees))[: problem.n])
    centre = TreeSum.of(base, terms, problem.d, 1 / n_trees)
    held_out[problem.n :] = centre.predict(problem.table.encoded().take(slice(problem.n, None)))
    return Candidate(centre, held_out, np.sqrt(gains), ambiguity)
