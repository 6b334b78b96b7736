"""The Pareto law, trimmed means, and rounding that keeps a mean."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pyfast import DistributionForestRegressor, Forecast
from pyfast._forecasts.events import Rounded
from pyfast._forecasts.maps import Affine, Lattice
from pyfast._forecasts.pareto import CHANCES, Pareto
from pyref import pareto as ref
from pyref.forecast import Distribution
from support import strategies as s
from support.twins import close, distributions_of


@given(s.seeds, st.sampled_from([1, 2, 9, 60]), st.sampled_from([-0.6, 0, 0.4, 1.5]))
@s.examples(0.2)
def test_the_pareto_fit_and_its_stretches(seed, n, shape):
    random = np.random.default_rng(seed)
    excesses = stats.genpareto(shape, scale=7).rvs(n, random_state=random)
    w = random.uniform(1, 3, n)
    found = Pareto.fit(excesses, w)
    assert list(found) == close(list(ref.Pareto.fit(excesses.tolist(), w.tolist())))
    expected = ref.Pareto(*found.held())
    assert found.held().slices(0.7) == pytest.approx(expected.slices(0.7), rel=1e-6)
    assert found.held().log_losses(excesses) == close([*map(expected.log_loss, excesses)])


@pytest.mark.parametrize("shape", [-0.5, 0, 0.6])
def test_a_large_sample_shows_its_law_and_the_stretches_keep_its_mean(shape):
    distribution = stats.genpareto(shape, scale=3)
    assert list(Pareto.fit(distribution.rvs(20_000, random_state=0), np.ones(20_000))) == pytest.approx(
        [3, shape], rel=0.05, abs=0.03
    )
    assert Pareto(3, shape).slices() @ -np.diff(CHANCES) == pytest.approx(distribution.mean())


def some_forecasts(seed, is_weighted):
    random = np.random.default_rng(seed)
    X = random.random((30, 2))
    w = random.uniform(1, 3, 30) if is_weighted else None
    model = DistributionForestRegressor(3, min_samples_leaf=4, random_state=seed % 2**31)
    model.fit(X, random.integers(0, 40, 30) / 7, w)
    return model._fitted.distributions(model._encode(X[:4]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(s.seeds, st.booleans(), st.sampled_from([(0, 1), (0.05, 0.98), (0.4, 0.41)]))
@s.examples(0.3)
def test_trimmed_means(seed, is_weighted, levels):
    mixture = some_forecasts(seed, is_weighted)
    for own in mixture, Affine(mixture, np.array([2, 0, 0.5, 1.0]), np.arange(4.0)):
        expected = [
            [*map(distribution.ppf, levels), Distribution(distribution.between(*map(Fraction, levels))).mean()]
            for distribution in distributions_of(own)
        ]
        assert own.trimmed(np.array(levels, float), *levels) == close(expected)


def test_a_trimmed_mean_loses_no_digits_to_a_value_that_it_just_leaves_out():
    model = DistributionForestRegressor(1, max_samples=1.0).fit(np.zeros((4, 1)), [-1e18, 1, 2, 1e18])
    mixture = model._fitted.distributions(model._encode([[0]]))
    assert mixture.trimmed(np.array([0.5]), 0.25, 0.75).tolist() == [[1, 1.5]]


@given(s.seeds)
@s.examples(0.2)
def test_rounding_at_random_keeps_the_mean_and_adds_the_least_variance(seed):
    mixture = some_forecasts(seed, False)
    rounded = Forecast(Rounded(mixture, Lattice(0.0, 1.0, 1.0)))
    assert rounded.expect(lambda y: y % 1) == close([0] * 4)
    assert rounded.expect(lambda y: y) == close([distribution.mean() for distribution in distributions_of(mixture)])
    assert rounded.var() == close(
        [
            distribution.var() + distribution.expect(lambda y: y % 1 * (1 - y % 1))
            for distribution in distributions_of(mixture)
        ]
    )
