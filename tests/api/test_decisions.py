"""Monotone constraints, explanations, wrapped targets and several targets."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression

import pyfast
from pyfast import AutoForestRegressor, ConformalRegressor, explain, metrics
from support import strategies as s
from support.data import ESTIMATORS, forest, frame, numbers

X, y = frame()


@cache
def constrained(kind):
    targets = {"zeros": np.maximum(y - 3, 0), "counts": np.round(y)}.get(kind, y + np.sin(20 * X["size"].fillna(0)))
    options = {"unit_column": "site"} if kind == "units" else {}
    model = AutoForestRegressor(random_state=0, monotonic_cst={"size": 1, "when": -1}, **options)
    return model.fit(X.assign(site=np.arange(240) // 4), targets, 1 + X["new"] if kind == "weights" else None)


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize("kind", ["zeros", "counts", "weights", "units"])
@given(st.sampled_from(["Oslo", "Lima", "Kobe", None]), st.sampled_from([True, False, None]), st.integers(-99, 600))
@s.examples(0.15)
def test_every_quantile_is_monotone(kind, city, new, day):
    row = {"size": day / 400, "city": city, "new": new, "when": X["when"].min() + pd.Timedelta(days=day), "site": day}
    levels, model = np.linspace(0, 1, 14), constrained(kind)
    rising = model.predict_quantiles([row | {"size": size} for size in np.linspace(-1, 2, 40)], levels)
    falling = model.predict_quantiles([row | {"when": when} for when in X["when"].sort_values()[::8]], levels)
    assert np.diff(rising, axis=0).min() >= 0 >= np.diff(falling, axis=0).max()
    assert (rising[-1] > rising[0]).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotonic_cst": {"city": 1}}, "'city'"),
        ({"monotonic_cst": {"colour": 1}}, "'colour'"),
        ({"monotonic_cst": {"size": 2}}, "monotonic_cst"),
        ({"monotonic_cst": {"size": 1}, "time_column": "when"}, "time_column"),
    ],
)
def test_constraints_that_mean_nothing(options, cause):
    with pytest.raises(ValueError, match=cause):
        AutoForestRegressor(**options).fit(X, y)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_contributions_add_up_for_every_estimator(name):
    model = ESTIMATORS[name]().fit(X, y)
    for asked, expected in ({}, model.predict(X[:3])), ({"quantile": 0.9}, model.predict(X[:3], quantiles=0.9)):
        found = explain(model, X[:3], X[-6:], **asked)
        assert found.base_value + found.values.sum(axis=1) == pytest.approx(expected)
        assert list(found.feature_names) == list(X.columns)


def test_sampled_contributions_lie_within_their_standard_errors_of_the_exact_ones():
    Z, z = numbers(300, 14)
    mixed, averaged = (forest(aggregation=name).fit(Z, z) for name in ("mixture", "quantile_average"))
    exact, sampled = (explain(model, Z[:4], Z[-10:], random_state=0) for model in (mixed, averaged))
    assert not exact.standard_errors.any()
    assert np.abs(sampled.values - exact.values).max() <= max(5 * sampled.standard_errors.max(), 1e-9)
    quantiles = [explain(mixed, Z[:4], Z[-10:], quantile=0.9, random_state=seed) for seed in (0, 1)]
    apart = np.sqrt(((quantiles[0].values - quantiles[1].values) ** 2).mean() / 2)
    assert 0.5 < apart / np.sqrt((quantiles[0].standard_errors ** 2).mean()) < 2


def test_a_transformed_target_is_seen_through():
    wrapped = TransformedTargetRegressor(forest(), func=np.log, inverse_func=np.exp).fit(X, np.exp(y))
    forecast = pyfast.predict_distribution(wrapped, X)
    assert forecast.ppf(0.3) == pytest.approx(np.exp(wrapped.regressor_.predict_quantiles(X, 0.3)))
    assert metrics.crps_scorer(wrapped, X, np.exp(y)) == pytest.approx(-metrics.crps(np.exp(y), forecast))
    with pytest.raises(ValueError, match="non-decreasing"):
        forecast.transform(np.negative).mean()


@pytest.mark.parametrize("calibration", ["split", "cross"])
def test_a_plain_regressor_is_calibrated_on_one_side(calibration):
    (Z, z), (A, a) = numbers(600), numbers(2000, seed=1)
    model = ConformalRegressor(LinearRegression(), calibration=calibration, random_state=0).fit(Z, z)
    intervals = model.predict_interval(A, side="upper")
    assert np.isneginf(intervals[:, 0]).all()
    assert (a <= intervals[:, 1]).mean() == pytest.approx(0.9, abs=0.05)


def test_constraints_by_position_are_those_by_key():
    Z, z = numbers(80)
    listed, keyed = (
        AutoForestRegressor(random_state=0, monotonic_cst=signs).fit(Z, z) for signs in ([1, 0, 0], {0: 1})
    )
    assert np.array_equal(listed.predict(Z), keyed.predict(Z))


def test_the_width_of_a_conformal_interval_is_explained_as_calibrated():
    Z, z = numbers(200)
    model = ConformalRegressor(forest(), random_state=0).fit(Z, z)
    found = explain(model, Z[:3], Z[-4:], width=0.8)
    assert found.base_value + found.values.sum(axis=1) == pytest.approx(
        np.diff(model.predict_interval(Z[:3], 0.8))[:, 0]
    )


def test_a_sampled_explanation_is_the_same_in_any_batch():
    wide, target = numbers(200, 12)
    model = forest().fit(wide, target)
    together, alone = (explain(model, rows, wide[-3:], quantile=0.9, random_state=0) for rows in (wide[:3], wide[2:3]))
    assert alone.standard_errors.any()
    assert np.array_equal(together.values[2:], alone.values)


def test_any_number_of_shifts_and_scales_take_a_few_bytes_each_and_do_not_nest():
    start = pyfast.DistributionTreeRegressor().fit([[0]] * 3, [1, 2, 3]).predict_distribution([[0], [0]])
    forecast = start
    for _ in range(200):
        forecast = (-((forecast + 3) * [2, -4] / [2, -4]) + 2)[:] * -1
    assert forecast.ppf([0, 0.5, 1]).tolist() == [[201, 202, 203]] * 2
    assert len(pickle.dumps(forecast)) < len(pickle.dumps(start)) + 100 * 1200
    assert ((start + 1) * 0.1 / 3).cdf((2 + 1) * 0.1 / 3) == pytest.approx(2 / 3)


@pytest.mark.parametrize("factor", [1, 1.03, -1.03, np.array([1.03, -0.7])])
def test_any_number_of_sums_leaves_each_atom_where_the_same_sums_put_an_outcome(factor):
    model = pyfast.DistributionTreeRegressor(max_depth=1).fit(np.zeros((10, 1)), np.arange(10))
    forecast = model.predict_distribution(np.zeros((2, 1))) / 10
    outcomes = np.tile(np.arange(10.0)[:, None], 2) / 10
    for _ in range(25):
        forecast = forecast * factor + 0.1
        outcomes = outcomes * factor + 0.1
    ascending = np.sort(outcomes, axis=0)
    for own in forecast, pickle.loads(pickle.dumps(forecast)):
        assert np.array_equal(own.ppf(np.arange(1, 11) / 10), ascending.T)
        assert own.cdf(ascending[3]) == pytest.approx([0.4, 0.4])
        assert own[1].mean() == pytest.approx(outcomes[:, 1].mean())
