"""Models of earlier releases: they keep their rows, and the automatic forests of the first two lose their leak."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import pyfast
from pyfast.metrics import coverage
from support.approved import assert_approved
from support.earlier_releases import few_cells
from support.saved_models import FOLDER, behaviour, table

pytestmark = pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
LEAKY = ["v1/conformal-auto", "v2/conformal-auto", "v2/auto-later", "v2/auto-monotone"]


def load(name):
    return pyfast.load(Path(FOLDER, f"{name}.scorewood"))


def test_a_forest_that_read_its_own_targets_now_covers_and_its_calibration_follows():
    model = load("v2/few-cells")
    X, y = few_cells(3000, 1)
    for each in model, model.estimator_, pickle.loads(pickle.dumps(model)):
        intervals = each.predict_interval(X)
        assert 0.86 < coverage(y, intervals) < 0.95
        assert np.diff(intervals).mean() < 1.2 * 3.29  # the true width


def test_the_forecasts_of_migrated_forests_stay_as_they_are():
    lines = [
        f"{name} {key}: {' '.join(f'{value:.6g}' for value in np.ravel(found))}\n"
        for name in LEAKY
        for key, found in behaviour(load(name)).items()
        if key.endswith(("intervals", "means"))
    ]
    assert_approved("migrated", "".join(lines))


def test_a_migrated_forest_still_obeys_its_constraint():
    X = table()[0].iloc[[1] * 30].assign(size=np.linspace(0, 15, 30))
    assert (np.diff(load("v2/auto-monotone").predict_quantiles(X, [0.1, 0.5, 0.9]), axis=0) >= 0).all()


@pytest.mark.parametrize("name", ["v2/auto-monotone", "v3/auto-later", "v3/auto-events", "v3/survival"])
def test_an_earlier_model_keeps_its_rows_and_will_not_pretend_otherwise(name, tmp_path):
    model = load(name)
    assert model.keep_rows is True
    model.save(tmp_path / "model")
    again = pyfast.load(tmp_path / "model")
    assert behaviour(again) == behaviour(model)
    np.testing.assert_array_equal(again.oob_distribution().ppf(0.5), model.oob_distribution().ppf(0.5))
    with pytest.raises(ValueError, match="cannot leave them behind"):
        model.set_params(keep_rows=False).save(tmp_path / "other")
    assert not (tmp_path / "other").exists()
