"""A forest's trees share C's working memory, which goes when the fit ends."""

import weakref

import numpy as np
import pytest

from pyfast import DistributionForestRegressor
from pyfast._base.native import ffi
from pyfast._trees import workspaces


def test_a_workspace_serves_one_growth_at_a_time_and_then_the_next():
    with workspaces.reused():
        with workspaces.borrowed() as first, workspaces.borrowed() as second:
            assert first != second
        with workspaces.borrowed() as third:
            assert third in (first, second)
    with workspaces.borrowed() as outside:
        assert outside == ffi.NULL


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_fit_has_a_workspace_for_each_thread_and_keeps_none(n_jobs, monkeypatch):
    made = []

    def noted(ctype):
        workspace = ffi.new(ctype + " *")
        made.append(weakref.ref(workspace))
        return workspace

    monkeypatch.setattr(workspaces, "struct", noted)
    X = np.random.default_rng(0).random((20_000, 5))
    forest = DistributionForestRegressor(6, max_depth=2, n_jobs=n_jobs).fit(X, X[:, 0])
    assert np.isfinite(forest.predict(X[:1])).all()
    assert 1 <= len(made) <= n_jobs
    assert not any(workspace() for workspace in made)
