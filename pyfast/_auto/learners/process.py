"""A Gaussian process, learned from its marginal likelihood. `pyref/auto/learners/process.py` is the specification."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dsymm, dsymv, dsyr, dsyrk
from scipy.linalg.lapack import dpotri
from scipy.special import expit

from ..._base import rng
from ..._base.native import Array, Floats, lib, pointer

SMOOTH, ROUGH, NOISE, UNIT = range(4)
KERNELS = SMOOTH, ROUGH
_SHAPES = lib.SW_MATERN, lib.SW_LAPLACE
LEAST_NOISE = 1e-6  # of the targets' variance, so that rows which coincide can be factorised

N_STEPS = 40
BATCH = 300  # rows: a step costs their cube
LAST_BATCH = 420  # from a start, where less noise is worth more time
_FIRST_STEP, _LAST_STEP = 0.4, 0.02
_MEMORIES = np.array([[0.8], [0.95]])  # Adam's, of the slopes and of their squares: short, as the steps are few
_FLAT = 1e-3  # a slope that is not worth following, and may be only rounding

_USUAL_INVERSE_LENGTHS = 1.5, 0.3  # over all the inputs together
_USUAL_VARIANCES = 0.7, 0.3, 0.05, 0.05
_DEVIATIONS = 1.2, 3.0  # of the priors: of a length or a mix, and of a variance
_SHEAR_PACE = 0.6  # its entries are many, and each one's slope is mostly noise
_CUSP = 1e-3  # the distance within which the rough kernel is rounded off


class Points(NamedTuple):
    """Rows as the process reads them. The targets are standardised, and the weights average 1."""

    values: Floats
    ranks: Floats
    y: Floats
    w: Floats
    units: Array

    def take(self, rows: Array) -> "Points":
        return Points(*(each[rows] for each in self))


def _factors(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return two matrices whose product has the squared distances, as ‖a‖² + ‖b‖² − 2a·b."""
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a))])
    return left, np.vstack([-2 * b.T, np.ones(len(b)), (b * b).sum(axis=1)])


def distances(a: Floats, b: Floats) -> Floats:
    squares = np.matmul(*_factors(a, b))
    return np.asarray(np.sqrt(np.abs(squares, out=squares), out=squares))


def slopes_at(kernel: int, r: Floats, pulls: Floats, places: Floats, others: Floats) -> Floats:
    """Return the slope of Σⱼ cᵢⱼ·correlationᵢⱼ in each place i, where `pulls` is cᵢⱼ·e^(−rᵢⱼ). Both matrices are used
    up."""
    if kernel == SMOOTH:
        pulls *= np.add(r, 1, out=r)
    else:
        pulls /= np.maximum(r, _CUSP, out=r)
    return np.asarray((pulls @ others - pulls.sum(axis=1)[:, None] * places) / (3 if kernel == SMOOTH else 1))


class Process:
    """`theta` has the logarithms of each kernel's inverse lengths, the logits of the mixes, the logarithms of the four
    variances, and the shear."""

    def __init__(self, theta: Floats, d: int) -> None:
        self.theta = theta
        self.lengths = np.exp(theta[: 2 * d]).reshape(2, d)
        self.mixes = expit(theta[2 * d : 3 * d])
        self.variances = np.exp(theta[3 * d : 3 * d + 4])
        self.shear = theta[3 * d + 4 :].reshape(d, d)
        self.maps = self.lengths[:, :, None] * self.shear

    def mixed(self, points: Points) -> Floats:
        return np.asarray(points.values + self.mixes * (points.ranks - points.values))

    def covariances(self, z: Floats, others: Floats) -> Floats:
        """Return those of the two kernels together, between mixed inputs."""
        found = np.zeros((len(z), len(others)))
        step = max(1, 2**15 // len(others))  # so that a block's passes stay within the cache
        decays = np.empty(step * len(others))
        for kernel, shape in zip(KERNELS, _SHAPES, strict=True):
            places, far = _factors(z @ self.maps[kernel], others @ self.maps[kernel])
            for start in range(0, len(z), step):
                arrays = np.ascontiguousarray(places[start : start + step] @ far), decays, found[start : start + step]
                lib.sw_add_covariances(shape, self.variances[kernel], arrays[0].size, *map(pointer, arrays))
        return found

    def places(self, z: Floats) -> Floats:
        """Return places whose distances tell which rows are neighbours. Each kernel counts by its variance."""
        shares = np.sqrt(self.variances[:2] / [3, 1])
        return np.hstack([z @ (shares[kernel] * self.maps[kernel]) for kernel in KERNELS])

    def noises(self, w: Floats) -> Floats:
        """Return each row's variance about the kernels, in which a unit's effect counts as noise."""
        return np.asarray(self.variances[NOISE] / w + self.variances[UNIT] + LEAST_NOISE)

    def slopes(self, points: Points) -> Floats:
        """Return those of the log marginal likelihood in `theta`."""
        z = self.mixed(points)
        places = z @ self.maps
        n, shapes = len(z), [*zip(KERNELS, _SHAPES, strict=True)]
        # These matrices are symmetric, so each is kept only from its diagonal on. To LAPACK that is the lower half.
        apart = [dsyrk(1, own.T, trans=1, lower=1).T for own in places]
        pulls, covariance = np.empty((2, n, n)), np.zeros((n, n))
        for k, shape in shapes:
            lib.sw_add_own_covariances(shape, self.variances[k], n, *map(pointer, (apart[k], pulls[k], covariance)))
        is_alone = len(np.unique(points.units)) == n
        same_unit = (
            np.arange(n) * (n + 1) if is_alone else np.flatnonzero(np.triu(points.units[:, None] == points.units))
        )
        covariance.flat[same_unit] += self.variances[UNIT]
        covariance.flat[:: n + 1] += self.variances[NOISE] / points.w + LEAST_NOISE
        half = dpotri(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False), 1, 1)[0]
        alpha = dsymv(1, half, points.y, lower=1)
        W = dsyr(1, alpha, lower=1, a=np.negative(half, out=half), overwrite_a=1).T

        by_variance = [
            lib.sw_kernel_pulls(shape, _CUSP, n, *map(pointer, (W, apart[k], pulls[k]))) for k, shape in shapes
        ]
        by_variance += [(W.diagonal() / points.w).sum(), 2 * W.take(same_unit).sum() - W.trace()]
        pulled = np.array([dsymm(1, pulls[k].T, np.column_stack([places[k], np.ones(n)]), lower=1) for k in KERNELS])
        by_place = pulled[:, :, :-1] - pulled[:, :, -1:] * places
        by_place *= self.variances[:2, None, None]
        by_input = by_place @ self.maps.transpose(0, 2, 1)
        by_mix = (by_input * (points.ranks - points.values)).sum(axis=(0, 1)) * self.mixes * (1 - self.mixes)
        by_shear = (self.lengths[:, :, None] * (z.T @ by_place)).sum(axis=0)
        np.fill_diagonal(by_shear, 0)
        return np.concatenate([*(by_input * z).sum(axis=1), by_mix, self.variances * by_variance / 2, *by_shear])


def _priors(d: int) -> tuple[Floats, Floats, Floats]:
    """Return each hyperparameter's mean and deviation, and the relative size of its steps."""
    lengths = np.log(np.repeat(_USUAL_INVERSE_LENGTHS, d) / np.sqrt(d))
    means = np.concatenate([lengths, np.zeros(d), np.log(_USUAL_VARIANCES), np.eye(d).ravel()])
    counts = 3 * d, 4, d * d
    return means, np.repeat([*_DEVIATIONS, d**-0.5], counts), np.repeat([1, 1, _SHEAR_PACE * d**-0.5], counts)


def _batch(process: Process, points: Points, seed: int, step: int, size: int) -> Points:
    """Return rows by lot, or at every second step one row's neighbourhood."""
    n = len(points.y)
    if n <= size:
        return points
    if step % 2:
        return points.take(rng.deal(rng.word(seed, step), np.arange(n), [size])[0])
    places = process.places(process.mixed(points))
    farness = ((places - places[int(rng.uniform(seed, step) * n)]) ** 2).sum(axis=1)
    return points.take(np.argsort(farness, kind="stable")[:size])


def learn_process(points: Points, seed: int, start: Process | None = None) -> Process:
    """Return the process after Adam's steps. From a `start` they are half as long."""
    n, d = points.values.shape
    means, deviations, paces = _priors(d)
    process = start or Process(means, d)
    moments = np.zeros((2, len(means)))
    for step in range(1, N_STEPS + 1):
        batch = _batch(process, points, seed, step, LAST_BATCH if start else BATCH)
        slopes = process.slopes(batch) - len(batch.y) / n * (process.theta - means) / deviations**2
        moments += (1 - _MEMORIES) * ([slopes, slopes**2] - moments)
        mean, square = moments / (1 - _MEMORIES**step)
        size = (_FIRST_STEP + (_LAST_STEP - _FIRST_STEP) * step / N_STEPS) / (2 if start else 1)
        process = Process(process.theta + size * paces * mean / (np.sqrt(square) + _FLAT), d)
    return process
