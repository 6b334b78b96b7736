"""Panels of series, and the model that forecasts them."""

import numpy as np
import pandas as pd

from pyfast import AutoForestRegressor
from pyfast._auto.series.clock import PLAIN, Clock
from pyfast._auto.series.panel import Panel
from pyfast._auto.series.past import Requests
from pyref.auto.series import clock as ref_clock
from pyref.auto.series import panel as ref_panel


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


class Twins:
    """The same series in both packages. `values` has a row for each, with NaN where a step is absent. Each
    value gives so many `copies`, which differ."""

    def __init__(self, values, seasons=(), covariate=None, copies=1):
        series, steps = np.argwhere(~np.isnan(values)).T.repeat(copies, axis=1).copy()
        y = values[series, steps] + np.arange(len(steps)) % copies
        self.panel = Panel(np.arange(len(y)), series, steps.astype(float), steps, y, np.ones(len(y)))
        self.x = (np.zeros(values.shape[1]) if covariate is None else covariate)[steps, None]
        rows = zip(series.tolist(), steps.tolist(), y.tolist(), self.x.tolist(), strict=True)
        self.records = [ref_panel.Record(k, t, t, value, 1, x) for k, t, value, x in rows]
        self.past, self.ref_past = self.panel.past(y), ref_panel.Past.of(self.records, y.tolist())
        self.clock, self.ref_clock = Clock(PLAIN, None, 0, 1, seasons), ref_clock.Clock("plain", 0, 1, [*seasons])

    def requests(self, random, count):
        """Some at random, and from each series' end; and each as pyref asks it."""
        origins = np.append(random.integers(len(self.panel), size=count), self.past.ends - 1)
        found = Requests(self.past.series[origins], origins, random.integers(1, 15, len(origins)))
        columns = found.series, self.past.steps[origins], found.horizons
        return found, [*zip(*(column.tolist() for column in columns), strict=True)]


def seasonal(random, n_series, length, season):
    shape = random.lognormal(0, 0.5, season)[np.arange(length) % season]
    return shape * random.lognormal(3, 0.05, (n_series, length))
