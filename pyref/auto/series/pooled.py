"""Seasons that are pooled over the series, for those that are too young to show their own.

The series with two cycles or more each give their classical seasonal indices: a phase's mean distance from a centred
moving average, as a ratio unless some value is negative. The pool is their mean. A young series is divided by the
pool's indices, gets its base forecasts, and has the indices put back. Once it has seen a phase twice, its own indices
of what remains count too. A phase that it has not seen is uncertain by as much as the others differ in it, and one that
no series has seen by the season's own size.

A series rests wholly on the pool up to one cycle of its longest season, not at all from two, and linearly between.
That share is multiplied by the chance that it has the pool's seasons at all, which starts from odds of 100 to 1.
"""

from dataclasses import dataclass
from math import hypot, prod, sqrt
from statistics import fmean
from typing import Any

from .base_forecasts import SeriesFeatures
from .cleaning import Window
from .clock import Clock
from .lags import changes_of
from .panel import BaseForecasts, Past
from .seasons import CLOSED


def deviations_by_phase(values: Window, steps: range, season: int, as_ratio: bool) -> dict[int, list[float]]:
    """Return the values' distances from a centred mean, which must lie within the steps and have half its values. An
    even cycle gives its two ends half the weight."""
    half = season // 2
    by_phase = dict[int, list[float]]()
    for step in (step for step in steps[half : len(steps) - half] if step in values):
        near = [other for other in range(step - half, step + half + 1) if other in values]
        weights = [0.5 if 2 * abs(other - step) == season else 1 for other in near]
        mean = fmean([values[other] for other in near], weights)
        if 2 * sum(weights) >= season and (mean > 0 or not as_ratio):
            by_phase.setdefault(step % season, []).append(values[step] / mean - 1 if as_ratio else values[step] - mean)
    return by_phase


def own_indices(values: Window, steps: range, season: int, as_ratio: bool) -> dict[int, float]:
    return {phase: fmean(own) for phase, own in deviations_by_phase(values, steps, season, as_ratio).items()}


@dataclass(frozen=True)
class PooledSeasons:
    """For each season, the pool's index of each phase, and the standard deviation of the series' own around it."""

    as_ratio: bool
    indices: list[list[float]]
    spreads: list[list[float]]

    @classmethod
    def learn(cls, past: Past, clock: Clock) -> "PooledSeasons | None":
        """Return None unless some series can teach another. The longer season is found in what the shorter leaves."""
        pool = cls(min(each.value for each in past.observations) >= 0, [], [])
        first, last = (end(each.step for each in past.observations) for end in (min, max))
        steps = range(max(first, last - clock.window + 1), last + 1)
        for season in clock.seasons if past.n_series > 1 else ():
            adjusted = pool.taken_out(past)
            teachers = [series for series in range(past.n_series) if past.span(series) >= 2 * season]
            each = [own_indices(adjusted.values_of(series), steps, season, pool.as_ratio) for series in teachers]
            seen = {phase: found for phase in range(season) if (found := [own[phase] for own in each if phase in own])}
            if not seen:
                break
            middle = fmean(map(fmean, seen.values()))
            means = {phase: fmean(own) - middle for phase, own in seen.items()}
            variances = {phase: fmean((index - means[phase]) ** 2 for index in own) for phase, own in seen.items()}
            pool.indices.append([means.get(phase, 0) for phase in range(season)])
            pool.spreads.append([sqrt(variances.get(k, fmean(m**2 for m in means.values()))) for k in range(season)])
        return pool if pool.indices else None

    def at(self, step: int) -> float:
        """Return the step's factor, or what it adds."""
        own = [each[step % len(each)] for each in self.indices]
        return prod(max(1 + index, 0) for index in own) if self.as_ratio else sum(own)

    def taken_out(self, past: Past) -> Past:
        """Return the values without these seasons. A closed step says nothing of the level, and repeats the one
        before, unless this series was open."""
        found = list(past.observations)
        for k, each in enumerate(found):
            own = self.at(each.step)
            is_closed = own <= CLOSED and each.value <= fmean(past.values_of(each.series).values()) / 2
            repeats = self.as_ratio and is_closed and k > 0 and found[k - 1].series == each.series
            value = each.value / max(own, CLOSED) if self.as_ratio else each.value - own
            found[k] = each._replace(value=found[k - 1].value if repeats else value)
        return Past(found)

    def youth(self, span: int) -> float:
        return max(0, min(2 - span / len(self.indices[-1]), 1))

    def fits(self, past: Past, series: int, origin: int, clock: Clock) -> float:
        """Return the chance that a series has these seasons. Its changes from step to step are taken for Laplace
        errors, with the seasons and without them. Twelve count at most, and each for a likelihood ratio of four at
        most."""

        def roughness(values: Past) -> float:
            by_age = values.by_age(series, origin, clock)
            return fmean([*changes_of(by_age, 1).values()] or [0]) / ((self.as_ratio and fmean(by_age.values())) or 1)

        own, adjusted = roughness(past), roughness(self.taken_out(past))
        ratio = min(adjusted / own, 4) if own else 4 * bool(adjusted)
        return float(100 / (100 + ratio ** min(sum(step < origin for step in past.values_of(series)), 12)))

    def base_forecasts(self, past: Past, series: int, origin: int, horizon: int, clock: Clock) -> BaseForecasts:
        values, features, scatter = self.taken_out(past).base_forecasts(series, origin, horizon, clock)
        step, span = origin + horizon, past.span(series, origin)
        own = self.at(step)
        unseen = hypot(*(each[step % len(each)] for each in self.spreads if span < len(each)))
        deviation = hypot(features.seasonal_deviation, unseen * (features.level if self.as_ratio else 1))
        features = features._replace(
            seasonal_deviation=deviation, season=features.season * (own if self.as_ratio else 1)
        )
        return BaseForecasts([value * own if self.as_ratio else value + own for value in values], features, scatter)


def between(own: BaseForecasts, pooled: BaseForecasts, youth: float) -> BaseForecasts:
    """Return the forecasts and the features this share of the way from a series' own to those with pooled seasons."""

    def mixed(one: float, other: float) -> float:
        return one + youth * (other - one)

    values: list[Any] = [*map(mixed, own.series_features, pooled.series_features)]
    return BaseForecasts([*map(mixed, own.values, pooled.values)], SeriesFeatures(*values), own.scatter)
