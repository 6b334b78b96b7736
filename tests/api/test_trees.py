"""What trees, forests and their forecasts offer beyond the algorithms that the differential tests cover."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning

import pyfast
from pyfast import DistributionTreeRegressor, metrics
from support.data import forest, numbers

X, y = numbers(300)


def test_shapes_and_the_order_of_levels():
    model = forest().fit(X, y)
    ascending = model.predict_quantiles(X, [0, 0.3, 1])
    assert np.array_equal(model.predict_quantiles(X, [1, 0, 0.3]), ascending[:, [2, 0, 1]])
    assert model.predict_quantiles(X, 0.3).shape == (300, 1)
    assert np.array_equal(model.predict(X, quantiles=0.3), ascending[:, 1])
    assert np.array_equal(model.predict_interval(X, 0.5), model.predict_quantiles(X, [0.25, 0.75]))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("aggregation", ["mixture", "quantile_average"])
def test_a_forecast_is_a_sequence(aggregation):
    forecast = forest(aggregation=aggregation).fit(X, y).predict_distribution(X[:9])
    for index in 3, -1, slice(2, None, 3), [4, 4, 0], np.arange(9) % 2 == 0, slice(0):
        assert np.array_equal(forecast[index].std(), np.atleast_1d(forecast.std()[index]))
    assert [one.mean()[0] for one in forecast] == forecast.mean().tolist()
    assert repr(forecast).startswith("<Forecast of 9 distributions>\n")
    assert np.array_equal(pickle.loads(pickle.dumps(forecast)).crps(1), forecast.crps(1))
    assert forecast.sample(4000, random_state=0).mean(axis=1) == pytest.approx(forecast.mean(), abs=0.1)


def test_a_warm_start_grows_the_forest_that_one_fit_would():
    warm = forest(n_estimators=3, warm_start=True).fit(X, y).set_params(n_estimators=8).fit(X, y)
    assert np.array_equal(warm.apply(X), forest().fit(X, y).apply(X))
    assert np.array_equal(warm.feature_importances_, forest().fit(X, y).feature_importances_)
    with pytest.raises(ValueError, match="same X, y and sample_weight"):
        warm.fit(X, y + 1)
    with pytest.raises(ValueError, match="keeps the 8 trees"):
        warm.set_params(n_estimators=2).fit(X, y)


@pytest.mark.parametrize(
    ("share", "count"),
    [
        ({"max_features": "sqrt"}, {"max_features": 1}),
        ({"max_features": "log2"}, {"max_features": 1}),
        ({"max_features": 2 / 3}, {"max_features": 2}),
        ({"min_samples_leaf": 0.07}, {"min_samples_leaf": 21}),
        ({"max_samples": None}, {"max_samples": 300}),
    ],
)
def test_shares_and_rules_stand_for_counts(share, count):
    assert np.array_equal(forest(**share).fit(X, y).apply(X), forest(**count).fit(X, y).apply(X))


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_can_seed_a_fit(make):
    first, again, other = (forest(random_state=make(seed)).fit(X, y).predict(X).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_the_exports():
    table = pd.DataFrame({"a\nb": [1, 2, np.nan, np.nan, 1, 2], "kind": list("xxxxyy")})
    tree = DistributionTreeRegressor(leave_one_out=False, min_samples_leaf=1).fit(table, [0, 1, 90, 90, 9, 9])
    assert tree.export_text().splitlines() == [
        "all rows: weight 6, mean 33.1667",
        "|   'a\\nb' is present: weight 4, mean 4.75",
        "|   |   kind not in {'y'}: weight 2, mean 0.5",
        "|   |   |   'a\\nb' <= 1.5 or missing: weight 1, mean 0, 10% 0, median 0, 90% 0 (leaf 5)",
        "|   |   |   'a\\nb' > 1.5: weight 1, mean 1, 10% 1, median 1, 90% 1 (leaf 6)",
        "|   |   kind in {'y'}: weight 2, mean 9, 10% 9, median 9, 90% 9 (leaf 4)",
        "|   'a\\nb' is missing: weight 2, mean 90, 10% 90, median 90, 90% 90 (leaf 2)",
    ]
    assert tree.export_text(max_depth=0) == "all rows: weight 6, mean 33.1667 ...\n"
    assert (tree.get_depth(), tree.get_n_leaves()) == (3, 4)
    assert json.loads(json.dumps(tree.to_dict(), allow_nan=False)) == tree.to_dict()


def test_a_tree_as_deep_as_its_row_count(tmp_path):
    column, target = np.arange(3000.0)[:, None], np.arange(3000) % 2
    tree = DistributionTreeRegressor("squared_error", leave_one_out=False, min_samples_leaf=1).fit(column, target)
    assert tree.get_depth() == 2999
    tree.save(tmp_path / "deep")
    for copy in pickle.loads(pickle.dumps(tree)), pyfast.load(tmp_path / "deep"):
        assert np.array_equal(copy.predict(column), target)
    assert len(tree.export_text().splitlines()) == len(tree.to_dict()["left"]) == 5999
    assert tree.best_subtree(5).get_n_leaves() == 5


@pytest.mark.parametrize("criterion", ["crps", "pinball"])
def test_only_the_distributional_criteria_see_a_change_of_spread(criterion):
    rng = np.random.default_rng(0)
    column = rng.random((2000, 5))
    target = np.where(column[:, 3] > 0.5, 3, 0.3) * rng.standard_normal(2000)
    ours, squared = (
        metrics.crps(
            target, DistributionTreeRegressor(name, max_depth=1).fit(column, target).predict_distribution(column)
        )
        for name in (criterion, "squared_error")
    )
    assert ours < 0.95 * squared


def test_an_export_gives_labels_that_are_dates_or_durations_in_seconds():
    X = pd.DataFrame({"day": pd.to_datetime([1, 2] * 5, unit="D"), "wait": pd.to_timedelta([3, 4] * 5, unit="s")})
    model = pyfast.DistributionTreeRegressor(categorical_features=["day", "wait"]).fit(X, np.arange(10))
    assert model.to_dict()["labels"] == [[86_400, 172_800], [3, 4]]


def test_a_column_of_targets_draws_the_warning_that_scikit_learn_gives():
    with pytest.warns(DataConversionWarning, match="column-vector"):
        found = forest().fit(X, y[:, None])
    assert found.predict(X).tolist() == forest().fit(X, y).predict(X).tolist()
