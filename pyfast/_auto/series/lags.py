"""The inputs of the autoregression: lags of the target and of the covariates, free of each series' level and size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from .clock import Clock
from .past import Past, Requests

N_LATEST = 3  # values
N_SHORT = 7  # in the phase that is asked for, of the short season
N_LONG = 5  # and of the long one
SPANS = 1, 3, 7, 28  # cycles, over which means are taken
HINGES = 0.25, 0.6, 0.85  # the levels of a covariate's quantiles at which its effect may bend
DECIMALS = 6  # of an input that is free of units. Beyond them it has only rounding to split on
_N_FOR_TREES = 3  # inputs, of each covariate
_ROUNDING = 1e-9  # of a level: a smaller change is none


class Asked(NamedTuple):
    """Some requests, the features of their rows, and the past of the target and of each lagged covariate. With a
    covariate model, its forecasts are `explained`, as `lagged_forecasts` gives them."""

    requests: Requests
    rows: Encoded
    past: Past
    covariates: tuple[Past, ...] = ()
    explained: Floats | None = None

    def take(self, index: Array | slice) -> "Asked":
        explained = None if self.explained is None else self.explained[index]
        return self._replace(requests=self.requests.take(index), rows=self.rows.take(index), explained=explained)


def without(x: Floats, features: Sequence[int] | Array) -> Floats:
    """Return the rows with these features made constant."""
    x = x.copy()
    x[:, features] = 0
    return x


def ages_of(horizons: Array, clock: Clock) -> tuple[Array, Array]:
    """Return the ages of the lags that go with the origin, and of those in the phase that is asked for. The long season
    is taken in whole short ones, so that a year ago is the same weekday."""
    short, *longer = clock.seasons or (1,)
    long = [short * max(round(season / short), 2) for season in longer]
    with_origin = np.tile([*range(N_LATEST), *([short, 2 * short, *long] if short > 1 else [])], (len(horizons), 1))
    cycles = [(short, N_SHORT), *((season, N_LONG) for season in long)]
    return with_origin, np.hstack([-horizons[:, None] % cycle + cycle * np.arange(count) for cycle, count in cycles])


def _carried(values: Floats, first: Floats) -> Floats:
    """Return the columns with each missing value replaced by the one before it, starting from `first`."""
    filled = np.column_stack([first, values])
    for column in range(1, filled.shape[1]):
        filled[:, column] = np.where(np.isnan(filled[:, column]), filled[:, column - 1], filled[:, column])
    return filled[:, 1:]


class Lags(NamedTuple):
    """The `level` is the mean of the last cycle, and the other values are measured from it. The `scale` is the usual
    change over a cycle, or 0 if none was seen."""

    level: Floats
    scale: Floats
    with_origin: Floats
    in_phase: Floats
    means: Floats

    @classmethod
    def of(cls, past: Past, requests: Requests, clock: Clock, cleans: bool) -> "Lags":
        with_origin, in_phase = ages_of(requests.horizons, clock)
        spans = [count * (clock.seasons or (1,))[0] for count in SPANS]
        values, means, changes = past.lagged(requests, clock, np.hstack([with_origin, in_phase]), spans, cleans)
        means = _carried(means[:, ::-1], past.values[requests.origins])[:, ::-1]
        level = means[:, 0]
        changes = _carried(changes[:, :0:-1], np.zeros(len(level)))
        lags = (_carried(own, level) - level[:, None] for own in np.split(values, [with_origin.shape[1]], axis=1))
        return cls(level, changes.mean(axis=1), next(lags), next(lags), means[:, 1:] - level[:, None])

    @property
    def columns(self) -> Floats:
        return np.hstack([self.with_origin, self.in_phase, self.means])


class Design(NamedTuple):
    """A forecast is `start` plus `scale` times a prediction from the `linear` inputs, and from those of the `trees`."""

    start: Floats
    scale: Floats
    linear: Floats
    trees: Encoded

    def take(self, index: Array) -> "Design":
        return Design(self.start[index], self.scale[index], self.linear[index], self.trees.take(index))


def _of_target(own: Lags) -> tuple[Floats, Floats]:
    """Return the linear inputs and the trees', in the target's units. A median passes over a holiday among the lags."""
    short, long = own.in_phase[:, :N_SHORT], own.in_phase[:, N_SHORT:]
    medians = [np.median(each, axis=1) for each in (short, long) if each.shape[1]]
    last, usual = own.with_origin[:, 0], short.mean(axis=1)
    change = last - own.with_origin[:, min(N_LATEST, own.with_origin.shape[1] - 1)]
    trees = [last, change, usual, short[:, 0] - usual, medians[-1] - usual, own.means[:, 1:], own.level]
    return np.column_stack([own.columns, *medians]), np.column_stack(trees)


def _of_covariate(lags: Lags, now: Floats, hinges: Floats) -> tuple[Floats, Floats]:
    """Return the same of a covariate, whose value at the row is `now`. Beyond each hinge, the linear inputs have its
    differences from four kinds of lag."""
    now = np.where(np.isnan(now), lags.in_phase[:, 0], now - lags.level)

    def differences(start: Floats) -> Floats:
        own, last, in_phase = (
            np.maximum(each, start) for each in (now[:, None], lags.with_origin[:, :1], lags.in_phase)
        )
        means = in_phase.mean(axis=1), in_phase[:, -N_LONG:].mean(axis=1)
        return np.asarray(own - np.column_stack([last, in_phase[:, 0], *means]))

    bent = [differences(hinge - lags.level[:, None]) for hinge in hinges.tolist()]
    trees = [now, now - lags.in_phase[:, 0], now - lags.with_origin[:, 0]]
    return np.column_stack([now, lags.columns, *bent]), np.column_stack(trees)


def lagged_forecasts(past: Past, requests: Requests, now: Floats, clock: Clock) -> Floats:
    """Return the linear inputs and then the trees', of a covariate that is in the target's units."""
    return np.hstack(_of_covariate(Lags.of(past, requests, clock, cleans=False), now, np.empty(0)))


@dataclass(frozen=True, eq=False)
class Lagging(Stored):
    """The features that are lagged, each with its size and its hinges; and those that the trees do not see."""

    covariates: tuple[int, ...]
    sizes: Floats
    hinges: tuple[Floats, ...]
    hidden: Array

    def __post_init__(self) -> None:
        require(len(self.covariates) == len(self.sizes) == len(self.hinges), "sizes of other covariates")

    @classmethod
    def learn(cls, covariates: tuple[int, ...], pasts: tuple[Past, ...], hidden: Array) -> "Lagging":
        """A size is the standard deviation within the series. A hinge at a covariate's end would add nothing."""
        sizes = np.array([(own.values - own.series_means[own.series]).std() or 1 for own in pasts])
        hinges = []
        for own in pasts:
            found = np.unique(np.quantile(own.values, HINGES, method="lower"))
            hinges.append(found[(found > own.values.min()) & (found < own.values.max())])
        return cls(covariates, sizes, tuple(hinges), hidden)

    def design(self, asked: Asked, clock: Clock) -> Design:
        own = Lags.of(asked.past, asked.requests, clock, cleans=True)
        scale = np.where(own.scale > _ROUNDING * np.abs(own.level), own.scale, 0)
        unit = np.where(scale > 0, scale, 1)[:, None]
        parts = [[each / unit for each in _of_target(own)]]
        # The coefficients differ between a noisy series and one whose lags stand far out of its noise.
        noisiness = 1 / (1 + np.sqrt((parts[0][0] ** 2).mean(axis=1, keepdims=True)))
        parts[0][0] = np.hstack([parts[0][0], noisiness * parts[0][0]])
        for feature, size, hinges, past in zip(self.covariates, self.sizes, self.hinges, asked.covariates, strict=True):
            lags = Lags.of(past, asked.requests, clock, cleans=False)
            size = (size + lags.scale[:, None]) / 2
            parts.append([each / size for each in _of_covariate(lags, asked.rows.x[:, feature], hinges)])
        if asked.explained is not None:
            parts.append(np.split(asked.explained / unit, [-_N_FOR_TREES], axis=1))
        linear, trees = (np.hstack(each) for each in zip(*parts, strict=True))
        phases = [asked.past.steps_of(asked.requests) % season for season in clock.seasons]
        x = np.column_stack(
            [without(asked.rows.x, self.hidden), asked.requests.horizons, *phases, trees.round(DECIMALS)]
        )
        linear = np.hstack([np.ones_like(unit), linear])
        return Design(own.level + own.in_phase[:, 0], scale, linear, Encoded(x, asked.rows.complete))
