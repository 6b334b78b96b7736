"""Reading a report's rows, and what a model says of their columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import checks
from .._base.native import Array, Floats
from .._conformal.calibration import for_estimator
from .._conformal.sources import is_ours
from .._estimators.conformal import ConformalRegressor
from .._forecasts import wrappers
from .._input import columns
from .._input.calendar import local_seconds
from .._input.categories import shown
from .._input.frames import Input, take_rows
from .._input.groups import group_column
from .._input.indexes import check_aligned
from .study import Course


def layers_of(model: Any) -> Iterator[Any]:
    """Through scikit-learn's wrappers, and through calibrations."""
    yield from (found := list(wrappers.planned_layers(model)))
    if isinstance(inner := found[-1], ConformalRegressor):
        estimator = inner.estimator_ if inner.__sklearn_is_fitted__() else inner.estimator
        yield from () if estimator is None else layers_of(estimator)


def innermost(model: Any, X: Any) -> wrappers.Unwrapped:
    """Return the fitted model inside any wrappers and calibrations, X as it reaches that, and the way back."""
    outer = wrappers.unwrap(model, X)
    if not isinstance(outer.estimator, ConformalRegressor):
        return outer
    calibration = outer.estimator._fitted
    inner = innermost(calibration.estimator, for_estimator(outer.X, calibration.unit))
    inverse = replace(inner.inverse, transformers=outer.inverse.transformers + inner.inverse.transformers)
    return inner._replace(inverse=inverse if inner.inverse.transformers else outer.inverse)


def name_of(baseline: Any) -> str:
    if not hasattr(baseline, "predict"):
        raise TypeError(f"baseline must be a model; got {type(baseline).__name__}")
    return f"the baseline {type(list(layers_of(baseline))[-1]).__name__}"


def gives_points(model: Any) -> bool:
    """Return whether it is another library's, and has no quantiles."""
    if model is None:
        return False
    inner = wrappers.core(model)
    return not (is_ours(inner) or isinstance(inner, ConformalRegressor) or wrappers.has_quantiles(inner))


def setting_of(model: Any, name: str) -> Any:
    return next((value for layer in layers_of(model) if (value := getattr(layer, name, None)) is not None), None)


def read_table(X: Any) -> Input:
    """A copy, since a report reads it long after."""
    table = Input(X)
    if not len(table):
        raise ValueError("X has 0 rows, while a minimum of 1 is required")
    return Input(take_rows(table.data, np.arange(len(table))))


def read_rows(X: Any, y: Any) -> tuple[Input, Floats]:
    table = read_table(X)
    outcomes = checks.targets(checks.floats("y", y), len(table)).copy()
    check_aligned(X=X, y=y)
    return table, outcomes


def positions_of(model: Any, table: Input, keys: list[Any]) -> list[int]:
    """Of those of a model's columns that the user's table has. A Pipeline may have made or renamed one, and after its
    transformers a position means nothing."""
    names = [*map(str, table.names or ())]
    is_transformed = any(wrappers.transformers_of(layer) for layer in layers_of(model))

    def is_there(key: Any) -> bool:
        return key in names if isinstance(key, str) else key is not None and not is_transformed

    return [table.position(key, "the model") for key in keys if is_there(key)]


def labelled(table: Input, keys: list[int]) -> tuple[Array, list[str]]:
    """A number for each row's combination of these columns, and the name of each combination."""
    groups = [group_column(table.column(key)) for key in keys]
    codes = np.column_stack([np.zeros(len(table), np.intp), *(own.codes for own in groups)])
    distinct, numbers = np.unique(codes, axis=0, return_inverse=True)
    names = [
        ", ".join(str(shown(own.labels[code])) for own, code in zip(groups, row[1:], strict=True)) for row in distinct
    ]
    return numbers.ravel(), names


def course_of(table: Input, time: int, keys: list[int]) -> Course:
    column = columns.as_amounts(table.column(time), table.title(time))
    times: Array = column.floats()
    if column.kind in (columns.DATE, columns.ZONED_DATE):
        times = local_seconds(times, column.zone).astype(np.int64).astype("M8[s]")
    series, names = labelled(table, keys)
    return Course(series, times, names)
