"""The radix sort against NumPy's stable sort, and the random draws against the specification's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast._base import rng
from pyfast._base.native import lib, pointer
from pyref import rng as ref
from support import strategies as s

COLUMNS = {
    "uniform": lambda rng, n: rng.random(n),
    "tied": lambda rng, n: rng.choice([-0.0, 0.0, 1.0, -2.5, np.nan], n),
    "every magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10.0 ** rng.uniform(-320, 308, n),
    "wider than a float": lambda rng, n: rng.uniform(-1, 1, n) * 1.79e308,
    "subnormal": lambda rng, n: rng.integers(-50, 50, n) * 5e-324,
    "neighbours and an outlier": lambda rng, n: np.append(1 + rng.integers(0, n, n - 1) * 2.0**-52, 1e9),
    "zeros and an outlier": lambda rng, n: np.append(rng.choice([-0.0, 0.0, 1e-9, -1e-9], n - 1), 1e9),
}


def assert_sorts(x):
    order = np.empty(len(x), np.uint32)
    assert lib.sw_sort_column(pointer(x), len(x), pointer(order, "uint32_t")) == lib.SW_OK
    ascending = np.sort(x)
    assert np.array_equal(order & lib.SW_ROW_MASK, np.argsort(x, kind="stable"))
    assert np.array_equal(order >> 31, np.append(0, (ascending[1:] != ascending[:-1]) & ~np.isnan(ascending[:-1])))


@pytest.mark.parametrize("n", [1, 2, 16, 17, 300, 2048, 2049, 20_000, 2**18, 2**18 + 1])
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_side_of_each_change_of_method(kind, n):
    assert_sorts(COLUMNS[kind](np.random.default_rng(n), n))


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=60))
def test_any_floats(values):
    assert_sorts(np.array(values))


@given(s.seeds, st.integers(1, 40), st.floats(0, 1), st.booleans())
def test_draws(seed, n, share, replace):
    size = int(share * n)
    assert rng.word(seed, n) == ref.word(seed, n)
    assert rng.draw_rows(seed, n, size, replace).tolist() == ref.draw_rows(seed, n, size, replace)
    sizes = [size // 2, size // 3]
    assert [part.tolist() for part in rng.deal(seed, np.arange(n), sizes)] == ref.deal(seed, range(n), sizes)
