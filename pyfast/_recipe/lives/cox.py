"""Cox's model: a baseline for all lives, and a ratio for each, which is learned as a rate."""

from typing import Any, TypeVar

import numpy as np

from ..._base.native import Array, Floats
from ..._data.life_table import LifeTable
from ..centres.basis import depends_on_targets
from ..centres.centre import Method
from ..centres.driver import try_out
from ..centres.log_additive import MOST_ROWS, fit_lines
from ..problem.problem import Problem
from ..rates.rate import Learned, Rate
from ..rates.spread import WORTH_A_FORM
from ..rates.stack import WORDS, stack_rate

MOST_TURNS = 6  # most fits take three; strong effects take more, and the steepness makes up what is left
SETTLED = 0.02  # the standard deviation of a turn's change in the logarithms
STEEPNESSES = [2 ** (k / 8) for k in range(-8, 9)]  # from a half to two
STRETCHES = 10  # of the time. Among all the times, a few neighbours would seem to rule most out
_TINY_STEP = 1e-5  # below it the formula of an exposure would cancel, and half of the step is as good
_HUGE_STEP = 700  # a little more would overflow

Fade = tuple[int, int]
"""The power of the ratios at the first time and at the last, in eighths."""

STEADY = 8, 8
FADES = [(first, last) for first in range(0, 17, 2) for last in range(0, 17, 2)]  # from no effect to twice as much
T = TypeVar("T")

_FACTORS = Method(
    "factors", lambda problem, trials, _: fit_lines(problem, trials).candidate, WORDS["factors"], MOST_ROWS
)


def _eighths(fade: Fade, n_stretches: int) -> Array:
    first, last = fade
    return np.rint(first + (last - first) * np.arange(n_stretches) / max(n_stretches - 1, 1)).astype(np.intp)


def powers_of(lives: LifeTable, fade: Fade) -> Floats:
    """At each time. From the first stretch to the last they lie on a line, rounded to eighths."""
    ends = lives.coarser(STRETCHES)[0].times
    return np.asarray(_eighths(fade, len(ends))[ends.searchsorted(lives.times)] / 8, np.float64)


def _steps(lives: LifeTable, ratios: Floats) -> Floats:
    ends, passes = lives.sums(lives.w * ratios)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log1p(ends / passes) * lives.ending / ends)


def baseline_steps(lives: LifeTable, ratios: Floats, fade: Fade) -> Floats:
    """The product-limit form: with equal ratios, its curve is Kaplan and Meier's. A time that none pass is infinite."""
    powers = powers_of(lives, fade)
    steps = np.empty(len(powers))
    for power in np.unique(powers):
        np.copyto(steps, _steps(lives, ratios**power), where=powers == power)
    return steps


def exposures(lives: LifeTable, ratios: Floats) -> Floats:
    """How much of the baseline each life went through. Of the step at which one ended, that is the mean part."""
    steps, ended = _steps(lives, ratios), lives.has_ended
    through = np.append(0, steps.cumsum())[lives.n_passed]
    last = np.minimum(steps[lives.n_passed[ended]] * ratios[ended], _HUGE_STEP)
    through[ended] += np.where(last < _TINY_STEP, last / 2, 1 - last / np.expm1(last)) / ratios[ended]
    return np.asarray(through)


def surprises(lives: LifeTable, ratios: Floats) -> Floats:
    """The negative log-likelihood of each time, at these ratios' own baseline."""
    steps, ended = _steps(lives, ratios), lives.has_ended
    of_passing = np.where(steps < np.inf, steps, 0) * lives.sums(lives.w * ratios)[1]
    at = lives.n_passed[ended]
    chances = -np.expm1(-steps[at] * ratios[ended])
    return np.asarray(of_passing - np.bincount(at, lives.w[ended] * np.log(chances), len(steps)))


def _likeliest(lives: LifeTable, surprise_of: dict[T, float], usual: T) -> T:
    """The events count as so many independent ones as would give a mean that is as precise."""
    weights = lives.w[lives.has_ended]
    worth = weights.sum() / (weights @ weights)
    return min(surprise_of, key=lambda option: worth * surprise_of[option] + WORTH_A_FORM * (option != usual))


def best_fade(lives: LifeTable, ratios: Floats) -> Fade:
    """Effects often fade: those of high risk who last long are not like the rest of their kind."""
    coarse = lives.coarser(STRETCHES)[0]
    by_power = np.array([surprises(coarse, ratios ** (eighths / 8)) for eighths in range(np.max(FADES) + 1)])
    stretches = np.arange(len(coarse.times))
    surprise_of = {fade: by_power[_eighths(fade, len(stretches)), stretches].sum() for fade in FADES}
    return _likeliest(lives, surprise_of, STEADY)


def _as_rates(problem: Problem, lives: LifeTable, ratios: Floats) -> Problem:
    """Each life's event over its exposure, weighing as much as that."""
    exposure = exposures(lives, ratios)
    return problem.learning(problem.target.learned_as(lives.has_ended / exposure).weighed_by(lives.w * exposure))


def _settled_ratios(problem: Problem, lives: LifeTable) -> tuple[Floats, dict[str, dict[str, Any]]]:
    """The baseline and the additive model take turns. Also what each turn chose. On a wide table, where a turn is a
    fit for each fold, the steepness must do instead."""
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
    steepness = _likeliest(lives, {own: surprises(lives, flat**own).sum() for own in STEEPNESSES}, 1.0)
    rate = Rate(stacked.stack, usual, 1.0, steepness)
    return Learned(rate, stacked.held_out, stacked.influence, stacked.scores, settings | stacked.settings)
