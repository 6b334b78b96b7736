"""A single row takes a path of its own through the automatic forest, and must get the bits that it gets in a batch."""

import numpy as np
import pytest

from pyfast import AutoForestRegressor
from pyfast._recipe.blend.one_row import OneRow
from support.data import numbers

LEVELS = [0.5, 0, 0.001, 0.05, 0.3, 0.95, 0.999, 1]
TARGETS = {
    "a trend": lambda X, noise: 9 * X.sum(axis=1) + noise,
    "steps": lambda X, noise: 9 * (X[:, 0] > 0.5) * (X[:, 1] > 0.3) + X[:, 2] * noise,
    "whole prices": lambda X, noise: np.round(np.exp(3 + 3 * X[:, 0] + X[:, 1] + noise / 20)),
    "a mass at zero": lambda X, noise: np.maximum(noise - 2, 0),
}


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("target", TARGETS)
def test_a_row_alone_has_the_quantiles_that_it_has_in_a_batch(target, is_weighted, monkeypatch):
    n = 150 if is_weighted else 400
    X, noise = numbers(n + 30, 4)
    y = TARGETS[target](X, noise)
    X[::9, 1] = np.nan
    w = np.random.default_rng(0).uniform(0.5, 2, n) if is_weighted else None
    model = AutoForestRegressor(random_state=0).fit(X[:n], y[:n], w)
    rows = X[n:].copy()
    rows[0, 0] = np.nan  # a gap that is new
    rows[1] = 1e6
    rows[2] = -1e6
    asked = []
    usual = OneRow.ppf
    monkeypatch.setattr(OneRow, "ppf", lambda *given: asked.append(given) or usual(*given))
    alone = np.vstack([model.predict_quantiles(row[None], LEVELS) for row in rows])
    assert np.array_equal(alone, model.predict_distribution(rows).ppf(LEVELS))
    assert bool(asked) == (not model.weights_.get("isotonic"))
