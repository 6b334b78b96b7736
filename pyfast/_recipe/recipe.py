"""The recipe for rows in no order, and for new units. `pyref/recipe.py` is its specification."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.blas import one_blas_thread
from .._base.native import Array, Floats
from .._base.workers import Workers
from .._data.training import Training
from .._trees.forest import shares
from .._trees.grid import marginal_of
from .auto_fit import AutoFit
from .blend.assemble import assemble, compacted, with_caution, with_tails
from .blend.blend import Blend
from .blend.scored import Scored
from .blend.weights import weigh
from .centres.centre import Method
from .choices import Choices
from .members.grow import finish_leading, further_members, grow_members
from .problem.features import Features
from .problem.peaks import tamed_unless_explained
from .problem.pose import pose
from .problem.problem import Problem
from .stack.stack import stack_centres
from .stack.weights import weighted_sum
from .totals.rows import RowCopula


class Cooked(NamedTuple):
    blend: Blend
    choices: Choices
    importances: Floats
    copula: RowCopula


def cook(problem: Problem, methods: Sequence[Method], limits: tuple[float, float]) -> Cooked:
    """The forecast of rows like the training rows, or of new units."""
    stacked = stack_centres(problem, methods)
    if stacked is not None:
        problem = problem.learning(stacked.target)

    blind = problem.blind_to(np.flatnonzero(problem.signs))  # no forest can obey a constraint
    grown = grow_members(blind, stacked)
    scored = Scored.of(problem, grown)
    further = further_members(blind, scored.losses, scored.deviation)
    grown |= further
    scored = scored.with_members(further)

    mix = weigh(scored, stacked)
    if finished := finish_leading(grown, mix.weights):
        grown |= finished
        scored = scored.with_members(finished)
        mix = weigh(scored, stacked)

    blend = assemble(grown, stacked, scored, mix, limits)
    blend = with_caution(blend, scored, mix)
    blend = with_tails(blend, scored, mix)

    importances = weighted_sum((each.importances for each in grown.values()), np.array([*mix.weights.values()]))
    copula = RowCopula.learn(scored, blend.support.confine(mix.quantiles), importances)
    return Cooked(compacted(blend, problem), Choices.of(stacked, scored, mix), shares(importances), copula)


def fit_auto(
    training: Training,
    features: Features,
    methods: Sequence[Method],
    limits: tuple[float, float],
    signs: Array,
    seed: int,
    workers: Workers,
) -> AutoFit:
    """`signs` has 1, −1 or 0 for each of the user's columns."""
    problem = pose(training, features, signs, seed, workers)
    problem = problem.learning(tamed_unless_explained(problem))
    allowed = [method for method in methods if method.obeys_signs or not problem.is_constrained]
    with one_blas_thread():
        blend, choices, importances, copula = cook(problem, allowed, limits)
    marginal = marginal_of(problem.target.true, problem.units)
    return AutoFit(training.schema, features, blend, choices, features.by_column(importances), copula, marginal)
