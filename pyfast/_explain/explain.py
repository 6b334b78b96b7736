"""The public `explain`: what is explained, and by which algorithm."""

from typing import Any, cast

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from .._base import checks
from .._base.findings import warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.workers import Workers
from .._estimators.base import Forecaster
from .._estimators.conformal import ConformalRegressor
from .._estimators.forest import ForestFit
from .._estimators.joint import JointForestRegressor
from .._estimators.single import SingleFit
from .._estimators.survival import SurvivalForestRegressor
from .._forecasts import wrappers
from .._input.frames import Input
from .explanation import Explanation
from .pool import cells_of, encoded_pool, raw_pool
from .quantity import Quantity
from .shapley import shapley_values
from .trees import tree_contributions

MAX_BACKGROUND = 100_000  # each costs many forecasts for every row explained


def _is_sum_of_trees(fit: Any, quantity: Quantity) -> bool:
    if not isinstance(fit, ForestFit | SingleFit) or quantity.quantile is not None or quantity.width is not None:
        return False
    aggregation = "mixture" if isinstance(fit, SingleFit) else fit.aggregation
    return aggregation == "mixture" or (aggregation == "quantile_average" and quantity.above is None)


def _used_features(fit: Any, d: int) -> Array:
    """A plain forest ignores a column that none of its trees splits."""
    used = np.full(d, not isinstance(fit, ForestFit | SingleFit))
    for tree in () if used.all() else fit.trees:
        used[tree.partition.features()[~tree.partition.is_leaf()]] = True
    return used


@documented
@warns_once
def explain(
    model: Any,
    X: Any,
    background: Any,
    *,
    quantile: float | None = None,
    width: float | None = None,
    above: float | None = None,
    random_state: checks.RandomState = None,
) -> Explanation:
    """Shapley contributions of each column to each row's mean, or to another quantity of its forecast.

    They are exact for a tree's or a plain forest's mean and probabilities, unless its leaves are pooled; and wherever a
    row differs from the background in at most 8 columns. Otherwise they are sampled, with standard errors. They always
    add up. Threads and progress follow the estimator's `n_jobs` and `verbose`.

    Parameters
    ----------
    model
        A fitted estimator of one target, or a wrapper of one.
    background
        Rows to compare with, such as 50 of the training rows. The time taken grows with their number.
    quantile
        Explain the quantile at this level.
    width
        Explain the width of the central interval of this probability.
    above
        Explain the probability that the outcome exceeds this value: of a duration, that it lasts so long.

    Returns
    -------
    Explanation
        The contributions, in the order of the columns of X.
    """
    inner = wrappers.core(model)
    in_seconds = isinstance(inner, SurvivalForestRegressor) and inner._fitted.baseline.in_seconds
    quantity = Quantity.checked(quantile, width, above, in_seconds)
    seed = checks.seed(random_state)
    tables = (Input(X), Input(background))
    n, d = tables[0].shape
    if not 1 <= len(tables[1]) <= MAX_BACKGROUND:
        raise ValueError(f"background must have from 1 to {MAX_BACKGROUND:,} rows; got {len(tables[1]):,}")
    if not hasattr(inner, "predict"):
        raise TypeError(f"model must be a fitted estimator; got {type(inner).__name__}")
    if isinstance(inner, JointForestRegressor):
        raise TypeError("explain needs forecasts of one target, and a JointForestRegressor's are of several")
    reads_table = not any(isinstance(each, Pipeline | TransformedTargetRegressor) for each in wrappers.layers(model))
    fit = None
    positions = list(range(d))
    if reads_table and isinstance(inner, Forecaster) and not inner._fitted.reads_table:
        pool = encoded_pool(inner, tables, quantity)
        fit = inner._fitted
        positions = list(fit.schema.match(tables[0], type(inner).__name__))
    else:
        pool = raw_pool(model, tables, quantity)
    own, others = pool.keys[:n], pool.keys[n:]
    n_features = own.shape[1]
    is_used = _used_features(fit, own.shape[1])

    def explain_row(row: int) -> tuple[Floats, Floats]:
        def mixer(other: Array, masks: Array) -> Floats:
            return pool.evaluate(np.where(masks, row, n + other[:, None]))

        differs = (own[row] != others) & ~(np.isnan(own[row]) & np.isnan(others)) & is_used
        # Every row draws the same orders, so that its contributions do not depend on its place in the batch.
        return shapley_values(mixer, differs, np.random.default_rng(seed))

    values, errors = np.zeros((2, n, n_features))
    runner = wrappers.core(inner.estimator_) if isinstance(inner, ConformalRegressor) else inner
    with runner._workers() if isinstance(runner, Forecaster) else Workers() as workers:
        workers.stage("Explaining", n, "row")
        if _is_sum_of_trees(fit, quantity):
            values = tree_contributions(cast(ForestFit, fit).ensemble, own, others, quantity.above, workers)
        else:
            for row, found in enumerate(workers.map(explain_row, range(n), brief=True)):
                values[row], errors[row] = found
                workers.advance()
    base = pool.evaluate(np.tile(np.arange(n, len(pool.keys))[:, None], n_features)).mean()
    in_users_order = [positions.index(position) for position in range(d)]
    for feature, column in () if fit is None else enumerate(fit.schema.codes, fit.schema.n_columns):
        values[:, column] += values[:, feature]
        errors[:, column] = np.hypot(errors[:, column], errors[:, feature])
    names = tables[0].names or [
        f"x[{feature}]" if fit is None else fit.schema.name(feature) for feature in in_users_order
    ]
    return Explanation(
        values[:, in_users_order],
        float(base),
        errors[:, in_users_order],
        list(map(str, names)),
        cells_of(tables[0]),
        str(quantity),
    )
