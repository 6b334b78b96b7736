"""Whole calibrations, from the division of the rows to the intervals."""

import numpy as np
import pytest

from pyfast import ConformalRegressor, DistributionForestRegressor
from pyref import calibration
from pyref.conformal import METHODS, Method
from pyref.forest import grow_forest
from pyref.split import Options
from pyref.table import Table
from support.twins import close

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 12, (70, 2)).tolist()
y = [int(a + (1 + 4 * (b > 5)) * RANDOM.integers(-3, 4)) for a, b in X]
TABLE, NEW, SEED = Table.of(X, y), [[0, 0], [11, 3], [2, 9], [8, 11]], 4


def forest():
    options = {"max_samples": 20, "max_depth": 2, "min_samples_leaf": 3, "leave_one_out": False}
    return DistributionForestRegressor(3, random_state=1, **options)


def ref_forest(table):
    return grow_forest(table, Options(max_depth=2, min_samples_leaf=3), 3, 20, 1)


def ref_fit(table):
    return ref_forest(table).forecast


@pytest.mark.parametrize("depth", [None, 1])
@pytest.mark.parametrize("name", METHODS)
def test_split(name, depth):
    model = ConformalRegressor(forest(), method=name, confidence_level=0.5, calibration_size=40, group_depth=depth)
    expected = calibration.by_split(Method(name, 0.5), ref_fit, TABLE, 40, SEED, depth or 0)
    assert len(expected.thresholds) == 1 + (depth or 0)
    assert model.set_params(random_state=SEED).fit(X, y).predict_interval(NEW) == close([*map(expected.interval, NEW)])


@pytest.mark.parametrize("name", METHODS)
def test_out_of_bag(name):
    model = ConformalRegressor(forest(), method=name, confidence_level=0.8, calibration="oob").fit(X, y)
    expected = calibration.out_of_bag(Method(name, 0.8), ref_forest(TABLE), TABLE)
    assert model.predict_interval(NEW) == close([*map(expected.interval, NEW)])
