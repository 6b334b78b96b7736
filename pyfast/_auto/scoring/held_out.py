"""The held-out record: forecasts that were made without their outcomes, beside those outcomes.

Weights, adjustments, totals and conformal calibration learn from this alone, whichever model made it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._base.workers import Workers
from ..._forecasts.coverage import Coverage
from ..._forecasts.distributions import Atoms, Distributions, Index
from ..._forecasts.maps import OfOne
from ..._trees.losses import pinball_losses
from ..problem.task import Task
from .weights import pruned_selection

LEVELS = np.arange(1, 20)[None] / 20
"""Their mean pinball loss is near half the CRPS, and the outer two are the ends of a 90% interval."""

FAR_CHANCES = np.array([0.05, 0.04, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001])
FAR_LEVELS = np.concatenate([FAR_CHANCES[::-1], [0.5], 1 - FAR_CHANCES])[None]
"""Those that the tails are learned from."""

LOSS_WORDS = "The loss is the mean pinball loss at 19 levels."

_ALL_LEVELS = np.union1d(LEVELS, FAR_LEVELS)
_LEAST_PERIODS = 3


def periods_of(steps: Array, horizon: int, least: int) -> Array:
    """Return each step's period of time, numbered from 0. Each is one horizon long, since errors within one tend to be
    alike; or shorter, to make at least about so many."""
    length = max(1, min(horizon, (np.ptp(steps) + 1) // least))
    return np.unique((steps.max() - steps) // length, return_inverse=True)[1]


def mean_pinball(quantiles: Floats, y: Floats, w: Floats | None) -> float:
    return float(np.average(pinball_losses(y, quantiles, LEVELS).mean(axis=1), weights=w))


@dataclass(frozen=True, eq=False)
class Tabulated(OfOne):
    """The base, with its quantiles at LEVELS and FAR_LEVELS read once, since every step of a fit asks for those."""

    quantiles: Floats

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), quantiles=self.quantiles[index])

    def ppf(self, levels: Floats) -> Floats:
        if len(levels) == 1 and np.isin(levels, _ALL_LEVELS).all():
            return np.asarray(self.quantiles.take(_ALL_LEVELS.searchsorted(levels[0]), axis=1))
        return self.base.ppf(levels)

    def mean(self) -> Floats:
        return self.base.mean()

    def atoms(self) -> Atoms:
        return self.base.atoms()


@dataclass(frozen=True, eq=False)
class HeldOut(Stored):
    """For each forecast: its outcome `y`, the same with any outlier clipped, its weight, its unit, and its row of the
    training table. A unit's errors are alike.

    A back-test also has its origin and its horizon, in steps, the scale in which its error is measured, and a row of
    `strata`. A `guide` is a second forecast of the same rows, which keeps the target's point masses.
    """

    forecasts: Distributions
    y: Floats
    winsorised: Floats
    w: Floats
    units: Array
    rows: Array
    origins: Array | None = None
    horizons: Array | None = None
    scales: Floats | None = None
    guide: Distributions | None = None
    strata: Floats | None = None

    def __post_init__(self) -> None:
        require(len({len(each) for each in self._fields().values() if each is not None}) == 1, "an uneven record")

    @classmethod
    def of(cls, task: Task, forecasts: Distributions, winsorised: Floats | None = None) -> "HeldOut":
        """Return the record of one forecast for each of a task's rows."""
        clipped = task.y if winsorised is None else winsorised
        return cls(forecasts, task.y.copy(), clipped.copy(), task.w / task.w.max(), task.units, np.arange(len(task.y)))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: Index) -> "HeldOut":
        """Return some of the forecasts. Their units are numbered from 0, with none left out."""
        taken: dict[str, Any] = {
            name: value.take(index) if isinstance(value, Distributions) else value[index]
            for name, value in self._fields().items()
            if value is not None
        }
        taken["units"] = np.unique(self.units[index], return_inverse=True)[1]
        return HeldOut(**taken)

    @property
    def steps_ahead(self) -> Array:
        """The horizons, which are 0 for a table without a time."""
        return np.zeros(len(self), np.int64) if self.horizons is None else self.horizons

    @property
    def periods(self) -> Array:
        """The period of time of each back-test's outcome. There are a few at least, however long the horizon."""
        steps = cast(Array, self.origins) + self.steps_ahead
        return periods_of(steps, int(self.steps_ahead.max()), _LEAST_PERIODS)

    def tabulated(self) -> "HeldOut":
        return replace(self, forecasts=Tabulated(self.forecasts, self.forecasts.ppf(_ALL_LEVELS[None])))

    @cached_property
    def quantiles(self) -> Floats:
        return self.forecasts.ppf(LEVELS)

    @cached_property
    def loss(self) -> float:
        """The mean pinball loss, in the target's own units, or NaN with no row."""
        return mean_pinball(self.quantiles, self.winsorised, self.w) if len(self) else np.nan

    def coverage(self, ends: Floats) -> Coverage:
        return Coverage.of(ends, self.winsorised, self.w, self.units)


def scored_on(rows: Array, members: Mapping[str, HeldOut], workers: Workers) -> dict[str, HeldOut]:
    """Return each member's record of these rows, with its quantiles read."""
    return dict(zip(members, workers.map(lambda own: own.take(rows).tabulated(), [*members.values()]), strict=True))


def on_common_rows(members: Mapping[str, HeldOut]) -> dict[str, HeldOut]:
    """Return the records of only the rows that every member has a forecast of. A tiny table may have none."""
    is_known = ~np.isnan([own.quantiles[:, 0] for own in members.values()]).any(axis=0)
    rows = np.flatnonzero(is_known)
    return {name: own if is_known.all() else own.take(rows) for name, own in members.items()}


def blend_weights(members: Sequence[HeldOut], rows: Index = slice(None), w: Floats | None = None) -> Floats:
    """Return the weights on the members' quantiles that have the least pinball loss on some rows, by default with their
    own weights. Errors are measured in the first member's scales. With no row, the first has all the weight."""
    first = members[0]
    if not len(first):
        return np.asarray(np.eye(len(members))[0])
    errors = first.winsorised[rows, None] - np.array([own.quantiles[rows] for own in members])
    if first.scales is not None:
        errors /= first.scales[rows, None]
    row_weights = first.w[rows] if w is None else w
    of_all = np.outer(row_weights, LEVELS).ravel()
    of_negative = row_weights.repeat(LEVELS.size)
    return pruned_selection(
        errors.reshape(len(members), -1), lambda each: each @ of_all - np.minimum(each, 0) @ of_negative
    )
