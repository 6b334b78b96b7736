"""Dates that are written as whole numbers, such as 202412 for a month."""

import numpy as np

from .._base.native import Array, Floats
from .calendar import DAY

FORMS = {"YYYYQ": 10, "YYYYMM": 100, "YYYYWW": 100, "YYYYDDD": 1000, "YYYYMMDD": 10**4, "YYYYMMDDHH": 10**6}
"""Each form, and what a year counts in it. Weeks are ISO 8601's. The first form that fits is taken."""

_YEARS = 1800, 2200  # a counter is unlikely to stay within them and to skip as a calendar does


def _days(months: Array) -> Array:
    """Return the first day of each month. Both are counted from 1970."""
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _seconds(digits: Array, form: str) -> Array:
    years, rest = np.divmod(digits, FORMS[form])
    january = 12 * (years - 1970)
    if form == "YYYYWW":
        fourth = _days(january) + 3  # which is always in week 1
        return np.asarray(DAY * (fourth - (fourth + 3) % 7 + 7 * (rest - 1)))
    if form == "YYYYDDD":
        return np.asarray(DAY * (_days(january) + rest - 1))
    if form == "YYYYQ":
        return DAY * _days(january + 3 * (rest - 1))
    month, rest = np.divmod(rest * (10**6 // FORMS[form]) + 100 * (form == "YYYYMM"), 10**4)
    return np.asarray(DAY * (_days(january + month - 1) + rest // 100 - 1) + 3600 * (rest % 100))


def as_digits(seconds: Floats, form: str) -> Array:
    days, within = np.divmod(np.rint(seconds).astype(np.int64), DAY)
    if form == "YYYYWW":
        days += 3 - (days + 3) % 7  # a week is of its Thursday's year
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
    years, month = np.divmod(months, 12)
    if form in ("YYYYWW", "YYYYDDD"):
        rest = (days - _days(12 * years)) // (7 if form == "YYYYWW" else 1) + 1
    elif form == "YYYYQ":
        rest = month // 3 + 1
    else:
        rest = (10**4 * (month + 1) + 100 * (days - _days(months) + 1) + within // 3600) // (10**6 // FORMS[form])
    return np.asarray((1970 + years) * FORMS[form] + rest)


def _dates(numbers: Floats, form: str) -> Floats:
    """Return each in seconds, or NaN if it is no date of this form."""
    is_near = (numbers >= _YEARS[0] * FORMS[form]) & (numbers < _YEARS[1] * FORMS[form])
    seconds = _seconds(np.where(is_near, numbers, 0).astype(np.int64), form).astype(np.float64)
    return np.where(is_near & (as_digits(seconds, form) == numbers), seconds, np.nan)


def form_of(numbers: Floats) -> str | None:
    """Return the form of which all these are dates, if there is one. The ends of their years must be no longer gaps
    than their others, as they would be if half-years were read as quarters, or 13 periods as weeks."""
    distinct = np.unique(numbers)
    for form, year in FORMS.items():
        gaps, is_new_year = np.diff(dates := _dates(distinct, form)), np.diff(distinct // year) > 0
        is_short = form in ("YYYYQ", "YYYYWW") and is_new_year.any() and not is_new_year.all()
        if not np.isnan(dates).any() and not (is_short and gaps[is_new_year].min() > 2.5 * gaps[~is_new_year].max()):
            return form
    return None


def as_seconds(numbers: Floats, form: str, title: str) -> Floats:
    seconds = _dates(numbers, form)
    if (is_bad := np.isnan(seconds) & ~np.isnan(numbers)).any():
        raise ValueError(f"{title} holds {numbers[is_bad][0]:.15g}, which is no date of the form {form}, as in fitting")
    return seconds


def skips_like_a_calendar(numbers: Floats) -> bool:
    """Return whether these mostly count one by one, but skip whenever they pass a ten, a hundred or a thousand."""
    distinct = np.unique(numbers)
    gaps = np.diff(distinct)
    passes = (np.diff(distinct // base) > 0 for base in (10, 100, 1000))
    return any(
        own.any() and (gaps[own] > 2).all() and 2 * (gaps[~own] == 1).sum() >= max(1, (~own).sum()) for own in passes
    )
