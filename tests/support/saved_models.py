"""One small model of each kind. As a script, it saves and pickles them, with their forecasts, for a new format version.

The files of earlier versions are never rewritten: they stand for what users have on disk.
"""

import gzip
import json
import pickle
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import pyfast
from pyfast._auto.adjust.balance import Balance
from pyfast._auto.adjust.strata import Stratified
from pyfast._base.format import VERSION
from pyfast.dask import DaskForestRegressor

FOLDER = Path(__file__).parents[1] / "api" / "saved"


def table(model=None):
    """Made by arithmetic alone, so that no library's random stream matters. A model with an exposure gets one."""
    i = np.arange(60)
    X = pd.DataFrame(
        {
            "size": np.where(i % 11, i * 37 % 60 / 4, np.nan),
            "city": np.array(["Oslo", "Lima", "Bakı"], object)[i % 3],
            "when": np.datetime64("2020-01-01", "s") + i * np.timedelta64(1, "D"),
        }
    )
    if getattr(model, "exposure_column", None):
        X["years"] = 0.5 + i % 4
    return X, np.maximum(i * 37 % 60 / 4 + 5 * (i % 3 == 1) + i % 7 - 5, 0), 1.0 + i % 2


def first_models():
    forest = pyfast.DistributionForestRegressor(4, random_state=0)
    return {
        "tree": pyfast.DistributionTreeRegressor("pinball", quantiles=np.array([0.2, 0.8]), min_samples_leaf=4),
        "forest": pyfast.DistributionForestRegressor(
            3, honest=True, bootstrap=True, aggregation="quantile_average", random_state=np.random.RandomState(0)
        ),
        "validated": pyfast.ValidatedTreeRegressor("crps", y_bounds=(0, None), random_state=np.random.default_rng(0)),
        "regional": pyfast.RegionalTreeRegressor(6, region_column="city", min_samples_leaf=2, random_state=0),
        "conformal": pyfast.ConformalRegressor(forest, confidence_level=0.5, group_depth=1, random_state=0),
        "conformal-auto": pyfast.ConformalRegressor(
            pyfast.AutoForestRegressor(random_state=0), method="distributional", random_state=0
        ),
    }


def models(version=VERSION):
    """Those that a format version can hold."""
    auto, forest = (
        partial(pyfast.AutoForestRegressor, random_state=0),
        pyfast.DistributionForestRegressor(4, random_state=0),
    )
    second = {
        "auto-later": auto(time_column="when"),
        "auto-monotone": auto(monotonic_cst={"size": 1}, unit_column="when"),
        "joint": pyfast.JointForestRegressor(4, random_state=0),
        "conformal-cross": pyfast.ConformalRegressor(forest, calibration="cross", cv=3, random_state=0),
    }
    third = {"auto-events": auto(exposure_column="years"), "survival": pyfast.SurvivalForestRegressor(random_state=0)}
    fourth = {
        "auto-with-rows": auto(monotonic_cst={"size": 1}, keep_rows=True),
        "conformal-units": pyfast.ConformalRegressor(auto(), method="cqr", unit_column="when", random_state=0),
    }
    added = [first_models(), second, third, fourth][:version]
    return {name: model for each in added for name, model in each.items()}


def fit(model):
    """A joint model gets two targets, one of durations their events, and a cross-conformal one an update."""
    X, y, w = table(model)
    targets = {
        pyfast.JointForestRegressor: np.column_stack([y, y % 3]),
        pyfast.SurvivalForestRegressor: {"time": y, "event": np.arange(len(y)) % 4 > 0},
    }
    model.fit(X, targets.get(type(model), y), sample_weight=w)
    return model.update(X[:9], y[:9] + 3) if getattr(model, "calibration", None) == "cross" else model


def models_to_pickle():
    pipeline = Pipeline([("same", "passthrough"), ("forest", pyfast.DistributionForestRegressor(4, random_state=0))])
    return models() | {"conformal-pipeline": pyfast.ConformalRegressor(pipeline, random_state=0)}


def demand():
    """Seasonal items with promotions, a young one and lumpy ones, as item, promotion and step. So few rows would teach
    no balance, and it is put in."""
    random = np.random.RandomState(0)
    item, step = np.divmod(np.arange(8 * 60 + 3), 60)
    is_promoted = random.rand(len(item)) < 0.2
    steady = (9 + 6 * np.cos(step * np.pi / 3)) * random.lognormal(0, 0.1, len(item))
    lumpy = random.binomial(1, 0.3, len(item)) * random.geometric(0.2, len(item))
    y = ((1 + is_promoted) * np.where(item // 2 == 3, lumpy, steady)).round()
    model = pyfast.AutoForestRegressor(time_column=2, unit_column=0, horizon=2, random_state=0)
    fit = model.fit(np.column_stack([item, is_promoted, -step]), y)._fitted
    balance = Stratified("size", np.ones(1), (Balance(0.9),) * 2)
    return model._with_fit(replace(fit, adjustments=(balance, *fit.adjustments)))


def rare_models():
    """With the pieces that the usual models lack. Each forecasts from an array of three columns."""
    i = np.arange(90)
    X = np.column_stack([i * 37 % 90 / 30, i * 53 % 89 / 30, 1.0 + i % 30])
    wave = np.sin(2 * X[:, 0] + 2 * X[:, 1])
    auto = partial(pyfast.AutoForestRegressor, random_state=0)
    forest = pyfast.DistributionForestRegressor(4, random_state=0)
    distribution = Pipeline([("waves", FunctionTransformer(np.sin)), ("line", LinearRegression())])
    return {
        "digits": clone(forest).fit(np.column_stack([X[:, :2], (i % 9).astype(str)]), wave),
        "kernel": auto().fit(X, wave),
        "warped kernel on rows": auto(keep_rows=True).fit(X, np.exp(3 * wave)),
        "groups": auto().fit(X[:, [2, 2, 2]], np.sin(X[:, 2] ** 2) + i % 7 / 99),
        "words": auto().fit(
            np.array([[a, b, f"it is {['dear', 'cheap'][k % 2]} {k}"] for k, (a, b, _) in enumerate(X)], object),
            i % 2 + wave / 9,
        ),
        "own centre": auto(centres={"law": distribution}).fit(X, np.sin(X).sum(axis=1) + i % 7 / 99),
        "whole costs": auto(exposure_column=2).fit(X, (i % 3 == 0) * (50.0 + 10 * (i % 7))),
        "successes": auto(exposure_column=2).fit(X, np.maximum(X[:, 2] - i % 3, 0)),
        "ceiling": auto(exposure_column=2).fit(X, X[:, 2] * np.minimum(1.5 + np.sin(i), 1.7)),
        "classes": auto(exposure_column=2).fit(X, X[:, 2] * (9 + np.sin(i) * np.where(X[:, 0] > 1.5, 8, 0.1))),
        "late entry": pyfast.SurvivalForestRegressor(random_state=0).fit(
            X, {"time": np.exp(X[:, 0] + wave / 19), "event": i % 9 > 0, "entry": i % 2 * np.exp(X[:, 0]) / 2}
        ),
        "units": pyfast.ConformalRegressor(forest, unit_column=2, confidence_level=0.5, random_state=0).fit(X, wave),
        "demand": demand(),
        "running total": auto(time_column=2).fit(
            np.arange(-109, 0)[:, None] * [0, 0, 1], (np.arange(109) % 5).cumsum()
        ),
        "shards": DaskForestRegressor(4, random_state=0).fit(da.from_array(X, (45, 3)), da.from_array(wave, 45)),
    }


@cache
def rare_pickles():
    """Those of `rare_models`, as this version pickled them."""
    if np.__version__ < "2":
        pytest.skip("NumPy 1 cannot read the arrays that NumPy 2 pickles")
    return pickle.loads(gzip.decompress((FOLDER / f"v{VERSION}" / "all.pickle.gz").read_bytes()))["rare"]


RARE_ROWS = np.array([[0.5, 1, 2], [2, 2.5, 1], [1, 0, 9]])
RARE_LEVELS = [0.1, 0.5, 0.99]


def rare_forecasts(fitted):
    X = table()[0][:3]
    forecast = fitted["forest"].predict_distribution(X)
    return {
        "arithmetic": (forecast * [1, -2, 0] + 1) / 3,
        "negated": (-forecast).given_above(-99),
        "mapped": forecast.transform(np.sqrt),
        "total": fitted["auto-monotone"].predict_total(X),
        "marginal": fitted["joint"].predict_distribution(X).marginal(1),
        "calibrated": fitted["conformal-auto"].predict_distribution(X, calibrated=True),
    }


def quantiles_of(rare):
    forecast = rare if isinstance(rare, pyfast.Forecast) else rare.predict_distribution(RARE_ROWS)
    return forecast.ppf(RARE_LEVELS).tolist()


def behaviour(model):
    """What a user can see of a model, as plain data."""
    X, y, _ = table(model)
    if isinstance(model, pyfast.JointForestRegressor):
        return {"quantiles": model.predict_quantiles(X[::6], [0.2, 0.8]).tolist()}
    inner = getattr(model, "estimator_", model)
    inner = inner[-1] if isinstance(inner, Pipeline) else inner
    when = X["when"] + pd.Timedelta(days=70) if getattr(inner, "time_column", None) else pd.NaT
    seen = {
        "class": type(model).__name__,
        "names": inner.feature_names_in_.tolist(),
        "intervals": model.predict_interval(X[::6], 0.6).tolist(),
        "means": model.predict(X[::6]).tolist(),
        "unfamiliar means": model.predict(X[:3].assign(city=["Kobe", None, "Oslo"], when=when)).tolist(),
        "crps": inner.predict_distribution(X[::6]).crps(y[::6]).tolist(),
        "importances": inner.feature_importances_.tolist(),
    }
    if hasattr(inner, "summary"):
        seen["summary table"] = inner.summary().split("\n\n")[0]
    return seen | {"thresholds": inner.to_dict()["threshold"]} if hasattr(inner, "export_text") else seen


def assert_behaves(model, expected, version=1):
    """Forecasts must have the same bits. Scores and shares may be summed in another order, and from version 2 a centre
    may take an exponential, whose last bit depends on the platform."""
    found = behaviour(model)
    if version < 3 and "summary table" in expected:  # its leak is gone, and test_migration.py has its forecasts
        expected = {key: expected[key] for key in ("class", "names", "importances", "summary table")}
    has_centres = version > 1 and "summary table" in expected
    if version == 3 and getattr(model, "time_column", None):  # these described its fallback, and not its forecasts
        expected = {key: value for key, value in expected.items() if key not in ("importances", "summary table")}
    for key, value in expected.items():
        if key in ("crps", "importances") or (has_centres and key.endswith(("intervals", "means"))):
            np.testing.assert_allclose(found[key], value, rtol=1e-12)
        else:
            np.testing.assert_equal(found[key], value, err_msg=key)


def write_files(folder):
    for name, model in models().items():
        fit(model).save(folder / f"{name}.scorewood")
        (folder / f"{name}.json").write_text(json.dumps(behaviour(model)) + "\n")


def write_pickles(folder):
    """Protocol 5 holds arrays as plain buffers."""
    X = table()[0]
    fitted = {name: fit(model) for name, model in models_to_pickle().items()}
    others = {
        "forecast": fitted["conformal-auto"].predict_distribution(X[::6]),
        "scorers": [
            pyfast.metrics.crps_scorer,
            pyfast.metrics.make_pinball_scorer([0.2]),
            pyfast.metrics.make_interval_scorer(0.6),
        ],
        "structures": [pyfast.MinMaxHeap([3, 1, 2]), pyfast.FenwickTree(4)],
    }
    rare = rare_models() | rare_forecasts(fitted)
    others |= {"rare": rare, "rare quantiles": {name: quantiles_of(each) for name, each in rare.items()}}
    content = {"models": fitted, "behaviour": {name: behaviour(model) for name, model in fitted.items()}} | others
    (folder / "all.pickle.gz").write_bytes(gzip.compress(pickle.dumps(content, protocol=5), mtime=0))


if __name__ == "__main__":
    version = FOLDER / f"v{sys.argv[1]}"
    version.mkdir(parents=True)
    write_files(version)
    write_pickles(version)
