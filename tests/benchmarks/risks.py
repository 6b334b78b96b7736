"""Rates beside LightGBM's Poisson model, and durations beside scikit-survival's forest."""

import pickle
import time
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from measure import seconds, table
from scale import peak_bytes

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


def lives(n: int, seed: int) -> tuple[Any, Any]:
    """A table, and its times and events as scikit-survival wants them. About 40% are censored."""
    random = np.random.default_rng(seed)
    X = random.random((n, COLUMNS))
    effects = 2 * X[:, 0] + 1.5 * (X[:, 1] > 0.5) * X[:, 2] + 0.5 * np.sin(6 * X[:, 3]) - 1.5
    lasts = (random.exponential(size=n) / np.exp(effects)) ** (0.5 + X[:, 4])
    watched = random.uniform(0, 3, n)
    return X, np.rec.fromarrays([lasts <= watched, np.ceil(365 * np.minimum(lasts, watched))], names="event,time")


def durations() -> None:
    """The peer has the leaves that its manual's example gives it. Its default ones make it slower and larger."""
    from sksurv.ensemble import RandomSurvivalForest

    X, y = lives(10_000, seed=0)
    new, outcomes = lives(10_000, seed=1)
    ours = pyfast.SurvivalForestRegressor(random_state=0)
    theirs = RandomSurvivalForest(min_samples_split=10, min_samples_leaf=15, random_state=0)
    timed = partial(seconds, repeats=1, clock=time.process_time)
    fits = timed(lambda: ours.fit(X, y), lambda: theirs.fit(X, y))
    predictions = timed(
        lambda: ours.predict_distribution(new).curves(theirs.unique_times_),
        lambda: theirs.predict_survival_function(new, return_array=True),
    )
    sizes = [len(pickle.dumps(model)) / 1e6 for model in (ours, theirs)]
    figures = {"fit, seconds": fits, "10,000 whole curves, seconds": predictions, "pickle, MB": sizes}
    rows = [(name, own, other, other / own) for name, (own, other) in figures.items()]
    orders = (pyfast.metrics.concordance(outcomes, longer) for longer in (ours.predict(new), -theirs.predict(new)))
    table(["10,000 rows", "ours", "RandomSurvivalForest", "theirs over ours"], [*rows, ("concordance", *orders, "")], 3)


def many_durations() -> None:
    before = "from risks import lives; X, y = lives(1_000_000, 0)"
    call = "pyfast.SurvivalForestRegressor(random_state=0).fit(X, y)"
    peaks: list[int] = []
    [spent] = seconds(lambda: peaks.append(peak_bytes(before, call)), repeats=1)
    table(["SurvivalForestRegressor, 1,000,000 by 20", "seconds", "GB"], [("fit", spent, peaks[0] / 1e9)])
