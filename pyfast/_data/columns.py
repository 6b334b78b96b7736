"""Reading one column of a table, whatever library it came from."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.checks import is_missing
from .._base.native import Array, Floats

NUMBER, LABEL, EMPTY = "numbers", "labels", "no values"
DATE, ZONED_DATE, DURATION = "dates without a time zone", "dates with a time zone", "durations"
KINDS = (NUMBER, LABEL, EMPTY, DATE, ZONED_DATE, DURATION)

Label = str | int | float


@dataclass
class Column:
    """A column's kind, with its values as floats (times in seconds) or as Python objects (None if missing)."""

    kind: str
    floats: Callable[[], Floats]
    cells: Callable[[], list[Any]]


def _seconds(times: Array) -> Floats:
    """NumPy dates or durations as seconds. Whole seconds are split off first, so that the unit cannot matter."""
    whole = times.astype(times.dtype.kind + "8[s]")
    if np.datetime_data(times.dtype)[0] in ("ms", "us", "ns"):
        fraction = (times - whole) / np.timedelta64(1, "s")
    else:
        fraction = np.where(np.isnat(times), np.nan, 0.0)
    return np.asarray(whole.astype(np.int64) + fraction, np.float64)


def _of_times(times: Array, kind: str) -> Column:
    return Column(kind, lambda: _seconds(times), lambda: _seconds(times).tolist())


def _kind_of_cell(cell: Any, name: str) -> str:
    if isinstance(cell, str):
        return LABEL
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return DURATION
    if isinstance(cell, Real | Decimal | np.bool_):
        return NUMBER
    if isinstance(cell, datetime.date | np.datetime64):
        return DATE if getattr(cell, "tzinfo", None) is None else ZONED_DATE
    raise TypeError(
        f"{name} holds a {type(cell).__name__}; an argument must be a string, a number, a date or a duration"
    )


def _as_numpy_time(cell: Any) -> Any:
    if hasattr(cell, "to_numpy"):  # pandas' scalars, which keep nanoseconds
        return cell.to_numpy()
    if getattr(cell, "tzinfo", None) is not None:
        return cell.astimezone(datetime.UTC).replace(tzinfo=None)
    return cell


def of_cells(cells: list[Any], name: str) -> Column:
    """A column of Python objects. Text mixed with numbers has no float form, and can only be declared categorical."""
    cells = [None if is_missing(cell) else cell for cell in cells]
    examples = {(type(cell), getattr(cell, "tzinfo", None) is None): cell for cell in cells if cell is not None}
    kinds = {_kind_of_cell(cell, name) for cell in examples.values()} or {EMPTY}
    if kinds <= {LABEL, NUMBER, EMPTY}:
        kind = NUMBER if NUMBER in kinds else kinds.copy().pop()
        return Column(kind, lambda: _floats_of_cells(cells, name), lambda: cells)
    if len(kinds) > 1:
        raise ValueError(f"{name} mixes {' and '.join(sorted(kinds))}")
    times = np.array([_as_numpy_time(cell) for cell in cells], "m8" if kinds == {DURATION} else "M8")
    return _of_times(times, kinds.pop())


def _floats_of_cells(cells: list[Any], name: str) -> Floats:
    for cell in cells:
        if isinstance(cell, str):
            raise ValueError(
                f"{name} holds the text {cell!r} where numbers are expected; "
                "convert it, or name it in categorical_features"
            )
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64") from None


def of_array(values: Array, name: str) -> Column:
    kind = values.dtype.kind
    if np.ma.isMaskedArray(values):
        return of_cells(list(values), name)
    if kind in "biuf":
        return Column(NUMBER, lambda: values.astype(np.float64), values.tolist)
    if kind in "mM":
        return _of_times(values, DATE if kind == "M" else DURATION)
    if kind == "c":
        raise ValueError(f"Complex data not supported, in {name}")
    return of_cells((values.astype(str) if kind == "S" else values).tolist(), name)


def _cells_of_series(series: nw.Series[Any]) -> list[Any]:
    cells = series.to_list()
    for at in np.flatnonzero(series.is_null().to_numpy()).tolist():
        cells[at] = None
    return cells


def _floats_of_series(series: nw.Series[Any], name: str) -> Floats:
    values = series.to_numpy()
    return (
        values.astype(np.float64) if values.dtype.kind in "biuf" else _floats_of_cells(_cells_of_series(series), name)
    )


def of_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Column(NUMBER, lambda: _floats_of_series(series, name), lambda: _cells_of_series(series))
    if dtype in (nw.Categorical, nw.Enum):
        cells = _cells_of_series(series)
        return Column(LABEL, lambda: of_cells(cells, name).floats(), lambda: cells)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        return _of_times(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), ZONED_DATE)
    if dtype in (nw.Datetime, nw.Duration, nw.Date):
        return of_array(series.to_numpy(), name)
    cells = _cells_of_series(series)
    if dtype == nw.String and set(map(type, cells)) <= {str, type(None)}:
        return Column(LABEL, lambda: _floats_of_cells(cells, name), lambda: cells)
    return of_cells(cells, name)


def as_label(cell: Any) -> Label:
    """The form in which a label is stored: 1, 1.0 and True are one label, and other objects go by their text."""
    if not isinstance(cell, Real | Decimal | np.bool_):
        return str(cell)
    number: Any = cell
    return int(number) if math.isfinite(number) and number == int(number) else float(number)


def distinct_labels(cells: list[Any]) -> dict[Any, Label]:
    """Each distinct cell that is not missing, with its label."""
    return {cell: as_label(cell) for cell in set(cells) if not is_missing(cell)}


def in_order(labels: Any) -> tuple[Label, ...]:
    """Distinct labels in sorted order, numbers before text."""
    return tuple(sorted(set(labels), key=lambda label: (isinstance(label, str), label)))


def look_up(cells: list[Any], found: dict[Any, Label], codes: dict[Label, int]) -> Floats:
    """Each cell's code; NaN if it is missing or its label is new."""
    by_cell = {cell: codes.get(label, math.nan) for cell, label in found.items()}
    return np.fromiter(map(by_cell.get, cells, repeat(math.nan)), np.float64, len(cells))
