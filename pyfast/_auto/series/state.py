"""Where each series stands. It is kept apart from what was learned, which new observations do not change."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..._base.stored import Stored, frozen, require
from ..._encoding.schema import Encoded
from .covariates import CovariateModel, SeriesScales
from .keys import Series
from .panel import Panel, in_order_of_steps
from .past import Past, pair_keys
from .table import History


def _unless_in_order(order: Array) -> Array | slice:
    """An index that spares the copy if the rows are in order already, as they nearly always are."""
    return order if (order[1:] < order[:-1]).any() else slice(None)


@dataclass(frozen=True, eq=False)
class Recent(Stored):
    """Rows in the order of their series and times. What the covariate model has `explained` of `y`, and
    the `residuals` that it leaves, are empty if there is none. `covariates` has a column for each that is lagged."""

    series: Array
    times: Floats
    steps: Array
    y: Floats
    w: Floats
    explained: Floats
    residuals: Floats
    covariates: Floats

    def __post_init__(self) -> None:
        shape = self.series.shape
        require(self.times.shape == self.w.shape == shape and self.residuals.shape in (shape, (0,)), "other rows")
        require(self.explained.shape == self.residuals.shape, "other rows")
        require(self.covariates.ndim == 2 and len(self.covariates) == len(self.series), "other rows")
        self._derive(
            steps=frozen(self.steps, np.int64, shape),
            y=frozen(self.y, np.float64, shape),
            residuals=frozen(self.residuals, np.float64),
        )

    def __len__(self) -> int:
        return len(self.series)

    @property
    def keys(self) -> Array:
        return pair_keys(self.series, self.times)

    def take(self, index: Array | slice) -> "Recent":
        return Recent(*(column[index] if len(column) else column for column in self._fields().values()))

    def inserted(self, others: "Recent") -> "Recent":
        places = self.keys.searchsorted(others.keys)
        pairs = zip(self._fields().values(), others._fields().values(), strict=True)
        return Recent(*(np.insert(own, places, more, axis=0) if len(more) else own for own, more in pairs))

    @cached_property
    def panel(self) -> Panel:
        """Its `rows` are places here."""
        order = in_order_of_steps(self.series, self.times, self.steps)
        index = _unless_in_order(order)
        return Panel(order, *(column[index] for column in (self.series, self.times, self.steps, self.y, self.w)))

    def latest(self, window: int) -> "Recent":
        """Without what no forecast from a series' end would read."""
        is_read = self.panel.are_read(window)
        return self if is_read.all() else self.take(np.sort(self.panel.rows[is_read]))

    def averaged(self) -> "Recent":
        """Return them with each step's mean of a covariate in place of its rows' own, which may be people's."""
        if not self.covariates.size or len((panel := self.panel).observation_starts) == len(panel):
            return self
        means = np.column_stack([past.values for past in panel.pasts(self.covariates[panel.rows])])
        by_row = means.repeat(np.diff(panel.observation_starts, append=len(panel)), axis=0)
        return replace(self, covariates=by_row[np.argsort(panel.rows)])


@dataclass(frozen=True, eq=False)
class State(Stored):
    """The series and their `recent` rows. Training had a `span` of steps. `may_share_times` says whether it had several
    rows of a series at one time. Only a series that `was_fitted` has real `scales`, for the covariate model.

    `last_rows` has each series' `attributes`; or all its latest features, if an absent step is a zero that needs them.
    """

    series: Series
    recent: Recent
    span: int
    may_share_times: bool
    was_fitted: Array
    scales: SeriesScales | None
    attributes: tuple[int, ...]
    last_rows: Floats
    absent_is_zero: bool

    def __post_init__(self) -> None:
        numbers = self.recent.series
        require(numbers[0] == 0 and np.isin(np.diff(numbers), (0, 1)).all(), "series out of order")
        require(len(self.series) == numbers[-1] + 1 == len(self.was_fitted), "the state of other series")
        require(self.last_rows.shape == (len(self.series), len(self.kept)), "attributes of other series")

    @classmethod
    def of(
        cls,
        history: History,
        x: Floats,
        covariate_model: CovariateModel | None,
        rows: Encoded | None,
        lagged: tuple[int, ...],
    ) -> "State":
        """`x` is the training table. `rows` are the panel's features, which only a covariate model needs."""
        panel = history.panel
        scales = None
        offsets = residuals = np.empty(0)
        if covariate_model is not None and rows is not None:
            predicted = covariate_model.predict_each(rows)
            scales = covariate_model.started(panel, predicted, np.arange(len(panel)))
            explained = covariate_model.forecast(predicted, scales, panel.series)
            offsets, residuals = explained.offsets, explained.residuals(panel.y)
        covariates = np.empty((len(panel), 0)) if rows is None else rows.x[:, lagged]
        every_row = Recent(panel.series, panel.times, panel.steps, panel.y, panel.w, offsets, residuals, covariates)
        keys = every_row.keys
        order = _unless_in_order(np.argsort(keys, kind="stable"))
        may_share_times = bool((np.diff(keys[order]) == 0).any())
        recent = every_row.take(order).averaged().latest(history.clock.window)
        last_rows = x[panel.rows[panel.ends - 1]][:, slice(None) if history.absent_is_zero else history.attributes]
        kept = history.attributes, last_rows, history.absent_is_zero
        return cls(
            history.series,
            recent,
            int(np.ptp(panel.steps)),
            may_share_times,
            np.ones(len(history.series), bool),
            scales,
            *kept,
        )

    @property
    def kept(self) -> list[int]:
        """The features of the `last_rows`."""
        return [*(range(self.last_rows.shape[1]) if self.absent_is_zero else self.attributes)]

    @cached_property
    def last_times(self) -> Floats:
        return np.asarray(self.recent.times[self.recent.panel.ends - 1])

    @cached_property
    def past(self) -> Past:
        return self.recent.panel.past(self.recent.panel.y)

    @cached_property
    def residuals(self) -> Past:
        return self.recent.panel.past(self.recent.residuals[self.recent.panel.rows])

    @cached_property
    def explained(self) -> Past:
        return self.recent.panel.past(self.recent.explained[self.recent.panel.rows])

    @cached_property
    def covariates(self) -> tuple[Past, ...]:
        return self.recent.panel.pasts(self.recent.covariates[self.recent.panel.rows])
