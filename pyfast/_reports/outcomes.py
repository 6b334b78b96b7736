"""What a model forecast of each row, beside what happened."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.native import Array, Floats
from .._conformal.sources import forecast_of, is_ours
from .._estimators.conformal import ConformalRegressor
from .._estimators.joint import JointForestRegressor
from .._forecasts import wrappers
from .._forecasts.forecast import Forecast
from .._input.frames import take_rows

ROWS_AT_ONCE = 20_000  # which bounds the memory of their forecasts
PIT_LEVELS = np.arange(1, 40) / 40  # as fine as a picture shows


class Outcomes(NamedTuple):
    """`pit` is where each outcome fell in its forecast, from 0 to 1. `low` and `high` are the ends of its interval."""

    y: Floats
    mean: Floats
    median: Floats
    low: Floats
    high: Floats
    crps: Floats
    pit: Floats

    @classmethod
    def joined(cls, parts: list["Outcomes"]) -> "Outcomes":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def is_covered(self) -> Array:
        return (self.low <= self.y) & (self.y <= self.high)


def _forecast(unwrapped: wrappers.Unwrapped) -> Forecast:
    """A calibration around another library's model has its own distributions."""
    inner, transformed, inverse = unwrapped
    if isinstance(inner, JointForestRegressor):
        raise TypeError("a report is of one target, and a JointForestRegressor forecasts several")
    if not isinstance(inner, ConformalRegressor):
        return forecast_of(unwrapped)
    return inverse.of_forecast(inner.predict_distribution(transformed, calibrated=not is_ours(inner.estimator_)))


def _blocks(model: Any, X: Any, n: int) -> Iterator[tuple[Array, wrappers.Unwrapped]]:
    for start in range(0, n, ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, n))
        yield rows, wrappers.unwrap(model, take_rows(X, rows))


def losses_of(model: Any, X: Any, y: Floats) -> Floats:
    """Return its CRPS on each row."""
    return np.concatenate([_forecast(unwrapped).crps(y[rows]) for rows, unwrapped in _blocks(model, X, len(y))])


def places_among(quantiles: Floats, y: Floats) -> Floats:
    """Of each outcome among its quantiles, from 0 to 1. One that equals some is drawn among them."""
    below = (quantiles < y[:, None]).sum(axis=1)
    equal = (quantiles == y[:, None]).sum(axis=1)
    return np.asarray((below + np.random.default_rng(0).random(len(y)) * (equal + 1)) / (quantiles.shape[1] + 1))


def judge(model: Any, X: Any, y: Floats, level: float, groups: Any = None) -> Outcomes:
    parts = []
    for rows, unwrapped in _blocks(model, X, len(y)):
        forecast = _forecast(unwrapped)
        if isinstance(inner := unwrapped.estimator, ConformalRegressor):
            own_groups = None if groups is None else take_rows(groups, rows)
            intervals = unwrapped.inverse.of_quantiles(inner.predict_interval(unwrapped.X, level, own_groups))
        else:
            intervals = forecast.interval(level)
        quantiles = forecast.ppf(PIT_LEVELS)
        median = quantiles[:, len(PIT_LEVELS) // 2]
        low, high = intervals.T
        own = y[rows]
        parts.append(
            Outcomes(own, forecast.mean(), median, low, high, forecast.crps(own), places_among(quantiles, own))
        )
    return Outcomes.joined(parts)
