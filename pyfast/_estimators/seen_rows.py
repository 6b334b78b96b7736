"""Noticing that a model is calibrated or judged on rows that it was fitted on.

A model keeps no training table, but its record has each row's target and its leaves, and those nearly identify the row.
"""

import numpy as np

from .._base.findings import gathered
from .._base.native import Array, Floats
from .._conformal.sources import is_ours
from .._data.surprises import is_too_many
from .._forecasts.wrappers import Unwrapped

_TREES = 8  # whose leaves together tell rows apart
_LEAST_SHARE = 0.02  # of the rows: fewer cannot cost more coverage than that


def _keys(leaves: list[Array], y: Floats) -> Array:
    """Single precision forgives the rounding of a target that was transformed and brought back."""
    with np.errstate(over="ignore"):
        columns = np.column_stack([*leaves, (y + 0.0).astype(np.float32).view(np.uint32)]).astype(np.uint32, order="C")
    return columns.view(np.dtype((np.void, 4 * columns.shape[1])))[:, 0]


def _keys_by_leaves(model: Unwrapped, outcomes: Floats, y: Floats) -> tuple[Array, Array]:
    """Of the training rows, which had these `outcomes`, and of the new ones."""
    fit = model.estimator._fitted
    with gathered():
        features = fit.features_of(model.estimator._encode(model.X))
    trees = [tree for tree in fit.trees[:_TREES] if tree.targets is fit.trees[0].targets]
    trained = _keys([tree.leaf_of[: len(outcomes)] for tree in trees], model.inverse(outcomes))
    return trained, _keys([tree.partition.apply(features) for tree in trees], y)


def check_unseen(model: Unwrapped, y: Floats, remedy: str, trained_on: Floats | None = None) -> None:
    """Refuse rows of which clearly too many are training rows. Of another library's model, at most the targets that it
    was `trained_on` are known; and of ours nothing, once it has left its record behind.

    Where rows repeat, a new one may equal a training row by chance. By Good and Turing's rule, it equals none about
    as often as a training row has no twin, and one that training had once as often as a training row has one twin.
    """
    if is_ours(model.estimator) and (outcomes := model.estimator._fitted.recorded_outcomes) is not None:
        training_keys, keys = _keys_by_leaves(model, outcomes, y)
    elif trained_on is not None:
        training_keys = _keys([], trained_on)
        keys = _keys([], y)
    else:
        return
    trained, counts = np.unique(training_keys, return_counts=True)
    n_seen = int(np.isin(keys, trained[counts == 1]).sum())
    n_new = int((~np.isin(keys, trained)).sum())
    too_many_seen = is_too_many(n_seen, len(y), 2 * int((counts == 2).sum()) + 1, len(training_keys))
    too_few_new = is_too_many(int((counts == 1).sum()), len(training_keys), n_new + 1, len(y))
    if n_seen > _LEAST_SHARE * len(y) and (too_many_seen or too_few_new):
        raise ValueError(
            f"about {len(y) - n_new:,} of the {len(y):,} rows of X and y are rows that the model was fitted on. "
            + remedy
        )
