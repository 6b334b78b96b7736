"""Text with one reading gives the result that clean data do, and text with two draws a message."""

import datetime
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyfast
import pyref
from pyfast import AutoForestRegressor, DataWarning, DistributionTreeRegressor
from pyfast.dask import DaskForestRegressor
from support.data import ESTIMATORS, forest

RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.uniform(-50, 2000, 300).round(2)
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta(RANDOM.integers(0, 400, 300), "D")
Y = AMOUNTS / 500 + DAYS.month.to_numpy() + RANDOM.normal(size=300)
CLEAN = pd.DataFrame({"amount": AMOUNTS, "day": DAYS})
TEXT = pd.DataFrame({"amount": [f"{value:.2f}" for value in AMOUNTS], "day": DAYS.strftime("%Y-%m-%d")})
pytestmark = pytest.mark.filterwarnings("error::pyfast.DataWarning")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_decimals_and_iso_dates_in_training_and_in_a_request(name):
    expected = ESTIMATORS[name]().fit(CLEAN, Y).predict_interval(CLEAN)
    model = ESTIMATORS[name]().fit(TEXT, Y)
    for table in TEXT, CLEAN, TEXT.to_dict("records"):
        assert_array_equal(model.predict_interval(table), expected)
    assert_array_equal(model.predict_interval(TEXT[:1].to_dict("records")), expected[:1])


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(TEXT.to_dict("list")),
        TEXT.to_numpy().astype(str),
        TEXT.assign(amount=" " + TEXT["amount"].str.replace("-", "−"), day=TEXT["day"] + "T00:00:00 "),
        TEXT.assign(amount=[f"{value:e}" for value in AMOUNTS]),
        TEXT.assign(amount=np.where(np.arange(300) % 2, TEXT["amount"].to_numpy(object), AMOUNTS.astype(object))),
    ],
    ids=["polars", "array", "typed", "exponents", "mixed"],
)
def test_any_container_and_spelling(table):
    assert_array_equal(forest().fit(table, Y).predict(table), forest().fit(CLEAN, Y).predict(CLEAN))


@pytest.mark.parametrize(
    "form", ["%Y/%m/%d", "%Y-%-m-%-d", "%Y/%m/%d %H:%M", "%d-%b-%Y", "%d%^b%Y", "%-d %B %Y", "%b. %-d, %Y", "%Y-%b-%d"]
)
def test_a_date_with_its_year_first_or_its_month_named(form):
    table, expected = CLEAN.assign(day=DAYS.strftime(form)), forest().fit(CLEAN, Y).predict(CLEAN)
    assert_array_equal(forest().fit(table, Y).predict(CLEAN), expected)
    assert_array_equal(forest().fit(CLEAN, Y).predict(table), expected)


@pytest.mark.parametrize("form", ["%b %Y", "%B-%Y", "%Y %b"])
def test_named_months_are_a_series_time_and_come_back_as_iso(form):
    months = pd.date_range("2020-01-01", periods=48, freq="MS").strftime(form)
    model = AutoForestRegressor(time_column="month", horizon=2).fit({"month": list(months)}, Y[:48])
    assert list(model.make_future_dataframe()["month"]) == ["2024-01", "2024-02"]


@pytest.mark.parametrize("cells", [("2010/11", "2011/12"), ("Marx 2024", "Mayo 2024"), ("May 2024-05", "May 2024-06")])
def test_what_only_resembles_a_date_stays_a_category(cells):
    table = {"x": list(cells) * 150}
    assert np.isfinite(forest().fit(table, Y).predict({"x": [*cells * 99, "other"]})).all()


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "NULL", "NaN"])
def test_a_blank_among_them_is_missing(blank):
    is_blank = np.tile(np.arange(300)[:, None] % 7 == 0, 2)
    text, clean = TEXT.mask(is_blank, blank), CLEAN.mask(is_blank)
    assert_array_equal(forest().fit(text, Y).predict(text), forest().fit(clean, Y).predict(clean))


def test_an_offset_makes_a_date_zoned():
    zoned = CLEAN.assign(day=DAYS.tz_localize("UTC").tz_convert(datetime.timezone(datetime.timedelta(hours=2))))
    text = zoned.assign(day=[day.isoformat() for day in zoned["day"]])
    assert_array_equal(forest().fit(text, Y).predict(zoned), forest().fit(zoned, Y).predict(text))
    with pytest.raises(ValueError, match="'day' of X holds dates without a time zone"):
        forest().fit(text, Y).predict(TEXT)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{k // 1000}.{k % 1000:03}" if k > 999 else str(k) for k in range(700, 3700, 10)], "decimals or thousands"),
        ([f"{k / 1000:.3f}" for k in range(1000, 4000, 10)], "decimals or thousands"),
        ([f"{value:.2f}".replace(".", ",") for value in AMOUNTS], "look like numbers"),
        (DAYS.strftime("%m/%d/%Y"), "look like dates"),
        (["2021-02-30", *TEXT["day"][1:]], "look like dates"),
    ],
)
def test_text_with_two_readings_or_none_draws_a_message(cells, cause):
    with pytest.warns(DataWarning, match=f"'amount'.*{cause}"):
        forest().fit({"amount": list(cells)}, Y)


@pytest.mark.parametrize(("column", "cell"), [("amount", "12 kg"), ("day", "01/02/2021")])
def test_a_request_that_spells_nothing_is_refused(column, cell):
    with pytest.raises(ValueError, match=f"'{column}' of X holds the text '{cell}'"):
        forest().fit(TEXT, Y).predict(TEXT[:1].assign(**{column: cell}))


def test_a_declared_category_and_a_category_column_are_not_read():
    table = TEXT[["amount"]]
    for model in forest(categorical_features=["amount"]).fit(table, Y), forest().fit(table.astype("category"), Y):
        assert np.ptp(model.predict({"amount": ["1.5", "1999.5"]})) == 0


@pytest.mark.parametrize("name", ["tree", "forest", "auto"])
@pytest.mark.parametrize("meaning", ["few amounts", "many amounts", "codes"])
def test_digits_serve_as_amounts_and_as_codes(name, meaning):
    random = np.random.default_rng(0)
    values = random.integers(0, 5000 if meaning == "many amounts" else 150, 2000)
    effects = random.normal(0, 4, 5000) if meaning == "codes" else np.arange(5000) * 14 / values.max()
    y = effects[values] + random.normal(size=2000)
    clean = pd.DataFrame({"x": pd.Categorical(values) if meaning == "codes" else values})
    text = pd.DataFrame({"x": [f"{value:05}" for value in values]})
    with warnings.catch_warnings(action="ignore"):
        found, expected = (
            ESTIMATORS[name]().fit(X[:1000], y[:1000]).predict_distribution(X[1000:]).crps(y[1000:]).mean()
            for X in (text, clean)
        )
    assert found < 1.1 * expected


def test_digits_are_one_column_to_their_user(tmp_path):
    X = pd.DataFrame({"size": [str(k % 30) for k in range(300)], "amount": AMOUNTS})
    y = np.arange(300) % 30 + 9 * (np.arange(300) % 30 == 4) + Y
    for model in DistributionTreeRegressor(min_samples_leaf=4), forest(), AutoForestRegressor(random_state=0):
        model.fit(X, y).save(tmp_path / "model")
        assert (model.n_features_in_, [*model.feature_names_in_]) == (2, ["size", "amount"])
        assert model.feature_importances_ == pytest.approx([0.9, 0.1], abs=0.1)
        assert_array_equal(pyfast.load(tmp_path / "model").predict(X.astype({"size": int})), model.predict(X))
        explained = pyfast.explain(model, X[:4], X[4:9])
        assert_allclose(explained.base_value + explained.values.sum(axis=1), model.predict(X[:4]))
    tree = DistributionTreeRegressor(max_depth=3).fit(X, y)
    assert pyref.audit(tree.to_dict(), X.to_numpy().tolist(), y.tolist()).ok
    rising = AutoForestRegressor(monotonic_cst={"size": 1}, random_state=0).fit(X, y)
    assert (np.diff(rising.predict(X[:30].assign(amount=9.0))) >= 0).all()


def test_text_serves_as_the_time_the_series_and_the_exposure():
    step, shop = np.divmod(np.arange(160), 4)
    clean = pd.DataFrame(
        {"shop": pd.Categorical(shop.astype(str)), "day": pd.Timestamp("2022") + pd.to_timedelta(step, "D")}
    )
    text = pd.DataFrame({"shop": shop.astype(str), "day": clean["day"].dt.strftime("%Y-%m-%d")})
    y = 10 * shop + Y[:160]
    found, expected = (
        AutoForestRegressor(time_column="day", horizon=4, random_state=0)
        .fit(X[:140], y[:140])
        .update(X[140:144], y[140:144])
        .predict(X[144:])
        for X in (text, clean)
    )
    assert_array_equal(found, expected)
    years = pd.DataFrame({"years": 1 + shop})
    counts = np.random.default_rng(0).poisson(years["years"])
    found, expected = (
        AutoForestRegressor(exposure_column="years", random_state=0).fit(X, counts).predict(X)
        for X in (years.astype(str), years)
    )
    assert_array_equal(found, expected)


def test_partitions_agree_on_a_reading_that_none_shows_alone():
    table = TEXT.assign(amount=[str(round(value)) for value in np.abs(AMOUNTS[:150])] + [*TEXT["amount"][150:]], y=Y)
    clean = table.astype({"amount": float, "day": "M8[s]"})
    found, expected = (
        DaskForestRegressor(4, random_state=0)
        .fit(parts.drop(columns="y"), parts["y"])
        .predict(CLEAN[:50].assign(amount=70.0))
        for parts in (dd.from_pandas(each, npartitions=2) for each in (table, clean))
    )
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("SÃO PAULO", 1), (" Sa\u0303o\u00a0Paulo", 1), ("sãopaulo", 1), ("STRASSE", 2), ("Ab ", 3), ("aB\t", 4)],
)
def test_a_category_typed_otherwise_is_the_one_that_it_matches(typed, expected):
    tree = DistributionTreeRegressor(min_samples_leaf=2).fit(
        {"town": ["São Paulo", "Straße", "Ab", "aB"] * 200}, [1, 2, 3, 4] * 200
    )
    assert tree.predict({"town": [typed]}) == expected
    with pytest.warns(DataWarning, match="such as 'ab'"):
        tree.predict({"town": ["ab"]})


@pytest.mark.parametrize("as_text", [False, True])
def test_a_request_with_two_readings_gets_a_message(as_text):
    area = np.random.default_rng(0).integers(500, 5000, 300)
    model = pyfast.DistributionTreeRegressor().fit({"area": area.astype(str) if as_text else area}, area)
    with pytest.warns(pyfast.DataWarning, match="decimals or thousands"):
        model.predict([{"area": "3.500"}])
    with pytest.warns(pyfast.DataWarning, match="'3,500'") if as_text else pytest.raises(ValueError, match="'3,500'"):
        model.predict([{"area": "3,500"}])
    assert model.predict([{"area": "3500"}]) == pytest.approx(3500, rel=0.1)
