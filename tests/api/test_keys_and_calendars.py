"""Which rows are one series, and which times come next."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

from pyfast import DataWarning, plot
from support.series import auto, panel

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")


def levels_of(series):
    return np.random.default_rng(0).normal(100 * (1 + series), 2)


def words(model):
    return " ".join(model.summary().split())


# ---- Keys ----


def test_stores_that_share_a_city_stay_apart():
    X, series, _ = panel(24, 20)
    X["city"] = [f"city {min(k, 22)}" for k in series]
    assert "24 series of 'item'" in words(auto().fit(X[["date", "city", "item"]], levels_of(series)))


def test_a_price_that_parts_the_rows_too_is_no_key():
    X, series, t = panel(6, 40)
    X = X[["date"]].assign(price=10 * series + t // 10, item=series)
    assert "6 series of 'item'" in words(auto().fit(X, levels_of(series)))


def test_the_key_is_found_where_rows_share_times():
    X, series, _ = panel(5, 30)
    rows = X.index.repeat(3)
    model = auto().fit(X.loc[rows], levels_of(series[rows]))
    assert model.predict(model.make_future_dataframe(1)) == pytest.approx([100, 200, 300, 400, 500], abs=3)


@pytest.mark.parametrize("spell", [str.upper, " {} ".format], ids=["capitals", "spaces"])
def test_another_spelling_is_the_same_series_in_a_fit_and_in_an_update(spell):
    X, series, t = panel(4, 40)
    y = levels_of(series)
    typed = X.assign(item=X["item"].where((t != 12) & (t < 35), X["item"].map(spell)))
    clean, messy = (auto().fit(each[t < 35], y[t < 35]).update(each[t >= 35], y[t >= 35]) for each in (X, typed))
    pd.testing.assert_frame_equal(future := messy.make_future_dataframe(2), clean.make_future_dataframe(2))
    assert messy.predict(future).tolist() == clean.predict(future).tolist()


# ---- Calendars ----


def next_times(times, count):
    X = pd.DataFrame({"date": times})
    return auto().fit(X, levels_of(np.zeros(len(X)))).make_future_dataframe(count)["date"].tolist()


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-03-01", periods=40, tz="Europe/Oslo"),
        pd.date_range("2021-03-01", periods=40, tz="Europe/Oslo").tz_convert("UTC"),
        pd.date_range("2018-09-29", periods=40).tz_localize("America/Sao_Paulo", nonexistent="shift_forward"),
        pd.date_range("2018", periods=40, freq="MS").strftime("%Y%m").astype(int),
        pd.date_range("2020-11-25", periods=40).strftime("%Y%m%d").astype(int),
        pd.date_range("2020-11-25", periods=40).strftime("%Y%m%d"),
        pd.date_range("2020-04-20", periods=40, freq="W-MON").strftime("%G%V").astype(int),
        [10 * (2011 + k // 4) + k % 4 + 1 for k in range(40)],
    ],
    ids=["the clocks change", "in UTC", "no midnight", "months", "days", "days as text", "weeks", "quarters"],
)
def test_the_next_times_are_the_calendars(times):
    assert next_times(times[:34], 6) == list(times[34:])


@pytest.mark.parametrize("moved", [10, 33])
def test_a_holiday_does_not_move_the_weekday(moved):
    mondays = pd.date_range("2021-01-04", periods=40, freq="7D")
    assert next_times((mondays + pd.to_timedelta(1 * (np.arange(40) == moved), "D"))[:34], 6) == list(mondays[34:])


def test_months_that_were_read_as_days_of_january_are_refused():
    texts = pd.date_range("2019", periods=36, freq="MS").strftime("%d/%m/%Y")
    with pytest.raises(ValueError, match=r"'date'.*swapped"):
        next_times(pd.to_datetime(texts, format="%m/%d/%Y"), 1)


def test_a_horizon_in_months_and_a_fan_chart_of_periods():
    X = pd.DataFrame({"date": pd.period_range("2019-01", periods=40, freq="M")})
    model = auto(horizon=np.timedelta64(6, "M")).fit(X, levels_of(np.zeros(40)))
    future = model.make_future_dataframe()
    assert future["date"].tolist() == list(pd.period_range("2022-05", periods=6, freq="M"))
    axes = plot.fan_chart(model.predict_distribution(future), x=future["date"])
    assert len(axes.lines[0].get_xdata()) == 6
    plt.close(axes.figure)


# ---- The next rows ----


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_the_next_rows_have_the_keys_and_attributes_in_their_own_types(library):
    X, series, _ = panel(4, 30)
    X = X.assign(item=2**60 + series, floor=(series // 2).astype("int16"), kind=pd.Categorical(series % 2 * 1))
    X["kind"] = X["kind"].cat.rename_categories(["food", "drink"])
    given = X if library is pd else pl.from_pandas(X).with_columns(pl.col("date").dt.date())
    model = auto(unit_column="item").fit(given, levels_of(series))
    future = model.make_future_dataframe(1)
    assert [*map(str, future.dtypes)] == [*map(str, given.dtypes)]
    assert future["item"].to_list() == [2**60 + k for k in range(4)]
    assert future["kind"].to_list() == ["food", "drink"] * 2
    assert model.predict(future) == pytest.approx([100, 200, 300, 400], abs=4)


def test_a_delisted_item_gets_no_rows_in_the_past():
    X, series, t = panel(3, 40)
    is_listed = (series > 0) | (t < 20)
    model = auto().fit(X[is_listed], levels_of(series)[is_listed])
    with pytest.warns(DataWarning, match="1 of the 3 series ended"):
        assert set(model.make_future_dataframe(5)["item"]) == {"s1", "s2"}
    assert len(model.make_future_dataframe(5, include_ended=True)) == 15


@pytest.mark.parametrize("start", ["2021-03-07", "2021-10-31"])
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_each_hour_around_a_change_of_the_clocks_is_one_key(start, library):
    X = pd.DataFrame({"date": pd.date_range(start, periods=200, freq="h", tz="America/New_York")})
    X = X if library is pd else pl.from_pandas(X)
    y = levels_of(np.zeros(200))
    model = auto(horizon=48).fit(X[:150], y[:150])
    for forecast in model.predict_distribution(X[150:]), model.predict_total(X[150:], "date"):
        found, expected = (each["date"].to_list() for each in (forecast.to_frame(), X[150:]))
        assert [*map(str, found)] == [*map(str, expected)]
    assert auto(horizon=48, absent_rows="zero").fit(X, y)._fitted.state.recent.y.min() > 90
