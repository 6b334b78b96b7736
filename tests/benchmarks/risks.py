"""Rates beside LightGBM's Poisson model."""

import time
from typing import Any

import lightgbm
import numpy as np
from measure import seconds, table

import pyfast

POLICIES = 500_000
COLUMNS = 20


def policies(n: int, seed: int) -> tuple[Any, Any, Any]:
    """A table whose last column is the exposure, its yearly rates, and its claims. About 94% have none."""
    random = np.random.default_rng(seed)
    X = random.random((n, COLUMNS))
    X[:, -1] = np.minimum(random.uniform(0.02, 1.5, n), 1)
    effects = 1.2 * X[:, 0] + np.exp(-8 * X[:, 1]) + 0.6 * (X[:, 2] > 0.5) * X[:, 3] + 0.3 * np.sin(6 * X[:, 4])
    rates = 0.035 * np.exp(effects)
    return X, rates, random.poisson(rates * X[:, -1])


def rates() -> None:
    X, _, claims = policies(POLICIES, seed=0)
    new, truth, _ = policies(20_000, seed=1)
    new[:, -1] = 1
    ours = pyfast.AutoForestRegressor(exposure_column=COLUMNS - 1, random_state=0)
    theirs = lightgbm.LGBMRegressor(objective="poisson", n_estimators=1000, learning_rate=0.05, n_jobs=1, verbose=-1)

    def fit_theirs() -> None:
        features, years = X[:, :-1], X[:, -1]
        held = np.arange(POLICIES) % 5 == 0
        theirs.fit(
            features[~held],
            (claims / years)[~held],
            years[~held],
            eval_X=features[held],
            eval_y=(claims / years)[held],
            eval_sample_weight=[years[held]],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )

    times = seconds(lambda: ours.fit(X, claims), fit_theirs, repeats=1, clock=time.process_time)
    errors = [
        np.sqrt(np.mean((found - truth) ** 2)) / truth.mean()
        for found in (ours.predict(new), theirs.predict(new[:, :-1]))
    ]
    rows = zip(("automatic forest", "LightGBM"), times, times / times[1], errors, strict=True)
    table([f"{POLICIES:,} policies", "CPU seconds", "over LightGBM's", "error of the rate, over its mean"], rows)
