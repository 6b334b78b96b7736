"""The rules of the series model that whole fits seldom meet: the next times, large panels, updates and their limits."""

from math import inf
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pyfast
from pyfast._auto.adjust.support import Support
from pyfast._auto.series import clock, future, table, update
from pyfast._auto.series import model as series_model
from pyfast._auto.series.clock import Clock
from pyfast._auto.series.keys import Series
from pyfast._auto.series.panel import Panel, in_order_of_steps
from pyfast._auto.series.past import Past
from pyfast._auto.series.state import Recent, State
from pyfast._data.training import Training
from pyfast._input.frames import Input
from support import saved_models
from support.outcomes import notes, refusal

DAY = 86_400


def state_of(*times_of_each, span=100, may_share_times=False):
    series = np.repeat(np.arange(len(times_of_each)), [*map(len, times_of_each)])
    times = np.concatenate(times_of_each).astype(float)
    ones = np.ones(len(times))
    recent = Recent(
        series, times, times.astype(np.int64), ones, ones, np.empty(0), np.empty(0), np.empty((len(times), 0))
    )
    named = Series((0,), (np.arange(len(times_of_each), dtype=float),), np.arange(len(times_of_each), dtype=float))
    count = len(times_of_each)
    return State(named, recent, span, may_share_times, np.ones(count, bool), None, (), np.empty((count, 0)), False)


def next_times(own, state, count):
    return future.times_after(own, state.recent.panel, np.arange(1, count + 1))


def next_dates(kind, step, *dates_of_each, zone=None, count=2):
    seconds = [[pd.Timestamp(date, tz=zone).timestamp() for date in dates] for dates in dates_of_each]
    found = next_times(Clock(kind, zone, 0, step, ()), state_of(*seconds), count)
    moments = pd.to_datetime(found.ravel(), unit="s", utc=True).tz_convert(zone)
    return " ".join(moments.strftime("%m-%d/%H")).replace("/00", "")


def test_a_day_keeps_its_time_when_the_clocks_change_and_an_hour_its_length():
    assert next_dates(clock.WALL, DAY, ["2021-03-27 09:00"], zone="Europe/Oslo") == "03-28/09 03-29/09"
    assert next_dates(clock.WALL, DAY / 2, ["2021-03-27 09:00"], zone="Europe/Oslo") == "03-27/21 03-28/10"
    assert next_dates(clock.BUSINESS, 1, ["2021-01-07 09:00"]) == "01-08/09 01-11/09"
    assert next_times(Clock(clock.PLAIN, None, 0, 2 * DAY, ()), state_of([1], [5]), 1).tolist() == [
        [1 + 2 * DAY],
        [5 + 2 * DAY],
    ]


def test_each_series_keeps_its_day_of_the_month():
    ends, thirtieths, fifteenths = ["2020-11-30", "2020-12-31"], ["2020-11-30", "2020-12-30"], ["2020-12-15 06:00"]
    assert next_dates(clock.MONTHS, 1, ends, thirtieths, fifteenths) == "01-31 02-28 01-30 02-28 01-15/06 02-15/06"
    assert next_dates(clock.MONTHS, 1, ["2021-01-30", "2021-02-28"]) == "03-30 04-30"
    assert next_dates(clock.MONTHS, 1, ["2021-02-28"]) == "03-31 04-30"
    assert next_dates(clock.EVES, 3, ["2021-01-31 23:00"], ["2021-01-30"], count=1) == "05-01 04-01"


def test_twelve_dates_without_a_weekend_go_on_avoiding_it():
    firsts, lasts = (pd.date_range("2020-01-01", periods=12, freq=rule).astype(str) for rule in ("BMS", "BME"))
    assert next_dates(clock.MONTHS, 1, firsts, count=5) == "01-01 02-01 03-01 04-01 05-03"
    assert next_dates(clock.MONTHS, 1, lasts) == "01-29 02-26"
    for others in firsts[1:], ["2019-12-01", *firsts]:
        assert next_dates(clock.MONTHS, 1, others, count=5) == "01-01 02-01 03-01 04-01 05-01"


def test_times_are_uneven_beyond_a_tenth_of_the_gaps():
    def is_uneven(last_gaps):
        times = np.cumsum([0, *[1] * (10 - len(last_gaps)), *last_gaps])
        return future.is_uneven(Clock(clock.PLAIN, None, 0, 1, ()), state_of(times, [0.5], [0.25]).recent.panel)

    assert [is_uneven(gaps) for gaps in ([1.5], [1.005, 0.995], [1.02, 0.98])] == [False, False, True]


@pytest.mark.parametrize(
    ("kind", "step", "days", "steps"),
    [(clock.MONTHS, 1, 31, 1), (clock.MONTHS, 1, 34, 2), (clock.MONTHS, 3, 365, 4), (clock.PLAIN, DAY, 0.01, 1)],
)
def test_a_duration_in_steps_may_be_a_tenth_over(kind, step, days, steps):
    own = Clock(kind, None, 0, step, ())
    assert table.Horizon(seconds=days * DAY).in_steps(own, SimpleNamespace(kinds=["durations"]), 0) == steps
    assert Clock(clock.WALL, None, 0, 30, ()).step_in_words() == "30 seconds"


def training_of(times):
    return Training.read(Input({"time": times}), np.arange(len(times)) % 7.0, None, None, time_column="time")


def test_the_least_history():
    assert table.read_panel(training_of(np.arange(20) % 3), 0) is not None
    assert (
        table.read_panel(training_of(np.arange(19) % 3), 0)
        is table.read_panel(training_of(np.arange(20) % 2), 0)
        is None
    )


@pytest.mark.parametrize(
    ("n", "n_odd", "gap", "are_strays"), [(300, 3, 21, True), (300, 4, 21, False), (1000, 1, 49, False)]
)
def test_strays_are_a_hundredth_of_the_rows_and_a_twentieth_of_the_span_away(n, n_odd, gap, are_strays):
    times = np.append(np.arange(n, dtype=float), np.full(n_odd, n - 1 + gap))
    assert table.stray_times(times).sum() == n_odd * are_strays


def panel_of(n_series, length):
    series, steps = np.divmod(np.arange(n_series * length), length)
    ones = np.ones(len(steps))
    return Panel(np.arange(len(steps)), series, steps.astype(float), steps, ones, ones)


@pytest.mark.parametrize(
    ("n_series", "length", "most", "shape"),
    [
        (100, 5, 500, (100, 5)),
        (100, 5, 100, (20, 5)),
        (100, 6, 30, (10, 6)),
        (100, 7, 30, (10, 3)),
        (2, 50, 20, (2, 10)),
    ],
)
def test_a_part_of_a_panel_is_some_whole_series_or_the_latest_rows_of_ten(n_series, length, most, shape):
    part = panel_of(n_series, length).part(0, most)
    assert part.steps.reshape(shape).tolist() == [[*range(length - shape[1], length)]] * shape[0]


def test_the_state_keeps_one_window_of_each_series():
    assert state_of(range(5), range(2)).recent.latest(3).times.tolist() == [2, 3, 4, 0, 1]
    assert in_order_of_steps(np.zeros(3, int), np.arange(3.0), np.array([0, 2, 1])).tolist() == [0, 2, 1]
    assert Series((), (), np.zeros(1)).cells().shape == (1, 0)


def test_a_request_from_before_a_step():
    steps = np.array([0, 4, 2, 3])
    past = Past(np.array([2, 4]), steps, np.ones(4), np.empty(0))
    _, origins, horizons = past.ask_from_before(np.array([0, 1, 1]), np.array([4, 3, 2]))
    assert (origins.tolist(), horizons[:2].tolist()) == ([0, 2, -1], [4, 1])


def gap_found(steps, state, knots=(1, 2, 4)):
    global_model = SimpleNamespace(time_feature=0, knots=np.array(knots))
    schema = SimpleNamespace(title=str, shown=lambda _, value: f"{value:g}")
    arguments = state, global_model, schema, np.array(steps, float), np.array(steps)
    return refusal(update._check_gaps, *arguments) or notes(update._check_gaps, *arguments)


def test_a_gap_is_long_beyond_three_horizons_and_refused_beyond_the_history():
    state = state_of([7, 8, 9])
    assert gap_found([10, 22], state) == gap_found([27], state_of([2, 3, 9])) == ""
    assert "jumps 13 steps to 23. Forecasts" in gap_found([10, 23, 24], state)
    assert "jumps 4 steps" in gap_found([13], state_of([9]), knots=[1])
    assert "Forecasts now go on" in gap_found([109], state)
    assert "more than the history's length" in gap_found([110], state)


@pytest.mark.parametrize("may_share_times", [False, True])
def test_a_repeat_has_the_series_and_time_of_an_earlier_row(may_share_times):
    state = state_of([1, 2], [1], may_share_times=may_share_times)
    found = update.are_repeats(state, np.array([0, 1, 0, 0, -1, -1]), np.array([2.0, 2, 3, 3, 5, 5]))
    assert found.tolist() == [True, False, False, not may_share_times, False, False]


def test_only_a_broken_limit_is_dropped():
    def limits(*y):
        found = update.loosened(Support(0, 5, None, np.empty(0)), np.array(y, float), (-9, inf))
        return found.low, found.high

    assert [limits(0, 5), limits(-1, 5), limits(0, 6)] == [(0, 5), (-9, 5), (0, inf)]


@pytest.fixture
def model():
    return pyfast.load(saved_models.FOLDER / "v3" / "auto-later.scorewood")


def on_days(*days):
    rows = saved_models.table()[0].iloc[[1] * len(days)]
    return rows.assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
def test_the_horizon_of_each_kind_of_row(model):
    """Its history ends on day 59."""
    fit = model.update(on_days(61, 62), [3, 4])._fitted
    assert fit.horizons(fit.schema.read(on_days(59, 60, 62, 65), "it")).tolist() == [0, 1, 1, 3]
    assert "is missing in some rows" in refusal(model.predict, on_days(70, np.nan))


def test_the_next_rows_reach_the_last_knot_and_have_a_limit(model, monkeypatch):
    fit = model._fitted
    assert len(fit.next_rows(None, None, False)) == fit.global_model.knots[-1] == 18
    monkeypatch.setattr(series_model, "_MOST_NEXT_ROWS", 5)
    assert [bool(refusal(fit.next_rows, steps, None, False)) for steps in (5, 6)] == [False, True]


def test_each_row_is_given_its_latest_back_test(model):
    fit = model._fitted
    latest = {row: backtest for backtest, row in enumerate(fit.held_out().rows.tolist())}
    expected = np.full(60, np.nan)
    expected[[*latest]] = fit.held_out(np.array([*latest.values()])).forecasts.mean()
    np.testing.assert_equal(model.oob_distribution().mean(), expected)
