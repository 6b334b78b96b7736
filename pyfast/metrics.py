"""Scores of forecasts, with the truth first. Each is a mean over rows; lower is better, except for coverage
and concordance."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from ._base import checks
from ._base.findings import note, warns_once
from ._base.native import Floats
from ._base.reference import documented
from ._forecasts.censored import Watching, ordered_pairs
from ._forecasts.coverage import widths
from ._forecasts.distributions import row_blocks
from ._forecasts.forecast import Forecast
from ._forecasts.wrappers import predict_distribution, predict_interval, predict_quantiles
from ._input.categories import shown
from ._input.durations import read_amounts, read_asked_times, read_durations
from ._input.frames import take_rows
from ._input.groups import read_groups
from ._input.indexes import check_aligned, check_order
from ._trees.losses import pinball_losses

__all__ = [
    "brier_score",
    "concordance",
    "concordance_scorer",
    "coverage",
    "coverage_by_group",
    "crps",
    "crps_scorer",
    "interval_score",
    "make_brier_scorer",
    "make_interval_scorer",
    "make_pinball_scorer",
    "mean_width",
    "pinball_loss",
    "weighted_interval_score",
]


def _average(values: Any, sample_weight: Any) -> float:
    if not len(values):
        raise ValueError("there are no rows to score")
    w = checks.weights(sample_weight, len(values))
    return float(values.mean() if w is None else np.average(values[w > 0], weights=w[w > 0] / w.max()))


def _ends(intervals: Any) -> tuple[Floats, Floats]:
    array = checks.floats("intervals", intervals)
    if array.shape[1:] != (2,):
        raise ValueError(f"intervals must have shape (rows, 2); got {array.shape}")
    low, high = array.T
    if (bad := ~(low <= high)).any():
        raise ValueError(
            f"intervals must run from low to high, with no NaN; row {bad.argmax()} is {array[bad.argmax()]}"
        )
    return low, high


def _check_forecast(forecast: Any) -> None:
    if not isinstance(forecast, Forecast):
        raise TypeError(f"forecast must be of one target, from predict_distribution; got {type(forecast).__name__}")


def _covered(y: Any, intervals: Any) -> Any:
    low, high = _ends(intervals)
    values = checks.vector("y", y, len(low))
    return (low <= values) & (values <= high)


@documented
@warns_once
def crps(y: ArrayLike, forecast: Forecast, *, sample_weight: ArrayLike | None = None) -> float:
    """Returns the continuous ranked probability score, exactly."""
    _check_forecast(forecast)
    check_order(forecast._index, "X", {"y": y, "sample_weight": sample_weight})
    check_aligned(y=y, sample_weight=sample_weight)
    scores = forecast.crps(checks.vector("y", y, len(forecast)))
    w = checks.weights(sample_weight, len(forecast))
    missing = np.isnan(scores)
    if len(scores) and missing.all():
        raise ValueError("no row has a forecast to score: no tree left any of them out")
    if missing.any():
        note(
            "no forecast",
            f"{missing.sum():,} of {len(scores):,} rows have no out-of-bag forecast, such as row {missing.argmax()}, "
            "and are left out of the mean. Grow more trees or lower max_samples; with a time_column, score later rows.",
        )
    return _average(scores[~missing], None if w is None else w[~missing])


@documented
def pinball_loss(
    y: ArrayLike, predicted: ArrayLike, quantiles: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Returns the pinball loss, averaged over the levels too. `predicted` has a column per level."""
    check_aligned(y=y, predicted=predicted, sample_weight=sample_weight)
    values = checks.vector("y", y)
    levels = checks.levels("quantiles", quantiles)
    table = checks.floats("predicted", predicted)
    table = table[:, None] if table.ndim == 1 else table
    if table.shape != (len(values), len(levels)) or np.isnan(table).any():
        raise ValueError(f"predicted must be of shape {(len(values), len(levels))}, with no NaN; got {table.shape}")
    is_infinite = np.isinf(table)
    losses = pinball_losses(values, np.where(is_infinite, values[:, None], table), levels)
    # The levels 0 and 1 lose nothing by lying too far out, even at infinity.
    losses[is_infinite & (levels != (table > 0))] = np.inf
    return _average(losses.mean(axis=1), sample_weight)


@documented
def weighted_interval_score(
    y: ArrayLike, predicted: ArrayLike, quantiles: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Returns, for the median and K central intervals, the sum of the 2K + 1 pinball losses over K + ½."""
    levels = np.sort(checks.levels("quantiles", quantiles))
    if len(levels) % 2 == 0 or np.abs(levels + levels[::-1] - 1).max() > 1e-9:
        raise ValueError("quantiles must be the median and pairs of levels that sum to 1")
    return 2 * pinball_loss(y, predicted, quantiles, sample_weight=sample_weight)


@documented
def interval_score(
    y: ArrayLike, intervals: ArrayLike, confidence_level: float, *, sample_weight: ArrayLike | None = None
) -> float:
    """Returns the width, plus 2/(1 − `confidence_level`) times the distance by which the interval misses."""
    check_aligned(y=y, intervals=intervals, sample_weight=sample_weight)
    low, high = _ends(intervals)
    rate = 2 / (1 - checks.probability("confidence_level", confidence_level))
    values = checks.vector("y", y, len(low))
    misses = np.maximum(np.maximum(low - values, values - high), 0)
    return _average(widths(low, high) + rate * misses, sample_weight)


@documented
def coverage(y: ArrayLike, intervals: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Returns the share of outcomes inside their closed intervals."""
    check_aligned(y=y, intervals=intervals, sample_weight=sample_weight)
    return _average(_covered(y, intervals), sample_weight)


@documented
def mean_width(intervals: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Returns the mean length of the intervals."""
    check_aligned(intervals=intervals, sample_weight=sample_weight)
    low, high = _ends(intervals)
    return _average(widths(low, high), sample_weight)


@documented
def coverage_by_group(
    y: ArrayLike, intervals: ArrayLike, groups: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> dict[Any, float]:
    """Returns each label's coverage, in sorted order; missing labels come last, as None."""
    check_aligned(y=y, intervals=intervals, groups=groups, sample_weight=sample_weight)
    covered = _covered(y, intervals)
    labels, codes = read_groups(groups, len(covered))
    w = checks.weights(sample_weight, len(covered))
    first_rows = np.unique(codes, return_index=True)[1]
    if hasattr(groups, "to_pylist"):
        names = list(map(shown, labels))
    elif hasattr(groups, "to_list"):
        names = list(take_rows(groups, first_rows))
    else:
        given = np.asarray(groups, None if isinstance(groups, np.ndarray) else object).ravel()[first_rows]
        names = list(given) if given.dtype.kind in "mM" else given.tolist()
    hits = np.bincount(codes, covered if w is None else covered * w)
    totals = np.bincount(codes, w)
    return {
        None if label is None else names[k]: float(hits[k] / totals[k]) for k, label in enumerate(labels) if totals[k]
    }


@documented
@warns_once
def brier_score(y: Any, forecast: Forecast, times: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Returns the squared error of the chance of outlasting each of these times, averaged over them too.

    A row that was censored by a time cannot be scored there. The others stand in for it, each weighed by one over the
    chance that it was watched long enough. That chance is the same for all rows of a like entry, and is estimated from
    `y`. A row with an ``entry`` is scored only after that, by its forecast given that it came so far.

    Parameters
    ----------
    y
        A table with the columns ``time`` and ``event``, or scikit-survival's record array.
    times
        One time or a flat list. Unless every duration has ended by then, some must be watched beyond each.
    """
    _check_forecast(forecast)
    check_order(forecast._index, "X", {"y": y, "sample_weight": sample_weight})
    check_aligned(y=y, sample_weight=sample_weight)
    subjects = read_durations(y, len(forecast))
    subjects.check_unit(forecast._distributions.in_seconds)
    asked = read_asked_times(times, forecast._distributions.in_seconds)
    w = checks.weights(sample_weight, len(forecast))
    if w is not None:
        subjects, forecast, w = subjects.take(w > 0), forecast[w > 0], w[w > 0]
    watching = Watching.of(subjects, w)
    forecast._distributions.check_outcomes(np.full(len(forecast), asked.max()))
    forecast = forecast._above(subjects.entries) if (subjects.entries > 0).any() else forecast
    weights = np.ones(len(forecast)) if w is None else w / w.max()
    sums, totals = np.zeros((2, len(asked)))
    for rows in row_blocks(np.full(len(forecast), len(asked))):
        curves = 1 - forecast._distributions.take(rows).cdf_at(asked)
        if np.isnan(curves).any():
            raise ValueError("some rows have no forecast to score: no tree left them out")
        sums += weights[rows] @ watching.brier_scores(subjects.take(rows), curves, asked)
        totals += weights[rows] @ watching.are_scored(subjects.take(rows), asked)
    if not totals.all():
        time, last = asked[totals.argmin()], subjects.times.max()
        limit = f"be before {last:g}" if time >= last else "be ones at which some row was watched"
        raise ValueError(f"times must {limit}, since no row of y was watched beyond {time:g} from before it")
    return float(np.mean(sums / totals))


@documented
def concordance(y: Any, predicted: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Returns Harrell's concordance: of the pairs in which one duration is known to be the shorter, the share in which
    it was forecast to be. Equal forecasts count half, so guesses give 0.5. A row makes no pair with an event before its
    ``entry``.

    Parameters
    ----------
    y
        A table with the columns ``time`` and ``event``, or scikit-survival's record array.
    predicted
        A number for each row that is higher for a longer duration, such as `predict` gives. Negate a risk score.
    """
    check_aligned(y=y, predicted=predicted, sample_weight=sample_weight)
    subjects = read_durations(y)
    values = checks.vector("predicted", read_amounts("predicted", predicted, True), len(subjects.times), finite=False)
    if not len(values):
        raise ValueError("there are no rows to score")
    right, tied, wrong = ordered_pairs(subjects, values, checks.weights(sample_weight, len(values)))
    if not right + tied + wrong > 0:
        raise ValueError("no event of y comes while another row is still watched, so no pair has a known order")
    return float(np.clip((right + tied / 2) / (right + tied + wrong), 0, 1))


def _concordance_scorer(estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    return concordance(y, estimator.predict(X), sample_weight=sample_weight)


def _brier_scorer(times: ArrayLike, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    return -brier_score(y, predict_distribution(estimator, X), times, sample_weight=sample_weight)


def _crps_scorer(estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    return -crps(y, predict_distribution(estimator, X), sample_weight=sample_weight)


def _pinball_scorer(
    levels: list[float], estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    return -pinball_loss(y, predict_quantiles(estimator, X, levels), levels, sample_weight=sample_weight)


def _interval_scorer(
    level: float, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    return -interval_score(y, predict_interval(estimator, X, level), level, sample_weight=sample_weight)


class _Scorer:
    """Returns a score that is higher for a better model, for scikit-learn's ``scoring``. It sees through wrappers.

    Under metadata routing it asks for `sample_weight`, unless ``set_score_request`` says otherwise.

    Parameters
    ----------
    estimator
        A fitted estimator.
    X
        A table.
    y
        One outcome for each row.
    sample_weight
        A weight for each row, or None.
    """

    def __init__(self, name: str, score: Callable[..., float]) -> None:
        self.__name__ = name
        self._score = score
        self._weight_request: bool | str | None = True

    @warns_once
    def __call__(self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        return self._score(estimator, X, y, sample_weight)

    def __repr__(self) -> str:
        return self.__name__

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of each scorer in a dict."""
        return True

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether to take routed weights, or under which name, as with scikit-learn's own scorers."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request: Any = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return cast(MetadataRequest, request)


crps_scorer = _Scorer("crps_scorer", _crps_scorer)
"""The negated CRPS as a scikit-learn scorer: pass it as ``scoring``, or call it with an estimator, X and y."""

concordance_scorer = _Scorer("concordance_scorer", _concordance_scorer)
"""The concordance of `predict` as a scikit-learn scorer, for durations."""


@documented
def make_brier_scorer(times: ArrayLike) -> Callable[..., float]:
    """Returns a scikit-learn scorer of the negated Brier score, for durations.

    Parameters
    ----------
    times
        One time or a flat list, as in `brier_score`.
    """
    read_asked_times(times, True)
    return _Scorer("brier_scorer", partial(_brier_scorer, times))


@documented
def make_pinball_scorer(quantiles: ArrayLike) -> Callable[..., float]:
    """Returns a scikit-learn scorer of the negated pinball loss at these levels."""
    return _Scorer("pinball_scorer", partial(_pinball_scorer, checks.levels("quantiles", quantiles).tolist()))


@documented
def make_interval_scorer(confidence_level: float = 0.9) -> Callable[..., float]:
    """Returns a scikit-learn scorer of the negated interval score at this level."""
    level = checks.probability("confidence_level", confidence_level)
    return _Scorer("interval_scorer", partial(_interval_scorer, level))
