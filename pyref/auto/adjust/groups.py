"""Rows of a new group, such as a new patient, in a table whose groups nobody named.

A model can learn each group's own effect from the columns that tell the groups apart. Its held-out errors are then
those of *known* groups, and too small for a new one.

1. **Finding groups.** They show as an identifier, or as columns that are constant together. These are the *key*:
   `problem/keys.py`.
2. **Probing.** A row is forecast as if its key were that of the sixth nearest group, since a centre smooths its own
   into the very nearest; and again as if it lay as far on the opposite side. The mean of the two keeps any smooth
   effect of the key, and loses the group's own. What that adds to the squared error is the variance for a new group.
   Only the key's finest features are moved, since a new county's state is no new one. But rows that are alone in their
   groups *were* held out as new groups. If there are ten of those, their errors are taken instead.
3. **Recognising.** The model keeps a short hash of each group that had several rows.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import ceil, dist, floor, inf, log2, pi
from statistics import fmean
from typing import NamedTuple

from ... import rng
from ..learners.centre import Candidate
from ..learners.scale import scale_of
from ..problem.keys import LEAST_GROUPS, agreement
from ..problem.problem import Problem, Row
from ..problem.units import upper_confidence_bound

PRIME = 2**31 - 1


def step_of(cells: Sequence[float]) -> float:
    """Return a power of two that keeps all these numbers apart, though they were rounded a little."""
    values = sorted(set(cells))
    gap = min((high - low for low, high in pairwise(values)), default=1)
    return 2.0 ** max(floor(log2(gap)) - 1, ceil(log2(max(map(abs, values), default=1) or 1)) - 45, -1000)


def hash_of(cells: Row, steps: Sequence[float]) -> int:
    """It needs only 64-bit whole numbers."""
    found = 0
    for cell, step in zip(cells, steps, strict=True):
        count = 2**52 + 1 if cell is None else round(max(-(2**52), min(cell / step, 2**52)))
        found = pow((found + count) * 1_327_217_885 + 1, 2, PRIME)
    return found


class Groups(NamedTuple):
    """`known` has the remainders of the known groups' hashes by `size`, which is some 64 times their number. A new
    group has the `variance`, times the square of the `scale` at its forecast."""

    cells_of: Callable[[Row], tuple[float | None, ...]]
    steps: list[float]
    size: int
    known: set[int]
    variance: float
    scale: Callable[[float], float]

    def is_new(self, row: Row) -> bool:
        return -inf in (cells := self.cells_of(row)) or hash_of(cells, self.steps) % self.size not in self.known


def numbers_of(problem: Problem, key: tuple[int, ...]) -> Callable[[Row], tuple[float | None, ...]]:
    """Return the function that gives a row's key. A category is its place among all of them, or −∞ if it is unseen."""
    columns = {k: sorted({row[k] for row in problem.table.X} - {None}) for k in key if k in problem.table.categorical}
    codes = {k: {None: None} | {category: code for code, category in enumerate(own)} for k, own in columns.items()}
    return lambda row: tuple(codes[k].get(row[k], -inf) if k in codes else row[k] for k in key)


def learn_groups(problem: Problem, centre: Candidate, key: tuple[int, ...]) -> Groups | None:
    """Return None unless there are twenty groups that hold a third of the rows, and the probe adds a tenth to the
    squared error by two standard errors. It is first tried on a few rows."""
    cells_of = numbers_of(problem, key)
    cells = [*map(cells_of, problem.table.X)]
    ranges = [[cell for cell in column if cell is not None] for column in zip(*cells, strict=True)]
    steps = [*map(step_of, ranges)]
    counts = Counter(hash_of(own, steps) for own in cells)
    known = [found for found, count in counts.items() if count > 1]
    if len(known) < LEAST_GROUPS or 3 * sum(counts[found] for found in known) < problem.n:
        return None

    def place(own: Row) -> list[float]:
        return [-1 if c is None else (c - min(r)) / (max(r) - min(r) or 1) for c, r in zip(own, ranges, strict=True)]

    chances = {feature: agreement(problem.table.X, [feature]) for feature in key}
    places = {own: place(own) for own in cells}

    def probed(row: int) -> float:
        near = sorted(places, key=lambda own: dist(places[own], places[cells[row]]))[6]
        towards, away = list(problem.table.X[row]), list(problem.table.X[row])
        for feature in (feature for feature in key if chances[feature] <= 2 * min(chances.values())):
            own, other = problem.table.X[row][feature], problem.table.X[cells.index(near)][feature]
            is_number = feature not in problem.table.categorical and None not in (own, other)
            towards[feature], away[feature] = other, 2 * own - other if is_number else other
        return (centre.probe(row, towards) + centre.probe(row, away)) / 2

    for size, n_errors in (48, 0), (400, 2):
        rows = rng.deal(problem.stream("probed"), range(problem.n), [min(problem.n, size)])[0]
        y, w = [float(problem.y[row]) for row in rows], [problem.w[row] for row in rows]
        predicted = [*map(probed, rows)]
        new = [abs(a - b) for a, b in zip(y, predicted, strict=True)]
        old = [abs(a - centre.held_out[row]) for a, row in zip(y, rows, strict=True)]
        if upper_confidence_bound([1.05 * a - b for a, b in zip(old, new, strict=True)], w, rows, n_errors) >= 0:
            return None
    scale = scale_of(predicted, y, w, is_constant=bool(problem.signs))
    error = fmean(new, w)
    if len(alone := [row for row, own in enumerate(cells) if counts[hash_of(own, steps)] == 1]) >= 10:
        error = problem.loss([centre.held_out[row] for row in alone], alone)
    variance = pi / 2 * (error**2 - fmean(old, w) ** 2)  # as a normal's follows from its mean absolute value
    if variance <= 0:
        return None
    size = 64 * len(known) + 1
    return Groups(cells_of, steps, size, {found % size for found in known}, variance, lambda at: float(scale(at)))
