"""Fitting the event model. `pyref/auto/events/fit.py` is the specification."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.native import Floats
from ..._trees.filled import Ensemble
from ..._trees.forest import shares
from ..._trees.grid import blurred, marginal_of
from ..adjust.support import confining
from ..adjust.unfamiliar import Unfamiliar
from ..choices import Choices
from ..learners.centre import Learner
from ..learners.scale import Scale
from ..model import Record
from ..problem.forests import SQUARED, ForestSettings, fine, grow_ensemble
from ..problem.problem import SCORED_ROWS, Problem
from ..problem.task import Task
from ..scoring.held_out import LOSS_WORDS, HeldOut
from ..totals.rows import Errors, RowCopula
from .caps import LIFT_KNOTS, Ceiling, find_cap, learn_lift, may_be_trials
from .classes import Classified, learn_classes
from .diagnostics import note_disproportion, note_what_the_total_rests_on
from .forms import Contest, Entrant, totals_by_class
from .frequency_severity import FrequencySeverity, fit_frequency_severity, is_rare, lattice_of
from .model import EventModel
from .sample import sample_of
from .successes import can_learn_share, uncapped

MOST_UNKNOWN = 4.0  # the variance of an unknown logarithm, at which a rate may well be 50 times what it seems
_COMPARABLE_ROWS = 20  # in a leaf of the forest that finds comparable rows
_COMPARABLE_LEAVES = 128
_COMPARABLE_TREES = 10  # no forecast rests on them, so a few will do


def fit_events(task: Task, learners: Sequence[Learner]) -> EventModel:
    """Return the model of targets of which none is negative, and some are positive. Limits are looked for only with
    an exposure; without one, the tabular model has found any cap."""
    has_exposure = task.training.exposure_feature is not None
    if has_exposure:
        cap = find_cap(task.take(np.flatnonzero(task.w * task.exposure)))
        task = replace(task, limits=(task.limits[0], min(task.limits[1], cap)))
    sample, rows = sample_of(task)
    problem = sample.make_problem()
    scored = problem.target.users_rows(problem.some_rows("scored", SCORED_ROWS))
    lattice = lattice_of(sample.y)
    support = confining(lattice, *task.limits)

    fitted = fit_frequency_severity(task, sample, rows, learners)
    contest = Contest.of(fitted, sample, scored, support)
    pooled = contest.winner()
    if has_exposure and (ceiling := Ceiling.learn(pooled.held_out, sample, lattice)):
        if may_be_trials(sample) and fitted.kind == "count" and can_learn_share(sample):
            fitted = fitted.as_successes(task, sample)
        else:
            support.append(ceiling)
        contest = Contest.of(fitted, sample, scored, support)
        pooled = contest.winner()
    has_ceiling = any(isinstance(each, Ceiling) for each in support)
    is_limited = has_ceiling or task.limits[1] < np.inf

    found = learn_classes(task, sample, rows, pooled.held_out, fitted.kind == "cost" or is_rare(sample))
    classes, winners = found.classes, [pooled]
    if classes is not None:
        fitted, classes = fitted.balanced_in(classes, found.class_of, task)
        contest = Contest.of(fitted, sample, scored, support)
        members = (np.flatnonzero(found.class_of[rows] == k) for k in range(len(classes.edges) + 1))
        winners = [contest.take(own).winner() for own in members]
    families = tuple(own.family for own in winners)
    rates = fitted.events * fitted.severities / np.where(task.exposure, task.exposure, 1)

    def record_of(lift: Scale) -> HeldOut:
        totals = totals_by_class(
            families, found.class_of, fitted.events, fitted.severities * lift.at(rates), task.exposure
        )
        return replace(HeldOut.of(task, totals), scales=task.exposure)

    def judged(lift: Scale) -> HeldOut:
        return contest.record(record_of(lift).forecasts.take(rows))

    lift = Scale()
    if is_limited and fitted.kind in ("count", "cost"):
        share = float(sample.w @ sample.y / (sample.w @ fitted.y[rows]))
        wanted, n_knots = (sample.y, LIFT_KNOTS) if has_ceiling else (share * rates[rows] * sample.exposure, 1)
        lift = learn_lift(judged, rates[rows], wanted, n_knots, problem.is_constrained)
    held_out = judged(lift) if is_limited or classes else pooled.held_out
    _diagnose(sample, fitted, is_limited)

    importances = shares(fitted.influence**2)
    unknown = min(float(fitted.influence @ fitted.influence), MOST_UNKNOWN)
    n_events, total = float(task.w @ fitted.events), float(task.w @ (fitted.events * fitted.severities))
    return EventModel(
        schema=task.training.schema,
        features=task.features,
        adjustments=(Unfamiliar.of_shares(problem, np.maximum(importances, shares(found.influence**2))), *support),
        importances=task.features.by_column(importances),
        marginal=marginal_of(problem.target.true, problem.units),
        record=Record(record_of(lift), len(task.y), (_comparable(problem, fitted),), np.ones(1), rows),
        exposure=task.training.exposure_feature,
        longest=float(blurred(np.sort(sample.exposure), np.array([len(rows) - 1]))[0]),
        frequency=fitted.per_exposure,
        severity=fitted.severity.rate,
        lift=lift,
        classes=classes,
        families=families,
        wide=contest.family_of(pooled.form.less_sure(np.expm1(unknown))),
        one_rate=(
            n_events / float(task.w @ task.exposure),
            total / n_events,
        ),
        copula=RowCopula.learn(held_out, Errors.of_events, sample, importances),
        choices=_choices_of(task, fitted, found, winners, held_out.loss),
    )


def _diagnose(sample: Task, fitted: FrequencySeverity, is_limited: bool) -> None:
    means = (fitted.events * fitted.severities)[fitted.sampled]
    note_what_the_total_rests_on(sample, means, fitted.sampled)
    is_proportional = uncapped(sample).all() if fitted.kind == "successes" else not is_limited
    if (feature := sample.training.exposure_feature) is not None and is_proportional:
        note_disproportion(sample, means, sample.training.schema.title(feature))


def _comparable(problem: Problem, fitted: FrequencySeverity) -> Ensemble:
    """Return a forest that splits on the rate that is forecast, and so finds comparable rows."""
    rates: Floats = fitted.frequency.held_out * fitted.severity.held_out
    learning = problem.learning(problem.target.learned_as(np.log(rates[problem.target.true.rows])))
    options = replace(fine(problem).options, loss=SQUARED, min_samples_leaf=problem.leaf(_COMPARABLE_ROWS))
    options = replace(options, max_leaf_nodes=_COMPARABLE_LEAVES)
    return grow_ensemble(learning, "comparable rows", ForestSettings(options, 0.5, _COMPARABLE_TREES))[0]


def _choices_of(
    task: Task, fitted: FrequencySeverity, found: Classified, winners: list[Entrant], loss: float
) -> Choices:
    named = {"frequency": fitted.frequency, "failure rate": fitted.failures, "severity": fitted.severity}
    rates = {what: rate for what, rate in named.items() if rate is not None}
    stacks = tuple((what, "deviance", rate.scores) for what, rate in rates.items() if rate.scores)
    settings = {f"{what} {name}": own for what, rate in rates.items() for name, own in rate.settings.items()}
    notes = [LOSS_WORDS, "The forecast is from a frequency–severity model, whose means add up to the training total."]
    if found.classes is not None:
        title = task.training.schema.title(int(task.features.by_column(found.influence**2).argmax()))
        notes.append(f"The rows fall into {len(winners)} classes of dispersion, mostly by {title}. In the widest:")
    notes.append(winners[-1].form.words())
    return Choices(
        (("events", loss, 1.0),), loss, stacks, settings | {"dispersion additive": found.settings}, tuple(notes)
    )
