"""The whole recipe for durations.

    lives → life table → Cox's model → forest of log-rank scores → their shares → curve

No node holds a curve. A row's leaves give each training life a weight, and its curve is the product limit under those
weights. This is the recipe of a table with up to 30,000 censored lives. A larger one may learn from a part of them.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from math import exp, inf, log
from statistics import fmean

from ..auto.chooser import Chooser
from ..auto.features import Features
from ..auto.forests import as_shares, grow_ensemble, importances, smooth
from ..auto.problem import Effort, Problem, Row
from ..counts import spelled_out
from ..forecast import Distribution
from ..forest import FilledTree
from ..ranks import Number, add, exact
from ..table import Table
from .cox import STRETCHES, Baseline, baseline, best_fade, fit_cox
from .table import (
    MOST_TIMES,
    Life,
    at_risk,
    coarsened,
    ending,
    event_times,
    log_rank_scores,
    of_hazards,
    place,
    until_thin,
)

SHARES = [0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
"""Cox always has some, since a row's neighbours may all have been censored early. So has the forest, since a
tenth of it costs little where Cox is right, and bounds his error where he is not."""

LEAST_CHANCE = 1e-12  # so that one row cannot make a loss infinite


def neighbours(trees: Sequence[FilledTree], row: Row, lives: Sequence[Life]) -> list[Life]:
    """The lives in a row's leaves, with pooled weights that add up to 1."""
    weights = defaultdict[int, Fraction](Fraction)
    for members in (tree.members(row) for tree in trees):
        for member in members:
            weights[member] += lives[member].weight / len(members)
    return [lives[member]._replace(weight=weight / add(weights.values())) for member, weight in weights.items()]


def blended(near: Sequence[Life], steps: Baseline, ratio: float, share: float, above: Number = -inf) -> Distribution:
    """Cox's curve joins the neighbours as further lives, which weigh `share` and are never censored. So it takes over
    as the neighbours run out. With no censoring this is the mixture of the two. It is the law of a life that has
    outlasted `above`."""
    hazards = {}
    cox_at_risk = share
    for time, step in steps.items():
        cox = step.chance(ratio)
        ends = (1 - share) * ending(near, time) + cox_at_risk * cox
        hazards[time] = ends / ((1 - share) * at_risk(near, time) + cox_at_risk) if at_risk(near, time) else cox
        cox_at_risk *= exp(-step.of(ratio))
    times = [time for time in hazards if time > above]
    return of_hazards(times, [hazards[time] for time in times])


def log_score(life: Life, forecast: Distribution) -> float:
    """The negative logarithm of the chance of what was seen. It is a proper score, however lives are censored."""
    seen = forecast.cdf(life.time) - forecast.below(life.time) if life.has_ended else forecast.sf(life.time)
    return -log(max(float(seen), LEAST_CHANCE))


class SurvivalForest:
    """A fit. The table's targets are the times."""

    def __init__(
        self,
        table: Table,
        has_ended: Sequence[bool],
        seed: int,
        units: Sequence[Hashable] | None = None,
        effort: Effort | None = None,
        chooser: Chooser | None = None,
    ) -> None:
        if units is None:
            sources, w = spelled_out(table.X, [*zip(table.y, has_ended, strict=True)], table.w)
            table = replace(table.take(sources), w=w)
            has_ended = [has_ended[row] for row in sources]
        lives = [*map(Life, table.y, has_ended, table.w)]
        self.last = max(life.time for life in lives if life.weight)
        lives = coarsened(until_thin(lives), MOST_TIMES)

        # A life that was censored before any event says nothing. The others are put in the order of their places.
        times = event_times(lives)
        places = [place(life, times) for life in lives]
        weights = [life.weight * (own > 0) for life, own in zip(lives, places, strict=True)]
        self.features = Features(table, {})
        X = [*map(self.features.of, table.X)]
        table = replace(table, X=X, y=exact(places), w=weights, categorical=self.features.categorical)
        problem = Problem.of(table, units or range(len(lives)), {}, seed, effort or Effort(), chooser or Chooser())
        self.lives = [lives[row] for row in table.rows()]

        self.cox = fit_cox(problem, self.lives)
        self.fade = best_fade(problem, self.lives, self.cox.held_out)
        self.baseline = baseline(self.lives, self.cox.held_out, self.fade)
        scores = problem.learning(log_rank_scores(self.lives))
        self.forest = grow_ensemble(scores, problem.stream("log-rank"), smooth(scores))
        self.share = self.best_share(problem)

        both = zip(as_shares([size**2 for size in self.cox.influence]), importances(self.forest), strict=True)
        shares = as_shares([self.share * cox + (1 - self.share) * forest for cox, forest in both])
        self.importances = self.features.by_column(shares)

    def best_share(self, problem: Problem) -> float:
        """By the held-out log score at ten times. Among all the times, a few neighbours would rule most out."""
        lives = coarsened(self.lives, STRETCHES)
        steps = baseline(lives, self.cox.held_out, self.fade)
        near = [
            neighbours([tree for tree in self.forest.members if row not in tree.seen], cells, lives)
            for row, cells in enumerate(problem.table.X)
        ]

        def loss(share: float) -> float:
            forecasts = (blended(own, steps, ratio, share) for own, ratio in zip(near, self.cox.held_out, strict=True))
            return fmean([*map(log_score, lives, forecasts)], problem.w)

        share = problem.chooser.least("share", SHARES, loss)
        self.loss = loss(share)
        return share

    def forecast(self, row: Row, above: Number = -inf) -> Distribution:
        features = self.features.of(row)
        near = neighbours(self.forest.members, features, self.lives)
        return blended(near, self.baseline, self.cox.predict(features), self.share, above)

    def predict(self, row: Row) -> Fraction:
        """The mean, restricted to the last time seen."""
        return self.forecast(row).expect(lambda time: min(time, self.last))
