"""The covariate model: one regression for all series, of the target in each series' own scale on the other columns.

    z = g(x) + ℓ,

where z is y less its series' median over that series' spread, or the same of asinh(y/c), which is a logarithm that
allows for zeros. The level ℓ is the series' recent mean residual. The additive regression g of `trends.py` is
fitted on both scales, and the other four on the better one. The six forecasts are averaged in the target's own terms,
by their errors in four rolling windows. It uses no lags: the base forecasts of its residuals supply the dynamics, as in
regression with time-series errors, and its forecast is an input of the autoregression.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import asinh, hypot, sinh
from statistics import fmean
from typing import NamedTuple

from ...algebra import Vector, columns_of, dot
from ...forest import within_fences
from ...grid import limits
from ..problem.forests import winsorised_unless_explained
from ..problem.problem import Row
from ..problem.task import Task
from .panel import Panel
from .trends import Fold, Model, forward_folds, kinds_of_model, problem_of
from .weights import shrunk_weights

STARTS = (0.45, 0.6, 0.75, 0.88)  # of the distinct times: where the rows of each back-test's model end
LENGTH = 0.3  # of them, that then judge it
RECENT = 0.02  # of the history: the age at which a row counts half in its series' level
LEAST_WEIGHT = 0.03  # a part with less is not worth its time in every forecast
OVERRUN = 10  # times the scaled targets' range: no effect goes further beyond it


def windows_of(panel: Panel) -> list[Fold]:
    return forward_folds([each.step for each in panel], STARTS, LENGTH)


def quantile(values: Vector, level: float) -> float:
    return float(sorted(values)[round(level * (len(values) - 1))])


class SeriesScale(NamedTuple):
    """Effects are added to y/size, or to asinh(y/asinh_scale), which is a logarithm that allows for zeros and negative
    values."""

    size: float
    asinh_scale: float
    median: float

    @classmethod
    def of(cls, y: Vector, usual: float) -> "SeriesScale":
        """The logarithm reaches down to a tenth of the series' greater values, or to below all of a positive series'.
        One that is mostly zero takes the `usual` value of the panel."""
        median = quantile(y, 0.5)
        greater = quantile([*map(abs, y)], 0.9) or usual
        asinh_scale = min(min(y) / 4, greater / 10) if min(y) > 0 else greater / 10
        return cls(quantile([abs(value - median) for value in y], 0.9) or greater, asinh_scale, median)

    def scaled(self, y: float, is_log: bool) -> float:
        """Measured from the median."""
        if is_log:
            return asinh(y / self.asinh_scale) - asinh(self.median / self.asinh_scale)
        return y / self.size - self.median / self.size

    def unscaled(self, z: float, is_log: bool) -> float:
        return (
            self.asinh_scale * sinh(z + asinh(self.median / self.asinh_scale))
            if is_log
            else self.median + self.size * z
        )


class Part(NamedTuple):
    """A model, and the level that each series adds to it."""

    model: Model
    is_log: bool
    levels: Sequence[float]


class CovariateModel:
    """A weighted sum of several kinds of model. It has one version for each back-test's window, and a last one of all
    the rows. The windows' errors weigh the kinds. It has no `weights` if no additive model could be fitted."""

    def __init__(self, task: Task, panel: Panel, time: int) -> None:
        self.panel = panel
        y = [each.y for each in panel]
        usual = fmean(map(abs, y)) or 1
        self.scales = [
            SeriesScale.of([each.y for each in panel if each.series == series], usual)
            for series in range(panel[-1].series + 1)
        ]
        # No logarithm suits a target that is negative half as often as positive.
        logs = [False] if 2 * sum(value < 0 for value in y) > sum(value > 0 for value in y) else [False, True]
        self.scaled = {is_log: [self.scales[each.series].scaled(each.y, is_log) for each in panel] for is_log in logs}
        everything = within_fences([value for own in self.scaled.values() for value in own])
        self.limits = limits(everything, OVERRUN)

        self.folds = [*windows_of(panel), Fold(list(range(len(panel))), [])]
        self.weights: list[float] = []
        by_scale = {is_log: self._fit(task, time, self.scaled[is_log]) for is_log in logs}
        kinds = [self._versions(models, is_log) for is_log in logs for models in islice(by_scale[is_log], 1)]
        if not kinds:
            return

        # The nearest horizon counts four times as much as the farthest.
        judged, row_weights = [], []
        for version, (kept, held) in enumerate(self.folds[:-1]):
            last = max(panel[row].step for row in kept)
            longest = max(panel[row].step for row in held) - last
            judged += [(version, panel[row]) for row in held]
            row_weights += [panel[row].w / (1 + 3 * (panel[row].step - last) / longest) for row in held]

        def errors_of(kind: Sequence[Part]) -> list[float]:
            forecasts = [(each, self.forecast(kind[version], each.series, each.features)) for version, each in judged]
            return [(each.y - forecast) / self.scales[each.series].size for each, forecast in forecasts]

        better = min(kinds, key=lambda kind: dot(row_weights, [*map(abs, errors_of(kind))]))[0].is_log
        kinds += [self._versions(models, better) for models in by_scale[better]]
        self.versions = columns_of(kinds)
        errors = columns_of([*map(errors_of, kinds)])
        self.weights = shrunk_weights(errors, row_weights, task.chooser, "covariates", least=LEAST_WEIGHT)

    def _fit(self, task: Task, time: int, y: Vector) -> Iterator[list[Model]]:
        X = [each.features for each in self.panel]
        w = [each.w for each in self.panel]
        problem, places = problem_of(task, X, y, w, task.table.categorical, range(len(y)))
        folds = [Fold(*(sorted(places[row] for row in part) for part in fold)) for fold in self.folds]
        return kinds_of_model(problem.learning(winsorised_unless_explained(problem)), folds, time)

    def _versions(self, models: Sequence[Model], is_log: bool) -> list[Part]:
        return [self._started(model, is_log, fold.kept) for model, fold in zip(models, self.folds, strict=True)]

    def _started(self, unlimited: Model, is_log: bool, known: Sequence[int]) -> Part:
        """Each series starts from its mean residual in the known rows, weighted to its latest."""
        panel = self.panel

        def model(row: Row) -> float:
            return max(self.limits[0], min(unlimited(row), self.limits[1]))

        residuals = within_fences([self.scaled[is_log][row] - model(panel[row].features) for row in known])
        half_life = RECENT * (max(each.time for each in panel) - min(each.time for each in panel))
        levels = []
        for series in range(len(self.scales)):
            own = [
                (panel[row], value) for row, value in zip(known, residuals, strict=True) if panel[row].series == series
            ]
            weights = [each.w * 0.5 ** ((own[-1][0].time - each.time) / half_life) for each, _ in own]
            levels.append(fmean([value for _, value in own], weights) if own else 0)
        return Part(model, is_log, levels)

    def forecast(self, part: Part, series: int, row: Row) -> float:
        return self.scales[series].unscaled(part.model(row) + part.levels[series], part.is_log)

    def covariate_forecast(self, version: int, series: int, row: Row) -> tuple[float, float]:
        """What the columns forecast, and the length in which the residual is measured. That grows with the forecast,
        as far as the parts are on the logarithm."""
        offset = dot(self.weights, [self.forecast(part, series, row) for part in self.versions[version]])
        power = dot(self.weights, [part.is_log for part in self.versions[version]])
        return offset, hypot(offset / self.scales[series].asinh_scale, 1) ** power

    def version_at(self, origin: int) -> int:
        """The latest window that has seen nothing after this step, or else the first."""
        return sum(max(self.panel[row].step for row in kept) <= origin for kept, _ in self.folds[1:-1])
