"""Counts and costs over an exposure, against known laws and with the rest of the library."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyfast
from pyfast._auto.events import sample


def auto(**options):
    return pyfast.AutoForestRegressor(**{"exposure_column": "years", "random_state": 0} | options)


def book_of_policies(n, seed=0, usual=0.15):
    """The table, each row's yearly rate, its count and its cost."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"risk": random.random(n), "zone": random.choice(list("abc"), n), "years": random.uniform(0.1, 2, n)}
    )
    rate = usual * np.exp(2 * X["risk"] - 1 + 0.5 * (X["zone"] == "a")).to_numpy()
    counts = random.poisson(rate * X["years"])
    return X, rate, counts, np.bincount(np.arange(n).repeat(counts), random.lognormal(5, 0.8, counts.sum()), n)


X, _, COUNTS, COSTS = book_of_policies(4000)
NEW, RATE, NEW_COUNTS, NEW_COSTS = book_of_policies(1500, seed=1)


@pytest.fixture(scope="module")
def of_counts():
    return auto().fit(X, COUNTS)


@pytest.fixture(scope="module")
def of_costs():
    return auto().fit(X, COSTS)


@pytest.fixture(params=["counts", "costs"])
def fitted(request):
    """A model, its targets and those of the new rows."""
    targets = (COUNTS, NEW_COUNTS) if request.param == "counts" else (COSTS, NEW_COSTS)
    return request.getfixturevalue(f"of_{request.param}"), *targets


def test_means_balance_and_are_proportional_to_the_exposure(fitted):
    model, y, _ = fitted
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-9)
    yearly = model.predict(NEW.assign(years=1.0))
    for years in 0, 1e-6, 0.3, 1e5:
        assert_allclose(model.predict(NEW.assign(years=years)), years * yearly, rtol=1e-12)
        assert_allclose(
            model.predict_distribution(NEW[:9].assign(years=years)).tail_mean(0), years * yearly[:9], rtol=1e-6
        )
    assert np.corrcoef(yearly, RATE)[0, 1] > 0.9
    assert model.feature_importances_[2] == 0


@pytest.mark.parametrize("years", [0.05, 1, 8])
def test_the_chance_of_no_event_follows_the_exposure(fitted, years):
    found = fitted[0].predict_distribution(NEW.assign(years=years)).sf(0)
    luck = COUNTS.sum() / (
        book_of_policies(4000)[1] @ X["years"]
    )  # of the training rows, which no fit can tell from their rate
    assert found.mean() == pytest.approx(np.mean(1 - np.exp(-luck * RATE * years)), rel=0.06)


def test_a_short_exposure_has_fewer_claims_and_not_smaller_ones(of_costs):
    forecast = of_costs.predict_distribution(NEW.assign(years=0.01))
    assert np.mean(forecast.mean() / forecast.sf(0)) == pytest.approx(np.exp(5 + 0.8**2 / 2), rel=0.1)


def test_some_rows_have_no_cost_however_long_their_exposure():
    random = np.random.default_rng(0)
    years = np.exp(random.uniform(0, 4, len(X)))
    counts = random.poisson(years * random.gamma(0.5, 2, len(X)))
    model = auto().fit(X.assign(years=years), random.gamma(counts, 100))
    found = model.predict_distribution(NEW[:300].assign(years=[1.0, 50.0] * 150)).cdf(0).reshape(-1, 2).mean(axis=0)
    assert_allclose(found, [3**-0.5, 101**-0.5], rtol=0.15)


def test_counts_are_whole_and_have_the_quantiles_of_their_law(of_counts):
    found = of_counts.predict_quantiles(NEW.assign(years=20.0), [0.1, 0.5, 0.9])
    assert_array_equal(found % 1, 0)
    assert_allclose(found.mean(axis=0), stats.poisson.ppf([0.1, 0.5, 0.9], 20 * RATE[:, None]).mean(axis=0), rtol=0.2)


def test_the_summaries_agree(fitted):
    forecast = fitted[0].predict_distribution(NEW[:4].assign(years=[0.1, 1, 5, 50]))
    quantiles = forecast.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert_allclose(forecast.mean(), quantiles.mean(axis=1), rtol=0.01)
    assert_allclose(forecast.tail_mean(0), forecast.mean(), rtol=1e-9)
    assert_allclose(forecast.sf(0), (quantiles > 0).mean(axis=1), atol=1e-5)


def test_no_exposure_has_no_event(fitted):
    assert_array_equal(fitted[0].predict_quantiles(NEW[:3].assign(years=0), [0.5, 1]), 0)


def test_the_unit_of_exposure_does_not_matter(of_counts):
    days = [rows.assign(years=pd.to_timedelta(rows["years"] * 365, "D")) for rows in (X, NEW)]
    assert_allclose(auto().fit(days[0], COUNTS).predict(days[1]), of_counts.predict(NEW), rtol=0.02)


def test_weights_move_the_rate_of_their_own_rows(of_counts):
    w = np.where((COUNTS > 0) & (X["zone"] == "b"), 3.0, 1.0)
    found = auto().fit(X, COUNTS, w).predict(X)
    assert w @ found == pytest.approx(w @ COUNTS, rel=1e-9)
    raised = (found / of_counts.predict(X))[X["zone"] == "b"].mean()
    assert raised > 1.8
    assert (found / of_counts.predict(X))[X["zone"] == "c"].mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("unit", [1, 1.37])
@pytest.mark.parametrize("seed", [0, 5])
def test_large_counts_have_their_variance_and_so_do_amounts_that_are_never_zero(seed, unit):
    years = np.random.default_rng(seed).uniform(0.5, 2, 600)
    y = np.random.default_rng(seed).poisson(40 * years)
    forecast = auto().fit(X[:600].assign(years=years), unit * y).predict_distribution(NEW[:2].assign(years=[1, 0.1]))
    assert forecast.var()[0] == pytest.approx(40 * unit**2, rel=0.25)
    assert unit != 1 or forecast.cdf(0)[1] == pytest.approx(np.exp(-4), rel=0.3)


def test_benefits_in_round_sums_are_no_counts():
    y = np.random.default_rng(0).poisson(0.3 * X["years"]) * np.where(X["zone"] == "a", 100, 1000)
    forecast = auto().fit(X, y).predict_distribution(NEW[:2].assign(years=1.0, zone=["a", "b"]))
    assert_allclose(forecast.sf(0), 1 - np.exp(-0.3), rtol=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("y_bounds", [None, (0, 600)])
def test_a_cap_keeps_its_mass_and_the_balance(y_bounds):
    y = np.minimum(book_of_policies(4000, usual=0.6)[3], 600)
    forecast = auto(y_bounds=y_bounds).fit(X, y).predict_distribution(X)
    assert forecast.ppf(1).max() == 600
    assert forecast.sf(599.9).mean() == pytest.approx((y == 600).mean(), rel=0.15)
    assert forecast.mean().sum() == pytest.approx(y.sum(), rel=0.01)


def test_a_target_of_0_or_1_over_whole_years_has_a_chance_in_half_a_year():
    years = np.ceil(X["years"])
    model = auto().fit(X.assign(years=years), np.random.default_rng(0).poisson(0.3 * years) > 0)
    assert model.predict(NEW.assign(years=0.5)).mean() == pytest.approx(1 - np.exp(-0.15), rel=0.1)


def test_a_target_of_0_or_1_is_any_event_at_all():
    y = book_of_policies(4000, usual=0.6)[2] > 0
    model = auto().fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.005)
    for years in 0.1, 4:
        forecast = model.predict_distribution(NEW.assign(years=years))
        assert forecast.ppf(1).max() == 1
        assert forecast.mean().mean() == pytest.approx(np.mean(1 - np.exp(-4 * RATE * years)), rel=0.1)


@pytest.mark.parametrize("kind", ["steady", "rare"])
def test_a_greatest_value_that_the_exposure_or_chance_explains_is_no_cap(kind):
    random = np.random.default_rng(0)
    years = random.choice([1.5, 3], len(X))
    y = np.rint(6 * years + random.uniform(-0.7, 0.7, len(X))) if kind == "steady" else np.arange(len(X)) % 200 == 0
    model = auto().fit(X.assign(years=years), y)
    assert model.predict(NEW.assign(years=3000.0)).mean() == pytest.approx(3000 * y.sum() / years.sum(), rel=0.05)


@pytest.mark.slow
def test_successes_have_the_distribution_of_their_trials():
    random = np.random.default_rng(0)
    trials = random.integers(1, 9, len(X))
    y = random.binomial(trials, 1 / (1 + np.exp(1 - 6 * X["risk"])))
    model = auto().fit(X.assign(years=trials), y)
    assert model.predict(X.assign(years=trials)).sum() == pytest.approx(y.sum())
    rows = NEW[:4].assign(risk=[0.2, 0.2, 0.9, 0.9], years=[0, 6, 6, 2.5])
    forecast = model.predict_distribution(rows)
    assert forecast.ppf(1)[:, 0].tolist() == [0, 6, 6, 3]
    assert forecast.mean()[3] == pytest.approx(forecast.mean()[2] * 2.5 / 6, rel=0.01)
    capped = auto().fit(X.assign(years=trials), np.minimum(y, 4))
    assert capped.predict(X.assign(years=trials)).sum() == pytest.approx(np.minimum(y, 4).sum(), rel=0.01)
    assert capped.predict(rows.assign(years=1))[2] == pytest.approx(1 / (1 + np.exp(1 - 6 * 0.9)), abs=0.02)
    assert capped.predict_quantiles(rows, 1).max() == 4
    chances = 1 / (1 + np.exp(1 - 6 * rows["risk"][1:3].to_numpy()))
    assert_allclose(forecast[1:3].curves(range(6)), stats.binom.sf(range(6), 6, chances[:, None]), atol=0.06)


@pytest.mark.slow
def test_a_kind_that_always_has_more_trials_than_the_cap_has_its_own_chance():
    random = np.random.default_rng(0)
    is_big = random.random(1500) < 0.5
    trials = np.where(is_big, random.integers(11, 30, 1500), random.integers(1, 11, 1500))
    rows, y = pd.DataFrame({"big": is_big, "years": trials}), random.binomial(trials, np.where(is_big, 0.35, 0.6))
    means = auto().fit(rows, np.minimum(y, 10)).predict(rows)
    assert_allclose(np.bincount(is_big, means), np.bincount(is_big, np.minimum(y, 10)), rtol=0.03)


def test_an_amount_does_not_pass_what_was_available():
    y = 24 * X["years"] * np.minimum(np.random.default_rng(0).lognormal(X["risk"] - 1, 0.5), 1)
    forecast = auto().fit(X, y).predict_distribution(NEW.assign(years=5.0))
    assert forecast.ppf(1).max() == pytest.approx(120)
    assert forecast.mean().mean() == pytest.approx(5 * y.sum() / X["years"].sum(), rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["counts", "costs"])
def test_a_volatile_class_has_its_own_spread_and_an_unknown_one_is_not_given_the_steady_one(kind):
    random = np.random.default_rng(0)
    rows = pd.concat([X, NEW], ignore_index=True)
    luck = np.where(rows["zone"] == "a", random.exponential(size=len(rows)), random.gamma(100, 0.01, len(rows)))
    y = random.poisson(15 * rows["years"] * luck) if kind == "counts" else 100 * rows["years"] * luck
    model, y = auto().fit(X, y[: len(X)]), np.asarray(y[len(X) :])
    for zone in "abc":
        is_in = (NEW["zone"] == zone).to_numpy()
        assert 0.86 < pyfast.metrics.coverage(y[is_in], model.predict_interval(NEW[is_in], 0.9)) < 0.97
    assert "mostly by column 'zone'" in " ".join(model.summary().split())
    steady, unknown = model.predict_distribution(NEW[:2].assign(zone=["b", "z"], years=2.0)).std()
    assert unknown > 2 * steady


@pytest.mark.slow
def test_a_form_that_covers_too_little_is_widened_and_keeps_its_mean():
    random = np.random.default_rng(0)
    y = random.binomial(50, random.choice([0.04, 0.5, 0.999], len(X), p=[0.08, 0.84, 0.08]))
    model = auto().fit(X.assign(years=50), np.minimum(y, 49))
    assert model.predict(X.assign(years=50)).sum() == pytest.approx(np.minimum(y, 49).sum(), rel=0.01)
    assert pyfast.metrics.coverage(np.minimum(y, 49), model.oob_distribution().interval(0.9)) > 0.88


def test_a_rate_given_for_a_total_and_a_far_exposure_are_warned_of(of_counts):
    with pytest.warns(pyfast.DataWarning, match="does not seem proportional"):
        auto().fit(X, COUNTS / X["years"])
    with pytest.warns(pyfast.DataWarning, match="the spread is untested"):
        of_counts.predict(NEW.assign(years=1000.0))
    with warnings.catch_warnings(action="error"):
        auto().fit(X, COSTS).predict(NEW)


def test_a_constraint_holds_for_every_quantile_even_against_the_data():
    grid = NEW.iloc[[0] * 30].assign(risk=np.linspace(-0.2, 1.2, 30), years=4.0)
    for sign, y in (1, COSTS), (-1, COUNTS):
        forecast = auto(monotonic_cst={"risk": sign}).fit(X, y).predict_distribution(grid)
        values = np.column_stack([forecast.ppf([0.3, 0.6, 0.9, 0.999]), forecast.mean()])
        assert (sign * np.diff(values, axis=0) >= -1e-9 * values.max()).all()
        assert sign < 0 or values[-1, -1] > 3 * values[0, -1]


def test_a_column_that_a_constraint_silences_has_no_importance():
    random = np.random.default_rng(0)
    rows = np.column_stack([random.random((1500, 3)), np.ones(1500)])
    y = random.poisson(np.exp(1 - 1.5 * rows[:, 0] + 1.5 * (rows[:, 1:3] > 0.5).all(axis=1)))
    model = auto(exposure_column=3, monotonic_cst=[1, 0, 0, 0]).fit(rows, y)
    assert model.feature_importances_[0] < 0.02


def test_the_rows_of_a_unit_share_its_luck():
    random = np.random.default_rng(0)
    rows = X[:2000].assign(firm=np.arange(2000) // 10)
    y = random.poisson(rows["years"] * random.gamma(2, 0.5, 200).repeat(10))
    total = auto(unit_column="firm").fit(rows, y).predict_total(rows[:10].assign(firm=-1, years=1.0))
    assert total.var() == pytest.approx(10 + 10**2 / 2, rel=0.4)


def test_totals_explanations_and_reports(fitted):
    model, _, y = fitted
    total = model.predict_total(NEW)
    assert total.mean() == pytest.approx(model.predict(NEW).sum(), rel=0.01)
    [[low, high]] = total.interval(0.99)
    assert 0.7 * y.sum() < low < y.sum() < high < 1.4 * y.sum()
    explanation = pyfast.explain(model, NEW[:5], X[:20])
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_value, model.predict(NEW[:5]), rtol=1e-6)
    scores = pyfast.evaluate(model, NEW, y).scores
    assert scores["crps"] < scores["baseline_crps"]
    assert scores["balance"] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", ["cqr", "distributional"])
def test_calibration(method):
    model = pyfast.ConformalRegressor(auto(), method=method, random_state=0).fit(X, COSTS)
    assert 0.88 < pyfast.metrics.coverage(NEW_COSTS, model.predict_interval(NEW, 0.9)) < 0.98


def test_saving(fitted, tmp_path):
    model = fitted[0]
    model.save(tmp_path / "model")
    for copy in pyfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_quantiles(NEW, [0.9, 0.999]), model.predict_quantiles(NEW, [0.9, 0.999]))
        assert copy.summary() == model.summary()


def test_rare_counts_need_no_exposure_to_get_a_log_link():
    y = np.random.default_rng(0).poisson(book_of_policies(4000)[1])
    model = auto(exposure_column=None).fit(X.drop(columns="years"), y)
    assert model.weights_["events"] == 1
    assert np.std(model.predict(NEW.drop(columns="years")) - RATE) < 0.2 * RATE.mean()


def test_thinning_the_quiet_rows_keeps_the_balance_and_the_rates(monkeypatch):
    monkeypatch.setattr(sample, "LEAST_NON_EVENTS", 0)
    monkeypatch.setattr(sample, "NON_EVENTS_PER_EVENT", 1)
    model = auto().fit(X, COUNTS)
    assert len(model._fitted.record.sampled) < len(X) / 2
    assert model.predict(X).sum() == pytest.approx(COUNTS.sum(), rel=1e-9)
    assert np.std(model.predict(NEW.assign(years=1.0)) - RATE) < 0.25 * RATE.mean()
    assert model.oob_distribution().mean().sum() == pytest.approx(COUNTS.sum(), rel=0.1)
    assert model.predict_weights(NEW[:2]).shape == (2, len(X))


def test_a_target_that_is_exactly_proportional():
    model = auto().fit(X[:300], 7 * X["years"][:300])
    assert_allclose(model.predict_quantiles(NEW[:9], [0.1, 0.9]), np.outer(7 * NEW["years"][:9], [1, 1]), rtol=0.1)


def test_warnings_say_what_the_total_rests_on():
    with pytest.warns(pyfast.DataWarning, match="only 2 rows"):
        auto().fit(X[:300], np.arange(300) < 2)
    with pytest.warns(pyfast.DataWarning, match="at position 17, which nothing explains"):
        auto().fit(X, np.where(np.arange(len(X)) == 17, 1e6, COSTS))


@pytest.mark.parametrize(("bad", "cause"), [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinity")])
def test_a_bad_exposure_is_named(of_counts, bad, cause):
    rows = X.assign(years=X["years"].mask(X.index == 7, bad))
    for call in lambda: auto().fit(rows, COUNTS), lambda: of_counts.predict(rows):
        with pytest.raises(ValueError, match=f"years.*{cause}"):
            call()


@pytest.mark.parametrize(
    ("options", "rows", "y", "cause"),
    [
        ({}, X.assign(years=0.0), COUNTS, "years.* is 0 where y has an event"),
        ({}, X.assign(years=1e-200), COUNTS, "years.* rescale it"),
        ({}, X, COUNTS - 1, "y is negative"),
        ({}, X, 0 * COUNTS, "y is 0 in every row"),
        ({"exposure_column": "zone"}, X, COUNTS, "zone.* must hold numbers"),
        ({"exposure_column": "months"}, X, COUNTS, "months"),
        ({"time_column": "risk"}, X, COUNTS, "cannot be combined with time_column"),
        ({"unit_column": "years"}, X, COUNTS, "cannot also be the unit"),
        ({"monotonic_cst": {"years": -1}}, X, COUNTS, "rise with an exposure"),
    ],
)
def test_refusals(options, rows, y, cause):
    with pytest.raises(ValueError, match=cause):
        auto(**options).fit(rows, y)


@pytest.mark.slow
def test_a_plain_forest_warns_if_leaves_of_a_given_size_cancel_the_weights():
    random = np.random.default_rng(0)
    rows = random.random((len(X), 8))
    years = np.minimum(random.exponential(1, len(X)), 1)  # a policy ends with its first claim
    rates = (years < 1) / years
    with pytest.warns(pyfast.DataWarning, match="small leaves cancel uneven weights"):
        pyfast.DistributionForestRegressor(30, min_samples_leaf=2, random_state=0).fit(rows, rates, years)
    with warnings.catch_warnings(action="error"):
        pyfast.DistributionForestRegressor(30, min_samples_leaf=2, random_state=0).fit(
            rows, random.poisson(0.3, len(X)), years
        )
        pyfast.DistributionForestRegressor(30, random_state=0).fit(rows, rates, years)
        pyfast.DistributionForestRegressor(30, min_samples_leaf=200, random_state=0).fit(rows, rates, years)


def test_a_safe_class_beside_a_nearly_certain_one_keeps_its_own_chance():
    random = np.random.default_rng(0)
    rate = X["zone"].map({"a": 0.05, "b": 0.5, "c": 4}).to_numpy(float)
    y = random.poisson(rate * X["years"]) > 0
    found = auto().fit(X, y).predict(X)
    assert_allclose(*(pd.Series(own).groupby(X["zone"]).mean() for own in (found, y)), rtol=0.1)


def test_a_ceiling_takes_nothing_from_a_high_class_and_gives_nothing_to_a_low_one():
    y = X["years"] * np.random.default_rng(0).normal(X["zone"].map({"a": 0.1, "b": 0.5, "c": 0.9}), 0.3).clip(0, 1)
    found = auto().fit(X, y).predict(X)
    assert_allclose(*(pd.Series(own).groupby(X["zone"]).mean() for own in (found, y)), rtol=0.07)


def test_a_steady_class_does_not_share_the_luck_of_a_volatile_one():
    spread = X["zone"].map({"a": 0.05, "b": 0.5, "c": 1.5})
    y = X["years"] * np.random.default_rng(0).lognormal(-(spread**2) / 2, spread)
    found, is_steady = auto().fit(X, y).predict(X), X["zone"] == "a"
    assert found[is_steady].sum() == pytest.approx(y[is_steady].sum(), rel=0.005)


def test_a_few_groups_that_all_succeeded_show_the_trials():
    trials, y = [5, 1, 11, 13, 175, 144, 168, 93, 48, 31, 462, 165], [5, 1, 11, 13, 57, 140, 14, 80, 13, 14, 75, 76]
    forecast = auto().fit(X[:12].assign(years=trials), y).predict_distribution(NEW[:5].assign(years=144))
    assert forecast.ppf(1).max() <= 144
