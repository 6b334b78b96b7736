"""A Gaussian process's posterior mean: on the rows themselves, or on landmarks that are none of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpstrf, dtrtri

from ..._base import rng
from ..._base.native import Array, Floats
from ..problem.folds import CrossValidation
from ..problem.keys import codes_of, find_keys
from ..problem.problem import Problem
from .process import LEAST_NOISE, Points, Process, distances

MOST_EXACT = 3000  # rows: an exact fit costs their cube
LANDMARKS = 1200  # a fit on landmarks costs its rows times their square
_LANDMARKS_PER_ROW = 0.9  # at most
_MIXED_ROWS = 3  # in a landmark. With more it lies too far from them all to follow fine detail
_NEEDLESS = 0.1  # of the noise: a landmark with less variance of its own is dropped, so a noisy table needs few
_LACKING = 0.05  # of the variance that the landmarks cannot express at a row, which counts as its noise


class Posterior(NamedTuple):
    """The mean at z is Σ coefficient·covariance(z, landmark). `errors` gives the held-out errors of some ascending
    points."""

    landmarks: Floats
    coefficients: Floats
    errors: Callable[[Array], Floats]


def _factor(matrix: Floats, diagonal: Floats | float) -> Floats:
    """Return the lower Cholesky factor of a matrix with more on its diagonal. The matrix is used up."""
    matrix.flat[:: len(matrix) + 1] += diagonal
    return np.asarray(cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False))


def on_rows(process: Process, points: Points) -> Posterior:
    """Return the exact fit. A row's leave-one-out error is its coefficient over its entry on the diagonal of C⁻¹."""
    z = process.mixed(points)
    factor = _factor(process.covariances(z, z), process.noises(points.w))
    coefficients = cho_solve((factor, True), points.y, check_finite=False)

    def errors(rows: Array) -> Floats:
        inverse = dtrtri(factor, lower=1)[0]
        return np.asarray((coefficients / np.einsum("ij,ij->j", inverse, inverse))[rows])

    return Posterior(z, coefficients, errors)


def _codes_of_rows(x: Floats) -> Array:
    """Return a number that equal rows share. They are compared as bytes, once both zeros are alike."""
    return codes_of(np.ascontiguousarray(x + 0.0).view(f"V{x.itemsize * x.shape[1]}")[:, 0])


def _mixed_landmarks(problem: Problem, cv: CrossValidation, process: Process, points: Points) -> Floats:
    """Each mixes the three rows nearest to one, with weights of which none is more than a half. No two of the three
    share a unit or their inputs, and the last is of another group than the first."""
    mixed = problem.at_most("mixed", np.arange(len(points.y)), MOST_EXACT)
    points, x = points.take(mixed), np.nan_to_num(problem.table.x.T[cv.rows[mixed]], nan=np.inf)
    z = process.mixed(points)
    seeds = problem.at_most("landmarks", np.arange(len(z)), min(LANDMARKS, int(_LANDMARKS_PER_ROW * len(z))))
    places = process.places(z)
    apart = distances(places[seeds], places)
    keys = (x[:, key] for key in find_keys(problem) if len(key) > 1)
    kinds, *groups = map(_codes_of_rows, (points.values, *keys))
    chosen = [apart.argmin(axis=1)]
    for more in [], groups:
        for rows, codes in (chosen[-1], kinds), (chosen[-1], points.units), *((chosen[0], own) for own in more):
            apart[codes[rows, None] == codes] = np.inf
        chosen.append(apart.argmin(axis=1))
    draws = [rng.uniform(problem.stream("mixes"), number) for number in range(_MIXED_ROWS * len(seeds))]
    weights = 1 + np.reshape(draws, (-1, _MIXED_ROWS)).T[:, :, None]
    return np.asarray((weights * z[chosen]).sum(axis=0) / weights.sum(axis=0))


def _needed(process: Process, landmarks: Floats) -> tuple[Floats, Floats]:
    """Return the landmarks that the others leave enough to say, and the inverse of their covariance's Cholesky
    factor."""
    among = process.covariances(landmarks, landmarks)
    np.fill_diagonal(among, process.variances[:2].sum() + LEAST_NOISE)
    factor, pivots, count, _ = dpstrf(among.T, _NEEDLESS * process.noises(np.ones(1))[0], lower=1, overwrite_a=1)
    return landmarks[pivots[:count] - 1], dtrtri(np.tril(factor[:count, :count]), lower=1)[0]


def on_landmarks(problem: Problem, cv: CrossValidation, process: Process, points: Points) -> Posterior:
    """Return the sparse fit, as a ridge regression on whitened covariances. The points are the rows of `cv`. Memory
    goes with the landmarks' square, and never with the rows'."""
    landmarks, whitening = _needed(process, _mixed_landmarks(problem, cv, process, points))

    def design(block: Array) -> tuple[Floats, Floats]:
        """Return a column for each row, over the root of its noise; and those roots."""
        own = points.take(block)
        columns = dtrmm(1, whitening, process.covariances(process.mixed(own), landmarks).T, lower=1, overwrite_b=1)
        lacking = np.maximum(process.variances[:2].sum() - np.einsum("ij,ij->j", columns, columns), 0)
        roots = np.sqrt(process.noises(own.w) + _LACKING * lacking)
        return np.divide(columns, roots, out=columns), roots

    def moments(block: Array) -> Floats:
        """Return the columns' products with each other, and last with the targets."""
        columns, roots = design(block)
        return np.vstack([columns @ columns.T, columns @ (points.y[block] / roots)])

    def solved(total: Floats) -> tuple[Floats, Floats]:
        factor = _factor(total[:-1].copy(), 1.0)
        return factor, cho_solve((factor, True), total[-1], check_finite=False)

    parts = [cv.rows] if cv.rows_stand_alone else [fold.held for fold in cv.folds]
    parts = [cv.rows.searchsorted(part) for part in parts]
    by_part = [np.asarray(sum(problem.in_blocks(part, moments))) for part in parts]
    factor, slopes = solved(np.sum(by_part, axis=0))

    def left_out(rows: Array) -> Floats:
        """A row's error in the fit without it is its residual over 1 − its leverage."""
        inverse = dtrtri(factor, lower=1)[0]

        def of_block(block: Array) -> Floats:
            columns, roots = design(block)
            residuals = points.y[block] - roots * (slopes @ columns)
            turned = dtrmm(1, inverse, columns, lower=1, overwrite_b=1)
            return np.asarray(residuals / (1 - np.einsum("ij,ij->j", turned, turned)))

        return np.concatenate(list(problem.in_blocks(rows, of_block)))

    def by_folds(rows: Array) -> Floats:
        errors = points.y.copy()
        for k, part in enumerate(parts):
            own = whitening.T @ solved(np.sum(by_part[:k] + by_part[k + 1 :], axis=0))[1]
            held = np.intersect1d(part, rows)
            errors[held] -= process.covariances(process.mixed(points.take(held)), landmarks) @ own
        return errors[rows]

    return Posterior(landmarks, whitening.T @ slopes, left_out if cv.rows_stand_alone else by_folds)
