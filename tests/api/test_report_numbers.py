"""A report's numbers, worked out again from their definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import binom, norm, poisson

import pyfast
from pyfast._auto.series.clock import PLAIN, Clock
from pyfast._auto.series.past import Past
from pyfast._auto.series.summary import seasonal_naive_crps
from pyfast._input.columns import of_any
from pyfast._input.durations import read_durations
from pyfast._reports.outcomes import PIT_LEVELS, Outcomes, judge, places_among
from pyfast._reports.segments import Clusters, Judged, segments_of
from pyfast._reports.survival import JudgedDurations
from support.data import forest, numbers


@pytest.mark.parametrize(("step", "cycles"), [(12, 1), (15, 1), (16, 2)])
@pytest.mark.parametrize("scatter", [0, 1.5])
def test_seasonal_naive_is_normal_around_the_last_season(step, cycles, scatter):
    """Each value is 2 above that of a season before."""
    steps = np.arange(12)
    values = np.array([1.0, 4, 2, 3])[steps % 4] + 2 * (steps // 4)
    past = Past(np.array([12]), steps, values, np.full(12 * bool(scatter), scatter, float))
    law = norm(values[8 + step % 4], np.sqrt(np.pi / 2 * (4 * cycles + scatter**2)))
    expected = quad(lambda t: law.cdf(t) ** 2, -50, 9)[0] + quad(lambda t: law.sf(t) ** 2, 9, 50)[0]
    found = seasonal_naive_crps(
        past, Clock(PLAIN, None, 0, 1, (4,)), past.ask(np.array([0]), np.array([step])), np.array([9.0])
    )
    assert found == pytest.approx([expected])


def test_each_rows_outcome_beside_its_forecast():
    X, y = numbers(60)
    model = forest().fit(X[:30], y[:30])
    found = judge(model, X, y, 0.8)
    expected = model.predict_quantiles(X, [0.1, 0.5, 0.9])
    assert np.array_equal(np.column_stack([found.low, found.median, found.high]), expected)
    assert np.abs(found.pit - model.predict_distribution(X).cdf(y))[30:].max() <= 1 / len(PIT_LEVELS)
    tied = places_among(np.tile([1.0, 2, 2, 3], (4000, 1)), np.full(4000, 2.0))
    assert (tied.min(), tied.max()) == pytest.approx((1 / 5, 4 / 5), abs=0.002)


@pytest.mark.parametrize(("n", "labels"), [(12, [*range(12)]), (16, [f"{k} to {k + 1}" for k in range(0, 16, 2)])])
def test_more_than_twelve_numbers_are_cut_into_eight_ranges(n, labels):
    found = segments_of(of_any([*range(n)], "x"))
    assert found.labels == labels
    assert found.codes.tolist() == [k * len(labels) // n for k in range(n)]


def test_ranges_of_durations_and_of_dates_with_a_gap():
    found = segments_of(of_any(pd.Series([*pd.date_range("2024-01-01", periods=16), None]), "x"))
    assert (found.labels[0], found.labels[-1], found.codes[-1]) == ("2024-01-01 to 2024-01-02", None, 8)
    assert segments_of(of_any(pd.Series(pd.to_timedelta(range(16), "m")), "x")).labels[0] == "0 s to 60 s"


def shared_within(units, values):
    """The mean product of two rows of one unit, over the variance."""
    centred = values - values.mean()
    pairs = [centred[i] * centred[j] for i, j in combinations(range(len(units)), 2) if units[i] == units[j]]
    return np.mean(pairs) / centred.var()


def test_a_segments_rows_count_for_less_as_its_units_are_missed_together():
    units, codes = np.arange(24) // 3, np.arange(24) // 12
    y = np.array([5.0, 5, 5, 5, 5, 0, 0, 1, 0, 1, 1, 0] + [0, 1] * 6)
    outcomes = Outcomes(y, y + 1, y, np.zeros(24), np.ones(24), y, y)
    judged = Judged(outcomes, 2 * y, [units], 0.8)
    scores = judged.scores(codes)
    worth = 12 / (1 + 2 * shared_within(units, 1.0 * (y <= 1)))
    assert scores["coverage"] == pytest.approx([7 / 12, 1])
    assert scores["coverage_error"] == pytest.approx([np.sqrt(0.16 / worth)] * 2)
    assert scores["balance"] == pytest.approx([40 / 28, 3])
    alone = Judged(outcomes, y, [], 0.8)
    assert alone.chances(alone.scores(codes), codes) == pytest.approx([binom.sf(4, 12, 0.2), 1])
    assert [Clusters(units, np.full(24, covered)).correlation for covered in (0.0, 1.0)] == [1, 1]


@pytest.mark.parametrize("per_unit", [1, 4])
def test_a_report_of_durations(per_unit):
    random = np.random.default_rng(0)
    X = random.random((240, 1))
    units = np.arange(120) // per_unit
    ends = np.ceil(random.exponential(3 + 9 * X[:, 0]) * np.tile(random.choice([0.2, 2], 120)[units], 2))
    y = pd.DataFrame({"time": np.minimum(ends, 20), "event": ends <= 20})
    model = pyfast.SurvivalForestRegressor(random_state=0).fit(X[:120], y[:120])
    forecast, new = model.predict_distribution(X[120:]), y[120:]
    judged = JudgedDurations(forecast, read_durations(new, 120), model._fitted, [units], 0.5)
    outcomes = judged.outcomes
    assert np.array_equal(
        np.column_stack([outcomes.low, outcomes.median, outcomes.high]), forecast.ppf([0.25, 0.5, 0.75])
    )
    assert np.array_equal(outcomes.y > new["time"], ~new["event"])

    passing = np.column_stack([forecast.sf(time) for time in range(21)])
    hazards = (1 - passing[:, 1:] / passing[:, :-1]) * (np.arange(1, 21) <= new[["time"]].to_numpy())
    assert outcomes.mean == pytest.approx(hazards.sum(axis=1))
    assert judged.horizon == 20

    codes = np.arange(120) // 60
    dispersion = 1 + (per_unit - 1) * shared_within(units, judged.actual - outcomes.mean) if per_unit > 1 else 1
    assert 1 + judged._of_ends[0].design_effects(codes) == pytest.approx([dispersion] * 2)
    if per_unit == 1:
        seen, expected = np.bincount(codes, new["event"]), np.bincount(codes, outcomes.mean)
        two_sided = np.minimum(2 * np.minimum(poisson.cdf(seen, expected), poisson.sf(seen - 1, expected)), 1)
        assert judged.chances_of_ends(codes) == pytest.approx(two_sided)
    risks = [forecast[rows].cdf(10).mean() for _, rows in judged.by_risk()]
    assert risks == sorted(risks)
