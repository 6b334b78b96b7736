"""Stochastic gradient boosting of the squared error.

    F₀ = ȳ,  F_r = F_(r−1) + 0.12·T_r,

where the tree T_r is fitted to the residuals y − F_(r−1) of a subsample of the units. One model is fitted without each
fold, and all stop at the round with the least held-out error. The centre is their mean, so no further fit is needed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import ceil, inf, sqrt
from statistics import pstdev
from typing import NamedTuple

from ... import rng
from ...algebra import Vector
from ...forest import FilledTree
from ...grow import grow
from ...holdout import by_unit
from ...losses import Loss
from ...ranks import Number, exact, mean
from ...split import Options
from ...table import ALONE, Table
from ...tree import Tree, path
from ..problem.forests import as_shares
from ..problem.problem import Problem, Row
from .centre import Candidate, Incumbent

SQUARED = Loss("squared_error")


def node_values(
    filled: FilledTree, scale: Fraction, signs: Mapping[int, int] | None = None, most: Number = inf
) -> dict[int, Number]:
    """Each node's mean, up to `most`, times `scale`; and bounded so that the tree is monotone in each signed feature.

    Under a split on such a feature, the middle of the children's means bounds one side from above and the other
    from below, all the way down. Two rows that differ only in that feature part at such a split, or not at all.
    """
    tree = filled.tree
    table = filled.table
    bounds: dict[int, tuple[Number, Number]] = {0: (-inf, most)}

    def bounded(node: int, low: Number, high: Number) -> Number:
        rows = [row for row in filled.filling if node in filled.paths[row]]
        return max(low, min(mean(table.sample(rows)), high))

    for index, node in enumerate(tree):
        if node.split:
            low, high = bounds[index]
            middle = (bounded(node.left, low, high) + bounded(node.left + 1, low, high)) / 2
            sign = 0 if node.split.threshold == ALONE else (signs or {}).get(node.split.feature, 0)
            sides = {
                0: [(low, high), (low, high)],
                1: [(low, middle), (middle, high)],
                -1: [(middle, high), (low, middle)],
            }
            bounds[node.left], bounds[node.left + 1] = sides[sign]
    return {node: scale * bounded(node, *bounds[node]) for node in bounds}


class ValuedTree(NamedTuple):
    tree: Tree
    values: Mapping[int, Number]

    def predict(self, row: Row) -> float:
        return float(self.values[path(self.tree, row)[-1]])

    def gains(self) -> list[tuple[int, Number]]:
        """Return each split's feature and gain, unless a bound left its children one value, so that it did nothing."""
        return [
            (node.split.feature, node.gain)
            for node in self.tree
            if node.split and self.values[node.left] != self.values[node.left + 1]
        ]


def tree_sum(base: float, trees: Sequence[ValuedTree], factor: float, row: Row) -> float:
    return base + factor * sum(tree.predict(row) for tree in trees)


def rotation(problem: Problem) -> list[Options]:
    """Random thresholds are cheap and smooth; every fourth tree takes the best ones, which find sharp edges."""
    half = ceil(problem.d / 2)
    best = Options(SQUARED, max_features=half, min_samples_leaf=problem.leaf(5), max_leaf_nodes=16)
    drawn = Options(SQUARED, "random", max_features=max(half, 8), min_samples_leaf=problem.leaf(3), max_leaf_nodes=24)
    return [drawn, drawn, drawn, best]


class Booster:
    """One boosted model of the kept rows. `history[r]` is its prediction of every row after r rounds."""

    longest_step = inf
    share = 0.7  # of the units that a tree draws
    rate = Fraction(12, 100)

    def __init__(self, problem: Problem, kept: Sequence[int], seed: int, start: Vector) -> None:
        self.problem = problem
        self.kept = kept
        self.seed = seed
        self.trees: list[ValuedTree] = []
        self.history = [list(start)]

    def residuals(self) -> Table:
        return replace(self.problem.table, y=exact(self.problem.errors(self.history[-1])))

    def options(self) -> Options:
        return rotation(self.problem)[len(self.trees) % 4]

    def advance(self) -> None:
        """Add the rate times a tree of the residuals, grown on most of the units."""
        problem = self.problem
        stream = rng.word(self.seed, len(self.trees))
        number_of = {row: k for k, rows in enumerate(by_unit(problem.rows, problem.units)) for row in rows}
        drawn = [row for row in self.kept if rng.uniform(rng.word(stream, 0), number_of[row]) < self.share]
        drawn = drawn or list(self.kept)

        residuals = self.residuals()
        tree = grow(residuals, drawn, self.options(), rng.word(stream, 1), in_ensemble=True)
        filled = FilledTree(tree, residuals, drawn)
        valued = ValuedTree(tree, node_values(filled, self.rate, problem.signs, self.longest_step))
        self.trees.append(valued)
        self.history.append([old + valued.predict(x) for old, x in zip(self.history[-1], problem.table.X, strict=True)])


class MeanBooster(Booster):
    """A mean that goes on gaining has detail for larger trees, of which a third as many do as well. So every 70 rounds
    they get twice the leaves."""

    share = 0.85

    def options(self) -> Options:
        first = super().options()
        return replace(first, max_leaf_nodes=(first.max_leaf_nodes or 0) * 2 ** (len(self.trees) // 70))


class MonotoneBooster(Booster):
    def options(self) -> Options:
        """Only the best thresholds. A random cut often goes against its sign, and then bounds all under it."""
        return rotation(self.problem)[-1]


def should_stop(errors: Sequence[float], incumbent_error: float, problem: Problem) -> bool:
    """`errors` are the held-out ones, from before the first round. It stops if the last rounds have not gained a
    thousandth, or if after twice as many it has four times the incumbent's error."""
    rounds = len(errors) - 1
    patience = problem.effort.patience
    is_flat = rounds >= patience and min(errors) >= 0.999 * min(errors[:-patience])
    is_hopeless = rounds >= 2 * patience and min(errors) > 4 * incumbent_error
    return rounds >= problem.effort.most_rounds or is_flat or is_hopeless


class Boosted(NamedTuple):
    """As they were at the best round: the held-out predictions and all the trees. `shares` are of the gains."""

    rounds: int
    held_out: list[float]
    trees: list[ValuedTree]
    shares: list[float]


def run_together(
    problem: Problem,
    boosters: Sequence[Booster],
    name: str,
    loss: Callable[[Vector], float],
    incumbent_loss: float = inf,
) -> Boosted:
    """One model without each fold, all stopped at the same round."""
    folds = problem.folds(problem.rows, len(boosters))
    judge_of = {row: booster for booster, (_, held) in zip(boosters, folds, strict=True) for row in held}

    def held_out(rounds: int) -> list[float]:
        return [judge_of[row].history[rounds][row] for row in range(problem.n)]

    errors = [loss(held_out(0))]
    while not should_stop(errors, incumbent_loss, problem):
        for _ in range(10):
            for booster in boosters:
                booster.advance()
            errors.append(loss(held_out(len(errors))))
    rounds = problem.chooser.least(f"{name} rounds", range(len(errors)), errors.__getitem__)

    gains = [0.0] * problem.d
    for feature, gain in (each for booster in boosters for valued in booster.trees for each in valued.gains()):
        gains[feature] += gain
    trees = [tree for booster in boosters for tree in booster.trees[:rounds]]
    return Boosted(rounds, held_out(rounds), trees, as_shares(gains))


def boosted(problem: Problem, incumbent: Incumbent) -> Candidate:
    """The centre is the mean of the folds' models. A large table has three folds, which take half the time."""
    kind = MonotoneBooster if problem.signs else MeanBooster
    if not problem.signs:
        problem = replace(problem, effort=problem.effort._replace(most_rounds=problem.effort.most_rounds // 3))
    folds = problem.folds(problem.rows, 3 if problem.n > problem.effort.large_table else 5)
    base = problem.average(problem.y)
    seed = problem.stream("boosted")
    boosters = [kind(problem, kept, rng.word(seed, k), [base] * problem.n) for k, (kept, _) in enumerate(folds)]
    incumbent_error = inf if incumbent is None else problem.squared_error(incumbent)
    _, held_out, trees, shares = run_together(problem, boosters, "boosted", problem.squared_error, incumbent_error)
    influence = [sqrt(share) * pstdev(held_out) for share in shares]
    return Candidate(partial(tree_sum, base, trees, 1 / len(folds)), held_out, influence)
