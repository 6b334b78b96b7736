"""How much of a curve is Cox's, how much the forest's, and how much the AFT model's."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._data.life_table import LifeTable
from ..._data.table import Values
from ..._forecasts.curves import Baseline
from ..._forecasts.distributions import row_blocks
from ..._forecasts.mixture import Mixture
from ..._trees.filled import Ensemble
from ..._trees.leaves import Leaves
from ..events.dispersion import WORTH_A_FORM
from ..problem.problem import SCORED_ROWS, Problem
from .aft import FittedAft
from .cox import baseline_steps, worth_of
from .effects import Periods

SHARES = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""Cox always has some, since a row's neighbours may all have been censored early. So has the forest, since a
tenth of it costs little where Cox is right, and bounds his error where he is not."""

AFT_SHARES = tuple(k / 10 for k in range(11))
N_PERIODS = 10  # at which curves are judged. Among all the times, a few neighbours would seem to rule most out
_LEAST_CHANCE = 1e-12  # so that one row cannot make a loss infinite


class Shares(NamedTuple):
    """Cox's share against the forest, and the AFT model's against both; the mean log loss of the blend and of each."""

    cox: float
    aft: float
    loss: float
    losses: dict[str, float]

    @property
    def weights(self) -> dict[str, float]:
        return {"forest": (1 - self.aft) * (1 - self.cox), "Cox": (1 - self.aft) * self.cox, "AFT": self.aft}


def _log_losses(curves: Floats, before: Floats, after: Floats, entries: Floats) -> Floats:
    """Return the negative logarithm of each row's chance of an end between two places, given its entry. Places count
    the periods, within which a curve is linear."""
    rows = np.arange(len(curves))
    widened = np.column_stack([np.ones(len(rows)), curves, np.zeros((len(rows), 2))])

    def outlasting(places: Floats) -> Floats:
        whole = places.astype(np.intp)
        return np.asarray((whole + 1 - places) * widened[rows, whole] + (places - whole) * widened[rows, whole + 1])

    chances = (outlasting(before) - outlasting(after)) / outlasting(entries)
    return np.asarray(-np.log(np.maximum(chances, _LEAST_CHANCE)))


def _places(subjects: LifeTable, ends: Floats, rows: Array) -> tuple[Floats, Floats, Floats]:
    """Return the places between which these rows ended, and those of their entries. An event is known by its period. A
    censored time or an entry lies as far into its period as the share of that one's events which came before."""
    ended = np.append(0, subjects.ending.cumsum())
    edges = np.append(0, subjects.times.searchsorted(ends, "right"))
    own = subjects.take(rows)
    passed, entries = np.interp(ended[[own.n_passed, own.n_missed]], ended[edges], np.arange(len(edges)))
    period = edges.searchsorted(own.n_passed, "right") - 1
    before = np.where(own.has_ended, np.maximum(period, entries), passed)
    return before, np.where(own.has_ended, period + 1, len(edges)), entries


def _holding(forest: Ensemble, values: Array) -> Leaves:
    """Return the forest's leaves, with these values in place of its targets."""
    order, w = np.argsort(values, kind="stable"), forest.targets.w
    ranked = Values(values[order].astype(np.float64), None if w is None else w[order])
    ranks = order.argsort()
    return Leaves.of(forest, ranked, lambda _: ranks)


def choose_shares(
    problem: Problem, subjects: LifeTable, forest: Ensemble, periods: Periods, ratios: Floats, aft: FittedAft | None
) -> Shares:
    """The subjects, and their hazard ratios in each period, are those of the problem's target."""
    coarse, new_codes = subjects.coarser(N_PERIODS)
    period_of = periods.of(coarse.times)
    steps = baseline_steps(coarse, ratios, period_of)
    baseline = Baseline(coarse.times, steps, period_of, 0, coarse.times[-1], False, aft and aft.residuals)
    scored = problem.some_rows("scored", SCORED_ROWS)
    before, after, starts = _places(subjects, coarse.times, scored)

    neighbours = Mixture(forest, forest.out_of_bag(problem.target.users_rows(scored)), forest.targets.w is not None)
    moves = np.eye(baseline.n_places)[new_codes]
    blocks = list(row_blocks(np.full(len(scored), len(moves))))
    tallies = np.vstack([*problem.workers.map(lambda rows: neighbours.take(rows).tally(len(moves)) @ moves, blocks)])
    entries = None
    if coarse.n_missed.any():
        entries = replace(neighbours, ensemble=_holding(forest, coarse.n_missed)).tally(len(steps) + 1)
    aft_steps = None
    if aft is not None:
        edges = aft.residuals.edges(subjects.times, subjects.times[-1])[subjects.times.searchsorted(coarse.times)]
        aft_steps = aft.residuals.steps(edges, aft.stacked.held_out[scored], np.ones(len(scored)))
    parts = tallies, entries, ratios[scored], aft_steps, starts.astype(np.uint32)

    count = worth_of(subjects) * float(subjects.w[scored].sum())

    @cache
    def loss(share: float, aft_share: float = 0.0) -> float:
        curves = replace(baseline, share=share, aft_share=aft_share).product_limits(*parts)
        optimism = (1 - aft_share) * share * periods.freedom / count  # the effects saw these outcomes
        return problem.target.average(_log_losses(curves, before, after, starts), scored) + optimism

    share = min(SHARES, key=loss)
    aft_share = min(AFT_SHARES if aft else [0.0], key=lambda own: count * loss(share, own) + WORTH_A_FORM * (own > 0))
    losses = {"forest": loss(SHARES[0]), "Cox": loss(1.0)} | ({"AFT": loss(share, 1.0)} if aft else {})
    return Shares(share, aft_share, loss(share, aft_share), losses)
