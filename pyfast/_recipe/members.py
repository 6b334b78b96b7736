"""The members of the automatic forest. Each forecasts whole distributions, of new rows and out of bag."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._data.holdout import WholeUnits
from .._data.schema import Encoded
from .._data.table import Table, Targets
from .._forecasts.distributions import Distributions, Index
from .._forecasts.maps import Affine
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble
from .._trees.forest import draw_and_grow, grow_trees, shares
from .._trees.grow import Options
from .._trees.wild import tamed
from .problem import CRPS, LEFT_OUT_CRPS, Problem
from .scale import Scale
from .stack import Stack

_SMOOTH_LEAF = 10  # rows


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
    """The stack, plus its scale times a forest of the scaled residuals, which sees the features and nothing else.

    Residuals are multiplied by `spread`; for a new row also by `sharpening`, since its centre is better than a
    held-out one.
    """

    stack: Stack
    held_out: Floats
    residuals: Forest
    sharpening: float
    spread: float = 1.0
    scale: Scale = field(default_factory=Scale)

    def forecast(self, encoded: Encoded) -> Distributions:
        centre = self.stack.predict(encoded)
        return Affine(self.residuals.forecast(encoded), self.spread * self.sharpening * self.scale.at(centre), centre)

    def out_of_bag(self, rows: Index) -> Distributions:
        centre = self.held_out[rows]
        return Affine(self.residuals.out_of_bag(rows), self.spread * self.scale.at(centre), centre)


class GrownForest(NamedTuple):
    forest: Forest
    importances: Floats


def fine_options(problem: Problem) -> Options:
    return Options(CRPS, max_features=problem.d, min_samples_leaf=problem.leaf(1), splitter="random")


def sharp_options(problem: Problem) -> Options:
    return replace(fine_options(problem), splitter="best")


def smooth_options(problem: Problem) -> Options:
    leaf = max(problem.leaf(_SMOOTH_LEAF, least=2), problem.rows_worth(_SMOOTH_LEAF))
    return Options(LEFT_OUT_CRPS, max_features=math.ceil(problem.d / 2), min_samples_leaf=leaf)


def grow_forest(
    problem: Problem, targets: Targets, name: str, options: Options, share: float, n_trees: int
) -> GrownForest:
    count = problem.n_trees(n_trees)
    problem.workers.stage(f"Growing {name}", count, "tree")
    job = problem.job(name, options, share)
    task = draw_and_grow if (np.diff(problem.y) >= 0).all() else partial(draw_and_grow, own_y=problem.y)
    trees, importances = zip(*grow_trees(job, targets, range(count), problem.workers, task), strict=True)
    return GrownForest(Forest(Ensemble(trees)), shares(np.sum(importances, axis=0)))


def of_residuals(problem: Problem, targets: Targets, centre: Floats, scale: Scale) -> tuple[Problem, Targets]:
    """The problem of what remains around a centre, with the same features. Its rows are in the residuals' order."""
    n = problem.n
    residuals = (targets.y - centre[:n]) / scale.at(centre[:n])
    order = np.append(np.argsort(residuals, kind="stable"), np.arange(n, len(centre)))
    remaining = Targets(residuals[order[:n]], None if targets.w is None else targets.w[order[:n]], targets.rows[order])
    table = Table(problem.table.x.take(order, axis=1), problem.table.n_labels, problem.table.complete)
    holdout = problem.holdout
    if isinstance(holdout, WholeUnits):
        holdout = WholeUnits.of(holdout.unit_of[order], n)
    changed = replace(
        problem, table=table.presorted(problem.workers), y=tamed(remaining.y), w=remaining.w, holdout=holdout
    )
    return changed, remaining
