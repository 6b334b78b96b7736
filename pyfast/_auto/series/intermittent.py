"""Intermittent demand. `pyref/auto/series/intermittent.py` is the specification."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.maps import Affine
from ..._trees.outliers import fences
from ..learners.forest import Forest
from ..problem.task import Task
from .backtests import Backtests
from .clock import Clock
from .error_forest import grow_error_forest
from .lags import DECIMALS, Asked, ages_of, without
from .past import LEAST_ZEROS, BaseForecasts
from .pooled import LEAST_CYCLES

LEAST_NOISE = 0.6  # its usual change over a season, over its mean. Closed days are zeros with no noise
SPANS = 4, 12, 36, 108  # steps, beside the whole window
DIVISORS = 1, 8  # of the leaves' size. A rare promotion needs the second, which the out-of-bag means must then show


def are_intermittent(asked: Asked, own: BaseForecasts, clock: Clock) -> Array:
    """Return whether each request's series is often zero, and its seasons do not tell when."""
    found = own.zero_share >= LEAST_ZEROS
    some = np.flatnonzero(found)
    for each in [replace(clock, seasons=clock.seasons[k:]) for k in range(max(1, len(clock.seasons)))]:
        no_ages = np.empty((len(some), 0))
        _, means, changes = asked.past.lagged(asked.requests.take(some), each, no_ages, [clock.window], False)
        has_cycles = asked.past.spans(asked.requests.origins[some]) >= LEAST_CYCLES * (each.seasons or (1,))[0]
        found[some] &= ~(has_cycles & (changes < LEAST_NOISE * means)[:, 0])
    return np.asarray(found)


class Demand(NamedTuple):
    """For each request: the share of steps with any demand, and the mean demand, in each span of the latest steps; and
    the mean in the phase that is asked for. The last span is the whole window."""

    chances: Floats
    means: Floats
    in_phase: Floats

    @classmethod
    def of(cls, asked: Asked, clock: Clock) -> "Demand":
        past, requests = asked.past, asked.requests
        ages = ages_of(requests.horizons, clock)[1]
        spans = [*SPANS, clock.window]
        values, means, _ = past.lagged(requests, clock, ages, spans, cleans=False)
        chances = past.with_values(np.sign(past.values)).lagged(requests, clock, ages[:, :0], spans, False).means
        in_phase = (np.nansum(values, axis=1) + means[:, -1]) / ((~np.isnan(values)).sum(axis=1) + 1)
        return cls(chances, means, in_phase)

    def sizes(self, usual: float) -> Floats:
        """Return the mean of each series' positive values, or the `usual` one if it has had none."""
        has_any = self.chances[:, -1] > 0
        return np.where(has_any, self.means[:, -1] / np.where(has_any, self.chances[:, -1], 1), usual)

    def inputs(self, asked: Asked, own: BaseForecasts, sizes: Floats, hidden: Array) -> Encoded:
        x = without(asked.rows.x, hidden)
        relative = np.column_stack([self.means, self.in_phase]) / sizes[:, None]
        about = np.column_stack([relative, self.chances, own.since_nonzero, np.log(sizes)])
        return Encoded(np.column_stack([x, asked.requests.horizons, about.round(DECIMALS)]), asked.rows.complete)


@dataclass(frozen=True, eq=False)
class Intermittent(Stored):
    """A series' size times a forest of the back-tests' `outcomes` over theirs. It does not see the `hidden`
    features."""

    usual_size: float
    hidden: Array
    outcomes: Forest

    def __post_init__(self) -> None:
        require(type(self.outcomes) is Forest, "a member without trees")

    def forecast(self, asked: Asked, own: BaseForecasts, clock: Clock) -> Affine:
        demand = Demand.of(asked, clock)
        sizes = demand.sizes(self.usual_size)
        return Affine(
            self.outcomes.forecast(demand.inputs(asked, own, sizes, self.hidden)), sizes, np.zeros(len(sizes))
        )


def fit_intermittent(
    task: Task,
    backtests: Backtests,
    asked: Asked,
    own: BaseForecasts,
    clock: Clock,
    hidden: Array,
    has_covariates: bool,
) -> tuple[Intermittent, Affine]:
    """Return the member, and its out-of-bag forecast of each back-test.

    A size that was too small by chance gives large ratios, and E[y/size]·E[size] exceeds E[y]. So a back-test weighs as
    its size over the one that its whole series shows. A leaf's mean is then a ratio of sums.
    """
    demand = Demand.of(asked, clock)
    has_any = demand.chances[:, -1] > 0
    usual = float(demand.sizes(1.0)[has_any].mean()) if has_any.any() else 1.0
    sizes = demand.sizes(usual)
    ratios = backtests.y / sizes
    if ratios.any():
        ratios = np.minimum(ratios, fences(np.sort(ratios[ratios > 0]))[1])
    past, series = asked.past, asked.requests.series[has_any]
    w = backtests.w.copy()
    w[has_any] *= (
        sizes[has_any]
        * np.bincount(past.series, past.values > 0)[series]
        / np.bincount(past.series, past.values)[series]
    )
    inputs = demand.inputs(asked, own, sizes, hidden)
    given = task, "intermittent", backtests, inputs, ratios, True, w, float(np.mean(ratios > 0))
    tried = [grow_error_forest(*given, divisor) for divisor in DIVISORS[: 1 + has_covariates]]
    means = np.array([each.take(slice(None)).mean() for each in tried])
    is_known = ~np.isnan(means).any(axis=0)
    trees = tried[int(((means - ratios)[:, is_known] ** 2 @ w[is_known]).argmin())]
    return Intermittent(usual, hidden, Forest.of(trees)), Affine(trees, sizes, np.zeros(len(sizes)))
