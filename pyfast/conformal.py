"""The conformal rank rule. `ConformalRegressor` applies it to forecasts."""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _checks

__all__ = ["conformal_quantile"]


def conformal_quantile(scores: ArrayLike, confidence_level: float) -> float:
    """The ⌈γ(n+1)⌉-th smallest of n scores, or infinity if there are too few. A new score that is exchangeable
    with them is at most this with probability at least γ."""
    values = np.append(_checks.vector("scores", scores, finite=False), math.inf)
    level = _checks.probability("confidence_level", confidence_level)
    at = int(_checks.rank(level, len(values))) - 1
    return float(np.partition(values, at)[at])
