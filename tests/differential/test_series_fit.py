"""The whole series model. Given pyfast's weights, pyref gives the same forecast; and they obey their rules."""

import datetime
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given

from pyfast import AutoForestRegressor
from pyfast._auto.series import combination, members, weights
from pyfast._auto.series.past import BASE_FORECASTS
from pyref.auto.problem.chooser import Chooser
from pyref.auto.series.fit import SeriesForest
from pyref.table import Table
from support import strategies as s
from support.whole_fit import LEVELS, SMALL, choices_of, with_effort

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("quick_algebra")]

TARGETS = {
    "growing": lambda size, t, noise: size * (1 + t / 20) * (1 + t % 4 / 5) * np.exp(noise / 9),
    "signed": lambda size, t, noise: size * (np.cumsum(noise) / 2 + t % 4 - 2),
    "sparse": lambda size, t, noise: np.maximum(size * (noise + 0.5), 0),
}
FEATURES = ["a price", "weights", "gaps", "repeats", "plain numbers", "a stray"]


def case(target, features, seed, n_series=2, length=14):
    """The columns are the series, the time and perhaps a price. The series end at different times, and the last row of
    each is new."""
    random = np.random.default_rng(seed)
    series, t = np.divmod(np.arange(n_series * length), length)
    t += series % 3
    if "gaps" in features:
        t += t // 5
    if "repeats" in features:
        t -= t % 6 == 3
    is_new = np.append(np.diff(series) > 0, True)
    t += is_new * series % 4 * 3
    y = TARGETS[target](7.0 ** (series % 3), t, random.standard_normal(len(t)))
    if "a stray" in features:
        t[1] = 800
    quarters = [datetime.datetime(2001 + k // 4, 1 + 3 * (k % 4), 1) for k in t.tolist()]
    columns = [[f"s{k:02}" for k in series], (t / 2).tolist() if "plain numbers" in features else quarters]
    if "a price" in features:
        price = random.random(len(t))
        y *= 2 - price
        columns.append(price.tolist())
    rows = np.array(columns, object).T
    w = random.uniform(1, 3, len(t))[~is_new].tolist() if "weights" in features else None
    return rows[~is_new].tolist(), y[~is_new].tolist(), w, rows[is_new][:3].tolist()


def as_columns(rows):
    return {f"x{k}": list(cells) for k, cells in enumerate(zip(*rows, strict=True))}


def series_choices(global_model):
    made = {}
    for k, knot in enumerate(global_model.knots.astype(int).tolist()):
        for name, own in zip(("past", "columns"), global_model.members, strict=False):
            classical = own.weights[k, : len(BASE_FORECASTS)]
            made[f"{name} at {knot}"] = (classical / classical.sum()).tolist()
        if len(global_model.members) > 1:
            made[f"blend at {knot}"] = global_model.weights[k].tolist()
    return made


def assert_same_fit(X, y, w, new, seed=0, horizon=2, updates=()):
    model = AutoForestRegressor(time_column="x1", unit_column="x0", horizon=horizon, random_state=seed)
    with with_effort(SMALL):
        model.fit(as_columns(X), y, w)
    for rows, outcomes in updates:
        model.update(as_columns(rows), outcomes)
    forecast = model.predict_distribution(as_columns(new))
    global_model = model._fitted.global_model

    chooser = Chooser(choices_of(model._fitted.fallback) | series_choices(global_model))
    table = Table.of(X, y, w, categorical=[0])
    expected = SeriesForest(table, seed, time=1, horizon=horizon, unit=0, effort=SMALL, chooser=chooser)
    for rows, outcomes in updates:
        expected.update(rows, outcomes)
    distributions = [expected.forecast(row) for row in new]

    def near(values):
        return pytest.approx(np.array(values, float), rel=1e-4, abs=1e-4 * np.abs(y).mean())

    recorded = model._fitted.record.held_out.forecasts
    parts = [] if global_model.intermittent else getattr(recorded, "parts", [recorded])
    for own, theirs in zip(parts, expected.global_model.members, strict=False):
        assert own.shift == near([each.centre for each in theirs.held_out]), "other centres in the back-tests"
        assert own.scale == near([each.total for each in theirs.held_out]), "other scales in the back-tests"
    assert not chooser.problems, "\n".join(chooser.problems)
    assert forecast.ppf(LEVELS) == near(
        [[distribution.ppf(level) for level in LEVELS] for distribution in distributions]
    ), "other forecasts"
    assert forecast.mean() == near([distribution.mean() for distribution in distributions])
    return global_model


@pytest.mark.slow
@given(s.whole_fits(TARGETS, FEATURES))
@s.examples(0.06)
def test_the_whole_fit(drawn):
    assert_same_fit(*case(*drawn), drawn[-1])


@pytest.mark.slow
def test_a_back_test_that_only_one_member_forecasts():
    assert_same_fit(*case("signed", ["a price", "gaps"], 3578), 3578)


@pytest.mark.slow
def test_targets_that_tie_in_their_series_own_scales_come_in_the_same_order():
    """Their order decides which rows a tree draws, so both sides must round them alike."""
    assert_same_fit(*case("signed", ["a price"], 0))


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_columns_join_the_blend(target):
    global_model = assert_same_fit(*case(target, ["a price", "weights"], 1, length=20))
    assert len(global_model.members) == 2


@pytest.mark.slow
@pytest.mark.parametrize("feature", FEATURES[1:])
def test_each_kind_of_table_at_the_usual_horizon(feature):
    global_model = assert_same_fit(*case("growing", [feature], 2, length=16), horizon=None)
    assert len(global_model.knots) > 2


@pytest.mark.slow
def test_with_series_enough_for_the_forest_to_see_their_facts():
    global_model = assert_same_fit(*case("growing", [], 3, n_series=14, length=9))
    assert global_model.members[0].sees_series


@pytest.mark.slow
def test_a_row_of_the_past_and_one_of_a_new_series():
    X, y, w, new = case("growing", [], 4)
    assert_same_fit(X, y, w, [X[5], ["new", new[0][1]]])


@pytest.mark.slow
def test_a_row_with_a_new_gap_and_a_last_series_of_one_row():
    X, y, _, new = case("growing", ["a price"], 1, length=20)
    asked = [[*new[0][:2], None], ["s99", new[0][1], 0.9]]
    global_model = assert_same_fit([*X, ["s99", *X[-5][1:]]], [*y, 3.0], None, asked)
    assert len(global_model.members) == 2


@pytest.mark.parametrize("features", [[], pytest.param(["a price", "repeats"], marks=pytest.mark.slow)], ids=str)
def test_after_new_late_and_corrected_rows_and_a_new_series(features):
    X, y, _, new = case("growing", features, 1, length=21 if features else 17)
    held = [4, len(X) - 1, len(X) - 3, len(X) - 2]
    fresh = [["fresh", *row[1:]] for row in X[-4:]]
    updates = [([X[k] for k in held], [y[k] for k in held]), ([X[-1], *fresh, X[-1]], [1, 5, -3, 6, 7, 1.1 * y[-1]])]
    asked = [*new, X[-1], ["fresh", *new[-1][1:]]]
    global_model = assert_same_fit(
        np.delete(np.array(X, object), held, 0).tolist(), np.delete(y, held).tolist(), None, asked, updates=updates
    )
    assert len(global_model.members) == 1 + bool(features)


# ---- The comparison can fail ----


def see_the_future(monkeypatch):
    """Each back-test takes the covariate model of the last window, which has seen most of their rows."""
    residual = members._covariate_residual

    def leaking(task, history, backtests, windows, rows):
        return residual(task, history, backtests, [windows[-1]._replace(last_step=windows[0].last_step)], rows)

    monkeypatch.setattr(members, "_covariate_residual", leaking)


FAULTS = {
    "no fault": (lambda _: None, None),
    "a leak": (see_the_future, "other centres"),
    "careless weights": (lambda patch: patch.setattr(weights, "_ERROR_POWER", 1), "past at 1 is|other centres"),
    "a known bias": (
        lambda patch: patch.setattr(combination, "with_unknown_bias", lambda e, *_: e),
        "blend at|other fore",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_between_the_parts_is_caught(fault, monkeypatch):
    put_in, complaint = FAULTS[fault]
    put_in(monkeypatch)
    with pytest.raises(AssertionError, match=complaint) if complaint else nullcontext():
        assert_same_fit(*case("growing", ["a price"], 5))
