"""A training table, read and checked: its columns, targets and weights, and the columns that have a role."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.findings import note, withdraw
from .._base.native import Array, Floats
from .._encoding import data_checks, lone
from .._encoding.schema import Encoded, Schema
from .._encoding.sketch import Sketch, row_hashes
from .._input.columns import DATE, DURATION, EMPTY, NUMBER, ZONED_DATE, as_amounts
from .._input.frames import Input
from .._input.groups import group_column
from .._input.words import LEAST_TEXTS, Texts
from . import counts
from .holdout import HoldOut, RandomRows, WholeUnits
from .table import Table, TableView, Targets

LEAST_UNITS = 5  # one for each fold
_MOST_EXPOSURE = 1e30  # as for a weight, which an exposure becomes


def read_units(table: Input, position: int, w: Floats | None = None, least: int = LEAST_UNITS) -> Array:
    """Each row's unit as a number."""
    title = f"unit_column, {table.title(position)},"
    categories, codes = group_column(table.column(position))
    if categories and categories[-1] is None:
        raise ValueError(f"{title} is missing in some rows, first at position {codes.argmax()}; each needs a unit")
    count = len(categories) if w is None else len(np.unique(codes[w > 0]))
    if count < least:
        raise ValueError(f"{title} has too few units to hold some out: {count}, where {least} are needed")
    return codes


def read_times(table: Input, position: int, w: Floats | None = None) -> Floats:
    title = f"time_column, {table.title(position)},"
    column = as_amounts(table.column(position), title)
    if column.kind not in (NUMBER, DATE, ZONED_DATE, DURATION):
        raise ValueError(f"{title} holds {column.kind}; convert it to dates or numbers")
    times = column.floats()
    if not np.isfinite(times).all():
        raise ValueError(f"{title} is missing in some rows, first at position {np.isfinite(times).argmin()}")
    if np.ptp(times if w is None else times[w > 0]) == 0:
        raise ValueError(f"{title} is constant, so no row is later than another")
    return times


def check_exposures(exposures: Floats, title: str, in_order: bool = True) -> None:
    """`in_order` if they are all of the user's rows, so that a position means something."""
    for is_bad, what in (np.isnan(exposures), "missing"), (exposures < 0, "negative"):
        if is_bad.any():
            where = f", first at position {is_bad.argmax()}" if in_order else ""
            raise ValueError(f"exposure_column, {title}, is {what} in some rows{where}; each needs 0 or more")


def check_events(schema: Schema, feature: int, exposures: Floats, y: Floats, w: Floats | None) -> None:
    """That the targets can be totals over these exposures."""
    title = f"exposure_column, {schema.title(feature)},"
    if schema.kinds[feature] not in (NUMBER, DURATION, EMPTY) or schema.known(feature):
        raise ValueError(f"{title} must hold numbers or durations, and no categories or dates")
    check_exposures(exposures, schema.title(feature))
    if (
        exposures.any()
        and not 1 / _MOST_EXPOSURE <= exposures[exposures > 0].min() <= exposures.max() <= _MOST_EXPOSURE
    ):
        raise ValueError(f"{title} must be 0, or from {1 / _MOST_EXPOSURE:g} to {_MOST_EXPOSURE:g}; rescale it")
    y = y if w is None else y * (w > 0)
    if (y < 0).any():
        raise ValueError(f"{title} is for counts and costs, but y is negative, first at position {(y < 0).argmax()}")
    if (is_bad := (y > 0) & (exposures == 0)).any():
        raise ValueError(f"{title} is 0 where y has an event, first at position {is_bad.argmax()}")
    if not y.any():
        raise ValueError(f"y is 0 in every row, so no rate over {title[:-1]} can be learned")


class Training(NamedTuple):
    schema: Schema
    encoded: Encoded
    y: Floats
    w: Floats | None
    units: Array | None = None
    time_feature: int | None = None
    series_feature: int | None = None  # the unit column, if there is a time column too
    region_feature: int | None = None
    exposure_feature: int | None = None
    texts: Mapping[int, Texts] = {}  # by feature, those whose words are read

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
        exposure_column: Any = None,
        amounts: Collection[int] = (),
        keys: Collection[int] = (),
    ) -> "Training":
        """Digits are only numbers in the columns of `amounts`, and only categories in those of `keys`."""

        def position(key: Any, argument: str) -> int | None:
            return None if key is None else table.position(key, argument)

        unit = position(unit_column, "unit_column")
        time = position(time_column, "time_column")
        region = position(region_column, "region_column")
        exposure = position(exposure_column, "exposure_column")
        if exposure is not None and exposure == unit:
            raise ValueError(f"exposure_column, {table.title(exposure)}, cannot also be the unit")
        series = None
        units = None
        categorical = table.declared(categorical_features) | set(keys)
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
        schema, encoded = Schema.learn(table, categorical, unordered, unit, time, exposure, amounts)
        if exposure is not None:
            check_events(schema, exposure, encoded.x[:, exposure], y, w)
        return cls(schema, encoded, y, w, units, time, series, region, exposure)

    def without_lone(self, kept: Collection[int] = (), events: Array | None = None) -> "Training":
        """Return the table whose schema names no category of a single row or unit, except in the regions and the `kept`
        features. In a table of counts, a row counts by its weight. Codes that are mostly lone are only numbers."""
        schema = self.schema
        features = [k for k in np.flatnonzero(schema.n_categories).tolist() if k not in (*kept, self.region_feature)]
        is_counted = bool(features) and self.is_counted(events)
        found = {}
        for feature in features:
            column = self.encoded.x[:, feature]
            rows = np.flatnonzero(~np.isnan(column) & (True if self.w is None else self.w > 0))
            codes = column[rows].astype(np.intp)
            n_codes = int(schema.n_categories[feature])
            found[feature] = lone.units_with(codes, n_codes, None if self.units is None else self.units[rows])
            if is_counted:
                found[feature] = np.bincount(codes, cast(Floats, self.w)[rows], n_codes)
            if feature in schema.codes and 2 * (found[feature][codes] < 2).sum() > len(rows):
                column *= 0
                found[feature] = np.zeros(1)
                schema = lone.as_one_category(schema, feature)
        return self._replace(schema=lone.without_lone(schema, found)) if found else self

    def with_texts(self, table: Input, declared: Collection[int]) -> "Training":
        """Return the table with the texts whose words may tell more than their categories do. Free text is then no
        category, so that no whole text is kept."""
        schema, texts = self.schema, {}
        for feature in set(np.flatnonzero(schema.n_categories).tolist()) - {*declared, *schema.codes}:
            own = Texts.of(table.column(feature))
            counts = np.bincount(own.which)
            is_free = data_checks.is_free_text(own.distinct[:-1], int(((counts > 0) & (counts < LEAST_TEXTS)).sum()))
            if is_free or data_checks.are_phrases(own.distinct[:-1], int((counts == 1).sum()), len(own.which)):
                texts[feature] = own
            if is_free:
                withdraw(f"{table.title(feature)} words")
                self.encoded.x[:, feature] = 0
                schema = lone.as_one_category(schema, feature)
        return self._replace(schema=schema, texts=dict(sorted(texts.items())))

    def note_repeats(self) -> None:
        """For the estimators that could have been told of units."""
        if self.units is None and self.time_feature is None:
            data_checks.note_repeats(self.encoded.x[:, : self.schema.n_columns])

    def take(self, rows: Array) -> "Training":
        w, units = (None if values is None else values[rows] for values in (self.w, self.units))
        texts = {feature: own.take(rows) for feature, own in self.texts.items()}
        return self._replace(encoded=self.encoded.take(rows), y=self.y[rows], w=w, units=units, texts=texts)

    def is_counted(self, events: Array | None = None) -> bool:
        """Whether each row stands for all the cases of its kind. Units and times are held out whole in any case."""
        outcomes = np.column_stack([self.y] if events is None else [self.y, events])
        return self.units is None and self.time_feature is None and counts.is_counted(self.encoded.x, outcomes, self.w)

    def spelled_out(self) -> "Training":
        """Of a table of counts: every row, and then its further copies."""
        w = cast(Floats, self.w)
        copies = counts.copies_of(w)
        rows = np.arange(len(w))
        sources = np.append(rows, rows.repeat(copies - 1))
        shares = (w / copies)[sources]
        return self.with_copies(sources)._replace(w=None if (shares == 1).all() else shares)

    def with_copies(self, sources: Array) -> "Training":
        """Return these rows, which are all the user's in order, and then copies of some."""
        history = replace(cast(data_checks.History, self.schema.history), sources=sources)
        return self.take(sources)._replace(schema=replace(self.schema, history=history))

    def with_sketch(self) -> "Training":
        """For a model that drops its rows, and must still notice them."""
        rows = self.weighing()
        sketch = Sketch.of(row_hashes(rows.y, rows.encoded.x, self.schema.n_categories))
        history = replace(cast(data_checks.History, self.schema.history), sketch=sketch)
        return self._replace(schema=replace(self.schema, history=history))

    def with_counts(self, may_spell_out: bool) -> "Training":
        """Return a table of counts spelled out; or as it is, with a warning, for a fit that cannot take that."""
        if not self.is_counted():
            return self
        if may_spell_out:
            return self.spelled_out()
        note(
            "counts",
            "The rows seem to be counts: one for each kind of case, with its number as the weight. This fit draws and "
            "holds out whole rows, so it may miss what the columns tell. Repeat each row by its weight.",
        )
        return self

    def weighing(self) -> "Training":
        """Without the rows of zero weight."""
        return self if self.w is None else self.take(np.flatnonzero(self.w))

    def ranked(self, in_place: bool = False) -> tuple[Targets, Table]:
        """`in_place` spares a large table its copy."""
        targets = Targets.of(self.y, self.w)
        make = TableView.if_large if in_place else Table.of
        return targets, make(self.encoded, self.schema.n_categories, targets.rows)

    def holdout(self, targets: Targets) -> HoldOut:
        """For the rows in the order of `targets`."""
        n = len(targets.y)
        return RandomRows(n) if self.units is None else WholeUnits.of(self.units[targets.rows], n)
