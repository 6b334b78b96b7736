"""The series model, for rows that are later than training: a global forecast combination.

1. The table is read as series on a grid of steps, with up to two seasons. A lockdown that has ended is left out. Any
   zeros of `absent.py` have been put in already.
2. Rolling-origin back-tests are drawn from every series. Each is a row that is forecast from an earlier origin.
3. At an origin, a series gets 21 classical base forecasts, such as Theta and seasonal naive, and two autoregressions.
4. A member is their weighted sum, plus a scale times a forest of the back-tests' scaled errors. The weights and the
   forest are shared by all series: see `global_model.py`.
5. The members' blend is held to the back-tests' coverage and balance, and to the target's support.
6. A running total is not forecast to fall.

New observations change only the series' values, from which step 3 starts. Rows in the past, and those of a series with
no history, get a small tabular model as a fallback: an additive centre, and forests of 20 trees.
"""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import inf
from statistics import median

from ...forecast import Distribution
from ...ranks import Number, exact
from ...table import Table, as_known, kept_categories
from ..adjust.support import Support, atoms
from ..learners.additive import additive
from ..problem.chooser import Chooser
from ..problem.features import Features, as_number
from ..problem.problem import Effort, Row
from ..problem.task import Task, usual_limits
from ..tabular.fit import TabularModel
from .clock import Clock
from .cycles import choose_seasons
from .episode import without_episode
from .global_model import GlobalModel, Roles
from .keys import key_of, series_columns
from .panel import Panel, Past, Record, without_strays
from .update import loosen, merged, shares_times


def usual_horizon(panel: Panel) -> int:
    """Three tenths of the typical row's series: about the longest that its back-tests can judge."""
    steps = [[each.step for each in panel if each.series == series] for series in range(panel[-1].series + 1)]
    return max(1, round(0.3 * median(own[-1] - own[0] + 1 for own in steps for _ in own)))


def support_of(panel: Panel, limits: tuple[Number, Number]) -> Support:
    """An end that many targets share is a limit only if both halves of the history reached it. A series that climbs in
    stairs repeats its latest value too."""
    y = exact([each.y for each in panel])
    middle = (min(each.time for each in panel) + max(each.time for each in panel)) / 2

    def is_limit(end: Number) -> bool:
        times = [each.time for each in panel if each.y == end]
        return end in atoms(y) and min(times) < middle < max(times)

    support = Support(y, limits)
    support.point_masses = []  # no member can guide them
    support.low, support.high = (
        end if is_limit(end) else limit for end, limit in zip((min(y), max(y)), limits, strict=True)
    )
    return support


class SeriesForest:
    """A fit with the column `time`, on a history that is long enough to back-test. The `horizon` is in steps.
    `unit` is a column that names the series, alone or with others."""

    def __init__(
        self,
        table: Table,
        seed: int,
        time: int,
        *,
        horizon: int | None = None,
        unit: int | None = None,
        limits: tuple[Number, Number] | None = None,
        effort: Effort | None = None,
        chooser: Chooser | None = None,
    ) -> None:
        counted = sorted(table.rows())
        first, last = without_strays([as_number(table.X[row][time]) for row in counted])
        table = table.take([row for row in counted if first <= as_number(table.X[row][time]) <= last])
        self.time = time
        self.features = Features(table, (), for_later_rows=True)
        self.named_by = series_columns(table, time, unit)
        self.keys = sorted({key_of(row, self.named_by) for row in table.X})
        self.bounds = limits or (-inf, inf)
        self.task = self._task_of(table, seed, limits, effort or Effort(), chooser or Chooser())

        times = [sorted(row[time] for row in table.X if self.series_of(row) == k) for k in range(len(self.keys))]
        self.clock = Clock.learn(times)
        weights = [float(w / max(table.w)) for w in table.w]
        panel = sorted(map(self._record_of, table.X, map(float, table.y), weights), key=lambda each: each[:3])
        past = Past.of(panel, [each.y for each in panel])
        series = [{each.step: each.value for each in past.of_series(k)} for k in range(len(self.keys))]
        self.clock = self.clock._replace(seasons=choose_seasons(self.clock.seasons, series))

        # A column that changes within some series is a covariate.
        others = [k for k in range(len(table.X[0])) if k not in (time, *self.named_by)]
        covariates = [k for k in others if len({(each.series, each.features[k]) for each in panel}) > len(self.keys)]
        self.panel: Panel = [*without_episode(panel, self.clock.year, covariates, table.categorical)]
        panel = [*self.panel]
        self.may_share_times = shares_times(panel)
        added = dict(enumerate((part for _, part in self.features.added), len(table.X[0])))
        cells = {k: {row[k] for row in table.X} - {None} for k in covariates}
        numbers = [
            k
            for k in covariates
            if (
                len(cells[k]) == 2
                if k in table.categorical
                else not any(isinstance(cell, datetime.datetime) for cell in cells[k])
            )
        ]
        slow = [k for k, part in added.items() if part not in ("hour", "weekday")]
        roles = Roles(time, self.named_by, numbers, slow, bool(covariates), "day of year" in added.values())
        span = max(each.step for each in panel) - min(each.step for each in panel)
        horizon = usual_horizon(panel) if horizon is None else min(horizon, span)
        self.support = support_of(panel, self.task.limits)
        self.global_model = GlobalModel(self.task, panel, self.clock, roles, horizon, self.support)

    def _task_of(
        self, table: Table, seed: int, limits: tuple[Number, Number] | None, effort: Effort, chooser: Chooser
    ) -> Task:
        """Every category that names a series is kept, even that of a single row."""
        categories = kept_categories(table)
        categories |= {column: {row[column] for row in table.X} for column in categories if column in self.named_by}
        rows = replace(table, X=[*map(self.features.of, table.X)], categorical=self.features.categorical)
        return Task(
            rows, [], range(len(table.y)), {}, seed, effort, chooser, limits or usual_limits(table.y), categories
        )

    def _record_of(self, row: Row, y: float, w: float = 1) -> Record:
        time = row[self.time]
        return Record(self.series_of(row), self.clock.step_of(time), as_number(time), y, w, self.features.of(row))

    def series_of(self, row: Row) -> int:
        """Return −1 for a new one."""
        key = key_of(row, self.named_by)
        return self.keys.index(key) if key in self.keys else -1

    @cached_property
    def fallback(self) -> TabularModel:
        return TabularModel(replace(self.task, effort=self.task.effort._replace(most_trees=20)), {"additive": additive})

    def _of_new_series(self, features: Row) -> Distribution:
        """A number that names a series is made missing, or the series would be taken for its neighbour. And the support
        is the series model's, since what the past kept within need not hold the future."""
        numbers = set(self.named_by) - set(self.task.table.categorical)
        return self.fallback.within(self.support).forecast(
            [None if k in numbers else cell for k, cell in enumerate(features)]
        )

    def forecast(self, row: Row) -> Distribution:
        series = self.series_of(row)
        features = self.features.of(row)
        if series < 0:
            return self._of_new_series(features)
        step = self.clock.step_of(row[self.time])
        own = [each for each in self.panel if each.series == series]
        if as_number(row[self.time]) <= max(each.time for each in own):
            # A row of the time since the fit is forecast from what came before it, and one of training as any table's.
            own = [each for each in own if each.step < step]
            if step <= 0 or not own:
                return self.fallback.forecast(self.features.of(as_known(row, self.task.categories)))
        weight = self.fallback.unfamiliar.fallback_weight(features) if len(self.global_model.members) > 1 else 0
        forecast = self.global_model.forecast(series, own[-1].step, step, features, weight)
        is_total = not self.may_share_times and self.global_model.past.is_total(series, self.clock)
        return forecast.transform(lambda y: max(y, Fraction(own[-1].y))) if is_total else forecast

    def update(self, X: Sequence[Row], y: Sequence[float]) -> None:
        self.keys += sorted({key_of(row, self.named_by) for row in X} - set(self.keys))
        self.panel = merged(self.panel, [*map(self._record_of, X, y)], self.may_share_times)
        self.global_model.observe(self.panel)
        loosen(self.support, y, self.bounds)
