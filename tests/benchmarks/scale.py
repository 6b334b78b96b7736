"""Large, wide and awkward tables. Unless a row says otherwise: 20 features, leaves of five and one thread."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from measure import LEVELS, as_codes, seconds, synthetic, table
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import pyfast

Rows = Iterator[tuple[Any, ...]]
tree = partial(pyfast.DistributionTreeRegressor, min_samples_leaf=5, random_state=0)
forest = partial(pyfast.DistributionForestRegressor, min_samples_leaf=5, random_state=0)


def ratio(slow: Any, fast: Any, repeats: int = 3) -> float:
    return float(np.divide(*seconds(slow, fast, repeats=repeats)))


def peak_bytes(before: str, call: str) -> int:
    """How far a call raises the resident memory of a new process above what it held just before. Needs Linux."""
    script = f"""
from scale import *
X, y = synthetic(1_000_000)
{before}
read = lambda key: 1024 * int(Path("/proc/self/status").read_text().split(key)[1].split()[0])
Path("/proc/self/clear_refs").write_text("5")
start = read("VmRSS:")
{call}
print(read("VmHWM:") - start)"""
    return int(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent))


def growth(X: Any, y: Any) -> Rows:
    sizes = [10_000, 30_000, 100_000, 300_000, 1_000_000]
    models = {
        "scikit-learn, squared error": DecisionTreeRegressor(min_samples_leaf=5),
        "scorewood, CRPS": tree(),
        "scorewood, squared error": tree("squared_error"),
    }
    ax = plt.subplots(figsize=(6, 3.8), layout="constrained")[1]
    for (name, model), style in zip(models.items(), ("o-k", "s-C0", "^-C1"), strict=True):
        times = seconds(*(partial(model.fit, X[:n], y[:n]) for n in sizes), repeats=1 if "learn" in name else 3)
        ax.loglog(sizes, times, style, label=name)
        yield f"one tree, 1,000,000 rows over 100,000: {name}", times[4] / times[2]
    ax.set(xlabel="rows (20 features)", ylabel="seconds to grow one tree")
    ax.legend()
    Path("build").mkdir(exist_ok=True)
    ax.figure.savefig("build/scaling.png", dpi=100)
    yield "forest, 1,000,000 rows over 100,000", ratio(*(partial(forest(4).fit, X[:n], y[:n]) for n in sizes[:1:-2]), 2)
    for name in "tree()", "forest(4)":
        yield f"peak memory of {name}.fit over the table's size", peak_bytes("", f"{name}.fit(X, y)") / X.nbytes


def threads(X: Any, y: Any) -> Rows:
    one, two = (forest(20, n_jobs=count) for count in (1, 2))
    yield "two threads' speed-up: forest fit", ratio(*(partial(m.fit, X[:100_000], y[:100_000]) for m in (one, two)), 5)
    yield "two threads' speed-up: prediction", ratio(*(partial(m.predict, X[:300_000], LEVELS) for m in (one, two)), 5)
    yield "two threads' speed-up: one tree", ratio(*(partial(tree(n_jobs=count).fit, X, y) for count in (1, 2)))


def prediction(X: Any, y: Any) -> Rows:
    new = X[::-1][:100_000].copy()
    large, middle, small = (forest(20, n_jobs=-1).fit(X[:n], y[:n]).set_params(n_jobs=1) for n in (10**6, 10**5, 10**4))
    base = partial(middle.predict, new, LEVELS)
    yield "prediction, trained on 100,000 rows over 10,000", ratio(base, partial(small.predict, new, LEVELS))
    yield "prediction, trained on 1,000,000 rows over 100,000", ratio(partial(large.predict, new, LEVELS), base)
    for levels in 2, 8:
        coarse = forest(20).fit(np.floor(levels * X[:100_000, :3]), y[:100_000])
        call = partial(coarse.predict, np.floor(levels * new[:, :3]), LEVELS)
        yield f"prediction with {levels**3} distinct training rows, over continuous ones", ratio(call, base)
    used = peak_bytes("model = forest(100).fit(X[:20_000], y[:20_000])", "model.predict(X, LEVELS)")
    yield "MB beyond the result, for 19 quantiles of 1,000,000 rows", (used - 8 * 19 * len(X)) / 1e6
    inner = forest(100).fit(X[:20_000], y[:20_000])
    for method in "cqr", "distributional":
        model, held = pyfast.ConformalRegressor(inner, method=method, prefit=True), slice(20_000, 120_000)
        yield (
            f"calibrating and predicting 100,000 rows each by {method}, over their quantiles",
            ratio(
                lambda model=model, held=held: model.fit(X[held], y[held]).predict_interval(new),
                lambda held=held: [inner.predict(rows, [0.05, 0.95]) for rows in (X[held], new)],
            ),
        )


def awkward(X: Any, y: Any) -> Rows:
    rng, n, peer = np.random.default_rng(1), len(y), partial(RandomForestRegressor, min_samples_leaf=5)
    wide, w = synthetic(5000, 2000), rng.uniform(0.5, 2, n)
    models = peer(20, max_features="sqrt"), forest(20, max_features="sqrt")
    yield "scikit-learn's forest over ours: 2,000 features, sqrt", ratio(*(partial(m.fit, *wide) for m in models))
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X)).add_prefix("x")
    frame = frame.assign(x2=(30 * X[:, 2]).astype(int).astype(str), x5=(500 * X[:, 5]).astype(int).astype(str))
    calls = partial(peer(2).fit, as_codes(frame), y, w), partial(forest(2).fit, frame, y, w)
    yield "scikit-learn's forest over ours: weights, gaps and labels", ratio(*calls)
    ordered = X[:, 0] + 0
    cases = {
        "weights": (y, w),
        "very uneven weights": (y, rng.lognormal(0, 4, n)),
        "y sorted by a feature": (ordered, None),
        "y reversed": (-ordered, None),
        "three values of y": (np.sign(np.round(y / 3)), None),
        "Cauchy noise": (y + rng.standard_cauchy(n), None),
    }
    for criterion in "crps", "squared_error", "pinball":
        plain, *times = seconds(
            *(partial(tree(criterion).fit, X, *case) for case in [(y,), *cases.values()]), repeats=2
        )
        yield from (
            (f"{criterion} tree with {name}, over plain", t / plain) for name, t in zip(cases, times, strict=True)
        )
    regions = np.full(100_000, 1e-5), 10 ** rng.uniform(-12, 12, 100_000), rng.uniform(0.2, 3, 100_000), 10**12
    yield (
        "seconds to share 1e12 leaves among 100,000 regions",
        *seconds(partial(pyfast.allocation.allocate_budget, *regions)),
    )


def main() -> None:
    X, y = synthetic(1_000_000)
    for part in growth(X, y), threads(X, y), prediction(X, y), awkward(X[:100_000], y[:100_000]):
        table(["figure", "value"], part)
