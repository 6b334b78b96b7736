"""The steps of the event model, each by itself."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pyfast._auto.events import caps, classes, costs, dispersion, frequency_severity
from pyfast._auto.events.arrivals import Arrivals
from pyfast._auto.events.counts import Counts
from pyfast._auto.events.successes import BetaBinomial, with_hidden
from pyfast._forecasts.events import Family
from pyref.auto.events import caps as ref_caps
from pyref.auto.events import classes as ref_classes
from pyref.auto.events import distributions as ref
from pyref.auto.events import fit as ref_fit
from pyref.auto.events import forms as ref_forms
from pyref.auto.events import frequency as ref_frequency
from pyref.auto.events import successes as ref_successes
from pyref.ranks import exact
from support import strategies as s
from support.twins import close


def test_what_is_a_count_and_what_is_rare():
    for n_zeros, n_ones, n_others, step in product([0, 1, 2, 59, 60, 61], [0, 1], [3, 18, 19, 20], [1, 2, 0.5, np.pi]):
        y = np.array([0] * n_zeros + [1] * n_ones + [step * (2 + k % 3) for k in range(n_others)], float)
        values = exact(y.tolist())
        lattice, expected = frequency_severity.lattice_of(y), ref_fit.step_of(values)
        assert (lattice and lattice.spacing) == expected
        assert lattice is None or lattice.nearest(np.zeros(1)) == 0
        assert frequency_severity.is_count(y) == ref_fit.is_count(values)
        assert frequency_severity.may_be_large_count(y) == ref_fit.may_be_large_count(values)
        assert frequency_severity.is_rare(SimpleNamespace(y=y, w=np.ones(len(y)))) == ref_forms.is_rare(
            values, [1] * len(y)
        )


@pytest.mark.parametrize("expected", [[0.001, 0.3], [3, 4], [5, 900], [5000]])
def test_the_means_at_which_laws_are_listed(expected):
    assert dispersion.knots_for(np.array(expected, float)) == close(ref.knots_for(expected))


@pytest.mark.parametrize(("best", "gain"), [(1, 1.9), (1, 2.1), (1, 2.9), (-20, 0), (20, 0)])
def test_another_form_must_gain_two_and_the_spread_has_limits(best, gain):
    def loss(form, severity):
        return (np.log(severity) - best) ** 2 - gain * form

    (form, severity), expected = dispersion.likeliest([0, 1], loss), ref.likeliest([0, 1], loss)
    assert form == expected[0] == (gain > 2)
    assert severity == pytest.approx(expected[1], rel=1e-4, abs=0)


def assert_same_laws(fast, listed, means):
    chances, cells = fast.at(np.array(means))
    for k, mean in enumerate(means):
        expected = ref.member_with_mean(mean, listed)
        assert chances[k] == pytest.approx(expected.chance, rel=1e-6)
        assert cells[k] == pytest.approx(expected.cells, rel=1e-4)


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 0.75, 1])
def test_the_law_of_counts_that_is_learned(share):
    random = np.random.default_rng(int(share * 4))
    expected = random.choice([1.0, 20, 400], 90)
    odds = 9 * (1 - share) + 9 * share * expected / expected.mean()
    y, w = random.poisson(random.gamma(expected / odds, odds)).astype(float), random.uniform(3, 5, 90)
    found, distribution = Counts.learn(y, expected, w), ref.Counts.learn(y.tolist(), expected.tolist(), w.tolist())
    assert found == pytest.approx(distribution, rel=1e-3)
    assert found.less_sure(0.7) == pytest.approx(distribution.less_sure(0.7), rel=1e-3)


@pytest.mark.parametrize("most", [np.inf, 3])
def test_the_laws_of_counts(most, monkeypatch):
    knots = [0.01, 0.4, 1, 2.5, 9]
    monkeypatch.setattr("pyfast._auto.events.counts.knots_for", lambda _: np.array(knots))
    monkeypatch.setattr(ref, "knots_for", lambda _: knots)
    listed = list(ref.Counts(0.3, 0.2).family([], most))
    assert_same_laws(Counts(0.3, 0.2).family(None, most), listed, [0.001, 0.2, 2, 2.4, 30])


def test_a_quantile_that_would_fall_along_a_list_is_held_up():
    random = np.random.default_rng(0)
    chances = np.array([0.1, 0.3, 0.2, 0.8])
    cells = random.random((4, len(ref.MASSES))) + np.linspace(0, 9, len(ref.MASSES)) * np.arange(1, 5)[:, None]
    listed = [*map(ref.Hurdle, chances.tolist(), cells.tolist())]
    assert_same_laws(Family.of(chances, cells), listed, [0.1, 1, 3.5, 9, 99])


@pytest.mark.parametrize("nb2", [0, 0.25, 0.5, 1, 2, 4, None])
def test_the_arrivals_that_are_learned(nb2):
    expected = np.repeat([0.1, 1, 10], 2)
    chances = Arrivals(nb2 or 0).chance(expected)
    has_any = np.ones(6) if nb2 is None else np.arange(6.0) % 2
    for count in 3, 60, 5000:
        w = count * np.where(has_any, chances, 1 - chances)
        task = SimpleNamespace(y=has_any.tolist(), w=w.tolist())
        slow = ref_frequency.likeliest_arrivals(task, (expected / 3).tolist())
        factor = ref_frequency.factor_for(task, (expected / 3).tolist(), slow)
        found = Arrivals.learn(expected / 3, has_any, w)
        assert found == slow
        assert found.factor_for(expected / 3, has_any, w) == pytest.approx(factor)
    assert found.nb2 == (nb2 or 0)


@pytest.mark.parametrize(
    ("nb2", "single", "factor"), [(0, 0.5, 1), (0.1, 1, 1), (0.2, 0.5, 2), (0.3, 0.2, 1), (0.5, 0, 1)]
)
def test_the_law_of_costs_that_is_learned(nb2, single, factor):
    random = np.random.default_rng(0)
    expected = np.tile([0.3, 5, 40], 5)
    true = costs.Spread(nb2, single, nb2 < 0.2, Arrivals(0.25 * (nb2 == 0.1)))
    severity = true.of_logarithm(expected)
    y = true.arrivals.given_any(expected) * random.lognormal(-(severity**2) / 2, severity) * (np.arange(15) > 0)
    w = random.uniform(9, 30, 15)
    found = costs.Costs.learn(y, expected, w, true.arrivals, factor)
    distribution = ref.Costs.learn(y.tolist(), expected.tolist(), w.tolist(), ref.Arrivals(*true.arrivals), factor)
    for fast, slow in (found, distribution), (found.less_sure(0.7), distribution.less_sure(0.7)):
        assert [*fast.spread[:3], fast.usual] == pytest.approx([*slow.spread[:3], slow.usual], rel=1e-3)
    same = distribution._replace(
        spread=distribution.spread._replace(nb2=found.spread.nb2, per_event=found.spread.per_event)
    )
    same = same._replace(usual=found.usual, cells=found.cells.tolist())
    assert found.cells == pytest.approx(distribution.cells, rel=1e-2)
    assert_same_laws(found.family(expected, np.inf), list(same.family(expected.tolist(), np.inf)), [0.001, 0.3, 7, 1e6])


SAMPLES = {
    "one": [3.0],
    "two": [1.0, 3.0],
    "capped": np.minimum(np.arange(50.0), 30),
    "even": np.arange(1.0, 130),
    "heavy": 1 / np.linspace(0.002, 1, 130),
    "wild": [*range(1, 130), 1e11],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_cells_of_a_sample_of_costs(name):
    values = np.array(SAMPLES[name])[::-1]
    w = 1 + np.arange(len(values)) % 3 / np.pi
    expected = ref.with_tail([*zip(values.tolist(), w.tolist(), strict=True)])
    assert costs._cells_of(values, w)[0] == pytest.approx(expected, rel=2e-3)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0.5, 1, 2, 3]), st.sampled_from([1, 5, 12])), min_size=1))
def test_a_cap(kinds):
    y, exposure, counts = np.array(kinds).T
    y, exposure = (own.repeat(counts.astype(int)) for own in (y, exposure))
    listed = SimpleNamespace(y=y.tolist(), exposure=exposure.tolist(), units=range(len(y)))
    assert caps.find_cap(SimpleNamespace(y=y, exposure=exposure, units=np.arange(len(y)))) == ref_caps.find_cap(listed)


@given(s.seeds, st.sampled_from([0, 0.1, 0.5]))
def test_the_edges_of_classes(seed, slope):
    random = np.random.default_rng(seed)
    centres, w, units = random.integers(0, 9, 150) / 8, random.uniform(1, 2, 150), random.integers(0, 99, 150)
    given = centres, slope * centres + random.random(150) / 4, w, units
    assert classes.edges_of(*given) == ref_classes.edges_of(*(own.tolist() for own in given))


@pytest.mark.parametrize("correlation", [1e-6, 0.02, 0.6])
@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (7, 0.99), (400, 0.5), (30_000, 0.0002), (30_000, 0.9)])
def test_successes_among_trials(trials, chance, correlation):
    found = BetaBinomial(correlation).forecasts(np.array([trials * chance]), np.array([trials + 0.0]))
    expected = ref_successes.BetaBinomial(correlation).distribution(trials * chance, trials)
    counts = np.rint(trials * np.array([0, chance / 2, chance, 0.999]))
    assert found.cdf_at(counts)[0] == pytest.approx([float(expected.cdf(own)) for own in counts.tolist()], abs=1e-6)
    truth = stats.betabinom(trials, *np.array([chance, 1 - chance]) * (1 / correlation - 1))
    assert found.cdf_at(counts)[0] == pytest.approx(truth.cdf(counts), abs=0.015)
    assert found.atoms().mean() == pytest.approx(trials * chance, rel=0.02)


@pytest.mark.parametrize("cap", [1, 2, 7])
def test_the_successes_that_a_cap_hides(cap):
    random = np.random.default_rng(cap)
    trials, chances = random.integers(1, 30, 50).astype(float), random.uniform(0.05, 0.95, 50)
    y = np.minimum(random.binomial(trials.astype(int), chances), cap).astype(float)
    task = SimpleNamespace(y=y, exposure=trials, limits=(0, cap))
    expected = ref_fit.with_hidden(task, SimpleNamespace(held_out=chances))
    assert with_hidden(task, chances) == pytest.approx(expected)
    assert max(expected) > cap
