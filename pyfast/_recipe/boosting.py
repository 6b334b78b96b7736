"""The boosted centre: gradient boosting once without each fold, all stopped at the same round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import native, rng
from .._base.native import Array, Floats, check, copy_out, ffi, lib, pointer, struct
from .._base.workers import Workers
from .._data.schema import Encoded
from .._trees.forest import shares
from .._trees.grow import Options, Sample
from .centre import Candidate
from .problem import MANY_ROWS, N_FOLDS, SQUARED, TREE_ROWS, Problem
from .tree_sum import Term, TreeSum

ROUNDS_AT_ONCE = 10
_PROGRESS = 0.999  # what `patience` rounds must bring the held-out error down to
_HOPELESS = 4  # times a rival's squared error, after twice the patience
_AMBIGUITY_ROWS = 500


@dataclass(frozen=True)
class Schedule:
    """How to boost. It stops once `patience` rounds have not lowered the held-out error by a thousandth."""

    rotation: tuple[Options, ...]  # the rounds take these in turn
    rate: float = 0.12
    share: float = 0.7
    max_rounds: int = 600
    patience: int = 40

    @classmethod
    def of(cls, problem: Problem) -> "Schedule":
        """Random thresholds are cheap and smooth; every fourth tree takes the best ones, which find sharp edges."""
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
            return cls((drawn, drawn, drawn, best))
        best, drawn = (replace(options, max_leaf_nodes=255) for options in (best, drawn))
        return cls((drawn, drawn, drawn, best), max_rounds=100)


class Booster:
    """One boosted model of the `kept` rows, with its predictions for every row of the table."""

    def __init__(self, problem: Problem, kept: Sample, held: Sample, schedule: Schedule, seed: int) -> None:
        self.problem, self.kept, self.held, self.schedule, self.seed = problem, kept, held, schedule, seed
        self.predicted, self.gains = np.zeros(problem.table.x.shape[1]), np.zeros(problem.d)
        self.terms: list[Term] = []
        self._units = problem.holdout.units_of(kept.rows).astype(np.uint32)

    def advance(self, cancel: Array, lanes: int = 1) -> Floats:
        """Add some trees, and return the summed squared error of the held rows after each."""
        problem, schedule = self.problem, self.schedule
        table, rotation = problem.table.struct(), [options.struct() for options in schedule.rotation]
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
        errors, trees = np.empty(ROUNDS_AT_ONCE), ffi.new("sw_grown[]", ROUNDS_AT_ONCE)
        outputs = pointer(self.predicted), pointer(self.gains), pointer(errors), trees
        try:
            with native.host(cancel, lanes) as host:
                check(lib.sw_boost(booster, len(self.terms), ROUNDS_AT_ONCE, host, *outputs), "boosting")
            self.terms += map(_term, trees)
        finally:
            for index in range(ROUNDS_AT_ONCE):
                lib.sw_grown_free(trees + index)
        return errors


def _term(tree: Any) -> Term:
    nodes, values = copy_out(tree.nodes, tree.n_nodes, "sw_node"), copy_out(tree.gains, tree.n_nodes, "double")
    return Term(nodes, copy_out(tree.labels, tree.n_labels, "uint32_t"), values)


def run_together(boosters: Sequence[Booster], workers: Workers, rival: float = math.inf) -> int:
    """Advance them all until the held-out error stops falling, and return the number of rounds at which it was least.
    `rival` is the summed squared error of another centre. Threads beyond one for each model work inside its trees."""
    schedule, lanes = boosters[0].schedule, max(1, workers.threads // len(boosters))
    errors = [sum(booster.held.squares for booster in boosters)]
    while len(errors) <= schedule.max_rounds:
        if len(errors) > schedule.patience and min(errors) >= _PROGRESS * min(errors[: -schedule.patience]):
            break
        if len(errors) > 2 * schedule.patience and min(errors) > _HOPELESS * rival:
            break
        errors += np.sum(list(workers.map(lambda one: one.advance(workers.cancel, lanes), boosters)), axis=0).tolist()
        workers.advance(ROUNDS_AT_ONCE * len(boosters))
    return int(np.argmin(errors))


def boosted(problem: Problem, rival: Floats | None = None, schedule: Schedule | None = None) -> Candidate:
    """The mean of the folds' models. `rival` is the held-out prediction of the centres so far."""
    problem.workers.stage("Boosting", None, "tree")
    base, seed, schedule = problem.average(problem.y), problem.stream("boosted"), schedule or Schedule.of(problem)
    count, y, w = min(N_FOLDS, problem.holdout.n_units), problem.y - base, problem.w
    folds = problem.folds(np.arange(problem.n))
    boosters = [
        Booster(problem, Sample.of(fold.kept, y, w), Sample.of(fold.held, y, w), schedule, rng.word(seed, k))
        for k, fold in enumerate(folds)
    ]
    weight = problem.n if w is None else w.sum()
    rounds = run_together(
        boosters, problem.workers, math.inf if rival is None else weight * problem.squared_error(rival)
    )
    models = [TreeSum.of(base, booster.terms[:rounds], problem.d) for booster in boosters]
    centre = TreeSum.of(base, [term for one in boosters for term in one.terms[:rounds]], problem.d, 1 / count)

    encoded = problem.table.encoded()
    held_out = np.empty(len(encoded.x))
    held_out[problem.n :] = centre.predict(encoded.take(slice(problem.n, None)))
    for fold, predicted in zip(
        folds, problem.workers.map(lambda k: models[k].predict(encoded.take(folds[k].held)), range(count)), strict=True
    ):
        held_out[fold.held] = predicted
    influence = np.sqrt(shares(np.sum([booster.gains for booster in boosters], axis=0))) * held_out[: problem.n].std()
    return Candidate(
        centre,
        held_out,
        influence,
        _ambiguity(models, encoded.take(folds[0].held[:: len(folds[0].held) // _AMBIGUITY_ROWS + 1])),
    )


def _ambiguity(models: Sequence[TreeSum], held_by_first: Encoded) -> float:
    """A mean of models has the mean squared error of the models, less their variance. The other models all saw these
    rows, which draws them together, so this errs on the low side."""
    if len(models) < 3:
        return 0.0
    variance = np.var([model.predict(held_by_first) for model in models[1:]], axis=0, ddof=1).mean()
    return float(variance * (len(models) - 1) / len(models))
