"""Seasons that are pooled over the series. `pyref/auto/series/pooled.py` is the specification."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import convolve1d

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from .clock import Clock
from .past import BaseForecasts, Past, Requests

LEAST_CYCLES = 2  # of a series that teaches the others. One with fewer learns from them
CLOSED = 0.05  # a phase with less than this share of the level says nothing of the level
_PRIOR_ODDS = 100  # that a young series has the pool's seasons
_MOST_CHANGES = 12  # that count as independent evidence of it
_LARGEST_RATIO = 4  # that one change counts for
_MOST_SERIES = 300
_LEAST_SEEN = 0.5  # of a cycle, for its mean


def deviations_of(values: Floats, season: int, as_ratio: bool) -> Floats:
    """Return each value's distance from the centred mean of one cycle, or its share of that mean less 1."""
    weights = np.convolve(np.ones(season), [0.5, 0.5]) if season % 2 == 0 else np.ones(season)
    is_known = ~np.isnan(values)
    sums, counts = (convolve1d(own, weights, mode="constant") for own in (np.nan_to_num(values), 1.0 * is_known))
    has_cycle = convolve1d(np.ones(values.shape[1]), weights, mode="constant") == season
    is_usable = has_cycle & (counts >= _LEAST_SEEN * season) & ((sums > 0) | (not as_ratio))
    means = np.where(is_usable, sums / np.maximum(counts, 1), np.nan)
    return np.asarray(values / means - 1 if as_ratio else values - means)


def means_of(values: Floats, axis: int) -> Floats:
    """Return those of the known values, or NaN where there is none."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(counts > 0, counts, np.nan))


@dataclass(frozen=True, eq=False)
class PooledSeasons(Stored):
    """For each season: what a phase adds, or the share of the level that it adds; and the standard deviation of the
    series' own indices around that. Step 0 has phase 0."""

    as_ratio: bool
    indices: tuple[Floats, ...]
    spreads: tuple[Floats, ...]

    def __post_init__(self) -> None:
        require([*map(len, self.indices)] == [*map(len, self.spreads)], "spreads of other seasons")

    @classmethod
    def learn(cls, past: Past, clock: Clock) -> "PooledSeasons | None":
        """Return None unless some series can teach another."""
        as_ratio = bool(past.values.min() >= 0)
        indices, spreads = list[Floats](), list[Floats]()
        adjusted = past
        for season in clock.seasons if len(past.ends) > 1 else ():
            teachers = np.flatnonzero(past.spans(past.ends - 1) >= LEAST_CYCLES * season)
            if not len(teachers):
                break
            values, steps = adjusted.by_step(teachers[:: len(teachers) // _MOST_SERIES + 1], clock.window)
            deviations = deviations_of(values, season, as_ratio)
            own = np.column_stack([means_of(deviations[:, steps % season == phase], 1) for phase in range(season)])
            pooled = means_of(own, 0)
            if np.isnan(pooled).all():
                break
            pooled -= np.nanmean(pooled)
            # A phase that nobody has seen is uncertain by the season's size.
            spreads.append(np.sqrt(np.nan_to_num(means_of((own - pooled) ** 2, 0), nan=float(np.nanmean(pooled**2)))))
            indices.append(np.nan_to_num(pooled))
            adjusted = cls(as_ratio, tuple(indices), tuple(spreads)).taken_out(past)
        return cls(as_ratio, tuple(indices), tuple(spreads)) if indices else None

    def at(self, steps: Array) -> Floats:
        """Return the factor of each step, or what it adds."""
        own = np.array([each[steps % len(each)] for each in self.indices])
        return np.asarray(np.maximum(1 + own, 0).prod(axis=0) if self.as_ratio else own.sum(axis=0))

    def taken_out(self, past: Past) -> Past:
        """Return the values without these seasons. A closed step repeats the one before, unless this series was
        open."""
        own = self.at(past.steps)
        if not self.as_ratio:
            return past.with_values(past.values - own)
        is_open = (own > CLOSED) | (past.values > past.series_means[past.series] / 2)
        is_open[past.firsts] = True
        latest = np.maximum.accumulate(np.where(is_open, np.arange(len(own)), 0))
        return past.with_values((past.values / np.maximum(own, CLOSED))[latest])

    def youth(self, spans: Array) -> Floats:
        """Return how far series of so many steps rest on the pool: wholly up to one cycle of its longest season, and
        not at all from two."""
        return np.asarray(np.clip(LEAST_CYCLES - spans / len(self.indices[-1]), 0, 1))

    def fits(self, past: Past, requests: Requests, clock: Clock) -> Floats:
        """Return the chance that each request's series has these seasons, by whether it is smoother without them."""
        no_ages, plain = np.empty((len(requests.series), 0)), replace(clock, seasons=())
        roughness = []
        for each in past, self.taken_out(past):
            _, means, changes = each.lagged(requests, plain, no_ages, [clock.window], cleans=False)
            roughness.append(np.nan_to_num(changes / np.where(means > 0, means, 1) if self.as_ratio else changes)[:, 0])
        own, adjusted = roughness
        ratios = np.minimum(adjusted, _LARGEST_RATIO * own) / np.where(own > 0, own, np.inf)
        ratios[(own == 0) & (adjusted > 0)] = _LARGEST_RATIO
        n_changes = np.minimum(requests.origins - past.firsts[requests.series], _MOST_CHANGES)
        return np.asarray(_PRIOR_ODDS / (_PRIOR_ODDS + ratios**n_changes))

    def base_forecasts(self, past: Past, requests: Requests, clock: Clock) -> BaseForecasts:
        """Return those of the values without the pooled seasons, with the seasons put back. A series' own indices are
        shrunk towards zero there, and so towards the pool's."""
        found = self.taken_out(past).base_forecasts(requests, clock)
        steps = past.steps_of(requests)
        own = self.at(steps)
        spans = past.spans(requests.origins)
        unseen = sum((spans < len(each)) * each[steps % len(each)] ** 2 for each in self.spreads)
        deviation = np.hypot(found.seasonal_deviation, np.sqrt(unseen) * (found.level if self.as_ratio else 1))
        if not self.as_ratio:
            return found._replace(values=found.values + own[:, None], seasonal_deviation=deviation)
        return found._replace(
            values=found.values * own[:, None], season=found.season * own, seasonal_deviation=deviation
        )
