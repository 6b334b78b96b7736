"""Jobs that could grow faster than they need to, each at its usual size and at ten times that."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from measure import LEVELS, synthetic, table
from scale import forest, ratio, tree

import pyfast

GROUP_ROWS = 20  # enough for an 80% interval


def shifted_and_scaled(forecast: pyfast.Forecast, times: int) -> None:
    for _ in range(times):
        forecast = forecast * 1.0001 + 1
    forecast.ppf(LEVELS)


def cross_conformal(X: Any, y: Any, folds: int, has_groups: bool) -> None:
    """Calibrates on the table, and forecasts it."""
    groups = np.arange(len(y)) // GROUP_ROWS if has_groups else None
    model = pyfast.ConformalRegressor(tree(max_depth=3), calibration="cross", cv=folds, random_state=0)
    model.fit(X, y, groups=groups).predict_interval(X, 0.8, groups=groups)


def main() -> None:
    numbers, y = synthetic(100_000, 6)
    X = pd.DataFrame(numbers).add_prefix("x").assign(label=(50 * numbers[:, 2]).astype(int).astype(str))
    usual = X[:10_000], y[:10_000]
    forecast = forest(20).fit(*usual).predict_distribution(X[:1000])
    jobs = {
        "shifts and scales of a forecast, from 1,000": [
            partial(shifted_and_scaled, forecast, times) for times in (10_000, 1000)
        ],
        "cross-conformal: rows and groups, from 10,000 and 500": [
            partial(cross_conformal, *data, 5, True) for data in ((X, y), usual)
        ],
        "cross-conformal: folds, from 5": [partial(cross_conformal, *usual, folds, False) for folds in (50, 5)],
    }
    table(
        ["ten times the", "takes this many times as long"], ((name, ratio(*calls)) for name, calls in jobs.items()), 1
    )
