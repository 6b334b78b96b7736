"""Forests and every summary of their forecasts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast import DistributionForestRegressor, DistributionTreeRegressor, JointForestRegressor
from pyref.forest import grow_forest
from pyref.tree import path
from support import strategies as s
from support.twins import assert_same_forecasts, close, fitted, queries, ref_options, ref_table

sampling = st.fixed_dictionaries(
    {
        "bootstrap": st.booleans(),
        "honest": st.booleans(),
        "aggregation": st.sampled_from(["mixture", "quantile_average"]),
    }
)


@given(s.tables(most=14), s.growth(), sampling, st.integers(1, 3), st.floats(0.4, 1), s.seeds)
def test_identical_on_small_whole_numbers(data, growth, sampling, n_trees, share, seed):
    table, rows = ref_table(data), queries(data)
    size = max(1, round(share * len(table.rows())))
    expected = grow_forest(table, ref_options(growth), n_trees, size, seed, **sampling)
    forecasts, unseen = [expected.forecast(row) for row in rows], list(map(expected.out_of_bag, range(len(data.y))))
    weights = [[shares.get(row, 0) for row in range(len(data.y))] for shares in map(expected.weights, rows)]
    importances = np.sum([member.importances() for member in expected.members], axis=0)
    for algorithm in s.ALGORITHMS:
        options = growth | sampling | {"max_samples": size, "algorithm": algorithm, "random_state": seed}
        forest = fitted(DistributionForestRegressor(n_trees, **options), data)
        assert forest.apply(rows).tolist() == [
            [path(member.tree, row)[-1] for member in expected.members] for row in rows
        ]
        assert forest.predict_weights(rows).toarray() == close(weights)
        assert forest.feature_importances_ == close(importances / (importances.sum() or 1))
    # An average of whole numbers may round to either side of a whole number, but never to an irrational-looking one.
    at = [-30, 0.123, 30] if sampling["aggregation"] == "quantile_average" else [-30, 0, 1.5, 30]
    assert_same_forecasts(forest.predict_distribution(rows), forecasts, at)
    assert_same_forecasts(forest.oob_distribution(), unseen, at[1:2])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("honest", [False, True])
@pytest.mark.parametrize(
    ("n", "leaf", "trees"), [(90, 1, 9), (400, 9, 70), (400, 30, 5), (9000, 1500, 4), (9000, 40, 3)]
)
def test_every_way_to_read_a_mixture_gives_the_quantiles_of_its_weights(n, leaf, trees, honest, weighted):
    """Small leaves are batched, large ones are bisected, and repeated ones are remembered."""
    rng = np.random.default_rng(n)
    X, w = rng.integers(0, 12, (n, 2)), rng.uniform(0.5, 3, n) if weighted else None
    y = np.round(X[:, 0] + rng.standard_normal(n), 2)
    forest = DistributionForestRegressor(trees, min_samples_leaf=leaf, honest=honest, max_samples=0.8, random_state=0)
    rows, order = np.tile(X[:20], (2, 1)), np.argsort(y)
    weights = forest.fit(X, y, w).predict_weights(rows).toarray()
    leaves, own = forest.apply(rows), forest.apply(X)
    if not honest:
        used = [tree.seen[np.argsort(tree.targets.rows)] for tree in forest._fitted.trees]
        mates = (leaves[:, None] == own) * np.transpose(used) * (1 if w is None else w[:, None])
        np.testing.assert_allclose(weights, (mates / mates.sum(axis=1, keepdims=True)).mean(axis=2), atol=1e-14)

    def quantiles(row, levels):
        held = order[weights[row, order] > 0]
        return y[held[np.searchsorted(np.cumsum(weights[row, held])[:-1], np.array(levels) - 1e-12)]]

    for levels in [0.5], [0, 0.25, 0.25, 1], np.arange(21) / 20:
        assert np.array_equal(forest.predict_quantiles(rows, levels), [quantiles(row, levels) for row in range(40)])
        assert np.array_equal(forest.predict_quantiles(rows[:1], levels)[0], quantiles(0, levels))
    forecast, draws = forest.predict_distribution(rows), np.random.default_rng(1).random((40, 2))
    assert np.array_equal(forecast.sample(2, random_state=1), [quantiles(row, draws[row]) for row in range(40)])
    assert forecast.cdf(y[:40]) == close((weights * (y <= y[:40, None])).sum(axis=1))
    assert forecast.mean() == close(weights @ y)


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n", [7, 8, 9, 2048, 2049, 2100])
def test_routing_in_blocks_and_groups_equals_routing_one_row(n, order, gaps):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((2100, 3)) < gaps, np.nan, rng.integers(0, 9, (2100, 3)))
    forest = DistributionForestRegressor(2, splitter="random", random_state=0).fit(X, np.nansum(X, axis=1))
    distinct, which = np.unique(np.nan_to_num(X[:n], nan=-1), axis=0, return_inverse=True)
    alone = np.vstack([forest.apply(np.where(row < 0, np.nan, row)[None]) for row in distinct])
    assert np.array_equal(forest.apply(np.array(X[:n], order=order)), alone[which])


def test_one_row_goes_down_more_trees_than_a_block_holds():
    X = np.arange(40.0)[:, None]
    forest = DistributionForestRegressor(2050, max_depth=2, splitter="random", random_state=0).fit(X, X[:, 0])
    assert np.array_equal(forest.apply(X[20:22]), forest.apply(X)[20:22])


@pytest.mark.parametrize("n", [2, 64, 1024])
def test_a_level_exactly_one_tolerance_above_a_step_still_belongs_to_it(n):
    forest = DistributionForestRegressor(2, max_samples=1.0).fit(np.zeros((n, 1)), np.arange(1, n + 1))
    assert forest.predict_quantiles([[0]], [0.5 + 1e-12, 0.5 + 2e-12]).tolist() == [[n / 2, n / 2 + 1]]


@pytest.mark.parametrize("n_values", [1, 2, 7])
def test_a_large_leaf_of_tied_targets_takes_room_for_its_distinct_values_alone(n_values):
    X, y = np.arange(400)[:, None] // 200, np.arange(400) % n_values + np.arange(400) // 200 * 100
    tree = DistributionTreeRegressor(max_depth=1).fit(X, y)
    assert tree._fitted.distributions(tree._encode([[0], [1]])).sizes().tolist() == [n_values] * 2


def test_the_last_atom_has_a_cumulative_probability_of_exactly_one():
    for n in 49, 98, 103:  # n times 1 / n rounds below 1
        tree = DistributionTreeRegressor(max_depth=0).fit(np.zeros((n, 1)), np.arange(n))
        assert tree._fitted.distributions(tree._encode([[0]])).atoms().cumulative[-1] == 1


def test_every_rank_of_a_long_table_is_found_in_the_bitmap():
    y = np.arange(8300.0)
    tree = DistributionTreeRegressor(min_samples_leaf=1, leave_one_out=False).fit(y[:, None], y)
    assert tree._fitted.distributions(tree._encode(y[:, None])).atoms().values.tolist() == y.tolist()


def test_listed_atoms_have_the_rank_tolerance_and_no_more():
    forest = JointForestRegressor(1, max_samples=1.0).fit([[0], [0]], [[1, 0], [2, 0]])
    marginal = forest.predict_distribution([[0]]).marginal(0)
    assert marginal.ppf([0.5 + 0.5e-12, 0.5 + 1.5e-12]).tolist() == [[1, 2]]


@pytest.mark.parametrize(("n", "trees"), [(35, 1369), (36, 1339), (35, 117)])
def test_a_level_at_a_step_stays_there_when_very_many_masses_are_added(n, trees):
    model = DistributionForestRegressor(trees, max_samples=1.0, random_state=0)
    model.fit(np.zeros((n, 1)), np.arange(n))
    for rows in 1, 2:
        assert (model.predict_quantiles(np.zeros((rows, 1)), np.arange(1, n) / n) == np.arange(n - 1)).all()
