"""An episode that has ended, such as a lockdown, that nothing should be learned from. `pyref/auto/series/episode.py` is
the specification."""

import numpy as np

from ..._base.native import Array, Floats
from .clock import Clock
from .panel import Panel
from .past import Past

ORDINARY = 2  # usual changes over a year: a step that stands out less is no part of an episode
FAR = 6  # the same, that an episode's steps must stand out by on average
LEAST_SHARE = 0.2  # of a year, and at least 3 steps. The base forecasts pass over anything shorter by themselves
ALONE = 4  # times the score of any other stretch. Episodes that recur belong in the forecast

_MOST_SERIES = 200
_MOST_YEARS = 50  # that are searched
_RARE = 0.05  # of the other rows, that a covariate's value must lie among to explain an episode


def _medians(values: Floats, axis: int) -> Floats:
    is_empty = np.isnan(values).all(axis, keepdims=True)
    return np.asarray(np.nanmedian(np.where(is_empty, 0, values), axis) + np.where(is_empty, np.nan, 0).squeeze(axis))


def _in_usual_changes(values: Floats, year: int) -> Floats:
    """Return each series' logarithms, over their median change in a year."""
    sizes = _medians(np.abs(values), 1)[:, None]
    values = np.arcsinh(values / np.where(sizes > 0, sizes / 10, np.nan))
    usual = _medians(np.abs(values - _shifted(values, year)), 1)[:, None]
    return np.asarray(values / np.where(usual > 0, usual, np.nan))


def _shifted(values: Floats, lag: int) -> Floats:
    """Return each step's value so many steps earlier, or NaN."""
    padded = np.pad(values, [(0, 0), (abs(lag), abs(lag))], constant_values=np.nan)
    return padded[:, abs(lag) - lag :][:, : values.shape[1]]


def _of_most(values: Floats) -> Floats:
    """Return each step's median over the series, or NaN unless half have a value."""
    return np.where(np.isnan(values).mean(axis=0) <= 0.5, _medians(values, 0), np.nan)


def standing_out(z: Floats, year: int) -> Floats:
    """Return how far each step lies outside the range of the same step some years before and after; or in the last
    year, of the two years before."""

    def outside(lag: int, other_lag: int) -> Floats:
        one, other = _shifted(z, lag * year), _shifted(z, other_lag * year)
        return np.asarray(np.abs(z - np.clip(z, np.minimum(one, other), np.maximum(one, other))))

    found = np.fmax(outside(1, -1), outside(2, -2))
    found[:, -year:] = outside(1, 2)[:, -year:]
    return _of_most(found)


def best_stretch(scores: Floats) -> tuple[int, int, float]:
    """Return the start, the stop and the sum of the stretch with the largest sum."""
    sums = np.append(0, scores.cumsum())
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = stop - int(sums[stop::-1].argmin())
    return start, stop, float(sums[stop] - sums[start])


def find_episode(past: Past, clock: Clock) -> tuple[int, int] | None:
    """Return its first and last step."""
    year = clock.year
    if year < 2 or np.ptp(past.steps) < 2 * year + 3:
        return None
    series = np.arange(len(past.ends))[:: len(past.ends) // _MOST_SERIES + 1]
    values, steps = past.by_step(series, min(_MOST_YEARS * year, max(3 * year, 10**7 // len(series))))
    z = _in_usual_changes(values, year)
    scores = np.nan_to_num(standing_out(z, year)) - ORDINARY
    start, stop, score = best_stretch(scores)
    length = stop - start
    others = max(best_stretch(scores[:start])[2], best_stretch(scores[stop:])[2])
    if (
        length < max(3, LEAST_SHARE * year)
        or score < max((FAR - ORDINARY) * length, ALONE * others)
        or stop + 3 > len(steps)
    ):
        return None
    changes = z - _shifted(z, year)
    onset = _of_most(np.abs(changes - _shifted(changes, 3)))[start + 1]
    remains = _of_most(np.abs(z - _shifted(z, year * -(-(length + 3) // year))))[stop : stop + 3].mean()
    depth = score / length + ORDINARY
    return (int(steps[start]), int(steps[stop - 1])) if onset >= depth / 3 >= remains else None


def is_explained(x: Floats, is_category: Array, is_within: Array) -> bool:
    """Return whether any of these columns has, in most of an episode's rows, values that are rare in the others."""
    for column, has_codes in zip(x.T, is_category, strict=True):
        own, others = column[is_within], np.sort(column[~is_within])
        below, through = (others.searchsorted(own, side) / len(others) for side in ("left", "right"))
        if np.mean((through - below if has_codes else np.minimum(through, 1 - below)) < _RARE) > 0.5:
            return True
    return False


def without_episode(panel: Panel, clock: Clock, x: Floats, is_category: Array) -> tuple[Panel, Floats]:
    """Return the panel without it, and its first and last time; or as it is, and no time. `x` has the covariates of the
    panel's rows. A series that ended within the episode keeps its rows."""
    if (found := find_episode(panel.past(panel.y), clock)) is not None:
        is_within = (panel.steps >= found[0]) & (panel.steps <= found[1])
        if not is_explained(x, is_category, is_within):
            times = panel.times[is_within]
            is_left = is_within & (panel.steps[panel.ends - 1] > found[1])[panel.series]
            return panel.take(np.flatnonzero(~is_left)), np.array([times.min(), times.max()])
    return panel, np.empty(0)
