"""Finding groups of rows that nobody named. `pyref/auto/problem/keys.py` is the specification."""

import numpy as np

from ..._base.native import Array
from .problem import Problem

LEAST_GROUPS = 20  # fewer are the levels of a design, and tell little of the next
_SAMPLED_ROWS = 10_000  # among which pairs are counted
_MOST_FEATURES = 24  # that may be in a key
_MOST_STARTS = 6
_MOST_KEYS = 3  # that are probed
_START_CHANCE = 0.1  # that two rows agree in a feature that starts a key, at most
_CONFIRMING_CHANCE = 0.2  # the same, for a constant feature to confirm the groups
_CONSTANT = 0.95  # of the pairs in a group, which allows for some slips
_CONSTANT_LIFT = 10  # times less often than chance that they may disagree, or any lopsided feature would pass
_LINKED_LIFT = 3  # times as often as chance that they agree
_LEAST_TWINS = 2  # of a row on average, after a linked feature has split its group


def agreement(codes: Array) -> float:
    """Return the chance that two different rows have the same code."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1)) / (len(codes) * (len(codes) - 1))


def codes_of(values: Array) -> Array:
    """Return a number from 0 for each distinct value."""
    return np.unique(values, return_inverse=True)[1]


def find_keys(problem: Problem) -> list[tuple[int, ...]]:
    """Return the sets of features that may tell groups apart: an identifier, or features that are constant together."""
    if problem.n < 2 * LEAST_GROUPS:
        return []
    rows = problem.at_most("groups", np.arange(problem.n), _SAMPLED_ROWS)
    others = problem.n - 1
    chances = {k: agreement(codes_of(problem.table.x[k, rows])) for k in np.flatnonzero(problem.signs == 0).tolist()}
    repeated = sorted((k for k, own in chances.items() if own * others >= 1 and own < 1), key=chances.__getitem__)
    codes = {feature: codes_of(problem.table.x[feature, rows]) for feature in repeated[:_MOST_FEATURES]}

    def key_from(start: int) -> tuple[int, ...]:
        key, groups, agreeing = [start], codes[start], chances[start]
        is_confirmed = False
        for only_constant in True, False, True:
            for feature in (feature for feature in codes if feature not in key):
                finer = codes_of(groups * len(rows) + codes[feature])
                together, chance = agreement(finer), chances[feature]
                share = together / agreeing
                is_constant = share > _CONSTANT and 1 - share <= (1 - chance) / _CONSTANT_LIFT
                is_linked = (
                    share > _LINKED_LIFT * chance >= _LINKED_LIFT * chances[start] and together * others >= _LEAST_TWINS
                )
                if is_constant or (is_linked and not only_constant and not is_confirmed):
                    key, groups, agreeing = [*key, feature], finer, together
                    is_confirmed |= is_constant and chance < _CONFIRMING_CHANCE
        return tuple(sorted(key))

    keys = (key_from(start) for start in repeated[:_MOST_STARTS] if chances[start] < _START_CHANCE)
    return list(dict.fromkeys(keys))[:_MOST_KEYS]
