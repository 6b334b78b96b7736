"""Rows unlike the training rows get the spread that they need, and familiar ones stay sharp."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import pyfast
from pyfast._auto.adjust.groups import hashes_of
from pyfast.metrics import coverage, mean_width

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def auto(**options):
    return pyfast.AutoForestRegressor(random_state=0, **options)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [["number"], ["name"], ["age", "height"], ["years", "height"]], ids="-".join)
def test_new_patients_are_covered_and_known_ones_stay_sharp(columns):
    random = np.random.default_rng(0)
    unit = np.concatenate([np.arange(60).repeat(8), np.arange(60), np.arange(60, 360)])
    age, height, effect = random.uniform(20, 80, 360), random.normal(170, 9, 360).round(), random.normal(0, 2, 360)
    X = pd.DataFrame({"number": random.permutation(360), "age": age, "years": age.round(), "height": height})
    X = X.assign(name="p" + X["number"].astype(str)).iloc[unit][columns].assign(dose=random.random(len(unit)))
    y = 2 * X["dose"] + effect[unit] + (noise := random.normal(0, 0.5, len(unit)))
    model = pickle.loads(pickle.dumps(auto().fit(X[:480], y[:480])))
    assert 0.82 < coverage(y[540:], model.predict_interval(X[540:])) < 0.99
    known = model.predict_interval(X[480:540].astype(dict.fromkeys({"age"} & {*columns}, np.float32)))
    assert mean_width(known) < 1.5 * 3.29 * 0.5

    # Eight visits of a new patient share that one's effect, and eight new patients do not.
    visits = np.arange(540, 640).repeat(8)
    totals = model.predict_total(X.iloc[visits], visits).interval(0.9)
    assert coverage(8 * (y[540:640] - noise[540:640]) + random.normal(0, 0.5 * 8**0.5, 100), totals) > 0.78
    assert mean_width(model.predict_total(X[540:640], np.arange(100) // 8).interval(0.9)) < mean_width(totals) / 2


def test_a_new_county_of_a_known_state_is_not_taken_for_a_new_state():
    random = np.random.default_rng(0)
    county = np.arange(150).repeat(4)
    X = np.column_stack([random.random(150)[county], random.random(30)[county % 30]])
    y = np.sin(999 * X[:, 1]) + random.normal(0, 0.05, 600)
    model = auto().fit(X[:480], y[:480])
    assert mean_width(model.predict_interval(X[480:])) < 0.5
    assert mean_width(model.predict_interval(random.random((50, 2)))) > 1.5


@pytest.mark.slow
def test_later_dates_of_wandering_shops():
    random = np.random.default_rng(0)
    day, shop = np.divmod(np.arange(1500), 25)
    y = random.normal(size=(60, 25)).cumsum(axis=0).ravel() + random.normal(0, 0.3, 1500)
    X = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "shop": pd.Categorical(shop)})
    intervals = auto().fit(X[day < 50], y[day < 50]).predict_interval(X[day >= 50])
    assert coverage(y[day >= 50], intervals) > 0.82
    assert mean_width(intervals[-25:]) > mean_width(intervals[:25])


@pytest.mark.parametrize("sign", [0, 1])
def test_beyond_its_range_a_trend_may_go_on(sign):
    random = np.random.default_rng(0)
    X = random.random((300, 2)) * [10, 1]
    model = auto(monotonic_cst=[sign, 0]).fit(X, 3 * X[:, 0] - 15 + random.normal(size=300))
    steps = np.array([-1e9, -10, -1, 5, 11, 20, 40, 1e9])
    rows = np.column_stack([steps, np.full(8, 0.5)])
    intervals = model.predict_interval(rows)
    assert coverage(3 * steps[1:-1] - 15, intervals[1:-1]) == 1
    assert np.abs(intervals).max() < 300  # a code for a missing value does not take the forecast with it
    assert mean_width(model.predict_interval([[5, 0.5], [5, 3]])) < 1.5 * 3.29  # the second column never mattered
    assert_array_equal([model.predict_interval(row[None])[0] for row in rows], intervals)
    if sign:
        assert (np.diff(model.predict_quantiles(rows, [0.001, 0.05, 0.5, 0.95, 0.999]), axis=0) >= 0).all()


@pytest.mark.parametrize("stray", [-9999, 99])
def test_a_stray_value_leaves_the_rest_as_unfamiliar(stray):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 500)
    y = 3 * x + random.normal(size=500)
    x[0] = stray
    assert coverage([39], auto().fit(x[:, None], y).predict_interval([[13]])) == 1


def test_one_heavy_row_does_not_hide_what_the_others_show():
    x = np.linspace(0, 10, 300)
    y = 3 * x + np.random.default_rng(0).normal(size=300)
    model = auto(monotonic_cst=[1]).fit(x[:, None], y, np.where(np.arange(300) == 99, 999.5, 1))
    assert model.predict([[1], [9]]) == pytest.approx([3, 27], abs=3)


@pytest.mark.parametrize("n_groups", [21, 106, 251])
def test_few_new_identifiers_pass_for_known_ones(n_groups):
    remainders = hashes_of(np.arange(20_000.0)[:, None], np.array([0.5])) % (64 * n_groups + 1)
    assert np.isin(remainders[n_groups:], remainders[:n_groups]).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("n_light", [0, 60])
def test_five_rows_count_as_five(n_light):
    shares = []
    for seed in range(12 if n_light else 40):
        random = np.random.default_rng(seed)
        weights = np.append(np.ones(5), np.full(n_light, 1e-4))
        model = auto().fit(random.random((len(weights), 2)), random.normal(size=len(weights)), weights)
        shares.append(np.diff(stats.norm.cdf(model.predict_interval(random.random((20, 2))))).mean())
    assert np.mean(shares) > 0.83


def test_a_few_rows_on_a_line_still_show_it():
    X = np.arange(6.0)[:, None]
    assert auto().fit(X, 2 * X[:, 0] + [0, 0.1, -0.1, 0, 0.1, -0.1]).predict([[0.5], [4.5]]) == pytest.approx(
        [1, 9], abs=0.5
    )


@pytest.mark.slow
def test_a_heavy_segment_has_its_own_tail():
    passed = []
    for seed in range(10, 16):
        random = np.random.default_rng(seed)
        is_heavy = random.random(5000) < 0.3
        y = np.where(is_heavy, stats.genpareto.rvs(0.6, size=5000, random_state=random), random.gamma(5, 0.4, 5000))
        heavy, light = auto().fit(is_heavy[:, None], y).predict_quantiles([[1], [0]], [0.999])[:, 0]
        passed.append([stats.genpareto.sf(heavy, 0.6), stats.gamma.sf(light / 0.4, 5)])
    assert np.mean(passed, axis=0) == pytest.approx([0.001, 0.001], abs=0.0007)
