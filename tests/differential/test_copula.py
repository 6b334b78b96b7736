"""How rows depend on each other: what is learned, what is drawn, and that the draws have the stated correlations."""

from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from pyfast import AutoForestRegressor
from pyfast._auto.events.counts import Counts
from pyfast._auto.scoring.held_out import HeldOut
from pyfast._auto.series.past_errors import PastErrors
from pyfast._auto.totals import scores
from pyfast._auto.totals.rows import Errors
from pyfast._auto.totals.scores import Draws
from pyfast._auto.totals.series import ScoredBacktests, TimeCopula
from pyfast._auto.totals.total import Sums, total_of
from pyfast._forecasts.batches import grid_levels
from pyfast._forecasts.events import Events
from pyfast._input.frames import Input
from pyref.auto.series import past_errors as ref_past_errors
from pyref.auto.totals import copula as ref
from pyref.auto.totals import total as ref_total
from pyref.forecast import Distribution
from support import strategies as s
from support.series import Twins, seasonal
from support.twins import close, distributions_of, records_of


def gathered(blocks):
    rows, values = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return values[np.argsort(rows)]


@given(s.seeds)
@s.examples(0.2)
def test_normal_scores(seed):
    random = np.random.default_rng(seed)
    y, quantiles = random.integers(0, 6, 9), np.sort(random.integers(0, 6, (9, 7)))
    assert scores.normal_scores(y, quantiles) == close(ref.normal_scores(y.tolist(), quantiles.tolist()))


def test_the_slope_of_a_very_rare_event_is_that_of_its_mirror_image():
    rare = Fraction(1, 10**20)
    slopes = [ref.slope_on_score(Distribution([(0, own), (1, 1 - own)])) for own in (rare, 1 - rare)]
    assert slopes[0] == slopes[1] > 0


def assert_same_copula(errors, expected, bins):
    """The first feature is a number and the second a category. Training had ten more rows, and a bin of its own."""
    counts = [np.bincount([*own, *[1, 5] * 5]) for own in bins]
    whole, variances = errors.variances([*bins], counts, np.array([False, True]))
    counters = [Counter({k: count for k, count in enumerate(own.tolist()) if count}) for own in counts]
    expected = ref.RowCopula.learn(expected, bins.tolist(), counters, [1])
    listed = [own.get(k, 0) for own in expected.variances for k in range(6)]
    assert [errors.unit, whole, *np.ravel(variances)] == pytest.approx([*expected[:2], *listed], rel=1e-6)


@given(s.seeds, st.sampled_from([40, 16, 10]))
@s.examples(0.2)
def test_the_shares_of_a_tables_rows(seed, n_units):
    random = np.random.default_rng(seed)
    units, bins, w = np.arange(40) * n_units // 40, random.integers(0, 4, (2, 40)), random.uniform(1, 3, 40)
    z = (random.standard_normal(40)[units] + random.standard_normal(40) + seed % 2 * (bins[1] - 1.5)) / 2
    held_out, _ = records_of(np.tile(np.exp(ndtri(grid_levels(21))), (40, 1)), np.exp(z), w, units)
    expected = ref.Errors.of_scores(*(own.tolist() for own in (held_out.y, held_out.quantiles, w, units)))
    assert_same_copula(Errors.of_scores(held_out, None), expected, bins)


@given(s.seeds, st.sampled_from([1, 4]))
@s.examples(0.1)
def test_the_shares_of_events(seed, unit_size):
    random = np.random.default_rng(seed)
    units, bins, (w, exposure) = (
        np.arange(16) // unit_size,
        random.integers(0, 3, (2, 16)),
        random.uniform(1, 3, (2, 16)),
    )
    means = random.uniform(0.2, 2, 16)
    y = random.poisson(means * random.gamma(1, 1, 16)[units]).astype(float)
    forecast = Events(Counts(0.2, 0.3).family(means, np.inf), means)
    errors = Errors.of_events(HeldOut(forecast, y, y, w, units, np.arange(16)), SimpleNamespace(exposure=exposure))
    expected = ref.Errors.of_events(y.tolist(), distributions_of(forecast), exposure, w.tolist(), units.tolist())
    assert_same_copula(errors, expected, bins)


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
def test_joint_draws_of_a_tables_rows_are_each_forecast_at_its_score():
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(150) % 7, random.random(150), np.arange(150) // 3])
    y = X[:, 0] / 2 + 4 * X[:, 1] + random.standard_normal(50).repeat(3) + random.standard_normal(150)
    model = AutoForestRegressor(categorical_features=[0], unit_column=2, random_state=0).fit(X, y)
    own = model._fitted.copula
    expected = ref.RowCopula(own.unit, own.whole, [{k: v for k, v in enumerate(each) if v} for each in own.variances])
    new = np.column_stack([[0, 0, 1, 2, 3, 4, 8, 9, 9], X[:9, 1:]])
    together = model._together(Input(new), model._encode(new), np.zeros(9, int))
    new, bins = new[together.places], np.transpose(own.bins(together.encoded)).tolist()
    unseen = [{0: len(own.variances[0]) + code - 3} if code > 7 else {} for code in new[:, 0].astype(int).tolist()]
    assert min(own.unit, own.variances[0][0]) > 0.2
    z = [[expected.score(k, bins[k], unseen[k], int(new[k, 2]), 7, draw) for draw in range(4)] for k in range(9)]
    levels = np.vectorize(ref.NormalDist().cdf)(z)
    assert model.sample_jointly(new, 4, random_state=7) == close(model.predict_distribution(new).ppf(levels))


@pytest.mark.parametrize(("seasons", "length", "lead"), [((), 30, 3), ((4,), 70, 1), ((3, 12), 330, 6), ((4,), 7, 9)])
@pytest.mark.parametrize("kind", ["positive", "signed", "shared steps"])
def test_the_errors_of_the_same_rows_in_the_past(seasons, length, lead, kind):
    """With gaps; a walk, closed steps, an outlier, and series that are young, ended or constant."""
    random = np.random.default_rng(0)
    values = seasonal(random, 6, length, 4) + random.random(length) - 30 * (kind == "signed")
    values[0] += random.random(length).cumsum()
    values[1, ::4], values[2, 3], values[5] = 0, 1e4, 7
    values[random.random(values.shape) < 0.1] = np.nan
    values[3, :-5], values[4, -3:], values[3, -1] = np.nan, np.nan, 20
    twins = Twins(values, seasons, copies=1 + (kind == "shared steps"))
    series, steps = np.array([0, 0, 1, 2, 3, 4, 4, 5]), length - 1 + np.array([1, lead, 1, lead, 1, -1, lead, 1])
    simple = random.standard_normal((8, 2))
    found = PastErrors(twins.past, twins.clock, lead).scores(np.arange(8), series, steps, simple, Draws(3, 2))
    own = ref_past_errors.PastErrors(twins.ref_past, twins.ref_clock, lead)
    expected = [[own.score(k, int(series[k]), int(steps[k]), simple[k, d], 3, d) for d in range(2)] for k in range(8)]
    assert found == pytest.approx(np.array(expected), abs=1e-7)


def test_a_loss_that_was_never_drawn_does_not_move_the_body():
    values, masses = total_of(np.random.default_rng(0).normal(1000, 10, 4000), Sums(1020, 4e6, 0, 1e6))
    assert values[masses.cumsum().searchsorted([0.05, 0.95])] == pytest.approx([983.6, 1016.4], abs=1)
    assert (values[-1], masses[-1]) == pytest.approx((200_000, 1e-4), rel=0.05)


DRAWS = {
    "normal": lambda random: random.normal(0, 1, 500),
    "heavy": lambda random: random.lognormal(0, 2, 500),
    "few": lambda random: random.normal(0, 1, 50),
    "counts": lambda random: random.poisson(30, 500),
    "capped": lambda random: np.minimum(random.normal(0, 1, 500), 1.5),
    "two at a cap": lambda random: np.append(random.normal(0, 1, 498), [4, 4]),
    "rare": lambda random: random.exponential(9, 500) * (random.random(500) < 0.02),
    "never drawn": lambda _: np.zeros(500),
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("shift", [0.003, 0.3])
def test_a_total_from_its_draws(kind, shift):
    draws = DRAWS[kind](np.random.default_rng(0)).astype(float)
    sums = draws.mean() + shift, 2.0, -99.0 * (draws.min() < 0), 1.5 if kind == "capped" else 1e4
    values, masses = total_of(draws, Sums(*sums))
    expected = np.array(ref_total.total_of(draws.tolist(), ref_total.Sums(*sums)))
    distinct, which = np.unique(expected[:, 0], return_inverse=True)
    assert (values, masses) == (pytest.approx(distinct), pytest.approx(np.bincount(which, expected[:, 1])))
    assert values @ masses == close(sums[0])
    assert sums[2] <= values[0] < values[-1] <= sums[3]
    assert (values % 1).any() == (kind not in ("counts", "never drawn"))


def trials_of(copula, seed, n_series, n_origins, horizons):
    series, ahead = np.arange(n_series).repeat(len(horizons)), np.tile(horizons, n_series)
    z = gathered(copula.scores(np.arange(len(series)), series, ahead, Draws(seed, n_origins))).T.ravel()
    origins = np.arange(n_origins).repeat(len(series))
    return ScoredBacktests(
        np.tile(series, n_origins), origins, np.tile(ahead, n_origins), z, 1.0 + np.tile(series, n_origins)
    )


TRUE = TimeCopula(12, (0.3, 0.8), 0.25, 1 / 16, (0.1, 0.4), 0.5)


@given(s.seeds, st.sampled_from([[1], [1, 2], [1, 1, 3, 4, 4, 12]]), st.sampled_from([1, 3]))
@s.examples(0.1)
def test_learning_from_back_tests(seed, horizons, n_series):
    backtests = trials_of(TRUE, seed, n_series, 6, horizons)
    expected = ref.TimeCopula.learn(
        [ref.Scored(*each) for each in zip(*(own.tolist() for own in backtests), strict=True)]
    )
    found = TimeCopula.of(backtests)
    learned = ref.TimeCopula(*found._fields().values())
    pairs = [(a, b) for a in horizons for b in horizons if a < b]
    assert [learned.correlation(*pair) for pair in pairs] == close([expected.correlation(*pair) for pair in pairs])
    assert [*found.common, found.step] == close([*expected.common, expected.step])


@given(s.seeds, st.lists(st.tuples(st.integers(0, 3), st.integers(1, 20)), min_size=1, max_size=12))
@s.examples(0.3)
def test_the_scores_of_later_rows_in_blocks_of_any_size(seed, rows):
    series, horizons = map(list, zip(*rows, strict=True))
    expected = [ref.TimeCopula(*TRUE._fields().values()).scores(series, horizons, seed, draw) for draw in range(2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scores, "_BLOCK_CELLS", 6)
        found = gathered(TRUE.scores(np.arange(len(rows)), np.array(series), np.array(horizons), Draws(seed, 2)))
    assert close(expected) == found.T


def test_the_draws_are_standard_normal_with_the_stated_correlations():
    z = gathered(TRUE.scores(np.arange(4), np.array([0, 0, 0, 1]), np.array([1, 12, 12, 12]), Draws(0, 100_000)))
    found = np.cov(z)
    assert np.diag(found) == pytest.approx(1, abs=0.02)
    assert found[1, 3] == pytest.approx(0.4, abs=0.01)
    assert found[1, 2] == pytest.approx(0.4 + 0.6 * (0.8 + 0.2 * 0.5), abs=0.02)
    along = np.sqrt(0.3 * 0.8) * 12**-0.25 * np.exp(-11 / 16)
    assert found[0, 1] == pytest.approx(along * (np.sqrt(0.1 * 0.4) + np.sqrt(0.9 * 0.6)), abs=0.01)


def test_a_random_walk_is_recognised():
    steps = np.random.default_rng(0).standard_normal((900, 8))
    z = (steps.cumsum(axis=1) / np.sqrt(np.arange(1, 9))).ravel()
    series, horizons = np.divmod(np.arange(7200), 8)
    found = TimeCopula.of(ScoredBacktests(series, series * 0, horizons + 1, z / z.std(), np.ones(7200)))
    assert ref.TimeCopula(*found._fields().values()).correlation(2, 8) == pytest.approx(0.5, abs=0.05)
    assert max(found.common) < 0.01
