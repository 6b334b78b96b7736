"""Judging the followers on their trials: their weights, the padding, and the scores beside seasonal naive's."""

from collections.abc import Sequence

import numpy as np

from ..._base.native import Floats
from ..._forecasts.coverage import Coverage
from ..._forecasts.maps import Affine
from ..blend.caution import FewUnits
from ..blend.scored import LEVELS, mean_pinball
from ..blend.support import Support
from ..blend.weights import frugal_blend
from ..members.scale import Scale
from ..problem.problem import SCORED_ROWS
from ..totals.in_time import ScoredTrials, TimeCopula
from ..totals.scores import normal_scores
from .follower import Follower, Located, Reading, tamed_by_row
from .outlook import Line
from .past import SEASONAL_NAIVE
from .trials import GOLDEN, TimeTrials
from .weights import at_horizons, says_at_knots

_RANGES = 4  # of the horizon, in the summary
_LEAST_STRETCHES = 3  # of time, between which the padding looks for shared errors


class Judged:
    """The followers' out-of-bag quantiles, in the scale of the first and measured from its centre, so that small series
    count as much as large ones. An outcome is wild, and is clipped, only as far as it is beyond every follower."""

    def __init__(self, trials: TimeTrials, followers: Sequence[Follower], located: Sequence[Located]) -> None:
        self.trials = trials
        some = np.flatnonzero(np.arange(len(trials)) * GOLDEN % 1 < SCORED_ROWS / len(trials))
        centres, scales, _ = located[0]
        found = []
        tamed = []
        for follower, own in zip(followers, located, strict=True):
            forecast = Affine(follower.errors.out_of_bag(some), own.scales[some], own.centres[some])
            found.append((forecast.ppf(LEVELS) - centres[some, None]) / scales[some, None])
            tamed.append(own.centres + own.scales * tamed_by_row((trials.y - own.centres) / own.scales, trials.rows))
        nearest = np.abs(np.array(tamed) - trials.y).argmin(axis=0)
        outcomes = np.choose(nearest, tamed)

        is_known = ~np.isnan([own[:, 0] for own in found]).any(axis=0)
        self.known = some[is_known]
        self.quantiles = [own[is_known] for own in found]
        self.centres = centres[self.known]
        self.scales = scales[self.known]
        self.y = (outcomes[self.known] - self.centres) / self.scales
        self.w = trials.w[self.known]
        self.horizons = trials.questions.horizons[self.known]

    def weights(self, knots: Floats) -> Floats:
        says = says_at_knots(knots, self.horizons, self.w)
        return np.array([frugal_blend([own[rows] for own in self.quantiles], self.y[rows], w) for rows, w in says])

    def average(self, knots: Floats, weights: Floats) -> Floats:
        shares = at_horizons(knots, self.horizons, weights)
        return np.asarray(sum(share[:, None] * own for share, own in zip(shares.T, self.quantiles, strict=True)))

    def padding(self, average: Floats) -> Floats | None:
        """A stretch of time is a unit: as far as its errors are shared, the trials have seen only a few of them."""
        stretches = np.unique(self.trials.stretches(_LEAST_STRETCHES)[self.known], return_inverse=True)[1]
        few = FewUnits.learn(average, LEVELS[0], self.y, self.w, stretches, Scale())
        return None if few is None else few.padding

    def _in_targets_terms(self, average: Floats, support: Support) -> tuple[Floats, Floats]:
        quantiles = self.centres[:, None] + self.scales[:, None] * average
        return support.confine(self.centres + self.scales * self.y), support.confine(quantiles)

    def copula(self, average: Floats, support: Support) -> TimeCopula:
        scores = normal_scores(*self._in_targets_terms(average, support))
        series = self.trials.questions.series[self.known]
        origins = self.trials.panel.steps[self.trials.rows[self.known]] - self.horizons
        return TimeCopula.learn(ScoredTrials(series, origins, self.horizons, scores, self.scales))

    def by_horizon(self, average: Floats, reading: Reading, support: Support) -> tuple[Line, ...]:
        """Seasonal naive is given the quantiles of its own scaled errors in each range."""
        y, ours = self._in_targets_terms(average, support)
        naive = reading.forecasts[self.known, SEASONAL_NAIVE]
        ends = np.unique(np.quantile(self.horizons, np.arange(1, _RANGES + 1) / _RANGES, method="higher"))
        lines = []
        for number, end in enumerate(ends.tolist()):
            rows = np.flatnonzero(ends.searchsorted(self.horizons) == number)
            errors = np.quantile((y - naive)[rows] / self.scales[rows], LEVELS[0], method="inverted_cdf")
            theirs = support.confine(naive[rows, None] + self.scales[rows, None] * errors)
            losses = [mean_pinball(quantiles, y[rows], self.w[rows]) for quantiles in (ours[rows], theirs)]
            covered = Coverage.of(ours[rows][:, [0, -1]], y[rows], self.w[rows], np.arange(len(rows))).share
            lines.append((end, len(rows), losses[0], losses[1], covered))
        return tuple(lines)
