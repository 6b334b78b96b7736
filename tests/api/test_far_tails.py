"""The automatic forest's tails go past the data, and keep what is known of the target."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyfast

X = np.random.default_rng(0).random((1200, 2))
NOISE = stats.t(4).rvs(1200, random_state=0)
FAR = [1e-6, 1 - 1e-6]


def fit(y, **options):
    return pyfast.AutoForestRegressor(random_state=0, **options).fit(X, y)


def words(model):
    return " ".join(model.summary().split())


@pytest.fixture(scope="module")
def model():
    return fit(3 * X[:, 0] + NOISE)


def test_both_tails_pass_the_data_about_as_far_as_they_should(model):
    low, high = np.median(model.predict_quantiles(X[:50], FAR), axis=0)
    assert low < NOISE.min()
    assert high > 3 + NOISE.max()
    passed = stats.t(4).sf(np.abs(model.predict_quantiles(X, [0.001, 0.999]) - 3 * X[:, :1])).mean(axis=0)
    assert ((passed > 0.0003) & (passed < 0.003)).all()
    assert words(model).count("is a Pareto tail of shape") == 2
    assert "may not exist" not in words(model)


def test_every_summary_comes_from_the_same_atoms(model):
    forecast = model.predict_distribution(X[:6])
    assert_array_equal(forecast.mean(), model.predict(X[:6]))
    assert_allclose(forecast.mean(), forecast.expect(lambda y: y), rtol=1e-12)
    levels = np.array([1e-5, 0.003, 0.05, 0.5, 0.95, 0.9991])
    for level, quantiles in zip(levels, forecast.ppf(levels).T, strict=True):
        assert_array_equal(quantiles, forecast.ppf(level).ravel())
        assert (forecast.cdf(quantiles) >= level - 1e-9).all()
        assert (forecast.cdf(np.nextafter(quantiles, -np.inf)) < level).all()
    grid = (np.arange(100_000) + 0.5) / 100_000
    quantiles = forecast.ppf(grid)
    assert_allclose(forecast.tail_mean(0.99), quantiles[:, 99_000:].mean(axis=1), rtol=0.01)
    assert_allclose(
        forecast.crps(np.full(6, 9.0)), 2 * ((9 - quantiles) * (grid - (quantiles > 9))).mean(axis=1), rtol=1e-4
    )


def test_bounds_and_lattices_hold():
    y = np.clip(np.round(4 * (X[:, 0] + NOISE)) / 4, -12, 12)
    far = fit(y, y_bounds=(-14, 14)).predict_quantiles(X[:50], [1e-8, 1e-3, 0.999, 1 - 1e-8])
    assert_array_equal(far * 4 % 1, 0)
    assert (far.min(), far.max()) == (-14, 14)


def test_a_cap_keeps_its_mass_and_is_not_passed():
    y = np.minimum(3 * X[:, 0] + NOISE, 3)
    forecast = fit(y).predict_distribution(X)
    assert forecast.ppf(1 - 1e-6).max() == 3
    assert forecast.sf(3 - 1e-9).mean() == pytest.approx((y == 3).mean(), abs=0.03)


def test_a_target_of_two_values_gets_no_third():
    assert set(fit(np.where(NOISE > 1, 2.5, -0.7)).predict_quantiles(X, FAR).ravel()) == {-0.7, 2.5}


def test_far_quantiles_obey_a_constraint():
    model = fit(3 * X[:, 0] + (1.2 - X[:, 0]) * NOISE, monotonic_cst={0: 1})
    grid = np.column_stack([np.linspace(0, 1, 40), np.full(40, 0.5)])
    assert (np.diff(model.predict_quantiles(grid, [1e-5, 0.01, 0.99, 1 - 1e-5]), axis=0) >= 0).all()


def test_the_summary_says_when_the_mean_may_not_exist():
    model = fit(stats.lomax(0.7).rvs(1200, random_state=0))
    assert "Its mean may not exist" in words(model)
    assert np.isfinite(model.predict(X[:9])).all()
