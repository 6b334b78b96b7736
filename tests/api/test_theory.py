"""The regional and the validated tree, on data whose right answer is known."""

import numpy as np
import pandas as pd
import pytest

from pyfast import RegionalTreeRegressor, ValidatedTreeRegressor, allocation
from pyfast._regional.rates import Curve, fit_rate
from support.data import numbers


def regions(n=3000):
    rng = np.random.default_rng(0)
    x, name = rng.random(n), rng.choice(["flat", "gentle", "steep"], n).astype(object)
    y = np.select([name == "steep", name == "gentle"], [27 * x, x]) + 0.02 * rng.standard_normal(n)
    name[:3] = "tiny"
    return pd.DataFrame({"region": name, "x": x}), y


def regional(**options):
    return RegionalTreeRegressor(**{"n_leaves": 42, "region_column": "region", "random_state": 0} | options)


def test_leaves_go_where_they_gain_most():
    X, y = regions()
    oracle, even = regional().fit(X, y), regional(allocation="proportional").fit(X, y)
    assert oracle.regions_ == ["flat", "gentle", "steep", "tiny"]
    assert oracle.rates_.quality == ("flat", "good", "good", "too few rows")
    assert oracle.rates_.exponent[1:3] == pytest.approx([2, 2], abs=0.2)
    assert oracle.leaves_per_region_ == pytest.approx([1, 4, 36, 1], abs=1)
    assert oracle.get_n_leaves() == even.get_n_leaves() == oracle.allocation_.leaves.sum() == 42
    assert 1 - oracle.score(X, y) < (1 - even.score(X, y)) / 2
    assert oracle.allocation_.bound < even.allocation_.bound
    assert "poor or absent in 2 of 4" in oracle.summary()


@pytest.mark.parametrize("rule", ["oracle", "proportional"])
def test_leaves_that_a_region_cannot_use_go_to_the_others(rule):
    X, y = regions(600)
    X.loc[X["region"] == "steep", "x"] = np.round(X["x"])
    model = regional(allocation=rule, n_leaves=30).fit(X, y)
    assert (model.leaves_per_region_[2], model.get_n_leaves()) == (2, 30)


def test_a_leaf_cost_and_learned_regions():
    X, y = regions(900)
    cheap, dear = (regional(region_column=None, n_regions=3, leaf_cost=cost).fit(X, y) for cost in (0.001, 0.1))
    assert cheap.regions_ == [0, 1, 2]
    assert cheap.get_n_leaves() > dear.get_n_leaves() >= 3
    assert dear.allocation_.marginal_gains.max() <= 0.1


def test_missing_and_new_regions():
    X, y = regions(300)
    X.loc[X["region"] == "flat", "region"] = None
    model = regional().fit(X, y)
    assert model.regions_[-1] is None
    commonest = X["region"].value_counts(dropna=False).idxmax()
    with pytest.warns(UserWarning, match="'new'"):
        assert np.array_equal(model.apply(X.assign(region="new")), model.apply(X.assign(region=commonest)))
    with pytest.raises(ValueError, match="the limit is 10,000"):
        regional(region_column=0).fit(np.arange(10_001)[:, None], np.arange(10_001))


def test_the_noise_floor_is_fitted_with_the_rate_and_a_poor_fit_is_called_poor():
    leaves = np.array([1, 2, 3, 5, 8, 13, 21])
    rate = fit_rate(Curve(leaves, 4 + 3 * leaves**-0.5, np.zeros(7)))
    assert rate == pytest.approx((3, 0.5, 4, 1, "good"))
    assert fit_rate(Curve(leaves, np.array([9, 9, 9, 9, 2, 1.1, 1]), np.zeros(7))).quality == "poor"


def test_many_regions_of_extreme_difficulty():
    difficulty = 10.0 ** np.random.default_rng(0).uniform(-12, 12, 100_000)
    found = allocation.allocate_budget(np.full(100_000, 1e-5), difficulty, 1, 10**12)
    more = found.leaves > 1
    last_gains = 1e-5 * difficulty[more] / found.leaves[more] / (found.leaves[more] - 1)
    assert found.leaves.sum() == 10**12
    assert found.marginal_gains.max() <= last_gains.min() * (1 + 1e-12)


@pytest.mark.parametrize("criterion", ["squared_error", "crps", "pinball"])
def test_validation_finds_a_step_and_a_large_penalty_removes_it(criterion):
    X, _ = numbers(2000)
    y = 0.7 * (X[:, 0] > 0.5) + 0.3 * np.random.default_rng(1).random(2000)
    model = ValidatedTreeRegressor(criterion, leaf_penalty=0.5, y_bounds=(0, 1), random_state=0).fit(X, y)
    assert (model.get_n_leaves(), model.bounds_given_, model.y_bounds_) == (2, True, (0, 1))
    assert model.selection_.regret_bound < model.selection_.oracle_slack
    assert "[0, 1] were given" in " ".join(model.summary().split())
    assert model.set_params(leaf_penalty=1e4).fit(X, y).get_n_leaves() == 1


def test_the_summary_admits_derived_bounds_loose_bounds_and_empty_leaves():
    X = np.arange(40.0)[:, None]
    model = ValidatedTreeRegressor(min_samples_leaf=1).fit_samples((X, X[:, 0]), (X[::3], X[::3, 0]), (X, X[:, 0] + 1))
    text = " ".join(model.summary().split())
    assert (model.bounds_given_, model.y_bounds_) == (False, (0, 39))
    for statement in "1 validation targets were clipped", "too loose to say anything", "no candidate has one":
        assert statement in text
    assert model.candidates_.n_empty_leaves[-1] == 26
    model.set_params(leaf_penalty=1e6).fit_samples((X, X[:, 0]), (X[::3], X[::3, 0]), (X, X[:, 0]))
    assert model.candidates_.n_empty_leaves[model.selection_.index] == 0
    assert "no candidate has one" in " ".join(model.summary().split())


def test_samples_must_be_pairs_with_rows():
    X, y = numbers(20)
    with pytest.raises(TypeError, match="fitting must be a pair"):
        ValidatedTreeRegressor().fit_samples((X, y), X, (X, y))
    with pytest.raises(ValueError, match="validation sample has no rows"):
        ValidatedTreeRegressor().fit_samples((X, y), (X, y), (X[:0], y[:0]))
