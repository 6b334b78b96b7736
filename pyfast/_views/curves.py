"""Drawing survival curves, beside what was seen."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._base.native import Array, Floats
from .._data.life_table import LifeTable, with_full_risk_sets
from .._forecasts.distributions import finite
from .._forecasts.forecast import Forecast
from .._input.calendar import DAY
from .._input.durations import Durations
from .tree_plot import ink

_STEPS = 400  # along the axis: about a dot each
_ROWS_AT_ONCE = 4096  # which bounds the memory of their curves
_UNITS = ("days", DAY), ("hours", 3600), ("minutes", 60)


def _grid(forecast: Forecast, subjects: Durations | None) -> Floats:
    """From zero to the last time at which a curve steps, or to which a subject was watched."""

    def of_finite(end: np.ufunc) -> Floats:
        return forecast._summary(lambda atoms: end.reduceat(finite(atoms.values), atoms.offsets[:-1]))

    first = of_finite(np.minimum).min(initial=0)
    last = of_finite(np.maximum).max(initial=0)
    if subjects is not None and not 0 < last < subjects.times.max():
        last = subjects.times.max()
    return np.linspace(first, last if last > first else 1, _STEPS + 1)


def _mean_curve(forecast: Forecast, rows: Array, grid: Floats) -> Floats:
    blocks = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    ended = sum(forecast._distributions.take(block).cdf_at(grid).sum(axis=0) for block in blocks)
    return np.asarray(1 - ended / len(rows))


def draw(ax: Axes, forecast: Forecast, subjects: Durations | None, groups: list[tuple[str, Array]]) -> None:
    """The mean curve of each named group of rows; and dashed, the Kaplan–Meier curve of its subjects."""
    grid = _grid(forecast, subjects)
    unit, size = "", 1
    if forecast._distributions.in_seconds:
        unit, size = next(((name, own) for name, own in _UNITS if grid[-1] >= 3 * own), ("seconds", 1))
    lines: list[Any] = []
    for _, rows in groups:
        lines += ax.step(grid / size, _mean_curve(forecast, rows, grid), where="post")
        if subjects is not None:
            own = subjects.take(rows)
            table = LifeTable.of(
                own.times, own.has_ended, None, with_full_risk_sets(own.entries, own.times, np.ones(len(rows)))
            )
            watched = grid[grid <= own.times.max()]
            seen = table.kaplan_meier()[table.times.searchsorted(watched, "right")]
            ax.step(watched / size, seen, "--", where="post", color=lines[-1].get_color(), linewidth=1)
    names = [name for name, _ in groups]
    if subjects is not None:
        lines += ax.plot([], [], "--", color=ink(), linewidth=1)
        names.append("seen (Kaplan–Meier)")
    ax.set(xlabel=f"time, in {unit}" if unit else "time", ylabel="chance of lasting longer", ylim=(-0.02, 1.02))
    ax.legend(lines, names, frameon=False, fontsize="small")
