"""The frequency of a table's time, and the seasons that the calendar gives it.

A time is a number, a date or a duration. It is measured in ticks, which are seconds, business days or months, and then
in whole steps of the usual gap between a series' rows.
"""

import datetime
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import floor, gcd
from statistics import fmean, median
from typing import NamedTuple

from ...table import Cell
from ..problem.features import as_number

DAY = 86_400
YEAR = 365.25 * DAY
MONTH = YEAR / 12
SECONDS_IN_TICK = {"wall": 1, "business": DAY * 7 / 5, "months": MONTH, "eves": MONTH}  # on average
LONGEST_SEASON = 2016  # steps: a week of five minutes


def ticks(kind: str, time: Cell) -> float:
    """Dates are read from the local clock, so that a day is a day when the clocks change. A business day's clock stands
    still from Friday to Monday."""
    if not isinstance(time, datetime.datetime) or kind == "plain":
        return float(as_number(time))
    if kind == "eves":
        return ticks("months", time + datetime.timedelta(1))
    if kind == "months":
        return float(12 * time.year + time.month)
    if kind == "business":
        return float(5 * ((time.toordinal() - 1) // 7) + min(time.weekday(), 4))
    return float(as_number(time.replace(tzinfo=None)))


def gaps_of(kind: str, series: Sequence[Sequence[Cell]]) -> list[float]:
    """Between a series' neighbouring times; or the table's, if no series has two."""
    each = [[ticks(kind, time) for time in own] for own in series]
    gaps = [after - before for own in each for before, after in pairwise(own) if after > before]
    return gaps or [after - before for before, after in pairwise(sorted({tick for own in each for tick in own}))]


def commonest_of(gaps: Sequence[float]) -> tuple[float, int]:
    """Return the gap, and its count. Gaps that are alike to seven digits are one, and the shorter wins a tie."""
    alike, count = Counter(float(f"{gap:.7g}") for gap in sorted(gaps)).most_common(1)[0]
    return next(gap for gap in gaps if float(f"{gap:.7g}") == alike), count


def usual_step(kind: str, series: Sequence[Sequence[Cell]], is_log: bool = False) -> float:
    """Return the commonest gap, exactly: a mean would make a day 23.99 hours after one change of the clocks.

    - Series that skip most steps have no gap that half share. But theirs are all multiples of the table's shortest,
      which is common there, and is then the step. In a log without its zeros, it is their greatest common divisor.
    - Fractions may have been rounded, so their step is the mean of the gaps within a quarter of the commonest.
    - Where the commonest is no majority of those, their median is taken; or of all, if not a tenth are alike. A
      duration is then rounded to days, hours, minutes or seconds, if that moves it by 2% at most.
    """
    gaps = gaps_of(kind, series)
    commonest, count = commonest_of(gaps)
    every = sorted({ticks(kind, time) for own in series for time in own})
    of_table = [after - before for before, after in pairwise(every)]
    least = min(of_table)
    if is_log and 2 * count < len(gaps) and not any(gap % (DAY if kind == "wall" else 1) for gap in of_table):
        return gcd(*map(int, of_table))
    is_frequent = 2 * of_table.count(least) >= max(4, commonest_of(of_table)[1])
    if 2 * count < len(gaps) and all(gap % least == 0 for gap in gaps) and is_frequent:
        return least
    is_common = 10 * count >= len(gaps) and count > 1
    near = [gap for gap in gaps if abs(gap / commonest - 1) < 0.25 or not is_common]
    if kind == "plain" and any(tick % 1 for tick in every):
        return fmean(near) if is_common else median(near)
    if is_common and 2 * count > len(near):
        return round(commonest, 6) or commonest
    step = median(near)
    if kind != "wall":
        return round(step)
    rounded = [unit * round(step / unit) for unit in (DAY, 3600, 60, 1)]
    return next((each for each in rounded if abs(each - step) <= step / 50), step)


def kind_of(series: Sequence[Sequence[Cell]]) -> str:
    """Steps within 4% of some months are months, unless they are all of one length, as 30 days are. So are
    steps that all lie on the first of a month, or all on the last. Days are business
    days if two weeks have passed with no weekend."""
    times = [time for own in series for time in own]
    if isinstance(times[0], datetime.timedelta):
        return "wall"
    if not isinstance(times[0], datetime.datetime) or not (gaps := gaps_of("wall", series)):
        return "plain"
    step = usual_step("wall", series)
    months = round(step / MONTH)
    is_even = all(gap % min(gaps) == 0 for gap in gaps) and months % 12 != 0
    places = {(time.day == 1, (time + datetime.timedelta(1)).day == 1) for time in times}
    is_at_ends = places in ({(True, False)}, {(False, True)})
    if months and (is_at_ends or (abs(step / MONTH / months - 1) < 0.04 and not is_even)):
        # A month's start in another time zone may fall on the day before.
        return "eves" if places == {(True, False), (False, True)} else "months"
    span = ticks("wall", max(times)) - ticks("wall", min(times))
    return "business" if step == DAY and span > 14 * DAY and all(time.weekday() < 5 for time in times) else "wall"


def calendar_seasons(seconds: float) -> list[int]:
    """The cycles of the day, the week and the year that hold a whole number of such steps, to within 1%."""
    lengths = [cycle / seconds for cycle in (DAY, 7 * DAY, YEAR)]
    whole = [round(length) for length in lengths if abs(length - round(length)) < length / 100]
    return [length for length in whole if 2 <= length <= LONGEST_SEASON]


class Clock(NamedTuple):
    """Steps are counted from the table's last time. Up to two seasons, in steps, ascend."""

    kind: str
    start: float
    step: float
    seasons: list[int]

    @classmethod
    def learn(cls, series: Sequence[Sequence[Cell]]) -> "Clock":
        """From each series' ascending times."""
        kind = kind_of(series)
        step = usual_step(kind, series)
        seasons = [] if kind == "plain" else calendar_seasons(step * SECONDS_IN_TICK[kind])
        return cls(kind, max(ticks(kind, time) for own in series for time in own), step, seasons[:2])

    @property
    def year(self) -> int:
        """Its steps, in whole first seasons; or for a time that is only a number, the longest season."""
        first = (self.seasons or [1])[0]
        if self.kind == "plain":
            return max([first, *self.seasons])
        return first * round(YEAR / (first * self.step * SECONDS_IN_TICK[self.kind]))

    @property
    def window(self) -> int:
        """How many steps of a series a forecast reads: older ones would have under half the weight in a season."""
        return max([512, *(5 * season for season in self.seasons)])

    def step_of(self, time: Cell) -> int:
        """The nearest. A time halfway between two takes the later, whichever way it was rounded."""
        return floor((ticks(self.kind, time) - self.start) / self.step + 0.5 + 1e-9)
