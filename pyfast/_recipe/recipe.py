"""The recipe of AutoForestRegressor. `pyref/recipe.py` is its specification."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.blas import one_blas_thread
from .._base.findings import note
from .._base.native import Array, Floats
from .._base.workers import Workers
from .._data.table import Table, Targets
from .._data.training import Training
from .._trees.forest import shares
from .auto_fit import AutoFit
from .blend.assemble import assemble, with_caution
from .blend.blend import Blend
from .blend.scored import Scored
from .blend.weights import weigh
from .centres.centre import Method
from .centres.driver import METHODS
from .choices import Choices
from .later.outlook import LEAST_ROWS, LEAST_TIMES, Outlook, can_backtest, look_ahead
from .members.grow import further_members, grow_members
from .problem.features import Features
from .problem.peaks import tamed_unless_explained
from .problem.problem import Problem
from .problem.target import Target
from .stack.stack import stack_centres
from .stack.weights import weighted_sum


class Cooked(NamedTuple):
    blend: Blend
    choices: Choices
    importances: Floats


def cook(problem: Problem, methods: Sequence[Method], limits: tuple[float, float]) -> Cooked:
    """The forecast of rows like the training rows, or of new units."""
    stacked = stack_centres(problem, methods)
    if stacked is not None:
        problem = problem.learning(stacked.target)

    blind = problem.blind_to(np.flatnonzero(problem.signs))  # no forest can obey a constraint
    grown = grow_members(blind, stacked)
    scored = Scored.of(problem, grown)
    further = further_members(blind, scored.losses)
    grown |= further
    scored = scored.with_members(further)

    mix = weigh(scored, stacked)
    blend = assemble(grown, stacked, scored, mix, limits)
    blend = with_caution(blend, scored, mix)

    importances = weighted_sum((each.importances for each in grown.values()), np.array([*mix.weights.values()]))
    return Cooked(blend, Choices.of(stacked, scored, mix), shares(importances))


def _pose(training: Training, features: Features, signs: Array, seed: int, workers: Workers) -> Problem:
    true = Targets.of(training.y, training.w)
    table = Table.of(features.of(training.encoded), features.n_labels, true.rows).presorted(workers)
    signs = np.append(signs, np.zeros(len(table.x) - len(signs))).astype(np.intc)
    problem = Problem(table, Target(true, true.y), training.holdout(true), signs, seed, workers)
    return problem.learning(tamed_unless_explained(problem))


def _outlook(problem: Problem, training: Training) -> Outlook | None:
    time = training.time_feature
    if time is None:
        return None
    if can_backtest(problem.table.x[time, : problem.n]):
        return look_ahead(problem, time, training.series_feature)
    note(
        "short history",
        f"time_column, {training.schema.title(time)}, has too little history to back-test, which needs {LEAST_ROWS} "
        f"rows and {LEAST_TIMES} distinct times. Later rows are forecast as the latest are, with no trend, "
        "and may be too narrow. Fit on a longer history.",
    )
    return None


def fit_auto(
    training: Training, limits: tuple[float, float], signs: Array, given: Sequence[Method], seed: int, workers: Workers
) -> AutoFit:
    """`signs` has 1, −1 or 0 for each of the user's columns. The `given` centres come last, so that one which earns no
    weight changes nothing."""
    for_later_rows = training.time_feature is not None
    features = Features.learn(training.schema, training.weighing().encoded.x, np.flatnonzero(signs), for_later_rows)
    problem = _pose(training, features, signs, seed, workers)
    methods = [method for method in (*METHODS, *given) if method.obeys_signs or not problem.is_constrained]
    with one_blas_thread():
        outlook = _outlook(problem, training)
        if outlook is not None:  # the blend then serves only rows that fill gaps in the past
            methods = [method for method in methods if method.is_quick]
        blend, choices, importances = cook(problem, methods, limits)
    return AutoFit(training.schema, features, blend, choices, features.by_column(importances), outlook)
