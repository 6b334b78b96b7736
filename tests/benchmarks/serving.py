"""Real tables and services: binned forests, one row at a time, and the automatic forest on a large table."""

import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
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


def beside_quantile_models(name: str) -> tuple[Any, ...]:
    """How many times the automatic forest is quicker to fit, smaller, and quicker for a batch and for one row."""
    frame, y = real(name)
    rows = np.random.default_rng(0).permutation(len(y))
    train, test = np.split(rows, [len(y) * 4 // 5])
    X = as_codes(frame).to_numpy()
    model = pyfast.AutoForestRegressor(random_state=0)
    options = {"objective": "quantile", "n_estimators": 300, "n_jobs": 1, "verbose": -1}
    peers = [LGBMRegressor(alpha=level, **options) for level in LEVELS]
    fit = ratio(lambda: [peer.fit(X[train], y[train]) for peer in peers], lambda: model.fit(X[train], y[train]), 1)
    boosters = [peer.booster_ for peer in peers]
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size = sum(len(zlib.compress(each.model_to_string().encode())) for each in boosters) / path.stat().st_size

    def lead(new: Any, repeats: int) -> float:
        ours = partial(model.predict_quantiles, new, LEVELS)
        return ratio(lambda: [each.predict(new, num_threads=1) for each in boosters], ours, repeats)

    return name, fit, size, lead(X[test], 3), lead(X[test[:1]], 100)


def beside_one_model(name: str) -> tuple[Any, ...]:
    """How many times as long the automatic forest takes as one LightGBM model; and its gain from a second thread."""
    frame, y = real(name)
    X = as_codes(frame).to_numpy()
    model, threaded = (pyfast.AutoForestRegressor(random_state=0, n_jobs=count) for count in (1, 2))
    peer = LGBMRegressor(objective="quantile", n_estimators=300, n_jobs=1, verbose=-1)
    own, of_two, theirs = seconds(*(partial(each.fit, X, y) for each in (model, threaded, peer)), repeats=2)
    waits = [
        ratio(partial(call, rows), partial(peer.booster_.predict, rows, num_threads=1), repeats)
        for rows, repeats in ((X[:5000], 3), (X[:1], 200))
        for call in (model.predict, partial(model.predict_interval, confidence_level=0.95))
    ]
    return name, own / theirs, *waits, own / of_two


def waiting() -> None:
    titles = "fit", "5,000 means", "5,000 intervals", "one mean", "one interval", "two threads' speed-up"
    table(["set", *titles], map(beside_one_model, ("computers", "wages", "diamonds")))


def main() -> None:
    table(["set", "fit", "file", "batch", "one row"], map(beside_quantile_models, ("computers", "wages", "diamonds")))
    table(["set", "intelex's fit over ours", "portable over AVX2"], beside_intelex())
    table(["figure", "value"], one_row())


def large() -> None:
    call = "pyfast.AutoForestRegressor(random_state=0).fit(X, y)"
    peaks: list[int] = []
    [time] = seconds(lambda: peaks.append(peak_bytes("", call)), repeats=1)
    table([f"{pyfast.AutoForestRegressor.__name__}, 1,000,000 by 20", "seconds", "GB"], [("fit", time, peaks[0] / 1e9)])
