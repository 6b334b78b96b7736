"""Durations that have not all ended, against known laws and with the rest of the library."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline

import pyfast
from pyfast import metrics, plot
from pyfast._auto.events import sample
from support.containers import CONTAINERS

TIMES = np.array([0.2, 0.6, 1.2])
DAY = 86_400


def survival(**options):
    return pyfast.SurvivalForestRegressor(**{"random_state": 0} | options)


def customers(n, seed=0):
    """The table, its times and events, and the true hazards. Those on plan a are watched for less long."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"risk": random.random(n), "plan": random.choice(list("abc"), n)})
    hazard = np.exp(2 * X["risk"] - 1.5 + (X["plan"] == "a")).to_numpy()
    lasts, watched = random.exponential(1 / hazard), random.uniform(0, np.where(X["plan"] == "a", 1.5, 2.5))
    return X, pd.DataFrame({"time": np.minimum(lasts, watched), "event": lasts <= watched}), hazard


X, Y, _ = customers(2000)
NEW, NEW_Y, HAZARD = customers(600, seed=1)
FEW, FEW_Y = X[:150], Y[:150]
START = pd.Series(pd.date_range("2020", periods=150))


@pytest.fixture(scope="module")
def model():
    return survival().fit(X, Y)


@pytest.fixture(scope="module")
def small():
    return survival().fit(FEW, FEW_Y)


def curves(model, rows=NEW[:20], times=TIMES):
    return model.predict_distribution(rows).curves(times)


def test_curves_and_the_rest_of_a_life_follow_the_truth(model):
    truth = np.exp(-HAZARD[:, None] * TIMES)
    forecast = model.predict_distribution(NEW)
    assert np.abs(forecast.curves(TIMES) - truth).mean() < 0.025
    so_far = np.linspace(0, 0.5, len(NEW))
    assert np.abs((forecast.given_above(so_far) - so_far).curves(TIMES) - truth).mean() < 0.035
    last = model._fitted.last
    assert Y["time"].max() < last < 1.05 * Y["time"].max()
    assert_allclose(model.predict(NEW), forecast.expect(lambda time: np.minimum(time, last)))


def test_those_of_high_risk_who_last_long_are_not_given_their_early_risk():
    random = np.random.default_rng(0)
    x = random.random((4000, 6))
    odds = np.exp(x @ np.full(6, 1.5) - 4.5)
    lasts = random.pareto(1, 4000) / odds
    model = survival().fit(x, {"time": np.minimum(lasts, 20), "event": lasts <= 20})
    risky = odds > np.quantile(odds, 0.9)
    truth = 1 - (1 + 4 * odds[risky]) / (1 + 6 * odds[risky])
    assert model.predict_distribution(x[risky]).given_above(4).cdf(6).mean() == pytest.approx(truth.mean(), abs=0.1)
    assert "effect, which fades" in " ".join(model.summary().split())


@pytest.mark.parametrize(("early_loss", "ratio", "truth"), [(0.2, 1, 0.8 * np.exp(-0.48)), (0, 2, np.exp(-0.96))])
def test_a_kind_that_was_watched_briefly_keeps_its_latest_hazard_ratio(early_loss, ratio, truth):
    random = np.random.default_rng(1)
    is_new = np.arange(5000) % 3 == 0
    lasts = random.exponential(50, 5000) / np.where(is_new, ratio, 1)
    lasts = np.where(is_new & (random.random(5000) < early_loss), np.minimum(lasts, random.random(5000)), lasts)
    watched = random.uniform(0, np.where(is_new, 8, 60))
    model = survival().fit(is_new[:, None], {"time": np.minimum(lasts, watched), "event": lasts <= watched})
    assert curves(model, [[True], [False]], 24)[:, 0] == pytest.approx([truth, np.exp(-0.48)], abs=0.07)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_duration_that_the_columns_fix_is_sharp_but_covered(noise):
    random = np.random.default_rng(0)
    rows = pd.concat([X[:600], NEW], ignore_index=True)
    lasts = np.exp(2 * rows["risk"] + (rows["plan"] == "a") + noise * random.standard_normal(1200)).to_numpy()
    watched = random.uniform(0, 60, 600)
    model = survival().fit(X[:600], {"time": np.minimum(lasts[:600], watched), "event": lasts[:600] <= watched})
    ends = model.predict_interval(NEW, 0.9)
    assert metrics.coverage(lasts[600:], ends) > 0.86
    assert np.median(np.log(ends[:, 1] / ends[:, 0])) < 3.3 * noise + 0.04
    with warnings.catch_warnings(action="ignore"):
        assert metrics.coverage(lasts[600:], model.predict_interval(NEW.assign(plan="unheard of"), 0.9)) > 0.8


def late_customers(n, seed):
    """Those who were still there on some date, watched for a while from then."""
    X, _, hazard = customers(n, seed)
    random = np.random.default_rng(seed)
    lasts, entry = random.exponential(1 / hazard), random.uniform(0, 1.5, n)
    y = pd.DataFrame({"time": np.minimum(lasts, entry + 0.5), "event": lasts <= entry + 0.5, "entry": entry})
    return X[lasts > entry], y[lasts > entry]


def test_late_entry_in_the_curves_the_scores_and_the_report():
    (X, y), (Z, z) = late_customers(6000, 2), late_customers(2000, 3)
    model, naive = survival().fit(X, y), survival().fit(X, y.drop(columns="entry"))
    truth = np.exp(-HAZARD[:, None] * TIMES)
    assert np.abs(curves(model, NEW) - truth).mean() < 0.04 < 0.15 < np.abs(curves(naive, NEW) - truth).mean()
    assert metrics.make_brier_scorer(TIMES)(model, Z, z) > metrics.make_brier_scorer(TIMES)(naive, Z, z)
    report = pyfast.evaluate(model, Z, z)
    assert report.scores["balance"] == pytest.approx(1, abs=0.12)
    assert report.scores["crps"] < report.scores["baseline_crps"]
    assert "nan" not in str(report) + report._repr_html_().split("<img")[0]
    assert pyfast.evaluate(naive, Z, z).scores["balance"] < 0.7
    assert_array_equal(curves(pickle.loads(pickle.dumps(model))), curves(model))


@pytest.mark.slow
def test_one_year_of_each_age_gives_the_whole_curve():
    random = np.random.default_rng(2)
    entry = random.uniform(30, 95, 8000)
    lasts = 10 * np.log(np.exp(entry / 10) + 3000 * random.exponential(size=8000))
    y = {"time": np.minimum(lasts, entry + 1), "event": lasts <= entry + 1, "entry": entry}
    with pytest.warns(pyfast.DataWarning, match="watched from 0 to 30"):
        model = survival().fit(np.zeros((8000, 1)), y)
    ages = np.array([50, 70, 85])
    assert curves(model, [[0]], ages)[0] == pytest.approx(np.exp((np.exp(3) - np.exp(ages / 10)) / 3000), abs=0.08)


def test_few_at_risk_throughout_do_not_lower_the_hazard():
    random = np.random.default_rng(0)
    entry, rest = random.uniform(0, 60, 300), random.exponential(5, 300)
    y = {"time": entry + np.minimum(rest, 1), "event": rest <= 1, "entry": entry}
    hazard = -np.log(curves(survival().fit(np.zeros((300, 1)), y), [[0]], 40))
    assert hazard == pytest.approx(40 * (rest <= 1).sum() / np.minimum(rest, 1).sum(), rel=0.3)


def test_the_brier_score_of_late_entries_that_are_all_watched_to_one_age(small):
    random = np.random.default_rng(0)
    entry = random.uniform(0, 0.9, 600)
    lasts = entry + random.exponential(size=600)
    y = {"time": np.minimum(lasts, 1.2), "event": lasts <= 1.2, "entry": entry}
    forecast = small.predict_distribution(NEW)
    plain = np.mean((forecast.given_above(entry).sf(1) - (lasts > 1)) ** 2)
    assert metrics.brier_score(y, forecast, 1) == pytest.approx(plain)
    with pytest.raises(ValueError, match="nothing to judge"):
        pyfast.evaluate(small, NEW, {"time": lasts + 99, "event": lasts > 1, "entry": entry + 99})


def test_an_event_of_the_first_to_enter_does_not_take_the_whole_curve():
    entry = np.append(0, np.linspace(0.2, 1, 299))
    y = {"time": np.append(0.1, entry[1:] + 1), "event": np.arange(300) % 2 == 0, "entry": entry}
    assert (curves(survival().fit(X[:300], y), times=0.5) > 0.7).all()


def test_curves_that_cross_are_followed():
    random = np.random.default_rng(0)
    x = random.random((1500, 2))
    lasts, watched = random.lognormal(0, np.where(x[:, 0] > 0.5, 0.2, 2)), random.uniform(0, 6, 1500)
    model = survival().fit(x, {"time": np.minimum(lasts, watched), "event": lasts <= watched})
    assert_allclose(curves(model, [[0.1, 0.5], [0.9, 0.5]], [0.5, 2]), [[0.64, 0.36], [1, 0]], atol=0.12)


@pytest.mark.filterwarnings("ignore:.*rows are asked about a time after")
def test_every_summary_of_what_outlasts_the_data_is_truthful(model):
    forecast = model.predict_distribution(NEW.assign(risk=0.0, plan="b")[:5])
    for infinite in forecast.mean(), forecast.var(), forecast.std(), forecast.tail_mean(0.9), forecast.crps(1):
        assert (infinite == np.inf).all()
    assert np.isfinite([forecast.tail_mean(0.1, "lower"), forecast.ppf(0.1)[:, 0], forecast.pit(1)]).all()
    assert (forecast.sf(1e9) > 0.4).all()
    assert np.isinf(forecast.sample(2000, 0)).mean(axis=1) == pytest.approx(forecast.sf(1e9), abs=0.05)
    assert ((-forecast).mean() == -np.inf).all()
    assert ((forecast * 0 + 1).mean() == 1).all()
    assert (forecast.transform(np.sqrt).ppf(0.9) == np.inf).all()
    assert (forecast.transform(lambda time: np.minimum(time, 1)).mean() < 1).all()
    assert "nan" not in repr(forecast)
    beyond, y = forecast.given_above(2).interval(0.1), np.ones(5)
    assert metrics.mean_width(beyond) == metrics.interval_score(y, beyond, 0.1) == np.inf
    assert metrics.pinball_loss(y, forecast.ppf([0.1, 0.9]), [0.1, 0.9]) == metrics.crps(y, forecast) == np.inf
    assert metrics.coverage(y, forecast.interval(0.9)) == 1


def test_a_question_beyond_the_data_draws_a_warning(model):
    forecast = model.predict_distribution(NEW[:5])
    for ask in forecast.sf, forecast.curves, forecast.given_above, (forecast.given_above(2) - 2).sf, (forecast / 4).cdf:
        with pytest.warns(pyfast.DataWarning, match="upper bound"):
            ask(3)
    plain = pyfast.DistributionTreeRegressor().fit([[0]] * 3, [1, 2, 3]).predict_distribution([[0], [0]])
    with pytest.warns(pyfast.DataWarning, match="1 of 2 forecasts have nothing above t, first at position 1"):
        assert plain.given_above([1, 3]).mean().tolist() == [2.5, np.inf]


def records(y, names):
    return np.rec.fromarrays([y["event"], y["time"]], names=names)


@pytest.mark.parametrize(
    "form",
    [
        *CONTAINERS.values(),
        lambda y: records(y, ["status", "days"]),
        lambda y: y.astype({"event": int})[["event", "time"]],
        lambda y: y.astype({"event": "category"}),
        lambda y: y.assign(entry=0),
        lambda y: np.rec.fromarrays([y["event"], 0 * y["time"], y["time"]], names="status,entry,days"),
    ],
)
def test_outcomes_in_any_form(small, form):
    assert_array_equal(curves(survival().fit(FEW, form(FEW_Y))), curves(small))


def test_timedeltas_are_seconds_and_times_may_be_tied_or_zero():
    days = np.floor(FEW_Y["time"] * 10)
    assert (days == 0).any()
    plain = survival().fit(FEW, FEW_Y.assign(time=days))
    y = FEW_Y.assign(time=pd.to_timedelta(days, "D"))
    timed = survival().fit(FEW, y)
    assert_allclose(timed.predict(NEW), DAY * plain.predict(NEW))
    assert_array_equal(curves(timed, times=pd.to_timedelta([0, 3], "D")), curves(plain, times=[0, 3]))
    assert (curves(plain, times=0) < 1).all()
    with pytest.warns(pyfast.DataWarning, match="numbers are seconds"):
        curves(timed, times=3)
    with pytest.warns(pyfast.DataWarning, match="read as seconds"):
        assert "nan" not in str(pyfast.evaluate(timed, FEW, FEW_Y.assign(event=False)))
    week = np.timedelta64(7, "D")
    assert metrics.make_brier_scorer(week)(timed, FEW, y) == metrics.make_brier_scorer(7)(
        plain, FEW, y.assign(time=days)
    )
    with pytest.raises(ValueError, match="timedeltas, but the forecast is of numbers"):
        metrics.make_brier_scorer(7)(plain, FEW, y)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (FEW_Y.assign(event=False), "column 'event' of y is false in every row"),
        (FEW_Y.assign(event=2), "column 'event' of y is 2 at position 0"),
        (FEW_Y.assign(event=np.nan), "column 'event' of y is missing"),
        (FEW_Y.assign(event="yes"), "column 'event' of y holds"),
        (FEW_Y.assign(time=-1), "column 'time' of y is negative"),
        (FEW_Y.assign(time=np.nan), "column 'time' of y"),
        (FEW_Y.assign(time=np.inf), "column 'time' of y"),
        (FEW_Y.assign(time=pd.Timestamp("2020-01-01")), "how long each row was watched"),
        (records(FEW_Y.assign(time=-1.0), ["status", "days"]), "the time, column 'days' of y, is negative"),
        (FEW_Y["time"], "Times alone do not say which have ended"),
        ({"time": [1, 2], "event": [True]}, "length"),
        (FEW_Y.to_numpy(float), "columns without names"),
        (FEW_Y.rename(columns={"time": "days"}), "got the columns"),
        (FEW_Y[:9], "y has 9 rows"),
        (FEW_Y.assign(entry=np.nan), "column 'entry' of y"),
        (FEW_Y.assign(entry=-1), "column 'entry' of y is negative"),
        (FEW_Y.assign(entry=0.5), "column 'entry' of y is after the time"),
        (FEW_Y.assign(entry=pd.Timedelta("1ms")), "column 'entry' of y and its time must both be timedeltas"),
        (FEW_Y.assign(entry=START), "column 'entry' of y holds"),
    ],
)
def test_bad_outcomes_are_named(y, cause):
    with pytest.raises(ValueError, match=cause):
        survival().fit(FEW, y)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (FEW.assign(left=np.where(FEW_Y["event"], "yes", "no")), FEW_Y, "'left' of X gives away the event"),
        (FEW, FEW_Y.assign(event=FEW_Y["time"].rank() < 4), "true in only 3 of the rows"),
        (FEW.assign(left=START.where(FEW_Y["event"])), FEW_Y, "'left' of X gives away the event"),
        (FEW, FEW_Y.assign(start=0.1), "name it 'entry'"),
        (FEW, FEW_Y.assign(time=FEW_Y["time"] + 1, entry=1), "No row of y was watched from 0 to 1"),
        (FEW, FEW_Y.assign(entry=FEW_Y["time"] * (FEW.index < 9)), "equals the time in . rows that ended"),
    ],
)
def test_doubtful_tables_draw_a_warning(X, y, cause):
    with pytest.warns(pyfast.DataWarning, match=cause):
        survival().fit(X, y)


def test_the_weights_of_the_members_add_up(model):
    assert sum(model.weights_[name] for name in ("forest", "Cox", "AFT")) == pytest.approx(1)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (FEW.assign(months=12 * FEW_Y["time"]), FEW_Y, "'months' of X gives away the time"),
        (FEW.assign(start=START, seen=START + pd.to_timedelta(FEW_Y["time"], "D")), FEW_Y, "'seen' of X, gives away"),
        (FEW, records(FEW_Y, ["censored", "days"]), "'censored' of y stands where the event should"),
        (FEW, {"time": FEW_Y["time"], "event": FEW_Y["event"][::-1]}, "in another order"),
    ],
)
def test_tables_that_cannot_be_meant_are_refused(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        survival().fit(X, y)


def test_a_life_table_is_exact_however_few_its_rows():
    y = {"time": [1, 2, 3, 3], "event": [1, 1, 1, 0]}
    assert_allclose(
        curves(survival().fit([[0]] * 4, y, [100, 200, 300, 400]), [[0]], [1, 2, 3]), [[0.9, 0.7, 0.4]], atol=0.02
    )


def test_weights_count_rows_and_zero_drops_them(small):
    padded = pd.concat([FEW, X[-50:]]), pd.concat([FEW_Y, Y[-50:].assign(time=99.0)])
    assert_allclose(curves(survival().fit(*padded, np.arange(200) < 150)), curves(small))
    counted = survival().fit([[0]] * 4, {"time": [1, 1, 2, 2], "event": [1, 0, 1, 0]}, [100, 300, 200, 400])
    assert_allclose(curves(counted, [[0]], [1, 2]), [[0.9, 0.6]], atol=0.005)


def test_units_keep_a_row_from_being_judged_by_its_twins():
    random = np.random.default_rng(0)
    rows = np.arange(100).repeat(8)
    twins = pd.DataFrame(random.random((100, 3))[rows]).rename(columns=str).assign(unit=rows)
    y = {"time": random.exponential(size=100)[rows], "event": (random.random(100) < 0.7)[rows]}
    with warnings.catch_warnings(action="ignore"):
        told, untold = (survival(unit_column=unit).fit(twins, y).oob_distribution() for unit in ("unit", None))
    assert metrics.concordance(y, told.sf(0.5)) < 0.56
    assert metrics.concordance(y, untold.expect(lambda time: np.minimum(time, 3))) > 0.8


def test_thinning_out_the_censored_rows_leaves_the_curves_right(monkeypatch):
    monkeypatch.setattr(sample, "LEAST_NON_EVENTS", 10)
    rare = Y.assign(event=Y["event"] & (Y.index % 8 == 0))
    model = survival(unit_column="unit").fit(X.assign(unit=X.index // 2), rare)
    assert len(model._fitted.recorded_outcomes) < 0.6 * len(X)
    again = rare.assign(time=rare["time"] * 1.00001)  # which are not taken for training rows
    assert pyfast.evaluate(model, X.assign(unit=-1 - X.index), again).scores["balance"] == pytest.approx(1, abs=0.12)
    assert not np.isnan(model.oob_distribution().sf(0.5)).any()


def test_a_lone_late_event_does_not_end_every_life():
    y = {"time": [1] * 20 + [2] * 79 + [9], "event": [True] * 20 + [False] * 79 + [True]}
    model = survival().fit([[0]] * 100, y)
    assert model.predict_distribution([[0]]).ppf(0.3) == np.inf
    assert "20 of 100 subjects had their event by 2, where the curves stop" in " ".join(model.summary().split())


def test_a_wide_table_of_noise_gives_about_one_curve():
    random = np.random.default_rng(0)
    x = random.random((300, 110))
    model = survival().fit(x[:150], FEW_Y)
    assert curves(model, x[150:], 0.6).std() < 0.06


def test_threads_batches_and_copies_agree(model, tmp_path):
    model.save(tmp_path / "model")
    rest = model.predict_distribution(NEW[:20]).given_above(0.1)
    assert_array_equal(pickle.loads(pickle.dumps(rest)).curves(TIMES), rest.curves(TIMES))
    for other in pyfast.load(tmp_path / "model"), survival(n_jobs=2).fit(X, Y):
        assert_array_equal(curves(other, NEW)[:20], curves(model))


def test_scorers_see_through_a_pipeline():
    scoring = {"order": metrics.concordance_scorer, "brier": metrics.make_brier_scorer(TIMES[:2])}
    found = cross_validate(Pipeline([("model", survival())]), X[:400], Y[:400], cv=2, scoring=scoring)
    assert found["test_order"].mean() == pytest.approx(0.69, abs=0.04)
    assert found["test_brier"].mean() == pytest.approx(-0.16, abs=0.03)


def test_a_report_passes_a_right_model_and_finds_a_changed_segment(model):
    report = pyfast.evaluate(model, NEW, NEW_Y)
    assert report.scores["crps"] < 0.9 * report.scores["baseline_crps"]
    assert report.scores["balance"] == pytest.approx(1, abs=0.12)
    assert "No segment is significantly off" in str(report)
    assert "nan" not in str(report)
    assert "Brier" in report._repr_html_()
    assert pyfast.evaluate(model, NEW, NEW_Y, baseline=model).scores["baseline_crps"] == report.scores["crps"]
    changed = pyfast.evaluate(model, NEW, NEW_Y.assign(time=NEW_Y["time"] / np.where(NEW["plan"] == "c", 3, 1)))
    assert "plan: c" in str(changed)
    assert changed.by("plan")["balance"][2] < 0.5


def test_explanations_add_up_or_are_refused(small):
    rows = NEW[:3].assign(risk=0.1)
    for asked, expected in (
        ({}, small.predict(rows)),
        ({"above": 0.6}, curves(small, rows, 0.6)[:, 0]),
    ):
        explained = pyfast.explain(small, rows, FEW[:10], **asked)
        assert_allclose(explained.base_value + explained.values.sum(axis=1), expected)
    with pytest.raises(ValueError, match="may outlast the data"):
        pyfast.explain(small, rows, FEW[:10], quantile=0.99)
    with pytest.raises(ValueError, match=r"above.*timedelta"):
        pyfast.explain(small, rows, FEW[:10], above=np.timedelta64(600, "ms"))
    timed = survival().fit(FEW, FEW_Y.assign(time=pd.to_timedelta(FEW_Y["time"], "D")))
    explained = pyfast.explain(timed, rows, FEW[:10], above=pd.Timedelta("12h"))
    assert_allclose(explained.base_value + explained.values.sum(axis=1), curves(timed, rows, DAY / 2)[:, 0])


def test_plots(model):
    forecast = model.predict_distribution(NEW)
    ax = plot.survival_curves(forecast, NEW_Y, groups=NEW["plan"], ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "c", "seen (Kaplan–Meier)"]
    times, heights = ax.lines[0].get_data()
    assert heights[50] == pytest.approx(forecast[NEW["plan"] == "a"].sf(times[50]).mean())
    for ax in (
        plot.fan_chart(forecast, ax=Figure().subplots()),
        plot.effect(model, NEW[:30], "risk", ax=Figure().subplots()),
        plot.effect(model, NEW[:30], "plan", ax=Figure().subplots()),
    ):
        assert np.isfinite(ax.get_ylim()).all()
        assert "+∞: beyond the data" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_tools_that_need_finished_outcomes_say_so(model):
    with pytest.raises(ValueError, match="with their events SurvivalForestRegressor"):
        pyfast.AutoForestRegressor().fit(X, Y)
    with pytest.raises((TypeError, ValueError), match="time_column"):
        pyfast.backtest(model, X, Y)
    for y in Y, Y["time"]:
        for inner, options in (survival(), {}), (model, {"prefit": True}):
            with pytest.raises(TypeError, match="cannot be calibrated"):
                pyfast.ConformalRegressor(inner, **options).fit(X, y)
