"""The centres with a log link: a penalised Poisson additive model, and Poisson boosting from it or from a constant."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base import rng
from ..._base.native import Array, Floats, lib
from ..._trees.grow import Sample
from ..problem.folds import CrossValidation
from ..problem.problem import Problem
from ..problem.target import deviances
from .additive import Additive, basis_of, fit_on, influence_of
from .basis import RAMP_SCALES, depends_on_targets
from .boosting import Booster, Schedule, boost_folds
from .centre import Candidate, Centre, Exponential, Learner, Sum, exponential
from .driver import cross_fit
from .ridge import Ridge
from .tree_sum import TreeSum

WORDS = {
    "constant": "constant: no column was found to matter",
    "Poisson additive": "a Poisson additive model, in which each column has its own factor",
    "boosted additive": "a Poisson additive model, with boosted trees for what it misses",
    "Poisson boosted": "boosted trees of the logarithm, which find edges and interactions",
}

EVENTS_PER_LEAF = 2  # rows with an event, on average: a leaf with fewer would mostly say that it has none
LEAVES = 8  # events are noisy, and tell only of interactions between a few columns
_ROUNDING = 1e-12  # by which equal rates differ, once each total is divided by its exposure
MOST_ROWS = 100_000  # more than a plain target needs, since few of them may have an event
MOST_STEPS = 10  # each lowers a rate that has no events by a factor of e at most; most fits take four
SETTLED = 0.05  # the root mean square of a step in the logarithms. The next would be about its square
WIDEST = 30  # logarithms stay this near the mean rate's, so that no weight leaves the floats


class Lines(NamedTuple):
    """The model of a logarithm, the candidate that it makes, and the model without each fold."""

    whole: Additive
    candidate: Candidate
    by_fold: list[Additive]


def logarithms_of(line: Additive, problem: Problem, rows: Array) -> Floats:
    encoded = problem.table.encoded()
    found = np.concatenate(list(problem.in_blocks(rows, lambda block: line.predict(encoded.take(block)))))
    return _clipped_logarithms(found, problem)


def _clipped_logarithms(logarithms: Floats, problem: Problem) -> Floats:
    middle = np.log(problem.target.mean)
    return np.asarray(np.clip(logarithms, middle - WIDEST, middle + WIDEST))


def _newton(problem: Problem, cv: CrossValidation) -> tuple[Additive, Ridge, dict[str, Any]]:
    """Each step is a ridge regression of log μ + y/μ − 1 with the weights w·μ, and chooses its own penalty."""
    target = problem.target
    rows = cv.rows
    basis = basis_of(problem, cv)

    def judge(held_out: Floats) -> Floats:
        return target.weights_of(rows) @ deviances(target.y[rows, None], np.exp(_clipped_logarithms(held_out, problem)))

    # Halfway between each row's own rate and the mean. From the mean alone, a step up could overshoot without limit.
    logarithms = np.log((target.y + target.mean) / 2)
    settings: dict[str, Any] = {}
    for step in range(MOST_STEPS):
        rates = np.exp(logarithms)
        linear = target.learned_as(logarithms + target.y / rates - 1)
        linear = linear.weighed_by(target.weights_of() * rates / target.mean)
        line, ridge = fit_on(basis, problem.learning(linear), cv, judge)
        settings |= {f"step {step} ramp scale": RAMP_SCALES[ridge.scaling], f"step {step} strength": ridge.strength}
        stepped = logarithms_of(line, problem, rows)
        change = linear.average((stepped - logarithms[rows]) ** 2, rows)
        logarithms[rows] = stepped
        if change < SETTLED**2:
            break
    return line, ridge, settings


def fit_lines(problem: Problem, cv: CrossValidation) -> Lines:
    """A row or a fold is left out of the last step only. That takes out its own target to the first order."""
    problem.workers.stage("Fitting the Poisson additive model", None, "block")
    whole, ridge, settings = _newton(problem, cv)
    if depends_on_targets(problem.table.n_categories):
        by_fold = [_newton(problem, CrossValidation.of(problem, fold.kept))[0] for fold in cv.folds]
        pairs = zip(by_fold, cv.folds, strict=True)
        held_out = cv.gathered(logarithms_of(line, problem, fold.held) for line, fold in pairs)
    else:
        coefficients = map(ridge.without_fold, range(len(cv.folds)))
        by_fold = [replace(whole, slopes=slopes, intercept=intercept) for slopes, intercept in coefficients]
        held_out = _clipped_logarithms(ridge.held_out, problem)
    influence = problem.target.mean * influence_of(whole.basis, ridge, problem.d)
    return Lines(whole, Candidate(Exponential(whole), np.exp(held_out), influence, settings), by_fold)


POISSON_ADDITIVE = Learner(
    "Poisson additive", lambda problem, cv, _: fit_lines(problem, cv).candidate, most_rows=MOST_ROWS
)


class RateBooster(Booster):
    """Its predictions are logarithms, and its errors deviances."""

    _boost = lib.sw_boost_rates

    def first_error(self) -> float:
        held = self.held
        each = deviances(held.y, np.exp(self.predicted[held.rows]))
        return float(each.sum() if held.w is None else held.w @ each)


def _schedule(problem: Problem) -> Schedule:
    """Return a schedule whose leaves are few, and sized by their events, since a row with none says little."""
    usual = Schedule.of(problem)
    leaf = problem.leaf(math.ceil(EVENTS_PER_LEAF * problem.n / np.count_nonzero(problem.target.y)))
    rotation = (replace(options, min_samples_leaf=leaf, max_leaf_nodes=LEAVES) for options in usual.rotation)
    return replace(usual, rotation=tuple(rotation))


def log_boosted(lines: Lines | None, problem: Problem, cv: CrossValidation, incumbent: Floats | None) -> Candidate:
    """Return the boosted rate. Each fold's model starts from the additive one that lacks the fold, or from the mean."""
    problem.workers.stage("Boosting the rate", None, "tree")
    target = problem.target
    base = math.log(target.mean) if lines is None else 0.0
    seed = problem.stream("log-boosted" if lines is None else "boosted factors")
    boosters = []
    for number, fold in enumerate(cv.folds):
        kept, held = (Sample.of(rows, target.y, target.w) for rows in fold)
        boosters.append(RateBooster(problem, kept, held, _schedule(problem), rng.word(seed, number)))
        start = base if lines is None else logarithms_of(lines.by_fold[number], problem, cv.rows)
        boosters[-1].predicted[cv.rows] = start
    starts = cv.gathered(booster.predicted[booster.held.rows] for booster in boosters) - base
    trees = boost_folds(problem, cv, boosters, base)

    logarithm: Centre = trees.centre
    influence = trees.influence * target.mean
    if lines is not None:
        logarithm = Sum((lines.whole, logarithm))
        influence = np.hypot(influence, lines.candidate.influence)
    return Candidate(Exponential(logarithm), exponential(starts + trees.held_out), influence, trees.settings)


def poisson_candidates(problem: Problem) -> dict[str, Candidate]:
    """Return them by name, for a rate that is not zero throughout. The constant is not held out: it has one number to
    learn, and must be there when nothing can be judged."""
    mean = problem.target.mean
    constant = Candidate(TreeSum.of(mean, [], problem.d), np.full(problem.table.shape[1], mean), np.zeros(problem.d))
    found = {"constant": constant}
    if np.ptp(problem.target.y) <= _ROUNDING * mean:
        return found
    learners = [Learner("Poisson boosted", partial(log_boosted, None))]
    with suppress(np.linalg.LinAlgError):
        lines = fit_lines(problem, CrossValidation.of(problem, problem.some_rows("trials", MOST_ROWS)))
        learners[:0] = [
            Learner("Poisson additive", lambda *_: lines.candidate, most_rows=MOST_ROWS),
            Learner("boosted additive", partial(log_boosted, lines)),
        ]
    tried = {learner.name: cross_fit(learner, problem) for learner in learners}
    return found | {name: candidate for name, candidate in tried.items() if candidate is not None}
