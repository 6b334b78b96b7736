"""Trees that were made small to store."""

import pickle

import numpy as np
import pytest

from pyfast._base.workers import Workers
from pyfast._encoding.schema import Encoded
from pyfast._trees.compact import Cells, compacted
from support.data import forest


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_no_training_row_moves_however_close_the_values(splitter):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=300), 1e9 + random.integers(0, 50, 300), -1 - random.random(300) / 1e7])
    x[::9, 0] = np.nan
    ensemble = forest(min_samples_leaf=1, splitter=splitter).fit(x, random.random(300))._fitted.ensemble
    small = pickle.loads(pickle.dumps(compacted(ensemble, Cells(x.T.copy()), Workers(1))))
    assert np.array_equal(small.apply(Encoded(x)), ensemble.apply(Encoded(x)))
    assert np.array_equal(small.out_of_bag(), ensemble.out_of_bag())
    before, after = (np.concatenate([tree.partition.nodes for tree in own.trees]) for own in (ensemble, small))
    assert (after["threshold"] >= before["threshold"]).all()
    assert after["threshold"] == pytest.approx(before["threshold"], rel=1e-6)
    is_spread = (before["threshold"] < 9) & (before["test"] % 4 == 0)
    assert (after["threshold"][is_spread].view(np.int64) % 2**32 == 0).mean() > 0.9
