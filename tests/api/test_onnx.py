"""The exported graph, run by onnxruntime, against the model itself."""

import importlib
import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import pyfast
from pyfast._base.format import PIECES, VERSION
from pyfast._base.stored import CLASSES
from pyfast._forecasts.distributions import Distributions
from pyfast._input.calendar import calendar
from pyfast._onnx import columns, pieces, tensor, trees
from support import saved_models
from support import strategies as s

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LEVELS = [0.5, 0, 0.0007, 0.05, 0.2501, 0.95, 0.9993, 1]
CITIES = ["Oslo", "São Paulo", "'); --", "~0.0", "a\nb", "東京"]


def cells(column, is_text):
    if is_text:
        return column.astype(object).where(column.notna(), "").map(str).to_numpy(object)
    column = column.astype(column.cat.categories.dtype) if column.dtype == "category" else column
    if column.dtype.kind in "Mm":
        return (
            (column - (pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)))
            .dt.total_seconds()
            .to_numpy()
        )
    return column.to_numpy(float)


def served(model, X, levels=LEVELS):
    graph = pyfast.to_onnx(model, levels)
    onnx.checker.check_model(graph, full_check=True)
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).rename(columns="x[{}]".format)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    inputs = {own.name: cells(X[own.name], own.type == "tensor(string)") for own in session.get_inputs()}
    return session.run(["quantiles"], inputs)[0]


def assert_served_alike(model, X, levels=LEVELS):
    expected = model.predict_quantiles(X, levels)
    assert_allclose(served(model, X, levels), expected, rtol=1e-6, atol=1e-6 * np.std(expected))


def table(random, n):
    """Every kind of column, with missing values; and the mean that those give."""
    when = pd.Timestamp("2023-01-01", tz="UTC") + pd.to_timedelta(random.uniform(0, 700, n).round(2), "D")
    X = pd.DataFrame(
        {
            "~x": random.normal(size=n),
            "city": random.choice(np.array([*CITIES, None], object), n),
            "grade": pd.Categorical(random.choice(list("lmh"), n), list("lmh"), ordered=True),
            "code": random.choice(["007", "12", "130"], n),
            "floor": pd.Categorical(random.integers(0, 3, n)),
            "when": when.tz_convert("Europe/Oslo"),
            "wait": pd.to_timedelta(random.integers(0, 9, n), "h"),
            "gaps": np.where(random.random(n) < 0.2, np.nan, random.random(n)),
            "nothing": np.nan,
            "years": random.integers(1, 6, n),
        }
    )
    weekend = X["when"].dt.day_of_week > 4
    return X, (
        X["~x"] + X["city"].isin(CITIES[::2]) + X["grade"].cat.codes / 2 + weekend + X["code"].eq("12")
    ).to_numpy()


def with_strange_rows(X):
    strange = {"city": "Kobe", "code": "99", "~x": 7.0, "when": X["when"] + pd.Timedelta("900D")}
    changed = [X.assign(**{name: value}) for name, value in strange.items()]
    return pd.concat([X, *changed, X.assign(code="none of them"), X.assign(**{"~x": np.nan}, when=X["when"].shift(99))])


TARGETS = {
    "normal": lambda random, mean, years: random.normal(mean),
    "skewed": lambda random, mean, years: random.lognormal(mean / 2, 0.6),
    "floored": lambda random, mean, years: np.maximum(random.normal(mean), 1.5),
    "counts": lambda random, mean, years: random.poisson(years * np.exp(mean / 3)),
    "costs": lambda random, mean, years: np.minimum(
        random.gamma(random.poisson(years * np.exp(mean / 3 - 1)), 90), 400
    ),
    "successes": lambda random, mean, years: random.binomial(years, 1 / (1 + np.exp(-mean))),
}
PLAIN = [
    pyfast.DistributionTreeRegressor(min_samples_leaf=4),
    pyfast.DistributionTreeRegressor(max_depth=0),
    pyfast.DistributionForestRegressor(5),
    pyfast.DistributionForestRegressor(5, min_samples_leaf=2, bootstrap=True, honest=True),
    pyfast.DistributionForestRegressor(5, aggregation="quantile_average"),
]


@given(s.seeds, st.sampled_from(PLAIN), st.sampled_from([*TARGETS]), st.booleans(), st.sampled_from([3, 4096]))
@s.examples(0.2)
def test_trees_and_forests(seed, model, target, is_weighted, most_counted):
    random = np.random.default_rng(seed)
    X, mean = table(random, 70)
    y, w = TARGETS[target](random, mean, X["years"]), random.choice([0, 1, 2.5], 70) if is_weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_MOST_COUNTED", most_counted)
        assert_served_alike(model.set_params(random_state=0).fit(X, y, w), with_strange_rows(table(random, 9)[0]))


@given(s.seeds, st.sampled_from([*TARGETS]), st.sampled_from([25, 200]), *[st.booleans()] * 3)
@s.examples(0.1)
def test_automatic_forests(seed, target, n, is_weighted, is_monotone, has_exposure):
    random = np.random.default_rng(seed)
    X, mean = table(random, n)
    y, w = TARGETS[target](random, mean, X["years"]), random.uniform(0.5, 2, n) if is_weighted else None
    model = pyfast.AutoForestRegressor(monotonic_cst={"~x": 1} if is_monotone else None, random_state=0)
    model.set_params(exposure_column="years" if has_exposure and target != "normal" else None)
    assert_served_alike(model.fit(X, y, w), with_strange_rows(table(random, 9)[0]))


@pytest.mark.parametrize(
    "name",
    ["digits", "kernel", "warped kernel on rows", "groups", "whole costs", "successes", "ceiling", "classes", "shards"],
)
def test_the_rarer_pieces(name):
    rows = np.vstack([saved_models.RARE_ROWS, [[0.4, 0.3, 5], [9, np.nan, 2000], [1, 1, 0]]])
    # Where a beta-binomial's cumulative mass rounds to 1 depends on the order of its sum.
    levels = [*LEVELS[:-1], 1 - 1e-9] if name == "successes" else LEVELS
    assert_served_alike(saved_models.rare_pickles()[name], rows, levels)


def test_an_isotonic_member():
    random = np.random.default_rng(0)
    X = random.random((400, 1))
    y = X[:, 0] ** 4 * random.lognormal(size=400)
    model = pyfast.AutoForestRegressor(monotonic_cst=[1], random_state=0).fit(X, y)
    assert model.weights_["isotonic"] > 0
    assert_served_alike(model, X[:20])


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("name", ["forest", "regional", "validated", "conformal-auto"])
def test_the_models_of_every_release(version, name):
    model = pyfast.load(saved_models.FOLDER / f"v{version}" / f"{name}.scorewood")
    model = getattr(model, "estimator_", model)
    assert_served_alike(model, saved_models.table(model)[0])


def test_every_piece_has_lines_or_a_reason_for_none():
    importlib.import_module("pyfast._onnx.export")
    exported = {each.__name__ for each in (*pieces.LINES, *pieces.PARTS)}
    lists = [exported, set(pieces.REFUSED), pieces.BEHIND_A_REFUSAL, pieces.UNREAD]
    stored = {own.class_name for own in PIECES.values() if not issubclass(CLASSES[own.class_name], Distributions)}
    assert sorted(name for each in lists for name in each) == sorted(stored)


X, MEAN = table(np.random.default_rng(0), 150)
MEAN = pd.Series(MEAN)
Y = np.random.default_rng(1).normal(MEAN)
FOREST = pyfast.DistributionForestRegressor(5, random_state=0)


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(MEAN, [-np.inf, 0, 1, 2.5, np.inf]),
        pd.cut(MEAN, [-9, 0, 2, 9], ordered=False, labels=pd.IntervalIndex.from_breaks([-9, 0, 2, 9])),
        pd.to_timedelta(MEAN.round(), "D").astype("category"),
        (pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(MEAN.round(), "D")).astype("category"),
        (1e20 * MEAN.round()).astype("category"),
    ],
)
def test_categories_that_are_no_text(column):
    assert_served_alike(FOREST.fit(column.to_frame("c"), Y), column.to_frame("c"))


def test_a_blank_among_codes_is_missing():
    assert_served_alike(FOREST.fit(X[["code"]], Y), pd.DataFrame({"code": ["NA", "null", "NaN", "12"]}))


def test_an_average_of_equal_quantiles_is_exactly_that_value():
    forest = pyfast.DistributionForestRegressor(aggregation="quantile_average", random_state=0)
    assert (served(forest.fit(X, np.where(Y < 3.5, 9.99, 9 + Y)), X, [0.01]) == 9.99).mean() > 0.5


@pytest.mark.parametrize(
    ("method", "estimator"),
    [("distributional", FOREST), ("cqr", FOREST), ("cqr_r", FOREST), ("cqr_m", FOREST), ("cqr", None)],
)
def test_a_conformal_model_gives_its_calibrated_ends(method, estimator):
    model = pyfast.ConformalRegressor(
        estimator or pyfast.AutoForestRegressor(), method=method, y_bounds=(-4, 9), random_state=0
    ).fit(X, Y)
    found = served(model, X, [0.05, 0.95, 0.45, 0.55, 0.001, 0.999, 0.5])
    assert_allclose(found[:, :6], np.hstack([model.predict_interval(X, level) for level in (0.9, 0.1, 0.998)]))
    assert_allclose(found[:, 6], model.predict(X, 0.5))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("auto-later", "a series model"),
        ("survival", "a survival model"),
        ("joint", "a joint forest"),
        ("conformal-cross", "has been updated"),
        ("words", "free text"),
        ("own centre", "a centre of your own"),
    ],
)
def test_models_that_are_refused(name, reason):
    path = saved_models.FOLDER / f"v{VERSION}" / f"{name}.scorewood"
    with pytest.raises(ValueError, match=f"cannot export .*{reason}"):
        pyfast.to_onnx(pyfast.load(path) if path.exists() else saved_models.rare_pickles()[name], [0.1])


def test_other_refusals(monkeypatch):
    x = X[["~x"]]
    for model, reason in [
        (pyfast.ConformalRegressor(FOREST, calibration="cross").fit(x, Y), "cross-conformal"),
        (pyfast.ConformalRegressor(FOREST).fit(x, Y, groups=X["floor"]), "with groups"),
        (pyfast.ConformalRegressor(LinearRegression()).fit(x, Y), "around a LinearRegression"),
        (make_pipeline(pyfast.DistributionTreeRegressor()).fit(x, Y), "a Pipeline"),
        (pyfast.DistributionTreeRegressor().fit(pd.DataFrame({"c": ["", "a", None] * 50}), Y), "'' is a category"),
        (pyfast.DistributionTreeRegressor(categorical_features=[0]).fit(X[["years"]] + 2**60, Y), "no double"),
        (pyfast.ConformalRegressor(PLAIN[0], unit_column=0).fit(np.c_[np.arange(150) // 2, x], Y), "unnamed unit"),
        (pyfast.AutoForestRegressor(time_column=0).fit(np.tile([[202401], [202402]], (3, 1)), Y[:6]), "as digits"),
        (pyfast.DistributionTreeRegressor(), "not fitted"),
    ]:
        with pytest.raises(ValueError, match=reason):
            pyfast.to_onnx(model, [0.1])
    monkeypatch.setattr(tensor, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="too large"):
        pyfast.to_onnx(pyfast.DistributionTreeRegressor().fit(X, Y), [0.1])


def test_a_row_that_the_model_would_refuse_gets_nan_and_no_rows_give_none():
    model = saved_models.rare_pickles()["whole costs"]
    found = served(model, np.array([[1, 1, 2], [np.inf, 1, 2], [1, 1, -1], [1, 1, np.nan]]))
    assert np.isnan(found).all(axis=1).tolist() == [False, True, True, True]
    assert served(FOREST.fit(X, Y), X[:0]).shape == (0, len(LEVELS))


def test_names_that_onnx_cannot_take():
    frame = X[["~x", "gaps", "years"]].set_axis(["quantiles", "quantiles_", ""], axis=1)
    model = pyfast.DistributionTreeRegressor().fit(frame, Y)
    with pytest.warns(pyfast.DataWarning, match="ends in '_'"):
        found = served(model, frame.set_axis(["quantiles__", "quantiles_", "_"], axis=1))
    assert_array_equal(found, model.predict_quantiles(frame, LEVELS))


def test_the_graph_holds_no_target_and_no_lone_category():
    frame = X[["~x", "city"]].assign(city=X["city"].mask(X.index == 3, "only once"))
    with warnings.catch_warnings(action="ignore"):
        contents = pyfast.to_onnx(pyfast.AutoForestRegressor(random_state=0).fit(frame, Y), LEVELS).SerializeToString()
    assert b"Oslo" in contents
    assert not any(each in contents for each in (b"only once", *(cell.tobytes() for cell in np.append(Y, X["~x"]))))
    assert Y[0].tobytes() in pyfast.to_onnx(FOREST.fit(frame, Y), LEVELS).SerializeToString()


@pytest.mark.parametrize("zone", [None, -3600, "America/New_York", "Australia/Lord_Howe"])
def test_the_calendar(zone):
    seconds = np.append(np.random.default_rng(0).integers(-2e9, 4e9, 3000), 1710054000 + np.arange(-2, 2)).astype(float)
    graph = tensor.Graph("~")
    found = columns._calendar(columns._local(graph.input("when", float), zone))
    outputs = [onnx.ValueInfoProto(name=own.name) for own in found.values()]
    whole = onnx.helper.make_graph(graph.nodes, "", graph.inputs, outputs, graph.constants)
    model = onnx.helper.make_model(whole, opset_imports=[onnx.helper.make_opsetid("", 21)], ir_version=10)
    served = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"when": seconds})
    assert_array_equal(served, [calendar(seconds, zone)[part] for part in found])
