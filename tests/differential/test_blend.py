"""A single row takes a path of its own through the automatic forest, and must get the bits that it gets in a batch."""

import numpy as np
import pytest

from pyfast import AutoForestRegressor
from pyfast._auto.tabular.one_row import Packed
from support.data import numbers

ASKED = [0.05, 0.3, 0.5, 0.95], [0.5, 0.3], [0.001, 0.5], [0.5, 0.999], [0, 1]
TARGETS = {
    "a trend": lambda X, noise: 9 * X.sum(axis=1) + noise,
    "steps": lambda X, noise: 9 * (X[:, 0] > 0.5) * (X[:, 1] > 0.3) + X[:, 2] * noise,
    "whole prices": lambda X, noise: np.round(np.exp(3 + 3 * X[:, 0] + X[:, 1] + noise / 20)),
    "a mass at zero": lambda X, noise: np.maximum(noise - 2, 0),
}


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize(("target", "is_weighted"), [*((name, False) for name in TARGETS), ("steps", True)])
def test_a_row_alone_has_the_quantiles_that_it_has_in_a_batch(target, is_weighted, monkeypatch):
    n = 400
    X, noise = numbers(n + 30, 4)
    y = TARGETS[target](X, noise)
    X[::9, 1] = np.nan
    w = np.random.default_rng(0).uniform(0.5, 2, n) if is_weighted else None
    model = AutoForestRegressor(random_state=0).fit(X[:n], y[:n], w)
    rows = X[n:].copy()
    rows[0, 0] = np.nan  # a gap that is new
    rows[1] = 1e6
    rows[2] = -1e6
    packed = []
    usual = Packed.quantiles
    monkeypatch.setattr(Packed, "quantiles", lambda *given: packed.append(given) or usual(*given))
    for levels in ASKED:
        alone = np.vstack([model.predict_quantiles(row[None], levels) for row in rows])
        assert np.array_equal(alone, model.predict_distribution(rows).ppf(levels))
    assert packed or target == "a mass at zero"
