"""What a forecast combination is told of some requests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..adjust.support import Support
from .covariates import CovariateForecast
from .lags import DECIMALS
from .noise import Noise, own_errors
from .past import BASE_FORECASTS, BaseForecasts

LARGEST_RATIO = 1000  # of two sizes, one of which may be zero
N_TRAITS = 4
_LARGEST_TRAIT = 3  # a logarithm, beyond which no power of a trait was tested
_STAND_IN = BASE_FORECASTS.index("Theta, multiplicative")


class CovariateResidual(NamedTuple):
    """The base forecasts of what remains after the covariate model, the way back, and the features of the rows that are
    asked for."""

    base_forecasts: BaseForecasts
    explained: CovariateForecast
    columns: Floats


def _logarithms(ratios: Sequence[Floats]) -> Floats:
    return np.log(np.clip(np.column_stack(ratios), np.exp(-_LARGEST_TRAIT), np.exp(_LARGEST_TRAIT)))


class Inputs(NamedTuple):
    """The named point forecasts in the target's own terms, the scale of their errors, the features of each series at
    its origin, the horizons, and the features of the rows themselves. The `levels` and `traits` are for the scale.
    Errors are measured in `yardsticks`, which have no season, when the forecasts are weighed. The `growth` is that of
    the scale with the horizon. `deviations` are those of a phase that differs from cycle to cycle, or was never
    seen."""

    names: tuple[str, ...]
    forecasts: Floats
    scales: Floats
    series_features: Floats
    horizons: Array
    columns: Floats
    levels: Floats
    traits: Floats
    yardsticks: Floats
    growth: Floats
    deviations: Floats

    @classmethod
    def of(
        cls,
        noise: Noise,
        support: Support,
        own: BaseForecasts,
        horizons: Array,
        longest: float,
        residual: CovariateResidual | None = None,
    ) -> "Inputs":
        """The scale always rests on the series' own values. A model's residuals are too small on the rows that it was
        fitted to, which at the end are all of them."""
        error = noise.one_step(own)
        series_features = [own.zero_share, own.since_nonzero, error / np.maximum(own.level, error / LARGEST_RATIO)]
        series_features += [own.error / error, own.short_change / error, own.long_change / error]
        followed = own
        forecasts = own.values
        columns = [horizons, own.season.round(DECIMALS)]
        if residual is not None:
            followed, (offsets, lengths), features = residual
            forecasts = offsets[:, None] + lengths[:, None] * followed.values
            columns = [features, *columns, (offsets / np.maximum(own.level, error)).round(DECIMALS)]
        series_features += [followed.alpha, followed.strength]
        growth = noise.growth(own, horizons, longest)
        scales = noise.scale(own) * growth
        forecasts = np.clip(forecasts, support.low, support.high)
        unexplained, deviations = np.ones(len(error)), own.seasonal_deviation
        if residual is not None:
            deviations = followed.seasonal_deviation * lengths
            unexplained = np.where((of_residuals := own_errors(followed)) > 0, of_residuals * lengths / error, 1)
        levels = np.maximum(own.level, error) if support.low >= 0 else np.zeros(len(error))
        yardsticks = np.hypot(error, own.scatter) * growth
        about = (
            np.column_stack(series_features),
            horizons,
            np.column_stack(columns),
            levels,
            _logarithms([own.season, unexplained]),
            yardsticks,
            growth,
        )
        return cls(BASE_FORECASTS, forecasts, scales, *about, deviations)

    def with_forecasts(self, names: Sequence[str], more: Floats, youth: Floats, support: Support) -> "Inputs":
        """Return them with further forecasts. As far as a series is young, a classical one stands in for those."""
        more = np.clip(more + youth[:, None] * (self.forecasts[:, [_STAND_IN]] - more), support.low, support.high)
        return self._replace(names=(*self.names, *names), forecasts=np.hstack([self.forecasts, more]))

    def named(self, names: Sequence[str]) -> "Inputs":
        """Return them with only these forecasts, in this order."""
        return self._replace(names=tuple(names), forecasts=self.forecasts.take([*map(self.names.index, names)], axis=1))

    def traits_at(self, centres: Floats, scales: Floats) -> Floats:
        """Return the logarithms of what the scale may follow. They are the seasonal factor, the share of the recent
        error that the covariates leave, the forecast over its series' level, and what disagreement has added."""
        has_level = self.levels > 0
        heights = np.where(has_level, centres / np.where(has_level, self.levels, 1), 1)
        return np.hstack([self.traits, _logarithms([heights, scales / self.scales])])
