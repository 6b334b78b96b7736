"""A table as panel data: its series' rows in order, and each step's observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import exp, inf, log
from statistics import fmean, quantiles
from typing import NamedTuple

from ..problem.problem import Row
from .base_forecasts import Origin, SeriesFeatures
from .cleaning import Window, cleaned, since_launch
from .clock import Clock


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


class BaseForecasts(NamedTuple):
    """The base forecasts of one step, the features of their series, and the usual scatter of its rows."""

    values: Sequence[float]
    series_features: SeriesFeatures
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

    @property
    def n_series(self) -> int:
        return self.observations[-1].series + 1

    def values_of(self, series: int) -> dict[int, float]:
        return {each.step: each.value for each in self.of_series(series)}

    def span(self, series: int, origin: int | None = None) -> int:
        """Return the number of steps from its first to the origin, or to its last, with both counted."""
        steps = self.values_of(series)
        return (max(steps) if origin is None else origin) - min(steps) + 1

    def by_age(self, series: int, origin: int, clock: Clock, cleans: bool = False) -> Window:
        """Return the values that a forecast reads, by their steps before the origin."""
        values = {step: y for step, y in self.values_of(series).items() if origin - clock.window < step <= origin}
        return {
            origin - step: y for step, y in (cleaned(since_launch(values), clock.seasons) if cleans else values).items()
        }

    def is_total(self, series: int, clock: Clock) -> bool:
        """Return whether it is a running total. That takes a hundred changes with no fall and ten rises, among the
        steps that a forecast reads. They are its own; or those of all the series, if none fell and one has thirty."""
        latest = (self.by_age(k, max(self.values_of(k)), clock) for k in range(self.n_series))
        each = [[after - before for before, after in pairwise(own.values())] for own in latest]
        every = [change for own in each for change in own]
        changes = every if max(map(len, each)) >= 30 and min(every) >= 0 else each[series]
        return len(changes) >= 100 and min(changes) >= 0 and sum(map(bool, changes)) >= 10

    def base_forecasts(self, series: int, origin: int, horizon: int, clock: Clock) -> BaseForecasts:
        """From the observations up to the step `origin`. The usual scatter is that of the latest fifty: a geometric
        mean, which one outlying row cannot move, times the share that have any."""
        seen = [each for each in self.of_series(series) if each.step <= origin]
        latest = {each.step: each.value for each in seen if each.step > origin - clock.window}
        studied = Origin(since_launch(latest), clock.seasons, clock.window)
        logarithms = [log(each.scatter) for each in seen[-50:] if each.scatter]
        scatter = exp(fmean(logarithms)) * len(logarithms) / len(seen[-50:]) if logarithms else 0
        return BaseForecasts(studied.base_forecasts(horizon), studied.series_features(horizon), scatter)
