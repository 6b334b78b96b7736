"""Whole calibrations, from the division of the rows to the intervals."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from pyfast import ConformalRegressor, DistributionForestRegressor
from pyfast._conformal.sources import unit_masses
from pyfast._conformal.thresholds import Ranked, across_folds
from pyfast._conformal.tracking import _Group
from pyref import calibration, holdout, rng, tracking
from pyref.conformal import METHODS, Method, masses_by_unit, weighted_threshold
from pyref.forest import grow_forest
from pyref.ranks import exact
from pyref.split import Options
from pyref.table import Table
from support import strategies as s
from support.twins import assert_same_forecasts, close

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 12, (70, 2)).tolist()
y = [int(a + (1 + 4 * (b > 5)) * RANDOM.integers(-3, 4)) for a, b in X]
TABLE, NEW, SEED = Table.of(X, y), [[0, 0], [11, 3], [2, 9], [8, 11]], 4


def forest():
    options = {"max_samples": 20, "max_depth": 2, "min_samples_leaf": 3, "leave_one_out": False}
    return DistributionForestRegressor(3, random_state=1, **options)


def ref_forest(table):
    return grow_forest(table, Options(max_depth=2, min_samples_leaf=3), 3, 20, 1)


def ref_fit(table):
    return ref_forest(table).forecast


@pytest.mark.parametrize("depth", [None, 1])
@pytest.mark.parametrize("name", METHODS)
def test_split(name, depth):
    model = ConformalRegressor(forest(), method=name, confidence_level=0.5, calibration_size=40, group_depth=depth)
    expected = calibration.by_split(Method(name, 0.5), ref_fit, TABLE, 40, SEED, depth or 0)
    assert len(expected.thresholds) == 1 + (depth or 0)
    assert model.set_params(random_state=SEED).fit(X, y).predict_interval(NEW) == close([*map(expected.interval, NEW)])


@pytest.mark.parametrize("name", METHODS)
def test_out_of_bag(name):
    model = ConformalRegressor(forest(), method=name, confidence_level=0.8, calibration="oob").fit(X, y)
    expected = calibration.out_of_bag(Method(name, 0.8), ref_forest(TABLE), TABLE)
    assert model.predict_interval(NEW) == close([*map(expected.interval, NEW)])


@pytest.mark.parametrize("side", ["upper", "lower"])
@pytest.mark.parametrize("name", METHODS)
def test_one_side(name, side):
    model = ConformalRegressor(forest(), method=name, calibration_size=40, group_depth=1, confidence_level=0.6)
    expected = calibration.by_split(Method(name, 0.6, side=side), ref_fit, TABLE, 40, SEED, 1)
    assert model.set_params(random_state=SEED).fit(X, y).predict_interval(NEW, side=side) == close(
        [*map(expected.interval, NEW)]
    )


@pytest.mark.parametrize("units", [None, [k % 9 % 7 + k // 50 * 7 for k in range(70)]], ids=["rows", "units"])
@pytest.mark.parametrize("name", METHODS)
def test_cross(name, units):
    model = ConformalRegressor(forest(), method=name, calibration="cross", cv=3, random_state=SEED)
    if units:  # a Pipeline keeps the column from the forest
        model.set_params(estimator=make_pipeline(forest()), unit_column=2)
    model.fit(np.column_stack([X, units]) if units else X, y)
    folds = holdout.folds(rng.word(SEED, calibration.DIVISION_STREAM), range(70), units, 3)
    fits = {}

    def fit(table):
        key = tuple(table.y)
        return fits[key] if key in fits else fits.setdefault(key, ref_fit(table))

    for level, side in (0.8, "both"), (0.7, "upper"), (0.7, "lower"):
        expected = [calibration.cross(Method(name, level, side=side), fit, TABLE, folds, row, units) for row in NEW[:2]]
        assert model.predict_interval(NEW[:2], level, side=side) == close(expected)


@given(st.lists(st.tuples(s.small, st.integers(0, 5)), min_size=1, max_size=20), st.sampled_from([0.3, 0.5, 0.8]))
def test_the_threshold_of_units(rows, level):
    scores, units = (list(column) for column in zip(*rows, strict=True))
    groups = np.zeros(len(rows), np.intp)
    found = Ranked.of(np.array(scores, float), groups, 1, unit_masses(np.array(units), groups)).thresholds(level)
    assert found[0] == weighted_threshold(scores, masses_by_unit(units), level)


def prefit():
    """A calibrated model, pyref's forecaster, and the calibration outcomes, some of them outside every forecast."""
    outcomes = [value + 40 * (k % 13 == 0) - 50 * (k % 17 == 1) for k, value in enumerate(y[40:])]
    model = ConformalRegressor(forest().fit(X[:40], y[:40]), method="cqr", prefit=True, confidence_level=0.7).fit(
        X[40:], outcomes
    )
    return model, ref_fit(Table.of(X[:40], y[:40])), exact(outcomes)


def test_calibrated_distributions():
    model, forecast, outcomes = prefit()
    held, draws = [*map(forecast, X[40:])], np.random.default_rng(0).random(30)
    expected = [calibration.recalibrated(forecast(row), held, outcomes, draws) for row in NEW]
    with pytest.warns(UserWarning, match="finer than 30 calibration rows"):
        assert_same_forecasts(model.predict_distribution(NEW, calibrated=True), expected, at=[0, 4.5])


def test_updates():
    (model, forecast, outcomes), method = prefit(), Method("cqr", 0.7)
    [threshold] = method.thresholds([*map(forecast, X[40:])], outcomes).values()

    def static(rows):
        return [method.interval(forecast(row), threshold) for row in rows]

    tracker = tracking.Tracker.start(Fraction(3, 10), static(X[40:]), outcomes, Fraction(1))
    drifting = [
        value + k / 3 + 1e3 * k * (k == 9 or 20 <= k < 27) - 1e4 * (k == 30) + 0.01 for k, value in enumerate(y[:40])
    ]
    for (low, high), outcome in zip(static(X[:40]), exact(drifting), strict=True):
        tracker.update(low, high, outcome)
    model.update(X[:25], drifting[:25]).update(X[25:40], drifting[25:])
    assert model.predict_interval(NEW) == close([tracker.interval(*ends) for ends in static(NEW)])


@pytest.mark.parametrize("n", [1, 19, 20, 41])
def test_what_updates_start_from(n):
    intervals = np.column_stack([np.zeros(n + 2), np.append([0, 0], np.arange(n) + 1)])
    outcomes = (np.arange(n + 2) % 5) ** 3.0
    found = _Group.start(intervals, outcomes, 1.0)
    ends = [*map(exact, intervals.tolist())]
    expected = tracking.Tracker.start(Fraction(1, 10), ends, exact(outcomes.tolist()), Fraction(1))
    assert [found.least_width, found.usual_error] == close([expected.least_width, expected.usual_error])


@pytest.mark.parametrize(("level", "n_groups"), [(0.5, 4), (0.75, 2), (0.9, 1)])
def test_a_learned_group_has_five_rows_for_each_miss(level, n_groups):
    x = np.arange(100)[:, None]
    model = ConformalRegressor(
        forest(), method="cqr", confidence_level=level, calibration_size=50, group_depth=2, random_state=SEED
    )
    method, table = Method("cqr", level), Table.of(x.tolist(), x[:, 0].tolist())
    expected = calibration.by_split(method, ref_fit, table, 50, SEED, 2)
    assert len(expected.thresholds) == n_groups
    rows = x[::9].tolist()
    assert model.fit(x, x[:, 0]).predict_interval(rows) == close([*map(expected.interval, rows)])


@given(st.lists(st.lists(st.tuples(s.small, st.integers(0, 3)), min_size=1, max_size=8), min_size=2, max_size=4))
def test_the_threshold_across_folds_is_that_of_all_their_values(folds):
    ranked, values, masses = [], [], []
    for k, fold in enumerate(folds):
        scores, units = (list(column) for column in zip(*fold, strict=True))
        groups = np.zeros(len(fold), np.intp)
        ranked.append(Ranked.of(np.array(scores, float), groups, 1, unit_masses(np.array(units), groups)))
        values, masses = values + [score + k / 4 for score in scores], masses + masses_by_unit(units)
    ends = [lambda scores, k=k: scores + k / 4 for k in range(len(folds))]
    for level in 0.2, 0.5, 0.7:
        assert across_folds(ranked, ends, np.zeros(1, np.intp), level) == [weighted_threshold(values, masses, level)]


def test_updates_of_points_that_are_never_negative():
    model = ConformalRegressor(forest().fit(X, [2] * 70), method="cqr", prefit=True, confidence_level=0.7).fit(
        X[:9], [2] * 9
    )
    point, outcomes = (Fraction(2), Fraction(2)), [2.01, 0.001, 0.002, 0, 0.0004, 0.0001]
    tracker = tracking.Tracker.start(Fraction(3, 10), [point] * 9, exact([2] * 9), scale=Fraction(1))
    for outcome in exact(outcomes):
        tracker.update(*point, outcome)
    assert tracker.adjust(*point)[0] < 0
    assert model.update(X[:6], outcomes).predict_interval(NEW[:1]) == close([tracker.interval(*point)])
