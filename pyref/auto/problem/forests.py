"""The settings of the models' quantile regression forests, and the winsorising of outliers.

Each tree is grown by the CRPS on a subsample of whole units, drawn without replacement.

- The *fine* forest has leaves of one row and random thresholds, as extremely randomised trees do.
- The *sharp* forest has leaves of one row and the best thresholds.
- The *smooth* forest has leaves of ten rows or more, and splits only where that lowers the leave-one-out CRPS.

One huge target would decide every split and every regression. So those learn from targets that are clipped to the
*fences*, unless the features explain the excess. The *bulk* runs from the 0.5% to the 99.5% quantile, and the fences
lie one width of the bulk beyond it.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil, sqrt
from typing import NamedTuple

from ... import rng
from ...algebra import Matrix, Vector, columns_of
from ...forest import Forest, bulk, grow_member, winsorised
from ...losses import Loss
from ...split import Options
from .problem import Problem


class ForestSettings(NamedTuple):
    """How each tree grows, the share of the rows that it draws, and how many trees there are."""

    options: Options
    share: float
    n_trees: int


def most_features(problem: Problem) -> int:
    """For a forest of small leaves. Among many, the best of half is nearly as good as the best of all."""
    return min(problem.d, max(12, ceil(problem.d / 2)))


def fine(problem: Problem) -> ForestSettings:
    options = Options(Loss("crps"), "random", max_features=most_features(problem), min_samples_leaf=problem.leaf(1))
    return ForestSettings(options, 0.7, 100)


def sharp(problem: Problem) -> ForestSettings:
    return ForestSettings(replace(fine(problem).options, splitter="best", max_features=problem.d), 0.6, 50)


def smooth(problem: Problem, leaf: int = 10) -> ForestSettings:
    leaf = max(problem.leaf(leaf, least=2), problem.rows_worth(10))
    options = Options(Loss("crps", leave_one_out=True), max_features=ceil(problem.d / 2), min_samples_leaf=leaf)
    return ForestSettings(options, 0.5 * min(1, sqrt(problem.effort.large_table / problem.n)), 100)


def pilot(problem: Problem, forest_settings: ForestSettings) -> ForestSettings:
    """Return the settings with only 40 trees, which are enough to score a member. A small table keeps them all."""
    is_small = problem.n * max(1, problem.d / 40) <= problem.effort.small_table
    return forest_settings if is_small else forest_settings._replace(n_trees=40)


def grow_ensemble(problem: Problem, seed: int, forest_settings: ForestSettings) -> Forest:
    """Each tree draws whole units. Leaves are pooled, to honour uneven weights."""
    size = max(1, int(forest_settings.share * problem.n))
    n_trees = min(forest_settings.n_trees, problem.effort.most_trees) // problem.effort.one_tree_in
    streams = [rng.word(seed, index) for index in range(n_trees)]
    trees = [
        grow_member(
            problem.table, problem.rows, forest_settings.options, stream, size, units=problem.units, splitting=problem.y
        )
        for stream in streams
    ]
    return Forest(trees, "pooled")


def as_shares(values: Vector) -> list[float]:
    return [float(value / (sum(values) or 1)) for value in values]


def summed(vectors: Matrix) -> list[float]:
    return [float(sum(column)) for column in columns_of(vectors)]


def importances(forest: Forest) -> list[float]:
    return as_shares(summed([tree.importances() for tree in forest.members]))


def winsorised_unless_explained(problem: Problem) -> Sequence[Fraction]:
    """A target is an outlier only if nothing explains it. A forest splits on what lies beyond the fences, and so finds
    any column that marks such rows. Where three quarters of a row's out-of-bag forecast lie outside the bulk, the bulk
    is stretched that far for that row, and its fences with it."""
    true = problem.table.y
    excess = [y - clipped for y, clipped in zip(true, winsorised(problem.table).y, strict=True)]
    suspects = [row for row in problem.rows if excess[row]]
    if not suspects:
        return true
    ranks = [0] * problem.n
    for row in suspects:  # by rank, so that no outlying target outweighs a peak
        rank = len(suspects) + sum(abs(excess[other]) <= abs(excess[row]) for other in suspects)
        ranks[row] = rank if excess[row] > 0 else -rank
    forest_settings = ForestSettings(replace(sharp(problem).options, min_samples_leaf=1), 0.8, 60)
    judge = grow_ensemble(problem.learning(ranks), problem.stream("peaks"), forest_settings)

    found = list(true)
    for row in suspects:
        low, high = bulk(sorted(true))
        if unseen := judge.out_of_bag(row):
            low, high = min(low, unseen.ppf(0.75)), max(high, unseen.ppf(0.25))
        found[row] = max(low - (high - low), min(true[row], high + (high - low)))
    return found
