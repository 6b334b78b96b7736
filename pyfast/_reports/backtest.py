"""The report of a model that is fitted again before each of a table's last horizons."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._auto.series.clock import Clock
from .._auto.series.names import with_one_spelling
from .._auto.series.panel import Panel
from .._auto.series.seasons import choose_seasons
from .._auto.series.summary import seasonal_naive_crps
from .._auto.series.table import LEAST_ROWS, LEAST_TIMES, read_series, steps_ahead
from .._base import checks
from .._base.findings import gathered, warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.workers import Workers
from .._data.training import Training
from .._encoding.form import Form, decoded
from .._estimators.auto import read_horizon
from .._input.frames import Input, take_rows
from .baselines import constant_crps
from .drivers import drivers_of
from .outcomes import Outcomes, judge, losses_of
from .reading import course_of, gives_points, innermost, layers_of, name_of, positions_of, read_rows, setting_of
from .report import Report
from .segments import Judged, Segments
from .study import Study, Total

_MOST_TOTALLED = 50_000  # rows of one origin, whose totals take some seconds


def _naive_loss(panel: Panel, known: Panel, new: Array, clock: Clock) -> Floats:
    """Of the `new` rows, from the `known` ones. A series that has none of those gets the constant forecast."""
    past = known.past(known.y)
    clock = replace(clock, seasons=choose_seasons(clock.calendar_seasons, past))
    numbers = np.full(len(panel.ends), -1)
    numbers[panel.series[np.isin(panel.rows, known.rows)]] = known.series
    series = numbers[panel.series[new]]
    naive = seasonal_naive_crps(past, clock, past.ask(np.maximum(series, 0), panel.steps[new]), panel.y[new])
    return np.where(series < 0, constant_crps(known.y, None, panel.y[new]), naive)


def _intervals_of_totals(model: Any, X: Any, steps: Array, level: float) -> Floats:
    """Return that of each step's total; or NaN, if the model has no totals or they would take long."""
    estimator, rows, inverse = innermost(model, X)
    if not hasattr(estimator, "predict_total") or inverse.transformers or len(steps) > _MOST_TOTALLED:
        return np.full((len(np.unique(steps)), 2), np.nan)
    with gathered():  # the rows' own forecasts have said it all
        return np.asarray(estimator.predict_total(rows, steps).interval(level))


def _total(outcomes: Outcomes, times: Array, steps: Array, intervals: Floats) -> Total:
    _, firsts, which = np.unique(steps, return_index=True, return_inverse=True)
    return Total(times[firsts], np.bincount(which, outcomes.y), np.bincount(which, outcomes.mean), *intervals.T)


@warns_once
@documented
def backtest(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    n_origins: int = 3,
    confidence_level: float = 0.9,
    verbose: bool = True,
    baseline: Any = None,
) -> Report:
    """Returns a report of copies of a model, each fitted on the rows before one of the table's last horizons.

    By default the baseline is seasonal naive, with its own errors. The horizon is the model's. If it has none, the
    back-tests together take at most half of the history.

    Parameters
    ----------
    model
        An estimator with a `time_column`, alone or inside scikit-learn's wrappers. It is not changed.
    n_origins
        The number of fits. Their horizons follow each other, and the last ends with the table.
    verbose
        Show progress.
    baseline
        Another model to compare with, of which a copy is fitted on the same rows.
    """
    level = checks.probability("confidence_level", confidence_level)
    n_origins = checks.whole("n_origins", n_origins, 1)
    baseline_name = "seasonal naive" if baseline is None else name_of(baseline)
    time_column = setting_of(model, "time_column")
    if time_column is None:
        raise ValueError("a back-test needs a model with a time_column; without one, use evaluate")
    table, outcomes = read_rows(X, y)
    time = next(iter(positions_of(model, table, [time_column])), None)
    if time is None:
        raise ValueError(
            f"a back-test must find time_column, {time_column!r}, in X itself. In a Pipeline, give it by a name that "
            "the transformers keep, as a ColumnTransformer does with verbose_feature_names_out=False"
        )
    unit = next(iter(positions_of(model, table, [setting_of(model, "unit_column")])), None)
    with gathered():  # each fit says what it finds
        training = Training.read(table, outcomes, None, None, time_column=time, unit_column=unit)
    absent_rows = setting_of(model, "absent_rows") or "unknown"
    training, read = read_series(with_one_spelling(training), time, absent_rows)
    if absent_rows == "zero":  # the zeros must be judged too
        columns = dict(enumerate(training.encoded.x.T[: table.shape[1]]))
        table, outcomes = Input(Form.of(table, time).table(training.schema, columns, time)), training.y
    if read is None:
        raise ValueError(f"a back-test needs {LEAST_ROWS} rows and {LEAST_TIMES} distinct times")
    series, clock, panel = read
    span = int(np.ptp(panel.steps))
    horizon = read_horizon(setting_of(model, "horizon"), time_column)
    length = steps_ahead(horizon, training, time, clock, panel)
    length = length if any(horizon) else max(1, min(length, span // (2 * n_origins)))
    if n_origins * length + LEAST_TIMES > span:
        raise ValueError(
            f"{n_origins} horizons of {length:,} steps leave too little of a history of {span + 1:,}; lower n_origins"
        )

    origins = panel.steps.max() - length * np.arange(n_origins, 0, -1)
    judged, baselines, tested, ahead, last_times, bands = [], [], [], [], [], []
    with Workers(1, verbose) as workers:
        workers.stage("Back-testing", n_origins, "origin")
        for origin in origins.tolist():
            known = panel.take(np.flatnonzero(panel.steps <= origin))
            new = np.flatnonzero((panel.steps > origin) & (panel.steps <= origin + length))
            if len(new):
                rows = np.sort(known.rows)
                past = take_rows(table.data, rows), outcomes[rows]
                later = take_rows(table.data, panel.rows[new])
                fitted = clone(model).fit(*past)
                judged.append(judge(fitted, later, panel.y[new], level))
                if baseline is None:
                    baselines.append(_naive_loss(panel, known, new, clock))
                else:
                    baselines.append(losses_of(clone(baseline).fit(*past), later, panel.y[new]))
                if len(series) > 1:
                    bands.append(_intervals_of_totals(fitted, later, panel.steps[new], level))
                tested.append(new)
                ahead.append(panel.steps[new] - origin)
                last_times.append(known.times.max())
            workers.advance()

    every = np.concatenate(tested)
    table = Input(take_rows(table.data, panel.rows[every]))
    numbers = np.arange(len(tested)).repeat([*map(len, tested)])
    steps, step_codes = np.unique(np.concatenate(ahead), return_inverse=True)
    added = {
        "origin": Segments(np.asarray(decoded(training.schema, time, np.array(last_times))).tolist(), numbers),
        "step": Segments(steps.tolist(), step_codes),
    }
    course = course_of(table, time, list(series.features))
    clusterings = [course.series * n_origins + numbers, panel.steps[every]]
    scored = Judged(Outcomes.joined(judged), np.concatenate(baselines), clusterings, level)
    tests = "one back-test" if len(tested) == 1 else f"{len(tested)} back-tests"
    steps_each = "one step" if length == 1 else f"{length:,} steps"
    title = f"{type(list(layers_of(model))[-1]).__name__} in {tests} of {steps_each}"
    about = getattr(y, "name", None) or None, drivers_of(innermost(fitted, later)), gives_points(baseline)
    total = _total(scored.outcomes, course.times, panel.steps[every], np.vstack(bands)) if bands else None
    return Report(Study(title, baseline_name, scored, table, frozenset(series.features), course, added, *about, total))
