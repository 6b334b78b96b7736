"""A training table in the order of its series and its times."""

from dataclasses import dataclass

import numpy as np

from ..._base import rng
from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from .past import SCATTER_STEPS, Past

_LEAST_SERIES = 10  # in a part, however long they are


def in_order_of_steps(series: Array, times: Floats, steps: Array) -> Array:
    """For rows in the order of their series and times. That is the same, unless the clocks went back."""
    goes_back = (np.diff(steps) < 0) & (np.diff(series) == 0)
    return np.lexsort((times, steps, series)) if goes_back.any() else np.arange(len(steps))


@dataclass(frozen=True, eq=False)
class Panel:
    """For each row with weight: its place in the user's table, its series, its time and step, its target and weight.
    The series are numbered from 0, with none left out."""

    rows: Array
    series: Array
    times: Floats
    steps: Array
    y: Floats
    w: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def observation_starts(self) -> Array:
        """The first row of each series' each step."""
        return np.flatnonzero(np.append(True, (np.diff(self.series) != 0) | (np.diff(self.steps) != 0)))

    @cached_property
    def ends(self) -> Array:
        """One past each series' last row."""
        return np.cumsum(np.bincount(self.series))

    def take(self, index: Array) -> "Panel":
        series = np.unique(self.series[index], return_inverse=True)[1]
        return Panel(self.rows[index], series, self.times[index], self.steps[index], self.y[index], self.w[index])

    def part(self, seed: int, most: int) -> "Panel":
        """Whole series drawn by lot, with about so many rows; of a few long series, the latest rows."""
        if len(self) <= most:
            return self
        n_series = len(self.ends)
        is_drawn = rng.draw_rows(seed, n_series, max(min(n_series, _LEAST_SERIES), n_series * most // len(self))) > 0
        drawn = np.flatnonzero(is_drawn[self.series])
        if len(drawn) > 2 * most:
            drawn = drawn[self.times[drawn] >= np.sort(self.times[drawn])[-most]]
        return self.take(drawn)

    def are_read(self, window: int) -> Array:
        """Whether any forecast from its series' end would read each row."""
        lasts = (self.ends - 1)[self.series]
        is_read = self.steps > self.steps[lasts] - window
        if len(self.observation_starts) < len(self):
            observations = self.observation_starts.searchsorted(np.arange(len(self)), "right")
            is_read |= observations > observations[lasts] - SCATTER_STEPS
        return np.asarray(is_read)

    def past(self, values: Floats) -> Past:
        """From one value for each row."""
        starts = self.observation_starts
        ends = np.cumsum(np.bincount(self.series[starts]))
        if len(starts) == len(self):
            return Past(ends, self.steps, values, np.empty(0))
        weights = np.add.reduceat(self.w, starts)
        sizes = np.diff(starts, append=len(self))
        # Measured from each step's first value, so that equal values have exactly no scatter.
        offsets = values - np.repeat(values[starts], sizes)
        means = np.add.reduceat(self.w * offsets, starts) / weights
        scatter = np.add.reduceat(self.w * np.abs(offsets - np.repeat(means, sizes)), starts) / weights
        return Past(ends, self.steps[starts], values[starts] + means, scatter)

    def pasts(self, columns: Floats) -> tuple[Past, ...]:
        """Return that of each column. A missing value repeats its series' latest, or is 0 before the first."""
        found = []
        for values in columns.T:
            is_known = ~np.isnan(values)
            is_known[np.append(0, self.ends[:-1])] = True
            latest = np.maximum.accumulate(np.where(is_known, np.arange(len(values)), 0))
            found.append(self.past(np.nan_to_num(values[latest])))
        return tuple(found)

    def quantiles(self, values: Floats, level: float) -> Floats:
        """Of each series' values."""
        firsts = np.append(0, self.ends[:-1])
        places = firsts + np.rint(level * (self.ends - 1 - firsts)).astype(np.intp)
        return np.asarray(values[np.lexsort((values, self.series))[places]])
