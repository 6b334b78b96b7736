"""What each series' values have been, and the base forecasts that C makes from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._base.cached import cached_property
from ..._base.native import Array, Floats, check, lib, pointer, struct
from .clock import Clock

BASE_FORECASTS = (
    *(
        f"{trend}, {form}"
        for trend in ("exponential smoothing", "Theta", "linear trend", "damped trend")
        for form in ("additive", "multiplicative", "logarithmic")
    ),
    *("last value", "recent mean", "mean", "regression line", "Theta, quick seasons", "seasonal naive"),
    *("seasonal naive, smoothed drift", "seasonal naive, last drift", "long seasonal naive, smoothed drift"),
)
"""Their names, in the order in which C gives them. `pyref/auto/series/base_forecasts.py` defines each."""

LEAST_CHANGES = 100  # none of which is a fall, before a series is taken for a running total
LEAST_RISES = 10  # among those
LEAST_STEPS = 30  # if they are of several series, which may share their growth
LAUNCH = 1e-4  # the chance of all its demands lying so late, below which a series was launched with the first
LEAST_ZEROS = 0.25  # of the values of a series that is often zero
SCATTER_STEPS = 50  # as many as count in a smoother's error


def pair_keys(first: Array, second: Array) -> Array:
    """Complex numbers sort by one part and then by the other, so pairs can be searched as single values."""
    return np.asarray(first + 1j * second)


class Requests(NamedTuple):
    """Each asks for the value of a series, so many steps after one of its observations."""

    series: Array
    origins: Array
    horizons: Array

    def take(self, index: Array | slice) -> "Requests":
        return Requests(self.series[index], self.origins[index], self.horizons[index])


class BaseForecasts(NamedTuple):
    """For each request, the base forecasts and the features of `pyref/auto/series/base_forecasts.py`."""

    values: Floats
    error: Floats
    usual_over_recent: Floats
    level: Floats
    n_values: Floats
    season: Floats
    alpha: Floats
    strength: Floats
    zero_share: Floats
    since_nonzero: Floats
    short_change: Floats
    long_change: Floats
    seasonal_deviation: Floats
    scatter: Floats

    def take(self, index: Array | slice) -> "BaseForecasts":
        return BaseForecasts._make(each[index] for each in self)

    def strata(self, horizons: Array) -> Floats:
        """Return the columns that `adjust/strata.py` names."""
        return np.column_stack([horizons, self.season, self.level])


class Lagged(NamedTuple):
    """For each request: its series' value at each age; and in each span of its latest steps, the mean, and the mean
    absolute change over the first season. Any that is not known is NaN."""

    values: Floats
    means: Floats
    changes: Floats


@dataclass(frozen=True, eq=False)
class Past:
    """An observation is the mean of a series' rows in one step, with their mean distance from it as its `scatter`.
    They lie in order of series and step, and series k stops at `ends[k]`."""

    ends: Array
    steps: Array
    values: Floats
    scatter: Floats

    @cached_property
    def firsts(self) -> Array:
        return np.append(0, self.ends[:-1]).astype(np.int64)

    @cached_property
    def series(self) -> Array:
        """Of each observation."""
        return np.repeat(np.arange(len(self.ends), dtype=np.int32), self.ends - self.firsts)

    def ask(self, series: Array, steps: Array) -> Requests:
        """From each series' own end. A later time may still be in its last step."""
        origins = self.ends[series] - 1
        return Requests(series, origins, np.maximum(steps - self.steps[origins], 0))

    def ask_from_before(self, series: Array, steps: Array) -> Requests:
        """From the latest observation before each step. If its series has none, the origin is −1."""
        origins = self._keys.searchsorted(pair_keys(series, steps)) - 1
        origins[origins < self.firsts[series]] = -1
        return Requests(series, origins, steps - self.steps[origins])

    @cached_property
    def _keys(self) -> Array:
        return pair_keys(self.series, self.steps)

    @cached_property
    def _running_scatter(self) -> Floats:
        """Before each observation: how many had any scatter, and the sum of its logarithms."""
        has_some = self.scatter > 0
        terms = np.array([has_some, np.log(np.where(has_some, self.scatter, 1))])
        return np.hstack([np.zeros((2, 1)), terms.cumsum(axis=1)])

    def usual_scatter(self, firsts: Array, stops: Array) -> Floats:
        """Of the latest steps: a geometric mean, which one outlying row cannot move, times the share that have any."""
        if not len(self.scatter):
            return np.zeros(len(stops))
        starts = np.maximum(firsts, stops - SCATTER_STEPS)
        counts, logarithms = self._running_scatter[:, stops] - self._running_scatter[:, starts]
        return np.asarray(np.exp(logarithms / np.maximum(counts, 1)) * counts / (stops - starts))

    @cached_property
    def _demands(self) -> Array | None:
        """The observations that are not zero, and the end of all; or None if there is no zero."""
        return None if self.values.all() else np.append(np.flatnonzero(self.values), len(self.values))

    def launches(self, requests: Requests, clock: Clock) -> Array:
        """Return the observation that each request's series is read from: its first, or the one after the zeros before
        its launch."""
        firsts = self.firsts[requests.series]
        if (demands := self._demands) is None:
            return np.asarray(firsts)
        starts, stops = firsts.copy(), requests.origins + 1
        if len(long := np.flatnonzero(self.spans(requests.origins) > clock.window)):
            ends = self.steps[requests.origins[long]]
            starts[long] = self._keys.searchsorted(pair_keys(requests.series[long], ends - clock.window + 1))
        first, stop = demands.searchsorted([starts, stops])
        count, since = stop - first, np.maximum(stops - demands[first], 1)
        is_launched = ((since / (stops - starts)) ** count < LAUNCH) & (since - count < LEAST_ZEROS * since)
        return np.where(is_launched, demands[first], firsts)

    def _answers(self, requests: Requests, clock: Clock, cleans: bool, width: int, call: Callable[..., int]) -> Floats:
        """Return what call(history, requests, their order, out) writes for each request."""
        firsts = self.launches(requests, clock) if cleans else self.firsts[requests.series]
        order = np.argsort(requests.origins, kind="stable")  # so that each origin is studied once
        columns = {"firsts": firsts, "stops": requests.origins + 1, "horizons": requests.horizons}
        columns = {name: column[order].astype(np.int64) for name, column in columns.items()}
        history = struct(
            "sw_history",
            n=len(self.steps),
            steps=pointer(self.steps, "int64_t"),
            values=pointer(self.values),
            seasons=clock.seasons,
            window=clock.window,
        )
        pointers = {name: pointer(column, "int64_t") for name, column in columns.items()}
        answers = np.empty((len(order), width))
        check(call(history, struct("sw_questions", n=len(order), **pointers), order, pointer(answers)), "series")
        return np.asarray(answers[np.argsort(order)])

    def base_forecasts(self, requests: Requests, clock: Clock) -> BaseForecasts:
        def call(history: Any, asked: Any, _: Array, out: Any) -> int:
            return int(lib.sw_guess(history, asked, out))

        answers = self._answers(requests, clock, True, lib.SW_N_GUESSES + lib.SW_N_FACTS, call)
        scatter = self.usual_scatter(self.firsts[requests.series], requests.origins + 1)
        return BaseForecasts._make([answers[:, : lib.SW_N_GUESSES], *answers[:, lib.SW_N_GUESSES :].T, scatter])

    def lagged(self, requests: Requests, clock: Clock, ages: Array, spans: Sequence[int], cleans: bool) -> Lagged:
        """`ages` has a row for each request, of steps before its origin. The `spans` ascend."""
        lengths = np.array(spans, np.uint64)

        def call(history: Any, asked: Any, order: Array, out: Any) -> int:
            ordered = np.ascontiguousarray(ages[order], np.uint64)
            arrays = {"ages": pointer(ordered, "uint64_t"), "spans": pointer(lengths, "uint64_t")}
            lags = struct("sw_lags", n_ages=ages.shape[1], n_spans=len(spans), cleans=cleans, **arrays)
            return int(lib.sw_read_lags(history, asked, lags, out))

        answers = self._answers(requests, clock, cleans, ages.shape[1] + 2 * len(spans), call)
        return Lagged(*np.split(answers, [ages.shape[1], ages.shape[1] + len(spans)], axis=1))

    @cached_property
    def series_means(self) -> Floats:
        return np.asarray(np.add.reduceat(self.values, self.firsts) / (self.ends - self.firsts))

    def spans(self, observations: Array) -> Array:
        """Return the number of steps from each one's series' first observation to it, with both counted."""
        return np.asarray(self.steps[observations] - self.steps[self.firsts[self.series[observations]]] + 1)

    def by_step(self, series: Array, window: int) -> tuple[Floats, Array]:
        """Return the latest values of some ascending series, with a column for each step and NaN where there is none;
        and the steps."""
        last = self.steps.max()
        steps = np.arange(max(self.steps.min(), last - window + 1), last + 1)
        return self.at_steps(series, steps), steps

    def at_steps(self, series: Array, steps: Array) -> Floats:
        """Return a row for each of some series, at the table's latest steps."""
        counts = self.ends[series] - self.firsts[series]
        which = np.arange(len(series)).repeat(counts)
        own = np.arange(len(which)) + (self.ends[series] - counts.cumsum())[which]
        is_late = self.steps[own] >= steps[0]
        values = np.full((len(series), len(steps)), np.nan)
        values[which[is_late], self.steps[own[is_late]] - steps[0]] = self.values[own[is_late]]
        return values

    @cached_property
    def are_totals(self) -> Array:
        """Whether each series is a running total. It must have many changes with no fall: its own; or those of all the
        series, over enough steps, if none of them fell."""
        changes = np.sign(np.diff(self.values, prepend=0))
        changes[self.firsts] = 0
        rises, falls = (np.bincount(self.series, changes == sign) for sign in (1, -1))
        counts = self.ends - self.firsts - 1
        if not falls.any() and counts.max() >= LEAST_STEPS:
            rises, counts = rises.sum(), counts.sum()
        return np.asarray((falls == 0) & (counts >= LEAST_CHANGES) & (rises >= LEAST_RISES) & (not len(self.scatter)))

    def with_values(self, values: Floats) -> "Past":
        return replace(self, values=values)

    def steps_of(self, requests: Requests) -> Array:
        """Return the step that each request asks for."""
        return np.asarray(self.steps[requests.origins] + requests.horizons)
