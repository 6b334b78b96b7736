"""What is learned across the series, and its forecast from the state of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.batches import Interleaved
from ..._forecasts.blends import Average
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.maps import Affine
from ..._forecasts.tails import Widened
from ..adjust.support import Support
from . import autoregression
from .clock import Clock
from .combination import NORMAL, Combination
from .inputs import CovariateResidual, Inputs
from .intermittent import Intermittent, are_intermittent
from .lags import Asked, lagged_forecasts, without
from .noise import Noise
from .past import BaseForecasts, Requests
from .pooled import PooledSeasons
from .state import State
from .weights import at_horizons


def own_forecasts(
    asked: Asked, clock: Clock, pooled: PooledSeasons | None, lasts: Array
) -> tuple[BaseForecasts, Floats]:
    """Return the base forecasts of the series' own values; and how far each rests on the pooled seasons, by its length
    up to the observation in `lasts`."""
    own = asked.past.base_forecasts(asked.requests, clock)
    youth = np.zeros(len(lasts)) if pooled is None else pooled.youth(asked.past.spans(lasts))
    if pooled is not None and len(young := np.flatnonzero(youth)):
        youth[young] *= pooled.fits(asked.past, asked.requests.take(young), clock)
        for plain, other in zip(own, pooled.base_forecasts(asked.past, asked.requests.take(young), clock), strict=True):
            plain[young] += ((other - plain[young]).T * youth[young]).T
    return own, youth


@dataclass(frozen=True, eq=False)
class GlobalModel(Stored):
    """The first of the `members` combines forecasts of the series' own values, and any second one those of the
    covariate model's residuals. `weights` has each one's share at each of the `knots`, which are horizons.
    `tested_distance` is how far apart they came in any back-test, in the first one's scale. An `intermittent` member
    forecasts the series of its kind by itself."""

    time_feature: int
    clock: Clock
    noise: Noise
    knots: Floats
    members: tuple[Combination, ...]
    weights: Floats
    tested_distance: float
    pooled: PooledSeasons | None = None
    intermittent: Intermittent | None = None

    def __post_init__(self) -> None:
        require(all(type(member) is Combination for member in self.members), "unknown members")
        require(self.weights.shape == (len(self.knots), len(self.members)), "weights of other members")

    @property
    def lagged_covariates(self) -> tuple[int, ...]:
        model = self.members[-1].autoregression
        return () if model is None else model.lagging.covariates

    def blended(self, parts: Sequence[Distributions], horizons: Array) -> Distributions:
        """Return the average of the members' quantile functions, by their weights at these horizons."""
        if len(self.members) == 1:
            return parts[0]
        return Average(tuple(parts), at_horizons(self.knots, horizons, self.weights))

    def _member_forecast(
        self, member: Combination, state: State, asked: Asked, own: BaseForecasts, youth: Floats, support: Support
    ) -> Affine:
        residual = None
        if (covariates := member.covariate_model) is not None and state.scales is not None:
            explained = covariates.forecast(covariates.predict_each(asked.rows), state.scales, asked.requests.series)
            of_residuals = state.residuals.base_forecasts(asked.requests, self.clock)
            residual = CovariateResidual(of_residuals, explained, without(asked.rows.x, [self.time_feature]))
            if member.autoregression is not None:
                asked = asked._replace(
                    explained=lagged_forecasts(state.explained, asked.requests, explained.offsets, self.clock)
                )
        horizons = np.maximum(asked.requests.horizons, 1)  # no back-test was nearer
        inputs = Inputs.of(self.noise, support, own, horizons, self.knots[-1], residual)
        if member.autoregression is not None:
            more = member.autoregression.forecasts(asked, self.clock, self.knots)
            inputs = inputs.with_forecasts(autoregression.NAMES, more, youth, support)
        found = member.location_and_scale(inputs, self.knots)
        return found.forecast(member.errors.forecast(found.features), member.deviation_size * inputs.deviations)

    def _blend(self, parts: list[Affine], horizons: Array, fallback_weights: Floats) -> Distributions:
        """The first member is the fallback, for a row or a series that the covariate model does not know. If the second
        takes a row further from it than it took any back-test, the rest is untested, and joins the row's spread."""
        first, last = parts[0], parts[-1]
        if first is last:
            return first
        weights = at_horizons(self.knots, np.maximum(horizons, 1), self.weights) * (1 - fallback_weights[:, None])
        weights[:, 0] += fallback_weights
        blend = Average(tuple(parts), weights)
        untested = weights[:, -1] * np.maximum(np.abs(last.shift - first.shift) - self.tested_distance * first.scale, 0)
        return Interleaved.of(
            untested > 0, [blend.take, lambda some: Widened(blend.take(some), untested[some], NORMAL)]
        )

    def forecast(
        self, state: State, requests: Requests, rows: Encoded, fallback_weights: Floats, support: Support
    ) -> tuple[Distributions, Floats, BaseForecasts]:
        """Return the forecasts before any adjustment, their scales, and the base forecasts behind them."""
        asked = Asked(requests, rows, state.past, state.covariates)
        own, youth = own_forecasts(asked, self.clock, self.pooled, requests.origins)
        fallback_weights = np.where(state.was_fitted[requests.series], fallback_weights, 1)
        scales = np.zeros(len(youth))

        def combined(some: Index) -> Distributions:
            given = state, asked.take(some), own.take(some), youth[some], support
            parts = [self._member_forecast(member, *given) for member in self.members]
            scales[some] = parts[0].scale
            return self._blend(parts, requests.horizons[some], fallback_weights[some])

        if (member := self.intermittent) is None or support.low < 0:
            return combined(slice(None)), scales, own

        def sparse(some: Index) -> Distributions:
            found = member.forecast(asked.take(some), own.take(some), self.clock)
            scales[some] = found.scale
            return found

        return Interleaved.of(are_intermittent(asked, own, self.clock), [combined, sparse]), scales, own
