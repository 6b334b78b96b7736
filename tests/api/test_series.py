"""Series as people have them. Each right value is that of the process that made the rows."""

import datetime

import numpy as np
import pandas as pd
import pytest

from pyfast import AutoForestRegressor, ConformalRegressor, metrics
from support.data import forest
from support.series import auto, forecast, median, panel

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")


@pytest.fixture
def random():
    return np.random.default_rng(0)


# ---- Each series is its own ----


def test_each_series_keeps_its_season_and_its_size_beside_one_with_a_zero(random):
    X, series, t = panel(12, 60, "MS")
    truth = 10.0 ** (series / 2) * random.lognormal(0, 0.3, (12, 12))[series, t % 12] * 1.01**t
    y = truth * random.lognormal(0, 0.03, len(t))
    y[3] = 0
    errors = np.abs(median(forecast(X, y, t < 54, horizon=6)) / truth[t >= 54] - 1)
    assert errors.reshape(12, 6)[1:].mean(axis=1).max() < 0.05


def test_each_series_goes_on_from_its_own_end(random):
    X, series, t = panel(4, 60, "W")
    y = 100 + 3 * t + random.standard_normal(len(t))
    past = t < 30 + 8 * series
    assert median(forecast(X, y, past)) == pytest.approx(y[~past], abs=8)


@pytest.mark.parametrize("values", [[7.5], [7.5] * 30, [0] * 30, [-40.0, -41] * 15], ids=["one", "flat", "0", "minus"])
def test_an_odd_series_among_ordinary_ones(values, random):
    X, series, t = panel(6, 31, "MS")
    y = random.normal(100, 5, len(t))
    y[30 - len(values) : 30] = values
    past = (t < 30) & ((series > 0) | (t >= 30 - len(values)))
    found = auto(horizon=3).fit(X[past], y[past]).predict_quantiles(X[t == 30], [0.05, 0.5, 0.95])
    assert found[0] == pytest.approx(values[0], abs=5 if len(values) > 1 else 15)
    assert found[0, 1] == pytest.approx(values[0], abs=1)
    assert found[1:, 1] == pytest.approx(100, abs=5)


@pytest.mark.parametrize("value", [0, 3.5])
def test_a_constant_table_forecasts_its_constant(value):
    X, _, t = panel(2, 30)
    assert (forecast(X, np.full(60, value), t < 25).ppf([0.01, 0.99]) == value).all()


def test_the_forecast_scales_with_the_target_and_ignores_the_order_of_rows(random):
    X, series, t = panel(15, 24, "QS")
    y = (1 + series) * (20 + t + 5 * (t % 4)) * random.lognormal(0, 0.05, len(t))
    order = random.permutation(np.flatnonzero(t < 20))
    shuffled = auto(horizon=4).fit(X.iloc[order], 1e6 * y[order]).predict_interval(X[t >= 20])
    assert shuffled == pytest.approx(1e6 * forecast(X, y, t < 20, horizon=4).interval(0.9), rel=1e-6)


# ---- Odd histories ----


@pytest.mark.parametrize("row", [50, 117, 119])
def test_one_wild_value_moves_neither_the_median_nor_the_interval(row, random):
    X, _, t = panel(1, 130)
    y = random.normal(100, 1, 130)
    y[row] = 1e6
    assert forecast(X, y, t < 120).interval(0.9) == pytest.approx(100, abs=4)


def test_a_late_shift_of_level_is_followed(random):
    X, _, t = panel(1, 210)
    y = random.normal(100, 1, 210) + 100 * (t >= 195)
    assert median(forecast(X, y, t < 200)) == pytest.approx(200, abs=3)


@pytest.mark.parametrize("dip", [[3, 1], [0, 1], [0] * 20], ids=str)
def test_a_closure_does_not_move_the_level(dip, random):
    X, _, t = panel(1, 150)
    y = random.normal(100, 2, 150)
    y[105 : 105 + len(dip)] = dip
    found = forecast(X, y, t < 135, horizon=15)
    if len(dip) > 2:  # it fills a third of the back-tests, so the intervals allow for another
        assert median(found[:5]) == pytest.approx(100, abs=4)
    else:
        assert found.interval(0.5) == pytest.approx(100, abs=4)


def test_a_launch_after_zeros_has_its_own_noise(random):
    X, series, t = panel(12, 80)
    y = random.poisson(50, len(t)) * ((series > 3) | (t >= 60))
    launched = (series < 4)[t >= 66]
    assert metrics.coverage(y[t >= 66][launched], forecast(X, y, t < 66, horizon=14)[launched].interval(0.9)) > 0.8


def test_a_series_that_has_ended_stays_near_zero(random):
    X, _, t = panel(1, 200)
    y = (100 + 10 * np.sin(2 * np.pi * t / 7) + random.normal(0, 3, 200)) * (t < 170)
    assert median(forecast(X, y, t < 186, horizon=14)).max() < 10  # its old season may still show


def test_a_peak_that_was_seen_twice_does_not_lift_the_other_months(random):
    X, _, t = panel(1, 36, "MS")
    truth = np.where(t % 12 == 11, 500, 100)
    assert median(forecast(X, random.normal(truth, 3), t < 24, horizon=12)) == pytest.approx(truth[24:], rel=0.15)


@pytest.mark.slow
def test_a_holiday_that_a_leap_year_moves_is_within_its_interval(random):
    X = pd.DataFrame({"date": pd.date_range("2019", "2022-12-25")})
    y = random.normal(100, 3, len(X)) * (X["date"].dt.strftime("%m%d") != "1225")
    [[low, _]] = auto(horizon=60).fit(X[:-55], y[:-55]).predict_interval(X[-1:])
    assert low < 5


@pytest.mark.slow
def test_a_late_shift_that_the_calendar_is_blamed_for_is_within_the_interval(random):
    X, _, t = panel(1, 1030)
    y = random.normal(100, 1, 1030) + 100 * (t >= 990)
    assert metrics.coverage(y[1000:], forecast(X, y, t < 1000).interval(0.9)) > 0.8


def test_a_falling_balance_passes_zero_if_it_may(random):
    X, _, t = panel(1, 115)
    y = 100 - t + random.normal(0, 0.3, 115)
    assert median(forecast(X, y, t < 95, y_bounds=(None, None))) == pytest.approx(y[95:], abs=2)
    assert median(forecast(X, y, t < 95))[-1] == pytest.approx(0, abs=1)


def test_a_repeated_maximum_is_no_cap():
    X, _, t = panel(1, 240)
    assert median(forecast(X, 10.0 + t // 10, t < 180))[-1] == pytest.approx(33, abs=2)


def test_far_ahead_a_trend_goes_on(random):
    X, _, t = panel(1, 300)
    y = 100 + t + random.standard_normal(300)
    assert metrics.coverage(y[250:], forecast(X, y, t < 100, horizon=7)[150:].interval(0.9)) > 0.7


def test_closed_days_stay_at_zero_while_the_others_grow(random):
    X, _, t = panel(1, 210)
    y = (t % 7 < 6) * (100 + t) * random.lognormal(0, 0.03, 210)
    found = forecast(X, y, t < 182)
    assert found.ppf(0.9)[6::7].max() < 3
    assert median(found) == pytest.approx((t % 7 < 6)[182:] * (100 + t[182:]), rel=0.05, abs=1)


def test_a_flagged_sale_keeps_its_height(random):
    X, _, t = panel(1, 240)
    X["sale"] = (random.random(240) < 0.05) | (t == 222)
    truth = np.where(X["sale"], 500, 100)
    found = median(forecast(X, truth * random.lognormal(0, 0.03, 240), t < 200))
    assert found == pytest.approx(truth[200:], rel=0.1)


def test_a_mistyped_year_is_named_and_left_out(random):
    X, _, t = panel(1, 110)
    y = 100 + t + random.standard_normal(110)
    X.loc[17, "date"] = pd.Timestamp("2201-03-18")
    with pytest.warns(UserWarning, match="2201-03-18.* at position 17"):
        found = forecast(X, y, t < 100)
    assert median(found) == pytest.approx(100 + t[100:], abs=2)


# ---- Clocks ----


@pytest.mark.parametrize(
    ("step", "season", "dates"),
    [("h", 24, {"tz": "America/New_York"}), ("B", 5, {}), ("ME", 12, {}), ("D", 11, {})],
    ids=["a change of the clocks", "business days", "month ends", "no calendar's cycle"],
)
def test_the_season_keeps_its_phase_over_gaps(step, season, dates, random):
    length = 340 if step == "h" else 110
    X, _, t = panel(1, length, step, **dates)
    truth = 50 + 30 * ((X["date"].dt.hour.to_numpy() if step == "h" else t % season) == 3)
    kept = (t < length - 24) & (random.random(length) < 0.9)
    model = auto(horizon=24).fit(X[kept], truth[kept] + random.standard_normal(kept.sum()))
    assert model.predict(X[-24:]) == pytest.approx(truth[-24:], abs=4)


def test_rows_that_share_a_time_keep_their_scatter(random):
    X = pd.DataFrame({"date": np.arange(70).repeat(9)})
    y = X["date"].to_numpy() + 10 * random.standard_normal(630)
    found = forecast(X, y, X["date"].to_numpy() < 60)
    assert metrics.mean_width(found.interval(0.9)) == pytest.approx(35, rel=0.2)
    assert median(found).mean() == pytest.approx(64.5, abs=4)


def test_a_later_time_in_the_last_step_keeps_its_season(random):
    X, _, t = panel(1, 58, "MS")
    model = auto(horizon=3).fit(X, 50 + 40 * (t % 12 == 9) + random.standard_normal(58))
    assert model.predict(pd.DataFrame({"date": pd.to_datetime(["2025-12-31", "2026-01-01"])})) == pytest.approx(
        [90, 50], abs=4
    )


def test_periods_and_durations_are_the_same_as_dates_and_steps(random):
    X, _, t = panel(1, 50, "MS")
    y = 20 + t % 12 + random.standard_normal(50)
    expected = median(forecast(X, y, t < 44, horizon=3))
    assert median(forecast(X.assign(date=X["date"].dt.to_period("M")), y, t < 44, horizon=3)).tolist() == [*expected]
    for duration in pd.Timedelta(days=92), datetime.timedelta(90), np.timedelta64(13, "W"):
        assert median(forecast(X, y, t < 44, horizon=duration)).tolist() == [*expected]


@pytest.mark.parametrize(
    "horizon", [0, -2, 1.5, "7D", True, datetime.timedelta(0), np.timedelta64("NaT", "D"), [3]], ids=str
)
def test_a_bad_horizon_is_named(horizon):
    X, _, t = panel(1, 40)
    with pytest.raises((ValueError, TypeError), match="horizon"):
        auto(horizon=horizon).fit(X, t)


def test_a_horizon_needs_a_time_of_its_kind():
    X = pd.DataFrame({"date": np.arange(40)})
    with pytest.raises(ValueError, match="needs a time_column"):
        AutoForestRegressor(horizon=3).fit(X, X["date"])
    with pytest.raises(ValueError, match=r"'date'.* holds numbers"):
        auto(horizon=datetime.timedelta(3)).fit(X, X["date"])


# ---- What the model says ----


def test_the_summary_names_series_that_a_date_identifies(random):
    X, series, _ = panel(3, 40)
    X["item"] = pd.to_datetime(["2008-01-01", "2009-05-01", "2010-09-01"])[series]
    words = " ".join(auto().fit(X, 10 * series + random.standard_normal(120)).summary().split())
    assert "each of the 3 series of 'item'. A step is 1 day. Seasons of 7 and 365 steps" in words


@pytest.mark.parametrize("unit", [None, "store"])
def test_two_numbers_name_the_series(unit, random):
    X, series, _ = panel(6, 20)
    X = X[["date"]].assign(store=series // 3, item=series % 3)
    assert "6 series of 'store' and 'item'" in auto(unit_column=unit).fit(X, random.normal(series)).summary()


def test_series_that_log_seconds_apart_are_told_apart(random):
    X, series, _ = panel(20, 15)
    X["date"] += pd.to_timedelta(series, "s")
    assert "20 series of 'item'. A step is 1 day" in " ".join(auto().fit(X, random.normal(series)).summary().split())


def test_it_warns_if_it_cannot_beat_seasonal_naive(random):
    """Each day of the week is a random walk of its own, with rare steps."""
    X, _, _ = panel(1, 280)
    steps = random.standard_normal((40, 7)) * (random.random((40, 7)) < 0.1)
    with pytest.warns(UserWarning, match="does not beat seasonal naive"):
        auto(horizon=7).fit(X, steps.cumsum(axis=0).ravel())


# ---- Calibration ----


@pytest.mark.parametrize("options", [{}, {"method": "distributional"}, {"calibration": "oob"}], ids=str)
def test_calibration_follows_a_trend(options, random):
    X, _, t = panel(1, 330)
    y = t + random.standard_normal(330)
    model = ConformalRegressor(auto() if options else None, time_column="date", random_state=0, **options)
    intervals = model.fit(X[:300], y[:300]).predict_interval(X[300:])
    assert metrics.coverage(y[300:], intervals) >= 0.8
    assert metrics.mean_width(intervals) < 10


def test_calibration_covers_random_walks_at_each_horizon(random):
    X, _, t = panel(150, 52, "YS")
    y = random.standard_normal((150, 52)).cumsum(axis=1).ravel()
    model = ConformalRegressor(auto(horizon=12), time_column="date", calibration="oob").fit(X[t < 40], y[t < 40])
    for rows in (t >= 40) & (t < 43), t >= 49:
        assert metrics.coverage(y[rows], model.predict_interval(X[rows])) == pytest.approx(0.9, abs=0.06)


def test_calibrating_a_model_that_ignores_the_trend_warns(random):
    X, _, t = panel(1, 200)
    with pytest.warns(UserWarning, match="errors drift with time_column"):
        ConformalRegressor(forest(), time_column="date").fit(X, t + random.standard_normal(200))
