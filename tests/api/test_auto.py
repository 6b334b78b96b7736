import numpy as np
import pytest

from pyfast import AutoForestRegressor, ConformalRegressor, DistributionForestRegressor, metrics
from pyfast._auto.learners import boosting, ridge
from pyfast._auto.problem import problem
from support.data import numbers

LEVELS = np.arange(21) / 20


def auto(**options):
    return AutoForestRegressor(random_state=0, **options)


def test_a_smooth_trend_is_forecast_better_than_by_a_plain_forest():
    (X, noise), (Z, other) = numbers(400, 4), numbers(400, 4, seed=1)
    y, z = 9 * X.sum(axis=1) + noise / 4, 9 * Z.sum(axis=1) + other / 4
    model, plain = auto().fit(X, y), DistributionForestRegressor(random_state=0).fit(X, y)
    forecast = model.predict_distribution(Z)
    assert metrics.crps(z, forecast) < 0.6 * metrics.crps(z, plain.predict_distribution(Z))
    assert np.array_equal(forecast.ppf(LEVELS), model.predict_quantiles(Z, LEVELS))
    assert (np.diff(forecast.ppf(LEVELS)) >= 0).all()
    assert (forecast.cdf(forecast.ppf(0.3)[:, 0]) >= 0.3 - 1e-9).all()
    assert sum(model.weights_.values()) == pytest.approx(1)
    assert all(name in model.summary() for name in model.weights_)
    assert model.feature_importances_.sum() == pytest.approx(1)
    seen, unseen, unseen_by_plain = model.predict_distribution(X), model.oob_distribution(), plain.oob_distribution()
    assert metrics.crps(y, seen) < metrics.crps(y, unseen) < metrics.crps(y, unseen_by_plain)


def test_a_mass_at_zero_survives_and_nothing_falls_below_it():
    X, latent = numbers(500)
    y = np.maximum(latent - 2, 0)
    forecast = auto().fit(X[:300], y[:300]).predict_distribution(X[300:])
    assert forecast.ppf(0).min() == 0
    assert forecast.cdf(0).mean() == pytest.approx((y[300:] == 0).mean(), abs=0.07)


def test_bounds_hold_and_can_be_lifted():
    X, _ = numbers(150)
    y = X[:, 0] * X[:, 1]
    assert auto(y_bounds=(0, y.max())).fit(X, y).predict_quantiles(X, 1).max() <= y.max()
    assert auto().fit(X, y).predict_quantiles(X, 0).min() >= 0
    assert auto(y_bounds=(None, None)).fit(X, y).predict_quantiles(X, 0).min() < 0


@pytest.mark.parametrize("n", [1, 2, 3, 5, 20])
def test_few_rows_and_a_constant_target(n):
    X, y = numbers(n)
    assert np.isfinite(auto().fit(X, y).predict_quantiles(X, LEVELS)).all()
    constant = auto().fit(X, np.full(n, 0.1))
    found = {*constant.predict_quantiles(X, LEVELS).flat, *constant.predict(X)}
    assert found == {0.1} if n > 1 else 0.05 < min(found) < 0.1 < max(found) < 0.15  # one row is no certainty


def test_the_recipe_for_large_tables(monkeypatch):
    for module in problem, boosting:
        monkeypatch.setattr(module, "MANY_ROWS", 300)
        monkeypatch.setattr(module, "TREE_ROWS", 100)
    assert auto().fit(*numbers(400)).score(*numbers(400, seed=1)) > 0.6


@pytest.mark.parametrize("calibration", ["split", "oob"])
@pytest.mark.parametrize("learner", ["cqr", "distributional"])
def test_inside_conformal_intervals(learner, calibration):
    model = ConformalRegressor(auto(), method=learner, calibration=calibration, random_state=0).fit(*numbers(600))
    Z, z = numbers(1000, seed=1)
    assert metrics.coverage(z, model.predict_interval(Z)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.slow
def test_a_smooth_law_takes_the_kernel_and_is_the_same_in_any_batch_and_on_any_threads():
    X = numbers(2300, 5)[0]
    y = np.sin(4 * (X[:, 0] + X[:, 1] - X[:, 2])) + 0.01 * np.random.default_rng(0).standard_normal(len(X))
    model, threaded = (auto(n_jobs=count).fit(X[:2100], y[:2100]) for count in (1, 2))
    found = model.predict_quantiles(X[2100:], [0.1, 0.5])
    assert np.abs(found[:, 1] - y[2100:]).mean() < 0.02
    assert np.array_equal(found, threaded.predict_quantiles(X[2100:], [0.1, 0.5]))
    assert np.array_equal(found[7:8], model.predict_quantiles(X[2107:2108], [0.1, 0.5]))
    with pytest.warns(UserWarning, match="far outside"):
        assert np.abs(model.predict_quantiles(np.full((1, 5), 1e9), [0.5])) < 3


def test_more_columns_than_rows_all_collinear():
    random = np.random.default_rng(0)
    hidden = random.standard_normal((90, 3))
    X, y = np.hstack([hidden @ random.standard_normal((3, 150)), np.ones((90, 2))]), hidden @ [1, -2, 3]
    assert auto().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.98


def test_a_failed_factorisation_drops_its_centre_alone(monkeypatch):
    def fail(*_, **__):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(ridge, "eigh", fail)
    model = auto().fit(*numbers(400))
    assert model.score(*numbers(400, seed=1)) > 0.6


def test_a_target_that_is_looked_up_among_many_other_columns_is_forecast_as_well_as_by_a_plain_forest():
    random = np.random.default_rng(0)
    X = random.random((1200, 40))
    X[:, 0] = random.integers(0, 30, len(X))
    y = np.cumsum(random.uniform(0.2, 1, 30))[X[:, 0].astype(int)]
    fitted = (model.fit(X[:900], y[:900]) for model in (auto(), DistributionForestRegressor(20, random_state=0)))
    ours, plain = (metrics.crps(y[900:], model.predict_distribution(X[900:])) for model in fitted)
    assert ours < plain + 0.002
