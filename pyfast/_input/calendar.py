"""The calendar of a date column, in its own time zone."""

import datetime
import re
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from .._base.native import Floats

Zone = str | int | None
"""A name in the time zone database, a fixed offset in seconds, or None for times that are local already."""

DAY = 86_400
DAY_STEP = np.timedelta64(1, "D")
MONTH_STEP = np.timedelta64(1, "M")
_THURSDAY = 3  # 1970-01-01, with Monday as 0
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST_DAY, _LAST_DAY = -719_000, 2_932_000  # just inside the years 1 to 9999, which Python's dates can hold
_FARTHEST = 1e16  # seconds: any date beyond has the calendar of this one


def zone_of(zone: Any) -> Zone:
    """From any library's time zone, or its name."""
    if zone is None:
        return None
    if isinstance(zone, str):
        fixed = re.fullmatch(r"(?:UTC)?([+-])(\d\d):?(\d\d)", zone)
        return int(fixed[1] + "1") * (3600 * int(fixed[2]) + 60 * int(fixed[3])) if fixed else zone
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo, pytz
    if in_file := re.search(r"'(?:.*zoneinfo/)?(.*)'", repr(zone) if repr(zone).startswith("tzfile") else ""):
        name = in_file[1] if in_file[1] in available_timezones() else None  # dateutil
    return name or int(datetime.datetime(2000, 1, 1, tzinfo=zone).utcoffset().total_seconds())  # type: ignore[union-attr]


def _offsets(seconds: Floats, zone: ZoneInfo) -> Floats:
    distinct, which = np.unique(np.clip(seconds, _FIRST_DAY * DAY, _LAST_DAY * DAY), return_inverse=True)
    moments = (_EPOCH + datetime.timedelta(seconds=each) for each in distinct.tolist())
    return np.array(
        [(moment.astimezone(zone).utcoffset() or datetime.timedelta()).total_seconds() for moment in moments]
    )[which]


def local_seconds(seconds: Floats, zone: Zone) -> Floats:
    """The zone is asked once for each day, and for each time only on the days when its clocks change."""
    if not isinstance(zone, str):
        return seconds + (zone or 0)
    rules = ZoneInfo(zone)
    midnight = np.floor(seconds / DAY) * DAY
    offsets = _offsets(midnight, rules)
    changing = offsets != _offsets(midnight + DAY, rules)
    offsets[changing] = _offsets(seconds[changing], rules)
    return seconds + offsets


PARTS = {"day of year": 0, "hour": 0, "weekday": 7, "month": 12, "day of month": 0, "days left in month": 0}
"""Each part of the calendar, and its number of categories if it is one."""


def calendar(seconds: Floats, zone: Zone) -> dict[str, Floats]:
    """The PARTS of each date, counted from 0; NaN for a missing date."""
    missing = np.isnan(seconds)
    local = local_seconds(np.clip(np.where(missing, 0, seconds), -_FARTHEST, _FARTHEST), zone)
    days = np.floor(local / DAY)
    dates = days.astype(np.int64).astype("M8[D]")
    parts = {
        "day of year": dates - dates.astype("M8[Y]"),
        "hour": (local - DAY * days) / 3600,
        "weekday": (days + _THURSDAY) % 7,
        "month": dates.astype("M8[M]").astype(np.int64) % 12,
        "day of month": dates - dates.astype("M8[M]"),
        "days left in month": (dates.astype("M8[M]") + MONTH_STEP) - dates - DAY_STEP,
    }
    return {name: np.where(missing, np.nan, values.astype(np.float64)) for name, values in parts.items()}


def from_local_seconds(local: Floats, zone: Zone) -> Floats:
    """The moments at which the zone's clocks show these times. The offset is that of a first guess at the moment. A
    time that the clocks skip comes as much later as they do."""
    guess = 2 * local - local_seconds(local, zone)
    found = local - (local_seconds(guess, zone) - guess)
    return np.asarray(found + np.maximum(local - local_seconds(found, zone), 0))
