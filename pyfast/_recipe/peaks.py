"""A target is wild only if nothing explains it. A rare peak that a column explains is a target like any other."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from .._base.native import Floats
from .._data.table import Targets
from .._trees.wild import bulk, tamed
from .members import grow_forest, sharp_options
from .problem import Problem

# A peak may have only three rows, so a tree takes most of the table. Each row still has a dozen that never saw it.
SHARE, N_TREES = 0.8, 60
# Three quarters of a row's forecast must reach the peak. Two wild rows that are neighbours by chance fall short.
QUARTILES = np.array([[0.25, 0.75]])


def tamed_unless_explained(problem: Problem, targets: Targets) -> Floats:
    """The targets within the usual fences, but with each row's bulk stretched to take in its out-of-bag forecast.

    That comes from a forest that splits only on what lies beyond the fences. The result need not be ascending.
    """
    excess = targets.y - tamed(targets.y)
    suspects = np.flatnonzero(excess)
    if not len(suspects):
        return targets.y
    # By rank, so that no wild target outweighs a peak; and from their number up, so that each stands out.
    ranks = np.zeros(problem.n)
    ranks[suspects] = np.sign(excess[suspects]) * (len(suspects) + rankdata(np.abs(excess[suspects]), "max"))
    # Leaves of one row even with units, since a peak may have a single row in each.
    options = replace(sharp_options(problem), min_samples_leaf=1)
    judge = grow_forest(replace(problem, y=ranks), targets, "peaks", options, SHARE, N_TREES).forest
    at_least, at_most = judge.out_of_bag(targets.rows[suspects]).ppf(QUARTILES).T
    low, high = bulk(targets.y)
    lows = np.fmin(low, at_most)
    highs = np.fmax(high, at_least)
    y = targets.y.copy()
    y[suspects] = np.clip(y[suspects], lows - (highs - lows), highs + (highs - lows))
    return y
