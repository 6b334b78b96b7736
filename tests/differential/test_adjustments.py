"""The adjustments of a blend, and the curves that read a held-out centre."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from pyfast import DistributionTreeRegressor, Forecast
from pyfast._auto.adjust import small_sample
from pyfast._auto.adjust.adjustment import Context as FastContext
from pyfast._auto.adjust.adjustment import learn_adjustments
from pyfast._auto.adjust.balance import Balance
from pyfast._auto.adjust.recalibration import Recalibration
from pyfast._auto.adjust.strata import Stratified
from pyfast._auto.adjust.support import Support
from pyfast._auto.learners.scale import Scale
from pyfast._auto.tabular.isotonic import OnCurve, cross_fitted_curve
from pyfast._forecasts.batches import grid_levels
from pyfast._forecasts.tails import MovedLevels, Widened
from pyref import Distribution
from pyref.auto.adjust import balance as ref_balance
from pyref.auto.adjust import recalibration as ref_recalibration
from pyref.auto.adjust import small_sample as ref
from pyref.auto.adjust.adjustment import Context
from pyref.auto.adjust.strata import stratified
from pyref.auto.adjust.support import Support as RefSupport
from pyref.auto.learners import scale as ref_scale
from pyref.auto.learners.centre import Candidate
from pyref.auto.problem.units import rows_worth
from pyref.auto.tabular.isotonic import isotonic
from pyref.ranks import exact, weighted
from support import strategies as s
from support.twins import assert_same_forecasts, close, problem_of, records_of, ref_problem_of


def around_centres(seed, n):
    """Centres, targets whose spread grows with them, and weights."""
    random = np.random.default_rng(seed)
    centres = random.integers(0, 2**10, n) / 16 + 200 * (seed % 2) * (np.arange(n) % 50 == 3)
    y = centres + random.integers(-99, 100, n) * (1 + centres) / 256
    return centres, y, random.integers(1, 4, n).astype(float)


@given(s.seeds, st.sampled_from([1, 9, 10, 23, 120, 450]))
@s.examples(0.2)
def test_the_scale(seed, n):
    given = around_centres(seed, n)
    found, expected = Scale.learn(*given), ref_scale.Scale(*(exact(part.tolist()) for part in given))
    assert len(expected.knots) > 1 or n < 120
    at = [-5, 0.5, 20, 47, 99, 240]
    assert found.at(np.array(at)) == close([expected.at(Fraction(centre)) for centre in at])


def test_residuals_that_are_all_zero_have_one_scale():
    centres = np.arange(30.0)
    assert Scale.learn(centres, centres, np.ones(30)).at(centres).tolist() == [1] * 30
    assert ref_scale.Scale(exact(range(30)), exact(range(30)), exact([1] * 30)).sizes == [1]


def test_isotonic_quantiles_and_those_out_of_bag():
    centres, y, w = around_centres(0, 310)
    y += 40 * (centres // 16 == 1)  # so that the quantiles fall somewhere
    problem, targets = problem_of(np.zeros((310, 1)), y, w)
    curve, held_out = cross_fitted_curve(problem, centres)
    centre = Candidate(lambda own: own, centres[targets.rows], [])
    expected = isotonic(ref_problem_of(np.zeros((310, 1)), y, w), centre)

    at, ranks = [-1, 13.5, 30, 99], [0, 100, 200, 300]
    assert_same_forecasts(Forecast(OnCurve(curve, np.array(at))), [*map(expected.forecast, at)], at=[])
    assert_same_forecasts(Forecast(held_out.take(targets.rows[ranks])), [*map(expected.out_of_bag, ranks)], at=[])


@pytest.mark.parametrize(("n_units", "effect", "shown"), [(3, 2, 1), (8, 2, 1), (8, 1, 3), (8, 0, 1), (240, 1, 1)])
def test_the_small_sample_correction(n_units, effect, shown):
    random = np.random.default_rng(0)
    units, w = np.arange(240) % n_units, random.integers(2, 4, 240).astype(float)
    y = effect * random.standard_normal(n_units)[units] + random.standard_normal(240)
    fast, slow = records_of(np.tile(shown * ndtri(grid_levels(21)), (240, 1)), y, w, units)
    found, expected = small_sample.SmallSample.learn(fast), ref.small_sample(slow)
    assert (found is None) == (expected is None) == (effect == 0 or n_units == 240)
    if found:
        added = expected(Distribution(weighted([0])), Context())
        assert found.correction[1::33] == pytest.approx([*map(added.ppf, ref_scale.GRID[1::33])], abs=1e-3)


@given(
    st.lists(s.small, min_size=1, max_size=9),
    st.lists(s.small, min_size=1, max_size=5),
    st.sampled_from(ref_recalibration.TAILS),
)
def test_widened_and_recalibrated_forecasts(y, correction, tail):
    fast, slow = DistributionTreeRegressor().fit([[0]] * len(y), y), Distribution(weighted(y))
    base = fast.predict_distribution([[0], [0]])._distributions
    widened = Widened(base, np.array([1, 0.5]), np.sort(correction).astype(float))
    expected = [ref.widened(slow, [size * value for value in correction]) for size in (Fraction(1), Fraction(1, 2))]
    assert_same_forecasts(Forecast(widened), expected, at=[0.123])
    assert_same_forecasts(
        Forecast(MovedLevels(base, float(tail))), [ref_recalibration.recalibrated(slow, tail)] * 2, at=[0.123]
    )


@pytest.mark.parametrize(("reach", "per_unit"), [(100, 1), (108, 1), (108, 20), (200, 1)])
def test_the_tail_that_covers(reach, per_unit):
    y, units, w = np.linspace(-reach, reach, 200), np.arange(200) // per_unit, 1.0 + np.arange(200) % 2
    fast, slow = records_of(np.tile(np.arange(-100, 101, 2), (200, 1)), y, w, units)
    expected = ref_recalibration.covering_tail(slow)
    assert (Recalibration.learn(fast) or Recalibration(0.05)).tail == float(expected)
    assert (expected == ref_recalibration.TAILS[0]) == (reach == 100 or per_unit == 20)


@pytest.mark.parametrize(
    ("ratio", "n_units", "is_mended"),
    [(1, 60, False), (0.8, 60, True), (1.3, 60, True), (9, 60, True), (1.1, 2, False), (-1, 60, False)],
)
def test_the_balance(ratio, n_units, is_mended):
    random = np.random.default_rng(0)
    values = np.sort(random.exponential(1, (600, 19)) - 0.1, axis=1)
    y = ratio * np.clip(values, 0, 5).mean(axis=1) * random.uniform(0.5, 1.5, 600)
    fast, slow = records_of(values, y, random.uniform(1, 2, 600), np.arange(600) % n_units)
    steps = np.arange(600) // 20
    fast = replace(fast, origins=steps - 1, horizons=np.ones(600, int))
    slow = replace(slow, steps=steps.tolist(), strata=[[1]] * 600)
    found, expected = Balance.learn(fast, Support(0, 5, None, np.empty(0))), ref_balance.balancing_factor(slow, 5)
    assert (found is not None) == (expected is not None) == is_mended
    if found:
        assert found.factor == pytest.approx(expected, rel=1e-6)
        stretched = [ref_balance.stretched(own, found.factor) for own in slow.forecasts[:3]]
        assert_same_forecasts(Forecast(found.apply(fast.forecasts.take(slice(3)), FastContext())), stretched, at=[])


@pytest.mark.parametrize("n_values", [1, 2, 9])
def test_each_third_is_recalibrated_by_its_own_rows(n_values):
    sizes = np.arange(600) % n_values
    y = np.linspace(-100, 100, 600) * np.where(3 * (sizes + 1) > 2 * n_values, 1.2, 0.9)
    fast, slow = records_of(np.tile(np.arange(-100, 101, 2), (600, 1)), y)
    strata = np.column_stack([0 * sizes, 0 * sizes, sizes])
    found = Stratified.learn(replace(fast, strata=strata), "size", lambda own: Recalibration.learn(own, warns=False))
    expected = stratified(replace(slow, strata=strata.tolist()), "size", ref_recalibration.recalibration)
    assert [part is None for part in found.parts] == [True] * min(n_values - 1, 2) + [False]
    adjusted = found.apply(fast.forecasts.take(slice(9)), FastContext(strata=strata[:9]))
    each = [expected(slow.forecasts[k], Context(strata=strata[k].tolist())) for k in range(9)]
    assert_same_forecasts(Forecast(adjusted), each, at=[])


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 5, 15), (1, 25, 35), (9, 40, 40)])
def test_a_leaf_of_whole_units_is_worth_ten_rows(effect, least, most):
    random, units = np.random.default_rng(0), np.arange(400) // 5
    y = effect * random.standard_normal(80)[units] + random.standard_normal(400)
    expected = rows_worth(10, y.tolist(), units.tolist())
    assert least <= problem_of(np.zeros((400, 1)), y, units=units)[0].rows_worth(10) == expected <= most


def test_each_adjustment_learns_from_what_the_earlier_ones_leave():
    """The forecasts miss the outcomes at zero, unless they are first rounded to it."""
    held_out, _ = records_of(np.tile(np.linspace(0.1, 2.4, 100), (200, 1)), np.arange(200) % 3)
    rounding = Support.of(np.sort(held_out.y), (-np.inf, np.inf))
    adjustments, adjusted = learn_adjustments(held_out, rounding, Recalibration.learn)
    assert adjustments == (rounding,)
    assert adjusted.quantiles[0, [0, -1]].tolist() == [0, 2]
    with pytest.warns(UserWarning, match="cover only"):
        assert len(learn_adjustments(held_out, Recalibration.learn, rounding)[0]) == 2


@pytest.mark.parametrize(("counts", "high"), [([148, 44, 8], np.inf), ([100, 60, 40], 2), ([160, 40], 1)])
def test_the_greatest_count_is_a_cap_only_if_more_were_to_be_expected(counts, high):
    y = np.arange(float(len(counts))).repeat(counts)
    assert Support.of(y, (0, np.inf)).high == RefSupport(exact(y.tolist()), (0, np.inf)).high == high
