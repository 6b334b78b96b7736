"""Stacking: one centre from several, μ(x) = Σ aₖ·μₖ(x).

The weights aₖ are chosen by greedy ensemble selection, for the target's loss on the held-out predictions. Learners are
tried from the cheapest, and each is shown the stack so far, so that a costly one can give up early.

A centre is clipped to the targets' range, widened by half of itself on each side, so that a line cannot run far on one
odd row. A rate first gets the centres of `poisson.py`. Any other could fall below zero, so its floor is a quarter of
the least rate that those gave.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import zip_longest
from typing import NamedTuple

from ...algebra import Vector, columns_of, dot
from ...grid import limits
from ..problem.problem import Problem, Row
from ..scoring.weights import NEGLIGIBLE, choose_weights, greedy_selection
from .centre import Candidate, Incumbent, Learner
from .poisson import poisson_candidates


def clipped(candidate: Candidate, low: float, high: float) -> Candidate:
    return candidate._replace(
        predict=lambda row: max(low, min(candidate.predict(row), high)),
        held_out=[max(low, min(value, high)) for value in candidate.held_out],
        altered=lambda row, cells: max(low, min(candidate.probe(row, cells), high)),
    )


def explained(problem: Problem, held_out: Vector) -> Problem:
    """A clipped target is no outlier after all, if a held-out prediction of it comes twice as near as its clipping."""
    rows = zip(problem.table.y, problem.y, held_out, strict=True)
    return problem.learning([true if 2 * abs(true - own) < abs(true - y) else y for true, y, own in rows])


def may_extrapolate(problem: Problem, candidate: Candidate, incumbent: Incumbent) -> bool:
    """A user's own model that beats the other centres may well hold beyond the data, and is not clipped."""
    judging = explained(problem, candidate.held_out)
    return candidate.is_users_own and (incumbent is None or judging.loss(candidate.held_out) < judging.loss(incumbent))


def combined(candidates: Sequence[Candidate], weights: Vector) -> Candidate:
    def predict(row: Row) -> float:
        return float(dot(weights, [candidate.predict(row) for candidate in candidates]))

    return Candidate(
        predict,
        held_out=[dot(weights, own) for own in columns_of([candidate.held_out for candidate in candidates])],
        influence=[dot(weights, own) for own in zip_longest(*(each.influence for each in candidates), fillvalue=0)],
        altered=lambda row, cells: dot(weights, [candidate.probe(row, cells) for candidate in candidates]),
    )


class Stacked(NamedTuple):
    """The stack, each centre's held-out loss, and the targets by which those were judged."""

    centre: Candidate
    losses: dict[str, float]
    y: Sequence[Fraction]


def stack_centres(problem: Problem, learners: Mapping[str, Learner], unseen: Sequence[Row] = ()) -> Stacked | None:
    """Return None if there is no centre, as on a single unit, where none can be judged. A rate always has one.

    `unseen` are training rows that have no weight in this problem.
    """
    low, high = limits(problem.y, 1 / 2)
    found: dict[str, Candidate] = {}
    negligible = NEGLIGIBLE
    if problem.point_loss.has_log_link:
        found = poisson_candidates(problem)
        low = min(min([*own.held_out, *map(own.predict, unseen)]) for own in found.values()) / 4
        found = {name: clipped(own, low, high) for name, own in found.items()}
        negligible = 0  # most of a deviance is noise, so no saving of it is negligible
    judging = problem

    def loss(weights: Vector) -> float:
        return judging.loss(combined([*found.values()], weights).held_out)

    for name, learner in learners.items() if problem.n_units > 1 else ():
        incumbent = combined([*found.values()], greedy_selection(len(found), loss)).held_out if found else None
        if candidate := learner(problem, incumbent):
            found[name] = candidate if may_extrapolate(problem, candidate, incumbent) else clipped(candidate, low, high)
            judging = explained(judging, candidate.held_out) if candidate.is_users_own else judging
    if not found:
        return None
    weights = choose_weights(problem.chooser, "stack", len(found), loss, negligible)
    losses = {name: judging.loss(own.held_out) for name, own in found.items()}
    return Stacked(combined([*found.values()], weights), losses, judging.y)
