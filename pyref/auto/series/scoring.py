"""The blend of the series model's members, and its adjustments. Both are learned from the back-tests.

The members' quantile functions are averaged, with weights that are chosen at each knot of the horizon by the pinball
loss. Errors are measured in the first member's scale, so that small series count as large ones do.

The blend is then held to its own back-tests, by the adjustments that the other models have:

1. its means are balanced, by the size of the series;
2. it gets the small-sample correction, with a period of time as the unit, since all series share the shocks of one
   time;
3. it is confined to the target's support;
4. its levels are recalibrated by horizon, by season and by size in turn, with one series' period as the unit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...algebra import Matrix, columns_of
from ...forecast import Distribution, quantile_average
from ..adjust.adjustment import Adjustment, learn_adjustments
from ..adjust.balance import balance
from ..adjust.recalibration import recalibration
from ..adjust.small_sample import small_sample
from ..adjust.strata import STRATA, stratified
from ..adjust.support import Support
from ..problem.chooser import Chooser
from ..scoring.held_out import HeldOut, loss_of_blend
from ..scoring.weights import choose_weights
from .backtests import Backtests
from .combination import Combination, winsorised_by_row


def outcomes(backtests: Backtests, members: Sequence[Combination]) -> list[float]:
    """An outcome is an outlier, and is clipped, only as far as it is beyond every member."""
    clipped = []
    for member in members:
        errors = [own.scaled(y) for own, y in zip(member.held_out, backtests.y, strict=True)]
        pairs = zip(member.held_out, winsorised_by_row(errors, backtests.rows), strict=True)
        clipped.append([own.centre + own.total * error for own, error in pairs])
    return [min(own, key=lambda value: abs(value - y)) for y, own in zip(backtests.y, columns_of(clipped), strict=True)]


class Tested(NamedTuple):
    """One back-test's out-of-bag forecast, if it has one; its outcome with any outlier clipped; and its scale."""

    forecast: Distribution | None
    winsorised: float
    scale: float


def record_of(backtests: Backtests, tested: Sequence[Tested], strata: Matrix = ()) -> HeldOut:
    """Return that of the back-tests that have a forecast. A unit is a series."""
    forecasts, winsorised, scales = columns_of(tested)
    columns = backtests.y, winsorised, backtests.w, backtests.series, scales, [None] * len(tested), backtests.steps
    return HeldOut(forecasts, *columns, strata).take([k for k, forecast in enumerate(forecasts) if forecast])


def blend(backtests: Backtests, members: Sequence[Combination], chooser: Chooser) -> tuple[Matrix, list[Tested]]:
    """Return each member's weight at each knot, and the blend's back-tests."""
    by_backtest = [[member.out_of_bag(k) for member in members] for k in range(len(backtests.y))]
    known = [k for k, forecasts in enumerate(by_backtest) if all(forecasts)]
    pairs = zip(outcomes(backtests, members), members[0].held_out, strict=True)
    tested = [Tested(None, y, own.total) for y, own in pairs]
    records = [
        record_of(
            backtests,
            [
                each._replace(forecast=own[m] if all(own) else None)
                for each, own in zip(tested, by_backtest, strict=True)
            ],
        )
        for m in range(len(members))
    ]

    knots = members[0].knots
    weights = []
    for knot, near in zip(
        knots.horizons, knots.near([backtests.horizons[k] for k in known], records[0].w), strict=True
    ):
        loss = loss_of_blend(records, [near.get(k, 0) for k in range(len(known))])
        weights.append(choose_weights(chooser, f"blend at {knot}", len(members), loss))
    for k, forecasts in enumerate(by_backtest):
        # Where every tree of one of the two members has seen a back-test, the other forecasts it alone.
        present, shares = [*filter(None, forecasts)], knots.at(backtests.horizons[k], weights)
        forecast = quantile_average(present, shares) if all(forecasts) else next(iter(present), None)
        tested[k] = tested[k]._replace(forecast=forecast)
    return weights, tested


def adjustments_of(
    backtests: Backtests, tested: Sequence[Tested], strata: Matrix, support: Support
) -> list[Adjustment]:
    def by_error_block(held_out: HeldOut) -> Adjustment | None:
        return recalibration(replace(held_out, units=list(zip(held_out.units, held_out.periods(), strict=True))))

    return learn_adjustments(
        record_of(backtests, tested, strata),
        partial(stratified, by="size", learn=partial(balance, high=support.high)),
        lambda held_out: small_sample(replace(held_out, units=held_out.periods())),
        lambda _: support,
        *(partial(stratified, by=by, learn=by_error_block) for by in STRATA),
    )
