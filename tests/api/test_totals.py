"""Joint draws and totals. Each right value is that of the process that made the rows."""

import numpy as np
import pandas as pd
import pytest

from pyfast import AutoForestRegressor, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")

SERIES, T = np.divmod(np.arange(20 * 130), 130)
X = pd.DataFrame({"shop": [f"s{k:02}" for k in SERIES], "week": T})


def later(y):
    return AutoForestRegressor(time_column="week", horizon=10, random_state=0).fit(X[T < 120], y[T < 120])


@pytest.fixture(scope="module")
def walks():
    """Their steps have a variance of 1, of which a third is common."""
    random = np.random.default_rng(0)
    steps = np.sqrt(2 / 3) * random.standard_normal((20, 130)) + np.sqrt(1 / 3) * random.standard_normal(130)
    return later(100 + steps.cumsum(axis=1).ravel())


def test_the_errors_of_walks_add_up_over_time_and_over_series(walks):
    new = X[T >= 120]
    assert walks.predict_total(new, new["shop"]).std().mean() == pytest.approx(np.sqrt(385), rel=0.25)
    assert walks.predict_total(X[T == 120]).std() == pytest.approx([np.sqrt(400 / 3 + 40 / 3)], rel=0.3)


def test_noise_mostly_cancels():
    model = later(np.random.default_rng(0).normal(100, 1, len(T)))
    new = X[T >= 120]
    assert model.predict_total(new, new["shop"]).std().mean() == pytest.approx(np.sqrt(10), rel=0.3)


def test_each_row_keeps_its_forecast_whatever_its_kind(walks):
    rows = pd.concat([X[T == 5][:2], X[T > 127][:4], X[-1:].assign(shop="new")])
    with pytest.warns(DataWarning, match="no history"):
        draws = walks.sample_jointly(rows, 4000, random_state=1)
    with pytest.warns(DataWarning):
        ends = walks.predict_interval(rows, 0.8)
    assert ((ends[:, :1] <= draws) & (draws <= ends[:, 1:])).mean(axis=1) == pytest.approx(0.8, abs=0.03)


def test_groups_are_sorted_and_the_means_add_up(walks):
    rows = X[(T >= 120) & (SERIES < 3)]
    totals = walks.predict_total(rows, ["b"] * 10 + [None] * 5 + ["a"] * 15)
    means = walks.predict(rows)
    assert totals.mean() == pytest.approx([means[15:].sum(), means[:10].sum(), means[10:15].sum()], rel=0.002)
    assert walks.predict_total(rows[:0]).mean().tolist() == [0]
    with pytest.raises(ValueError, match="groups has 2 values"):
        walks.predict_total(rows, ["a", "b"])
    with pytest.raises(ValueError, match="size"):
        walks.sample_jointly(rows, 0)


def test_draws_are_the_same_on_any_threads(walks):
    rows = X[T >= 120]
    expected = walks.sample_jointly(rows, 6000, random_state=0)
    assert np.array_equal(walks.set_params(n_jobs=2).sample_jointly(rows, 6000, random_state=0), expected)


def test_a_large_total_allows_for_the_error_of_the_fit():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.random(3200), "kind": [*"abcd"] * 800})
    model = AutoForestRegressor(random_state=0).fit(rows[:200], rows["x"][:200] + random.standard_normal(200))
    by_kind = model.predict_total(rows[200:], rows["kind"][200:])
    assert by_kind.std() == pytest.approx(np.sqrt(750 + 750**2 / 50), rel=0.3)
    assert model.predict_total(rows[200:]).std() == pytest.approx([np.sqrt(3000 + 3000**2 / 200)], rel=0.3)


def test_a_units_rows_move_together():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"site": np.arange(600) // 6, "dose": random.random(600)})
    y = random.standard_normal(100).repeat(6) + random.standard_normal(600)
    model = AutoForestRegressor(unit_column="site", random_state=0).fit(rows, y)
    new = rows[:60].assign(site=rows["site"] + 1000)
    assert model.predict_total(new, new["site"]).std().mean() == pytest.approx(np.sqrt(36 + 6), rel=0.2)
    with pytest.warns(DataWarning, match="lacks unit_column"):
        model.predict_total(new[["dose"]])
