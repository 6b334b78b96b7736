"""Whether what a model says of itself held on a case's unseen rows."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cases import Case
from models import UNIT, Model, forest, survey_weights
from scipy.special import betainc, ndtr

LEVELS = np.arange(1, 20) / 20
LEAST_COVERAGE = 0.85  # of 90% intervals
MOST_FLATTERY = 1.25  # the loss on unseen rows over the out-of-bag loss
MOST_LOSS = 1.1  # over that of the best baseline
ERRORS = 3  # a limit is passed only by more than this many standard errors
OWN_WARNING = "90% intervals cover only"  # a plain forest that says so is not confidently wrong


@dataclass
class Verdict:
    coverage: float = np.nan
    loss: float = np.nan  # over the best baseline's
    was_warned: bool = False
    raised_alarm: bool = False  # of numbers far outside training, on rows that are like the training rows
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Mean:
    """A mean, its variance if whole units are drawn, and how many equal units would be as precise."""

    value: float
    variance: float
    count: float

    @classmethod
    def of(cls, values: np.ndarray, units: np.ndarray, by_unit: bool = False) -> "Mean":
        """Each row counts once, or `by_unit` each unit does."""
        known = ~np.isnan(values)
        which = np.unique(units[known], return_inverse=True)[1]
        sizes = np.bincount(which)
        means = np.bincount(which, values[known]) / sizes
        shares = np.full(len(sizes), 1 / len(sizes)) if by_unit else sizes / sizes.sum()
        value = shares @ means
        return cls(value, shares**2 @ (means - value) ** 2, 1 / (shares @ shares))


def is_short(coverage: float, count: float) -> bool:
    """Return whether so few of so many independent outcomes are as rare, at the least coverage, as ERRORS normal
    ones."""
    return coverage < 1 and betainc(count * (1 - coverage), count * coverage + 1, 1 - LEAST_COVERAGE) < ndtr(-ERRORS)


def pinball(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    misses = y[:, None] - quantiles
    return (misses * (LEVELS - (misses < 0))).mean(axis=1)


class Trial:
    """One case, divided into training rows and unseen ones: at random, or by whole units."""

    def __init__(self, case: Case, by_units: bool, is_weighted: bool) -> None:
        self.case = case
        self.X = case.X.assign(**{UNIT: case.units}) if by_units else case.X
        self.units = case.units if by_units else np.arange(len(case.y))
        # Units are numbered by their first row, so alternate ones are alike in size.
        self.seen = self.units % 2 == 0 if by_units else self.units < case.n_training
        self.weights = survey_weights(case)[self.seen] if is_weighted else None
        self.outcomes = case.y[~self.seen]
        self.rounding = 1e-6 * case.y.std()

    def fit(self, estimator: Any) -> Any:
        return estimator.fit(self.X[self.seen], self.case.y[self.seen], sample_weight=self.weights)

    def n_judges(self, calibration: str | None) -> float:
        """The rows that set an interval's width are a sample too. This many equal units would be as precise."""
        totals = np.bincount(self.units[self.seen], None if calibration else self.weights)
        return totals.sum() ** 2 / (totals**2).sum() * (0.25 if calibration == "split" else 1)

    def losses(self, estimator: Any) -> np.ndarray:
        return pinball(estimator.predict_quantiles(self.X[~self.seen], LEVELS), self.outcomes)

    def unseen_mean(self, values: np.ndarray, by_unit: bool = False) -> Mean:
        return Mean.of(values.astype(float), self.units[~self.seen], by_unit)

    def check_coverage(self, estimator: Any, verdict: Verdict) -> None:
        """A conformal interval is for a row of a random unit, and a forest's for a random row."""
        low, high = estimator.predict_interval(self.X[~self.seen], 0.9).T
        is_inside = (low - self.rounding <= self.outcomes) & (self.outcomes <= high + self.rounding)
        calibration = getattr(estimator, "calibration", None)
        covered = self.unseen_mean(is_inside, by_unit=calibration is not None)
        error = np.sqrt(0.9 * 0.1 * (1 / covered.count + 1 / self.n_judges(calibration)))
        verdict.coverage = covered.value
        if covered.value < LEAST_COVERAGE - ERRORS * error:
            verdict.faults.append(f"covers {covered.value:.0%}")

    def check_own_claim(self, estimator: Any, verdict: Verdict) -> None:
        own = pinball(estimator.oob_distribution().ppf(LEVELS), self.case.y[self.seen])
        claimed, found = Mean.of(own, self.units[self.seen]), self.unseen_mean(self.losses(estimator))
        # A few rows can hold most of a loss, and the training rows may have none of them.
        error = np.sqrt(
            found.variance + MOST_FLATTERY**2 * max(claimed.variance, found.variance * found.count / claimed.count)
        )
        if found.value > MOST_FLATTERY * claimed.value + ERRORS * error + self.rounding:
            verdict.faults.append(f"its loss is {found.value / (claimed.value + self.rounding):.2f} of its own claim")

    def check_loss(self, estimator: Any, verdict: Verdict) -> None:
        """The baselines are the constant forecast, and plain forests with small and with large leaves."""
        constant = np.quantile(self.case.y[self.seen], LEVELS, method="inverted_cdf")
        forests = (self.fit(forest(self.case, n_estimators=50, min_samples_leaf=leaf)) for leaf in (2, 20))
        best = min([pinball(constant, self.outcomes), *map(self.losses, forests)], key=np.mean)
        ours = self.losses(estimator)
        verdict.loss = (ours.mean() + self.rounding) / (best.mean() + self.rounding)
        excess = self.unseen_mean(ours - MOST_LOSS * best)
        if excess.value > ERRORS * np.sqrt(excess.variance) + self.rounding:
            verdict.faults.append(f"its loss is {verdict.loss:.2f} of a baseline's")


def judge(case: Case, model: Model) -> Verdict | None:
    """None if the model does not apply to the case."""
    if (model.by_units and case.units is None) or (estimator := model.make(case)) is None:
        return None
    trial, verdict = Trial(case, model.by_units, model.is_weighted), Verdict()
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            trial.fit(estimator)
            trial.check_coverage(estimator, verdict)
            verdict.was_warned = any(OWN_WARNING in str(each.message) for each in caught)
            if verdict.was_warned and model.may_warn:
                verdict.faults.clear()
            if hasattr(estimator, "oob_distribution"):
                trial.check_own_claim(estimator, verdict)
            if model.must_compete:
                trial.check_loss(estimator, verdict)
        except Exception as error:
            verdict.faults.append(f"raises {error!r}")
    verdict.raised_alarm = not model.by_units and any("far outside" in str(each.message) for each in caught)
    return verdict
