"""Where conformal scores come from. conformal.py has the scores themselves, and the rank rule.

The guarantee needs the calibration rows and the new row to be alike in the model's eyes. So the model, and any
grouping of the rows, must be fixed without the calibration rows.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, inf

from . import rng
from .conformal import Method
from .forecast import Distribution
from .forest import Forest
from .grow import grow
from .losses import Loss
from .ranks import Number
from .split import Options
from .table import Cell, Table
from .tree import path

Row = Sequence[Cell]
Forecaster = Callable[[Row], Distribution]

DIVISION_STREAM = 2**32
"""A word of the random stream that no tree of a forest uses."""


@dataclass(frozen=True)
class Calibrated:
    """A forecaster, with a threshold for each group of rows."""

    method: Method
    forecast: Forecaster
    group_of: Callable[[Row], Hashable]
    thresholds: dict[Hashable, Number]

    def interval(self, row: Row) -> tuple[Number, Number]:
        return self.method.interval(self.forecast(row), self.thresholds.get(self.group_of(row), inf))


def scaled(method: Method, training: Table) -> Method:
    return replace(method, scale=max(training.y) - min(training.y) or Fraction(1))


def learn_groups(training: Table, depth: int, level: Number, n_calibration: int) -> Callable[[Row], Hashable]:
    """The leaves of a shallow tree, each large enough to expect five calibration rows for each miss it may have."""
    least = ceil(5 / (1 - level) * len(training.y) / n_calibration)
    tree = grow(training, training.rows(), Options(Loss(leave_one_out=True), max_depth=depth, min_samples_leaf=least))
    return lambda row: path(tree, row)[-1]


def by_split(
    method: Method, fit: Callable[[Table], Forecaster], table: Table, size: int, seed: int, group_depth: int = 0
) -> Calibrated:
    """Set `size` random rows aside. The model and the groups come from the others."""
    held, kept = rng.deal(rng.word(seed, DIVISION_STREAM), range(len(table.y)), [size])
    training = table.take(kept)
    method, forecast = scaled(method, training), fit(training)
    group_of = learn_groups(training, group_depth, method.confidence_level, size)
    rows = [table.X[row] for row in held]
    thresholds = method.thresholds([*map(forecast, rows)], [table.y[row] for row in held], [*map(group_of, rows)])
    return Calibrated(method, forecast, group_of, thresholds)


def out_of_bag(method: Method, forest: Forest, table: Table) -> Calibrated:
    """Score each training row by the trees that never saw it. That costs no rows, but there is no guarantee: a new
    row is forecast by all the trees, so its score is not exchangeable with these."""
    method = scaled(method, table)
    pairs = [(unseen, y) for row, y in enumerate(table.y) if (unseen := forest.out_of_bag(row))]
    thresholds = method.thresholds([forecast for forecast, _ in pairs], [y for _, y in pairs])
    return Calibrated(method, forest.forecast, lambda row: None, thresholds)
