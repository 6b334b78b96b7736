"""Numbers or dates along the horizontal axis."""

import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from .._base.native import Array
from .._input import columns
from .._input.frames import Input


def places(name: str, values: Any, n: int) -> Array:
    if np.shape(values) not in ((n,), (n, 1)):
        raise ValueError(f"{name} needs one value for each of the {n:,} rows; got shape {np.shape(values)}")
    flat = np.ravel(values)
    if flat.size and isinstance(flat[0], str):
        raise TypeError(f"{name} must hold numbers or dates, not text")
    if flat.size and hasattr(flat[0], "start_time"):  # pandas Periods
        return np.array([period.start_time.to_numpy() for period in flat])
    return flat


def label_dates(ax: Axes, values: Any) -> None:
    """In their own time zone. It is read from the user's container, since NumPy drops that of polars and Arrow."""
    column = Input(values).column(0) if np.ndim(values) == 2 else columns.of_any(values, "x")
    column = columns.as_amounts(column, "x")
    if column.kind not in (columns.DATE, columns.ZONED_DATE):
        return
    zone: datetime.tzinfo
    if isinstance(column.zone, str):
        zone = ZoneInfo(column.zone)
    else:
        zone = datetime.timezone(datetime.timedelta(seconds=column.zone or 0))
    locator = AutoDateLocator(zone)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
