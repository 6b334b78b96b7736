"""The kernel centre: a cheap trial of its settings, then a fit whose held-out predictions are honest."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .._base import rng
from .._base.native import Array, Floats
from .additive import by_relevance
from .centre import Candidate
from .kernel_model import Exact, Inputs, Kernel, Setting, distances, kernel_values, replay
from .problem import Problem
from .ridge import completed, fit_ridge
from .stack import absolute_error, stack_weights

LANDMARKS = 1200

_LEAST_ROWS = 40
_TRIAL_ROWS = 600  # on which the settings are chosen, and twice as many judge them
_SMALL_TABLE = 2000  # up to here, the map is learned inside each fold
_MOST_ROWS = 30_000
_MOST_NUMBERS = 128
_MOST_MAPS = 3
_LEAST_GAIN = 0.005  # of the other centres' error, that the trial must show
_JITTER = 1e-9

_SETTINGS = [
    *(Setting("laplace", width, penalty) for width, penalty in product((1.0, 6.0), (1e-3, 0.1))),
    *(Setting("matern", width, penalty) for width, penalty in product((0.35, 1.5), (1e-6, 1e-3, 0.1))),
]


class _Rows(NamedTuple):
    z: Floats
    y: Floats
    w: Floats


def _trial(problem: Problem, kept: _Rows, held: _Rows) -> tuple[list[Setting], Floats]:
    """The best setting before and after each map, for as long as the maps help; and the last fit's predictions."""
    settings, least, map, predicted = list[Setting](), np.inf, np.eye(kept.z.shape[1]), held.y
    for _ in range(1 + _MOST_MAPS):
        choices = [one for one in _SETTINGS if len(settings) < 2 or one.shape == settings[-1].shape]
        [fits] = problem.workers.map(lambda given: Exact.fit_each(*given, *kept), [(choices, map)])
        errors = [np.average(np.abs(held.y - fit.predict(held.z)), weights=held.w) for fit in fits]
        problem.workers.advance()
        if not min(errors) < 0.99 * least:
            break
        best, least = fits[int(np.argmin(errors))], min(errors)
        settings.append(best.setting)
        predicted, map = best.predict(held.z), best.next_map()
    return settings, predicted


class _Learned(NamedTuple):
    """All that some rows' targets decide: which numbers are inputs, their map, and an exact fit."""

    inputs: Inputs
    fit: Exact

    def predict(self, x: Floats) -> Floats:
        return self.fit.predict(self.inputs.of(x))


class _Learner:
    """Fits on parts of `rows`. No part's fit looks at a target outside it."""

    def __init__(self, problem: Problem, rows: Array) -> None:
        self.problem = problem
        self.rows = rows
        self.x = problem.table.x.T
        self.w = np.ones(problem.n) if problem.w is None else np.maximum(problem.w / problem.w.max(), 1e-12)
        self._numbers = np.flatnonzero(problem.table.n_labels == 0)
        self._every_input = None if len(self._numbers) > _MOST_NUMBERS else self._inputs_of(self._numbers)

    def _inputs_of(self, numbers: Array) -> Inputs:
        return Inputs.learn(self.x[self.rows], numbers, np.flatnonzero(self.problem.table.n_labels))

    def inputs(self, part: Array) -> Inputs:
        """Of too many numbers, those that follow this part's targets best."""
        if self._every_input is not None:
            return self._every_input
        inputs = self._inputs_of(by_relevance(self.x[part], self.problem.y[part], self._numbers)[:_MOST_NUMBERS])
        if not len(inputs.features):
            raise np.linalg.LinAlgError("no column varies")
        return inputs

    def take(self, inputs: Inputs, part: Array) -> _Rows:
        return _Rows(inputs.of(self.x[part]), self.problem.y[part], self.w[part])

    def at_most(self, name: str, part: Array, size: int) -> Array:
        return rng.deal(self.problem.stream(name), part, [min(size, len(part))])[0]

    def learn(self, settings: Sequence[Setting], parts: Sequence[Array]) -> list[_Learned]:
        def of_part(part: Array) -> _Learned:
            inputs = self.inputs(part)
            return _Learned(inputs, replay(settings, *self.take(inputs, part)))

        return list(self.problem.workers.map(of_part, parts))


def _on_every_row(learner: _Learner, settings: Sequence[Setting]) -> tuple[_Learned, Kernel, Floats]:
    """For a small table. Each fold learns everything again."""
    rows = learner.rows
    folds = learner.problem.folds(rows)
    whole, *without = learner.learn(settings, [rows, *(fold.kept for fold in folds)])
    held_out = np.empty(len(rows))
    for fold, learned in zip(folds, without, strict=True):
        held_out[rows.searchsorted(fold.held)] = learned.predict(learner.x[fold.held])
    fit = whole.fit
    centre = Kernel(whole.inputs, fit.setting.shape, fit.map, fit.landmarks.T, fit.coefficients, fit.intercept)
    return whole, centre, held_out


def _on_landmarks(learner: _Learner, settings: Sequence[Setting]) -> tuple[_Learned, Kernel, Floats]:
    """For a large table. A third of the rows at most learn the map, which the leave-one-out formula cannot undo. If
    that flatters them, as it does among many columns, a map of other rows gives their held-out predictions."""
    problem, rows = learner.problem, learner.rows
    size = min(LANDMARKS, len(rows) // 3)
    landmarks = learner.x[learner.at_most("landmarks", rows, LANDMARKS)]

    def with_map_of(part: Array) -> tuple[_Learned, Kernel, Floats]:
        [learned] = learner.learn(settings, [part])
        return learned, *_nystrom(problem, learned.inputs, learned.fit, rows, learned.inputs.of(landmarks))

    split = problem.holdout.split(problem.stream("mapped"), rows, size)
    whole, centre, held_out = with_map_of(learner.at_most("mapped", split.held, size))
    is_mapped = np.isin(rows, split.held)
    if _is_flattered(np.abs(problem.y[rows] - held_out), is_mapped):
        held_out[is_mapped] = with_map_of(learner.at_most("mapped", split.kept, size))[2][is_mapped]
    return whole, centre, held_out


def _is_flattered(errors: Floats, is_mapped: Array) -> bool:
    """Whether the mapped rows' mean error is below the others' by two standard errors."""
    own, others = errors[is_mapped], errors[~is_mapped]
    return bool(others.mean() - own.mean() > 2 * errors.std() * np.sqrt(1 / len(own) + 1 / len(others)))


def kernel(problem: Problem, rival: Floats | None = None) -> Candidate | None:
    """None, after a cheap trial, unless it would add to the centres whose held-out predictions are `rival`."""
    rows = problem.some_rows("trials", _MOST_ROWS)
    if len(rows) < _LEAST_ROWS or not np.ptp(problem.y):
        return None
    learner = _Learner(problem, rows)
    split = problem.holdout.split(problem.stream("kernel trial"), rows, len(rows) // 3)
    kept = learner.at_most("kept", split.kept, _TRIAL_ROWS)
    held = learner.at_most("held", split.held, 2 * _TRIAL_ROWS)
    inputs = learner.inputs(kept)
    if not (len(held) and len(inputs.features)):
        return None
    problem.workers.stage("Fitting the kernel centre", None, "step")
    settings, predicted = _trial(problem, learner.take(inputs, kept), learner.take(inputs, held))
    if rival is not None:
        errors, w = problem.y[held, None] - np.column_stack([rival[held], predicted]), learner.w[held]
        together = absolute_error(errors @ stack_weights(errors, w), w)
        if not together < (1 - _LEAST_GAIN) * absolute_error(errors[:, 0], w):
            return None

    whole, centre, held_out = (_on_every_row if len(rows) <= _SMALL_TABLE else _on_landmarks)(learner, settings)
    variances = (whole.fit.gradients() ** 2).mean(axis=0) * whole.inputs.of(learner.x[kept]).var(axis=0)
    encoded = problem.table.encoded()
    held_out = completed(problem, rows, held_out, lambda block: centre.predict(encoded.take(block)))
    return Candidate(centre, held_out, np.sqrt(np.bincount(whole.inputs.features, variances, problem.d)))


def _nystrom(problem: Problem, inputs: Inputs, learned: Exact, rows: Array, z: Floats) -> tuple[Kernel, Floats]:
    """Ridge regression of all the rows on their kernel values at the landmarks z, whitened so that the penalty is the
    kernel's own norm. Memory goes with landmarks squared, and never with rows squared."""
    shape, landmarks, x = learned.setting.shape, z @ learned.map.T, problem.table.x.T
    upper = cholesky(kernel_values(shape, distances(landmarks, landmarks)) + _JITTER * np.eye(len(z)))

    def design(block: Array) -> Floats:
        values = kernel_values(shape, distances(inputs.of(x[block]) @ learned.map.T, landmarks))
        return np.asarray(solve_triangular(upper, values.T, trans="T", overwrite_b=True, check_finite=False).T)

    ridge = fit_ridge(problem, design, rows, problem.y, [np.ones(len(z))])
    coefficients = solve_triangular(upper, ridge.slopes)
    return Kernel(inputs, shape, learned.map, landmarks.T, coefficients, float(ridge.intercept)), ridge.held_out
