"""A forest of distributional trees."""

import zlib
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._base import checks, rng
from .._base.cached import cached_property
from .._base.findings import note, warn, warns_once
from .._base.native import NONE, Array, Floats
from .._base.reference import documented
from .._base.stored import Stored, frozen, public, require
from .._data.table import Table, Targets
from .._encoding.schema import Encoded, Schema
from .._forecasts.blends import aggregated
from .._forecasts.coverage import AIM, Coverage, upper_confidence_bound
from .._forecasts.distributions import Distributions
from .._forecasts.fit import Fit
from .._forecasts.forecast import Forecast
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble, Sharded, Tree
from .._trees.forest import Job, grow_trees, shares
from .._trees.grow import Options
from .._trees.losses import DEFAULT_LEVELS
from .._trees.outliers import winsorised
from .._views import export
from . import leaf_size
from .base import Forecaster

AGGREGATIONS = ("mixture", "quantile_average")

# Few trees give narrow intervals, and a row's out-of-bag trees are fewer still. Their coverage would then say little.
_TREES_TO_JUDGE = 100
_TREES_PER_ROW = 20  # out of bag: fewer give an interval that is too narrow anyway
_ROWS_TO_JUDGE = 1000  # enough to know a coverage within a point
_ROWS_TO_BALANCE = 5000  # enough to know the bias of the means within a few hundredths
_LEAST_TO_BALANCE = 30  # fewer have no standard error to speak of
_CAPPED_AT = 0.95  # the level beyond which the means' excesses may be cut, which can only lessen a gap
_FAR_OFF = 0.1  # of the weighted total


@dataclass(frozen=True, eq=False)
class Growth(Stored):
    """How a tree drew its rows and grew. If its leaves' size `is_chosen`, a table of counts was spelled out."""

    options: Options
    size: int
    bootstrap: bool
    honest: bool
    is_chosen: bool

    def settings(self) -> dict[str, Any]:
        fields = self._fields()
        return export.plain_options(fields.pop("options")) | fields


@dataclass(frozen=True, eq=False)
class ForestFit(Fit):
    ensemble: Ensemble
    aggregation: str
    importance_sums: Floats
    seed: int
    checksum: int  # of the training data, so that a warm start can tell that it is the same
    min_samples_leaf: int | None = None  # not known before format version 4, or over shards
    growths: tuple[Growth | None, ...] = ()  # likewise

    def __post_init__(self) -> None:
        require(self.ensemble.n_features == len(self.schema.kinds), "the trees do not match the columns")
        require(self.aggregation in (*AGGREGATIONS, "pooled"), "an unknown aggregation")
        require(len(self.growths) in (0, len(self.trees)), "the settings do not match the trees")
        self._derive(importance_sums=frozen(self.importance_sums, np.float64, (self.ensemble.n_features,)))

    @property
    def trees(self) -> tuple[Tree, ...]:
        return self.ensemble.trees

    @property
    def targets(self) -> Targets:
        return self.ensemble.targets

    @cached_property
    def held_out_coverage(self) -> Coverage | None:
        """Of 90% intervals, on a sample of the rows. None where too few trees leave a row out.

        A forest does not keep its units, so rows count as independent. That errs towards a warning, and mostly where
        units are few, which is where a forest is too narrow.
        """
        if len(self.trees) < _TREES_TO_JUDGE or isinstance(self.ensemble, Sharded):
            return None
        targets = self.targets
        ranks = np.flatnonzero(rng.draw_rows(self.seed, len(targets.y), min(len(targets.y), _ROWS_TO_JUDGE), False))
        leaves = self.ensemble.out_of_bag(targets.rows[ranks])
        judged = (leaves != NONE).sum(axis=1) >= _TREES_PER_ROW
        if not judged.any():
            return None
        ranks = ranks[judged]
        ends = self.aggregate(leaves[judged]).ppf(checks.central_levels(AIM)[None])
        w = np.ones(len(ranks)) if targets.w is None else targets.w[ranks]
        return Coverage.of(ends, targets.y[ranks], w, np.arange(len(ranks)))

    def note_if_unbalanced(self) -> None:
        """Each leaf has an equal weight, so one of light rows counts as much as one of heavy rows. That matters where
        light rows have other targets, as rates over short exposures do."""
        targets = self.targets
        if targets.w is None:
            return
        ranks = np.flatnonzero(rng.draw_rows(self.seed, len(targets.y), min(len(targets.y), _ROWS_TO_BALANCE), False))
        means = self.aggregate(self.ensemble.out_of_bag(targets.rows[ranks])).mean()
        ranks, means = ranks[~np.isnan(means)], means[~np.isnan(means)]
        if len(ranks) < _LEAST_TO_BALANCE:
            return
        w = targets.w[ranks]
        actual = float(np.average(targets.y, weights=targets.w))
        gap = float(np.average(means, weights=w)) - actual
        allowed = _FAR_OFF * np.average(np.abs(targets.y), weights=targets.w)
        # The gap must stand two standard errors lower. A few huge means would swell those, and hide it.
        excesses = np.sign(gap) * (means - actual)
        capped = np.minimum(excesses, np.quantile(excesses, _CAPPED_AT))
        if max(upper_confidence_bound(each, w, ranks, n_errors=-2) for each in (excesses, capped)) > allowed:
            note(
                "unbalanced",
                f"With this sample_weight, the forest's means average about {actual + gap:.3g} where y averages "
                f"{actual:.3g}, because small leaves cancel uneven weights. Raise min_samples_leaf, or use "
                "AutoForestRegressor. If the weights are exposures, give it the totals as y and an exposure_column.",
            )

    def aggregate(self, leaves: Array) -> Distributions:
        return aggregated(self.ensemble, leaves, self.aggregation)

    def distributions(self, encoded: Encoded) -> Distributions:
        return self.aggregate(self.ensemble.apply(encoded))


def aggregation_of(asked: str, is_chosen: bool, has_weights: bool) -> str:
    """Return how leaves are combined. Unless the user gave their size, small ones must not cancel weights."""
    return "pooled" if is_chosen and has_weights and asked == "mixture" else asked


def _checksum(table: Table, targets: Targets, units: Array | None) -> int:
    checksum = 0
    for array in chain(table.each_column(), (targets.y, targets.w, targets.rows, units)):
        if array is not None:  # NaN has many bit patterns
            checksum = zlib.crc32(np.where(np.isnan(array), np.inf, array).astype("<f8", copy=False).data, checksum)
    return checksum


@public
@documented
class DistributionForestRegressor(Forecaster[ForestFit]):
    """A forest of distributional trees, each grown on its own subsample.

    Parameters
    ----------
    min_samples_leaf
        The fewest rows in a leaf: a count, or a share of the rows. With ``"auto"`` and no other stopping rule,
        out-of-bag rows choose it, a table of counts is spelled out, and leaves are pooled before weights apply. Beside
        another rule it is 2.
    warm_start
        Keep the trees of the last fit, which must have been on the same data, and add up to `n_estimators`.
    quantiles
        The pinball criterion's levels, in any order.

    Examples
    --------
    >>> import pyfast
    >>> X, y = [[0], [0], [1], [1]] * 25, [1, 2, 8, 9] * 25
    >>> pyfast.DistributionForestRegressor(random_state=0).fit(X, y).predict_interval([[0], [1]], 0.8)
    array([[1., 2.],
           [8., 9.]])
    """

    _fit_class = ForestFit

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "crps",
        quantiles: ArrayLike = DEFAULT_LEVELS,
        leave_one_out: bool = True,
        splitter: str = "best",
        algorithm: str = "auto",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: ArrayLike | None = "from_dtype",
        max_samples: float | None = 0.6,
        bootstrap: bool = False,
        honest: bool = False,
        aggregation: str = "mixture",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: checks.RandomState = None,
        verbose: bool = False,
        unit_column: str | int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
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
        self.max_samples = max_samples
        self.bootstrap = bootstrap
        self.honest = honest
        self.aggregation = aggregation
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.unit_column = unit_column

    def _earlier_fit(self, count: int, schema: Schema, checksum: int) -> ForestFit | None:
        if not (checks.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()):
            return None
        fit = self._fitted
        if checksum != fit.checksum or (schema.names, schema.categories) != (fit.schema.names, fit.schema.categories):
            raise ValueError(
                "warm_start adds trees on the same X, y and sample_weight; set warm_start=False for new data"
            )
        if count < len(fit.trees):
            raise ValueError(f"n_estimators is {count}, but warm_start keeps the {len(fit.trees)} trees already grown")
        return fit

    @warns_once
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the forest. Weights are frequencies within a tree; rows are drawn without regard to them.

        Small leaves of a given size cancel uneven weights. If that leaves the weighted total clearly a tenth off, it
        warns.

        Returns
        -------
        self
            The fitted estimator.
        """
        count = checks.whole("n_estimators", self.n_estimators, 1, checks.MAX_TREES)
        aggregation = checks.choice("aggregation", self.aggregation, AGGREGATIONS)
        training = self._read(X, y, sample_weight, unit_column=self.unit_column)
        training.note_repeats()
        settings, chooses = leaf_size.with_leaf(vars(self), leaf_size.FOREST_LEAF)
        training = training.with_counts(may_spell_out=chooses)
        targets, table = training.ranked(in_place=True)
        checksum = _checksum(table, targets, training.units)
        if earlier := self._earlier_fit(count, training.schema, checksum):
            targets = earlier.targets
            trees = earlier.ensemble.trees
            sums = earlier.importance_sums
            seed = earlier.seed
        else:
            trees = ()
            sums = np.zeros(table.shape[0])
            seed = checks.seed(self.random_state)
        with self._workers() as workers:
            job = Job.of(settings, table, winsorised(targets.y), targets.w, training.holdout(targets), seed, workers)
            aggregation = aggregation_of(aggregation, chooses, targets.w is not None)
            if chooses:
                job = leaf_size.with_chosen_leaf(job, targets, aggregation, workers)
            workers.stage("Growing", count - len(trees), "tree")
            members = grow_trees(job, targets, range(len(trees), count), workers)
        ensemble = Ensemble(trees + tuple(member.tree for member in members))
        sums = sum((member.importances for member in members), sums)
        growths = (earlier.growths or (None,) * len(trees)) if earlier else ()
        growths += (Growth(job.options, job.size, job.bootstrap, job.honest, chooses),) * len(members)
        leaf = job.options.min_samples_leaf
        fit = ForestFit(training.schema, ensemble, aggregation, sums, seed, checksum, leaf, growths)
        fit.note_if_unbalanced()
        self._fit = fit
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of a tree's total gain, averaged over the trees that split."""
        return self._fitted.schema.by_column(shares(self._fitted.importance_sums))

    @property
    def min_samples_leaf_(self) -> int:
        """The fewest rows that a leaf of the latest trees may have, as given or as chosen."""
        if (size := self._fitted.min_samples_leaf) is None:
            raise AttributeError("this forest did not record its leaves' size")
        return size

    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> Floats:
        """Returns the central intervals, shape (n, 2). `ConformalRegressor` gives them a coverage guarantee.

        A forest of 100 trees or more warns if its intervals are far too narrow for its own out-of-bag rows.
        """
        intervals = super().predict_interval(X, confidence_level)
        found = self._fitted.held_out_coverage
        if found is not None and found.is_poor:
            warn(
                f"This forest's 90% intervals cover only {found.share:.0%} of its out-of-bag rows. Small leaves do "
                "that on a noisy table of few columns or few units. Raise min_samples_leaf, or use "
                "AutoForestRegressor or ConformalRegressor."
            )
        return intervals

    def apply(self, X: Any) -> Array:
        """Returns the node number of each row's leaf in each tree, shape (n, trees)."""
        return self._in_blocks(X, lambda fit, rows, _: fit.ensemble.apply(rows), len(self._fitted.trees), dtype=np.intp)

    def to_dict(self) -> dict[str, Any]:
        """Returns the forest as plain lists and numbers, which `pyref.audit` checks against the data.

        It describes the columns as a tree's ``to_dict`` does. Each of its ``"trees"`` has a tree's nodes without their
        gains, the training rows in each leaf, and the options by which it drew those and grew.
        """
        fit = self._fitted
        trees = []
        for tree, growth in zip_longest(fit.ensemble.with_rows("to_dict").trees, fit.growths):
            trees.append({"options": growth and growth.settings()} | export.nodes_as_lists(tree))
        targets = fit.ensemble.targets
        y = dict(zip(targets.rows.tolist(), targets.y.tolist(), strict=False))  # a row with no weight has none
        whole = {"seed": fit.seed, "aggregation": fit.aggregation, "y": [*map(y.get, range(len(targets.rows)))]}
        return export.columns_as_lists(fit.schema) | whole | {"trees": trees}

    def predict_weights(self, X: Any) -> csr_array:
        """Returns each training row's weight in each forecast: sparse, shape (n, training rows), rows summing to 1.

        These are the mixture's weights. Under ``"quantile_average"`` they still give the means, but not the quantiles.
        """
        fit = self._fitted
        ensemble = fit.ensemble.with_rows("predict_weights")
        mixture = Mixture(ensemble, ensemble.apply(self._encode(X)), fit.aggregation == "pooled")
        return fit.schema.by_given_row(mixture.row_weights(ensemble.targets.rows))

    def oob_distribution(self) -> Forecast:
        """Returns each training row's forecast from the trees that never saw it; NaN if there are none."""
        fit = self._fitted
        return Forecast(fit.aggregate(fit.ensemble.with_rows("oob_distribution").out_of_bag(fit.schema.given_rows)))
