"""Reading durations that have not all ended: a time, an event and perhaps an entry for each row."""

from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.findings import note
from .._base.native import Array, Floats
from . import columns
from .frames import Input
from .indexes import check_aligned

_FORMS = "y must be a table with the columns 'time' and 'event', or a record array of the event and then the time"


class Durations(NamedTuple):
    """How long each was watched, and whether it ended then. `in_seconds` if the user gave timedeltas. An entry is −∞
    for a subject that was watched from its start."""

    times: Floats
    has_ended: Array
    entries: Floats
    in_seconds: bool
    event_title: str

    def take(self, rows: Array | slice) -> "Durations":
        return self._replace(times=self.times[rows], has_ended=self.has_ended[rows], entries=self.entries[rows])

    @property
    def since_entry(self) -> Floats:
        return self.times - np.maximum(self.entries, 0)

    def check_unit(self, forecast_in_seconds: bool) -> None:
        if self.in_seconds and not forecast_in_seconds:
            raise ValueError("the times of y are timedeltas, but the forecast is of numbers; give y in the same unit")


def _names(y: Any) -> tuple[Input, Any, Any]:
    """The table, and the names of its time and its event."""
    is_records = isinstance(y, np.ndarray) and y.dtype.names is not None
    try:
        table = Input(y)
    except (TypeError, ValueError) as error:
        is_plain = y is None or (not isinstance(y, dict) and np.asarray(y, object).ndim != 2 and not is_records)
        cause = "Times alone do not say which have ended" if is_plain else str(error).replace(" of X", " of y")
        raise ValueError(f"{_FORMS}. {cause}") from None
    names = table.names or []
    if "time" in names and "event" in names:
        return table, "time", "event"
    if is_records and len(names) - ("entry" in names) == 2:
        names = [name for name in names if name != "entry"]
        is_time_first = (
            y.dtype[names[1]].kind == "b" or names[0] == "time"
        )  # not scikit-survival's order, but unambiguous
        return (table, names[0], names[1]) if is_time_first else (table, names[1], names[0])
    raise ValueError(f"{_FORMS}; got " + (f"the columns {names}" if names else "columns without names"))


def _column(table: Input, name: Any, role: str) -> tuple[columns.Column, str]:
    title = f"column {name!r} of y" if name == role else f"the {role}, column {name!r} of y,"
    column = columns.of_any(table.native_column((table.names or []).index(name)), title)
    return columns.without_category(column, title), title


def _read_times(column: columns.Column, title: str, meaning: str = "how long each row was watched") -> Floats:
    if column.kind not in (columns.NUMBER, columns.DURATION, columns.EMPTY):
        raise ValueError(f"{title} holds {column.kind}; it must say {meaning}, from its own start")
    times = checks.targets(column.floats(), name=title)
    if (times < 0).any():
        raise ValueError(f"{title} is negative, first at position {(times < 0).argmax()}")
    return times + 0.0  # so that a zero has no sign


def _read_events(column: columns.Column, title: str) -> Array:
    remedy = "it must be true or 1 where a duration ended, and false or 0 where it was still running"
    if column.kind not in (columns.NUMBER, columns.EMPTY):
        raise ValueError(f"{title} holds {column.kind}; {remedy}")
    events = column.floats()
    if (is_bad := (events != 0) & (events != 1)).any():
        found = "missing" if np.isnan(events[is_bad][0]) else f"{events[is_bad][0]:g}"
        raise ValueError(f"{title} is {found} at position {is_bad.argmax()}; {remedy}")
    return np.asarray(events == 1)


def _read_entries(table: Input, time: columns.Column, times: Floats, has_ended: Array) -> Floats:
    column, title = _column(table, "entry", "entry")
    entries = _read_times(column, title, "how long each row had lasted when it was first watched")
    if entries.any() and (column.kind == columns.DURATION) != (time.kind == columns.DURATION):
        raise ValueError(f"{title} and its time must both be timedeltas, or both be numbers in one unit")
    if (entries > times).any():
        raise ValueError(
            f"{title} is after the time, first at position {(entries > times).argmax()}. Both count from a row's own "
            "start, so add the entry to a time that counts from it"
        )
    entries = np.where(entries > 0, entries, -np.inf)
    if count := int((has_ended & (entries == times)).sum()):
        note(
            "entry",
            f"{title} equals the time in {count:,} rows that ended. A row is watched only after its entry, so those "
            "events do not count. If rows were watched during the day or month of their entry, make it one less.",
        )
    return entries


def read_durations(y: Any, n: int | None = None) -> Durations:
    table, time_name, event_name = _names(y)
    if n is not None and len(table) != n:
        raise ValueError(f"y has {len(table):,} rows, but {n:,} are needed: one for each row")
    if isinstance(y, dict):
        check_aligned(time=y[time_name], event=y[event_name], entry=y.get("entry"))
    names = table.names or []
    if others := [name for name in names if name not in (time_name, event_name, "entry")]:
        advice = "" if "entry" in names else " If one is the time from which a row was watched, name it 'entry'."
        note("columns of y", f"y's columns {others} are ignored.{advice}")
    if str(event_name).lower().endswith("censored"):
        raise ValueError(
            f"column {event_name!r} of y stands where the event should, which is true where a duration has ended. "
            "Negate it if it marks those that are still running, and name it 'event'"
        )
    time, time_title = _column(table, time_name, "time")
    event, event_title = _column(table, event_name, "event")
    times = _read_times(time, time_title)
    has_ended = _read_events(event, event_title)
    entries = _read_entries(table, time, times, has_ended) if "entry" in names else np.full(len(times), -np.inf)
    return Durations(times, has_ended & (entries < times), entries, time.kind == columns.DURATION, event_title)


def read_amounts(name: str, given: Any, in_seconds: bool) -> Floats:
    """Numbers of any shape. Timedeltas are taken too, where the numbers mean seconds."""
    if in_seconds and np.ndim(given) < 2:
        column = columns.of_any(given if np.ndim(given) else [np.asarray(given)[()]], name)
        if column.kind == columns.DURATION:
            return column.floats().reshape(np.shape(given))
    return checks.floats(name, given)


def read_asked_times(times: Any, in_seconds: bool) -> Floats:
    asked = checks.vector("times", np.atleast_1d(read_amounts("times", times, in_seconds)))
    if not 1 <= len(asked) <= checks.MAX_LEVELS:
        raise ValueError(f"times must have from 1 to {checks.MAX_LEVELS:,} values; got {len(asked):,}")
    return asked
