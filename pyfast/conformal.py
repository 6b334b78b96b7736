"""The conformal rank rule. `ConformalRegressor` applies it to forecasts."""

import numpy as np
from numpy.typing import ArrayLike

from ._base import checks
from ._base.reference import documented
from ._conformal.thresholds import Ranked

__all__ = ["conformal_quantile"]


@documented
def conformal_quantile(scores: ArrayLike, confidence_level: float) -> float:
    """Returns the ⌈γ(n+1)⌉-th smallest of n scores, or infinity if there are too few. A new score that is
    exchangeable with them is at most this with probability at least γ.

    Parameters
    ----------
    scores
        The calibration rows' scores.
    """
    values = checks.vector("scores", scores, finite=False)
    level = checks.probability("confidence_level", confidence_level)
    return float(Ranked.of(values, np.zeros(len(values), np.intp), 1).thresholds(level)[0])
