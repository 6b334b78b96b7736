"""C's blend against the layers that define it, which the whole fits hold to pyref; and a row alone against a batch."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyfast import AutoForestRegressor
from pyfast._auto.adjust.recalibration import Recalibration
from pyfast._auto.adjust.small_sample import SmallSample
from pyfast._auto.adjust.support import Support
from pyfast._auto.adjust.tails import Tails
from pyfast._auto.learners.scale import Scale
from pyfast._auto.tabular.blend import Blended
from pyfast._encoding.schema import Encoded
from pyfast._forecasts.distributions import Atoms
from pyfast._forecasts.far_tails import Tail
from pyfast._forecasts.maps import Lattice
from support import strategies as s
from support.data import numbers

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
X, NOISE = numbers(430, 4)
X[::9, 1] = np.nan
TARGETS = {
    "a trend": 9 * X[:, 0] + 5 * X[:, 2] + NOISE,
    "weighted steps": 9 * (X[:, 0] > 0.5) * (X[:, 3] > 0.3) + X[:, 2] * NOISE,
    "few whole values": np.round(6 * X[:, 0] + NOISE),
}


@cache
def fitted(target):
    w = np.random.default_rng(0).uniform(0.5, 2, 400) if "weighted" in target else None
    return AutoForestRegressor(random_state=0).fit(X[:400], TARGETS[target][:400], w)


def tail_by_lot(random):
    chances, (light, heavy) = 0.05 * 0.5 ** np.arange(5), random.exponential(size=(2, 5)).cumsum(axis=1)
    light[0] = heavy[0] = 0
    edge, middle = random.choice([0, 0.4]), random.choice([None, 1.0])
    return Tail(chances, light, 0.02, random.random(), middle, 0.1, 9, edge, heavy[: 5 if edge else 0])


def support_by_lot(random):
    lattice = random.choice([None, Lattice(1.0, 3.0, 10.0)])
    masses = random.choice([1.0, 4.0, 7.0], random.integers(3), replace=False)
    return Support(random.choice([-np.inf, 1.0]), random.choice([np.inf, 13.0]), lattice, masses)


@given(st.sampled_from([*TARGETS]), s.seeds, st.sampled_from([1, 30]))
def test_any_weights_and_adjustments(target, seed, n):
    random, fit = np.random.default_rng(seed), fitted(target)._fitted
    adjustments = [
        SmallSample(Scale(np.array([0.0, 9]), random.uniform(0.1, 1, 2)), np.sort(random.normal(size=7))),
        support_by_lot(random),
        Recalibration(0.02),
        Tails(random.choice([Tail.none(), tail_by_lot(random)]), tail_by_lot(random), support_by_lot(random)),
    ]
    weights = random.permutation([1, *random.choice([0, 0.3, 2], len(fit.members) - 1)]).astype(float)
    fit = replace(fit, weights=weights, adjustments=tuple(own for own in adjustments if random.random() < 0.7))
    rows = Encoded(np.vstack([X[400 : 400 + n], X[400 : 399 + n]]))  # with repeats, which are recalled
    found, expected = fit.distributions(rows), fit.layers(rows)
    assert type(found) is Blended
    own_levels = np.sort(random.uniform(0.001, 1, (len(found), 4)) ** 3)  # none is 0 within the ranks' tolerance
    for levels in [[0.1, 0.5, 0.5]], [[0, 0.001, 0.02, 0.05, 0.25, 0.95, 0.97, 1]], own_levels:
        assert_array_equal(found.ppf(np.array(levels)), expected.ppf(np.array(levels)))
    assert_allclose(found.mean(), expected.summarise(Atoms.mean), rtol=0, atol=1e-11)
    assert_array_equal(found.take(slice(1)).crps(np.ones(1)), expected.take(slice(1)).crps(np.ones(1)))


@pytest.mark.parametrize("target", TARGETS)
def test_a_row_alone_has_the_forecast_that_it_has_in_a_batch_and_in_a_pickle(target):
    model, rows = fitted(target), X[400:].copy()
    rows[0, 0], rows[1], rows[2] = np.nan, 1e6, -1e6
    assert model._fitted.adjustments[0].are_unfamiliar(Encoded(rows))[:3].all()
    forecast = model.predict_distribution(rows)
    for levels in [0.5, 0.3], [0.001, 0.5], [0, 1]:
        assert_array_equal(
            np.vstack([model.predict_quantiles(row[None], levels) for row in rows]), forecast.ppf(levels)
        )
    assert_array_equal(np.hstack([model.predict(row[None]) for row in rows]), forecast.mean())
    assert_allclose(pickle.loads(pickle.dumps(forecast)).mean(), forecast.mean(), rtol=0, atol=1e-11)
