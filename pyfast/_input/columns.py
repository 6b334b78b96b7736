"""Reading one column of a table, whatever library it came from."""

import datetime
import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._base.checks import as_array, is_missing
from .._base.native import Array, Floats
from . import text
from .arrow import arrow_type, chunks_of
from .calendar import Zone, zone_of
from .categories import NANOSECONDS, is_category, nanoseconds

NUMBER = "numbers"
CATEGORY = "labels"
EMPTY = "no values"
DATE = "dates without a time zone"
ZONED_DATE = "dates with a time zone"
DURATION = "durations"
KINDS = (NUMBER, CATEGORY, EMPTY, DATE, ZONED_DATE, DURATION)


class Distinct(NamedTuple):
    """The different cells of a column, and which of them each row holds: −1 where it is missing."""

    cells: list[Any]
    which: Array

    def per_row(self, per_cell: Any) -> Floats:
        """One number for each row from one for each cell, and NaN where it is missing."""
        return np.append(np.asarray(per_cell, np.float64), np.nan)[self.which]


@dataclass
class Column:
    """A column's kind, with its values as floats (times in seconds) or as distinct Python objects."""

    kind: str
    floats: Callable[[], Floats]
    distinct: Callable[[], Distinct]
    is_category: bool = False
    order: list[Any] | None = None  # the levels of an ordered category
    zone: Zone = None


def _distinct_cells(cells: list[Any]) -> Distinct:
    present = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
    place = {cell: k for k, cell in enumerate(present)}
    which = np.array([place.get(cell, -1) for cell in cells], np.intp)
    if present and getattr(present[0], "tzinfo", None) is not None:  # Python takes an hour that is repeated for one
        folds = np.array([getattr(cell, "fold", 0) for cell in cells], np.intp)
        rows = np.flatnonzero(which >= 0)
        _, firsts, which[rows] = np.unique(2 * which[rows] + folds[rows], return_index=True, return_inverse=True)
        present = [cells[row] for row in rows[firsts]]
    return Distinct(present, which)


def _distinct_values(values: Array) -> Distinct:
    present = values == values
    which = np.full(len(values), -1)
    distinct, which[present] = np.unique(values[present], return_inverse=True)
    return Distinct(list(distinct) if values.dtype.kind in "mM" else distinct.tolist(), which)


def _seconds(times: Array) -> Floats:
    """NumPy dates or durations as seconds. Whole seconds are split off first, so that the unit cannot matter."""
    whole = times.astype(times.dtype.kind + "8[s]")
    if np.datetime_data(times.dtype)[0] in ("ms", "us", "ns"):
        fraction = (times - whole) / np.timedelta64(1, "s")
    else:
        fraction = np.where(np.isnat(times), np.nan, 0.0)
    return np.asarray(whole.astype(np.int64) + fraction, np.float64)


def _kind_of_cell(cell: Any, name: str) -> str:
    if isinstance(cell, str | enum.Enum) and not isinstance(cell, Real):
        return CATEGORY
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return DURATION
    if isinstance(cell, Real | Decimal | np.bool_):
        return NUMBER
    if isinstance(cell, datetime.date | np.datetime64):
        return DATE if getattr(cell, "tzinfo", None) is None else ZONED_DATE
    if is_category(cell):
        return CATEGORY
    raise TypeError(
        f"{name} holds a {type(cell).__name__}; an argument must be a string, a number, a date or a duration"
    )


def _spelled(cell: Any, read: Callable[[str], Any], blank: Any) -> Any:
    """Return what a cell's text spells. Any other cell stays as it is."""
    if not isinstance(cell, str):
        return cell
    if text.is_blank(cell):
        return blank
    return cell if (value := read(cell)) is None else value


def _floats_of_cells(cells: list[Any], name: str) -> Floats:
    cells = [_spelled(cell, text.number_in, np.nan) for cell in cells]
    if categories := [cell for cell in cells if not isinstance(cell, Real | Decimal | np.bool_)]:
        raise ValueError(
            f"{name} holds the text {categories[0]!r} where numbers are expected; "
            "convert it, or name it in categorical_features"
        )
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64") from None


def _of_distinct(distinct: Distinct, name: str) -> Column:
    """Among numbers, text must spell one, unless the column is declared categorical."""
    cells = distinct.cells
    examples = {(type(cell), getattr(cell, "tzinfo", None) is None): cell for cell in cells}
    kinds = {_kind_of_cell(cell, name) for cell in examples.values()} or {EMPTY}
    if kinds <= {CATEGORY, NUMBER, EMPTY}:
        kind = NUMBER if NUMBER in kinds else kinds.pop()
        return Column(kind, lambda: distinct.per_row(_floats_of_cells(cells, name)), lambda: distinct)
    if len(kinds) > 1:
        raise ValueError(f"{name} mixes {' and '.join(sorted(kinds))}")

    def seconds() -> Floats:
        parts = (divmod(nanoseconds(cell), NANOSECONDS) for cell in cells)
        return distinct.per_row([whole + rest / NANOSECONDS for whole, rest in parts])

    return Column(kinds.pop(), seconds, lambda: distinct, zone=zone_of(getattr(cells[0], "tzinfo", None)))


def of_cells(cells: list[Any], name: str) -> Column:
    """A column of Python objects."""
    cells = [None if is_missing(cell) else cell for cell in cells]
    for cell in {type(cell): cell for cell in cells if cell is not None}.values():
        _kind_of_cell(cell, name)  # so that what cannot be hashed is named
    return _of_distinct(_distinct_cells(cells), name)


def of_array(values: Array, name: str) -> Column:
    kind = values.dtype.kind
    if np.ma.isMaskedArray(values):
        return of_cells(list(values), name)
    if kind in "biuf":
        return Column(NUMBER, lambda: values.astype(np.float64), lambda: _distinct_values(values))
    if kind in "mM":
        return Column(DATE if kind == "M" else DURATION, lambda: _seconds(values), lambda: _distinct_values(values))
    if kind == "c":
        raise ValueError(f"Complex data not supported, in {name}")
    return of_cells((values.astype(str) if kind == "S" else values).tolist(), name)


def _distinct_of_series(series: nw.Series[Any]) -> Distinct:
    native = series.to_native()
    if nw.dependencies.is_pandas_series(native):
        which, cells = native.factorize()
        if not any(map(is_missing, listed := cells.tolist())):
            return Distinct(listed, which)
    return _distinct_cells(series.to_list())


def _floats_of_series(series: nw.Series[Any], name: str) -> Floats:
    native = series.to_native()
    values = as_array(native) if nw.dependencies.is_polars_series(native) else series.to_numpy()
    return values.astype(np.float64) if values.dtype.kind in "biuf" else of_cells(series.to_list(), name).floats()


def _order_of(series: nw.Series[Any]) -> list[Any] | None:
    """Only pandas and Arrow record that a category's order was meant. A polars Enum always has one."""
    native = series.to_native()
    if (kind := arrow_type(native)) is not None:
        return chunks_of(native).combine_chunks().dictionary.to_pylist() if kind.ordered else None
    return native.dtype.categories.tolist() if getattr(native.dtype, "ordered", False) else None


def of_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Column(NUMBER, lambda: _floats_of_series(series, name), lambda: _distinct_of_series(series))
    if dtype in (nw.Categorical, nw.Enum):
        distinct = _distinct_of_series(series)
        return Column(
            CATEGORY, lambda: _of_distinct(distinct, name).floats(), lambda: distinct, True, _order_of(series)
        )
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        pandas_zone = getattr(getattr(series.to_native(), "dtype", None), "tz", None)
        zone = zone_of(pandas_zone or dtype.time_zone)
        return Column(ZONED_DATE, of_array(in_utc, name).floats, lambda: _distinct_of_series(series), zone=zone)
    if dtype in (nw.Datetime, nw.Duration, nw.Date):
        return of_array(series.to_numpy(), name)
    if dtype == nw.String and str(getattr(series.to_native(), "dtype", "")) != "object":
        return replace(_of_distinct(_distinct_of_series(series), name), kind=CATEGORY)
    return of_cells(series.to_list(), name)


def of_any(values: Any, name: str, rows: slice = slice(None)) -> Column:
    """Some rows of a series, an array or a list."""
    if isinstance(values, np.ndarray):
        if values.ndim != 1:
            raise ValueError(f"{name} must be one-dimensional; got shape {values.shape}")
        return of_array(values[rows], name)
    series = values if isinstance(values, list) else nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(series, nw.Series):
        return of_series(series if rows.indices(len(series)) == (0, len(series), 1) else series[rows], name)
    cells = values[rows]
    return of_cells(cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells), name)


def without_category(column: Column, name: str) -> Column:
    """A category column as the plain values that it holds."""
    return _of_distinct(column.distinct(), name) if column.is_category else column


def _of_spelled(column: Column, name: str, read: Callable[[Any], Any]) -> Column:
    cells, which = column.distinct()
    spelled = _distinct_cells([*map(read, cells)])
    return _of_distinct(Distinct(spelled.cells, np.append(spelled.which, -1)[which]), name)


def as_numbers(column: Column, name: str) -> Column:
    """Return a column of text as the numbers that it spells. Its `floats` refuse any text that spells none."""
    return _of_spelled(column, name, lambda cell: _spelled(cell, text.number_in, None))


def as_dates(column: Column, name: str) -> Column:
    """Return a column of text as the dates that it spells. A pandas Period is the moment at which it starts."""

    def read(cell: Any) -> Any:
        date = _spelled(cell, text.date_in, None)
        if isinstance(date, str):
            raise ValueError(f"{name} holds the text {cell!r} where dates are expected; write it as 2024-12-31")
        return getattr(date, "start_time", date)

    return _of_spelled(column, name, read)


def as_read(column: Column, name: str) -> Column:
    """Return a column of text as the numbers or dates that are its one reading. Any other stays as it is."""
    if column.kind != CATEGORY or column.is_category or text.reading_of(column.distinct().cells) in (None, text.CODES):
        return column
    return as_amounts(column, name)


def as_amounts(column: Column, name: str) -> Column:
    """Return a column that must hold numbers or dates as those, if its categories have such a reading."""
    if column.kind != CATEGORY:
        return column
    cells = column.distinct().cells
    reading = text.DATES if cells and all(hasattr(cell, "start_time") for cell in cells) else text.reading_of(cells)
    return column if reading is None else (as_dates if reading == text.DATES else as_numbers)(column, name)
