"""Subjects, and what they say together: Kaplan and Meier's curve, Nelson and Aalen's hazard, and the log-rank score.

A subject is watched for some time. Either it ends then, or it is censored: it is only known to last longer. All of this
is right if censoring says nothing of how long a subject will last, given the columns.

With late entry, a subject is watched only after some time, and would not be in the table had it ended before. It is at
risk only from then on. That is right if the entry, too, says nothing of the duration.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, groupby
from math import e, floor, inf
from typing import Any, NamedTuple

from .forecast import Distribution
from .ranks import Number, add

MOST_TIMES = 1000  # a step of a curve is then too small to see
MOST_SUBJECTS = 10  # that one subject may stand for; or, if that is more, the next share of all
MOST_SHARE = Fraction(1, 20)
SLACK = Fraction(1, 10**9)  # so that a share which lies on a boundary has one side, however it was rounded


class Subject(NamedTuple):
    time: Number
    has_ended: bool
    weight: Fraction = Fraction(1)
    entry: Number = -inf

    def is_at_risk(self, time: Number) -> bool:
        """One that is censored at that very time is, and one that enters then is not."""
        return bool(self.entry < time <= self.time)


def event_times(subjects: Sequence[Subject]) -> list[Number]:
    return sorted({subject.time for subject in subjects if subject.has_ended and subject.weight})


def event_code(subject: Subject, times: Sequence[Number]) -> int:
    """Where a subject falls among the event times: 2k + 1 if it ended at times[k], and 2k if it was censored after k of
    them. A subject with a higher event-time code is not known to be shorter."""
    return 2 * bisect_right(times, subject.time) - subject.has_ended


def ending(subjects: Sequence[Subject], time: Number) -> Fraction:
    """d(s): the weight that ends at this time."""
    return add(subject.weight for subject in subjects if subject.has_ended and subject.time == time)


def at_risk(subjects: Sequence[Subject], time: Number) -> Fraction:
    """r(s): the weight that might have been seen to end then."""
    return add(subject.weight for subject in subjects if subject.is_at_risk(time))


def hazard(subjects: Sequence[Subject], time: Number) -> Fraction:
    """d(s)/r(s). But if all at risk end while others are yet to enter, it is 1 − 1/e, so that the curve goes on."""
    found = ending(subjects, time) / at_risk(subjects, time)
    return Fraction(1 - 1 / e) if found == 1 and any(own.weight and own.entry >= time for own in subjects) else found


def of_hazards(times: Sequence[Number], hazards: Sequence[Number]) -> Distribution:
    """At each time, that share of what is left ends. What outlasts them all lies at infinity."""
    atoms: list[tuple[Any, Fraction]] = []
    left = Fraction(1)
    for time, hazard in zip(times, hazards, strict=True):
        atoms.append((time, left * Fraction(hazard)))
        left -= left * Fraction(hazard)
    atoms.append((inf, left))
    return Distribution([(time, mass) for time, mass in atoms if mass])


def kaplan_meier(subjects: Sequence[Subject]) -> Distribution:
    """S(t) = Π (1 − d(s)/r(s)), over the event times s ≤ t."""
    times = event_times(subjects)
    return of_hazards(times, [hazard(subjects, time) for time in times])


def nelson_aalen(subjects: Sequence[Subject], until: Number) -> Fraction:
    """Λ(t) = Σ d(s)/r(s), over the same."""
    return add(hazard(subjects, time) for time in event_times(subjects) if time <= until)


def log_rank_scores(subjects: Sequence[Subject]) -> list[Fraction]:
    """Each subject's event, less the events that the pooled hazard expects in its time. Their weighted sum over a group
    is the log-rank statistic of that group, so a tree that splits on them separates high risks from low."""
    return [own.has_ended - nelson_aalen(subjects, own.time) + nelson_aalen(subjects, own.entry) for own in subjects]


def with_full_risk_sets(subjects: Sequence[Subject]) -> list[Subject]:
    """Where few have entered, one event could take most of the curve. So the j-th to enter does so no later than the
    (j − m)-th leaves, which keeps m at risk. That adds time in which no event could be seen. So m is the greatest
    number up to ten that adds a twentieth at most to the risk sets, summed over the times at which subjects leave."""
    rows = sorted((row for row, own in enumerate(subjects) if own.weight), key=lambda row: subjects[row].entry)
    exits = sorted(subjects[row].time for row in rows)

    def size(each: Sequence[Subject]) -> int:
        return sum(bisect_right(exits, own.time) - bisect_right(exits, own.entry) for own in each if own.weight)

    for m in range(MOST_SUBJECTS, 0, -1):
        latest = dict(zip(rows, [-inf] * m + exits, strict=False))
        moved = [own._replace(entry=min(own.entry, latest.get(row, inf))) for row, own in enumerate(subjects)]
        if 20 * size(moved) <= 21 * size(subjects):
            return moved
    return list(subjects)


def until_thin(subjects: Sequence[Subject]) -> list[Subject]:
    """Censored subjects pass their weight on to those still watched. In the end a single one can carry all that is
    left, and its end would say that nothing lasts longer. So watching stops before an event at which one subject stands
    for more than ten, and for more than a twentieth of all, from then on. The first event is always seen."""
    curve = kaplan_meier(subjects)
    most = max(MOST_SUBJECTS / add(subject.weight for subject in subjects), MOST_SHARE) + SLACK
    times = event_times(subjects)[1:]
    is_thin = [(curve.cdf(time) - curve.below(time)) / ending(subjects, time) > most for time in times]
    for k, time in enumerate(times):
        if all(is_thin[k:]):
            last = max(subject.time for subject in subjects if subject.time < time and subject.weight)
            return [
                own if own.time <= last else Subject(last, False, own.weight, min(own.entry, last)) for own in subjects
            ]
    return list(subjects)


def coarsened(subjects: Sequence[Subject], most: int) -> list[Subject]:
    """With at most so many event times. They are cut into periods, equally by the share of events and by that of Λ,
    which keeps the thin end of a curve. An event moves to the end of its period. A censored subject counts as watched
    through a period if it saw half of its events, and else not at all; and so does one that entered, unless it ended
    there."""
    times = event_times(subjects)
    if len(times) <= most:
        return list(subjects)
    ended = [*accumulate(ending(subjects, time) for time in times)]
    summed = [*accumulate(hazard(subjects, time) for time in times)]

    def number(k: int) -> int:
        """By the share before it, so that a time at which many end closes its period, and stays where it is."""
        share = (ended[k - 1] / ended[-1] + summed[k - 1] / summed[-1]) / 2 if k else 0
        return min(floor(most * share * (1 + SLACK)), most - 1)

    ends, middles = [], []
    for _, members in groupby(range(len(times)), number):
        period = list(members)
        before = ended[period[0] - 1] if period[0] else 0
        half = (before + ended[period[-1]]) / 2 * (1 - SLACK)
        ends.append(times[period[-1]])
        middles.append(next(times[k] for k in period if ended[k] >= half))

    def moved(subject: Subject) -> Subject:
        passed = bisect_left(ends, subject.time) if subject.has_ended else bisect_right(middles, subject.time)
        entry = [-inf, *ends][min(bisect_right(middles, subject.entry), passed)]
        return subject._replace(time=[-inf, *ends][passed + subject.has_ended], entry=entry)

    return [moved(subject) if subject.weight else subject for subject in subjects]
