"""Classes of rows by their dispersion, as in a double generalised linear model.

If one distribution suits all rows, the PIT value U of each held-out outcome is uniform, and |U − ½| has the mean ¼
whatever the columns are. Outcomes that are spread more widely give more. So the additive centre learns |U − ½|, and its
held-out predictions are cut in two, and each half in two again. Every class then learns a distribution of its own.

A cut is the one that most lowers the squared error, among those that leave 30 rows on each side and the greater mean
above. A row's own target lowers its held-out prediction, so a cut among like rows has the greater mean below, and is
never made. The means must differ by 0.02, and by three standard errors.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from ...algebra import Vector
from ...forecast import Distribution
from ..learners.additive import additive
from ..problem.problem import Row
from ..problem.task import Task
from ..problem.units import upper_confidence_bound

LEAST_ROWS = 30


def distance_from_middle(forecast: Distribution, y: float, is_given_any: bool) -> float:
    """Return the mean of |U − ½| over the levels that the outcome takes up; perhaps given that it is positive."""
    none = float(forecast.cdf(0)) * is_given_any
    low, high = ((float(own) - none) / max(1 - none, 1e-12) - 1 / 2 for own in (forecast.below(y), forecast.cdf(y)))
    return abs(low + high) / 2 if low * high >= 0 else (low**2 + high**2) / (2 * (high - low))


def edges_of(predicted: Vector, distances: Vector, w: Vector, units: Sequence[Hashable]) -> list[float]:
    def mean(rows: list[int]) -> float:
        return fmean([distances[row] for row in rows], [w[row] for row in rows])

    def weight(rows: list[int]) -> float:
        return float(sum(w[row] for row in rows))

    def cuts(rows: list[int], depth: int) -> list[float]:
        def gain(k: int) -> float:
            is_apart = predicted[rows[k - 1]] < predicted[rows[k]]
            return bool(is_apart) * max(mean(rows[k:]) - mean(rows[:k]), 0) ** 2 * weight(rows[:k]) * weight(rows[k:])

        if not depth or len(rows) < 2 * LEAST_ROWS:
            return []
        k = max(range(LEAST_ROWS, len(rows) - LEAST_ROWS + 1), key=gain)
        lower, upper, middle = rows[:k], rows[k:], mean(rows)
        sides = [-weight(upper)] * len(lower) + [weight(lower)] * len(upper)
        contrasts = [side * (distances[row] - middle) for side, row in zip(sides, rows, strict=True)]
        bound = upper_confidence_bound(contrasts, [w[row] for row in rows], [units[row] for row in rows], -3)
        if not gain(k) or mean(upper) - mean(lower) < 0.02 or bound <= 0:
            return []
        return [*cuts(lower, depth - 1), (predicted[lower[-1]] + predicted[upper[0]]) / 2, *cuts(upper, depth - 1)]

    return cuts(sorted(range(len(w)), key=predicted.__getitem__), 2)


class Classes(NamedTuple):
    """The class of a new row, and that of each training row. `influence` is the centre's."""

    of: Callable[[Row], int]
    held_out: list[int]
    influence: Sequence[float]


def learn_classes(task: Task, forecasts: Sequence[Distribution], is_given_any: bool) -> Classes | None:
    """Return None if one class will do. The class may not depend on a constrained feature."""
    w = [own * (y > 0 or not is_given_any) for own, y in zip(task.table.w, task.y, strict=True)]
    if sum(own > 0 for own in w) < 2 * LEAST_ROWS:
        return None
    distances = [distance_from_middle(own, y, is_given_any) for own, y in zip(forecasts, task.y, strict=True)]
    problem, rows = replace(task, chooser=task.chooser.within("dispersion")).problem(distances, w)
    centre = additive(problem.blind_to(task.signs), None)
    if centre is None or not (edges := edges_of(centre.held_out, [*map(float, problem.y)], problem.w, problem.units)):
        return None
    seen = dict(zip(rows, centre.held_out, strict=True))
    held_out = [bisect_left(edges, seen.get(k, centre.predict(row))) for k, row in enumerate(task.table.X)]
    return Classes(lambda row: bisect_left(edges, centre.predict(row)), held_out, centre.influence)
