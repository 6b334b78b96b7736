"""Fitting the series model. `pyref/auto/series/fit.py` is the specification."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ..._base import rng
from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._base.stored import recorded
from ..._data.holdout import Fold
from ..adjust.adjustment import Step, learn_adjustments
from ..adjust.balance import Balance
from ..adjust.recalibration import Recalibration
from ..adjust.small_sample import SmallSample
from ..adjust.strata import STRATA, Stratified
from ..adjust.support import Support
from ..learners.additive import ADDITIVE
from ..learners.centre import Learner
from ..model import Model
from ..problem.task import Task
from ..scoring.held_out import HeldOut
from ..tabular.fit import fit_tabular
from ..tabular.model import TabularModel
from ..totals.series import TimeCopula
from .backtests import Backtests
from .covariates import windows_of
from .global_model import GlobalModel
from .members import fit_members
from .model import SeriesModel
from .panel import Panel
from .past import BASE_FORECASTS, pair_keys
from .state import State
from .summary import scores_by_horizon, warn_unless_it_beats_naive
from .table import LEAST_ROWS, LEAST_TIMES, History

# The fallback takes a few rows of each, within these limits.
_ROWS_PER_SERIES = 5
_FALLBACK_ROWS = 1000, 20_000
FALLBACK_TREES = 20
_SAMPLE_STREAM = 2**33 + 1  # no named stream has this word


def fit_series(task: Task, learners: Sequence[Learner], history: History | None) -> Model:
    """Return the series model; or the tabular one, with a warning, if there is too little to back-test."""
    if history is None or (backtests := _draw_backtests(task, history)) is None:
        return _fit_short_history(task, learners)

    support = find_support(history.panel, task.limits)
    learned, every_backtest, own, explained = fit_members(
        task, history, backtests, support, bool(_covariate_windows(task, history))
    )
    every_backtest = replace(every_backtest, strata=own.strata(every_backtest.steps_ahead))
    some = Backtests.scored(len(every_backtest))
    scored = every_backtest.take(some).tabulated()
    is_known = np.flatnonzero(~np.isnan(scored.quantiles[:, 0]))
    adjustments, held_out = learn_adjustments(scored.take(is_known), *_steps(support))
    naive = np.clip(own.values[some[is_known], BASE_FORECASTS.index("seasonal naive")], support.low, support.high)
    by_horizon = scores_by_horizon(held_out, naive, support)
    warn_unless_it_beats_naive(by_horizon)

    covariates = learned.members[-1].covariate_model
    rows = None if covariates is None else task.features_of(history.panel.rows)
    fallback, sampled = _fit_fallback(task, history)
    return SeriesModel(
        schema=task.training.schema,
        features=task.features,
        adjustments=adjustments,
        importances=importances_of(learned, task.features.by_column(explained), task.training.schema.column_of),
        marginal=fallback.marginal,
        record=replace(recorded(fallback.record), held_out=every_backtest, n_rows=len(task.y), sampled=sampled),
        global_model=learned,
        state=State.of(history, task.training.encoded.x, covariates, rows, learned.lagged_covariates),
        fallback=replace(fallback, record=None),
        copula=TimeCopula.learn(held_out),
        by_horizon=by_horizon,
        fitted_categories=task.training.schema.n_categories,
        form=history.form,
        episode=history.episode,
    )


def _fit_short_history(task: Task, learners: Sequence[Learner]) -> TabularModel:
    title = task.training.schema.title(cast(int, task.training.time_feature))
    note(
        "short history",
        f"time_column, {title}, has too little history to back-test, which needs {LEAST_ROWS} "
        f"rows, {LEAST_TIMES} distinct times, and series that are seen again within the horizon. Later rows are "
        "forecast as the latest are, with no trend, and may be too narrow. Fit on a longer history.",
    )
    return fit_tabular(task, learners)


def _covariate_windows(task: Task, history: History) -> list[Fold]:
    """Return the covariate model's windows, or none if there is no covariate. The day of the year is one too, since
    holidays recur by the date, which no season in steps can follow."""
    has_dates = task.features.of_parts({"day of year"})
    return windows_of(history.part) if has_dates or history.has_covariates else []


def _draw_backtests(task: Task, history: History) -> Backtests | None:
    """Return None if there are too few. Each needs a covariate model that has seen nothing after its origin."""
    windows = _covariate_windows(task, history)
    earliest = history.part.steps[windows[0].kept].max() if windows else -np.inf
    backtests = Backtests.draw(history.part, history.horizon, task.stream("origins"), earliest)
    return backtests if backtests.are_enough else None


def find_support(panel: Panel, limits: tuple[float, float]) -> Support:
    """Return the targets' support. An end that many share is a limit only if both halves of the history reached it,
    since a series that climbs in stairs repeats its latest value too."""
    support = Support.of(np.sort(panel.y), limits)
    middle = (panel.times.min() + panel.times.max()) / 2
    ends = []
    for end, limit in zip((support.low, support.high), limits, strict=True):
        times = panel.times[panel.y == end]
        ends.append(end if (times < middle).any() and (times > middle).any() else limit)
    return Support(ends[0], ends[1], support.lattice, np.empty(0))


def _small_sample(held_out: HeldOut) -> SmallSample | None:
    """Return the correction with a period of time as the unit, since the back-tests have seen only a few of those."""
    return SmallSample.learn(replace(held_out, units=held_out.periods))


def _recalibration(held_out: HeldOut) -> Recalibration | None:
    """Return it with one series' period as the unit, since that is missed or covered as a whole."""
    blocks = np.unique(pair_keys(held_out.units, held_out.periods), return_inverse=True)[1]
    return Recalibration.learn(replace(held_out, units=blocks), warns=False)


def _steps(support: Support) -> list[Step]:
    """Return the ways to learn the adjustments, in their order."""
    balance = partial(Stratified.learn, by="size", learn=partial(Balance.learn, support=support))
    return [balance, _small_sample, support, *(partial(Stratified.learn, by=by, learn=_recalibration) for by in STRATA)]


def _fit_fallback(task: Task, history: History) -> tuple[TabularModel, Array]:
    """Return the model of the rows that fill gaps in the past and of new series, and the rows that it learned from."""
    most = int(np.clip(_ROWS_PER_SERIES * len(history.series), *_FALLBACK_ROWS))
    rows = np.sort(history.panel.rows)
    sampled = rng.deal(rng.word(task.seed, _SAMPLE_STREAM), rows, [min(most, len(rows))])[0]
    return fit_tabular(task.take(sampled), [ADDITIVE], n_trees=FALLBACK_TREES), sampled


def importances_of(learned: GlobalModel, explained: Floats, column_of: Array) -> Floats:
    """Return each column's share of the variance by the covariate model, times the weight of its member. The rest is
    the time's, which stands for each series' own history."""
    importances: Floats = explained * (1 - learned.weights[:, 0].mean())
    importances[column_of[learned.time_feature]] += 1 - importances.sum()
    return importances
