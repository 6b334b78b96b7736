"""Durations on a grid, so that a model holds no subject's own time. `pyref/auto/survival/fit.py` is the
specification."""

from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._data.life_table import LifeTable
from ..._data.table import Values
from ..._trees.grid import Grid, blurred

N_FILLING = 256
_ON_GRID = 0.9  # of the events
_EXACT_INTEGERS = 2**53
_SLACK = 1e-9  # so that a point between two steps has one side, however it was rounded


def _step_of(times: Floats) -> float:
    """Return the common step of whole times, as days are, and 0 for others."""
    is_whole = not (times % 1).any() and times.max() < _EXACT_INTEGERS
    return float(np.gcd.reduce(times.astype(np.int64))) if is_whole else 0


def last_of(times: Floats) -> float:
    """Return about the greatest of these times, and no less. It keeps their common step."""
    last = float(blurred(np.sort(times), np.array([len(times) - 1]))[0])
    step = _step_of(times)
    return float(step * np.ceil(last / step - _SLACK)) if step else last


def _grid_of(times: Floats, is_own: Array, w: Floats) -> Grid:
    """Return the grid of some of the times. Its points keep their common step, and are positive if they are."""
    grid = Grid.of(times[is_own], w[is_own], among=times)
    step = _step_of(times)
    points = step * np.floor(grid.points / step + 0.5 + _SLACK) if step else grid.points
    least = step or points[points > 0].min(initial=times.mean()) / 2
    return grid._replace(points=np.maximum(points, least if times[is_own].all() else 0))


def _filling(times: Floats, first: float, last: float) -> Floats:
    """Return times that are evenly spaced in the logarithm, and keep the common step."""
    points, step = np.geomspace(first, last, N_FILLING), _step_of(times)
    return step * np.maximum(np.floor(points / step + 0.5 + _SLACK), 1) if step else points


class GriddedTimes(NamedTuple):
    """The points of `grid` are event-time codes among the `times`, which are the points of the events' own grid, and
    any that fill it in. Those are a `gap` apart in the logarithm."""

    grid: Grid
    times: Floats
    gap: float

    @classmethod
    def of(cls, times: Floats, has_ended: Array, w: Floats, watched: float, is_sharp: bool) -> "GriddedTimes":
        """The events have one grid, and the censored times another. A subject outlasts every event on the grid only if
        one did in the data. For curves that may be sharper than the grid it is filled in, unless nearly all
        events lie on it already."""
        events = _grid_of(times, has_ended, w)
        event_points = np.minimum(events.points, watched)
        distinct, last, gap = np.unique(event_points), event_points.max(), 0.0
        is_open = times[~has_ended].max(initial=-np.inf) >= times[has_ended].max()
        if is_sharp and last > 0 and np.isin(times[has_ended], distinct).mean() < _ON_GRID:
            ends = distinct[distinct > 0][0] / 2, watched if is_open else 2 * last
            distinct = np.union1d(distinct, np.minimum(_filling(times, *ends), ends[1]))
            gap = float(np.log(ends[1] / ends[0])) / (N_FILLING - 1)
        grid = Grid(np.zeros(len(times), np.intp), events.sizes, 2.0 * distinct.searchsorted(event_points) + 1)
        grid.cell_of[has_ended] = events.cell_of
        if has_ended.all():
            return cls(grid, distinct, gap)
        censored = _grid_of(times, ~has_ended, w)
        passed = distinct.searchsorted(censored.points, "right")
        if is_open:
            passed[censored.points.argmax()] = len(distinct)
        else:
            passed = np.minimum(passed, distinct.searchsorted(last))
        grid.cell_of[~has_ended] = len(events.sizes) + censored.cell_of
        sizes, points = np.append(grid.sizes, censored.sizes), np.append(grid.points, 2.0 * passed)
        return cls(Grid(grid.cell_of, sizes, points), distinct, gap)

    def life_table(self, w: Floats, entries: Floats) -> tuple[LifeTable, Array]:
        """Return the table in which each subject's weight is shared among its cell's points; and whose each row is."""
        owners, points = self.grid.each_point(self.grid.cell_of)
        shared, event_codes = w / self.grid.sizes[self.grid.cell_of], points.astype(np.intp)
        n_missed = np.minimum(self.times.searchsorted(entries, "right")[owners], event_codes // 2)
        return LifeTable(self.times, event_codes, shared[owners], n_missed), owners

    def of_entries(self, entries: Floats) -> Grid:
        """Return the grid whose points are the numbers of times that came before these entries."""
        points = np.arange(len(self.times) + 1.0)
        return Grid(self.times.searchsorted(entries, "right"), np.ones(len(points), np.intp), points)


def by_code(table: LifeTable) -> Values:
    """Return the event-time codes, with the masses that Kaplan and Meier's curve gives them."""
    masses = -np.diff(table.kaplan_meier(), append=0)
    codes = np.minimum(2 * np.arange(len(masses)) + 1.0, 2 * len(table.times))
    return Values(codes[masses > 0], masses[masses > 0])
