"""The members of the automatic forest. Each forecasts whole distributions, of new rows and out of bag."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._data.holdout import WholeUnits
from .._data.schema import Encoded
from .._data.table import Table, Targets
from .._forecasts.batches import Gridded, grid_levels
from .._forecasts.distributions import Distributions, Index
from .._forecasts.maps import Affine
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble
from .._trees.forest import grow_trees, shares
from .._trees.grow import Options
from .._trees.wild import tamed
from .problem import LEFT_OUT_CRPS, Problem
from .stack import Stack

_ISOTONIC_LEVELS = 200
_MOST_BINS, _ROWS_PER_BIN = 40, 60


class Member(Stored, ABC):
    @abstractmethod
    def forecast(self, encoded: Encoded) -> Distributions: ...

    @abstractmethod
    def out_of_bag(self, rows: Index) -> Distributions:
        """Of training rows, by their place in the user's table."""


@dataclass(frozen=True, eq=False)
class Forest(Member):
    """Leaves are pooled, so that small ones do not cancel uneven weights."""

    ensemble: Ensemble

    def __post_init__(self) -> None:
        require(type(self.ensemble) is Ensemble, "a member without trees")

    def _mixture(self, leaves: Array) -> Mixture:
        return Mixture(self.ensemble, leaves, pooled=self.ensemble.targets.w is not None)

    def forecast(self, encoded: Encoded) -> Mixture:
        return self._mixture(self.ensemble.apply(encoded))

    def out_of_bag(self, rows: Index) -> Mixture:
        return self._mixture(self.ensemble.out_of_bag(rows))


@dataclass(frozen=True, eq=False)
class Centred(Member):
    """The stack, plus a forest of its residuals whose last two features are the stack and its disagreement.

    Residuals are multiplied by `spread`; for a new row also by `sharpening`, since its centre is better than a
    held-out one.
    """

    stack: Stack
    held_out: Floats
    residuals: Forest
    sharpening: float
    spread: float = 1.0

    def forecast(self, encoded: Encoded) -> Distributions:
        centre, disagreement = self.stack.predict(encoded)
        residuals = self.residuals.forecast(encoded.with_columns([centre, disagreement]))
        return Affine(residuals, np.full(len(centre), self.spread * self.sharpening), centre)

    def out_of_bag(self, rows: Index) -> Distributions:
        centre = self.held_out[rows]
        return Affine(self.residuals.out_of_bag(rows), np.full(len(centre), self.spread), centre)


@dataclass(frozen=True, eq=False)
class Isotonic(Member):
    """The target's quantiles as non-decreasing functions of the stack: linear between `knots`, and flat beyond."""

    stack: Stack
    held_out: Floats
    knots: Floats
    quantiles: Floats

    def __post_init__(self) -> None:
        require(self.quantiles.ndim == 2 and len(self.quantiles) == len(self.knots) > 0, "quantiles of other knots")

    def _at(self, centre: Floats) -> Distributions:
        place = np.interp(centre, self.knots, np.arange(len(self.knots)))
        below = place.astype(np.intp)
        low, high = self.quantiles[below], self.quantiles[np.minimum(below + 1, len(self.knots) - 1)]
        between = np.minimum(low + (place - below)[:, None] * (high - low), high)
        return Gridded(np.maximum.accumulate(between, axis=1))

    def forecast(self, encoded: Encoded) -> Distributions:
        return self._at(self.stack.predict(encoded)[0])

    def out_of_bag(self, rows: Index) -> Distributions:
        return self._at(self.held_out[rows])


class GrownForest(NamedTuple):
    forest: Forest
    importances: Floats


def smooth_options(problem: Problem) -> Options:
    return Options(LEFT_OUT_CRPS, max_features=math.ceil(problem.d / 2), min_samples_leaf=problem.leaf(10, least=2))


def grow_forest(
    problem: Problem, targets: Targets, name: str, options: Options, share: float, n_trees: int
) -> GrownForest:
    count = problem.n_trees(n_trees)
    problem.workers.stage(f"Growing {name}", count, "tree")
    trees, importances = zip(
        *grow_trees(problem.job(name, options, share), targets, range(count), problem.workers), strict=True
    )
    return GrownForest(Forest(Ensemble(trees)), shares(np.sum(importances, axis=0)))


def of_residuals(problem: Problem, targets: Targets, centre: Floats, more: list[Floats]) -> tuple[Problem, Targets]:
    """The problem of what remains around a centre, with more features. Its rows are in the order of the residuals."""
    n, residuals = problem.n, targets.y - centre[: problem.n]
    order = np.append(np.argsort(residuals, kind="stable"), np.arange(n, len(centre)))
    remaining = Targets(residuals[order[:n]], None if targets.w is None else targets.w[order[:n]], targets.rows[order])
    x = np.empty((problem.d + len(more), len(order)))
    for feature, column in enumerate([*problem.table.x, *more]):
        np.take(column, order, out=x[feature], mode="clip")
    table = Table(x, np.append(problem.table.n_labels, np.zeros(len(more), np.uint32)), problem.table.complete)
    holdout = problem.holdout
    if isinstance(holdout, WholeUnits):
        holdout = WholeUnits.of(holdout.unit_of[order], n)
    changed = replace(
        problem, table=table.presorted(problem.workers), y=tamed(remaining.y), w=remaining.w, holdout=holdout
    )
    return changed, remaining


def isotonic(stack: Stack, targets: Targets, centre: Floats, in_users_order: Floats) -> Isotonic:
    """Bin the rows by their held-out centre, take each bin's quantiles, and make each level rise with the bins."""
    n, levels = len(targets.y), grid_levels(_ISOTONIC_LEVELS)
    w, ascending = np.ones(n) if targets.w is None else targets.w, np.sort(centre[:n])
    n_bins = max(1, min(_MOST_BINS, n // _ROWS_PER_BIN))
    bin_ends = ascending[np.arange(1, n_bins) * n // n_bins - 1]
    bin_of = np.unique(bin_ends.searchsorted(centre[:n]), return_inverse=True)[1]
    bins = [np.flatnonzero(bin_of == k) for k in range(bin_of.max() + 1)]  # each in order of y
    found = [targets.y[rows[np.cumsum(w[rows])[:-1].searchsorted(levels * w[rows].sum())]] for rows in bins]
    weights = np.bincount(bin_of, w)
    rising = np.column_stack([isotonic_regression(level, weights=weights).x for level in np.transpose(found)])
    return Isotonic(stack, in_users_order, np.array([np.median(centre[rows]) for rows in bins]), rising)
