"""What a model remembers of its columns, and encoding by it: categories become codes and times become seconds."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._base.cached import cached_property
from .._base.findings import note, warn
from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._input import columns, digits, text
from .._input.calendar import Zone
from .._input.categories import Category, Codes, as_category, family, in_order, shown
from .._input.columns import CATEGORY, DATE, EMPTY, NUMBER, ZONED_DATE, Column
from .._input.frames import Input
from .._input.groups import categories_of
from . import data_checks
from .data_checks import History, Tally
from .ranges import Ranges

UNKNOWN = -1.0
"""The code of a category that training never saw. It is not a missing value, which is NaN."""


Categories = tuple[Category | None, ...] | None
Positions = Sequence[int]
Consulted = dict[str | int, Floats]
"""The predictions of the parts of a model that read the user's table itself: of the user's own models by name, and of
the words of free text by feature."""


@dataclass
class Encoded:
    """Rows by features, and whether none is missing."""

    x: Floats
    complete: bool = False
    given: Consulted = field(default_factory=dict)

    def take(self, rows: Array | slice) -> "Encoded":
        return Encoded(self.x[rows], self.complete, {name: values[rows] for name, values in self.given.items()})

    def with_columns(self, more: Sequence[Floats]) -> "Encoded":
        """The further columns have missing values only in rows that have one already."""
        return Encoded(np.column_stack([self.x, *more]), self.complete, self.given) if len(more) else self


@dataclass(frozen=True)
class _Learned:
    """One training column."""

    kind: str
    categories: Categories = None
    levels: Categories = None
    zone: Zone = None
    n_lone: int = 0


def _note_thousands(title: str, cells: list[Any]) -> None:
    if text.may_be_thousands(texts := text.filled(cells)):
        example = next(each for each in texts if "." in each)
        note(
            f"{title} text",
            f"{title} is text such as {example!r}, whose point may separate decimals or thousands. Convert it.",
        )


def _learn_column(column: Column, title: str, declared: bool, keep_order: bool) -> tuple[_Learned, Floats]:
    if column.kind != CATEGORY and not declared:
        return _Learned(column.kind, zone=column.zone), column.floats()
    found, distinct = categories_of(column)
    is_ordered = keep_order and column.order is not None
    known = tuple(dict.fromkeys(map(as_category, column.order or ()))) if is_ordered else in_order(found)
    place = {category: code for code, category in enumerate(known)}
    codes = distinct.per_row([place[category] for category in found])
    n_lone = int((np.bincount(codes[distinct.which >= 0].astype(np.intp)) == 1).sum())
    if not (declared or column.is_category):
        data_checks.note_text_amounts(title, known)
    if not declared:
        data_checks.note_free_text(title, known, n_lone)
    return _Learned(column.kind, None if is_ordered else known, known if is_ordered else None, n_lone=n_lone), codes


def _numbers_of_codes(column: Column) -> Floats:
    """Return the number that each cell is or spells, and NaN where it is only a name."""
    distinct = column.distinct()
    numbers = (text.number_in(cell) if isinstance(cell, str) else cell for cell in distinct.cells)
    return distinct.per_row([number if isinstance(number, Real | Decimal) else math.nan for number in numbers])


@dataclass(frozen=True, eq=False)
class Schema(Stored):
    """What each training column held.

    Each column is a feature. One of `codes`, whose text may be a name or a number, is a category there, and a number in
    a further feature after all the columns.

    `categories` is None for a feature that is not categorical, and has None for each category that was not kept. An
    ordered category has `levels` instead, and is split as a number. The column `unit` is no feature, and may be absent
    later. If the time is a date in `digits`, that has its feature and their form. Models of format version 1 have no
    `history`, match `by_text`, and take an unknown category for a missing value.
    """

    names: tuple[str, ...] | None
    names_are_text: bool
    kinds: tuple[str, ...]
    categories: tuple[Categories, ...]
    levels: tuple[Categories, ...]
    zones: tuple[Zone, ...]
    history: History | None
    unit: int | None = None
    by_text: bool = False
    codes: tuple[int, ...] = ()
    digits: tuple[int, str] | None = None
    column_of: Array = field(init=False)
    n_categories: Array = field(init=False)
    _codes: list[Codes | None] = field(init=False)
    _families: list[set[str]] = field(init=False)
    _dated: dict[int, float] = field(init=False)
    _plain: bool = field(init=False)

    def __post_init__(self) -> None:
        by_column = self.kinds, self.categories, self.levels, self.zones
        require(len(set(map(len, by_column))) == 1, "columns of unequal length")
        require(self.names is None or len(self.names) == self.n_columns, "columns of unequal length")
        require(set(self.codes) <= set(range(self.n_columns)), "codes of other columns")
        require(set(self.kinds) <= set(columns.KINDS), "an unknown kind of column")
        require(self.digits is None or self.digits[1] in digits.FORMS, "an unknown form of dates")
        known = [self.known(feature) for feature in range(len(self.kinds))]
        latest = () if self.history is None else self.history.latest
        self._derive(
            column_of=np.array([*range(self.n_columns), *self.codes], np.intp),
            n_categories=np.array([len(categories or ()) for categories in self.categories], np.uint32),
            _codes=[Codes(categories) if categories else None for categories in known],
            _families=[{family(category) for category in categories if category is not None} for categories in known],
            _dated={feature: date for feature, date in enumerate(latest) if date is not None},
            _plain=set(self.kinds) <= {NUMBER} and not any(known),
        )

    @property
    def n_columns(self) -> int:
        return len(self.kinds) - len(self.codes)

    def by_column(self, per_feature: Floats) -> Floats:
        return np.bincount(self.column_of, per_feature).astype(np.float64)

    def known(self, feature: int) -> tuple[Category | None, ...]:
        return self.categories[feature] or self.levels[feature] or ()

    @property
    def dates(self) -> list[int]:
        return list(self._dated)

    def name(self, feature: int) -> str:
        column = self.column_of[feature]
        return f"x[{column}]" if self.names is None else self.names[column]

    def title(self, feature: int) -> str:
        return f"column {int(self.column_of[feature]) if self.names is None else self.name(feature)!r} of X"

    def shown(self, feature: int, value: float) -> str:
        """An encoded number or date, for a message."""
        if self.digits is not None and feature == self.digits[0]:
            return str(digits.as_digits(np.array([value]), self.digits[1])[0])
        return str(np.datetime64(int(value), "s")) if self.kinds[feature] in (DATE, ZONED_DATE) else f"{value:g}"

    @classmethod
    def learn(
        cls,
        table: Input,
        categorical: Collection[int],
        unordered: Collection[int] = (),
        unit: int | None = None,
        time: int | None = None,
        exposure: int | None = None,
        amounts: Collection[int] = (),
        readings: Mapping[int, str] | None = None,
    ) -> tuple["Schema", Encoded]:
        """The schema of a training table, and the table encoded. Category columns are always categorical, and the
        `unordered` ones whatever they hold. Text has the reading that its cells suggest, unless the `readings` are
        given. In the `time`, the `exposure` and the other `amounts` it is never a code. The first two may leave their
        ranges."""
        n, d = table.shape
        if not (n and d):
            what = "feature(s)" if n else "rows"
            raise ValueError(f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required.")
        codes = dict[int, Floats]()
        if table.is_all_numbers and not categorical and not unordered and unit is None and not readings:
            x = table.numbers(slice(None))
            learned = [_Learned(NUMBER)] * d
        else:
            x = np.zeros((n, d), order="F")
            learned = [_Learned(EMPTY)] * d
            for position in (position for position in range(d) if position != unit):
                declared = position in categorical or position in unordered
                column = table.column(position)
                title = table.title(position)
                reading = None if readings is None else readings.get(position)
                if column.kind == CATEGORY and not (declared or column.is_category) and readings is None:
                    reading = text.reading_of(column.distinct().cells)
                    _note_thousands(title, column.distinct().cells)
                if position in (time, exposure) or (reading and position in amounts):
                    column = column if declared else columns.as_amounts(column, title)
                elif reading == text.CODES:
                    codes[position] = _numbers_of_codes(column)
                    declared = True
                elif reading:
                    column = (columns.as_dates if reading == text.DATES else columns.as_numbers)(column, title)
                learned[position], x[:, position] = _learn_column(column, title, declared, position not in unordered)
        form = digits.form_of(x[:, time]) if time is not None and learned[time].kind == NUMBER else None
        if time is not None and form is not None:
            x = x.copy(order="F")
            learned[time] = _Learned(DATE)
            x[:, time] = digits.as_seconds(x[:, time], form, table.title(time))
        if codes:
            x = np.asfortranarray(np.column_stack([x, *codes.values()]))
            learned += [_Learned(NUMBER)] * len(codes)
        encoded = _screened(x, table, [*range(d), *codes])
        d += len(codes)
        n_missing = [0] * d if encoded.complete else np.isnan(x).sum(axis=0).tolist()
        is_plain_array = table.names is None and table.is_all_numbers and not categorical
        kinds = [EMPTY if n_missing[k] == n and not is_plain_array else learned[k].kind for k in range(d)]
        is_date = [kinds[k] in (DATE, ZONED_DATE) and learned[k].categories is None for k in range(d)]
        latest = [float(np.nanmax(x[:, feature])) if is_date[feature] else None for feature in range(d)]
        is_watched = np.array([one.kind == NUMBER and one.categories is None for one in learned])
        is_watched[[feature for feature in (time, exposure) if feature is not None]] = False
        n_lone = tuple(one.n_lone for one in learned)
        schema = cls(
            names=None if table.names is None else tuple(map(str, table.names)),
            names_are_text=table.names is not None and all(isinstance(name, str) for name in table.names),
            kinds=tuple(kinds),
            categories=tuple(one.categories for one in learned),
            levels=tuple(one.levels for one in learned),
            zones=tuple(one.zone for one in learned),
            history=History(n, tuple(n_missing), n_lone, tuple(latest), Ranges.learn(x, is_watched)),
            unit=unit,
            codes=tuple(codes),
            digits=None if time is None or form is None else (time, form),
        )
        return schema, encoded

    @property
    def sources(self) -> Array | None:
        """If a table of counts was spelled out, or zeros were put in, the user's row of each training row."""
        return None if self.history is None else self.history.sources

    @property
    def given_rows(self) -> slice:
        """Those of the training rows that the user gave. Any copies follow them."""
        return slice(None if self.sources is None else self.sources.max() + 1)

    def by_given_row(self, weights: csr_array) -> csr_array:
        """Return weights on the training rows, with those of any copies added to the row that the user gave."""
        if (sources := self.sources) is None:
            return weights
        return csr_array(weights @ csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources))))

    def match(self, table: Input, estimator: str) -> Positions:
        """Where each feature's column is in a new table: by name if both have names, else by position.
        An absent unit column is at −1."""
        positions = self._match_columns(table, estimator)
        return [*positions, *(positions[column] for column in self.codes)] if self.codes else positions

    def _match_columns(self, table: Input, estimator: str) -> Positions:
        d = self.n_columns
        if self.names is not None and table.names is not None:
            where = {str(name): position for position, name in enumerate(table.names)}
            if self.unit is not None:
                where.setdefault(self.names[self.unit], -1)
            missing = [name for name in self.names if name not in where]
            extra = sorted(where.keys() - set(self.names))
            if missing or extra:
                faults = ("missing", missing), ("not seen in fitting", extra)
                parts = [f"{what}: {names[:10]}" for what, names in faults if names]
                raise ValueError("the columns of X differ from those in fitting; " + "; ".join(parts))
            return [where[name] for name in self.names]
        positions: Positions = range(d)
        if self.unit is not None and table.shape[1] == d - 1:
            positions = [*range(self.unit), -1, *range(self.unit, d - 1)]
        elif table.shape[1] != d:
            raise ValueError(f"X has {table.shape[1]} features, but {estimator} is expecting {d} features as input")
        if self.names_are_text:
            warn(
                f"X does not have valid feature names, but {estimator} was fitted with feature names; going by position"
            )
        return positions

    def encode(self, table: Input, positions: Positions, rows: slice = slice(None)) -> tuple[Encoded, Tally]:
        """Some rows of a new table, and what was unfamiliar in them."""
        tally = Tally()
        cells = table.only_row() if len(table) == 1 else None
        if cells is not None:
            x = self._encode_row(cells, table, positions, tally)
        elif self._plain and table.is_all_numbers:
            x = table.numbers(rows)
            x = np.ascontiguousarray(x) if len(x) == 1 else x
            x = x if type(positions) is range or list(positions) == sorted(positions) else x[:, positions]
        else:
            x = np.empty((len(range(len(table))[rows]), len(self.kinds)), order="F")
            for feature, position in enumerate(positions):
                x[:, feature] = self._encode_column(feature, table, position, rows, tally)
        ranges = None if self.history is None else self.history.ranges
        if len(x) == 1 and ranges is not None and ranges.is_usual(x[0].tolist()):
            tally.count(x, True, self._dated, None)
            return Encoded(x, True), tally
        encoded = _screened(x, table, positions)
        tally.count(x, encoded.complete, self._dated, ranges)
        return encoded, tally

    def _encode_row(self, cells: list[Any], table: Input, positions: Positions, tally: Tally) -> Floats:
        """Plain numbers and known text are taken as they are. Any other cell is read as its whole column would be."""
        row: list[Any] = []
        for feature, (position, kind, codes) in enumerate(zip(positions, self.kinds, self._codes, strict=True)):
            cell = cells[position]
            if codes is not None and type(cell) is str and cell in codes.exact:
                row.append(codes.exact[cell])
            elif (
                codes is None and kind == NUMBER and (type(cell) is float or (type(cell) is int and abs(cell) < 1e300))
            ):
                row.append(cell)
            else:
                row.append(np.ravel(self._encode_column(feature, table, position, slice(None), tally))[0])
        return np.array([row], np.float64)

    def _encode_column(self, feature: int, table: Input, position: int, rows: slice, tally: Tally) -> Floats | float:
        kind = self.kinds[feature]
        codes = self._codes[feature]
        if kind == EMPTY:
            return 0.0 if feature == self.unit else math.nan
        column = table.column(position, rows)
        title = table.title(position)
        if codes is not None:
            return self._encode_categories(feature, codes, column, title, tally)
        if feature >= self.n_columns:
            numbers = _numbers_of_codes(column)
            self._note_doubtful_text(feature, column, numbers, title)
            return numbers
        column = columns.without_category(column, title)
        if self.digits is not None and feature == self.digits[0] and column.kind in (CATEGORY, NUMBER):
            return digits.as_seconds(column.floats(), self.digits[1], title)
        if (column.kind, kind) == (CATEGORY, NUMBER):
            self._note_doubtful_text(feature, column, column.floats(), title)
        if column.kind == CATEGORY and kind in (DATE, ZONED_DATE):
            column = columns.as_dates(column, title)
        if column.kind == kind or (column.kind, kind) == (CATEGORY, NUMBER):
            return column.floats()
        if column.distinct().cells:
            raise ValueError(f"{title} holds {column.kind}, but held {kind} in fitting")
        return math.nan

    def _note_doubtful_text(self, feature: int, column: Column, numbers: Floats, title: str) -> None:
        """Note text that is no number among digits, or that is in the range of training only if read as thousands."""
        cells = column.distinct().cells
        if words := [each for each in text.filled(cells) if text.number_in(each) is None]:
            note(
                f"{title} text",
                f"{title} held only digits in fitting, so {words[0]!r} is taken for an unseen category. If it is an "
                "amount, write it as plain digits.",
            )
        elif self.history and self.history.ranges and (numbers < self.history.ranges.ends[0, feature]).any():
            _note_thousands(title, cells)

    def check_family(self, feature: int, found: Iterable[Category], title: str) -> None:
        families = self._families[feature]
        if families and (strange := [category for category in found if family(category) not in families]):
            example = shown(next(category for category in self.known(feature) if category is not None))
            raise ValueError(
                f"{title} holds the category {shown(strange[0])!r}, but its categories in fitting were like {example!r}"
            )

    @cached_property
    def _spellings(self) -> dict[int, dict[Any, Category]]:
        """For each column of codes, how each number was spelled."""
        known = {feature: [each for each in self.known(feature) if isinstance(each, str)] for feature in self.codes}
        return {feature: {text.number_in(category): category for category in own} for feature, own in known.items()}

    def _encode_categories(self, feature: int, codes: Codes, column: Column, title: str, tally: Tally) -> Floats:
        found, distinct = categories_of(column, self.by_text)
        if feature in self.codes:
            spellings = self._spellings[feature]
            found = [spellings.get(each, str(each)) if family(each) == "number" else each for each in found]
        self.check_family(feature, found, title)
        places = np.array([codes.get(category, math.nan) for category in found], np.float64)
        if self.levels[feature] and column.order is not None:
            places = _between_neighbours(places, found, list(map(as_category, column.order)), codes)
        is_blank = [feature in self.codes and isinstance(each, str) and text.is_blank(each) for each in found]
        if (unknown := np.flatnonzero(np.isnan(places) & ~np.array(is_blank, bool))).size:
            tally.unknown[feature] = int(np.isin(distinct.which, unknown).sum())
            tally.examples[feature] = found[unknown[0]]
            places[unknown] = math.nan if self.by_text or self.levels[feature] else UNKNOWN
        return distinct.per_row(places)

    def report(self, tallies: Sequence[Tally], expects_later: bool = False) -> None:
        """Note whatever training made unlikely in one call's rows."""
        total = tallies[0] if len(tallies) == 1 else Tally.of(tallies)
        if self.history is None or not (total.unknown or total.missing or total.later or total.strays):
            return
        for feature in total.unknown:
            data_checks.note_unknown(self.title(feature), feature, total, self.history)
        for feature, count in total.missing.items():
            if feature >= self.n_columns:  # its column speaks as a category
                continue
            unknown_levels = total.unknown.get(feature, 0) if self.levels[feature] else 0
            data_checks.note_missing(self.title(feature), feature, count - unknown_levels, total, self.history)
        data_checks.note_outside(self.title, total, self.history, expects_later)
        for feature in () if expects_later else total.later:
            data_checks.note_later(self.title(feature), feature, total, self.history)

    def read(self, X: Any, estimator: str) -> Encoded:
        table = Input(X)
        encoded, tally = self.encode(table, self.match(table, estimator))
        self.report([tally])
        return encoded


def _between_neighbours(places: Floats, found: list[Category], order: list[Category], codes: Codes) -> Floats:
    """A level that training lacked lies between the known levels on each side of it in the new column's order."""
    known = np.array([codes.get(category, math.nan) for category in order], np.float64)
    ranks_known = np.flatnonzero(~np.isnan(known))
    if not len(ranks_known):
        return places
    rank = {category: k for k, category in enumerate(order)}
    between = np.interp([rank[category] for category in found], ranks_known, known[ranks_known])
    return np.where(np.isnan(places), between, places)


def _screened(x: Floats, table: Input, positions: Positions) -> Encoded:
    complete = bool(np.isfinite(x).all())
    if not complete and (infinite := np.isinf(x).any(axis=0)).any():
        raise ValueError(
            f"{table.title(positions[int(infinite.argmax())])} contains infinity; use NaN for a missing value"
        )
    return Encoded(x, complete)
