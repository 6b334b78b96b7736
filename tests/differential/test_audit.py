"""The audit must refuse what is wrong, or its acceptance would mean nothing."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyref
from pyfast import DistributionForestRegressor, DistributionTreeRegressor, ValidatedTreeRegressor, load
from support.saved_models import FOLDER

rng = np.random.default_rng(0)
X = rng.integers(0, 9, (30, 2)).astype(float)
y = 3 * X[:, 0] + X[:, 1] + rng.integers(0, 3, 30)


def tree(**options):
    return DistributionTreeRegressor(**{"min_samples_leaf": 2} | options).fit(X, y).to_dict()


def problems(fitted):
    report = pyref.audit(fitted, X.tolist(), y.tolist())
    assert report.ok == (not report.problems)
    return " ".join(report.problems)


@pytest.mark.parametrize(
    ("field", "node", "change", "complaint"),
    [
        ("threshold", 0, lambda value: value + 1, "was available"),
        ("threshold", 0, lambda value: value + 0.25, "not admissible"),
        ("threshold", 0, lambda value: 99.0, "not admissible"),
        ("missing_right", 0, lambda value: not value, "not admissible"),
        ("gain", 0, lambda value: value * 1.000001, "recorded gain"),
        ("mean", -1, lambda value: value + 1e-6, "mean is wrong"),
        ("values", -1, lambda values: [values[0] - 1, *values[1:]], "its own rows"),
        ("weights", -1, lambda weights: [2.0, *weights[1:]], "its own rows"),
        ("left", 0, lambda value: 0, "malformed"),
        ("left", 0, lambda value: -1, "malformed"),
        ("right", 0, lambda value: value + 1, "malformed"),
        ("feature", 0, lambda value: -1, "malformed"),
    ],
)
def test_an_altered_node(field, node, change, complaint):
    fitted = tree()
    assert problems(fitted) == ""
    fitted[field][node] = change(fitted[field][node])
    assert complaint in problems(fitted)


@pytest.mark.parametrize(
    ("grown", "claimed", "complaint"),
    [
        ({"max_depth": 1}, {"max_depth": None}, "a split would gain"),
        ({}, {"max_depth": 1}, "stopping rule"),
        ({}, {"max_leaf_nodes": 2}, "more leaves"),
        ({}, {"max_leaf_nodes": 99}, "smaller gain was split before"),
        ({}, {"min_impurity_decrease": 0.5}, "gains too little"),
        ({}, {"ccp_alpha": 0.5}, "another subtree"),
    ],
)
def test_a_tree_grown_under_other_options(grown, claimed, complaint):
    fitted = tree(**grown)
    fitted["options"] |= claimed
    assert complaint in problems(fitted)


@pytest.mark.parametrize("unit", [2.0**-30, 1, 2.0**30])
def test_labels_whose_means_tie_may_have_gone_in_either_order(unit):
    """The middle labels differ by less than rounding, and only a cut between them leaves five rows on each side."""
    labels = [[label] for label in "aaabbbcccddd"]

    def targets(hair):
        return [unit * value for value in (0, 0, 0, 5 + hair, 5, 5, 5, 5, 5, 9, 9, 9)]

    for hair in 1e-13, -1e-13:
        fitted = DistributionTreeRegressor("squared_error", min_samples_leaf=5).fit(labels, targets(hair)).to_dict()
        assert fitted["left"] == [1, -1, -1]
        for claimed in hair, -hair:
            assert not any("split" in own for own in pyref.audit(fitted, labels, targets(claimed)).problems)
        assert "not admissible" in " ".join(pyref.audit(fitted, labels, targets(-1e11 * hair)).problems)


def test_what_cannot_be_audited():
    with pytest.raises(ValueError, match="needs 2 values"):
        pyref.audit(tree(), [[1], *X[1:].tolist()], y.tolist())
    with pytest.raises(ValueError, match="only a DistributionTreeRegressor"):
        problems(ValidatedTreeRegressor().fit(X, y).to_dict())


# ---- Forests, and frames ----


def frame(n=40):
    random = np.random.default_rng(1)
    when = pd.Series(pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(0, 9000, n), "h"))
    columns = {
        "size": pd.array(random.integers(0, 9, n), "Int64"),
        "city": random.choice(np.array(["Oslo", "Lima", "Kobe", None], object), n),
        "grade": pd.Categorical(random.choice(list("lmh"), n), list("lmh"), ordered=True),
        "code": random.choice(["007", "12", "130"], n),
        "when": when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").mask(np.arange(n) % 7 == 0),
        "day": when.dt.strftime("%Y-%m-%d"),
        "wait": pd.to_timedelta(random.integers(0, 9, n), "h"),
        "firm": np.arange(n) // 4,
    }
    table = pd.DataFrame(columns)
    table.loc[[3, 5], "size"], table.loc[8, "city"] = pd.NA, "Bern"
    return table, random.normal(when.dt.month / 3 + 3 * (table["city"] == "Oslo")) + 99 * (np.arange(n) == 2)


FRAME, TARGETS = frame()


def forest(weights=None, **options):
    with warnings.catch_warnings(action="ignore"):
        return DistributionForestRegressor(2, random_state=0, **options).fit(FRAME, TARGETS, weights).to_dict()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"unit_column": "firm", "max_features": 2},
        {"bootstrap": True, "min_samples_leaf": 2, "criterion": "pinball"},
        {"honest": True, "min_samples_leaf": 1, "splitter": "random"},
        {"max_leaf_nodes": 4},
        {"ccp_alpha": 0.02},
    ],
    ids=str,
)
def test_a_forest_from_its_frame(options):
    weights = np.arange(40) % 3 * 1.5 if "bootstrap" in options else None
    described = json.loads(json.dumps(forest(weights, **options)))
    assert pyref.audit(described, FRAME, pd.Series(TARGETS), weights).problems == []


@pytest.mark.parametrize(
    "container",
    [pl.from_pandas, pa.Table.from_pandas, lambda own: dict(own.items()), lambda own: own.to_dict("records")],
)
def test_any_librarys_frame_in_any_order_of_columns(container):
    assert pyref.audit(forest(), container(FRAME.iloc[:, ::-1]), TARGETS).problems == []


@pytest.mark.parametrize(
    ("X", "y", "complaint"),
    [
        (FRAME[1:], TARGETS[1:], "X has 39 rows, but had 40"),
        (FRAME.fillna({"size": 0}), TARGETS, "column 'size' has 0 missing values, but had 2"),
        (FRAME.replace({"Lima": "Lyon"}), TARGETS, "column 'city' has other categories"),
        (FRAME.assign(day="soon"), TARGETS, "column 'day' holds what it did not"),
        (FRAME, TARGETS + 1, "y is .* in row 0, but was"),
        (FRAME[::-1], TARGETS, "tree 0, column .* has a value in row"),
    ],
)
def test_a_wrong_table_is_told_what_differs(X, y, complaint):
    assert re.match(complaint, pyref.audit(forest(), X, y).problems[0])


@pytest.mark.parametrize(
    "column",
    [pd.cut(TARGETS, [-np.inf, 2, 3.5, np.inf]), ["00420", "10115", "20095", "NA"] * 10],
    ids=["intervals", "codes with a blank"],
)
def test_rarer_columns_and_a_target_in_a_column(column):
    X, y = pd.DataFrame({"c": column}), TARGETS[:, None]
    assert pyref.audit(DistributionForestRegressor(2, random_state=0).fit(X, TARGETS).to_dict(), X, y).problems == []


def test_a_forest_that_is_not_what_its_seed_and_options_give():
    described = forest()
    assert not pyref.audit(described | {"seed": described["seed"] + 1}, FRAME, TARGETS).ok
    assert not pyref.audit(described | {"trees": described["trees"][::-1]}, FRAME, TARGETS).ok
    labels = [own and own[::-1] for own in described["labels"]]
    assert not pyref.audit(described | {"labels": labels}, FRAME, TARGETS).ok
    moved = forest()
    moved["trees"][1]["missing_right"][0] ^= True
    assert pyref.audit(moved, FRAME, TARGETS).problems[0].startswith("tree 1")
    with pytest.raises(ValueError, match=r"missing: \['size'\]"):
        pyref.audit(described, FRAME.drop(columns="size"), TARGETS)
    with pytest.raises(ValueError, match="do not record"):
        pyref.audit(load(FOLDER / "v3" / "forest.scorewood").to_dict(), FRAME, TARGETS)
