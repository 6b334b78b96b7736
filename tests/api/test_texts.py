"""Summaries and reports, whole, beside their approved texts. The models are saved ones or plain forests, so a change
to the automatic recipe does not move them. `test_report_numbers.py` works the numbers out anew."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import pyfast
from pyfast._reports import figures
from support.approved import assert_approved
from support.data import forest, frame
from support.pictures import described
from support.saved_models import FOLDER, table

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")


def test_the_summaries_of_the_saved_models():
    models = {f"{path.parent.name} {path.stem}": pyfast.load(path) for path in sorted(FOLDER.glob("*/*.scorewood"))}
    models = {name: getattr(model, "estimator_", model) for name, model in models.items()}
    texts = [f"== {name}\n{model.summary()}" for name, model in models.items() if hasattr(model, "summary")]
    assert_approved("summaries", "\n".join(texts))


def test_a_tree_as_text():
    X, y = frame(120)
    X = X.assign(
        when=X["when"].dt.tz_localize("UTC"), span=pd.to_timedelta(y.round(), "s"), kind=[*"abcdefghijkl"] * 10
    )
    X.loc[::9, "city"] = None
    model = pyfast.DistributionTreeRegressor(min_samples_leaf=4, leave_one_out=False)
    texts = [model.fit(X[[name]], y).export_text(max_depth=2) for name in X]
    texts.append(model.fit(X[["kind"]], np.arange(120) % 12 > 8).export_text())
    texts.append(model.fit(X[["size"]], X["size"].isna()).export_text())
    texts.append(model.fit(X[["city"]], X["city"].isna()).export_text())
    deep = model.set_params(min_samples_leaf=1).fit(np.arange(33)[:, None], 4.0 ** np.arange(33)).export_text()
    assert_approved("trees", "\n".join([*texts, *deep.splitlines()[29:33]]) + "\n")


class LastValue(BaseEstimator):
    """Each shop's last value, give or take 2."""

    def __init__(self, time_column="day", unit_column="shop", horizon=None):
        self.time_column, self.unit_column, self.horizon = time_column, unit_column, horizon

    def fit(self, X, y):
        self.last_ = pd.Series(y, X["shop"]).groupby(level=0).last()
        return self

    def predict_quantiles(self, X, quantiles):
        return X["shop"].map(self.last_).fillna(0).to_numpy()[:, None] + 4 * (np.array(quantiles) - 0.5)

    def predict(self, X):
        return self.predict_quantiles(X, [0.5])[:, 0]


def shops(n_shops=4, n_days=40):
    """The last shop opens late, and the first has a trend."""
    day, shop = np.divmod(np.arange(n_shops * n_days), n_shops)
    X = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "shop": [f"s{k}" for k in shop]})
    y = 10.0 * shop + day * 5 % 7 / 2 + day * (shop == 0) + day * 11 % 13 / 9
    is_open = (shop < max(1, n_shops - 1)) | (day >= n_days - 3)
    return X[is_open].reset_index(drop=True), y[is_open]


def of_rows():
    X, y = frame(700)
    X["a column with a name of very many letters"] = [f"label {k % 31}" for k in range(700)]
    model = forest(min_samples_leaf=20).fit(X[:300], y[:300])
    return pyfast.evaluate(model, X[300:], y[300:] + 9 * (np.arange(300, 700) % 31 < 5), confidence_level=0.8)


def of_lives(factor):
    X, y, _ = table()
    rows = np.arange(180) % 60
    lives = {"time": factor * (y[rows] + np.arange(180) / 200), "event": np.arange(180) % 5 > 0}
    return pyfast.evaluate(pyfast.load(FOLDER / "v3" / "survival.scorewood"), X.iloc[rows], lives)


REPORTS = {
    "rows": of_rows,
    "shops": lambda: pyfast.backtest(LastValue(), *shops(), verbose=False),
    "one-shop": lambda: pyfast.backtest(LastValue(unit_column=None, horizon=3), *shops(1), n_origins=1, verbose=False),
    "lives": lambda: of_lives(1),
    "longer-lives": lambda: of_lives(2),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report(name, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        figures, "_picture", lambda ax, caption: drawn.append(described(ax)) or figures.Picture(caption, "")
    )
    report = REPORTS[name]()
    body = re.sub(r"(?s)<style.*?</style>", "", report._repr_html_())
    rows = (" ".join(re.sub(r"<[^>]*>", " ", row).split()) for row in re.split(r"</(?:tr|p|li|h\d|figure)>", body))
    assert_approved(f"reports/{name}", "\n".join([repr(report), *filter(None, rows), *drawn]))
