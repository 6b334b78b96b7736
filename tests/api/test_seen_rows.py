"""Training rows are refused, and new rows that resemble them are not."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pyfast
from pyfast import AutoForestRegressor, ConformalRegressor, DistributionTreeRegressor
from pyfast._encoding.sketch import Sketch, row_hashes
from support.data import forest, numbers

SEEN = "rows that the model was fitted on"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def n_judged(model, X, y):
    return pyfast.evaluate(model, X, y).scores["rows"]


@pytest.mark.parametrize("rate", [0.1, 3])
@pytest.mark.parametrize("model", [forest(min_samples_leaf=2), AutoForestRegressor(random_state=0)])
def test_the_same_policies_in_another_year_are_new_rows(model, rate):
    random = np.random.default_rng(0)
    X = random.random((900, 3))
    first, second = random.poisson(rate * (0.5 + X[:, 0]), (2, 900))
    model.fit(X[:600], first[:600])
    assert n_judged(model, X[:600], second[:600]) == 600
    with pytest.raises(ValueError, match=SEEN):
        n_judged(model, X[:600], first[:600])


def test_some_training_rows_are_noticed_though_their_targets_are_common():
    random = np.random.default_rng(0)
    X = random.random((900, 3))
    y = random.poisson(1 + X[:, 0])
    with pytest.raises(ValueError, match=SEEN):
        n_judged(forest(n_estimators=40, min_samples_leaf=2).fit(X[:600], y[:600]), X[500:], y[500:])


def test_the_whole_table_is_noticed_through_large_leaves():
    random = np.random.default_rng(0)
    X = random.random((1200, 1))
    y = random.poisson(2 + X[:, 0])
    model = DistributionTreeRegressor(min_samples_leaf=200).fit(X[:600], y[:600])
    assert n_judged(model, X[600:], y[600:]) == 600
    with pytest.raises(ValueError, match=SEEN):
        n_judged(model, X[:600], y[:600])


def test_later_rows_are_new_though_a_series_comes_back_to_its_values():
    walks = 1000 * np.arange(1, 13) + np.random.default_rng(0).integers(-4, 5, (60, 12)).cumsum(axis=0)
    week, shop = np.divmod(np.arange(walks.size), 12)
    X, y = pd.DataFrame({"shop": shop, "week": week}), walks.ravel()
    model = AutoForestRegressor(time_column="week", unit_column="shop", random_state=0).fit(X[week < 54], y[week < 54])
    for each in model, pickle.loads(pickle.dumps(model)):
        assert n_judged(each, X[week >= 54], y[week >= 54]) == 72
    with pytest.raises(ValueError, match=SEEN):
        n_judged(model, X, y)


@pytest.mark.parametrize("when", [np.arange(4), pd.date_range("2020", periods=4, freq="YS")])
def test_rows_of_a_later_year_are_new_though_nothing_else_has_changed(when):
    X, y = numbers(200)
    years = [pd.DataFrame(X).add_prefix("x").assign(when=each) for each in when]
    model = forest(min_samples_leaf=2).fit(pd.concat([years[k][k::3] for k in range(3)]).sort_index(), y)
    assert n_judged(model, years[3], y) == 200


def test_a_model_without_its_rows_still_notices_them():
    X, y = numbers(1200)
    model = pickle.loads(pickle.dumps(AutoForestRegressor(random_state=0).fit(X[:600], y[:600])))
    assert n_judged(model, X[600:], y[600:]) == 600
    for rows in slice(600), slice(200), slice(None):
        with pytest.raises(ValueError, match=SEEN):
            ConformalRegressor(model, prefit=True).conformalize(X[rows], y[rows])


@pytest.mark.parametrize("decimals", [1, 2, 3, 9])
def test_a_sketch_shows_many_rows_but_not_one_nor_chance(decimals):
    random = np.random.default_rng(decimals)

    def drawn(n):
        return row_hashes(random.normal(size=n).round(decimals), random.integers(0, 2, (n, 1)) * 1.0, np.zeros(1))

    y = drawn(1000)
    sketch = Sketch.of(y)
    if sketch is not None:
        assert not any(sketch.n_shared(y[[row]]) for row in range(1000))
        assert not any(sketch.n_shared(drawn(n)) for n in range(5, 3000, 15))
    if decimals == 9:
        assert sketch.n_shared(y[:500]) == pytest.approx(500, rel=0.3)


def test_a_restored_model_knows_its_rows_though_their_targets_are_common():
    X, y = numbers(400)
    restored = pickle.loads(pickle.dumps(pyfast.AutoForestRegressor(random_state=0).fit(X, y.round())))
    with pytest.raises(ValueError, match="was fitted on"):
        pyfast.evaluate(restored, X, y.round())


@pytest.mark.parametrize(("times_chance", "is_shown"), [(1.5, False), (2.9, True)])
def test_where_new_rows_often_match_by_chance_it_takes_twice_as_many(times_chance, is_shown):
    sketch = Sketch.of(np.append(np.arange(22_500), np.arange(20_000, 22_500)).astype(np.uint64))
    assert sketch.chance == pytest.approx(0.2)
    n_shared = int(times_chance * sketch.chance * 20_000)
    rows = np.append(np.arange(n_shared), 10**6 + np.arange(20_000 - n_shared)).astype(np.uint64)
    assert sketch.n_shared(rows) == pytest.approx(n_shared * is_shown, rel=0.1)
