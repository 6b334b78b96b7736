"""Inside and around scikit-learn's pipelines, searches and transformed targets."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from pyfast import AutoForestRegressor, ConformalRegressor, metrics, predict_distribution
from support.data import forest, numbers

X, y = numbers(200)
SITES = np.arange(200) % 20


def scaled(estimator):
    return Pipeline([("scale", StandardScaler()), ("model", estimator)])


def search(estimator, cv=2):
    return GridSearchCV(estimator, {}, cv=cv)


@pytest.mark.filterwarnings("ignore:.*sample_weight")
@pytest.mark.parametrize(
    "wrap", [search, lambda one: search(scaled(one)), lambda one: scaled(search(scaled(one)))], ids=["1", "2", "3"]
)
def test_weights_reach_the_estimator_through_any_wrappers(wrap):
    w = np.where(y > 2, 20.0, 1.0)
    wrapped, bare = (
        ConformalRegressor(inner, random_state=0).fit(X, y, sample_weight=w) for inner in (wrap(forest()), forest())
    )
    assert np.array_equal(wrapped.predict(X), bare.predict(X))


class RecordedGroupKFold(GroupKFold):
    seen = None

    def split(self, X, y=None, groups=None):
        RecordedGroupKFold.seen = groups
        return super().split(X, y, groups)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", [lambda one: one, scaled], ids=["bare", "pipeline"])
def test_a_search_by_groups_is_given_the_units_or_else_the_groups(wrap, routing):
    model = ConformalRegressor(wrap(search(forest(), RecordedGroupKFold(2))), random_state=0)
    with sklearn.config_context(enable_metadata_routing=routing):
        model.fit(X, y, groups=SITES % 4)
        assert len(set(RecordedGroupKFold.seen)) == 4
        model.set_params(unit_column=3).fit(np.column_stack([X, SITES]), y, groups=SITES % 4)
        assert len(set(RecordedGroupKFold.seen)) == 15


@pytest.mark.parametrize(
    ("method", "skew"), [("yeo-johnson", lambda z: 10 / (7.2 - z) ** 3), ("box-cox", lambda z: np.exp(z**2 / 8))]
)
def test_a_forecast_that_passes_the_range_of_a_power_transform_is_scored(method, skew):
    table, latent = numbers(400)
    target = skew(latent)
    model = TransformedTargetRegressor(AutoForestRegressor(random_state=0), transformer=PowerTransformer(method))
    model.fit(table[:200], target[:200])
    reached = model.regressor_.predict_quantiles(table[200:], 1).max()
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(model.transformer_.inverse_transform([[reached]])).all()
    constant = np.abs(target[200:] - np.median(target[:200])).mean()
    assert 0 < -metrics.crps_scorer(model, table[200:], target[200:]) < constant
    assert predict_distribution(model, table[200:]).ppf(1).max() < 12 * target[:200].max()


def test_another_transform_with_no_inverse_there_is_named():
    model = TransformedTargetRegressor(
        AutoForestRegressor((None, None), random_state=0), func=np.square, inverse_func=np.sqrt, check_inverse=False
    )
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match=r"transform has no inverse.*y_bounds"):
        metrics.crps_scorer(model.fit(X, np.abs(y)), X, np.abs(y))


def test_an_infinite_interval_stays_infinite_through_a_transform():
    model = TransformedTargetRegressor(ConformalRegressor(forest()), transformer=StandardScaler()).fit(X, y)
    with pytest.warns(UserWarning, match="infinite"):
        assert metrics.make_interval_scorer(0.99)(model, X, y) == -np.inf


@pytest.mark.parametrize("depth", [None, 1])
@pytest.mark.parametrize("prefit", [False, True])
def test_a_position_behind_a_transformer_is_one_in_its_output(prefit, depth):
    table = pd.DataFrame({"site": SITES, "a": X[:, 0], "b": X[:, 1]})
    moved = make_column_transformer(("passthrough", ["a", "b"]), remainder="passthrough")

    def intervals(estimator, rows):
        if prefit:
            estimator.fit(rows[SITES < 8], y[SITES < 8])
        model = ConformalRegressor(estimator, prefit=prefit, group_depth=depth, confidence_level=0.2, random_state=0)
        return model.fit(rows[SITES >= 8], y[SITES >= 8]).predict_interval(rows)

    expected = intervals(forest(unit_column=2), table[["a", "b", "site"]].to_numpy())
    assert np.array_equal(intervals(make_pipeline(moved, forest(unit_column=2)), table), expected)
