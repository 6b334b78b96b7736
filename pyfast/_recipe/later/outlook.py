"""What was learned about later rows, and their forecast from the state of their series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..._base.native import Array, Floats
from ..._base.stored import Stored, recorded, require
from ..._data.schema import Encoded
from ..._forecasts.batches import Interleaved, grid_levels
from ..._forecasts.blends import Average
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.maps import Affine
from ..._forecasts.tails import Padded
from ..blend.caution import N_LEVELS
from ..blend.support import Support
from ..totals.in_time import TimeCopula
from .clock import Clock
from .follower import Follower, Reading, Remainder
from .noise import Noise
from .past import Questions
from .state import State
from .weights import at_horizons

_NORMAL = ndtri(grid_levels(N_LEVELS))

Line = tuple[int, int, float, float, float]
"""The end of a range of horizons, its trials, their loss, seasonal naive's, and the coverage of 90% intervals."""


@dataclass(frozen=True, eq=False)
class Backtests(Stored):
    """For each trial: its row in the user's table and its horizon. Then a line of `centres` and of `scales` for each
    follower."""

    rows: Array
    horizons: Array
    centres: Floats
    scales: Floats

    def __post_init__(self) -> None:
        require(self.rows.shape == self.horizons.shape == self.centres.shape[1:], "trials of unequal length")
        require(self.centres.shape == self.scales.shape, "trials of unequal length")


def without(x: Floats, features: Sequence[int]) -> Floats:
    """With these features made constant."""
    x = x.copy()
    x[:, features] = 0
    return x


@dataclass(frozen=True, eq=False)
class Outlook(Stored):
    """The first follower is that of the series' own values. `weights` has each one's share at each of the `knots`,
    which are horizons. `padding` allows for few back-tests, in the first follower's scale. `reach` is how far
    apart in that scale the followers came in any trial."""

    time_feature: int
    clock: Clock
    noise: Noise
    knots: Floats
    followers: tuple[Follower, ...]
    weights: Floats
    padding: Floats | None
    reach: float
    support: Support
    backtests: Backtests | None
    by_horizon: tuple[Line, ...]
    copula: TimeCopula

    _row_fields = ("backtests",)

    def __post_init__(self) -> None:
        require(all(type(follower) is Follower for follower in self.followers), "unknown members")
        require(self.weights.shape == (len(self.knots), len(self.followers)), "weights of other members")

    def blended(
        self, parts: Sequence[Distributions], centres: Floats, scales: Floats, horizons: Array, lean: Floats | float = 0
    ) -> Distributions:
        """A row with a label or a gap that the effects do not know leans on its series' own values. If the effects
        take a row further from those than they took any trial, the rest is untested, and joins its spread."""
        weights = at_horizons(self.knots, horizons, self.weights) * np.reshape(1 - lean, (-1, 1))
        weights[:, 0] += lean
        forecast = parts[0] if len(parts) == 1 else Average(tuple(parts), weights)
        if self.padding is not None:
            forecast = Padded(forecast, scales, self.padding)
        untested = weights[:, -1] * np.maximum(np.abs(centres[-1] - centres[0]) - self.reach * scales, 0)
        blend = forecast
        forecast = Interleaved.of(
            untested > 0, [blend.take, lambda rows: Padded(blend.take(rows), untested[rows], _NORMAL)]
        )
        return self.support.apply(forecast, lambda: forecast)

    def forecast(self, state: State, questions: Questions, rows: Encoded, lean: Floats) -> Distributions:
        lean = np.where(state.was_fitted[questions.series], lean, 1)
        own = state.past.guess(questions, self.clock)
        horizons = np.maximum(questions.horizons, 1)  # no trial was nearer
        parts = []
        centres = []
        scales = []
        for follower in self.followers:
            remainder = None
            if follower.effects is not None and state.scales is not None:
                adjustment = follower.effects.adjustment(
                    follower.effects.predict_each(rows), state.scales, questions.series
                )
                columns = without(rows.x, [self.time_feature])
                remainder = Remainder(state.remainders.guess(questions, self.clock), adjustment, columns)
            reading = Reading.of(self.noise, self.support, own, horizons, self.knots[-1], remainder)
            located = follower.locate(reading, self.knots)
            parts.append(Affine(follower.errors.forecast(located.features), located.scales, located.centres))
            centres.append(located.centres)
            scales.append(located.scales)
        return self.blended(parts, np.array(centres), scales[0], horizons, lean)

    def out_of_bag(self, trials: Index) -> Distributions:
        """Each from the values up to its origin, and from the trees that never saw its row."""
        tests = recorded(self.backtests)
        each = zip(self.followers, tests.scales[:, trials], tests.centres[:, trials], strict=True)
        parts = [Affine(follower.errors.out_of_bag(trials), scales, centres) for follower, scales, centres in each]
        return self.blended(parts, tests.centres[:, trials], tests.scales[0, trials], tests.horizons[trials])
