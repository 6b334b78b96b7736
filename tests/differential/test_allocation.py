import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfast
import pyref
from pyfast import RegionalTreeRegressor
from pyfast._regional.rates import Curve, fit_rate
from pyref import regional
from pyref.forest import FilledTree
from pyref.losses import Loss
from pyref.ranks import exact
from pyref.split import Options
from pyref.table import Table
from pyref.tree import n_leaves
from support import strategies as s

PACKAGES = pyfast.allocation, pyref.allocation


@st.composite
def regions(draw):
    count = draw(st.integers(1, 5))
    sizes, exponents = draw(s.exactly(count, st.integers(1, 50))), st.sampled_from([0.3, 1, 1, 2, 4.5])
    difficulty = draw(s.exactly(count, st.integers(-12, 12).map(lambda power: 10.0**power) | st.floats(0.1, 10)))
    return [size / sum(sizes) for size in sizes], difficulty, draw(exponents | s.exactly(count, exponents))


def assert_agree(name, *arguments, **options):
    """Regions that tie may swap a whole leaf, so counts agree within one and the objective closely."""
    fast, ref = (getattr(package, name)(*arguments, **options) for package in PACKAGES)
    assert fast.objective == pytest.approx(float(ref.objective), rel=1e-9, abs=0)
    assert fast.leaves == pytest.approx(np.array(ref.leaves, float), rel=1e-9, abs=options["integer"])
    if fast.leaves.tolist() == ref.leaves:
        assert fast.marginal_gains == pytest.approx(np.array(ref.marginal_gains, float), rel=1e-9, abs=0)
    assert PACKAGES[0].approximation_bound(*arguments[:3], fast.leaves) == pytest.approx(fast.bound, rel=1e-12, abs=0)
    return fast


@given(regions(), st.integers(10, 40) | st.integers(10, 10**12), st.booleans(), st.booleans())
def test_a_budget(model, budget, integer, limited):
    limits = {"min_leaves": 2, "max_leaves": budget // len(model[0]) + 3} if limited else {}
    for found in (
        assert_agree("allocate_budget", *model, budget, integer=integer, **limits),
        assert_agree("allocate_proportional", *model, budget, integer=integer),
    ):
        assert found.leaves.sum() == (budget if integer else pytest.approx(budget))


@given(regions(), st.floats(1e-4, 1e3), st.booleans(), st.sampled_from([None, 7]))
def test_a_leaf_cost(model, cost, integer, most):
    assert_agree("allocate_penalized", *model, cost, integer=integer, max_leaves=most)


@pytest.mark.parametrize("package", PACKAGES)
@pytest.mark.parametrize(
    ("name", "arguments", "options", "cause"),
    [
        ("allocate_budget", ([0.5, 0.4], 1, 1, 5), {}, "sum to 1"),
        ("allocate_budget", ([0.5, 0.5], [1, 0], 1, 5), {}, "difficulty"),
        ("allocate_budget", ([0.5, 0.5], 1, [1, 1, 1], 5), {}, "exponent"),
        ("allocate_budget", ([0.5, 0.5], 1, 1, 1), {}, "infeasible"),
        ("allocate_budget", ([0.5, 0.5], 1, 1, 9), {"max_leaves": 4}, "infeasible"),
        ("allocate_budget", ([0.5, 0.5], 1, 1, 4.5), {}, "whole"),
        ("allocate_budget", ([0.5, 0.5], 1, 1, 5), {"min_leaves": 3, "max_leaves": 2}, "min_leaves"),
        ("allocate_penalized", ([1], 1, 1, 0), {}, "leaf_cost"),
        ("approximation_bound", ([1], 1, 1, 0), {}, "leaves"),
        ("approximation_exponent", (0, 1), {}, "smoothness"),
    ],
)
def test_both_refuse_the_same_input(package, name, arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(package, name)(*arguments, **options)


def test_the_exponent():
    assert [package.approximation_exponent(1.5, 6) for package in PACKAGES] == [0.5, 0.5]


@pytest.mark.parametrize(("criterion", "weighted"), [("squared_error", False), ("crps", True), ("pinball", False)])
def test_learned_rates_and_counts(criterion, weighted):
    """A steep region, a gentle one, a flat one, and one of three rows."""
    rng, region = np.random.default_rng(1), np.repeat(range(4), [36, 30, 15, 3])
    x = rng.permutation(84)
    y = x * np.array([2, 0.25, 0, 1])[region] + rng.integers(0, 4, 84)
    X, w = np.column_stack([region, x]).tolist(), rng.integers(1, 3, 84).tolist() if weighted else None
    model = RegionalTreeRegressor(
        12, region_column=0, criterion=criterion, quantiles=[0.5], min_samples_leaf=2, random_state=5
    )
    model.fit(X, y, w)
    table, options = (
        Table.of(X, y.tolist(), w, [0]),
        Options(Loss(criterion, [0.5]), min_samples_leaf=2, max_leaf_nodes=12),
    )
    members = [[row for row in table.rows() if region[row] == label] for label in range(4)]
    rates = [regional.learn_rate(table, rows, options, pyref.rng.word(5, j)) for j, rows in enumerate(members)]
    assert model.rates_.quality[2:] == ("flat", "too few rows")
    for name in "difficulty", "exponent", "noise", "r_squared":
        assert getattr(model.rates_, name) == pytest.approx([getattr(rate, name) for rate in rates], abs=1e-9)
    assert model.leaves_per_region_.tolist() == list(
        map(n_leaves, regional.grow_regions(table, members, options, 12, 5))
    )


@pytest.mark.parametrize("package", PACKAGES)
def test_remainders_that_tie_but_for_rounding_go_to_the_earlier_region(package):
    assert list(package.allocate_proportional([9 / 68, 41 / 68, 7 / 68, 11 / 68], 1, 1, 14).leaves) == [2, 9, 1, 2]


@pytest.mark.parametrize("leaf_cost", [None, 2.345])
@pytest.mark.parametrize("rule", ["oracle", "proportional"])
def test_learned_regions_under_each_rule(rule, leaf_cost):
    rng = np.random.default_rng(2)
    x = rng.permutation(70)
    y = np.where(x < 45, x // 30, 200 + 5 * x) + rng.integers(0, 2, 70) * (x >= 45)
    model = RegionalTreeRegressor(11, n_regions=2, allocation=rule, leaf_cost=leaf_cost, min_samples_leaf=2)
    model.set_params(random_state=5).fit(x[:, None], y)
    table, options = Table.of(x[:, None].tolist(), y.tolist()), Options(Loss("squared_error"), min_samples_leaf=2)
    members = regional.learn_regions(table, options, 2)
    trees = regional.grow_regions(table, members, options, 11, 5, leaf_cost=leaf_cost, proportional=rule != "oracle")
    assert model.leaves_per_region_.tolist() == list(map(n_leaves, trees))
    for rows, tree in zip(members, trees, strict=True):
        expected = [FilledTree(tree, table, rows).forecast(table.X[row]).mean() for row in rows]
        assert model.predict(x[rows, None]) == pytest.approx(np.array(expected, float))


@pytest.mark.parametrize("n", [31, 32, 48, 64])
def test_a_learned_region_holds_an_eighth_of_an_even_share(n):
    x = np.arange(n)[:, None]
    y = 1000.0 * (x[:, 0] == 0)
    table, options = Table.of(x.tolist(), y.tolist()), Options(Loss("squared_error"), min_samples_leaf=1)
    model = RegionalTreeRegressor(2, n_regions=2, min_samples_leaf=1, random_state=0).fit(x, y)
    sizes = [len(rows) for rows in regional.learn_regions(table, options, 2)]
    assert sizes == (model.rates_.probability * n).round().tolist() == [n // 16, n - n // 16]


def test_learned_regions_are_the_leaves_of_a_tree_of_several_levels():
    x = np.random.default_rng(3).permutation(60)[:, None]
    y = np.array([0, 10, 100, 130])[x[:, 0] // 15]
    table, options = Table.of(x.tolist(), y.tolist()), Options(Loss("squared_error"), min_samples_leaf=2)
    assert sorted(sorted(y[rows]) for rows in regional.learn_regions(table, options, 4)) == [
        [v] * 15 for v in np.unique(y)
    ]
    model = RegionalTreeRegressor(4, n_regions=4, min_samples_leaf=2, random_state=0).fit(x, y)
    assert (model.rates_.probability.tolist(), model.predict(x).tolist()) == ([0.25] * 4, y.tolist())


@pytest.mark.parametrize("risks", [(64, 9, 1, 0), (10**6, 40, 3, 0.5)])
def test_a_power_law_whose_risk_all_but_vanishes(risks):
    leaves = [1, 2, 3, 4]
    found = fit_rate(Curve(np.array(leaves), np.array(risks, float), np.zeros(4)))
    expected = regional.fit_power_law(dict(zip(leaves, exact(risks), strict=True)))
    assert found[:3] == pytest.approx((expected.difficulty, expected.exponent, expected.noise), rel=1e-6, abs=0)


@pytest.mark.parametrize("budget", [8_410_465, 10**12 + 45, 10**15])
def test_large_quotas_round_as_specified(budget):
    model = [size / 175 for size in (12, 38, 38, 39, 48)], 1.0, 0.3
    fast, ref = (package.allocate_proportional(*model, budget) for package in PACKAGES)
    assert fast.leaves.tolist() == list(ref.leaves)
