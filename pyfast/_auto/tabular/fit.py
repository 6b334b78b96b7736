"""Fitting the tabular model. `pyref/auto/tabular/fit.py` is the specification."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ..._base.native import Floats
from ..._encoding.schema import Consulted
from ..._forecasts.blends import blended
from ..._forecasts.coverage import effective_count
from ..._forecasts.distributions import Distributions
from ..._forecasts.mixture import OutOfBag
from ..._trees.compact import Cells
from ..._trees.forest import shares
from ..._trees.grid import marginal_of
from ..adjust.adjustment import learn_adjustments
from ..adjust.probe import Probe
from ..adjust.recalibration import Recalibration
from ..adjust.small_sample import SmallSample
from ..adjust.support import Support
from ..adjust.tails import Tails
from ..adjust.unfamiliar import Unfamiliar
from ..choices import Choices
from ..learners.centre import Learner
from ..learners.given import Given
from ..learners.stack import Stacked, stack_centres
from ..learners.text import Reading, read_words
from ..model import Record
from ..problem.outliers import winsorised_unless_explained
from ..problem.problem import Problem
from ..problem.task import Task
from ..scoring.held_out import LOSS_WORDS, HeldOut
from ..scoring.weights import weighted_sum
from ..totals.rows import Errors, RowCopula
from .members import WORDS, Members
from .model import TabularModel, comparable_rows

FEW_ROWS = 30  # effective ones
_LUCK = 4  # of Laplace's log-likelihood, with two rows spent on the choices


def fit_tabular(task: Task, learners: Sequence[Learner], n_trees: int | None = None) -> TabularModel:
    """Return the model. No forest has more than `n_trees`, if that is given."""
    problem = replace(task.make_problem(), most_trees=n_trees)
    problem = problem.learning(winsorised_unless_explained(problem))
    texts = {feature: own.take(problem.target.true.rows) for feature, own in task.training.texts.items()}
    reading = read_words(problem, texts)
    stacked = stack_centres(problem, learners if reading is None else [*map(reading.before, learners)])
    stacked = None if stacked is None or _may_be_chance(stacked) else stacked
    problem = problem if stacked is None else problem.learning(stacked.target)
    unfamiliar, stacked = _unfamiliar(task, problem, stacked, reading)

    members = Members(task, problem, stacked)
    blend = _blend_of(members, {name: own.forecasts for name, own in members.scored.items()}, members.scored["fine"])

    support = Support.of(problem.y_by_unit, task.limits)
    adjustments, held_out = learn_adjustments(
        blend,
        unfamiliar,
        partial(SmallSample.learn, follows_median=not problem.is_constrained),
        support.learn,
        partial(Recalibration.learn, warns=n_trees is None),  # a few trees out of bag say little of all together
        partial(Tails.learn, support=support, is_constrained=problem.is_constrained, workers=problem.workers),
    )

    weights = np.array([*members.weights.values()])
    importances = weighted_sum((each.importances for each in members.grown.values()), weights)
    cells = Cells(problem.table.x)
    kept = {name: members.grown[name].kept(cells) for name in members.needed}
    return TabularModel(
        schema=task.training.schema,
        features=task.features,
        adjustments=adjustments,
        importances=task.features.by_column(shares(importances)),
        marginal=marginal_of(problem.target.true, problem.units),
        record=_record_of(members, {name: forecasts for name, (_, forecasts) in kept.items()}),
        members=tuple(member for member, _ in kept.values()),
        weights=np.array([members.weights[name] for name in kept]),
        plain=members.needed.index(members.plain),
        guide=members.needed.index(members.guide),
        copula=RowCopula.learn(held_out, Errors.of_scores, task, importances),
        choices=_choices_of(
            members, blend.loss, stacked, [reading.note(task.training.schema.title)] if reading else []
        ),
        texts=reading.words if reading else (),
    )


def _may_be_chance(stacked: Stacked) -> bool:
    """Return whether there are so few rows that one of the many centres which were tried may fit them by luck, and the
    stack gains no more than that on their mean: neither by their weights, nor when the light rows count too."""
    target = stacked.target
    errors = np.abs(target.y - [stacked.held_out[: target.n], np.full(target.n, target.mean)])

    def gains_little(w: Floats) -> bool:
        count, (own, constant) = effective_count(np.arange(target.n), w), errors @ w
        return bool(count <= 2 or own >= constant * np.exp(-_LUCK / (count - 2)))

    is_small = effective_count(np.arange(target.n), target.weights_of()) < FEW_ROWS
    return is_small and gains_little(target.weights_of()) and gains_little(np.ones(target.n))


def _blend_of(members: Members, forecasts: dict[str, Distributions], outcomes: HeldOut) -> HeldOut:
    """Return the record of the blend of these forecasts by the members."""
    average = blended([*forecasts.values()].__getitem__, [members.weights[name] for name in forecasts])
    return replace(outcomes, forecasts=average, guide=forecasts[members.guide])


def _unfamiliar(
    task: Task, problem: Problem, stacked: Stacked | None, reading: Reading | None
) -> tuple[Unfamiliar, Stacked | None]:
    """Return the adjustment, and the stack with the words' influence added to that of their features."""
    if stacked is None:
        return Unfamiliar.of(problem, np.zeros(problem.d)), None
    share = float(stacked.stack.weights[[not isinstance(centre, Given) for centre in stacked.stack.centres]].sum())
    of_texts, scores = (reading.influence(problem, share), reading.held_out) if reading else ({}, {})
    given: Consulted = {}
    given.update(stacked.by_centre.items())
    given.update(scores.items())
    probe = Probe(problem, stacked, given, task.features.proxies(problem.table.x.T[: problem.n]))
    unfamiliar = Unfamiliar.learn(probe, of_texts)
    of_words = [of_texts.get(feature, 0.0) for feature in range(problem.d)]
    return unfamiliar, stacked._replace(influence=np.hypot(stacked.influence, of_words))


def _record_of(members: Members, forecasts: dict[str, Distributions]) -> Record:
    """Return the record of every training row."""
    plain = cast(OutOfBag, forecasts[members.plain])
    held_out = _blend_of(members, forecasts, members.record_of(plain))
    comparable = comparable_rows([*forecasts.values()], [members.weights[name] for name in forecasts], plain)
    return Record(held_out, len(held_out), *comparable, held_out.rows)


def _choices_of(members: Members, blend_loss: float, stacked: Stacked | None, more: list[str]) -> Choices:
    scores = tuple((name, members.scored[name].loss, weight) for name, weight in members.weights.items())
    name, _, weight = max(scores, key=lambda score: score[2])
    notes = LOSS_WORDS, f"The blend is {weight:.0%} {WORDS[name]}.", *more
    if stacked is None:
        return Choices(scores, blend_loss, (), {}, notes)
    return Choices(scores, blend_loss, (("centre", stacked.target.loss.name, stacked.scores),), stacked.settings, notes)
