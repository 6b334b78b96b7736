"""A forest for a table that no one machine can hold. It needs the ``dask`` extra."""

import copy
import math
from typing import Any, Self, cast

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import ArrayLike

from ._base import checks, rng
from ._base.findings import gathered, note, warns_once
from ._base.native import Floats
from ._base.reference import documented
from ._base.workers import Workers
from ._data.holdout import RandomRows
from ._data.table import Table, Targets, sort_order
from ._encoding import shards
from ._encoding.data_checks import Tally
from ._encoding.schema import Encoded, Schema
from ._encoding.shards import Piece
from ._estimators import leaf_size, model_file
from ._estimators.base import Forecaster
from ._estimators.forest import AGGREGATIONS, DistributionForestRegressor, ForestFit, aggregation_of
from ._forecasts.forecast import Forecast
from ._input.frames import Input
from ._input.partitions import lined_up, partitions, shuffles
from ._trees.filled import Sharded
from ._trees.forest import ForestTree, Job, grow_trees, shares
from ._trees.grow import Options
from ._trees.losses import DEFAULT_LEVELS
from ._trees.outliers import winsorised

__all__ = ["DaskForestRegressor"]

_DEALING_STREAM = 2**32  # no tree uses it


def _grow_shard(
    pieces: list[Piece], schema: Schema, settings: dict[str, Any], indices: range, mean_weight: float | None, seed: int
) -> list[ForestTree]:
    x, y, w = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    rows = sort_order(y)
    targets = Targets(y[rows], None if mean_weight is None else w[rows] / mean_weight, rows)
    table = Table.of(Encoded(x, not np.isnan(x).any()), schema.n_categories, rows)
    del x
    with Workers(1 if settings["n_jobs"] is None else settings["n_jobs"]) as workers:
        settings, chooses = leaf_size.with_leaf(settings, leaf_size.FOREST_LEAF)
        job = Job.of(settings, table, winsorised(targets.y), targets.w, RandomRows(len(y)), seed, workers)
        if chooses:
            job = leaf_size.with_chosen_leaf(job, targets, settings["aggregation"], workers)
        return grow_trees(job, targets, indices, workers)


def _predict_part(
    model: DistributionForestRegressor, X: Any, levels: ArrayLike | None, shape: tuple[int, ...]
) -> Floats:
    """A partition is no random sample of its table, so what is odd in it is left to `_with_report`."""
    with gathered():
        return model.predict(X, levels) if len(X) else np.empty((0, *shape))


def _tally_of_part(model: DistributionForestRegressor, X: Any) -> Tally:
    schema = model._fitted.schema
    table = Input(X)
    return schema.encode(table, schema.match(table, type(model).__name__))[1] if len(table) else Tally()


@warns_once
def _with_report(result: Floats, model: DistributionForestRegressor, tallies: list[Tally]) -> Floats:
    """The result as it is, after noting what was odd in the table as a whole."""
    model._fitted.schema.report(tallies)
    return result


def _errors_of_part(model: DistributionForestRegressor, index: int, X: Any, y: Any, sample_weight: Any) -> Floats:
    """Its weight, its mean target, and the sums of squares around that mean and around the predictions."""
    _, values, w = shards.read(index, X, y, sample_weight)
    if not w.any():
        return np.zeros(4)
    mean = np.average(values, weights=w)
    return np.array([w.sum(), mean, w @ (values - mean) ** 2, w @ (values - _predict_part(model, X, None, ())) ** 2])


@documented
class DaskForestRegressor(Forecaster[ForestFit]):
    """A forest of a Dask frame or array. Its rows are dealt at random into shards, each of which grows a share of the
    trees on a worker. Only the trees and their shards' targets come back.

    Given a Dask frame or array, `predict`, `predict_quantiles` and `predict_interval` give lazy Dask arrays.

    Parameters
    ----------
    shard_rows
        About how many rows a shard has. A worker thread needs room for about five times a shard as float64. Sizes
        that are given as shares, such as `max_samples`, are shares of a shard.
    client
        The Dask client to use; by default the current one, or Dask's own threads. It is not pickled or saved.
    min_samples_leaf
        As for `DistributionForestRegressor`. With ``"auto"``, each shard chooses its own.
    quantiles
        The pinball criterion's levels, in any order.
    n_jobs
        Threads within each task.

    Examples
    --------
    >>> import dask.array as da
    >>> from pyfast.dask import DaskForestRegressor
    >>> X = da.arange(1000, chunks=250)[:, None] % 2
    >>> DaskForestRegressor(8, shard_rows=500, random_state=0).fit(X, 7 * X[:, 0]).predict(X[:2]).compute()
    array([0., 7.])
    """

    _fit_class = ForestFit

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        shard_rows: int = 500_000,
        client: Any = None,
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
        n_jobs: int | None = None,
        random_state: checks.RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.shard_rows = shard_rows
        self.client = client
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
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"client": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A client is a connection, so copies share it."""
        return super().__deepcopy__(memo | {id(self.client): self.client})

    def __sklearn_clone__(self) -> Self:
        """A client is a connection, so clones share it."""
        settings = {name: value for name, value in cast(Any, self).get_params().items() if name != "client"}
        return type(self)(client=self.client, **copy.deepcopy(settings))

    def _settings(self) -> dict[str, Any]:
        return {
            name: value for name, value in cast(Any, self).get_params().items() if name not in ("client", "shard_rows")
        }

    def _compute(self, tasks: list[Any]) -> list[Any]:
        return list(dask.compute(*tasks, scheduler=self.client))

    def _survey(self, parts: list[Any], readings: dict[int, str]) -> list[shards.Survey]:
        return self._compute([delayed(shards.survey)(*part, self.categorical_features, readings) for part in parts])

    @warns_once
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the table twice: once for its columns and categories, and once to deal its rows. Text that spells
        numbers or dates takes a third pass.

        Parameters
        ----------
        X
            A Dask frame or array. Its partitions may be sorted, empty or of unknown length.
        y
            A Dask series or array with the same partitions.
        sample_weight
            Frequencies, likewise, or None.

        Returns
        -------
        self
            The fitted estimator.
        """
        count = checks.whole("n_estimators", self.n_estimators, 1, checks.MAX_TREES)
        seed = checks.seed(self.random_state)
        shard_rows = checks.whole("shard_rows", self.shard_rows, 1, checks.MAX_ROWS)
        aggregation = checks.choice("aggregation", self.aggregation, AGGREGATIONS)
        usual, chooses = leaf_size.with_leaf(self._settings(), leaf_size.FOREST_LEAF)
        Options.of(usual, shard_rows, 1)  # so that a bad setting is found before the table is read
        aggregation = aggregation_of(aggregation, chooses, sample_weight is not None)
        settings = self._settings() | {"aggregation": aggregation}
        if y is None or getattr(y, "shape", (0, 1))[1:] not in ((), (1,)):
            raise ValueError("y must be one target for each row; for several targets use JointForestRegressor")
        parts = lined_up(X, y, sample_weight)

        surveys = self._survey(parts, {})
        if readings := shards.readings_of(surveys):
            surveys = self._survey(parts, readings)
        n = sum(survey.n_rows for survey in surveys)
        if not n:
            raise ValueError("X has 0 rows of positive weight, while a minimum of 1 is required")
        schema = shards.merged([survey.schema for survey in surveys if survey.schema is not None])
        for topic, message in (finding for survey in surveys for finding in survey.findings.items()):
            note(topic, message)
        n_shards = math.ceil(n / shard_rows)
        n_used = min(n_shards, count)
        if n * n_used / n_shards > checks.MAX_ROWS:
            raise ValueError(
                f"the trees would hold more than {checks.MAX_ROWS:,} rows; lower shard_rows or n_estimators"
            )
        if n_used < n_shards:
            note(
                "unused shards",
                f"X makes {n_shards:,} shards, but n_estimators is {count:,}, so only {n_used / n_shards:.0%} of its "
                "rows are used, at random. Raise n_estimators or shard_rows to use them all.",
            )

        hands = list[Any]()
        first = 0
        shared = delayed(schema, traverse=False)
        for part, survey in zip(parts, surveys, strict=True):
            if survey.n_rows:
                own_seed = rng.word(rng.word(seed, _DEALING_STREAM), len(hands))
                hands.append(delayed(shards.deal, nout=n_used)(*part, shared, first, n_shards, n_used, own_seed))
                first += survey.n_rows
        mean_weight = None if sample_weight is None else min(1.0, sum(survey.weight for survey in surveys) / n)
        tasks = [
            delayed(_grow_shard)(
                [hand[shard] for hand in hands], shared, settings, range(shard, count, n_used), mean_weight, seed
            )
            for shard in range(n_used)
        ]
        trees, importances = zip(*(tree for shard in self._compute(tasks) for tree in shard), strict=True)
        schema = shards.without_lone(schema, surveys)
        self._fit = ForestFit(schema, Sharded(trees), aggregation, np.sum(importances, axis=0), seed, checksum=-1)
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of a tree's total gain, averaged over the trees that split."""
        return self._fitted.schema.by_column(shares(self._fitted.importance_sums))

    def to_local(self) -> DistributionForestRegressor:
        """Returns the same forest as an estimator that needs no Dask."""
        return DistributionForestRegressor(**self._settings())._with_fit(self._fitted)

    def save(self, path: model_file.FilePath) -> None:
        """Write `to_local()` to one file, which `pyfast.load` opens without Dask."""
        self.to_local().save(path)

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Any:
        """Returns the means, shape (n,); or the `quantiles`, shape (n, levels), or (n,) for one given as a number."""
        local = self.to_local()
        if not dask.is_dask_collection(X):
            return local.predict(X, quantiles)
        if quantiles is not None:
            checks.levels("quantiles", quantiles)
        self._fitted.schema.match(
            Input(np.empty((0, *X.shape[1:])) if isinstance(X, da.Array) else X._meta), type(self).__name__
        )
        model = delayed(local, traverse=False)
        parts = partitions(X)
        if shuffles(parts):
            note(
                "shuffle",
                "X comes from a merge, sort or shuffle, and Dask orders its rows anew in each run. So these "
                "predictions may not line up with another run of X. Persist X first, or predict inside map_partitions.",
            )
        shape = () if quantiles is None else np.shape(quantiles)
        lengths = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(parts)
        blocks = [delayed(_predict_part)(model, part, quantiles, shape) for part in parts]
        blocks[-1] = delayed(_with_report)(blocks[-1], model, [delayed(_tally_of_part)(model, part) for part in parts])
        arrays = [da.from_delayed(block, (n, *shape), np.float64) for block, n in zip(blocks, lengths, strict=True)]
        return da.concatenate(arrays)

    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> Any:
        """Returns the quantiles at any levels from 0 to 1, in the order asked: shape (n, levels)."""
        return self.predict(X, checks.levels("quantiles", quantiles))

    @warns_once
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns R² of the means, computed partition by partition.

        Parameters
        ----------
        y
            The outcomes, with the same partitions as X.
        """
        model = delayed(self.to_local(), traverse=False)
        tasks = [
            (delayed(_errors_of_part)(model, index, table, *rest), delayed(_tally_of_part)(model, table))
            for index, table, *rest in lined_up(X, y, sample_weight)
        ]
        sums, tallies = zip(*self._compute(tasks), strict=True)
        self._fitted.schema.report(tallies)
        weights, means, within, errors = np.transpose(sums)
        if not weights.any():
            raise ValueError("X has 0 rows of positive weight, while a minimum of 1 is required")
        squares = within.sum() + weights @ (means - np.average(means, weights=weights)) ** 2
        return float(1 - errors.sum() / squares if squares else not errors.any())

    def predict_distribution(self, X: Any) -> Forecast:
        """Returns the whole distribution of each row of a table that is in memory."""
        if dask.is_dask_collection(X):
            raise TypeError("a Forecast is held in memory: call X.compute() first, or use predict_quantiles")
        return super().predict_distribution(X)
