"""What a fit of events warns of."""

import numpy as np

from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._forecasts.coverage import upper_confidence_bound
from ..problem.task import Task

_FEW_EVENTS = 10  # rows with one: the rate is then known to a third at best
_RULING_SHARE = 0.25  # of the total, in one row among many
_MANY_EVENTS = 100  # among so many, only an outlier or a tail with no mean gives one row that share
_FAR_OFF = 0.25  # of the total of a third of the rows
_CLEARLY = 3  # standard errors, since four gaps are looked at


def note_what_the_total_rests_on(sample: Task, means: Floats, places: Array) -> None:
    """`means` are the rows' held-out ones, and `places` where they are in the user's table."""
    n_events = int(np.count_nonzero(sample.y))
    if n_events < _FEW_EVENTS:
        note(
            "few events",
            f"y is above zero in only {n_events} row{'s' * (n_events != 1)}, so the frequency and the severity are "
            "hardly known, and forecasts may be far too narrow.",
        )
    residuals = sample.w * (sample.y - means) / (sample.w @ sample.y)
    row = int(residuals.argmax())
    if n_events >= _MANY_EVENTS and residuals[row] > _RULING_SHARE:
        note(
            "one event rules",
            f"y is {sample.y[row]:g} at position {places[row]}, which nothing explains, and which is "
            f"{residuals[row]:.0%} of the total. Every mean rises to balance it. Correct it if it is wrong, or cap it.",
        )


def note_disproportion(sample: Task, means: Floats, title: str) -> None:
    """Of the thirds of the rows with the shortest and the longest exposures, by their held-out `means`."""
    short, long = np.quantile(sample.exposure, [1 / 3, 2 / 3])
    for name, is_in in ("shortest", sample.exposure <= short), ("longest", sample.exposure >= long):
        y, forecast, w = sample.y[is_in], means[is_in], sample.w[is_in]
        gaps = np.sign(w @ (y - forecast)) * (y - forecast)
        # Rare events may all be still to come, which their standard error would not show.
        has_events = np.count_nonzero(y) >= _FEW_EVENTS
        allowed = _FAR_OFF * np.average(y, weights=w) if has_events else np.inf
        if upper_confidence_bound(gaps, w, sample.units[is_in], -_CLEARLY) > allowed:
            note(
                "disproportion",
                f"y does not seem proportional to exposure_column, {title}: the forecasts of the {name} third "
                f"add up to {w @ forecast / (w @ y):.0%} of their outcomes. y must be a total, and not a rate. If it "
                "is, add a copy of that column as a feature.",
            )
