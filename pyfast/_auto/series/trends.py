"""Centres for later rows. Each is fitted to every back-test's history, and last to the whole of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base import rng
from ..._base.native import Floats
from ..._data.holdout import Fold
from ..._trees.forest import shares
from ..._trees.grow import Sample
from ..learners import boosting
from ..learners.additive import Additive, fit_additive, influence_of
from ..learners.boosting import Booster, Schedule, run_together
from ..learners.centre import Centre, Sum
from ..learners.tree_sum import TreeSum
from ..problem.folds import CrossValidation
from ..problem.problem import Problem

_MOST_ROWS = 10_000  # of one additive fit
_RECENT = 0.25  # of the history: the age at which a row's weight has halved
_RATE = 0.2  # with a fifth of the usual rounds, since the autoregression does the fine work
_BOOSTED_ROWS = 5000  # that a tree draws


class Path(NamedTuple):
    """One kind of centre, fitted to each window, with its predictions for all the problem's rows."""

    name: str
    centres: list[Centre]
    predicted: list[Floats]
    variances: Floats  # of what each feature adds to the last

    @classmethod
    def of(cls, name: str, centres: Sequence[Centre], problem: Problem, shares: Floats) -> "Path":
        """Return it, given each feature's share of the variance of the last centre."""
        encoded = problem.table.encoded().take(slice(problem.n))
        predicted = list(problem.workers.map(lambda centre: centre.predict(encoded), centres))
        return cls(name, list(centres), predicted, shares * predicted[-1].var())

    def plus(self, name: str, other: "Path") -> "Path":
        centres: list[Centre] = [Sum(pair) for pair in zip(self.centres, other.centres, strict=True)]
        predicted = [a + b for a, b in zip(self.predicted, other.predicted, strict=True)]
        return Path(name, centres, predicted, self.variances + other.variances)


def _boost(
    name: str, problem: Problem, windows: Sequence[Fold], targets: Sequence[Floats], weights: Sequence[Floats | None]
) -> Path:
    """The last window holds nothing out, so it stops where the back-tests do."""
    problem.workers.stage(f"Back-testing: {name}", None, "tree")
    schedule = Schedule.of(problem)
    share = min(schedule.share, _BOOSTED_ROWS / problem.n)
    rounds, patience = boosting.MOST_ROUNDS // 5, boosting.PATIENCE // 2
    schedule = replace(schedule, max_rounds=rounds, patience=patience, share=share, rate=_RATE)
    boosters = []
    bases = []
    for k, ((kept, held), y, w) in enumerate(zip(windows, targets, weights, strict=True)):
        bases.append(float(np.average(y[kept], weights=None if w is None else w[kept])))
        samples = Sample.of(kept, y - bases[-1], w), Sample.of(held, y - bases[-1], problem.target.w)
        boosters.append(Booster(problem, *samples, schedule, rng.word(problem.stream(name), k)))
    # Shifts of level swamp a back-test's error, and hide what further rounds gain. So half the patience is kept.
    rounds = run_together(boosters, problem.workers) + schedule.patience // 2
    sums = [TreeSum.of(base, one.trees[:rounds], problem.d) for base, one in zip(bases, boosters, strict=True)]
    return Path.of(name, sums, problem, shares(boosters[-1].gains))


def _trend_lines(problem: Problem, windows: Sequence[Fold], time_feature: int) -> tuple[list[Additive], Floats]:
    """Return each window's additive model, and each feature's share of the variance of the last."""
    problem.workers.stage("Back-testing: trend", None, "block")
    lines = []
    for kept, _ in windows:
        rows = rng.deal(problem.stream("trend"), kept, [min(len(kept), _MOST_ROWS)])[0]
        line, ridge = fit_additive(problem, CrossValidation.of(problem, rows), time_feature)
        lines.append(line)
    return lines, shares(influence_of(line.basis, ridge, problem.d) ** 2)


def covariate_paths(problem: Problem, windows: Sequence[Fold], time_feature: int) -> Iterator[Path]:
    """Yield the additive centre, whose line in time is the trend; that plus boosting of its residuals, with the trend
    running on and with it held at the last time; boosting that cannot see the time; and boosting that can, weighted to
    recent rows."""
    times = problem.table.x[time_feature, : problem.n]
    try:
        lines, by_feature = _trend_lines(problem, windows, time_feature)
    except np.linalg.LinAlgError:
        return
    yield (running := Path.of("trend", lines, problem, by_feature))
    held = [line.held_at(time_feature, times[kept].max()) for line, (kept, _) in zip(lines, windows, strict=True)]
    residuals = [problem.target.y - predicted for predicted in running.predicted]
    rest = _boost("residuals", problem, windows, residuals, [problem.target.w] * len(windows))
    yield running.plus("trend, boosted", rest)
    yield Path.of("held", held, problem, by_feature).plus("held trend, boosted", rest)

    targets, w = [problem.target.y] * len(windows), problem.target.w
    ages = (np.maximum(times[kept].max() - times, 0) / np.ptp(times[kept]) for kept, _ in windows)
    recent = [0.5 ** (own / _RECENT) * (1 if w is None else w) for own in ages]
    yield _boost("timeless", problem.blind_to(np.array([time_feature])), windows, targets, [w] * len(windows))
    yield _boost("recent", problem, windows, targets, recent)
