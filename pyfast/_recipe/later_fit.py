"""A fitted automatic forest that forecasts later rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .._base.findings import note
from .._base.native import Array, Floats
from .._base.stored import require
from .._data.schema import Encoded
from .._forecasts.batches import Gridded, Interleaved
from .._forecasts.distributions import Distributions, Index
from .auto_fit import AutoFit
from .blend.blend import Blend
from .later.outlook import Outlook
from .later.state import State
from .later.summary import describe

_NEW_SERIES = (
    "Some rows are of series that have no history. They are forecast as the other series were, so one of another size "
    "will be missed."
)


@dataclass(frozen=True, eq=False)
class LaterFit(AutoFit):
    """`outlook` forecasts the rows after the end of a known series. `blend` forecasts the others, and has seen only the
    `sampled` ones of the `n_rows` training rows."""

    outlook: Outlook
    state: State
    n_rows: int
    sampled: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.outlook) is Outlook and type(self.state) is State, "an unknown outlook")
        require(len(self.sampled) == len(self.targets.rows), "a sample of other rows")

    @property
    def expects_later(self) -> bool:
        return True

    @cached_property
    def _for_new_series(self) -> Blend:
        """What the past kept within need not hold the future."""
        return replace(self.blend, support=self.outlook.support)

    def _times(self, rows: Encoded) -> Floats:
        times = rows.x[:, self.outlook.time_feature]
        if np.isnan(times).any():
            raise ValueError(f"time_column, {self.schema.title(self.outlook.time_feature)}, is missing in some rows")
        return times

    def horizons(self, encoded: Encoded) -> Array:
        """In steps. A new series is as far as can be."""
        series = self.state.series.of(encoded.x)
        questions = self.state.past.ask(series, self.outlook.clock.steps_of(self._times(encoded)))
        return np.where(series < 0, np.iinfo(np.int64).max, questions.horizons)

    def distributions(self, encoded: Encoded) -> Distributions:
        rows = self.features.of(encoded)
        times = self._times(rows)
        series = self.state.series.of(rows.x)

        def within_the_past(some: Index) -> Distributions:
            return self.blend.forecast(rows.take(some))

        def later(some: Index) -> Distributions:
            own = rows.take(some)
            questions = self.state.past.ask(series[some], self.outlook.clock.steps_of(times[some]))
            return self.outlook.forecast(self.state, questions, own, self.blend.doubt.lean(own))

        def of_new_series(some: Index) -> Distributions:
            """A number that names a series is made a gap, or the series would be taken for its neighbour."""
            x = rows.x[some].copy()
            if len(x):
                note("new series", _NEW_SERIES)
            x[:, [feature for feature in self.state.series.features if not self.schema.n_labels[feature]]] = np.nan
            return self._for_new_series.forecast(Encoded(x))

        kinds = np.where(series < 0, 2, times > self.state.last_times[series])
        return Interleaved.of(kinds, [within_the_past, later, of_new_series])

    def out_of_bag(self) -> Distributions:
        rows = self.outlook.backtests.rows
        latest = np.full(self.n_rows, -1)
        np.maximum.at(latest, rows, np.arange(len(rows)))

        def untested(some: Index) -> Distributions:
            return Gridded(np.full((len(latest[some]), 1), np.nan))

        return Interleaved.of(latest >= 0, [untested, lambda some: self.outlook.out_of_bag(latest[some])])

    def row_weights(self, encoded: Encoded) -> csr_array:
        found = super().row_weights(encoded)
        return csr_array((found.data, self.sampled[found.indices], found.indptr), shape=(len(encoded.x), self.n_rows))

    def sections(self) -> list[str]:
        return super().sections() + describe(self.outlook, self.state.series, self.schema)
