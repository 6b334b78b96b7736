"""The steps of the series model, each by itself, on more kinds of panel than a whole fit has time for."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from pyfast._auto.adjust.support import Support
from pyfast._auto.series import autoregression, combination, covariates, fit, table, weights
from pyfast._auto.series import backtests as fast_backtests
from pyfast._auto.series.backtests import Backtests
from pyfast._auto.series.clock import PLAIN, Clock
from pyfast._auto.series.inputs import CovariateResidual, Inputs
from pyfast._auto.series.noise import Noise
from pyfast._auto.series.panel import Panel
from pyfast._auto.series.past import BASE_FORECASTS, BaseForecasts, Requests
from pyfast._data.holdout import forward_folds
from pyref.auto.problem.chooser import Chooser
from pyref.auto.series import backtests as ref_backtests
from pyref.auto.series import clock as ref_clock
from pyref.auto.series import combination as ref_combination
from pyref.auto.series import covariates as ref_covariates
from pyref.auto.series import fit as ref_fit
from pyref.auto.series import inputs as ref_inputs
from pyref.auto.series import noise as ref_noise
from pyref.auto.series import panel as ref_panel
from pyref.auto.series import trends as ref_trends
from pyref.auto.series import weights as ref_weights
from pyref.auto.series.base_forecasts import SeriesFeatures
from support.series import Twins
from support.twins import close


def panels(seed):
    """The same panel in both packages. Its series have gaps, repeated steps, and lengths of their own."""
    random = np.random.default_rng(seed)
    lengths = random.choice([2, 3, 10, 20], random.choice([1, 2, 3, 9, 10, 11]))
    lengths[0] = 20
    gaps = [[1], [0, 1, 1, 2, 5]][seed % 2]
    steps = np.concatenate([random.integers(3) + np.cumsum(random.choice(gaps, length)) for length in lengths])
    series = np.repeat(range(len(lengths)), lengths)
    y = np.maximum(random.integers(-9, 12, len(steps)), random.choice([-9, 0, 1])) * (series != 1) * 1.0
    w = random.choice([0.5, 1], len(steps))
    rows = zip(series.tolist(), steps.tolist(), steps.tolist(), y.tolist(), w.tolist(), strict=True)
    fast = Panel(np.arange(len(steps)), series, steps.astype(float), steps, y, w)
    return fast, [ref_panel.Record(*row, []) for row in rows]


def trials_of(seed):
    fast, slow = panels(seed)
    horizon = [1, 2, 3, 6, 7, 12][seed // 2 % 6]
    earliest = [-np.inf, 7][seed % 5 == 0]
    found = Backtests.draw(fast, horizon, seed, earliest)
    drawn = ref_backtests.draw_backtests(slow, ref_panel.Past.of(slow, fast.y.tolist()), horizon, earliest, seed)
    return found, ref_backtests.Backtests(slow, drawn)


def same_groups(numbers, labels):
    return len(set(numbers.tolist())) == len(set(labels)) == len(set(zip(numbers.tolist(), labels, strict=True)))


@pytest.mark.parametrize(("most", "enough"), [(60_000, 6000), (60_000, 1), (40, 6000), (13, 6000)])
def test_the_back_tests(most, enough, monkeypatch):
    for module, private in (fast_backtests, "_"), (ref_backtests, ""):
        monkeypatch.setattr(module, "MOST_BACKTESTS", most)
        monkeypatch.setattr(module, f"{private}ENOUGH_FOR_FEW", enough)
    for seed in range(36):
        found, expected = trials_of(seed)
        assert (found.rows.tolist(), found.requests.horizons.tolist()) == (expected.rows, expected.horizons)
        assert (found.y, found.w) == (close(expected.y), close(expected.w))
        assert same_groups(found.units, expected.units())
        spread = Backtests.from_all_history(found.panel, found.longest, most)
        monkeypatch.setattr(ref_backtests, "MOST_REGRESSED", most)
        assert [*zip(spread.rows, spread.requests.horizons, strict=True)] == [
            (each.row, each.horizon) for each in ref_backtests.spread_over_history(expected.panel, found.longest)
        ]
        for length in 1, 3, 8:
            assert found.credibility_in_time(length) == close(expected.credibility_in_time(length))
            assert same_groups(found.error_blocks(length), expected.error_blocks(length))
            assert found.credibility(length) == close(expected.credibility(length))


@pytest.mark.parametrize("n_series", [20, 100])
def test_the_origins_of_many_series_are_recent(n_series):
    twins = Twins(np.ones((n_series, 70)))
    found = twins.past.steps[fast_backtests._origins(twins.past, 2, 200, -np.inf, 0)]
    assert found.tolist() == [own.step for own in ref_backtests.draw_origins(twins.ref_past, 2, 200, -np.inf, 0)]


def test_observations_horizons_supports_and_scales():
    for seed in range(30):
        fast, slow = panels(seed)
        past, expected = fast.past(fast.y), ref_panel.Past.of(slow, fast.y.tolist())
        _, steps, values, scatter = zip(*expected.observations, strict=True)
        assert (past.steps.tolist(), past.values) == (list(steps), close(values))
        assert past.scatter == close(scatter if len(steps) < len(slow) else [])
        assert table.steps_ahead(table.Horizon(), SimpleNamespace(schema=None), 0, None, fast) == (
            ref_fit.usual_horizon(slow)
        )
        support, ref_support = fit.find_support(fast, (-50, 50)), ref_fit.support_of(slow, (-50, 50))
        assert (support.low, support.high) == (ref_support.low, ref_support.high)
        scales = covariates.SeriesScales.of(fast)
        for series in range(len(fast.ends)):
            own = ref_covariates.SeriesScale.of(fast.y[fast.series == series].tolist(), np.abs(fast.y).mean())
            assert [scales.sizes[series], scales.asinh_scale[series]] == close(own[:2])


@pytest.mark.parametrize("place", [10, 9, 11])
def test_an_end_is_a_limit_only_if_both_halves_of_the_history_reach_it(place):
    t = np.arange(21)
    for y in np.minimum(t, place) * 1.0, np.maximum(t, place) * 1.0:
        slow = [ref_panel.Record(0, k, k, value, 1, []) for k, value in enumerate(y.tolist())]
        found = fit.find_support(Panel(t, 0 * t, 1.0 * t, t, y, np.ones(21)), (-50, 50))
        expected = ref_fit.support_of(slow, (-50, 50))
        assert (found.low, found.high) == (expected.low, expected.high)


def test_the_usual_scatter_is_that_of_the_latest_steps():
    steps = np.arange(60).repeat(2)
    y = steps % 7 * (np.arange(120) % 2) * (1 + 9.0 * (steps < 10))
    slow = [ref_panel.Record(0, int(step), step, value, 1, []) for step, value in zip(steps, y.tolist(), strict=True)]
    past = Panel(np.arange(120), 0 * steps, 1.0 * steps, steps, y, np.ones(120)).past(y)
    origins = np.array([0, 1, 49, 50, 58, 59])
    found = past.base_forecasts(Requests(0 * origins, origins, 0 * origins + 1), Clock(PLAIN, None, 0, 1, ()))
    clock = ref_clock.Clock("plain", 0, 1, [])
    expected = [ref_panel.Past.of(slow, y.tolist()).base_forecasts(0, origin, 1, clock).scatter for origin in origins]
    assert found.scatter == close(expected)


def test_the_windows_of_back_tests():
    for n, length in product(range(2, 14), [0.01, 0.3]):
        times = np.arange(n).repeat(2)[::-1]
        found = forward_folds(times.astype(float), (0.01, *covariates.STARTS, 1), length)
        expected = ref_trends.forward_folds(times.tolist(), (0.01, *covariates.STARTS, 1), length)
        assert [[part.tolist() for part in fold] for fold in found] == [list(fold) for fold in expected]


def guesses_of(seed, n=12):
    random = np.random.default_rng(seed)
    level = random.choice([0, 0.5, 3, 90], n)
    error = random.choice([0, 1e-12, 1, 1, 1], n) * (level + 1) ** random.choice([-1, 0.5, 2])
    columns = {
        "error": error * random.lognormal(0, random.choice([0, 2]), n) * (seed > 0),
        "usual_over_recent": random.choice([0.5, 2, 30], n),
        "level": level,
        "n_values": random.choice([1, 2, 3, 40], n).astype(float),
        "season": random.choice([0, 0.123456789, 2], n),
        "short_change": random.choice([0, 1e-12, 2], n),
    }
    series_features = [columns[name] if name in columns else random.random(n) for name in SeriesFeatures._fields]
    fast = BaseForecasts(random.normal(0, 3, (n, 3)), *series_features, random.choice([0, 0.5], n))
    each = zip(fast.values.tolist(), np.transpose(series_features).tolist(), fast.scatter.tolist(), strict=True)
    return fast, [ref_panel.BaseForecasts(values, SeriesFeatures(*own), scatter) for values, own, scatter in each]


@pytest.mark.parametrize("has_columns", [False, True])
def test_the_noise_and_a_combinations_inputs(has_columns):
    horizons = np.arange(1, 13)
    support = Support(-2, 4, None, np.empty(0))
    offsets = np.linspace(-1, 2, 12)
    for seed in range(25):
        (fast, slow), (remains, ref_remains) = guesses_of(seed), guesses_of(seed + 1)
        noise, expected = Noise.learn(fast, 0.3), ref_noise.Noise.learn([own.series_features for own in slow], 0.3)
        assert list(noise._fields().values()) == close(expected)
        residual = CovariateResidual(
            remains, covariates.CovariateForecast(offsets, 2 + offsets), horizons[:, None] * 7.0
        )
        inputs = Inputs.of(noise, support, fast, horizons, 6, residual if has_columns else None)
        for k, horizon in enumerate(horizons.tolist()):
            own = ref_inputs.CovariateResidual(ref_remains[k], offsets[k], 2 + offsets[k], [7 * horizon])
            told = ref_inputs.read(expected, slow[k], horizon, 6, support, own if has_columns else None)
            for name in "scale", "level", "yardstick", "deviation":
                assert getattr(inputs, name + "s")[k] == close(getattr(told, name)), name
            for name in "forecasts", "series_features", "columns", "traits", "growth":
                assert getattr(inputs, name)[k] == close(getattr(told, name)), name


def test_knots_and_their_weights():
    for longest in range(1, 40):
        knots, expected = weights.knots_up_to(longest), ref_weights.Knots(longest)
        assert knots.tolist() == expected.horizons
        horizons, w = np.array([1, 1, longest, longest + 3]), np.arange(1.0, 5)
        knot_weights = expected.near(horizons.tolist(), w.tolist())
        for (rows, found), own in zip(weights.weights_at_knots(knots, horizons, w), knot_weights, strict=True):
            assert (rows.tolist(), found) == (list(own), close([*own.values()]))


@pytest.mark.parametrize(("credibility", "least"), [(1, 0), (0.3, 0), (1, 0.2)])
def test_shrunk_weights(credibility, least):
    for seed in range(6):
        random = np.random.default_rng(seed)
        errors = random.normal(0, [1, 1.2, 1.5], (9, 3)) * random.choice([1, 1, 40], (9, 1))
        w = random.uniform(1, 2, 9)
        expected = ref_weights.shrunk_weights(errors.tolist(), w.tolist(), Chooser(), "", credibility, least)
        assert weights.shrunk_weights(errors, w, credibility, least) == pytest.approx(expected, abs=1e-5)


def test_the_sizes_and_the_bias_of_errors():
    for seed in range(12):
        found, expected = trials_of(seed)
        if len(found) > 150:
            continue
        horizons = found.requests.horizons
        errors = np.random.default_rng(seed).standard_cauchy(len(found)) * (horizons > seed % 3)
        winsorised = combination.winsorised_by_row(errors, found.rows)
        assert winsorised == close(ref_combination.winsorised_by_row(errors.tolist(), expected.rows))
        assert combination.with_unknown_bias(errors, found) == close(
            ref_combination.with_unknown_bias(errors.tolist(), expected)
        )
        knots = weights.knots_up_to(found.longest)
        sizes = combination._fit_sizes(
            np.abs(errors), knots, horizons, weights.weights_at_knots(knots, horizons, found.w)
        )
        assert sizes == close(ref_combination.fit_sizes(errors.tolist(), expected, ref_weights.Knots(found.longest)))


def test_cautious_sizes_and_the_exponents_of_the_scale():
    random = np.random.default_rng(0)
    knots = [1, 3, 9, 27]
    for n_blocks in [400, 200, 90, 40], [40, 14, 5, 2]:
        for sizes in random.lognormal(0, 0.5, (12, 4)):
            expected = ref_combination.cautious_sizes(sizes.tolist(), np.sqrt(knots).tolist(), knots, n_blocks)
            assert combination.cautious_sizes(sizes, np.sqrt(knots), np.array(knots), n_blocks) == close(expected)
        traits, by_knot, w = random.normal(0, 1, (40, 4)), random.dirichlet([1, 1], 40), random.uniform(1, 2, 40)
        errors = random.exponential(np.exp(traits[:, 0]))
        given = errors, traits, by_knot, w
        expected = ref_combination.fit_exponents(*(each.tolist() for each in given), n_blocks[0])
        assert combination.fit_exponents(*given, n_blocks[0]) == close(expected)


@pytest.mark.parametrize("sees_series", [False, True])
def test_a_combinations_location_and_scale(sees_series):
    """With horizons past the last knot, where the autoregressions fade."""
    random = np.random.default_rng(0)
    names = *BASE_FORECASTS, *autoregression.NAMES
    horizons = np.arange(1, 13)
    guesses = guesses_of(3)[0]._replace(values=random.random((12, len(BASE_FORECASTS))))
    support = Support(0, 9, None, np.empty(0))
    inputs = Inputs.of(Noise.learn(guesses, 0.3), support, guesses, horizons, 8)
    inputs = inputs.with_forecasts(autoregression.NAMES, random.random((12, 2)), random.random(12), support)
    learned = {"weights": random.dirichlet(np.ones(len(names)), 4), "sizes": np.array([0.5, 0.9, 1.2, 3])}
    fast = SimpleNamespace(base_forecasts=names, exponents=random.normal(0, 1, 4), sees_series=sees_series, **learned)
    found = combination.Combination.location_and_scale(fast, inputs, weights.knots_up_to(8))
    slow = object.__new__(ref_combination.Combination)
    vars(slow).update(vars(fast), knots=ref_weights.Knots(8), deviation_size=1)
    for k in range(12):
        own = (getattr(inputs, name if name in Inputs._fields else name + "s")[k] for name in ref_inputs.Inputs._fields)
        expected = slow.location_and_scale(ref_inputs.Inputs(*own))
        assert [found.centres[k], found.scales[k], *found.features.x[k]] == close([*expected[:2], *expected.features])
