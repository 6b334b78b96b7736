"""The recipe of AutoForestRegressor: which centres and members are fitted, and how they are weighed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.findings import warn
from .._base.native import Array, Floats
from .._base.stored import Stored
from .._data.table import Targets
from .._forecasts.coverage import Coverage, effective_count
from .._trees.forest import shares
from .additive import additive, multiplicative
from .blend import LEVELS, Blend, best_spread, blended, frugal_blend, mean_pinball
from .boosting import boosted
from .caution import TAILS, FewUnits, covering_tail
from .centre import Candidate
from .chain import chained
from .doubt import Doubt
from .isotonic import Isotonic
from .kernel import kernel
from .members import Centred, Member, fine_options, grow_forest, of_residuals, sharp_options, smooth_options
from .problem import Problem
from .scale import Scale
from .stack import Stack, frugal_weights, stack_weights
from .support import Support, find_atoms, find_lattice

CENTRES: dict[str, Callable[[Problem, Floats | None], Candidate | None]] = {
    "additive": additive,
    "multiplicative": multiplicative,
    "boosted": boosted,
    "kernel": kernel,
    "chained": chained,
}
"""From the cheapest. Each is told the held-out predictions of those before it, so that it can give up early."""

QUICK_CENTRES = ("additive", "multiplicative", "boosted")
"""They are also the ones that can be monotone."""

SCORED_ROWS = 20_000
SHARP_MARGIN = 1.1  # times the best member's loss: a fine forest that is further behind has no use for a sharp one

_OVERRUN = 0.5  # of the targets' range: how far beyond it a centre may go
_LEAST_SHARPENING = 0.8
_MEDIAN = LEVELS.size // 2
_KEPT_MASS = 0.9  # of the mass at an atom, without which it needs an anchor


@dataclass(frozen=True, eq=False)
class Report(Stored):
    """The name, held-out loss and weight of each member and of each centre."""

    members: tuple[tuple[str, float, float], ...]
    centres: tuple[tuple[str, float, float], ...]
    blend_loss: float
    spread: float


class Stacked(NamedTuple):
    stack: Stack
    held_out: Floats
    influence: Floats
    sharpening: float
    report: tuple[tuple[str, float, float], ...]


class Cooked(NamedTuple):
    blend: Blend
    report: Report
    importances: Floats


def stack_centres(problem: Problem, names: Collection[str]) -> Stacked:
    rows = problem.some_rows("scored", SCORED_ROWS)
    w = None if problem.w is None else problem.w[rows]
    least, most = problem.y_range
    low, high = least - _OVERRUN * (most - least), most + _OVERRUN * (most - least)
    found, rival = dict[str, Candidate](), None
    for name in names:
        try:
            candidate = CENTRES[name](problem, rival)
        except np.linalg.LinAlgError:
            continue
        if candidate is not None and np.isfinite(candidate.held_out).all():
            found[name] = replace(candidate, held_out=np.clip(candidate.held_out, low, high))
            errors = np.column_stack([problem.y[rows] - each.held_out[rows] for each in found.values()])
            rival = blended([each.held_out for each in found.values()], stack_weights(errors, w))
    weights, losses = frugal_weights(errors, w), np.average(np.abs(errors), axis=0, weights=w)
    kept = [each for each, weight in zip(found.values(), weights, strict=True) if weight]
    stack = Stack(tuple(each.centre for each in kept), weights[weights > 0], float(low), float(high))
    held_out = stack.combine([each.held_out for each in kept])
    ambiguity = float(stack.weights**2 @ [each.ambiguity for each in kept]) / (problem.squared_error(held_out) or 1)
    return Stacked(
        stack=stack,
        held_out=held_out,
        influence=blended([each.influence for each in kept], stack.weights),
        sharpening=float(np.sqrt(max(1 - ambiguity, _LEAST_SHARPENING**2))),
        report=tuple(zip(found, losses.tolist(), weights.tolist(), strict=True)),
    )


class _Grown(NamedTuple):
    member: Member
    importances: Floats


def _plain_members(problem: Problem, targets: Targets) -> dict[str, _Grown]:
    return {
        "fine": _Grown(*grow_forest(problem, targets, "fine", fine_options(problem), share=0.7, n_trees=100)),
        "smooth": _Grown(*grow_forest(problem, targets, "smooth", smooth_options(problem), share=0.5, n_trees=100)),
    }


def _centred_members(blind: Problem, targets: Targets, stacked: Stacked) -> dict[str, _Grown]:
    """Under constraints, the residuals follow neither the constrained features nor the centre, so that they cannot
    undo a direction. The isotonic member then lets the spread follow the centre."""
    in_users_order = np.empty(len(stacked.held_out))
    in_users_order[targets.rows] = stacked.held_out
    is_constrained = bool(blind.signs.any())
    scale = (
        Scale()
        if is_constrained
        else Scale.learn(stacked.held_out[: blind.n], blind.y, blind.weights_of(np.arange(blind.n)))
    )
    remaining, residuals = of_residuals(blind, targets, stacked.held_out, scale)
    forest, gains = grow_forest(remaining, residuals, "centred", smooth_options(remaining), share=0.5, n_trees=100)

    of_centre = shares(stacked.influence**2)
    unexplained = min(
        1, blind.squared_error(stacked.held_out) / (blind.squared_error(np.full(blind.n, blind.average(blind.y))) or 1)
    )
    importances = (1 - unexplained) * of_centre + unexplained * gains
    centred = Centred(stacked.stack, in_users_order, forest, stacked.sharpening, scale=scale)
    members = {"centred": _Grown(centred, importances)}
    if is_constrained:
        members["isotonic"] = _Grown(Isotonic.of(stacked.stack, in_users_order, blind, targets), of_centre)
    return members


def _support(targets: Targets, limits: tuple[float, float], quantiles: Floats, y: Floats) -> Support:
    """An end that many targets share is a limit. An atom gets an anchor if the blend's quantiles would smear it."""
    atoms, (low, high) = find_atoms(targets.y), limits
    low = float(targets.y[0]) if targets.y[0] in atoms else low
    high = float(targets.y[-1]) if targets.y[-1] in atoms else high
    support = Support(low, high, find_lattice(targets.y), np.empty(0))
    confined = support.confine(quantiles)
    is_smeared = [not len(y) or (confined == atom).mean() < _KEPT_MASS * (y == atom).mean() for atom in atoms]
    return replace(support, anchors=atoms[np.array(is_smeared, bool)])


class _Scored(NamedTuple):
    """The rows that judge the members: their places in the problem, targets, weights and units."""

    rows: Array
    y: Floats
    w: Floats
    units: Array

    @classmethod
    def of(cls, problem: Problem, rows: Array) -> "_Scored":
        return cls(rows, problem.y[rows], problem.weights_of(rows), problem.units_of(rows))

    def loss(self, quantiles: Floats) -> float:
        return mean_pinball(quantiles, self.y, self.w) if len(self.rows) else np.nan


def _out_of_bag(problem: Problem, targets: Targets, grown: dict[str, _Grown], rows: Array) -> dict[str, Floats]:
    found = problem.workers.map(lambda one: one.member.out_of_bag(targets.rows[rows]).ppf(LEVELS), [*grown.values()])
    return dict(zip(grown, found, strict=True))


def _complete(quantiles: dict[str, Floats]) -> Array:
    """Whether every member has a forecast of each row."""
    return np.asarray(~np.isnan([own[:, 0] for own in quantiles.values()]).any(axis=0))


def _wants_sharp(problem: Problem, rows: Array, quantiles: dict[str, Floats]) -> bool:
    """A target that is looked up from a few columns needs exact thresholds. Only a table on which the fine forest
    does well can be like that."""
    known = _complete(quantiles)
    scored = _Scored.of(problem, rows[known])
    losses = {name: scored.loss(own[known]) for name, own in quantiles.items()}
    return losses["fine"] < min(losses["smooth"], SHARP_MARGIN * min(losses.values()))


def _cautious(blend: Blend, quantiles: Floats, scored: _Scored, targets: Targets, is_constrained: bool) -> Blend:
    """Allow for few units. Then, if the 90% intervals still miss too many held-out rows, take them further out."""
    medians = quantiles[:, _MEDIAN]
    scale = Scale() if is_constrained else Scale.learn(medians, scored.y, scored.w)
    blend = replace(blend, few_units=FewUnits.learn(quantiles, LEVELS[0], scored.y, scored.w, scored.units, scale))
    ends = blend.support.confine(quantiles[:, [0, -1]])
    if Coverage.of(ends, scored.y, scored.w, scored.units).is_short:
        levels = np.array([[*reversed(TAILS), *(1 - np.array(TAILS))]])
        found = blend.out_of_bag(targets.rows[scored.rows]).ppf(levels)
        blend = replace(blend, tail=covering_tail(found, scored.y, scored.w, scored.units))
        if (widest := Coverage.of(found[:, [0, -1]], scored.y, scored.w, scored.units)).is_poor:
            warn(
                f"This model's 90% intervals cover only {widest.share:.0%} of its out-of-bag rows, however far out in "
                "its forecasts they are taken. Wrap it in ConformalRegressor."
            )
    return blend


def cook(
    problem: Problem, targets: Targets, limits: tuple[float, float], centres: Collection[str] = tuple(CENTRES)
) -> Cooked:
    """Fit the centres, grow the members, and weigh them by their out-of-bag forecasts."""
    constrained = np.flatnonzero(problem.signs)
    blind = problem.blind_to(constrained)
    grown, stacked = _plain_members(blind, targets), None
    if problem.holdout.n_units > 1:
        stacked = stack_centres(problem, QUICK_CENTRES if len(constrained) else centres)
        grown |= _centred_members(blind, targets, stacked)
    rows = problem.some_rows("scored", SCORED_ROWS)
    quantiles = _out_of_bag(problem, targets, grown, rows)
    if _wants_sharp(problem, rows, quantiles):
        grown["sharp"] = _Grown(*grow_forest(blind, targets, "sharp", sharp_options(blind), share=0.6, n_trees=50))
        quantiles |= _out_of_bag(problem, targets, {"sharp": grown["sharp"]}, rows)
    members = {name: each.member for name, each in grown.items()}

    known = _complete(quantiles)
    scored = _Scored.of(problem, rows[known])
    quantiles = {name: own[known] for name, own in quantiles.items()}
    losses = {name: scored.loss(own) for name, own in quantiles.items()}
    weights = frugal_blend(list(quantiles.values()), scored.y, scored.w) if known.any() else np.eye(len(members))[0]
    weight_of = dict(zip(members, weights.tolist(), strict=True))
    average, spread = blended(list(quantiles.values()), weights), 1.0
    if stacked is not None and isinstance(centred := members["centred"], Centred) and weight_of["centred"]:
        residuals = weight_of["centred"] * (quantiles["centred"] - stacked.held_out[scored.rows, None])
        spread = best_spread(average, residuals, scored.y, scored.w, effective_count(scored.units, scored.w))
        members["centred"] = replace(centred, spread=spread)
        average = average + (spread - 1) * residuals
        spread *= stacked.sharpening

    plain = "smooth" if losses["smooth"] < losses["fine"] else "fine"
    guide = "isotonic" if "isotonic" in members else plain
    kept = [name for name in members if weight_of[name] or name in (plain, guide)]

    def leaning_loss(some: Array, lean: float) -> float:
        leaning = (1 - lean) * average[some] + lean * quantiles[plain][some]
        return mean_pinball(leaning, scored.y[some], scored.w[some])

    if stacked is None:
        doubt = Doubt.of(problem, np.zeros(problem.d), 0.0)
    else:
        doubt = Doubt.of(problem, stacked.influence, problem.squared_error(stacked.held_out))
    blend = Blend(
        members=tuple(members[name] for name in kept),
        weights=np.array([weight_of[name] for name in kept]),
        plain=kept.index(plain),
        guide=kept.index(guide),
        support=_support(targets, limits, average, scored.y),
        doubt=doubt.tested(problem, scored.rows, leaning_loss),
    )
    return Cooked(
        _cautious(blend, average, scored, targets, bool(len(constrained))) if known.any() else blend,
        Report(
            members=tuple((name, losses[name], weight_of[name]) for name in members),
            centres=() if stacked is None else stacked.report,
            blend_loss=scored.loss(average),
            spread=spread,
        ),
        shares(blended([each.importances for each in grown.values()], weights)),
    )
