"""The tabular model, for rows like the training rows and for new units: a blend by quantile averaging,

    Q(τ | x) = Σ aₘ·Qₘ(τ | x),

of the members in `members.py`, with weights aₘ that have the least out-of-bag pinball loss. The blend is then adjusted:
for an unfamiliar row, for a small sample, to the target's support, to its held-out coverage, and in its far tails.

With monotone constraints only the stack sees the constrained features, and only monotone learners are in it. Every
quantile is then monotone too, since each later step is a non-decreasing map of it.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from math import exp, hypot
from statistics import fmean

from ...algebra import Vector, columns_of, dot
from ...forecast import Distribution, quantile_average
from ..adjust.adjustment import Context, adjusted, learn_adjustments
from ..adjust.recalibration import recalibration
from ..adjust.small_sample import small_sample
from ..adjust.support import Support
from ..adjust.tails import Tails
from ..adjust.unfamiliar import Novelty, Unfamiliar, variances_of
from ..learners.additive import additive, multiplicative
from ..learners.boosting import boosted
from ..learners.centre import Candidate, Learner
from ..learners.chain import chained
from ..learners.kernel import kernel
from ..learners.stack import stack_centres
from ..learners.text import read_words
from ..problem.forests import as_shares, fine, pilot, sharp, smooth, winsorised_unless_explained
from ..problem.problem import Problem, Row
from ..problem.task import Task
from ..problem.units import effective_count
from ..scoring.held_out import HeldOut, loss_of_blend
from ..scoring.weights import choose_weights, pruned_selection
from .isotonic import isotonic
from .members import Member, centred, plain

MONOTONE_LEARNERS: dict[str, Learner] = {"additive": additive, "multiplicative": multiplicative, "boosted": boosted}
"""They can obey a constraint."""

LEARNERS: dict[str, Learner] = MONOTONE_LEARNERS | {"chained": chained, "kernel": kernel}


def records_of(problem: Problem, members: Mapping[str, Member]) -> dict[str, HeldOut]:
    """Return each member's held-out record, of the rows that all of them have an out-of-bag forecast of."""
    by_row = [[member.out_of_bag(row) for member in members.values()] for row in range(problem.n)]
    rows = [row for row in problem.rows if all(by_row[row])]
    y, winsorised = ([float(values[row]) for row in rows] for values in (problem.table.y, problem.y))
    w = [problem.w[row] for row in rows]
    outcomes = HeldOut([], y, winsorised, w, [problem.units[row] for row in rows], [1] * len(rows), [None] * len(rows))
    return {
        name: replace(outcomes, forecasts=[*filter(None, (by_row[row][k] for row in rows))])
        for k, name in enumerate(members)
    }


def needs_exact_thresholds(records: Mapping[str, HeldOut]) -> bool:
    """Return whether the target seems to be looked up from a few columns. The fine forest then beats the smooth one,
    and comes within a tenth of the best member. Or other columns distract it, but some member leaves next to
    nothing."""
    y, w = records["fine"].winsorised, records["fine"].w
    if not y:
        return False
    best = min(record.loss for record in records.values())
    deviation = fmean([abs(value - fmean(y, w)) for value in y], w)
    return records["fine"].loss < min(records["smooth"].loss, 1.1 * best) or best < 0.02 * deviation


def may_be_chance(problem: Problem, centre: Candidate) -> bool:
    """With fewer than 30 effective rows, one of the many centres that were tried may fit them by luck. The stack must
    then gain 4 on their mean in Laplace's log-likelihood, with two rows spent on the choices: by the rows'
    weights, or when the light rows count too."""

    def gains_little(w: Vector) -> bool:
        count = effective_count(range(problem.n), w)
        predictions = centre.held_out, [problem.average(problem.y)] * problem.n
        own, constant = (dot(w, [*map(abs, problem.errors(each))]) for each in predictions)
        return bool(count <= 2 or own >= constant * exp(-4 / (count - 2)))

    return (
        effective_count(range(problem.n), problem.w) < 30 and gains_little(problem.w) and gains_little([1] * problem.n)
    )


def grow_members(problem: Problem, centre: Candidate | None) -> tuple[dict[str, Member], dict[str, HeldOut]]:
    blind = problem.blind_to(problem.signs)
    whole = {"fine": fine(blind), "smooth": smooth(blind)}
    members = {name: plain(blind, name, pilot(blind, settings)) for name, settings in whole.items()}
    if centre:
        members["centred"] = centred(blind, centre)
        if problem.signs:
            members["isotonic"] = isotonic(blind, centre)
    records = records_of(problem, members)
    if needs_exact_thresholds(records):
        members["sharp"] = plain(blind, "sharp", pilot(blind, sharp(blind)))
        records = records_of(problem, members)

    # The noise of a member's trees counts by the square of its weight. So only a leading forest gets the rest of them.
    first = pruned_selection(len(members), loss_of_blend([*records.values()], records["fine"].w))
    leading = [name for name, weight in zip(whole, first, strict=False) if weight >= 0.3]
    if finished := {
        name: plain(blind, name, whole[name]) for name in leading if pilot(blind, whole[name]) != whole[name]
    }:
        members |= finished
        records = records_of(problem, members)
    return members, records


class TabularModel:
    def __init__(self, task: Task, learners: Mapping[str, Learner]) -> None:
        # 1. Outliers are winsorised for learning. Leaves and tails keep the true targets.
        problem, self.rows = task.problem(task.table.y, task.table.w)
        problem = problem.learning(winsorised_unless_explained(problem))

        # 2. The learners are stacked into one centre. Ours go on from the words of any free text.
        self.reading = read_words(problem, {k: [own[row] for row in self.rows] for k, own in task.texts.items()})
        if self.reading:
            learners = {name: self.reading.before(own) if name in LEARNERS else own for name, own in learners.items()}
        stacked = stack_centres(problem, learners)
        stacked = None if stacked is None or may_be_chance(problem.learning(stacked.y), stacked.centre) else stacked
        problem = problem.learning(stacked.y) if stacked else problem
        centre = stacked.centre if stacked else None
        novelty = centre and Novelty(problem, centre, task.proxies)
        self.unfamiliar = Unfamiliar(problem, variances_of(problem, centre), task.categories, novelty)
        if centre and self.reading:
            of_words = dict(zip(task.texts, centre.influence[problem.d :], strict=True))
            influence = [hypot(size, of_words.get(k, 0)) for k, size in enumerate(centre.influence[: problem.d])]
            centre = centre._replace(influence=influence)

        # 3. The members are grown, and weighed by their out-of-bag forecasts.
        self.members, records = grow_members(problem, centre)
        loss = loss_of_blend([*records.values()], records["fine"].w)
        self.weights = dict(zip(records, choose_weights(task.chooser, "blend", len(records), loss), strict=True))
        self.losses = (stacked.losses if stacked else {}) | {name: record.loss for name, record in records.items()}
        by_feature = columns_of([member.importances for member in self.members.values()])
        self.importances = as_shares([dot([*self.weights.values()], own) for own in by_feature])

        # 4. The better plain forest is the fallback for unfamiliar rows, and the guide to the point masses.
        self.plain = "smooth" if records["smooth"].loss < records["fine"].loss else "fine"
        self.guide = "isotonic" if "isotonic" in records else self.plain

        # 5. The adjustments are learned from the blend's own out-of-bag forecasts.
        by_row = zip(*(record.forecasts for record in records.values()), strict=True)
        blends = [self.blend(dict(zip(records, forecasts, strict=True))) for forecasts in by_row]
        self.support = Support(problem.y_by_unit, task.limits)
        self.adjustments = learn_adjustments(
            replace(records["fine"], forecasts=blends, guides=records[self.guide].forecasts),
            lambda _: self.unfamiliar,
            partial(small_sample, follows_median=not problem.signs),
            self.support.learn,
            recalibration,
            lambda held_out: Tails(held_out, self.support, bool(problem.signs)) if held_out.y else None,
        )

    def blend(self, forecasts: Mapping[str, Distribution]) -> Distribution:
        used = [name for name in forecasts if self.weights[name]]
        return quantile_average([forecasts[name] for name in used], [self.weights[name] for name in used])

    def forecast(self, row: Row, texts: Mapping[int, str] | None = None) -> Distribution:
        row = [*row, *self.reading.scores(texts or {})] if self.reading else row
        forecasts = {name: member.forecast(row) for name, member in self.members.items()}
        context = Context(1, forecasts[self.guide], row, lambda: forecasts[self.plain])
        return adjusted(self.blend(forecasts), self.adjustments, context)

    def out_of_bag(self, row: int) -> Distribution | None:
        """Return a task's row's forecast by the members that have trees which never saw it."""
        found = {name: own for name, member in self.members.items() if (own := member.out_of_bag(self.rows.index(row)))}
        if not any(self.weights[name] for name in found):
            return None
        return adjusted(self.blend(found), self.adjustments, Context(guide=found.get(self.guide)))

    def within(self, support: Support) -> "TabularModel":
        """Return the same model with another support, which its tails keep too."""
        changed = copy(self)
        changed.adjustments = [support if isinstance(each, Support) else copy(each) for each in self.adjustments]
        for tails in (each for each in changed.adjustments if isinstance(each, Tails)):
            tails.support = support
        return changed
