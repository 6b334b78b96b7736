"""The rank rule, which turns held-out scores into a threshold; for one model, or across the models of several folds.

Each row has a mass: 1, or 1/N if its unit has N rows. A group of total mass M gets a further mass of 1 at +∞, and its
threshold is the γ-quantile of the lot. With masses of 1 that is the ⌈γ(n + 1)⌉-th smallest score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base import checks
from .._base.cached import cached_property
from .._base.native import Array, Floats


def allowance(total: Floats, level: float) -> Floats:
    """The mass that may lie above the threshold. If it is negative, the threshold is infinite."""
    return total - max(level - checks.RANK_TOLERANCE, checks.RANK_TOLERANCE) * (total + 1)


@dataclass(frozen=True)
class Ranked:
    """Scores by group, and from the greatest within each. `above[i]` is the mass of all the scores before the i-th.
    There is one group more than was asked for, which is empty and stands for any other."""

    scores: Floats
    above: Floats
    starts: Array

    @classmethod
    def of(cls, scores: Floats, groups: Array, n_groups: int, masses: Floats | None = None) -> "Ranked":
        order = np.lexsort((-scores, groups))
        above = np.arange(len(scores) + 1.0) if masses is None else np.append(0, np.cumsum(masses[order]))
        return cls(np.append(scores[order], np.inf), above, groups[order].searchsorted(np.arange(n_groups + 2)))

    @cached_property
    def totals(self) -> Floats:
        return np.rint(np.diff(self.above[self.starts]))

    def first_past(self, start: Array, mass: Floats) -> Array:
        """The first score from `start` on that takes the mass passed over above `mass`."""
        return self.above.searchsorted(self.above[start] + mass, "right") - 1

    def thresholds(self, level: float) -> Floats:
        allowed = allowance(self.totals, level)
        place = np.minimum(self.first_past(self.starts[:-1], allowed), self.starts[1:] - 1)
        return np.asarray(self.scores[np.where(allowed >= 0, place, -1)])


def across_folds(
    folds: Sequence[Ranked], ends: Sequence[Callable[[Floats], Floats]], groups: Array, level: float
) -> Floats:
    """The same rule on the values ends[k](score), over the scores of every fold k; ends[k] rises with the score, and
    differs from row to row. That is the upper end of CV+.

    Each fold's values are already in order, so a row needs few of them. With a mass of A still allowed above the
    answer, look A/K down each of the K folds. Less than A lies above the greatest value found there, so that fold can
    be passed as far as that value, and the answer is the least value passed. This takes about K·log(n) steps, each of
    K values, and never all the values of a row.
    """
    rows = np.arange(len(groups))
    left = allowance(np.sum([fold.totals for fold in folds], axis=0), level)[groups]
    passed = np.array([fold.starts[groups] for fold in folds])
    answers = np.full(len(groups), np.inf)
    is_open = left >= 0
    while is_open.any():
        probes = np.empty_like(passed)
        values = np.empty(passed.shape)
        steps = np.empty(passed.shape)
        for k, (fold, end) in enumerate(zip(folds, ends, strict=True)):
            probe = fold.first_past(passed[k], np.maximum(left, 0) / len(folds))
            exists = probe < fold.starts[groups + 1]
            probes[k] = np.where(exists, probe, 0)
            steps[k] = fold.above[probes[k] + 1] - fold.above[passed[k]]
            values[k] = np.where(exists, end(fold.scores[probes[k]]), -np.inf)
        best = values.argmax(axis=0)
        is_open &= values[best, rows] > -np.inf
        answers[is_open] = np.minimum(answers, values[best, rows])[is_open]
        left -= np.where(is_open, steps[best, rows], 0)
        passed[best, rows] = np.where(is_open, probes[best, rows] + 1, passed[best, rows])
        is_open &= left >= 0
    return answers
