"""What a model remembers of its columns, and encoding by it: labels become codes and times become seconds."""

import math
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from . import columns
from .columns import EMPTY, LABEL, NUMBER, Column, Label
from .frames import Input


@dataclass
class Encoded:
    """Rows by features, and whether none is missing."""

    x: Floats
    complete: bool = False


def _reads_as_number(label: Label) -> bool:
    try:
        float(label)
    except ValueError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class Schema(Stored):
    """What each training column held. `labels` is None for a column that is not categorical."""

    names: tuple[str, ...] | None
    names_are_text: bool
    kinds: tuple[str, ...]
    labels: tuple[tuple[Label, ...] | None, ...]
    n_labels: Array = field(init=False)
    _codes: list[dict[Label, int]] = field(init=False)
    _plain: bool = field(init=False)

    def __post_init__(self) -> None:
        require(len(self.kinds) == len(self.labels) == len(self.names or self.kinds), "columns of unequal length")
        require(set(self.kinds) <= set(columns.KINDS), "an unknown kind of column")
        self._derive(
            n_labels=np.array([len(labels or ()) for labels in self.labels], np.uint32),
            _codes=[{label: code for code, label in enumerate(labels or ())} for labels in self.labels],
            _plain=set(self.kinds) <= {NUMBER} and not any(self.labels),
        )

    @classmethod
    def learn(cls, table: Input, categorical: set[int]) -> tuple["Schema", Encoded]:
        """The schema of a training table, and the table encoded. Text and category columns are always categorical."""
        n, d = table.shape
        if not (n and d):
            what = "feature(s)" if n else "rows"
            raise ValueError(f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required.")
        names = None if table.names is None else tuple(map(str, table.names))
        is_text = table.names is not None and all(isinstance(name, str) for name in table.names)
        if table.is_numeric_array and not categorical:
            schema = cls(names, is_text, (NUMBER,) * d, (None,) * d)
            return schema, schema.encode(table, range(d))
        x = np.empty((n, d), order="F")
        kinds, labels = [], list[tuple[Label, ...] | None]([None] * d)
        for position in range(d):
            column = table.column(position)
            if column.kind == LABEL or position in categorical:
                cells = column.cells()
                found = columns.distinct_labels(cells)
                labels[position] = ordered = columns.in_order(found.values())
                if (
                    ordered
                    and table.frame is None
                    and position not in categorical
                    and all(map(_reads_as_number, ordered))
                ):
                    raise ValueError(
                        f"{table.title(position)} holds numbers as text; convert it, or name it in categorical_features"
                    )
                x[:, position] = columns.look_up(cells, found, {label: code for code, label in enumerate(ordered)})
            else:
                x[:, position] = column.floats()
            kinds.append(EMPTY if np.isnan(x[:, position]).all() else column.kind)
        return cls(names, is_text, tuple(kinds), tuple(labels)), _screened(x, table, range(d))

    def match(self, table: Input, estimator: str) -> list[int] | range:
        """Where each training column is in a new table: by name if both have names, else by position."""
        d = len(self.kinds)
        if self.names is not None and table.names is not None:
            where = {str(name): position for position, name in enumerate(table.names)}
            missing, extra = [name for name in self.names if name not in where], sorted(where.keys() - set(self.names))
            if missing or extra:
                parts = [
                    f"{what}: {names[:10]}"
                    for what, names in (("missing", missing), ("not seen in fitting", extra))
                    if names
                ]
                raise ValueError("the columns of X differ from those in fitting; " + "; ".join(parts))
            return [where[name] for name in self.names]
        if table.shape[1] != d:
            raise ValueError(f"X has {table.shape[1]} features, but {estimator} is expecting {d} features as input")
        if self.names_are_text:
            message = (
                f"X does not have valid feature names, but {estimator} was fitted with feature names; going by position"
            )
            warnings.warn(message, UserWarning, stacklevel=4)
        return range(d)

    def read(self, X: Any, estimator: str) -> Encoded:
        table = Input(X)
        return self.encode(table, self.match(table, estimator))

    def encode(self, table: Input, positions: list[int] | range, rows: slice = slice(None)) -> Encoded:
        if self._plain and table.is_numeric_array:
            return _screened(np.asarray(table.data[rows], np.float64), table, positions)
        x = np.full((len(range(len(table))[rows]), len(self.kinds)), np.nan, order="F")
        for feature, position in enumerate(positions):
            if self.kinds[feature] != EMPTY:
                x[:, feature] = self._encode_column(feature, table.column(position, rows), table.title(position))
        return _screened(x, table, positions)

    def _encode_column(self, feature: int, column: Column, title: str) -> Floats | float:
        kind, labels = self.kinds[feature], self.labels[feature]
        if labels is None and column.kind == kind:
            return column.floats()
        cells = column.cells()
        found = columns.distinct_labels(cells)
        if not found:
            return math.nan
        if labels is None or (column.kind != kind and not {column.kind, kind} <= {LABEL, NUMBER}):
            raise ValueError(f"{title} holds {column.kind}, but held {kind} in fitting")
        known = {isinstance(labels[0], str), isinstance(labels[-1], str)}
        for label in found.values():
            if isinstance(label, str) not in known:
                raise ValueError(
                    f"{title} holds the label {label!r}, but its labels in fitting were like {labels[0]!r}"
                )
        return columns.look_up(cells, found, self._codes[feature])

    def name(self, feature: int) -> str:
        return f"x[{feature}]" if self.names is None else self.names[feature]


def _screened(x: Floats, table: Input, positions: list[int] | range) -> Encoded:
    complete = bool(np.isfinite(x).all())
    if not complete and (infinite := np.isinf(x).any(axis=0)).any():
        raise ValueError(
            f"{table.title(positions[int(infinite.argmax())])} contains infinity; use NaN for a missing value"
        )
    return Encoded(x, complete)
