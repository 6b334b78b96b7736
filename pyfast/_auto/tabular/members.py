"""Growing the members of the blend."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._base.workers import Workers
from ..._forecasts.distributions import Distributions
from ..._forecasts.maps import Affine
from ..._forecasts.mixture import Mixture, OutOfBag
from ..._trees.compact import Cells, compacted
from ..._trees.filled import Ensemble
from ..._trees.forest import shares
from ..._trees.grid import Grid, is_common
from ..learners.forest import Forest, Member
from ..learners.scale import Scale
from ..learners.stack import Stacked
from ..problem.forests import ForestSettings, Growing, fine, sharp, smooth
from ..problem.problem import SCORED_ROWS, Problem
from ..problem.task import Task
from ..scoring.held_out import HeldOut, blend_weights, on_common_rows, scored_on
from .centred import Centred, scaled_residuals
from .isotonic import Isotonic, cross_fitted_curve

WORDS = {
    "fine": "the fine forest, whose small leaves suit a table with little noise",
    "sharp": "the sharp forest, whose exact thresholds suit a target that a few columns decide",
    "smooth": "the smooth forest, whose large leaves suit a noisy table",
    "centred": "the centred member: a forecast of the location, and a forest of its residuals",
    "isotonic": "the isotonic member, whose quantiles rise with the centre",
}

_SHARP_MARGIN = 1.1  # times the best member's loss: a fine forest that is further behind has no use for a sharp one
_NEXT_TO_NOTHING = 0.02  # of the targets' mean absolute deviation: about a twentieth of a constant forecast's loss

_MOST_JUDGED = 1000  # rows, that tell whether a target is looked up
FIRST_TREES = 40  # of each forest: enough to be judged by, and for a member that has a small weight
SMALL_TABLE = 3000  # rows, up to which trees cost so little that every forest has all of its own
_WIDE = 40  # features: a table with twice as many is small only up to half of those rows
_FINISHED = "fine", "smooth"  # sharp trees differ little, and a centre leaves little to its forest
_RESIDUAL_LEAVES = 4, 64  # rows: where the centre explains all, what it leaves is fine detail, and otherwise noise
LEADING = 0.3  # the weight from which a member is worth all its trees, whose noise counts by the square of that


class Grown(NamedTuple):
    """A member's out-of-bag forecasts of the training rows. `kept` makes the member that a model stores, and the same
    forecasts from that. `finish` grows the rest of its trees."""

    held_out: Distributions
    importances: Floats
    kept: Callable[[Cells], tuple[Member, Distributions]]
    finish: "Callable[[], Grown] | None" = None


def _begun(growing: Growing, made_of: Callable[[Ensemble, Floats], Grown]) -> Grown:
    def whole() -> Grown:
        return made_of(*growing.up_to(growing.forest_settings.n_trees))

    if growing.problem.n * max(1, growing.problem.d / _WIDE) <= SMALL_TABLE:
        return whole()
    first = made_of(*growing.up_to(FIRST_TREES))
    return first._replace(finish=whole) if growing.name in _FINISHED else first


def _is_looked_up(ensemble: Ensemble) -> bool:
    """Return whether the out-of-bag median is the very target, for most of the rows whose value is not common."""
    targets = ensemble.targets
    values, value_of, counts = np.unique(targets.y, return_inverse=True, return_counts=True)
    ranks = np.flatnonzero(~is_common(values, counts)[value_of])
    ranks = ranks[:: len(ranks) // _MOST_JUDGED + 1]
    tied = ranks[counts[value_of[ranks]] > 1]
    if 2 * len(tied) <= len(ranks):
        return False
    medians = Mixture(ensemble, ensemble.out_of_bag(targets.rows[tied]), targets.w is not None).ppf(np.array([[0.5]]))
    return bool(2 * (medians[:, 0] == targets.y[tied]).sum() > len(ranks))


def _kept_forest(trees: OutOfBag, workers: Workers, cells: Cells) -> tuple[Forest, OutOfBag]:
    trees = replace(trees, ensemble=compacted(trees.ensemble, cells, workers))
    return Forest.of(trees), trees


def _plain(problem: Problem, name: str, settings: Callable[[Problem], ForestSettings]) -> Grown:
    def made_of(ensemble: Ensemble, gains: Floats) -> Grown:
        grid = Grid.of(ensemble.targets.y, ensemble.targets.w, _is_looked_up(ensemble), units=problem.units)
        trees = OutOfBag.on_grid(ensemble, grid, problem.workers)
        return Grown(trees, gains, partial(_kept_forest, trees, problem.workers))

    return _begun(Growing(problem, name, settings(problem)), made_of)


def _centred(problem: Problem, stacked: Stacked) -> Grown:
    target = problem.target
    variance = target.squared_error(np.full(problem.n, target.mean))
    unexplained = min(1, target.squared_error(stacked.held_out) / (variance or 1))
    # Under constraints no learner follows fine detail, so more of that is left to this forest.
    leaf = round(np.interp(unexplained, [0, 1], _RESIDUAL_LEAVES) / (2 if problem.is_constrained else 1))
    by_rank = stacked.held_out[: problem.n]
    # A scale that follows the centre could move a quantile against a constraint.
    scale = Scale() if problem.is_constrained else Scale.learn(by_rank, target.y, target.weights_of())
    remaining = problem.with_true_values(scaled_residuals(target.true.y - by_rank, scale.at(by_rank)))
    centres = target.in_users_order(stacked.held_out)

    def made_of(ensemble: Ensemble, gains: Floats) -> Grown:
        trees = OutOfBag.on_grid(ensemble, None, problem.workers)
        held_out = Affine(trees, scale.at(centres), centres)

        def kept(cells: Cells) -> tuple[Member, Distributions]:
            forest, residuals = _kept_forest(trees, problem.workers, cells)
            return Centred(stacked.stack.compacted(cells), scale, forest), replace(held_out, base=residuals)

        return Grown(held_out, (1 - unexplained) * shares(stacked.influence**2) + unexplained * gains, kept)

    return _begun(Growing(remaining, "centred", smooth(remaining, leaf)), made_of)


def _isotonic(problem: Problem, stacked: Stacked) -> Grown:
    curve, held_out = cross_fitted_curve(problem, problem.target.in_users_order(stacked.held_out))
    return Grown(held_out, shares(stacked.influence**2), lambda _: (Isotonic(stacked.stack, curve), held_out))


def needs_exact_thresholds(scored: dict[str, HeldOut]) -> bool:
    """Return whether the target seems to be looked up from a few columns. The fine forest then does well; or, if many
    other columns distract it, some member leaves next to nothing unexplained."""
    y, w = scored["fine"].winsorised, scored["fine"].w
    if not len(y):
        return False
    best = min(own.loss for own in scored.values())
    deviation = float(np.average(np.abs(y - np.average(y, weights=w)), weights=w))
    return scored["fine"].loss < min(scored["smooth"].loss, _SHARP_MARGIN * best) or best < _NEXT_TO_NOTHING * deviation


class Members:
    """The members that a fit grows, with their records of the scored rows and their weights in the blend.

    No forest can obey a constraint, so none sees a constrained feature. The centred member then has one scale, and an
    isotonic member lets the spread follow the centre.
    """

    def __init__(self, task: Task, problem: Problem, stacked: Stacked | None) -> None:
        self._task = task
        self._winsorised = problem.target.in_users_order(np.append(problem.target.y, np.zeros(len(task.y) - problem.n)))
        self._rows = problem.target.users_rows(problem.some_rows("scored", SCORED_ROWS))
        self._tabulated = dict[str, HeldOut]()
        self.grown = dict[str, Grown]()

        blind = problem.blind_to(np.flatnonzero(problem.signs))
        first = {"fine": _plain(blind, "fine", fine), "smooth": _plain(blind, "smooth", smooth)}
        if stacked is not None:
            first["centred"] = _centred(blind, stacked)
            if problem.is_constrained:
                first["isotonic"] = _isotonic(blind, stacked)
        self._add(first)
        if needs_exact_thresholds(self.scored):
            self._add({"sharp": _plain(blind, "sharp", sharp)})
        self.weights = self._weigh()
        leading = {name: own.finish for name, own in self.grown.items() if own.finish and self.weights[name] >= LEADING}
        if leading:
            self._add({name: finish() for name, finish in leading.items()})
            self.weights = self._weigh()

    def _add(self, more: dict[str, Grown]) -> None:
        self.grown |= more
        records = {name: self.record_of(each.held_out) for name, each in more.items()}
        self._tabulated |= scored_on(self._rows, records, self._task.workers)
        self.scored = on_common_rows(self._tabulated)

    def _weigh(self) -> dict[str, float]:
        return dict(zip(self.scored, blend_weights([*self.scored.values()]).tolist(), strict=True))

    def record_of(self, forecasts: Distributions) -> HeldOut:
        return HeldOut.of(self._task, forecasts, self._winsorised)

    @property
    def plain(self) -> str:
        """The better plain forest, which is the fallback for unfamiliar rows."""
        return "smooth" if self.scored["smooth"].loss < self.scored["fine"].loss else "fine"

    @property
    def guide(self) -> str:
        """The member that places the point masses."""
        return "isotonic" if "isotonic" in self.grown else self.plain

    @property
    def needed(self) -> list[str]:
        """Those that a forecast reads."""
        return [name for name in self.grown if self.weights[name] or name in (self.plain, self.guide)]
