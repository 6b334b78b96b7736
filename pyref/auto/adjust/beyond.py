"""Rows beyond a column's range, such as later dates.

Nothing is known of how the target goes on out there. So the variance that a distance d adds is taken from how much the
centre changes over the *last* such distance inside the range: its variogram at that end. Some rows near the end are
moved inward by 1/64, 1/8 and all of the range, and

    v(d) = 1.5 × the mean of (held-out centre − centre of the moved row)², over the mean square of those rows' scales.

The margin is for what the centre smooths away, and for its own drift where it has no rows.
Between these distances v is linear, as a random walk's is. Beyond the last, its last rise goes on as d², as a trend's
does, up to three ranges. A value that is further out is more likely a code or another unit, and draws a warning.

Held-out rows lie a little beyond the others too. So a range goes on for as far again as its last five rows span.
If that is over three times what the next twenty span, they hold a stray value, and those twenty count instead. As a
measure of distance, a range is three spans of the middle four fifths at most.

A part of a date's calendar that has not come round again only stands for time. It is a *proxy* of the date, and moves
with it.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import inf
from statistics import fmean
from typing import NamedTuple

from ...grid import blurred
from ..learners.centre import Candidate
from ..problem.problem import Problem, Row

DISTANCES = 1 / 64, 1 / 8, 1


class End(NamedTuple):
    """One end of a feature. `side` is 1 at the upper one and −1 at the lower. `variances` are at the DISTANCES."""

    feature: int
    side: int
    last: float
    length: float
    variances: list[float]

    def variance(self, row: Row) -> float:
        cell = row[self.feature]
        d = 0 if cell is None else max(0, min(self.side * (cell - self.last) / self.length, 3))
        points = [(0.0, 0.0), *zip(DISTANCES, self.variances, strict=True)]
        for (start, low), (stop, high) in pairwise(points):
            if d <= stop:
                return low + (high - low) * (d - start) / (stop - start)
        return self.variances[-1] + (self.variances[-1] - self.variances[-2]) * (d**2 - 1)


def ends_of(ascending: Sequence[float]) -> tuple[float, float, float]:
    """Return the lower end, the upper end, and the length in which distances are measured."""
    n = len(ascending)
    ends = []
    for side in -1, 1:
        ranks = (rank if side < 0 else n - 1 - rank for rank in (0, min(4, n // 20), min(24, n // 4)))
        last, inner, further = (side * blurred(ascending, rank) for rank in ranks)
        ends.append(side * (2 * inner - further if last - inner > 3 * (inner - further) else 2 * last - inner))
    bulk = blurred(ascending, n - 1 - n // 10) - blurred(ascending, n // 10)
    return ends[0], ends[1], min(ends[1] - ends[0], 3 * bulk or inf)


def learn_ends(
    problem: Problem, centre: Candidate, scale: Callable[[float], float], proxies: Mapping[int, list[int]]
) -> list[End]:
    """Only the numbers that add a fiftieth of the residuals' variance to the centre are probed. The rows lie in the
    outer quarter, ever more thinly from the end, and there are fewer for each of many features."""
    least = problem.squared_error(centre.held_out) / 50
    found: dict[int, tuple[list[int], float, float, float]] = {}
    for feature in sorted(set(range(problem.d)).difference(*proxies.values())):
        added = sum(centre.influence[own] ** 2 for own in [feature, *proxies.get(feature, [])])
        rows = [row for row in range(problem.n) if problem.table.X[row][feature] is not None]
        rows.sort(key=lambda row: problem.table.X[row][feature])
        values = [problem.table.X[row][feature] for row in rows]
        if feature not in problem.table.categorical and len(set(values)) > 1 and added > least:
            low, high, length = ends_of(values)
            found |= {feature: (rows, low, high, length)} if length else {}
    count = max(4, min(160 // max(len(found), 1), 32))
    ends = []
    for feature, (rows, low, high, length) in found.items():
        cells = [row[feature] for row in problem.table.X]
        ranks = [k * k * len(rows) // (4 * count * count) for k in range(count)]
        for side, last, outer in (-1, low, [rows[k] for k in ranks]), (1, high, [rows[-1 - k] for k in ranks]):
            variances = [0.0]
            for distance in DISTANCES:
                changes = []
                for row in outer:
                    moved = list(problem.table.X[row])
                    moved[feature] = max(low, min(moved[feature] - side * distance * length, high))
                    alike = bisect_left(rows, moved[feature], 0, len(rows) - 1, key=cells.__getitem__)
                    for own in proxies.get(feature, []):
                        moved[own] = problem.table.X[rows[alike]][own]
                    changes.append((centre.held_out[row] - centre.probe(row, moved)) ** 2)
                usual = fmean(scale(centre.held_out[row]) ** 2 for row in outer)
                variances.append(max(variances[-1], 1.5 * fmean(changes) / usual))
            ends.append(End(feature, side, last, length, variances[1:]))
    return ends
