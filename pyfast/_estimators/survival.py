"""The estimator of durations that have not all ended."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from .._auto.problem.task import Task
from .._auto.survival.fit import fit_survival
from .._auto.survival.model import SurvivalModel
from .._base import checks
from .._base.blas import one_blas_thread
from .._base.findings import note, warns_once
from .._base.native import Array, Floats
from .._base.reference import documented
from .._base.stored import public
from .._data.training import Training
from .._input.columns import DATE, ZONED_DATE
from .._input.durations import Durations, read_durations
from .._input.frames import Input
from .._input.indexes import check_aligned
from .base import ModelEstimator

_LEAST_ROWS_TO_TELL = 20  # among fewer, a column may be the outcome's twin by chance
_LEAST_OF_EACH = 5  # of events and of censored rows, for the same reason
_LEAST_STEPS = 2  # between distinct times: two times may simply be those of two kinds
_MOST_DATES = 20  # whose pairs are tried


def _candidates(training: Training) -> Iterator[tuple[str, Floats]]:
    """Each column, and the time between each two dates."""
    schema, columns = training.schema, training.encoded.x.T
    yield from ((schema.title(feature), values) for feature, values in enumerate(columns))
    dates = [feature for feature, kind in enumerate(schema.kinds) if kind in (DATE, ZONED_DATE)]
    for first, second in combinations(dates[:_MOST_DATES], 2):
        yield f"{schema.title(first)}, with {schema.title(second)},", np.abs(columns[second] - columns[first])


def _is_twin(values: Floats, has_ended: Array) -> bool:
    """Whether a column has one value, or a missing value, in just the rows that ended, or in just the others."""
    if min(has_ended.sum(), (~has_ended).sum()) < _LEAST_OF_EACH:
        return False
    filled = np.nan_to_num(values, nan=np.inf)
    return any(np.array_equal(filled == filled[rows.argmax()], rows) for rows in (has_ended, ~has_ended))


def _check_outcome_in(training: Training, subjects: Durations) -> None:
    """A table of customers holds their tenure, their status and the day they left. Those are easily left in X."""
    if len(subjects.times) < _LEAST_ROWS_TO_TELL:
        return
    remedy = "Keep only the columns that are known when a duration starts"
    order = np.argsort(subjects.times)
    time_moves = np.sign(np.diff(subjects.times[order]))
    for title, values in _candidates(training):
        if time_moves.sum() >= _LEAST_STEPS and np.array_equal(np.sign(np.diff(values[order])), time_moves):
            raise ValueError(f"{title} gives away the time of y. {remedy}")
        if _is_twin(values, subjects.has_ended):
            note(
                f"outcome in {title}",
                f"{title} gives away the event of y, so the curves will be far too sure. {remedy}.",
            )


@public
@documented
class SurvivalForestRegressor(ModelEstimator[SurvivalModel]):
    """Forecasts of durations, from a table in which some are still running. It needs no tuning.

    A forest weighs the training rows, and their Kaplan–Meier curve is blended with those of a Cox model and an
    accelerated failure time model, by held-out scores. What outlasts the data lies at +∞, so late quantiles may be
    infinite. Given the columns, when a row is watched must say nothing of how long it will last.

    Examples
    --------
    >>> import pyfast
    >>> y = {"time": [1, 2, 2, 3, 4, 5] * 100, "event": [1, 1, 0, 0, 1, 0] * 100}
    >>> pyfast.SurvivalForestRegressor(random_state=0).fit([[0]] * 600, y).predict_quantiles([[0]], [0.1, 0.5, 0.9])
    array([[ 1.,  4., inf]])
    """

    _fit_class = SurvivalModel

    def __init__(
        self,
        *,
        categorical_features: ArrayLike | None = "from_dtype",
        unit_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: checks.RandomState = None,
        verbose: bool = False,
        keep_rows: bool = False,
    ) -> None:
        self.categorical_features = categorical_features
        self.unit_column = unit_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.keep_rows = keep_rows

    @warns_once
    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the two models, grow the forest and weigh the three.

        Parameters
        ----------
        y
            A table with the columns ``time``, how long each row was watched, and ``event``, whether it ended then. Or
            scikit-survival's record array. A further column ``entry`` says how long a row had already lasted when it
            came to be watched; the time still counts from its own start. Timedeltas are read as seconds.

        Returns
        -------
        self
            The fitted estimator.
        """
        checks.flag("keep_rows", self.keep_rows)
        seed = checks.seed(self.random_state)
        table = Input(X)
        subjects = read_durations(y, len(table))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        times, has_ended = subjects.times, subjects.has_ended
        kinds = has_ended + 2 * np.unique(subjects.entries, return_inverse=True)[1]
        training = self._read(table.data, times, sample_weight, kinds, unit_column=self.unit_column)
        if not (subjects.has_ended if training.w is None else subjects.has_ended[training.w > 0]).any():
            rows = "a weight, and a time after its entry" if subjects.entries.max() > 0 else "a weight"
            raise ValueError(f"{subjects.event_title} is false in every row that has {rows}, so no end can be learned")
        training = training.with_sketch()
        training.note_repeats()
        _check_outcome_in(training, subjects)
        if training.is_counted(kinds):
            training = training.spelled_out()
            subjects = subjects.take(cast(Array, training.schema.sources))
        with self._workers() as workers, one_blas_thread():
            self._fit = fit_survival(Task.of(training, (0.0, np.inf), np.zeros(0), seed, workers), subjects)
        return self

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Floats:
        """Returns the means restricted to about the last time seen, shape (n,): a longer one counts as that long. Or
        the `quantiles`, shape (n, levels), or (n,) for one given as a number."""
        return super().predict(X, quantiles)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Returns the concordance of the restricted means: 0.5 for guesses, and 1 for a perfect order.

        Parameters
        ----------
        y
            The times and the events, as in `fit`.
        """
        return metrics.concordance_scorer(self, X, y, sample_weight)
