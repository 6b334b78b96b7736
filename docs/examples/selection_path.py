"""The selection path of the example in selection.md."""

import numpy as np

import pyfast.plot

rng = np.random.default_rng(0)
X = rng.random((100_000, 3))
y = rng.random(100_000) < 0.1 + 0.5 * (X[:, 0] > 0.5) + 0.3 * (X[:, 1] > 0.7)
pyfast.plot.selection_path(
    pyfast.ValidatedTreeRegressor(y_bounds=(0, 1), min_samples_leaf=3000, random_state=0).fit(X, y)
)
