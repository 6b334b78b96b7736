"""Which members a fit grows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._trees.forest import shares
from ..problem.forests import Habit, fine, grow_ensemble, sharp, smooth
from ..problem.problem import Problem
from ..stack.stack import Stacked
from .centred import grow_centred
from .isotonic import Isotonic
from .member import Forest, Member

WORDS = {
    "fine": "the fine forest, whose small leaves suit a table with little noise",
    "sharp": "the sharp forest, whose exact thresholds suit a target that a few columns decide",
    "smooth": "the smooth forest, whose large leaves suit a noisy table",
    "centred": "the centred member: a forecast of the location, and a forest of what remains",
    "isotonic": "the isotonic member, whose quantiles rise with the centre",
}

_SHARP_MARGIN = 1.1  # times the best member's loss: a fine forest that is further behind has no use for a sharp one


class Grown(NamedTuple):
    member: Member
    importances: Floats


def _plain(problem: Problem, name: str, habit: Callable[[Problem], Habit]) -> Grown:
    ensemble, importances = grow_ensemble(problem, name, habit(problem))
    return Grown(Forest(ensemble), importances)


def grow_members(problem: Problem, stacked: Stacked | None) -> dict[str, Grown]:
    """The problem is blind to any constrained feature, so that only the stack follows those. Under constraints the
    centred member has one scale, and the isotonic member lets the spread follow the centre."""
    grown = {"fine": _plain(problem, "fine", fine), "smooth": _plain(problem, "smooth", smooth)}
    if stacked is None:
        return grown

    target = problem.target
    variance = target.squared_error(np.full(problem.n, target.mean))
    unexplained = min(1, target.squared_error(stacked.held_out) / (variance or 1))
    of_centre = shares(stacked.influence**2)
    centred, of_residuals = grow_centred(problem, stacked)
    grown["centred"] = Grown(centred, (1 - unexplained) * of_centre + unexplained * of_residuals)
    if problem.is_constrained:
        grown["isotonic"] = Grown(Isotonic.of(stacked.stack, centred.held_out, problem), of_centre)
    return grown


def further_members(problem: Problem, losses: dict[str, float]) -> dict[str, Grown]:
    """Given the out-of-bag losses so far. A target that is looked up from a few columns needs exact thresholds, and
    only a table on which the fine forest does well can be like that."""
    if losses["fine"] < min(losses["smooth"], _SHARP_MARGIN * min(losses.values())):
        return {"sharp": _plain(problem, "sharp", sharp)}
    return {}
