"""Durations on a grid, so that a model holds no subject's own time. `pyref/lives/recipe.py` is the specification."""

from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._data.life_table import LifeTable
from ..._data.table import Values
from ..._trees.grid import Grid, blurred


def last_of(times: Floats) -> float:
    """Return about the greatest of these times, and no less."""
    return float(blurred(np.sort(times), np.array([len(times) - 1]))[0])


class GriddedTimes(NamedTuple):
    """The points of `grid` are places among the `times`, which are the points of the events' own grid."""

    grid: Grid
    times: Floats

    @classmethod
    def of(cls, times: Floats, has_ended: Array, watched: float) -> "GriddedTimes":
        """The events have one grid, and the censored times another. A subject outlasts every event on the grid only if
        one did in the data."""
        events = Grid.of(times[has_ended])
        event_points = np.clip(events.points, 0, watched)
        distinct = np.unique(event_points)
        grid = Grid(np.zeros(len(times), np.intp), events.sizes, 2.0 * distinct.searchsorted(event_points) + 1)
        grid.cell_of[has_ended] = events.cell_of
        if has_ended.all():
            return cls(grid, distinct)
        censored = Grid.of(times[~has_ended])
        passed = distinct.searchsorted(censored.points, "right")
        if times[~has_ended].max() >= times[has_ended].max():
            passed[censored.points.argmax()] = len(distinct)
        else:
            passed = np.minimum(passed, len(distinct) - 1)
        grid.cell_of[~has_ended] = len(events.sizes) + censored.cell_of
        return cls(
            Grid(grid.cell_of, np.append(grid.sizes, censored.sizes), np.append(grid.points, 2 * passed)), distinct
        )

    def life_table(self, w: Floats) -> tuple[LifeTable, Array]:
        """Return the table in which each subject's weight is shared among its cell's points; and whose each row is."""
        subjects, places = self.grid.each_point(self.grid.cell_of)
        return LifeTable(
            self.times, places.astype(np.intp), (w / self.grid.sizes[self.grid.cell_of])[subjects]
        ), subjects


def by_place(table: LifeTable) -> Values:
    """Return the places that have any weight, with their totals."""
    totals = np.bincount(table.places, table.w).astype(np.float64)
    return Values(np.flatnonzero(totals).astype(np.float64), totals[totals > 0])
