"""The quantile regression forest that learns the distribution of the back-tests' scaled errors, for all series
together.

Its settings are like the smooth forest's, with random thresholds, which are cheaper. The back-tests of one error block
are alike, so a leaf holds at least as many as a block has, while there is room for sixteen leaves; and fifteen in any
case, to show a spread. It holds more if only a share of the outcomes is not zero. And
it holds twice as many if it sees the table's columns, which offer many ways to tell one period from another.
"""

from collections.abc import Sequence
from math import ceil

from ...algebra import Vector
from ...forecast import Distribution
from ...grid import on_grid
from ...losses import Loss
from ...split import Options
from ..problem.forests import ForestSettings, grow_ensemble
from ..problem.problem import Row
from ..problem.task import Task
from .backtests import Backtests
from .trends import problem_of


class ErrorForest:
    """The names of its random streams are "past" for the member *history*, "columns" for the member *covariates*, and
    "intermittent". Except in the first, its inputs start with the task's features."""

    def __init__(
        self,
        task: Task,
        name: str,
        backtests: Backtests,
        X: Sequence[Row],
        errors: Vector,
        w: Vector,
        nonzero_share: float = 1,
        divisor: int = 1,
    ) -> None:
        categories = () if name == "past" else task.table.categorical
        problem, self.places = problem_of(task, X, errors, w, categories, backtests.units())
        leaf = max(15, problem.n // max(int(nonzero_share * backtests.n_blocks(max(backtests.horizons))), 16))
        leaf = leaf if name == "past" else max(leaf, min(2 * leaf, problem.n // 8))
        loss = Loss("crps", leave_one_out=True)
        options = Options(loss, "random", max_features=ceil(0.6 * problem.d), min_samples_leaf=max(15, leaf // divisor))
        grown = grow_ensemble(problem, problem.stream(name), ForestSettings(options, 0.5, 60))
        self.forest = on_grid(grown, problem.table)

    def forecast(self, row: Row) -> Distribution:
        return self.forest.forecast(row)

    def out_of_bag(self, backtest: int) -> Distribution | None:
        return self.forest.out_of_bag(self.places[backtest])
