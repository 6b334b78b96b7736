"""New observations, and the next rows."""

import copy
import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from pyfast import AutoForestRegressor, ConformalRegressor, DataWarning, load, metrics
from support.saved_models import FOLDER, table

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")

SERIES, T = np.divmod(np.arange(8 * 90), 90)
X = pd.DataFrame({"shop": [f"s{k}" for k in SERIES], "date": pd.date_range("2024", periods=90)[T]})
Y = 100 + np.random.default_rng(0).standard_normal((8, 90)).cumsum(axis=1).ravel()


def auto(**options):
    return AutoForestRegressor(time_column="date", random_state=0, **{"horizon": 4} | options)


@pytest.fixture(scope="module")
def fitted():
    return auto().fit(X[T < 60], Y[T < 60])


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def told(model, rows, y=Y):
    return copy.deepcopy(model).update(X[rows], y[rows])


def next_week(model):
    return model.predict_interval(X[T > 84]).tolist()


def test_forecasts_go_on_from_the_new_rows(model):
    assert model.update(X[(T >= 60) & (T < 80)], Y[(T >= 60) & (T < 80)]) is model
    assert model.predict(X[T == 80]) == pytest.approx(Y[T == 79], abs=1)


def test_one_batch_is_its_days_in_any_order_and_through_a_file(model, tmp_path):
    expected = next_week(told(model, (T >= 60) & (T < 64)))
    for day in 60, 63, 61, 62:
        told(model, day == T).save(tmp_path / "model")
        model = load(tmp_path / "model")
    assert next_week(model) == expected


def test_a_row_since_the_fit_is_forecast_from_the_rows_before_it(model):
    before = told(model, (T >= 60) & (T < 70)).predict(X[T == 70])
    assert told(model, T >= 60).predict(X[T == 70]).tolist() == before.tolist()


def test_a_repeat_or_a_correction_takes_the_place_of_the_old_row(model):
    expected = next_week(told(model, T == 60))
    with pytest.warns(DataWarning, match="8 of the rows have the series and the time of another"):
        assert next_week(told(told(model, T == 60, Y + 3), T == 60)) == expected
    with pytest.warns(DataWarning, match="none is counted twice"):
        model.update(pd.concat([X[T == 60]] * 2), np.append(Y[T == 60] + 3, Y[T == 60]))
    assert next_week(model) == expected


@pytest.mark.parametrize("label", [str, int])
def test_a_new_series_is_followed_beside_a_column(label):
    random = np.random.default_rng(0)
    rows = X.assign(shop=[label(k) for k in 7 - SERIES], sale=random.random(len(T)) < 0.2)
    y = np.where(SERIES > 5, 5000, Y) * (1 + rows["sale"] * (SERIES < 6))
    old = (T < 60) & (SERIES < 6)
    model = auto().fit(rows[old], y[old])
    known = rows[(T == 70) & (SERIES < 6)]
    expected = model.predict(known)
    with warnings.catch_warnings(action="error"):
        model.update(rows[(SERIES > 5) & (T < 60)], y[(SERIES > 5) & (T < 60)])
        assert model.predict(rows[(SERIES > 5) & (T == 60)]) == pytest.approx(5000, rel=0.01)
    assert model.predict(known).tolist() == expected.tolist()
    assert set(model.make_future_dataframe()["shop"]) == set(rows["shop"])


def test_an_outcome_below_zero_lifts_the_floor(model):
    assert told(model, (T >= 60) & (T < 70), Y - 200).predict(X[T == 70]) == pytest.approx(Y[T == 69] - 200, abs=3)


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (X[T == 60], Y[:3], "y has 3"),
        (X[T == 60], [np.nan] * 8, "y"),
        (X[T == 60][["date"]], Y[:8], "missing: .'shop'"),
        (X[T == 60].assign(date=pd.NaT), Y[:8], "'date'.* missing"),
        (X[T == 60].assign(shop=None), Y[:8], "'shop'.* missing"),
        (X[T == 60].assign(shop=3), Y[:8], "'shop'.* category 3"),
        (X[T == 60].assign(shop="new", date=pd.Timestamp("2204")), Y[:8], "jumps .* to 2204"),
    ],
    ids=["lengths", "no outcome", "no column", "no time", "no series", "another label", "a mistyped year"],
)
def test_a_failed_update_names_its_cause_and_changes_nothing(model, rows, y, cause):
    before = model._fit
    with pytest.raises(ValueError, match=cause):
        model.update(rows, y)
    assert model._fit is before
    assert model.update(X[:0], [])._fit is before


def test_the_state_does_not_grow_with_the_history():
    model = AutoForestRegressor(time_column=0, horizon=2, random_state=0).fit(np.arange(60.0)[:, None], Y[:60])
    model.update(np.arange(60.0, 2060)[:, None], np.resize(Y, 2000))
    assert model.predict([[100]]) == pytest.approx(Y[39], abs=1)
    assert len(model.update([[2060]], [100])._fitted.state.recent) == 513


def test_a_long_gap_is_named(model):
    with pytest.warns(DataWarning, match="jumps 21 steps to 2024-03-21"):
        told(model, T == 80)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_models_with_no_state_say_why():
    rows, y, _ = table()
    old = load(FOLDER / "v2" / "auto-later.scorewood")
    for call in lambda: old.update(rows, y), old.make_future_dataframe, lambda: old.predict_total(rows):
        with pytest.raises(ValueError, match=r"earlier release.*fit it again"):
            call()
    with pytest.raises(ValueError, match="too little history"):
        auto().fit(X[:9], Y[:9]).update(X[9:12], Y[9:12])
    with pytest.raises(ValueError, match="time_column"):
        AutoForestRegressor().fit(X[:9], Y[:9]).make_future_dataframe()


# ---- Calibration ----

WRAPPED = {
    "bare": auto,
    "pipeline": lambda: Pipeline([("model", auto())]),
    "logarithm": lambda: TransformedTargetRegressor(auto(), func=np.log, inverse_func=np.exp),
}


@pytest.mark.parametrize("kind", [*WRAPPED, "prefit"])
def test_a_calibration_goes_on_from_its_latest_rows_and_from_its_updates(kind, fitted):
    if kind == "prefit":
        model = ConformalRegressor(fitted, prefit=True).fit(X[(T >= 60) & (T < 70)], Y[(T >= 60) & (T < 70)])
        assert fitted.make_future_dataframe()["date"].min() == X["date"][60]
    else:
        model = ConformalRegressor(WRAPPED[kind](), random_state=0).fit(X[T < 70], Y[T < 70])
    assert model.predict(X[T == 70]) == pytest.approx(Y[T == 69], abs=1)
    daily = copy.deepcopy(model)
    for day in range(70, 74):
        daily.update(X[day == T], Y[day == T])
    model.update(X[(T >= 70) & (T < 74)].sort_values(["date", "shop"]), Y.reshape(8, 90)[:, 70:74].T.ravel())
    assert model.predict(X[T == 74]) == pytest.approx(Y[T == 73], abs=1)
    assert model.predict_interval(X[T == 74]) == pytest.approx(daily.predict_interval(X[T == 74]))


def test_a_calibration_counts_a_repeated_row_once_and_moves_every_horizon():
    model = ConformalRegressor(auto(horizon=8), calibration="oob").fit(X[T < 70], Y[T < 70])
    assert model._fitted.horizons
    outlying = Y[T == 70] + 4 * (-1) ** np.arange(8)
    moved = model.update(X[T == 70], outlying).predict_interval(X[T == 78])
    assert (np.diff(moved) > 1.1 * np.diff(model.estimator_.predict_interval(X[T == 78]))).all()
    with pytest.warns(DataWarning, match="none is counted twice"):
        assert model.update(X[T == 70], outlying).predict_interval(X[T == 78]).tolist() == moved.tolist()


def test_a_jump_is_not_followed_twice():
    y = Y + 40 * (T >= 70)
    model = ConformalRegressor(auto(), random_state=0).fit(X[T < 70], y[T < 70])
    model.update(X[(T >= 70) & (T < 74)], y[(T >= 70) & (T < 74)])
    intervals = model.predict_interval(X[T == 74])
    assert intervals.mean(axis=1) == pytest.approx(y[T == 73], abs=5)
    assert metrics.coverage(y[T == 74], intervals) > 0.7


# ---- The next rows ----

TIMES = {
    "month ends": lambda n: pd.date_range("2019-02-28", periods=n, freq="ME"),
    "the 30th": lambda n: pd.DatetimeIndex([pd.Timestamp("2019-10-30") + pd.DateOffset(months=k) for k in range(n)]),
    "last business days": lambda n: pd.date_range("2019", periods=n, freq="BME"),
    "first business days": lambda n: pd.date_range("2019", periods=n, freq="BMS"),
    "quarters": lambda n: pd.date_range("2001", periods=n, freq="QS"),
    "business days": lambda n: pd.date_range("2024-01-03 16:00", periods=n, freq="B"),
    "days in a zone": lambda n: pd.date_range("2024-02-28", periods=n, tz="Europe/Oslo"),
    "hours in a zone": lambda n: pd.date_range("2024-10-25 19:00", periods=n, freq="h", tz="Europe/Oslo"),
    "periods": lambda n: pd.period_range("2019-01", periods=n, freq="M"),
    "weeks": lambda n: pd.period_range("2019-01", periods=n, freq="W"),
    "dates": lambda n: [datetime.date(2024, 1, 1) + datetime.timedelta(7 * k) for k in range(n)],
    "durations": lambda n: pd.timedelta_range("0s", periods=n, freq="15min"),
    "years": lambda n: 1900 + 5 * np.arange(n),
    "fractions": lambda n: np.arange(n) / 4,
}


@pytest.mark.parametrize("kind", TIMES)
def test_the_next_rows_keep_the_calendar(kind):
    rows = pd.DataFrame({"date": TIMES[kind](42)})
    found = auto().fit(rows[:29], Y[:29]).make_future_dataframe(13)
    assert found["date"].tolist() == rows["date"][29:].tolist()
    assert type(found["date"].dtype) is type(rows["date"].dtype)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, lambda frame: frame.to_dict("list")], ids=["polars", "arrow", "dict"]
)
def test_the_next_rows_come_in_the_users_kind_of_table_from_each_series_end(convert):
    rows = X.assign(date=X["date"].dt.tz_localize("Asia/Tokyo"))[SERIES < 2]
    ahead = (T - 20 - 5 * SERIES)[SERIES < 2]
    model = auto(horizon=pd.Timedelta(days=3)).fit(
        given := convert(rows[ahead < 0].reset_index(drop=True)), Y[:180][ahead < 0]
    )
    found = model.make_future_dataframe(include_ended=True)
    assert type(found) is type(given)
    frame = pd.DataFrame(found) if isinstance(found, dict) else found.to_pandas()
    assert frame.to_numpy().tolist() == rows[(ahead >= 0) & (ahead < 3)].to_numpy().tolist()
    assert len(model.predict(found)) == 6


def test_uneven_times_are_named():
    model = auto().fit(pd.DataFrame({"date": pd.date_range("2020", periods=30, freq="SMS")}), Y[:30])
    with pytest.warns(DataWarning, match="uneven steps"):
        model.make_future_dataframe()


def test_a_column_that_the_next_rows_lack_is_named_or_is_a_gap():
    rows = np.column_stack([Y[:30] % 1, np.arange(30)])
    model = auto().fit(pd.DataFrame(rows, columns=["price", "date"]), Y[:30])
    with pytest.raises(ValueError, match=r"missing: .'price'"):
        model.predict(model.make_future_dataframe())
    found = AutoForestRegressor(time_column=1).fit(rows, Y[:30]).make_future_dataframe(2)
    np.testing.assert_equal(found, [[np.nan, 30], [np.nan, 31]])
