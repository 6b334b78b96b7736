"""Taking in new observations. `pyref/auto/series/update.py` is the specification."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._encoding.schema import Encoded, Positions, Schema
from ..._input.categories import Codes, in_order
from ..._input.frames import Input
from ..._input.groups import categories_of
from ..._input.text import unspaced
from ..adjust.support import Support
from .absent import absent_steps
from .covariates import SeriesScales
from .global_model import GlobalModel
from .keys import Series
from .past import pair_keys
from .state import Recent, State

_LONG_GAP = 3  # times the longer of the horizon and any gap in the state


def with_new_categories(schema: Schema, features: tuple[int, ...], table: Input, positions: Positions) -> Schema:
    """New categories of these features come last, so that the known ones keep their codes. Those that differ
    only in spaces are one."""
    categories = list(schema.categories)
    for feature in features:
        if known := categories[feature]:
            found = categories_of(table.column(positions[feature]))[0]
            schema.check_family(feature, found, table.title(positions[feature]))
            codes = Codes(known)
            new = in_order(category for category in found if codes.get(category, None) is None)
            spelled = {unspaced(each) if isinstance(each, str) else each: each for each in reversed(new)}
            categories[feature] = known + in_order(spelled.values())
    return schema if tuple(categories) == schema.categories else replace(schema, categories=tuple(categories))


def _check_gaps(state: State, global_model: GlobalModel, schema: Schema, times: Floats, steps: Array) -> None:
    """A mistyped year would become its series' end, and every true row after it would be late."""
    last = state.recent.steps.max()
    later = np.unique(np.append(last, steps[steps > last]))
    if len(later) == 1:
        return
    gap = np.diff(later).max()
    time = global_model.time_feature
    shown = schema.shown(time, times[steps == later[np.diff(later).argmax() + 1]][0])
    jump = f"time_column, {schema.title(time)}, jumps {gap:,} steps to {shown}"
    if gap > state.span:
        raise ValueError(
            f"{jump}, which is more than the history's length. Correct it if it is mistyped, or fit again."
        )
    if gap > _LONG_GAP * max(global_model.knots[-1], np.diff(state.recent.steps).max(initial=1)):
        note("a long gap", f"{jump}. Forecasts now go on from there; if it is mistyped, go back to an earlier model.")


def _renumbered(scales: SeriesScales, numbers: Array, count: int) -> SeriesScales:
    """The other series get scales that change nothing."""
    sizes, asinh_scale = np.ones((2, count))
    levels = np.zeros((len(scales.levels), count))
    sizes[numbers] = scales.sizes
    asinh_scale[numbers] = scales.asinh_scale
    levels[:, numbers] = scales.levels
    return SeriesScales(sizes, asinh_scale, levels)


def _merged(recent: Recent, arrivals: Recent, may_share_times: bool) -> tuple[Recent, Array]:
    """All the rows; and the places of the arrivals that repeat another row's series and time."""
    order = np.argsort(arrivals.keys, kind="stable")
    keys = arrivals.keys[order]
    is_overtaken = np.append(np.diff(keys) == 0, False) & (not may_share_times)
    known = recent.keys
    firsts, stops = known.searchsorted(keys), known.searchsorted(keys, "right")
    if (is_repeat := stops > firsts).any():
        recent = recent.take(np.flatnonzero(~np.isin(known, keys[is_repeat])))
    return recent.inserted(arrivals.take(order[~is_overtaken])), order[is_repeat | is_overtaken]


def are_repeats(state: State, series: Array, times: Floats) -> Array:
    """Whether each of some new rows has the series and the time of one that came before."""
    keys = pair_keys(series, times)
    known = state.recent.keys
    is_repeat = known.searchsorted(keys, "right") > known.searchsorted(keys)
    if not state.may_share_times:
        is_repeat[np.setdiff1d(np.flatnonzero(series >= 0), np.unique(keys, return_index=True)[1])] = True
    return np.asarray(is_repeat)


def _with_new_series(state: State, recent: Recent, x: Floats) -> tuple[Series, Recent, dict[str, Any]]:
    """Return the series with those of these rows, the recent rows by their new numbers, and the rest of the state that
    is kept for each series."""
    series, numbers = state.series.extended(x) if (state.series.of(x) < 0).any() else (state.series, None)
    if numbers is None:
        return (
            series,
            recent,
            {"was_fitted": state.was_fitted, "scales": state.scales, "last_rows": state.last_rows.copy()},
        )
    last_rows = np.full((len(series), len(state.kept)), np.nan)
    last_rows[numbers] = state.last_rows
    was_fitted = np.isin(np.arange(len(series)), numbers[state.was_fitted])
    scales = None if state.scales is None else _renumbered(state.scales, numbers, len(series))
    renumbered = replace(recent, series=numbers[recent.series])
    return series, renumbered, {"was_fitted": was_fitted, "scales": scales, "last_rows": last_rows}


def with_zeros(state: State, global_model: GlobalModel, schema: Schema, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the new rows, and after them a zero for each step up to the latest that a series has no row for."""
    time, clock = global_model.time_feature, global_model.clock
    _check_gaps(state, global_model, schema, x[:, time], clock.steps_of(x[:, time]))
    every = np.vstack([state.last_rows, x])
    series, steps = Series.by(every, state.series.features).of(every), clock.steps_of(every[:, time])
    last_steps = np.full(series.max() + 1, steps.min())
    last_steps[series[: len(state.series)]] = steps[: len(state.series)]
    rows = np.flatnonzero(steps >= last_steps[series])
    rows = rows[np.lexsort((every[rows, time], steps[rows], series[rows]))]
    times, places = absent_steps(clock, series[rows], steps[rows], every[rows, time])
    zeros = every[rows[places]]
    zeros[:, time] = times
    return np.vstack([x, zeros]), np.append(y, np.zeros(len(zeros)))


def updated(state: State, global_model: GlobalModel, schema: Schema, x: Floats, rows: Encoded, y: Floats) -> State:
    """`x` has the rows' own categories, and `rows` are as the covariate model read them."""
    times = x[:, global_model.time_feature]
    steps = global_model.clock.steps_of(times)
    _check_gaps(state, global_model, schema, times, steps)
    # The old rows go first, so that each new row can be forecast.
    series, recent, by_series = _with_new_series(state, state.recent.latest(global_model.clock.window), x)

    own = series.of(x)
    offsets = residuals = np.empty(0)
    if (covariate_model := global_model.members[-1].covariate_model) is not None and state.scales is not None:
        explained = covariate_model.forecast(covariate_model.predict_each(rows), by_series["scales"], own)
        offsets, residuals = explained.offsets, explained.residuals(y)
    arrivals = Recent(
        own, times, steps, y, np.ones(len(y)), offsets, residuals, rows.x[:, global_model.lagged_covariates]
    )
    merged, repeats = _merged(recent, arrivals, state.may_share_times)
    if state.absent_is_zero and len(repeats):  # a late row takes the place of a zero that was only assumed
        repeats = repeats[~np.isin(arrivals.keys[repeats], recent.keys[recent.y == 0])]
    if len(repeats):
        note(
            "repeated observations",
            f"{len(repeats):,} of the rows have the series and the time of another, such as that at position "
            f"{repeats.min()}. The newest takes the place of the earlier, as a correction; none is counted twice.",
        )
    if state.kept:
        latest = np.flatnonzero(times == merged.times[np.cumsum(np.bincount(merged.series)) - 1][own])
        by_series["last_rows"][own[latest]] = x[latest][:, state.kept]
    return replace(state, series=series, recent=merged.averaged(), **by_series)


def loosened(support: Support, y: Floats, bounds: tuple[float, float]) -> Support:
    """A limit or a lattice that the history only suggested is dropped once an outcome breaks it."""
    low = support.low if y.min() >= support.low else bounds[0]
    high = support.high if y.max() <= support.high else bounds[1]
    support = replace(support, low=low, high=high)
    return support if (support.confine(y) == y).all() else replace(support, lattice=None)
