"""The kind of table that a user gave, and the types of its columns, so that such a table can be given back."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from .._base.native import Floats
from .._base.stored import Stored, require
from .._input.calendar import Zone
from .._input.categories import shown
from .._input.columns import DATE, DURATION, EMPTY, NUMBER, ZONED_DATE
from .._input.digits import as_digits
from .._input.frames import Input
from .._input.text import as_iso
from .schema import Schema

_MICROSECONDS = 10**6  # in a second: about the finest that a date in seconds holds
_USUAL_TYPES = {NUMBER: "f8", DATE: "M8[us]", ZONED_DATE: "M8[us]", DURATION: "m8[us]"}
_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
_TYPES = *_INTEGERS, "Float32", "Float64", "Boolean", "String", "Categorical", "Enum", "Date", "Datetime", "Duration"

Type = tuple[str, ...]
"""The name of a narwhals type, and then a time's unit or an Enum's values. It is empty if nothing is known."""


def _in_zone(moments: Any, zone: Zone) -> list[datetime.datetime]:
    rules = ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone or 0))
    return [moment.replace(tzinfo=datetime.UTC).astimezone(rules) for moment in moments.astype("M8[us]").tolist()]


def _cell(category: Any) -> Any:
    """Return a category as the object that it came from. Only pandas has intervals and periods."""
    if not isinstance(category, tuple) or category[0] not in ("interval", "period"):
        return shown(category)
    import pandas

    if category[0] == "period":
        return pandas.Period(ordinal=category[2], freq=category[1])
    ends = (pandas.Timestamp(end) if isinstance(end, datetime.datetime) else end for end in map(shown, category[1:3]))
    return pandas.Interval(*ends, closed=category[3])


def decoded(schema: Schema, feature: int, values: Floats, numpy_type: str | None = None) -> Any:
    """Return a column's cells from their encoded form: as an array where that can hold them, or else a list."""
    if known := schema.known(feature):
        categories = [*map(_cell, known), None]
        return [categories[code] for code in np.nan_to_num(values, nan=-1).astype(np.intp).tolist()]
    kind = schema.kinds[feature]
    if schema.digits is not None and feature == schema.digits[0]:
        return as_digits(values, schema.digits[1]).astype(numpy_type or np.int64)
    if kind in (NUMBER, EMPTY):
        is_whole = numpy_type != "f8" and not (values % 1).any() and (np.abs(values) < 2**63).all()
        return values.astype(np.int64) if is_whole else values
    times = np.rint(np.nan_to_num(values) * _MICROSECONDS).astype(np.int64).astype(_USUAL_TYPES[kind])
    if kind == ZONED_DATE:
        return [
            None if lacks else own
            for own, lacks in zip(_in_zone(times, schema.zones[feature]), np.isnan(values), strict=True)
        ]
    times[np.isnan(values)] = "NaT"
    return times.astype("M8[D]").tolist() if numpy_type == "M8[D]" else times.astype(numpy_type or times.dtype)


def _as_text(cells: Any, example: str) -> list[str]:
    """Return times as text like the example: digits, or ISO 8601 to the same precision."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind != "M":
        return [*map(str, cells.tolist())]
    separator = example[10:11] or "T"
    if isinstance(cells, np.ndarray):
        return [text.replace("T", separator)[: len(example)] for text in cells.astype("M8[us]").astype(str).tolist()]
    return [cell.isoformat(separator).replace("+00:00", "Z" if example[-1] == "Z" else "+00:00") for cell in cells]


def _type_of(dtype: Any) -> Type:
    name = type(dtype).__name__
    if name == "Enum":
        return (name, *dtype.categories) if all(type(each) is str for each in dtype.categories) else ("Categorical",)
    return () if name not in _TYPES else (name, dtype.time_unit) if name in ("Datetime", "Duration") else (name,)


def _series(name: str, cells: Any, wanted: Type, library: Any) -> nw.Series[Any]:
    """Return the cells in the wanted type, where that holds them as they are. Text that was read as numbers stays
    numbers, and whole numbers with a missing one are left to the library."""
    kind, *details = wanted or ("",)
    has_gap = bool(np.isnan(cells).any()) if isinstance(cells, np.ndarray) else None in cells
    if kind == "UInt64" and not has_gap:
        cells = np.array(cells, np.uint64)
    series: nw.Series[Any] = nw.from_dict({name: cells}, backend=library).get_column(name)
    if kind in ("Datetime", "Duration"):
        zone = [getattr(series.dtype, "time_zone", None)] if kind == "Datetime" else []
        return series.cast(getattr(nw, kind)(details[0], *zone))
    if kind == "Enum" and series.dtype == nw.String:
        return series.cast(nw.Enum(list(dict.fromkeys([*details, *series.drop_nulls().to_list()]))))
    if kind == "Categorical" and (series.dtype == nw.String or library == "pandas"):
        return series.cast(nw.Categorical)
    if kind in (*_INTEGERS, "Boolean") and not has_gap:
        narrowed = np.array(cells).astype(bool if kind == "Boolean" else kind.lower())
        return nw.new_series(name, narrowed, backend=library) if (narrowed == cells).all() else series
    return series.cast(getattr(nw, kind)) if kind in ("Float32", "Float64", "Date") else series


@dataclass(frozen=True, eq=False)
class Form(Stored):
    """`library` is a frame's, or "dict" or "array". A frame has `types`, one for each column. The time has a NumPy
    type; if it held Periods, their `period`; and if it was `text`, a cell of it, with any date in ISO 8601."""

    library: str
    time_type: str | None
    period: str | None
    types: tuple[Type, ...] = ()
    text: str | None = None

    def __post_init__(self) -> None:
        require(all(own[0] in _TYPES for own in self.types if own), "an unknown type of column")

    @classmethod
    def of(cls, table: Input, time: int) -> "Form":
        library = "array" if table.names is None else "dict"
        types: list[Type] = []
        if table.names is not None and not isinstance(table.data, dict):
            frame = nw.from_native(table.data, eager_only=True)
            library = str(frame.implementation)
            types = [*map(_type_of, frame.schema.values())]
        [cell] = table.column(time, slice(1)).distinct().cells or [None]
        time_type = None
        if isinstance(cell, np.datetime64 | np.timedelta64):
            time_type = cell.dtype.str[1:]
        elif type(cell) is datetime.date:
            time_type = "M8[D]"
        elif isinstance(cell, float):
            time_type = "f8"
        period = getattr(cell, "freqstr", None) if hasattr(cell, "start_time") else None
        return cls(library, time_type, period, tuple(types), as_iso(cell.strip()) if isinstance(cell, str) else None)

    def table(self, schema: Schema, columns: Mapping[int, Floats], time: int) -> Any:
        """Return the table of some encoded columns. An array has no names, so it has all the columns, with missing
        values in the others."""
        cells = {
            feature: decoded(schema, feature, columns[feature], self.time_type if feature == time else None)
            for feature in sorted(columns)
        }
        if self.text is not None:
            cells[time] = _as_text(cells[time], self.text)
        if self.library == "array":
            is_numeric = all(np.asarray(own).dtype.kind in "if" for own in cells.values())
            is_exact = not any(
                schema.known(k) and np.abs(np.array(own, float)).max() >= 2**53
                for k, own in cells.items()
                if is_numeric
            )
            array = np.full(
                (len(columns[time]), schema.n_columns), np.nan, float if is_numeric and is_exact else object
            )
            for feature, own in cells.items():
                array[:, feature] = list(own)
            return array
        if self.library == "dict":
            return {schema.name(feature): list(own) for feature, own in cells.items()}
        library = cast(Any, self.library)
        each = (_series(schema.name(k), own, self.types[k] if self.types else (), library) for k, own in cells.items())
        frame = nw.concat([own.to_frame() for own in each], how="horizontal").to_native()
        if self.period is not None:
            frame[schema.name(time)] = frame[schema.name(time)].dt.to_period(self.period)
        return frame
