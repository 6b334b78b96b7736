"""pyfast.explain beside shap, on the 73 columns of the Ames houses."""

from functools import partial
from typing import Any

import numpy as np
import shap
from measure import as_codes, real, seconds, table
from sklearn.ensemble import RandomForestRegressor

import pyfast


def exact_ratio(X: Any, y: Any) -> float:
    """A bootstrap sample holds 63.2% of the rows, so the trees are of one size."""
    ours = pyfast.DistributionForestRegressor(max_samples=0.632, min_samples_leaf=5, leave_one_out=False).fit(X, y)
    peer, rows, background = RandomForestRegressor(min_samples_leaf=5).fit(X, y), X[:100], X[-50:]
    explainer = shap.TreeExplainer(peer, background, feature_perturbation="interventional")
    calls = (
        partial(explainer.shap_values, rows, check_additivity=False),
        partial(pyfast.explain, ours, rows, background),
    )
    return float(np.divide(*seconds(*calls)))


def sampled_ratio(X: Any, y: Any) -> float:
    """An error is the distance between two seeds' results. Its square falls as 1/time, so their product is the cost."""
    model, rows, background = pyfast.AutoForestRegressor(random_state=0).fit(X, y), X[:4], X[-30:]

    def ours(seed: int) -> Any:
        return pyfast.explain(model, rows, background, quantile=0.9, random_state=seed).values

    def theirs(seed: int) -> Any:
        explainer = shap.PermutationExplainer(partial(model.predict, quantiles=0.9), background, seed=seed)
        return explainer(rows, max_evals=500, silent=True).values

    def cost(method: Any) -> float:
        method(0)  # shap compiles itself
        results: list[Any] = []
        [time] = seconds(lambda: results.append(method(1 + len(results))))
        return float(time * np.var(results, axis=0, ddof=1).sum())

    return cost(theirs) / cost(ours)


def main() -> None:
    frame, y = real("ames")
    X = as_codes(frame).to_numpy()
    rows = [
        ("a plain forest's mean, against TreeExplainer", exact_ratio(X, y)),
        ("the automatic forest's 0.9 quantile at equal error, against PermutationExplainer", sampled_ratio(X, y)),
    ]
    table(["shap's time over ours", "ratio"], rows, 1)
