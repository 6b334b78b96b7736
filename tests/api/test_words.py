"""Free text is read."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import pyfast
from pyfast.metrics import coverage, mean_width

LANGUAGES = {
    "English": (["the", "flat", "with", "a", "garden", "near", "old", "roof"], "Luxury!", "basic"),
    # Which differ only in a vowel's mark.
    "Hindi": (["यह", "घर", "और", "बगीचा", "पास", "पुराना", "छत", "सड़क"], "कीमती", "कामती"),
    "Russian": (["этот", "дом", "и", "сад", "около", "старой", "крыши", "улицы"], "РОСКОШЬ,", "просто"),
}


def auto(**options):
    return pyfast.AutoForestRegressor(random_state=0, **options)


def flats(language="English", n=600):
    """A word adds 10, and the size adds as much."""
    random = np.random.default_rng(0)
    common, dear, cheap = LANGUAGES[language]
    is_dear, size = random.random(n) < 0.4, random.random(n)
    texts = [" ".join([*random.choice(common, 6), dear if each else cheap]) for each in is_dear]
    return pd.DataFrame({"size": size, "text": texts}), 10 * is_dear + 10 * size + random.normal(size=n)


X, y = flats()


@pytest.fixture(scope="module")
def model():
    named = X.assign(
        text=X["text"].mask(X.index < 4, "ask for Kowalczyk at the door").mask((X.index >= 4) & (X.index < 18))
    )
    return auto().fit(named[:400], np.where(X.index < 18, 10 * X["size"], y)[:400])


@pytest.mark.filterwarnings("error::pyfast.DataWarning")
@pytest.mark.parametrize("language", LANGUAGES)
def test_words_and_columns_add_up(language):
    X, y = flats(language)
    intervals = auto().fit(X[:400], y[:400]).predict_interval(X[400:])
    assert coverage(y[400:], intervals) > 0.84
    assert mean_width(intervals) < 1.3 * 3.29


def test_it_is_saved_without_a_rare_word(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = pyfast.load(tmp_path / "model")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert b"luxury" in pickle.dumps(loaded)
    assert b"owalczyk" not in pickle.dumps(loaded)
    assert "pairs of words" in loaded.summary()


def test_a_text_is_the_same_in_any_container_case_or_batch(model):
    rows = X[400:700]
    expected = model.predict_interval(rows)
    for other in pl.from_pandas(rows), rows.astype({"text": "category"}), rows.assign(text=rows["text"].str.upper()):
        assert_array_equal(model.predict_interval(other), expected)
    assert_array_equal(model.predict_interval(rows[["text", "size"]].iloc[3].to_dict()), expected[3:4])


def test_a_text_with_no_known_word_may_be_either_kind_and_a_missing_one_is_learned(model):
    unknown, missing = model.predict_interval({"size": [0.5, 0.5], "text": ["ein ganz anderes Haus", None]})
    assert unknown[0] < 5 < 15 < unknown[1]
    assert missing[0] < 5 < missing[1] < 12


@pytest.mark.parametrize(
    "text", ["ganz anderes Haus am See!", " ".join(map(" ".join, product(LANGUAGES["English"][0], repeat=2)))]
)
def test_a_mostly_unknown_or_a_very_long_text_is_unfamiliar(model, text):
    [[low, high]] = model.predict_interval({"size": [0.5], "text": [text]})
    assert low < 5 < 15 < high


def test_texts_that_come_twice_are_not_kept():
    assert X["text"][0].encode() not in pickle.dumps(auto().fit(X[:200].loc[np.arange(400) // 2], y[:200].repeat(2)))


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
@pytest.mark.parametrize(("n_texts", "is_kept"), [(19, True), (20, False)])
def test_twenty_rare_texts_are_free_text_and_fewer_are_categories(n_texts, is_kept):
    rows = np.arange(2 * n_texts) // 2
    assert (X["text"][0].encode() in pickle.dumps(auto().fit(X.loc[rows], y[rows]))) == is_kept


def test_it_is_explained_as_one_column(model):
    rows = pd.DataFrame({"size": 0.5, "text": [f"the old flat with a garden {word}" for word in ("luxury!", "basic")]})
    assert pyfast.explain(model, rows[:1], rows[1:]).values[0] == pytest.approx([0, 10], abs=2)
    assert model.feature_importances_[1] > 0.5


def test_stock_phrases_keep_their_own_effects():
    phrases = np.array(["approved without any remark", "sent back for repair"])
    is_stock = X.index % 5 < 2
    texts = X[["text"]].mask(pd.Series(is_stock), pd.Series(phrases[X.index % 2]), axis=0)
    model = auto().fit(texts, np.where(is_stock, 100 * (X.index % 2) - 50, 0) + y)
    assert model.predict({"text": [*phrases]}) == pytest.approx(y.mean() + np.array([-50, 50]), abs=3)


def test_a_word_of_few_units_is_rare():
    named = X.assign(text=X["text"] + np.where(X.index < 40, " Kowalczyk", ""), owner=X.index // 10)
    saved = pickle.dumps(auto(unit_column="owner").fit(named, y))
    assert (b"luxury" in saved, b"owalczyk" in saved) == (True, False)


def test_words_that_tell_nothing_or_are_declared_categories_are_not_kept():
    assert b"luxury" not in pickle.dumps(auto().fit(X, X["size"]))
    assert "words" not in auto(categorical_features=["text"]).fit(X, y).summary()


def test_a_calibration_a_report_and_a_total_read_the_words(model):
    calibrated = pyfast.ConformalRegressor(auto(), random_state=0).fit(X[:400], y[:400])
    assert mean_width(calibrated.predict_interval(X[400:])) < 5
    assert pyfast.evaluate(model, X[400:], y[400:]).scores["mae"] < 1.3
    assert model.predict_total(X[400:]).mean() == pytest.approx(model.predict(X[400:]).sum())
