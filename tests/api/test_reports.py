"""What summaries and warnings say must be so: each figure and example is checked against the data."""

import re

import numpy as np
import pandas as pd
import pytest

from pyfast import AutoForestRegressor, DataWarning
from pyfast._auto.series.backtests import MOST_SCORED
from support.data import forest, numbers


def table_of(section):
    """The figures of each row, by its first cell."""
    rows = (re.split(r"\s{2,}", line) for line in section.splitlines()[1:])
    return {name: [float(cell) for cell in cells] for name, *cells in rows}


def warning_of(call):
    with pytest.warns(DataWarning) as caught:
        call()
    return str(caught[0].message)


def test_the_words_of_a_summary_name_the_heaviest_member_and_centre():
    X, noise = numbers(200, 4)
    model = AutoForestRegressor(random_state=0).fit(X, 9 * X.sum(axis=1) + noise / 4)
    members, on_members, centres, on_centres = model.summary().split("\n\n")
    weights = {name: weight for name, (_, weight) in table_of(members).items()}
    assert weights == pytest.approx(model.weights_ | {"blend": 1}, abs=1e-3)
    heaviest = max(model.weights_, key=model.weights_.get)
    assert f"The blend is {weights[heaviest]:.0%} the {heaviest}" in " ".join(on_members.split())
    weight, name = max((weight, name) for name, (_, weight) in table_of(centres).items())
    assert re.match(f"The centre is {weight:.0%} (a )?{name}", on_centres)


def test_back_tests_are_reported_by_quarters_of_the_horizon_beside_seasonal_naive():
    """On noise, the least loss is 0.296 of its deviation, and that of repeating an old value is √2 times as much."""
    X = pd.DataFrame({"day": pd.date_range("2020", periods=200).repeat(8), "shop": [*"abcdefgh"] * 200})
    y = np.random.default_rng(0).normal(50, 10, 1600)
    model = AutoForestRegressor(time_column="day", horizon=8, random_state=0).fit(X, y)
    lines = table_of(model.summary().split("\n\n")[0])
    counts, ours, naive, covered = np.transpose([*lines.values()])
    assert len(lines) == 4
    assert list(lines)[-1] == "8"
    assert counts.sum() == pytest.approx(min(len(model._fitted.held_out()), MOST_SCORED), abs=5)
    assert ours == pytest.approx(2.96, rel=0.1)
    assert naive == pytest.approx(4.19, rel=0.1)
    assert covered == pytest.approx(0.9, abs=0.03)


def test_the_rows_given_as_repeats_are_repeats():
    X = np.vstack([numbers(7, seed=1)[0], np.tile(numbers(60)[0], (3, 1))])
    message = warning_of(lambda: forest().fit(X, np.arange(len(X))))
    first, second = map(int, re.search(r"^180 of 187 rows .* rows (\d+) and (\d+)", message).groups())
    assert first < second
    assert np.array_equal(X[first], X[second])


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("size", np.nan, "'size' of X is missing (NaN or None) in 3,000 of 9,000 rows, but was in 2 of 90 in training"),
        (
            "town",
            "Lima",
            "'town' of X has categories that training saw at most once, in 3,000 of 9,000 rows, such as 'Lima'",
        ),
        ("day", pd.Timestamp("2030"), "which ends at 2020-03-30T00:00:00, in 3,000 of 9,000 rows"),
    ],
)
def test_surprises_are_counted_over_the_whole_batch(column, value, expected):
    sizes, days = np.append([np.nan] * 2, np.arange(88)), pd.date_range("2020", periods=90)
    X = pd.DataFrame({"size": sizes, "town": ["Oslo", "Pune"] * 45, "day": days})
    model, batch = forest(n_jobs=2).fit(X, np.arange(90)), X.iloc[2 + np.arange(9000) % 88].reset_index(drop=True)
    batch.loc[::3, column] = value
    assert expected in warning_of(lambda: model.predict(batch))
