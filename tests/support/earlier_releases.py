"""Models of the earlier releases with the parts that their usual saved ones lack. As a script under such a release,
given its format version, it pickles them with their answers."""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pyfast

LEVELS = [0.1, 0.5, 0.9]


def path_of(version):
    return Path(__file__).parents[1] / "api" / "saved" / f"v{version}" / "rare.pickle.gz"


def amounts():
    """A third of them are zero."""
    i = np.arange(90)
    X = np.column_stack([i * 37 % 90 / 30, i * 53 % 89 / 30])
    return X, np.maximum(np.round(2 * X[:, 0] + X[:, 1] + i % 7 / 3 - 4, 1), 0)


def answers_of_amounts(model):
    X = amounts()[0][::6] + 0.01
    return [model.predict_quantiles(X, LEVELS), model.oob_distribution()[::7].ppf(LEVELS)]


def panel():
    """Six series, told apart by two columns, each with its own level, trend and wandering."""
    step, series = np.divmod(np.arange(240), 6)
    X = {"week": step, "town": np.array(["a", "b", None])[series % 3], "kind": np.where(series < 3, "x", "y")}
    wandering = np.cumsum((np.arange(240) * 37 % 23 - 11).reshape(40, 6), axis=0).ravel() / 9
    return pd.DataFrame(X), (3 + series) * (9 + step * (series % 2) / 4 + wandering / 3)


def answers_of_panel(model):
    """Of a row in the past, the last one, near and far ones, and those of unknown series."""
    asked = {"week": [5, 39, 40, 43, 90, 41, 41], "town": ["a", "b", None, "b", "a", "new", "a"], "kind": [*"xyxyyxz"]}
    forecast = model.predict_distribution(pd.DataFrame(asked))
    return [forecast.ppf(LEVELS), model.oob_distribution()[::7].ppf(LEVELS)]


def few_cells(n, seed):
    """Six kinds of row, whose noise has a standard deviation of 1. Column b may be constrained to rise."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame({"a": random.choice(list("uvw"), n), "b": random.randint(0, 2, n)})
    return X, 1.0 * (X["a"] == "u").to_numpy() + X["b"].to_numpy() + random.normal(size=n)


def save_leaky_model(version):
    """Release 0.2.0 read a row's own target from its held-out centre, on a table such as this."""
    model = pyfast.ConformalRegressor(pyfast.AutoForestRegressor(random_state=0), random_state=0)
    model.fit(*few_cells(800, 0)).save(path_of(version).with_name("few-cells.scorewood"))
    X, y = few_cells(3000, 1)
    print("It covers", pyfast.metrics.coverage(y, model.estimator_.predict_interval(X)))


def of_first_release():
    model = pyfast.AutoForestRegressor(random_state=0).fit(*amounts())
    return {"model": model, "answers": answers_of_amounts(model)}


def of_second_release():
    model = pyfast.AutoForestRegressor(time_column="week", random_state=0).fit(*panel())
    divided = pyfast.DistributionTreeRegressor().fit([[0], [0]], [2, 4]).predict_distribution([[0], [0]]) / [2, -4]
    return {"model": model, "answers": answers_of_panel(model), "summary": model.summary(), "divided": divided}


if __name__ == "__main__":
    save_leaky_model(sys.argv[1])
    content = {"1": of_first_release, "2": of_second_release}[sys.argv[1]]()
    path_of(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(content, protocol=5), mtime=0))
