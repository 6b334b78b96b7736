"""Forecasts for later rows and for new units."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from pyfast import AutoForestRegressor, ConformalRegressor, DataWarning, metrics
from support.data import forest


def auto(**options):
    return AutoForestRegressor(random_state=0, **options)


def shops(trend=0.1, days=260):
    """Three series with their own levels, a trend and a weekend."""
    day, shop = np.divmod(np.arange(3 * days), 3)
    X = pd.DataFrame({"date": pd.Timestamp("2021-01-04") + pd.to_timedelta(day, "D"), "shop": np.array([*"abc"])[shop]})
    return X, 50 + 20 * shop + trend * day + 6 * (day % 7 > 4) + np.random.default_rng(0).standard_normal(len(X))


def sites(count, seed):
    """A site's features tell it apart, but say nothing of its own effect."""
    random, site = np.random.default_rng(seed), np.repeat(np.arange(count), 8)
    X = pd.DataFrame({"site": site, "depth": random.random(count)[site], "dose": random.random(len(site))})
    return X, X["dose"].to_numpy() + 3 * random.standard_normal(count)[site] + 0.3 * random.standard_normal(len(site))


@pytest.mark.parametrize("trend", [0, 0.1])
def test_a_trend_is_followed_and_none_is_invented(trend):
    X, y = shops(trend)
    order = np.random.default_rng(0).permutation(600)
    model = auto(time_column="date").fit(X.iloc[order], y[order])
    assert np.abs(model.predict(X[600:]) - y[600:]).mean() < 1.3
    assert metrics.coverage(y[600:], model.predict_interval(X[600:])) > 0.85
    assert np.abs(model.predict(X[:600]) - y[:600]).mean() < 1.3
    assert "steps ahead" in model.summary()
    unseen = model.oob_distribution().mean()[np.argsort(order)]
    assert (np.isnan(unseen[:180]).all(), np.isnan(unseen[400:]).any()) == (True, False)


def test_a_random_walk_starts_from_its_end_and_widens():
    y = np.random.default_rng(1).standard_normal(400).cumsum()
    model = auto(time_column=0).fit(np.arange(400)[:, None], y)
    near, far = model.predict_interval([[400], [500]])
    assert near[0] < y[-1] < near[1]
    assert np.ptp(far) > 2 * np.ptp(near)


def test_a_new_series_gets_a_wide_interval():
    X, y = shops()
    model = auto(time_column="date", unit_column="shop").fit(X[:600], y[:600])
    with pytest.warns(DataWarning, match="'shop'"):
        new = model.predict_interval(X[600:].assign(shop="d"))
    assert metrics.mean_width(new) > 3 * metrics.mean_width(model.predict_interval(X[600:]))


def test_too_little_history_falls_back_with_a_warning():
    X, y = shops(days=2)
    with pytest.warns(UserWarning, match="time_column"):
        assert np.isfinite(auto(time_column="date").fit(X, y).predict(X)).all()


@pytest.mark.parametrize("make", [auto, lambda **options: ConformalRegressor(forest(), random_state=0, **options)])
def test_new_units_are_covered_and_need_no_unit_column(make):
    (X, y), (Z, z) = sites(120, 0), sites(200, 1)
    model = make(unit_column="site").fit(X, y)
    assert metrics.coverage(z, model.predict_interval(Z)) > 0.83
    assert np.array_equal(model.predict_interval(Z), model.predict_interval(Z.drop(columns="site")))


def test_out_of_bag_forecasts_know_nothing_of_their_own_unit():
    X, y = sites(60, 0)
    weights = forest(unit_column="site", n_estimators=30).fit(X, y).oob_distribution()
    assert not any(np.isin(weights.atoms(row)[0], y[X["site"] == row // 8]).any() for row in range(0, 480, 7))


def test_the_latest_rows_calibrate():
    X, y = shops()
    model = ConformalRegressor(forest(), time_column="date").fit(X[::-1], y[::-1])
    assert model.estimator_.predict_quantiles(X, 1).max() <= y[:585].max()


def test_in_a_pipeline_and_a_search():
    X, y = shops(days=60)
    pipeline, grid = Pipeline([("model", auto())]), {"model__time_column": ["date"]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring=metrics.crps_scorer, error_score="raise")
    assert -3 < search.fit(X, y).best_score_ < 0


@pytest.mark.parametrize("role", ["time_column", "unit_column"])
@pytest.mark.parametrize("values", [None, 1, [None, *range(59)]], ids=["absent", "constant", "partly empty"])
def test_an_unusable_column_is_named(role, values):
    X, y = shops(days=20)
    with pytest.raises(ValueError, match=f"{role}.*'it'|'it'.*{role}"):
        auto(**{role: "it"}).fit(X if values is None else X.assign(it=values), y)
