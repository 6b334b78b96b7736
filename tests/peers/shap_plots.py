"""shap's own plots draw our explanations of any kind of column. Only `make test-peers` runs it."""

import datetime

import matplotlib.pyplot as plt
import pytest
import shap

from pyfast import explain
from support.data import forest, frame

X, y = frame()
X = X.assign(zoned=X["when"].dt.tz_localize("Asia/Tokyo"), wait=X["when"] - X["when"][0], opens=datetime.time(8))
X.loc[0, ["size", "city", "when"]] = None
EXPLAINED = explain(forest().fit(X, y), X[:12], X[-5:]).to_shap()

PLOTS = {
    "bar": lambda row: shap.plots.bar(EXPLAINED[row], show=False),
    "force": lambda row: shap.plots.force(EXPLAINED[row], matplotlib=True, show=False),
    "force as a page": lambda row: shap.plots.force(EXPLAINED[row]).html(),
    "waterfall": lambda row: shap.plots.waterfall(EXPLAINED[row], show=False),
    "beeswarm": lambda _: shap.plots.beeswarm(EXPLAINED, show=False),
}


@pytest.mark.parametrize("row", [0, 1], ids=["gaps", "complete"])
@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws(name, row):
    assert PLOTS[name](row) is not None
    plt.close("all")
