"""Ridge regression at every penalty from one eigendecomposition, with held-out predictions to choose by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular, svd
from scipy.optimize import nnls

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..problem.folds import CrossValidation
from ..problem.problem import Problem

Design = Callable[[Array], Floats]
"""Rows of the table in, their columns out."""

Judge = Callable[[Floats], Floats]
"""Columns of held-out predictions of the cross-validated rows in, the loss of each out."""

# A penalty is 10 to half of one of these, times the largest eigenvalue: from just above its rounding, to so much that
# only the intercept is left.
STRENGTHS = np.arange(-22, 3)

_LEAST_FREEDOM = 0.05  # of the rows: a fit that leaves less nearly interpolates, and its estimated error is noise
_LEAST_SLACK = 1e-12  # of a leverage from 1, which rounding alone could close
_MOST_STEPS = 100  # for each column, of the solver for signs; it takes about one


def _if_few(terms: Floats) -> Floats | None:
    """With half as many rows as columns, it is quicker to decompose the rows than their products."""
    return terms if 2 * len(terms) < terms.shape[1] else None


@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows: of 1, of the columns and of their products. The target is the last column.

    Rows that are few beside the columns are kept too, as `terms`: a 1 and the columns, times the root of the weight.
    """

    weight: float
    sums: Floats
    products: Floats
    terms: Floats | None = None

    def __add__(self, other: "Moments") -> "Moments":
        terms = None if self.terms is None or other.terms is None else _if_few(np.vstack([self.terms, other.terms]))
        return Moments(self.weight + other.weight, self.sums + other.sums, self.products + other.products, terms)

    @property
    def means(self) -> Floats:
        return self.sums / self.weight

    def centred(self) -> Floats:
        return self.products - np.outer(self.sums, self.means)


class Spectrum:
    """All the ridge fits of some moments. Each column is first multiplied by its scale, which weakens its penalty."""

    def __init__(self, moments: Moments, scales: Floats) -> None:
        self.moments = moments
        self.scales = scales
        centred = moments.centred()
        if moments.terms is None:
            values, vectors = eigh(centred[:-1, :-1] * np.outer(scales, scales), driver="evd")
        else:
            rows = moments.terms[:, 1:-1] - moments.terms[:, :1] * moments.means[:-1]
            vectors, lengths, _ = svd((rows * scales).T, full_matrices=False)
            values = lengths**2
        self.values = np.maximum(values, 0)
        self.axes = vectors * scales[:, None]
        self.projections = centred[-1, :-1] @ self.axes
        self.total = centred[-1, -1]
        self.penalties = 10.0 ** (STRENGTHS / 2) * (self.values.max() or 1)

    def _inverses(self, penalties: Floats) -> Floats:
        return np.asarray(1 / (self.values[:, None] + penalties))

    def coefficients(self, penalties: Floats) -> tuple[Floats, Floats]:
        """A column of slopes, and an intercept, for each penalty."""
        slopes = self.axes @ (self.projections[:, None] * self._inverses(penalties))
        means = self.moments.means
        return slopes, means[-1] - means[:-1] @ slopes

    def generalised_errors(self, n: int) -> Floats:
        """For each penalty, the leave-one-out squared error if every row had the mean leverage."""
        inverses = self._inverses(self.penalties)
        residual = self.total - self.projections**2 @ (inverses * (1 + self.penalties * inverses))
        free = 1 - (1 + self.values @ inverses) / n
        errors = np.maximum(residual, 0) / np.maximum(free, _LEAST_FREEDOM) ** 2
        return np.asarray(np.where(free > _LEAST_FREEDOM, errors, np.inf))

    def left_out_errors(self, columns: Floats, y: Floats, w: Floats, penalties: Floats) -> Floats:
        """A row's residual in the fit without it is r/(1 − h), for its residual r and its leverage h."""
        rotated = (columns - self.moments.means[:-1]) @ self.axes
        inverses = self._inverses(penalties)
        residuals = (y - self.moments.means[-1])[:, None] - rotated @ (self.projections[:, None] * inverses)
        leverages = w[:, None] * (1 / self.moments.weight + rotated**2 @ inverses)
        return np.asarray(residuals / np.maximum(1 - leverages, _LEAST_SLACK))


class Ridge(NamedTuple):
    slopes: Floats
    intercept: float
    held_out: Floats  # of the cross-validated rows
    covariance: Floats  # of the columns
    scaling: int  # which of those that were offered
    strength: int  # which of STRENGTHS
    without_fold: Callable[[int], tuple[Floats, float]]  # the slopes and intercept at the same penalty


def moments_of(problem: Problem, design: Design, rows: Array, y: Floats, w: Floats) -> Moments:
    def of_block(block: Array) -> Moments:
        roots = np.sqrt(w[block])
        terms = np.column_stack([np.ones(len(block)), design(block), y[block]]) * roots[:, None]
        products = terms.T @ terms
        return Moments(float(products[0, 0]), products[0, 1:], products[1:, 1:], _if_few(terms))

    return reduce(add, problem.in_blocks(rows, of_block))


def _with_signs(spectrum: Spectrum, penalty: float, signs: Array) -> Spectrum:
    """Without the columns whose slopes are zero in the best fit that obeys the signs."""
    # Turning over the columns that must fall leaves slopes that are free, which go first, or not negative.
    scales = spectrum.scales * np.where(signs, signs, 1)
    order = np.argsort(signs != 0, kind="stable")
    signed = slice(int((signs == 0).sum()), None)

    centred = spectrum.moments.centred()
    gram = centred[:-1, :-1] * np.outer(scales, scales) + penalty * np.eye(len(scales))
    # The factor's last rows are the problem that remains once the free slopes are solved for.
    upper = cholesky(gram[np.ix_(order, order)])
    target = solve_triangular(upper, (centred[-1, :-1] * scales)[order], trans="T")
    slopes, _ = nnls(upper[signed, signed], target[signed], maxiter=_MOST_STEPS * len(order))

    is_kept = np.ones(len(order))
    is_kept[order[signed]] = slopes > 0
    return Spectrum(spectrum.moments, spectrum.scales * is_kept)


class _Regression:
    """The columns, a target near 0 and weights near 1, and their moments in each part that is held out together."""

    def __init__(self, problem: Problem, cv: CrossValidation, design: Design) -> None:
        self.problem = problem
        self.cv = cv
        self.design = design
        target = problem.target
        self.base = target.average(target.y[cv.rows], cv.rows)
        self.size = float(np.ptp(target.y[cv.rows])) or 1.0
        self.y = (target.y - self.base) / self.size
        self.w = target.weights_of() / target.weights_of(cv.rows).mean()
        parts = [cv.rows] if cv.rows_stand_alone else [fold.held for fold in cv.folds]
        self.by_part = [moments_of(problem, design, part, self.y, self.w) for part in parts]

    @cached_property
    def by_fold(self) -> list[Moments]:
        if not self.cv.rows_stand_alone:
            return self.by_part
        return [moments_of(self.problem, self.design, fold.held, self.y, self.w) for fold in self.cv.folds]

    def spectrum(self, scales: Floats, without: int | None = None) -> Spectrum:
        parts = self.by_part if without is None else self.by_fold[:without] + self.by_fold[without + 1 :]
        return Spectrum(reduce(add, parts), scales)

    def line(self, spectrum: Spectrum, penalty: float) -> tuple[Floats, float]:
        """The slopes and the intercept, in the target's own measure."""
        slopes, intercepts = spectrum.coefficients(np.array([penalty]))
        return self.size * slopes[:, 0], float(self.base + self.size * intercepts[0])

    def held_out_errors(self, spectrum: Spectrum, penalties: Floats) -> Floats:
        """A column for each penalty. Neither way reads a row twice: by the formula, or from other folds' moments."""

        def left_out(block: Array) -> Floats:
            return spectrum.left_out_errors(self.design(block), self.y[block], self.w[block], penalties)

        def of_fold(number: int) -> Floats:
            slopes, intercepts = self.spectrum(spectrum.scales, without=number).coefficients(penalties)
            held = self.cv.folds[number].held
            predicted = self.problem.in_blocks(held, lambda block: self.design(block) @ slopes + intercepts)
            return self.y[held, None] - np.vstack(list(predicted))

        if self.cv.rows_stand_alone:
            return np.vstack(list(self.problem.in_blocks(self.cv.rows, left_out)))
        return self.cv.gathered(map(of_fold, range(len(self.cv.folds))))


def fit_ridge(
    problem: Problem,
    cv: CrossValidation,
    design: Design,
    scalings: Sequence[Floats],
    signs: Array | None = None,
    judge: Judge | None = None,
) -> Ridge:
    """The scaling with the least generalised error, and then the penalty with the least held-out loss. That is the
    absolute error, unless there is a `judge`."""
    if not cv.can_judge:
        raise np.linalg.LinAlgError("too few units")
    rows = cv.rows
    regression = _Regression(problem, cv, design)
    spectra = list(problem.workers.map(regression.spectrum, scalings))
    generalised = np.array([spectrum.generalised_errors(len(rows)) for spectrum in spectra])
    scaling = int(generalised.min(axis=1).argmin())
    spectrum = spectra[scaling]

    tried = np.arange(len(STRENGTHS))
    penalties = spectrum.penalties
    if signs is not None and signs.any():
        # Each penalty would drop other columns, so it is settled first, by the generalised error.
        tried = generalised[scaling].argmin(keepdims=True)
        penalties = penalties[tried]
        spectrum = _with_signs(spectrum, penalties[0], signs)

    errors = regression.held_out_errors(spectrum, penalties)
    held_out = regression.base + regression.size * (regression.y[rows, None] - errors)
    losses = regression.w[rows] @ np.abs(errors) if judge is None else judge(held_out)
    best = int(losses.argmin())
    slopes, intercept = regression.line(spectrum, penalties[best])
    return Ridge(
        slopes=slopes,
        intercept=intercept,
        held_out=held_out[:, best].copy(),
        covariance=spectrum.moments.centred()[:-1, :-1] / spectrum.moments.weight,
        scaling=scaling,
        strength=int(STRENGTHS[tried[best]]),
        without_fold=lambda number: regression.line(regression.spectrum(spectrum.scales, number), penalties[best]),
    )
