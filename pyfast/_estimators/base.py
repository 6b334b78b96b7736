"""What the estimators share: reading training data, forecasting in blocks, and saving."""

import copy
import copyreg
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from .._auto.model import Model
from .._base import checks
from .._base.findings import warn, warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import Stored, require
from .._base.workers import Workers
from .._data.training import Training
from .._encoding.data_checks import Tally
from .._encoding.schema import Encoded
from .._forecasts.distributions import Index
from .._forecasts.fit import Fit
from .._forecasts.forecast import Forecast, quantiles_of
from .._input.frames import Input
from .._input.indexes import check_aligned, index_of, is_labelled
from .._input.keys import Keys
from . import model_file

_BLOCK_CELLS = 2**21  # which bounds the memory of a prediction
_WORKING_CELLS = 32  # that any row takes on its way, however small the model
_SHARED_ROWS = 256  # fewer rows than this are not worth another thread
_MANY_TREES = 8  # from here it pays to visit rows by their leaf in one tree: neighbours share cached nodes
_WIDE_FRAME = 512  # columns: a wider frame gets blocks of as many rows as this one would
_LARGE_PREDICTION = 10_000  # rows: fewer are done before a progress bar could be read

StoredFit = TypeVar("StoredFit", bound=Stored)


def keeps_rows(estimator: Any) -> bool:
    """Return whether an estimator's file may hold single training rows. Those with no such parameter need them."""
    return checks.flag("keep_rows", getattr(estimator, "keep_rows", True))


@documented
class Estimator(RegressorMixin, BaseEstimator, Generic[StoredFit]):
    """All that fitting learns is one immutable object, assigned last, so a failed fit changes nothing."""

    _fit: StoredFit
    _fit_class: ClassVar[Any]

    def __init_subclass__(cls, **options: Any) -> None:
        cast(Any, super()).__init_subclass__(**options)
        if cls.__module__.startswith(__package__) and "_fit_class" in vars(cls):
            model_file.ESTIMATORS[cls.__name__] = cls

    @classmethod
    def _completed(cls, saved: dict[str, Any]) -> dict[str, Any]:
        """Return saved parameters with any newer ones at their defaults. Releases before `keep_rows` kept them."""
        parameters = inspect.signature(cls).parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        return defaults | ({"keep_rows": True} if "keep_rows" in defaults else {}) | saved

    def _fit_to_send(self) -> StoredFit | None:
        """Return the fit as a file or a pickle may hold it."""
        fit: StoredFit | None = getattr(self, "_fit", None)
        return fit if fit is None or keeps_rows(self) else fit._without_rows()

    def _state(self) -> dict[str, Any]:
        state = dict(cast(Any, super()).__getstate__())
        return state | {"_fit": self._fit_to_send()} if "_fit" in state else state

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the fit's pieces, among which may be another library's model."""
        return cast(Any, copyreg).__newobj__, (type(self),), self._state()

    def __getstate__(self) -> dict[str, Any]:
        """skops reads this, and gets the fit as the bytes of a model file. So there is one type to trust."""
        state = self._state()
        plain = self._plain_parameters()
        for name in plain.keys() & {"categorical_features", "monotonic_cst"}:
            state[name] = plain[name].tolist() if hasattr(plain[name], "tolist") else plain[name]
        return state | {"_fit": model_file.as_bytes(state["_fit"])} if "_fit" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        cast(Any, super()).__setstate__(self._completed(state))
        if isinstance(state.get("_fit"), bytes):
            self._with_fit(model_file.fit_from(state["_fit"]))

    def __copy__(self) -> Self:
        """A copy stays in the user's hands, so it keeps everything."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = cast(Any, super()).__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _fitted(self) -> StoredFit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first")
        return self._fit

    def _with_fit(self, fit: Any) -> Self:
        require(fit is None or isinstance(fit, self._fit_class), "the fit belongs to another estimator")
        if fit is not None:
            self._fit = fit
        return self

    def _read_targets(self, y: Any, n: int) -> Floats:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        values = checks.floats("y", y)
        if values.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; it is read as one value per row"
            warn(message, DataConversionWarning)
        if values.ndim == 2 and values.shape[1] > 1:
            raise ValueError(
                f"y must be one-dimensional; got shape {values.shape}. For several targets use JointForestRegressor, "
                "and for times with their events SurvivalForestRegressor"
            )
        return checks.targets(values, n)

    @warns_once
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns R² of the predicted means."""
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return float(cast(Any, super()).score(X, y, sample_weight))

    def _plain_parameters(self) -> dict[str, Any]:
        """The parameters as a model file holds them."""
        return dict(cast(Any, self).get_params(deep=False))

    def save(self, path: model_file.FilePath) -> None:
        """Write the fitted model to one file at exactly `path`. If that fails, any earlier file is left whole."""
        _ = self._fitted
        model_file.save(self, path)


ForecastFit = TypeVar("ForecastFit", bound=Fit)


def _block_rows(table: Input, cells_made: int) -> int:
    """The rows in a block, if each makes so many cells. Reading a piece of a frame's column has a fixed cost, which a
    block must have enough rows to repay."""
    n, width = table.shape
    if n > _SHARED_ROWS and (table.is_pandas or not table.is_all_numbers):
        width = min(width, _WIDE_FRAME)
    return max(1, _BLOCK_CELLS // max(width, cells_made))


class TableEstimator(Estimator[ForecastFit]):
    """An estimator that reads a table itself."""

    categorical_features: Any

    def _read(self, X: Any, y: Any, sample_weight: Any, events: Array | None = None, **roles: Any) -> Training:
        """A table with a time keeps its lone categories until it is known which of them name series."""
        table = Input(X)
        values = self._read_targets(y, len(table))
        w = checks.weights(sample_weight, len(table))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        training = Training.read(table, values, w, self.categorical_features, **roles)
        return training.without_lone(events=events) if training.time_feature is None else training

    def _plain_parameters(self) -> dict[str, Any]:
        """A file holds no Series, and the values of one that goes by name would be read by position."""
        parameters = super()._plain_parameters()
        signs: Any = parameters.get("monotonic_cst")
        if is_labelled(signs):
            parameters["monotonic_cst"] = {str(name): sign for name, sign in signs.items()}
        if is_labelled(marks := parameters["categorical_features"]) and marks.dtype.kind == "b":
            parameters["categorical_features"] = [str(name) for name in marks.index[marks]]
        return parameters

    def _workers(self, verbose: bool = True) -> Workers:
        return Workers(getattr(self, "n_jobs", 1), verbose and getattr(self, "verbose", False))

    @warns_once
    def _encode(self, X: Any) -> Encoded:
        fit = self._fitted
        table = Input.of(X)
        positions = fit.schema.match(table, type(self).__name__)
        encoded, tally = fit.schema.encode(table, positions)
        encoded.given = fit.consult(table, positions)
        fit.schema.report([tally], fit.expects_later)
        return encoded

    @warns_once
    def _in_blocks(
        self, X: Any, compute: Callable[[ForecastFit, Encoded, Index], Array], *shape: int, dtype: Any = np.float64
    ) -> Array:
        """compute(fit, encoded rows, their places) over all of X, a block at a time, so that memory stays bounded."""
        fit = self._fitted
        table = Input.of(X)
        positions = fit.schema.match(table, type(self).__name__)
        n = len(table)
        given = fit.consult(table, positions)
        step = 1 if n == 1 else _block_rows(table, max(len(fit.partitions), *shape, _WORKING_CELLS))
        if n <= min(step, _SHARED_ROWS):
            encoded, tally = fit.schema.encode(table, positions)
            encoded.given = given
            found = np.ascontiguousarray(compute(fit, encoded, slice(None)), dtype)
            fit.schema.report([tally], fit.expects_later)
            return found
        out = np.empty((n, *shape), dtype)

        def block(rows: slice) -> Tally:
            encoded, tally = fit.schema.encode(table, positions, rows)
            where: Index = rows
            if len(encoded.x) > _SHARED_ROWS and len(fit.partitions) >= _MANY_TREES:
                order = np.argsort(fit.neighbourhoods(encoded))
                encoded = Encoded(encoded.x.take(order, axis=0), encoded.complete)
                where = order + rows.start
            encoded.given = {name: values[where] for name, values in given.items()}
            out[where] = compute(fit, encoded, where)
            return tally

        with self._workers(verbose=n >= _LARGE_PREDICTION) as workers:
            workers.stage("Predicting", n, "row")
            rounds = -(-n // (step * workers.threads))
            step = -(-n // (rounds * workers.threads))
            tallies = []
            for tally in workers.map(block, [slice(at, at + step) for at in range(0, n, step)], brief=True):
                tallies.append(tally)
                workers.advance(tally.n_rows)
        fit.schema.report(tallies, fit.expects_later)
        return out

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in fitting."""
        return self._fitted.schema.n_columns

    @property
    def feature_names_in_(self) -> Array:
        """The column names seen in fitting; defined only if all were strings."""
        if not self._fitted.schema.names_are_text:
            raise AttributeError("feature_names_in_ is defined only after fitting on columns named by strings")
        return np.array(self._fitted.schema.names, object)


@documented
class Forecaster(TableEstimator[ForecastFit]):
    """An estimator that forecasts the whole distribution of one target."""

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Floats:
        """Returns the means, shape (n,); or the `quantiles`, shape (n, levels), or (n,) for one given as a number."""
        if quantiles is None:
            return self._in_blocks(X, lambda fit, rows, _: fit.means(rows))
        predicted = self.predict_quantiles(X, quantiles)
        return predicted if np.ndim(quantiles) else predicted[:, 0]

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> Floats:
        """Returns the quantiles at any levels from 0 to 1, in the order asked: shape (n, len(quantiles))."""
        levels = checks.levels("quantiles", quantiles)
        return self._in_blocks(X, lambda fit, rows, _: quantiles_of(fit.distributions(rows), levels), len(levels))

    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> Floats:
        """Returns the central intervals, shape (n, 2). `ConformalRegressor` gives them a coverage guarantee."""
        return self.predict_quantiles(X, checks.central_levels(confidence_level))

    @warns_once
    def predict_distribution(self, X: Any) -> Forecast:
        """Returns the whole distribution of each row."""
        fit, table = self._fitted, Input.of(X)
        forecast = Forecast(fit.distributions(self._encode(table)))
        positions = fit.schema.match(table, type(self).__name__) if fit.key_columns else []
        keys = {fit.schema.name(k): positions[k] for k in sorted(fit.key_columns) if positions[k] >= 0}
        return forecast._of_rows(index_of(X), Keys.of(table, keys))


AutomaticModel = TypeVar("AutomaticModel", bound=Model)


@documented
class ModelEstimator(Forecaster[AutomaticModel]):
    """An estimator whose fit is one of the automatic models, each of which describes itself."""

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's share of the blend, by name. A series model's are averaged over the horizon."""
        return self._fitted.member_weights

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the forests' gains and the centres' variance, weighed as the forecast uses them. In a
        series model, `time_column` has the share of each series' own history."""
        return self._fitted.importances.copy()

    def oob_distribution(self) -> Forecast:
        """Returns each training row's forecast by the parts that never saw it, or its unit, in training order.

        It is a rough guide: the weights have seen the row's target, and its centre comes from less of the model than a
        new row's. With `time_column` it is each row's latest back-test, or NaN if none asked for the row.
        """
        return Forecast(self._fitted.out_of_bag().take(self._fitted.schema.given_rows))

    def summary(self) -> str:
        """Returns what was chosen, in plain words and with the held-out losses."""
        return "\n\n".join(self._fitted.paragraphs()) + "\n"
