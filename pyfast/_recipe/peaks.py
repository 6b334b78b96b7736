"""A target is wild only if nothing explains it. A rare peak that a column explains is a target like any other."""

from dataclasses import replace

import numpy as np

from .._base.native import Floats
from .._data.table import Targets
from .._trees.wild import bulk
from .members import fine_options, grow_forest
from .problem import Problem

N_TREES = 40  # so that each row has about a dozen that never saw it
# Three quarters of a row's forecast must reach the peak. Two wild rows that are neighbours by chance fall short.
QUARTILES = np.array([[0.25, 0.75]])


def tamed_unless_explained(problem: Problem, targets: Targets) -> Floats:
    """The targets within the usual fences, but with each row's bulk stretched to take in its out-of-bag forecast.

    That comes from a forest without leave-one-out, which a wild target cannot stop. The result need not be ascending.
    """
    low, high = bulk(targets.y)
    width = high - low
    suspects = np.flatnonzero((targets.y < low - width) | (targets.y > high + width))
    if width <= 0 or not len(suspects):
        return targets.y
    untamed = replace(problem, y=targets.y)
    judge = grow_forest(untamed, targets, "peaks", fine_options(problem), share=0.7, n_trees=N_TREES).forest
    at_least, at_most = judge.out_of_bag(targets.rows[suspects]).ppf(QUARTILES).T
    lows = np.fmin(low, at_most)
    highs = np.fmax(high, at_least)
    y = targets.y.copy()
    y[suspects] = np.clip(y[suspects], lows - (highs - lows), highs + (highs - lows))
    return y
