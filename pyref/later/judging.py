"""Judging the followers on their trials: their weights by horizon, and the padding for few stretches of time."""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra import Matrix, columns_of
from ..auto.blend import padding_of
from ..auto.chooser import Chooser
from ..auto.weights import LEVELS, Judge, frugal_blend, weighted_sum
from .follower import Follower, tamed_by_row
from .trials import Trials


class Verdict(NamedTuple):
    """Each follower's weight at each knot; and what to add to the quantiles, in the scale of the first follower."""

    weights: Matrix
    padding: list[float] | None


def outcomes(trials: Trials, followers: Sequence[Follower]) -> list[float]:
    """An outcome is wild, and is clipped, only as far as it is beyond every follower."""
    tamed = []
    for follower in followers:
        errors = tamed_by_row([own.scaled(y) for own, y in zip(follower.located, trials.y, strict=True)], trials.rows)
        tamed.append([own.centre + own.scale * error for own, error in zip(follower.located, errors, strict=True)])
    pairs = zip(trials.y, columns_of(tamed), strict=True)
    return [min(own, key=lambda value: abs(value - y)) for y, own in pairs]


def judge(trials: Trials, followers: Sequence[Follower], chooser: Chooser) -> Verdict:
    """Quantiles out of bag are measured in the first follower's scale, so that small series count as large ones do."""
    first = followers[0]
    tamed = outcomes(trials, followers)
    known = []
    quantiles = []  # of each known trial, by each follower
    for k, located in enumerate(first.located):
        laws = [law for follower in followers if (law := follower.out_of_bag(k))]
        if len(laws) == len(followers):
            known.append(k)
            quantiles.append([[located.scaled(float(law.ppf(level))) for level in LEVELS] for law in laws])
    y = [first.located[k].scaled(tamed[k]) for k in known]
    w = [trials.w[k] for k in known]
    horizons = [trials.horizons[k] for k in known]

    def blend_at(knot: int, says: dict[int, float]) -> list[float]:
        by_follower = {str(number): [quantiles[k][number] for k in says] for number in range(len(followers))}
        at_knot = Judge([y[k] for k in says], [*says.values()], by_follower)
        return chooser.choose(f"blend at {knot}", frugal_blend(at_knot), lambda own: at_knot.loss(at_knot.average(own)))

    weights = list(map(blend_at, first.knots.horizons, first.knots.says(horizons, w)))

    # A stretch of time is a unit: as far as its errors are shared, the trials have seen only a few of them.
    # Three are the fewest that can show how much they share.
    average = [
        weighted_sum([[one] for one in own], first.knots.at(horizon, weights))[0]
        for own, horizon in zip(quantiles, horizons, strict=True)
    ]
    stretches = trials.stretches(3)
    return Verdict(weights, padding_of(average, y, [1] * len(y), w, [stretches[k] for k in known]))
