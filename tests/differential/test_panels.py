"""Reading a table in time: its series, steps, seasons and stray times; drawing its trials, and weighing by them."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pyfast._auto.series import backtests, seasons, table
from pyfast._auto.series.clock import Clock
from pyfast._auto.series.keys import Series
from pyfast._auto.series.panel import Panel
from pyfast._auto.series.weights import shrunk_weights
from pyfast._input.columns import DATE
from pyref.auto.problem.chooser import Chooser
from pyref.auto.series import backtests as ref_backtests
from pyref.auto.series import clock as ref_clock
from pyref.auto.series import cycles, keys
from pyref.auto.series import panel as ref_panel
from pyref.auto.series import weights as ref_weights
from pyref.table import Table
from support import strategies as s

STEPS = {
    "15min": ("wall", [96, 672]),
    "h": ("wall", [24, 168]),
    "D": ("wall", [7, 365]),
    "B": ("business", [5, 261]),
    "W": ("wall", [52]),
    "30D": ("wall", []),
    "MS": ("months", [12]),
    "ME": ("months", [12]),
    "QS": ("months", [4]),
    "YS": ("months", []),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_the_clock(step, zone):
    """With gaps, and across a change of the clocks."""
    dates = pd.date_range("2021-03-13", periods=120, freq=step, tz=ZoneInfo(zone))
    dates = dates[np.random.default_rng(0).random(120) < 0.8].to_pydatetime().tolist()
    seconds = np.array([date.timestamp() for date in dates])
    found = Clock.learn(seconds, np.zeros(len(dates), int), DATE, zone)
    expected = ref_clock.Clock.learn([dates])
    assert (found.kind, list(found.seasons)) == (expected.kind, expected.seasons) == STEPS[step]
    later = dates[-1] + datetime.timedelta(400)
    assert found.steps_of(np.append(seconds, later.timestamp())).tolist() == [*map(expected.step_of, [*dates, later])]
    assert np.diff(found.steps_of(seconds)).min() == 1


def panel_of(series, steps, y):
    return Panel(np.arange(len(y)), series, steps.astype(float), steps, y, np.ones(len(y)))


@given(s.seeds, st.sampled_from([(), (2,), (5,), (9,), (4, 20)]), st.sampled_from([(), (4,), (7,)]), st.booleans())
@s.examples(0.3)
def test_the_seasons_in_the_values(seed, periods, of_calendar, walks):
    random = np.random.default_rng(seed)
    series, steps = np.divmod(np.flatnonzero(random.random(300) < 0.9), 100)
    noise = random.standard_normal(len(steps)) / 3
    y = sum((random.standard_normal(n)[steps % n] for n in periods), noise.cumsum() if walks else noise) * 10.0**series
    windows = [dict(zip(steps[series == k].tolist(), y[series == k].tolist(), strict=True)) for k in range(3)]
    found = seasons.choose_seasons(of_calendar, panel_of(series, steps, y).past(y))
    assert list(found) == cycles.choose_seasons(list(of_calendar), windows)


@given(
    s.seeds,
    st.integers(1, 4),
    st.integers(1, 3),
    st.sampled_from([0.1, 0.6, 1]),
    st.booleans(),
    st.booleans(),
    st.none() | st.just(1),
)
@s.examples(0.5)
def test_the_columns_that_name_the_series(seed, n_shops, n_goods, filled, shop_is_a_label, log_apart, unit):
    random = np.random.default_rng(seed)
    x = np.array([*np.ndindex(n_shops, n_goods, 12)], float)
    x = x[np.append(True, random.random(len(x) - 1) < filled)]
    x = np.column_stack([x, random.integers(0, 2, len(x)), random.random(len(x))])
    x[:, 2] += log_apart * (x[:, 0] * 3 + x[:, 1]) / 4096
    categorical = [0, 1, 3] if shop_is_a_label else [1, 3]
    n_categories = np.array([len(set(x[:, k])) * (k in categorical) for k in range(5)])
    y = random.normal(x[:, 0] * 9)
    for is_log in False, True:
        expected = keys.series_columns(Table.of(x.tolist(), y.tolist(), None, categorical), 2, unit, is_log)
        assert Series.learn(x, y, n_categories, 2, unit, is_log).features == expected


@given(st.lists(st.integers(0, 40), min_size=2, max_size=40), st.lists(st.integers(-900, 900), max_size=3))
@example([2, 2, 5, 6, 7, 11, 16, 26, 26, 26], [3, 4, -128])
def test_stray_times(usual, odd):
    first, last = ref_panel.without_strays(usual + odd)
    assert table.stray_times(np.array(usual + odd, float)).tolist() == [not first <= t <= last for t in usual + odd]


@given(s.seeds, st.sampled_from([1, 3, 8, 30]), st.sampled_from([40, 60_000]))
@s.examples(0.3)
def test_drawing_trials(seed, horizon, most):
    random = np.random.default_rng(seed)
    series, steps = np.divmod(np.sort(random.integers(0, 180, 150)), 60)
    panel = panel_of(series, steps, np.zeros(150))
    records = [ref_panel.Record(k, t, t, 0, 1, []) for k, t in zip(series.tolist(), steps.tolist(), strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backtests, "MOST_BACKTESTS", most)
        patch.setattr(ref_backtests, "MOST_BACKTESTS", most)
        past = panel.past(panel.y)
        found = backtests.Backtests.draw(panel, horizon, seed, earliest=25)
        expected = ref_backtests.draw_backtests(records, ref_panel.Past.of(records, [0] * 150), horizon, 25, seed)
    asked = found.requests
    assert [*zip(found.rows, asked.series, past.steps[asked.origins], asked.horizons, strict=True)] == expected
    assert 1 <= asked.horizons.min() <= asked.horizons.max() <= horizon


@given(s.seeds, st.sampled_from([0.2, 1]), st.sampled_from([0, 0.03]))
@s.examples(0.3)
def test_the_cautious_stack(seed, credibility, least):
    random = np.random.default_rng(seed)
    errors, w = random.standard_normal((14, 3)) * [1, 1.2, 30], random.uniform(1, 3, 14)
    errors[0] += 500
    expected = ref_weights.shrunk_weights(errors.tolist(), w.tolist(), Chooser(), "weights", credibility, least)
    assert shrunk_weights(errors, w, credibility, least) == pytest.approx(expected, abs=1e-4)


def test_month_starts_of_another_zone_are_one_step_apart():
    dates = pd.date_range("2021", periods=30, freq="MS", tz="Europe/London").tz_convert("UTC").to_pydatetime().tolist()
    seconds = np.array([date.timestamp() for date in dates])
    found = Clock.learn(seconds, np.zeros(30, int), DATE, None).steps_of(seconds)
    assert found.tolist() == [*map(ref_clock.Clock.learn([dates]).step_of, dates)] == list(range(-29, 1))
