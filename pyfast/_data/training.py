"""A training table, read and checked: its columns, targets and weights, and the columns that have a role."""

from typing import Any, NamedTuple

import numpy as np

from .._base.native import Array, Floats
from . import surprises
from .columns import DATE, DURATION, NUMBER, ZONED_DATE, as_time
from .frames import Input
from .groups import group_column
from .holdout import HoldOut, RandomRows, WholeUnits
from .schema import Encoded, Schema
from .table import Table, TableView, Targets

LEAST_UNITS = 5  # one for each fold


def read_units(table: Input, position: int, w: Floats | None = None, least: int = LEAST_UNITS) -> Array:
    """Each row's unit as a number."""
    title = f"unit_column, {table.title(position)},"
    labels, codes = group_column(table.column(position))
    if labels and labels[-1] is None:
        raise ValueError(f"{title} is missing in some rows, first at position {codes.argmax()}; each needs a unit")
    count = len(labels) if w is None else len(np.unique(codes[w > 0]))
    if count < least:
        raise ValueError(f"{title} has too few units to hold some out: {count}, where {least} are needed")
    return codes


def read_times(table: Input, position: int, w: Floats | None = None) -> Floats:
    title = f"time_column, {table.title(position)},"
    column = as_time(table.column(position), title)
    if column.kind not in (NUMBER, DATE, ZONED_DATE, DURATION):
        raise ValueError(f"{title} holds {column.kind}; convert it to dates or numbers")
    times = column.floats()
    if not np.isfinite(times).all():
        raise ValueError(f"{title} is missing in some rows, first at position {np.isfinite(times).argmin()}")
    if np.ptp(times if w is None else times[w > 0]) == 0:
        raise ValueError(f"{title} is constant, so no row is later than another")
    return times


class Training(NamedTuple):
    schema: Schema
    encoded: Encoded
    y: Floats
    w: Floats | None
    units: Array | None = None
    time_feature: int | None = None
    series_feature: int | None = None  # the unit column, if there is a time column too
    region_feature: int | None = None

    @classmethod
    def read(
        cls,
        table: Input,
        y: Floats,
        w: Floats | None,
        categorical_features: Any,
        *,
        unit_column: Any = None,
        time_column: Any = None,
        region_column: Any = None,
    ) -> "Training":
        def position(key: Any, argument: str) -> int | None:
            return None if key is None else table.position(key, argument)

        unit = position(unit_column, "unit_column")
        time = position(time_column, "time_column")
        region = position(region_column, "region_column")
        series = None
        units = None
        categorical = table.declared(categorical_features)
        if time is not None:
            read_times(table, time, w)
            if time == unit or time in categorical:
                raise ValueError(f"time_column, {table.title(time)}, cannot also be the unit or a categorical feature")
            if unit is not None:
                read_units(table, unit, w, least=2)
            series = unit
            unit = None
        elif unit is not None:
            units = read_units(table, unit, w)
        unordered = [feature for feature in (region, series) if feature is not None]
        schema, encoded = Schema.learn(table, categorical, unordered, unit, time)
        return cls(schema, encoded, y, w, units, time, series, region)

    def note_repeats(self) -> None:
        """For the estimators that could have been told of units."""
        if self.units is None and self.time_feature is None:
            surprises.note_repeats(self.encoded.x)

    def take(self, rows: Array) -> "Training":
        w, units = (None if values is None else values[rows] for values in (self.w, self.units))
        return self._replace(encoded=self.encoded.take(rows), y=self.y[rows], w=w, units=units)

    def weighing(self) -> "Training":
        """Without the rows of zero weight."""
        return self if self.w is None else self.take(np.flatnonzero(self.w))

    def ranked(self, in_place: bool = False) -> tuple[Targets, Table]:
        """`in_place` spares a large table its copy."""
        targets = Targets.of(self.y, self.w)
        return targets, (TableView.if_large if in_place else Table.of)(self.encoded, self.schema.n_labels, targets.rows)

    def holdout(self, targets: Targets) -> HoldOut:
        """For the rows in the order of `targets`."""
        n = len(targets.y)
        return RandomRows(n) if self.units is None else WholeUnits.of(self.units[targets.rows], n)
