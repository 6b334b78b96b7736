"""A calibrated model: an estimator, the sources of its scores, its groups, and what it has learned from updates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from .._base.cached import cached_property
from .._base.findings import gathered, note, warn
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .._base.text import some_of
from .._encoding.data_checks import LATER
from .._forecasts import wrappers
from .._forecasts.distributions import Index, row_blocks
from .._forecasts.forecast import Forecast
from .._forecasts.maps import Confined
from .._forecasts.mixture import Mixture
from .._input.categories import Codes, shown
from .._input.frames import ReadOnce, n_rows, take_rows, without_column
from .._input.groups import read_groups
from .._trees.grid import blurred
from .recalibrated import Positions, Recalibrated
from .scores import METHODS, Score
from .sorted_scores import SortedScores, rounded_up
from .sources import Source, band_of, forecast_of, is_ours
from .thresholds import across_folds, allowance
from .tracking import Moves, Tracker

_ENDS = {"lower": [(0, -1)], "upper": [(1, 1)], "both": [(0, -1), (1, 1)]}  # the column, and which way is outward
_ATOMS_AT_ONCE = 2**22  # which bounds the memory of a batch
_CELLS_AT_ONCE = 2**18  # rows times folds


@dataclass(frozen=True, eq=False)
class UnitColumn(Stored):
    """Where the unit column is. It is `hidden` from an estimator that does not know it for what it is."""

    name: Any
    position: int
    width: int
    hidden: bool

    def dropped(self, X: Any) -> Any:
        return without_column(X, self.name, self.position, self.width)


def for_estimator(X: Any, unit: UnitColumn | None) -> Any:
    return unit.dropped(X) if unit is not None and unit.hidden else X


def for_grouper(estimator: Any, X: Any, unit: UnitColumn | None) -> Any:
    """From X as the estimator takes it."""
    X = wrappers.unwrap(estimator, X).X
    return X if unit is None or unit.hidden else unit.dropped(X)


@dataclass(frozen=True, eq=False)
class Digest(Stored):
    """Where the calibration outcomes fell in their forecasts, the state before any update, and about their range."""

    positions: Positions
    start: Tracker
    ends: Floats

    def __post_init__(self) -> None:
        require(type(self.positions) is Positions and type(self.start) is Tracker, "an unknown digest")
        self._derive(ends=frozen(self.ends, np.float64, (2,)))


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """There is one source, whose model is `estimator`; or one for each fold, and `estimator` has seen every row.

    `labels` is None without groups. `grouper` is the tree whose leaves are the labels, if they were learned.
    `trained_on` are the training targets of another library's model that was fitted here, which does not keep them.
    If it was calibrated by horizon, `horizons` are where the ranges end, and each label has a group for each range.
    If the sources are only sorted scores, `digest` has what else was learned from their rows.
    """

    estimator: Any
    method: str
    y_bounds: tuple[float, float]
    sources: tuple[Source | SortedScores, ...]
    labels: tuple[Any, ...] | None
    grouper: Any
    unit: UnitColumn | None = None
    expects_later: bool = False
    tracker: Moves | None = None
    by_text: bool = False
    trained_on: Floats | None = None
    horizons: tuple[int, ...] | None = None
    digest: Digest | None = None

    def __post_init__(self) -> None:
        require(self.method in METHODS, "an unknown method")
        kind = Source if self.digest is None else SortedScores
        require(self.sources and all(type(source) is kind for source in self.sources), "no scores")
        require(all(source.groups.max() < self.n_groups for source in self.sources), "a row lies outside the groups")

    @property
    def n_groups(self) -> int:
        return (1 if self.labels is None else len(self.labels)) * self._n_ranges

    @property
    def _n_ranges(self) -> int:
        return 1 + len(self.horizons or ())

    def _ranges_of(self, X: Any) -> Array | int:
        """Each row's range of horizons."""
        if not self.horizons:
            return 0
        with gathered():  # the forecast itself says whatever is unfamiliar
            ahead: Array = self.estimator._fitted.horizons(self.estimator._encode(X))
        return np.array(self.horizons).searchsorted(ahead)

    @property
    def target_range(self) -> Floats:
        """The least and the greatest outcome that calibrated."""
        return (
            self._outcomes[[self._outcomes.argmin(), self._outcomes.argmax()]]
            if self.digest is None
            else self.digest.ends
        )

    @property
    def _rows(self) -> list[Source]:
        return [source for source in self.sources if isinstance(source, Source)]

    @property
    def _outcomes(self) -> Floats:
        return np.concatenate([source.y for source in self._rows])

    def digested(self, level: float) -> "Calibration":
        """Return the calibration without its rows' outcomes and forecasts. `level` is the usual one."""
        positions = self._positions
        offsets = np.sign(positions.offsets) * rounded_up(np.abs(positions.offsets))
        ends = blurred(np.sort(self._outcomes), np.array([0, len(self._outcomes) - 1]))
        digest = Digest(replace(positions, offsets=offsets), self._fresh_tracker(level), ends)
        return replace(
            self, sources=tuple(SortedScores.of(each, self.method, level) for each in self._rows), digest=digest
        )

    def score(self, source: Source | SortedScores, level: float, side: str = "both") -> Score:
        return source.score(self.method, level, side)

    def call(self, function: Callable[..., Any], X: Any, *arguments: Any) -> Any:
        """function(estimator, X as it takes it, ...). Later rows are no surprise if they were declared."""
        with gathered() as found:
            result = function(self.estimator, for_estimator(X, self.unit), *arguments)
        for topic, message in found.items():
            if not (topic.startswith(LATER) and self.expects_later):
                note(topic, message)
        return result

    def _groups_of(self, X: Any, level: float, groups: Any) -> Array:
        """Each row's group; one past the last for a new one. Warns of any that cannot have a finite interval."""
        if groups is None and self.labels is not None and self.grouper is None:
            raise ValueError("this call needs groups: the model was calibrated with them")
        if groups is not None and (self.labels is None or self.grouper is not None):
            raise ValueError("this call takes no groups: the model was calibrated without")
        n = n_rows(X)
        if self.grouper is not None:
            groups = self.grouper.apply(for_grouper(self.estimator, X, self.unit))
        labels, codes = ([None], np.zeros(n, np.intp)) if groups is None else read_groups(groups, n, self.by_text)
        known = Codes(self.labels or (None,))
        firsts = np.array([known.get(label, self.n_groups) for label in labels], np.intp) * self._n_ranges
        places = np.minimum(firsts[codes] + self._ranges_of(X), self.n_groups)
        totals = np.rint(sum(one.totals(self.n_groups + 1) for one in self.sources))
        if n and (short := np.unique(codes[allowance(totals[places], level) < 0])).size:
            names = some_of([shown(labels[k]) for k in short], 10)
            cause = (
                f"there are only {totals[0]:,.0f}"
                if self.labels is None
                else f"these groups are unseen or have fewer: {names}"
            )
            what = "rows" if self.sources[0].masses is None else "units"
            needed = f"{np.ceil(level / (1 - level) - 1e-9):,.0f} calibration {what}"
            warn(f"Intervals are infinite: confidence_level {level} needs {needed}, and {cause}")
        return np.asarray(places)

    def _by_one_model(self, X: Any, groups: Array, level: float, side: str) -> Floats:
        [source] = self.sources
        score = self.score(source, level, side)
        model = wrappers.unwrap(source.estimator, X)
        thresholds = source.ranked(score, self.n_groups).thresholds(level)[groups]
        if self.horizons is not None:  # back-tests overlap, and are too few in effect to justify a narrower interval
            thresholds = np.maximum(thresholds, score.neutral)
        if self.method != "distributional":
            return score.band_intervals(band_of(model, score.band_levels()), thresholds)

        def block(fit: Any, encoded: Any, rows: Index) -> Floats:
            forecast = model.inverse.of_forecast(Forecast(fit.distributions(encoded)))
            return score.tail_intervals(forecast._distributions, thresholds[rows])

        return np.asarray(model.estimator._in_blocks(model.X, block, 2))

    def _by_folds(self, X: Any, groups: Array, level: float, side: str) -> Floats:
        """CV+ for a few rows."""
        scores = [self.score(source, level, side) for source in self.sources]
        ranked = [source.ranked(score, self.n_groups) for source, score in zip(self.sources, scores, strict=True)]
        if is_ours(self.estimator) and wrappers.core(self.estimator) is self.estimator:  # no step comes before it
            X = ReadOnce(X)
        models = [wrappers.unwrap(source.estimator, X) for source in self.sources]

        def select(intervals: list[Callable[[Floats], Floats]], rows: slice) -> Floats:
            out = np.tile([-np.inf, np.inf], (len(groups[rows]), 1))
            for column, sign in _ENDS[side]:
                ends = [partial(_outward, interval, column, sign) for interval in intervals]
                out[:, column] = sign * across_folds(ranked, ends, groups[rows], level)
            return out

        if self.method != "distributional":
            bands = [band_of(model, score.band_levels()) for model, score in zip(models, scores, strict=True)]
            return select(
                [partial(score.band_intervals, band) for score, band in zip(scores, bands, strict=True)], slice(None)
            )
        forecasts = [forecast_of(model)._distributions for model in models]
        if all(isinstance(own, Mixture) and own.leaves.shape[1] == 1 for own in forecasts):
            # One leaf is in order already. Any other forecast is asked so often that it is worth listing its atoms.
            return select(
                [partial(score.tail_intervals, own) for score, own in zip(scores, forecasts, strict=True)], slice(None)
            )
        out = np.empty((len(groups), 2))
        for rows in row_blocks(np.sum([forecast.sizes() for forecast in forecasts], axis=0), _ATOMS_AT_ONCE):
            pairs = zip(scores, forecasts, strict=True)
            out[rows] = select([partial(score.tail_intervals, own.take(rows).atoms()) for score, own in pairs], rows)
        return out

    def _static_intervals(self, _: Any, X: Any, level: float, groups: Any, side: str) -> tuple[Floats, Array]:
        places = self._groups_of(X, level, groups)
        return self._in_groups(_, X, level, places, side), places

    def _in_groups(self, _: Any, X: Any, level: float, places: Array, side: str) -> Floats:
        if len(self.sources) == 1:
            return self._by_one_model(X, places, level, side)
        out = np.empty((len(places), 2))
        step = max(256, _CELLS_AT_ONCE // len(self.sources))
        for start in range(0, len(places), step):
            rows = np.arange(start, min(start + step, len(places)))
            out[rows] = self._by_folds(take_rows(X, rows), places[rows], level, side)
        return out

    def static_intervals(self, X: Any, level: float, groups: Any, side: str = "both") -> tuple[Floats, Array]:
        """The intervals before any update, and each row's group."""
        return cast(tuple[Floats, Array], self.call(self._static_intervals, X, level, groups, side))

    def intervals(self, X: Any, level: float, groups: Any, side: str) -> Floats:
        intervals, places = self.static_intervals(X, level, groups, side)

        def intervals_at(other: float) -> Floats:
            if (level, side) == (other, "both"):
                return intervals
            return cast(Floats, self.call(self._in_groups, X, other, places, "both"))

        if self.tracker is not None:
            intervals = self.tracker.moved(intervals, intervals_at, self._tracked(places))
        crossed = intervals[:, 0] > intervals[:, 1]
        intervals[crossed] = intervals[crossed].mean(axis=1, keepdims=True)
        return np.asarray(np.clip(intervals, *self.y_bounds))

    def _tracked(self, places: Array) -> Array:
        """Updates are judged one step ahead, so every range of horizons moves as its label's first does."""
        return np.asarray(places - places % self._n_ranges)

    def _fresh_tracker(self, level: float) -> Tracker:
        if self.digest is not None:
            return self.digest.start
        own = np.vstack([source.own_intervals(self.score(source, level), self.n_groups) for source in self._rows])
        places = np.concatenate([source.groups for source in self.sources])
        return Tracker.start(level, own, self._outcomes, places, self.n_groups, self.sources[0].scale)

    def updated(self, intervals: Floats, places: Array, y: Floats, level: float, drifts: bool) -> "Calibration":
        """After the outcomes of some rows, given what `static_intervals` says of them."""
        fresh = partial(self._fresh_tracker, level)
        tracker = fresh() if self.tracker is None else self.tracker.continued(fresh)
        return replace(self, tracker=replace(tracker, level=level).after(intervals, y, self._tracked(places), drifts))

    def of_estimator(self, estimator: Any) -> "Calibration":
        """The same, for its one model in a later state."""
        return replace(self, estimator=estimator, sources=tuple(one.of_estimator(estimator) for one in self.sources))

    @cached_property
    def _positions(self) -> Positions:
        return Positions.of(self._rows) if self.digest is None else self.digest.positions

    def calibrated(self, X: Any) -> Forecast:
        base: Forecast = self.call(lambda estimator, rows: forecast_of(wrappers.unwrap(estimator, rows)), X)
        return base._changed(Confined(Recalibrated(base._distributions, self._positions), *self.y_bounds))._of_table(X)


def _outward(interval: Callable[[Floats], Floats], column: int, sign: int, thresholds: Floats) -> Floats:
    """One end of an interval, signed so that it rises with the threshold."""
    return sign * interval(thresholds)[:, column]
