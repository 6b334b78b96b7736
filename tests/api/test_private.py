"""A file, a pickle, a forecast or a report gives no training row away."""

import copy
import io
import pickle
import re
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import pyfast
from pyfast.dask import DaskForestRegressor
from support.data import ESTIMATORS, forest

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
N = 401
auto = partial(pyfast.AutoForestRegressor, random_state=0)
calibrated = partial(pyfast.ConformalRegressor, random_state=0)


def staff(seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "name": [f"person {k}" for k in random.permutation(N) + N * seed],
            "team": [f"team {k % 40}" for k in range(N)],
            "height": random.normal(170, 9, N),
            "years": random.uniform(0.5, 9, N),
        }
    )
    return X, 900 * X["years"].to_numpy() + random.lognormal(9, 0.5, N)


X, y = staff()
NEW = staff(1)[0][:20]
MODELS = {
    "plain": lambda: auto().fit(X, y),
    "weights": lambda: auto().fit(X, y, X["height"]),
    "units": lambda: auto(unit_column="team").fit(X, y),
    "constrained": lambda: auto(monotonic_cst={"years": 1}).fit(X, y),
    "exposure": lambda: auto(exposure_column="years").fit(X, y),
    "survival": lambda: pyfast.SurvivalForestRegressor(random_state=0).fit(X, {"time": y, "event": X.index % 3 > 0}),
    "split": lambda: calibrated(auto()).fit(X, y),
    "band and groups": lambda: calibrated(auto(), method="cqr_m", group_depth=1).fit(X, y),
    "cross": lambda: calibrated(auto(), calibration="cross", cv=2).fit(X, y),
    "out of bag": lambda: calibrated(auto(unit_column="team"), calibration="oob").fit(X, y),
}


def contents(thing):
    """Every number in its pickle, and the length of every array."""
    numbers, lengths = [], set()

    class Reader(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                lengths.update(value.shape)
            if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
                numbers.append(np.ravel(value))

    Reader(io.BytesIO()).dump(thing)
    return np.concatenate(numbers), lengths


@pytest.mark.parametrize("name", MODELS)
def test_a_model_holds_no_cell_target_or_name_and_forecasts_the_same(name, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "model")
    for sent in pyfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        numbers, lengths = contents(sent)
        assert not np.isin(np.concatenate([y, X["height"], X["years"]]), numbers).any()
        assert N not in lengths or name in ("cross", "out of bag")  # whose scores are as many as the rows
        assert b"person" not in pickle.dumps(sent)
        assert (b"team 1" in pickle.dumps(sent)) == (name not in ("units", "out of bag"))
        assert_array_equal(sent.predict_interval(NEW), model.predict_interval(NEW))
        assert_array_equal(sent.predict(NEW), model.predict(NEW))


def test_the_search_for_rows_finds_them_where_they_are_kept():
    numbers, lengths = contents(auto(keep_rows=True).fit(X, y))
    assert np.isin(y, numbers).all()
    assert N in lengths


def arrays_of(thing):
    found = []

    class Reader(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                found.append(value)

    Reader(io.BytesIO()).dump(thing)
    return found


@pytest.mark.parametrize("keep_rows", [False, True])
def test_no_array_is_an_image_of_the_rows_where_the_kernel_wins(keep_rows):
    """Whoever has the model can take any row through its maps, and look for the result among its arrays. Each row is
    there three times, so that a mix of a row's nearest neighbours would be the row itself."""
    rows = np.random.default_rng(0).random((150, 3)).repeat(3, axis=0)
    model = pickle.loads(pickle.dumps(auto(keep_rows=keep_rows).fit(rows, np.sin(4 * rows @ [1, 1, -1]))))
    [stack] = (member.stack for member in model._fitted.members if hasattr(member, "stack"))
    kernels = stack.centres[stack.weights.argmax()].parts
    assert stack.weights.max() > 0.9
    inputs = kernels[0].inputs.of(rows)
    stored = [array for array in arrays_of(model) if array.ndim == 2 and 3 in array.shape]
    points = np.vstack([array if array.shape[1] == 3 else array.T for array in stored])
    images = rows, inputs, *(inputs @ kernel.map.T for kernel in kernels)
    found = max(np.mean(cdist(image, points).min(axis=1) < 1e-4) for image in images)
    assert found == keep_rows
    assert any(len(rows) in array.shape for array in arrays_of(model)) == keep_rows
    if keep_rows:
        with pytest.raises(ValueError, match=r"sits on its training rows.*Fit it again"):
            pickle.dumps(model.set_params(keep_rows=False))


def test_no_landmark_shows_what_is_constant_in_a_patient_whom_nobody_named():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.random((60, 3)).repeat(6, axis=0), random.random(360)])
    model = auto().fit(rows, np.sin(4 * rows @ [1, 1, -1, 0.1]))
    [stack] = (member.stack for member in model._fitted.members if hasattr(member, "stack"))
    kernel = stack.centres[stack.weights.argmax()].parts[0]
    landmarks = np.linalg.solve(kernel.map, kernel.landmarks).T
    assert cdist(kernel.inputs.of(rows)[:, :3], landmarks[:, :3]).min() > 1e-4


def test_a_series_model_holds_its_latest_values_and_no_back_test():
    """Ten people share each week of a team, so their heights are kept only as a mean."""
    step = np.arange(N)
    table = X.assign(team=[f"team {k % 4}" for k in range(N - 1)] + ["new team"], week=step // 40)
    model = auto(time_column="week", unit_column="team", horizon=3).fit(table, y)
    sent = pickle.loads(pickle.dumps(model))
    assert sent._fitted.state.recent.covariates.size
    assert np.isin(X["height"], contents(sent)[0]).sum() <= 2  # who are alone in theirs
    assert b"person" not in pickle.dumps(sent)
    future = sent.make_future_dataframe().assign(name="someone", height=170.0, years=3.0)
    assert "new team" in set(future["team"])
    assert_array_equal(sent.predict_interval(future), model.predict_interval(future))
    assert sent.summary() == model.summary()
    with pytest.raises(ValueError, match="keep_rows"):
        sent.oob_distribution()


@pytest.mark.parametrize("options", [{}, {"exposure_column": "years"}])
def test_the_record_stays_with_the_fitted_model_and_its_copies(options):
    model = auto(**options).fit(X, y)
    sent = pickle.loads(pickle.dumps(model))
    for call in sent.oob_distribution, partial(sent.predict_weights, NEW):
        with pytest.raises(ValueError, match="keep_rows"):
            call()
    for kept in copy.deepcopy(model), copy.copy(model), pickle.loads(pickle.dumps(model.set_params(keep_rows=True))):
        assert_array_equal(kept.oob_distribution().mean(), model.oob_distribution().mean())
        assert (kept.predict_weights(NEW) != model.predict_weights(NEW)).nnz == 0


@pytest.mark.parametrize("name", [*ESTIMATORS, "joint", "shards"])
def test_no_estimator_keeps_a_category_of_one_row(name):
    table = X.assign(team=X["team"].mask(X.index < 30, X["name"]))
    if name == "shards":  # a team has one row in each partition
        parts = dd.from_pandas(table.assign(y=y), npartitions=10)
        model = DaskForestRegressor(4).fit(parts.drop(columns="y"), parts["y"])
    else:
        model = (ESTIMATORS | {"joint": partial(pyfast.JointForestRegressor, 4)})[name]().fit(table, y)
    assert b"person" not in pickle.dumps(model)
    assert b"team 39" in pickle.dumps(model)
    assert_array_equal(model.predict(table[:5]), model.predict(table[:5].assign(name="new", team="new")))


def test_a_category_of_one_unit_is_its_name():
    table = X.assign(leader="leader of " + X["team"])
    assert b"leader of" not in pickle.dumps(forest(unit_column="team").fit(table, y))


def test_a_tree_counts_the_categories_that_it_cannot_name():
    towns = ["Oslo"] * 30 + ["Lima"] * 8 + ["Kobe", "Pune"]
    tree = pyfast.DistributionTreeRegressor(max_depth=1, min_samples_leaf=2).fit({"town": towns}, [0] * 30 + [9] * 10)
    assert "town in {'Lima', 2 seen once}" in tree.export_text()


@pytest.mark.parametrize("name", ["forest", "auto", "tree"])
@pytest.mark.parametrize("n", [0, 1, N])
def test_a_pickled_forecast_holds_only_its_own_distributions(name, n):
    model = ESTIMATORS[name]().fit(X, y)
    forecast = 2 * model.predict_distribution(staff(1)[0])[:n]
    sent = pickle.loads(pickle.dumps(forecast))
    assert_array_equal(sent.ppf([0, 0.03, 0.5, 1]), forecast.ppf([0, 0.03, 0.5, 1]))
    assert_allclose(sent.crps(2 * y[:n]), forecast.crps(2 * y[:n]), rtol=1e-12)
    assert b"Partition" not in pickle.dumps(forecast)
    if n == 1:
        assert set(y[np.isin(y, contents(forecast)[0])]) <= set(forecast.atoms(0)[0] / 2)


def test_a_pickled_forecast_keeps_its_rows_without_one():
    forecast = forest(n_estimators=2).fit(X, y).oob_distribution()
    assert np.isnan(forecast.mean()).any()
    assert_array_equal(pickle.loads(pickle.dumps(forecast)).ppf(0.5), forecast.ppf(0.5))


def test_a_pickled_joint_forecast_holds_only_its_own_outcomes():
    forecast = pyfast.JointForestRegressor(4).fit(X, np.column_stack([y, -y]), X["years"]).predict_distribution(NEW[:1])
    for own in forecast, forecast.marginal(0):
        assert np.isin(y, contents(own)[0]).sum() == len(forecast.marginal(0).atoms(0)[0]) < N / 2
        assert_allclose(pickle.loads(pickle.dumps(own)).mean(), own.mean())
    assert_array_equal(pickle.loads(pickle.dumps(forecast)).sample(9, 0), forecast.sample(9, 0))


def test_a_target_that_is_looked_up_stays_exact():
    random = np.random.default_rng(0)
    products = np.arange(150).repeat(4)
    prices = random.lognormal(3, 1, 150).round(2)
    model = auto().fit(products[:, None], prices[products])
    assert (model.predict_quantiles(np.arange(150)[:, None], [0.5])[:, 0] == prices).mean() > 0.9


def test_a_report_names_no_unit_and_pools_small_segments(tmp_path):
    model = forest(unit_column="team").fit(X, y)
    table, outcomes = staff(1)
    table = table.assign(name=np.where(table.index < 1, "rare", np.where(table.index < 30, "few", "many")))
    table["name"] = table["name"].mask(table["team"] == "team 39", "one team")
    report = pyfast.evaluate(model, table, outcomes + 1e6 * (table["name"] != "many"))
    report.save(tmp_path / "report.html")
    for page in (tmp_path / "report.html").read_text(), repr(report):
        assert not re.search(r"team \d|rare|one team", page)
        assert "3 small segments" in page
    assert "team 7" in report.by("team")["team"]


@pytest.mark.parametrize("options", [{}, {"monotonic_cst": {"years": 1}}])
def test_a_target_that_one_unit_had_in_all_its_rows_is_not_kept(options):
    table = X.assign(team=np.arange(N) // 8, years=np.arange(N) // 8)
    own = np.asarray(y)[np.arange(N) // 8] + 1000 * table["years"].to_numpy()
    assert not np.isin(own, contents(auto(unit_column="team", **options).fit(table, own))[0]).any()


@pytest.mark.parametrize("estimator", [pyfast.DistributionTreeRegressor(), auto()])
def test_a_calibration_keeps_no_category_of_one_unit(estimator):
    table = X.assign(team=np.arange(N) // 4, nickname=[f"dear {row // 4}" for row in range(N)])
    assert b"dear" not in pickle.dumps(calibrated(estimator, unit_column="team", group_depth=1).fit(table, y))
