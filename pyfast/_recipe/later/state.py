"""Where each series stands. It is kept apart from what was learned, which new observations need not change."""

from dataclasses import dataclass

import numpy as np

from ..._base.native import Floats
from ..._base.stored import Stored, require
from ..._data.schema import Encoded
from .effects import Effects, SeriesScales
from .panel import Panel
from .past import Past
from .series import Series


@dataclass(frozen=True, eq=False)
class State(Stored):
    """Each series' last time and its values. If the columns have effects, also its scales and what remains of those
    values without them."""

    series: Series
    last_times: Floats
    past: Past
    scales: SeriesScales | None = None
    remainders: Past | None = None

    def __post_init__(self) -> None:
        require(len(self.series) == len(self.last_times) == len(self.past.ends), "the state of other series")

    @classmethod
    def of(cls, series: Series, panel: Panel, window: int, effects: Effects | None, rows: Encoded | None) -> "State":
        """`rows` are the panel's features, which only effects need."""
        last_times = panel.times[panel.ends - 1]
        past = panel.past(panel.y).latest(window)
        if effects is None or rows is None:
            return cls(series, last_times, past)
        predicted = effects.predict_each(rows)
        scales = effects.started(panel, predicted, np.arange(len(panel)))
        remainders = effects.adjustment(predicted, scales, panel.series).remainders(panel.y)
        return cls(series, last_times, past, scales, panel.past(remainders).latest(window))
