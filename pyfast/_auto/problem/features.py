"""The features that the automatic forest adds to a user's columns: the calendar of each date."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored
from ..._encoding.schema import Encoded, Schema
from ..._input.calendar import DAY, PARTS, calendar

_MONTH_APART = 27 * DAY  # February, less a day for a change of the clocks
# How much history each part needs before it has come round again. The days of a month must do so three times.
_CYCLE_DAYS = {"day of year": 365, "month": 365, "day of month": 90, "days left in month": 90, "weekday": 7, "hour": 1}


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The schema's columns, then for each date column in `calendars` those parts of its calendar."""

    schema: Schema
    calendars: tuple[tuple[int, tuple[str, ...]], ...]

    @classmethod
    def learn(cls, schema: Schema, x: Floats, without: Collection[int], for_later_rows: bool) -> "Features":
        """Parts that vary, and that the dates are close enough to follow: the weekday of a monthly date is noise.
        For later rows a part must also have come round again, or it would only stand for time."""
        calendars = []
        for feature in (feature for feature in schema.dates if feature not in without):
            dates = np.unique(x[~np.isnan(x[:, feature]), feature])
            parts = [name for name, values in calendar(dates, schema.zones[feature]).items() if len(set(values)) > 1]
            if len(dates) > 1 and np.diff(dates).min() >= _MONTH_APART:
                parts = [name for name in parts if name == "month"]
            if for_later_rows:
                parts = [name for name in parts if np.ptp(dates) >= _CYCLE_DAYS[name] * DAY]
            else:
                parts = [name for name in parts if name != "days left in month"]
            calendars += [(feature, tuple(parts))] if parts else []
        return cls(schema, tuple(calendars))

    @property
    def n_categories(self) -> Array:
        added = [PARTS[part] for _, parts in self.calendars for part in parts]
        return np.append(self.schema.n_categories, added).astype(np.uint32)

    @property
    def sources(self) -> Array:
        """The user's column behind each feature."""
        added = [feature for feature, parts in self.calendars for _ in parts]
        return np.append(self.schema.column_of, added).astype(np.intp)

    def proxies(self, x: Floats) -> dict[int, list[int]]:
        """Return for each date the parts of its calendar that have not come round again in these rows, and so only
        stand for time."""
        found = dict[int, list[int]]()
        added = [(date, part) for date, parts in self.calendars for part in parts]
        for feature, (date, part) in enumerate(added, len(self.schema.kinds)):
            if np.nanmax(x[:, date]) - np.nanmin(x[:, date]) < _CYCLE_DAYS[part] * DAY:
                found.setdefault(date, []).append(feature)
        return found

    def of_parts(self, names: Collection[str]) -> list[int]:
        """Return the features that are these parts of any calendar."""
        added = [part for _, parts in self.calendars for part in parts]
        return [feature for feature, part in enumerate(added, len(self.schema.kinds)) if part in names]

    def of(self, encoded: Encoded) -> Encoded:
        added = []
        for feature, parts in self.calendars:
            whole = calendar(encoded.x[:, feature], self.schema.zones[feature])
            added += [whole[part] for part in parts]
        return encoded.with_columns(added)

    def by_column(self, per_feature: Floats) -> Floats:
        return np.bincount(self.sources, per_feature).astype(np.float64)
