"""The event model and the survival model on real tables, with exposures and censoring that are drawn by lot."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from cases import Case
from models import auto
from verdicts import ERRORS, LEAST_COVERAGE, LEVELS, MOST_LOSS, Mean, Verdict, pinball

from pyfast import SurvivalForestRegressor

EXPOSURE = "the census's exposure"
MOST_IMBALANCE = 0.1  # of the outcomes' total


def _mean(values: np.ndarray) -> Mean:
    return Mean.of(values.astype(float), np.arange(len(values)))


def _verdict(quantiles: np.ndarray, simplest: np.ndarray, y: np.ndarray, excess: np.ndarray, n: int) -> Verdict:
    """`excess` is what each outcome passes its mean by, over the mean outcome. The model learned from n rows."""
    rounding = 1e-6 * y.std()
    verdict = Verdict(np.mean((quantiles[:, 0] - rounding <= y) & (y <= quantiles[:, -1] + rounding)))
    if verdict.coverage < LEAST_COVERAGE - ERRORS * np.sqrt(0.9 * 0.1 * (1 / len(y) + 1 / n)):
        verdict.faults.append(f"covers {verdict.coverage:.0%}")
    off = _mean(excess)
    if abs(off.value) > MOST_IMBALANCE + ERRORS * np.sqrt(off.variance * (1 + len(y) / n)):
        verdict.faults.append(f"its means are {off.value:.0%} short")
    ours, theirs = pinball(quantiles, y), pinball(simplest, y)
    verdict.loss = (ours.mean() + rounding) / (theirs.mean() + rounding)
    worse = _mean(ours - MOST_LOSS * theirs)
    if worse.value > ERRORS * np.sqrt(worse.variance) + rounding:
        verdict.faults.append(f"its loss is {verdict.loss:.2f} of that without the columns")
    return verdict


def judge_events(case: Case, lot: np.random.Generator) -> Verdict | None:
    """A whole target is thinned to the exposure. Any other is a cost that a row has by a chance which follows it. One
    case in four has a cap."""
    exposure = np.minimum(lot.uniform(0.1, 1.4, len(case.y)), 1)
    whole = case.y - min(case.y.min(), 0)
    if (whole % 1).any() or whole.max() > 1e9:
        y = whole * (lot.random(len(whole)) < exposure * lot.choice([0.2, 1]))
    else:
        y = lot.binomial(whole.astype(np.int64), exposure).astype(float)
    n = case.n_training
    if np.count_nonzero(y[:n]) < 10:
        return None
    if lot.random() < 0.25:
        y = np.minimum(y, np.quantile(y[y > 0], 0.8, method="higher"))
    X = case.X.assign(**{EXPOSURE: exposure})
    ours, simplest = (
        auto(case, exposure_column=EXPOSURE).fit(own[:n], y[:n]).predict_distribution(own[n:])
        for own in (X, X[[EXPOSURE]])
    )
    return _verdict(ours.ppf(LEVELS), simplest.ppf(LEVELS), y[n:], (y[n:] - ours.mean()) / y.mean(), n)


def judge_survival(case: Case, lot: np.random.Generator) -> Verdict | None:
    """The target is the duration, and other rows' targets censor it. In half of the cases some rows enter late. The
    unseen rows' whole durations judge, up to a time that a tenth of the training rows were seen to reach."""
    lasts, n = case.y - min(case.y.min(), 0), case.n_training
    is_late = lot.random(n) < lot.choice([0, 0.7])
    entries = is_late * lot.choice(lasts, n) * lot.random(n)
    watched = entries + lot.choice(lasts, n) * lot.uniform(0.5, 2, n)
    y = pd.DataFrame({"time": np.minimum(lasts[:n], watched), "event": lasts[:n] <= watched, "entry": entries})
    seen = np.flatnonzero((entries == 0) | (lasts[:n] > entries))
    if y["event"].iloc[seen].sum() < 10 or not (horizon := y["time"].iloc[seen].quantile(0.9)):
        return None
    ours, simplest = (
        SurvivalForestRegressor(random_state=case.seed)
        .fit(own.iloc[seen], y.iloc[seen])
        .predict_distribution(own[n:])
        .transform(lambda time: np.minimum(time, horizon))
        for own in (case.X, case.X[[]].assign(constant=0))
    )
    truth = np.minimum(lasts[n:], horizon)
    return _verdict(ours.ppf(LEVELS), simplest.ppf(LEVELS), truth, (truth - ours.mean()) / truth.mean(), len(seen))


RISKS: dict[str, Callable[[Case, np.random.Generator], Verdict | None]] = {
    "events": judge_events,
    "survival": judge_survival,
}


def judge_risk(case: Case, name: str) -> Verdict | None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            return RISKS[name](case, np.random.default_rng([*case.name.encode(), case.seed]))
        except Exception as error:
            return Verdict(faults=[f"raises {error!r}"])
