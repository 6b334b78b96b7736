"""The simple forecasts of a series, and the facts about it: C's are pyref's."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast._auto.series.past import BASE_FORECASTS
from pyfast._base.native import lib, pointer, struct
from pyref.auto.series.base_forecasts import NAMES, Origin
from support import strategies as s

WIDTH = lib.SW_N_GUESSES + lib.SW_N_FACTS
HORIZONS = [0, 1, 7, 500]


def ask(steps, values, seasons, window, firsts, stops, horizons):
    steps, firsts, stops, horizons = (np.array(each, np.int64) for each in (steps, firsts, stops, horizons))
    values = np.array(values, float)
    history = struct(
        "sw_history",
        n=len(steps),
        steps=pointer(steps, "int64_t"),
        values=pointer(values),
        seasons=seasons,
        window=window,
    )
    columns = {"firsts": firsts, "stops": stops, "horizons": horizons}
    requests = struct("sw_questions", n=len(stops), **{name: pointer(own, "int64_t") for name, own in columns.items()})
    out = np.empty((len(stops), WIDTH))
    return lib.sw_guess(history, requests, pointer(out)), out


def from_the_end(steps, values, seasons, window=512):
    status, out = ask(steps, values, seasons, window, [0] * 4, [len(steps)] * 4, HORIZONS)
    assert status == lib.SW_OK
    return out


def assert_same_guesses(steps, values, seasons, window=512):
    origin = Origin(dict(zip(steps.tolist(), values.tolist(), strict=True)), seasons, window)
    expected = [[*origin.base_forecasts(horizon), *origin.series_features(horizon)] for horizon in HORIZONS]
    assert from_the_end(steps, values, seasons, window) == pytest.approx(np.array(expected), rel=1e-6, abs=1e-7)


KINDS = {
    "positive": lambda y, t: y,
    "signed": lambda y, t: y - 25,
    "closed days": lambda y, t: y * (t % 4 > 0),
    "mostly zero": lambda y, t: y * (y * 1000 % 1 < 0.3),
    "wild": lambda y, t: np.where(t % 23 == 17, 900, y),
    "wild at the end": lambda y, t: np.where(t == t[-1], -900, y),
    "a jump": lambda y, t: np.where(t > 20, 30 * y, y),
    "a closure": lambda y, t: np.where(abs(t - t[len(t) // 2]) < 2, y / 90, y + 200),
    "a launch": lambda y, t: (y + 200) * (t > t[-1] - 6),
    "two jumps": lambda y, t: y + 500 * (t > 5) + 900 * (t > 20),
    "a jump through zero": lambda y, t: y - 500 * (t > 20),
    "a seasonal peak": lambda y, t: np.where(t == t[-1] - t[-1] % 12, 400, y) + 380 * (t == t[-1] - t[-1] % 12 - 12),
}


@given(
    s.seeds,
    st.sampled_from(list(KINDS)),
    st.sampled_from([1, 2, 3, 7, 15, 40, 110]),
    st.sampled_from([(), (4,), (7,), (12,), (4, 12), (3, 10)]),
    st.sampled_from([0, 0.2, 0.7]),
    st.sampled_from([30, 512]),
)
@s.examples(1)
def test_any_series(seed, kind, n, seasons, missing, window):
    random = np.random.default_rng(seed)
    t = np.cumsum(random.geometric(1 - missing, n))
    y = (20 + t / 9 + 5 * random.random(12)[t % 12]) * random.lognormal(0, 0.1, n)
    assert_same_guesses(t - 40, KINDS[kind](y, t), seasons, window)


@pytest.mark.parametrize("low", [-0.5, 0, 0.5])
@pytest.mark.parametrize("seasons", [(), (6,)])
def test_events_of_exactly_the_size_that_is_far_at_any_place(low, seasons):
    """The usual change is 1, so 5 is far. Random sizes would never meet that, and seldom come at an end."""
    t = np.arange(24)
    usual = low + np.array([0, 1, 1, 0, 1, 0, 0, 1] * 3)
    for start, length, size in product([0, 1, 2, 9, 21, 22, 23], [1, 2, 9, 24], [-5, 4, 5, 6, 30]):
        y = usual + size * ((t >= start) & (t < start + length))
        assert_same_guesses(t, y, seasons)


def test_an_outlier_in_each_length_of_a_short_series():
    for n in range(3, 14):
        t = np.arange(n)
        assert_same_guesses(t, 10 + np.sin(t) + 900 * (t == 2), ())


def test_a_first_value_that_recurs_is_no_wild_one_and_may_come_before_a_jump():
    t = np.arange(24)
    y = np.where(t > 5, 0, 40) + t % 2 * (t > 0) - 40 * (t == 0)
    assert_same_guesses(t, y + 3.0, (6,))


def test_the_longest_window():
    statuses = [ask([0], [1], (), window, [0], [1], [1])[0] for window in (2**20, 2**20 + 1)]
    assert statuses == [lib.SW_OK, lib.SW_INVALID]


@pytest.mark.parametrize("value", [0.0, 3.7, -2.0])
def test_every_guess_of_a_constant_series_is_that_constant(value):
    assert from_the_end(np.arange(30), np.full(30, value), (4,))[:, : lib.SW_N_GUESSES] == pytest.approx(value)


def test_seasonal_naive_repeats_the_last_season():
    assert from_the_end(np.arange(8), [1, 2, 3, 4, 5, 6, 7, 8], (4,))[:, NAMES.index("seasonal naive")].tolist() == [
        8,
        5,
        7,
        8,
    ]


def test_an_origin_reads_nothing_after_it_or_of_another_series():
    values = np.random.default_rng(0).random(50)
    steps = np.arange(50) % 25
    _, found = ask(steps, values, (4,), 512, [25] * 4, [40] * 4, HORIZONS)
    assert found.tolist() == from_the_end(steps[25:40], values[25:40], (4,)).tolist()


@pytest.mark.parametrize(
    "fault",
    [
        {"steps": [0, 1, 1]},
        {"steps": [1, 0, 1]},
        {"values": [1, np.nan, 2]},
        {"seasons": (0, 4)},
        {"seasons": (600,)},
        {"window": 0},
        {"firsts": [-1]},
        {"firsts": [3]},
        {"stops": [4]},
        {"horizons": [-1]},
    ],
    ids=str,
)
def test_bad_questions_are_refused(fault):
    good = {"steps": [0, 1, 2], "values": [1, 2, 3], "seasons": (), "window": 512}
    good |= {"firsts": [0], "stops": [3], "horizons": [1]}
    assert ask(**good)[0] == lib.SW_OK
    assert ask(**good | fault)[0] == lib.SW_INVALID


def test_both_packages_give_the_base_forecasts_the_same_names():
    assert [*BASE_FORECASTS] == NAMES
