"""Keeping coverage under drift: each end of the interval moves with the outcomes as they arrive."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require

STEP = 0.05  # of the mean width: η
NEWEST = 0.02  # the weight of the newest error in the drift
LARGEST_ERROR = 3  # mean widths: one wild outcome must not carry the interval away


@dataclass(frozen=True, eq=False)
class Tracker(Stored):
    """Per group: the mean width of the calibration rows' intervals, and the mean distance of their outcomes from the
    middle; then the state, which is the `drift` of that distance and how far each end has moved outward."""

    level: float
    widths: Floats
    usual_errors: Floats
    drift: Floats
    lower: Floats
    upper: Floats

    def __post_init__(self) -> None:
        per_group = self.widths, self.usual_errors, self.drift, self.lower, self.upper
        require(len({array.shape for array in per_group}) == 1, "groups of unequal number")

    @classmethod
    def start(cls, level: float, intervals: Floats, y: Floats, groups: Array, n_groups: int, scale: float) -> "Tracker":
        """From the calibration rows. There is one more group, for any other."""
        counts = np.maximum(np.bincount(groups, minlength=n_groups + 1), 1)
        widths = np.bincount(groups, intervals[:, 1] - intervals[:, 0], n_groups + 1) / counts
        widths = np.where(widths > 1e-9 * scale, widths, 0.01 * scale)
        reach = LARGEST_ERROR * widths[groups]
        errors = np.bincount(groups, np.clip(y - intervals.mean(axis=1), -reach, reach), n_groups + 1) / counts
        return cls(level, widths, errors, *np.zeros((3, n_groups + 1)))

    def adjust(self, intervals: Floats, groups: Array) -> Floats:
        drift = self.drift[groups]
        return intervals + np.column_stack([drift - self.lower[groups], drift + self.upper[groups]])

    def after(self, intervals: Floats, y: Floats, groups: Array) -> "Tracker":
        """θ ← θ + η(missed − α/2) for each end, outcome by outcome. An infinite interval teaches nothing."""
        drift, lower, upper = self.drift.tolist(), self.lower.tolist(), self.upper.tolist()
        widths, usual, aim = self.widths.tolist(), self.usual_errors.tolist(), (1 - self.level) / 2
        finite = np.isfinite(intervals).all(axis=1)
        for (low, high), outcome, group in zip(
            intervals[finite].tolist(), y[finite].tolist(), groups[finite].tolist(), strict=True
        ):
            step, reach = STEP * widths[group], LARGEST_ERROR * widths[group]
            lower[group] += step * ((outcome < low + (drift[group] - lower[group])) - aim)
            upper[group] += step * ((outcome > high + (drift[group] + upper[group])) - aim)
            surprise = outcome - (low + high) / 2 - drift[group]
            drift[group] += NEWEST * (max(-reach, min(surprise, reach)) - usual[group])
        return replace(self, drift=np.array(drift), lower=np.array(lower), upper=np.array(upper))
