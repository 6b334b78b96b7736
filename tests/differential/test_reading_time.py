"""How a table is read as series: steps, seasons, strays and keys. Each rule is met on both sides of its limit."""

import datetime
from itertools import product

import numpy as np
import pytest

from pyfast._auto.series import seasons
from pyfast._auto.series.clock import Clock, usual_step
from pyfast._auto.series.keys import Series
from pyfast._auto.series.past import Past
from pyfast._auto.series.table import stray_times
from pyfast._input.columns import DATE, DURATION, NUMBER
from pyref.auto.problem.features import as_number
from pyref.auto.series import clock as ref_clock
from pyref.auto.series import cycles, keys, panel
from pyref.table import Table
from support.twins import close

MONDAY = datetime.datetime(2024, 1, 1)


def days(*numbers):
    return [MONDAY + datetime.timedelta(float(number)) for number in numbers]


def months(step, count, day=1, early=lambda _: 0):
    firsts = (datetime.datetime(2001 + k // 12, 1 + k % 12, day) for k in range(0, step * count, step))
    return [first - datetime.timedelta(early(k)) for k, first in enumerate(firsts)]


def weekdays(count):
    return days(*(k for k in range(count) if k % 7 < 5))


TIMES = {
    "numbers": [0.5, 1, 1.5, 3],
    "durations": [datetime.timedelta(hours=k) for k in range(5)],
    **{f"every {step:.4g} days": days(*step * np.arange(9)) for step in (1 / 1440, 1 / 288, 1 / 289, 1 / 24, 0.5, 0.7)},
    **{f"every {step} days": days(*step * np.arange(9)) for step in (1, 2, 3.5, 3.53, 3.55, 7, 14, 30, 91, 364, 365)},
    **{f"{step} months": months(step, 9) for step in (1, 2, 3, 6, 12, 24)},
    **{f"about {step} days": days(*np.cumsum([step, step, step + 1] * 3)) for step in (28, 29, 30, 31, 32, 58, 63)},
    "years of equal length": months(12, 4),
    "month ends": months(1, 9, early=lambda _: 1),
    "two long months": months(1, 9)[6:],
    "the ends of two long months": months(1, 9, early=lambda _: 1)[6:],
    "mid-months": months(1, 9, day=15),
    "eves": months(1, 14, early=lambda k: k // 6 % 2),
    "eves and another day": months(1, 14, early=lambda k: k // 6),
    **{f"weekdays of {count} days": weekdays(count) for count in (12, 15, 16, 30)},
    "weekdays and a Saturday": [*weekdays(33), *days(33)],
    "weekdays and a Sunday": [*weekdays(33), *days(34)],
    "every other weekday": weekdays(60)[::2],
}


@pytest.mark.parametrize("name", TIMES)
def test_the_clock(name):
    times = TIMES[name]
    holds = {datetime.datetime: DATE, datetime.timedelta: DURATION}.get(type(times[0]), NUMBER)
    asked = [times[-1] + (times[1] - times[0]) * k / 4 for k in range(-9, 40)]
    for series in [times], [times[:2], times[1:]], [[time] for time in times]:
        seconds = np.array([as_number(time) for own in series for time in own], float)
        found = Clock.learn(seconds, np.repeat(range(len(series)), list(map(len, series))), holds, None)
        expected = ref_clock.Clock.learn(series)
        assert found.kind.split()[-1] == expected.kind
        assert found.step == close(expected.step)
        assert (list(found.seasons), found.window, found.year) == (expected.seasons, expected.window, expected.year)
        assert found.steps_of(np.array([*map(as_number, asked)], float)).tolist() == [*map(expected.step_of, asked)]


def test_the_usual_step():
    for n_others, n_alike, near in product([0, 3, 17, 18, 19, 27, 28], [1, 2, 3], [3, 3.25, 4.75, 5]):
        gaps = [4.0] * n_alike + [near] + [10.0 + k for k in range(n_others)]
        ticks = np.cumsum([0, *gaps])
        for is_log in False, True:
            found = usual_step(ticks, np.zeros(len(ticks), int), "plain", is_log)
            assert found == close(ref_clock.usual_step("plain", [ticks.tolist()], is_log))


def test_stray_times():
    usual = [np.arange(n) for n in (4, 5, 6, 7, 8, 290, 300, 500)]
    usual += [np.append(np.arange(30), 60 + np.arange(9)), np.arange(12) ** 2]
    n_with_strays = 0
    for body, count, gap, side in product(usual, [1, 2, 3, 4], [20, 21, 24, 25, 31, 32, 400], [-1, 1]):
        times = side * np.append(body, body[-1] + gap + np.arange(count)).astype(float)
        if len(body) < 100 or (count > 2 and gap in (24, 25)):
            first, last = panel.without_strays(times.tolist())
            expected = (times < first) | (times > last)
            assert stray_times(times).tolist() == expected.tolist()
            n_with_strays += expected.any()
    assert n_with_strays > 20


def assert_same_key(X, categorical, unit=None):
    """The time is the first column."""
    y = X[:, -1] * 5 + np.arange(len(X)) % 3
    table = Table.of(X.tolist(), y.tolist(), categorical=categorical)
    n_categories = np.array([len(set(column)) * (k in categorical) for k, column in enumerate(X.T)])
    expected = keys.series_columns(table, 0, unit)
    assert Series.learn(X, y, n_categories, 0, unit).features == expected
    return expected


def test_the_columns_that_name_a_series():
    random = np.random.default_rng(0)
    found = set()
    for _ in range(250):
        sizes = random.integers(1, 4, 4)
        X = np.array([*product(range(random.choice([1, 2, 5])), *map(range, sizes))], float)
        X = X[random.random(len(X)) < random.choice([0.3, 0.6, 1])]
        if len(X) < 3:
            continue
        X = np.vstack([X, X[: random.integers(len(X) // 6 + 1)]])
        X[:, 0] += random.choice([0, 0, 1 / 256]) * np.arange(len(X))
        X[:, 4] /= random.choice([1, 2])
        categorical = np.flatnonzero(random.random(4) < 0.6)[1:].tolist()
        found.add(assert_same_key(X, categorical, random.choice([None, None, 1])))
    assert {len(key) for key in found} == {0, 1, 2, 3}


def test_a_column_that_nearly_names_the_series_gives_way():
    time, store = np.divmod(np.arange(240.0), 24)
    assert assert_same_key(np.column_stack([time, np.minimum(store, 22), store]), [1, 2]) == (2,)


def test_rows_that_share_times_are_parted_by_the_column_that_explains_them():
    time, colour, store, _ = np.array([*np.ndindex(8, 2, 3, 3)], float).T
    assert assert_same_key(np.column_stack([time, colour, store]), [1, 2]) == (2,)


@pytest.mark.parametrize("is_category", [False, True])
def test_only_eight_columns_of_a_kind_are_tried(is_category):
    time, series = np.divmod(np.arange(40.0), 2)
    others = [time % 3] * 8
    for count, expected in (7, (8,)), (8, ()):
        X = np.column_stack([time, *others[:count], series])
        assert assert_same_key(X, range(1, count + 2) if is_category else ()) == expected


def test_series_that_log_at_their_own_moments():
    found = set()
    for gaps in product([8], [8, 10, 11], [6, 8, 9], [8, 295, 296, 297]):
        for length in 1, 2, 3, 5:
            own = np.cumsum([0, *gaps])[:length]
            X = np.array([[time + offset, k] for k, offset in enumerate([0, 0.5, 2.25]) for time in own], float)
            found.add(assert_same_key(X, [1]))
    assert found == {(), (1,)}


def test_scattered_rows_are_no_panel():
    found = set()
    for length, n_each in product([7, 8, 9, 12, 13], [2, 3]):
        ends = [[time, k] for k in range(30) for time in [0, length - 1, 1 + k % (length - 2)][:n_each]]
        filler = [[time, 30] for time in range(length)]
        found.add(assert_same_key(np.array(ends + filler, float), [1]))
    assert found == {(), (1,)}


def waves(seed):
    random = np.random.default_rng(seed)
    period = random.choice([2, 3, 4, 7, 11])
    length = random.choice([5, 6, 3 * period, 4 * period, 60, 130])
    series = []
    for _ in range(random.integers(1, 4)):
        t = np.arange(length + random.integers(3))
        t = t[random.random(len(t)) >= random.choice([0, 0.1])]
        y = np.cos(2 * np.pi * t / period) + random.choice([0, 0.4, 1]) * np.cos(2 * np.pi * t / period / 4)
        y += t / 9 + random.choice([0.1, 0.7, 1.5]) * random.standard_normal(len(t))
        series.append(dict(zip(t.tolist(), y.tolist(), strict=True)))
    return [*series, {step: 1000 + step / 3 for step in range(20)}, dict.fromkeys(range(9), 0.0)]


def test_seasons_in_the_values():
    lengths = set()
    for seed in range(30):
        series = waves(seed)
        steps, values = ([each for own in series for each in part(own)] for part in (dict.keys, dict.values))
        past = Past(np.cumsum([*map(len, series)]), np.array(steps), np.array(values), np.empty(0))
        correlations, count = seasons.correlations(past, 2 * ref_clock.LONGEST_SEASON)
        scores = [own for own in map(cycles.scores_of, series) if own]
        assert correlations == pytest.approx(cycles.correlations(scores) if scores else [], abs=1e-9)
        found, contrast = seasons.seasons_in(correlations, count)
        expected = cycles.own_seasons(series)
        assert (found, contrast) == (expected[0], close(expected[1]))
        lengths.add(len(found))
        for of_calendar in (), (4, 12), (10,), (5, 12) if found else ():
            assert list(seasons.choose_seasons(of_calendar, past)) == cycles.choose_seasons([*of_calendar], series)
    assert lengths == {0, 1, 2}


def test_the_seasons_that_given_correlations_show(monkeypatch):
    """Eighths, so that peaks and contrasts tie."""
    random = np.random.default_rng(0)
    monkeypatch.setattr(cycles, "scores_of", lambda own: own)
    for _ in range(600):
        found = random.integers(-1, 5, random.integers(3, 26)) / 8
        count = random.choice([100, 256, 400, 1024, 1600, 6400])
        monkeypatch.setattr(cycles, "correlations", lambda _, found=found: found.tolist())
        assert seasons.seasons_in(found, count) == cycles.own_seasons([range(count)])
