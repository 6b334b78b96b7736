"""The limits of reports and plots."""

from math import inf, nan
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import poisson

import pyfast
from pyfast import Forecast, plot
from pyfast._forecasts.batches import Gridded
from pyfast._forecasts.censored import Censoring, Watching
from pyfast._input.durations import Durations
from pyfast._reports import page, survival
from pyfast._reports.segments import Clusters
from pyfast._reports.study import Course
from pyfast._views import axis
from support.data import forest, numbers
from support.outcomes import refusal

X, y = numbers(24)
FORECAST = forest().fit(X, y).predict_distribution(X)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def course_of(series, times):
    return Course(np.array(series), np.array(times), sorted(set(series)))


def test_series_are_drawn_as_lines_if_they_have_two_times_each():
    assert course_of([0, 0, 1, 1], [1, 2, 0, 1]).has_lines
    assert not course_of([0, 0, 1, 1], [1, 2, 1, 1]).has_lines


def test_a_series_is_four_stretches_of_the_judged_time():
    stretches, moments = course_of([0] * 8 + [1] * 8, [*range(10, 18)] * 2).clusterings()
    assert (stretches.tolist(), moments.tolist()) == ([k // 2 for k in range(16)], [*range(8)] * 2)


def test_clusters_are_correlated_at_most_wholly():
    clusters = np.array([0, 0, 0, 1, 2, 3, 4, 5, 6])
    assert [Clusters(clusters, covered).correlation for covered in (clusters > 0, clusters < 0, clusters >= 0)] == [
        1,
        1,
        1,
    ]


def test_the_chance_of_so_many_ends_or_so_few():
    judged = SimpleNamespace(
        actual=np.array([0.0, 1, 9, 2]), outcomes=SimpleNamespace(mean=np.array([3, 0.1, 3, 2])), _of_ends=[]
    )
    expected = [2 * poisson.cdf(0, 3), 2 * poisson.sf(0, 0.1), 2 * poisson.sf(8, 3), 1]
    assert survival.JudgedDurations.chances_of_ends(judged, np.arange(4)) == pytest.approx(expected)
    judged._of_ends = [SimpleNamespace(design_effects=lambda _: 2)]
    assert survival.JudgedDurations.chances_of_ends(judged, np.arange(4))[2] == pytest.approx(2 * poisson.sf(2, 1))


def test_the_loss_is_integrated_from_zero_until_too_few_are_watched():
    own = Durations(np.array([0.5, 2, 4, 9]), np.ones(4, bool), np.full(4, -np.inf), False, "")
    watching = Watching(np.array([-np.inf]), (Censoring(np.array([1.0, 3, 5]), np.array([1, 0.5, 0.001, 0])),))
    assert survival._edges(own, watching, 99.0).tolist() == [0, 0.5, 2, 3]


@pytest.mark.parametrize(("n", "first"), [(40, 0), (41, 40)])
def test_of_more_than_forty_segments_the_worst_are_shown(n, first):
    shown = page._shown(SimpleNamespace(labels=range(n), badness=np.arange(n), segment=int))
    assert (len(shown), shown[0]) == (40, first)


@pytest.mark.parametrize(
    ("draw", "least", "most"),
    [
        (lambda count: plot.pit_histogram(y, FORECAST, bins=count), 1, 1000),
        (lambda depth: plot.tree(pyfast.DistributionTreeRegressor().fit(X, y), max_depth=depth), 0, 6),
        (lambda row: plot.contributions(pyfast.explain(forest().fit(X, y), X[:2], X[:1]), row), -2, 1),
    ],
)
def test_a_plots_count_has_its_limits(draw, least, most):
    assert f"must be from {least} to {most:,}" in refusal(draw, most + 1)


def test_what_a_plot_takes_and_refuses():
    assert [bool(refusal(plot.survival_curves, FORECAST, groups=np.arange(24) % count)) for count in (10, 11)] == [
        False,
        True,
    ]
    assert "strictly between" in refusal(plot.fan_chart, FORECAST, confidence_levels=1)
    assert "must be a pair" in refusal(plot.fan_chart, FORECAST, x=np.arange(24), history=(y, y, y))
    assert axis.places("x", [[1]], 1).tolist() == [1]
    with_a_gap = Forecast(Gridded(np.array([[nan, nan], [0, 1.0]])))
    assert plot.fan_chart(with_a_gap, [0, 9]).get_ylim()[1] < 2
    assert sum(bar.get_height() for bar in plot.pit_histogram([0, 9], with_a_gap, bins=1).containers[0]) == 1
    lines = plot.fan_chart(Forecast(Gridded(np.array([[0, 1, inf]])))).lines
    assert [line.get_label()[:2] for line in lines] == ["+∞", "me"]


@pytest.mark.parametrize(("zone", "hour"), [("UTC", "00:00"), ("+02:00", "02:00")])
def test_dates_are_labelled_in_their_own_zone(zone, hour):
    times = pd.Series(pd.date_range("1970-01-01", periods=24, freq="h", tz="UTC").tz_convert(zone))
    for x in times, times.to_frame():
        assert plot.fan_chart(FORECAST, x=x).xaxis.get_major_formatter().format_data_short(0).endswith(f"{hour}:00")
    assert not refusal(plot.fan_chart, FORECAST, x=pl.Series(range(24)))


def test_the_seen_curve_is_drawn_in_the_same_unit_of_time_as_the_forecast():
    spells = pd.DataFrame({"time": pd.to_timedelta(np.arange(1, 41), "D"), "event": np.arange(40) % 4 > 0})
    rows = np.arange(40.0)[:, None] // 3
    forecast = pyfast.SurvivalForestRegressor(random_state=0).fit(rows, spells).predict_distribution(rows)
    ax = plot.survival_curves(forecast, spells)
    assert ax.get_xlabel() == "time, in days"
    assert [line.get_xdata().max() for line in ax.lines[:2]] == pytest.approx([40, 40], abs=4)
