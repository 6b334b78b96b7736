"""Operations on forecasts, Shapley contributions, and joint forecasts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast import DistributionForestRegressor, JointForecast, JointForestRegressor, explain
from pyfast._explain.shapley import shapley_values
from pyref import joint, shapley
from pyref.forest import grow_forest
from pyref.split import Options
from pyref.table import Table
from support import strategies as s
from support.twins import assert_same_forecasts, close, fitted, queries, ref_table

GROWTH = {"min_samples_leaf": 1, "leave_one_out": False, "max_samples": 1.0, "splitter": "random"}


def forests(data, seed, aggregation="mixture"):
    table, forest = (
        ref_table(data),
        DistributionForestRegressor(2, random_state=seed, aggregation=aggregation, **GROWTH),
    )
    expected = grow_forest(table, Options(splitter="random"), 2, len(table.rows()), seed, aggregation=aggregation)
    return fitted(forest, data), expected


@given(s.tables(most=10), s.seeds, st.sampled_from(["mixture", "quantile_average"]), st.sampled_from([0, 0.3, 0.5, 1]))
@s.examples(0.4)
def test_operations(data, seed, aggregation, level):
    forest, reference = forests(data, seed, aggregation)
    found, expected = forest.predict_distribution(queries(data)), [*map(reference.forecast, queries(data))]
    for side in "upper", "lower":
        assert found.tail_mean(level, side) == close([one.tail_mean(level, side) for one in expected], 10)
    assert found.expect(np.abs) == close([one.expect(abs) for one in expected], 10)
    assert np.transpose(found.atoms(0)) == close(expected[0].atoms, 10)
    own = np.linspace(0.03, 0.97, len(found))
    assert found.ppf(own[:, None])[:, 0] == close([one.ppf(q) for one, q in zip(expected, own, strict=True)], 10)
    for result, function in [
        (3 - found * 2, lambda y: 3 - 2 * y),
        (-found / 4 + 1, lambda y: 1 - y / 4),
        (found * 0, lambda y: 0),
        (found.transform(lambda y: np.maximum(y, 1) ** 2), lambda y: max(y, 1) ** 2),
    ]:
        assert_same_forecasts(result, [one.transform(function) for one in expected], at=[0.123], scale=100)


@given(s.tables(most=10), s.seeds)
@s.examples(0.25)
def test_contributions_are_shapley_values(data, seed):
    (forest, reference), x, background = forests(data, seed), queries(data)[-4], queries(data)[::3]
    for asked, quantity in [
        ({}, lambda one: one.mean()),
        ({"above": 1}, lambda one: one.sf(1)),
        ({"quantile": 0.7}, lambda one: one.ppf(0.7)),
        ({"width": 0.5}, lambda one: one.ppf(0.75) - one.ppf(0.25)),
    ]:
        expected = shapley.contributions(lambda row, f=quantity: f(reference.forecast(row)), x, background)
        found = explain(forest, [x], background, **asked)
        assert (found.values[0], found.standard_errors.any()) == (close(expected, 10), False)


@pytest.mark.parametrize(("n_background", "n_orders"), [(3, 22), (70, 2)])
def test_sampled_contributions_and_their_standard_errors(n_background, n_orders):
    def quantity(row):
        return float(max(row[:6]) * row[7] + min(row[5:]))

    background, x = np.random.default_rng(0).integers(0, 9, (n_background, 11)), np.arange(11) - 0.5

    def mixer(others, masks):
        return np.array([quantity(row) for row in np.where(masks, x, background[others])])

    values, errors = shapley_values(mixer, x != background, np.random.default_rng(1))
    places = np.random.default_rng(1).permuted(np.tile(np.arange(11), (n_background * n_orders, 1)), axis=1)
    orders = places.argsort().reshape(n_background, n_orders, 11)
    each = [shapley.sampled_contributions(quantity, x, *own) for own in zip(background, orders, strict=True)]
    means, variances = np.array(each, float).sum(axis=0)
    assert (values, errors) == (close(means / n_background, 10), close(np.sqrt(variances) / n_background, 10))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_joint_forest(weighted):
    random = np.random.default_rng(1)
    X, w = random.random((24, 2)), np.append(0, random.choice([1.0, 2.0], 23)) if weighted else None
    Y = random.standard_normal((24, 3)) * [1, 10, 1] + 4 * X[:, :1]
    model = JointForestRegressor(5, min_samples_leaf=3, leave_one_out=False, max_samples=16, random_state=3).fit(
        X, Y, w
    )
    table = Table.of(X.tolist(), [0] * 24, None if w is None else w.tolist())
    forest = joint.grow_joint_forest(table, Y.tolist(), Options(min_samples_leaf=3), 5, 16, 3)
    found, expected = model.predict_distribution(X[:4]), [joint.joint_forecast(forest, Y, row) for row in X[:4]]
    assert isinstance(found, JointForecast)
    assert found.energy_score(Y[:4]) == close([one.energy_score(y) for one, y in zip(expected, Y, strict=False)])
    box = [1, -5, -np.inf], [4, 9, Y[1, 2]]
    assert found.probability(*box) == close([joint.JointDistribution.probability(one, *box) for one in expected])
    assert_same_forecasts(found.combine([1, -0.5, 2]), [one.combine([1, -0.5, 2]) for one in expected], at=[0.3])
    assert_same_forecasts(found.marginal(1), [one.combine([0, 1, 0]) for one in expected], at=[0.3])
    weights = np.array([1, -0.5, 2])
    assert weights @ found.cov() @ weights == close([one.combine(weights).var() for one in expected])
