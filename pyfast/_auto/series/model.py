"""A fitted series model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._base.cached import cached_property
from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._base.stored import require
from ..._encoding.form import Form
from ..._encoding.schema import UNKNOWN, Encoded, Positions
from ..._forecasts.batches import Interleaved
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.maps import AtLeast
from ..._forecasts.wrappers import Inverse
from ..._input.frames import Input
from ..._trees.partition import Partition
from ..adjust.adjustment import Context, adjusted
from ..adjust.support import Support
from ..adjust.unfamiliar import Unfamiliar
from ..model import Model
from ..tabular.model import TabularModel
from ..totals.scores import WHOLE, Blocks, Draws
from ..totals.series import TimeCopula
from ..totals.together import Together
from . import update
from .future import is_uneven, times_after
from .global_model import GlobalModel
from .past import Past, Requests
from .past_errors import PastErrors
from .state import State
from .summary import MEMBERS, Line, describe, seasonal_naive_crps
from .table import Horizon

IN_THE_PAST, LATER, OF_NEW_SERIES = range(3)

_MOST_NEXT_ROWS = 10**8  # some gigabytes
_NEW_SERIES = (
    "Some rows are of series that have no history. They are forecast as the other series were, so one of another size "
    "will be missed. Give their first outcomes to update."
)


def _never_falling(forecasts: Distributions, past: Past, requests: Requests) -> Distributions:
    """Return them with each running total held at or above its value at the origin."""
    is_total = past.are_totals[requests.series]
    return (
        AtLeast(forecasts, np.where(is_total, past.values[requests.origins], -np.inf)) if is_total.any() else forecasts
    )


@dataclass(frozen=True, eq=False)
class SeriesModel(Model):
    """The `global_model` forecasts the rows after the end of a known series, from its `state`. The `fallback` forecasts
    the others. `fitted_categories` is each column's number of categories before any update."""

    global_model: GlobalModel
    state: State
    fallback: TabularModel
    copula: TimeCopula
    by_horizon: tuple[Line, ...]
    fitted_categories: Array
    form: Form
    episode: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.global_model) is GlobalModel and type(self.state) is State, "an unknown series model")
        require(type(self.fallback) is TabularModel and self.fallback.schema is self.schema, "an unknown fallback")
        require(self.fitted_categories.shape == self.schema.n_categories.shape, "categories of other columns")
        require(len(self.form.types) in (0, self.schema.n_columns), "types of other columns")

    @property
    def expects_later(self) -> bool:
        return True

    @property
    def series_keys(self) -> tuple[int, ...]:
        return self.state.series.features

    @property
    def key_columns(self) -> list[int]:
        return [int(self.schema.column_of[k]) for k in (*self.series_keys, self.global_model.time_feature)]

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return self.fallback.partitions

    @cached_property
    def _for_new_series(self) -> TabularModel:
        """What the past kept within need not hold the future."""
        return self.fallback.within(self.adjustment(Support))

    def _times(self, rows: Encoded) -> Floats:
        times = rows.x[:, self.global_model.time_feature]
        if np.isnan(times).any():
            title = self.schema.title(self.global_model.time_feature)
            raise ValueError(f"time_column, {title}, is missing in some rows")
        return times

    def features_of(self, encoded: Encoded) -> Encoded:
        """No model knows the categories that came with an update."""
        rows = self.features.of(encoded)
        if len(grown := np.flatnonzero(self.schema.n_categories > self.fitted_categories)):
            rows = Encoded(rows.x.copy(), rows.complete)
            rows.x[:, grown] = np.where(rows.x[:, grown] >= self.fitted_categories[grown], UNKNOWN, rows.x[:, grown])
        return rows

    def ask(self, encoded: Encoded) -> tuple[Array, Requests]:
        """Each row's kind; and its request, which has a meaning only for a LATER one. Rows that came with an update
        are LATER too, and are forecast from what came before them."""
        times = self._times(encoded)
        steps = self.global_model.clock.steps_of(times)
        series = self.state.series.of(encoded.x)
        requests = self.state.past.ask(series, steps)
        kinds = np.where(series < 0, OF_NEW_SERIES, np.where(times > self.state.last_times[series], LATER, IN_THE_PAST))
        is_after_fit = steps > 0  # steps are counted from the last time in training
        if len(since := np.flatnonzero((kinds == IN_THE_PAST) & is_after_fit)):
            _, origins, horizons = self.state.past.ask_from_before(series[since], steps[since])
            requests.origins[since] = origins
            requests.horizons[since] = horizons
            kinds[since[origins >= 0]] = LATER
        return kinds, requests

    def are_later(self, encoded: Encoded) -> Array:
        return np.asarray(self.ask(encoded)[0] == LATER)

    def horizons(self, encoded: Encoded) -> Array:
        """In steps. A new series is as far as can be."""
        kinds, requests = self.ask(encoded)
        return np.choose(kinds, [0, requests.horizons, np.iinfo(np.int64).max])

    def distributions(self, encoded: Encoded) -> Distributions:
        rows = self.features_of(encoded)
        kinds, requests = self.ask(encoded)

        def in_the_past(some: Index) -> Distributions:
            return self.fallback.forecast(rows.take(some))

        def later(some: Index) -> Distributions:
            own = rows.take(some)
            weights = self.fallback.adjustment(Unfamiliar).fallback_weights(own)
            support = self.adjustment(Support)
            asked = requests.take(some)
            forecasts, scales, base = self.global_model.forecast(self.state, asked, own, weights, support)
            forecasts = adjusted(forecasts, self.adjustments, Context(scales, strata=base.strata(asked.horizons)))
            return _never_falling(forecasts, self.state.past, asked)

        def of_new_series(some: Index) -> Distributions:
            """A number that names a series is made a missing value, or the series would be taken for its neighbour."""
            x = rows.x[some].copy()
            if len(x):
                note("new series", _NEW_SERIES)
            x[:, [feature for feature in self.state.series.features if not self.schema.n_categories[feature]]] = np.nan
            return self._for_new_series.forecast(Encoded(x))

        return Interleaved.of(kinds, [in_the_past, later, of_new_series])

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        """Nothing says how series with no history differ, so their rows all move together."""
        encoded = together.encoded
        kinds, requests = self.ask(encoded)
        # A row that came with an update has an origin of its own, and so no error that lasts to another row.
        kinds[(kinds == LATER) & (self._times(encoded) <= self.state.last_times[requests.series])] = IN_THE_PAST
        past = np.flatnonzero(kinds == IN_THE_PAST)
        yield from self.fallback.copula.scores(self.features_of(encoded), past, together, draws)
        if len(later := np.flatnonzero(kinds == LATER)):
            horizons = np.maximum(requests.horizons[later], 1)
            state, steps = self.state, self.state.past.steps_of(requests)
            followed = state.residuals if len(self.global_model.members) > 1 else state.past
            errors = PastErrors(followed, self.global_model.clock, steps[later].max() - followed.steps.max())
            for rows, simple in self.copula.scores(later, requests.series[later], horizons, draws):
                yield rows, errors.scores(rows, requests.series[rows], steps[rows], simple, draws)
        for rows in draws.blocks(np.flatnonzero(kinds == OF_NEW_SERIES)):
            yield rows, draws.of(WHOLE, np.ones(len(rows), int))

    def are_repeats(self, encoded: Encoded) -> Array:
        return update.are_repeats(self.state, self.state.series.of(encoded.x), self._times(encoded))

    def updated(self, table: Input, positions: Positions, y: Floats, bounds: tuple[float, float]) -> "SeriesModel":
        """After these observations. `bounds` are the user's own."""
        keys = self.state.series.features
        schema = update.with_new_categories(self.schema, (*keys, *self.state.attributes), table, positions)
        columns: dict[str, Any] = {"schema": schema, "features": replace(self.features, schema=schema)}
        fit = replace(self, **columns, fallback=replace(self.fallback, **columns))
        encoded, tally = schema.encode(table, positions)
        self._times(encoded)
        for feature, known in zip(keys, self.state.series.values, strict=True):
            if np.isnan(encoded.x[:, feature]).any() and not np.isnan(known).any():
                raise ValueError(f"{schema.title(feature)} names the series, but is missing or unknown in some rows")
        schema.report([tally], expects_later=True)
        if self.state.absent_is_zero:
            x, y = update.with_zeros(self.state, self.global_model, schema, encoded.x, y)
            encoded = Encoded(x)
        state = update.updated(self.state, self.global_model, schema, encoded.x, fit.features_of(encoded), y)
        support = self.adjustment(Support)
        loosened = update.loosened(support, y, bounds)
        adjustments = tuple(loosened if each is support else each for each in self.adjustments)
        return replace(fit, state=state, adjustments=adjustments)

    def next_rows(self, steps: int | None, seconds: float | None, include_ended: bool) -> Any:
        """Return each series' keys, attributes and next times, in the user's kind of table."""
        time, clock = self.global_model.time_feature, self.global_model.clock
        count = Horizon(steps, seconds).in_steps(clock, self.schema, time) or int(self.global_model.knots[-1])
        state, panel = self.state, self.state.recent.panel
        if count * len(state.series) > _MOST_NEXT_ROWS:
            raise ValueError(f"horizon gives {count * len(state.series):,} rows; the limit is {_MOST_NEXT_ROWS:,}")
        if is_uneven(clock, panel):
            note(
                "uneven times",
                f"{self.schema.title(time)} has uneven steps, but the next rows are {clock.step_in_words()} apart.",
            )
        is_given = (panel.steps[panel.ends - 1] + count >= panel.steps.max()) | include_ended
        if not is_given.all():
            note(
                "ended series",
                f"{(~is_given).sum():,} of the {len(is_given):,} series ended so long ago that their next rows would "
                "all be in the past, and are left out. include_ended=True keeps them.",
            )
        cells = [*zip(state.series.features, state.series.cells().T, strict=True)]
        cells += [(k, own) for k, own in zip(state.kept, state.last_rows.T, strict=True) if k in state.attributes]
        columns = {k: own[is_given].repeat(count) for k, own in cells if k < self.schema.n_columns}
        columns[time] = times_after(clock, panel, np.arange(1, count + 1))[is_given].ravel()
        return self.form.table(self.schema, columns, time)

    def naive_losses(self, encoded: Encoded, y: Floats, inverse: Inverse, constant: Floats) -> tuple[str, Floats]:
        kinds, requests = self.ask(encoded)
        later = np.flatnonzero(kinds == LATER)
        panel = self.state.recent.panel
        past = panel.past(inverse(panel.y))
        naive = seasonal_naive_crps(past, self.global_model.clock, requests.take(later), y[later])
        if not naive.sum() < constant[later].sum():  # on mere noise it is worse, and would flatter the model
            return super().naive_losses(encoded, y, inverse, constant)
        losses = constant.copy()
        losses[later] = naive
        return "seasonal naive", losses

    @property
    def member_weights(self) -> dict[str, float]:
        return dict(zip(MEMBERS, [*self.global_model.weights.mean(axis=0).tolist(), 0.0], strict=False))

    def paragraphs(self) -> list[str]:
        notes = self.adjustment_notes()
        if len(self.episode):
            first, last = (self.schema.shown(self.global_model.time_feature, each) for each in self.episode)
            notes.append(
                f"The rows from {first} to {last} stand far out from the same time of other years, and are left out."
            )
        if count := np.count_nonzero(self.state.past.are_totals):
            notes.append(f"{count:,} of the series seem to be running totals, and are not forecast to fall.")
        return describe(self.global_model, self.by_horizon, self.state.series, self.schema, notes)
