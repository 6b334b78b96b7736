"""Model files: they keep everything, old ones still open, and damaged ones are refused."""

import contextlib
import hashlib
import json
import os
import pickle
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.pipeline import make_pipeline

import pyfast
from pyfast._estimators import model_file
from support.data import forest, numbers
from support.saved_models import FOLDER, assert_behaves, behaviour, fit, models

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
NAMES = [*models()]
FILES = [(name, version) for version in range(1, model_file.VERSION + 1) for name in models(version)]
X, y = numbers(50)


@pytest.mark.parametrize("name", NAMES)
def test_a_round_trip_keeps_parameters_and_behaviour(name, tmp_path):
    model = fit(models()[name])
    model.save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    for copy in pyfast.load(str(tmp_path / "model")), pickle.loads(pickle.dumps(model)):
        assert behaviour(copy) == behaviour(model)
        assert copy.get_params().keys() == model.get_params().keys()
    refits = (fit(each) for each in (pyfast.load(tmp_path / "model"), model))
    assert behaviour(next(refits)) == behaviour(next(refits))


@pytest.mark.parametrize(("name", "version"), FILES)
def test_the_files_of_every_version_still_open(name, version):
    path = FOLDER / f"v{version}" / f"{name}.scorewood"
    assert_behaves(pyfast.load(path), json.loads(path.with_suffix(".json").read_text()), version)


def test_parameters_of_any_plain_kind(tmp_path):
    model = forest(categorical_features=np.array([], str), quantiles=[np.float32(0.5)], n_jobs=np.int8(1)).fit(X, y)
    model.save(tmp_path / "model")
    copy = pyfast.load(tmp_path / "model")
    assert (copy.categorical_features, copy.quantiles, copy.n_jobs) == ([], [0.5], 1)
    more = copy.set_params(warm_start=True, n_estimators=9).fit(X, y)
    assert np.array_equal(more.apply(X), forest(n_estimators=9).fit(X, y).apply(X))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path, model = tmp_path / "model", forest().fit(X, y)
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="not a Pipeline; use pickle"):
        pyfast.ConformalRegressor(make_pipeline(forest())).fit(X, y).save(path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        model.save(tmp_path / "nowhere" / "model")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space left"):
        model.save(path)
    monkeypatch.setattr(model_file, "MAX_ARRAY_BYTES", 10)
    with pytest.raises(ValueError, match="holds at most"):
        model.save(path)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["model"], b"old")


def load(content, folder):
    (folder / "model").write_bytes(content)
    return pyfast.load(folder / "model")


def saved(name, version=1):
    return (FOLDER / f"v{version}" / f"{name}.scorewood").read_bytes()


def sealed(text, arrays, version=1):
    content = saved("tree", version)[:16] + struct.pack("<QQ", len(text), len(arrays)) + zlib.compress(text + arrays, 1)
    return content + hashlib.sha256(content).digest()


def test_any_cut_or_flipped_bit_is_refused(tmp_path):
    content, rng = saved("forest"), np.random.default_rng(0)
    for at in [*range(40), *rng.integers(0, len(content), 150), len(content) - 1]:
        flipped = bytes([content[at] ^ 1 << rng.integers(8)])
        for damaged in content[:at], content[:at] + flipped + content[at + 1 :], content + b"\0":
            with pytest.raises(ValueError, match=r"damaged|cut short"):
                load(damaged, tmp_path)


def test_foreign_newer_and_empty_files_are_named(tmp_path):
    header = saved("tree")[:32] + b"not zlib"
    for content, cause in [
        (pickle.dumps(forest()), "not a scorewood model"),
        (saved("tree")[:12] + struct.pack("<I", 99) + saved("tree")[16:], "format version 99"),
        (header + hashlib.sha256(header).digest(), "damaged"),
        (sealed(b"[" * 100_000, b""), "does not hold a valid model"),
        (sealed(b'{"pieces": [], "model": {"tuple": []}}', b""), "no estimator"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load(content, tmp_path)


def leaves(value):
    """Every place in a JSON document that holds a plain value."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item) if isinstance(item, dict | list) else [(value, key)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "version"), FILES)
def test_a_forged_file_with_a_right_checksum_cannot_crash_the_interpreter(name, version, tmp_path):
    content, rng, refused = saved(name, version), np.random.default_rng(0), 0
    body, size, rounds = (
        zlib.decompress(content[32:-32]),
        struct.unpack_from("<Q", content, 16)[0],
        20 if "auto" in name or name == "survival" else 60,
    )
    for round_ in range(rounds):
        document, arrays = json.loads(body[:size]), bytearray(body[size:])
        if round_ % 2:
            places = list(leaves(document))
            holder, key = places[rng.integers(len(places))]
            holder[key] = [0, 1, -1, 7, 2**40, 0.5, None, "<f8", []][rng.integers(9)]
        else:
            # Each run alike, or a large table of floats, which no check can judge, would take every hit.
            ends = np.unique(np.cumsum([0, *map(np.prod, document.get("runs", [[len(arrays)]]))]))
            for run in rng.integers(1, len(ends), 3):
                arrays[rng.integers(ends[run - 1], ends[run])] = rng.integers(256)
        try:
            model = load(sealed(json.dumps(document).encode(), arrays, version), tmp_path)
        except ValueError:
            refused += 1
            continue
        with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
            behaviour(model)
    assert refused > rounds / 4


# Any length is valid for these, or only NumPy and Python read them, and they check their own indexes.
UNCHECKED_LENGTHS = {
    "Additive": {"slopes"},
    "Allocation": {"marginal_gains"},
    "Anchored": {"anchors"},
    "AutoFit": {"importances", "adjustments"},
    "Calibration": {"y_bounds"},
    "Candidates": {"loss", "penalty", "n_empty_leaves"},
    "Clock": {"seasons"},
    "Doubt": {"variances", "gaps_are_new", "is_label"},
    "Effects": {"parts", "limits"},
    "Ensemble": {"trees"},
    "FewUnits": {"padding"},
    "Features": {"calendars"},
    "Intermittent": {"hidden"},
    "Lagging": {"hidden"},
    "LaterFit": {"importances", "adjustments", "by_horizon"},
    "LifeFit": {"importances"},
    "Loss": {"quantiles"},
    "Sketch": {"sums"},
    "Padded": {"padding"},
    "RateFit": {"importances", "adjustments"},
    "Rates": {"difficulty", "exponent", "noise", "r_squared", "quality"},
    "Report": {"members", "stacks", "notes"},
    "SeriesScales": {"levels"},
    "Sum": {"parts"},
    "Support": {"anchors"},
    "Tailed": {"anchors"},
    "ValidatedFit": {"y_bounds", "sizes"},
}


def shorten(value):
    """Takes the last item from a stored array or tuple, and says whether there was one."""
    match value:
        case {"array": [_, shape, _]} if shape and all(shape):
            shape[0] -= 1
        case {"tuple": items} if items:
            items.pop()
        case _:
            return False
    return True


def test_a_piece_with_a_short_field_is_refused(tmp_path):
    tried = set()
    for name in NAMES:
        content = saved(name, model_file.VERSION)
        body, size = zlib.decompress(content[32:-32]), struct.unpack_from("<Q", content, 16)[0]
        for index, (piece, fields) in enumerate(json.loads(body[:size])["pieces"]):
            for field in fields.keys() - UNCHECKED_LENGTHS.get(piece, set()):
                if (piece, field) not in tried and shorten(fields[field]):
                    tried.add((piece, field))
                    document = json.loads(body[:size])
                    shorten(document["pieces"][index][1][field])
                    with pytest.raises(ValueError, match="does not hold a valid model"):  # noqa: PT012
                        load(sealed(json.dumps(document).encode(), body[size:], model_file.VERSION), tmp_path)
                        pytest.fail(f"{piece} was loaded with a short {field}")
    assert len(tried) > 60


def test_skops_stores_parameters_that_pandas_made():
    frame = pd.DataFrame(X.round()).add_prefix("c")
    model = pyfast.DistributionTreeRegressor(categorical_features=frame.columns[:1]).fit(frame, y)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=["pyfast.DistributionTreeRegressor"])
    assert loaded.categorical_features == ["c0"]


@pytest.mark.parametrize("name", models())
def test_skops_stores_what_save_does_and_needs_only_the_estimators_trusted(name):
    model = pyfast.load(FOLDER / f"v{model_file.VERSION}" / f"{name}.scorewood")
    stored = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=stored)
    assert {each.removeprefix("pyfast.") for each in trusted} <= set(pyfast.__all__)
    assert behaviour(skops.io.loads(stored, trusted=trusted)) == behaviour(model)
