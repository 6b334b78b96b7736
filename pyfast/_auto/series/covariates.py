"""The covariate model: a regression of the target, in each series' own scale, on the other columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._data.holdout import Fold, RandomRows, forward_folds
from ..._data.table import Table, Targets
from ..._encoding.schema import Encoded
from ..._trees.outliers import within_fences
from ..learners.centre import Centre
from ..problem.outliers import winsorised_unless_explained
from ..problem.problem import Problem
from ..problem.target import Target
from ..problem.task import Task
from ..scoring.weights import weighted_sum
from .backtests import Backtests
from .panel import Panel
from .table import History
from .trends import covariate_paths
from .weights import shrunk_weights

STARTS = (0.45, 0.6, 0.75, 0.88)  # of the distinct times: where the rows of each back-test's model end
LENGTH = 0.3  # of them, that then judge it

_RECENT = 0.02  # of the history: the age at which a row counts half in its series' level
_LARGEST_ASINH_SCALE = 0.1  # of a series' greater values: below this, a series that touches zero is not on a logarithm
_NEAR_PREFERENCE = 3  # the nearest horizon counts this much more than the farthest
_LEAST_WEIGHT = 0.03  # a part with less is not worth its time in every forecast
_OVERRUN = 10  # times the scaled targets' range: no effect goes further beyond it
_LARGEST_LOG = 300  # whose exponential can still be multiplied


@dataclass(frozen=True, eq=False)
class SeriesScales(Stored):
    """For each series. Effects are added to y/size, or to asinh(y/asinh_scale), which is a logarithm that allows for
    zeros and negative values. Each part of the covariate model starts from its own row of `levels`."""

    sizes: Floats
    asinh_scale: Floats
    levels: Floats

    def __post_init__(self) -> None:
        require(self.sizes.shape == self.asinh_scale.shape == self.levels.shape[1:], "scales of other series")

    @classmethod
    def of(cls, panel: Panel) -> "SeriesScales":
        distances = np.abs(panel.y - panel.quantiles(panel.y, 0.5)[panel.series])
        greater = panel.quantiles(np.abs(panel.y), 0.9)
        greater = np.where(greater > 0, greater, np.abs(panel.y).mean() or 1)
        sizes = panel.quantiles(distances, 0.9)
        least = panel.quantiles(panel.y, 0)
        asinh_scale = np.minimum(np.where(least > 0, least / 4, np.inf), _LARGEST_ASINH_SCALE * greater)
        return cls(np.where(sizes > 0, sizes, greater), asinh_scale, np.empty((0, len(sizes))))

    def scaled(self, y: Floats, series: Array, is_log: bool) -> Floats:
        return np.asarray(np.arcsinh(y / self.asinh_scale[series]) if is_log else y / self.sizes[series])

    def unscaled(self, z: Floats, series: Array, is_log: bool) -> Floats:
        if is_log:
            return np.asarray(self.asinh_scale[series] * np.sinh(np.clip(z, -_LARGEST_LOG, _LARGEST_LOG)))
        return np.asarray(self.sizes[series] * z)


class _Scaled(NamedTuple):
    """A panel's targets in one of the two scales, less the median of their series; and those medians."""

    values: Floats
    medians: Floats

    @classmethod
    def of(cls, panel: Panel, scales: SeriesScales, is_log: bool) -> "_Scaled":
        z = scales.scaled(panel.y, panel.series, is_log)
        medians = panel.quantiles(z, 0.5)
        return cls(z - medians[panel.series], medians)

    def levels(self, panel: Panel, predicted: Floats, known: Array) -> Floats:
        """Each series' median, plus its mean residual in the known rows, weighted to the latest."""
        series = panel.series[known]
        times = panel.times[known]
        last_times = np.full(len(self.medians), -np.inf)
        np.maximum.at(last_times, series, times)
        ages = (last_times[series] - times) / (_RECENT * np.ptp(panel.times))
        weights = panel.w[known] * 0.5**ages
        sums = np.bincount(series, weights * within_fences((self.values - predicted)[known]), len(self.medians))
        totals = np.bincount(series, weights, len(self.medians))
        return np.asarray(self.medians + sums / np.where(totals > 0, totals, 1))


class CovariateForecast(NamedTuple):
    """For some rows: what the columns forecast, and the length in which the residual is measured."""

    offsets: Floats
    lengths: Floats

    def residuals(self, y: Floats) -> Floats:
        return np.asarray((y - self.offsets) / self.lengths)

    def take(self, index: Array) -> "CovariateForecast":
        return CovariateForecast(self.offsets[index], self.lengths[index])


@dataclass(frozen=True, eq=False)
class CovariatePart(Stored):
    centre: Centre
    is_log: bool
    weight: float


@dataclass(frozen=True, eq=False)
class CovariateModel(Stored):
    """A weighted sum of parts, each of which is held within `limits`."""

    parts: tuple[CovariatePart, ...]
    limits: tuple[float, float]

    def __post_init__(self) -> None:
        require(self.parts and all(type(part) is CovariatePart for part in self.parts), "an unknown covariate model")

    def predict_each(self, encoded: Encoded) -> list[Floats]:
        return [np.clip(part.centre.predict(encoded), *self.limits) for part in self.parts]

    def forecast(self, predicted: Sequence[Floats], scales: SeriesScales, series: Array) -> CovariateForecast:
        """A residual grows with the forecast, as far as the parts are on the logarithm."""
        each = zip(self.parts, predicted, scales.levels, strict=True)
        forecasts = [scales.unscaled(own + levels[series], series, part.is_log) for part, own, levels in each]
        offsets = weighted_sum(forecasts, np.array([part.weight for part in self.parts]))
        power = sum(part.weight for part in self.parts if part.is_log)
        return CovariateForecast(offsets, np.hypot(offsets / scales.asinh_scale[series], 1) ** power)

    def started(self, panel: Panel, predicted: Sequence[Floats], known: Array) -> SeriesScales:
        """The panel's scales, with each series at its level in the known rows."""
        scales = SeriesScales.of(panel)
        scaled = {is_log: _Scaled.of(panel, scales, is_log) for is_log in {part.is_log for part in self.parts}}
        levels = [
            scaled[part.is_log].levels(panel, own, known) for part, own in zip(self.parts, predicted, strict=True)
        ]
        return replace(scales, levels=np.array(levels))


class Window(NamedTuple):
    """A back-test's model has seen the rows up to this step. It adjusts every row of the panel."""

    last_step: int
    explained: CovariateForecast


def by_window(
    windows: Sequence[Window], backtests: Backtests, read: Callable[[Backtests, CovariateForecast], Sequence[Floats]]
) -> list[Floats]:
    """Return what is read of each back-test from the latest window that has seen nothing after its origin, or else from
    the first."""
    window_of = np.array([window.last_step for window in windows[1:]]).searchsorted(backtests.origins, "right")
    found = [read(backtests.take(np.flatnonzero(window_of == k)), own) for k, (_, own) in enumerate(windows)]
    order = np.argsort(np.argsort(window_of, kind="stable"))
    return [np.concatenate(parts)[order] for parts in zip(*found, strict=True)]


def windows_of(panel: Panel) -> list[Fold]:
    return forward_folds(panel.steps.astype(np.float64), STARTS, LENGTH)


class _Tried(NamedTuple):
    """One kind of model: the last one, and every window's predictions of the panel's rows. `variances` are what each
    feature adds to the last, over the target's."""

    centre: Centre
    is_log: bool
    predicted: list[Floats]
    variances: Floats


def _try_models(
    task: Task, history: History, encoded: Encoded, y: Floats, folds: Sequence[Fold], is_log: bool
) -> Iterator[_Tried]:
    """Yield the additive model first. The others cost more, and are fitted only if they are asked for."""
    panel = history.part
    true = Targets.of(y, panel.w)
    table = Table.of(encoded, task.features.n_categories, true.rows).presorted(task.workers)
    signs = np.zeros(len(table.x), np.intc)
    problem = Problem(table, Target(true, true.y), RandomRows(len(y)), signs, task.seed, task.workers)
    problem = problem.blind_to(np.array(history.hidden, np.intp))
    problem = problem.learning(winsorised_unless_explained(problem))
    ranks = np.argsort(true.rows)
    variance = float(problem.target.y.var()) or 1
    windows = [Fold(np.sort(ranks[kept]), np.sort(ranks[held])) for kept, held in folds]
    for path in covariate_paths(problem, windows, history.time_feature):
        yield _Tried(path.centres[-1], is_log, [own[ranks] for own in path.predicted], path.variances / variance)


def fit_covariate_model(
    task: Task, history: History, encoded: Encoded
) -> tuple[CovariateModel, list[Window], Floats] | None:
    """Return the model, its windows, and the share of the variance that each feature explains; or None, if
    no additive model can be fitted.

    An additive model is fitted on each scale, and the better one is boosted: to each window's rows, and last to all.
    The windows' errors weigh them.
    """
    panel = history.part
    scales = SeriesScales.of(panel)
    folds = windows_of(panel)
    everything = Fold(np.arange(len(panel)), np.arange(0))
    scaled = {is_log: _Scaled.of(panel, scales, is_log) for is_log in (False, True)}
    if (panel.y < 0).mean() > 0.5 * (panel.y > 0).mean():  # no logarithm suits a target that is so often negative
        del scaled[True]
    every_value = np.concatenate([own.values for own in scaled.values()])
    limits = Target.winsorised(Targets.of(every_value, None)).limits(_OVERRUN)
    row_weights = []
    for kept, held in folds:
        horizons = panel.steps[held] - panel.steps[kept].max()
        row_weights.append(panel.w[held] / (1 + _NEAR_PREFERENCE * horizons / horizons.max()))
    w = np.concatenate(row_weights)

    def errors_of(one: _Tried) -> Floats:
        errors = []
        for predicted, (kept, held) in zip(np.clip(one.predicted, *limits), folds, strict=False):
            series = panel.series[held]
            levels = scaled[one.is_log].levels(panel, predicted, kept)
            forecasts = scales.unscaled(predicted[held] + levels[series], series, one.is_log)
            errors.append((panel.y[held] - forecasts) / scales.sizes[series])
        return np.concatenate(errors)

    by_scale = {
        is_log: _try_models(task, history, encoded, own.values, [*folds, everything], is_log)
        for is_log, own in scaled.items()
    }
    tried = [one for models in by_scale.values() for one in islice(models, 1)]
    if not tried:
        return None
    tried += by_scale[min(tried, key=lambda one: w @ np.abs(errors_of(one))).is_log]
    weights = shrunk_weights(np.column_stack([*map(errors_of, tried)]), w, least=_LEAST_WEIGHT)

    used = [(one, weight) for one, weight in zip(tried, weights.tolist(), strict=True) if weight]
    parts = tuple(CovariatePart(one.centre, one.is_log, weight) for one, weight in used)
    covariate_model = CovariateModel(parts, limits)
    windows = []
    for number, (kept, _) in enumerate(folds):
        by_part = [np.clip(one.predicted[number], *limits) for one, _ in used]
        explained = covariate_model.forecast(by_part, covariate_model.started(panel, by_part, kept), panel.series)
        windows.append(Window(int(panel.steps[kept].max()), explained))
    variances = weighted_sum((one.variances for one in tried), weights)
    return covariate_model, windows, variances / max(variances.sum(), 1)
