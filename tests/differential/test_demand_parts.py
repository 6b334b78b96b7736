"""The steps of the series model that a planner's tables call for: lags, pooled seasons, zeros and lockdowns."""

from types import SimpleNamespace

import numpy as np
import pytest

from pyfast._auto.series import absent, episode
from pyfast._auto.series.autoregression import robust_ridge
from pyfast._auto.series.intermittent import are_intermittent
from pyfast._auto.series.lags import Asked, Lags, _of_target
from pyfast._auto.series.pooled import PooledSeasons
from pyref.auto.series import absent as ref_absent
from pyref.auto.series import autoregression as ref_autoregression
from pyref.auto.series import episode as ref_episode
from pyref.auto.series import pooled as ref_pooled
from pyref.auto.series.cleaning import cleaned, since_launch
from pyref.auto.series.intermittent import is_intermittent
from support.series import Twins, seasonal
from support.twins import close


def test_cleaning_does_not_depend_on_where_the_steps_start():
    values = [*(np.arange(20) % 3 + 10.0), *(np.arange(20) % 3 + 100.0)]
    found = [[*cleaned(dict(enumerate(values, first)), ()).values()] for first in (0, -10, -30)]
    assert found[0] == found[1] == found[2]
    assert min(found[0]) > 90


@pytest.mark.parametrize("seasons", [(), (4,), (3, 13)], ids=str)
@pytest.mark.parametrize("cleans", [False, True])
def test_the_lags(seasons, cleans):
    """With gaps, an outlier, a launch, a slump, and a series that is longer than the window."""
    random = np.random.default_rng(0)
    values = np.pad(seasonal(random, 4, 70, 4) + 400, [(0, 0), (470, 0)], constant_values=np.nan)
    values[0, ::9] = 400
    values[1, -20] = 1e5
    values[2, -70:-9] = 0
    values[3, -25:-20] -= 60 * np.arange(1, 6)
    values[random.random(values.shape) < 0.1] = np.nan
    twins = Twins(values, seasons)
    requests, each = twins.requests(random, 25)
    found = Lags.of(twins.past, requests, twins.clock, cleans)
    for k, asked in enumerate(each):
        expected = ref_autoregression.lags_of(twins.ref_past, *asked, twins.ref_clock, cleans)
        assert [found.level[k], found.scale[k], *found.columns[k]] == pytest.approx(
            [expected.level, expected.scale, *expected.columns], abs=1e-9
        )
        for inputs, wanted in zip(_of_target(found), ref_autoregression.of_target(expected), strict=True):
            assert inputs[k] == pytest.approx(wanted, abs=1e-9)


def test_the_robust_ridge():
    random = np.random.default_rng(0)
    x, by_knot = random.standard_t(3, (45, 3)), np.zeros((45, 3))
    first, share = random.integers(0, 2, 45), random.random(45)
    by_knot[range(45), first], by_knot[range(45), first + 1] = share, 1 - share
    y, w, fold_of = x[:, 0] + random.standard_t(2, 45), random.uniform(1, 2, 45), np.arange(45) % 3
    whole, by_fold = robust_ridge(x, by_knot, y, w, fold_of)
    given = (by_knot[:, :, None] * x[:, None]).reshape(45, -1), np.sqrt((x**2).mean(axis=1)), y, w, fold_of
    expected = ref_autoregression.robust_ridge(*(each.tolist() for each in given), 3)
    assert np.reshape([*by_fold, whole], (4, -1)) == close(np.array(expected))


@pytest.mark.parametrize("seasons", [(4,), (3, 12)], ids=str)
@pytest.mark.parametrize("kind", ["positive", "signed", "closed"])
def test_pooled_seasons(seasons, kind):
    random = np.random.default_rng(0)
    values = seasonal(random, 5, 40, seasons[-1]) - 20 * (kind == "signed")
    values[:4, :: seasons[0]] *= kind != "closed"
    values[random.random(values.shape) < 0.1] = np.nan
    values[3, :-6], values[4, :-3], values[4, -3:] = np.nan, np.nan, [20, 21, 20]
    twins = Twins(values, seasons)
    found = PooledSeasons.learn(twins.past, twins.clock)
    expected = ref_pooled.PooledSeasons.learn(twins.ref_past, twins.ref_clock)
    assert np.concatenate([*found.indices, *found.spreads]) == close(np.hstack(expected.indices + expected.spreads))
    requests, each = twins.requests(random, 4)
    chances, base = (read(twins.past, requests, twins.clock) for read in (found.fits, found.base_forecasts))
    for k, asked in enumerate(each):
        assert chances[k] == close(expected.fits(twins.ref_past, *asked[:2], twins.ref_clock))
        own = expected.base_forecasts(twins.ref_past, *asked, twins.ref_clock)
        assert [*base.values[k], *(column[k] for column in base[1:-1])] == pytest.approx(
            [*own.values, *own.series_features], rel=1e-6, abs=1e-9
        )


def test_which_series_are_intermittent_and_which_were_launched():
    random = np.random.default_rng(0)
    values = random.poisson([[0.3], [1], [2], [30], [30], [2]], (6, 45)).astype(float)
    values[3, np.arange(45) % 7 > 4], values[4:, :30] = 0, 0
    twins = Twins(values, (7,))
    requests, each = twins.requests(random, 60)
    own = twins.past.base_forecasts(requests, twins.clock)
    found = are_intermittent(Asked(requests, None, twins.past), own, twins.clock)
    launches = twins.past.steps[twins.past.launches(requests, twins.clock)]
    for k, (series, origin, horizon) in enumerate(each):
        features = twins.ref_past.base_forecasts(series, origin, horizon, twins.ref_clock).series_features
        assert found[k] == is_intermittent(twins.ref_past, series, origin, features, twins.ref_clock)
        assert launches[k] == min(since_launch(dict(enumerate(values[series, : origin + 1]))))
    assert (found[-6:][[0, 3, 4]].tolist(), launches[-2]) == ([True, False, False], 30)


def test_a_log_that_lacks_its_zeros():
    random = np.random.default_rng(0)
    verdicts = set()
    for rate in 0.3, 1, 2, 3, 20:
        for share_lost, pack in (0, 1), (0.3, 1), (0, 6), (0, 0.1):
            values = pack * random.poisson(rate, (4, 60)).astype(float)
            values[(values == 0) | (random.random(values.shape) < share_lost)] = np.nan
            twins = Twins(values)
            verdicts.add(expected := ref_absent.lacks_its_zeros(twins.records))
            assert absent.lacks_its_zeros(twins.panel) == expected
            times, sources = absent.absent_steps(twins.clock, twins.panel.series, twins.panel.steps, twins.panel.times)
            assert [*zip(times, (twins.records[k] for k in sources), strict=True)] == (
                ref_absent.absent_steps(twins.records)
            )
    assert verdicts == {False, True}


@pytest.mark.parametrize(
    ("factors", "is_marked", "is_left_out"),
    [
        ({}, False, False),
        ({range(40, 46): 0.2}, False, True),
        ({range(88, 92): 0.2}, False, True),
        ({range(40, 46): 0.2}, True, False),
        ({range(40, 42): 0.2}, False, False),
        ({range(40, 96): 0.2}, False, False),
        ({range(90, 96): 0.2}, False, False),
        ({range(28, 34): 0.2, range(70, 76): 0.2}, False, False),
        ({range(40 + k, 64 - k): 1.06 for k in range(12)}, False, False),
    ],
    ids=["none", "old", "recent", "marked", "short", "a new level", "going on", "twice", "a boom"],
)
def test_an_episode(factors, is_marked, is_left_out):
    random = np.random.default_rng(0)
    values, flag = seasonal(random, 5, 96, 12), np.zeros(96)
    for steps, factor in factors.items():
        values[:, steps] *= factor
        flag[steps] = is_marked
    values[4, 43:] = np.nan
    twins = Twins(values, (12,), flag)
    found, times = episode.without_episode(twins.panel, twins.clock, twins.x, np.array([False]))
    expected = ref_episode.without_episode(twins.records, 12, [0], [])
    assert [*zip(found.series, found.steps, strict=True)] == [each[:2] for each in expected]
    assert times.tolist() == ([min(*factors), max(*factors)] if is_left_out else [])


@pytest.mark.parametrize("year", [2, 4, 52])
def test_an_episode_in_years_of_few_or_many_steps(year):
    values, start, length = seasonal(np.random.default_rng(0), 5, 8 * year + 20, year), 4 * year + 6, max(3, year // 4)
    values[:, start : start + length] *= 0.01
    twins = Twins(values, (year,))
    found = episode.find_episode(twins.past, SimpleNamespace(year=year))
    assert found == ref_episode.find_episode(twins.ref_past, year) == (start, start + length - 1)


@pytest.mark.parametrize("n_years", [2, 3, 6])
def test_how_far_each_step_stands_out(n_years):
    random = np.random.default_rng(0)
    z = np.where(random.random(4 * n_years) < 0.1, np.nan, random.standard_normal(4 * n_years))
    known = {step: value for step, value in enumerate(z.tolist()) if not np.isnan(value)}
    expected = [ref_episode.standing_out(known, step, 4, len(z) - 1) for step in range(len(z))]
    assert episode.standing_out(z[None], 4) == close(expected)


@pytest.mark.parametrize(("n_series", "length"), [(1, 100), (1, 101), (4, 30), (4, 31), (3, 31)])
@pytest.mark.parametrize("rate", [0.05, 3])
@pytest.mark.parametrize("falls", [False, True])
def test_running_totals(n_series, length, rate, falls):
    values = np.random.default_rng(0).poisson(rate, (n_series, length)).cumsum(axis=1).astype(float)
    values[0, -1] -= 99 * falls
    twins = Twins(values)
    assert twins.past.are_totals.tolist() == [twins.ref_past.is_total(k, twins.ref_clock) for k in range(n_series)]
