"""Choosing a subtree from the gains of a tree's splits. Each function returns or describes the splits to keep."""

import heapq

import numpy as np

from .._base.native import Array, Floats
from .partition import Partition

TOLERANCE = 1e-9  # values this close in ratio tie


def strengths(partition: Partition, gains: Floats) -> Floats:
    """For each split, the leaf cost from which cost-complexity pruning removes it; 0 for a leaf.

    Working upwards, a split absorbs the strongest groups below it for as long as they raise its mean gain:
    they would outlast it, so they fall with it.
    """
    splits = partition.splits().tolist()
    gain = gains.tolist()
    below: list[list[tuple[float, float, int]]] = [[] for _ in gain]
    strength = [0.0] * len(gain)
    for j in reversed(range(len(splits))):
        smaller, groups = sorted(below[2 * j + 1 : 2 * j + 3], key=len)
        while smaller:
            heapq.heappush(groups, smaller.pop())
        total = gain[splits[j]]
        count = 1
        while groups and -groups[0][0] >= total / count:
            _, more, members = heapq.heappop(groups)
            total = total + more
            count = count + members
        heapq.heappush(groups, (-total / count, total, count))
        below[splits[j]] = groups
        strength[splits[j]] = total / count
    for j, node in enumerate(splits):
        for child in (2 * j + 1, 2 * j + 2):
            strength[child] = min(strength[child], strength[node])
    return np.array(strength)


def survivors(strength: Floats, leaf_cost: float) -> Array:
    """The splits of the smallest subtree that minimises loss + leaf_cost * leaves."""
    return strength > leaf_cost * (1 + TOLERANCE)


def path(strength: Floats, gains: Floats) -> tuple[Floats, Floats, Array]:
    """The leaf costs at which the best subtree changes, from 0 up, with its total gain and splits at each."""
    order = np.argsort(strength, kind="stable")
    ascending = strength[order]
    costs = ascending[np.diff(ascending, prepend=-1) > TOLERANCE * ascending]
    kept = np.append(np.cumsum(gains[order][::-1])[::-1], 0)
    removed = np.searchsorted(ascending, costs * (1 + TOLERANCE), side="right")
    return costs, kept[removed], len(gains) - removed


def best_splits(partition: Partition, gains: Floats, n_leaves: int) -> Array:
    """The splits of the subtree that gains most with `n_leaves` leaves, or all of them if there are too few."""
    splits = partition.splits().tolist()
    unsplit = np.zeros(1)
    best = [unsplit] * len(gains)  # best[node][k]: the greatest gain from k splits at or below the node
    left_share = {}
    for j in reversed(range(len(splits))):
        left, right = best[2 * j + 1], best[2 * j + 2]
        short, long = sorted((left, right), key=len)
        both = np.full(min(len(left) + len(right), n_leaves) - 1, -np.inf)
        taken = np.zeros(len(both), np.int32)
        for k, gain in enumerate(short[: len(both)]):
            offer = gain + long[: len(both) - k]
            better = np.flatnonzero(offer > both[k : k + len(offer)])
            both[k + better] = offer[better]
            taken[k + better] = k if short is left else better
        best[splits[j]] = np.append(0, gains[splits[j]] + both)
        left_share[splits[j]] = taken
        best[2 * j + 1] = best[2 * j + 2] = unsplit  # frees the children's tables
    quota = np.zeros(len(gains), int)
    quota[0] = len(best[0]) - 1
    for j, node in enumerate(splits):
        if quota[node]:
            quota[2 * j + 1] = left_share[node][quota[node] - 1]
            quota[2 * j + 2] = quota[node] - 1 - quota[2 * j + 1]
    return quota > 0
