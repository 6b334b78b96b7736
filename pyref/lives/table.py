"""Lives, and what they say together: Kaplan and Meier's curve, Nelson and Aalen's hazard, and the log-rank score.

A life is watched for some time. Either it ends then, or it is censored: it is only known to last longer. All of this
is right if censoring says nothing of how long a life will last, given the columns.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, groupby
from math import floor, inf
from typing import Any, NamedTuple

from ..forecast import Distribution
from ..ranks import Number, add

MOST_TIMES = 1000  # a step of a curve is then too small to see
MOST_LIVES = 10  # that one life may stand for; or, if that is more, the next share of all
MOST_SHARE = Fraction(1, 20)
SLACK = Fraction(1, 10**9)  # so that a share which lies on a boundary has one side, however it was rounded


class Life(NamedTuple):
    time: Number
    has_ended: bool
    weight: Fraction = Fraction(1)


def event_times(lives: Sequence[Life]) -> list[Number]:
    return sorted({life.time for life in lives if life.has_ended and life.weight})


def place(life: Life, times: Sequence[Number]) -> int:
    """Where a life falls among the event times: 2k + 1 if it ended at times[k], and 2k if it was censored after k of
    them. A life with a higher place is not known to be shorter."""
    return 2 * bisect_right(times, life.time) - life.has_ended


def ending(lives: Sequence[Life], time: Number) -> Fraction:
    """d(s): the weight that ends at this time."""
    return add(life.weight for life in lives if life.has_ended and life.time == time)


def at_risk(lives: Sequence[Life], time: Number) -> Fraction:
    """r(s): the weight that might have been seen to end then. A life that is censored at that very time counts."""
    return add(life.weight for life in lives if life.time >= time)


def of_hazards(times: Sequence[Number], hazards: Sequence[Number]) -> Distribution:
    """At each time, that share of what is left ends. What outlasts them all lies at infinity."""
    atoms: list[tuple[Any, Fraction]] = []
    left = Fraction(1)
    for time, hazard in zip(times, hazards, strict=True):
        atoms.append((time, left * Fraction(hazard)))
        left -= left * Fraction(hazard)
    atoms.append((inf, left))
    return Distribution([(time, mass) for time, mass in atoms if mass])


def kaplan_meier(lives: Sequence[Life]) -> Distribution:
    """S(t) = Π (1 − d(s)/r(s)), over the event times s ≤ t."""
    times = event_times(lives)
    return of_hazards(times, [ending(lives, time) / at_risk(lives, time) for time in times])


def nelson_aalen(lives: Sequence[Life], until: Number) -> Fraction:
    """Λ(t) = Σ d(s)/r(s), over the same."""
    return add(ending(lives, time) / at_risk(lives, time) for time in event_times(lives) if time <= until)


def log_rank_scores(lives: Sequence[Life]) -> list[Fraction]:
    """Each life's event, less the events that the pooled hazard expects in its time. Their weighted sum over a group is
    the log-rank statistic of that group, so a tree that splits on them separates high risks from low."""
    return [life.has_ended - nelson_aalen(lives, life.time) for life in lives]


def until_thin(lives: Sequence[Life]) -> list[Life]:
    """Censored lives pass their weight on to those still watched. In the end a single one can carry all that is left,
    and its end would say that nothing lasts longer. So watching stops before an event at which one life stands for
    more than ten, and for more than a twentieth of all. The first event is always seen."""
    curve = kaplan_meier(lives)
    most = max(MOST_LIVES / add(life.weight for life in lives), MOST_SHARE) + SLACK
    for time in event_times(lives)[1:]:
        if (1 - curve.below(time)) / at_risk(lives, time) > most:
            last = max(life.time for life in lives if life.time < time and life.weight)
            return [life if life.time <= last else Life(last, False, life.weight) for life in lives]
    return list(lives)


def coarsened(lives: Sequence[Life], most: int) -> list[Life]:
    """With at most so many event times. They are cut into stretches, equally by the share of events and by that of Λ,
    which keeps the thin end of a curve. An event moves to the end of its stretch. A censored life counts as watched
    through a stretch if it saw half of its events, and else not at all."""
    times = event_times(lives)
    if len(times) <= most:
        return list(lives)
    ended = [*accumulate(ending(lives, time) for time in times)]
    hazard = [*accumulate(ending(lives, time) / at_risk(lives, time) for time in times)]

    def number(k: int) -> int:
        """By the share before it, so that a time at which many end closes its stretch, and stays where it is."""
        share = (ended[k - 1] / ended[-1] + hazard[k - 1] / hazard[-1]) / 2 if k else 0
        return min(floor(most * share * (1 + SLACK)), most - 1)

    ends, middles = [], []
    for _, members in groupby(range(len(times)), number):
        stretch = list(members)
        before = ended[stretch[0] - 1] if stretch[0] else 0
        half = (before + ended[stretch[-1]]) / 2 * (1 - SLACK)
        ends.append(times[stretch[-1]])
        middles.append(next(times[k] for k in stretch if ended[k] >= half))

    def moved(life: Life) -> Life:
        if life.has_ended:
            return life._replace(time=ends[bisect_left(ends, life.time)])
        return life._replace(time=[-inf, *ends][bisect_right(middles, life.time)])

    return [moved(life) if life.weight else life for life in lives]
