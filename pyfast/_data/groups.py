"""Reading one group label per row."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.native import Array
from . import columns
from .columns import Label


def read_groups(groups: Any, n: int) -> tuple[list[Label | None], Array]:
    """The sorted labels, with None last if any is missing, and each row's place among them."""
    series = nw.from_native(groups, series_only=True, pass_through=True) if np.ndim(groups) == 1 else groups
    if isinstance(series, nw.Series):
        cells = columns.of_series(series, "groups").cells()
    else:
        array = np.asanyarray(groups, None if hasattr(groups, "dtype") else object)
        if array.ndim == 0 or array.size != len(array):
            raise ValueError(f"groups must be one label for each row; got shape {array.shape}")
        cells = columns.of_array(array.ravel(), "groups").cells()
    if len(cells) != n:
        raise ValueError(f"groups has {len(cells):,} values, but {n:,} are needed: one for each row")
    found = columns.distinct_labels(cells)
    labels = columns.in_order(found.values())
    codes = columns.look_up(cells, found, {label: code for code, label in enumerate(labels)})
    missing = np.isnan(codes)
    return [*labels, None] if missing.any() else [*labels], np.where(missing, len(labels), codes).astype(np.intp)
