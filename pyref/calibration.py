"""Where conformal scores come from. conformal.py has the scores themselves, and the rank rule.

The guarantee needs the calibration rows and the new row to be alike in the model's eyes. So the model, and any
grouping of the rows, must be fixed without the calibration rows.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, inf

from . import holdout, rng
from .conformal import Method, masses_by_unit, weighted_threshold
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
    method = scaled(method, training)
    forecast = fit(training)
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


def cross(
    method: Method,
    fit: Callable[[Table], Forecaster],
    table: Table,
    folds: Sequence[Sequence[int]],
    new: Row,
    units: holdout.Units = None,
) -> tuple[Number, Number]:
    """CV+. Each row is scored by the model that lacks its fold. That model and that score give an interval for the new
    row, and the rank rule picks among the upper ends, and among the lower ones.

    **Theorem.** With a fold for each row, coverage is at least 1 − 2α; with equal folds, at least 1 − 2α − √(2/n).
    Think of a tournament in which one row beats another if it has the greater score under the model that lacks both.
    A missed row must beat nearly a share 1 − α of the others, and fewer than a share 2α of any players can do that.
    """
    lows = []
    highs = []
    masses = []
    for fold in folds:
        training = table.take([row for row in range(len(table.y)) if row not in fold])
        own = scaled(method, training)
        forecast = fit(training)
        for row in fold:
            low, high = own.interval(forecast(new), own.score(forecast(table.X[row]), table.y[row]))
            lows.append(-low)
            highs.append(high)
        masses += masses_by_unit([row if units is None else units[row] for row in fold])
    level = method.confidence_level
    return -weighted_threshold(lows, masses, level), weighted_threshold(highs, masses, level)


def recalibrated(
    forecast: Distribution, forecasts: Sequence[Distribution], outcomes: Sequence[Fraction], draws: Sequence[Number]
) -> Distribution:
    """Each calibration outcome fell at some level of its own forecast, or some way outside it. The calibrated
    distribution is the new forecast read at those same positions, each equally likely. So it keeps the forecast's
    atoms, and passes its support where they did. `draws` are uniform, and place an outcome within an atom."""
    values = []
    for own, y, u in zip(forecasts, outcomes, draws, strict=True):
        outside = y - max(own.ppf(0), min(y, own.ppf(1)))
        values.append((forecast.ppf(own.pit(y, u)) + outside, Fraction(1)))
    return Distribution(values)
