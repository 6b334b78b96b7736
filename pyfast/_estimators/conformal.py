"""Intervals with a coverage guarantee, around any of the estimators."""

import copy
import math
from typing import Any, Self, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from .._base import checks, rng
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import public
from .._conformal.calibration import Calibration
from .._conformal.scores import METHODS
from .._data.frames import Input
from .._data.groups import read_groups
from .._data.holdout import RandomRows
from .._forecasts import wrappers
from .._forecasts.forecast import Forecast
from .._trees.grow import count_or_share
from .base import Estimator, Forecaster
from .forest import DistributionForestRegressor
from .tree import DistributionTreeRegressor

_ROWS_PER_MISS = 5  # a learned group aims at this many calibration rows for each one that its interval may miss


def _with_length(X: Any, estimator: Any) -> tuple[Any, int]:
    """X in a form whose rows can be taken, and their number."""
    if not isinstance(estimator, Forecaster):
        return X, X.shape[0] if hasattr(X, "shape") else len(X)
    table = Input(X)
    return table.data if table.frame is None else X, len(table)


def _take(X: Any, rows: Array) -> Any:
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    return X[rows] if hasattr(X, "shape") else list(map(X.__getitem__, rows.tolist()))


def _divide(rows: Array, count: int, seed: int) -> list[Array]:
    """`count` random rows for calibration, and the rest."""
    if not 0 < count < len(rows):
        raise ValueError(
            f"n_samples={len(rows)} is too few rows to set {count} aside for calibration and keep the rest"
        )
    kept, held = RandomRows(len(rows)).split(seed, rows, count)
    return [held, kept]


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    return "sample_weight"


@public
@documented
class ConformalRegressor(Estimator[Calibration]):
    """Intervals that cover a new row with at least the stated probability, if it is exchangeable with the
    calibration rows.

    Parameters
    ----------
    estimator
        One of this library's estimators, or a Pipeline that ends in one; by default a
        `DistributionForestRegressor`. The CQR methods also take any object with ``predict_quantiles(X, levels)``.
    method
        ``"cqr"`` moves both ends of the central interval by one amount; ``"cqr_r"`` in proportion to its width;
        ``"cqr_m"`` in proportion to each end's distance from the median. ``"distributional"`` moves the levels.
    confidence_level
        The default of `predict_interval`.
    calibration
        ``"split"`` sets rows aside. ``"oob"`` uses a forest's out-of-bag forecasts, which costs no rows and works
        well, but carries no finite-sample guarantee.
    calibration_size
        The rows set aside: a share or a count.
    prefit
        The estimator is fitted already, and is only calibrated. Wrap it in scikit-learn's ``FrozenEstimator`` if
        this one is to be cloned.
    group_depth
        Calibrate within each leaf of a tree of this depth, grown on the training rows. With `prefit` there are
        none, so half of the given rows grow it and the others calibrate.
    y_bounds
        Known limits (low, high) of the target, to which intervals are clipped.
    random_state
        Seeds the division of the rows, and the default estimator.

    Examples
    --------
    >>> import pyfast
    >>> X, y = [[0], [0], [1], [1]] * 25, [1, 2, 8, 9] * 25
    >>> pyfast.ConformalRegressor(random_state=0).fit(X, y).predict_interval([[1]]).round(6)
    array([[8., 9.]])
    """

    _fit_class = Calibration

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "cqr",
        confidence_level: float = 0.9,
        calibration: str = "split",
        calibration_size: float = 0.25,
        prefit: bool = False,
        group_depth: int | None = None,
        y_bounds: ArrayLike | None = None,
        random_state: checks.RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.confidence_level = confidence_level
        self.calibration = calibration
        self.calibration_size = calibration_size
        self.prefit = prefit
        self.group_depth = group_depth
        self.y_bounds = y_bounds
        self.random_state = random_state

    def _check(self, estimator: Any, X: Any, y: Any, groups: Any) -> tuple[Any, Floats, Any]:
        """Checks the settings and the data before any long work. Returns X, y, and the groups as read."""
        checks.choice("method", self.method, METHODS)
        checks.probability("confidence_level", self.confidence_level)
        if checks.choice("calibration", self.calibration, ("split", "oob")) == "oob" and self.prefit:
            raise ValueError("calibration='oob' fits the forest itself, so it cannot be combined with prefit=True")
        if (
            self.group_depth is not None
            and checks.whole("group_depth", self.group_depth, 0) >= 0
            and groups is not None
        ):
            raise ValueError("give either groups or group_depth, not both")
        X, n = _with_length(X, estimator)
        values = self._read_targets(y, n)
        if not n:
            raise ValueError("X has 0 rows, while a minimum of 1 is required")
        checks.within_bounds(values, checks.bounds(self.y_bounds))
        return X, values, None if groups is None else read_groups(groups, n)

    def _learn_groups(self, estimator: Any, X: Any, y: Floats, n_calibration: int) -> DistributionTreeRegressor | None:
        if self.group_depth is None:
            return None
        inner, X = wrappers.unwrap(estimator, X)
        least = math.ceil(_ROWS_PER_MISS / (1 - self.confidence_level) * len(y) / n_calibration)
        declared = getattr(inner, "categorical_features", None) if isinstance(inner, Forecaster) else None
        return DistributionTreeRegressor(
            max_depth=self.group_depth, min_samples_leaf=least, categorical_features=declared
        ).fit(X, y)

    def _calibrate(
        self, estimator: Any, X: Any, y: Floats, rows: Array, groups: Any, grouper: Any, scale: float, oob: bool = False
    ) -> Self:
        """On X, which holds these rows of `y` and `groups`."""
        inner, X = wrappers.unwrap(estimator, X)
        labels, codes = groups or (None, np.zeros(len(y), np.intp))
        codes, y = codes[rows], y[rows]
        if grouper is not None:
            labels, codes = read_groups(grouper.apply(X), len(y))
        if isinstance(inner, Forecaster):
            scale = float(np.ptp(inner._fitted.targets.y))
        elif self.method == "distributional" or not hasattr(inner, "predict_quantiles"):
            needs = (
                "one of scorewood's estimators"
                if self.method == "distributional"
                else "an estimator with predict_quantiles"
            )
            raise TypeError(f"method={self.method!r} needs {needs}; got {type(inner).__name__}")
        if oob:
            source = inner.oob_distribution()._distributions
            seen = np.flatnonzero(~np.isnan(source.ppf(np.zeros((1, 1)))[:, 0]))
            if not len(seen):
                raise ValueError("calibration='oob' found no row that a tree left out; lower the forest's max_samples")
            source, y, codes = source.take(seen), y[seen], codes[seen]
        else:
            source = inner.predict_distribution(X)._distributions if isinstance(inner, Forecaster) else copy.deepcopy(X)
        names = None if labels is None else tuple(labels)
        fit = Calibration(
            estimator, self.method, scale or 1.0, checks.bounds(self.y_bounds), source, y, codes, names, grouper
        )
        fit.thresholds(float(self.confidence_level))
        self._fit = fit
        return self

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit a copy of the estimator and calibrate it, within each label of `groups` if given.

        Weights go to the estimator's own fit, and a row of weight 0 is dropped. Every other calibration row counts
        once, so the guarantee is about a new row drawn as these were, not about a weighted population.

        Returns
        -------
        self
            The fitted estimator.
        """
        if checks.flag("prefit", self.prefit):
            if sample_weight is not None:
                raise ValueError("sample_weight affects only the estimator's fit, and prefit=True skips that")
            return self.conformalize(X, y, groups)
        seed = checks.seed(self.random_state)
        estimator = (
            DistributionForestRegressor(random_state=seed)
            if self.estimator is None
            else clone(self.estimator, safe=False)
        )
        X, values, labelled = self._check(estimator, X, y, groups)
        w = checks.weights(sample_weight, len(values))
        rows = np.arange(len(values)) if w is None else np.flatnonzero(w)
        oob = self.calibration == "oob"
        if oob and not hasattr(wrappers.core(estimator), "oob_distribution"):
            raise TypeError(f"calibration='oob' needs a forest; got {type(wrappers.core(estimator)).__name__}")
        count = count_or_share("calibration_size", self.calibration_size, len(rows), 1)
        held, fitting = (rows, rows) if oob else _divide(rows, count, rng.word(seed, 2**32))
        X_fit = _take(X, fitting)
        X_held = X_fit if oob else _take(X, held)
        estimator.fit(X_fit, values[fitting], **({} if w is None else {_weight_argument(estimator): w[fitting]}))
        grouper = self._learn_groups(estimator, X_fit, values[fitting], len(held))
        return self._calibrate(estimator, X_held, values, held, labelled, grouper, float(np.ptp(values[fitting])), oob)

    def conformalize(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Calibrate on rows that the estimator has not seen, in place of any earlier calibration.

        Returns
        -------
        self
            The fitted estimator.
        """
        prefit = checks.flag("prefit", self.prefit)
        if prefit and self.estimator is None:
            raise NotFittedError("prefit=True needs a fitted estimator")
        estimator = copy.deepcopy(self.estimator) if prefit else self._fitted.estimator
        X, values, labelled = self._check(estimator, X, y, groups)
        rows = np.arange(len(values))
        grouper = None if prefit or self.group_depth is None else self._fitted.grouper
        if self.group_depth is not None and grouper is None:
            rows, growing = _divide(rows, len(rows) // 2, checks.seed(self.random_state))
            X, grouper = _take(X, rows), self._learn_groups(estimator, _take(X, growing), values[growing], len(rows))
        return self._calibrate(estimator, X, values, rows, labelled, grouper, 1.0 if prefit else self._fitted.scale)

    def predict_interval(
        self, X: Any, confidence_level: float | None = None, groups: ArrayLike | None = None
    ) -> Floats:
        """Returns the closed intervals, shape (n, 2), at any level and with no refit.

        Where there are too few calibration rows, or a group is unseen, the interval is infinite, with a warning.
        """
        fit, level = self._fitted, self.confidence_level if confidence_level is None else confidence_level
        return fit.intervals(X, checks.probability("confidence_level", level), groups)

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Floats:
        """Returns the estimator's own means or quantiles, which calibration does not change."""
        if quantiles is None:
            return np.asarray(wrappers.call(self.estimator_, "predict", X))
        predicted = self.predict_quantiles(X, quantiles)
        return predicted if np.ndim(quantiles) else predicted[:, 0]

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> Floats:
        """Returns the estimator's own quantiles, uncalibrated."""
        levels = checks.levels("quantiles", quantiles).tolist()
        return np.asarray(wrappers.call(self.estimator_, "predict_quantiles", X, levels))

    def predict_distribution(self, X: Any) -> Forecast:
        """Returns the estimator's own distributions, uncalibrated."""
        return cast(Forecast, wrappers.call(self.estimator_, "predict_distribution", X))

    @property
    def estimator_(self) -> Any:
        """The fitted estimator inside."""
        return self._fitted.estimator

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in fitting."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The column names seen in fitting; defined only if all were strings."""
        return np.asarray(self.estimator_.feature_names_in_)
