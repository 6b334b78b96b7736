"""Greedy ensemble selection: the one way in which held-out forecasts are given weights."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import starmap
from operator import add, mul

import numpy as np

from ..._base.native import Floats

NEGLIGIBLE = 0.001  # of the loss: a forecast that saves less is not worth its time and its room in the model

_LEAST_PLACES = 12  # in the average; finer weights on a few forecasts would only fit noise
_PLACES_PER_FORECAST = 3
_NEAR_TIE = 1e-9  # of the loss, so that rounding does not choose between equal forecasts

Losses = Callable[[Floats], Floats]
"""From forecasts of the same rows, stacked along the first axis, to the loss of each."""


def weighted_sum(arrays: Iterable[Floats], weights: Floats) -> Floats:
    """Return Σ weight·array, added one by one so that a row has the same bits in any batch."""
    return np.asarray(reduce(add, starmap(mul, zip(weights.tolist(), arrays, strict=True))))


def greedy_selection(forecasts: Floats, losses: Losses) -> Floats:
    """Return the weights from filling an average one place at a time, each with the forecast that then has the least
    loss. The earlier one wins a near tie."""
    counts = np.zeros(len(forecasts))
    total, averages = np.zeros_like(forecasts[0]), np.empty(forecasts.shape)
    for size in range(1, max(_LEAST_PLACES, _PLACES_PER_FORECAST * len(forecasts)) + 1):
        found = losses(np.divide(np.add(forecasts, total, out=averages), size, out=averages))
        best = int((found <= found.min() * (1 + _NEAR_TIE)).argmax())
        counts[best] += 1
        total += forecasts[best]
    return np.asarray(counts / counts.sum())


def pruned_selection(forecasts: Floats, losses: Losses, negligible: float = NEGLIGIBLE) -> Floats:
    """Return the same weights, without the forecasts that save a negligible share of the loss. The lightest are tried
    first."""
    weights = greedy_selection(forecasts, losses)
    for dropped in np.argsort(weights, kind="stable")[np.count_nonzero(weights == 0) : -1]:
        without = np.where(np.arange(len(weights)) == dropped, 0, weights)
        without /= without.sum()
        after, before = losses(np.array([weighted_sum(forecasts, each) for each in (without, weights)]))
        if after < (1 + negligible) * before:
            weights = without
    return weights
