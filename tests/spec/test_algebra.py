"""The specification's linear algebra, beside NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyref import algebra
from support import strategies as s


@given(st.integers(1, 6), s.seeds)
def test_solutions_and_eigenvalues(size, seed):
    matrix, rights = np.random.default_rng(seed).standard_normal((2, size, size))
    matrix[0, 0] *= size == 1  # so that rows must be exchanged
    solutions = algebra.solve_each(matrix.tolist(), rights.tolist())
    assert matrix @ np.transpose(solutions) == pytest.approx(rights.T, abs=1e-8)
    products = matrix @ matrix.T
    expected = np.linalg.eigvalsh(products)
    assert algebra.largest_eigenvalue(products.tolist()) == pytest.approx(expected[-1])
    assert sorted(value for value, _ in algebra.eigenpairs(products.tolist())) == pytest.approx(expected, abs=1e-9)


def test_a_largest_eigenvalue_that_is_repeated():
    assert algebra.largest_eigenvalue(np.diag([5.0, 5, 1]).tolist()) == pytest.approx(5)


def test_a_nearly_singular_system_is_left_with_a_small_residual():
    """A leverage near 1 needs that."""
    rows = np.maximum(np.random.default_rng(0).random((8, 1)) - np.linspace(0, 1, 20), 0)
    matrix = rows.T @ rows + 1e-11 * np.eye(20)
    solutions = algebra.solve_each(matrix.tolist(), rows.tolist())
    assert matrix @ np.transpose(solutions) == pytest.approx(rows.T, abs=1e-11)
