"""Panels of series, and the model that forecasts them."""

import numpy as np
import pandas as pd

from pyfast import AutoForestRegressor


def auto(**options):
    return AutoForestRegressor(time_column="date", random_state=0, **options)


def panel(n_series, length, step="D", **dates):
    """The rows, and each one's series and step by number."""
    series, t = np.divmod(np.arange(n_series * length), length)
    X = pd.DataFrame({"date": pd.date_range("2021-03-01", periods=length, freq=step, **dates)[t]})
    return X.assign(item=[f"s{k}" for k in series]) if n_series > 1 else X, series, t


def forecast(X, y, past, **options):
    return auto(**options).fit(X[past], y[past]).predict_distribution(X[~past])


def median(found):
    return found.ppf(0.5)[:, 0]
