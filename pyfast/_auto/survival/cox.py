"""Cox's model: a baseline for all subjects, and a hazard ratio for each, which is learned as a rate."""

from typing import Any, cast

import numpy as np

from ..._base.native import Array, Floats
from ..._data.life_table import LifeTable
from ..._forecasts.distributions import finite
from ..events.dispersion import WORTH_A_FORM
from ..events.rate import Learned, Rate
from ..learners.basis import depends_on_targets
from ..learners.driver import cross_fit
from ..learners.poisson import POISSON_ADDITIVE
from ..learners.stack import Stacked, stack_centres
from ..problem.problem import Problem

MOST_TURNS = 6  # most fits take three; strong effects take more, and the calibration slope makes up what is left
SETTLED = 0.02  # the standard deviation of a turn's change in the logarithms
CALIBRATION_SLOPES = [2 ** (k / 8) for k in range(-8, 9)]  # from a half to two
_LEAST_EXPOSURE = 1e-30  # a difference of sums may leave none
_TINY_STEP = 1e-5  # below it the formula of an exposure would cancel, and half of the step is as good
_HUGE_STEP = 700  # a little more would overflow


def _steps(subjects: LifeTable, hazard_ratios: Floats) -> Floats:
    ends, passes = subjects.sums(subjects.w * hazard_ratios)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.where(ends > 0, np.log1p(ends / passes) * subjects.ending / ends, 0)
    is_over = np.arange(len(steps)) >= max(subjects.n_passed.max(), subjects.n_missed.max())
    return np.where(is_over, np.inf, steps)


def baseline_steps(subjects: LifeTable, hazard_ratios: Floats, periods: Array) -> Floats:
    """The product-limit form: with equal hazard ratios, its curve is Kaplan and Meier's. A time that none pass is
    infinite. There is a column of hazard ratios for each period."""
    steps = np.empty(len(periods))
    for period in np.unique(periods):
        np.copyto(steps, _steps(subjects, hazard_ratios[:, period]), where=periods == period)
    return steps


def exposures(subjects: LifeTable, hazard_ratios: Floats, ends: Array | None = None) -> Floats:
    """How much of the baseline each subject went through, in each period up to these numbers of times; by default in
    one. Of the step at which a subject ended, that is the mean part."""
    steps, ended = _steps(subjects, hazard_ratios), np.flatnonzero(subjects.has_ended)
    edges = np.append(0, len(steps) if ends is None else ends)
    until = np.append(0, finite(steps).cumsum())
    through = np.diff(until[np.clip(edges, subjects.n_missed[:, None], subjects.n_passed[:, None])])
    last = np.minimum(steps[subjects.n_passed[ended]] * hazard_ratios[ended], _HUGE_STEP)
    part = np.where(last < _TINY_STEP, last / 2, 1 - last / np.expm1(last)) / hazard_ratios[ended]
    through[ended, edges[1:].searchsorted(subjects.n_passed[ended], "right")] += part
    return np.asarray(through)


def log_loss(subjects: LifeTable, hazard_ratios: Floats) -> float:
    """The negative log-likelihood, at these hazard ratios' own baseline."""
    steps, ended = _steps(subjects, hazard_ratios), subjects.has_ended
    chances = -np.expm1(-steps[subjects.n_passed[ended]] * hazard_ratios[ended])
    until = np.append(0, finite(steps).cumsum())
    passed = hazard_ratios * (until[subjects.n_passed] - until[subjects.n_missed])
    return float(subjects.w @ passed - subjects.w[ended] @ np.log(chances))


def worth_of(subjects: LifeTable) -> float:
    """The factor on the weights, by which the events count as so many independent ones as would be as precise."""
    weights = subjects.w[subjects.has_ended]
    return float(weights.sum() / (weights @ weights))


def _as_rates(problem: Problem, subjects: LifeTable, hazard_ratios: Floats) -> Problem:
    """Each subject's event over its exposure, weighing as much as that."""
    exposure = np.maximum(exposures(subjects, hazard_ratios)[:, 0], _LEAST_EXPOSURE)
    return problem.learning(problem.target.learned_as(subjects.has_ended / exposure).weighed_by(subjects.w * exposure))


def _settled_ratios(problem: Problem, subjects: LifeTable) -> tuple[Floats, dict[str, dict[str, Any]]]:
    """The baseline and the additive model take turns. Also what each turn chose. On a wide table, where a turn is a
    fit for each fold, the calibration slope must do instead."""
    hazard_ratios = np.ones(problem.n)
    settings = {}
    is_wide = depends_on_targets(problem.table.n_categories)
    for turn in range(0 if is_wide else MOST_TURNS):
        found = cross_fit(POISSON_ADDITIVE, _as_rates(problem, subjects, hazard_ratios))
        if found is None:
            break
        settings[f"turn {turn} Poisson additive"] = found.settings
        before, hazard_ratios = hazard_ratios, found.held_out[: problem.n]
        if np.log(hazard_ratios / before).std() < SETTLED:
            break
    return hazard_ratios, settings


def fit_cox(problem: Problem, subjects: LifeTable) -> Learned:
    """The subjects are those of the problem's target. The held-out hazard ratios are for all the rows of its table."""
    hazard_ratios, settings = _settled_ratios(problem, subjects)
    stacked = cast(Stacked, stack_centres(_as_rates(problem, subjects, hazard_ratios), ()))
    usual = stacked.target.mean
    flat = stacked.held_out[: problem.n] / usual
    worth = worth_of(subjects)
    calibration_slope = min(
        CALIBRATION_SLOPES, key=lambda own: worth * log_loss(subjects, flat**own) + WORTH_A_FORM * (own != 1)
    )
    rate = Rate(stacked.stack, usual, 1.0, calibration_slope)
    return Learned(rate, stacked.held_out, stacked.influence, stacked.scores, settings | stacked.settings)
