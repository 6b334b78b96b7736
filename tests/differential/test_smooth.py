"""Ridge regression, the additive and kernel centres, and the stack."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast._data.schema import UNKNOWN, Encoded
from pyfast._recipe.centres import additive, kernel, kernel_model, ridge
from pyfast._recipe.later import outlook as later
from pyfast._recipe.stack import weights as stack
from pyref import later as ref_later
from pyref import smooth as ref
from pyref.ranks import exact
from support import strategies as s
from support.twins import close, every_row, problem_of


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
    assert np.append(intercept, slopes) == close(ref.ridge(X, y, w, penalty), 100)
    assert spectrum.left_out_errors(X, y, w, penalties)[:, 0] == close(ref.left_out_errors(X, y, w, penalty), 1e4)


@pytest.mark.parametrize("units", [None, np.arange(20) % 5], ids=["rows", "units"])
def test_held_out_predictions_are_those_of_real_refits(units):
    X, y, _ = regression(1, n=20)
    problem = problem_of(X, y, units=units)[0]
    found = ridge.fit_ridge(problem, every_row(problem), lambda rows: X[rows], [np.ones(3)])
    centred = X - X.mean(axis=0)
    penalty = (centred.T @ (y - X @ found.slopes) / found.slopes)[0]  # from the normal equations
    unit_of = np.arange(20) if units is None else units
    refits = [ref.ridge(X[kept], y[kept], [1] * kept.sum(), penalty) for kept in unit_of[:, None] != unit_of]
    assert found.held_out == close([ref.dot([1, *row], fit) for row, fit in zip(X, refits, strict=True)], 1e3)


def test_the_additive_centre():
    random = np.random.default_rng(0)
    X = np.column_stack([random.random(40), random.integers(0, 3, 40), np.append(random.integers(0, 3, 39), 3)])
    y = np.sin(5 * X[:, 0]) + X[:, 2] % 2 + 0.1 * random.standard_normal(40)
    X[:4, 0] = np.nan
    new = np.array([[np.nan, 1, 0], [-9, 0.5, 3], [0.4, 2, UNKNOWN], [9, np.nan, 2]])

    def columns(row, scale):
        numbers = [value for k in (0, 1) for value in ref.number_columns(X[:, k].tolist(), row[k], scale)]
        return numbers + ref.label_columns(X[:, 2].tolist(), row[2])

    problem = problem_of(X, y, n_labels=[0, 0, 4])[0]
    basis, x = additive.learn_basis(X, y, problem.table.n_labels), problem.table.x.T
    moments = ridge.moments_of(
        problem, lambda rows: basis.design(x[rows]), np.arange(40), problem.target.y, np.ones(40)
    )
    for scales, scale in zip(basis.scalings(), (0.02, 0.3, 2.0), strict=True):
        slopes, intercept = ridge.Spectrum(moments, scales).coefficients(np.array([0.1]))
        expected = ref.ridge([columns(row, scale) for row in X], y, [1] * 40, 0.1)
        found = additive.Additive(basis, slopes[:, 0], float(intercept[0])).predict(Encoded(new, False))
        assert found == close([ref.dot([1, *columns(row, scale)], expected) for row in new], 100)


@pytest.mark.parametrize("shape", kernel_model.SHAPES)
def test_the_kernel_centre_learns_the_same_map(shape):
    (X, y, w), new = regression(2, n=17), regression(3)[0]
    inputs, settings = (
        kernel_model.Inputs.learn(X, np.arange(3), np.arange(0)),
        [kernel_model.Setting(shape, 1.5, 0.1)] * 2,
    )
    z, new_z = ([list(map(ref.soft_clip, row)) for row in (x - inputs.medians) / inputs.sizes] for x in (X, new))
    first = ref.KernelRidge(shape, 1.5, 0.1, np.eye(3), z, y, w)
    expected = ref.KernelRidge(shape, 1.5, 0.1, first.next_map(), z, y, w)
    fit = kernel_model.replay(settings, inputs.of(X), y, w)
    centre = kernel_model.Kernel(inputs, shape, fit.map, fit.landmarks.T, fit.coefficients, fit.intercept)
    assert centre.predict(Encoded(new)) == pytest.approx(list(map(expected.predict, new_z)), abs=1e-5)
    assert centre.predict(Encoded(new)) != pytest.approx(list(map(first.predict, new_z)), abs=1e-2)


def test_a_kernel_on_landmarks():
    X, y, _ = regression(4, n=40)
    (problem, _), inputs = problem_of(X, y), kernel_model.Inputs.learn(X, np.arange(3), np.arange(0))
    learned = kernel_model.Exact.fit(kernel_model.Setting("laplace", 1.0, 0.1), np.eye(3), inputs.of(X), y, np.ones(40))
    centre = kernel._nystrom(
        kernel._Learner(problem, every_row(problem)), kernel._Learned(inputs, learned), np.arange(6)
    ).centre
    places, predicted = learned.landmarks, centre.predict(Encoded(X))
    values = np.array([[ref.kernel_value("laplace", math.dist(a, b)) for b in places[:6]] for a in places])
    penalty = (values.T @ (y - predicted) / (values[:6] @ centre.coefficients))[0]  # from the normal equations
    expected = ref.on_landmarks(values, values[:6], y, [1] * 40, penalty)
    assert [centre.intercept, *centre.coefficients] == pytest.approx(expected, rel=1e-4)


@given(s.seeds)
@s.examples(0.1)
def test_the_stack_has_the_least_absolute_error(seed):
    random = np.random.default_rng(seed)
    errors, w = random.integers(-99, 99, (14, 3)) * [1.0, 1, 2], random.integers(1, 4, 14).astype(float)
    found, best = stack.stack_weights(errors, w), np.array(ref.stack([*map(exact, errors)], exact(w)), float)
    assert (found.sum(), found.min() >= 0) == (pytest.approx(1), True)
    assert 1 - 1e-9 <= stack.absolute_error(errors @ found, w) / stack.absolute_error(errors @ best, w) <= 1 + 1e-5


def test_the_cautious_stack():
    errors = np.random.default_rng(0).integers(-99, 99, (14, 3)) * [1.0, 1, 30]
    expected = ref_later.cautious_weights([*map(exact, errors)], [1] * 14)
    assert expected[2] == 0
    assert later.cautious_weights(errors, np.ones(14)) == pytest.approx(np.array(expected, float), abs=0.01)
