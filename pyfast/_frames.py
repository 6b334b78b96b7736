"""Tables as people have them, turned into float64 columns: labels become codes and times become seconds."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from . import _columns
from ._checks import MAX_COLUMNS, MAX_ROWS
from ._columns import EMPTY, LABEL, NUMBER, Column, Label
from ._native import Array, Floats
from ._stored import Stored, require


class Input:
    """A user's frame or two-dimensional array, not yet converted."""

    def __init__(self, X: Any) -> None:
        self.frame: nw.DataFrame[Any] | None = None
        self.names: list[Any] | None = None
        if type(X) is not np.ndarray:
            X = self._unwrap(X)
        self.data = X
        self.shape: tuple[int, ...] = X.shape
        if len(self.shape) != 2:
            raise ValueError(
                f"X must be two-dimensional, rows by features; got shape {self.shape}. Reshape your data with "
                "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row"
            )
        if self.shape[0] > MAX_ROWS or self.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has shape {self.shape}; the limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")

    def _unwrap(self, X: Any) -> Any:
        if issparse(X):
            raise TypeError("sparse input is not supported: pass X.toarray()")
        if nw.dependencies.is_pandas_dataframe(X):
            repeated = [name for name, count in Counter(map(str, X.columns)).items() if count > 1]
            if repeated:
                raise ValueError(f"X has more than one column named {repeated[0]!r}")
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame: collect it first")
        if isinstance(frame, nw.DataFrame):
            self.frame, self.names = frame, list(frame.columns)
            return frame
        if np.ma.isMaskedArray(X):
            return X
        try:
            array = np.asarray(X)
        except ValueError:
            raise ValueError("the rows of X must all have the same length") from None
        # NumPy would turn the numbers of a mixed list into text.
        return np.array(X, object) if array.dtype.kind in "US" and isinstance(X, list | tuple) else array

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_numeric_array(self) -> bool:
        return type(self.data) is np.ndarray and self.data.dtype.kind in "biuf"

    def title(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r} of X"

    def column(self, position: int, rows: slice = slice(None)) -> Column:
        if self.frame is None or self.names is None:
            return _columns.of_array(self.data[rows, position], self.title(position))
        series = self.frame.get_column(self.names[position])
        whole = rows.indices(len(self)) == (0, len(self), 1)
        return _columns.of_series(series if whole else series[rows], self.title(position))

    def position(self, key: Any, argument: str) -> int:
        """The position of a column given by name or by position."""
        if isinstance(key, str) and self.names is not None and key in self.names:
            return self.names.index(key)
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -self.shape[1] <= key < self.shape[1]:
            return int(key) % self.shape[1]
        raise ValueError(f"{argument} names {key!r}, which is not one of the {self.shape[1]} columns of X")

    def declared(self, categorical_features: Any) -> set[int]:
        """The positions that `categorical_features` names."""
        if categorical_features is None or (
            isinstance(categorical_features, str) and categorical_features == "from_dtype"
        ):
            return set()
        if np.ndim(categorical_features) != 1:
            raise ValueError(
                "categorical_features must be 'from_dtype' or a list of names, positions or booleans; "
                f"got {categorical_features!r}"
            )
        keys = list(categorical_features)
        if keys and all(isinstance(key, bool | np.bool_) for key in keys):
            if len(keys) != self.shape[1]:
                raise ValueError(
                    f"categorical_features is a mask of {len(keys)} values, but X has {self.shape[1]} columns"
                )
            return {position for position, key in enumerate(keys) if key}
        return {self.position(key, "categorical_features") for key in keys}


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
        require(set(self.kinds) <= set(_columns.KINDS), "an unknown kind of column")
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
                found = _columns.distinct_labels(cells)
                labels[position] = ordered = _columns.in_order(found.values())
                if (
                    ordered
                    and table.frame is None
                    and position not in categorical
                    and all(map(_reads_as_number, ordered))
                ):
                    raise ValueError(
                        f"{table.title(position)} holds numbers as text; convert it, or name it in categorical_features"
                    )
                x[:, position] = _columns.look_up(cells, found, {label: code for code, label in enumerate(ordered)})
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
        found = _columns.distinct_labels(cells)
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
        return _columns.look_up(cells, found, self._codes[feature])

    def name(self, feature: int) -> str:
        return f"x[{feature}]" if self.names is None else self.names[feature]


def _screened(x: Floats, table: Input, positions: list[int] | range) -> Encoded:
    complete = bool(np.isfinite(x).all())
    if not complete and (infinite := np.isinf(x).any(axis=0)).any():
        raise ValueError(
            f"{table.title(positions[int(infinite.argmax())])} contains infinity; use NaN for a missing value"
        )
    return Encoded(x, complete)
