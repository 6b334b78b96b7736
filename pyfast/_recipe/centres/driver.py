"""The recipe's own centres, and the one driver that gives any centre its trials."""

from dataclasses import replace

import numpy as np

from ..._base.native import Array, Floats
from ..problem.problem import Problem
from ..problem.trials import Trials
from .additive import ADDITIVE, MULTIPLICATIVE
from .boosting import BOOSTED
from .centre import Candidate, Method
from .chain import CHAINED
from .kernel import KERNEL

METHODS = (ADDITIVE, MULTIPLICATIVE, BOOSTED, KERNEL, CHAINED)
"""From the cheapest, so that a costly one has a rival to give up against."""


def _predict_rows(candidate: Candidate, problem: Problem, rows: Array) -> Floats:
    if candidate.predict_rows is not None:
        return candidate.predict_rows(rows)
    encoded = problem.table.encoded()
    return np.concatenate(list(problem.in_blocks(rows, lambda block: candidate.centre.predict(encoded.take(block)))))


def try_out(method: Method, problem: Problem, rival: Floats | None = None) -> Candidate | None:
    """The method's centre, with a held-out prediction for every row of the table. None if it gave up."""
    trials = Trials.of(problem, problem.some_rows("trials", method.most_rows))
    if not trials.can_judge:
        return None
    try:
        candidate = method.learn(problem, trials, rival)
    except np.linalg.LinAlgError:
        return None
    if candidate is None:
        return None

    held_out = np.empty(problem.table.shape[1])
    held_out[trials.rows] = candidate.held_out
    # The centre has seen no row outside the trials, so those are simply predicted.
    unseen = np.delete(np.arange(len(held_out)), trials.rows)
    if len(unseen):
        held_out[unseen] = _predict_rows(candidate, problem, unseen)
    return replace(candidate, held_out=held_out) if np.isfinite(held_out).all() else None
