import numpy as np
import pytest

from pyref.auto.learners import kernel, process, ridge, text
from pyref.auto.series import autoregression


def solve_each(matrix, rights):
    return np.linalg.solve(np.array(matrix, float), np.array(rights, float).T).T.tolist()


@pytest.fixture(scope="module")
def quick_algebra():
    """NumPy solves pyref's ridges, of which a whole fit has thousands. `spec/test_algebra.py` checks pyref's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ridge, "solve_each", solve_each)
        patch.setattr(ridge, "solve", lambda matrix, right: solve_each(matrix, [right])[0])
        for module in autoregression, kernel, text:
            patch.setattr(module, "solve", ridge.solve)
        for module in kernel, process:
            patch.setattr(module, "solve_each", solve_each)
        patch.setattr(autoregression, "products", lambda rows: (np.array(rows).T @ np.array(rows)).tolist())
        patch.setattr(
            ridge, "largest_eigenvalue", lambda matrix: float(np.linalg.eigvalsh(np.array(matrix, float))[-1])
        )
        yield
