"""What names the rows of a forecast, so that it can be given back as the user's kind of table."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np

from .._base.native import Array, Floats
from .frames import Input, as_array, take_rows
from .groups import read_groups
from .indexes import index_of


def library_of(X: Any) -> str | None:
    """Return the name of a frame's or a column's library, or None for anything else."""
    found = nw.from_native(X, allow_series=True, pass_through=True)
    return str(found.implementation) if isinstance(found, nw.DataFrame | nw.LazyFrame | nw.Series) else None


class Keys(NamedTuple):
    """The `library` of the user's frame, if it was one; and some columns, each as the user had it."""

    library: str | None = None
    columns: Mapping[Any, Any] = {}

    @classmethod
    def of(cls, table: Input, positions: Mapping[Any, int]) -> "Keys":
        """Return copies of these columns, under these names."""
        library = "pandas" if table.is_pandas else None if table.names is None else library_of(table.data)
        found = cls(library, {name: table.native_column(position) for name, position in positions.items()})
        return found.take(np.arange(len(table))) if positions else found

    def take(self, rows: Array) -> "Keys":
        return self._replace(columns={name: take_rows(column, rows) for name, column in self.columns.items()})

    def table(self, values: Mapping[str, Floats], index: Any) -> Any:
        """Return the keys and then these columns, with any pandas `index`."""
        if clashes := values.keys() & self.columns.keys():
            raise ValueError(f"a key is named {min(clashes)!r}, as a column of the forecast is; rename it in X")
        if self.library is None:
            return {name: as_array(column).copy() for name, column in {**self.columns, **values}.items()}
        library = cast(Any, self.library)
        if index_of(frame := nw.from_dict(dict(values), backend=library).to_native()) is None:
            keys = {name: self._in_library(column) for name, column in self.columns.items()}
            return nw.from_dict(keys | dict(values), backend=library).to_native()
        for place, (name, column) in enumerate(self.columns.items()):
            frame.insert(place, name, self._in_library(column) if index_of(column) is None else column.array)
        return frame if index is None else frame.set_axis(index)

    def _in_library(self, column: Any) -> Any:
        if library_of(column) == self.library:
            return nw.from_native(column, series_only=True)
        cells = as_array(column)
        return cells.tolist() if cells.dtype == object else cells


def names_in(groups: Any, table: Input) -> list[Any]:
    """Return the columns that `groups` names: one, or a list of them. There are none if it has a value for each row."""
    if isinstance(groups, str | int | np.integer):
        return [groups]
    if not isinstance(groups, list | tuple) or not groups or not all(isinstance(each, str) for each in groups):
        return []
    are_names = len(set(groups)) == len(groups) and set(groups) <= set(map(str, table.names or ()))
    return [*groups] if are_names or (len(groups) != len(table) and set(groups) & set(table.names or ())) else []


def grouping(groups: Any, table: Input) -> tuple[Keys, Array]:
    """Return the keys of the distinct groups, in sorted order with any missing one last; and each row's group."""
    keys, codes = Keys.of(table, {}), np.zeros(len(table), np.intp)
    if groups is None:
        return keys, codes
    if names := names_in(groups, table):
        positions = [table.position(name, "groups") for name in names]
        columns = {f"x[{k}]" if table.names is None else table.names[k]: table.native_column(k) for k in positions}
    else:
        is_column = library_of(groups) is not None or not np.iterable(groups)
        column = groups if is_column else np.asanyarray(groups, None if hasattr(groups, "dtype") else object)
        columns = {getattr(groups, "name", None) or "group": column}
    for column in columns.values():
        own = read_groups(column, len(table))
        codes = np.unique(codes * len(own.labels) + own.codes, return_inverse=True)[1]
    flat = {name: own.ravel() if isinstance(own, np.ndarray) else own for name, own in columns.items()}
    return keys._replace(columns=flat).take(np.unique(codes, return_index=True)[1]), codes
