"""The estimators among scikit-learn's own tools."""

import numpy as np
import pytest
import sklearn
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.estimator_checks import parametrize_with_checks

from pyfast import ConformalRegressor, DistributionTreeRegressor, JointForestRegressor, SurvivalForestRegressor, metrics
from support.data import ESTIMATORS, forest, numbers

X, y = numbers()


class OfAnyNumbers(SurvivalForestRegressor):
    """scikit-learn's checks give plain targets, which are read here as durations that have ended."""

    def fit(self, X, y, sample_weight=None):
        if y is None:
            raise ValueError("requires y to be passed, but the target y is None")
        times = column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)
        return super().fit(X, {"time": times - times.min(), "event": np.ones(len(times))}, sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, {"time": np.ravel(y) - np.min(y), "event": np.ones(len(np.ravel(y)))}, sample_weight)


def expected_failures(estimator):
    if isinstance(estimator, DistributionTreeRegressor):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "rows are drawn or divided at random, whatever they weigh"}


@pytest.mark.slow
@pytest.mark.floors
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [
        DistributionTreeRegressor(min_samples_leaf=1),
        JointForestRegressor(8, random_state=0),
        OfAnyNumbers(random_state=0),
        *(make() for name, make in ESTIMATORS.items() if name != "tree"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_quantiles_pass_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), forest()).fit(X, y)
    expected = pipeline[-1].predict_quantiles(pipeline[0].transform(X), [0.9, 0.1])
    assert np.array_equal(pipeline.predict(X, quantiles=[0.9, 0.1]), expected)
    assert np.array_equal(pipeline.predict(X, quantiles=0.1), expected[:, 1])


@pytest.mark.parametrize(
    "scorer", [metrics.crps_scorer, metrics.make_pinball_scorer([0.1, 0.9]), metrics.make_interval_scorer(0.8)]
)
def test_a_search_by_each_scorer_prefers_a_tree_that_splits(scorer):
    pipeline = make_pipeline(StandardScaler(), DistributionTreeRegressor())
    search = GridSearchCV(pipeline, {"distributiontreeregressor__max_depth": [0, 2]}, scoring=scorer).fit(X, y)
    assert search.best_estimator_[-1].max_depth == 2
    assert scorer(search, X, y) == scorer(search.best_estimator_, X, y) < 0


def test_metadata_routing_delivers_weights_and_groups():
    w, groups, rows = 1.0 + np.arange(200) % 3, np.arange(200) % 2, np.arange(160)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False), forest().set_fit_request(sample_weight=True)
        )
        model = ConformalRegressor(inner, random_state=0).set_fit_request(sample_weight=True, groups=True)
        given = {"sample_weight": w, "groups": groups}
        options = {"cv": [(rows, np.arange(160, 200))], "return_estimator": True, "scoring": lambda *_: 0}
        [routed] = cross_validate(model, X, y, params=given, **options)["estimator"]
        direct = model.fit(X[rows], y[rows], groups[rows], w[rows])
    assert np.array_equal(routed.predict_interval(X, groups=groups), direct.predict_interval(X, groups=groups))


def test_inspection():
    model = forest().fit(X, y)
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0
    curve = partial_dependence(model, X, [0], grid_resolution=5)["average"][0]
    assert curve[-1] - curve[0] > 2
