"""Removing the leak from the automatic forests of format versions 1 and 2.

Their forests of residuals could split on a row's held-out centre, and so sorted like rows by their own targets. Each
tree is cut at its first such split, and the leaves below are merged. What the centre rightly said of the spread is
learned again as a scale. A calibration holds forecasts by the old trees, so those are converted as well.
"""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._auto.learners.forest import Member
from .._auto.learners.scale import Scale
from .._auto.learners.stack import Stack
from .._auto.problem.folds import N_FOLDS
from .._auto.tabular.centred import scaled_residuals
from .._auto.tabular.isotonic import Curve, Isotonic, OnCurve, curves_of
from .._base.native import NONE, Array, Floats
from .._base.stored import recorded
from .._data.table import Targets
from .._forecasts.batches import Gridded
from .._forecasts.blends import Average
from .._forecasts.distributions import Distributions
from .._forecasts.maps import Affine, Confined
from .._forecasts.mixture import Mixture, OutOfBag
from .._trees.filled import Ensemble, Filled, Tree
from .._trees.leaves import Leaves
from .._trees.partition import Partition


class _Cut(NamedTuple):
    """What became of some trees: their new leaves, each tree's new node for an old leaf, and the residuals' scale."""

    leaves: Leaves
    nodes: list[Array]
    scale: Scale

    def mixture(self, old: Array) -> Mixture:
        new = [
            np.where(own == NONE, NONE, nodes.take(own, mode="clip"))
            for nodes, own in zip(self.nodes, old.T, strict=True)
        ]
        return Mixture(self.leaves, np.column_stack(new).astype(np.uint32), self.leaves.values.w is not None)


# A model's pieces are loaded before those of its calibration, which finds here what became of them.
_CUTS = WeakKeyDictionary[Filled, _Cut]()
_OLD_CURVES = WeakKeyDictionary[Member, Curve]()


def with_exact_leaves(ensemble: Ensemble) -> OutOfBag:
    """Return the trees with leaves that hold the training targets themselves."""
    ranks = np.arange(len(ensemble.targets.y))
    return OutOfBag(ensemble, Leaves.of(ensemble, ensemble.targets, lambda _: ranks))


def _cut(partition: Partition, n_features: int) -> tuple[Partition, Array]:
    """Return the tree above its splits on any further feature, and its node for each old leaf."""
    is_kept = ~partition.is_leaf() & (partition.features() < n_features)
    for node in partition.splits()[1:].tolist():
        is_kept[node] &= is_kept[partition.shape.parent[node]]
    cut, _, nodes = partition.subtree(is_kept)
    return replace(cut, n_features=n_features), nodes


def without_leak(ensemble: Ensemble, n_features: int, held_out: Floats | None) -> tuple[OutOfBag, Scale]:
    """Return the forest that reads only so many features, and the scale of its residuals from the `held_out` centres.
    Trees that never split on a further feature forecast as they did."""
    targets = ensemble.targets
    n = len(targets.y)
    partitions, nodes = zip(*(_cut(tree.partition, n_features) for tree in ensemble.trees), strict=True)
    scale = Scale()
    values = targets.y
    if sum(len(each.nodes) for each in partitions) < sum(map(len, nodes)):
        centres = recorded(held_out)[targets.rows[:n]]
        scale = Scale.learn(centres, centres + targets.y, np.ones(n) if targets.w is None else targets.w)
        values = scaled_residuals(targets.y, scale.at(centres))
    ranked = np.argsort(values, kind="stable")
    order = np.append(ranked, np.arange(n, len(targets.rows)))
    scaled = Targets(values[ranked], None if targets.w is None else targets.w[ranked], targets.rows[order])
    trees = [
        Tree(partition, scaled, new[tree.leaf_of[order]], tree.copies[order], tree.seen[order])
        for tree, partition, new in zip(ensemble.trees, partitions, nodes, strict=True)
    ]
    forest = with_exact_leaves(Ensemble(tuple(trees)))
    _CUTS[ensemble] = _Cut(forest.leaves, list(nodes), scale)
    return forest, scale


def isotonic_without_leak(
    stack: Stack, held_out: Floats, old: Curve, targets: Targets
) -> tuple[Isotonic, Distributions]:
    """The old curve binned the rows sharply by their held-out centres. Today's is fitted to the same rows."""
    curve, forecasts = curves_of(targets, held_out, np.arange(len(held_out)) % N_FOLDS)
    member = Isotonic(stack, curve)
    _OLD_CURVES[member] = old
    return member, forecasts


def converted(forecasts: Distributions, members: tuple[Member, ...]) -> Distributions:
    """Return the forecasts that these members give of the rows whose old forecasts are given."""

    def convert(part: Distributions) -> Distributions:
        if isinstance(part, Mixture):
            return _CUTS[part.ensemble].mixture(part.leaves) if part.ensemble in _CUTS else part
        if isinstance(part, Affine) and isinstance(part.base, Mixture) and part.base.ensemble in _CUTS:
            return Affine(convert(part.base), _CUTS[part.base.ensemble].scale.at(part.shift) * part.scale, part.shift)
        if isinstance(part, Average) and (clipped := [each for each in part.parts if isinstance(each, Confined)]):
            parts = tuple(convert(each.base if isinstance(each, Confined) else each) for each in part.parts)
            return replace(clipped[0], base=replace(part, parts=parts))  # version 1 clipped before it averaged
        for member in members if isinstance(part, Gridded) else ():
            if isinstance(member, Isotonic) and member in _OLD_CURVES:  # its mean rises with the centre, and tells that
                old = _OLD_CURVES[member]
                centres = np.interp(part.mean(), old.quantiles.mean(axis=1), old.knots)
                return OnCurve(member.curve, centres).take(slice(None))
        return part.with_parts(convert)

    return convert(forecasts)
