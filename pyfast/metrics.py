"""Scores of forecasts, with the truth first. Each is a mean over rows; lower is better, except for coverage."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks, _groups, _wrappers
from ._forecast import Forecast
from ._native import Floats

__all__ = [
    "coverage",
    "coverage_by_group",
    "crps",
    "crps_scorer",
    "interval_score",
    "make_interval_scorer",
    "make_pinball_scorer",
    "mean_width",
    "pinball_loss",
    "weighted_interval_score",
]


def _average(values: Any, sample_weight: Any) -> float:
    if not len(values):
        raise ValueError("there are no rows to score")
    w = _checks.weights(sample_weight, len(values))
    return float(values.mean() if w is None else np.average(values[w > 0], weights=w[w > 0] / w.max()))


def _ends(intervals: Any) -> tuple[Floats, Floats]:
    array = _checks.floats("intervals", intervals)
    if array.shape[1:] != (2,):
        raise ValueError(f"intervals must have shape (rows, 2); got {array.shape}")
    low, high = array.T
    if (bad := ~((low <= high) & (low < np.inf) & (high > -np.inf))).any():
        raise ValueError(
            f"intervals must run from low to high, with no NaN; row {bad.argmax()} is {array[bad.argmax()]}"
        )
    return low, high


def _covered(y: Any, intervals: Any) -> Any:
    low, high = _ends(intervals)
    values = _checks.vector("y", y, len(low))
    return (low <= values) & (values <= high)


def crps(y: ArrayLike, forecast: Forecast, *, sample_weight: ArrayLike | None = None) -> float:
    """The continuous ranked probability score, exactly."""
    if not isinstance(forecast, Forecast):
        raise TypeError(f"forecast must come from predict_distribution; got {type(forecast).__name__}")
    return _average(forecast.crps(_checks.vector("y", y, len(forecast))), sample_weight)


def pinball_loss(
    y: ArrayLike, predicted: ArrayLike, quantiles: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The pinball loss, averaged over the levels too. `predicted` has a column per level."""
    values, levels, table = (
        _checks.vector("y", y),
        _checks.levels("quantiles", quantiles),
        _checks.floats("predicted", predicted),
    )
    table = table[:, None] if table.ndim == 1 else table
    if table.shape != (len(values), len(levels)) or not np.isfinite(table).all():
        raise ValueError(f"predicted must be finite, of shape {(len(values), len(levels))}; got shape {table.shape}")
    errors = values[:, None] - table
    return _average(np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1), sample_weight)


def weighted_interval_score(
    y: ArrayLike, predicted: ArrayLike, quantiles: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """For the median and K central intervals, the sum of the 2K + 1 pinball losses over K + ½."""
    levels = np.sort(_checks.levels("quantiles", quantiles))
    if len(levels) % 2 == 0 or np.abs(levels + levels[::-1] - 1).max() > 1e-9:
        raise ValueError("quantiles must be the median and pairs of levels that sum to 1")
    return 2 * pinball_loss(y, predicted, quantiles, sample_weight=sample_weight)


def interval_score(
    y: ArrayLike, intervals: ArrayLike, confidence_level: float, *, sample_weight: ArrayLike | None = None
) -> float:
    """The width, plus 2/(1 − `confidence_level`) times the distance by which the interval misses."""
    (low, high), rate = _ends(intervals), 2 / (1 - _checks.probability("confidence_level", confidence_level))
    values = _checks.vector("y", y, len(low))
    return _average(high - low + rate * np.maximum(np.maximum(low - values, values - high), 0), sample_weight)


def coverage(y: ArrayLike, intervals: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of outcomes inside their closed intervals."""
    return _average(_covered(y, intervals), sample_weight)


def mean_width(intervals: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean length of the intervals."""
    low, high = _ends(intervals)
    return _average(high - low, sample_weight)


def coverage_by_group(
    y: ArrayLike, intervals: ArrayLike, groups: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> dict[Any, float]:
    """Each label's coverage, in sorted order; missing labels come last, as None."""
    covered = _covered(y, intervals)
    (labels, codes), w = _groups.read(groups, len(covered)), _checks.weights(sample_weight, len(covered))
    given = np.asarray(groups, None if isinstance(groups, np.ndarray) else object).ravel()[np.unique(codes, True)[1]]
    names = list(given) if given.dtype.kind in "mM" else given.tolist()
    hits, totals = np.bincount(codes, covered if w is None else covered * w), np.bincount(codes, w)
    return {
        None if label is None else names[k]: float(hits[k] / totals[k]) for k, label in enumerate(labels) if totals[k]
    }


def crps_scorer(estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """A scikit-learn scorer, the negated CRPS. Pass the function itself as ``scoring``; it also works on a Pipeline."""
    return -crps(y, _wrappers.call(estimator, "predict_distribution", X), sample_weight=sample_weight)


def _pinball_scorer(
    levels: list[float], estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    return -pinball_loss(
        y, _wrappers.call(estimator, "predict_quantiles", X, levels), levels, sample_weight=sample_weight
    )


def _interval_scorer(
    level: float, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    return -interval_score(
        y, _wrappers.call(estimator, "predict_interval", X, level), level, sample_weight=sample_weight
    )


def make_pinball_scorer(quantiles: ArrayLike) -> Callable[..., float]:
    """A scikit-learn scorer of the negated pinball loss at these levels."""
    return partial(_pinball_scorer, _checks.levels("quantiles", quantiles).tolist())


def make_interval_scorer(confidence_level: float = 0.9) -> Callable[..., float]:
    """A scikit-learn scorer of the negated interval score at this level."""
    return partial(_interval_scorer, _checks.probability("confidence_level", confidence_level))
