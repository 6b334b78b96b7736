"""Where scores come from: any model, with what it forecast for rows that it had not seen, and what happened there."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base import checks
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .._forecasts import wrappers
from .._forecasts.batches import Gridded, grid_levels
from .._forecasts.distributions import Distributions
from .._forecasts.fit import Fit
from .._forecasts.forecast import Forecast, quantiles_of
from .._forecasts.wrappers import Unwrapped
from .scores import Score
from .thresholds import Ranked

_REMEMBERED = 16  # rankings, each at its own level and side
_GRID = grid_levels(99)  # the quantiles that stand for another library's distribution


def is_ours(estimator: Any) -> bool:
    inner = wrappers.core(estimator)
    return isinstance(getattr(inner, "_fit", None), Fit)


def band_of(model: Unwrapped, levels: Floats) -> Floats:
    """Any model's quantiles, put in order if they cross. A plain regressor is a band of zero width."""
    inner, X, inverse = model
    ascending, place = np.unique(levels, return_inverse=True)
    if wrappers.has_quantiles(inner):
        band = wrappers.predict_quantiles(inner, X, ascending.tolist())
    else:
        points = checks.floats("the estimator's predictions", inner.predict(X))
        band = np.tile(points[:, None] if points.ndim == 1 else points, len(ascending))
    if band.shape[1:] != ascending.shape or not np.isfinite(band).all():
        raise ValueError(f"the estimator must give finite values of shape (rows, {len(ascending)}); got {band.shape}")
    return inverse.of_quantiles(np.sort(band))[:, place]


def forecast_of(model: Unwrapped) -> Forecast:
    if is_ours(model.estimator):
        return model.inverse.of_forecast(model.estimator.predict_distribution(model.X))
    return Forecast(Gridded(band_of(model, _GRID if wrappers.has_quantiles(model.estimator) else np.array([0.5]))))


def unit_masses(units: Array | None, groups: Array) -> Floats | None:
    """Within a group, each unit has a mass of 1, which its rows share."""
    if units is None:
        return None
    _, which, sizes = np.unique(units * (groups.max() + 1) + groups, return_inverse=True, return_counts=True)
    return np.asarray(1 / sizes[which])


@dataclass(frozen=True, eq=False)
class Source(Stored):
    """`forecasts` recomputes the scores at any level. For another library's quantile model it is their X."""

    estimator: Any
    scale: float
    forecasts: Any
    y: Floats
    groups: Array
    masses: Floats | None = None
    _ranked: dict[Score, Ranked] = field(init=False)

    def __post_init__(self) -> None:
        y = frozen(self.y, np.float64)
        groups = frozen(self.groups, np.int64, y.shape)
        require(len(y) and self.scale > 0 and groups.min() >= 0, "no rows, or an unknown scale or group")
        require(self.masses is None or (frozen(self.masses, np.float64, y.shape) > 0).all(), "masses are not positive")
        require(not isinstance(self.forecasts, Distributions) or len(self.forecasts) == len(y), "unequal lengths")
        self._derive(y=y, groups=groups, _ranked={})

    @staticmethod
    def forecasts_of(estimator: Any, X: Any) -> Any:
        model = wrappers.unwrap(estimator, X)
        if wrappers.has_quantiles(estimator) and not is_ours(estimator):
            return copy.deepcopy(model.X)
        return forecast_of(model)._distributions

    def of_estimator(self, estimator: Any) -> "Source":
        """The same scores, for the same model in a later state."""
        moved = replace(self, estimator=estimator)
        moved._ranked.update(self._ranked)
        return moved

    def score(self, method: str, level: float, side: str) -> Score:
        return Score(method, level, side, self.scale)

    def totals(self, n_groups: int) -> Floats:
        """Return each group's number of rows, or of units."""
        return np.bincount(self.groups, self.masses, n_groups).astype(np.float64)

    def _rows(self) -> Unwrapped:
        return Unwrapped(wrappers.core(self.estimator), self.forecasts, wrappers.inverse_of(self.estimator))

    def distributions(self) -> Distributions:
        if isinstance(self.forecasts, Distributions):
            return self.forecasts
        return forecast_of(self._rows())._distributions

    def band(self, score: Score) -> Floats:
        if isinstance(self.forecasts, Distributions):
            return quantiles_of(self.forecasts, score.band_levels())
        return band_of(self._rows(), score.band_levels())

    def ranked(self, score: Score, n_groups: int) -> Ranked:
        if (found := self._ranked.get(score)) is None:
            if score.method == "distributional":
                scores = score.tail_scores(self.forecasts, self.y)
            else:
                band = self.band(score)
                scores = score.band_scores(band, checks.vector("y", self.y, len(band)))
            if len(self._ranked) >= _REMEMBERED:
                self._ranked.clear()
            found = self._ranked[score] = Ranked.of(scores, self.groups, n_groups, self.masses)
        return found

    def own_intervals(self, score: Score, n_groups: int) -> Floats:
        """The intervals of these rows themselves, by this model's scores alone."""
        ranked = self.ranked(score, n_groups)
        widest = ranked.scores[np.minimum(ranked.starts[:-1], len(self.y) - 1)]
        thresholds = np.minimum(ranked.thresholds(score.level), widest)[self.groups]
        if score.method == "distributional":
            return score.tail_intervals(self.forecasts, thresholds)
        return score.band_intervals(self.band(score), thresholds)
