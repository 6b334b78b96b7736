"""What a plot draws is where its numbers say. `test_plot.py` has its labels and its refusals."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pyfast
from pyfast import Explanation, plot
from pyfast._views.tree_plot import _Axis, as_text, short_number
from support.data import forest, numbers

X, y = numbers(100)
MODEL = forest().fit(X, y)
FORECAST = MODEL.predict_distribution(X)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def named(artists, start):
    [found] = [each for each in artists if each.get_label().startswith(start)]
    return found


def edges(band):
    """The places of a filled band, and its lower and upper edge at each."""
    corners = pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    return corners.reset_index().to_numpy()


def test_a_fan_chart():
    order = np.argsort(X[:, 0])
    ax = plot.fan_chart(FORECAST, y, x=X[:, 0], confidence_levels=[0.5, 0.9], history=([-1, -3, -2], [1, 3, 2]))
    for level in 0.5, 0.9:
        expected = np.column_stack([X[:, 0], FORECAST.interval(level)])[order]
        assert edges(named(ax.collections, f"{100 * level:g}% interval")) == pytest.approx(expected)
    assert ax.collections[0].get_label().startswith("90%")
    assert named(ax.lines, "median").get_ydata() == pytest.approx(FORECAST.ppf(0.5)[order, 0])
    assert named(ax.lines, "outcome").get_ydata() == pytest.approx(y[order])
    assert named(ax.lines, "history").get_xydata().tolist() == [[-3, 3], [-2, 2], [-1, 1]]


def test_wild_outcomes_are_marked_half_the_range_beyond_the_bands():
    ax = plot.fan_chart(FORECAST, [-70, 500, 900, *y[3:]], x=np.arange(100), confidence_levels=0.8)
    low, high = FORECAST.ppf(0.1).min(), FORECAST.ppf(0.9).max()
    below, above = low - (high - low) / 2, high + (high - low) / 2
    assert named(ax.lines, "2 above, as far as 900").get_xydata() == pytest.approx(np.array([[1, above], [2, above]]))
    assert named(ax.lines, "1 below, as far as -70").get_xydata() == pytest.approx(np.array([[0, below]]))
    assert ax.get_ylim() == pytest.approx((below - 0.03 * (above - below), above + 0.03 * (above - below)))


@pytest.mark.parametrize(("n", "each"), [(400, 1), (600, 3)])
def test_beyond_400_rows_neighbours_are_averaged(n, each):
    long = FORECAST[np.arange(n) % 100]
    found = named(plot.fan_chart(long, x=np.arange(n)).lines, "median").get_xydata()
    expected = np.column_stack([np.arange(n), long.ppf(0.5)]).reshape(-1, each, 2).mean(axis=1)
    assert found == pytest.approx(expected)


def test_the_effect_of_a_label_is_the_mean_of_the_rows_quantiles():
    table = pd.DataFrame({"kind": np.where(X[:, 0] > 0.5, "b", "a"), "size": X[:, 2]})
    model = forest().fit(table, y)
    ax = plot.effect(model, table, "kind", confidence_levels=[0.8, 0.9])
    for place, (bar, label) in enumerate(zip(ax.patches[2:], ax.get_xticklabels(), strict=True)):
        low, median, high = model.predict_quantiles(table.assign(kind=label.get_text()), [0.1, 0.5, 0.9]).mean(axis=0)
        assert (bar.get_center()[0], bar.get_y(), bar.get_height()) == pytest.approx((place, low, high - low))
        assert named(ax.collections, "median").get_segments()[place].mean(axis=0) == pytest.approx([place, median])


def test_the_ranges_that_chance_allows():
    ax = plot.pit_histogram(y, FORECAST, bins=5)
    band = named(ax.patches, "95% range").get_extents().transformed(ax.transData.inverted())
    assert band.intervaly == pytest.approx(binom.ppf([0.025, 0.975], 100, 0.2) / 20)
    assert ax.lines[0].get_ydata() == [1, 1]
    assert ax.get_xlim() == (0, 1)

    ax = plot.calibration_curve(y, FORECAST, random_state=0)
    assert edges(ax.collections[0])[30] == pytest.approx([0.3, *binom.ppf([0.025, 0.975], 100, 0.3) / 100])
    levels, shares = named(ax.lines, "observed").get_data()
    assert shares == pytest.approx([(FORECAST.pit(y, 0) <= level).mean() for level in levels])
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [1, 1]]
    assert ax.get_xlim() == ax.get_ylim() == (0, 1)


EXPLAINED = Explanation(
    values=np.array([[1.0, -4, 2], [0.5, 1, -9]]),
    base_value=10.0,
    standard_errors=np.array([[0.25, 0.5, 0], [0, 0, 0]]),
    feature_names=["a", "b", "c"],
    data=np.array([[1234.5, "x", None], [2.0, "y", 7.0]], object),
    quantity="mean",
)


def test_a_waterfall_runs_from_the_base_value_to_the_forecast():
    ax = plot.contributions(EXPLAINED, -2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b = x", "c = missing", "a = 1,234"]
    assert [(bar.get_x(), bar.get_width()) for bar in ax.patches] == [(10, -4), (6, 2), (8, 1)]
    assert ax.patches[0].get_facecolor() != ax.patches[1].get_facecolor() == ax.patches[2].get_facecolor()
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("-4", (10, 0)), ("+2", (8, 1)), ("+1", (9.5, 2))]
    assert [own[:, 0].tolist() for own in ax.collections[0].get_segments()] == [[5, 7], [8, 8], [8.5, 9.5]]
    assert [named(ax.lines, name).get_xdata()[0] for name in ("background: 10", "this row: 9")] == [10, 9]
    assert not plot.contributions(EXPLAINED, 1).collections


def test_a_summary_has_the_heaviest_column_first_and_colours_by_rank():
    ax = plot.contributions(EXPLAINED)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "b", "a"]
    for place, (dots, column) in enumerate(zip(ax.collections, EXPLAINED.values.T[::-1], strict=True)):
        assert dots.get_offsets()[:, 0].tolist() == column.tolist()
        assert np.abs(dots.get_offsets()[:, 1] - place).max() <= 0.31
    assert ax.collections[2].get_facecolors() == pytest.approx(plt.get_cmap("viridis")([0.75, 0.25]))
    assert ax.lines[0].get_xdata() == [0, 0]


def test_a_tree_shows_each_end_and_its_numbers():
    target = np.arange(20.0) + 40 * (np.arange(20) >= 10)
    model = pyfast.DistributionTreeRegressor(min_samples_leaf=10).fit(np.arange(20)[:, None], target)
    ax = plot.tree(model)
    texts = [text.get_text() for text in ax.texts]
    assert "median 4, mean 4.5\n80% from 0 to 8\nweight 10" in texts
    assert "median 54, mean 54.5\n80% from 50 to 58\nweight 10" in texts
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "19.7", "39.3", "59"]
    for level, (stairs, own) in enumerate(zip(ax.patches, np.split(target, 2), strict=True)):
        counts = np.histogram(own, 30, (0, 59))[0]
        assert stairs.get_data().values == pytest.approx(0.75 * counts / counts.max() - level)
    left, right = ax.get_xlim()
    branches = [line.get_xdata() for line in ax.lines if len(line.get_xdata()) == 3]
    assert len(branches) == 2
    assert all(left < fork == corner < end < 0 < 1 < right for fork, corner, end in branches)
    assert "weight 20, splits further" in plot.tree(model, max_depth=0).texts[0].get_text()


@pytest.mark.parametrize("skew", ["none", "upwards", "both ways"])
def test_the_ticks_of_a_trees_axis_name_the_values_that_lie_there(skew):
    even = np.linspace(-9, 9, 400)
    targets = {"none": even + 20, "upwards": np.exp(even) + 5, "both ways": np.sinh(even) + 5}[skew]
    axis = _Axis.of(targets)
    assert (axis.low, axis.high, axis.bend is None) == (targets[2], targets[-3], skew == "none")
    assert axis.value(axis.place(targets[2:-2])) == pytest.approx(targets[2:-2])
    assert axis.place(targets)[[0, 2, -3, -1]] == pytest.approx([0, 0, 1, 1])
    assert np.ptp(axis.place(targets)[100:300]) > 0.3


def test_short_forms():
    assert [*map(short_number, (999.4, 1000, -12345.6, 1e9, 0.012345))] == [
        "999",
        "1,000",
        "-12,346",
        "1e+09",
        "0.0123",
    ]
    assert [as_text("a  b\nc", 5), as_text("abcdef", 5)] == ["a b c", "abcd…"]


def test_the_allocation_and_the_path_show_the_models_own_numbers():
    model = pyfast.RegionalTreeRegressor(12, n_regions=3, random_state=0).fit(X, y)
    fit = model._fitted
    bars = {each.get_label(): each for each in plot.allocation(model).containers}
    for name, leaves in (
        ("oracle", fit.oracle.leaves),
        ("realised", fit.realised),
        ("proportional", fit.proportional.leaves),
    ):
        assert bars[name].datavalues.tolist() == leaves.tolist()
    assert [bar.get_center()[1] for bar in bars["realised"]] == pytest.approx(range(len(fit.realised)))

    model = pyfast.ValidatedTreeRegressor(leaf_penalty=1, random_state=0).fit(X, y)
    found, chosen = model.candidates_, model.selection_
    ax = plot.selection_path(model)
    assert named(ax.lines, "loss + penalty").get_ydata() == pytest.approx(found.loss + found.penalty)
    assert named(ax.lines, "chosen").get_xydata().tolist() == [[found.n_leaves[chosen.index], found.loss[chosen.index]]]
    band = np.column_stack([found.n_leaves, np.maximum(found.loss - chosen.epsilon, 0), found.loss + chosen.epsilon])
    assert edges(ax.collections[0]) == pytest.approx(band[np.argsort(found.n_leaves)])


def test_survival_curves_beside_what_was_seen():
    forecast = pyfast.DistributionTreeRegressor().fit([[0]] * 4, [1, 2, 3, 8]).predict_distribution([[0]] * 4)
    lives = {"time": [1, 2, 3, 6], "event": [True, False, True, False]}
    ours, seen, _ = plot.survival_curves(forecast, lives).lines
    times, chances = ours.get_data()
    assert (times[0], times[-1]) == (0, 6)
    assert chances == pytest.approx([(np.array([1, 2, 3, 8]) > time).mean() for time in times])
    times, chances = seen.get_data()
    assert times[-1] == 6
    assert chances == pytest.approx(np.select([times < 1, times < 3], [1, 0.75], 0.375))
