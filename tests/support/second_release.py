"""Models of release 0.2.0 with the parts that its usual saved ones lack. As a script under that release, it pickles
them with their answers."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import pyfast

PATH = Path(__file__).parents[1] / "api" / "saved" / "v2" / "rare.pickle.gz"
LEVELS = [0.1, 0.5, 0.9]


def panel():
    """Six series, told apart by two columns, each with its own level, trend and wandering."""
    step, series = np.divmod(np.arange(240), 6)
    X = pd.DataFrame(
        {"week": step, "town": np.array(["a", "b", None])[series % 3], "kind": np.where(series < 3, "x", "y")}
    )
    wandering = np.cumsum((np.arange(240) * 37 % 23 - 11).reshape(40, 6), axis=0).ravel() / 9
    return X, (3 + series) * (9 + step * (series % 2) / 4 + wandering / 3)


def answers(model):
    """Of a row in the past, the last one, near and far ones, and those of unknown series."""
    asked = {"week": [5, 39, 40, 43, 90, 41, 41], "town": ["a", "b", None, "b", "a", "new", "a"], "kind": [*"xyxyyxz"]}
    forecast = model.predict_distribution(pd.DataFrame(asked))
    return [forecast.ppf(LEVELS), model.oob_distribution()[::7].ppf(LEVELS)]


if __name__ == "__main__":
    model = pyfast.AutoForestRegressor(time_column="week", random_state=0).fit(*panel())
    divided = pyfast.DistributionTreeRegressor().fit([[0], [0]], [2, 4]).predict_distribution([[0], [0]]) / [2, -4]
    content = {"model": model, "answers": answers(model), "summary": model.summary(), "divided": divided}
    PATH.write_bytes(gzip.compress(pickle.dumps(content, protocol=5), mtime=0))
