"""Ridge regression at every penalty from one eigendecomposition, with held-out predictions to choose by."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.optimize import nnls

from .._base.native import Array, Floats
from .problem import Problem

T = TypeVar("T")
Design = Callable[[Array], Floats]
"""Rows of the table in, their columns out."""

_BLOCK_ROWS = 2048
_PENALTIES = 10.0 ** np.arange(-11, 1.1, 0.5)  # times the largest eigenvalue


@dataclass(frozen=True)
class Moments:
    """Weighted sums over rows: of 1, of the columns and of their products. The target is the last column."""

    weight: float
    sums: Floats
    products: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.weight + other.weight, self.sums + other.sums, self.products + other.products)

    @property
    def means(self) -> Floats:
        return self.sums / self.weight

    def centred(self) -> Floats:
        return self.products - np.outer(self.sums, self.means)


class Spectrum:
    """All the ridge fits of some moments. Each column is first multiplied by its scale, which weakens its penalty."""

    def __init__(self, moments: Moments, scales: Floats) -> None:
        centred, self.moments, self.scales = moments.centred(), moments, scales
        values, vectors = eigh(centred[:-1, :-1] * np.outer(scales, scales), driver="evd")
        self.values, self.axes = np.maximum(values, 0), vectors * scales[:, None]
        self.projections, self.total = centred[-1, :-1] @ self.axes, centred[-1, -1]
        self.penalties = _PENALTIES * (self.values[-1] or 1)

    def _inverses(self, penalties: Floats) -> Floats:
        return np.asarray(1 / (self.values[:, None] + penalties))

    def coefficients(self, penalties: Floats) -> tuple[Floats, Floats]:
        """A column of slopes, and an intercept, for each penalty."""
        slopes, means = self.axes @ (self.projections[:, None] * self._inverses(penalties)), self.moments.means
        return slopes, means[-1] - means[:-1] @ slopes

    def generalised_errors(self, n: int) -> Floats:
        """For each penalty, the leave-one-out squared error if every row had the mean leverage."""
        inverses = self._inverses(self.penalties)
        residual = self.total - self.projections**2 @ (inverses * (1 + self.penalties * inverses))
        free = 1 - (1 + self.values @ inverses) / n
        return np.asarray(np.where(free > 0.05, np.maximum(residual, 0) / np.maximum(free, 0.05) ** 2, np.inf))

    def left_out_errors(self, columns: Floats, y: Floats, w: Floats, penalties: Floats) -> Floats:
        """A row's residual in the fit without it is r/(1 − h), for its residual r and its leverage h."""
        rotated, inverses = (columns - self.moments.means[:-1]) @ self.axes, self._inverses(penalties)
        residuals = (y - self.moments.means[-1])[:, None] - rotated @ (self.projections[:, None] * inverses)
        leverages = w[:, None] * (1 / self.moments.weight + rotated**2 @ inverses)
        return np.asarray(residuals / np.maximum(1 - leverages, 1e-12))


class Ridge(NamedTuple):
    slopes: Floats
    intercept: float
    held_out: Floats  # of the rows that were fitted
    covariance: Floats  # of the columns


def in_blocks(problem: Problem, rows: Array, compute: Callable[[Array], T]) -> Iterator[T]:
    """Blocks have one size for any number of threads, so that sums do too."""
    blocks = [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
    for result in problem.workers.map(compute, blocks):
        problem.workers.advance()
        yield result


def moments_of(problem: Problem, design: Design, rows: Array, y: Floats, w: Floats) -> Moments:
    def of_block(block: Array) -> Moments:
        roots = np.sqrt(w[block])
        columns = np.column_stack([design(block), y[block]]) * roots[:, None]
        return Moments(float(w[block].sum()), roots @ columns, columns.T @ columns)

    return reduce(add, in_blocks(problem, rows, of_block))


def _with_signs(spectrum: Spectrum, penalty: float, signs: Array) -> Spectrum:
    """Without the columns whose slopes are zero in the best fit that obeys the signs."""
    scales, centred = spectrum.scales * np.where(signs, signs, 1), spectrum.moments.centred()
    order, n_free = np.argsort(signs != 0, kind="stable"), int((signs == 0).sum())
    gram = (centred[:-1, :-1] * np.outer(scales, scales) + penalty * np.eye(len(scales)))[np.ix_(order, order)]
    upper = cholesky(gram)  # its last rows are the problem that remains once the free slopes are solved for
    target = solve_triangular(upper, (centred[-1, :-1] * scales)[order], trans="T")
    slopes, kept = nnls(upper[n_free:, n_free:], target[n_free:], maxiter=100 * len(order))[0], np.ones(len(order))
    kept[order[n_free:]] = slopes > 0
    return Spectrum(spectrum.moments, spectrum.scales * kept)


def fit_ridge(
    problem: Problem, design: Design, rows: Array, y: Floats, scalings: Sequence[Floats], signs: Array | None = None
) -> Ridge:
    """The scaling and the penalty with the least held-out error. Rows are left out singly, or by folds of units."""
    base, unit = problem.average(y[rows], rows), float(np.ptp(y[rows])) or 1.0
    y, w = (y - base) / unit, np.ones(problem.n) if problem.w is None else problem.w / problem.w[rows].mean()
    parts = [rows]
    n_units = problem.holdout.take(rows).n_units
    if n_units < 2:
        raise np.linalg.LinAlgError("too few units")
    if n_units < len(rows):
        parts = [fold.held for fold in problem.folds(rows)]
    by_part = [moments_of(problem, design, part, y, w) for part in parts]
    spectra = list(problem.workers.map(lambda scales: Spectrum(reduce(add, by_part), scales), scalings))
    spectrum = min(spectra, key=lambda one: one.generalised_errors(len(rows)).min())
    penalties = spectrum.penalties
    if signs is not None and signs.any():
        penalties = penalties[[spectrum.generalised_errors(len(rows)).argmin()]]
        spectrum = _with_signs(spectrum, penalties[0], signs)

    def left_out(block: Array) -> Floats:
        return spectrum.left_out_errors(design(block), y[block], w[block], penalties)

    if len(parts) == 1:
        errors = np.vstack(list(in_blocks(problem, rows, left_out)))
    else:
        errors = np.empty((len(rows), len(penalties)))
        for k, part in enumerate(parts):
            others = Spectrum(reduce(add, by_part[:k] + by_part[k + 1 :]), spectrum.scales)
            predicted = _predicted(problem, design, part, *others.coefficients(penalties))
            errors[rows.searchsorted(part)] = y[part, None] - predicted
    best = int((w[rows] @ np.abs(errors)).argmin())
    slopes, intercepts = spectrum.coefficients(penalties[[best]])
    covariance = spectrum.moments.centred()[:-1, :-1] / spectrum.moments.weight
    return Ridge(
        unit * slopes[:, 0], base + unit * intercepts[0], base + unit * (y[rows] - errors[:, best]), covariance
    )


def _predicted(problem: Problem, design: Design, rows: Array, slopes: Floats, intercepts: Any) -> Floats:
    return np.vstack(list(in_blocks(problem, rows, lambda block: design(block) @ slopes + intercepts)))


def completed(problem: Problem, rows: Array, held_out: Floats, predict: Callable[[Array], Floats]) -> Floats:
    """Held-out predictions for the whole table: the rows that were not fitted are simply predicted."""
    out = np.empty(problem.table.x.shape[1])
    rest = np.delete(np.arange(len(out)), rows)
    out[rows], out[rest] = held_out, np.concatenate([[], *in_blocks(problem, rest, predict)])
    return out
