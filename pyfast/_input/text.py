"""Text that has one reading: plain decimals, dates, and a category that is typed in another way."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

DECIMALS = "decimals"
DATES = "dates"
CODES = "codes"
"""Numbers that may be names, such as postcodes. They are offered as both a number and a category."""

NO_VALUE = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}
_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LEADING_ZERO = re.compile(r"0\d")
_UNDER_A_THOUSAND = re.compile(r"[-+]?\d{1,3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_ISO = re.compile(
    r"\d{4}-\d\d(?P<day>-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?)?", re.ASCII
)
_NAMES = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_MONTHS = {own: k for k, name in enumerate(_NAMES, 1) for own in (name, name[:3], str(k), f"{k:02}")} | {"sept": 9}
_YEAR = r"(?P<year>\d{4})"
_NAME = r"(?P<month>[A-Za-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)"
_OTHER_DATES = [
    re.compile(form + r"(?P<time>[T ]\d\d:.*)?", re.ASCII)
    for form in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/]{_DAY}",  # only with a day, since 2011/12 may be a season
        rf"{_YEAR}[- ]{_NAME}(?:[- ]{_DAY})?",
        rf"(?:{_DAY}[- ]?)?{_NAME}[- ]?{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]


def is_blank(text: str) -> bool:
    """Return whether this is how programs write a missing value among numbers or dates."""
    return text.strip().lower() in NO_VALUE


def number_in(text: str) -> float | None:
    """Return the number that a plain decimal spells, and None for any other text."""
    plain = text.strip().replace("−", "-")
    return number if _DECIMAL.fullmatch(plain) and math.isfinite(number := float(plain)) else None


def as_iso(text: str) -> str:
    """Return the text with its date as ISO 8601 writes it, if that has the year first or the month's English name."""
    for form in _OTHER_DATES:
        if (found := form.fullmatch(text)) and (month := _MONTHS.get(found["month"].lower())):
            day = f"-{int(found['day']):02}" if found["day"] else ""
            return f"{found['year']}-{month:02}{day}{found['time'] or ''}"
    return text


def date_in(text: str) -> datetime.datetime | None:
    """Return the moment that a month, date or time spells, and None for text that has not that one reading."""
    text = text.strip()
    if (found := _ISO.fullmatch(text) or _ISO.fullmatch(as_iso(text))) is None:
        return None
    try:
        return datetime.datetime.fromisoformat(found[0] if found["day"] else f"{found[0]}-01")
    except ValueError:
        return None


def _all_read(texts: Sequence[str], read: Callable[[str], Any]) -> list[Any]:
    """Return what each text spells, or nothing as soon as one spells nothing."""
    values = []
    for text in texts:
        if (value := read(text)) is None:
            return []
        values.append(value)
    return values


def may_be_thousands(texts: Sequence[str]) -> bool:
    """Return whether every point could separate thousands, as in 1.250 beside 980."""
    pointed = [text for text in texts if not _UNDER_A_THOUSAND.fullmatch(text)]
    return bool(pointed) and all(map(_THOUSANDS.fullmatch, pointed))


def filled(cells: Sequence[Any]) -> list[str]:
    """Return the texts that are not blank, without their outer spaces."""
    return [cell.strip() for cell in cells if isinstance(cell, str) and not is_blank(cell)]


def reading_of(cells: Sequence[Any]) -> str | None:
    """Return how a column with these distinct cells is read, or None if they are only categories."""
    if not all(isinstance(cell, str) for cell in cells):
        return None
    texts = filled(cells)
    if numbers := _all_read(texts, number_in):
        if may_be_thousands(texts) and not all("." in text for text in texts):
            return None  # the two readings put the cells in different orders
        is_spelling_meant = len(set(numbers)) < len(set(texts)) or any(map(_LEADING_ZERO.match, texts))
        return CODES if is_spelling_meant or all(map(str.isdigit, texts)) else DECIMALS
    return DATES if len({date.tzinfo is None for date in _all_read(texts, date_in)}) == 1 else None


def unspaced(text: str) -> str:
    """Return the text in one Unicode form, and without its spaces."""
    return "".join(unicodedata.normalize("NFKC", text).split())


def folded(text: str) -> str:
    """Return the same without its case."""
    return unspaced(unspaced(text).casefold())
