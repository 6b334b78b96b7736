"""Tables as people have them: frames, arrays and lists of rows, behind one interface."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from .._base.checks import MAX_COLUMNS, MAX_ROWS
from . import columns
from .columns import Column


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
            return columns.of_array(self.data[rows, position], self.title(position))
        series = self.frame.get_column(self.names[position])
        whole = rows.indices(len(self)) == (0, len(self), 1)
        return columns.of_series(series if whole else series[rows], self.title(position))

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
