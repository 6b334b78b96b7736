"""What pandas pairs by name or by index must not be paired by position in silence."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyfast
from pyfast import AutoForestRegressor, ConformalRegressor, metrics, plot
from support.data import forest, numbers

pytestmark = pytest.mark.filterwarnings("error::pyfast.DataWarning")

X = pd.DataFrame(numbers(80)[0], index=np.arange(80) * 7 % 80 + 100, columns=["a", "b", "c"])
y = pd.Series(numbers(80)[1] + 5, X.index)
SIDE = X["a"] > 0.5
MODEL = forest().fit(X, y)
FORECAST = MODEL.predict_distribution(X)


@cache
def by_side():
    return ConformalRegressor(forest(), confidence_level=0.5, random_state=0).fit(X, y, SIDE)


@cache
def joint():
    return pyfast.JointForestRegressor(4, random_state=0).fit(X, X).predict_distribution(X)


# Each takes a function that may reorder one of its arguments.
CALLS = {
    "conformal weights": lambda order: ConformalRegressor(forest()).fit(X, y, sample_weight=order(y)),
    "groups of intervals": lambda order: by_side().predict_interval(X, groups=order(SIDE)),
    "groups of an update": lambda order: by_side().update(X, y, order(SIDE)),
    "score": lambda order: MODEL.score(X, order(y)),
    "a scorer's y": lambda order: metrics.make_pinball_scorer([0.5])(MODEL, X, order(y)),
    "a scorer's weights": lambda order: metrics.crps_scorer(MODEL, X, y, order(y)),
    "a factor": lambda order: FORECAST * order(y),
    "a shift on the left": lambda order: order(y) - FORECAST,
    "after arithmetic": lambda order: (-(2 * FORECAST + 1) / 3).transform(np.exp).cdf(order(y)),
    "after a selection": lambda order: FORECAST[SIDE][::2].crps(order(y[SIDE].iloc[::2])),
    "a mask": lambda order: FORECAST[order(SIDE)],
    "levels": lambda order: FORECAST.ppf(order(X)),
    "crps": lambda order: metrics.crps(order(y), FORECAST),
    "coverage": lambda order: metrics.coverage_by_group(y, FORECAST.interval(), order(SIDE)),
    "calibrated": lambda order: by_side().predict_distribution(X, calibrated=True).sf(order(y)),
    "through a pipeline": lambda order: pyfast.predict_distribution(
        make_pipeline(StandardScaler(), forest()).fit(X, y), X
    ).pit(order(y)),
    "energy score": lambda order: joint().energy_score(order(X)),
    "a marginal": lambda order: joint().marginal("a").cdf(order(y)),
    "a plot": lambda order: plot.fan_chart(FORECAST, order(y)).figure.clear(),
    "three samples": lambda order: pyfast.ValidatedTreeRegressor().fit_samples((X, y), (X, order(y)), (X, y)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_reordered_index_is_refused_and_no_other(name):
    CALLS[name](lambda values: values)
    CALLS[name](lambda values: values.reset_index(drop=True))
    with pytest.raises(ValueError, match="in another order"):
        CALLS[name](lambda values: values.sort_index())


@pytest.mark.parametrize("columns", [["a", "b", "c"], [2, 0, 1]], ids=["text", "integers"])
def test_a_series_of_constraints_goes_by_name_and_is_saved_so(columns, tmp_path):
    table = X.set_axis(columns, axis=1)
    by_name = pd.Series([-1, 0, 0], columns).iloc[::-1]
    expected = AutoForestRegressor(monotonic_cst=[-1, 0, 0], random_state=0).fit(table, y).predict(table)
    model = AutoForestRegressor(monotonic_cst=by_name, random_state=0).fit(table, y)
    model.save(tmp_path / "model")
    assert np.array_equal(model.predict(table), expected)
    assert np.array_equal(pyfast.load(tmp_path / "model").fit(table, y).predict(table), expected)


def test_a_series_that_names_no_column_is_refused():
    with pytest.raises(ValueError, match="monotonic_cst names 'd'"):
        AutoForestRegressor(monotonic_cst=pd.Series({"a": 1, "b": 0, "d": 0})).fit(X, y)


def test_constraints_by_position_are_saved_as_positions(tmp_path):
    AutoForestRegressor(monotonic_cst={1: -1}).fit(X[:20], y[:20]).save(tmp_path / "model")
    assert pyfast.load(tmp_path / "model").monotonic_cst == {1: -1}


def test_a_series_that_marks_the_categorical_columns_goes_by_name():
    table = pd.DataFrame({"code": np.arange(80) % 3, "size": X["a"].to_numpy()})
    marks = pd.Series({"size": False, "code": True})
    found, expected = (forest(categorical_features=given).fit(table, y.to_numpy()) for given in (marks, ["code"]))
    assert np.array_equal(found.predict(table), expected.predict(table))


def test_a_series_is_saved_by_name_inside_another_estimator_too(tmp_path):
    inner = AutoForestRegressor(
        monotonic_cst=pd.Series({"b": 0, "a": 1}), categorical_features=pd.Series({"c": True, "a": False})
    )
    ConformalRegressor(inner).fit(X[:20], y[:20]).save(tmp_path / "model")
    loaded = pyfast.load(tmp_path / "model").estimator
    assert (loaded.monotonic_cst, loaded.categorical_features) == ({"b": 0, "a": 1}, ["c"])


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (pd.CategoricalIndex(list("abc")), pd.CategoricalIndex(list("cba"), list("abcd"))),
        (pd.Index([1, None, 3], dtype="Int64"), pd.Index([None, 1, 3], dtype="Int64")),
        (pd.MultiIndex.from_arrays([[1, 1, 2], list("aba")]), pd.MultiIndex.from_arrays([[1, 2, 1], list("aab")])),
    ],
    ids=["categories", "gaps", "levels"],
)
def test_indexes_of_any_type_are_compared(own, other):
    forecast = MODEL.predict_distribution(X[:3].set_axis(own))
    with pytest.raises(ValueError, match="in another order"):
        forecast * pd.Series([1, 2, 3], other)
