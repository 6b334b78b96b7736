"""Boosting, chaining, centring and blending. Residuals are not whole numbers, so the data has no near ties."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyref.auto as ref
from pyfast import DistributionTreeRegressor, Forecast
from pyfast._base.workers import Workers
from pyfast._data.schema import Encoded
from pyfast._data.table import Table, Targets
from pyfast._forecasts.blends import Anchored, Average, Shifted
from pyfast._recipe import members, tree_centres
from pyfast._recipe.tree_centres import Centre, Schedule
from pyfast._trees.forest import Job
from pyfast._trees.grow import Options
from pyfast._trees.losses import Loss
from pyref import Distribution, rng
from pyref.forecast import quantile_average
from pyref.ranks import weighted
from pyref.table import Table as RefTable
from support import strategies as s
from support.twins import assert_same_forecasts, close, ref_options

N, SEED = 24, 7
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


def job_of(data, options):
    targets = Targets.of(*data[1:])
    table = options.prepare(Table.of(Encoded(data[0]), np.zeros(2, np.uint32), targets.rows), Workers())
    return Job(table, targets.y, targets.w, options, SEED, 14), targets.rows


def ref_table(data):
    return RefTable.of(*(None if part is None else part.tolist() for part in data))


def assert_same_centre(found, rows, expected):
    terms, held_out = found
    assert 0 < len(terms) == len(expected.terms)
    assert held_out == close([expected.held_out[row] for row in rows])
    assert Centre.of(0.0, terms, held_out).predict(Encoded(NEW_ROWS)) == close(list(map(expected.predict, NEW_ROWS)))


def test_chained_forests(data):
    expected = ref.chain_forests(ref_table(data), settings(splitter="random", min_samples_leaf=2)[1], 6, 14, 4, SEED)
    for algorithm in s.ALGORITHMS:
        job, rows = job_of(data, settings(algorithm, splitter="random", min_samples_leaf=2)[0])
        with Workers() as workers:
            assert_same_centre(tree_centres.chain_forests(job, 6, 4, workers), rows, expected)


@pytest.mark.parametrize(("rate", "rounds"), [(0.25, 10), (1.0, 40)], ids=["to the limit", "stopping early"])
def test_boosting(data, rate, rounds):
    def rotation(algorithm):
        pairs = (settings(algorithm, splitter=name, max_leaf_nodes=3) for name in ("random", "best"))
        return zip(*pairs, strict=True)

    expected = ref.boost(ref_table(data), [*rotation("auto")][1], Fraction(rate), 14, 3, rounds, 5, SEED)
    for algorithm in s.ALGORITHMS:
        fast = next(rotation(algorithm))
        job, rows = job_of(data, fast[1])
        with Workers() as workers:
            assert_same_centre(tree_centres.boost(job, Schedule(fast, rate, 3, rounds, 5), workers), rows, expected)


def test_a_forest_around_a_centre(data):
    X, y, w = data
    with Workers() as workers:
        cook = members.Cook(Encoded(X), np.zeros(2, np.uint32), y, w, SEED, workers)
        a, b = cook.boosted(), cook.chained()
        member = cook.around("combined", 4, a, b, n_trees=5)
    options = ref_options({"leave_one_out": True, "max_features": 2, "min_samples_leaf": 2})
    held_out = list(map(Fraction, (a.held_out + b.held_out) / 2))
    forest = ref.forest_around(ref_table(data), held_out, options, 5, cook.n // 2, rng.word(SEED, 4))
    shifts = (a.predict(Encoded(NEW_ROWS)) + b.predict(Encoded(NEW_ROWS))) / 2
    expected = [ref.shifted(forest.forecast([*row, by]), by, -1, 2) for row, by in zip(NEW_ROWS, shifts, strict=True)]
    assert_same_forecasts(Forecast(member.forecast(Encoded(NEW_ROWS), (-1, 2), {})), expected, at=[-1, 0.3])


@given(
    st.lists(st.lists(s.small, min_size=1, max_size=7), min_size=3, max_size=3),
    s.exactly(2, st.integers(1, 7)),
    s.small,
)
def test_shifting_averaging_and_keeping_zero(samples, weights, by):
    trees = [DistributionTreeRegressor().fit([[0]] * len(y), y) for y in samples]
    a, b, guide = (tree.predict_distribution([[0]])._distributions for tree in trees)
    found = Average((Shifted(a, np.array([by / 2]), -3, 4), b), np.array(weights, float))
    ref_a, ref_b, ref_guide = (Distribution(weighted(y)) for y in samples)
    expected = quantile_average([ref.shifted(ref_a, by / 2, -3, 4), ref_b], weights)
    assert_same_forecasts(Forecast(found)[[0, 0]], [expected] * 2, at=[0.123])
    anchored = Forecast(Anchored(found, guide, np.zeros(1)))
    assert_same_forecasts(anchored[[0, 0]], [ref.keeping_zero(expected, ref_guide)] * 2, at=[0.123])


@given(s.seeds, st.booleans())
@s.examples(0.1)
def test_blend_weights(seed, weighted):
    random = np.random.default_rng(seed)
    quantiles, y = np.sort(random.integers(-9, 9, (3, 4, 19))).astype(float), random.integers(-5, 5, 4).astype(float)
    w = random.integers(1, 4, 4).tolist() if weighted else None
    expected = ref.blend_counts(quantiles.astype(int).tolist(), y.tolist(), w, members.BLEND_STEPS)
    assert members.blend_counts(list(quantiles), y, w).tolist() == expected
