"""Steps that have no row, in a log that leaves out its zeros. `pyref/auto/series/absent.py` is the specification."""

from typing import NamedTuple

import numpy as np

from ..._base.findings import note
from ..._base.native import Array, Floats
from .clock import Clock
from .future import times_after
from .panel import Panel

MEANINGS = "auto", "zero", "unknown"
MOST_FILLED = 50_000_000  # rows
NEARLY_ALL = 0.98  # of the rows, which leaves room for a few returns
MANY_ABSENT = 0.1  # of the steps within the series
EXPECTED_SHARE = 0.25  # of the absent steps, that zeros must be expected to fill


def _in_least_amounts(y: Floats) -> Floats:
    """Return the targets over the least positive one, such as a pack's size or a price."""
    return np.asarray(np.round(y / y[y > 0].min(initial=np.inf), 6))


def hardly_zero(y: Floats) -> bool:
    """Return whether nearly all the targets are positive multiples of one amount."""
    counts = _in_least_amounts(y)
    return bool(((counts > 0) & (counts % 1 == 0)).mean() >= NEARLY_ALL)


def lacks_its_zeros(panel: Panel) -> bool:
    """Return whether such counts have many absent steps, and so many ones that zeros are expected. Poisson counts with
    n₁ ones and n₂ twos have about n₁(n₁ − 1)/(2n₂ + 2) zeros or more, which is Chao's bound."""
    past = panel.past(panel.y)
    n_steps = past.spans(past.ends - 1).sum()
    n_absent = n_steps - len(past.steps)
    ones, twos = (np.count_nonzero(_in_least_amounts(panel.y) == count) for count in (1, 2))
    are_expected = ones * (ones - 1) / (2 * twos + 2) >= EXPECTED_SHARE * n_absent
    return bool(hardly_zero(panel.y) and n_absent >= MANY_ABSENT * n_steps and are_expected)


def check_not_a_log(panel: Panel) -> None:
    """Refuse plain counts that lack their zeros. With a few zeros or returns, or in packs, they are only noted."""
    if lacks_its_zeros(panel):
        message = (
            "y is often its least amount and hardly ever 0, and many steps have no row, so this seems to be a log "
            "without its zeros. Give absent_rows='zero' if a step with no row had none, or absent_rows='unknown' if it "
            "was not observed."
        )
        if panel.y.min() == 1 and not (panel.y % 1).any():
            raise ValueError(message)
        note("absent rows", message)


class Absent(NamedTuple):
    """For each step with no row: its time, and the place of its series' latest row before it."""

    times: Floats
    sources: Array


def absent_steps(clock: Clock, series: Array, steps: Array, times: Floats) -> Absent:
    """Return those from each series' first row to the last step of all. The rows are in order. A step takes the time
    that another series has for it, or else the calendar's."""
    last = steps.max()
    following = np.where(np.diff(series, append=-1) == 0, np.roll(steps, -1), last + 1)
    counts = np.maximum(following - steps - 1, 0)
    if counts.sum(dtype=float) > MOST_FILLED:
        raise ValueError(
            f"absent_rows='zero' would add {counts.sum(dtype=float):,.0f} rows; the limit is {MOST_FILLED:,}"
        )
    sources = np.arange(len(steps)).repeat(counts)
    absent = steps[sources] + 1 + np.arange(len(sources)) - (np.cumsum(counts) - counts)[sources]

    seen, firsts = np.unique(steps, return_index=True)
    nothing = np.zeros(len(seen))
    whole_table = Panel(firsts, nothing.astype(np.intp), times[firsts], seen, nothing, nothing)
    by_step = times_after(clock, whole_table, np.arange(seen[0] - last, 1))[0]
    by_step[seen - seen[0]] = times[firsts]
    exists = (clock.steps_of(by_step) == np.arange(seen[0], last + 1))[absent - seen[0]]  # the clocks may skip an hour
    return Absent(by_step[absent[exists] - seen[0]], sources[exists])
