"""The Gaussian process, and the kernel centre that is made of it."""

import numpy as np
import pytest
from hypothesis import given

from pyfast._auto.learners import kernel, posterior, process
from pyfast._auto.learners.driver import cross_fit
from pyfast._auto.learners.kernel_model import Inputs
from pyfast._auto.learners.warp import Warp
from pyfast._encoding.schema import UNKNOWN, Encoded
from pyref.auto.learners import kernel as ref_kernel
from pyref.auto.learners import process as ref
from pyref.auto.learners.warp import learn_warp
from support import strategies as s
from support.twins import close, problem_of, ref_problem_of

pytestmark = pytest.mark.usefixtures("quick_algebra")


@given(s.seeds)
@s.examples(0.05)
def test_the_slopes_are_those_of_the_marginal_likelihood(seed):
    random = np.random.default_rng(seed)
    values, ranks = random.standard_normal((2, 7, 2))
    points = process.Points(values, ranks, random.standard_normal(7), random.uniform(0.5, 2, 7), np.arange(7) // 2)
    slow = [ref.Point(*each) for each in zip(*points, strict=True)]
    theta = {name: prior.mean + random.uniform(-0.4, 0.4) for name, prior in ref.priors(2).items()}

    def likelihood(name, by):
        covariance = np.array(ref.Process(theta | {name: theta[name] + by}).covariance_of(slow))
        return -(points.y @ np.linalg.solve(covariance, points.y) + np.linalg.slogdet(covariance)[1]) / 2

    expected = [(likelihood(name, 1e-5) - likelihood(name, -1e-5)) / 2e-5 for name in theta]
    assert [*ref.Process(theta).slopes(slow).values()] == pytest.approx(expected, rel=1e-5, abs=1e-7)
    found = process.Process(np.insert([*theta.values()], [10, 12], 1), 2).slopes(points)
    assert np.delete(found, [10, 13]) == pytest.approx(expected, rel=1e-5, abs=1e-7)


def test_the_inputs_of_more_categories_than_are_kept():
    X = np.arange(50.0).repeat(np.arange(2, 52))[:, None]
    problem = ref_problem_of(X, range(len(X)), categorical=[0])
    expected = [
        [of_cell(code) for *_, of_cell in ref_kernel.learn_inputs(problem, problem.rows)] for code in (0, 9, 49)
    ]
    assert Inputs.learn(X, np.arange(0), np.arange(1)).of(np.array([[0.0], [9], [49]])).tolist() == expected


def test_which_rows_are_nearest():
    random = np.random.default_rng(0)
    theta = {name: prior.mean + random.uniform(-1, 1) for name, prior in ref.priors(2).items()}
    z = random.standard_normal((200, 2))
    places = process.Process(np.insert([*theta.values()], [10, 12], 1), 2).places(z)
    found = np.argsort(((places - places[0]) ** 2).sum(axis=1))
    assert found.tolist() == ref.Process(theta).by_nearness(tuple(z[0]), [*map(tuple, z)])


@pytest.mark.parametrize("kind", ["landmarks", "rows", "units", "large"])
def test_the_kernel_centre(kind, monkeypatch):
    """It has weights, a category, missing values, and a target that wants its logarithm."""
    for module in process, ref:
        monkeypatch.setattr(module, "N_STEPS", 6)
        monkeypatch.setattr(module, "BATCH", 12)
        monkeypatch.setattr(module, "LAST_BATCH", 14)
    for module in (kernel, posterior, ref_kernel) if kind == "large" else ():
        monkeypatch.setattr(module, "MOST_EXACT", 16)
    random = np.random.default_rng(0)
    X = np.column_stack([random.random(42), random.lognormal(size=42), np.arange(42) % 2])
    logarithms = 3 * np.sin(4 * X[:, 0]) + X[:, 2] + random.normal(0, 0.1, 42)
    X[:3, 1] = np.nan
    y, w, units = np.exp(logarithms), random.uniform(1, 2, 42), np.arange(42) // 3 if kind == "units" else None
    incumbent = np.sort(y) * random.lognormal(0, 1, 42)
    learner = kernel.KERNEL_ON_ROWS if kind == "rows" else kernel.KERNEL
    found = cross_fit(learner, problem_of(X, y, w, n_categories=[0, 0, 2], units=units)[0], incumbent)
    slow = ref_problem_of(X, y, w.tolist(), categorical=[2], units=units)
    expected = ref_kernel.kernel(slow, incumbent.tolist(), kind == "rows")
    new = [[0.3, None, 0], [-9, 0.5, 1], [0.4, 200, UNKNOWN]]
    assert found.centre.warp.power == 0
    assert found.held_out == pytest.approx(expected.held_out, rel=1e-5)
    assert found.centre.predict(Encoded(np.array(new, float))) == pytest.approx([*map(expected.predict, new)], rel=1e-5)
    assert found.influence == pytest.approx(expected.influence, rel=1e-5)


def test_collinear_inputs_that_hide_the_signal_are_turned(monkeypatch):
    for module in process, ref:
        monkeypatch.setattr(module, "N_STEPS", 8)
    level, signal, noise = np.random.default_rng(0).standard_normal((3, 40))
    X, y = np.column_stack([level, level + signal / 20, level + noise / 40]), np.sin(signal)
    problem = problem_of(X, y)[0]
    found, expected = cross_fit(kernel.KERNEL, problem), ref_kernel.kernel(ref_problem_of(X, y), None)
    assert problem.target.squared_error(found.held_out) < y.var() / 4
    assert found.held_out == pytest.approx(expected.held_out, abs=1e-5)
    assert found.centre.predict(Encoded(X[:3])) == pytest.approx([*map(expected.predict, X[:3].tolist())], abs=1e-5)
    assert found.influence == pytest.approx(expected.influence, rel=1e-3)


@pytest.mark.parametrize(
    ("make", "power"),
    [(lambda z: z, 1), (np.square, 0.5), (np.exp, 0), (lambda z: np.exp(z - 2).round(), 0), (np.negative, 1)],
)
def test_the_warp_makes_errors_of_one_size(make, power):
    random = np.random.default_rng(0)
    levels = random.uniform(1, 9, 200)
    y = make(levels + random.normal(0, 0.3, 200))
    problem, targets = problem_of(levels[:, None], y)
    incumbent = make(levels)[targets.rows]
    found = Warp.learn(problem.target, incumbent)
    assert (found.power, found.shift) == learn_warp(ref_problem_of(levels[:, None], y), incumbent.tolist())
    assert found.power == power
    assert found.back(found.of(y)) == close(y)
