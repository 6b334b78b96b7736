"""A Parquet table three times the size of a worker's memory, on a cluster of two workers on this machine."""

import tempfile
import time
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from measure import LEVELS, synthetic, table

import pyfast
from pyfast.dask import DaskForestRegressor

MEMORY_LIMIT = 700 * 10**6
N_FILES, FILE_ROWS, N_COLUMNS = 130, 100_000, 20
N_TREES, SHARD_ROWS, LEAF = 16, 250_000, 20


def part(seed: int) -> tuple[pd.DataFrame, Any]:
    X, y = synthetic(FILE_ROWS, N_COLUMNS, seed)
    return pd.DataFrame(X).add_prefix("x"), y


def own_peak() -> int:
    """In bytes, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def loss(model: Any) -> float:
    X, y = part(N_FILES)
    return pyfast.metrics.pinball_loss(y, model.predict_quantiles(X, LEVELS), LEVELS)


def main() -> None:
    options = {"min_samples_leaf": LEAF, "random_state": 0}
    limits = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": MEMORY_LIMIT, "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder, LocalCluster(**limits) as cluster, Client(cluster) as client:
        for seed in range(N_FILES):
            X, y = part(seed)
            X.assign(y=y).to_parquet(f"{folder}/{seed}.parquet", use_dictionary=False)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        frame, start = dd.read_parquet(folder), time.perf_counter()
        model = DaskForestRegressor(-(-N_FILES * FILE_ROWS // SHARD_ROWS), shard_rows=SHARD_ROWS, **options)
        model.fit(frame.drop(columns="y"), frame["y"])
        elapsed, peak = time.perf_counter() - start, max(client.run(own_peak).values())
        client_peak = own_peak()
    Xs, ys = zip(*map(part, range(10)), strict=True)
    local = pyfast.DistributionForestRegressor(N_TREES, n_jobs=2, **options).fit(pd.concat(Xs), np.concatenate(ys))
    rows = [
        ("table size over a worker's limit", size / MEMORY_LIMIT),
        (f"seconds to fit {model.n_estimators} trees", elapsed),
        ("a worker's peak memory, GB", peak / 1e9),
        ("the client's peak memory, GB", client_peak / 1e9),
        (f"loss, over that of {N_TREES} local trees of 1,000,000 rows", loss(model) / loss(local)),
    ]
    table([f"{N_FILES * FILE_ROWS:,} rows", "value"], rows, 3)
