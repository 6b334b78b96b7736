"""The ONNX graph in onnxruntime, beside the model itself and one LightGBM model, all on one thread."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from lightgbm import LGBMRegressor
from measure import as_codes, real, seconds, table

import pyfast

LEVELS = [0.05, 0.5, 0.95]
BATCH = 1000


def measured(name: str, model: Any) -> tuple[Any, ...]:
    frame, y = real(name)
    rows = np.random.default_rng(0).permutation(len(y))
    new, train = np.split(rows, [BATCH])
    X = as_codes(frame).to_numpy(float)
    graph = pyfast.to_onnx(model.fit(X[train], y[train]), LEVELS).SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        saved = path.stat().st_size
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    peer = LGBMRegressor(objective="quantile", n_estimators=300, n_jobs=1, verbose=-1).fit(X[train], y[train]).booster_

    def milliseconds(x: np.ndarray, repeats: int) -> list[float]:
        served = partial(session.run, None, {f"x[{k}]": column.copy() for k, column in enumerate(x.T)})
        calls = served, partial(model.predict_quantiles, x, LEVELS), partial(peer.predict, x, num_threads=1)
        return [1000 * each for each in seconds(*calls, repeats=repeats)]

    times = *milliseconds(X[new[:1]], 50), *milliseconds(X[new], 3)
    return name, type(model).__name__, len(graph) / 1e6, saved / 1e6, *times


def main() -> None:
    models = pyfast.AutoForestRegressor(random_state=0), pyfast.DistributionForestRegressor(random_state=0)
    times = [f"{size}, ms: {who}" for size in ("one row", "1,000 rows") for who in ("graph", "pyfast", "LightGBM")]
    rows = (measured(name, model) for name in ("computers", "diamonds") for model in models)
    table(["set", "model", "graph, MB", "file, MB", *times], rows)
