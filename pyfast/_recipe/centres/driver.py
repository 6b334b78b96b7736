"""The recipe's own centres, and the one driver that gives any centre its trials."""

from dataclasses import replace

import numpy as np

from ..._base.native import Floats
from ..problem.problem import Problem
from ..problem.trials import Trials
from .additive import ADDITIVE, MULTIPLICATIVE
from .boosting import BOOSTED
from .centre import Candidate, Method
from .chain import CHAINED
from .kernel import KERNEL
from .ridge import in_blocks

METHODS = (ADDITIVE, MULTIPLICATIVE, BOOSTED, KERNEL, CHAINED)
"""From the cheapest, so that a costly one has a rival to give up against."""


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

    # The centre has seen no row outside the trials, so those are simply predicted.
    encoded = problem.table.encoded()
    held_out = np.empty(len(encoded.x))
    held_out[trials.rows] = candidate.held_out
    unseen = np.delete(np.arange(len(held_out)), trials.rows)
    predicted = in_blocks(problem, unseen, lambda block: candidate.centre.predict(encoded.take(block)))
    held_out[unseen] = np.concatenate([[], *predicted])
    return replace(candidate, held_out=held_out) if np.isfinite(held_out).all() else None
