"""The kernel centre: kernel ridge regression that learns which directions matter.

A fit's average gradient outer product is large along the directions in which the target moves. Mapping the inputs by
a power of it, and fitting again, stretches those directions and shrinks the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, eigh, solve_triangular

from .._base import rng
from .._base.native import Array, Floats, check, lib, pointer, struct
from .._base.stored import Stored, frozen, require
from .._data.schema import Encoded
from .additive import by_relevance, commonest_labels, indicators
from .centre import Candidate, Centre
from .problem import Problem
from .ridge import completed, fit_ridge
from .stack import absolute_error, stack_weights

SHAPES = {"laplace": lib.SW_LAPLACE, "matern": lib.SW_MATERN}
LANDMARKS = 1200
MAP_POWER = 0.35

_LEAST_ROWS = 40
_TRIAL_ROWS = 600  # on which the settings are chosen, and as many again judge them
_SMALL_TABLE = 2000  # up to here, the map is learned inside each fold
_MOST_ROWS = 30_000
_MOST_NUMBERS, _MOST_LABELS, _MOST_AXES = 128, 40, 32
_SOFT_LIMIT = 4  # spreads
_MOST_MAPS = 3
_LEAST_GAIN = 0.005  # of the other centres' error, that the trial must show
_JITTER = 1e-9
_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Inputs(Stored):
    """Numbers by their median and spread, clipped softly, with 0 for a gap; then the commonest labels as 0 or 1."""

    numbers: Array
    medians: Floats
    spreads: Floats
    label_features: Array
    codes: Floats

    @classmethod
    def learn(cls, x: Floats, y: Floats, n_labels: Array) -> "Inputs":
        numbers, found = np.flatnonzero(n_labels == 0), []
        for feature in by_relevance(x, y, numbers)[:_MOST_NUMBERS] if len(numbers) > _MOST_NUMBERS else numbers:
            values = np.sort(x[~np.isnan(x[:, feature]), feature])
            if len(values) and 1e-150 < values[-1] / 2 - values[0] / 2 < 1e150:
                low, median, high = values[[len(values) // 20, len(values) // 2, -1 - len(values) // 20]]
                found.append((feature, median, (high - low or values[-1] - values[0]) / 3))
        features, medians, spreads = np.reshape(found, (-1, 3)).T.copy()
        return cls(
            features.astype(np.intp), medians, spreads, *commonest_labels(x, np.flatnonzero(n_labels), _MOST_LABELS)
        )

    @property
    def features(self) -> Array:
        return np.concatenate([self.numbers, self.label_features])

    def of(self, x: Floats) -> Floats:
        reach = 1e6 * self.spreads
        z = (np.clip(x[:, self.numbers], self.medians - reach, self.medians + reach) - self.medians) / self.spreads
        z = np.where(np.isnan(z), 0, z / np.sqrt(1 + (z / _SOFT_LIMIT) ** 2))
        return np.ascontiguousarray(np.hstack([z, indicators(x, self.label_features, self.codes)]))


@dataclass(frozen=True, eq=False)
class Kernel(Centre):
    """As sw_kernel_model. The landmarks are training rows, scaled and mapped."""

    inputs: Inputs
    shape: str
    map: Floats
    landmarks: Floats
    coefficients: Floats
    intercept: float

    def __post_init__(self) -> None:
        require(self.shape in SHAPES, "an unknown kernel")
        coefficients = frozen(self.coefficients, np.float64)
        self._derive(
            coefficients=coefficients,
            map=frozen(self.map, np.float64, (len(self.map), len(self.inputs.features))),
            landmarks=frozen(self.landmarks, np.float64, (len(self.map), len(coefficients))),
        )

    def predict(self, encoded: Encoded) -> Floats:
        z, out = self.inputs.of(encoded.x), np.empty(len(encoded.x))
        require(z.shape[1] == self.map.shape[1], "a kernel of other columns")
        model = struct(
            "sw_kernel_model",
            shape=SHAPES[self.shape],
            n_inputs=z.shape[1],
            n_axes=len(self.map),
            n_landmarks=len(self.coefficients),
            map=pointer(self.map),
            landmarks=pointer(self.landmarks),
            coefficients=pointer(self.coefficients),
        )
        check(lib.sw_kernel_predict(model, pointer(z), len(z), pointer(out)), "the kernel centre")
        return out + self.intercept


def distances(a: Floats, b: Floats) -> Floats:
    squares = a @ (-2 * b.T)
    squares += (a * a).sum(axis=1)[:, None]
    squares += (b * b).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def kernel_values(shape: str, r: Floats) -> Floats:
    decay = np.exp(-r)
    return decay if shape == "laplace" else decay * (1 + r * (1 + r / 3))


class Setting(NamedTuple):
    shape: str
    width: float  # times the root mean square distance between rows
    penalty: float


_SETTINGS = [
    *(Setting("laplace", width, penalty) for width, penalty in product((1.0, 6.0), (1e-3, 0.1))),
    *(Setting("matern", width, penalty) for width, penalty in product((0.35, 1.5), (1e-6, 1e-3, 0.1))),
]


class Exact(NamedTuple):
    """Kernel ridge regression with every row as a landmark."""

    setting: Setting
    map: Floats
    landmarks: Floats
    coefficients: Floats
    intercept: float

    @classmethod
    def fit(cls, setting: Setting, map: Floats, z: Floats, y: Floats, w: Floats) -> "Exact":
        return cls.fit_each([setting], map, z, y, w)[0]

    @classmethod
    def fit_each(cls, settings: Sequence[Setting], map: Floats, z: Floats, y: Floats, w: Floats) -> list["Exact"]:
        map = map / (np.sqrt(2 * (z @ map.T).var(axis=0).sum()) or 1)
        places, mean, fits = z @ map.T, float(np.average(y, weights=w)), []
        apart, grams = distances(places, places), dict[tuple[str, float], Floats]()
        for setting in settings:
            if (key := (setting.shape, setting.width)) not in grams:
                grams = {key: kernel_values(setting.shape, apart / setting.width)}
            gram = grams[key].copy()
            gram.flat[:: len(y) + 1] += setting.penalty * w.mean() / w
            factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
            fits.append(cls(setting, map / setting.width, places / setting.width, cho_solve(factor, y - mean), mean))
        return fits

    def predict(self, z: Floats) -> Floats:
        values = kernel_values(self.setting.shape, distances(z @ self.map.T, self.landmarks))
        return np.asarray(values @ self.coefficients + self.intercept)

    def gradients(self) -> Floats:
        """At each landmark, with respect to the inputs. Laplace's kernel has none at its own centre."""
        r = distances(self.landmarks, self.landmarks)
        per_distance = (
            np.where(r > 1e-5, 1 / np.maximum(r, 1e-5), 0) if self.setting.shape == "laplace" else (1 + r) / 3
        )
        pulls = np.exp(-r) * per_distance * self.coefficients
        return np.asarray((pulls @ self.landmarks - pulls.sum(axis=1)[:, None] * self.landmarks) @ self.map)

    def next_map(self) -> Floats:
        gradients = self.gradients()
        gradients = gradients / (np.abs(gradients).max() or 1)
        values, vectors = eigh(gradients.T @ gradients)
        return np.asarray((vectors * np.maximum(values, 0) ** MAP_POWER).T[-_MOST_AXES:])


def replay(settings: Sequence[Setting], z: Floats, y: Floats, w: Floats) -> Exact:
    """Fit with each setting in turn, mapping the inputs by the fit before."""
    fit = Exact.fit(settings[0], np.eye(z.shape[1]), z, y, w)
    for setting in settings[1:]:
        fit = Exact.fit(setting, fit.next_map(), z, y, w)
    return fit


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


def kernel(problem: Problem, rival: Floats | None = None) -> Candidate | None:
    """None, after a cheap trial, unless it would add to the centres whose held-out predictions are `rival`."""
    rows, encoded = problem.some_rows("kernel", _MOST_ROWS), problem.table.encoded()
    inputs = Inputs.learn(encoded.x[rows], problem.y[rows], problem.table.n_labels)
    if len(rows) < _LEAST_ROWS or not len(inputs.features) or problem.y[0] == problem.y[-1]:
        return None
    problem.workers.stage("Fitting the kernel centre", None, "step")
    w = np.ones(problem.n) if problem.w is None else np.maximum(problem.w / problem.w.max(), 1e-12)

    def take(some: Array) -> _Rows:
        return _Rows(inputs.of(encoded.x[some]), problem.y[some], w[some])

    def at_most(name: str, some: Array, size: int) -> Array:
        return rng.deal(problem.stream(name), some, [min(size, len(some))])[0]

    split = problem.holdout.split(problem.stream("kernel trial"), rows, len(rows) // 3)
    kept, held = at_most("kept", split.kept, _TRIAL_ROWS), at_most("held", split.held, 2 * _TRIAL_ROWS)
    if not len(held):
        return None
    settings, predicted = _trial(problem, take(kept), take(held))
    if rival is not None:
        errors = problem.y[held, None] - np.column_stack([rival[held], predicted])
        together = absolute_error(errors @ stack_weights(errors, w[held]), w[held])
        if not together < (1 - _LEAST_GAIN) * absolute_error(errors[:, 0], w[held]):
            return None

    if len(rows) <= _SMALL_TABLE:
        folds = problem.holdout.folds(problem.stream("kernel folds"), min(_N_FOLDS, problem.holdout.n_units))
        parts = [at_most("landmarks", part, _SMALL_TABLE) for part in (rows, *(fold.kept for fold in folds))]
        whole, *fits = problem.workers.map(lambda part: replay(settings, *take(part)), parts)
        held_out = np.empty(len(rows))
        for fold, fit in zip(folds, fits, strict=True):
            held_out[fold.held] = fit.predict(take(fold.held).z)
        centre = Kernel(inputs, whole.setting.shape, whole.map, whole.landmarks.T, whole.coefficients, whole.intercept)
    else:
        mapped = take(at_most("mapped", rows, min(LANDMARKS, len(rows) // 3)))
        [whole] = problem.workers.map(lambda part: replay(settings, *part), [mapped])
        centre, held_out = _nystrom(problem, inputs, whole, rows, take(at_most("landmarks", rows, LANDMARKS)).z)
    variances = (whole.gradients() ** 2).mean(axis=0) * take(kept).z.var(axis=0)
    held_out = completed(problem, rows, held_out, lambda block: centre.predict(encoded.take(block)))
    return Candidate(centre, held_out, np.sqrt(np.bincount(inputs.features, variances, problem.d)))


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
