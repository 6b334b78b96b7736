"""Conformal intervals and scores against the specification's, and the coverage theorem in floating point."""

from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfast
import pyref
from pyfast import ConformalRegressor, DistributionTreeRegressor
from pyref.conformal import METHODS, Method
from pyref.ranks import weighted
from support import strategies as s
from support.twins import close

pytestmark = pytest.mark.filterwarnings("ignore:Intervals are infinite")

values = st.sampled_from([-2.3, -0.1, 0, 0, 0, 0.1, 0.7, 1.1, 8.9])
confidence = st.sampled_from([0.1, 0.5, 0.7, 0.9])
leaves = st.lists(st.lists(values, min_size=1, max_size=6), min_size=3, max_size=3)
points = st.lists(
    st.tuples(st.integers(0, 2), values | st.integers(-140, 140).map(lambda k: k / 7), st.sampled_from("aab")),
    min_size=2,
    max_size=12,
)


def forecasters(leaves):
    """A fitted tree whose forecast at x = k is leaves[k], and those distributions."""
    X, y = zip(*(([k], value) for k, leaf in enumerate(leaves) for value in leaf), strict=True)
    tree = DistributionTreeRegressor(leave_one_out=False, min_samples_leaf=1).fit(X, y)
    held = tree.to_dict()["values"]
    return tree, [pyref.Distribution(weighted(held[leaf])) for leaf in tree.apply([[0], [1], [2]])], np.ptp(y) or 1


def calibrated(tree, name, points):
    x, y, groups = zip(*points, strict=True)
    return ConformalRegressor(tree, method=name, prefit=True).conformalize(np.array(x)[:, None], y, groups)


@pytest.mark.parametrize("name", METHODS)
@given(leaves, points, confidence)
@s.examples(0.4)
def test_intervals(name, leaves, points, level):
    tree, forecasts, scale = forecasters(leaves)
    method, (x, y, groups) = Method(name, level, Fraction(scale)), zip(*points, strict=True)
    thresholds, model = method.thresholds([forecasts[k] for k in x], y, groups), calibrated(tree, name, points)
    for group in "abc":
        expected = [method.interval(forecast, thresholds.get(group, inf)) for forecast in forecasts]
        assert model.predict_interval([[0], [1], [2]], level, [group] * 3) == close(expected, 1e3)


@pytest.mark.parametrize("name", METHODS)
@given(leaves, points, confidence)
@s.examples(0.3)
def test_leaving_each_point_out_in_turn_covers_at_least_the_promised_share(name, leaves, points, level):
    tree, hits = forecasters(leaves)[0], {"a": [], "b": []}
    for held, (x, y, group) in enumerate(points):
        [[low, high]] = calibrated(tree, name, points[:held] + points[held + 1 :]).predict_interval(
            [[x]], level, [group]
        )
        assert low <= high
        hits[group].append(low <= y <= high)
    assert all(sum(own) >= level * len(own) - 1e-9 for own in hits.values())


@given(st.lists(s.reals, max_size=120), st.integers(1, 99))
def test_the_rank_rule(scores, percent):
    assert len({package.conformal.conformal_quantile(scores, percent / 100) for package in (pyfast, pyref)}) == 1


@given(leaves, points, st.data())
@s.examples(0.5)
def test_metrics(leaves, points, data):
    (tree, forecasts, _), (x, y, groups) = forecasters(leaves), zip(*points, strict=True)
    forecast, levels, w = tree.predict_distribution(np.array(x)[:, None]), [0.9, 0.5, 0.1], data.draw(s.weights(len(y)))
    quantiles, intervals = forecast.ppf(levels).tolist(), forecast.interval(0.6).tolist()
    expected = pyref.metrics.crps(y, [forecasts[k] for k in x], sample_weight=w)
    assert pyfast.metrics.crps(y, forecast, sample_weight=w) == close(expected)
    for name, arguments in {
        "pinball_loss": (y, quantiles, levels),
        "weighted_interval_score": (y, quantiles, levels),
        "interval_score": (y, intervals, 0.6),
        "coverage": (y, intervals),
        "mean_width": (intervals,),
        "coverage_by_group": (y, intervals, groups),
    }.items():
        fast, ref = (getattr(package.metrics, name)(*arguments, sample_weight=w) for package in (pyfast, pyref))
        assert fast == pytest.approx(ref)


@pytest.mark.parametrize("package", [pyfast, pyref])
def test_both_refuse_the_same_input(package):
    with pytest.raises(ValueError, match="confidence_level"):
        package.conformal.conformal_quantile([1], 1)
    with pytest.raises(ValueError, match="median and pairs"):
        package.metrics.weighted_interval_score([1], [[0, 1, 2]], [0.1, 0.5, 0.8])
