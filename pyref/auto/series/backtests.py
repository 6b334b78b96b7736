"""Rolling-origin back-tests. Each is a row, the earlier step of its series that it is forecast from, and so a horizon.

A series' errors within one horizon's length are alike, and together are one *error block*. With B such blocks in all,
the back-tests' *credibility* is Z = B/(B + 10), as in Bühlmann's formula. It says how far they may decide the
combination's weights, a series' own rate of smoothing, and the sign of a bias.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise
from math import ceil
from statistics import fmean, median
from typing import NamedTuple

from ... import rng
from ...holdout import by_unit
from ..scoring.held_out import periods_of
from .panel import Observation, Panel, Past

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken

MOST_BACKTESTS = 60_000  # a forest of their errors then takes a few seconds
MOST_REGRESSED = 16_000
ENOUGH_FOR_FEW = 6000  # for a spread that follows a few features
LEAST_PERIODS = 8  # to hold out, so that every back-test is out of bag in some trees
HALF_CREDIBLE = 10  # separate error blocks, whose mean is then known to a third of their spread


class Backtest(NamedTuple):
    """`row` is the panel's, and `origin` is a step."""

    row: int
    series: int
    origin: int
    horizon: int


def wanted_backtests(panel: Panel, past: Past, horizon: int) -> int:
    """More than ten for each row would only repeat the same errors. So would more than six for each horizon's length
    of a series and a hundred for each series, once there are enough for a spread that follows a few features."""
    n_blocks = sum(ceil(len(past.of_series(series)) / horizon) for series in range(panel[-1].series + 1))
    return min(MOST_BACKTESTS, 10 * len(panel), max(ENOUGH_FOR_FEW, 6 * n_blocks + 100 * past.n_series))


def draw_origins(past: Past, horizon: int, count: int, earliest: float, seed: int) -> list[Observation]:
    """An origin has three tenths of its series up to it, and the next observation within the horizon. Of too many, the
    latest are taken. But one unusual year must not be all that is learned, so any within five horizons of its series'
    end is as good; or with few series, within so many that there are 400 error blocks."""
    ages = {}
    for series in range(past.observations[-1].series + 1):
        own = past.of_series(series)
        for n_seen, each in enumerate(own[:-1], start=1):
            if n_seen >= 0.3 * len(own) and own[n_seen].step - each.step <= horizon and each.step >= earliest:
                ages[each] = own[-1].step - each.step
    if len(ages) <= count:
        return list(ages)
    oldest = max(max(5, 400 / past.n_series) * horizon, sorted(ages.values())[count - 1])
    near = [each for each in ages if ages[each] <= oldest]
    return [near[k] for k in rng.deal(seed, range(len(near)), [count])[0]]


def draw_backtests(panel: Panel, past: Past, horizon: int, earliest: float, seed: int) -> list[Backtest]:
    """Errors from one origin are alike, so many origins with six rows teach more than a few with all."""
    wanted = wanted_backtests(panel, past, horizon)
    origins = draw_origins(past, horizon, wanted // min(horizon, 6), earliest, seed)
    return from_origins(panel, origins, horizon, wanted)


def spread_over_history(panel: Panel, horizon: int) -> list[Backtest]:
    """Return the rows that the autoregression learns from, three to an origin. The origins are evenly spread over all
    the history, but for growing denser towards its end."""
    seen = Past.of(panel, [0] * len(panel)).observations
    wanted = min(MOST_REGRESSED, 10 * len(panel))
    possible = [
        k
        for k, (own, after) in enumerate(pairwise(seen))
        if own.series == after.series and after.step - own.step <= horizon
    ]
    if len(possible) > (count := wanted // min(horizon, 3)):
        latest_first = sorted(possible, key=lambda k: (seen[k].step, k * GOLDEN % 1), reverse=True)
        possible = sorted(latest_first[k + k**2 * (len(possible) - count) // count**2] for k in range(count))
    return from_origins(panel, [seen[k] for k in possible], horizon, wanted)


def from_origins(panel: Panel, origins: Sequence[Observation], horizon: int, wanted: int) -> list[Backtest]:
    """Of too many rows within the horizon, an origin takes some that are spread over them, and the nearer ones more
    densely."""
    backtests = []
    for number, (series, origin, *_) in enumerate(origins):
        rows = [row for row, each in enumerate(panel) if each.series == series and 0 < each.step - origin <= horizon]
        count = min(len(rows), wanted // len(origins))
        for k in range(count):
            share = (k + number * GOLDEN % 1) / count
            row = rows[k + int(share**2 * (len(rows) - count + 1))]
            backtests.append(Backtest(row, series, origin, panel[row].step - origin))
    return backtests


class Backtests:
    def __init__(self, panel: Panel, backtests: Sequence[Backtest]) -> None:
        self.panel = panel
        self.each = backtests
        self.rows = [backtest.row for backtest in backtests]
        self.series = [backtest.series for backtest in backtests]
        self.horizons = [backtest.horizon for backtest in backtests]
        self.steps = [panel[row].step for row in self.rows]
        self.y = [panel[row].y for row in self.rows]
        mean_weight = fmean(panel[row].w for row in self.rows) if backtests else 1
        self.w = [panel[row].w / mean_weight for row in self.rows]

    def take(self, numbers: Sequence[int]) -> "Backtests":
        return Backtests(self.panel, [self.each[k] for k in numbers])

    def units(self) -> Sequence[Hashable]:
        """What is held out together: a period of time, in all the series, since they share its shocks. A row's
        back-tests give each other away, and are always in one."""
        return periods_of(self.steps, max(self.horizons), LEAST_PERIODS)

    def are_enough(self) -> bool:
        """Return whether they can show a spread, out of bag."""
        return len(self.each) >= 10 and len(set(self.units())) > 1

    def error_blocks(self, horizon: int) -> list[tuple[int, int]]:
        """Each back-test's series and its period of this length. Errors so far ahead are alike within one."""
        last = max(self.steps)
        periods = [(last - step) // horizon for step in self.steps]
        return list(zip(self.series, periods, strict=True))

    def n_blocks(self, horizon: int) -> int:
        return len(set(self.error_blocks(horizon)))

    def credibility(self, horizon: int) -> float:
        """From 0 to 1: how far the back-tests can tell a lasting pattern at this horizon from chance."""
        return self.n_blocks(horizon) / (self.n_blocks(horizon) + HALF_CREDIBLE)

    def credibility_of_bias(self, horizon: int, errors: Sequence[float]) -> float:
        """The same, for series that share a trend. Let ρ be the correlation between the mean signs of two error blocks
        in one period. By Kish's design effect, a period's m blocks are worth m/(1 + (m − 1)ρ) independent ones."""
        signs, blocks = [(error > 0) - (error < 0) for error in errors], self.error_blocks(horizon)
        leans = defaultdict[int, list[float]](list)
        for own in by_unit(range(len(signs)), blocks):
            leans[blocks[own[0]][1]].append(fmean(signs[k] for k in own) - fmean(signs))
        products = [one * other for own in leans.values() for one, other in combinations(own, 2)]
        variance = fmean(lean**2 for own in leans.values() for lean in own)
        shared = max(0, min(fmean(products) / variance, 1)) if products and variance else 0
        count = sum(len(own) / (1 + (len(own) - 1) * shared) for own in leans.values())
        return count / (count + HALF_CREDIBLE)

    def credibility_in_time(self, horizon: int) -> float:
        """The same, of the periods in one typical series, since a shock may be common to all of them."""
        lengths = Counter(series for series, _ in {each[:2] for each in self.panel})
        count = median(lengths.values()) / horizon
        return count / (count + HALF_CREDIBLE)
