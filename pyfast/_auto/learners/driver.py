"""The model's own centres, and the one driver that gives any centre its folds."""

from dataclasses import replace

import numpy as np

from ..._base.native import Array, Floats
from ..problem.folds import CrossValidation
from ..problem.problem import Problem
from .additive import ADDITIVE, MULTIPLICATIVE
from .boosting import BOOSTED
from .centre import Candidate, Learner
from .chain import CHAINED
from .kernel import KERNEL, KERNEL_ON_ROWS

LEARNERS = (ADDITIVE, MULTIPLICATIVE, BOOSTED, CHAINED, KERNEL)
"""From the cheapest, so that a costly one has an incumbent to give up against."""

LEARNERS_ON_ROWS = tuple(KERNEL_ON_ROWS if learner is KERNEL else learner for learner in LEARNERS)
"""For a model that may keep its rows."""


def _predict_rows(candidate: Candidate, problem: Problem, rows: Array) -> Floats:
    if candidate.predict_rows is not None:
        return candidate.predict_rows(rows)
    encoded = problem.table.encoded()
    return np.concatenate(list(problem.in_blocks(rows, lambda block: candidate.centre.predict(encoded.take(block)))))


def cross_fit(learner: Learner, problem: Problem, incumbent: Floats | None = None) -> Candidate | None:
    """The method's centre, with a held-out prediction for every row of the table. None if it gave up."""
    cv = CrossValidation.of(problem, problem.some_rows("trials", learner.most_rows))
    if not cv.can_judge:
        return None
    try:
        candidate = learner.learn(problem, cv, incumbent)
    except np.linalg.LinAlgError:
        return None
    if candidate is None:
        return None

    held_out = np.empty(problem.table.shape[1])
    held_out[cv.rows] = candidate.held_out
    # The centre has seen no row outside the cross-validation, so those are simply predicted.
    unseen = np.delete(np.arange(len(held_out)), cv.rows)
    if len(unseen):
        held_out[unseen] = _predict_rows(candidate, problem, unseen)
    return replace(candidate, held_out=held_out) if np.isfinite(held_out).all() else None
