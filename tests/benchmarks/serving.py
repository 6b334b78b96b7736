"""Real tables and services: binned forests, one row at a time, and the automatic forest on a large table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from measure import LEVELS, as_codes, real, seconds, synthetic, table, with_categories
from scale import forest, peak_bytes, ratio

import pyfast


def beside_intelex() -> Iterator[tuple[Any, ...]]:
    from sklearnex.ensemble import RandomForestRegressor  # x86 only

    sets = {name: real(name) for name in ("computers", "visits", "wages", "diamonds")}
    sets = {name: (as_codes(X).to_numpy(), y) for name, (X, y) in sets.items()}
    X, y = synthetic(100_000)
    for name, data in (sets | {"synthetic": (X, y), "synthetic, 4 values": (np.floor(4 * X), y)}).items():
        ours = (forest(10, max_samples=0.632, algorithm=algorithm) for algorithm in ("auto", "portable"))
        models = RandomForestRegressor(10, min_samples_leaf=5, n_jobs=1), *ours
        theirs, own, portable = seconds(*(partial(model.fit, *data) for model in models))
        yield name, theirs / own, portable / own


def one_row() -> Iterator[tuple[str, float]]:
    X, y = real("ames")
    X = with_categories(X)
    peer, model = partial(LGBMRegressor(n_jobs=1, verbose=-1).fit(X, y).predict, X[:1]), forest(100).fit(X, y)
    for name, row in ("frame", X[:1]), ("dict", X[:1].to_dict("records")):
        yield (
            f"one LightGBM number over our 19 quantiles, from a {name}",
            ratio(peer, partial(model.predict, row, LEVELS), 200),
        )


def main() -> None:
    table(["set", "intelex's fit over ours", "portable over AVX2"], beside_intelex())
    table(["figure", "value"], one_row())


def large() -> None:
    call = "pyfast.AutoForestRegressor(random_state=0).fit(X, y)"
    peaks: list[int] = []
    [time] = seconds(lambda: peaks.append(peak_bytes("", call)), repeats=1)
    table([f"{pyfast.AutoForestRegressor.__name__}, 1,000,000 by 20", "seconds", "GB"], [("fit", time, peaks[0] / 1e9)])
