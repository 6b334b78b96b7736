"""The grid whose points a forest's leaves hold in place of the training targets. `pyref/grid.py` has the rules."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._base.native import Array, Floats
from .._data.table import Values

LEAST_ROWS = 5  # in a cell
N_CELLS = 512  # at most, apart from common values and what wide gaps cut off
WIDE_GAP = 3  # times the span of the values beside it
NEIGHBOURS = 10  # that a gap is compared with: among so many even ones, it is wide by chance once in 100,000 times
FINEST_SHARE = 50  # a cell with less than one in so many of its stretch's rows has one point
WEIGHT_CLASSES = 4  # to a doubling, so that a weight moves by a tenth at most
_LEAST_SIDE = 4  # values, that show how far apart their like are
_LONE_PARTS = 16  # of a single row's distance from the next value, which stands for its standard deviation
_SLACK = 1e-9  # so that a share which lies on a boundary has one side, however it was rounded
_GOLDEN = (math.sqrt(5) - 1) / 2


def _stretch_starts(values: Floats) -> Array:
    """Return where distinct ascending values are cut at wide gaps, with 0 and their number."""
    after = np.arange(1, len(values))
    is_wide = np.zeros(len(after), bool)
    below = np.maximum(after - NEIGHBOURS, 0), after - 1
    above = after, np.minimum(after + NEIGHBOURS, len(values)) - 1
    for first, last in below, above:
        spans = values[last] - values[first]
        is_wide |= (last - first + 1 >= _LEAST_SIDE) & (np.diff(values) > WIDE_GAP * spans * (1 + _SLACK))
    return np.unique([0, *after[is_wide], len(values)])


def _cell_starts(values: Floats, counts: Array, n: int) -> Iterator[tuple[int, int]]:
    """Yield the first of each cell's distinct values, and the rows in its stretch. They are some of n rows."""
    cuts = _stretch_starts(values)
    length = float((values[cuts[1:] - 1] - values[cuts[:-1]]).sum()) or 1
    before = np.append(0, counts.cumsum())
    positions = (before[:-1] / n + (values - values[cuts[:-1]].repeat(np.diff(cuts))) / length) / 2
    for first, stop in pairwise(cuts.tolist()):
        start = first
        while start == first or before[stop] - before[start] >= LEAST_ROWS:
            yield start, int(before[stop] - before[first])
            full = bisect_left(before, before[start] + LEAST_ROWS, start, stop)
            start = bisect_right(positions, positions[start] + (1 + _SLACK) / N_CELLS, full, stop)


@cache
def _normal_points(count: int) -> Floats:
    """Return so many normal quantiles, scaled to a variance of 1."""
    points = ndtri((np.arange(count) + 0.5) / count)
    return np.asarray(points / (points.std() or 1))


class Grid(NamedTuple):
    """Each row's cell, each cell's number of points, and the points of one cell after another."""

    cell_of: Array
    sizes: Array
    points: Floats

    @classmethod
    def of(cls, y: Floats) -> "Grid":
        values, value_of, counts = np.unique(y, return_inverse=True, return_counts=True)
        is_common = counts >= np.where(values == 0, 2, max(LEAST_ROWS, len(y) / N_CELLS))
        others = np.flatnonzero(~is_common)
        found = np.array([*_cell_starts(values[others], counts[others], len(y))], np.intp).reshape(-1, 2)
        cell_of = len(found) + np.cumsum(is_common) - 1
        cell_of[others] = found[:, 0].searchsorted(np.arange(len(others)), "right") - 1
        firsts = np.append(others[found[:, 0]], np.flatnonzero(is_common))

        n_rows = np.bincount(cell_of, counts).astype(np.intp)
        offsets = values - values[firsts][cell_of]  # so that equal values average exactly
        means = np.bincount(cell_of, counts * offsets) / n_rows
        squares = np.bincount(cell_of, counts * (offsets - means[cell_of]) ** 2)
        deviations = np.sqrt(squares / np.maximum(n_rows - 1, 1))
        means += values[firsts]

        is_tied = (n_rows > 1) & (n_rows == counts[firsts])
        few = np.flatnonzero((n_rows < LEAST_ROWS) & ~is_tied)
        origin = y.mean()
        unit = np.abs(y - origin).mean() or abs(origin) or 1
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        distances = np.nan_to_num(np.minimum(gaps[:-1], gaps[1:])[firsts[few]], posinf=unit)
        spreads = np.where(deviations[few] > 0, deviations[few], distances / _LONE_PARTS)
        steps = unit * 2 ** np.floor(np.log2(np.maximum(spreads / unit, 1e-200)) + _SLACK)
        means[few] = origin + steps * np.rint((means[few] - origin) / steps + _SLACK)
        deviations[few] = 1.5 * steps

        in_stretch = np.append(found[:, 1], counts[is_common])
        sizes = np.where(is_tied, 1, np.maximum(2 * np.minimum(FINEST_SHARE * n_rows // in_stretch, 2 * n_rows), 1))
        normal = np.concatenate([*map(_normal_points, sizes.tolist())])
        return cls(cell_of[value_of], sizes, means.repeat(sizes) + deviations.repeat(sizes) * normal)

    def places(self, turn: int | Array, cells: Array | slice = slice(None)) -> Array:
        """Return where, among the points, these cells have the one that they take in this turn."""
        sizes = self.sizes[cells]
        within = ((turn // 2 * _GOLDEN + 0.5) % 1 * sizes / 2).astype(np.intp)
        return np.asarray((self.sizes.cumsum() - self.sizes)[cells] + np.where(turn % 2, sizes - 1 - within, within))

    def each_point(self, cells: Array) -> tuple[Array, Floats]:
        """Return every point of these cells, after the place in `cells` that each belongs to."""
        sizes = self.sizes[cells]
        owners = np.arange(len(cells)).repeat(sizes)
        return owners, self.points[np.arange(len(owners)) + (self.sizes.cumsum()[cells] - sizes.cumsum())[owners]]

    def by_weight(self, w: Floats) -> tuple["Grid", Floats]:
        """Return the grid with a cell for each class of weights in each of its own, and the weight of each point."""
        logarithms = np.log2(w.max()) - np.log2(w)
        classes = np.unique(np.floor(WEIGHT_CLASSES * logarithms + _SLACK), return_inverse=True)[1]
        weights = np.bincount(classes, w) / np.bincount(classes)
        pairs, cell_of = np.unique(self.cell_of * len(weights) + classes, return_inverse=True)
        cells, pair_classes = np.divmod(pairs, len(weights))
        owners, points = self.each_point(cells)
        return Grid(cell_of, self.sizes[cells], points), weights[pair_classes[owners]]


def marginal_of(targets: Values) -> Values:
    """Return the distribution of these targets, on their grid."""
    grid = Grid.of(targets.y)
    shares = np.maximum(np.bincount(grid.cell_of, targets.w) / grid.sizes, np.finfo(np.float64).tiny)
    order = np.argsort(grid.points, kind="stable")
    return Values(grid.points[order], shares.repeat(grid.sizes)[order])


def blurred(ascending: Floats, ranks: Array) -> Floats:
    """Return these order statistics, each moved off its value unless another row shares that."""
    n = len(ascending)
    values = ascending[ranks]
    starts = np.clip(ranks - LEAST_ROWS // 2, 0, max(n - LEAST_ROWS, 0))
    around = (ascending[starts[:, None] + np.arange(min(n, LEAST_ROWS))] / min(n, LEAST_ROWS)).sum(axis=1)
    is_tied = ascending.searchsorted(values, "right") - ascending.searchsorted(values) > 1
    moved = np.where((ranks == 0) | (ranks == n - 1), values + (values - around) / 4, around)
    return np.where(is_tied, values, moved)
