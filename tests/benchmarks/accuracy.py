"""Forecast quality on real tables: the mean pinball loss at 19 levels, as a ratio. Lower is better."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from measure import LEVELS, UNSEEN_SETS, as_codes, real, real_sets, split, table, with_categories
from quantile_forest import RandomForestQuantileRegressor

import pyfast

Forecaster = Callable[[Any, Any, Any], Any]
Entry = tuple[Callable[[Any], Any], Forecaster]  # how the table is encoded, and quantiles from (X, y, new X)


def ours(kind: Any, **options: Any) -> Entry:
    return lambda X: X, lambda X, y, Z: kind(random_state=0, **options).fit(X, y).predict_quantiles(Z, LEVELS)


def quantile_forest(X: Any, y: Any, Z: Any, **options: Any) -> Any:
    model, fill = RandomForestQuantileRegressor(random_state=0, **options), X.median().fillna(0)
    return model.fit(X.fillna(fill), y).predict(Z.fillna(fill), list(LEVELS), weighted_leaves=bool(options))


def lightgbm(X: Any, y: Any, Z: Any) -> Any:
    make = partial(LGBMRegressor, objective="quantile", n_estimators=300, n_jobs=1, verbose=-1)
    return np.sort(np.column_stack([make(alpha=level).fit(X, y).predict(Z) for level in LEVELS]))


def compare(entries: dict[str, Entry], sets: Iterable[tuple[str, Any, Any]]) -> tuple[list[str], Any, Any]:
    """The names of the sets, each entry's scores over the first entry's, and each entry's CPU seconds."""
    names, scores, cpu = [], [], np.zeros(len(entries))
    for name, X, y in sets:
        names.append(name)
        scores.append(np.zeros(len(entries)))
        for k, (encode, forecast) in enumerate(entries.values()):
            for seed in range(3 if len(y) < 3000 else 1):
                A, a, B, b = split(encode(X), y, seed)
                start = time.process_time()
                scores[-1][k] += pyfast.metrics.pinball_loss(b, forecast(A, a, B), LEVELS)
                cpu[k] += time.process_time() - start
    return names, np.array(scores) / np.array(scores)[:, :1], cpu


def beside_peers(sets: Iterable[tuple[str, Any, Any]]) -> None:
    entries = {
        "quantile-forest": (as_codes, quantile_forest),
        "quantile-forest, leaves of 20": (
            as_codes,
            partial(quantile_forest, min_samples_leaf=20, max_samples_leaf=None),
        ),
        "LightGBM, 19 models": (with_categories, lightgbm),
        "our forest": ours(pyfast.DistributionForestRegressor),
        "our auto forest": ours(pyfast.AutoForestRegressor),
    }
    names, scores, cpu = compare(entries, sets)
    rows = [(name, *row) for name, row in zip(names, scores, strict=True)]
    rows += [("geometric mean", *np.exp(np.log(scores).mean(axis=0))), ("CPU seconds", *cpu.round().astype(int))]
    table(["set", *entries], rows, 3)


def main(folder: Path | None) -> None:
    beside_peers(real_sets(folder))


def unseen() -> None:
    beside_peers((name, *real(name)) for name in UNSEEN_SETS)


def defaults(folder: Path | None) -> None:
    changes: dict[Any, dict[str, list[Any]]] = {
        pyfast.DistributionTreeRegressor: {"min_samples_leaf": [5, 10, 20, 40]},
        pyfast.DistributionForestRegressor: {
            "min_samples_leaf": [2, 5, 10],
            "max_samples": [0.4, 0.6, 0.8],
            "max_features": [0.5],
            "leave_one_out": [False],
            "criterion": ["squared_error", "pinball"],
        },
    }
    for kind, options in changes.items():
        entries = {"the defaults": ours(kind)}
        for name, values in options.items():
            entries |= {f"{name}={v!r}": ours(kind, **{name: v}) for v in values if v != getattr(kind(), name)}
        scores = compare(entries, real_sets(folder))[1]
        columns = entries, np.exp(np.log(scores).mean(axis=0)), scores.min(axis=0), scores.max(axis=0)
        table([kind.__name__, "geometric mean", "best set", "worst set"], zip(*columns, strict=True), 3)
