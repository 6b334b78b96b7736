"""A row's forecast depends on its values alone: not on its batch, its container or how a label is spelled."""

import datetime
import enum
import uuid
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from pyfast import AutoForestRegressor, ConformalRegressor, explain, metrics
from support import strategies as s
from support.containers import CONTAINERS
from support.data import forest

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
Colour = enum.Enum("Colour", "RED GREEN BLUE GREY")
DAYS = pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01", "2022-03-05"]).as_unit("us")

# Four values of each kind. Those in ARROW also exist in Arrow and polars.
ARROW = {
    "float": pd.Series([0.1, 0.2, 0.3, 0.4]),
    "nullable": pd.Series([1, 2, 3, 4], dtype="Int64"),
    "text": pd.Series(["a", "A", " a", "b"]),
    "category": pd.Series(list("dcba"), dtype="category"),
    "date": pd.Series(DAYS),
    "zoned": pd.Series(DAYS.tz_localize("Asia/Tokyo")),
    "far date": pd.Series([datetime.date(year, 12, 31) for year in (1, 2020, 2300, 9999)]),
    "duration": pd.Series(DAYS - DAYS[0]),
    "time of day": pd.Series([datetime.time(hour, 30) for hour in range(4)]),
    "decimal": pd.Series([Decimal(k) / 4 for k in range(4)]),
}
KINDS = ARROW | {
    "ordered": pd.Series(pd.Categorical(list("dcba"), list("dcba"), ordered=True)),
    "bins": pd.Series(pd.cut([1, 2, 3, 4], [0, 1, 2, 3, 4])),
    "period": pd.Series(DAYS.to_period("M")),
    "enum": pd.Series(list(Colour)),
    "uuid": pd.Series([uuid.UUID(int=k) for k in range(4)]),
    "long integer": pd.Series([2**53 + k for k in range(4)]).astype("category"),
}


@cache
def fitted(kind, automatic):
    random = np.random.default_rng(0)
    which = random.integers(0, 4, 120)
    X = pd.DataFrame({"it": KINDS[kind].take(which).reset_index(drop=True), "other": random.random(120)})
    X.loc[::9, "it"] = None
    model = AutoForestRegressor(random_state=0) if automatic else forest()
    model.fit(X, 10 * which + X["other"] + random.random(120))
    return X, model, model.predict_quantiles(X, [0.1, 0.5, 0.9]), which


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@given(st.lists(st.integers(0, 119), min_size=1, max_size=5))
@s.examples(0.06)
def test_any_batch_in_any_container(kind, automatic, rows):
    X, model, expected, _ = fitted(kind, automatic)
    batch = X.iloc[rows]
    containers = [
        batch,
        batch[["other", "it"]],
        batch.to_dict("records"),
        {name: [*map(X[name].get, rows)] for name in X},
    ]
    if kind in ARROW:
        arrow = pa.Table.from_pandas(batch, preserve_index=False)
        containers += [arrow, arrow.to_batches()[0], arrow.to_reader(), pl.from_arrow(arrow)]
    for container in containers:
        assert np.array_equal(model.predict_quantiles(container, [0.1, 0.5, 0.9]), expected[rows]), type(container)


@pytest.mark.parametrize("kind", KINDS)
def test_the_four_values_stay_apart(kind):
    X, _, quantiles, which = fitted(kind, False)
    assert np.abs(quantiles[:, 1] - 10 * which)[X["it"].notna()].mean() < 2


def test_float32_labels_match_float64_ones():
    X = pd.DataFrame({"dose": np.tile([0.1, 0.2, 0.3], 20)})
    model = forest(categorical_features=["dose"]).fit(X, np.tile([5, 0, 9], 20))
    assert model.predict(X[:3].astype("float32")).tolist() == [5, 0, 9]


PLAIN = pd.DataFrame({"size": np.arange(60) * 7 % 60 / 60, "site": np.arange(60) // 3, "kind": list("abc") * 20})
OUTCOMES = 5 * PLAIN["size"].to_numpy() + np.arange(60) % 3


@pytest.mark.parametrize("form", ["polars", "arrow"])
def test_calibrating_another_library_by_units_in_any_frame_that_it_reads(form):
    def intervals(table):
        model = ConformalRegressor(LinearRegression(), unit_column="site", random_state=0)
        return model.fit(table, OUTCOMES).predict_interval(table, 0.5)

    numeric = PLAIN.drop(columns="kind")
    assert intervals(CONTAINERS[form](numeric)) == pytest.approx(intervals(numeric))


@pytest.mark.parametrize("form", CONTAINERS)
def test_a_quantile_is_explained_alike_in_any_container(form):
    model = forest().fit(PLAIN, OUTCOMES)
    expected = explain(model, PLAIN[:2], PLAIN[-4:], quantile=0.8).values
    assert np.array_equal(
        explain(model, CONTAINERS[form](PLAIN[:2]), CONTAINERS[form](PLAIN[-4:]), quantile=0.8).values, expected
    )


def test_one_row_may_be_a_dict_of_single_values():
    model = forest().fit(PLAIN, OUTCOMES)
    assert model.predict(PLAIN.to_dict("records")[7]).tolist() == [model.predict(PLAIN)[7]]


@pytest.mark.parametrize(
    "labels",
    [
        [datetime.timedelta(days=1), datetime.timedelta(days=2)],
        [datetime.datetime(2020, month, 1, tzinfo=datetime.UTC) for month in (1, 2)],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
    ],
    ids=["duration", "zoned", "uuid"],
)
def test_groups_from_arrow_keep_their_values(labels):
    is_uuid = isinstance(labels[0], uuid.UUID)
    groups = pa.array([label.bytes for label in labels], pa.uuid()) if is_uuid else pa.array(labels)
    found = metrics.coverage_by_group([0, 5], [[-1, 1], [-1, 1]], groups)
    assert found == {labels[0]: 1, labels[1]: 0}


@pytest.mark.parametrize("in_pandas", [False, True])
def test_arrow_views_and_runs_are_calibrated_and_explained_as_plain_columns(in_pandas):
    packed = pa.table(
        {
            "size": PLAIN["size"],
            "site": pc.run_end_encode(pa.array(PLAIN["site"])),
            "kind": pa.array(PLAIN["kind"].tolist(), pa.string_view()),
        }
    )
    if in_pandas:
        packed = PLAIN.assign(kind=pd.arrays.ArrowExtensionArray(packed["kind"]))

    def answers(table):
        model = ConformalRegressor(forest(), random_state=0).fit(table, OUTCOMES)
        return model.predict_interval(table).tolist(), explain(model, table[:2], table[-4:]).values.tolist()

    assert answers(packed) == answers(PLAIN)


def test_integers_of_128_bits_serve_as_a_column_a_target_and_weights():
    def means(dtype):
        sites = pl.Series((1 + PLAIN["site"]).tolist(), dtype=dtype)
        return forest().fit(sites.to_frame("site"), sites, sites).predict(sites.to_frame("site")).tolist()

    assert means(pl.Int128) == means(pl.Int64)


def test_an_ordered_arrow_dictionary_keeps_its_order_inside_pandas():
    def grades(codes):
        column = pa.DictionaryArray.from_arrays(np.array(codes, np.int8), ["low", "mid", "high", "top"], ordered=True)
        return pa.table({"grade": column}).to_pandas(types_mapper=pd.ArrowDtype)

    model = forest().fit(grades([0, 2, 3] * 20), [0, 20, 30] * 20)
    assert model.predict(grades([0, 1, 2, 3])).tolist() == [0, 0, 20, 30]
