"""Categories: one stored form for each value, whatever library or type it came in."""

import datetime
import enum
import math
import uuid
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.cached import cached_property
from . import text

# Text, a number, or a tuple of a kind and the plain values that identify the category within that kind.
Category = str | int | float | tuple[Any, ...]

NANOSECONDS = 10**9
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
TIME_TYPES = datetime.date, datetime.timedelta, np.datetime64, np.timedelta64


def nanoseconds(cell: Any) -> int:
    """A duration, or a date's distance from 1970. Python's integers do not wrap, however far the date is."""
    if hasattr(cell, "to_numpy"):  # pandas' scalars, which keep nanoseconds
        cell = cell.to_numpy()
    if isinstance(cell, np.datetime64 | np.timedelta64):
        whole = cell.astype(cell.dtype.kind + "8[s]")
        is_mean = np.datetime_data(cell.dtype)[0] in ("Y", "M")  # as a duration, those have their mean length
        rest = 0 if is_mean else int((cell - whole) // np.timedelta64(1, "ns"))
        return int(whole.astype(np.int64)) * NANOSECONDS + rest
    if isinstance(cell, datetime.datetime):
        cell = cell - (_EPOCH if cell.tzinfo is None else _EPOCH.replace(tzinfo=datetime.UTC))
    elif isinstance(cell, datetime.date):
        cell = cell - _EPOCH.date()
    return int(cell // _MICROSECOND) * 1000


def _as_number(cell: Any) -> int | float:
    return int(cell) if math.isfinite(cell) and cell == int(cell) else float(cell)


def as_category(cell: Any) -> Category:
    """Equal values get equal categories: 1, 1.0 and True are one, and so is an instant in any time zone."""
    if isinstance(cell, enum.Enum):
        return as_category(cell.value)
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return "duration", nanoseconds(cell)
    if isinstance(cell, int):
        return int(cell)
    if isinstance(cell, Real | Decimal | np.bool_):
        return _as_number(cell)
    if isinstance(cell, TIME_TYPES):
        return "date" if getattr(cell, "tzinfo", None) is None else "zoned date", nanoseconds(cell)
    if isinstance(cell, datetime.time):
        moment = datetime.datetime.combine(_EPOCH, cell)
        return "time" if cell.tzinfo is None else "zoned time", nanoseconds(moment) % (86_400 * NANOSECONDS)
    if isinstance(cell, uuid.UUID):
        return "uuid", cell.int
    if isinstance(cell, tuple):
        return "tuple", *map(as_category, cell)
    pandas = nw.dependencies.get_pandas()
    if pandas and isinstance(cell, pandas.Interval):
        return "interval", as_category(cell.left), as_category(cell.right), cell.closed
    if pandas and isinstance(cell, pandas.Period):
        return "period", cell.freqstr, cell.ordinal, str(cell)
    return "object", type(cell).__name__, str(cell)


def is_category(cell: Any) -> bool:
    """Whether a cell that is neither a number nor a time has a value to be matched by."""
    return isinstance(cell, enum.Enum) or family(as_category(cell)) not in ("object", "tuple")


def category_by_text(cell: Any) -> Category:
    """The rule of format version 1, which its models keep: whatever is not a number goes by its text."""
    return _as_number(cell) if isinstance(cell, Real | Decimal | np.bool_) else str(cell)


def family(category: Category) -> str:
    """Categories of different families can never match."""
    if isinstance(category, tuple):
        return str(category[0])
    return "text" if isinstance(category, str) else "number"


def _sort_key(category: Category) -> tuple[int, Any]:
    if isinstance(category, tuple):
        return 2, tuple(map(_sort_key, category))
    return int(isinstance(category, str)), category


def in_order(categories: Iterable[Category]) -> tuple[Category, ...]:
    """Distinct categories in sorted order: numbers, then text, then the rest."""
    return tuple(sorted(set(categories), key=_sort_key))


def shown(category: Any) -> Any:
    """A category as its user would write it."""
    match category:
        case ("duration", count):
            return count // 1000 * _MICROSECOND
        case ("date" | "zoned date" | "time" | "zoned time" as kind, count):
            moment = np.datetime64(count // 1000, "us").item()
            if isinstance(moment, datetime.datetime) and "zoned" in kind:
                moment = moment.replace(tzinfo=datetime.UTC)
            return moment.timetz() if "time" in kind else moment
        case ("uuid", number):
            return uuid.UUID(int=number)
        case ("interval", left, right, closed):
            opening = "[" if closed in ("left", "both") else "("
            closing = "]" if closed in ("right", "both") else ")"
            return f"{opening}{shown(left)}, {shown(right)}{closing}"
        case ("tuple", *parts):
            return tuple(map(shown, parts))
        case ("period" | "object", *_, words):
            return words
    return category


def as_plain(category: Any) -> Any:
    """A category as text or a number; None stays None."""
    return str(shown(category)) if isinstance(category, tuple) else category


def _as_single(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


class Codes:
    """The place of each known category. A fraction also matches across single and double precision. Text also matches
    the one category, if there is only one, that differs from it in spaces and Unicode form, or else in case too."""

    def __init__(self, categories: Iterable[Category | None]) -> None:
        self.exact = {category: code for code, category in enumerate(categories)}
        self._by_single: dict[float, list[float]] = {}
        for category in self.exact:
            if isinstance(category, float):
                self._by_single.setdefault(_as_single(category), []).append(category)

    @cached_property
    def _by_spelling(self) -> dict[Callable[[str], str], dict[str, int | None]]:
        found: dict[Callable[[str], str], dict[str, int | None]] = {text.unspaced: {}, text.folded: {}}
        for plain, codes in found.items():
            for key, code in ((plain(each), code) for each, code in self.exact.items() if isinstance(each, str)):
                codes[key] = None if key in codes else code
        return found

    def get(self, category: Category | None, unknown: Any) -> Any:
        if category in self.exact:
            return self.exact[category]
        if isinstance(category, str):
            near = (codes.get(plain(category)) for plain, codes in self._by_spelling.items())
            return next((code for code in near if code is not None), unknown)
        if isinstance(category, float):
            single = _as_single(category)
            alike = [known for known in self._by_single.get(single, ()) if single in (category, known)]
            if len(alike) == 1:
                return self.exact[alike[0]]
        return unknown
