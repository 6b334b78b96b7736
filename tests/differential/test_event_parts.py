"""The steps of the recipe for events, each by itself."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from pyfast._forecasts.events import Laws
from pyfast._recipe.rates import costs, recipe, spread
from pyfast._recipe.rates.arrivals import Arrivals
from pyfast._recipe.rates.counts import Counts
from pyref.auto.chooser import Chooser
from pyref.auto.problem import Effort
from pyref.ranks import exact
from pyref.rates import laws as ref
from pyref.rates import recipe as ref_recipe
from pyref.table import Table
from support.twins import close


def test_what_is_a_count_and_what_is_rare():
    for n_zeros, n_ones, n_others, step in product([0, 1, 2, 59, 60, 61], [0, 1], [3, 18, 19, 20], [1, 2, 0.5, np.pi]):
        y = np.array([0] * n_zeros + [1] * n_ones + [step * (2 + k % 3) for k in range(n_others)], float)
        values = exact(y.tolist())
        lattice, expected = recipe.lattice_of(y), ref_recipe.step_of(values)
        assert (lattice and lattice.spacing) == expected
        assert lattice is None or lattice.nearest(np.zeros(1)) == 0
        assert recipe.is_count(y) == ref_recipe.is_count(values)
        assert recipe.may_be_large_count(y) == ref_recipe.may_be_large_count(values)
        assert recipe.is_rare(SimpleNamespace(y=y, w=None)) == ref_recipe.is_rare(Table.of([[0]] * len(y), values))


@pytest.mark.parametrize("expected", [[0.001, 0.3], [3, 4], [5, 900], [5000]])
def test_the_means_at_which_laws_are_listed(expected):
    assert spread.knots_for(np.array(expected, float)) == close(ref.knots_for(expected))


@pytest.mark.parametrize(("best", "gain"), [(1, 1.9), (1, 2.1), (1, 2.9), (-20, 0), (20, 0)])
def test_another_form_must_gain_two_and_the_spread_has_limits(best, gain):
    def loss(form, size):
        return (np.log(size) - best) ** 2 - gain * form

    (form, size), expected = spread.likeliest([0, 1], loss), ref.likeliest([0, 1], loss)
    assert form == expected[0] == (gain > 2)
    assert size == pytest.approx(expected[1], rel=1e-4, abs=0)


def assert_same_laws(fast, listed, means):
    chances, cells = fast.at(np.array(means))
    for k, mean in enumerate(means):
        expected = ref.law_with_mean(mean, listed)
        assert chances[k] == pytest.approx(expected.chance, rel=1e-6)
        assert cells[k] == pytest.approx(expected.cells, rel=1e-4)


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 0.75, 1])
def test_the_law_of_counts_that_is_learned(share):
    random = np.random.default_rng(int(share * 4))
    expected = random.choice([1.0, 20, 400], 90)
    odds = 9 * (1 - share) + 9 * share * expected / expected.mean()
    y, w = random.poisson(random.gamma(expected / odds, odds)).astype(float), random.uniform(3, 5, 90)
    found, law = Counts.learn(y, expected, w), ref.Counts.learn(y.tolist(), expected.tolist(), w.tolist())
    assert found == pytest.approx(law, rel=1e-3)
    assert found.less_sure(0.7) == pytest.approx(law.less_sure(0.7), rel=1e-3)


@pytest.mark.parametrize("most", [np.inf, 3])
def test_the_laws_of_counts(most, monkeypatch):
    knots = [0.01, 0.4, 1, 2.5, 9]
    monkeypatch.setattr("pyfast._recipe.rates.counts.knots_for", lambda _: np.array(knots))
    monkeypatch.setattr(ref, "knots_for", lambda _: knots)
    listed = list(ref.Counts(0.3, 0.2).laws([], most))
    assert_same_laws(Counts(0.3, 0.2).laws(None, most), listed, [0.001, 0.2, 2, 2.4, 30])


def test_a_quantile_that_would_fall_along_a_list_is_held_up():
    random = np.random.default_rng(0)
    chances = np.array([0.1, 0.3, 0.2, 0.8])
    cells = random.random((4, len(ref.MASSES))) + np.linspace(0, 9, len(ref.MASSES)) * np.arange(1, 5)[:, None]
    listed = [*map(ref.Law, chances.tolist(), cells.tolist())]
    assert_same_laws(Laws.of(chances, cells), listed, [0.1, 1, 3.5, 9, 99])


@pytest.mark.parametrize("lasting", [0, 0.25, 0.5, 1, 2, 4, None])
def test_the_arrivals_that_are_learned(lasting):
    expected = np.repeat([0.1, 1, 10], 2)
    chances = Arrivals(lasting or 0).chance(expected)
    has_any = np.ones(6) if lasting is None else np.arange(6.0) % 2
    for count in 3, 60, 5000:
        w = count * np.where(has_any, chances, 1 - chances)
        table = SimpleNamespace(y=has_any.tolist(), w=w.tolist())
        book = ref_recipe.Book(table, [], [], {}, 0, Effort(), Chooser())
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ref_recipe.Book, "w", table.w)
            slow = book.arrivals((expected / 3).tolist())
            factor = book.factor_for((expected / 3).tolist(), slow)
        found = Arrivals.learn(expected / 3, has_any, w)
        assert found == slow
        assert found.factor_for(expected / 3, has_any, w) == pytest.approx(factor)
    assert found.lasting == (lasting or 0)


@pytest.mark.parametrize(("lasting", "single"), [(0, 0.5), (0.1, 1), (0.2, 0.5), (0.3, 0.2), (0.5, 0)])
def test_the_law_of_costs_that_is_learned(lasting, single):
    random = np.random.default_rng(0)
    expected = np.tile([0.3, 5, 40], 5)
    true = costs.Spread(lasting, single, lasting < 0.2, Arrivals(0.25 * (lasting == 0.1)))
    size = true.of_logarithm(expected)
    y = true.arrivals.given_any(expected) * random.lognormal(-(size**2) / 2, size) * (np.arange(15) > 0)
    w = random.uniform(9, 30, 15)
    found = costs.Costs.learn(y, expected, w, true.arrivals)
    law = ref.Costs.learn(y.tolist(), expected.tolist(), w.tolist(), ref.Arrivals(*true.arrivals))
    for fast, slow in (found, law), (found.less_sure(0.7), law.less_sure(0.7)):
        assert [*fast.spread[:3], fast.usual] == pytest.approx([*slow.spread[:3], slow.usual], rel=1e-3)
    same = law._replace(spread=law.spread._replace(lasting=found.spread.lasting, single=found.spread.single))
    same = same._replace(usual=found.usual, cells=found.cells.tolist())
    assert found.cells == pytest.approx(law.cells, rel=1e-2)
    assert_same_laws(found.laws(expected, np.inf), list(same.laws(expected.tolist(), np.inf)), [0.001, 0.3, 7, 1e6])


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
