"""Several targets, as users give them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

import pyfast
from pyfast import DataWarning, JointForestRegressor, metrics, plot
from support.containers import CONTAINERS

X = np.random.default_rng(0).random((60, 2))
Y = pd.DataFrame({"wind": X[:, 0] * 8, "sun": np.arange(60) % 5})


def fitted(targets):
    return JointForestRegressor(4, random_state=0).fit(X, targets)


def forecast_of(targets):
    return fitted(targets).predict_distribution(X[:3])


def test_a_dependence_that_no_marginal_shows():
    random = np.random.default_rng(0)
    Z, first = random.random((1500, 3)), random.standard_normal(1500)
    targets = pd.DataFrame({"wind": first, "sun": np.where(Z[:, 0] < 0.5, first, -first)})
    model = JointForestRegressor(min_samples_leaf=20, random_state=0).fit(Z, targets)
    forecast = model.predict_distribution([[0.8, 0.5, 0.5], [0.2, 0.5, 0.5]])
    assert (forecast.cov()[:, 0, 1] * [-1, 1]).min() > 0.7
    assert forecast.marginal("sun").mean() == pytest.approx(forecast.mean()[:, 1])


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_targets_and_outcomes_go_by_name_in_any_container(container):
    found, expected = forecast_of(container(Y)), forecast_of(Y.to_numpy())
    assert_array_equal(found.marginal("sun").mean(), expected.marginal(1).mean())
    swapped = container(Y[:3][["sun", "wind"]])
    assert_array_equal(found.energy_score(swapped), expected.energy_score(Y[:3].to_numpy()))


@pytest.mark.parametrize("named", [dict, pd.Series])
def test_weights_and_bounds_go_by_name(named):
    forecast, given = forecast_of(Y), named({"sun": 1, "wind": 7})
    assert_array_equal(forecast.combine(given).mean(), forecast.combine([7, 1]).mean())
    assert_array_equal(forecast.probability(0, given), forecast.probability(0, [7, 1]))
    assert_array_equal(forecast.energy_score(given), forecast.energy_score([7, 1]))
    with pytest.raises(ValueError, match=r"weights names \['sun', 'rain'\], but the targets are \['wind', 'sun'\]"):
        forecast.combine(named({"sun": 1, "rain": 7}))


def test_a_series_with_no_names_goes_by_position():
    forecast = forecast_of(Y)
    assert_array_equal(forecast.combine(pd.Series([7, 1])).mean(), forecast.combine([7, 1]).mean())


def test_targets_named_by_numbers():
    forecast = forecast_of(Y.set_axis([1, 2], axis=1))
    assert_array_equal(forecast.combine(pd.Series({2: 0, 1: 1})).mean(), forecast.marginal(0).mean())
    with pytest.warns(DataWarning, match="means the target named 2.*position 0"):
        assert_array_equal(forecast.marginal(1).mean(), forecast.marginal(2).mean())


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (Y.assign(sun="high"), "target 'sun' of y must hold real numbers: it holds the text 'high'"),
        (pl.from_pandas(Y.assign(sun=pd.Timestamp("2020"))), "target 'sun' of y must hold real numbers"),
        (Y.assign(sun=np.nan), "target 'sun' of y contains NaN"),
        (Y.set_axis(["sun", "sun"], axis=1), "more than one target named 'sun'"),
        ({"wind": Y["wind"], "sun": [1, 2]}, r"target 'sun' of y has shape \(2,\), but 'wind' has \(60,\)"),
        ({"wind": 1, "sun": 2}, "rows by targets"),
        (np.zeros((60, 1001)), "1 to 1,000 targets"),
    ],
)
def test_bad_targets_are_named(targets, message):
    with pytest.raises(ValueError, match=message):
        fitted(targets)


def test_bad_questions_are_refused():
    forecast = forecast_of(Y)
    with pytest.raises(ValueError, match="weights must keep the sum"):
        forecast.combine([1e308, -1e308])
    for target in 2, True, np.array([0, 1]), "rain":
        with pytest.raises(ValueError, match=r"position below 2 or one of \['wind', 'sun'\]"):
            forecast.marginal(target)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: pyfast.ConformalRegressor(model).fit(X, Y["wind"]),
        lambda model: pyfast.explain(model, X[:1], X[:5], quantile=0.5),
        lambda model: metrics.crps_scorer(model, X, Y),
        lambda model: metrics.make_pinball_scorer([0.5])(model, X, Y),
        lambda model: plot.effect(model, X, 0),
        lambda model: plot.fan_chart(model.predict_distribution(X)),
        lambda model: pyfast.predict_distribution(
            TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, Y), X
        ),
    ],
)
def test_what_takes_one_target_says_so(use):
    with pytest.raises(TypeError, match="of one target"):
        use(fitted(Y))


def test_an_estimator_of_one_target_names_the_joint_forest():
    with pytest.raises(ValueError, match="JointForestRegressor"):
        pyfast.DistributionForestRegressor().fit(X, Y)
