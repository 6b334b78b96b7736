"""The whole automatic fit. Given pyfast's choices, pyref gives the same forecast; and each choice obeys its rule."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given
from sklearn.base import BaseEstimator, RegressorMixin

from pyfast import AutoForestRegressor
from pyfast._auto.adjust import small_sample
from pyfast._auto.learners import basis, boosting, kernel, ridge, stack
from pyfast._auto.tabular import centred, members
from pyfast._auto.tabular.blend import Blend
from pyref.auto.choose import AutoForest
from pyref.auto.learners import additive as ref_additive
from pyref.auto.learners import kernel as ref_kernel
from pyref.auto.problem import forests as ref_forests
from pyref.auto.problem.chooser import Chooser
from pyref.auto.problem.problem import Effort
from pyref.table import Table
from support import strategies as s
from support.cases import FEATURES, TARGETS, as_columns, case
from support.whole_fit import FAR_LEVELS, LEVELS, SMALL, choices_of, losses_of, with_effort

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("quick_algebra")]


class Hurdle(RegressorMixin, BaseEstimator):
    """A user's own centre: a fixed curve of the first column, plus the mean residual."""

    def fit(self, X, y, sample_weight=None):
        self.offset_ = np.average(y - np.exp(2 * np.array(X["x0"])), weights=sample_weight)
        return self

    def predict(self, X):
        return self.offset_ + np.exp(2 * np.array(X["x0"]))


def fit_law(table):
    distribution = Hurdle().fit({"x0": [row[0] for row in table.X]}, np.array(table.y, float), np.array(table.w, float))
    return lambda row: distribution.predict({"x0": row[0]})


def costs(random, expected):
    return np.array([random.lognormal(3, 0.7, count).sum() for count in random.poisson(expected)])


CAP = 70.5
EVENTS = {
    "rare counts": lambda random, expected: random.poisson(expected / 12),
    "clustered counts": lambda random, expected: random.poisson(expected * random.gamma(2, 0.5, len(expected))),
    "steady counts": lambda random, expected: np.round(expected),
    "large counts": lambda random, expected: random.poisson(12 * expected),
    "coarse counts": lambda random, expected: random.poisson(expected * random.gamma(0.9, 200, len(expected))),
    "capped costs": lambda random, expected: np.minimum(costs(random, expected), CAP),
    "0 or 1": lambda random, expected: np.minimum(random.poisson(expected), 1),
    "rare costs": lambda random, expected: costs(random, expected / 10),
    "whole costs": lambda random, expected: costs(random, expected).round(),
    "patchy costs": lambda random, expected: costs(random, 9 * expected * (np.arange(len(expected)) % 4 > 0)),
    "certain costs": lambda random, expected: costs(random, 30 * expected),
    "a wild cost": lambda random, expected: costs(random, expected) + 1e5 * (np.arange(len(expected)) == 3),
}


def case_of_events(target, features, seed, n=42, has_exposure=True):
    """One training row has no exposure, and the new ones have a short, a usual and a long one."""
    made = case("linear", set(features) - {"a law"}, seed, n)
    random = np.random.default_rng(seed)
    exposure = np.append(0, random.uniform(0.3, 2, n - 1)) if has_exposure else np.ones(n)
    made.y = EVENTS[target](random, exposure * np.exp(2 * np.array([row[0] for row in made.X]) - 0.5)).tolist()
    made.bounds = (0, CAP) if target == "capped costs" else None
    made.exposure = [*exposure.tolist(), 0.05, 1, 4] if has_exposure else None
    return made


def assert_same_fit(made, effort=SMALL):
    model = AutoForestRegressor(
        made.bounds,
        random_state=made.seed,
        unit_column=None if made.units is None else "unit",
        monotonic_cst={f"x{k}": sign for k, sign in made.signs.items()},
        centres={"law": Hurdle()} if made.has_law else None,
        exposure_column=None if made.exposure is None else "exposure",
    )
    later = made.exposure and made.exposure[len(made.X) :]
    with with_effort(effort):
        model.fit(as_columns(made.X, made.units, made.exposure), made.y, made.w)
    forecast = model.predict_distribution(as_columns(made.new, made.units, later))

    # A column with a role is a constant among the features, so it counts where trees draw some of them.
    constant = [0 for role in (made.units, made.exposure) if role is not None]
    table = Table.of([[*row, *constant] for row in made.X], made.y, made.w, made.categorical)
    chooser = Chooser(choices_of(model._fitted))
    expected = AutoForest(
        table,
        made.seed,
        units=made.units,
        signs=made.signs,
        limits=made.bounds,
        centres={"law": fit_law} if made.has_law else None,
        exposure=made.exposure,
        effort=effort,
        chooser=chooser,
    )

    def near(values):
        """A ridge at the least penalty loses eleven digits."""
        return pytest.approx(np.array(values, float), rel=1e-4, abs=1e-4 * np.median(np.abs(made.y)) + 1e-10)

    losses = losses_of(model._fitted)
    assert losses.keys() == expected.model.losses.keys()
    differing = [name for name in losses if losses[name] != pytest.approx(expected.model.losses[name], rel=1e-4)]
    assert not differing, f"other losses for {differing}"
    assert not chooser.problems, "\n".join(chooser.problems)
    assert chooser.followed.items() <= chooser.made.items()
    distributions = [expected.forecast([*row, *constant], later[k] if later else 1) for k, row in enumerate(made.new)]
    assert forecast.ppf(LEVELS + FAR_LEVELS) == near(
        [[distribution.ppf(level) for level in LEVELS + FAR_LEVELS] for distribution in distributions]
    ), "other forecasts"
    assert forecast.mean() == near([distribution.mean() for distribution in distributions])
    assert model.feature_importances_ == pytest.approx(expected.importances, abs=1e-4)
    return model


@pytest.mark.slow
@given(s.whole_fits(TARGETS, FEATURES))
@s.examples(0.08)
def test_the_whole_fit(drawn):
    assert_same_fit(case(*drawn))


@pytest.mark.slow
def test_a_constant_centre_gives_no_column_importance():
    model = assert_same_fit(case("curved", ["dates", "labels", "signs"], 63561505))
    assert model.feature_importances_[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("target", "feature"), s.pairs(TARGETS, FEATURES, one_in=4))
def test_each_kind_of_target_with_each_kind_of_table(target, feature):
    assert_same_fit(case(target, [feature], seed=len(target + feature)))


@pytest.mark.slow
def test_the_contest_with_events_counts_a_row_that_only_some_members_can_forecast():
    model = assert_same_fit(case("counts", ["signs"], seed=11))
    assert model.weights_["events"] == 1


def test_a_fit_of_counts():
    assert_same_fit(case_of_events("clustered counts", ["weights"], 0, n=24))


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["trials", "ceiling", "cap"])
def test_a_limit_that_the_data_show(limit):
    made = case_of_events("large counts", [], 0, n=60)
    random = np.random.default_rng(0)
    trials, share = (
        random.integers(1, 4, 60),
        0.6 + np.array([row[0] for row in made.X]) / 3,
    )
    used = trials * np.minimum(random.lognormal(share - 1, 0.6), 1)
    successes = random.binomial(trials, share)
    y, words = {
        "trials": (successes, "beta-binomial"),
        "ceiling": (7.5 * used, "7.5 times its exposure"),
        "cap": (np.minimum(used, 1.1), "within [0, 1.1]"),
    }[limit]
    made.y, made.exposure = y.tolist(), [*trials.tolist(), 0.5, 2, 900]
    assert words in " ".join(assert_same_fit(made).summary().split())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["all at their cap", "steep", "one in sixty"])
def test_extreme_costs(kind):
    made = case_of_events("rare costs", [], 0, n=60 if kind == "one in sixty" else 24)
    a = np.array([row[0] for row in made.X])
    made.y = {
        "all at their cap": np.full(len(a), np.pi),
        "steep": np.exp(12 * a) * np.random.default_rng(0).lognormal(0, 0.1, len(a)),
        "one in sixty": np.pi * (a == a.max()),
    }[kind].tolist()
    made.exposure[0] = 1
    made.bounds = (0, np.pi) if kind == "all at their cap" else None
    assert_same_fit(made)


@pytest.mark.slow
def test_classes_of_dispersion():
    made = case_of_events("large counts", [], 0, n=80)
    random = np.random.default_rng(0)
    luck = np.where([row[0] > 0.5 for row in made.X], random.choice([0.2, 1.8], 80), 1)
    made.y = (np.array(made.exposure[:80]) * luck * random.lognormal(3, 0.05, 80)).tolist()
    assert "2 classes of dispersion" in " ".join(assert_same_fit(made).summary().split())


@pytest.mark.slow
@given(s.whole_fits(EVENTS, FEATURES))
@s.examples(0.05)
def test_the_whole_fit_of_events(drawn):
    made = case_of_events(*drawn)
    assume(any(made.y[:-1]))
    assert_same_fit(made)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "feature"),
    [
        *(("rare counts", "signs"), ("clustered counts", "units"), ("large counts", "weights")),
        ("coarse counts", "gaps"),
        *(("steady counts", "labels"), ("rare costs", "weights"), ("whole costs", "rare labels")),
        *(("patchy costs", "signs"), ("certain costs", "dates"), ("a wild cost", "units"), ("capped costs", "gaps")),
    ],
)
def test_each_kind_of_event(target, feature):
    assert_same_fit(case_of_events(target, [feature], seed=len(target)))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["rare counts", "rare costs"])
def test_events_with_no_exposure_that_beat_the_forests(target):
    assert assert_same_fit(case_of_events(target, [], seed=1, has_exposure=False)).weights_["events"] == 1


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_tiny_table(n):
    assert_same_fit(case("linear", [], 0, n))


@pytest.mark.slow
def test_a_table_with_rows_enough_for_an_isotonic_curve_and_for_no_small_sample_correction():
    fit = assert_same_fit(case("skewed", ["signs"], 0, n=150), SMALL._replace(one_tree_in=4))._fitted
    assert small_sample.SmallSample not in map(type, fit.adjustments)
    assert len(fit.members[fit.guide].curve.knots) > 1


def test_a_centre_of_the_users_own():
    made = case("lawful", ["a law", "weights", "units"], 0, n=24)
    made.X[0][0], made.y[0] = 3, np.exp(6)  # a far target that only the law explains
    model = assert_same_fit(made)
    assert model._fitted.users_models


def test_a_table_with_too_many_numbers(monkeypatch):
    for module, limit in [
        *((basis, "_MOST_LINES"), (basis, "MOST_RAMPED"), (kernel, "_MOST_NUMBERS")),
        *((ref_additive, "MOST_LINES"), (ref_additive, "MOST_RAMPED"), (ref_kernel, "MOST_NUMBERS")),
    ]:
        monkeypatch.setattr(module, limit, 1)
    assert_same_fit(case("linear", [], 1))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["stepped", "counts"])
def test_with_the_real_numbers_of_trees_and_rounds(target):
    assert Effort()[:4] == (1, boosting.MOST_ROUNDS, boosting.PATIENCE, members.SMALL_TABLE)
    assert_same_fit(case(target, [], 0, n=24), Effort())


@pytest.mark.parametrize("d", [40, 41])
def test_a_wide_table_counts_as_a_longer_one(d):
    problem = SimpleNamespace(n=3000, d=d, effort=Effort())
    growing = SimpleNamespace(problem=problem, name="centred", forest_settings=SimpleNamespace(n_trees=100))
    growing.up_to = lambda n_trees: (n_trees,)
    expected = ref_forests.pilot(problem, ref_forests.ForestSettings(None, 0.5, 100)).n_trees
    assert members._begun(growing, lambda n_trees: n_trees) == expected == {40: 100, 41: 40}[d]


def test_a_large_table():
    assert Effort().large_table == boosting.LARGE_TABLE
    assert_same_fit(case("stepped", [], 0, n=40), SMALL._replace(large_table=20))


# ---- The comparison can fail ----


def leak_the_centre(monkeypatch):
    """The forest of residuals sees the held-out centre, as in release 0.2.0."""
    begin_centred = members._centred

    def leaking(problem, stacked):
        x = np.vstack([problem.table.x, stacked.held_out])
        table = replace(problem.table, x=x, n_categories=np.append(problem.table.n_categories, np.uint32(0)))
        grown = begin_centred(
            replace(problem, table=table), stacked._replace(influence=np.append(stacked.influence, 0))
        )
        return grown._replace(importances=grown.importances[:-1])

    def forecast(self, encoded):
        centre = self.stack.predict(encoded)
        residuals = self.residuals.forecast(encoded.with_columns([centre]))
        return centred.Affine(residuals, self.scale.at(centre), centre)

    monkeypatch.setattr(members, "_centred", leaking)
    monkeypatch.setattr(members, "compacted", lambda ensemble, *_: ensemble)
    monkeypatch.setattr(centred.Centred, "forecast", forecast)
    monkeypatch.setattr(Blend, "of", lambda *_: None)


FAULTS = {
    "no fault": (lambda _: None, None),
    "a leak": (leak_the_centre, r"other losses for \['centred'\]"),
    "few penalties": (lambda patch: patch.setattr(ridge, "STRENGTHS", np.array([2])), "additive strength is 2"),
    "a stack that keeps too little": (lambda patch: patch.setattr(stack, "NEGLIGIBLE", 9), "stack is"),
    "no correction": (lambda patch: patch.setattr(small_sample, "LEAST_CORRECTION", 9), "other forecasts"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_between_the_parts_is_caught(fault, monkeypatch):
    put_in, complaint = FAULTS[fault]
    put_in(monkeypatch)
    with pytest.raises(AssertionError, match=complaint) if complaint else nullcontext():
        assert_same_fit(case("linear", [], 8, n=24), SMALL._replace(one_tree_in=4) if fault == "a leak" else SMALL)
