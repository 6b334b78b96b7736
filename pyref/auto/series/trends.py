"""The five regressions that the covariate model averages. Each is fitted to every back-test's history, and last to all.

1. An additive model of the covariates, with a linear trend in time.
2. That, plus gradient boosting of its residuals.
3. The same, with the trend held at the last time.
4. Gradient boosting that cannot see the time.
5. Gradient boosting that can, with weights that halve in a quarter of the history.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import inf
from statistics import fmean
from typing import NamedTuple

from ... import rng
from ...algebra import Vector
from ...forest import winsorised
from ...ranks import Number, exact
from ...table import Table
from ..learners.additive import fit_additive
from ..learners.boosting import Booster, should_stop, tree_sum
from ..problem.problem import Problem, Row
from ..problem.task import Task

Model = Callable[[Row], float]


class Fold(NamedTuple):
    kept: list[int]
    held: list[int]


def problem_of(
    task: Task, X: Sequence[Row], y: Vector, w: Vector, categorical: Collection[int], units: Sequence[Hashable]
) -> tuple[Problem, list[int]]:
    """Return the problem of other rows than the task's, with any outlier clipped; and where each of them went."""
    table = Table.of(X, y, w, categorical)
    problem, order = replace(task, table=table, units=units).problem(table.y, table.w)
    return problem.learning(winsorised(problem.table).y), [order.index(row) for row in range(len(y))]


def forward_folds(times: Sequence[Number], starts: Sequence[float], length: float) -> list[Fold]:
    """Each back-test keeps the rows up to a share of the distinct times, and holds out the next `length` of them.
    Rows that share a time stay together. It keeps at least two times, and holds out at least one."""
    distinct = sorted(set(times))
    folds = []
    for count in sorted({min(max(2, round(start * len(distinct))), len(distinct) - 1) for start in starts} - {0, 1}):
        parts = distinct[:count], distinct[count : count + max(1, round(length * len(distinct)))]
        folds.append(Fold(*([row for row, time in enumerate(times) if time in part] for part in parts)))
    return folds


def best_round(boosters: Sequence[Booster], held: Sequence[Sequence[int]], problem: Problem) -> int:
    """Advance them all, ten rounds at a time, until the error of their held rows stops falling. Return the round at
    which it was least."""

    def held_out_error() -> float:
        by_fold = [booster.problem.errors(booster.history[-1]) for booster in boosters]
        return sum(problem.w[row] * own[row] ** 2 for own, rows in zip(by_fold, held, strict=True) for row in rows)

    errors = [held_out_error()]
    while not should_stop(errors, inf, problem):
        for _ in range(10):
            for booster in boosters:
                booster.advance()
            errors.append(held_out_error())
    return errors.index(min(errors))


class QuickBooster(Booster):
    """The autoregression does the fine work, so these take larger steps, for a fifth of the usual rounds."""

    rate = Fraction(1, 5)


def boost(name: str, problem: Problem, folds: Sequence[Fold], each: Sequence[Problem]) -> list[Model]:
    """`each` has the targets and weights of every fold's model. All stop together, so the last fold, which holds
    nothing out, stops where the back-tests do. Shifts of level swamp a back-test's error, and hide what further rounds
    gain. So half of the patience is not given back."""
    boosters = []
    for number, (own, (kept, _)) in enumerate(zip(each, folds, strict=True)):
        base = fmean([own.y[row] for row in kept], [own.w[row] for row in kept])
        boosters.append(QuickBooster(own, kept, rng.word(problem.stream(name), number), [base] * own.n))
    effort = problem.effort._replace(most_rounds=problem.effort.most_rounds // 5, patience=problem.effort.patience // 2)
    rounds = best_round(boosters, [held for _, held in folds], replace(problem, effort=effort)) + effort.patience // 2
    return [partial(tree_sum, booster.history[0][0], booster.trees[:rounds], 1) for booster in boosters]


def held_at(model: Model, time: int, last: float) -> Model:
    return lambda row: model([min(cell, last) if feature == time else cell for feature, cell in enumerate(row)])


def plus(models: Sequence[Model], others: Sequence[Model]) -> list[Model]:
    def added(one: Model, other: Model, row: Row) -> float:
        return one(row) + other(row)

    return [partial(added, one, other) for one, other in zip(models, others, strict=True)]


def kinds_of_model(problem: Problem, folds: Sequence[Fold], time: int) -> Iterator[list[Model]]:
    times: Vector = [row[time] for row in problem.table.X]
    spans = [(min(times[row] for row in kept), max(times[row] for row in kept)) for kept, _ in folds]

    # The additive centre, whose line in time is the trend. Then that plus boosting of its residuals, with the trend
    # running on, and with it held at the last time.
    fits = [fit_additive(problem, kept, "trend", time) for kept, _ in folds]
    lines = [fit.predict for fit in fits if fit]
    if len(lines) < len(folds):
        return
    yield lines
    rest = boost(
        "residuals", problem, folds, [problem.learning(problem.errors([*map(line, problem.table.X)])) for line in lines]
    )
    yield plus(lines, rest)
    yield plus([held_at(line, time, last) for line, (_, last) in zip(lines, spans, strict=True)], rest)

    # Boosting that cannot see the time. And boosting that can, with weights that halve in a quarter of the history.
    yield boost("timeless", problem, folds, [problem.blind_to([time])] * len(folds))
    recent = []
    for first, last in spans:
        w = [own * 0.5 ** (4 * max(last - at, 0) / (last - first)) for own, at in zip(problem.w, times, strict=True)]
        recent.append(replace(problem, table=replace(problem.table, w=exact(w))))
    yield boost("recent", problem, folds, recent)
