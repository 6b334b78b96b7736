"""Fitting the survival model. `pyref/auto/survival/fit.py` is the specification."""

from dataclasses import replace

import numpy as np

from ..._base.findings import note
from ..._base.native import Floats
from ..._data.life_table import LifeTable, with_full_risk_sets
from ..._data.table import rescaled
from ..._forecasts.curves import Baseline, Curves
from ..._forecasts.distributions import row_blocks
from ..._forecasts.mixture import OutOfBag
from ..._input.durations import Durations
from ..._trees.forest import shares
from ..choices import Choices
from ..events.rate import Learned
from ..events.sample import down_sampled
from ..learners.forest import Forest
from ..model import Record
from ..problem.forests import grow_ensemble, smooth
from ..problem.target import ABSOLUTE_ERROR, POISSON_DEVIANCE
from ..problem.task import Task
from ..scoring.held_out import HeldOut
from .aft import FittedAft, fit_aft
from .cox import baseline_steps, fit_cox
from .effects import learn_effects
from .model import SurvivalModel
from .on_grid import GriddedTimes, by_code, last_of
from .share import Shares, choose_shares

MOST_TIMES = 1000  # a step of a curve is then too small to see, and a row's cost does not grow with the table
FEW_EVENTS = 25  # among fewer, a column of noise can make some rows seem a hundred times as risky
_LONG_GAP = 0.1  # of the median time; in a shorter one an unseen end would hardly change a curve
LOSS_WORDS = (
    "The loss is the negative log-likelihood of what was seen, at up to ten times. The forest's is with a hundredth of "
    "Cox's model."
)


def fit_survival(task: Task, subjects: Durations) -> SurvivalModel:
    """Return the model of subjects of whom one with a weight has had an event."""
    w = _frequencies(task) * (subjects.entries < subjects.times)
    last = last_of(subjects.times[w > 0])
    _note_unwatched(subjects.take(np.flatnonzero(w)))
    subjects, end = _until_thin(subjects._replace(entries=with_full_risk_sets(subjects.entries, subjects.times, w)), w)
    table = LifeTable.of(subjects.times, subjects.has_ended, w, subjects.entries).coarser(MOST_TIMES)[0]
    if (count := int(table.has_ended.sum())) < FEW_EVENTS:
        note("few events", f"{subjects.event_title} is true in only {count} of the rows, so any curve may be far off.")
    coded = task.with_outcomes(table.event_codes.astype(np.float64), _learning_weights(table, task))
    problem = coded.make_problem(POISSON_DEVIANCE)
    target = problem.target
    ranked = target.users_rows(slice(problem.n))
    learned = replace(table.take(ranked), w=target.weights_of())

    cox = fit_cox(problem, learned)
    periods = learn_effects(problem, learned, cox.held_out[: problem.n])
    x, steady = problem.table.x.T, cox.held_out
    blocks = row_blocks(np.full(len(x), len(periods.ends)))
    ratios = np.vstack([periods.effects.hazard_ratios(x[block], steady[block]) for block in blocks])
    aft = fit_aft(problem, subjects.take(ranked), cox.scores)
    scores = problem.learning(target.learned_as(learned.log_rank_scores()))
    ensemble, gains = grow_ensemble(scores, "log-rank", smooth(scores))
    chosen = choose_shares(problem, learned, ensemble, periods, ratios[: problem.n], aft)
    used = aft if chosen.aft else None

    # What the model keeps is on a grid. A subject that was at risk at no event time may be so at a point of that.
    ratios = target.in_users_order(ratios)
    rows = np.flatnonzero(w)
    gridded = GriddedTimes.of(subjects.times[rows], table.has_ended[rows], w[rows], end, is_sharp=chosen.aft > 0.5)
    kept, owners = gridded.life_table(w[rows], subjects.entries[rows])
    period_of = periods.of(kept.times)
    steps = baseline_steps(kept, ratios[rows[owners]], period_of)
    baseline = Baseline(kept.times, steps, period_of, chosen.cox, end, subjects.in_seconds)
    trees = OutOfBag.on_grid(ensemble, gridded.grid._replace(cell_of=gridded.grid.cell_of[rows.searchsorted(ranked)]))
    entries = OutOfBag.on_grid(ensemble, gridded.of_entries(subjects.entries[ranked])) if kept.n_missed.any() else None

    curves = Curves.of(baseline, trees, ratios, entries)
    importances = chosen.weights["forest"] * gains + chosen.weights["Cox"] * shares(cox.influence**2)
    if used is not None:
        baseline = replace(baseline, residuals=used.residuals.at_least(gridded.gap / 4), aft_share=chosen.aft)
        curves = replace(curves, baseline=baseline, centres=target.in_users_order(used.stacked.held_out))
        importances += chosen.aft * shares(used.stacked.influence**2)
    held_out = HeldOut.of(task, curves)
    return SurvivalModel(
        schema=task.training.schema,
        features=task.features,
        adjustments=(),
        importances=task.features.by_column(shares(importances)),
        marginal=by_code(kept),
        record=Record(held_out, len(held_out), (ensemble,), np.ones(1), held_out.rows),
        baseline=baseline,
        hazard_ratio=cox.rate,
        effects=periods.effects,
        aft=used and used.kept(task.features.proxies(problem.table.x.T[: problem.n])),
        forest=Forest.of(trees),
        entries=None if entries is None else entries.leaves,
        last=max(last, end, float(kept.times[-1])),
        choices=_choices_of(cox, aft, chosen, _follow_up_in_words(table, baseline)),
    )


def _note_unwatched(subjects: Durations) -> None:
    """Warn of the longest stretch of time in which nobody was watched."""
    entries, exits = np.sort(subjects.entries), np.append(0, np.sort(subjects.times)[:-1])
    k = int((entries - exits).argmax())
    if entries[k] - exits[k] > _LONG_GAP * np.median(subjects.times):
        note(
            "unwatched",
            f"No row of y was watched from {exits[k]:g} to {entries[k]:g}{' seconds' * subjects.in_seconds}, so no "
            "end could be seen then. The curves count none, and after it they are right only for a subject who has "
            "lasted so long.",
        )


def _frequencies(task: Task) -> Floats:
    """Return the weights, of which the positive ones average at least 1."""
    w = task.w.copy()
    positive = rescaled(w[w > 0])
    w[w > 0] = 1 if positive is None else positive
    return w


def _until_thin(subjects: Durations, w: Floats) -> tuple[Durations, float]:
    """Return the subjects, censored at the last time at which enough are still at risk; and about that time."""
    thin = LifeTable.of(subjects.times, subjects.has_ended, w, subjects.entries).first_thin_time()
    before = subjects.times[(subjects.times < thin) & (w > 0)]
    times, entries = np.minimum([subjects.times, subjects.entries], before.max())
    has_ended = subjects.has_ended & (subjects.times == times)
    return subjects._replace(times=times, has_ended=has_ended, entries=entries), last_of(before)


def _learning_weights(table: LifeTable, task: Task) -> Floats:
    """Return weights that leave out the subjects who were never at risk, and down-sample the other censored ones."""
    rows = np.flatnonzero(table.w * table.was_at_risk)
    w = np.zeros(len(table.w))
    w[rows] = table.w[rows] * down_sampled(table.has_ended[rows], task.units[rows], task.seed)
    return w


def _follow_up_in_words(table: LifeTable, baseline: Baseline) -> str:
    until = f"{baseline.watched:g}{' seconds' if baseline.in_seconds else ''}"
    words = f"{table.ending.sum():,.0f} of {table.w.sum():,.0f} subjects had their event by {until}"
    if not baseline.is_open:
        return f"{words}, and none was seen to outlast that."
    return f"{words}, where the curves stop. Some {table.kaplan_meier()[-1]:.0%} outlast that, and lie at infinity."


def _choices_of(cox: Learned, aft: FittedAft | None, chosen: Shares, follow_up: str) -> Choices:
    members = tuple((name, loss, chosen.weights[name]) for name, loss in chosen.losses.items())
    stacks = [("hazard ratio", POISSON_DEVIANCE.name, cox.scores)]
    stacks += [("log time", ABSOLUTE_ERROR.name, aft.stacked.scores)] if aft and chosen.aft else []
    settings = cox.settings | (aft.settings if aft else {})
    return Choices(members, chosen.loss, tuple(stacks), settings, (LOSS_WORDS, follow_up))
