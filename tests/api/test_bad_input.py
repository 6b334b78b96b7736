"""Bad input gets an error that names its cause, and the earlier fit stays usable."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import pyfast
from pyfast._base.native import pointer
from support.data import ESTIMATORS, forest, numbers

X, y = numbers(80)
ONES = np.ones(80)


def changed(array, value):
    copy = array.astype(
        type(value) if isinstance(value, complex) else object if isinstance(value, str | dict) else float
    )
    copy.flat[5] = value
    return copy


BAD_DATA = [
    (X, changed(y, np.nan), None, "y contains NaN.*position 5"),
    (X, changed(y, np.inf), None, "y contains infinity"),
    (X, changed(y, "high"), None, "y must hold real numbers.*high"),
    (X, changed(y, 1j), None, "Complex"),
    (X, np.ma.masked_greater(y, 2), None, "y contains NaN or a missing value"),
    (X, y * 1e120, None, "rescale y"),
    (X, y * 1e-120, None, "rescale y"),
    (X, y[:-1], None, "y has 79 values"),
    (X, X, None, "y must be one-dimensional"),
    (X, None, None, "y is None"),
    (X[:0], y[:0], None, "0 rows"),
    (X[:, :0], y, None, "0 feature"),
    (X[:, 0], y, None, "two-dimensional"),
    ([[1, 2], [3]], [1, 2], None, "same length"),
    (X + np.array([0, 0, np.inf]), y, None, "column 2 of X contains infinity"),
    (X.astype(complex), y, None, "Complex"),
    (np.full((80, 1), {}), y, None, "holds a dict"),
    (np.full((80, 1), 10**400), y, None, "too large"),
    (sparse.csr_array(X), y, None, "sparse"),
    (np.broadcast_to(0.0, (10**9 + 1, 1)), y, None, "limits are"),
    (np.broadcast_to(0.0, (80, 10**6 + 1)), y, None, "limits are"),
    (X, y, -ONES, "sample_weight must not be negative"),
    (X, y, 1e31 * ONES, "sample_weight must not be negative or above"),
    (X, y, 0 * ONES, "sample_weight is zero"),
    (X, y, ONES[1:], "sample_weight has 79"),
]


@pytest.fixture(params=ESTIMATORS)
def name(request):
    return request.param


def test_bad_data(name):
    model = ESTIMATORS[name]().fit(X, y)
    before = model.predict_interval(X)
    for features, targets, weights, cause in BAD_DATA:
        with pytest.raises((ValueError, TypeError), match=cause):
            model.fit(features, targets, sample_weight=weights)
    assert np.array_equal(model.predict_interval(X), before)


def test_bad_predictions(name, tmp_path):
    model = ESTIMATORS[name]()
    for call in model.predict, model.predict_interval, lambda _: model.save(tmp_path / "model"):
        with pytest.raises(NotFittedError):
            call(X)
    model.fit(X, y)
    for call, cause in [
        (lambda: model.predict(X[:, :2]), "X has 2 features"),
        (lambda: model.predict(changed(X, np.inf)), "column 2 of X contains infinity"),
        (lambda: model.predict(X, quantiles=1.5), "quantiles must lie from 0 to 1"),
        (lambda: model.predict(X, quantiles=[np.nan]), "quantiles must lie"),
        (lambda: model.predict(X, quantiles=[]), "quantiles must be"),
        (lambda: model.predict(X, quantiles=np.zeros(100_001)), "100,000 levels"),
        (lambda: model.predict_interval(X, 90), "confidence_level"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert model.predict_interval(X[:0]).shape == (0, 2)


BAD_OPTIONS = {
    "forest": {
        "n_estimators": [0, 2.0, 10**6],
        "criterion": ["mae", None],
        "quantiles": [[0, 0.5], "median", np.full(1001, 0.5)],
        "leave_one_out": ["yes"],
        "splitter": ["worst"],
        "algorithm": ["fast"],
        "max_depth": [-1, 1.5],
        "min_samples_split": [1, 1.5],
        "min_samples_leaf": [0, True, None, "best"],
        "max_features": [0, 1.5, "half"],
        "max_leaf_nodes": [0],
        "min_impurity_decrease": [-1],
        "ccp_alpha": [np.nan, "0"],
        "categorical_features": ["auto", [3], ["size"], [True, False]],
        "max_samples": [0, 81, 1.5],
        "bootstrap": [2],
        "aggregation": ["mean"],
        "n_jobs": [0, 1.5],
        "random_state": [-1, "seed"],
        "verbose": ["loud"],
    },
    "auto": {"y_bounds": [(1, 0), 3, (0, 1)], "keep_rows": ["yes"]},
    "validated": {
        "fractions": [(0.5, 0.5), (0.5, 0.5, 0.5), (0.998, 0.001, 0.001)],
        "delta": [0, 1],
        "leaf_penalty": [-1],
        "n_candidates": [0],
        "y_bounds": [(0, 1)],
    },
    "regional": {"n_leaves": [0, 3], "leaf_cost": [0], "allocation": ["even"], "region_column": [7], "n_regions": [0]},
    "conformal": {
        "method": ["naive"],
        "confidence_level": [1],
        "calibration": ["cv"],
        "calibration_size": [0, 1.5],
        "group_depth": [-1],
        "y_bounds": [(0, 1)],
    },
}


@pytest.mark.parametrize(("name", "option"), [(name, option) for name in BAD_OPTIONS for option in BAD_OPTIONS[name]])
def test_bad_options(name, option):
    for value in BAD_OPTIONS[name][option]:
        with pytest.raises((ValueError, TypeError), match=option):
            ESTIMATORS[name]().set_params(**{option: value}).fit(X, y)


def test_bad_arguments_of_functions():
    forecast, metrics, selection = forest().fit(X, y).predict_distribution(X), pyfast.metrics, pyfast.selection
    for call, cause in [
        (lambda: pyfast.Forecast([1, 2]), "predict_distribution"),
        (lambda: forecast[np.zeros((2, 2), int)], "one dimension"),
        (lambda: forecast.crps(y[1:]), "79 values"),
        (lambda: forecast.sample(10**12), "size"),
        (lambda: pyfast.MinMaxHeap([np.nan]), "value"),
        (lambda: metrics.crps(y, y), "forecast must be of one target, from predict_distribution; got ndarray"),
        (lambda: metrics.pinball_loss(y, X, [0.5]), "predicted must be"),
        (lambda: metrics.coverage(y, X), "shape"),
        (lambda: metrics.coverage([0], [[1, 0]]), "from low to high"),
        (lambda: metrics.mean_width(np.zeros((0, 2))), "no rows"),
        (lambda: metrics.coverage_by_group([0], [[0, 1]], ["a", "b"]), "groups has 2"),
        (lambda: metrics.coverage_by_group([0], [[0, 1]], "a"), "one label for each row"),
        (lambda: metrics.crps_scorer(object(), X, y), "predict_distribution"),
        (lambda: selection.expected_fit_risk(0, [0.5], [1], [1]), "sum to 1"),
        (lambda: selection.loss_bound("crps", (0, None)), "finite"),
        (lambda: selection.select_candidate([1, 2], loss_bound=3), "rows by candidates"),
        (lambda: selection.select_candidate(X, loss_bound=1, difference_bounds=[1]), "3 by 3"),
        (lambda: selection.select_candidate(X, loss_bound=1, difference_bounds=np.zeros((3, 3))), "differ by more"),
        (lambda: pyfast.allocation.allocate_penalized([1], 1e300, 1, 1e-300), "more leaves than can be counted"),
        (lambda: pointer(y[::2]), "contiguous"),
        (lambda: pointer(y.astype(">f8")), "array of double"),
    ]:
        with pytest.raises((ValueError, TypeError, IndexError), match=cause):
            call()
