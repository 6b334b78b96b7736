"""Cox's model: a baseline for all lives, and a ratio for each, which is learned as a rate."""

from typing import Any

import numpy as np

from ..._base.native import Floats
from ..._data.life_table import LifeTable
from ..centres.basis import depends_on_targets
from ..centres.centre import Method
from ..centres.driver import try_out
from ..centres.log_additive import MOST_ROWS, fit_lines
from ..problem.problem import Problem
from ..rates.rate import Learned, Rate
from ..rates.spread import WORTH_A_FORM
from ..rates.stack import WORDS, stack_rate

MOST_TURNS = 6  # most fits take three; strong effects take more, and the last power makes up what is left
SETTLED = 0.02  # the standard deviation of a turn's change in the logarithms
POWERS = [2 ** (k / 8) for k in range(-8, 9)]  # from a half to two
_TINY_STEP = 1e-5  # below it the formula of an exposure would cancel, and half of the step is as good
_HUGE_STEP = 700  # a little more would overflow

_FACTORS = Method(
    "factors", lambda problem, trials, _: fit_lines(problem, trials).candidate, WORDS["factors"], MOST_ROWS
)


def baseline_steps(lives: LifeTable, ratios: Floats) -> Floats:
    """The product-limit form: with equal ratios, its curve is Kaplan and Meier's. A time that none pass is infinite."""
    ends, passes = lives.sums(lives.w * ratios)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log1p(ends / passes) * lives.ending / ends)


def _passed_and_last(lives: LifeTable, ratios: Floats) -> tuple[Floats, Floats]:
    """Of the baseline times each life's ratio: the sum that it passed; and of those that ended, the last step."""
    steps = baseline_steps(lives, ratios)
    passed = np.append(0, steps.cumsum())[lives.n_passed]
    return passed * ratios, steps[lives.n_passed[lives.has_ended]] * ratios[lives.has_ended]


def exposures(lives: LifeTable, ratios: Floats) -> Floats:
    """How much of the baseline each life went through. Of the step at which one ended, that is the mean part."""
    through, last = _passed_and_last(lives, ratios)
    last = np.minimum(last, _HUGE_STEP)
    through[lives.has_ended] += np.where(last < _TINY_STEP, last / 2, 1 - last / np.expm1(last))
    return through / ratios


def surprise(lives: LifeTable, ratios: Floats) -> float:
    """The negative log-likelihood, at these ratios' own baseline."""
    each, last = _passed_and_last(lives, ratios)
    each[lives.has_ended] -= np.log(-np.expm1(-last))
    return float(lives.w @ each)


def _as_rates(problem: Problem, lives: LifeTable, ratios: Floats) -> Problem:
    """Each life's event over its exposure, weighing as much as that."""
    exposure = exposures(lives, ratios)
    return problem.learning(problem.target.learned_as(lives.has_ended / exposure).weighed_by(lives.w * exposure))


def _settled_ratios(problem: Problem, lives: LifeTable) -> tuple[Floats, dict[str, dict[str, Any]]]:
    """The baseline and the additive model take turns. Also what each turn chose. On a wide table, where a turn is a
    fit for each fold, the last power must do instead."""
    ratios = np.ones(problem.n)
    settings = {}
    is_wide = depends_on_targets(problem.table.n_labels)
    for turn in range(0 if is_wide else MOST_TURNS):
        found = try_out(_FACTORS, _as_rates(problem, lives, ratios))
        if found is None:
            break
        settings[f"turn {turn} factors"] = found.settings
        before, ratios = ratios, found.held_out[: problem.n]
        if np.log(ratios / before).std() < SETTLED:
            break
    return ratios, settings


def fit_cox(problem: Problem, lives: LifeTable) -> Learned:
    """The lives are those of the problem's target. The held-out ratios are for all the rows of its table."""
    ratios, settings = _settled_ratios(problem, lives)
    stacked = stack_rate(_as_rates(problem, lives, ratios), ())
    usual = stacked.target.mean
    flat = stacked.held_out[: problem.n] / usual

    # As independent rows: together as many as would give a mean that is as precise.
    worth = lives.w.sum() / (lives.w @ lives.w)
    power = min(POWERS, key=lambda own: worth * surprise(lives, flat**own) + WORTH_A_FORM * (own != 1))
    rate = Rate(stacked.stack, usual, 1.0, power)
    return Learned(rate, stacked.held_out, stacked.influence, stacked.scores, settings | stacked.settings)
