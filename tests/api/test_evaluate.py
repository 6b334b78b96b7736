"""Reports: their figures, their findings, and their page."""

import html
import re
import subprocess
import sys

import matplotlib.style
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline

import pyfast
from pyfast import AutoForestRegressor, ConformalRegressor, backtest, evaluate, metrics
from support.data import forest

pytestmark = pytest.mark.filterwarnings("ignore:In its back-tests")

ODD = "<script>document.title='run'</script> Q&A $1$ {{ 7 * 7 }} 東京 " + "long" * 30


def teams(seed=0, shift=3, leaf=60):
    """The odd team changes after training."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.random(2400), "team": random.choice(["north", "south", "west", ODD], 2400)})
    y = 9 + X["x"] / 4 + random.standard_normal(2400) + shift * ((X["team"] == ODD) & (X.index >= 1600))
    return forest(n_estimators=20, min_samples_leaf=leaf).fit(X[:1600], y[:1600]), X[1600:], y[1600:], y[:1600]


def walks():
    series, t = np.divmod(np.arange(360), 60)
    X = pd.DataFrame({"shop": series, "month": pd.date_range("2019", periods=60, freq="MS")[t]})
    return X, 100 + np.random.default_rng(0).standard_normal((6, 60)).cumsum(axis=1).ravel(), t


def later(**options):
    return AutoForestRegressor(time_column="month", random_state=0, **options)


def test_the_scores_are_the_metrics():
    model, X, y, trained = teams()
    intervals = model.predict_interval(X, 0.8)
    constant = (
        np.abs(trained.to_numpy() - y.to_numpy()[:, None]).mean()
        - np.abs(np.subtract.outer(*[trained.to_numpy()] * 2)).mean() / 2
    )
    assert evaluate(model, X, y, confidence_level=0.8).scores == pytest.approx(
        {
            "crps": metrics.crps(y, model.predict_distribution(X)),
            "baseline_crps": constant,
            "coverage": metrics.coverage(y, intervals),
            "width": metrics.mean_width(intervals),
            "balance": model.predict(X).sum() / y.sum(),
            "mae": np.abs(model.predict_quantiles(X, [0.5])[:, 0] - y).mean(),
            "rmse": np.sqrt(((model.predict(X) - y) ** 2).mean()),
            "bias": (model.predict(X) - y).mean(),
            "rows": 800,
        }
    )


def said(report):
    return " ".join(str(report).split())


@pytest.mark.parametrize(
    ("n", "shift", "spread", "expected"),
    [
        (800, 0, 1, ["intervals hold", "not significantly high or low"]),
        (800, 0, 0.6, ["are too wide"]),
        (800, -0.7, 1, ["are too narrow", "run high"]),
        (800, 0.3, 1, ["run low"]),
        (15, 0, 1, ["too few independent rows"]),
    ],
)
def test_the_verdict_is_plain(n, shift, spread, expected):
    model, X, y, _ = teams(shift=0, leaf=400)
    words = said(evaluate(model, X[:n], (9.125 + shift + spread * (y[:n] - y.mean())).rename("minutes late")))
    assert all(each in words for each in ["The median forecast of minutes late is off by", *expected])


def test_counts_on_the_ends_of_their_intervals_are_not_too_wide():
    random = np.random.default_rng(0)
    X, y = random.random((4000, 1)), random.poisson(0.7, 4000)
    report = evaluate(forest(min_samples_leaf=500).fit(X[:2000], y[:2000]), X[2000:], y[2000:])
    assert report.scores["coverage"] > 0.95
    assert "intervals hold" in said(report)


def test_a_target_with_both_signs_has_a_bias_and_no_ratio():
    _, X, y, _ = teams(shift=0)
    report = evaluate(forest().fit(X[:400], y[:400] - 9.1), X[400:], y[400:] - 9.1)
    assert np.isnan(report.scores["balance"])
    assert re.search(r"their mean is [\d.]+ (above|below)", said(report))
    assert "<th>bias</th>" in report._repr_html_()


def test_a_baseline_is_another_model():
    model, X, y, trained = teams()
    seen, new = (X[["x", "team"]][:400], y[:400]), (X[400:], y[400:])
    in_use = forest(max_depth=1).fit(*seen)
    report = evaluate(model, *new, baseline=in_use)
    assert report.by("team")["baseline_crps"] == pytest.approx(evaluate(in_use, *new).by("team")["crps"])
    assert "for the baseline DistributionForestRegressor" in said(report)
    of_points = DummyRegressor().fit(X, y * 0 + trained.mean())
    assert evaluate(model, *new, baseline=of_points).scores["baseline_crps"] == pytest.approx(
        np.abs(new[1] - trained.mean()).mean()
    )
    assert "root mean square error" in said(evaluate(model, *new, baseline=of_points))
    with pytest.raises(ValueError, match="is the baseline"):
        evaluate(model, *seen, baseline=in_use)
    with pytest.raises(TypeError, match="baseline must be a model"):
        evaluate(model, *new, baseline=new[1])


def test_a_back_test_fits_its_baseline_and_draws_the_total():
    X, y, t = walks()
    report = backtest(later(horizon=6), X, y, n_origins=1, verbose=False, baseline=DummyRegressor())
    assert report.scores["baseline_crps"] == pytest.approx(np.abs(y[t >= 54] - y[t < 54].mean()).mean())
    total = report._study.total
    assert total.y == pytest.approx(y[t >= 54].reshape(6, 6).sum(axis=0))
    assert ((total.low < total.mean) & (total.mean < total.high)).all()
    assert "The total of all the series" in report._repr_html_()


def test_the_least_covered_segment_comes_first_when_all_are_poor():
    random = np.random.default_rng(0)
    X = pd.DataFrame({f"c{k}": random.choice([*"ab"], 3000) for k in range(6)} | {"vip": random.random(3000) < 0.03})
    y = random.standard_normal(3000) + (X.index >= 1000) * np.where(X["vip"], 4, 2)
    report = evaluate(forest(min_samples_leaf=200).fit(X[:1000], y[:1000]), X[1000:], y[1000:])
    assert str(report).split("standard error\n")[1].startswith("vip: True")


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, None),
        ({"x": 0.5}, "x has one value"),
        ({"team": "north"}, "team has one value"),
        ({"team": "east"}, "team has new categories in 100%"),
        ({"x": lambda X: X["x"].where(X.index % 2 == 0)}, "x is missing in 50% of the rows, and was in 0%"),
        ({"x": lambda X: 2 * X["x"]}, "x lies outside its training range"),
        ({"x": lambda X: X["x"] ** 0.1}, "in what was its highest fifth"),
    ],
)
def test_a_report_names_the_columns_that_drive_it_and_that_changed(change, expected):
    _, X, y, _ = teams(shift=0)
    y = y + 5 * X["x"]
    model = AutoForestRegressor(random_state=0).fit(X[:300], y[:300])
    report = evaluate(model, X[300:].assign(**change), y[300:])
    assert expected in said(report) if expected else "Unlike in training" not in said(report)
    assert [each.name for each in report._study.drivers] == ["x", "team"]


def test_an_exposure_and_a_rare_flag_are_not_taken_for_changes():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"years": random.uniform(0.1, 1, 1060), "flag": 1 * (np.arange(1060) < 16)})
    y = random.poisson(X["years"])
    model = AutoForestRegressor(exposure_column="years", random_state=0).fit(X[:1000], y[:1000])
    assert "Unlike in training" not in said(evaluate(model, X[1000:], y[1000:]))


def test_the_page_ignores_a_dark_style_and_a_notebook_without_the_extra_gets_text(monkeypatch):
    report = evaluate(*teams()[:3])
    page = report._repr_html_()
    with matplotlib.style.context("dark_background"):
        assert report._repr_html_() == page
    monkeypatch.setitem(sys.modules, "jinja2", None)
    monkeypatch.delitem(sys.modules, "pyfast._reports.page")
    assert report._repr_html_() is None


def test_by_a_label_and_by_ranges_of_a_number():
    model, X, y, _ = teams()
    report = evaluate(model, pl.from_pandas(X), y.to_numpy())
    by_team = pd.DataFrame(report.by("team")).set_index("team")
    assert by_team["coverage"].to_dict() == metrics.coverage_by_group(y, model.predict_interval(X), X["team"])
    assert by_team["coverage_error"].tolist() == pytest.approx(np.sqrt(0.09 / by_team["rows"]))
    by_x = report.by(0)
    assert by_x["rows"].tolist() == [100] * 8
    assert by_x["x"][0] == "{:.6g} to {:.6g}".format(*np.sort(X["x"])[[0, 99]])
    with pytest.raises(ValueError, match="'step'"):
        report.by("step")


def test_a_segment_that_fails_is_a_finding_and_noise_is_not():
    printed = str(evaluate(*teams()[:3]))
    assert "intervals are too narrow" in " ".join(printed.split())
    assert printed.split("standard error\n")[1].startswith("team: <script>")
    assert (
        sum("No segment is" in str(evaluate(*teams(seed, shift=0, leaf=400)[:3])) for seed in range(30)) >= 26
    )  # 5% may be


def test_a_units_rows_count_as_one_where_they_are_missed_together():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"site": np.arange(4000) // 10, "half": np.arange(4000) // 10 % 2})
    y = random.standard_normal(400).repeat(10)
    model = forest(unit_column="site", n_estimators=10, min_samples_leaf=400).fit(X[:2000], y[:2000])
    assert evaluate(model, X[2000:], y[2000:]).by("half")["coverage_error"] == pytest.approx(0.03, rel=0.1)


MODELS = {
    "tree": lambda: pyfast.DistributionTreeRegressor(min_samples_leaf=60),
    "conformal": lambda: ConformalRegressor(forest(), random_state=0),
    "another library's, calibrated": lambda: ConformalRegressor(LinearRegression(), random_state=0),
    "wrapped": lambda: TransformedTargetRegressor(
        Pipeline([("model", ConformalRegressor(forest(), random_state=0))]), func=np.log, inverse_func=np.exp
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model(kind):
    random = np.random.default_rng(0)
    X = random.random((1200, 1))
    y = 20 + 9 * X[:, 0] + random.standard_normal(1200)
    scores = evaluate(MODELS[kind]().fit(X[:600], y[:600]), X[600:], y[600:]).scores
    assert scores["crps"] == pytest.approx(0.6, abs=0.12)
    assert scores["baseline_crps"] == pytest.approx(1.6, abs=0.15)
    assert scores["coverage"] == pytest.approx(0.9, abs=0.07)


def test_a_calibration_within_groups():
    _, X, y, _ = teams()
    model = ConformalRegressor(forest(), random_state=0).fit(X[:500], y[:500], X["team"][:500])
    expected = metrics.mean_width(model.predict_interval(X[500:], groups=X["team"][500:]))
    assert evaluate(model, X[500:], y[500:], groups=X["team"][500:]).scores["width"] == pytest.approx(expected)


def test_a_back_test_is_its_fits_and_sees_no_later_row(capsys):
    X, y, t = walks()
    report = backtest(later(horizon=4), X, y + 1000 * (t >= 56), n_origins=2)
    assert "2/2" in capsys.readouterr().err
    by_origin = report.by("origin")
    assert by_origin["origin"] == X["month"][[51, 55]].tolist()
    new = (t >= 52) & (t < 56)
    first = later(horizon=4).fit(X[t < 52], y[t < 52]).predict_distribution(X[new])
    assert by_origin["crps"][0] == pytest.approx(metrics.crps(y[new], first))
    assert by_origin["baseline_crps"][0] > by_origin["crps"][0]
    assert by_origin["crps"][1] > 900
    assert report.by("step")["step"] == [1, 2, 3, 4]
    assert report.by("shop")["rows"].tolist() == [8] * 6


def test_the_baseline_of_a_back_test_is_seasonal_naive_with_its_own_errors():
    """On a season with noise of deviation 1 its errors have √2, and so a loss of √(2/π)."""
    X, _, t = walks()
    y = 9 * (t % 12) + np.random.default_rng(0).standard_normal(360)
    model = ConformalRegressor(time_column="month", random_state=0)
    assert backtest(model, X, y, n_origins=2, verbose=False).scores["baseline_crps"] == pytest.approx(0.8, abs=0.12)


def test_what_cannot_be_reported_is_named():
    X, y, _ = walks()
    with pytest.raises(ValueError, match="time_column"):
        backtest(forest(), X, y)
    swapped = ColumnTransformer([("kept", "passthrough", [1, 0])])
    with pytest.raises(ValueError, match="in X itself"):
        backtest(Pipeline([("swap", swapped), ("model", AutoForestRegressor(time_column=0))]), X, y)
    with pytest.raises(ValueError, match="lower n_origins"):
        backtest(later(horizon=30), X, y)
    with pytest.raises(TypeError, match="one target"):
        evaluate(pyfast.JointForestRegressor(2).fit(X, np.column_stack([y, y])), X, y)
    with pytest.raises(ValueError, match="y has 3"):
        evaluate(forest().fit(X, y), X, y[:3])


def test_the_page_keeps_labels_as_text_and_needs_no_network(tmp_path):
    model, X, y, _ = teams()
    report = evaluate(model, X, y)
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert ODD in html.unescape(page)
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:"}
    assert report._repr_html_() in page


def test_rows_that_share_their_times_are_not_drawn_as_a_line():
    X, y, t = walks()
    X = X[["month"]]
    assert "Some of the rows" in evaluate(later().fit(X[t < 50], y[t < 50]), X[t >= 50], y[t >= 50])._repr_html_()


def test_infinite_intervals_and_a_single_row_have_a_page():
    X, y, _ = walks()
    model = ConformalRegressor(forest(), calibration_size=3, random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="infinite"):
        assert "inf wide" in evaluate(model, X[:1], [0])._repr_html_()


MEASURE = """<script>addEventListener("load", () => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const page = document.documentElement;
  page.style.width = "360px";
  const right = Math.max(...[...document.querySelectorAll("article > *, figure")].map(each => each.offsetWidth));
  const drawn = [...document.images].filter(each => each.naturalWidth).length;
  document.body.dataset.found = [document.title, document.body.scrollWidth, right, drawn, document.images.length];
})</script>"""


@pytest.mark.slow
def test_in_a_browser_at_a_phones_width(tmp_path):
    X, y, _ = walks()
    X["shop"] = [f"{ODD}{k}" for k in X["shop"]]
    path = tmp_path / "report.html"
    backtest(later(horizon=4), X.rename(columns={"shop": ODD}), y, verbose=False).save(path)
    path.write_text(path.read_text(encoding="utf-8") + MEASURE, encoding="utf-8")
    # Chromium's sandbox needs privileges that a container lacks. The page is this test's own.
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom", path.as_uri()]
    shown = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=120).stdout
    title, width, right, drawn, n_images = re.search(r'data-found="(.*?)"', shown)[1].split(",")
    assert title == "AutoForestRegressor in 3 back-tests of 4 steps"
    assert int(right) <= int(width) == 360
    assert int(drawn) == int(n_images) >= 3


def test_a_forecast_prints_a_few_rows():
    X = pd.DataFrame({"x": np.arange(40) // 4}, index=np.arange(40) + 100)
    forecast = (
        pyfast.DistributionTreeRegressor(min_samples_leaf=4, leave_one_out=False)
        .fit(X, np.arange(40))
        .predict_distribution(X)
    )
    lines = [line.split() for line in repr(forecast).splitlines()]
    assert lines[1] == ["row", "5%", "25%", "50%", "75%", "95%"]
    assert lines[2] == ["100", "0", "0", "1", "2", "3"]
    assert [line[0] for line in lines[2:]] == ["100", "101", "102", "...", "137", "138", "139"]


def test_a_short_history_is_back_tested_one_step_at_a_time():
    X, y = pd.DataFrame({"t": np.arange(40) // 4, "shop": np.arange(40) % 4}), np.random.default_rng(0).normal(size=40)
    model = AutoForestRegressor(time_column="t", unit_column="shop", random_state=0)
    assert backtest(model, X, y, n_origins=5, verbose=False).by("origin")["origin"] == [4, 5, 6, 7, 8]
