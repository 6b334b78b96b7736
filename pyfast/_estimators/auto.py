"""The estimator that needs no tuning."""

import datetime
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._auto.choose import fit_best_model
from .._auto.learners.centre import Learner
from .._auto.learners.driver import LEARNERS, LEARNERS_ON_ROWS
from .._auto.learners.given import given
from .._auto.model import Model
from .._auto.problem.task import Task
from .._auto.series.absent import MEANINGS
from .._auto.series.names import names_among_numbers, with_one_spelling
from .._auto.series.table import Horizon, read_history
from .._auto.totals.outcomes import Forecasts, draws_for, outcomes, totals
from .._auto.totals.scores import Blocks, Draws
from .._auto.totals.together import Together
from .._base import checks
from .._base.blas import one_blas_thread
from .._base.findings import warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import public, recorded
from .._base.workers import Workers
from .._data.training import Training
from .._encoding.schema import Encoded
from .._forecasts.batches import Interleaved
from .._forecasts.distributions import Distributions, Index
from .._forecasts.forecast import MAX_DRAWS, Forecast
from .._input.columns import of_cells
from .._input.frames import Input, without_column
from .._input.indexes import check_aligned
from .._input.keys import grouping, names_in
from .base import ModelEstimator

_updating = threading.Lock()  # so that calls from several threads all count


def _read_signs(constraints: Any, table: Input) -> Array:
    """Return `monotonic_cst` as a number for each column."""
    signs = np.zeros(table.shape[1])
    if (named := table.by_name(constraints, "monotonic_cst")) is not None:
        signs[list(named)] = checks.floats("monotonic_cst", list(named.values()))
    elif constraints is not None:
        signs = checks.floats("monotonic_cst", constraints)
        if signs.shape != (table.shape[1],):
            raise ValueError(f"monotonic_cst must be a dict, or have a value for each of the {table.shape[1]} columns")
    return signs


def _checked_signs(by_column: Array, training: Training) -> Array:
    """Return 1, −1 or 0 for each feature. Forecasts rise with the exposure anyway."""
    schema = training.schema
    signs = by_column[schema.column_of]
    for feature in np.flatnonzero(signs).tolist():
        if signs[feature] not in (1, -1):
            raise ValueError(f"monotonic_cst must be 1, -1 or 0; got {signs[feature]:g} for {schema.title(feature)}")
        if schema.categories[feature] is not None or feature == schema.unit:
            raise ValueError(
                f"monotonic_cst names {schema.title(feature)}, which holds categories and so has no direction"
            )
        if feature == training.exposure_feature:
            if signs[feature] < 0:
                raise ValueError(
                    f"monotonic_cst is -1 for {schema.title(feature)}, but forecasts rise with an exposure"
                )
            signs[feature] = 0
    return signs


# The arguments that cannot be combined, and why.
_CLASHES = {
    ("monotonic_cst", "time_column"): "the spread of later rows is learned from their centre, and could move a "
    "quantile against its constraint",
    ("centres", "monotonic_cst"): "a model of your own need not obey it",
    ("centres", "time_column"): "they are judged on folds, not on later rows",
    ("centres", "exposure_column"): "a model of your own need not be proportional to the exposure",
    ("exposure_column", "time_column"): "later rows follow each series' own recent totals, which are not proportional "
    "to an exposure. Keep the date as a plain column, or forecast y over the exposure with time_column",
}


def _refuse_clashes(**is_given: bool) -> None:
    for (one, other), reason in _CLASHES.items():
        if is_given.get(one) and is_given.get(other):
            raise ValueError(f"{one} cannot be combined with {other}: {reason}")


def read_horizon(horizon: Any, time_column: Any) -> Horizon:
    if horizon is None:
        return Horizon()
    if time_column is None:
        raise ValueError("horizon says how far ahead forecasts are wanted, so it needs a time_column")
    if not isinstance(horizon, datetime.timedelta | np.timedelta64):
        return Horizon(steps=checks.whole("horizon, unless it is a timedelta such as pandas.Timedelta,", horizon, 1))
    [seconds] = of_cells([horizon], "horizon").floats()
    if not seconds > 0:
        raise ValueError(f"horizon must be a positive duration; got {horizon!r}")
    return Horizon(seconds=float(seconds))


def _given_centres(centres: Any, table: Input) -> list[Learner]:
    if centres is None:
        return []
    if not isinstance(centres, Mapping):
        raise TypeError(f"centres must be a dict from a name to a regressor; got a {type(centres).__name__}")
    taken = [learner.name for learner in LEARNERS]
    for name, estimator in centres.items():
        if not isinstance(name, str) or name in taken:
            raise ValueError(f"centres has the name {name!r}; a name must be text, and none of {taken}")
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(f"centres[{name!r}] must be a regressor; got {estimator!r}")
    return [given(name, estimator, table) for name, estimator in centres.items()]


@public
@documented
class AutoForestRegressor(ModelEstimator[Model]):
    """Forecasts of whole distributions that need no tuning. Start with this estimator.

    A table gets a blend of plain forests and of a forest of residuals around stacked learners: additive, boosted,
    chained and kernel. It reads free text, widens for unfamiliar rows, and has far tails that pass the data. With
    `time_column` it gets the series model instead, and with `exposure_column` the frequency–severity model, which
    counts and mostly zero amounts also get if it is better.

    Parameters
    ----------
    y_bounds
        Known limits (low, high) of the target. By default a target that never went below zero is not forecast
        below zero; ``(None, None)`` lifts that.
    time_column
        The name or position of a date, a period or a number. Forecasts are then for later rows: they go on from
        each series' own end, level and seasons, with the columns' effects, and widen with the horizon. With
        `unit_column` too, that column names the series.
    monotonic_cst
        A dict or a Series from column to 1 or −1, or one of 1, −1 and 0 for each column. Every quantile then rises, or
        falls, with that column. It cannot be combined with `time_column`.
    centres
        A dict from a name to a scikit-learn regressor of your own. Each is cloned, fitted on five folds of your table
        and on all of it, and stacked with the other centres. A model that keeps one can be pickled, but not saved.
        It cannot be combined with `time_column` or `monotonic_cst`.
    horizon
        With `time_column`, how far ahead forecasts are wanted: a number of steps, or a duration. Back-tests and choices
        serve that range; rows further ahead are still forecast. By default, three tenths of a typical series' length.
    exposure_column
        The name or position of how long, or how much, each row was at risk. It is no feature. y and the forecasts are
        counts or costs over that exposure, and means are proportional to it. It cannot be combined with `time_column`
        or `centres`.
    absent_rows
        With `time_column`, what a step with no row means: ``"zero"``, from the series' first row to the table's end, or
        ``"unknown"``. ``"auto"`` is ``"unknown"``, but refuses counts that seem to be a log without its zeros.

    Examples
    --------
    >>> import pyfast
    >>> X, y = [[0], [0], [1], [1]] * 25, [1, 2, 8, 9] * 25
    >>> pyfast.AutoForestRegressor(random_state=0).fit(X, y).predict_quantiles([[1]], [0.1, 0.9])
    array([[8., 9.]])
    """

    _fit_class = Model

    def __init__(
        self,
        y_bounds: ArrayLike | None = None,
        *,
        categorical_features: ArrayLike | None = "from_dtype",
        n_jobs: int | None = None,
        random_state: checks.RandomState = None,
        verbose: bool = False,
        time_column: str | int | None = None,
        unit_column: str | int | None = None,
        monotonic_cst: Mapping[Any, int] | ArrayLike | None = None,
        centres: Mapping[str, Any] | None = None,
        horizon: int | datetime.timedelta | np.timedelta64 | None = None,
        exposure_column: str | int | None = None,
        keep_rows: bool = False,
        absent_rows: str = "auto",
    ) -> None:
        self.y_bounds = y_bounds
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.time_column = time_column
        self.unit_column = unit_column
        self.monotonic_cst = monotonic_cst
        self.centres = centres
        self.horizon = horizon
        self.exposure_column = exposure_column
        self.keep_rows = keep_rows
        self.absent_rows = absent_rows

    @warns_once
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the members and weigh them. Weights are frequencies. Rows are drawn without regard to them, but a table
        of counts is first spelled out.

        Returns
        -------
        self
            The fitted estimator.
        """
        learners = LEARNERS_ON_ROWS if checks.flag("keep_rows", self.keep_rows) else LEARNERS
        limits = checks.bounds(self.y_bounds)
        seed = checks.seed(self.random_state)
        horizon = read_horizon(self.horizon, self.time_column)
        if checks.choice("absent_rows", self.absent_rows, MEANINGS) == "zero" and self.time_column is None:
            raise ValueError("absent_rows='zero' fills the steps of series, so it needs a time_column")
        table = Input(X)
        roles = {name: getattr(self, name) for name in ("unit_column", "time_column", "exposure_column")}
        has_role = {name: key is not None for name, key in roles.items()}
        _refuse_clashes(**has_role)
        signs = _read_signs(self.monotonic_cst, table)
        training = self._read(table.data, y, sample_weight, amounts=np.flatnonzero(signs).tolist(), **roles)
        if keys := names_among_numbers(training, table):
            training = self._read(table.data, y, sample_weight, keys=keys, **roles)
        if self.time_column is None and self.exposure_column is None:
            training = training.with_texts(table, table.declared(self.categorical_features))
        training = with_one_spelling(training).with_sketch()
        training.note_repeats()
        signs = _checked_signs(signs, training)
        centres = _given_centres(self.centres, table)
        _refuse_clashes(**has_role, monotonic_cst=bool(signs.any()), centres=bool(centres))
        counted = training.y if training.w is None else training.y[training.w > 0]
        checks.within_bounds(np.append(counted, 0) if self.absent_rows == "zero" else counted, limits)
        if self.y_bounds is None and counted.min() >= 0:
            limits = 0.0, limits[1]
        training = training.with_counts(may_spell_out=not centres)  # those read the user's own table
        training, history = read_history(training, table, horizon, self.absent_rows, seed)
        with self._workers() as workers, one_blas_thread():
            # The user's centres come last, so that one which earns no weight changes nothing.
            self._fit = fit_best_model(Task.of(training, limits, signs, seed, workers), [*learners, *centres], history)
        return self

    def _series_model(self, method: str) -> Model:
        if self.time_column is None and self._fitted.series_keys is None:
            raise ValueError(f"{method} needs a model that follows a time_column, and this one has none")
        return self._fitted.refuse_update(method) if self._fitted.series_keys is None else self._fitted

    @warns_once
    def update(self, X: Any, y: ArrayLike) -> Self:
        """Take in new observations, with no refit, so that forecasts go on from them. It needs `time_column`.

        A row is known by its series and its time. A late one fills its gap. A repeated or corrected one takes the place
        of the earlier, with a warning. A new series is forecast from its own values alone until the next fit. One batch
        is the same as its rows day by day, and a failed update changes nothing.

        Returns
        -------
        self
            The updated estimator.
        """
        table = Input(X)
        bounds = checks.bounds(self.y_bounds)
        with _updating:
            fit = self._series_model("update")
            positions = fit.schema.match(table, type(self).__name__)
            if not len(table) and not np.size(y):  # a day with no rows
                return self
            values = self._read_targets(np.atleast_1d(checks.floats("y", y)), len(table))
            checks.within_bounds(values, bounds)
            check_aligned(X=X, y=y)
            self._fit = fit.updated(table, positions, values, bounds)
        return self

    @warns_once
    def make_future_dataframe(
        self, horizon: int | datetime.timedelta | np.timedelta64 | None = None, *, include_ended: bool = False
    ) -> Any:
        """Returns the next rows of each series, from its own end, in the kind of table that `fit` was given.

        It has the time, the columns that name the series, and those that never change within one, each in its own type;
        add any others. Month ends, business days and time zones are kept. An array has every column, with NaN in the
        others.

        Parameters
        ----------
        horizon
            A number of steps, or a duration. By default the model's own.
        include_ended
            Whether to keep a series whose next rows would all lie before the table's end. By default it is left out,
            with a warning.
        """
        fit = self._series_model("make_future_dataframe")
        steps, seconds = read_horizon(self.horizon if horizon is None else horizon, self.time_column)
        return fit.next_rows(steps, seconds, checks.flag("include_ended", include_ended))

    def _together(self, table: Input, encoded: Encoded, groups: Array) -> Together:
        schema = self._fitted.schema
        return Together.of(schema, table, schema.match(table, type(self).__name__), encoded, groups)

    @contextmanager
    def _drawing(self, together: Together, draws: Draws) -> Iterator[tuple[Blocks, Forecasts, Workers]]:
        fit = self._fitted
        with self._workers() as workers, one_blas_thread():
            workers.stage("Drawing", len(together.places), "row")
            yield (
                fit.joint_scores(together, draws),
                lambda rows: fit.distributions(together.encoded.take(rows)),
                workers,
            )

    @warns_once
    def sample_jointly(self, X: Any, size: int = 1, random_state: checks.RandomState = None) -> Floats:
        """Returns scenarios, shape (n, size): each column is one draw of all the rows together.

        Each row keeps its own forecast. Later rows depend on each other as the errors of the same series did in the
        history. Other rows share the effects of their unit and of their categories, and the error of the fit itself.
        The order of the rows changes nothing.

        Parameters
        ----------
        size
            The number of scenarios.
        """
        table = Input(X)
        size = checks.whole("size", size, 1, MAX_DRAWS // max(1, len(table)))
        drawn = np.empty((len(table), size))
        together = self._together(table, self._encode(table), np.zeros(len(table), np.intp))
        with self._drawing(together, Draws(checks.seed(random_state), size)) as drawing:
            for rows, values in outcomes(*drawing):
                drawn[together.places[rows]] = values
        return drawn

    @warns_once
    def predict_total(self, X: Any, groups: ArrayLike | str | None = None) -> Forecast:
        """Returns the forecast of the rows' sum: one for each distinct group, in sorted order, with any missing one
        last.

        It is made of up to 4,000 scenarios as `sample_jointly` draws them, with far tails. Its mean is the sum of the
        rows' means. It is the same at every call, and in any order of the rows.

        Parameters
        ----------
        groups
            A column's name, a list of names, or a value for each row. A named column need not be one of the model's.
        """
        table, fit = Input(X), self._fitted
        check_aligned(X=X, groups=groups)
        keys, codes = grouping(groups, table)
        for name in names_in(groups, table):
            if isinstance(name, str) and fit.schema.names is not None and name not in fit.schema.names:
                table = Input(without_column(table.data, name, -1, 0))
        encoded = self._encode(table)
        has_one = np.bincount(codes, minlength=int(groups is None)) == 1
        among_several = np.where(has_one, -1, np.cumsum(~has_one) - 1)[codes]

        def of_several(_: Index) -> Distributions:
            together, count = self._together(table, encoded, among_several), int((~has_one).sum())
            draws = Draws(0, draws_for(len(together.places), count))
            with self._drawing(together, draws) as drawing:
                return totals(*drawing, among_several[together.places], count, draws.size)

        def of_one(some: Index) -> Distributions:
            return fit.distributions(encoded.take(np.unique(codes, return_index=True)[1][some]))

        return Forecast(Interleaved.of(has_one, [of_several, of_one]))._of_rows(None, keys)

    def _plain_parameters(self) -> dict[str, Any]:
        """A file holds no code, and so none of the user's own models."""
        fit = getattr(self, "_fit", None)
        if fit is not None and (names := fit.users_models):
            raise TypeError(f"this model keeps the centres {names}, which a model file cannot hold; use pickle")
        return super()._plain_parameters() | {"centres": None}

    def predict_weights(self, X: Any) -> csr_array:
        """Returns each training row's weight in each forecast: sparse, shape (n, training rows), rows summing to 1.

        They show comparable training rows. They describe the plain forests only, which in a series model are those of
        its fallback. So unlike a plain forest's weights they do not give the forecast.
        """
        fit = self._fitted
        return fit.schema.by_given_row(recorded(fit.record).row_weights(fit.features_of(self._encode(X))))
