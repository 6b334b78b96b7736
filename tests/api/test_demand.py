"""Series as a planner has them: means that add up, seasons, promotions, lockdowns and logs of sales. Each right value
is that of the process that made the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pyfast import ConformalRegressor, DataWarning, backtest, metrics
from support.series import auto, forecast, median, panel

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")


@pytest.fixture
def random():
    return np.random.default_rng(1)


def covered(y, found):
    return metrics.coverage(y, found.interval(0.9))


# ---- Means ----


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 1.2], ids=["slow", "lumpy"])
def test_intermittent_demand_has_the_right_mean_and_a_sane_tail(spread, random):
    X, series, t = panel(300, 66, "W")
    chances = random.uniform(0.05, 0.4, 300)[series]
    sizes = np.ceil(random.lognormal(spread, spread, len(t)))
    y = (random.random(len(t)) < chances) * sizes
    found = forecast(X, y, t < 60, horizon=6)
    assert found.mean().mean() == pytest.approx(chances.mean() * sizes.mean(), rel=0.12)
    assert found.ppf(0.999).max() < 20 * y.max()


def test_a_promotion_lifts_a_slow_item(random):
    X, _, t = panel(60, 108, "W")
    X["promotion"] = random.random(len(t)) < 0.06
    means = forecast(X, random.poisson(np.where(X["promotion"], 2.5, 0.4)), t < 100, horizon=8).mean()
    is_on = X["promotion"][t >= 100]
    assert [means[is_on].mean(), means[~is_on].mean()] == pytest.approx([2.5, 0.4], rel=0.25)


def test_a_covariate_acts_a_few_steps_later(random):
    X, _, _ = panel(1, 460)
    X["rain"] = random.standard_normal(460)
    y = 50 + 5 * np.roll(X["rain"], 2) + random.standard_normal(460)
    model = auto(horizon=2).fit(X[:400], y[:400])
    errors = []
    for start in range(400, 460, 2):
        rows = slice(start, start + 2)
        errors += [*model.predict(X[rows]) - y[rows]]
        model.update(X[rows], y[rows])
    assert np.std(errors) < 2.5  # it is 5.1 without the lag
    assert "the lags of the target and of 'rain'" in " ".join(model.summary().split())


# ---- Seasons ----


@pytest.mark.parametrize(("step", "season", "age"), [("MS", 12, 4), ("D", 7, 3)])
def test_a_young_series_borrows_the_season_of_the_others(step, season, age, random):
    length = 6 * season
    X, series, t = panel(24, length + 4, step)
    truth = 100 * (1 + series % 5) * np.where(t % season < 3, 2, 1)
    y = truth * random.lognormal(0, 0.05, len(t))
    is_kept = (series < 18) | (t >= length - age)
    found = forecast(X[is_kept], y[is_kept], t[is_kept] < length, horizon=4)[-24:]
    young = (series >= 18) & (t >= length)
    assert median(found) == pytest.approx(truth[young], rel=0.2)
    assert covered(y[young], found) > 0.75


def test_a_young_series_that_contradicts_the_others_keeps_its_own_course(random):
    X, series, t = panel(13, 66, "MS")
    y = random.normal(100, 2, len(t)) * np.where(series < 12, 1 + 0.6 * np.sin(t * np.pi / 6), 1)
    is_kept = (series < 12) | (t >= 51)
    assert median(forecast(X[is_kept], y[is_kept], t[is_kept] < 60, horizon=6))[-6:] == pytest.approx(100, abs=12)


def test_the_busy_season_is_covered_as_the_rest_is(random):
    X, _, t = panel(60, 72, "MS")
    is_busy = t % 12 > 9
    y = np.where(is_busy, 500 * random.lognormal(0, 0.25, len(t)), 100 * random.lognormal(0, 0.1, len(t)))
    found = forecast(X, y, t < 60, horizon=12)
    for rows in is_busy[t >= 60], ~is_busy[t >= 60]:
        assert covered(y[t >= 60][rows], found[rows]) == pytest.approx(0.9, abs=0.08)


def test_a_yearly_peak_that_once_moved_by_a_week_keeps_its_height(random):
    X, _, t = panel(1, 260, "W")
    y = np.where(np.isin(t, [30, 82, 135, 186, 238]), 600, 100) * random.lognormal(0, 0.04, 260)
    found = forecast(X, y, t < 220, horizon=26)
    assert median(found).max() < 750
    assert found.ppf(0.95)[18] > 550


@pytest.mark.parametrize("seed", range(3))
def test_the_month_after_a_peak_is_ordinary(seed):
    X, _, t = panel(1, 26, "MS")
    y = np.random.default_rng(seed).normal(np.where(t % 12 == 11, 500, 100), 3)
    assert median(forecast(X, y, t < 24, horizon=12)) == pytest.approx(100, abs=8)


@pytest.mark.slow
def test_a_month_end_falls_on_the_last_day_of_february(random):
    X = pd.DataFrame({"date": pd.date_range("2020-01-01", "2023-02-28")})
    y = random.normal(100, 5, len(X)) + 200 * X["date"].dt.is_month_end.to_numpy()
    assert median(forecast(X, y, np.arange(len(X)) < len(X) - 20, horizon=20))[-2:] == pytest.approx(
        [100, 300], rel=0.2
    )


# ---- Odd histories ----


@pytest.mark.parametrize("start", [40, 84])
def test_a_lockdown_that_has_ended_is_left_out(start, random):
    X, _, t = panel(8, 108, "MS")
    y = (100 + 20 * np.sin(t * np.pi / 6)) * random.lognormal(0, 0.04, len(t))
    model = auto(horizon=12).fit(X[t < 96], np.where((t >= start) & (t < start + 6), y / 10, y)[t < 96])
    intervals = model.predict_interval(X[t >= 96])
    assert metrics.mean_width(intervals) < 22  # the true one is 13
    assert metrics.coverage(y[t >= 96], intervals) > 0.8
    assert "are left out" in " ".join(model.summary().split())


def test_a_running_total_does_not_fall(random):
    X, _, t = panel(5, 70)
    y = random.poisson(np.where(t % 70 < 50, 3, 0.2)).reshape(5, 70).cumsum(axis=1).ravel()
    assert (forecast(X, y, t < 60).ppf(0.001).reshape(5, 10) >= y[t == 59, None]).all()


@pytest.mark.slow
def test_single_random_walks_are_covered_far_ahead(random):
    X, _, t = panel(1, 150)
    walks = 500 + random.standard_normal((40, 150)).cumsum(axis=1)
    assert np.mean([covered(y[140:], forecast(X, y, t < 120, horizon=30)[20:]) for y in walks]) > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_the_zeros_before_a_launch_do_not_hold_it_down(seed):
    X, series, t = panel(12, 70)
    y = np.random.default_rng(seed).poisson(50, len(t)) * ((series > 3) | (t >= 60))
    assert median(forecast(X, y, t < 66, horizon=4))[:16].mean() == pytest.approx(50, abs=5)


def test_a_stock_out_with_no_weight_is_as_a_missing_row(random):
    X, _, t = panel(4, 80)
    is_out = (t > 60) & (t < 70)
    y = random.poisson(30, len(t)) * ~is_out
    weighted, without = auto().fit(X, y, sample_weight=1.0 * ~is_out), auto().fit(X[~is_out], y[~is_out])
    future = without.make_future_dataframe(5)
    assert weighted.predict(future) == pytest.approx(without.predict(future), rel=0.02)
    assert without.predict(future).mean() == pytest.approx(30, abs=1.5)


# ---- Logs of sales ----


@pytest.fixture
def sales(random):
    """The rows, their counts, and their steps. Every item sells on the first day."""
    X, _, t = panel(40, 100)
    return X, random.poisson(0.5, len(t)) + (t == 0), t


def test_a_log_without_its_zeros_is_refused_with_both_remedies(sales):
    X, y, _ = sales
    with pytest.raises(ValueError, match=r"absent_rows='zero'.*absent_rows='unknown'"):
        auto().fit(X[y > 0], y[y > 0])
    with pytest.warns(DataWarning, match="log without its zeros"):
        auto().fit(X[y > 0], 6 * y[y > 0])
    model = auto(absent_rows="unknown").fit(X[y > 0], y[y > 0])
    assert model.predict(model.make_future_dataframe(20)).mean() > 1


def test_a_log_with_zeros_put_in_is_the_full_table_through_updates_and_saving(sales):
    X, y, t = sales
    is_logged = y > 0
    full = auto(horizon=7).fit(X[t < 90], y[t < 90])
    log = auto(horizon=7, absent_rows="zero").fit(X[is_logged & (t < 90)], y[is_logged & (t < 90)])
    log = pickle.loads(pickle.dumps(log))
    assert log.predict(X[t >= 90]) == pytest.approx(full.predict(X[t >= 90]))
    full.update(X[t >= 90], y[t >= 90])
    log.update(X[is_logged & (t >= 90)], y[is_logged & (t >= 90)])
    future = full.make_future_dataframe()
    pd.testing.assert_frame_equal(log.make_future_dataframe(), future)
    assert log.predict(future) == pytest.approx(full.predict(future))


@pytest.mark.slow
def test_a_log_is_calibrated_and_back_tested_with_its_zeros(sales):
    X, y, _ = sales
    log = X[y > 0], y[y > 0]
    model = auto(horizon=7, absent_rows="zero")
    future = X.drop_duplicates("item").assign(date=X["date"].max() + pd.Timedelta(days=1))
    assert ConformalRegressor(model, random_state=0).fit(*log).predict_interval(future)[:, 0].max() <= 0
    assert backtest(model, *log).scores["crps"] == pytest.approx(
        backtest(auto(horizon=7), X, y).scores["crps"], rel=0.1
    )


def test_a_row_for_each_sale_is_refused_as_a_log(sales):
    X, y, _ = sales
    with pytest.raises(ValueError, match="Sum y by series"):
        auto(absent_rows="zero").fit(X.loc[X.index.repeat(y)], np.ones(y.sum()))


def test_absent_rows_has_three_meanings_and_needs_a_time(sales):
    X, y, _ = sales
    with pytest.raises(ValueError, match=r"absent_rows.*'zero'"):
        auto(absent_rows="zeros").fit(X, y)
    with pytest.raises(ValueError, match=r"absent_rows.*time_column"):
        auto(absent_rows="zero").set_params(time_column=None).fit(X, y)
