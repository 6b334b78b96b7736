"""Seeded tables for the tests of the public interface."""

import numpy as np
import pandas as pd

import pyfast


def numbers(n=200, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, 4 * X[:, 0] + (0.2 + X[:, -1]) * rng.standard_normal(n)


def frame(n=240, seed=0):
    """Text, numbers with gaps, booleans and dates, each of which matters."""
    rng = np.random.default_rng(seed)
    size, city, day = rng.random(n), rng.integers(0, 4, n), rng.integers(0, 400, n)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, size),
            "city": np.array(["Oslo", "Lima", "Baku", "Pune"], object)[city],
            "new": rng.random(n) < 0.5,
            "when": np.datetime64("2020-01-01", "ns") + day * np.timedelta64(1, "D"),
        }
    )
    return X, 3 * size + 2 * (city % 2) + X["new"].to_numpy() + day / 200 + 0.3 * rng.standard_normal(n)


def forest(**options):
    return pyfast.DistributionForestRegressor(**{"n_estimators": 8, "random_state": 0} | options)


ESTIMATORS = {
    "tree": lambda: pyfast.DistributionTreeRegressor(min_samples_leaf=5, random_state=0),
    "forest": forest,
    "auto": lambda: pyfast.AutoForestRegressor(random_state=0),
    "validated": lambda: pyfast.ValidatedTreeRegressor(random_state=0),
    "regional": lambda: pyfast.RegionalTreeRegressor(12, random_state=0),
    "conformal": lambda: pyfast.ConformalRegressor(forest(), random_state=0),
}
