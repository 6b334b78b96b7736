"""The series of a panel, and starting each from its latest level."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .stack import absolute_error

_MOSTLY_ALONE = 0.9  # of the rows, that must have their series and time to themselves
_MOST_KEYS = 8  # columns of labels, whose combinations are tried
_MOST_TERMS = 3
_RECENT_LEVEL = 3  # of the states: a series' own, whose weights halve over 2% of the history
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
        moments, labelled = np.unique(times, return_inverse=True)[1], np.flatnonzero(n_labels > 1)
        labelled = labelled[np.argsort(-n_labels[labelled].astype(int), kind="stable")][:_MOST_KEYS].tolist()
        choices = [group for size in range(4) for group in combinations(labelled[::-1], size)]
        for features in choices if declared is None else [(declared,)]:
            sizes = tuple(float(n_labels[feature]) for feature in features)
            keys, which = np.unique(_keys(x, features, sizes), return_inverse=True)
            if declared is not None:
                return cls(features, sizes, keys)
            if _MOSTLY_ALONE * len(x) <= len(keys) * (moments.max() + 1) and 2 * len(keys) <= len(x):
                if len(np.unique(which * len(x) + moments)) >= _MOSTLY_ALONE * len(x):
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
        """The levels, and last the slope, that an anchor may use: a row for each, and a column for each series."""
        half_lives = 0.05 * clock.step, 1.5 * clock.step, 6 * clock.step, 0.02 * clock.span, 0.25 * clock.span
        levels = [self.level(residuals, life, pooled) for pooled in (False, True) for life in half_lives]
        return np.array([*levels, self.slope(residuals, 0.2 * clock.span, clock.step)])


class Term(NamedTuple):
    """One of the `states`, fading over `fade`; or if it is the slope, running on for about that long."""

    state: int
    is_slope: bool
    fade: float

    def shape(self, horizons: Floats, step: float) -> Floats:
        return -np.expm1(-horizons / self.fade) * self.fade / step if self.is_slope else np.exp(-horizons / self.fade)


def possible_terms(n_states: int, clock: Clock) -> list[Term]:
    fades = np.inf, 0.15 * clock.span, 0.02 * clock.span, 3 * clock.step
    levels = [Term(state, False, fade) for state in range(n_states - 1) for fade in fades]
    return [*levels, Term(n_states - 1, True, clock.span), Term(n_states - 1, True, 0.15 * clock.span)]


def starting_coefficients(terms: Sequence[Term]) -> Floats:
    """Unless the back-tests all say otherwise, a series stays at its recent level."""
    return np.array([float(term == Term(_RECENT_LEVEL, False, np.inf)) for term in terms])


def choose_terms(columns: Floats, errors: Floats, w: Floats, window_of: Array, start: Floats) -> Floats:
    """A coefficient for each column, nearly all as they `start`. They are changed one at a time, while that lowers the
    back-test error in every window: one lucky window must not invent a level, or discard one."""
    coefficients, n_windows, errors = start.copy(), window_of.max() + 1, errors - columns @ start
    for _ in range(_MOST_TERMS):
        robust = w / np.maximum(np.abs(errors), np.median(np.abs(errors)) or 1)
        norms = robust @ columns**2
        steps = np.clip((robust * errors) @ columns / np.where(norms > 0, norms, 1), -1, 1)
        savings = w[:, None] * (np.abs(errors)[:, None] - np.abs(errors[:, None] - columns * steps))
        wins = sum(savings[window_of == window].sum(axis=0) > 0 for window in range(n_windows))
        totals = np.where(wins == n_windows, savings.sum(axis=0), 0)
        best = int(totals.argmax())
        if not totals[best] > _LEAST_GAIN * w.sum() * absolute_error(errors, w):
            break
        coefficients[best] += steps[best]
        errors = errors - steps[best] * columns[:, best]
    return coefficients


@dataclass(frozen=True, eq=False)
class Anchor(Stored):
    """What is added to a centre: for each term, a value for each series times a shape over the horizon."""

    terms: tuple[tuple[int, bool, float], ...]
    values: Floats
    step: float

    def __post_init__(self) -> None:
        require(self.values.ndim == 2 and len(self.values) == len(self.terms), "values of other terms")

    def at(self, series: Array, horizons: Floats) -> Floats:
        parts = (
            values[series] * Term(*term).shape(horizons, self.step)
            for term, values in zip(self.terms, self.values, strict=True)
        )
        return sum(parts, np.zeros(len(series)))
