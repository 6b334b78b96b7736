"""The leaf size that held-out rows choose, and the scores that a calibration keeps without its rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast import AutoForestRegressor, ConformalRegressor, DistributionForestRegressor, DistributionTreeRegressor
from pyfast._conformal.sorted_scores import rounded_up
from pyref import conformal, leaf_size
from pyref.forest import grow_forest
from pyref.losses import Loss
from pyref.split import Options
from pyref.table import Table, as_known, kept_categories
from support import strategies as s
from support.data import numbers
from support.twins import assert_same_forecasts, fitted, ref_table

OPTIONS = Options(Loss("crps", leave_one_out=True))
pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")


def table_of(n, noise, seed, has_weights):
    random = np.random.default_rng(seed)
    X = random.integers(0, 12, (n, 1)).astype(float)
    y = X[:, 0] + random.integers(0, noise + 1, n) + 500 * (np.arange(n) == 9)
    return X.tolist(), y.tolist(), (random.integers(2, 9, n) / 2).tolist() if has_weights else None


@given(st.sampled_from([1, 3, 25, 70]), st.sampled_from([0, 2, 40]), s.seeds, st.booleans())
@s.examples(0.15)
def test_a_tree(n, noise, seed, has_weights):
    X, y, w = table_of(n, noise, seed, has_weights)
    assert DistributionTreeRegressor().fit(X, y, w).min_samples_leaf_ == leaf_size.of_tree(Table.of(X, y, w), OPTIONS)


@given(st.sampled_from([1, 3, 30]), st.sampled_from([0, 2, 40]), s.seeds, st.booleans())
@s.examples(0.05)
def test_a_forest(n, noise, seed, has_weights):
    X, y, w = table_of(n, noise, seed, has_weights)
    table, size = Table.of(X, y, w), min(n, 20)
    model = DistributionForestRegressor(3, max_samples=size, random_state=seed).fit(X, y, w)
    leaf = leaf_size.of_forest(table, OPTIONS, size, seed, "pooled")
    assert model.min_samples_leaf_ == leaf
    expected = grow_forest(table, Options(OPTIONS.loss, min_samples_leaf=leaf), 3, size, seed, aggregation="pooled")
    assert_same_forecasts(model.predict_distribution(X[:4]), [*map(expected.forecast, X[:4])], at=[3], scale=500)


@given(s.tables(most=12), s.seeds)
def test_a_category_of_one_row_is_forecast_as_an_unseen_one(data, seed):
    table = ref_table(data)
    growth = {"min_samples_leaf": 1, "leave_one_out": False, "max_samples": 1.0, "splitter": "random"}
    model = fitted(DistributionForestRegressor(2, random_state=seed, **growth), data)
    expected = grow_forest(table, Options(splitter="random"), 2, len(table.rows()), seed)
    known = [as_known(row, kept_categories(table)) for row in data.X]
    assert_same_forecasts(model.predict_distribution(data.X), [*map(expected.forecast, known)], at=[0])


@given(st.floats(-1e100, 1e100, allow_subnormal=False))
def test_a_score_is_rounded_up_by_a_thousandth_at_most(score):
    [found] = rounded_up(np.array([score]))
    assert found == conformal.rounded_up(score)
    assert 0 <= found - score <= abs(score) / 1000


@pytest.fixture(scope="module")
def forest_with_rows():
    return AutoForestRegressor(random_state=0, keep_rows=True).fit(*numbers(300))


@pytest.mark.parametrize("method", conformal.METHODS)
@pytest.mark.parametrize("unit_column", [None, 3])
def test_sorted_scores_give_the_intervals_of_the_rows_or_a_little_more(forest_with_rows, method, unit_column):
    X, y = numbers(400, seed=1)
    X = X if unit_column is None else np.column_stack([X, np.sqrt(np.arange(400) * 9) // 1])
    groups = np.arange(400) % 2
    exact, sorted_only = (
        ConformalRegressor(
            forest_with_rows.set_params(keep_rows=keeps),
            method=method,
            prefit=True,
            confidence_level=0.83,
            unit_column=unit_column,
        ).fit(X, y, groups)
        for keeps in (True, False)
    )
    assert (exact._fitted.digest is None, sorted_only._fitted.digest is None) == (True, False)
    for level, side in (0.83, "both"), (0.83, "lower"), (0.5, "both"), (0.95, "upper"):
        narrow, wide = (
            np.nan_to_num(each.predict_interval(X, level, groups, side=side)) for each in (exact, sorted_only)
        )
        widening = (wide - narrow) * [-1, 1]
        assert -1e-9 < widening.min() <= widening.mean() < 0.01
    covered = sorted_only.predict_interval(X, 0.73, groups)  # a level that no band was kept for
    assert np.mean((covered[:, 0] <= y) & (y <= covered[:, 1])) == pytest.approx(0.74, abs=0.04)
    quantiles = [each.predict_quantiles(X, [0.1, 0.9], calibrated=True) for each in (exact, sorted_only)]
    assert quantiles[1] == pytest.approx(quantiles[0], abs=0.01)
    updated = [
        each.update(X[:30], y[:30] + 1, groups[:30]).predict_interval(X, groups=groups) for each in (exact, sorted_only)
    ]
    assert np.abs(updated[1] - updated[0]).mean() < 0.02
