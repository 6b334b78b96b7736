"""Totals of a case's unseen rows: of each unit, or of all and by a column that is drawn by lot."""

import warnings

import numpy as np
import pandas as pd
from cases import Case
from models import UNIT
from verdicts import Trial, Verdict, is_short

from pyfast import AutoForestRegressor

MOST_GROUPS = 300
N_RANGES = 5  # of a number with more values than that


def are_inside(model: AutoForestRegressor, X: pd.DataFrame, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return whether each group's total lies in its 90% interval. It is an error if the means do not add up."""
    totals, rounding = model.predict_total(X, groups), 1e-6 * np.abs(y).sum()
    outcomes, means = (pd.Series(each).groupby(groups).sum().to_numpy() for each in (y, model.predict(X)))
    np.testing.assert_allclose(totals.mean(), means, atol=rounding)
    low, high = totals.interval(0.9).T
    return (low - rounding <= outcomes) & (outcomes <= high + rounding)


def _groupings(trial: Trial, by_units: bool) -> list[np.ndarray]:
    X = trial.X[~trial.seen]
    column = X[UNIT] if by_units else X.iloc[:, np.random.default_rng(trial.case.seed).integers(X.shape[1])]
    if not by_units and column.nunique() > (N_RANGES if pd.api.types.is_numeric_dtype(column) else MOST_GROUPS):
        column = column.rank(method="dense", pct=True) // (1.001 / N_RANGES)
    return [np.zeros(len(X), int), column.factorize()[0]]


def judge_totals(case: Case, by_units: bool) -> Verdict | None:
    """One fit's totals share its error, so each counts as half of one. The whole total and the groups weigh alike."""
    if by_units and case.units is None:
        return None
    trial = Trial(case, by_units, False)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = trial.fit(AutoForestRegressor(unit_column=UNIT if by_units else None, random_state=case.seed))
            new = trial.X[~trial.seen]
            whole, each = (are_inside(model, new, trial.outcomes, groups) for groups in _groupings(trial, by_units))
    except Exception as error:
        return Verdict(faults=[f"raises {error!r}"])
    count = 1 / (2 / len(each) + 1 / trial.n_judges(None))
    faults = [f"covers {each.mean():.0%} of {len(each)} totals"] if is_short(each.mean(), count) else []
    return Verdict((whole.mean() + each.mean()) / 2, faults=faults)
