"""What the library's own options gain over each other: criteria, conformal methods and rules of allocation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from measure import real, split, table

import pyfast
from pyfast import metrics


def criteria() -> None:
    """The mean is 0 everywhere. Feature 0 sets the spread, feature 1 the skew, and eight more are noise."""

    def draw(rng: np.random.Generator, n: int) -> tuple[Any, Any]:
        X = rng.random((n, 10))
        return X, np.where(X[:, 0] > 0.5, 3, 1) * np.where(X[:, 1] > 0.5, 1, -1) * (rng.exponential(size=n) - 1)

    names, rows = ("squared_error", "pinball", "crps"), []
    makers: dict[str, Callable[[str], Any]] = {
        "tree of 8 leaves": lambda name: pyfast.DistributionTreeRegressor(name, max_leaf_nodes=8, min_samples_leaf=40),
        "forest": lambda name: pyfast.DistributionForestRegressor(criterion=name, min_samples_leaf=40, random_state=0),
    }
    samples = [(*draw(rng, 4000), *draw(rng, 4000)) for rng in map(np.random.default_rng, range(5))]
    for label, make in makers.items():
        scores = [[-metrics.crps_scorer(make(name).fit(X, y), Z, z) for name in names] for X, y, Z, z in samples]
        rows.append((label, *np.mean(scores, axis=0)))
    table(["test CRPS", *names], rows, 3)


def conformal() -> None:
    """Coverage of 90% intervals, and their width over that of split cqr: means of five splits."""
    names, columns = ("concrete", "diamonds", "visits", "medical"), []
    methods = [(method, kind) for kind in ("split", "oob") for method in ("cqr", "cqr_r", "cqr_m", "distributional")]
    for name in names:
        found = np.zeros((len(methods), 2))
        for seed in range(5):
            A, a, B, b = split(*real(name), seed)
            for row, (method, kind) in zip(found, methods, strict=True):
                model = pyfast.ConformalRegressor(
                    method=method, calibration=kind, y_bounds=(0, None), random_state=seed
                )
                intervals = model.fit(A, a).predict_interval(B)
                row += metrics.coverage(b, intervals) / 5, metrics.mean_width(intervals)
        columns.append([f"{covered:.1%}, {width / found[0, 1]:.2f}" for covered, width in found])
    table(["method", *names], zip(map(", ".join, methods), *columns, strict=True))


def allocation() -> None:
    """Four equally likely regions, each a plane of its own slope plus noise. A plane of slope s has the rate
    α = 2/d, with a difficulty in proportion to s², so the oracle's leaves are known."""
    slopes, budget, rows = np.array([1.0, 2, 6, 20]), 64, []
    for d in 1, 2:
        oracle = pyfast.allocation.allocate_budget([0.25] * 4, slopes**2, 2 / d, budget).leaves
        risks = []
        for rng in map(np.random.default_rng, range(10)):
            X, Z = (np.column_stack([rng.integers(0, 4, 8000), rng.random((8000, d))]) for _ in range(2))
            mean, truth = (100 * T[:, 0] + slopes[T[:, 0].astype(int)] * T[:, 1:].sum(axis=1) for T in (X, Z))
            y, known = mean + 0.3 * rng.standard_normal(8000), np.empty(8000)
            options = {"criterion": "squared_error", "min_samples_leaf": 5, "random_state": 0}
            for region, leaves in enumerate(oracle):
                own = pyfast.DistributionTreeRegressor(max_leaf_nodes=leaves, leave_one_out=False, **options)
                known[Z[:, 0] == region] = own.fit(X[X[:, 0] == region], y[X[:, 0] == region]).predict(
                    Z[Z[:, 0] == region]
                )
            models = [
                pyfast.RegionalTreeRegressor(budget, region_column=0, allocation="proportional", **options),
                pyfast.RegionalTreeRegressor(budget, region_column=0, **options),
                pyfast.DistributionTreeRegressor(max_leaf_nodes=budget, leave_one_out=False, **options),
            ]
            even, learned, greedy = (model.fit(X, y).predict(Z) for model in models)
            risks.append([np.mean((predicted - truth) ** 2) for predicted in (even, known, learned, greedy)])
        rows.append((d, *np.mean(risks, axis=0)))
    table(["dimensions", "proportional", "oracle", "learned", "best first"], rows, 4)
