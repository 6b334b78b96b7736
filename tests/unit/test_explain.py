"""Which method explains a model, and which values an effect runs over."""

from math import inf, nan
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from pyfast import DistributionTreeRegressor, explain
from pyfast._explain import shapley, sweep
from pyfast._explain.explain import MAX_BACKGROUND, _is_sum_of_trees
from pyfast._explain.explanation import as_numbers
from pyfast._explain.quantity import Quantity
from support.data import forest, numbers
from support.outcomes import refusal

X, y = numbers(40)


def test_a_chance_is_a_sum_over_trees_unless_their_quantiles_are_averaged():
    fits = [
        model.fit(X, y)._fitted
        for model in (DistributionTreeRegressor(), forest(), forest(aggregation="quantile_average"))
    ]
    assert [_is_sum_of_trees(fit, Quantity.checked(None, None, 1, False)) for fit in fits] == [True, True, False]
    assert _is_sum_of_trees(fits[2], Quantity.checked(None, None, None, False))
    assert "must lie in [0, 1]" in refusal(Quantity.checked, 1.5, None, None, False)


def test_the_rows_and_the_background_may_have_other_forms():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = forest().fit(frame, y)
    expected = explain(model, frame[:2], frame[:1])
    found = explain(model, frame[["c", "a", "b"]][:2], frame[:1])
    assert (found.feature_names, found.values.tolist()) == (["c", "a", "b"], expected.values[:, [2, 0, 1]].tolist())

    wrapped = make_pipeline(model)
    assert explain(wrapped, frame[:2], frame[:1].to_dict("list")).values == pytest.approx(expected.values)
    assert "same columns" in refusal(explain, wrapped, frame[:2], frame[:1].rename(columns={"a": "d"}))
    assert not refusal(explain, DistributionTreeRegressor().fit(X, y), X[:1], np.zeros((MAX_BACKGROUND, 3)))


@pytest.mark.parametrize(
    ("k", "n_background", "n_mixed"),
    [(8, 64, 2**8), (9, 64, 2 + 4 * 8), (9, 3, 2 + 44 * 8), (9, 2, 2**9), (10, 1, 2**10), (11, 1, 2 + 128 * 10)],
)
def test_subsets_are_listed_where_that_is_about_as_cheap_as_sampling(k, n_background, n_mixed):
    asked = []

    def mixer(_, masks):
        asked.append(len(masks))
        return 1e9 + masks.sum(axis=1)

    values, _ = shapley.shapley_values(mixer, np.ones((n_background, k), bool), np.random.default_rng(0))
    assert asked == [n_background * n_mixed]
    assert values == pytest.approx(np.ones(k), rel=1e-12)


def test_cells_as_numbers_for_a_colour_scale():
    np.testing.assert_equal(as_numbers(np.array([5.0, None], object)), [5, nan])
    np.testing.assert_equal(as_numbers(np.array([5, "a", None], object)), [0, 1, nan])


def swept(cells):
    asked = []

    def predict_quantiles(table, _):
        asked.append(len(table["a"]))
        return np.zeros((asked[-1], 1))

    found = sweep.sweep_column(SimpleNamespace(predict_quantiles=predict_quantiles), {"a": cells}, "a", np.array([0.5]))
    return found.values, asked[0] // len(found.values)


def test_an_effect_runs_over_forty_quantiles_or_the_twenty_commonest_labels():
    assert swept([*range(360), *[None] * 400]) == ([*range(4, 360, 9)], 200)
    assert swept([f"{k:02}" for k in range(21)] + ["20"]) == ([f"{k:02}" for k in [*range(19), 20]], 22)
    assert sweep._typical(np.array([[[inf], [1], [5], [2], [3]]])).tolist() == [[3]]
