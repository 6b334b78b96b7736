"""With default settings, a result is right or the call is refused."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression

import pyfast
import pyref
from pyfast import AutoForestRegressor, ConformalRegressor, DistributionForestRegressor, DistributionTreeRegressor
from pyfast.dask import DaskForestRegressor
from pyfast.metrics import coverage
from support.data import forest, numbers


def noisy(n, seed):
    random = np.random.default_rng(seed)
    X = random.random((n, 4))
    return X, X[:, 0] + random.normal(size=n)


def crps(model, X, y):
    return model.predict_distribution(X).crps(y).mean()


@pytest.mark.parametrize("model", [DistributionTreeRegressor(), DistributionForestRegressor(30, random_state=0)])
def test_noise_gets_large_leaves_and_a_clean_table_small_ones(model):
    (X, y), new = noisy(1500, 0), noisy(4000, 1)
    model.fit(X, y)
    assert coverage(new[1], model.predict_interval(new[0])) > 0.86
    assert crps(model, *new) < crps(DistributionTreeRegressor(max_depth=0).fit(X, y), *new)
    large = model.min_samples_leaf_
    assert model.fit(X, np.floor(100 * X[:, 0])).min_samples_leaf_ < large / 5


@pytest.mark.parametrize(
    "rule",
    [
        {"max_depth": 9},
        {"max_leaf_nodes": 50},
        {"ccp_alpha": 1e-9},
        {"min_samples_split": 3},
        {"min_impurity_decrease": 1e-9},
    ],
)
def test_beside_a_stopping_rule_nothing_is_chosen(rule):
    X, y = noisy(300, 0)
    given = DistributionTreeRegressor(min_samples_leaf=10, random_state=0, **rule).fit(X, y)
    assert DistributionTreeRegressor(random_state=0, **rule).fit(X, y).to_dict() == given.to_dict()
    assert_array_equal(forest(**rule).fit(X, y).apply(X), forest(min_samples_leaf=2, **rule).fit(X, y).apply(X))


def test_one_outlier_does_not_stop_a_tree_and_the_audit_follows():
    (X, y), new = numbers(300), numbers(2000, seed=1)
    spoiled = np.where(np.arange(300) == 5, 999_999, y)
    tree = DistributionTreeRegressor().fit(X, spoiled)
    widths = [
        np.median(np.diff(each.predict_interval(new[0], 0.8))) for each in (tree, DistributionTreeRegressor().fit(X, y))
    ]
    assert widths[0] < 1.2 * widths[1]
    assert pyref.audit(tree.to_dict(), X.tolist(), spoiled.tolist()).ok
    assert not pyref.audit(tree.to_dict(), X.tolist(), y.tolist()).ok


def test_small_leaves_do_not_cancel_weights():
    """The columns need small leaves, and say nothing of the weights."""
    random = np.random.default_rng(0)
    X, new = random.random((2, 2000, 1))
    is_light = random.random(2000) < 0.5
    y, w = 200 * X[:, 0] + 10 * is_light, np.where(is_light, 1, 9.5)
    shards = da.from_array(X, 1000), da.from_array(y, 1000), da.from_array(w, 1000)
    for model in (
        forest(n_estimators=50).fit(X, y, w),
        pyfast.JointForestRegressor(50, random_state=0).fit(X, y, w),
        DaskForestRegressor(50, random_state=0).fit(*shards),
    ):
        assert (model.predict(new) - 200 * new[:, 0]).mean() == pytest.approx(10 / 10.5, abs=0.9)  # unweighted, 5
    model = forest().fit(X, y, w)
    assert_allclose(model.predict_weights(X[:9]) @ y, model.predict(X[:9]))
    explained = pyfast.explain(model, X[:3], X[3:9])
    assert_allclose(explained.base_value + explained.values.sum(axis=1), model.predict(X[:3]))


@pytest.mark.parametrize("model", [DistributionTreeRegressor(), forest()])
def test_a_table_of_counts_is_spelled_out(model):
    X, y, w = [["a"], ["a"], ["b"], ["b"], ["c"]], [1, 0, 1, 0, 1], [57, 3, 10, 40, 25]
    assert_allclose(model.fit(X, y, w).predict([["a"], ["b"], ["c"]]), [0.95, 0.2, 1], atol=0.05)
    if hasattr(model, "to_dict"):
        assert pyref.audit(model.to_dict(), X, y, w).ok
    else:
        assert len(model.oob_distribution()) == model.predict_weights(X).shape[1] == 5


def test_a_table_of_counts_is_spelled_out_for_several_targets():
    X, y, w = [["a"], ["a"], ["b"], ["b"]], np.array([1, 0, 1, 0]), [57, 3, 10, 40]
    model = pyfast.JointForestRegressor(30, random_state=0).fit(X, np.column_stack([y, 2 * y]), w)
    assert_allclose(model.predict([["a"], ["b"]]), [[0.95, 1.9], [0.2, 0.4]], atol=0.05)
    assert len(model.oob_distribution()) == model.predict_weights(X).shape[1] == 4


@pytest.mark.parametrize("seed", range(3))
def test_few_positive_durations_never_end_at_zero(seed):
    random = np.random.default_rng(seed)
    X, y = random.random((30, 1)), {"time": random.lognormal(0, 1.5, 30), "event": random.random(30) < 0.7}
    assert not pyfast.SurvivalForestRegressor(random_state=0).fit(X, y).predict_distribution(X).cdf(0).any()


def test_a_forest_of_few_units_covers():
    random = np.random.default_rng(0)
    unit = np.arange(320).repeat(30)
    X = np.column_stack([unit, random.random(320)[unit], random.random(len(unit))])
    y = random.normal(size=320)[unit] + 0.3 * random.normal(size=len(unit))
    model = DistributionForestRegressor(unit_column=0, random_state=0).fit(X[:600], y[:600])
    assert coverage(y[600:], model.predict_interval(X[600:])) > 0.78
    joint = pyfast.JointForestRegressor(unit_column=0, random_state=0).fit(X[:600], y[:600, None])
    assert coverage(y[600:], joint.predict_quantiles(X[600:], [0.05, 0.95])[:, 0]) > 0.78


def test_the_default_calibration_follows_each_rows_size():
    random = np.random.default_rng(0)
    size = 10.0 ** random.integers(0, 4, 800)
    X, y = np.log10(size)[:, None], size * (10 + random.normal(size=800))
    widths = np.diff(ConformalRegressor(random_state=0).fit(X, y).predict_interval([[0], [3]]))[:, 0]
    assert_allclose(widths, [3.29, 3290], rtol=0.3)
    other = [ConformalRegressor(LinearRegression(), method=name, random_state=0).fit(X, y) for name in ("auto", "cqr")]
    assert_array_equal(*(each.predict_interval(X) for each in other))


def skill(model, X, y):
    scores = pyfast.evaluate(model, X, y).scores
    return 1 - scores["crps"] / scores["baseline_crps"]


@pytest.mark.parametrize("size", [1, 250.5])
def test_the_baseline_of_events_is_one_rate_times_the_exposure(size):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"risk": random.random(1600), "years": random.lognormal(2, 1, 1600)})
    for rates, least, most in (0.5, -0.03, 0.03), (0.1 + X["risk"] ** 2, 0.4, 0.8):
        y = size * random.poisson(rates * X["years"])
        model = AutoForestRegressor(exposure_column="years", random_state=0).fit(X[:800], y[:800])
        assert least < skill(model, X[800:], y[800:]) < most
    assert "one rate times the exposure" in " ".join(repr(pyfast.evaluate(model, X[800:], y[800:])).split())


def test_the_baseline_of_random_walks_is_naive_through_any_wrapper():
    walks = 100.0 * np.arange(1, 13) + np.random.default_rng(0).normal(size=(46, 12)).cumsum(axis=0)
    step, series = np.divmod(np.arange(walks.size), 12)
    X, y = pd.DataFrame({"shop": series, "week": step}), walks.ravel()
    model = AutoForestRegressor(time_column="week", unit_column="shop", horizon=4, random_state=0)
    doubled = TransformedTargetRegressor(model, func=lambda y: 2 * y, inverse_func=lambda y: y / 2)
    found = []
    for each in model, ConformalRegressor(model), doubled:
        report = pyfast.evaluate(each.fit(X[step < 42], y[step < 42]), X[step >= 42], y[step >= 42])
        assert abs(report.scores["crps"] / report.scores["baseline_crps"] - 1) < 0.25
        assert "seasonal naive" in repr(report)
        found.append(report.scores["baseline_crps"])
    assert_allclose(found, found[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_series_of_mere_noise_are_not_flattered_by_a_naive_baseline():
    step, series = np.divmod(np.arange(600), 12)
    X, y = pd.DataFrame({"shop": series, "week": step}), np.random.default_rng(0).normal(size=600)
    model = AutoForestRegressor(time_column="week", unit_column="shop", random_state=0).fit(X[:480], y[:480])
    assert skill(model, X[480:], y[480:]) < 0.03


@pytest.mark.parametrize("name", ["forest", "auto", "calibrated", "survival"])
def test_a_report_refuses_training_rows_even_among_new_ones(name):
    X, y = noisy(400, 0)
    y = pd.DataFrame({"time": np.exp(y), "event": np.arange(400) % 3 > 0}) if name == "survival" else y
    models = {"forest": forest, "auto": AutoForestRegressor, "calibrated": ConformalRegressor}
    model = models.get(name, pyfast.SurvivalForestRegressor)(random_state=0).fit(X[:200], y[:200])
    assert pyfast.evaluate(model, X[200:], y[200:]).scores["rows"] == 200
    with pytest.raises(ValueError, match=r"rows that the model was fitted on.*Evaluate on rows"):
        pyfast.evaluate(model, X[150:], y[150:])


COUNTS = """
import warnings, numpy as np, pyfast
warnings.simplefilter("ignore", UserWarning)
warnings.simplefilter("error", RuntimeWarning)
random = np.random.default_rng(0)
X = np.column_stack([random.random(200), random.uniform(0.5, 2, 200)])
for size in 1e7, 1e14, 1e20, 1e99:
    few = np.append(size, random.poisson(0.15, 199))
    for exposure in None, 1:
        model = pyfast.AutoForestRegressor(exposure_column=exposure, random_state=0).fit(X, few)
        quantiles = model.predict_quantiles(X, [0.5, 0.999])
        assert np.isfinite(quantiles).all() and np.median(quantiles[:, 0]) == 0, (size, exposure)
    many = np.rint(size * X[:, 1] + np.sqrt(size * X[:, 1]) * random.normal(size=200))
    model = pyfast.AutoForestRegressor(exposure_column=1, random_state=0).fit(X, many)
    assert np.allclose(model.predict_interval(X), size * X[:, 1:], rtol=0.01, atol=0), size
"""


@pytest.mark.slow
@pytest.mark.floors
def test_counts_of_any_size_neither_abort_nor_stall():
    done = subprocess.run([sys.executable, "-c", COUNTS], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
