"""Joint draws and totals. Each right value is that of the process that made the rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
    assert totals.mean() == pytest.approx([means[15:].sum(), means[:10].sum(), means[10:15].sum()], rel=1e-9)
    assert walks.predict_total(rows[:0]).mean().tolist() == [0]
    with pytest.raises(ValueError, match="groups has 2 values"):
        walks.predict_total(rows, ["a", "b"])
    with pytest.raises(ValueError, match="size"):
        walks.sample_jointly(rows, 0)


def test_draws_are_the_same_on_any_threads(walks):
    rows = X[T >= 120]
    expected = walks.sample_jointly(rows, 6000, random_state=0)
    assert np.array_equal(walks.set_params(n_jobs=2).sample_jointly(rows, 6000, random_state=0), expected)


@pytest.mark.slow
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


# ---- Any grouping ----


def weekly(values, horizon):
    series, week = np.divmod(np.arange(values.size), values.shape[1])
    rows = pd.DataFrame({"region": series // 8, "shop": series, "week": week})[~np.isnan(values.ravel())]
    model = AutoForestRegressor(time_column="week", unit_column="shop", horizon=horizon, random_state=0)
    return model.fit(rows, values[~np.isnan(values)]), model.make_future_dataframe()


def test_each_level_of_a_hierarchy_has_its_own_spread_and_the_means_add_up():
    random = np.random.default_rng(0)
    model, future = weekly(50 + random.standard_normal((9, 90)).repeat(8, axis=0) + random.standard_normal((72, 90)), 2)
    regions, whole = (model.predict_total(future, groups) for groups in (["region", "week"], "week"))
    assert regions.std().mean() == pytest.approx(np.sqrt(64 + 8), rel=0.15)
    assert whole.std().mean() == pytest.approx(np.sqrt(9 * 72), rel=0.25)
    assert regions.mean().reshape(9, 2).sum(axis=0) == pytest.approx(whole.mean(), rel=1e-9)


def test_demand_that_moves_between_series_cancels():
    random = np.random.default_rng(0)
    model, future = weekly(200 + np.outer([1, -1], random.normal(0, 20, 300)) + random.normal(0, 3, (2, 300)), 3)
    assert model.predict_total(future, "week").std().mean() < 10  # it is 4.2, and 29 for independent rows


def test_walks_and_steady_series_each_add_up_in_their_own_way():
    noise = np.random.default_rng(0).standard_normal((48, 120))
    model, future = weekly(100 + np.vstack([noise[:16].cumsum(axis=1), 3 * noise[16:]]), 12)
    of_walks, of_steady = np.split(model.predict_total(future, "shop").std(), [16])
    assert [of_walks.mean(), of_steady.mean()] == pytest.approx([np.sqrt(650), np.sqrt(108)], rel=0.3)


def test_young_series_share_the_shocks_of_the_old():
    random = np.random.default_rng(0)
    values = 50 + random.standard_normal(150) + random.normal(0, 0.5, (16, 150))
    values[8:, :-15] = np.nan
    model, future = weekly(values, 1)
    assert model.predict_total(future).std() > 0.8 * model.predict_distribution(future).std().sum()  # 0.9 is right


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
def test_each_of_many_categories_has_its_own_error_and_so_has_each_unseen_one():
    random = np.random.default_rng(0)
    effects, kinds = random.standard_normal(400), np.arange(200).repeat(6)
    rows = pd.DataFrame({"kind": [f"k{k:03}" for k in range(400)]})
    model = AutoForestRegressor(random_state=0).fit(rows.iloc[kinds], random.normal(effects[kinds]))
    new = rows.loc[rows.index.repeat(40)]
    is_covered = (np.diff(model.predict_total(new, "kind").interval(0.9) > 40 * effects[:, None]))[:, 0]
    assert min(is_covered[:200].mean(), is_covered[200:].mean()) > 0.82
    assert model.predict_total(new[8000:]).std() < 4 * 40 * np.sqrt(200)  # they would give 8,000 as one category


@pytest.fixture(scope="module")
def policies():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.integers(20, 30, 4000), "years": random.choice([1e-4, 0.5, 1], 4000)})
    y = random.binomial(1, rows["years"] / 8) * random.lognormal(6, 1.3, 4000)
    return AutoForestRegressor(exposure_column="years", random_state=0).fit(rows, y), rows[:600]


def test_the_mean_of_a_small_group_of_policies_is_the_sum_of_theirs(policies):
    model, rows = policies
    groups = np.arange(600) ** 2 // 1200  # of every size from one up
    totals = model.predict_total(rows, groups)
    assert totals.mean() == pytest.approx(pd.Series(model.predict(rows)).groupby(groups).sum().to_numpy(), rel=1e-9)
    assert totals[-1].ppf(0.99999) == model.predict_quantiles(rows[-1:], [0.99999])
    assert (totals.ppf(0.01) == 0).all()


def test_no_result_depends_on_the_order_of_the_rows(policies, walks):
    for model, rows, groups in (*policies, "age"), (walks, X[(T >= 120) | (T == 5)], "shop"):
        shuffled = rows.sample(frac=1, random_state=0)
        one, other = (model.predict_total(each, groups).ppf([0.5, 0.995, 0.999, 0.9999]) for each in (rows, shuffled))
        assert np.array_equal(one, other)
        assert (np.diff(one) > 0).all()
    draws = pd.DataFrame(walks.sample_jointly(shuffled, 3, 0), shuffled.index)
    assert np.array_equal(draws.loc[rows.index], walks.sample_jointly(rows, 3, 0))


# ---- Tables of forecasts ----


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda rows: rows.to_dict("list")]
)
def test_forecasts_and_totals_come_back_in_the_users_kind_of_table(walks, convert):
    rows = X[(T >= 128) & (SERIES < 2)][::-1].reset_index(drop=True)
    forecast = pickle.loads(pickle.dumps(walks.predict_distribution(given := convert(rows))))
    totals = walks.predict_total(convert(rows.assign(manager=["b", None, "a", "a"])), ["manager", "week"])
    tables = (2 * forecast)[1:].to_frame([0.9, 0.1]), totals.to_frame()
    assert {*map(type, tables)} == {type(given)}
    own, summed = (each.to_pandas() if hasattr(each, "to_pandas") else pd.DataFrame(each) for each in tables)
    assert list(own) == ["shop", "week", "mean", "0.9", "0.1"]
    assert own[["shop", "week"]].to_numpy().tolist() == rows[1:].to_numpy().tolist()
    assert own[["0.9", "0.1"]].to_numpy().tolist() == (2 * forecast.ppf([0.9, 0.1])[1:]).tolist()
    assert summed[["manager", "week"]].fillna("-").to_numpy().tolist() == [
        ["a", 128],
        ["a", 129],
        ["b", 129],
        ["-", 128],
    ]
    assert summed["mean"].to_numpy() == pytest.approx(forecast.mean()[[3, 2, 0, 1]])


@pytest.mark.parametrize("managers", [["a", np.nan], [7, "a"], [2**53 + 1, np.nan]])
def test_keys_given_as_lists_keep_their_values(walks, managers):
    rows = X[(T == 128) & (SERIES < 2)].to_dict("list") | {"manager": managers}
    np.testing.assert_equal(walks.predict_total(rows, "manager").to_frame()["manager"].tolist(), managers)


def test_pandas_keeps_its_index_and_a_group_its_name(walks):
    rows = X[T == 125].set_axis([7] * 20)
    assert walks.predict_distribution(rows).to_frame().index.equals(rows.index)
    quarters = pd.Series(pd.PeriodIndex(["2020Q2", "2020Q1"] * 10, freq="Q"), rows.index, name="quarter")
    assert walks.predict_total(rows, quarters).to_frame()["quarter"].tolist() == sorted(set(quarters))
    assert list(walks.predict_total(rows).to_frame([0.5])) == ["mean", "0.5"]
    assert walks.predict_total(rows, [2, 1] * 10).to_frame()["group"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="groups names 'shops'"):
        walks.predict_total(rows, ["week", "shops"])
    with pytest.raises(ValueError, match="a key is named 'mean'"):
        walks.predict_total(rows, quarters.rename("mean")).to_frame()
