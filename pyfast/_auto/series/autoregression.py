"""The direct autoregression. `pyref/auto/series/autoregression.py` is the specification."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._base import rng
from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._data.holdout import WholeUnits
from ..._data.table import Table, Targets
from ..._encoding.schema import Encoded
from ..._trees.grow import Sample
from ..._trees.outliers import within_fences
from ..learners import boosting
from ..learners.tree_sum import TreeSum
from ..problem.problem import Problem
from ..problem.target import Target
from ..problem.task import Task
from .backtests import Backtests
from .clock import Clock
from .covariates import CovariateForecast, Window, by_window
from .lags import Asked, Design, Lagging, lagged_forecasts
from .table import History
from .weights import knot_shares

NAMES = "autoregression", "boosted autoregression"
MOST_ROWS = 16_000  # each a series, an origin and a horizon
MOST_COVARIATES = 4  # that are lagged; the trees see them all
MOST_PERIODS = 12  # of time. Each spans two horizons, or its neighbours would give its errors away
N_FOLDS = 3  # that the periods are dealt to in turn, so that each version sees every season and the latest years
PENALTIES = 1e-4, 1e-3, 1e-2, 1e-1, 1.0  # of the rows' total weight

HALF_LIVES = 2  # of a row's weight, in the whole history
ROBUST_ROUNDS = 3
USUAL_LENGTH = 0.9  # the quantile of the inputs' lengths beyond which a row counts for less
SMOOTHNESS = 3  # the penalty on a change between knots, over that on a coefficient
_LEAF = 20  # rows, since those of one origin are alike
_SHARE = 0.6  # of the rows, that a tree draws
_BLOCK_ROWS = 2**14  # which bounds the memory of a forecast


def _linear(design: Design, by_knot: Floats, coefficients: Floats) -> Floats:
    """NumPy sums each row alike in any batch, which a matrix product does not."""
    return np.asarray(
        sum(own * (design.linear * each).sum(axis=1) for own, each in zip(by_knot.T, coefficients, strict=True))
    )


def _forecasts(design: Design, linear: Floats, boosted: Floats) -> Floats:
    changes = np.column_stack([linear, linear + np.sinh(boosted)])
    return np.asarray(design.start[:, None] + design.scale[:, None] * changes)


@dataclass(frozen=True, eq=False)
class Autoregression(Stored):
    """A row of `coefficients` for each knot of the horizon, and `trees` for what they leave."""

    lagging: Lagging
    coefficients: Floats
    trees: TreeSum

    def __post_init__(self) -> None:
        require(type(self.trees) is TreeSum and type(self.lagging) is Lagging, "an unknown autoregression")

    def forecasts(self, asked: Asked, clock: Clock, knots: Floats) -> Floats:
        """Return a column for each of NAMES."""
        found = [np.empty((0, len(NAMES)))]
        for start in range(0, len(asked.rows.x), _BLOCK_ROWS):
            own = asked.take(slice(start, start + _BLOCK_ROWS))
            design = self.lagging.design(own, clock)
            linear = _linear(design, knot_shares(knots, np.maximum(own.requests.horizons, 1)), self.coefficients)
            found.append(_forecasts(design, linear, self.trees.predict(design.trees)))
        return np.vstack(found)


class _Block(NamedTuple):
    """The rows of one fold that lie between the same two knots, and their inputs for those knots' `columns`."""

    fold: int
    rows: Array
    columns: slice
    inputs: Floats


def _blocks(x: Floats, by_knot: Floats, fold_of: Array) -> Iterator[_Block]:
    n_knots, d = by_knot.shape[1], x.shape[1]
    first_of = np.minimum((by_knot > 0).argmax(axis=1), max(n_knots - 2, 0))
    for fold, first in product(range(fold_of.max() + 1), range(max(n_knots - 1, 1))):
        if len(rows := np.flatnonzero((fold_of == fold) & (first_of == first))):
            inputs = (by_knot[rows, first : first + 2, None] * x[rows, None, :]).reshape(len(rows), -1)
            yield _Block(fold, rows, slice(first * d, (first + 2) * d), inputs)


def robust_ridge(x: Floats, by_knot: Floats, y: Floats, w: Floats, fold_of: Array) -> tuple[Floats, list[Floats]]:
    """Return the coefficients at each knot from all the rows, and from those without each fold.

    It is iteratively reweighted towards Huber's loss. Each round takes the penalty with the least held-out absolute
    error, and weighs the rows by their held-out residuals.
    """
    n_knots, d, n_folds = by_knot.shape[1], x.shape[1], fold_of.max() + 1
    steps = np.diff(np.eye(n_knots), axis=0)
    penalty = np.kron(np.eye(n_knots) + SMOOTHNESS * steps.T @ steps, np.eye(d)) / n_knots
    blocks = list(_blocks(x, by_knot, fold_of))
    lengths = np.sqrt((x**2).mean(axis=1))
    w = w / np.maximum(lengths / np.quantile(lengths, USUAL_LENGTH, method="lower"), 1)
    residuals = y
    for _ in range(ROBUST_ROUNDS):
        roots = np.sqrt(w / np.maximum(np.abs(residuals) / (np.median(np.abs(residuals)) or 1), 1))
        grams, moments = np.zeros((n_folds, *penalty.shape)), np.zeros((n_folds, len(penalty)))
        for fold, rows, columns, inputs in blocks:
            scaled = inputs * roots[rows, None]
            grams[fold, columns, columns] += scaled.T @ scaled
            moments[fold, columns] += scaled.T @ (roots * y)[rows]
        ridge = (roots @ roots) * penalty
        without = list(zip(grams.sum(axis=0) - grams, moments.sum(axis=0) - moments, strict=True))
        tried = []
        for strength in PENALTIES:
            by_fold = [cho_solve(cho_factor(gram + strength * ridge), moment) for gram, moment in without]
            errors = np.empty(len(y))
            for fold, rows, columns, inputs in blocks:
                errors[rows] = y[rows] - inputs @ by_fold[fold][columns]
            tried.append((w @ np.abs(errors), strength, by_fold, errors))
        _, strength, by_fold, residuals = min(tried, key=lambda each: each[0])
    whole = cho_solve(cho_factor(grams.sum(axis=0) + strength * ridge), moments.sum(axis=0))
    return whole.reshape(n_knots, d), [own.reshape(n_knots, d) for own in by_fold]


def _boost(
    task: Task, inputs: Encoded, residuals: list[Floats], w: Floats, fold_of: Array, units: Array
) -> list[boosting.Booster]:
    """Return a model without each fold, of that fold's own `residuals`, with the trees up to the least held-out
    error."""
    rows = np.arange(len(w))
    n_categories = np.zeros(inputs.x.shape[1], np.uint32)
    n_categories[: len(task.features.n_categories)] = task.features.n_categories
    table = Table.of(inputs, n_categories, rows).presorted(task.workers)
    target = Target(Targets(np.zeros(len(w)), None, rows.astype(np.uint32)), np.zeros(len(w)))
    signs = np.zeros(len(table.x), np.intc)
    problem = Problem(table, target, WholeUnits.of(units, len(w)), signs, task.seed, task.workers)
    usual = boosting.Schedule.of(problem)
    rotation = tuple(replace(each, min_samples_leaf=problem.leaf(_LEAF)) for each in usual.rotation)
    schedule = boosting.Schedule(rotation, boosting.MOST_ROUNDS // 4, boosting.PATIENCE // 2, share=_SHARE)
    boosters = []
    for fold, y in enumerate(residuals):
        kept, held = (Sample.of(rows[own], y, w / w.mean()) for own in (fold_of != fold, fold_of == fold))
        boosters.append(boosting.Booster(problem, kept, held, schedule, rng.word(task.stream("autoregression"), fold)))
    rounds = boosting.run_together(boosters, task.workers)
    for booster in boosters:
        del booster.trees[rounds:]
    return boosters


def fit_autoregression(
    task: Task,
    history: History,
    backtests: Backtests,
    knots: Floats,
    rows: Encoded,
    covariates: tuple[int, ...],
    windows: Sequence[Window],
) -> tuple[Autoregression, Floats] | None:
    """Return the model, and its forecasts of the back-tests by the versions that lack their periods; or None, unless it
    has more outcomes than inputs, in two periods at least. `rows` are the features of the history's part, and the
    `windows` are those of any covariate model."""
    task.workers.stage("Fitting the autoregression", None, "tree")
    panel = history.part
    pasts = panel.pasts(rows.x[:, covariates])
    lagging = Lagging.learn(covariates, pasts, np.array([history.time_feature, *history.series.features], np.intp))

    def lagged(some: Backtests, explained: CovariateForecast) -> list[Floats]:
        offsets = explained.offsets
        return [lagged_forecasts(panel.past(offsets), some.requests, offsets[some.rows], history.clock)]

    def design_of(some: Backtests) -> tuple[Design, Floats]:
        explained = by_window(windows, some, lagged)[0] if windows else None
        asked = Asked(some.requests, rows.take(some.rows), panel.past(panel.y), pasts, explained)
        return lagging.design(asked, history.clock), knot_shares(knots, some.requests.horizons)

    sample = Backtests.from_all_history(panel, backtests.longest, MOST_ROWS)
    design, by_knot = design_of(sample)
    used = np.flatnonzero(design.scale)
    if len(np.unique(sample.rows[used])) <= design.linear.shape[1]:
        return None
    steps = panel.steps[sample.rows[used]]
    n_periods = np.clip(np.ptp(steps) // (2 * backtests.longest), N_FOLDS, MOST_PERIODS)
    ends = np.unique(np.quantile(steps, np.arange(1, n_periods + 1) / n_periods, method="higher"))[:-1]
    if not len(ends):
        return None
    fold_of = ends.searchsorted(steps) % N_FOLDS
    y = within_fences((sample.y - design.start)[used] / design.scale[used])
    w = sample.w[used]
    w = w * 0.5 ** (HALF_LIVES * (steps.max() - steps) / np.ptp(steps))
    whole, by_fold = robust_ridge(design.linear[used], by_knot[used], y, w, fold_of)
    residuals = [np.arcsinh(y - _linear(design, by_knot, own)[used]) for own in by_fold]
    boosters = _boost(task, design.trees.take(used), residuals, w, fold_of, sample.rows[used])

    d = design.trees.x.shape[1]
    design, by_knot = design_of(backtests)
    held_out = np.empty((len(backtests), len(NAMES)))
    fold_of = ends.searchsorted(panel.steps[backtests.rows]) % N_FOLDS
    for fold, (own, booster) in enumerate(zip(by_fold, boosters, strict=True)):
        some = np.flatnonzero(fold_of == fold)
        part = design.take(some)
        held_out[some] = _forecasts(
            part, _linear(part, by_knot[some], own), TreeSum.of(0.0, booster.trees, d).predict(part.trees)
        )
    trees = TreeSum.of(0.0, [tree for booster in boosters for tree in booster.trees], d, 1 / len(boosters))
    return Autoregression(lagging, whole, trees), held_out
