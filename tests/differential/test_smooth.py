"""Ridge regression, the additive centre, and the stack."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast._auto.learners import additive, ridge
from pyfast._auto.learners.driver import cross_fit
from pyfast._auto.scoring import weights
from pyfast._encoding.schema import UNKNOWN, Encoded
from pyref.auto.learners import additive as ref_additive
from pyref.auto.learners.ridge import Regression
from pyref.auto.scoring import weights as ref_weights
from support import strategies as s
from support.twins import close, problem_of, ref_problem_of


def regression(seed, n=12, d=3):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, d))
    return X, np.sort(X[:, 0] + random.standard_normal(n)), random.uniform(0.5, 3, n)


@given(s.seeds, st.sampled_from([1, 3, 15]), st.sampled_from([0.01, 1.0, 30.0]))
@s.examples(0.2)
def test_ridge_and_its_left_out_errors(seed, d, penalty):
    X, y, w = regression(seed, d=d)
    moments = ridge.moments_of(problem_of(X, y)[0], lambda rows: X[rows], np.arange(len(y)), y, w)
    spectrum, penalties = ridge.Spectrum(moments, np.ones(d)), np.array([penalty])
    slopes, intercept = spectrum.coefficients(penalties)
    assert np.append(intercept, slopes) == close(Regression(X, y, w).coefficients(penalty), 100)
    assert spectrum.left_out_errors(X, y, w, penalties)[:, 0] == close(
        Regression(X, y, w).left_out_errors(penalty), 1e4
    )


@pytest.mark.parametrize("signs", [None, [1, -1, 0]], ids=["free", "signed"])
@pytest.mark.parametrize("units", [None, np.arange(30) % 7], ids=["rows", "units"])
def test_the_additive_centre_with_the_penalty_that_pyref_chooses(units, signs):
    random = np.random.default_rng(0)
    X = np.column_stack([random.random(30), random.integers(0, 3, 30), np.append(random.integers(0, 3, 29), 3)])
    y = np.sin(3 * X[:, 0]) + X[:, 2] % 2 + 0.1 * random.standard_normal(30)
    X[:4, 0] = np.nan
    X[7, 1] = 50
    new = [[None, 1, 0], [-9, 0.5, 3], [0.4, 2, UNKNOWN], [9, None, 2]]
    found = cross_fit(additive.ADDITIVE, problem_of(X, y, n_categories=[0, 0, 4], units=units, signs=signs)[0])
    problem = ref_problem_of(X, y, categorical=[2], units=units, signs=signs)
    expected = ref_additive.additive(problem, None)
    assert {f"additive {key}": value for key, value in found.settings.items()} == problem.chooser.made
    assert found.held_out == close(expected.held_out, 1e3)
    assert found.centre.predict(Encoded(np.array(new, float))) == close([*map(expected.predict, new)], 1e3)


@given(s.seeds, st.sampled_from([2, 99]), st.sampled_from([2, 1e-6, 1e9]))
@s.examples(0.2)
def test_greedy_selection(seed, largest, factor):
    """Small errors tie often."""
    random = np.random.default_rng(seed)
    errors = random.integers(-largest, largest + 1, (3, 12)) * np.array([[1.0], [1], [factor]])
    w = random.integers(1, 4, 12).astype(float)
    found = weights.greedy_selection(errors, lambda each: np.abs(each) @ w)
    assert found == close(ref_weights.greedy_selection(3, lambda own: np.abs(own @ errors) @ w))


@given(s.seeds, st.sampled_from([0.001, 0.03, 0.3]))
@s.examples(0.3)
def test_pruned_selection(seed, negligible):
    random = np.random.default_rng(seed)
    errors = random.standard_normal((5, 12)) + random.choice([0, 0, 9], (5, 1))
    found = weights.pruned_selection(errors, lambda each: np.abs(each).sum(axis=1), negligible)
    assert found == close(ref_weights.pruned_selection(5, lambda own: np.abs(own @ errors).sum(), negligible))


def test_greedy_selection_finds_the_mixture_that_cancels_two_biases():
    errors = np.array([[3.0, 3], [-1, -1], [9, -9]])
    assert weights.greedy_selection(errors, lambda each: np.abs(each).sum(axis=1)).tolist() == [0.25, 0.75, 0]
