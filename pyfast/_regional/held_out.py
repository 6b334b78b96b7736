"""Scoring nested subtrees of one filled tree on held-out rows, in about one pass over the tree."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._base.native import Array, Floats
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble, Tree
from .._trees.losses import Loss, pinball_losses


def ladder(top: int, count: int) -> Array:
    """At most `count` whole numbers that rise geometrically from 1 to `top`; all of them, if there is room."""
    if top <= count:
        return np.arange(1, top + 1)
    return np.unique(np.rint(np.geomspace(1, top, count)).astype(int))


def _losses_at(ensemble: Ensemble, nodes: Array, y: Floats, loss: Loss) -> Floats:
    if loss.criterion == "squared_error":
        return np.asarray((y - ensemble.trees[0].means[nodes]) ** 2)
    forecasts = Mixture(ensemble, nodes.astype(np.uint32)[:, None])
    if loss.criterion == "crps":
        return forecasts.crps(y)
    distinct, which = forecasts.distinct()
    levels = np.array([loss.quantiles])
    return np.asarray(pinball_losses(y, distinct.ppf(levels)[which], levels).sum(axis=1))


def held_out_losses(tree: Tree, owners: Iterable[Array], leaves: Array, y: Floats, loss: Loss) -> Iterator[Floats]:
    """Each row's loss in each subtree, given as `Partition.owners`. A row is scored again only if its node changes."""
    ensemble = Ensemble((tree,))
    places = tree.partition.shape.first[leaves]
    nodes = np.full(len(y), -1)
    losses = np.empty(len(y))
    for owner in owners:
        moved = np.flatnonzero(owner[places] != nodes)
        nodes[moved] = owner[places[moved]]
        losses[moved] = _losses_at(ensemble, nodes[moved], y[moved], loss)
        yield losses.copy()
