"""The habits in which the recipe grows forests."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._trees.filled import Ensemble
from ..._trees.forest import draw_and_grow, grow_trees, shares
from ..._trees.grow import Options
from ..._trees.losses import Loss
from .problem import Problem

SQUARED = Loss("squared_error")
CRPS = Loss("crps")
LEFT_OUT_CRPS = Loss("crps", leave_one_out=True)

_SMOOTH_LEAF = 10  # rows: about the fewest that show a spread


class Habit(NamedTuple):
    """How each tree grows, the share of the rows that it draws, and how many trees there are."""

    options: Options
    share: float
    n_trees: int


def fine(problem: Problem) -> Habit:
    """Small leaves, whose random thresholds average to a smooth forecast."""
    options = Options(CRPS, max_features=problem.d, min_samples_leaf=problem.leaf(1), splitter="random")
    return Habit(options, share=0.7, n_trees=100)


def sharp(problem: Problem) -> Habit:
    """Small leaves with the best thresholds. Such trees cost more and differ less, so there are fewer."""
    return Habit(replace(fine(problem).options, splitter="best"), share=0.6, n_trees=50)


def smooth(problem: Problem) -> Habit:
    """Large leaves, which split only where that helps rows that are left out."""
    leaf = max(problem.leaf(_SMOOTH_LEAF, least=2), problem.rows_worth(_SMOOTH_LEAF))
    options = Options(LEFT_OUT_CRPS, max_features=math.ceil(problem.d / 2), min_samples_leaf=leaf)
    return Habit(options, share=0.5, n_trees=100)


def grow_ensemble(problem: Problem, name: str, habit: Habit) -> tuple[Ensemble, Floats]:
    """The trees, and each feature's share of their gains."""
    count = problem.n_trees(habit.n_trees)
    problem.workers.stage(f"Growing {name}", count, "tree")
    job = problem.job(name, habit.options, habit.share)
    is_ascending = (np.diff(job.y) >= 0).all()
    task = draw_and_grow if is_ascending else partial(draw_and_grow, own_y=job.y)
    trees, importances = zip(*grow_trees(job, problem.target.true, range(count), problem.workers, task), strict=True)
    return Ensemble(trees), shares(np.sum(importances, axis=0))
