"""Tables as people have them: frames, Arrow containers, arrays, lists and dicts, behind one interface."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from .._base.cached import cached_property
from .._base.checks import MAX_COLUMNS, MAX_ROWS
from .._base.findings import note
from .._base.native import Array, Floats
from . import columns
from .arrow import with_plain_layout
from .columns import Column
from .indexes import is_labelled

EXACT_INTEGERS = 2**53  # floats skip whole numbers from here


def of_records(records: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    """A key that only some records have is missing in the others."""
    if len(records) == 1:
        return {name: [cell] for name, cell in records[0].items()}
    if not all(isinstance(record, Mapping) for record in records):
        raise ValueError("some rows of X are dicts and some are not")
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _of_mapping(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict of columns; or of single values, which is one row."""
    is_column = [hasattr(cells, "__len__") and not isinstance(cells, str) for cells in columns.values()]
    if not any(is_column):
        return of_records([columns])
    for (name, cells), fits in zip(columns.items(), is_column, strict=True):
        if not fits or isinstance(cells, Mapping | Set):
            raise ValueError(f"column {name!r} of X must be a list of values; got a {type(cells).__name__}")
    lengths = {len(cells): name for name, cells in columns.items()}
    if len(lengths) > 1:
        raise ValueError(
            f"the columns of X must all have the same length; got { ({v: k for k, v in lengths.items()}) }"
        )
    return dict(columns)


def as_array(X: Any) -> Any:
    """Return an array of the same cells."""
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("the rows of X must all have the same length") from None
    # NumPy would turn the numbers of a mixed list into text, and round its long integers.
    altered = isinstance(X, list | tuple) and (
        array.dtype.kind in "US" or (array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any())
    )
    return np.array(X, object) if altered else array


def _standard(X: Any) -> Any:
    """Any table as a frame, a dict of columns or an array."""
    if issparse(X):
        raise TypeError("sparse input is not supported: pass X.toarray()")
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return of_records(X)
    if isinstance(X, Mapping):
        return _of_mapping(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return {name: X[name] for name in X.dtype.names}
    if nw.dependencies.is_pandas_dataframe(X):
        return X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first, or for a Dask frame use pyfast.dask")
    if isinstance(frame, nw.DataFrame) or np.ma.isMaskedArray(X):
        return X
    if (hasattr(X, "__arrow_c_stream__") or hasattr(X, "__arrow_c_array__")) and getattr(X, "ndim", 2) == 2:
        import pyarrow

        return pyarrow.table(X)
    return as_array(X)


class Input:
    """A user's table, not yet converted. `data` is the table in a form that can be read again."""

    def __init__(self, X: Any) -> None:
        is_plain = type(X) is np.ndarray and X.dtype.names is None
        self.data: Any = X if is_plain else _standard(X)
        self.is_pandas = not is_plain and nw.dependencies.is_pandas_dataframe(self.data)
        self.names: list[Any] | None = None
        if isinstance(self.data, np.ndarray):
            self.shape: tuple[int, ...] = self.data.shape
            self.is_all_numbers = type(self.data) is np.ndarray and self.data.dtype.kind in "biuf"
        elif isinstance(self.data, dict):
            self.names = list(self.data)
            self.shape = len(next(iter(self.data.values()), ())), len(self.names)
        else:
            self.names = self.data.columns.tolist() if self.is_pandas else list(self._frame.columns)
            self.shape = len(self.data), len(self.names)
        if len(self.shape) != 2:
            raise ValueError(
                f"X must be two-dimensional, rows by features; got shape {self.shape}. Reshape your data with "
                "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row"
            )
        if self.shape[0] > MAX_ROWS or self.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has shape {self.shape}; the limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
        if self.names is not None and len(set(map(str, self.names))) < len(self.names):
            [(repeated, _)] = Counter(map(str, self.names)).most_common(1)
            raise ValueError(f"X has more than one column named {repeated!r}")

    @staticmethod
    def of(X: Any) -> "Input":
        return X if isinstance(X, Input) else Input(X)

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def _frame(self) -> nw.DataFrame[Any]:
        frame: nw.DataFrame[Any] = nw.from_native(self.data, eager_only=True)
        return frame

    @cached_property
    def is_all_numbers(self) -> bool:
        """Whether `numbers` can convert the whole table at once."""
        return self.is_pandas and all(isinstance(own, np.dtype) and own.kind in "biuf" for own in set(self.data.dtypes))

    def numbers(self, rows: slice) -> Floats:
        return np.asarray(self.data.iloc[rows].to_numpy(np.float64) if self.is_pandas else self.data[rows], np.float64)

    def only_row(self) -> list[Any] | None:
        """The cells of a table of one row, where reading them together is quicker than column by column."""
        if isinstance(self.data, dict):
            return [cells[0] if type(cells) is list else cells for cells in self.data.values()]
        return self.data.to_numpy(object)[0].tolist() if self.is_pandas else None

    def title(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r} of X"

    def native_column(self, position: int) -> Any:
        if self.names is None:
            return self.data[:, position]
        if self.is_pandas:
            return self.data.iloc[:, position]
        name = self.names[position]
        return self.data[name] if isinstance(self.data, dict) else self._frame.get_column(name).to_native()

    def column(self, position: int, rows: slice = slice(None)) -> Column:
        return columns.of_any(self.native_column(position), self.title(position), rows)

    def position(self, key: Any, argument: str) -> int:
        """The position of a column given by name or by position."""
        names = self.names or []
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -self.shape[1] <= key < self.shape[1]:
            position = int(key) % self.shape[1]
            if key in names and names.index(key) != position:
                note(
                    f"{argument} {key}",
                    f"{argument} has {key}, which is taken as a position and so means {self.title(position)}. To mean "
                    f"the column named {key}, give its position {names.index(key)}, or name the columns with text.",
                )
            return position
        if isinstance(key, str | int | np.integer) and not isinstance(key, bool) and key in names:
            return names.index(key)
        if isinstance(key, str) and key in (texts := list(map(str, names))):  # as a saved model has them
            return texts.index(key)
        raise ValueError(f"{argument} names {key!r}, which is not one of the {self.shape[1]} columns of X")

    def by_name(self, values: Any, argument: str) -> dict[int, Any] | None:
        """A dict, or a Series whose index names columns, by the columns' positions. None for anything else."""
        if is_labelled(values) and self.names is not None:
            if all(label in self.names for label in values.index):  # even integers are names here, as in X.dtypes
                return {self.names.index(label): value for label, value in values.items()}
            if any(isinstance(label, str) for label in values.index):
                values = values.to_dict()
        if isinstance(values, Mapping):
            return {self.position(key, argument): value for key, value in values.items()}
        return None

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
            if (flags := self.by_name(categorical_features, "categorical_features")) is not None:
                return {position for position, flag in flags.items() if flag}
            if len(keys) != self.shape[1]:
                raise ValueError(
                    f"categorical_features is a mask of {len(keys)} values, but X has {self.shape[1]} columns"
                )
            return {position for position, key in enumerate(keys) if key}
        return {self.position(key, "categorical_features") for key in keys}


class ReadOnce(Input):
    """A table that several models will read. It keeps each column as it was converted."""

    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self._read = dict[tuple[int, int | None, int | None], Column]()

    def column(self, position: int, rows: slice = slice(None)) -> Column:
        key = position, rows.start, rows.stop
        if key not in self._read:
            column = super().column(position, rows)
            self._read[key] = replace(column, floats=cache(column.floats), distinct=cache(column.distinct))
        return self._read[key]


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of a table or a column, in the same kind of container."""
    frame = nw.from_native(with_plain_layout(X), eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    if isinstance(X, Mapping):
        return {name: take_rows(cells, rows) for name, cells in X.items()}
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]


def n_rows(X: Any) -> int:
    """Of any model's input, which need not be a table."""
    if isinstance(X, Mapping):
        return len(Input(X))
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def without_column(X: Any, name: Any, position: int, width: int) -> Any:
    """A table of `width` columns, less one: by its name if both have names. It may be absent already."""
    table = Input(X)
    if table.names is not None and name is not None:
        position = table.names.index(name) if name in table.names else -1
    elif table.shape[1] != width:
        position = -1
    if position < 0:
        return table.data
    if table.names is None:
        return np.delete(table.data, position, axis=1)
    if isinstance(table.data, dict):
        return {key: cells for key, cells in table.data.items() if key != table.names[position]}
    return nw.from_native(table.data, eager_only=True).drop([table.names[position]]).to_native()
