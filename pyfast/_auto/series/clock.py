"""The steps in which a table's time moves, and the seasons that they imply."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.native import Array, Floats, lib
from ..._base.stored import Stored, require
from ..._input.calendar import DAY, Zone, local_seconds
from ..._input.columns import DURATION, NUMBER

PLAIN = "plain"  # numbers, as they are
WALL = "wall"  # seconds on the local clock, so that a day is a day when the clocks change
BUSINESS = "business"  # days from Monday to Friday
MONTHS = "months"
EVES = "months from their eves"  # a month's start in another time zone may fall on the day before

YEAR = 365.25 * DAY
MONTH = YEAR / 12
LONGEST_SEASON = 2016  # steps: a week of five minutes

_TICK = {WALL: 1, BUSINESS: DAY * 7 / 5, MONTHS: MONTH, EVES: MONTH}  # in seconds, on average
_COMMON = 0.1  # of the gaps: a gap that so many share is the step, even if most are longer
_NEAR_WHOLE = 0.01  # of the steps in a cycle; a year of weeks is off by 0.004
_NEAR_MONTHS = 0.04  # of a number of months, whose lengths differ
_NEAR_ROUND = 0.02  # of a step
_LEAST_WEEKS = 2  # without a weekend, before the days are taken for business days
_LEAST_WINDOW = 512  # steps: even the slowest smoother has forgotten what came before
_WINDOW_CYCLES = 5  # and older cycles have under half the weight in a season
_FARTHEST = 2**40  # steps, so that none overflows
_FARTHEST_DATE = 1e16  # seconds


def _months(days: Array) -> Array:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)


def _ticks(kind: str, zone: Zone, times: Floats) -> Floats:
    if kind == PLAIN:
        return times
    local = local_seconds(np.clip(times, -_FARTHEST_DATE, _FARTHEST_DATE), zone)
    if kind == WALL:
        return local
    days = np.floor(local / DAY).astype(np.int64)
    if kind in (MONTHS, EVES):
        return _months(days + (kind == EVES)).astype(np.float64)
    weeks, weekday = np.divmod(days + 3, 7)  # 1970 began on a Thursday
    return np.asarray(5.0 * weeks + np.minimum(weekday, 4))


def _gaps(ticks: Floats, series: Array) -> Floats:
    """Between a series' neighbouring times; or the table's, if no series has two. The rows are in order."""
    gaps = np.diff(ticks)[series[1:] == series[:-1]]
    return gaps[gaps > 0] if (gaps > 0).any() else np.diff(np.unique(ticks))


def _commonest(gaps: Floats) -> tuple[float, int]:
    """Return the gap, and its count. Gaps that are alike to seven digits are one."""
    _, firsts, counts = np.unique(gaps.astype(np.float32), return_index=True, return_counts=True)
    return float(gaps[firsts[counts.argmax()]]), int(counts.max())


def usual_step(ticks: Floats, series: Array, kind: str, is_log: bool) -> float:
    """Return the commonest gap, or else the median one.

    Series that skip most steps have no common gap; but theirs are all multiples of the table's shortest, which is
    common there. In a log without its zeros it is their greatest common divisor. Fractions may have been rounded, so
    their step is the mean of the gaps near the commonest. Times that wander take the roundest duration near theirs.
    """
    gaps = _gaps(ticks, series)
    commonest, count = _commonest(gaps)
    of_table = np.diff(np.unique(ticks))
    least = of_table.min()
    if is_log and 2 * count < len(gaps) and not (of_table % (DAY if kind == WALL else 1)).any():
        return float(np.gcd.reduce(of_table.astype(np.int64)))
    if (
        2 * count < len(gaps)
        and not (gaps % least).any()
        and 2 * (of_table == least).sum() >= max(4, _commonest(of_table)[1])
    ):
        return float(least)
    is_common = count >= _COMMON * len(gaps) and count > 1
    near = gaps[np.abs(gaps / commonest - 1) < 0.25] if is_common else gaps
    if kind == PLAIN and (ticks % 1).any():
        return float(near.mean() if is_common else np.median(gaps))
    if is_common and 2 * count > len(near):
        return round(commonest, 6) or commonest
    step = float(np.median(near))
    if kind != WALL:
        return float(round(step))
    rounded = (unit * round(step / unit) for unit in (DAY, 3600, 60, 1))
    return float(next((each for each in rounded if abs(each - step) <= _NEAR_ROUND * step), step))


def _kind_of_dates(times: Floats, series: Array, zone: Zone) -> str:
    local = _ticks(WALL, zone, times)
    gaps = _gaps(local, series)
    if not len(gaps):  # the hour that a change of the clocks repeats
        return PLAIN
    step = usual_step(local, series, WALL, False)

    days = np.floor(local / DAY).astype(np.int64)
    months = round(step / MONTH)
    is_even = not (gaps % gaps.min()).any() and months % 12 != 0  # steps of just 30 days, or 13 weeks, are no months
    is_first = _months(days - 1) < _months(days)
    is_last = _months(days) < _months(days + 1)
    if months and (is_first.all() or is_last.all() or (abs(step / MONTH / months - 1) < _NEAR_MONTHS and not is_even)):
        return EVES if is_first.any() and is_last.any() and (is_first | is_last).all() else MONTHS
    is_weekend = (days + 3) % 7 > 4
    if step == DAY and np.ptp(local) > _LEAST_WEEKS * 7 * DAY and not is_weekend.any():
        return BUSINESS
    return WALL


def has_months_for_days(times: Floats, zone: Zone) -> bool:
    """Return whether the dates of several years all lie in the first twelve days of one month, several to a year. Text
    such as 01/03/2024 gives that if it is read with the month first."""
    days = np.unique(_ticks(WALL, zone, times)) / DAY
    months = _months(np.floor(days).astype(np.int64))
    is_early = not (days % 1).any() and (months > _months(days.astype(np.int64) - 12)).all()
    return bool(is_early and not np.ptp(months % 12) and 2 <= len(np.unique(months)) <= len(days) / 1.5)


def _whole_cycles(seconds: float) -> list[int]:
    """The cycles of the day, the week and the year that hold a whole number of such steps."""
    lengths = [cycle / seconds for cycle in (DAY, 7 * DAY, YEAR)]
    whole = [round(length) for length in lengths if abs(length - round(length)) < _NEAR_WHOLE * length]
    return [length for length in whole if 2 <= length <= LONGEST_SEASON]


@dataclass(frozen=True, eq=False)
class Clock(Stored):
    """A time is measured in ticks of some kind, and then in steps from `start`. Up to two seasons, in steps, ascend."""

    kind: str
    zone: Zone
    start: float
    step: float
    seasons: tuple[int, ...]

    def __post_init__(self) -> None:
        require(self.kind in (PLAIN, *_TICK) and self.step > 0, "an unknown clock")
        require(len(self.seasons) <= 2 and self.window <= lib.SW_MAX_WINDOW, "unknown seasons")

    @classmethod
    def learn(cls, times: Floats, series: Array, holds: str, zone: Zone, is_log: bool = False) -> "Clock":
        """For rows in order of their series, and then of their times. `holds` is the kind of their column."""
        kind = {NUMBER: PLAIN, DURATION: WALL}.get(holds) or _kind_of_dates(times, series, zone)
        ticks = _ticks(kind, zone, times)
        step = usual_step(ticks, series, kind, is_log)
        clock = cls(kind, zone, float(ticks.max()), step, ())
        return replace(clock, seasons=clock.calendar_seasons)

    @property
    def calendar_seasons(self) -> tuple[int, ...]:
        return () if self.kind == PLAIN else tuple(_whole_cycles(self.step * _TICK[self.kind])[:2])

    @property
    def year(self) -> int:
        """Its steps, in whole first seasons; or for a time that is only a number, the longest season."""
        first, *_, longest = 2 * (self.seasons or (1,))
        return longest if self.kind == PLAIN else first * round(YEAR / (first * self.step * _TICK[self.kind]))

    @property
    def window(self) -> int:
        """How many steps of a series a forecast reads."""
        return max([_LEAST_WINDOW, *(_WINDOW_CYCLES * season for season in self.seasons)])

    def in_steps(self, times: Floats) -> Floats:
        return (_ticks(self.kind, self.zone, times) - self.start) / self.step

    def steps_of(self, times: Floats) -> Array:
        """The nearest. A time halfway between two takes the later, in every series alike."""
        return np.floor(np.clip(self.in_steps(times), -_FARTHEST, _FARTHEST) + 0.5 + 1e-9).astype(np.int64)

    def steps_in(self, seconds: float) -> int:
        """Of a duration. It may be a tenth of a step over, as a month of 31 days is."""
        return max(1, int(np.ceil(seconds / (self.step * _TICK.get(self.kind, 1)) - 0.1)))

    def step_in_words(self) -> str:
        """Such as "3 months"."""
        amount, what = self.step, {MONTHS: "month", EVES: "month", BUSINESS: "business day"}.get(self.kind)
        if self.kind == WALL:
            units = (DAY, "day"), (3600, "hour"), (60, "minute"), (0, "second")
            size, what = next(unit for unit in units if self.step >= unit[0])
            amount = self.step / (size or 1)
        return f"{amount:.4g}" if what is None else f"{amount:.4g} {what}{'' if amount == 1 else 's'}"
