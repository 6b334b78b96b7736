"""The times of steps that have no row yet. Each is a whole number of steps from a time that was seen."""

import numpy as np

from ..._base.native import Array, Floats
from ..._input.calendar import DAY, DAY_STEP, MONTH_STEP, from_local_seconds, local_seconds
from .clock import BUSINESS, EVES, PLAIN, WALL, Clock
from .panel import Panel

_LEAST_DATES = 12  # with no weekend among them, before monthly dates are taken to avoid it: by chance, 2%
_DAYS_ROLLED = 4  # over a weekend and its holidays
_OFF_GRID = 0.01  # of a step: more than rounding
_FEW_UNEVEN = 0.1  # of the gaps, as changes of the clocks and odd stamps give


def _later_months(dates: Array, panel: Panel, months: Array) -> Array:
    """Each series keeps its usual day of the month, or the month's end. Dates that avoid the weekend go on doing so."""
    own_months = dates.astype("M8[M]")
    days = (dates - own_months).astype(np.int64)
    days_left = (own_months + MONTH_STEP - dates - DAY_STEP).astype(np.int64)
    distinct = np.unique(dates)
    avoids_weekends = len(distinct) >= _LEAST_DATES and np.is_busday(distinct).all()
    is_at_end = panel.quantiles(days_left, 0.75) == 0
    is_at_end |= avoids_weekends & (panel.quantiles(days_left, 1) <= _DAYS_ROLLED)
    day = panel.quantiles(days, 0.25 if avoids_weekends else 0.6)  # rolling moves a day on, and February moves it back

    later = own_months[panel.ends - 1, None] + months * MONTH_STEP
    last_days = (later + MONTH_STEP).astype("M8[D]") - DAY_STEP
    found = np.minimum(later.astype("M8[D]") + day[:, None] * DAY_STEP, last_days)
    found = np.where(is_at_end[:, None], last_days, found)
    return np.asarray(np.busday_offset(found, 0, "modifiedfollowing") if avoids_weekends else found)


def _n_uneven(times: Floats, panel: Panel, step: float) -> int:
    gaps = np.diff(times)[np.diff(panel.series) == 0] / step
    return int((np.abs(gaps - np.rint(gaps)) > _OFF_GRID).sum())


def is_uneven(clock: Clock, panel: Panel) -> bool:
    """Return whether the gaps are often no whole steps, as those of twice-monthly dates or of events are."""
    return _n_uneven(clock.in_steps(panel.times), panel, 1) > _FEW_UNEVEN * (len(panel) - len(panel.ends))


def _usual_ends(times: Floats, panel: Panel, step: float) -> Floats:
    """Return each series' last time, moved to where two of its last three agree that it belongs. So one row that a
    holiday moved does not move the future."""
    lasts = panel.ends - 1
    three = times[np.maximum(lasts[:, None] - np.arange(3), np.append(0, panel.ends[:-1])[:, None])]
    _, second, third = (three + step * np.rint((three[:, :1] - three) / step)).T
    is_moved = (second == third) & (np.diff(three) != 0).all(axis=1) & (np.abs(second - three[:, 0]) > _OFF_GRID * step)
    return np.asarray(np.where(is_moved, second, three[:, 0]))


def times_after(clock: Clock, panel: Panel, steps: Array) -> Floats:
    """Return a row for each series: the times so many steps after its last. Steps of a day or more keep their time on
    the local clock. Shorter ones keep their length, unless they kept to the clock when it last changed."""
    ahead = clock.step * steps
    times = panel.times
    local = times if clock.kind == PLAIN else local_seconds(times, clock.zone)
    is_short = clock.kind == WALL and clock.step < DAY
    if clock.kind == PLAIN or (is_short and _n_uneven(times, panel, clock.step) <= _n_uneven(local, panel, clock.step)):
        return np.asarray(_usual_ends(times, panel, clock.step)[:, None] + ahead)
    last = _usual_ends(local, panel, clock.step if clock.kind == WALL else DAY)[:, None]
    if clock.kind == WALL:
        later: Array = last + ahead
    else:
        whole = np.rint(ahead).astype(np.int64)
        known = (local // DAY).astype(np.int64).astype("M8[D]")
        if clock.kind == BUSINESS:
            dates = np.busday_offset(known[panel.ends - 1, None], whole, "backward")
        else:
            if clock.kind == EVES:  # the zone that they were meant in is unknown, so they go on as month starts in this
                known = (known + DAY_STEP).astype("M8[M]").astype("M8[D]")
            dates = _later_months(known, panel, whole)
        later = dates.astype(np.int64) * DAY + (0 if clock.kind == EVES else last % DAY)
    return from_local_seconds(later.ravel().astype(np.float64), clock.zone).reshape(later.shape)
