"""Back-tests in time. Each is a row, the earlier observation of its series that it is forecast from, and so a
horizon."""

from dataclasses import dataclass

import numpy as np

from ..._base import rng
from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..scoring.held_out import periods_of
from .panel import Panel
from .past import Past, Requests

MOST_BACKTESTS = 60_000  # a forest of their errors then takes a few seconds
LEAST_BACKTESTS = 10  # fewer cannot show a spread
MOST_SCORED = 4000  # whose quantiles are read, which is slow for large leaves

_BACKTESTS_PER_ROW = 10  # more would only repeat the same errors
_BACKTESTS_PER_BLOCK = 6  # and so would more than this for each horizon's length of a series
_BACKTESTS_PER_SERIES = 100  # beside those, since series differ more than the periods of one do
_ENOUGH_FOR_FEW = 6000  # back-tests, for a spread that follows a few features
_HALF_CREDIBLE = 10  # separate error blocks
_LEAST_PER_ORIGIN = 6  # errors from one origin are alike, so many origins teach more than many horizons
_LOOK_BACK = 5  # horizons back from a series' end, at least: one unusual year must not be all that is learned
_WANTED_BLOCKS = 400  # that the origins reach back for, so that one season of the year is not all either
_LEAST_PAST = 0.3  # of a series' observations, at or before an origin
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken
_LEAST_PERIODS = 8  # so that every back-test is out of bag in some trees


def _origins(past: Past, horizon: int, n_wanted: int, earliest: float, seed: int) -> Array:
    """The observations that are forecast from: the latest, or any within reach of their series' end."""
    series = past.series
    lengths = (past.ends - past.firsts)[series]
    n_seen = np.arange(len(series)) - past.firsts[series] + 1
    gaps = np.diff(past.steps, append=0)
    possible = np.flatnonzero(
        (n_seen < lengths) & (gaps <= horizon) & (n_seen >= _LEAST_PAST * lengths) & (past.steps >= earliest)
    )
    if len(possible) <= n_wanted:
        return possible
    ages = past.steps[past.ends - 1][series[possible]] - past.steps[possible]
    n_horizons = max(_LOOK_BACK, _WANTED_BLOCKS / len(past.ends))
    recent = possible[ages <= max(n_horizons * horizon, np.sort(ages)[n_wanted - 1])]
    return rng.deal(seed, recent, [n_wanted])[0]


@dataclass(frozen=True, eq=False)
class Backtests:
    """`rows` are the panel's."""

    panel: Panel
    rows: Array
    requests: Requests

    @classmethod
    def draw(cls, panel: Panel, horizon: int, seed: int, earliest: float = -np.inf) -> "Backtests":
        """Return those of the latest origins. No origin is before the step `earliest`."""
        past = panel.past(panel.y)
        n_blocks = int(np.ceil((past.ends - past.firsts) / horizon).sum())
        by_blocks = max(_ENOUGH_FOR_FEW, _BACKTESTS_PER_BLOCK * n_blocks + _BACKTESTS_PER_SERIES * len(past.ends))
        n_backtests = min(MOST_BACKTESTS, _BACKTESTS_PER_ROW * len(panel), by_blocks)
        origins = _origins(past, horizon, n_backtests // min(horizon, _LEAST_PER_ORIGIN), earliest, seed)
        return cls.from_origins(panel, past, origins, horizon, n_backtests)

    @classmethod
    def from_all_history(cls, panel: Panel, horizon: int, most: int) -> "Backtests":
        """Return at most so many, from origins that are evenly spread but for growing denser towards the end."""
        past = panel.past(panel.y)
        count = min(most, _BACKTESTS_PER_ROW * len(panel))
        is_possible = (np.diff(past.series, append=-1) == 0) & (np.diff(past.steps, append=0) <= horizon)
        possible = np.flatnonzero(is_possible)
        if len(possible) > (wanted := count // min(horizon, _LEAST_PER_ORIGIN // 2)):
            in_time = possible[np.lexsort((possible * GOLDEN % 1, past.steps[possible]))]
            numbers = np.arange(wanted)
            possible = np.sort(in_time[::-1][numbers + (numbers**2 * (len(possible) - wanted) // wanted**2)])
        return cls.from_origins(panel, past, possible, horizon, count)

    @classmethod
    def from_origins(cls, panel: Panel, past: Past, origins: Array, horizon: int, n_backtests: int) -> "Backtests":
        """From each origin, the rows within the horizon. Of too many, some that are spread over them, and the nearer
        ones more densely."""
        series = past.series[origins]

        # One number that ascends with the series and then with the step finds the end of each origin's horizon.
        steps = np.unique(past.steps)
        keys = panel.series * len(steps) + steps.searchsorted(panel.steps)
        last = series.astype(np.int64) * len(steps) + steps.searchsorted(past.steps[origins] + horizon, "right") - 1
        firsts = panel.observation_starts[origins + 1]
        sizes = keys.searchsorted(last, "right") - firsts

        counts = np.minimum(sizes, n_backtests // max(len(origins), 1))
        origin = np.repeat(np.arange(len(origins)), counts)
        number = np.arange(len(origin)) - np.repeat(np.cumsum(counts) - counts, counts)
        shares = (number + origin * GOLDEN % 1) / counts[origin]
        rows = firsts[origin] + number + (shares**2 * (sizes - counts + 1)[origin]).astype(np.intp)
        horizons = panel.steps[rows] - past.steps[origins][origin]
        return cls(panel, rows, Requests(series[origin], origins[origin], horizons))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Array) -> "Backtests":
        return Backtests(self.panel, self.rows[index], self.requests.take(index))

    @staticmethod
    def scored(count: int) -> Array:
        """Return some of so many back-tests, evenly spread: enough to judge by."""
        return np.flatnonzero(np.arange(count) * GOLDEN % 1 < MOST_SCORED / count)

    @property
    def are_enough(self) -> bool:
        """Whether they can show a spread, out of bag."""
        return len(self) >= LEAST_BACKTESTS and len(np.unique(self.units)) > 1

    @cached_property
    def y(self) -> Floats:
        return self.panel.y[self.rows]

    @cached_property
    def w(self) -> Floats:
        weights = self.panel.w[self.rows]
        return np.asarray(weights / weights.mean())

    @cached_property
    def origins(self) -> Array:
        """The step that each is forecast from."""
        return np.asarray(self.panel.steps[self.rows] - self.requests.horizons)

    @property
    def longest(self) -> int:
        return int(self.requests.horizons.max())

    def _within_series(self, periods: Array) -> Array:
        return np.unique(self.requests.series.astype(np.int64) * len(self) + periods, return_inverse=True)[1]

    @cached_property
    def units(self) -> Array:
        """What is held out together: a period of time, in all the series, since they share its shocks. A row's
        back-tests give each other away, and are always in one."""
        return periods_of(self.panel.steps[self.rows], self.longest, _LEAST_PERIODS)

    def error_blocks(self, horizon: float) -> Array:
        """A number for each series' each period of this length. Errors so far ahead are alike within one."""
        steps = self.panel.steps[self.rows]
        return self._within_series(np.unique((steps.max() - steps) // horizon, return_inverse=True)[1])

    def n_blocks(self, horizon: float) -> int:
        return int(self.error_blocks(horizon).max() + 1)

    def credibility_in_time(self, horizon: float) -> float:
        """The same as `credibility`, of the periods in one typical series, since a shock may be common to all."""
        count = np.median(np.bincount(self.panel.series[self.panel.observation_starts])) / horizon
        return float(count / (count + _HALF_CREDIBLE))

    def credibility_of_bias(self, horizon: float, errors: Floats) -> float:
        """The same as `credibility`, if the error blocks of one period count for less as far as they lean one way."""
        _, firsts, blocks = np.unique(self.error_blocks(horizon), return_index=True, return_inverse=True)
        steps, signs = self.panel.steps[self.rows], np.sign(errors)
        periods = np.unique((steps.max() - steps[firsts]) // horizon, return_inverse=True)[1]
        leans = np.bincount(blocks, signs) / np.bincount(blocks) - signs.mean()
        sizes, sums = np.bincount(periods), np.bincount(periods, leans)
        scatter = leans @ leans / len(leans) * (sizes @ (sizes - 1))
        shared = np.clip((sums @ sums - leans @ leans) / scatter, 0, 1) if scatter else 0
        count = (sizes / (1 + (sizes - 1) * shared)).sum()
        return float(count / (count + _HALF_CREDIBLE))

    def credibility(self, horizon: float) -> float:
        """From 0 to 1: how far the back-tests can tell a lasting pattern at this horizon from chance."""
        count = self.n_blocks(horizon)
        return float(count / (count + _HALF_CREDIBLE))
