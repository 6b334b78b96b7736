"""The conformal methods: each one's score, and the interval of outcomes whose score is within a threshold."""

import numpy as np

from .._base import checks
from .._base.native import Floats
from .._forecasts.distributions import Distributions

METHODS = ("cqr", "cqr_r", "cqr_m", "distributional")

_LEAST_UNIT = 1e-6  # of the scale
_OUTWARD = 4 * 2.0**-52


def band_levels(method: str, confidence_level: float) -> Floats:
    low, high = checks.central_levels(confidence_level)
    return np.array([low, 0.5, high] if method == "cqr_m" else [low, high])


def _units(method: str, band: Floats, scale: float) -> Floats:
    """What a miss is measured in, below and above."""
    if method == "cqr":
        return np.ones((len(band), 2))
    return np.maximum(np.diff(band), _LEAST_UNIT * scale) * np.ones(2)


def _moved(ends: Floats, offsets: Floats) -> Floats:
    """Each end moved out by its offset, and a little further, so that rounding cannot exclude an atom."""
    finite = np.where(np.isfinite(offsets), offsets, 0)
    return np.asarray(ends + np.array([-1, 1]) * (offsets + _OUTWARD * (np.abs(ends) + np.abs(finite))))


def band_scores(method: str, band: Floats, y: Floats, scale: float) -> Floats:
    units = _units(method, band, scale)
    return np.asarray(np.maximum((band[:, 0] - y) / units[:, 0], (y - band[:, -1]) / units[:, 1]))


def band_intervals(method: str, band: Floats, thresholds: Floats, scale: float) -> Floats:
    units = _units(method, band, scale)
    reach = np.maximum(thresholds, (band[:, 0] - band[:, -1]) / (units[:, 0] + units[:, 1]))
    return _moved(band[:, [0, -1]], reach[:, None] * units)


def tail_scores(forecasts: Distributions, y: Floats, scale: float) -> Floats:
    below, through = forecasts.around(y).T
    scores = -np.minimum(np.minimum(through, 1 - below), 0.5)
    outside = np.flatnonzero(scores > -checks.RANK_TOLERANCE)
    least, most = forecasts.take(outside).ppf(np.array([[0.0, 1.0]])).T
    distance = np.maximum(least - y[outside], y[outside] - most)
    scores[outside] = np.where(distance > 0, distance / scale, scores[outside])
    return np.asarray(scores)


def tail_intervals(forecasts: Distributions, thresholds: Floats, scale: float) -> Floats:
    """The upper end is the last value with a tail of t, which is the first whose level is strictly past 1 − t."""
    tail = np.maximum(-thresholds, 0)
    ends = forecasts.ppf(np.column_stack([tail, np.minimum(1 - tail + 2 * checks.RANK_TOLERANCE, 1)]))
    return np.where(thresholds[:, None] >= 0, _moved(ends, thresholds[:, None] * scale), ends)
