"""Intervals with a coverage guarantee, around any regressor."""

import copy
from collections.abc import Sequence
from threading import Lock
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._auto.model import Model
from .._base import checks, rng
from .._base.findings import note, warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import public
from .._conformal.calibration import Calibration, for_estimator
from .._conformal.scores import METHODS, SIDES
from .._conformal.sources import Source, is_ours
from .._forecasts import wrappers
from .._forecasts.forecast import Forecast
from .._input.frames import Input, n_rows, take_rows
from .._input.groups import read_groups
from .._input.indexes import check_aligned
from .._trees.grow import count_or_share
from .auto import AutoForestRegressor
from .base import Estimator, Forecaster, keeps_rows
from .by_horizon import are_repeats, back_test_source, moved_on, note_if_drifting, series_model_of
from .calibrating import Rows
from .forest import DistributionForestRegressor
from .roles import Roles, innermost, role_key
from .seen_rows import check_unseen
from .survival import SurvivalForestRegressor

_DIVISION_STREAM = 2**32  # no tree of the default forest uses it

# Held while an update replaces a fit, but not while it forecasts. A lock of each estimator's own could not be pickled.
_updating = Lock()


def _readable(X: Any, estimator: Any) -> Any:
    """X in a form whose rows can be counted and taken. Another library's model may take what is no table."""
    return Input(X).data if isinstance(estimator, Forecaster) else X


def _is_frozen(estimator: Any) -> bool:
    return any(isinstance(each, FrozenEstimator) for each in wrappers.layers(estimator))


def _declared_bounds(estimator: Any) -> tuple[float, float]:
    """The `y_bounds` of the estimator inside, on the user's scale."""
    inner = wrappers.core(estimator)
    given = checks.bounds(inner.y_bounds if isinstance(inner, Forecaster) and hasattr(inner, "y_bounds") else None)
    low, high = wrappers.inverse_of(estimator)(np.array(given))
    return float(low), float(high)


def _check_unseen(estimator: Any, rows: Rows, held: Array, trained_on: Floats | None = None) -> None:
    remedy = (
        "It forecasts those too well, so the intervals would cover far too seldom. Calibrate on rows that it has not "
        "seen, or give ConformalRegressor an unfitted estimator to split them"
    )
    check_unseen(wrappers.unwrap(estimator, take_rows(rows.X, held)), rows.y[held], remedy, trained_on)


def _note_outside_bounds(outcomes: Floats, limits: tuple[float, float]) -> None:
    outside = outcomes[(outcomes < limits[0]) | (outcomes > limits[1])]
    if len(outside):
        note(
            "outside bounds",
            f"{len(outside):,} of the outcomes in y, such as {outside[0]:g}, lie outside y_bounds {limits}, where no "
            "interval can cover them. Correct them, or fit again with wider y_bounds.",
        )


@public
@documented
class ConformalRegressor(Estimator[Calibration]):
    """Intervals that cover a new row with at least the stated probability, if it is exchangeable with the
    calibration rows.

    Parameters
    ----------
    estimator
        One of this library's estimators, by default a `DistributionForestRegressor`, or with `time_column` an
        `AutoForestRegressor`. The CQR methods also take any model with ``predict(X, quantiles=)`` or
        ``predict_quantiles(X, levels)``, and any plain regressor. It may be
        inside a Pipeline, a search, a FrozenEstimator or a TransformedTargetRegressor.
    method
        ``"auto"`` is ``"distributional"`` for one of this library's estimators, and ``"cqr"`` for any other.
        ``"cqr"`` moves both ends of the central interval by one amount; ``"cqr_r"`` in proportion to its width;
        ``"cqr_m"`` in proportion to each end's distance from the median. ``"distributional"`` moves the levels.
    confidence_level
        The default of `predict_interval`, and the level that `update` tracks.
    calibration
        ``"split"`` sets rows aside. ``"cross"`` is CV+: it fits a model without each of `cv` folds, so that every row
        calibrates, and one more on all the rows, which answers `predict`, `predict_quantiles` and
        `predict_distribution`. ``"oob"`` uses a forest's out-of-bag forecasts, with no finite-sample guarantee.
    calibration_size
        The rows set aside by ``"split"``: a share or a count.
    prefit
        The estimator is fitted already, and is only calibrated. Wrap it in scikit-learn's ``FrozenEstimator`` if
        this one is to be cloned.
    group_depth
        Calibrate within each leaf of a tree of this depth, grown on the training rows. With `prefit` there are
        none, so half of the given rows grow it and the others calibrate.
    y_bounds
        Known limits (low, high) of the target, to which intervals and calibrated forecasts are clipped. By default
        those that the estimator was given.
    random_state
        Seeds the division of the rows, and the default estimator.
    time_column
        The name or position of a date or a number; by default the estimator's own. The latest rows calibrate. Later
        rows are not exchangeable with them, so there is no guarantee; see `update`. An automatic forest is fitted on
        every row, and is calibrated by horizon on its back-tests of the latest; that never narrows its intervals.
    unit_column
        The column that names each row's person or site; by default the estimator's own. Whole units calibrate, each
        with the same weight, and the guarantee is for a row of a new unit. The column is no feature: an estimator that
        has no `unit_column` gets the table without it.
    cv
        The number of folds of ``"cross"``. They fit in parallel, on the estimator's `n_jobs` or under
        ``joblib.parallel_config``.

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
        method: str = "auto",
        confidence_level: float = 0.9,
        calibration: str = "split",
        calibration_size: float = 0.25,
        prefit: bool = False,
        group_depth: int | None = None,
        y_bounds: ArrayLike | None = None,
        random_state: checks.RandomState = None,
        time_column: str | int | None = None,
        unit_column: str | int | None = None,
        cv: int = 5,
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
        self.time_column = time_column
        self.unit_column = unit_column
        self.cv = cv

    def _column(self, role: str, estimator: Any) -> Any:
        return role_key(getattr(self, role), role, estimator)

    def _tell_roles(self, estimator: Any) -> None:
        """An estimator that reads the table as it is given is told of its time or its units, if it can use them."""
        inner = wrappers.core(estimator)
        if not isinstance(inner, Forecaster) or any(
            isinstance(each, Pipeline | FrozenEstimator) for each in wrappers.layers(estimator)
        ):
            return
        if self._column("time_column", estimator) is not None and not hasattr(inner, "time_column"):
            return
        for role in "time_column", "unit_column":
            if getattr(inner, role, "absent") is None:
                setattr(inner, role, getattr(self, role))

    def _check_settings(self, estimator: Any, groups: Any) -> None:
        checks.choice("method", self.method, ("auto", *METHODS))
        checks.probability("confidence_level", self.confidence_level)
        how = checks.choice("calibration", self.calibration, ("split", "oob", "cross"))
        inner = innermost(estimator)
        if not (hasattr(inner, "predict") or hasattr(inner, "predict_quantiles")):
            raise TypeError(f"estimator must have predict or predict_quantiles; got {type(inner).__name__}")
        if isinstance(inner, SurvivalForestRegressor):
            raise TypeError("durations cannot be calibrated, since one that is still running has no score")
        if self.method == "distributional" and not isinstance(inner, Forecaster):
            raise TypeError(f"method='distributional' needs one of scorewood's estimators; got {type(inner).__name__}")
        if self.group_depth is not None:
            checks.whole("group_depth", self.group_depth, 0)
            if groups is not None:
                raise ValueError("give either groups or group_depth, not both")
        if how == "split":
            return
        if self.prefit or _is_frozen(estimator):
            raise ValueError(
                f"calibration={how!r} fits the estimator itself, so it cannot be combined with prefit=True or a "
                "FrozenEstimator; use calibration='split' with prefit=True on rows that it has not seen"
            )
        if how == "cross" and self._column("time_column", estimator) is not None:
            raise ValueError("calibration='cross' would judge earlier rows by later ones; with time_column use 'split'")
        if how == "cross" and self.group_depth is not None:
            raise ValueError(
                "group_depth needs rows that do not calibrate, and calibration='cross' leaves none; give groups"
            )
        if how == "oob" and not hasattr(wrappers.core(estimator), "oob_distribution"):
            raise TypeError(f"calibration='oob' needs a forest; got {type(wrappers.core(estimator)).__name__}")
        for role in ("time_column", "unit_column") if how == "oob" else ():
            if getattr(self, role) is not None and getattr(inner, role, None) is None:
                raise ValueError(f"calibration='oob' with {role} needs a forest that has that {role} itself")

    def _read(self, estimator: Any, X: Any, y: Any, groups: Any, sample_weight: Any, *, is_fitted: bool) -> Rows:
        """Checks the settings and the data before any long work."""
        self._check_settings(estimator, groups)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
        X = _readable(X, estimator)
        values = self._read_targets(y, n := n_rows(X))
        if not n:
            raise ValueError("X has 0 rows, while a minimum of 1 is required")
        checks.within_bounds(values, checks.bounds(self.y_bounds))
        w = checks.weights(sample_weight, n)
        roles = Roles(estimator, is_fitted, X, values, w)
        units = times = where = None
        if self._column("time_column", estimator) is not None:
            times = roles.times(self.time_column)
        elif self._column("unit_column", estimator) is not None:
            units = roles.units(self.unit_column)
            where = roles.unit_column(self.unit_column)
        return Rows(
            for_estimator(X, where), values, None if groups is None else read_groups(groups, n), units, times, where, w
        )

    def _bounds(self, estimator: Any, y: Floats) -> tuple[float, float]:
        """Its own, or else those of the estimator that these outcomes respect."""
        if self.y_bounds is not None:
            return checks.bounds(self.y_bounds)
        low, high = _declared_bounds(estimator)
        return low if low <= y.min() else -np.inf, high if high >= y.max() else np.inf

    def _method_for(self, estimator: Any) -> str:
        if self.method != "auto":
            return self.method
        return "distributional" if is_ours(estimator) else "cqr"

    def _finish(
        self,
        estimator: Any,
        rows: Rows,
        sources: Sequence[Source],
        grouper: Any,
        trained_on: Floats | None,
        horizons: tuple[int, ...] | None = None,
    ) -> Self:
        fit = Calibration(
            estimator=estimator,
            method=self._method_for(estimator),
            y_bounds=self._bounds(estimator, rows.y),
            sources=tuple(sources),
            labels=None if rows.groups is None else tuple(rows.groups.labels),
            grouper=grouper,
            unit=rows.unit_column,
            expects_later=rows.times is not None,
            trained_on=None if is_ours(estimator) else trained_on,
            horizons=horizons,
        )
        for source in sources:  # so that a faulty estimator is found now
            source.ranked(fit.score(source, float(self.confidence_level)), fit.n_groups)
        self._fit = fit if keeps_rows(wrappers.core(estimator)) else fit.digested(float(self.confidence_level))
        return self

    def _finish_after(
        self, estimator: Any, rows: Rows, new: Array, source: Source, grouper: Any, trained_on: Floats | None
    ) -> Self:
        """A series model that was fitted before the `new` rows goes on from them."""
        moved = moved_on(estimator, take_rows(rows.X, new), rows.y[new])
        estimator = estimator if moved is None else moved
        return self._finish(estimator, rows, [source.of_estimator(estimator)], grouper, trained_on)

    def _finish_by_horizon(self, estimator: Any, fit: Model, rows: Rows, kept: Array, held: Array) -> Self:
        grouper = None
        if self.group_depth is not None:
            grouper = rows.learn_groups(estimator, kept, self.group_depth, self.confidence_level, len(held))
            rows = rows.grouped_by(grouper, estimator, held)
        found = back_test_source(estimator, fit, rows, held)
        if found is None:
            raise ValueError("no back-test forecast any of the latest rows; raise calibration_size")
        source, horizons = found
        return self._finish(estimator, rows, [source], grouper, None, horizons)

    @warns_once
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
        default = DistributionForestRegressor if self.time_column is None else AutoForestRegressor
        estimator = default(random_state=seed) if self.estimator is None else clone(self.estimator, safe=False)
        self._tell_roles(estimator)
        rows = self._read(estimator, X, y, groups, sample_weight, is_fitted=False)
        seed = rng.word(seed, _DIVISION_STREAM)
        if self.calibration == "cross":
            sources = rows.fold_sources(estimator, rows.folds(checks.whole("cv", self.cv, 2), seed))
            return self._finish(rows.fit(estimator, rows.counted), rows, sources, None, rows.y[rows.counted])
        count = count_or_share("calibration_size", self.calibration_size, len(rows.counted), 1)
        kept, held = rows.split(count, seed) if self.calibration == "split" else (rows.counted, rows.counted)
        # A series model must go on from the latest rows. Its back-tests forecast them from earlier origins.
        follows_time = rows.times is not None and isinstance(estimator, AutoForestRegressor)
        rows.fit(estimator, rows.counted if follows_time else kept)
        if follows_time and (later := series_model_of(estimator)) is not None:
            return self._finish_by_horizon(estimator, later, rows, kept, held)
        if follows_time:  # too short a history to back-test
            rows.fit(estimator, kept)
        if rows.times is not None and self.calibration == "split":
            note_if_drifting(estimator, rows, rows.times, kept, held)
        grouper = None
        if self.group_depth is not None:
            grouper = rows.learn_groups(estimator, kept, self.group_depth, self.confidence_level, len(held))
            rows = rows.grouped_by(grouper, estimator, held)
        if _is_frozen(estimator):
            _check_unseen(estimator, rows, held)
        if self.calibration == "oob":
            source = rows.out_of_bag_source(estimator)
        else:
            source = rows.source(estimator, held, np.ptp(rows.y[kept]))
        if _is_frozen(estimator):
            return self._finish_after(estimator, rows, held, source, grouper, None)
        if series_model_of(wrappers.core(estimator)) is not None and len(kept) < len(rows.counted):
            rows.fit(estimator, rows.counted)  # inside a wrapper; the source has its forecasts already
        return self._finish(estimator, rows, [source], grouper, rows.y[kept])

    @warns_once
    def conformalize(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Calibrate on rows that the estimator has not seen, in place of any earlier calibration and updates.

        A series model then takes the rows in, and keeps those of any update. So the rows must be later than those.

        Returns
        -------
        self
            The fitted estimator.
        """
        prefit = checks.flag("prefit", self.prefit)
        if prefit and self.estimator is None:
            raise NotFittedError("prefit=True needs a fitted estimator")
        estimator = copy.deepcopy(self.estimator) if prefit else self._fitted.estimator
        rows = self._read(estimator, X, y, groups, None, is_fitted=True)
        held = rows.counted
        grouper = None if prefit or self.group_depth is None else self._fitted.grouper
        if self.group_depth is not None:
            if grouper is None:
                growing, held = rows.split(len(held) // 2, checks.seed(self.random_state))
                grouper = rows.learn_groups(estimator, growing, self.group_depth, self.confidence_level, len(held))
            rows = rows.grouped_by(grouper, estimator, held)
        trained_on = None if prefit else self._fitted.trained_on
        _check_unseen(estimator, rows, held, trained_on)
        source = rows.source(estimator, held, 1.0 if prefit else self._fitted.sources[0].scale)
        return self._finish_after(estimator, rows, rows.counted, source, grouper, trained_on)

    @warns_once
    def update(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from outcomes in their order of arrival, with no refit. It is the same as one call for each row.

        Each end of each group's interval moves so that, whatever the drift, it is missed (1 − `confidence_level`)/2 of
        the time in the long run. A row's ends move in proportion to its own width, and together by the recent errors.
        An interval at another level, or on one side, moves by the same amounts, with no such promise. Calibrated
        quantiles do not move. Calls from several threads all count.

        An automatic forest with a `time_column` takes the rows in too, and then follows the recent errors itself. Its
        misses one step ahead move the intervals at every horizon, and a repeated row moves nothing.

        Returns
        -------
        self
            The updated estimator.
        """
        fit = self._fitted
        level = checks.probability("confidence_level", self.confidence_level)
        check_aligned(X=X, y=y, groups=groups)
        X = _readable(X, fit.estimator)
        outcomes = checks.targets(np.atleast_1d(checks.floats("y", y)), n_rows(X))
        _note_outside_bounds(outcomes, fit.y_bounds)
        with _updating:
            fit = self._fitted
            # A series model forecasts each row that it has taken in from the rows before it.
            new = np.ones(len(outcomes), bool)
            if (moved := moved_on(fit.estimator, X, outcomes)) is not None:
                new = ~are_repeats(fit.estimator, X)
                fit = fit.of_estimator(moved)
            intervals, places = fit.static_intervals(X, level, groups)
            self._fit = fit.updated(intervals[new], places[new], outcomes[new], level, drifts=moved is None)
        return self

    @warns_once
    def predict_interval(
        self, X: Any, confidence_level: float | None = None, groups: ArrayLike | None = None, *, side: str = "both"
    ) -> Floats:
        """Returns the closed intervals, shape (n, 2), at any level and with no refit.

        Where there are too few calibration rows, or a group is unseen, the interval is infinite, with a warning.

        Parameters
        ----------
        side
            ``"upper"`` gives (−∞, u) and ``"lower"`` gives (l, ∞), each with the whole risk on that side. `y_bounds`
            still clip.
        """
        fit = self._fitted
        level = self.confidence_level if confidence_level is None else confidence_level
        level = checks.probability("confidence_level", level)
        side = checks.choice("side", side, SIDES)
        check_aligned(X=X, groups=groups)
        return fit.intervals(_readable(X, fit.estimator), level, groups, side)

    @warns_once
    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Floats:
        """Returns the estimator's own predictions or quantiles, which calibration does not change."""
        if quantiles is None:
            return np.asarray(self._fitted.call(lambda estimator, rows: estimator.predict(rows), X))
        predicted = self.predict_quantiles(X, quantiles)
        return predicted if np.ndim(quantiles) else predicted[:, 0]

    @warns_once
    def predict_quantiles(self, X: Any, quantiles: ArrayLike, *, calibrated: bool = False) -> Floats:
        """Returns the quantiles, shape (n, levels).

        Parameters
        ----------
        calibrated
            Those of the calibrated distribution, and not the estimator's own.
        """
        levels = checks.levels("quantiles", quantiles)
        if checks.flag("calibrated", calibrated):
            return self.predict_distribution(X, calibrated=True).ppf(levels)
        return np.asarray(self._fitted.call(wrappers.predict_quantiles, X, levels.tolist()))

    @warns_once
    def predict_distribution(self, X: Any, *, calibrated: bool = False) -> Forecast:
        """Returns the whole distribution of each row.

        Parameters
        ----------
        calibrated
            Map the estimator's levels so that they are right on the calibration rows, all groups together. The result
            keeps its atoms, and reaches past the estimator's support where those rows did.
        """
        if checks.flag("calibrated", calibrated):
            return self._fitted.calibrated(X)
        return cast(Forecast, self._fitted.call(wrappers.predict_distribution, X))

    @property
    def estimator_(self) -> Any:
        """The fitted estimator inside."""
        return self._fitted.estimator

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in fitting."""
        unit = self._fitted.unit
        return unit.width if unit is not None and unit.hidden else int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        """The column names seen in fitting; defined only if all were strings."""
        names = np.asarray(self.estimator_.feature_names_in_)
        unit = self._fitted.unit
        return np.insert(names, unit.position, unit.name) if unit is not None and unit.hidden else names
