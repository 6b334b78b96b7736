"""The series of a panel, and starting each from its latest level."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..stack.weights import absolute_error

_MOSTLY_ALONE = 0.9  # of the rows, that must have their series and time to themselves
_MOST_KEYS = 8  # columns of labels, whose combinations are tried
_MOST_TERMS = 3
_RECENT = 0.02  # of the history: the age at which a row counts half in the recent level
_LEAST_GAIN = 0.01  # of the back-test error, that a term must save


def _keys(x: Floats, features: Sequence[int], sizes: Sequence[float]) -> Floats:
    """One number for each combination of labels. A gap is a label, and an unknown label gives NaN."""
    keys = np.zeros(len(x))
    for feature, size in zip(features, sizes, strict=True):
        codes = x[:, feature]
        keys = keys * (size + 1) + np.where(np.isnan(codes), size, np.where(codes < 0, np.nan, codes))
    return keys


@dataclass(frozen=True, eq=False)
class Series(Stored):
    """The labels that tell series apart, and their combinations in training. With none, all rows are one series."""

    features: tuple[int, ...]
    sizes: tuple[float, ...]
    keys: Floats

    @classmethod
    def learn(cls, x: Floats, times: Floats, n_labels: Array, declared: int | None) -> "Series":
        """The declared unit; or else the fewest labels within which times hardly repeat, but rows do."""
        moments = np.unique(times, return_inverse=True)[1]
        labelled = np.flatnonzero(n_labels > 1)
        labelled = labelled[np.argsort(-n_labels[labelled].astype(int), kind="stable")][:_MOST_KEYS].tolist()
        choices = [group for size in range(4) for group in combinations(labelled[::-1], size)]
        for features in choices if declared is None else [(declared,)]:
            sizes = tuple(float(n_labels[feature]) for feature in features)
            keys, which = np.unique(_keys(x, features, sizes), return_inverse=True)
            is_panel = 2 * len(keys) <= len(x) and len(np.unique(which * len(x) + moments)) >= _MOSTLY_ALONE * len(x)
            if is_panel or declared is not None:
                return cls(features, sizes, keys)
        return cls((), (), np.zeros(1))

    def of(self, x: Floats) -> Array:
        """Each row's series. One past the last stands for any new one."""
        keys = _keys(x, self.features, self.sizes)
        place = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[place] == keys, place, len(self.keys))


class Clock(NamedTuple):
    """The usual time between rows, and the length of the history."""

    step: float
    span: float

    @classmethod
    def of(cls, times: Floats) -> "Clock":
        distinct = np.unique(times)
        return cls(float(np.median(np.diff(distinct))), float(distinct[-1] - distinct[0]))


class Past(NamedTuple):
    """The rows of a history: each one's series, time and weight, and each series' last time."""

    series: Array
    times: Floats
    w: Floats
    last_times: Floats

    @classmethod
    def of(cls, series: Array, times: Floats, w: Floats, n_series: int) -> "Past":
        """A series with no rows yet, as a new one, is taken to end with the history."""
        last = np.full(n_series + 1, -np.inf)
        np.maximum.at(last, series, times)
        return cls(series, times, w, np.where(np.isfinite(last), last, times.max()))

    def _means(self, values: Floats, weights: Floats) -> Floats:
        """By series, and over all the rows for one that has none."""
        totals = np.bincount(self.series, weights, len(self.last_times))
        sums = np.bincount(self.series, weights * values, len(totals))
        return np.where(totals > 0, sums / np.where(totals > 0, totals, 1), sums.sum() / totals.sum())

    def level(self, residuals: Floats, half_life: float, pooled: bool) -> Floats:
        """Each series' mean residual, weighted to its latest rows; or if `pooled`, that of all the series."""
        ages = (self.times.max() if pooled else self.last_times[self.series]) - self.times
        weights = self.w * 0.5 ** np.minimum(ages / half_life, 200)
        return (
            np.full(len(self.last_times), np.average(residuals, weights=weights))
            if pooled
            else self._means(residuals, weights)
        )

    def slope(self, residuals: Floats, half_life: float, step: float) -> Floats:
        """Each series' recent trend per step, drawn towards zero where its rows span little time."""
        steps = (self.times - self.last_times[self.series]) / step
        weights = self.w * 0.5 ** np.minimum(-steps * step / half_life, 200)
        centred = steps - self._means(steps, weights)[self.series]
        return np.asarray(self._means(centred * residuals, weights) / (self._means(centred**2, weights) + 0.25))

    def states(self, residuals: Floats, clock: Clock) -> Floats:
        """A row for each state, and a column for each series. First the recent level; then how far other levels, and
        no level at all, lie from it; and last the slope."""
        recent = self.level(residuals, _RECENT * clock.span, pooled=False)
        half_lives = 0.05 * clock.step, 1.5 * clock.step, 6 * clock.step, 0.25 * clock.span
        others = [self.level(residuals, life, pooled) - recent for pooled in (False, True) for life in half_lives]
        return np.array([recent, *others, -recent, self.slope(residuals, 0.2 * clock.span, clock.step)])


class Term(NamedTuple):
    """One of the `states`, and its course over the horizon: it is "fading" or "arriving" over `time`, or it is a
    "slope" that runs on for about that long."""

    state: int
    course: str
    time: float

    def shape(self, horizons: Floats, step: float) -> Floats:
        if self.course == "fading":
            return np.exp(-horizons / self.time)
        return np.asarray(-np.expm1(-horizons / self.time) * (self.time / step if self.course == "slope" else 1))


def possible_terms(n_states: int, clock: Clock) -> list[Term]:
    """The first is the recent level, which never fades."""
    times = 0.15 * clock.span, 0.02 * clock.span, 3 * clock.step
    return [
        Term(0, "fading", np.inf),
        *(Term(state, "fading", time) for state in range(1, n_states - 1) for time in (np.inf, *times)),
        *(Term(n_states - 2, "arriving", time) for time in times),
        *(Term(n_states - 1, "slope", share * clock.span) for share in (1, 0.15)),
    ]


def choose_terms(columns: Floats, is_slope: Array, errors: Floats, w: Floats, window_of: Array) -> Floats:
    """A coefficient for each column. A series stays at its recent level, the first column, unless another term lowers
    the error in every back-test: one lucky window must not invent a level, or discard one. The other levels share
    a coefficient of at most 1, and so do the slopes, so a forecast never starts outside the levels that were seen."""
    coefficients = np.eye(columns.shape[1])[0]
    errors = errors - columns[:, 0]
    for _ in range(_MOST_TERMS):
        room = 1 - np.where(is_slope, coefficients[is_slope].sum(), coefficients[~is_slope][1:].sum())
        robust = w / np.maximum(np.abs(errors), np.median(np.abs(errors)) or 1)
        norms = robust @ columns**2
        steps = np.clip((robust * errors) @ columns / np.where(norms > 0, norms, 1), 0, np.append(0, room[1:]))
        savings = w[:, None] * (np.abs(errors)[:, None] - np.abs(errors[:, None] - columns * steps))
        by_window = np.array([savings[window_of == window].sum(axis=0) for window in np.unique(window_of)])
        totals = np.where((by_window > 0).all(axis=0), by_window.sum(axis=0), 0)
        best = int(totals.argmax())
        if not totals[best] > _LEAST_GAIN * w.sum() * absolute_error(errors, w):
            break
        coefficients[best] += steps[best]
        errors = errors - steps[best] * columns[:, best]
    return np.asarray(coefficients)


@dataclass(frozen=True, eq=False)
class Restart(Stored):
    """What is added to a centre: for each term, a value for each series times a shape over the horizon."""

    terms: tuple[tuple[int, str, float], ...]
    values: Floats
    step: float

    def __post_init__(self) -> None:
        require(self.values.ndim == 2 and len(self.values) == len(self.terms), "values of other terms")

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"terms": tuple(map(tuple, self.terms))}

    def at(self, series: Array, horizons: Floats) -> Floats:
        parts = (
            values[series] * Term(*term).shape(horizons, self.step)
            for term, values in zip(self.terms, self.values, strict=True)
        )
        return sum(parts, np.zeros(len(series)))
