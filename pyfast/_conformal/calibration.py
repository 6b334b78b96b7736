"""A calibrated model: an estimator, with what it forecast for the calibration rows and what happened there."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import checks
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .._base.text import some_of
from .._data.frames import Input
from .._data.groups import read_groups
from .._forecasts import wrappers
from .._forecasts.distributions import Distributions, Index
from .scores import METHODS, band_intervals, band_levels, band_scores, tail_intervals, tail_scores
from .thresholds import group_thresholds

_REMEMBERED_LEVELS = 64


def quantile_band(estimator: Any, X: Any, levels: Floats) -> Floats:
    """From any object with predict_quantiles. Crossed quantiles are put in order."""
    band = checks.floats("the estimator's quantiles", estimator.predict_quantiles(X, levels.tolist()))
    if band.shape[1:] != levels.shape or not np.isfinite(band).all():
        raise ValueError(f"the estimator's predict_quantiles must give finite values of shape (rows, {len(levels)})")
    return np.sort(band) if (band[:, 1:] < band[:, :-1]).any() else band


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """`source` recomputes the scores at any level: the calibration forecasts or, for a foreign estimator, its X.

    `labels` is None without groups. `grouper` is the tree whose leaves are the labels, if they were learned.
    """

    estimator: Any
    method: str
    scale: float
    y_bounds: tuple[float, float]
    source: Any
    y: Floats
    groups: Array
    labels: tuple[Any, ...] | None
    grouper: Any
    _thresholds: dict[float, Floats] = field(init=False)

    def __post_init__(self) -> None:
        y = frozen(self.y, np.float64)
        groups = frozen(self.groups, np.int64, y.shape)
        require(self.method in METHODS and self.scale > 0, "an unknown method or scale")
        require(((groups >= 0) & (groups < self.n_groups)).all(), "a row lies outside the groups")
        require(not isinstance(self.source, Distributions) or len(self.source) == len(y), "forecasts of unequal length")
        self._derive(y=y, groups=groups, _thresholds={})

    @property
    def n_groups(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    def _scores(self, level: float) -> Floats:
        if self.method == "distributional":
            return tail_scores(self.source, self.y, self.scale)
        levels = band_levels(self.method, level)
        if isinstance(self.source, Distributions):
            band = self.source.ppf(levels[None])
        else:
            band = quantile_band(wrappers.core(self.estimator), self.source, levels)
        return band_scores(self.method, band, checks.vector("y", self.y, len(band)), self.scale)

    def thresholds(self, level: float) -> Floats:
        if (found := self._thresholds.get(level)) is None:
            found = group_thresholds(self._scores(level), self.groups, self.n_groups, level)
            if len(self._thresholds) < _REMEMBERED_LEVELS:
                self._thresholds[level] = found
        return found

    def _row_thresholds(self, X: Any, n: int, level: float, groups: Any) -> Floats:
        if (groups is None) != (self.labels is None or self.grouper is not None):
            need = (
                "needs groups: it was calibrated with them"
                if groups is None
                else "takes no groups: it was calibrated without"
            )
            raise ValueError(f"predict_interval {need}")
        labels: list[Any] = [None]
        codes = np.zeros(n, np.intp)
        if self.labels is not None:
            labels, codes = read_groups(groups if self.grouper is None else self.grouper.apply(X), n)
        known = {label: code for code, label in enumerate((None,) if self.labels is None else self.labels)}
        thresholds = self.thresholds(level)[[known.get(label, self.n_groups) for label in labels]]
        if n and (short := [labels[code] for code in np.flatnonzero(thresholds == np.inf)]):
            names = some_of(short, 10)
            cause = (
                f"there are only {len(self.y)}"
                if self.labels is None
                else f"these groups are unseen or have fewer: {names}"
            )
            needed = int(np.ceil(level / (1 - level) - 1e-9))
            message = f"Intervals are infinite: confidence_level {level} needs {needed:,} calibration rows, and {cause}"
            warnings.warn(message, UserWarning, stacklevel=4)
        return np.asarray(thresholds[codes])

    def intervals(self, X: Any, level: float, groups: Any) -> Floats:
        estimator, X = wrappers.unwrap(self.estimator, X)
        if self.method == "distributional":
            thresholds = self._row_thresholds(X, len(Input(X)), level, groups)

            def block(fit: Any, encoded: Any, rows: Index) -> Floats:
                return tail_intervals(fit.distributions(encoded), thresholds[rows], self.scale)

            intervals = estimator._in_blocks(X, block, 2)
        else:
            band = quantile_band(estimator, X, band_levels(self.method, level))
            intervals = band_intervals(self.method, band, self._row_thresholds(X, len(band), level, groups), self.scale)
        return np.asarray(np.clip(intervals, *self.y_bounds))
