"""Arrays in any ordinary form, and at any scale, give the same result as clean ones."""

import numpy as np
import pandas as pd
import pytest

from pyfast import DistributionTreeRegressor
from support.data import ESTIMATORS, forest, numbers
from support.strategies import CRITERIA

X, y = (np.round(20 * part) for part in numbers(120))
w = 1.0 + np.arange(120) % 3


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


FORMS = {
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": lambda array: np.broadcast_to(array, array.shape),
    "Fortran": np.asfortranarray,
    "unaligned": unaligned,
    "integer": lambda array: array.astype(np.int16),
    "float32": lambda array: array.astype(np.float32),
    "big-endian": lambda array: array.astype(">f8"),
    "object": lambda array: array.astype(object),
    "masked": np.ma.array,
    "list": np.ndarray.tolist,
    "pandas": lambda array: (pd.DataFrame if array.ndim == 2 else pd.Series)(array, index=np.arange(120)[::-1]),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_form_of_array(name):
    copies = X.copy(), y.copy(), w.copy()
    expected = ESTIMATORS[name]().fit(X, y, sample_weight=w).predict_interval(X)
    assert all(map(np.array_equal, copies, (X, y, w)))
    for label, form in FORMS.items():
        model = ESTIMATORS[name]().fit(form(X), form(y), sample_weight=form(w))
        assert np.array_equal(model.predict_interval(form(X)), expected), label


def test_masked_cells_are_missing():
    masked = np.ma.masked_greater(X, 17)
    assert np.array_equal(
        forest().fit(masked, y).predict(masked), forest().fit(masked.filled(np.nan), y).predict(masked)
    )


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e90, 0), (1, 1e9)])
def test_units_and_row_order_do_not_change_which_rows_go_together(criterion, scale, offset):
    tree, order = DistributionTreeRegressor(criterion, min_samples_leaf=2), np.random.default_rng(0).permutation(120)
    expected, moved = tree.fit(X, y).apply(X), X * scale + offset
    assert np.array_equal(tree.fit(moved[order], y[order] * scale + offset).apply(moved), expected)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_weights_are_frequencies(criterion):
    tree, counts = DistributionTreeRegressor(criterion, min_samples_leaf=1), np.arange(120) % 3
    repeated = tree.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_quantiles(X, [0.2, 0.5, 1])
    assert np.array_equal(tree.fit(X, y, counts).predict_quantiles(X, [0.2, 0.5, 1]), repeated)
    assert np.array_equal(tree.fit(X, y, np.full(120, 1 / 120)).apply(X), tree.fit(X, y).apply(X))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_row_of_weight_zero_is_a_dropped_row(name):
    kept = w > 1
    dropped = ESTIMATORS[name]().fit(X[kept], y[kept]).predict_interval(X, 0.8)
    assert np.array_equal(ESTIMATORS[name]().fit(X, y, sample_weight=kept).predict_interval(X, 0.8), dropped)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_call_touches_the_global_generator(name):
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]
    model = ESTIMATORS[name]().set_params(random_state=None).fit(X, y)
    getattr(model, "estimator_", model).predict_distribution(X).sample()
    assert all(map(np.array_equal, before, np.random.get_state()[1:3]))
