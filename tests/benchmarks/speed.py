"""Speed beside scikit-learn and quantile-forest, on one thread, and beside the bare cost of partitioning."""

import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import LEVELS, as_codes, real, seconds, synthetic, table
from quantile_forest import RandomForestQuantileRegressor
from sklearn.tree import DecisionTreeRegressor

import pyfast

SHAPE = {"min_samples_leaf": 5, "max_features": None, "random_state": 0}
FIGURES = [
    "CRPS tree, against scikit-learn's squared-error tree",
    "squared-error tree, against scikit-learn's",
    "3-level pinball tree, against scikit-learn's absolute-error tree",
    "CRPS forest fit, against quantile-forest",
    "19 quantiles of 5,000 rows, against quantile-forest",
    "19 quantiles of one row, against quantile-forest",
    "pickled size, against quantile-forest",
]


def tree(criterion: str, **options: Any) -> pyfast.DistributionTreeRegressor:
    return pyfast.DistributionTreeRegressor(criterion, **SHAPE | {"leave_one_out": False} | options)


def ratios(X: Any, y: Any) -> Iterator[float]:
    for ours, theirs in ("crps", "squared_error"), ("squared_error", "squared_error"), ("pinball", "absolute_error"):
        models = DecisionTreeRegressor(criterion=theirs, **SHAPE), tree(ours)
        yield np.divide(*seconds(*(partial(model.fit, X, y) for model in models)))
    # A bootstrap sample holds 63.2% of the rows.
    forest = pyfast.DistributionForestRegressor(30, max_samples=0.632, leave_one_out=False, **SHAPE)
    peer = RandomForestQuantileRegressor(30, max_samples_leaf=None, **SHAPE)
    yield np.divide(*seconds(partial(peer.fit, X, y), partial(forest.fit, X, y), repeats=2))
    for rows, repeats in (X[:5000], 5), (X[:1], 50):
        calls = partial(peer.predict, rows, list(LEVELS), weighted_leaves=True), partial(forest.predict, rows, LEVELS)
        yield np.divide(*seconds(*calls, repeats=repeats))
    yield len(pickle.dumps(peer)) / len(pickle.dumps(forest))


def bare_partition() -> float:
    here = Path(__file__).parent
    sources = here.parents[1] / "csrc"
    with tempfile.TemporaryDirectory() as folder:
        files = [here / "partition.c", *sources.rglob("*.c")]
        subprocess.run(
            ["cc", "-O3", "-funroll-loops", f"-I{sources}", *files, "-lm", "-o", f"{folder}/partition"], check=True
        )
        return float(subprocess.check_output(f"{folder}/partition"))


def step_costs(X: Any, y: Any) -> Iterator[tuple[str, float]]:
    yield "a bare partition pass", bare_partition()
    for criterion in "squared_error", "crps", "pinball":
        for algorithm in "auto", "portable", "textbook":
            model = tree(criterion, algorithm=algorithm)
            [time] = seconds(partial(model.fit, X, y), repeats=2)
            levels = model._fitted.tree.partition.shape.depth[model.apply(X)].sum()
            yield f"{criterion}, {algorithm}", 1e9 * time / levels / X.shape[1]


def main() -> None:
    sets = {name: (as_codes(X).to_numpy(), y) for name in ("computers", "diamonds") for X, y in [real(name)]}
    sets["synthetic"] = synthetic(50_000)
    found = np.array([list(ratios(*data)) for data in sets.values()]).T
    rows = ((name, *row, np.exp(np.log(row).mean())) for name, row in zip(FIGURES, found, strict=True))
    table(["peer's cost over ours", *sets, "geometric mean"], rows, 1)
    table(["whole fit, on the synthetic set", "ns per row, feature and level"], step_costs(*sets["synthetic"]), 1)
