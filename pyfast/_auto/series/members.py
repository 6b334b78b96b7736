"""Fitting the members of the series model to the back-tests, and weighing them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._encoding.schema import Encoded
from ..._forecasts.batches import Interleaved
from ..._forecasts.distributions import Distributions
from ..._forecasts.maps import Affine
from ..._input.calendar import PARTS
from ..adjust.support import Support
from ..problem.task import Task
from ..scoring.held_out import HeldOut, blend_weights, on_common_rows, scored_on
from . import autoregression
from .backtests import Backtests
from .combination import fit_combination, winsorised_by_row
from .covariates import CovariateForecast, SeriesScales, Window, by_window, fit_covariate_model
from .global_model import GlobalModel, own_forecasts
from .inputs import CovariateResidual, Inputs
from .intermittent import are_intermittent, fit_intermittent
from .lags import Asked, without
from .noise import Noise
from .past import BaseForecasts
from .pooled import PooledSeasons
from .table import History
from .weights import knots_up_to, weights_at_knots


class Learned(NamedTuple):
    """The model, and its record of every back-test. `own` has the base forecasts of those. `explained` is each
    feature's share of the scaled targets' variance, by the covariate model."""

    model: GlobalModel
    held_out: HeldOut
    own: BaseForecasts
    explained: Floats


def _covariate_residual(
    task: Task, history: History, backtests: Backtests, windows: Sequence[Window], rows: Encoded
) -> CovariateResidual:
    """The forest of errors is not told where in the month or the year a back-test lies, which would only date it."""
    panel = history.part

    def read(some: Backtests, explained: CovariateForecast) -> list[Floats]:
        residuals = panel.past(explained.residuals(panel.y))
        return [*residuals.base_forecasts(some.requests, history.clock), *explained.take(some.rows)]

    *fields, offsets, lengths = by_window(windows, backtests, read)
    slow = task.features.of_parts(set(PARTS) - {"hour", "weekday"})
    columns = without(rows.x[backtests.rows], [history.time_feature, *history.hidden, *slow])
    return CovariateResidual(BaseForecasts(*fields), CovariateForecast(offsets, lengths), columns)


def _worth_lagging(task: Task, history: History, rows: Encoded) -> tuple[int, ...]:
    """Return the user's numbers and flags whose changes from step to step go most with the target's."""
    schema, panel = task.training.schema, history.part
    is_number = (schema.n_categories == 0) | (schema.n_categories == 2)
    is_number[[history.time_feature, *history.series.features, *history.attributes, *schema.dates]] = False
    target = panel.past(panel.y / SeriesScales.of(panel).sizes[panel.series])
    within = np.diff(target.series) == 0
    strengths = {}
    for feature in np.flatnonzero(is_number).tolist():
        changes = np.diff(panel.pasts(rows.x[:, [feature]])[0].values)[within]
        if product := abs(changes @ np.diff(target.values)[within]):
            strengths[feature] = product / np.linalg.norm(changes)
    return tuple(sorted(sorted(strengths, key=lambda feature: -strengths[feature])[: autoregression.MOST_COVARIATES]))


def _record(backtests: Backtests, forecasts: Distributions, winsorised: Floats, scales: Floats) -> HeldOut:
    requests = backtests.requests
    rows = backtests.panel.rows[backtests.rows]
    return HeldOut(
        forecasts,
        backtests.y,
        winsorised,
        backtests.w,
        requests.series,
        rows,
        backtests.origins,
        requests.horizons,
        scales,
    )


def _winsorised(backtests: Backtests, members: Sequence[Affine]) -> Floats:
    """An outcome is an outlier, and is clipped, only as far as it is beyond every member."""
    y = backtests.y
    clipped = np.array(
        [own.shift + own.scale * winsorised_by_row((y - own.shift) / own.scale, backtests.rows) for own in members]
    )
    return np.asarray(np.choose(np.abs(clipped - y).argmin(axis=0), clipped))


def _member_weights(task: Task, outcomes: HeldOut, members: Sequence[Affine], knots: Floats) -> Floats:
    if len(members) == 1:
        return np.ones((len(knots), 1))
    records = {str(number): replace(outcomes, forecasts=own) for number, own in enumerate(members)}
    scored = [*on_common_rows(scored_on(Backtests.scored(len(outcomes)), records, task.workers)).values()]
    return np.array(
        [blend_weights(scored, *near) for near in weights_at_knots(knots, scored[0].steps_ahead, scored[0].w)]
    )


def _fit_combinations(
    task: Task,
    history: History,
    backtests: Backtests,
    own: BaseForecasts,
    youth: Floats,
    support: Support,
    has_covariates: bool,
) -> Learned:
    rows = task.features_of(history.part.rows)
    horizons = backtests.requests.horizons
    knots = knots_up_to(backtests.longest)
    noise = Noise.learn(own, backtests.credibility(knots[-1]))
    inputs = [Inputs.of(noise, support, own, horizons, knots[-1])]
    covariate_model, regression = None, None
    windows: Sequence[Window] = ()
    explained = np.zeros(len(task.features.n_categories))
    if has_covariates and (found := fit_covariate_model(task, history, rows)):
        covariate_model, windows, explained = found
        residual = _covariate_residual(task, history, backtests, windows, rows)
        inputs.append(Inputs.of(noise, support, own, horizons, knots[-1], residual))
    lagged = _worth_lagging(task, history, rows) if windows else ()
    if regressed := autoregression.fit_autoregression(task, history, backtests, knots, rows, lagged, windows):
        regression, forecasts = regressed
        inputs[-1] = inputs[-1].with_forecasts(autoregression.NAMES, forecasts, youth, support)

    fitted = [fit_combination(task, backtests, each, knots) for each in inputs[:-1]]
    fitted.append(fit_combination(task, backtests, inputs[-1], knots, covariate_model, regression))
    combinations, held_out = zip(*fitted, strict=True)
    first, last = held_out[0], held_out[-1]
    outcomes = _record(backtests, first, _winsorised(backtests, held_out), first.scale)
    weights = _member_weights(task, outcomes, held_out, knots)
    kept = len(combinations) if weights[:, -1].any() else 1
    distance = float((np.abs(last.shift - first.shift) / first.scale).max())
    model = GlobalModel(
        history.time_feature, history.clock, noise, knots, combinations[:kept], weights[:, :kept], distance
    )
    return Learned(model, replace(outcomes, forecasts=model.blended(held_out, horizons)), own, explained)


def fit_members(task: Task, history: History, backtests: Backtests, support: Support, has_covariates: bool) -> Learned:
    """The back-tests of intermittent series teach their own member, and no other while there are enough of the rest."""
    task.workers.stage("Following each series", None, "step")
    panel = history.part
    past = panel.past(panel.y)
    asked = Asked(backtests.requests, task.features_of(panel.rows[backtests.rows]), past)
    pooled = PooledSeasons.learn(past, history.clock)
    own, youth = task.workers.call(own_forecasts, asked, history.clock, pooled, past.ends[asked.requests.series] - 1)

    is_sparse = are_intermittent(asked, own, history.clock) & (support.low >= 0)
    sparse = np.flatnonzero(is_sparse)
    if not backtests.take(sparse).are_enough:
        learned = _fit_combinations(task, history, backtests, own, youth, support, has_covariates)
        return learned._replace(model=replace(learned.model, pooled=pooled))

    is_used = ~is_sparse
    if not backtests.take(np.flatnonzero(is_used)).are_enough:
        is_used[Backtests.scored(len(backtests))] = True
    used = np.flatnonzero(is_used)
    learned = _fit_combinations(
        task, history, backtests.take(used), own.take(used), youth[used], support, has_covariates
    )
    hidden = np.array([history.time_feature, *history.series.features], np.intp)
    member, of_sparse = fit_intermittent(
        task,
        backtests.take(sparse),
        asked.take(sparse),
        own.take(sparse),
        history.clock,
        hidden,
        history.has_covariates,
    )
    others = learned.held_out.take(np.flatnonzero(~is_sparse[used]))
    winsorised, scales = backtests.y.copy(), np.zeros(len(backtests))
    winsorised[~is_sparse], scales[~is_sparse] = others.winsorised, others.scales
    scales[sparse] = of_sparse.scale
    forecasts = Interleaved((others.forecasts, of_sparse), is_sparse.astype(np.intp))
    model = replace(learned.model, pooled=pooled, intermittent=member)
    return Learned(model, _record(backtests, forecasts, winsorised, scales), own, learned.explained)
