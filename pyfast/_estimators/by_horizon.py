"""Calibrating a forecast in time: by horizon, on its back-tests; and noticing a model that does not follow the time."""

import copy
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from .._auto.model import Model
from .._base import checks
from .._base.findings import gathered, note
from .._base.native import Array, Floats
from .._base.stored import recorded
from .._conformal.sources import Source, band_of
from .._forecasts import wrappers
from .._input.frames import take_rows
from .calibrating import Rows

_MOST_RANGES = 4
_LEAST_BACKTESTS = 200  # in a range, for each group: a 90% threshold then rests on twenty
_DRIFT = 0.3  # a rank correlation of the errors with the time that no steady model shows
_DRIFT_CHANCE = 1e-3
_OUTSIDE = 0.25  # of the calibration outcomes, beyond the training targets: a forest forecasts none there


def series_model_of(estimator: Any) -> Model | None:
    """Return the fit of an automatic forest that follows series, and gets the user's own table and targets."""
    fit = getattr(estimator, "_fit", None)
    return fit if getattr(fit, "series_keys", None) is not None else None


def moved_on(estimator: Any, X: Any, y: Floats) -> Any:
    """A copy that has taken in these rows, if it is a series model, alone or wrapped; or else None."""
    if series_model_of(wrappers.core(estimator)) is None:
        return None
    moved = copy.deepcopy(estimator)
    inner, X, inverse = wrappers.unwrap(moved, X)
    for transformer in inverse.transformers:
        y = np.ravel(transformer.transform(y[:, None]))
    inner.update(X, np.clip(y, *checks.bounds(inner.y_bounds)))  # the calibration warns of any that lie beyond
    return moved


def are_repeats(estimator: Any, X: Any) -> Array:
    """Whether a series model has taken in each row already."""
    inner, X, _ = wrappers.unwrap(estimator, X)
    with gathered():
        return np.asarray(inner._fitted.are_repeats(inner._encode(X)))


def _range_ends(horizons: Array, labels: Array) -> Array:
    """Of as many ranges as leave every label enough back-tests in each. The last has no end."""
    labels = np.unique(labels, return_inverse=True)[1]
    for count in range(_MOST_RANGES, 1, -1):
        ends = np.unique(np.quantile(horizons, np.arange(1, count + 1) / count, method="higher"))[:-1]
        sizes = np.zeros((labels.max() + 1, len(ends) + 1), int)
        np.add.at(sizes, (labels, ends.searchsorted(horizons)), 1)
        if sizes.min() >= _LEAST_BACKTESTS:
            return ends
    return horizons[:0]


def back_test_source(estimator: Any, fit: Model, rows: Rows, judging: Array) -> tuple[Source, tuple[int, ...]] | None:
    """Return the back-tests of the `judging` rows, in a group for each label and range of horizons; and where those
    ranges end, except the last. The estimator was fitted on the counted rows. None if it tested none of these."""
    sources = fit.schema.sources  # a zero that was put in goes with the row before it
    given = rows.counted if sources is None else rows.counted[sources]
    held_out = fit.held_out(np.flatnonzero(np.isin(given[recorded(fit.record).held_out.rows], judging)))
    held_out = held_out.take(np.flatnonzero(~np.isnan(held_out.forecasts.mean())))
    if not len(held_out):
        return None
    tested = given[held_out.rows]
    labels = np.zeros(len(tested), np.intp) if rows.groups is None else rows.groups.codes[tested]
    ends = _range_ends(held_out.steps_ahead, labels)
    groups = labels * (len(ends) + 1) + ends.searchsorted(held_out.steps_ahead)
    scale = float(np.ptp(fit.target_range)) or 1.0
    return Source(estimator, scale, held_out.forecasts, held_out.y, groups), tuple(ends.tolist())


def note_if_drifting(estimator: Any, rows: Rows, times: Floats, kept: Array, held: Array) -> None:
    """For a model that was fitted on the kept rows, and knows nothing of the time."""
    with gathered():
        medians = band_of(wrappers.unwrap(estimator, take_rows(rows.X, held)), np.array([0.5]))[:, 0]
    errors = rows.y[held] - medians
    drifts = False
    if np.ptp(errors) and np.ptp(times[held]):
        correlation, chance = map(float, spearmanr(times[held], errors))
        drifts = bool(abs(correlation) > _DRIFT and chance < _DRIFT_CHANCE)
    is_outside = (rows.y[held] < rows.y[kept].min()) | (rows.y[held] > rows.y[kept].max())
    if drifts or (is_outside.mean() > _OUTSIDE and abs(np.sign(errors).mean()) > 0.5):
        note(
            "drifting errors",
            "The estimator's errors drift with time_column, so it does not follow the target, and later rows will be "
            "missed far more often than these were. Leave the estimator out, or give an AutoForestRegressor itself.",
        )
