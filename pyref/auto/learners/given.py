"""A user's own regressor as a centre. It is cross-fitted on the same folds as the others, and learns the true
targets."""

from collections.abc import Callable
from dataclasses import replace
from math import sqrt
from statistics import pstdev

from ...split import Options
from ...table import Table
from ..problem.forests import ForestSettings, grow_ensemble, importances
from ..problem.problem import Problem, Row
from .boosting import SQUARED
from .centre import Candidate, Incumbent, Learner

Fit = Callable[[Table], Callable[[Row], float]]
"""From some rows with their true targets, to a model."""


def given(fit: Fit) -> Learner:
    """It is refitted without each fold. Nothing is known of how it uses the features, so a small forest of its
    predictions estimates their influence."""

    def learner(problem: Problem, incumbent: Incumbent) -> Candidate:
        def fit_rows(rows: list[int]) -> Callable[[Row], float]:
            return fit(replace(problem.table.take(rows), w=[problem.table.w[row] for row in rows]))

        held_out = [judge(row) for judge, row in zip(problem.fold_models(fit_rows), problem.table.X, strict=True)]
        forest_settings = ForestSettings(Options(SQUARED, min_samples_leaf=problem.leaf(5), max_leaf_nodes=32), 0.5, 10)
        imitation = grow_ensemble(problem.learning(held_out), problem.stream("imitation"), forest_settings)
        influence = [sqrt(share) * pstdev(held_out) for share in importances(imitation)]
        return Candidate(
            fit_rows(problem.rows), held_out, influence, is_users_own=True, altered=lambda row, _: held_out[row]
        )

    return learner
