"""The public view of a batch of forecast distributions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.native import Floats
from .._base.reference import documented
from .._base.stored import public
from .distributions import Distributions

_MAX_DRAWS = 10**10


def quantiles_of(distributions: Distributions, levels: Floats) -> Floats:
    """Quantiles at levels in any order: a vector for all rows, or a row of levels for each."""
    levels = np.atleast_2d(levels)
    if (levels[:, 1:] >= levels[:, :-1]).all():
        return distributions.ppf(np.ascontiguousarray(levels))
    order = levels.argsort(axis=1)
    quantiles = distributions.ppf(np.ascontiguousarray(np.take_along_axis(levels, order, axis=1)))
    return np.take_along_axis(quantiles, order.argsort(axis=1), axis=1)


@public
@documented
class Forecast:
    """One discrete distribution per row, from an estimator's ``predict_distribution``.

    Every summary is exact. Where a method takes `y`, that is one number for all rows or one for each.
    Indexing by a position, slice, list or mask gives another `Forecast`.

    Parameters
    ----------
    distributions
        Private: a Forecast comes from an estimator's ``predict_distribution``.
    """

    def __init__(self, distributions: Distributions) -> None:
        if not isinstance(distributions, Distributions):
            raise TypeError("a Forecast comes from an estimator's predict_distribution or oob_distribution")
        self._distributions = distributions

    def __len__(self) -> int:
        return len(self._distributions)

    def __repr__(self) -> str:
        return f"<Forecast of {len(self):,} distribution{'' if len(self) == 1 else 's'}>"

    def __getitem__(self, index: Any) -> "Forecast":
        rows = index if isinstance(index, slice) else np.atleast_1d(np.arange(len(self))[index])
        if not isinstance(rows, slice) and rows.ndim != 1:
            raise IndexError("a Forecast has one dimension")
        return Forecast(self._distributions.take(rows))

    def __iter__(self) -> Iterator["Forecast"]:
        return (self[row : row + 1] for row in range(len(self)))

    def _observed(self, y: ArrayLike, finite: bool = False) -> Floats:
        values = checks.floats("y", y)
        return checks.vector("y", values if values.ndim else np.full(len(self), values), len(self), finite=finite)

    def mean(self) -> Floats:
        """Returns the means, shape (n,)."""
        return self._distributions.mean()

    def var(self) -> Floats:
        """Returns the variances, shape (n,)."""
        return self._distributions.summarise(lambda a: a.total(a.mass() * (a.values - a.spread(a.mean())) ** 2))

    def std(self) -> Floats:
        """Returns the standard deviations, shape (n,)."""
        return np.sqrt(self.var())

    def ppf(self, levels: ArrayLike) -> Floats:
        """Returns the quantiles in the order asked, with no interpolation: shape (n, levels).

        Parameters
        ----------
        levels
            Levels from 0 to 1, in any order.
        """
        return quantiles_of(self._distributions, checks.levels("levels", levels))

    def interval(self, confidence_level: float = 0.9) -> Floats:
        """Returns the central intervals, shape (n, 2)."""
        return self.ppf(checks.central_levels(confidence_level))

    def sample(self, size: int = 1, random_state: checks.RandomState = None) -> Floats:
        """Returns independent draws from each distribution, shape (n, size).

        Parameters
        ----------
        size
            The number of draws for each row.
        """
        shape = len(self), checks.whole("size", size, 1, _MAX_DRAWS // max(1, len(self)))
        return quantiles_of(self._distributions, np.random.default_rng(checks.seed(random_state)).random(shape))

    def cdf(self, y: ArrayLike) -> Floats:
        """Returns P(Y ≤ y), shape (n,)."""
        return self._distributions.around(self._observed(y))[:, 1]

    def sf(self, y: ArrayLike) -> Floats:
        """Returns P(Y > y), shape (n,)."""
        return 1 - self.cdf(y)

    def crps(self, y: ArrayLike) -> Floats:
        """Returns the continuous ranked probability score of each forecast at its outcome, shape (n,)."""
        return self._distributions.crps(self._observed(y, finite=True))

    def pit(self, y: ArrayLike, random_state: checks.RandomState = None) -> Floats:
        """Returns the probability integral transform, uniform between P(Y < y) and P(Y ≤ y): shape (n,)."""
        below, through = self._distributions.around(self._observed(y)).T
        return np.asarray(
            below + np.random.default_rng(checks.seed(random_state)).random(len(self)) * (through - below)
        )
