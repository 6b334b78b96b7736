"""Boosting, chaining, centring and blending. Residuals are not whole numbers, so the data has no near ties."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyref.auto as ref
from pyfast import DistributionTreeRegressor, Forecast
from pyfast._data.schema import UNKNOWN, Encoded
from pyfast._forecasts.blends import Anchored, Average
from pyfast._forecasts.maps import Affine, Confined, Lattice
from pyfast._recipe.blend import weights as blend
from pyfast._recipe.blend.doubt import Doubt
from pyfast._recipe.blend.support import find_atoms, find_lattice
from pyfast._recipe.centres import boosting, chain
from pyfast._recipe.centres.driver import try_out
from pyfast._recipe.problem import peaks
from pyfast._trees.grow import Options
from pyfast._trees.losses import Loss
from pyref import Distribution, holdout
from pyref.forecast import quantile_average
from pyref.ranks import weighted
from pyref.table import Table
from support import strategies as s
from support.twins import assert_same_forecasts, close, problem_of, ref_options

N = 24
NEW_ROWS = np.array([[0.1, 0.9], [0.5, np.nan], [2.0, 0.3]])


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def data(request):
    random = np.random.default_rng(3)
    X = random.random((N, 2))
    y = np.round(4 * X[:, 0] + X[:, 1] + 0.3 * random.standard_normal(N) - 2.5, 3)
    return X, y, np.append(random.choice([1.0, 2.0], N - 1), 0) if request.param else None


def settings(algorithm="auto", **growth):
    """The same squared-error options for each package."""
    fast = Options(Loss("squared_error", algorithm=algorithm), 2, **growth)
    return fast, ref_options({"criterion": "squared_error"} | growth)


def ref_table(data):
    return Table.of(*(None if part is None else part.tolist() for part in data))


def assert_same_centre(found, rows, expected):
    assert len(expected.terms) > 0
    assert found.held_out == close([expected.held_out[row] for row in rows])
    assert found.centre.predict(Encoded(NEW_ROWS, False)) == close(list(map(expected.predict, NEW_ROWS)))


def test_chained_forests(data, monkeypatch):
    monkeypatch.setattr(chain, "_N_TREES", 6)
    problem, targets = problem_of(*data)
    options, size = settings(splitter="random")[1], int(0.7 * problem.n)
    expected = ref.chain_forests(ref_table(data), options, 6, size, 5, problem.stream("chained"))
    assert_same_centre(try_out(chain.CHAINED, problem), targets.rows, expected)


@pytest.mark.parametrize("signs", [None, [1, -1]], ids=["free", "monotone"])
@pytest.mark.parametrize(("rate", "rounds"), [(0.25, 10), (1.0, 40)], ids=["to the limit", "stopping early"])
def test_boosting(data, rate, rounds, signs):
    def rotation(algorithm):
        pairs = (settings(algorithm, splitter=name, max_leaf_nodes=3) for name in ("random", "best"))
        return [*zip(*pairs, strict=True)]

    (problem, targets), table = problem_of(*data, signs=signs), ref_table(data)
    seed, schedule = problem.stream("boosted"), ref.Schedule(rotation("auto")[1], Fraction(rate), 0.7, rounds, 5)
    folds = holdout.folds(problem.stream("folds"), table.rows(), None, 5)
    expected = ref.boost(table, schedule, folds, seed, dict(enumerate(signs or [])))
    for algorithm in s.ALGORITHMS:
        learn = partial(boosting.boosted, schedule=boosting.Schedule(rotation(algorithm)[0], rounds, 5, rate))
        found = try_out(replace(boosting.BOOSTED, learn=learn), problem)
        assert_same_centre(found, targets.rows, expected)


@given(
    st.lists(st.lists(s.small, min_size=1, max_size=7), min_size=3, max_size=3),
    s.exactly(2, st.integers(1, 7)),
    s.small,
    s.small,
)
def test_shifting_averaging_anchoring_and_confining(samples, weights, by, anchor):
    trees = [DistributionTreeRegressor().fit([[0]] * len(y), y) for y in samples]
    a, b, guide = (tree.predict_distribution([[0]])._distributions for tree in trees)
    shift = by / 2 + 1 / 128  # so that no average lies halfway between two steps of the lattice
    found = Average((Affine(a, np.array([2.0]), np.array([shift])), b), np.array(weights, float))
    ref_a, ref_b, ref_guide = (Distribution(weighted(y)) for y in samples)
    expected = quantile_average([ref_a.transform(lambda value: 2 * value + Fraction(shift)), ref_b], weights)
    for fast, slow in [
        (found, expected),
        (Anchored(found, guide, np.array([float(anchor)])), ref.anchored(expected, ref_guide, Fraction(anchor))),
        (Confined(found, -3, 4), ref.confined(expected, -3, 4)),
        (Confined(found, -3, 5, Lattice(1.0, 2.0, 1.0)), ref.confined(expected, -3, 5, 1, 2)),
    ]:
        assert_same_forecasts(Forecast(fast)[[0, 0]], [slow] * 2, at=[0.123])


@given(s.seeds, st.booleans())
@s.examples(0.1)
def test_blend_weights(seed, weighted):
    random = np.random.default_rng(seed)
    quantiles, y = np.sort(random.integers(-9, 9, (3, 4, 19))).astype(float), random.integers(-5, 5, 4).astype(float)
    w = random.integers(1, 4, 4).tolist() if weighted else None
    expected = ref.blend_counts(quantiles.astype(int).tolist(), y.tolist(), w, blend.BLEND_STEPS)
    assert blend.blend_counts(list(quantiles), y, w).tolist() == expected


def test_only_new_labels_and_new_gaps_make_a_row_lean():
    doubt = Doubt(np.array([0.5, 2, 7]), np.array([True, False, True]), np.array([False, False, True]))
    rows = np.array([[UNKNOWN, np.nan, 0], [np.nan, 1, 0], [np.nan, np.nan, UNKNOWN]])
    assert doubt.lean(Encoded(rows, False)) == close([ref.lean([]), ref.lean([0.5]), ref.lean([0.5, 7])])


@pytest.mark.parametrize(("n_labels", "per_unit"), [(9, 1), (60, 1), (60, 2), (200, 12)])
def test_rows_with_lone_labels_test_the_lean(n_labels, per_unit):
    labels, units = np.random.default_rng(0).integers(0, n_labels, 100).astype(float), np.arange(100) // per_unit
    labels[::20] = np.nan
    problem = problem_of(labels[:, None], np.arange(100), n_labels=[n_labels], units=units)[0]

    def loss(rows, lean):
        return abs(lean - np.mean(rows) / 200)

    doubt = Doubt(np.array([3.0]), np.array([True]), np.array([True])).tested(problem, np.arange(100), loss)
    expected = ref.tested_lean(ref.lean([3]), labels.tolist(), units.tolist(), loss)
    assert doubt.lean(Encoded(np.array([[UNKNOWN]]))) == close([expected])
    assert (expected < ref.lean([3])) == (n_labels == 60)


@pytest.mark.parametrize("units", [None, [k // 20 for k in range(1000)]], ids=["rows", "units"])
def test_a_peak_is_kept_and_a_wild_target_is_clipped(units, monkeypatch):
    monkeypatch.setattr(peaks, "N_TREES", 9)
    monkeypatch.setattr(peaks, "SHARE", 0.5)
    k = np.arange(1000)
    X, y = np.column_stack([k % 3, k % 250 == 9]).astype(float), np.where(k % 250 == 9, 90 + k // 100, k % 7)
    y[[20, 30]] = 5000, -5000
    problem, targets = problem_of(X, y, units=units)
    expected = ref.tamed_unless_explained(Table.of(X.tolist(), y.tolist()), 9, 500, problem.stream("peaks"), units)
    assert peaks.tamed_unless_explained(problem).y.tolist() == [expected[row] for row in targets.rows]
    assert [expected[row] for row in (20, 30)] == [12, -6]
    assert max(expected) > 90


@given(
    st.lists(st.tuples(st.integers(-6, 9), st.sampled_from([1, 1, 1, 2, 5, 30])), min_size=1),
    st.sampled_from([1, 4, 7, 12]),
)
def test_lattices_and_atoms(runs, denominator):
    y = sorted(Fraction(2 * value + 2, denominator) for value, count in runs for _ in range(count))
    lattice, step = find_lattice(np.array(y, float)), ref.lattice_step(y)
    assert (lattice and lattice.step / lattice.denominator) == (step and float(step))
    assert find_atoms(np.array(y, float)).tolist() == list(map(float, ref.atoms(y)))
