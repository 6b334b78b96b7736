"""How the errors of later rows grow with the horizon, and with the level of a positive target."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from statistics import quantiles

from .algebra import Vector, dot, solve
from .ranks import exact

BIN_PERCENTILES = (2, 6, 15, 30, 50, 75)  # finest at short horizons, where errors grow fastest
FLOOR_PERCENTILE = 2  # of the centres: a smaller one must not give a scale of zero


@dataclass(frozen=True)
class Widening:
    """The scale of an error is sqrt(at_start + growth·u) at u times the longest horizon tested, times a power of the
    centre. Below the floor, a centre counts as the floor."""

    at_start: float
    growth: float
    longest: float
    power: float
    floor: float

    def scale(self, horizon: float, centre: float) -> float:
        """Beyond the back-tests nothing is known, so it grows at least as if half of the last variance were a random
        walk's."""
        u = horizon / self.longest
        untested = (self.at_start + self.growth) * (1 + u) / 2 if u > 1 else 0
        return float(sqrt(max(self.at_start + self.growth * u, untested)) * max(centre, self.floor) ** self.power)


def learn(errors: Vector, horizons: Vector, centres: Vector, w: Vector, is_positive: bool) -> Widening:
    """Fit a line for each power of the centre, and keep the one under which the errors are most likely by Laplace's
    law."""
    longest = max(horizons)
    floor = _percentile([abs(centre) for centre in centres], FLOOR_PERCENTILE) or 1
    fits = []
    for power in (0, 0.5, 1) if is_positive else (0,):
        sizes = [abs(error) / max(centre, floor) ** power for error, centre in zip(errors, centres, strict=True)]
        at_start, growth = _line_of_squares(sizes, [horizon / longest for horizon in horizons], w, _bins(horizons))
        fits.append(Widening(at_start, growth, longest, power, floor))

    def surprise(fit: Widening) -> float:
        scales = map(fit.scale, horizons, centres)
        return float(dot(w, [log(scale) + abs(error) / scale for error, scale in zip(errors, scales, strict=True)]))

    return min(fits, key=surprise)


def _percentile(values: Vector, percent: int) -> float:
    return float(quantiles(exact(values), n=100, method="inclusive")[percent - 1])


def _bins(horizons: Vector) -> list[list[int]]:
    edges = [_percentile(horizons, percent) for percent in BIN_PERCENTILES]
    rows_of = defaultdict(list)
    for row, horizon in enumerate(horizons):
        rows_of[sum(edge < horizon for edge in edges)].append(row)
    return list(rows_of.values())


def _line_of_squares(sizes: Vector, u: Vector, w: Vector, bins: Sequence[Sequence[int]]) -> tuple[float, float]:
    """The line in u that is nearest to the square of each bin's mean size. Misses are relative to that square, so that
    the small errors of short horizons count as much as the large ones. No scale is ever zero."""
    totals = [sum(w[row] for row in rows) for rows in bins]

    def means(values: Vector) -> list[float]:
        return [sum(w[row] * values[row] for row in rows) / total for rows, total in zip(bins, totals, strict=True)]

    largest = max(means(sizes))
    squares = [max(size, largest / 1000) ** 2 if largest else 1 for size in means(sizes)]
    says = [total / square**2 for total, square in zip(totals, squares, strict=True)]
    at_start, growth = _non_negative_line(means(u), squares, says)
    return max(at_start, min(squares) / 100), growth


def _non_negative_line(x: Vector, y: Vector, w: Vector) -> tuple[float, float]:
    """Least squares with neither coefficient below zero: the free line, or else a level or a line through zero."""
    wx = [weight * value for weight, value in zip(w, x, strict=True)]
    lines = [(dot(w, y) / sum(w), 0.0)]
    if len(x) > 1:
        intercept, slope = solve([[sum(w), sum(wx)], [sum(wx), dot(wx, x)]], [dot(w, y), dot(wx, y)])
        lines += [(0.0, dot(wx, y) / dot(wx, x)), (intercept, slope)]

    def misses(line: tuple[float, float]) -> float:
        return float(dot(w, [(line[0] + line[1] * a - b) ** 2 for a, b in zip(x, y, strict=True)]))

    return min((line for line in lines if min(line) >= 0), key=misses)
