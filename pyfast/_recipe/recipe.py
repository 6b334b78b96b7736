"""The recipe of AutoForestRegressor: which centres and members are fitted, and how they are weighed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.native import Floats
from .._base.stored import Stored
from .._data.table import Targets
from .._trees.forest import shares
from .additive import additive, multiplicative
from .blend import LEVELS, Blend, Doubt, best_spread, blended, frugal_blend, mean_pinball
from .boosting import boosted
from .centre import Candidate
from .chain import chained
from .isotonic import Isotonic
from .kernel import kernel
from .members import Centred, Member, fine_options, grow_forest, of_residuals, smooth_options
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

_OVERRUN = 0.5  # of the targets' range: how far beyond it a centre may go
_LEAST_SHARPENING = 0.8
_FEW_GAPS = 10  # rows, too few for a centre to learn what a gap means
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
    scale = Scale() if is_constrained else Scale.learn(blind, stacked.held_out)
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


def _doubt(problem: Problem, stacked: Stacked | None) -> Doubt:
    n_gaps = np.array([np.isnan(column[: problem.n]).sum() for column in problem.table.x])
    variances = np.zeros(problem.d)
    if stacked is not None:
        residual = max(problem.squared_error(stacked.held_out), 1e-12 * (stacked.influence**2).sum())
        variances = stacked.influence**2 / (residual or 1)
    return Doubt(np.where(n_gaps < problem.n, variances, 0), n_gaps < _FEW_GAPS, problem.table.n_labels > 0)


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
    members = {name: each.member for name, each in grown.items()}

    rows = problem.some_rows("scored", SCORED_ROWS)
    quantiles = dict(
        zip(
            members,
            problem.workers.map(lambda one: one.out_of_bag(targets.rows[rows]).ppf(LEVELS), list(members.values())),
            strict=True,
        )
    )
    scored = ~np.isnan([own[:, 0] for own in quantiles.values()]).any(axis=0)
    rows, quantiles = rows[scored], {name: own[scored] for name, own in quantiles.items()}
    y, w = problem.y[rows], None if problem.w is None else problem.w[rows]
    weights, losses, spread = np.eye(len(members))[0], dict.fromkeys(members, np.nan), 1.0
    if len(rows):
        losses = {name: mean_pinball(own, y, w) for name, own in quantiles.items()}
        weights = frugal_blend(list(quantiles.values()), y, w)
    blend = blended(list(quantiles.values()), weights)
    weight_of = dict(zip(members, weights.tolist(), strict=True))
    if stacked is not None and isinstance(centred := members["centred"], Centred) and weight_of["centred"]:
        residuals = weight_of["centred"] * (quantiles["centred"] - stacked.held_out[rows, None])
        spread = best_spread(blend, residuals, y, w)
        members["centred"], blend = replace(centred, spread=spread), blend + (spread - 1) * residuals
        spread *= stacked.sharpening

    plain = "smooth" if losses["smooth"] < losses["fine"] else "fine"
    guide = "isotonic" if "isotonic" in members else plain
    kept = [name for name in members if weight_of[name] or name in (plain, guide)]
    return Cooked(
        Blend(
            members=tuple(members[name] for name in kept),
            weights=np.array([weight_of[name] for name in kept]),
            plain=kept.index(plain),
            guide=kept.index(guide),
            support=_support(targets, limits, blend, y),
            doubt=_doubt(problem, stacked),
        ),
        Report(
            members=tuple((name, losses[name], weight_of[name]) for name in members),
            centres=() if stacked is None else stacked.report,
            blend_loss=mean_pinball(blend, y, w) if len(rows) else np.nan,
            spread=spread,
        ),
        shares(blended([each.importances for each in grown.values()], weights)),
    )
