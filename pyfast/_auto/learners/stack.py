"""Stacking: the learners are tried in turn, and their centres are weighed by the target's held-out loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._trees.compact import Cells
from ..problem.problem import SCORED_ROWS, Problem
from ..problem.target import Target
from ..scoring.weights import NEGLIGIBLE, greedy_selection, pruned_selection, weighted_sum
from .centre import Candidate, Centre, Learner
from .driver import cross_fit
from .poisson import poisson_candidates

Score = tuple[str, float, float]
"""A name, its held-out loss and its weight."""

# Of the targets' range. A linear centre can run far on one odd row, and would then decide the stack.
OVERRUN = 0.5
_FLOOR = 0.25  # of the least rate that a centre with a log link gave a held-out row. The others can fall below zero


@dataclass(frozen=True, eq=False)
class Stack(Stored):
    """Centres are held between `low` and `high`, so that no far row gets an absurd one; but see `Given`."""

    centres: tuple[Centre, ...]
    weights: Floats
    low: float
    high: float

    def __post_init__(self) -> None:
        require(all(isinstance(centre, Centre) for centre in self.centres), "an unknown centre")
        require(self.weights.shape == (len(self.centres),) and self.centres, "weights of other centres")

    def predict(self, encoded: Encoded) -> Floats:
        held = (centre.held_within(centre.predict(encoded), self.low, self.high) for centre in self.centres)
        return weighted_sum(held, self.weights)

    def compacted(self, cells: Cells) -> "Stack":
        return replace(self, centres=tuple(centre.compacted(cells) for centre in self.centres))


class Stacked(NamedTuple):
    """A stack, with what a `Candidate` has for one centre; and the score and the settings of each centre. `target`
    is the problem's, with any value that a centre has explained no longer clipped. `by_centre` has each one's held-out
    predictions."""

    stack: Stack
    target: Target
    held_out: Floats
    influence: Floats
    scores: tuple[Score, ...]
    settings: dict[str, dict[str, Any]]
    by_centre: dict[str, Floats]


def stack_centres(problem: Problem, learners: Sequence[Learner]) -> Stacked | None:
    """Return the stack of the learners that obey the problem's signs, or None if they all gave up, as on a single unit.

    A target with a log link first gets the centres that have one, and always has a stack. Most of its deviance is
    noise, so every row judges it and no saving is negligible.
    """
    target = problem.target
    scored = problem.some_rows("scored", SCORED_ROWS)
    negligible = NEGLIGIBLE
    low, high = target.limits(OVERRUN)
    found = dict[str, Candidate]()
    if target.loss.has_log_link:
        scored, negligible = np.arange(problem.n), 0
        found = poisson_candidates(problem)
        low = _FLOOR * min(float(candidate.held_out.min()) for candidate in found.values())

    def held_out() -> Floats:
        return np.array([each.centre.held_within(each.held_out, low, high) for each in found.values()])

    def losses(predicted: Floats) -> Floats:
        return target.losses(predicted, scored)

    for learner in (each for each in learners if each.obeys_signs or not problem.is_constrained):
        so_far = held_out()
        incumbent = weighted_sum(so_far, greedy_selection(so_far[:, scored], losses)) if found else None
        if (candidate := cross_fit(learner, problem, incumbent)) is not None:
            found[learner.name] = candidate
            target = target.explained_by(candidate.held_out) if learner.learns_true_values else target
    if not found:
        return None

    predicted = held_out()
    weights = pruned_selection(predicted[:, scored], losses, negligible)
    kept = tuple(candidate.centre for candidate, weight in zip(found.values(), weights, strict=True) if weight)
    return Stacked(
        stack=Stack(kept, weights[weights > 0], low, high),
        target=target,
        held_out=weighted_sum(predicted, weights),
        influence=weighted_sum((candidate.influence for candidate in found.values()), weights),
        scores=tuple(zip(found, losses(predicted[:, scored]).tolist(), weights.tolist(), strict=True)),
        settings={name: candidate.settings for name, candidate in found.items()},
        by_centre={name: candidate.held_out for name, candidate in found.items()},
    )
