"""What a model says of itself must hold on new rows. `make census` asks the same of real tables."""

import numpy as np
import pandas as pd
import pytest

from pyfast import AutoForestRegressor, ConformalRegressor, DistributionForestRegressor, load, metrics
from pyfast._auto.learners import additive, basis, kernel
from pyfast._auto.learners.driver import LEARNERS, cross_fit
from pyfast._auto.learners.stack import stack_centres
from pyfast._auto.tabular import members
from pyfast._forecasts.mixture import NONE
from support.data import numbers
from support.saved_models import FOLDER
from support.twins import problem_of


def auto(**options):
    return AutoForestRegressor(random_state=0, **options)


def cells(n, seed=0):
    """Six kinds of row, with a skewed spread that differs between them."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(0, 3, n), random.integers(0, 2, n)]).astype(float)
    return X, X[:, 0] + (1 + 2 * X[:, 1]) * np.exp(0.6 * random.standard_normal(n))


KINDS = {
    "numbers": {},
    "labels": {"categorical_features": [0, 1]},
    "monotone": {"monotonic_cst": [1, 0]},
}


@pytest.mark.parametrize("kind", KINDS)
def test_few_cells_are_covered_and_judged_truly(kind):
    (X, y), (Z, z) = cells(1000), cells(4000, seed=1)
    model = auto(**KINDS[kind]).fit(X, y)
    forecast = model.predict_distribution(Z)
    assert metrics.coverage(z, forecast.interval(0.9)) == pytest.approx(0.9, abs=0.03)
    assert metrics.crps(y, model.oob_distribution()) == pytest.approx(metrics.crps(z, forecast), rel=0.1)


def test_out_of_bag_calibration_covers_few_cells():
    (X, y), (Z, z) = cells(1000), cells(4000, seed=1)
    model = ConformalRegressor(auto(), method="distributional", calibration="oob").fit(X, y)
    assert metrics.coverage(z, model.predict_interval(Z)) == pytest.approx(0.9, abs=0.03)


def pull(held_out_of, y, rows=range(4), by=3.0):
    """How far a row's held-out forecast follows its own target, as a share of that target's move. The other rows are
    drawn anew by the change, so their mean move is taken off."""
    before, shares = held_out_of(y), []
    for row in rows:
        moves = held_out_of(np.where(np.arange(len(y)) == row, y + by, y)) - before
        shares.append((moves[row] - np.nanmean(moves, axis=0)) / by)
    return np.mean(shares, axis=0)


@pytest.mark.parametrize("kind", KINDS)
def test_no_members_out_of_bag_forecast_follows_its_rows_own_target(kind):
    X, y = cells(300)

    def quartiles(target):
        signs = KINDS[kind].get("monotonic_cst")
        problem, _ = problem_of(X, target, n_categories=[3, 2] if kind == "labels" else None, signs=signs)
        stacked = stack_centres(problem, [additive.ADDITIVE])
        grown = (members._isotonic if signs else members._centred)(
            problem.blind_to(np.flatnonzero(problem.signs)), stacked
        )
        return grown.held_out.ppf(np.array([[0.25, 0.5, 0.75]]))

    assert np.abs(pull(quartiles, y)).max() < 0.1


@pytest.mark.parametrize("shape", ["cells", "wide"])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)
def test_no_centre_follows_its_rows_own_target(learner, shape, monkeypatch):
    """Of the wide table's columns, a centre takes the few that follow the targets best."""
    for module, limit in (basis, "_MOST_LINES"), (basis, "MOST_RAMPED"), (kernel, "_MOST_NUMBERS"):
        monkeypatch.setattr(module, limit, 20)
    X, y = cells(60)
    X = X if shape == "cells" else np.random.default_rng(0).random((60, 200))

    problem, targets = problem_of(X, y)

    def held_out(target):
        """The rows keep their order, and so their folds."""
        return cross_fit(learner, problem.learning(problem.target.learned_as(target))).held_out

    found = pull(held_out, targets.y, rows=range(5, 60, 10), by=8.0)
    assert (-0.3 if learner.name == "chained" else -0.1) < found < 0.1  # a chain moves away from it


@pytest.mark.parametrize("learner", [kernel.KERNEL, kernel.KERNEL_ON_ROWS], ids=["landmarks", "rows"])
def test_the_rows_that_teach_the_kernel_are_not_flattered(learner, monkeypatch):
    """Its thousand hyperparameters can learn the noise of the rows that teach them."""
    random = np.random.default_rng(0)
    problem = problem_of(random.random((200, 30)), random.standard_normal(200))[0]

    def error():
        return problem.target.squared_error(cross_fit(learner, problem).held_out) / problem.target.y.var()

    assert error() > 0.95
    teach = kernel._Taught.by
    monkeypatch.setattr(kernel._Taught, "by", lambda problem, cv, _, *view: teach(problem, cv, cv.rows, *view))
    assert error() < 0.8


def test_a_tree_of_back_test_errors_sees_all_of_a_rows_errors_or_none():
    _, y = numbers(200)
    held_out = auto(time_column=0).fit(np.arange(200)[:, None], y)._fitted.record.held_out
    for is_seen in (held_out.forecasts.base.leaves == NONE).T[:5]:
        assert 0 < len(set(held_out.rows[is_seen])) < is_seen.sum()
        assert not set(held_out.rows[is_seen]) & set(held_out.rows[~is_seen])


def test_the_spread_follows_a_level_that_many_columns_set():
    random = np.random.default_rng(0)
    X = random.standard_normal((5000, 12))
    level = X.sum(axis=1)
    y = level + np.exp(level / 6) * random.standard_normal(5000)
    intervals = auto().fit(X[:800], y[:800]).predict_interval(X[800:])
    found = metrics.coverage_by_group(y[800:], intervals, np.digitize(level[800:], [-3, 3]))
    assert found == pytest.approx({0: 0.9, 1: 0.9, 2: 0.9}, abs=0.06)


@pytest.mark.parametrize("factor", [5, -5, 1000])
def test_a_rare_peak_that_a_column_explains_is_forecast_beside_wild_targets(factor):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.random(1500), "sale": np.arange(1500) % 300 == 7})
    y = np.where(X["sale"], 100 * factor, 100) * (1 + 0.03 * random.standard_normal(1500))
    y[[0, 1]] = 1e9
    ordinary, peak = auto().fit(X, y).predict_quantiles({"x": [0.5] * 2, "sale": [False, True]}, [0.1, 0.5, 0.9])
    assert ordinary == pytest.approx([96, 100, 104], abs=3)
    assert peak[1] == pytest.approx(100 * factor, rel=0.1)


def test_a_target_that_is_looked_up_from_a_column_takes_the_sharp_forest():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 30, 1000), random.random((1000, 6))])
    y = random.standard_normal(30)[X[:, 0].astype(int)]
    model = auto().fit(X[:500], y[:500])
    assert model.weights_["sharp"] > 0.5
    assert metrics.crps(y[500:], model.predict_distribution(X[500:])) < 0.01


@pytest.mark.slow
def test_eight_units_are_allowed_for():
    random, shares = np.random.default_rng(0), []
    for _ in range(12):
        unit = np.append(np.arange(8).repeat(15), np.arange(8, 308))
        X = np.column_stack([unit, random.standard_normal(420), random.standard_normal(308)[unit]])
        y = X[:, 1] + 2 * random.standard_normal(308)[unit] + 0.5 * random.standard_normal(420)
        model = auto(unit_column=0).fit(X[:120], y[:120])
        shares.append(metrics.coverage(y[120:], model.predict_interval(X[120:])))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.06)
    assert "Student" in model.summary()


def test_a_blend_that_misses_its_own_rows_takes_its_intervals_further_out(monkeypatch):
    monkeypatch.setattr(members, "blend_weights", lambda records: np.eye(len(records))[0])
    (X, y), (Z, z) = numbers(600, 2), numbers(3000, 2, seed=1)
    model = auto().fit(X, y)  # only the fine forest, which is too narrow on two noisy columns, and more so on one
    assert "To cover its held-out rows" in " ".join(model.summary().split())
    assert metrics.coverage(z, model.predict_interval(Z)) > 0.86
    with pytest.warns(UserWarning, match="cover only 6.% of its out-of-bag rows"):
        auto().fit(X[:, :1], y)


@pytest.mark.filterwarnings("error")
def test_a_plain_forest_says_when_its_intervals_are_far_too_narrow():
    (X, y), (Z, z) = numbers(600, 1), numbers(3000, 1, seed=1)
    model = DistributionForestRegressor(min_samples_leaf=1, leave_one_out=False, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="90% intervals cover only [5-7].% of its out-of-bag rows"):
        assert metrics.coverage(z, model.predict_interval(Z)) < 0.8
    assert metrics.coverage(z, model.set_params(min_samples_leaf=20).fit(X, y).predict_interval(Z)) > 0.85


def test_the_summary_of_an_automatic_forest_of_the_second_release_says_that_it_was_migrated():
    assert "leak was removed on loading" in " ".join(load(FOLDER / "v2" / "auto-monotone.scorewood").summary().split())


def test_a_wild_residual_at_a_small_scale_is_not_magnified_at_a_large_one():
    X, noise = numbers(1800, 2)
    y = np.exp(9 * X[:, 0] + 0.1 * noise)
    X[0, 0], y[0] = 0.3, 20_000
    means = auto().fit(X[:800], y[:800]).predict(np.column_stack([np.full(1000, 0.97), X[800:, 1]]))
    assert means.max() < 1.5 * np.exp(9.4 * 0.97)  # the true median
