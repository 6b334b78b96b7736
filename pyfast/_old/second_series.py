"""How format version 2 forecast later rows. It is only loaded, and forecasts exactly as it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._auto.adjust.adjustment import Context, adjusted
from .._auto.learners.centre import Centre, exponential
from .._auto.learners.forest import Forest
from .._auto.model import Model
from .._auto.scoring.weights import weighted_sum
from .._auto.tabular.model import TabularModel
from .._auto.totals.scores import Blocks, Draws
from .._auto.totals.together import Together
from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._base.text import text_table
from .._encoding.schema import Encoded
from .._forecasts.batches import Interleaved
from .._forecasts.distributions import Distributions, Index
from .._forecasts.maps import Affine
from .._input.calendar import DAY
from .._input.columns import NUMBER
from .._trees.partition import Partition


def _keys(x: Floats, features: Sequence[int], sizes: Sequence[float]) -> Floats:
    """One number for each combination of categories. A missing value is a category, and an unknown category gives
    NaN."""
    keys = np.zeros(len(x))
    for feature, size in zip(features, sizes, strict=True):
        codes = x[:, feature]
        keys = keys * (size + 1) + np.where(np.isnan(codes), size, np.where(codes < 0, np.nan, codes))
    return keys


@dataclass(frozen=True, eq=False)
class SecondSeries(Stored):
    """The categories that tell series apart, and their combinations in training. With none, all rows are one series."""

    features: tuple[int, ...]
    sizes: tuple[float, ...]
    keys: Floats

    def of(self, x: Floats) -> Array:
        """Each row's series. One past the last stands for any new one."""
        keys = _keys(x, self.features, self.sizes)
        place = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[place] == keys, place, len(self.keys))


class Term(NamedTuple):
    """One of a series' states, and its course over the horizon: it is "fading" or "arriving" over `time`, or it is a
    "slope" that runs on for about that long."""

    state: int
    course: str
    time: float

    def shape(self, horizons: Floats, step: float) -> Floats:
        if self.course == "fading":
            return np.exp(-horizons / self.time)
        return np.asarray(-np.expm1(-horizons / self.time) * (self.time / step if self.course == "slope" else 1))


@dataclass(frozen=True, eq=False)
class Restart(Stored):
    """What is added to a centre: for each term, a value for each series times a shape over the horizon."""

    terms: tuple[tuple[int, str, float], ...]
    values: Floats
    step: float

    def __post_init__(self) -> None:
        require(self.values.ndim == 2 and len(self.values) == len(self.terms), "values of other terms")

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"terms": tuple(map(tuple, self.terms))}

    def at(self, series: Array, horizons: Floats) -> Floats:
        parts = (
            values[series] * Term(*term).shape(horizons, self.step)
            for term, values in zip(self.terms, self.values, strict=True)
        )
        return sum(parts, np.zeros(len(series)))


@dataclass(frozen=True, eq=False)
class RestartedCentre(Stored):
    """A centre started from each series' latest level. It works on the logarithm of the target if `is_log`."""

    centre: Centre
    restart: Restart
    is_log: bool

    def predict(self, encoded: Encoded, series: Array, horizons: Floats) -> Floats:
        values = self.centre.predict(encoded) + self.restart.at(series, horizons)
        return exponential(values) if self.is_log else values


@dataclass(frozen=True, eq=False)
class Widening(Stored):
    """The scale of an error: sqrt(a + b·u) at u times the longest horizon tested, times a power of the centre.
    Past that horizon nothing was tested, so it grows at least as a random walk with as much noise does."""

    coefficients: Floats
    longest: float
    power: float
    floor: float

    def at(self, horizons: Floats, centres: Floats) -> Floats:
        u = np.minimum(horizons / self.longest, 1e6)
        variance = np.maximum(
            np.polyval(self.coefficients[::-1], u), np.where(u > 1, self.coefficients.sum() * (1 + u) / 2, 0)
        )
        return np.asarray(np.sqrt(variance) * np.maximum(centres, self.floor) ** self.power)


@dataclass(frozen=True, eq=False)
class SecondSeriesModel(Model):
    """Restarted centres, plus a scale times a forest of the back-tests' scaled errors, which sees the centre. The
    `tabular` model forecasts the rows up to the `end` of training. The last two fields are tables of the summary."""

    tabular: TabularModel
    time_feature: int
    end: float
    series: SecondSeries
    last_times: Floats
    centres: tuple[RestartedCentre, ...]
    weights: Floats
    limits: tuple[float, float]
    widening: Widening
    errors: Forest
    by_centre: tuple[tuple[str, float, float], ...]
    by_horizon: tuple[tuple[float, int, float, float], ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.errors) is Forest and len(self.centres) == len(self.weights), "an unknown series model")

    @property
    def expects_later(self) -> bool:
        return True

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return self.tabular.partitions

    def _centre(self, rows: Encoded) -> tuple[Floats, Floats]:
        """Return the stacked centre, and the horizon since each row's series was last seen."""
        series = self.series.of(rows.x)
        horizons = np.maximum(rows.x[:, self.time_feature] - self.last_times[series], 0)
        parts = [np.clip(each.predict(rows, series, horizons), *self.limits) for each in self.centres]
        return weighted_sum(parts, self.weights), horizons

    def _later(self, rows: Encoded) -> Distributions:
        centre, horizons = self._centre(rows)
        errors = self.errors.forecast(rows.with_columns([centre]))
        forecasts = Affine(errors, self.widening.at(horizons, centre), centre)

        def fallback(some: Index) -> Distributions:
            """The plain forest, moved by as much as the centre moves after training ends."""
            own = rows.take(some)
            at_end = Encoded(own.x.copy(), own.complete)
            at_end.x[:, self.time_feature] = self.end
            moves = centre[some] - self._centre(at_end)[0]
            return Affine(self.tabular.forest.forecast(own), np.ones(len(own.x)), moves)

        context = Context(None, lambda: self.tabular.forest.forecast(rows), rows, fallback)
        return adjusted(forecasts, self.adjustments, context)

    def distributions(self, encoded: Encoded) -> Distributions:
        rows = self.features.of(encoded)
        times = rows.x[:, self.time_feature]
        if np.isnan(times).any():
            raise ValueError(f"time_column, {self.schema.title(self.time_feature)}, is missing in some rows")
        makers = [lambda some: self.tabular.forecast(rows.take(some)), lambda some: self._later(rows.take(some))]
        return Interleaved.of(times > self.end, makers)

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        return self.tabular.joint_scores(together, draws)

    def refuse_update(self, method: str) -> NoReturn:
        raise ValueError(f"this model is from an earlier release, and lacks what {method} needs; fit it again")

    @property
    def member_weights(self) -> dict[str, float]:
        return self.tabular.member_weights

    def paragraphs(self) -> list[str]:
        is_time = self.schema.kinds[self.time_feature] != NUMBER
        rows = [(f"{end / DAY:.4g} days" if is_time else f"{end:.4g}", *rest) for end, *rest in self.by_horizon]
        keys = " and ".join(repr(self.schema.name(feature)) for feature in self.series.features)
        words = (
            f"Later rows start from the latest level of each series of {keys}" if keys else "All rows are one series"
        )
        words += ". The centres and the spread were chosen on these back-tests, so expect somewhat less coverage."
        return [
            *self.tabular.paragraphs(),
            text_table(("centre for later rows", "back-test absolute error", "weight"), self.by_centre),
            text_table(("horizon up to", "back-test rows", "loss", "coverage of 90%"), rows),
            fill(words, 80),
        ]
