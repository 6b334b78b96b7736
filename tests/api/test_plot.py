import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.text import Text

from pyfast import DistributionTreeRegressor, RegionalTreeRegressor, ValidatedTreeRegressor, explain, plot
from support.data import forest, frame

PRICE = r"$\nonsense{ or $"  # cannot be rendered as mathematics
X, y = frame()
X = X.rename(columns={"size": PRICE}).replace({"Oslo": PRICE})
FORECAST = forest().fit(X, y).oob_distribution()
EXPLAINED = explain(forest().fit(X, y), X[:20], X[-5:])

PLOTS = {
    "fan": lambda **ax: plot.fan_chart(FORECAST, **ax),
    "fan against x": lambda **ax: plot.fan_chart(FORECAST, pd.Series(y, name=PRICE), x=X[PRICE], **ax),
    "fan against dates": lambda **ax: plot.fan_chart(FORECAST, y, x=X["when"], **ax),
    "fan with history": lambda **ax: plot.fan_chart(FORECAST[:9], x=X["when"][:9], history=(X["when"], y), **ax),
    "waterfall": lambda **ax: plot.contributions(EXPLAINED, 0, **ax),
    "contributions": lambda **ax: plot.contributions(EXPLAINED, **ax),
    "effect of a number": lambda **ax: plot.effect(forest().fit(X, y), X[:20], PRICE, **ax),
    "effect of a label": lambda **ax: plot.effect(forest().fit(X, y), X[:20], "city", **ax),
    "pit": lambda **ax: plot.pit_histogram(y, FORECAST, **ax),
    "calibration": lambda **ax: plot.calibration_curve(y, FORECAST, **ax),
    "tree": lambda **ax: plot.tree(DistributionTreeRegressor().fit(X, y, 1 + X["new"]), **ax),
    "one leaf": lambda **ax: plot.tree(DistributionTreeRegressor().fit(X, 0 * y), **ax),
    "allocation": lambda **ax: plot.allocation(RegionalTreeRegressor(12, region_column="city").fit(X, y), **ax),
    "path": lambda **ax: plot.selection_path(ValidatedTreeRegressor(leaf_penalty=1).fit(X, y), **ax),
    "tight path": lambda **ax: plot.selection_path(ValidatedTreeRegressor().fit(X, X["new"]), **ax),
}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_renders_with_a_labelled_axis(name):
    ax = PLOTS[name]()
    ax.figure.savefig(io.BytesIO())
    assert ax.get_xlabel()
    given = plt.subplots()[1]
    assert PLOTS[name](ax=given) is given


@pytest.mark.parametrize(
    "name", ["fan against x", "tree", "allocation", "waterfall", "contributions", "effect of a label"]
)
def test_names_stay_text(name):
    assert any(r"\$" in text.get_text() for text in PLOTS[name]().findobj(Text))


def test_the_plots_show_the_forecast():
    assert np.array_equal(PLOTS["fan"]().lines[0].get_ydata(), np.sort(FORECAST.ppf(0.5)[:, 0]), equal_nan=True)
    pit = FORECAST.pit(y, random_state=0)
    bars = plot.pit_histogram(y, FORECAST, bins=4, random_state=0).containers[0]
    assert bars.datavalues == pytest.approx(np.histogram(pit[~np.isnan(pit)], 4, (0, 1), density=True)[0])


def test_bad_arguments():
    for call, cause in [
        (lambda: plot.tree(forest()), "single-tree"),
        (lambda: plot.fan_chart(FORECAST, x=[1]), "one value for each"),
        (lambda: plot.fan_chart(FORECAST, x=X["city"]), "not text"),
        (lambda: plot.pit_histogram([], FORECAST[:0]), "no rows"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            call()


def test_one_outlier_does_not_flatten_a_fan_chart():
    assert plot.fan_chart(FORECAST, np.append(y[1:], 1e6)).get_ylim()[1] < 3 * y.max()


def test_a_long_fan_chart_is_thinned_and_keeps_its_level():
    long = FORECAST[np.arange(24_000) % len(FORECAST)]
    median = next(line for line in plot.fan_chart(long).lines if line.get_label() == "median").get_ydata()
    assert len(median) < 5000
    assert median.mean() == pytest.approx(np.nanmean(FORECAST.ppf(0.5)), rel=0.01)


def test_a_waterfall_of_many_columns_adds_up_and_names_what_is_missing():
    wide = np.random.default_rng(0).random((120, 16))
    wide[::3, 0] = np.nan
    model = forest().fit(wide, wide[:, 1:].sum(axis=1) + 9 * np.isnan(wide[:, 0]))
    found = explain(model, wide[:1], wide[1:6], quantile=0.5, random_state=0)
    ax = plot.contributions(found, 0)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names[0].endswith("= missing")
    assert names[-1] == "4 other columns"
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(found.values[0].sum())


def test_the_effect_of_an_ordered_category_keeps_its_order():
    order = ["low", "middle", "high"]
    table = pd.DataFrame({"grade": pd.Categorical(order * 20, order, ordered=True)})
    ax = plot.effect(forest().fit(table, np.arange(60) % 3), table, "grade")
    assert [label.get_text() for label in ax.get_xticklabels()] == order


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "-03:00"])
@pytest.mark.parametrize("container", [pd.Series, pd.Index, list, pa.array, lambda times: pd.DataFrame({"t": times})])
def test_zoned_times_are_labelled_in_their_own_zone(container, zone):
    def labels(times):
        ax = plot.fan_chart(FORECAST[:12], x=times)
        ax.figure.canvas.draw()
        return [label.get_text() for label in ax.get_xticklabels()]

    local = pd.date_range("2024-06-01 09:00", periods=12, freq="h")
    assert labels(container(local.tz_localize(zone))) == labels(local)
