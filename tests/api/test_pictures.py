"""Each kind of plot, whole, beside its approved description. `test_drawn.py` works some of their numbers out anew."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pyfast
from pyfast import Explanation, plot
from support.approved import assert_approved
from support.data import forest, frame, numbers
from support.pictures import described

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
X, y = numbers(100)
FORECAST = forest().fit(X, y).predict_distribution(X)
TABLE, TARGET = frame(120)
DAYS = pd.date_range("2020-01-01", periods=12, tz="Asia/Tokyo")


def steps(values, n=4, **options):
    """The same forecast for n rows."""
    model = pyfast.DistributionTreeRegressor().fit([[0]] * len(values), values, **options)
    return model.predict_distribution([[0]] * n)


def tree_of(target, depth=1, **options):
    model = pyfast.DistributionTreeRegressor(max_depth=depth, min_samples_leaf=2)
    return plot.tree(model.fit(np.arange(len(target))[:, None], target, **options))


def unbounded(times):
    """Some lives outlast the data, so the wider band has no end. The second row is turned over."""
    lives = {"time": np.resize(times, 40), "event": np.arange(40) % 8 < 5}
    model = pyfast.SurvivalForestRegressor(random_state=0).fit(np.zeros((40, 1)), lives)
    return plot.fan_chart(model.predict_distribution([[0], [0]]) * [1, -1], confidence_levels=[0.2, 0.95])


def explained(n, d):
    values = np.sin(np.arange(n * d).reshape(n, d) + 1.0) * np.arange(1, d + 1)
    data = np.cos(values).astype(object)
    data[0, -3:] = "a label of some thirty letters", np.nan, "7"
    names = [f"column {k}" for k in range(d - 1)] + ["a name of rather more than 28 letters"]
    return Explanation(values, 1.5, np.abs(values) / 10, names, data, "mean")


def lasting(seconds):
    lives = {"time": pd.to_timedelta(np.linspace(seconds / 6, seconds, 6).repeat(5), unit="s"), "event": [True] * 30}
    model = pyfast.SurvivalForestRegressor(random_state=0).fit(np.zeros((30, 1)), lives)
    return model.predict_distribution([[0]])


def regions(labels):
    codes = np.arange(400) % len(labels)
    X, y = numbers(400)
    model = pyfast.RegionalTreeRegressor(2 * len(labels), region_column="region", min_samples_leaf=2, random_state=0)
    return plot.allocation(
        model.fit(pd.DataFrame({"x": X[:, 0], "region": np.array(labels, object)[codes]}), y * codes)
    )


PICTURES = {
    "fan": lambda: plot.fan_chart(FORECAST, y),
    "fan-of-one-band-with-wild-outcomes": lambda: plot.fan_chart(FORECAST[:4], [-70, 500, 2, 3], confidence_levels=0.8),
    "fan-of-many-rows": lambda: plot.fan_chart(FORECAST[np.arange(401) % 100], np.resize(y, 401), x=np.arange(401)),
    "fan-of-a-constant": lambda: plot.fan_chart(steps([3, 3]), [3, 3, 3, 9], confidence_levels=0.5),
    "fan-with-a-past": lambda: plot.fan_chart(
        FORECAST[:4], pd.Series(y[:4], name="sales"), x=pd.Series(DAYS[8:], name="day"), history=(DAYS[:8], 3 * y[:8])
    ),
    "fan-without-ends": lambda: unbounded(np.arange(1.0, 9)),
    "fan-of-zeros-without-ends": lambda: unbounded([0.0]),
    "effect-of-a-number": lambda: plot.effect(forest().fit(TABLE, TARGET), TABLE, "size", confidence_levels=0.8),
    "effect-of-a-label": lambda: plot.effect(
        forest().fit(long := TABLE.replace("Oslo", "Llanfairpwllgwyngyllgogery"), TARGET), long, "city"
    ),
    "pit": lambda: plot.pit_histogram(y, FORECAST, random_state=0),
    "calibration": lambda: plot.calibration_curve(y, FORECAST, random_state=0),
    "waterfall": lambda: plot.contributions(explained(1, 14), 0),
    "summary": lambda: plot.contributions(explained(5, 14)),
    "summary-of-one-row": lambda: plot.contributions(explained(1, 3)),
    "tree": lambda: plot.tree(
        pyfast.DistributionTreeRegressor(min_samples_leaf=5).fit(TABLE.add_prefix("the customer's own "), TARGET),
        max_depth=2,
    ),
    "tree-with-weights": lambda: tree_of(np.arange(8.0), sample_weight=[1, 9, 1, 1, 2, 1, 1, 5]),
    "tree-of-a-skewed-target": lambda: tree_of(np.exp(np.linspace(-9, 9, 200))),
    "tree-of-a-target-with-two-tails": lambda: tree_of(np.sinh(np.linspace(-9, 9, 199)) + 5),
    "tree-of-thirty-skewed-values": lambda: tree_of(2.0 ** np.arange(30), depth=0),
    "tree-of-thirty-one-skewed-values": lambda: tree_of(2.0 ** np.arange(31), depth=0),
    "tree-of-one-odd-row": lambda: tree_of([2.0] * 398 + [7.0], depth=0),
    "tree-of-a-constant": lambda: tree_of([-3.0] * 4),
    "tree-of-zeros": lambda: tree_of([0.0] * 4),
    "allocation": lambda: regions(["a region with a name of over thirty letters", "north", None]),
    "allocation-of-many-regions": lambda: regions([f"r{k:02}" for k in range(31)]),
    "path": lambda: plot.selection_path(pyfast.ValidatedTreeRegressor(leaf_penalty=1, random_state=0).fit(X, y)),
    "path-of-many-rows": lambda: plot.selection_path(
        pyfast.ValidatedTreeRegressor(random_state=0).fit(x := np.arange(20_000)[:, None] % 4, x[:, 0])
    ),
    "curves-of-each-row": lambda: plot.survival_curves(steps([1, 2, 3, 8], n=10)),
    "curves-of-many-rows": lambda: plot.survival_curves(steps([-1, 2, 3, 8], n=11)),
    "curves-of-zeros": lambda: plot.survival_curves(steps([0, 0], n=1)),
    "curves-of-groups": lambda: plot.survival_curves(
        steps([0.1, 0.2, 0.3, 0.5]),
        {"time": [0.1, 0.2, 0.3, 0.9], "event": [True, False, True, False]},
        groups=[None, "a group with a name of over thirty letters"] * 2,
    ),
}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture(name):
    assert_approved(f"pictures/{name}", described(PICTURES[name]()))


@pytest.mark.parametrize(
    ("seconds", "unit", "size"),
    [(179, "seconds", 1), (180, "minutes", 60), (3 * 3600, "hours", 3600), (3 * 86_400, "days", 86_400)],
)
def test_durations_are_drawn_in_the_largest_unit_of_which_they_have_three(seconds, unit, size):
    ax = plot.survival_curves(lasting(seconds))
    assert ax.get_xlabel() == f"time, in {unit}"
    assert ax.lines[0].get_xdata()[-1] == pytest.approx(seconds / size)
