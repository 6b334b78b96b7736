"""Holding out units and later rows, the calendar, a series' latest level, and the dealing of shards."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast import DistributionForestRegressor
from pyfast._data import calendar, shards
from pyfast._data.holdout import Fold, WholeUnits, forward_folds
from pyfast._recipe.later import outlook as later
from pyfast._recipe.later import series
from pyfast._recipe.later.trends import Path
from pyref import holdout, widening
from pyref import later as ref
from pyref.forest import grow_forest
from pyref.split import Options
from pyref.table import Table
from support import strategies as s
from support.twins import assert_same_forecasts, close

units = st.lists(st.integers(0, 6), min_size=3, max_size=20).filter(lambda labels: len(set(labels)) > 2)


@given(units, s.seeds, st.floats(0.1, 1), st.booleans())
def test_subsamples_and_folds_of_units(labels, seed, share, replace):
    rows, size = list(range(len(labels))), max(1, int(share * len(labels)))
    whole, drawn = WholeUnits.of(np.array(labels), len(rows)), holdout.draw(seed, rows, labels, size, replace)
    assert whole.draw(seed, size, replace).tolist() == [drawn[row] for row in rows]
    assert [part.tolist() for part in whole.split(seed, np.array(rows), size)] == [
        *holdout.split(seed, rows, labels, size)
    ]
    assert [fold.held.tolist() for fold in whole.folds(seed, 3)] == holdout.folds(seed, rows, labels, 3)


def test_a_forest_of_units():
    random = np.random.default_rng(0)
    X, sites = random.integers(0, 9, (30, 2)), random.integers(0, 8, 30)
    y = (X[:, 0] + sites + random.integers(0, 3, 30)).tolist()
    options = {"max_samples": 18, "min_samples_leaf": 2, "leave_one_out": False, "random_state": 5}
    found = DistributionForestRegressor(4, unit_column=2, **options).fit(np.column_stack([X, sites]), y)
    expected = grow_forest(Table.of(X.tolist(), y), Options(min_samples_leaf=2), 4, 18, 5, units=sites.tolist())
    assert_same_forecasts(found.oob_distribution(), [*map(expected.out_of_bag, range(30))], at=[4.5])


@given(st.lists(st.integers(0, 30), min_size=1, max_size=40))
def test_back_tests(times):
    found = forward_folds(np.array(times, float), later.STARTS, later.LENGTH)
    assert [(kept.tolist(), held.tolist()) for kept, held in found] == ref.forward_folds(
        times, later.STARTS, later.LENGTH
    )


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_calendar_follows_the_local_clock(zone):
    spring = 1_615_680_000 + 900 * np.arange(60)  # New York's clocks go forward
    seconds = np.append(spring, np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 300))
    epoch = datetime.datetime.fromtimestamp(0, datetime.UTC)
    expected = [ref.calendar((epoch + datetime.timedelta(0, int(s))).astimezone(ZoneInfo(zone))) for s in seconds]
    for part, values in calendar.calendar(seconds.astype(float), zone).items():
        assert values == close([each[part] for each in expected])


@given(s.seeds, st.sampled_from([0.5, 4.0, 90.0]))
@s.examples(0.2)
def test_each_series_level_and_slope(seed, half_life):
    random = np.random.default_rng(seed)
    which, times = np.arange(21) % 3, random.integers(0, 40, 21).astype(float)
    residuals, w = random.standard_normal(21), random.uniform(1, 3, 21)
    past, own = series.Past.of(which, times, w, 3), [(residuals[k::3], times[k::3], w[k::3]) for k in range(3)]
    assert past.level(residuals, half_life, pooled=False)[:3] == close([ref.level(*one, half_life) for one in own])
    assert past.level(residuals, half_life, pooled=True) == close([ref.level(residuals, times, w, half_life)] * 4)
    assert past.slope(residuals, half_life, 2.0)[:3] == close([ref.slope(*one, half_life, 2.0) for one in own])


@pytest.mark.parametrize("kind", ["fading", "arriving", "slope"])
def test_the_course_of_a_level(kind):
    horizons = np.array([0.0, 3, 50])
    assert series.Term(0, kind, 8.0).shape(horizons, 2.0) == close([ref.course(kind, 8, h, 2) for h in horizons])


def test_a_back_test_forecasts_as_the_restart_that_it_chooses():
    """Each series keeps a shock that then fades. The final fit is given the back-test's own history."""
    random, (times, which) = np.random.default_rng(0), np.divmod(np.arange(600), 6)
    shocks = np.where(times < 45, 0, np.exp(-np.maximum(times - 59, 0) / 12) * random.normal(0, 5, 6)[which])
    y, times = shocks + random.normal(0, 0.1, 600), times.astype(float)
    kept, held = np.split(np.arange(600), [360])
    past, horizons = series.Past.of(which[kept], times[kept], np.ones(360), 6), times[held] - 59
    windows, clock = [Fold(kept, held), Fold(kept, held[:0])], series.Clock.of(times)
    trials = later._Trials(windows, [past] * 2, held, np.zeros(240, int), which[held], horizons, np.ones(240), clock)
    centre, tested = trials.restart(Path("zero", [None] * 2, [np.zeros(600)] * 2), y, is_log=False)
    assert tested == close(centre.restart.at(which[held], horizons), 10)
    assert np.abs(tested - y[held]).mean() < np.abs(y[held]).mean() / 3


def test_the_terms_do_not_depend_on_the_unit_of_time():
    in_days, in_hours = (series.possible_terms(11, series.Clock(unit, 400 * unit)) for unit in (1, 24))
    assert [term.time for term in in_hours] == pytest.approx([24 * term.time for term in in_days])


def test_the_unknown_bias():
    errors, window_of = np.random.default_rng(0).standard_normal(30) + 2, np.arange(30) % 4
    assert later.with_unknown_bias(errors, window_of, 9) == close(ref.with_unknown_bias(errors, window_of, 9))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 5))
@s.examples(0.3)
def test_dealing_shards(sizes, n_shards):
    parts = np.split(np.arange(float(sum(sizes))), np.cumsum(sizes)[:-1])
    schema = shards.survey(0, parts[0][:, None], parts[0], None, None).schema
    hands = [shards.deal(0, y[:, None], y, None, schema, int(y[0]), n_shards, n_shards, 4) for y in parts]
    expected = holdout.deal_shards([np.random.default_rng(4).permutation(y).tolist() for y in parts], n_shards)
    assert [[y for hand in hands for y in hand[shard].y] for shard in range(n_shards)] == expected


@given(s.seeds)
@s.examples(0.3)
def test_the_choice_of_terms(seed):
    random = np.random.default_rng(seed)
    terms, w, window_of = random.standard_normal((5, 24)), random.uniform(1, 2, 24), np.arange(24) % 3
    errors, is_slope = random.uniform(-0.5, 1.5, 5) @ terms + random.standard_normal(24), np.arange(5) > 2
    expected = ref.choose_terms(terms, is_slope, errors, w, window_of)
    assert series.choose_terms(terms.T, is_slope, errors, w, window_of) == close(expected)


@given(s.seeds, st.sampled_from([0, 0.5, 1]), st.sampled_from([-0.5, 0, 0.5, 2]), st.sampled_from([2, 5, 40]))
@s.examples(0.6)
def test_the_widening_within_and_beyond_the_back_tests(seed, power, growth, n_horizons):
    random = np.random.default_rng(seed)
    horizons = np.append([1.0, n_horizons], random.integers(1, n_horizons + 1, 85))
    centres, w, is_positive = random.lognormal(0, 1.5, 87) - 0.03, random.uniform(1, 3, 87), seed % 4 > 0
    errors = random.standard_normal(87) * horizons**growth * np.abs(centres) ** power
    asked = n_horizons * np.array([0, 0.5, 1, 1.1, 8]), np.array([3, -1, 0.5, 40, 1])
    expected = widening.learn(errors, horizons, centres, w, is_positive)
    found = later.Widening.learn(errors, horizons, centres, w, is_positive)
    assert found.at(*asked) == pytest.approx(list(map(expected.scale, *asked)), rel=1e-7)


@pytest.mark.parametrize("errors", [[0, 0, 0, 0, 0, 0], [0, 0, 0, 1, -2, 3]])
def test_back_tests_without_error_leave_a_positive_scale(errors):
    given = np.array([errors, [1, 1, 1, 4, 4, 4], [0] * 6, [1] * 6], float)
    found, expected = later.Widening.learn(*given, True), widening.learn(*given, True)
    scales = found.at(np.array([0.0, 4]), np.zeros(2))
    assert scales.min() > 0
    assert scales == pytest.approx([expected.scale(0, 0), expected.scale(4, 0)], rel=1e-7)
