"""From a training table with a time, to the series and the steps that the model learns from."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base import checks, rng
from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._data.training import Training
from ..._encoding.form import Form
from ..._encoding.schema import Schema
from ..._input.columns import NUMBER
from ..._input.digits import as_digits, skips_like_a_calendar
from ..._input.frames import Input
from .absent import absent_steps, check_not_a_log, hardly_zero
from .clock import Clock, has_months_for_days
from .episode import without_episode
from .future import is_uneven
from .keys import Series
from .panel import Panel, in_order_of_steps
from .seasons import choose_seasons

LEARNING_ROWS = 200_000  # the most that anything is learned from. Every series still has its state
LEAST_ROWS = 20
LEAST_TIMES = 3  # two to forecast from, and one to judge

_PART_STREAM = 2**33  # no named stream has this word
_USUAL_HORIZON = 0.3  # of the typical series' length: about the longest that its back-tests can judge
_LEAST_GAPS = 3  # to know what is usual
_STRAY_GAP = 20  # times the longer of the usual gaps
_STRAY_SPAN = 0.05  # of the other times' span
_MOST_STRAYS = 0.01  # of the rows, or else two: more are a second period of history


class Horizon(NamedTuple):
    """As the user gave it: a number of steps, or of seconds, or neither."""

    steps: int | None = None
    seconds: float | None = None

    def in_steps(self, clock: Clock, schema: Schema, time: int) -> int | None:
        if self.seconds is None:
            return self.steps
        if schema.kinds[time] == NUMBER:
            raise ValueError(f"horizon is a duration, but time_column, {schema.title(time)}, holds numbers")
        return clock.steps_in(self.seconds)


def stray_times(times: Floats) -> Array:
    """Whether each row is one of a very few that lie far before or after all the others, as a mistyped year does."""
    distinct, counts = np.unique(times, return_counts=True)
    gaps = np.diff(distinct)
    most = max(2, _MOST_STRAYS * len(times))
    n_before = np.cumsum(counts)[:-1]
    is_early = n_before <= most
    is_late = len(times) - n_before <= most
    inner = gaps[~is_early & ~is_late]
    if len(inner) < _LEAST_GAPS:
        return np.zeros(len(times), bool)
    far = max(_STRAY_GAP * np.quantile(inner, 0.9), _STRAY_SPAN * inner.sum(), inner.max())
    is_far = gaps > far * (1 + 1e-12)  # whole gaps often tie with it
    first = distinct[1:][is_far & is_early].max(initial=-np.inf)
    last = distinct[:-1][is_far & is_late].min(initial=np.inf)
    return np.asarray((times < first) | (times > last))


def without_strays(training: Training, time: int) -> Training:
    """They get no weight, and a warning."""
    w = np.ones(len(training.y)) if training.w is None else training.w.copy()
    counted = np.flatnonzero(w)
    strays = counted[stray_times(training.encoded.x[counted, time])]
    if not len(strays):
        return training
    shown = training.schema.shown(time, training.encoded.x[strays[0], time])
    note(
        "stray times",
        f"time_column, {training.schema.title(time)}, lies far from all its other values in {len(strays):,} of the "
        f"rows, such as {shown} at position {strays[0]}. Those rows are left out; correct them if they are mistyped.",
    )
    w[strays] = 0
    return training._replace(w=w)


def check_dates(training: Training, time: int) -> None:
    """Refuse months that were read as days, and note digits that are dates but for a few."""
    schema = training.schema
    times = training.weighing().encoded.x[:, time]
    title = f"time_column, {schema.title(time)},"
    if schema.kinds[time] == NUMBER and skips_like_a_calendar(times):
        note(
            "digits of dates",
            f"{title} skips as a calendar does, but is no date of a known form, so it is read as numbers with uneven "
            "steps. Convert it to dates, or number its periods one by one.",
        )
    if schema.digits and schema.digits[1] == "YYYYMM" and not np.ptp(as_digits(times, "YYYYMM") // 100):
        note("digits of dates", f"{title} is read as years and months. If it is weeks, convert it to dates.")
    if time in schema.dates and has_months_for_days(times, schema.zones[time]):
        raise ValueError(
            f"{title} has only the first twelve days of one month in each year, so its days and months seem to be "
            "swapped. Read it with dayfirst=True. If those are the true dates, give the time as a number of steps"
        )


def read_panel(training: Training, time: int, is_log: bool = False) -> tuple[Series, Clock, Panel] | None:
    """Return None if there is too little history. `is_log` if the table may leave out its zeros."""
    schema = training.schema
    x, y = training.weighing().encoded.x, training.weighing().y
    times = x[:, time]
    if len(times) < LEAST_ROWS or len(np.unique(times)) < LEAST_TIMES:
        return None
    series = Series.learn(x, y, schema.n_categories, time, training.series_feature, is_log)
    series_of = series.of(x)
    order = np.lexsort((times, series_of))
    clock = Clock.learn(times[order], series_of[order], schema.kinds[time], schema.zones[time], is_log)
    return series, clock, _panel_of(training, time, series, clock)


def _panel_of(training: Training, time: int, series: Series, clock: Clock) -> Panel:
    x = training.weighing().encoded.x
    times, series_of = x[:, time], series.of(x)
    steps = clock.steps_of(times)
    order = np.lexsort((times, series_of))
    order = order[in_order_of_steps(series_of[order], times[order], steps[order])]
    rows = order if training.w is None else np.flatnonzero(training.w)[order]
    w = np.ones(len(rows)) if training.w is None else training.w[rows] / training.w.max()
    return Panel(
        rows, series_of[order], times[order], steps[order], training.y[rows], np.maximum(w, 1 / checks.MAX_WEIGHT)
    )


def _check_log(training: Training, time: int, series: Series, clock: Clock, panel: Panel) -> None:
    """Refuse a log that has a row for each sale, and note what the zeros cannot be told."""
    schema = training.schema
    gaps = np.delete(np.diff(panel.times, prepend=0), panel.observation_starts)
    is_repeated_hour = (gaps == 3600) & (clock.step <= 3600)  # when the clocks go back
    if not is_repeated_hour.all() or is_uneven(clock, panel):
        raise ValueError(
            "absent_rows='zero' needs one row for each series and step that had any, but these rows share steps or "
            f"come at uneven times. Sum y by series and by the day or other step of {schema.title(time)}"
        )
    others = [k for k in range(schema.n_columns) if k not in (time, *series.features)]
    if changing := sorted(set(others) - set(_fixed_features(training.encoded.x, panel, others))):
        note(
            "columns of absent rows",
            f"{schema.title(changing[0])} changes within a series, and is unknown in the steps that have no row. They "
            "take its latest value, which blurs its effect. Give a row for every step; or if it names the series, give "
            "it as unit_column.",
        )


def _with_zeros(training: Training, time: int, series: Series, clock: Clock, panel: Panel) -> Training:
    """Return the table with a zero for each absent step, which has its series' latest other columns and weight. A
    row that has no weight marks a step as unknown, and not as absent."""
    x = training.encoded.x
    own, steps = series.of(x), clock.steps_of(x[:, time])
    rows = np.flatnonzero((own >= 0) & (steps >= panel.steps.min()) & (steps <= panel.steps.max()))
    rows = rows[np.lexsort((x[rows, time], steps[rows], own[rows]))]
    times, places = absent_steps(clock, own[rows], steps[rows], x[rows, time])
    sources = np.append(np.arange(len(x)), rows[places])
    filled = training.with_copies(sources)
    filled.encoded.x[len(x) :, time] = times
    filled.y[len(x) :] = 0
    if filled.w is not None and training.w is not None:
        usual = np.bincount(panel.series, training.w[panel.rows]) / np.bincount(panel.series)
        added = filled.w[len(x) :]
        added[added == 0] = usual[own[rows[places]]][added == 0]
    return filled


def read_series(training: Training, time: int, absent_rows: str) -> tuple[Training, tuple[Series, Clock, Panel] | None]:
    """Return the rows that count, with any zeros put in; and those as series, unless there is too little history."""
    training = without_strays(training, time)
    check_dates(training, time)
    is_doubtful = absent_rows == "auto" and hardly_zero(training.weighing().y)
    if is_doubtful and (read := read_panel(training, time, is_log=True)):
        check_not_a_log(read[2])
    if (read := read_panel(training, time, absent_rows == "zero")) is None:
        if absent_rows == "zero":
            raise ValueError(f"absent_rows='zero' needs {LEAST_ROWS} rows and {LEAST_TIMES} distinct times")
        return training, None
    series, clock, panel = read
    if absent_rows == "zero":
        _check_log(training, time, series, clock, panel)
        training = _with_zeros(training, time, series, clock, panel)
        panel = _panel_of(training, time, series, clock)
    return training, (series, replace(clock, seasons=choose_seasons(clock.seasons, panel.past(panel.y))), panel)


def steps_ahead(horizon: Horizon, training: Training, time: int, clock: Clock, panel: Panel) -> int:
    span = int(np.ptp(panel.steps))
    if steps := horizon.in_steps(clock, training.schema, time):
        return min(steps, span)
    lengths = panel.steps[panel.ends - 1] - panel.steps[np.append(0, panel.ends[:-1])] + 1
    return max(1, round(_USUAL_HORIZON * float(np.median(lengths[panel.series]))))


class History(NamedTuple):
    """A table as series. Models learn from a `part` of the `panel`. The `horizon` is in steps, and `form` is the kind
    of table that the user gave. If an `episode` was left out, that has its first and last time. `attributes` are
    the other features that never change within a series, and any that do are covariates."""

    time_feature: int
    series: Series
    clock: Clock
    panel: Panel
    part: Panel
    horizon: int
    form: Form
    episode: Floats
    attributes: tuple[int, ...]
    has_covariates: bool
    absent_is_zero: bool

    @property
    def hidden(self) -> tuple[int, ...]:
        """The features that name the series, if the part lacks some of those. No model may then see them."""
        return self.series.features if len(self.part.ends) < len(self.panel.ends) else ()


def _fixed_features(x: Floats, panel: Panel, features: Iterable[int]) -> tuple[int, ...]:
    """Return those that never change within a series."""
    within = np.flatnonzero(np.diff(panel.series) == 0)
    before, after = panel.rows[within], panel.rows[within + 1]
    return tuple(k for k in features if np.array_equal(x[before, k], x[after, k], equal_nan=True))


def read_history(
    training: Training, table: Input, horizon: Horizon, absent_rows: str, seed: int
) -> tuple[Training, History | None]:
    """Return the rows that count, and their history. There is none without a time, or with too little of it."""
    if (time := training.time_feature) is None:
        return training, None
    training, read = read_series(training, time, absent_rows)
    if read is None:
        return training.without_lone(), None
    series, clock, panel = read
    x, schema = training.encoded.x, training.schema
    others = [k for k in range(len(schema.kinds)) if k not in (time, *series.features)]
    attributes = _fixed_features(x, panel, others)
    covariates = [k for k in others if k not in attributes]
    panel, episode = without_episode(panel, clock, x[:, covariates][panel.rows], schema.n_categories[covariates] > 0)
    part = panel.part(rng.word(seed, _PART_STREAM), LEARNING_ROWS)
    steps = steps_ahead(horizon, training, time, clock, part)
    form = Form.of(table, time)
    history = History(
        time, series, clock, panel, part, steps, form, episode, attributes, bool(covariates), absent_rows == "zero"
    )
    return training.without_lone(kept=series.features), history
