"""The coverage theorem, exactly. In an exchangeable set each point is equally likely to be the new one, so the
probability of coverage is the share of points that the others' calibration covers."""

from fractions import Fraction
from math import ceil, inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyref import Distribution
from pyref.conformal import METHODS, Method, conformal_quantile
from pyref.ranks import quantile, weighted
from support import strategies as s

values = st.sampled_from([-2.3, -0.1, 0, 0, 0, 0.1, 0.7, 1.1, 8.9])
forecasts = st.lists(values, min_size=1, max_size=5).map(weighted).map(Distribution)
confidence = st.sampled_from([Fraction(1, 10), Fraction(1, 2), Fraction(7, 10), Fraction(9, 10)])


def covered(method, points):
    """Each point is (forecast, outcome, group)."""
    for held, (forecast, y, group) in enumerate(points):
        thresholds = method.thresholds(*zip(*points[:held], *points[held + 1 :], strict=True))
        low, high = method.interval(forecast, thresholds.get(group, inf))
        assert low <= high
        yield group, low <= y <= high


@pytest.mark.parametrize("name", METHODS)
@given(st.lists(st.tuples(forecasts, values, st.sampled_from("aab")), min_size=2, max_size=11), confidence)
@s.examples(0.4)
def test_each_group_is_covered_at_least_as_often_as_promised(name, points, level):
    results = list(covered(Method(name, level, Fraction(3)), points))
    for group in "ab":
        hits = [hit for other, hit in results if other == group]
        assert sum(hits) >= level * len(hits)


@pytest.mark.parametrize("name", METHODS[:3])
@given(st.lists(st.integers(-40, 40).map(lambda k: k / 7 + 0.01), min_size=2, max_size=11, unique=True), confidence)
@s.examples(0.2)
def test_without_tied_scores_coverage_is_no_more_than_the_rank_requires(name, outcomes, level):
    forecast = Distribution(weighted([-1, 0, 1]))
    hits = [hit for _, hit in covered(Method(name, level), [(forecast, y, None) for y in outcomes])]
    assert sum(hits) == ceil(level * len(outcomes))


@given(st.sampled_from(METHODS), forecasts, values, forecasts, values, confidence)
def test_the_interval_holds_exactly_the_outcomes_within_the_threshold(name, forecast, y, other, z, level):
    method = Method(name, level, Fraction(3))
    threshold = method.score(other, z)
    low, high = method.interval(forecast, threshold)
    assert (method.score(forecast, y) <= max(threshold, method.score(forecast, low))) == (low <= y <= high)


@given(st.sampled_from(METHODS), st.sampled_from(["lower", "upper"]), forecasts, values, confidence)
@s.examples(0.5)
def test_a_one_sided_end_is_the_outcome_that_set_its_threshold(name, side, forecast, y, level):
    """Inside the support, the distributional end moves on to the next atom."""
    method = Method(name, level, Fraction(3), side)
    end = method.interval(forecast, method.score(forecast, y))[side == "upper"]
    if name == "distributional" and forecast.ppf(0) < y < forecast.ppf(1):
        assert end == (
            min(v for v, _ in forecast.atoms if v >= y)
            if side == "upper"
            else max(v for v, _ in forecast.atoms if v <= y)
        )
    else:
        assert end == y


def test_ranks_are_never_clipped_or_rounded_up():
    assert conformal_quantile(range(1, 100), 0.07) == 7
    assert conformal_quantile(range(1, 10), 0.9) == 9
    assert conformal_quantile(range(1, 9), 0.9) == inf


def test_the_plain_quantile_of_the_scores_covers_too_seldom():
    """It takes the ⌈γn⌉-th score where the rule takes the ⌈γ(n + 1)⌉-th."""
    scores, level = range(10), Fraction(3, 4)

    def share(rule):
        return Fraction(sum(new <= rule([other for other in scores if other != new]) for new in scores), len(scores))

    assert share(lambda others: quantile(weighted(others), level)) < level
    assert share(lambda others: conformal_quantile(others, level)) >= level
