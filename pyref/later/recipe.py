"""The whole automatic forest, for rows that are later than training.

    series and steps → trials → simple forecasts → followers → blend by horizon → padding → support → forecast

One follower reads each series' own values. If the columns have anything to teach, another reads what remains of those
values without the columns' effects. This is the recipe of a small table. A larger one takes the shortcuts that the
manual lists, which draw some of the rows or the series for a step.

A series' errors over one horizon's length are alike, and together are one *surprise*. The fewer surprises the trials
hold, the less *trust* they get: in fine weights, in a series' own facts, and in the sign of a bias.
A *say* is a weight.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from statistics import median

from ..auto.caution import normal_quantile, padded
from ..auto.chooser import Chooser
from ..auto.features import Features, as_number
from ..auto.own_target import GRID
from ..auto.problem import Effort, Row
from ..auto.support import Support, atoms
from ..forecast import Distribution, quantile_average
from ..ranks import Number, exact
from ..recipe import AutoForest
from ..table import Table
from .clock import Clock
from .cycles import choose_seasons
from .effects import Effects, windows_of
from .follower import Follower, Reading, Remainder, read
from .judging import judge
from .noise import Noise
from .panel import Panel, Past, Record, key_of, series_columns, without_strays
from .setting import Setting
from .trials import Trials, draw_trials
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

    support = Support(y, limits, [], [])
    support.anchors = []  # no forest can guide them
    support.low, support.high = (
        end if is_limit(end) else limit for end, limit in zip((min(y), max(y)), limits, strict=True)
    )
    return support


class Outlook:
    """What is learned about later rows. `teaches` says whether the columns are asked."""

    def __init__(self, setting: Setting, horizon: int, teaches: bool, support: Support) -> None:
        self.setting = setting
        self.support = support
        panel = setting.panel
        self.past = Past.of(panel, [each.y for each in panel])

        # Every trial needs a version of the effects that has seen nothing after its origin.
        windows = windows_of(panel) if teaches else []
        earliest = max(panel[row].step for row in windows[0].kept) if windows else -inf
        trials = Trials(panel, draw_trials(panel, self.past, horizon, earliest, setting.stream("origins")))
        self.longest = max(trials.horizons)

        facts = [self.past.guess(*trial[1:], setting.clock).facts for trial in trials.each]
        self.noise = Noise.learn(facts, trials.trust(self.longest))
        self.followers = [Follower(setting, trials, [self.reading(*trial[1:]) for trial in trials.each], "past")]
        if windows:
            self.effects = Effects(setting)
            self.remainders = [Past.of(panel, self.effects.remainders(k, panel)) for k in range(len(windows) + 1)]
            readings = [
                self.reading(series, origin, ahead, panel[row].features, self.effects.version_at(origin))
                for row, series, origin, ahead in trials.each
            ]
            self.followers.append(Follower(setting, trials, readings, "columns", setting.categorical))
        self.weights, self.padding = judge(trials, self.followers, setting.chooser)
        pairs = zip(self.followers[0].located, self.followers[-1].located, strict=True)
        self.reach = max(abs(own.scaled(other.centre)) for own, other in pairs)

    def reading(self, series: int, origin: int, horizon: int, row: Row | None = None, version: int = -1) -> Reading:
        """Given the features of the row that is asked for, it is that of the remainder."""
        remainder = None
        if row is not None:
            guesses = self.remainders[version].guess(series, origin, horizon, self.setting.clock)
            timeless = [0 if feature == self.setting.time else cell for feature, cell in enumerate(row)]
            remainder = Remainder(guesses, *self.effects.adjustment(version, series, row), timeless)
        own = self.past.guess(series, origin, horizon, self.setting.clock)
        return read(self.noise, own, max(horizon, 1), self.longest, self.support, remainder)

    def observe(self, panel: Panel) -> None:
        """Go on from these rows. A series that the fit never saw has no scale for the effects, and so no remainder."""
        self.past = Past.of(panel, [each.y for each in panel])
        if len(self.followers) > 1:
            known = [each for each in panel if each.series < len(self.effects.scales)]
            self.remainders[-1] = Past.of(known, self.effects.remainders(-1, known))

    def forecast(self, series: int, origin: int, step: int, row: Row, lean: float) -> Distribution:
        """A row with a label or a gap that is new leans on its series' own values. A new series has only those."""
        horizon = step - origin  # a later time may still be in the last step; it is then weighed as the next
        is_new = series > self.setting.panel[-1].series
        lean = 1 if is_new else lean
        pairs = zip(self.followers, [None] if is_new else [None, row], strict=False)
        located = [follower.locate(self.reading(series, origin, horizon, features)) for follower, features in pairs]
        weights = [(1 - lean) * weight for weight in self.followers[0].knots.at(max(horizon, 1), self.weights)]
        weights[0] += lean
        weights = weights[: len(located)]
        forecast = quantile_average(list(map(Follower.forecast, self.followers, located)), weights)
        if self.padding is not None:
            forecast = padded(forecast, exact([located[0].scale * added for added in self.padding]))

        # If the effects take a row further from its series' own course than they took any trial, the rest is untested.
        # They may have been blamed for a late shift of level, which no back-test's model saw.
        untested = weights[-1] * max(abs(located[0].scaled(located[-1].centre)) - self.reach, 0) * located[0].scale
        return padded(forecast, exact([untested * normal_quantile(float(level)) for level in GRID]))


class LaterForest:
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
        self.table = table = table.take([row for row in counted if first <= as_number(table.X[row][time]) <= last])
        self.features = Features(table, (), for_later_rows=True)
        self.named_by = series_columns(table, time, unit)
        self.keys = sorted({key_of(row, self.named_by) for row in table.X})

        times = [sorted(row[time] for row in table.X if self.series_of(row) == k) for k in range(len(self.keys))]
        clock = Clock.learn(times)
        records = [
            Record(
                self.series_of(row),
                clock.step_of(row[time]),
                as_number(row[time]),
                float(y),
                float(w),
                self.features.of(row),
            )
            for row, y, w in zip(table.X, table.y, table.w, strict=True)
        ]
        heaviest = max(each.w for each in records)
        panel = [each._replace(w=each.w / heaviest) for each in sorted(records, key=lambda each: each[:3])]
        past = Past.of(panel, [each.y for each in panel])
        series = [{each.step: each.value for each in past.of_series(k)} for k in range(len(self.keys))]
        clock = clock._replace(seasons=choose_seasons(clock.seasons, series))
        self.setting = Setting(
            panel, clock, time, self.features.categorical, seed, effort or Effort(), chooser or Chooser()
        )

        # Holidays recur by the date, which no season in steps can follow. So a daily date has something to teach.
        has_columns = len(table.X[0]) > 1 + len(self.named_by)
        teaches = has_columns or any(part == "day of year" for _, part in self.features.added)
        span = max(each.step for each in panel) - min(each.step for each in panel)
        horizon = usual_horizon(panel) if horizon is None else min(horizon, span)
        self.panel: Panel = panel
        self.bounds = limits or (-inf, inf)
        self.limits = limits or (0 if min(table.y) >= 0 else -inf, inf)
        self.support = support_of(panel, self.limits)
        self.outlook = Outlook(self.setting, horizon, teaches, self.support)

    def series_of(self, row: Row) -> int:
        """−1 for a new one."""
        key = key_of(row, self.named_by)
        return self.keys.index(key) if key in self.keys else -1

    @cached_property
    def ordinary(self) -> AutoForest:
        """For the rows that fill gaps in the past, and for new series."""
        setting = self.setting
        return AutoForest(
            self.table,
            setting.seed,
            limits=self.limits,
            is_in_time=True,
            names_series=self.named_by,
            effort=setting.effort,
            chooser=setting.chooser,
        )

    def forecast(self, row: Row) -> Distribution:
        series = self.series_of(row)
        features = self.features.of(row)
        if series < 0:
            # A number that names a series is made a gap, or the series would be taken for its neighbour. And what the
            # past kept within need not hold the future.
            numbers = set(self.named_by) - set(self.table.categorical)
            unnamed = [None if column in numbers else cell for column, cell in enumerate(features)]
            return replace(self.ordinary.blend, support=self.support).forecast(unnamed)
        time = row[self.setting.time]
        step = self.setting.clock.step_of(time)
        own = [each for each in self.panel if each.series == series]
        if as_number(time) <= max(each.time for each in own):
            # A row of the time since the fit is forecast from what came before it, and one of training as any table's.
            own = [each for each in own if each.step < step]
            if step <= 0 or not own:
                return self.ordinary.forecast(row)
        lean = self.ordinary.blend.doubt.lean(features) if len(self.outlook.followers) > 1 else 0
        return self.outlook.forecast(series, own[-1].step, step, features, lean).transform(self.support.confine)

    def update(self, X: Sequence[Row], y: Sequence[float]) -> None:
        self.keys += sorted({key_of(row, self.named_by) for row in X} - set(self.keys))
        time = self.setting.time
        arrivals = [
            Record(
                self.series_of(row),
                self.setting.clock.step_of(row[time]),
                as_number(row[time]),
                value,
                1,
                self.features.of(row),
            )
            for row, value in zip(X, y, strict=True)
        ]
        self.panel = merged(self.panel, arrivals, shares_times(self.setting.panel))
        self.outlook.observe(self.panel)
        loosen(self.support, y, self.bounds)
