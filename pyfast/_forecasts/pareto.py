"""The generalised Pareto distribution, which excesses over a high threshold tend to. `pyref/pareto.py` has the
formulas."""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel, softmax

from .._base.native import Floats

MOST_SHAPE = 0.9  # from 1 on there is no mean
LEAST_SHAPE = -1.0  # a uniform distribution's
USUAL_SHAPE = 0.1  # a little heavier than exponential, since too narrow is worse than too wide
PRIOR_ROWS = 10  # the weight of the usual shape: a few excesses tell their size, but not how far they go

FALL = 0.8  # of the chance from one slice to the next, so that a quantile is passed within a tenth as often as it says
N_SLICES = 80  # down to a fifty-millionth of the tail
CHANCES = np.append(FALL ** np.arange(N_SLICES), 0)
"""Of passing the start of each slice, within the tail; and of passing the last one's end."""

_LAST = 1e-9  # of the way to the end of a distribution that has one
_N_TRIED = 100  # values of shape over size, which the likelihood averages


class Pareto(NamedTuple):
    """An excess passes size·(c^−shape − 1)/shape with the chance c. The shape is the one that the data want."""

    size: float
    shape: float

    @classmethod
    def fit(cls, excesses: Floats, w: Floats, usual: float = USUAL_SHAPE) -> "Pareto":
        """Of positive excesses, by Zhang and Stephens's average over the likelihood, drawn towards the `usual`
        shape."""
        w = w / w.sum()
        count = 1 / float(w @ w)
        quartile = np.sort(excesses)[len(excesses) // 4]
        excesses = excesses / quartile
        ratios = (np.sqrt(_N_TRIED / (np.arange(_N_TRIED) + 0.5)) - 1) / 3 - 1 / excesses.max()

        def sizes(ratios: Floats) -> Floats:
            """The likeliest size at each ratio."""
            logarithms = np.log1p(ratios[:, None] * excesses) @ w
            return np.asarray(np.where(ratios, logarithms / np.where(ratios, ratios, 1), w @ excesses))

        likeliest = sizes(ratios)
        ratio = softmax(-count * (np.log(likeliest) + ratios * likeliest)) @ ratios
        size = float(sizes(np.array([ratio]))[0])
        shape = (count * ratio * size + PRIOR_ROWS * usual) / (count + PRIOR_ROWS)
        return cls(float(size * quartile), max(float(shape), LEAST_SHAPE))

    def held(self) -> "Pareto":
        """With a mean."""
        return Pareto(self.size, min(self.shape, MOST_SHAPE))

    def log_losses(self, excesses: Floats) -> Floats:
        """Their negative log densities. One beyond the distribution's end counts as very unlikely."""
        grown = np.log1p(np.maximum(self.shape * excesses / self.size, _LAST - 1))
        return np.asarray(np.log(self.size) + (grown + grown / self.shape if self.shape else excesses / self.size))

    def slices(self, within: float = 1.0) -> Floats:
        """The mean of each slice between two CHANCES of the last `within` of the distribution, for a shape below 1."""
        depths = -np.log(within * CHANCES[:-1])
        quantiles = depths * exprel(self.shape * depths)
        # An excess that passes q has the mean (q + 1)/(1 − shape), at a size of 1.
        beyond = np.append(CHANCES[:-1] * (quantiles + 1) / (1 - self.shape), 0)
        return np.asarray(self.size * np.maximum.accumulate(np.diff(beyond) / np.diff(CHANCES)))
