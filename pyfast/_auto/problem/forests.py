"""The settings in which the model grows forests."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._trees.filled import Ensemble
from ..._trees.forest import ForestTree, draw_and_grow, grow_trees, shares
from ..._trees.grow import Options
from ..._trees.losses import Loss
from .problem import LARGE_TABLE, Problem

SQUARED = Loss("squared_error")
CRPS = Loss("crps")
LEFT_OUT_CRPS = Loss("crps", leave_one_out=True)

_SMOOTH_LEAF = 10  # rows: about the fewest that show a spread
_MANY_FEATURES = 12  # with fewer, half would often hold none that matters


class ForestSettings(NamedTuple):
    """How each tree grows, the share of the rows that it draws, and how many trees there are."""

    options: Options
    share: float
    n_trees: int


def most_features(problem: Problem) -> int:
    """For a forest of small leaves. Among many, the best of half is nearly as good as the best of all."""
    return min(problem.d, max(_MANY_FEATURES, math.ceil(problem.d / 2)))


def fine(problem: Problem) -> ForestSettings:
    """Small leaves, whose random thresholds average to a smooth forecast."""
    options = Options(CRPS, max_features=most_features(problem), min_samples_leaf=problem.leaf(1), splitter="random")
    return ForestSettings(options, share=0.7, n_trees=100)


def sharp(problem: Problem) -> ForestSettings:
    """Small leaves with the best thresholds of all. Such trees cost more and differ less, so there are fewer."""
    options = replace(fine(problem).options, splitter="best", max_features=problem.d)
    return ForestSettings(options, share=0.6, n_trees=50)


def smooth(problem: Problem, leaf: int = _SMOOTH_LEAF) -> ForestSettings:
    """Large leaves, which split only where that helps rows that are left out. On a large table the rows that a tree
    draws grow only as the root of their number."""
    leaf = max(problem.leaf(leaf, least=2), problem.rows_worth(_SMOOTH_LEAF))
    options = Options(LEFT_OUT_CRPS, max_features=math.ceil(problem.d / 2), min_samples_leaf=leaf)
    return ForestSettings(options, share=0.5 * min(1, math.sqrt(LARGE_TABLE / problem.n)), n_trees=100)


class Growing:
    """A forest that can be given further trees."""

    def __init__(self, problem: Problem, name: str, forest_settings: ForestSettings) -> None:
        self.problem = problem
        self.name = name
        self.forest_settings = forest_settings
        self._trees = list[ForestTree]()

    def up_to(self, n_trees: int) -> tuple[Ensemble, Floats]:
        """The trees, and each feature's share of their gains."""
        problem = self.problem
        indices = range(len(self._trees), problem.n_trees(n_trees))
        problem.workers.stage(f"Growing {self.name}", len(indices), "tree")
        job = problem.job(self.name, self.forest_settings.options, self.forest_settings.share)
        is_ascending = (np.diff(job.y) >= 0).all()
        task = draw_and_grow if is_ascending else partial(draw_and_grow, own_y=job.y)
        self._trees += grow_trees(job, problem.target.true, indices, problem.workers, task)
        trees, importances = zip(*self._trees, strict=True)
        return Ensemble(trees), shares(np.sum(importances, axis=0))


def grow_ensemble(problem: Problem, name: str, forest_settings: ForestSettings) -> tuple[Ensemble, Floats]:
    return Growing(problem, name, forest_settings).up_to(forest_settings.n_trees)
