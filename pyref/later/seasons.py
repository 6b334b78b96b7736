"""Seasonal indices by classical decomposition: each phase's mean distance from a centred moving average."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod, sqrt
from statistics import fmean
from typing import NamedTuple

from .cleaning import Window

SLOW_CYCLES = 4  # the half-life of the longest season's indices
QUICK_CYCLES = 1  # and of any that adapt quickly
CLOSED = 0.05  # a phase with less than this share of the level says nothing of the level


def centred_mean(window: Window, step: int, season: int) -> float | None:
    """Over one cycle. An even cycle gives its two ends half a say."""
    near = [other for other in range(step - season // 2, step + season // 2 + 1) if other in window]
    says = [0.5 if 2 * abs(other - step) == season else 1 for other in near]
    return fmean([window[other] for other in near], says) if near else None


def trend_at(window: Window, n: int, step: int, season: int) -> float | None:
    """Within half a cycle of an end of the n steps, the mean goes on along its slope over the cycle next to it."""
    first = season // 2
    last = n - 1 - first
    edge = max(first, min(step, last))
    level = centred_mean(window, edge, season)
    inside = edge + min(last - first, season) * (1 if step < first else -1)
    if step == edge or inside == edge or level is None or (other := centred_mean(window, inside, season)) is None:
        return level
    return level + (level - other) / (edge - inside) * (step - edge)


def find_indices(window: Window, n: int, season: int, as_ratio: bool, half_life: float) -> tuple[list[float], float]:
    """What each phase adds, or `as_ratio` the share of the level that it adds; and the share of those indices' variance
    that is signal, by which they have been shrunk. The half-life is in cycles."""
    no_season = [0.0] * season, 0.0
    if n < season + 2:
        return no_season
    distances = defaultdict[int, list[float]](list)
    weights = defaultdict[int, list[float]](list)
    for step, value in window.items():
        trend = trend_at(window, n, step, season)
        if trend is not None and (trend > 0 or not as_ratio):
            distances[step % season].append(value / trend - 1 if as_ratio else value - trend)
            weights[step % season].append(0.5 ** ((n - 1 - step) / (half_life * season)))
    if len(weights) < 2 or all(len(own) == 1 for own in weights.values()):  # nothing tells signal from noise
        return no_season
    means = {phase: fmean(distances[phase], weights[phase]) for phase in weights}
    middle = fmean(means.values())
    indices = [means.get(phase, middle) - middle for phase in range(season)]

    # The variance within the phases says how large the indices' squares would be by chance.
    scatter = freedom = imprecision = 0.0
    for phase, own in weights.items():
        squares = sum(weight**2 for weight in own)
        scatter += sum(w * (value - means[phase]) ** 2 for w, value in zip(own, distances[phase], strict=True))
        freedom += sum(own) - squares / sum(own)
        imprecision += squares / sum(own) ** 2
    by_chance = scatter / freedom * imprecision * (1 - 1 / len(weights))
    between = sum(index**2 for index in indices)
    signal = 1 - by_chance / between if between > by_chance else 0.0
    return [signal * index for index in indices], signal


class Decomposition(NamedTuple):
    """The indices of each season, the first one's share of signal, and the window without them."""

    as_ratio: bool
    indices: list[list[float]]
    strength: float
    adjusted: Window

    def in_season(self, step: int, value: float) -> float:
        """An adjusted value, with the seasons of its step put back."""
        own = [indices[step % len(indices)] for indices in self.indices]
        return value * prod(max(1 + index, 0) for index in own) if self.as_ratio else value + sum(own)


def decompose(window: Window, n: int, seasons: Sequence[int], as_ratio: bool, is_quick: bool = False) -> Decomposition:
    """The longer season is found in what the shorter leaves.

    Four weeks are too few to know a weekday by: two holidays would decide it. So beside a longer season, the slow
    half-life in steps is that of a season midway between the two, in their logarithms.
    """
    found = []
    signals = []
    for season in seasons:
        half_life = QUICK_CYCLES if is_quick else SLOW_CYCLES * sqrt(max(seasons) / season)
        indices, signal = find_indices(window, n, season, as_ratio, half_life)
        found.append(indices)
        signals.append(signal)
        if as_ratio:
            factors = [1 + index for index in indices]
            window = {at: y / factors[at % season] for at, y in window.items() if factors[at % season] > CLOSED}
        else:
            window = {at: y - indices[at % season] for at, y in window.items()}
    return Decomposition(as_ratio, found, signals[0] if signals else 0.0, window)
