"""The inputs of the autoregression. They are free of each series' level and size, so that one model serves all.

A series' *level* is the mean of its last cycle, and its *scale* is its recent mean absolute change over a cycle. Its
lags are measured from that level, in that scale:

- the last three values, and those one and two cycles and one long season before the origin;
- the last seven in the same phase as the step that is asked for, and the last five in that phase of the long season;
- the means over 3, 7 and 28 cycles.

A covariate enters at the row itself and at the same lags, so its effect is read from changes and not from levels.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from ...algebra import Vector
from .cleaning import Window
from .clock import Clock

SPANS = 1, 3, 7, 28  # cycles


def ages_of(horizon: int, clock: Clock) -> tuple[list[int], list[int]]:
    """Return the steps before the origin of the first two kinds of lag. The long season is taken in whole short ones,
    so that a year ago is the same weekday."""
    short, *longer = clock.seasons or [1]
    long = [short * max(round(season / short), 2) for season in longer]
    cycles = [(short, 7), *((season, 5) for season in long)]
    in_phase = [-horizon % cycle + cycle * k for cycle, count in cycles for k in range(count)]
    return [0, 1, 2, *([short, 2 * short, *long] if short > 1 else [])], in_phase


def mean_within(by_age: Window, span: int) -> float | None:
    values = [value for age, value in by_age.items() if age < span]
    return fmean(values) if values else None


def changes_of(by_age: Window, cycle: int) -> Window:
    return {age: abs(value - by_age[age + cycle]) for age, value in by_age.items() if age + cycle in by_age}


def carried(values: Iterable[float | None], first: float) -> list[float]:
    """Return the values with each missing one replaced by the one before it."""
    return [*accumulate(values, lambda before, own: before if own is None else own, initial=first)][1:]


class Lags(NamedTuple):
    level: float
    scale: float
    with_origin: list[float]
    in_phase: list[float]
    means: list[float]

    @classmethod
    def of(cls, by_age: Window, latest: float, horizon: int, clock: Clock) -> "Lags":
        """`by_age` has a series' values by their steps before the origin, and `latest` is the value at the origin. A
        mean with no value is that of the next longer span. The scale is the mean of those of 3, 7 and 28 cycles."""
        cycle = (clock.seasons or [1])[0]
        spans = [count * cycle for count in reversed(SPANS)]
        *means, level = carried((mean_within(by_age, span) for span in spans), latest)
        scale = fmean(carried((mean_within(changes_of(by_age, cycle), span) for span in spans[:-1]), 0))
        lags = [carried(map(by_age.get, ages), level) for ages in ages_of(horizon, clock)]
        return cls(level, scale, *([value - level for value in own] for own in (*lags, means[::-1])))

    @property
    def columns(self) -> list[float]:
        return self.with_origin + self.in_phase + self.means


class Columns(NamedTuple):
    """Some inputs of the linear part, and some of the trees."""

    linear: Vector
    trees: Vector

    def over(self, size: float) -> "Columns":
        return Columns([value / size for value in self.linear], [value / size for value in self.trees])


def of_target(own: Lags) -> Columns:
    """A median passes over a holiday among the lags. The trees get a few summaries, and the level."""
    short, long = own.in_phase[:7], own.in_phase[7:]
    medians = [median(each) for each in (short, long) if each]
    last, usual = own.with_origin[0], fmean(short)
    change = last - own.with_origin[:4][-1]
    trees = [last, change, usual, short[0] - usual, medians[-1] - usual, *own.means[1:], own.level]
    return Columns(own.columns + medians, trees)


def of_covariate(lags: Lags, now: float | None, hinges: Sequence[float]) -> Columns:
    """`now` is its value at the row, or if that is missing its latest in the same phase. Its effect may bend at each
    hinge c: the linear inputs have the differences of max(x, c) from four kinds of lag."""
    own = lags.in_phase[0] if now is None else now - lags.level
    bent = []
    for start in (hinge - lags.level for hinge in hinges):
        in_phase = [max(value, start) for value in lags.in_phase]
        others = max(lags.with_origin[0], start), in_phase[0], fmean(in_phase), fmean(in_phase[-5:])
        bent += [max(own, start) - other for other in others]
    return Columns([own, *lags.columns, *bent], [own, own - lags.in_phase[0], own - lags.with_origin[0]])
