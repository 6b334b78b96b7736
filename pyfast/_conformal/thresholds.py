"""The rank rule, which turns held-out scores into a threshold."""

import numpy as np

from .._base import checks
from .._base.native import Array, Floats


def group_thresholds(scores: Floats, groups: Array, n_groups: int, confidence_level: float) -> Floats:
    """The conformal quantile of each group, and a last entry, infinite, for any other."""
    counts = np.bincount(groups, minlength=n_groups + 1)
    ranks = checks.rank(confidence_level, counts + 1)
    order = np.argsort(scores)
    ordered = np.append(scores[order[np.argsort(groups[order], kind="stable")]], np.inf)
    thresholds = ordered[np.where(ranks <= counts, np.cumsum(counts) - counts + ranks - 1, -1)]
    return np.asarray(thresholds)
