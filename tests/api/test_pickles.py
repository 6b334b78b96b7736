"""Pickles of every release load, answer as they did, and refit."""

import gzip
import pickle
import pickletools
import re
from dataclasses import dataclass, fields, is_dataclass
from inspect import isabstract

import numpy as np
import pytest
from sklearn.base import clone

import pyfast
from pyfast._base.format import NAME_OF_CLASS, PIECES, VERSION, Piece
from pyfast._base.stored import CLASSES, Stored
from support import earlier_releases
from support.saved_models import FOLDER, assert_behaves, behaviour, fit, models_to_pickle, quantiles_of, table

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read the random generators that NumPy 2 pickles"),
]
X, y, _ = table()


@pytest.fixture(scope="module", params=range(1, VERSION + 1))
def old(request):
    content = gzip.decompress((FOLDER / f"v{request.param}" / "all.pickle.gz").read_bytes())
    return pickle.loads(content) | {"version": request.param}


@pytest.mark.slow
@pytest.mark.floors
def test_models_answer_the_same_and_refit(old):
    assert len(old["models"]) >= 7
    for name, model in old["models"].items():
        for copy in model, pickle.loads(pickle.dumps(model)):
            assert_behaves(copy, old["behaviour"][name], old["version"])
        assert model.get_params().keys() == models_to_pickle()[name].get_params().keys()
        fresh = clone(model)
        assert behaviour(fit(pickle.loads(pickle.dumps(model)))) == behaviour(fit(fresh))


def test_forecasts_scorers_and_structures(old):
    model = old["models"]["conformal-auto"]
    assert old["forecast"].mean() == pytest.approx(old["behaviour"]["conformal-auto"]["means"], rel=1e-12)
    if old["version"] > 2:
        assert np.array_equal(old["forecast"].ppf([0.1, 0.9]), model.predict_quantiles(X[::6], [0.1, 0.9]))
    metrics = pyfast.metrics
    scorers = metrics.crps_scorer, metrics.make_pinball_scorer([0.2]), metrics.make_interval_scorer(0.6)
    assert [scorer(model, X, y) for scorer in old["scorers"]] == [scorer(model, X, y) for scorer in scorers]
    heap, sums = old["structures"]
    assert (heap.min(), heap.max(), len(sums)) == (1, 3, 4)


def test_the_rare_pieces_answer_the_same(old):
    assert ("rare" in old) == (old["version"] > 2)
    for name, rare in old.get("rare", {}).items():
        np.testing.assert_allclose(quantiles_of(rare), old["rare quantiles"][name], rtol=1e-9, err_msg=name)


def test_a_blend_of_the_first_release_that_keeps_zero():
    old = pickle.loads(gzip.decompress(earlier_releases.path_of(1).read_bytes()))
    for found, expected in zip(earlier_releases.answers_of_amounts(old["model"]), old["answers"], strict=True):
        assert (found[expected == 0] == 0).mean() > 0.9
        assert np.abs(found - expected).mean() < 0.1 * expected.std()  # it has lost its leak


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
def test_a_panel_and_a_divided_forecast_of_the_second_release():
    old = pickle.loads(gzip.decompress(earlier_releases.path_of(2).read_bytes()))
    asked, tested = earlier_releases.answers_of_panel(old["model"])
    np.testing.assert_allclose(asked[2:], old["answers"][0][2:], rtol=1e-12)
    np.testing.assert_allclose(asked[:2], old["answers"][0][:2], rtol=0.1)  # those in the past have lost their leak
    np.testing.assert_allclose(tested, old["answers"][1], rtol=1e-12)
    assert old["model"].summary().split("\n\n")[-3:] == old["summary"].split("\n\n")[-3:]
    assert old["divided"].ppf([0, 1]).tolist() == [[1, 2], [-1, -0.5]]
    assert old["divided"].atoms(0)[0].tolist() == [1, 2]


@pytest.mark.parametrize("name", models_to_pickle())
def test_a_new_pickle_names_no_private_module(name):
    model = fit(models_to_pickle()[name])
    content = pickle.dumps([model, model.predict_distribution(table(model)[0]), pyfast.MinMaxHeap()])
    texts = {value for _, value, _ in pickletools.genops(content) if isinstance(value, str)}
    assert {text for text in texts if re.match(r"pyfast(\._|$)", text)} == {"pyfast"}


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="format version 99"):
        pyfast._restore("Tree", 99, {})


def test_two_stored_classes_cannot_share_a_name():
    with pytest.raises(TypeError, match="two stored classes are named Tree"):

        @dataclass(frozen=True)
        class Tree(Stored):
            pass


def test_the_format_names_every_stored_class_and_field():
    concrete = {name: each for name, each in CLASSES.items() if is_dataclass(each) and not isabstract(each)}
    del concrete["Blended"]  # which is saved as its layers
    assert concrete.keys() == NAME_OF_CLASS.keys()
    packed_otherwise = {"Leaves", "Partition", "TreeSum"}
    for name in concrete.keys() - packed_otherwise:
        in_code = {field.name for field in fields(concrete[name]) if field.init}
        assert set(PIECES[NAME_OF_CLASS[name]].in_code.values()) == in_code


def test_a_renamed_field_keeps_its_name_in_the_format():
    piece = Piece("Class", "same", old="new")
    assert piece.written({"same": 1, "new": 2}) == {"same": 1, "old": 2}
    assert piece.read({"same": 1, "old": 2}) == {"same": 1, "new": 2}
