"""The survival model: a forest-weighted Kaplan–Meier estimator, shrunk towards a Cox model and an AFT model.

1. `cox.py` fits a hazard ratio and a baseline, and `effects.py` lets the ratio change with the time. That gives each
   row a curve with the hazard c(s). `aft.py` gives it another, with the hazard f(s).
2. A forest is grown on the log-rank scores, which are the martingale residuals of the pooled hazard. No node holds a
   curve. A row's leaves give each training subject a weight, with d(s) of it ending at the time s and r(s) at risk.
3. The two curves join those neighbours as further subjects, who are never censored. With C(s) and F(s) the weights of
   those that reach s, the forecast is the product limit

       S(t) = Π over s ≤ t of (1 − (d(s) + C(s)·c(s) + F(s)·f(s)) / (r(s) + C(s) + F(s))).

   So the curves take over as the neighbours run out. With late entry, the neighbours that have yet to enter add a tenth
   of their weight to C(s), so that no early event among few takes a whole curve.
4. Cox's share against the neighbours has the least held-out negative log-likelihood. Then so has the AFT model's share
   against both; it must gain 2 to have any.

What outlasts the last event time lies at infinity. Censoring and entry must be independent of the duration, given the
columns.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import ceil, exp, expm1, floor, gcd, inf, log, nextafter
from statistics import fmean

from ...algebra import dot
from ...counts import spelled_out
from ...forecast import Distribution
from ...forest import FilledTree
from ...grid import SLACK, blurred, grid, point_in_turn, weight_classes
from ...life_table import (
    MOST_TIMES,
    Subject,
    coarsened,
    ending,
    event_code,
    event_times,
    log_rank_scores,
    of_hazards,
    until_thin,
    with_full_risk_sets,
)
from ...ranks import Number, add, exact
from ...table import Table, as_known, kept_categories
from ..problem.chooser import Chooser
from ..problem.features import Features
from ..problem.forests import as_shares, grow_ensemble, importances, smooth
from ..problem.problem import Effort, Problem, Row
from ..problem.target import POISSON_DEVIANCE
from ..problem.task import Task
from .aft import LEAST_EVENTS, Aft
from .cox import WORTH_A_CHANGE, fit_cox, step_at, worth_of
from .effects import TimeEffects

SHARES = [0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
"""Cox's share is at least 0.01, since a row's neighbours may all have been censored early; and at most 0.9, in case
hazards are not proportional."""

AFT_SHARES = [k / 10 for k in range(11)]
N_PERIODS = 10  # at which curves are judged. Among all the times, a few neighbours would rule most out
N_FILLING = 256
STAND_IN = 0.1  # of the weight that has yet to enter
LEAST_CHANCE = 1e-12  # so that one row cannot make a loss infinite


def neighbours(trees: Sequence[FilledTree], row: Row, subjects_by_tree: Sequence[Sequence[Subject]]) -> list[Subject]:
    """The subjects in a row's leaves, with pooled weights that add up to 1."""
    weights = defaultdict[tuple[Number, bool, Number], Fraction](Fraction)
    for tree, subjects in zip(trees, subjects_by_tree, strict=True):
        members = tree.members(row)
        for time, has_ended, weight, entry in (subjects[member] for member in members):
            weights[time, has_ended, entry] += weight / len(members)
    total = add(weights.values())
    return [Subject(time, event, weight / total, entry) for (time, event, entry), weight in weights.items()]


def step_of(times: Sequence[Number]) -> int:
    """Whole days stay whole, also in seconds. Other times have no step."""
    return 0 if any(time % 1 for time in times) else gcd(*map(int, times))


def last_of(times: Sequence[Number]) -> float:
    last = blurred(sorted(map(float, times)), len(times) - 1)
    step = step_of(times)
    return step * ceil(last / step - SLACK) if step else last


def times_on_grid(subjects: Sequence[Subject], watched: float) -> list[list[float]]:
    """Return the points that stand for each subject's time. The events have one grid, and the censored times another.
    A subject outlasts every event on the grid only if one did in the data."""

    def grid_of(has_ended: bool) -> dict[float, list[float]]:
        own = [subject for subject in subjects if subject.has_ended == has_ended]
        times = [subject.time for subject in subjects]
        found = grid([subject.time for subject in own], [subject.weight for subject in own], among=times)
        step = step_of(times)
        found = {time: [step * floor(at / step + 0.5 + SLACK) if step else at for at in found[time]] for time in found}
        positive = [at for points in found.values() for at in points if at > 0]
        least = 0 if 0 in found else step or min([fmean(times), *positive]) / 2  # positive times stay so
        return {time: [max(at, least) for at in found[time]] for time in found}

    events = {time: [min(point, watched) for point in points] for time, points in grid_of(True).items()}
    last_event = max(map(max, events.values()))
    censored = grid_of(False)
    last = max(map(max, censored.values()), default=0)
    is_open = max(censored, default=-inf) >= max(events)

    def held(point: float) -> float:
        if not is_open:
            return min(point, nextafter(last_event, -inf))
        return max(point, watched) if point == last else point

    return [
        events[float(subject.time)] if subject.has_ended else [*map(held, censored[float(subject.time)])]
        for subject in subjects
    ]


def filling(subjects: Sequence[Subject], events: Sequence[float], end: float) -> tuple[list[float], float]:
    """An AFT model may be sharper than the grid of the `events`. So return some further times, and their gap in the
    logarithm. They run from half of the first event to the end, or to twice the last event if nothing outlasts that.
    If nine events in ten lie on the grid, durations seem to end at those very times, and there are none."""
    seen = [own.time for own in subjects if own.has_ended]
    if not max(events) or fmean(time in events for time in seen) >= 0.9:
        return [], 0
    first, last = min(time for time in events if time) / 2, end if end < inf else 2 * max(events)
    gap, step = log(last / first) / (N_FILLING - 1), step_of([own.time for own in subjects])
    times = [first * exp(gap * k) for k in range(N_FILLING - 1)]
    times = [min(step * max(floor(time / step + 0.5 + SLACK), 1), last) for time in times] if step else times
    return [*times, last], gap


def blended(
    near: Sequence[Subject],
    cox: Mapping[Number, float],
    share: float,
    aft: Sequence[float] = (),
    aft_share: float = 0,
    above: Number = -inf,
) -> Distribution:
    """Return step 3 for a subject that has outlasted `above`. `cox` and `aft` have the row's own step of the cumulative
    hazard at each time. With no censoring this is the mixture of the three."""
    hazards = {}
    of_near, of_cox, of_aft = (1 - aft_share) * (1 - share), (1 - aft_share) * share, aft_share
    for (time, step), aft_step in zip(cox.items(), aft or [0] * len(cox), strict=True):
        waiting = add(own.weight for own in near if own.entry >= time)
        ends = ending(near, time)
        risk = max(add(own.weight for own in near if own.time >= time) - waiting, ends)
        stand_ins = of_cox + STAND_IN * of_near * waiting
        hazards[time] = -expm1(-step)
        if others := of_near * risk + of_aft:
            hazards[time] = (of_near * ends + stand_ins * hazards[time] - of_aft * expm1(-aft_step)) / (
                others + stand_ins
            )
        of_cox, of_aft = of_cox * exp(-step), of_aft * exp(-aft_step)
    times = [time for time in hazards if time > above]
    return of_hazards(times, [hazards[time] for time in times])


def place_of(time: Number, subjects: Sequence[Subject], ends: Sequence[Number]) -> Fraction:
    """Return how many periods lie before a time. Within one, that goes by the share of its events."""

    def ended(until: Number) -> Fraction:
        return add(own.weight for own in subjects if own.has_ended and own.time <= until)

    edges = [Fraction(0), *map(ended, ends)]
    return add((max(low, min(ended(time), high)) - low) / (high - low) for low, high in pairwise(edges))


def log_score(curve: Sequence[float], start: Fraction, before: Fraction, after: Number) -> float:
    """Return the negative logarithm of the chance of an end between two places, given the start. The curve has the
    chance of outlasting each period, and is linear within one."""

    def outlasting(place: Number) -> float:
        whole, part = divmod(place, 1)
        return float(dot([1, *curve, 0, 0][int(whole) : int(whole) + 2], [1 - part, part]))

    return -log(max((outlasting(before) - outlasting(after)) / outlasting(start), LEAST_CHANCE))


class SurvivalForest:
    """A fit. The table's targets are the times. An entry of 0 is from the very start; a subject that leaves as it
    enters was never at risk."""

    def __init__(
        self,
        table: Table,
        has_ended: Sequence[bool],
        seed: int,
        units: Sequence[Hashable] | None = None,
        effort: Effort | None = None,
        chooser: Chooser | None = None,
        entries: Sequence[Number] | None = None,
    ) -> None:
        entries = [entry or -inf for entry in entries or [0] * len(has_ended)]
        if units is None:
            sources, w = spelled_out(table.X, [*zip(table.y, has_ended, entries, strict=True)], table.w)
            table = replace(table.take(sources), w=w)
            has_ended, entries = [has_ended[row] for row in sources], [entries[row] for row in sources]
        subjects = [*map(Subject, table.y, has_ended, table.w, entries)]
        known = kept_categories(table, units)
        subjects = with_full_risk_sets([own._replace(weight=own.weight * (own.entry < own.time)) for own in subjects])
        seen = [subject.time for subject in subjects if subject.weight]
        watched = until_thin(subjects)
        end = last_of([time for time in seen if time <= max(subject.time for subject in watched if subject.weight)])
        self.last = max(last_of(seen), end)
        subjects = coarsened(watched, MOST_TIMES)

        # A subject that was at risk at no event time says nothing. The others are put in the order of their event-time
        # codes.
        times = event_times(subjects)
        event_codes = [event_code(subject, times) for subject in subjects]
        weights = [subject.weight * any(map(subject.is_at_risk, times)) for subject in subjects]
        self.features = Features(table, {})
        self.categories = known
        X = [*map(self.features.of, table.X)]
        table = replace(table, X=X, y=exact(event_codes), w=weights, categorical=self.features.categorical)
        task = Task(table, [], units or range(len(subjects)), {}, seed, effort or Effort(), chooser or Chooser())
        problem, _ = task.problem(table.y, table.w, POISSON_DEVIANCE)
        self.subjects = [subjects[row] for row in table.rows()]
        others = [row for row, own in enumerate(watched) if own.weight and not table.w[row]]
        watched, further = [watched[row] for row in table.rows()], [watched[row] for row in others]

        self.X = problem.table.X
        self.cox = fit_cox(problem, self.subjects)
        self.steady = [*self.cox.held_out]
        self.effects = TimeEffects(problem, self.subjects, self.cox.held_out)
        self.aft = None
        if sum(own.has_ended for own in watched) >= LEAST_EVENTS and any(own.time for own in watched):
            aft = Aft(problem, watched, self.cox.losses, self.categories, self.features.proxies(table))
            self.aft = aft if aft.is_fitted else None
        scores = problem.learning(log_rank_scores(self.subjects))
        self.forest = grow_ensemble(scores, problem.stream("log-rank"), smooth(scores))
        self.choose_shares(problem)
        self.X = [*self.X, *(X[row] for row in others)]
        self.steady += [self.cox.predict(X[row]) for row in others]
        self.put_on_grid([*watched, *further], problem.n, end)

        influences = self.cox.influence, self.aft.centre.influence if self.aft else self.cox.influence
        of_cox, of_aft = (as_shares([size**2 for size in own]) for own in influences)
        by_member = (1 - self.aft_share) * (1 - self.share), (1 - self.aft_share) * self.share, self.aft_share
        parts = zip(importances(self.forest), of_cox, of_aft, strict=True)
        self.importances = self.features.by_column(as_shares([dot(by_member, own) for own in parts]))

    def baseline_of(
        self, subjects: Sequence[Subject], rows: Sequence[int], more: Sequence[float] = ()
    ) -> dict[Number, float]:
        """Return Cox's, for subjects that stand for these rows."""

        def ratios(time: Number) -> list[float]:
            return [self.effects.hazard_ratio(self.X[row], self.steady[row], time) for row in rows]

        return {time: step_at(time, subjects, ratios(time)) for time in sorted({*event_times(subjects), *more})}

    def cox_steps(self, baseline: Mapping[Number, float], row: Row, hazard_ratio: float) -> dict[Number, float]:
        return {time: step * self.effects.hazard_ratio(row, hazard_ratio, time) for time, step in baseline.items()}

    def put_on_grid(self, subjects: Sequence[Subject], n: int, end: float) -> None:
        """The model keeps no subject's own time. In Cox's baseline a subject is shared among its points, and the trees
        take those in turn. An entry is kept as the number of event times on the grid that it missed. The trees hold
        the first n subjects; the others were at risk at no event time, but may be so at a point of the grid."""
        points = times_on_grid(subjects, end)
        shared = [
            (own._replace(time=time, weight=own.weight / len(at), entry=min(own.entry, nextafter(time, -inf))), row)
            if own.has_ended
            else (own._replace(time=time, weight=own.weight / len(at)), row)
            for row, (own, at) in enumerate(zip(subjects, points, strict=True))
            for time in at
        ]
        on_grid, rows = [subject for subject, _ in shared], [row for _, row in shared]
        events = [*map(float, event_times(on_grid))]
        is_open = any(own.time >= events[-1] and not own.has_ended for own in on_grid)
        self.end = end if is_open else inf
        more, gap = filling(subjects, events, self.end) if self.aft_share > 0.5 else ([], 0)
        if self.aft:  # so that an interval holds the times on both sides of its centre
            self.aft.widen_to(gap / 4)
        self.last = max([self.last, *more])
        self.baseline = self.baseline_of(on_grid, rows, more)
        placed = [*zip(subjects, points, weight_classes([subject.weight for subject in subjects[:n]]), strict=False)]
        self.subjects_by_tree = [
            [subject._replace(time=point_in_turn(own, turn), weight=weight) for subject, own, weight in placed]
            for turn in range(len(self.forest.members))
        ]

    def choose_shares(self, problem: Problem) -> None:
        """An event is known only by its period. The time-varying effects saw all the outcomes, so by Akaike's rule Cox
        is charged their effective number of parameters."""
        subjects = coarsened(self.subjects, N_PERIODS)
        baseline = self.baseline_of(subjects, range(problem.n))
        ends, count = [*baseline], worth_of(subjects) * sum(problem.w)
        unseen = ([tree for tree in self.forest.members if row not in tree.seen] for row in range(problem.n))
        near = [neighbours(trees, cells, [subjects] * len(trees)) for trees, cells in zip(unseen, self.X, strict=True)]
        cox = [self.cox_steps(baseline, *own) for own in zip(self.X, self.cox.held_out, strict=True)]
        aft: list[list[float]] = [[]] * problem.n
        if self.aft:
            times = event_times(self.subjects)
            edges = [edge for time, edge in zip(times, self.aft.edges(times, times[-1]), strict=True) if time in ends]
            aft = [self.aft.steps(edges, centre) for centre in self.aft.centre.held_out]

        def places(own: Subject) -> tuple[Fraction, Fraction, Number]:
            start, period = place_of(own.entry, self.subjects, ends), bisect_left(ends, own.time)
            if own.has_ended:
                return start, max(start, Fraction(period)), period + 1
            return start, place_of(own.time, self.subjects, ends), len(ends) + 1

        seen = [*map(places, self.subjects)]

        def loss(share: float, aft_share: float = 0) -> float:
            scores = []
            for row, own in enumerate(seen):
                forecast = blended(near[row], cox[row], share, aft[row], aft_share, [-inf, *ends][floor(own[0])])
                scores.append(log_score([float(forecast.sf(time)) for time in ends], *own))
            return fmean(scores, problem.w) + (1 - aft_share) * share * self.effects.freedom / count

        def with_penalty(aft_share: float) -> float:
            return count * loss(self.share, aft_share) + WORTH_A_CHANGE * (aft_share > 0)

        self.share = problem.chooser.least("share", SHARES, loss)
        self.aft_share = problem.chooser.least("AFT share", AFT_SHARES if self.aft else [0.0], with_penalty)
        self.loss = loss(self.share, self.aft_share)

    def forecast(self, row: Row, above: Number = -inf) -> Distribution:
        features = self.features.of(as_known(row, self.categories))
        near = neighbours(self.forest.members, features, self.subjects_by_tree)
        cox = self.cox_steps(self.baseline, features, self.cox.predict(features))
        aft = []
        if self.aft and self.aft_share:
            edges = self.aft.edges([*self.baseline], self.end)
            aft = self.aft.steps(edges, self.aft.centre.predict(features), self.aft.stretch(features))
        return blended(near, cox, self.share, aft, self.aft_share, above)

    def predict(self, row: Row) -> Fraction:
        """The mean, restricted to about the last time seen."""
        return self.forecast(row).expect(lambda time: min(time, Fraction(self.last)))
