"""Arguments that contradict each other, or the data, are refused by their cause."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from pyfast import AutoForestRegressor, ConformalRegressor, JointForecast, JointForestRegressor, explain, plot
from pyfast.dask import DaskForestRegressor
from support.data import forest, numbers

X, y = numbers(80)
TABLE = pd.DataFrame(X, columns=["a", "b", "c"]).assign(day=np.arange(80), site=np.arange(80) % 2, word="some")
MODEL = forest().fit(X, y)
FORECAST = MODEL.predict_distribution(X)
JOINT = JointForestRegressor(4, random_state=0).fit(X, X[:, :2]).predict_distribution(X)
LAZY_X, LAZY_Y = da.from_array(X, (40, -1)), da.from_array(y, 40)
LAZY_FRAME = dd.from_pandas(TABLE[["a", "b"]], 2)


def conformal(**options):
    return ConformalRegressor(forest(), **options).fit(TABLE, y)


def in_partitions(*frames):
    return DaskForestRegressor(2).fit(dd.from_map(lambda part: part, frames, enforce_metadata=False), LAZY_Y)


REFUSALS = {
    "some rows of X are dicts": lambda: forest().fit([{"a": 1}, [2]], [0, 1]),
    "column 'b' of X must be a list": lambda: forest().fit({"a": [1, 2], "b": 3}, [0, 1]),
    "must all have the same length": lambda: forest().fit({"a": [1, 2], "b": [3]}, [0, 1]),
    "without their dependence": lambda: FORECAST + FORECAST,
    "divisor is zero, first at position 3": lambda: FORECAST / (np.arange(80) - 3),
    "one row for each of the 80": lambda: FORECAST.ppf(np.full((2, 2), 0.5)),
    "must be a function": lambda: FORECAST.transform(2),
    "one number for each": lambda: FORECAST.expect(lambda values: values[:2]),
    "must be finite where the forecast lies": lambda: FORECAST.expect(lambda values: values + np.inf),
    "predict_distribution": lambda: JointForecast(X, y),
    r"lower must have shape \(2,\) or \(80, 2\)": lambda: JOINT.probability([0, 0, 0], 1),
    "upper contains NaN": lambda: JOINT.probability(0, [1, np.nan]),
    "lower must not exceed upper": lambda: JOINT.probability([0, 2], [1, 1]),
    "Y contains infinity": lambda: JOINT.energy_score(X[:, :2] + np.inf),
    "weights must be 2 finite numbers": lambda: JOINT.combine([1, np.inf]),
    "judge earlier rows by later": lambda: conformal(calibration="cross", time_column="day"),
    "group_depth": lambda: conformal(calibration="cross", group_depth=1),
    "a forest that has that time_column": lambda: conformal(calibration="oob", time_column="day"),
    "unit_column has only 2": lambda: conformal(calibration="cross", unit_column="site"),
    "each of the 3 columns": lambda: AutoForestRegressor(monotonic_cst=[1, 0]).fit(X, y),
    "convert it to dates or numbers": lambda: AutoForestRegressor(time_column="word").fit(TABLE, y),
    "cannot also be the unit": lambda: AutoForestRegressor(time_column="day", unit_column="day").fit(TABLE, y),
    "at most one of quantile": lambda: explain(MODEL, X[:2], X[:5], quantile=0.5, above=1),
    "background must have from 1": lambda: explain(MODEL, X[:2], X[:0]),
    "fitted estimator; got object": lambda: explain(object(), X[:2], X[:5]),
    "X has 2 features": lambda: explain(MODEL, X[:2], X[:5, :2], quantile=0.5),
    "no values to run over": lambda: plot.effect(MODEL, X * [1, np.nan, 1], 1),
    "history must be a pair": lambda: plot.fan_chart(FORECAST, history=(y, y)),
    "use JointForestRegressor": lambda: DaskForestRegressor().fit(LAZY_X, LAZY_X),
    "0 rows of positive weight": lambda: DaskForestRegressor().fit(LAZY_X, LAZY_Y, 0 * LAZY_Y),
    "held in memory": lambda: DaskForestRegressor(2).fit(LAZY_X, LAZY_Y).predict_distribution(LAZY_X),
    "indexes differ in partition 1": lambda: DaskForestRegressor().fit(
        LAZY_FRAME, dd.from_pandas(pd.Series(y, [*range(79), 100]), 2)
    ),
    "have different columns": lambda: in_partitions(TABLE[["a"]][:40], TABLE[["b"]][40:]),
    "in different partitions": lambda: in_partitions(TABLE[["a"]][:40], TABLE[["a"]][40:].assign(a="text")),
}


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize("cause", REFUSALS)
def test_the_error_names_the_cause(cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        REFUSALS[cause]()
