"""One distributional tree."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch

from .. import _checks, _prune
from .._forest import growth_seed
from .._grow import Options, Sample, grow_alone
from .._model import Tree, every_row_used
from .._scan import DEFAULT_LEVELS
from .single import SingleFit, SingleTree


@dataclass(frozen=True, eq=False)
class TreeFit(SingleFit):
    seed: int
    subtree_leaves: int | None = None

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"seed": self.seed, "subtree_leaves": self.subtree_leaves}


class DistributionTreeRegressor(SingleTree[TreeFit]):
    """A regression tree whose leaves forecast the distribution of their rows.

    Parameters
    ----------
    criterion
        The loss that splits minimise: ``"crps"``, ``"pinball"`` or ``"squared_error"``.
    quantiles
        The pinball criterion's levels, in any order.
    leave_one_out
        Score each row by the forecast made without it, which discourages small leaves.
    splitter
        ``"best"``, or ``"random"`` for one random threshold per feature.
    algorithm
        ``"auto"``; ``"portable"``, the same without vector instructions; or ``"textbook"``, which uses
        min-max heaps and the binary Fenwick tree. All three grow the same trees.
    max_depth
        The most splits above a leaf, or None.
    min_samples_split, min_samples_leaf
        The fewest rows in a node that splits, and in a leaf: a count, or a share of the rows.
    max_features
        How many features a node draws: a count, a share, ``"sqrt"``, ``"log2"``, or None for all.
        If none of them improves the node, it draws more.
    max_leaf_nodes
        Grow best first, up to this many leaves.
    min_impurity_decrease, ccp_alpha
        The least gain of a split, and the cost of a leaf in pruning, each per unit of total weight.
    categorical_features
        Names, positions or a mask of further categorical columns. Text and category columns always are.
    n_jobs
        Threads, for a large table; -1 is every core. The tree does not depend on it.
    random_state
        Seeds the random splitter and the draws of features.
    verbose
        Show progress.
    """

    _fit_class = TreeFit

    def __init__(
        self,
        criterion: str = "crps",
        *,
        quantiles: ArrayLike = DEFAULT_LEVELS,
        leave_one_out: bool = True,
        splitter: str = "best",
        algorithm: str = "auto",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 10,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: ArrayLike | None = "from_dtype",
        n_jobs: int | None = None,
        random_state: _checks.RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.quantiles = quantiles
        self.leave_one_out = leave_one_out
        self.splitter = splitter
        self.algorithm = algorithm
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the tree. Weights are frequencies: 2 is a repeated row and 0 a dropped one."""
        training = self._read(X, y, sample_weight)
        targets, table = training.ranked()
        options = Options.of(vars(self), len(targets.y), len(table.x))
        seed = growth_seed(_checks.seed(self.random_state))
        with self._workers() as workers:
            workers.stage("Growing", 1, "tree")
            grown = grow_alone(table, Sample.whole(targets), options, seed, workers)
            workers.advance()
        tree = Tree(grown.partition, targets, grown.leaf_of, every_row_used(targets))
        self._fit = TreeFit(training.schema, tree, grown.gains, grown.root_loss, options, seed)
        return self

    def cost_complexity_pruning_path(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Bunch:
        """Grow an unpruned tree on this data, leaving the estimator as it is, and describe its pruning.

        The result has ``ccp_alphas``, the ascending costs at which the best subtree changes, and at each
        its ``impurities`` (the growth loss per unit of weight) and ``n_leaves``.
        """
        fit = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._fitted
        strength = _prune.strengths(fit.tree.partition, fit.gains)
        costs, gains, splits = _prune.path(strength, fit.gains)
        weight = fit.targets.weight
        return Bunch(
            ccp_alphas=costs / weight, impurities=np.maximum(fit.root_loss - gains, 0) / weight, n_leaves=splits + 1
        )

    def best_subtree(self, n_leaves: int) -> Self:
        """A new fitted estimator: the subtree with `n_leaves` leaves, or all there are, that has the least loss."""
        fit, wanted = self._fitted, _checks.whole("n_leaves", n_leaves, 1)
        grown = fit.grown().pruned(_prune.best_splits(fit.tree.partition, fit.gains, wanted))
        tree = Tree(grown.partition, fit.targets, grown.leaf_of, fit.tree.uses)
        return copy.copy(self)._with_fit(
            replace(fit, tree=tree, gains=grown.gains, subtree_leaves=grown.partition.n_leaves)
        )
