"""Weights that are chosen by back-tests, and that change with the horizon."""

import numpy as np

from ..._base.native import Array, Floats
from ..scoring.weights import greedy_selection

_N_KNOTS = 4  # horizons, evenly spaced in their logarithms
_ERROR_POWER = 6  # a forecast with a tenth more error gets about half the weight
_LARGEST_MISS = 10  # times a row's scale: a row that every forecast misses by more counts only this much
_MOST_ROWS = 8000  # a few weights need no more


def knots_up_to(longest: int) -> Floats:
    return np.unique(np.rint(np.geomspace(1, longest, _N_KNOTS)))


def knot_shares(knots: Floats, horizons: Array) -> Floats:
    """How each horizon is shared between the two knots around it. Beyond the last, that one has it all."""
    return np.column_stack([np.interp(np.log(horizons), np.log(knots), alone) for alone in np.eye(len(knots))])


def at_horizons(knots: Floats, horizons: Array, by_knot: Floats) -> Floats:
    """A row for each horizon, from one for each knot. A row has the same bits in any batch."""
    return np.column_stack([np.interp(np.log(horizons), np.log(knots), column) for column in by_knot.T])


def weights_at_knots(knots: Floats, horizons: Array, w: Floats) -> list[tuple[Array, Floats]]:
    """For each knot, the back-tests that speak for it and their weights. If none does, all do."""
    found = []
    for shares in knot_shares(knots, horizons).T:
        near = w * shares if shares.any() else w
        rows = np.flatnonzero(near)
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        found.append((rows, near[rows]))
    return found


def shrunk_weights(errors: Floats, w: Floats, selected_share: float = 0.5, least: float = 0) -> Floats:
    """For each forecast's column of scaled errors. Back-tests overlap, and cannot support a fine choice. So weigh each
    by its own error, and go this share of the way to the stack. Leave out any weight below `least`."""
    errors = errors / np.maximum(1, np.abs(errors).min(axis=1) / _LARGEST_MISS)[:, None]
    sizes = w @ np.abs(errors)
    by_error = np.ones(len(sizes))
    is_worse = sizes > sizes.min()
    by_error[is_worse] = (sizes.min() / sizes[is_worse]) ** _ERROR_POWER
    stacked = greedy_selection(np.ascontiguousarray(errors.T), lambda each: np.abs(each) @ w)
    weights = selected_share * stacked + (1 - selected_share) * by_error / by_error.sum()
    weights[weights < least] = 0
    return np.asarray(weights / weights.sum())
