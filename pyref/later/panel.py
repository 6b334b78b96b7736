"""A training table as series: which columns tell them apart, their rows in order, and each step's observation."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise
from math import exp, inf, log
from statistics import fmean, quantiles
from typing import NamedTuple

from ..auto.features import as_number
from ..auto.problem import Row
from ..table import Table, is_missing, label_key
from .clock import Clock
from .guesses import Facts, Origin


def without_strays(times: Sequence[float]) -> tuple[float, float]:
    """The range of the times, less a very few that lie far before or after all the others, as a mistyped year does.
    Very few is 1%, or two. Far is beyond any other gap, twenty times the longer usual ones, and 5% of the history."""
    most = max(2, len(times) / 100)
    gaps = list(pairwise(sorted(set(times))))
    early = [gap for gap in gaps if sum(time <= gap[0] for time in times) <= most]
    late = [gap for gap in gaps if sum(time >= gap[1] for time in times) <= most]
    inner = [after - before for before, after in gaps if (before, after) not in early + late]
    if len(inner) < 3:
        return -inf, inf
    far = max(max(inner), 20 * quantiles(inner, n=10, method="inclusive")[-1], sum(inner) / 20)
    first = max((after for before, after in early if after - before > far), default=-inf)
    return first, min((before for before, after in late if after - before > far), default=inf)


# ---- The columns that name a series ----


def key_of(row: Row, columns: Sequence[int]) -> tuple[Hashable, ...]:
    """Keys sort by their cells, with a gap last."""
    return tuple((True,) if is_missing(row[column]) else (False, label_key(row[column])) for column in columns)


def possible_keys(table: Table, time: int) -> Iterator[tuple[int, ...]]:
    """None; then up to three of the eight columns with the most labels, the fewest first; then one whole number."""
    n_labels = {column: len({row[column] for row in table.X} - {None}) for column in sorted(table.categorical)}
    labelled = sorted((column for column in n_labels if n_labels[column] > 1), key=n_labels.__getitem__)[-8:]
    for size in range(4):
        yield from combinations(labelled, size)
    for column in range(len(table.X[0])):
        cells = [row[column] for row in table.X]
        if column not in (time, *n_labels) and all(not is_missing(cell) and as_number(cell) % 1 == 0 for cell in cells):
            yield (column,)


def is_panel(table: Table, time: int, columns: Sequence[int]) -> bool:
    """A series has two rows on average, and nine rows in ten have their series and time to themselves. Scattered rows
    are alone only by chance, so a series must also fill a quarter of the table's times within its span."""
    moments = sorted({row[time] for row in table.X})
    filled = {(key_of(row, columns), moments.index(row[time])) for row in table.X}
    keys = Counter(key for key, _ in filled)
    spans = [max(own) - min(own) + 1 for own in ([at for other, at in filled if other == key] for key in keys)]
    return 2 * len(keys) <= len(table.X) and len(filled) >= max(0.9 * len(table.X), sum(spans) / 4)


def series_columns(table: Table, time: int) -> tuple[int, ...]:
    """With none, all rows are one series."""
    return next((columns for columns in possible_keys(table, time) if is_panel(table, time, columns)), ())


# ---- Rows and observations ----


class Record(NamedTuple):
    """A row with weight. Series are numbered in the order of their keys."""

    series: int
    step: int
    time: float
    y: float
    w: float
    features: Row


Panel = Sequence[Record]
"""In the order of its series, and then of their steps."""


class Observation(NamedTuple):
    """The mean of a series' rows in one step, and their mean distance from it."""

    series: int
    step: int
    value: float
    scatter: float


class Guesses(NamedTuple):
    """The simple forecasts of one step, the facts about their series, and the usual scatter of its rows."""

    values: Sequence[float]
    facts: Facts
    scatter: float


@dataclass(frozen=True)
class Past:
    observations: Sequence[Observation]

    @classmethod
    def of(cls, panel: Panel, values: Sequence[float]) -> "Past":
        """From one value for each row."""
        found = []
        for (series, step), group in groupby(range(len(panel)), lambda row: panel[row][:2]):
            own, w = zip(*((values[row], panel[row].w) for row in group), strict=True)
            mean = own[0] + fmean([value - own[0] for value in own], w)  # exact if they are equal
            found.append(Observation(series, step, mean, fmean([abs(value - mean) for value in own], w)))
        return cls(found)

    def of_series(self, series: int) -> list[Observation]:
        return [each for each in self.observations if each.series == series]

    def guess(self, series: int, origin: int, horizon: int, clock: Clock) -> Guesses:
        """From the observations up to the step `origin`. The usual scatter is that of the latest fifty: a geometric
        mean, which one wild row cannot move, times the share that have any."""
        seen = [each for each in self.of_series(series) if each.step <= origin]
        studied = Origin({each.step: each.value for each in seen}, clock.seasons, clock.window)
        logarithms = [log(each.scatter) for each in seen[-50:] if each.scatter]
        scatter = exp(fmean(logarithms)) * len(logarithms) / len(seen[-50:]) if logarithms else 0
        return Guesses(studied.guesses(horizon), studied.facts(horizon), scatter)
