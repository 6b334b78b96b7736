"""Calendar features: the day of the year, hour, weekday, month and day of the month of each date column.

A series also gets the days left in the month, so that February has a month's end too.
"""

import datetime
from calendar import monthrange
from collections.abc import Collection, Sequence
from itertools import pairwise

from ...table import Cell, Table, is_missing

CATEGORICAL_PARTS = ("weekday", "month")
CYCLE_DAYS = {"day of year": 365, "month": 365, "day of month": 90, "days left in month": 90, "weekday": 7, "hour": 1}
"""The history that each part needs before it has come round again. The days of a month must do so three times."""


def calendar(moment: datetime.datetime) -> dict[str, float]:
    """Read from the clock of the moment's own time zone, and counted from 0."""
    return {
        "day of year": moment.timetuple().tm_yday - 1,
        "hour": moment.hour + moment.minute / 60 + moment.second / 3600,
        "weekday": moment.weekday(),
        "month": moment.month - 1,
        "day of month": moment.day - 1,
        "days left in month": monthrange(moment.year, moment.month)[1] - moment.day,
    }


def useful_parts(cells: Sequence[Cell], for_later_rows: bool) -> list[str]:
    """Those that vary. Dates a month or more apart have only their month: their weekday is noise. For later rows a part
    must also have come round again, or it would only stand for time."""
    dates = sorted({cell for cell in cells if not is_missing(cell)})
    if len(dates) < 2:
        return []
    parts = [name for name in calendar(dates[0]) if len({calendar(date)[name] for date in dates}) > 1]
    if for_later_rows:
        parts = [name for name in parts if dates[-1] - dates[0] >= datetime.timedelta(CYCLE_DAYS[name])]
    else:
        parts = [name for name in parts if name != "days left in month"]
    is_monthly = all(later - earlier >= datetime.timedelta(27) for earlier, later in pairwise(dates))
    return [name for name in parts if name == "month" or not is_monthly]


def as_number(cell: Cell) -> Cell:
    """A duration as seconds, and a date as seconds since 1970. One without a time zone is read as if it were in UTC."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if not isinstance(cell, datetime.datetime):
        return cell
    return cell.replace(tzinfo=cell.tzinfo or datetime.UTC).timestamp()


class Features:
    """The table's columns, then the useful parts of each date's calendar. A constrained date gets none, since they
    would not follow its direction."""

    def __init__(self, table: Table, constrained: Collection[int], for_later_rows: bool = False) -> None:
        self.added: list[tuple[int, str]] = []
        width = len(table.X[0])
        for column in range(width):
            cells = [table.X[row][column] for row in table.rows()]
            if column not in constrained and any(isinstance(cell, datetime.datetime) for cell in cells):
                self.added += [(column, part) for part in useful_parts(cells, for_later_rows)]
        self.sources = [*range(width), *(column for column, _ in self.added)]
        added_categories = [width + k for k, (_, part) in enumerate(self.added) if part in CATEGORICAL_PARTS]
        self.categorical = [*table.categorical, *added_categories]

    def of(self, row: Sequence[Cell]) -> list[Cell]:
        """Every missing value becomes None."""
        cells = [None if is_missing(cell) else cell for cell in row]
        added = [None if is_missing(row[column]) else calendar(row[column])[part] for column, part in self.added]
        return [*map(as_number, cells), *added]

    def proxies(self, table: Table) -> dict[int, list[int]]:
        """Return for each date the parts of its calendar that have not come round again in a table of features."""
        found: dict[int, list[int]] = {}
        for feature, (column, part) in enumerate(self.added, len(self.sources) - len(self.added)):
            seconds = [row[column] for row in table.X if row[column] is not None]
            if datetime.timedelta(seconds=max(seconds) - min(seconds)) < datetime.timedelta(CYCLE_DAYS[part]):
                found.setdefault(column, []).append(feature)
        return found

    def by_column(self, per_feature: Sequence[float]) -> list[float]:
        totals = [0.0] * (len(self.sources) - len(self.added))
        for column, value in zip(self.sources, per_feature, strict=True):
            totals[column] += value
        return totals
