"""What the estimators that end in a single tree share."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._base import checks
from .._base.cached import cached_property
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import frozen, require
from .._encoding.schema import Encoded
from .._forecasts.fit import Fit
from .._forecasts.forecast import Forecast
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble, Tree
from .._trees.forest import importances
from .._trees.grow import Grown, Options
from .._views import export
from .base import Forecaster


@dataclass(frozen=True, eq=False)
class SingleFit(Fit):
    tree: Tree
    gains: Floats
    root_loss: float
    options: Options

    def __post_init__(self) -> None:
        require(self.tree.partition.n_features == len(self.schema.kinds), "the tree does not match the columns")
        self._derive(gains=frozen(self.gains, np.float64, self.tree.means.shape))

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble((self.tree,))

    @property
    def trees(self) -> tuple[Tree, ...]:
        return (self.tree,)

    def grown(self) -> Grown:
        return Grown(self.tree.partition, self.gains, self.root_loss, self.tree.leaf_of)

    def distributions(self, encoded: Encoded) -> Mixture:
        return Mixture(self.ensemble, self.ensemble.apply(encoded))

    def forecast_at(self, nodes: Array) -> Forecast:
        return Forecast(Mixture(self.ensemble, nodes.astype(np.uint32)[:, None]))

    def settings(self) -> dict[str, Any]:
        """The options of the growth, as plain data."""
        return export.plain_options(self.options)


OneTreeFit = TypeVar("OneTreeFit", bound=SingleFit)


@documented
class SingleTree(Forecaster[OneTreeFit]):
    """An estimator that ends in one tree."""

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the total gain; all zero for a tree with one leaf."""
        return self._fitted.schema.by_column(importances(self._fitted.grown()))

    def apply(self, X: Any) -> Array:
        """Returns the node number of each row's leaf, shape (n,)."""
        return self._in_blocks(X, lambda fit, rows, _: fit.ensemble.apply(rows)[:, 0], dtype=np.intp)

    def get_n_leaves(self) -> int:
        """Returns the number of leaves."""
        return self._fitted.tree.partition.n_leaves

    def get_depth(self) -> int:
        """Returns the greatest number of splits above a leaf."""
        return int(self._fitted.tree.partition.shape.depth.max())

    def to_dict(self) -> dict[str, Any]:
        """Returns the tree as plain lists and numbers, one entry per node and root first, with the fit's options."""
        fit = self._fitted
        nodes = export.nodes_as_lists(fit.tree) | {"gain": fit.gains.tolist()}
        return {"options": fit.settings()} | export.columns_as_lists(fit.schema) | nodes

    def export_text(self, max_depth: int | None = None) -> str:
        """Returns the tree as indented text, one line per node, down to `max_depth`."""
        fit = self._fitted
        leaves = np.flatnonzero(fit.tree.partition.is_leaf())
        quantiles = np.zeros((len(fit.gains), 3))
        quantiles[leaves] = fit.forecast_at(leaves).ppf([0.1, 0.5, 0.9])
        return export.as_text(
            fit.tree, quantiles, fit.schema, None if max_depth is None else checks.whole("max_depth", max_depth, 0)
        )
