"""Learning how fast a region's held-out risk falls as it gets more leaves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base import rng
from .._base.native import Array, Floats
from .._base.stored import Stored
from .._base.workers import Workers
from .._data.table import Table, Targets
from .._trees.filled import Tree
from .._trees.grow import Options, Sample, grow_alone
from .held_out import held_out_losses, ladder

GOOD = "good"
POOR = "poor"
FLAT = "flat"
TOO_FEW = "too few rows"

_FOLDS = 3  # each grows a whole tree for each region
_CURVE_POINTS = 24  # sizes of tree at which the risk is measured: plenty for three parameters
# From 1/16 to 8, nearest to 1 first: that one wins when a short curve fits many equally well.
_EXPONENTS = 2 ** (np.array(sorted(range(-128, 97), key=abs)) / 32)


@dataclass(frozen=True, eq=False)
class Rates(Stored):
    """Per region, the fit of ``noise + difficulty * leaves ** -exponent`` to its held-out risk."""

    probability: Floats
    difficulty: Floats
    exponent: Floats
    noise: Floats
    r_squared: Floats
    quality: tuple[str, ...]


class Curve(NamedTuple):
    """The held-out risk at some numbers of leaves, and the standard error of its fall from one leaf."""

    leaves: Array
    risk: Floats
    error: Floats


class Rate(NamedTuple):
    difficulty: float
    exponent: float
    noise: float
    r_squared: float
    quality: str


def held_out_curve(table: Table, y: Floats, w: Floats | None, options: Options, seed: int, workers: Workers) -> Curve:
    """By cross-validation of best-first trees, on rows in ascending order of y."""
    n = len(y)
    folds = rng.deal(seed, np.arange(n), [n // _FOLDS] * (_FOLDS - 1))
    targets = Targets(y, w, np.arange(n, dtype=np.uint32))
    trees = []
    for held in folds:
        kept = np.ones(n, bool)
        kept[held] = False
        grown = grow_alone(table, Sample.of(np.flatnonzero(kept), y, w), options, 0, workers)
        trees.append(Tree(grown.partition, targets, grown.leaf_of, kept.view(np.uint8), kept))
    leaves = ladder(max(tree.partition.n_leaves for tree in trees), _CURVE_POINTS)
    losses = np.empty((len(leaves), n))
    for tree, held in zip(trees, folds, strict=True):
        owners = (tree.partition.owners(tree.partition.first_splits(k - 1)) for k in leaves)
        losses[:, held] = list(held_out_losses(tree, owners, tree.leaf_of[held], y[held], options.loss))
    risk = np.average(losses, axis=1, weights=w)
    size = risk[0] or 1.0
    falls = (losses[0] - losses - (risk[0] - risk)[:, None]) / size
    return Curve(leaves, risk, size * np.sqrt(np.average(falls**2, axis=1, weights=w) / targets.weight))


def fit_rate(curve: Curve) -> Rate:
    """Least squares in relative error, up to twice the best number of leaves: beyond it the curve shows overfitting."""
    best = int(curve.risk.argmin())
    if curve.risk[0] - curve.risk[best] <= 2 * curve.error[best]:
        return Rate(0.0, 1.0, float(curve.risk[0]), 0.0, FLAT)
    used = curve.leaves <= 2 * curve.leaves[best]
    risk = curve.risk[used] / curve.risk[0]
    weight = np.maximum(risk, 1e-6) ** -2
    weight /= weight.sum()
    shapes = curve.leaves[used] ** -_EXPONENTS[:, None]
    centred = shapes - (shapes @ weight)[:, None]
    deviation = risk - risk @ weight
    slope = np.maximum(centred @ (weight * deviation) / (centred**2 @ weight), 0)
    noise = risk @ weight - slope * (shapes @ weight)
    slope = np.where(noise < 0, shapes @ (weight * risk) / (shapes**2 @ weight), slope)
    noise = np.maximum(noise, 0)
    misfit = (noise[:, None] + slope[:, None] * shapes - risk) ** 2 @ weight / (deviation**2 @ weight)
    at = int((misfit <= misfit.min() + 1e-9).argmax())
    quality = GOOD if used.sum() >= 5 and misfit[at] <= 0.1 else POOR
    return Rate(slope[at] * curve.risk[0], _EXPONENTS[at], noise[at] * curve.risk[0], 1 - misfit[at], quality)


def learn_rate(table: Table, y: Floats, w: Floats | None, options: Options, seed: int, workers: Workers) -> Rate:
    if len(y) < 2 * _FOLDS * options.min_samples_leaf:
        return Rate(0.0, 1.0, 0.0, 0.0, TOO_FEW)
    return fit_rate(held_out_curve(table, y, w, options, seed, workers))


def gather(weights: Floats, rates: list[Rate]) -> Rates:
    """A region where leaves gain nothing gets a difficulty too small to compete with one where they do."""
    difficulty, exponent, noise, r_squared = np.array([rate[:4] for rate in rates]).T.copy()
    least = 1e-15 * (difficulty.max() or noise.max() or 1.0)
    quality = tuple(rate.quality for rate in rates)
    return Rates(weights / weights.sum(), np.maximum(difficulty, least), exponent, noise, r_squared, quality)
