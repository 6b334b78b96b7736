"""A large table is read where it lies, and must give the model that a copy of it gives."""

import numpy as np
import pytest

from pyfast import DistributionForestRegressor, DistributionTreeRegressor
from pyfast._data import table

ROWS = table._BLOCK_ROWS + 77
LEVELS = [0.1, 0.5, 0.9]

rng = np.random.default_rng(0)
X = rng.random((ROWS, 9))
X[:, 1] = np.floor(4 * X[:, 1])
y = X[:, 0] + X[:, 1] * X[:, 8] + rng.standard_normal(ROWS) * X[:, 2]
X[rng.random(ROWS) < 0.1, 2] = np.nan
WEIGHTS = rng.integers(0, 3, ROWS)


def read_in_place(monkeypatch):
    """Makes every table count as large. The list gains an entry whenever columns are fetched from one."""
    fetched, fetch = [], table.TableView.columns
    monkeypatch.setattr(table, "_LARGE_CELLS", 0)
    monkeypatch.setattr(table.TableView, "columns", lambda view, part: fetched.append(part) or fetch(view, part))
    return fetched


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
@pytest.mark.parametrize(
    "options",
    [{}, {"criterion": "pinball"}, {"criterion": "squared_error"}, {"max_features": 2}, {"splitter": "random"}],
    ids=str,
)
def test_the_model_is_that_of_a_copy(monkeypatch, order, weights, options):
    cells = np.asarray(X, order=order)
    models = [
        DistributionTreeRegressor(random_state=0, **options),
        DistributionForestRegressor(3, random_state=0, **options),
    ]
    expected = [model.fit(cells, y, weights).predict_quantiles(X, LEVELS) for model in models]
    fetched = read_in_place(monkeypatch)
    for model, quantiles in zip(models, expected, strict=True):
        assert np.array_equal(model.fit(cells, y, weights).predict_quantiles(X, LEVELS), quantiles)
    assert fetched


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_warm_start_knows_its_table_however_it_is_read(monkeypatch, order):
    expected = DistributionForestRegressor(3, random_state=0).fit(X, y).predict(X)
    model = DistributionForestRegressor(2, warm_start=True, random_state=0).fit(X, y)
    fetched = read_in_place(monkeypatch)
    assert np.array_equal(model.set_params(n_estimators=3).fit(np.asarray(X, order=order), y).predict(X), expected)
    assert fetched
