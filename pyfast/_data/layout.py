"""Putting a new table into the form that the training table had, for a model that reads the table itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.stored import Stored
from .frames import Input, take_rows


def _cells(column: Any) -> Any:
    """Any container's column, in a form that every container takes."""
    if isinstance(column, list):
        return column
    array = np.asarray(column)
    return array.tolist() if array.dtype == object else array


@dataclass(frozen=True, eq=False)
class Layout(Stored):
    """The training table with no rows: its kind of container, and its columns' names, order and categories."""

    empty: Any

    @classmethod
    def of(cls, table: Input) -> "Layout":
        return cls(take_rows(table.data, np.arange(0)))

    def arranged(self, table: Input, positions: Sequence[int]) -> Any:
        """`positions` says where each training column is in the table, or is −1 if it is absent."""
        model = Input(self.empty)
        if type(table.data) is type(model.data) and table.names == model.names and table.shape[1] == model.shape[1]:
            return self._with_categories(table.data) if table.is_pandas else table.data
        if model.names is None:
            return self._as_array(table, positions)
        found = {name: position for name, position in zip(model.names, positions, strict=True) if position >= 0}
        if table.is_pandas and model.is_pandas:
            return self._with_categories(table.data.iloc[:, [*found.values()]].set_axis([*found], axis=1))
        columns = {name: _cells(table.native_column(position)) for name, position in found.items()}
        if isinstance(model.data, dict):
            return columns
        if model.is_pandas:
            return self._with_categories(type(model.data)(columns).infer_objects())
        frame = nw.from_native(model.data, eager_only=True)
        labelled = {name: kind for name, kind in frame.schema.items() if kind in (nw.Categorical, nw.Enum)}
        built = nw.from_dict(columns, backend=frame.implementation)
        return built.with_columns(nw.col(name).cast(labelled[name]) for name in labelled.keys() & columns).to_native()

    def _as_array(self, table: Input, positions: Sequence[int]) -> Any:
        if -1 in positions:
            raise ValueError("X lacks the unit column, so its other columns are not where they were in fitting")
        if table.is_all_numbers:
            return table.numbers(slice(None))
        cells = np.column_stack([np.array(_cells(table.native_column(position)), object) for position in positions])
        return cells.astype(np.float64) if self.empty.dtype.kind in "biuf" else cells

    def _with_categories(self, frame: Any) -> Any:
        """A model may read a pandas category by its codes, so each gets its training levels, and then any new ones."""
        for name, dtype in self.empty.dtypes.items():
            if dtype == "category" and name in frame and not _has_levels(frame[name], dtype):
                column = frame[name].astype("category")
                levels = dtype.categories.union(column.cat.categories, sort=False)
                frame = frame.copy(deep=False)
                frame[name] = column.cat.set_categories(levels, ordered=dtype.ordered)
        return frame


def _has_levels(column: Any, dtype: Any) -> bool:
    return bool(column.dtype == dtype and column.dtype.categories.equals(dtype.categories))
