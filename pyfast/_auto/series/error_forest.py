"""The forest that learns the distribution of the back-tests' scaled errors, for all series together."""

import math

import numpy as np

from ..._base.native import Floats
from ..._data.holdout import WholeUnits
from ..._data.table import Table, Targets
from ..._encoding.schema import Encoded
from ..._forecasts.mixture import OutOfBag
from ..._trees.grow import Options
from ..problem.forests import LEFT_OUT_CRPS, ForestSettings, grow_ensemble
from ..problem.problem import Problem
from ..problem.target import Target
from ..problem.task import Task
from .backtests import Backtests

N_TREES = 60  # their leaves are large, so more would change little
_LEAST_LEAF = 15  # back-tests
_LEAST_LEAVES = 16  # that the back-tests must have room for
_WITH_COLUMNS = 2  # times as many in a leaf, since columns offer many ways to tell one period from another
_FEATURE_SHARE = 0.6  # that a split tries, so that the trees differ


def grow_error_forest(
    task: Task,
    name: str,
    backtests: Backtests,
    inputs: Encoded,
    errors: Floats,
    has_columns: bool,
    w: Floats,
    nonzero_share: float = 1,
    divisor: int = 1,
) -> OutOfBag:
    """The back-tests of one error block are alike, so a leaf holds at least so many; and more, if only a share of the
    outcomes is not zero. That is divided by the `divisor`. If the inputs have the columns, they start with the task's
    features."""
    true = Targets.of(errors, w)
    n_categories = np.zeros(inputs.x.shape[1], np.uint32)
    if has_columns:
        n_categories[: len(task.features.n_categories)] = task.features.n_categories
    table = Table.of(inputs, n_categories, true.rows)
    holdout = WholeUnits.of(backtests.units[true.rows], len(backtests))
    problem = Problem(table, Target.winsorised(true), holdout, np.zeros(0, np.intc), task.seed, task.workers)
    n_blocks = backtests.n_blocks(backtests.longest)
    leaf = max(_LEAST_LEAF, len(backtests) // max(int(n_blocks * nonzero_share), _LEAST_LEAVES))
    if has_columns:
        leaf = max(leaf, min(_WITH_COLUMNS * leaf, 2 * len(backtests) // _LEAST_LEAVES))
    n_features = math.ceil(_FEATURE_SHARE * problem.d)
    options = Options(
        LEFT_OUT_CRPS, max_features=n_features, min_samples_leaf=max(_LEAST_LEAF, leaf // divisor), splitter="random"
    )
    return OutOfBag.on_grid(grow_ensemble(problem, name, ForestSettings(options, share=0.5, n_trees=N_TREES))[0])
