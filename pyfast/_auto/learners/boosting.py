"""The boosted centre: gradient boosting once without each fold, all stopped at the same round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from threading import Lock
from typing import Any

import numpy as np

from ..._base import native, rng
from ..._base.native import Array, Floats, check, copy_out, ffi, lib, pointer, struct
from ..._base.workers import Workers
from ..._trees.forest import shares
from ..._trees.grow import Options, Sample
from ..problem.folds import CrossValidation
from ..problem.forests import SQUARED
from ..problem.problem import LARGE_TABLE, MANY_ROWS, TREE_ROWS, Problem
from .centre import Candidate, Learner, deviation
from .tree_sum import TreeSum, ValuedTree

MOST_ROUNDS = 600  # which bounds the time on a table that has no noise
PATIENCE = 40  # rounds: the held-out error wanders for about this long before a real gain shows
DOUBLES_AFTER = 70  # rounds, so that a mean's trees have three sizes
ROUNDS_AT_ONCE = 10  # in one call to C, between looks at the error

_SHARE_FOR_MEANS = 0.85  # of the units: with fewer rounds, less of each tree's noise is averaged away
_FOLDS_OF_LARGE = 3  # which take half the time of five
_PROGRESS = 0.999  # what `patience` rounds must bring the held-out error down to
_HOPELESS = 4  # times an incumbent's squared error, after twice the patience


@dataclass(frozen=True)
class Schedule:
    """How to boost. It stops once `patience` rounds have not lowered the held-out error by a thousandth."""

    rotation: tuple[Options, ...]  # the rounds take these in turn
    max_rounds: int
    patience: int
    rate: float = 0.12  # a lower one gains little, for as many more rounds
    share: float = 0.7  # of the units that a tree draws, so that the trees differ
    doubles_after: float = math.inf  # so many rounds, each time, the trees have twice the leaves

    @classmethod
    def of(cls, problem: Problem) -> "Schedule":
        """Random thresholds are cheap and smooth; every fourth tree takes the best ones, which find sharp edges.
        A random cut gains less, so its trees try more features and have more, and smaller, leaves."""
        half = math.ceil(problem.d / 2)
        best = Options(SQUARED, max_features=half, min_samples_leaf=problem.leaf(5), max_leaf_nodes=16)
        drawn = Options(
            SQUARED,
            max_features=max(half, min(problem.d, 8)),
            min_samples_leaf=problem.leaf(3),
            max_leaf_nodes=24,
            splitter="random",
        )
        if problem.n < MANY_ROWS:
            return cls((drawn, drawn, drawn, best), MOST_ROUNDS, PATIENCE)
        # Every round routes the whole table, so a large one takes fewer rounds of larger trees.
        best, drawn = (replace(options, max_leaf_nodes=255) for options in (best, drawn))
        return cls((drawn, drawn, drawn, best), 100, PATIENCE)

    def for_means(self, problem: Problem) -> "Schedule":
        """A mean that goes on gaining has detail for larger trees, of which a third as many do as well. A rate's events
        are too few for that, and a large table's trees are large from the start."""
        if problem.n >= MANY_ROWS:
            return self
        return replace(self, max_rounds=MOST_ROUNDS // 3, share=_SHARE_FOR_MEANS, doubles_after=DOUBLES_AFTER)

    def for_constraints(self) -> "Schedule":
        """Only the best thresholds. A random cut often goes against its sign, and then bounds all under it."""
        return replace(self, rotation=self.rotation[-1:])

    def options_after(self, rounds: int) -> list[Options]:
        factor = 2 ** int(rounds // self.doubles_after)
        return [replace(each, max_leaf_nodes=factor * (each.max_leaf_nodes or 0)) for each in self.rotation]


class Booster:
    """One boosted model of the `kept` rows, with its predictions for every row of the table."""

    _boost = lib.sw_boost

    def __init__(self, problem: Problem, kept: Sample, held: Sample, schedule: Schedule, seed: int) -> None:
        self.problem = problem
        self.kept = kept
        self.held = held
        self.schedule = schedule
        self.seed = seed
        self.predicted = np.zeros(problem.table.x.shape[1])
        self.gains = np.zeros(problem.d)
        self.trees: list[ValuedTree] = []
        self._units = problem.holdout.units_of(kept.rows).astype(np.uint32)

    def first_error(self) -> float:
        return self.held.squares

    def advance(self, cancel: Array, lanes: int = 1) -> Floats:
        """Add some trees, and return the summed error of the held rows after each."""
        problem = self.problem
        schedule = self.schedule
        table = problem.table.struct()
        rotation = [options.struct() for options in schedule.options_after(len(self.trees))]
        rotation_array = ffi.new("sw_options[]", [options[0] for options in rotation])
        booster = struct(
            "sw_booster",
            table=table,
            complete=problem.table.complete,
            kept=self.kept.struct(),
            held=self.held.struct(),
            units=pointer(self._units, "uint32_t"),
            rotation=rotation_array,
            n_options=len(rotation),
            share=min(schedule.share, TREE_ROWS / len(self.kept.rows)),
            rate=schedule.rate,
            signs=pointer(problem.signs, "int"),
            seed=self.seed,
        )
        errors = np.empty(ROUNDS_AT_ONCE)
        trees = ffi.new("sw_grown[]", ROUNDS_AT_ONCE)
        outputs = pointer(self.predicted), pointer(self.gains), pointer(errors), trees
        try:
            with native.host(cancel, lanes) as host:
                check(self._boost(booster, len(self.trees), ROUNDS_AT_ONCE, host, *outputs), "boosting")
            self.trees += map(_copied, trees)
        finally:
            for index in range(ROUNDS_AT_ONCE):
                lib.sw_grown_free(trees + index)
        return errors


def _copied(tree: Any) -> ValuedTree:
    """C leaves each node's value where its gain was."""
    return ValuedTree(
        nodes=copy_out(tree.nodes, tree.n_nodes, "sw_node"),
        categories=copy_out(tree.labels, tree.n_labels, "uint32_t"),
        values=copy_out(tree.gains, tree.n_nodes, "double"),
    )


def run_together(boosters: Sequence[Booster], workers: Workers, incumbent_error: float = math.inf) -> int:
    """Advance them all until the held-out error stops falling, and return the number of rounds at which it was least.
    `incumbent_error` is summed, as theirs is. Threads beyond one for each model work inside its trees."""
    schedule = boosters[0].schedule
    lanes = max(1, workers.threads // len(boosters))
    errors = [sum(booster.first_error() for booster in boosters)]
    turns = [(booster, Lock(), list[float]()) for booster in boosters]

    def goes_on(errors: list[float]) -> bool:
        if len(errors) > schedule.patience and min(errors) >= _PROGRESS * min(errors[: -schedule.patience]):
            return False
        is_hopeless = len(errors) > 2 * schedule.patience and min(errors) > _HOPELESS * incumbent_error
        return len(errors) <= schedule.max_rounds and not is_hopeless

    def advance(turn: "tuple[Booster, Lock, list[float]]") -> None:
        booster, lock, own = turn
        with lock:
            own += booster.advance(workers.cancel, lanes).tolist()

    while goes_on(errors):
        # The calls that would be made even if no error fell are queued at once, so that no thread waits between them.
        calls = next(k for k in count(1) if not goes_on(errors + [math.inf] * (k * ROUNDS_AT_ONCE)))
        for _ in workers.map(advance, turns * calls):
            workers.advance(ROUNDS_AT_ONCE)
        errors[1:] = np.sum([own for _, _, own in turns], axis=0).tolist()
    return int(np.argmin(errors))


def boost_folds(
    problem: Problem, cv: CrossValidation, boosters: Sequence[Booster], base: float, incumbent_error: float = math.inf
) -> Candidate:
    """Return `base` plus the mean of the folds' models, so that no further model of all the rows is needed."""
    rounds = run_together(boosters, problem.workers, incumbent_error)
    encoded = problem.table.encoded()

    def of_fold(number: int) -> Floats:
        trees = TreeSum.of(base, boosters[number].trees[:rounds], problem.d)
        return np.concatenate(
            [*problem.in_blocks(cv.folds[number].held, lambda rows: trees.predict(encoded.take(rows)))]
        )

    held_out = cv.gathered(map(of_fold, range(len(boosters))))
    every_tree = [tree for booster in boosters for tree in booster.trees[:rounds]]
    gains = np.sum([booster.gains for booster in boosters], axis=0)
    centre = TreeSum.of(base, every_tree, problem.d, 1 / len(boosters))
    return Candidate(centre, held_out, np.sqrt(shares(gains)) * deviation(held_out), {"rounds": rounds})


def boosted(problem: Problem, cv: CrossValidation, incumbent: Floats | None) -> Candidate:
    problem.workers.stage("Boosting", None, "tree")
    target = problem.target
    schedule = Schedule.of(problem)
    schedule = schedule.for_constraints() if problem.is_constrained else schedule.for_means(problem)
    cv = CrossValidation.of(problem, cv.rows, _FOLDS_OF_LARGE) if problem.n > LARGE_TABLE else cv
    y = target.y - target.mean
    boosters = []
    for number, (kept, held) in enumerate(cv.folds):
        seed = rng.word(problem.stream("boosted"), number)
        boosters.append(Booster(problem, Sample.of(kept, y, target.w), Sample.of(held, y, target.w), schedule, seed))
    incumbent_error = math.inf if incumbent is None else target.true.weight * target.squared_error(incumbent)
    return boost_folds(problem, cv, boosters, target.mean, incumbent_error)


BOOSTED = Learner("boosted", boosted, "boosted trees, for edges and interactions", obeys_signs=True)
