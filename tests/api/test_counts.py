"""Tables with one row for each kind of case, and its number as the weight."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

import pyfast

GROUPS = pd.DataFrame({"group": list("abc")})
RISKS = dict(zip("abc", [0.05, 0.3, 0.8], strict=True))


def counted(rows, *columns):
    return pd.DataFrame(rows, columns=["group", *columns, "n"]).round({"n": 0})


YES_OR_NO = counted([(group, y, 200 * (p if y else 1 - p)) for group, p in RISKS.items() for y in (0, 1)], "y")


def test_shares():
    model = pyfast.AutoForestRegressor(random_state=0).fit(YES_OR_NO[["group"]], YES_OR_NO["y"], YES_OR_NO["n"])
    assert_allclose(model.predict(GROUPS), [*RISKS.values()], atol=0.02)
    assert_allclose(model.oob_distribution().mean(), np.repeat([*RISKS.values()], 2), atol=0.05)
    assert_allclose(model.predict_weights(GROUPS[:1]).toarray(), [[0.95, 0.05, 0, 0, 0, 0]], atol=0.02)


def test_rates():
    rows = [(group, 2, y, 300 * poisson.pmf(y, 2 * p)) for group, p in RISKS.items() for y in range(7)]
    table = counted(rows, "years", "y")
    model = pyfast.AutoForestRegressor(exposure_column="years", random_state=0)
    model.fit(table[["group", "years"]], table["y"], table["n"])
    assert_allclose(model.predict(GROUPS.assign(years=1)), [*RISKS.values()], atol=0.02)


def test_lives(tmp_path):
    ends = [(group, t, True, 300 * p * (1 - p) ** (t - 1)) for group, p in RISKS.items() for t in (1, 2, 3)]
    table = counted([*ends, *((group, 3, False, 300 * (1 - p) ** 3) for group, p in RISKS.items())], "time", "event")
    model = pyfast.SurvivalForestRegressor(random_state=0, keep_rows=True).fit(
        table[["group"]], table[["time", "event"]], table["n"]
    )
    assert_allclose(model.predict_distribution(GROUPS).sf(2), [(1 - p) ** 2 for p in RISKS.values()], atol=0.02)
    model.save(tmp_path / "model")
    assert len(pyfast.load(tmp_path / "model").oob_distribution()) == len(table)


def test_a_plain_forest_of_a_given_size_warns():
    with pytest.warns(pyfast.DataWarning, match="seem to be counts"):
        pyfast.DistributionForestRegressor(2, min_samples_leaf=2).fit(
            YES_OR_NO[["group"]], YES_OR_NO["y"], YES_OR_NO["n"]
        )
