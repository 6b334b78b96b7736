"""The conformal methods: each one's score, and the interval of outcomes whose score is within a threshold."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from .._base import checks
from .._base.native import Floats
from .._forecasts.distributions import Atoms, Distributions

METHODS = ("cqr", "cqr_r", "cqr_m", "distributional")
SIDES = ("both", "upper", "lower")

_LEAST_UNIT = 1e-6  # of the scale
_OUTWARD = 4 * 2.0**-52  # a few roundings, so that an outcome exactly at an end stays inside


def _moved(ends: Floats, offsets: Floats) -> Floats:
    """Each end moved out by its offset, and a little further, so that rounding cannot exclude an atom."""
    finite = np.where(np.isinf(offsets), 0, offsets)
    return cast(Floats, ends + np.array([-1, 1]) * (offsets + _OUTWARD * (np.abs(ends) + np.abs(finite))))


@dataclass(frozen=True)
class Score:
    """One method at one confidence level. A one-sided score looks only at its own end. `scale` is the range of the
    training targets. A band leaves out `tail` at each end, by default as much as the level does."""

    method: str
    level: float
    side: str
    scale: float
    tail: float | None = None

    @property
    def usual_tail(self) -> float:
        return (1 - self.level) / (2 if self.side == "both" else 1)

    @property
    def neutral(self) -> float:
        """The threshold that gives the model's own interval."""
        return -self.usual_tail if self.method == "distributional" else 0.0

    def _of_side(self, lower: Floats, upper: Floats) -> Floats:
        return {"lower": lower, "upper": upper, "both": np.maximum(lower, upper)}[self.side]

    def _opened(self, intervals: Floats) -> Floats:
        if self.side == "upper":
            intervals[:, 0] = -np.inf
        if self.side == "lower":
            intervals[:, 1] = np.inf
        return intervals

    # ---- The CQR family, which reads a band of quantiles ----

    def band_levels(self) -> Floats:
        low, high = checks.central_levels(self.level) if self.side == "both" else (1 - self.level, self.level)
        if self.tail is not None:
            low, high = self.tail, 1 - self.tail
        return np.array([low, 0.5, high] if self.method == "cqr_m" else [low, high])

    def _lengths(self, band: Floats) -> Floats:
        """What a miss is measured in, below and above."""
        if self.method == "cqr":
            return np.ones((1, 2))
        return np.maximum(np.abs(band[:, 1:] - band[:, :-1]), _LEAST_UNIT * self.scale) * np.ones(2)

    def band_scores(self, band: Floats, y: Floats) -> Floats:
        lengths = self._lengths(band)
        return self._of_side((band[:, 0] - y) / lengths[:, 0], (y - band[:, -1]) / lengths[:, 1])

    def band_intervals(self, band: Floats, thresholds: Floats) -> Floats:
        lengths = self._lengths(band)
        move = thresholds
        if self.side == "both":  # an empty interval becomes the point with the lowest score
            move = np.maximum(thresholds, (band[:, 0] - band[:, -1]) / (lengths[:, 0] + lengths[:, 1]))
        return self._opened(_moved(band[:, [0, -1]], move[:, None] * lengths))

    # ---- The distributional method, which reads the tails ----

    def tail_scores(self, forecasts: Distributions, y: Floats) -> Floats:
        """Minus the tail that holds y. Outside the support the distance counts: as a miss, or for the side that y
        is far from, as room to spare."""
        below, through = forecasts.around(y).T
        lower, upper = -through, below - 1
        outside = np.flatnonzero(np.minimum(through, 1 - below) < checks.RANK_TOLERANCE)
        least, most = forecasts.take(outside).ppf(np.array([[0.0, 1.0]])).T
        under, over = (least - y[outside]) / self.scale, (y[outside] - most) / self.scale
        lower[outside] = np.select([under > 0, over > 0], [under, -1 - over], lower[outside])
        upper[outside] = np.select([over > 0, under > 0], [over, -1 - under], upper[outside])
        scores = self._of_side(lower, upper)
        return np.maximum(scores, -0.5) if self.side == "both" else scores

    def tail_levels(self, thresholds: Floats) -> Floats:
        """The upper end is the last value with a tail of t, which is the first whose level is strictly past 1 − t."""
        tail = np.clip(-thresholds, 0, 1)
        levels = np.column_stack([tail, np.minimum(1 - tail + 2 * checks.RANK_TOLERANCE, 1)])
        if self.side != "both":  # so that the levels ascend
            levels = np.tile(levels[:, 1:] if self.side == "upper" else levels[:, :1], 2)
        return np.ascontiguousarray(levels)

    def beyond(self, ends: Floats, thresholds: Floats) -> Floats:
        """Return the intervals from the quantiles at those levels, which a threshold outside the support moves."""
        beyond = np.where(thresholds >= 0, thresholds, thresholds + 1)[:, None]
        is_beyond = ((thresholds >= 0) | (thresholds < -1))[:, None]
        return self._opened(np.where(is_beyond, _moved(ends, beyond * self.scale), ends))

    def tail_intervals(self, forecasts: Distributions | Atoms, thresholds: Floats) -> Floats:
        return self.beyond(forecasts.ppf(self.tail_levels(thresholds)), thresholds)
