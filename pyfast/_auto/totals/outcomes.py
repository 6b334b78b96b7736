"""From rows' scores to their outcomes, and to totals."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from ..._base.native import Array, Floats
from ..._base.workers import Workers
from ..._forecasts.batches import Listed
from ..._forecasts.distributions import Distributions
from ..._forecasts.forecast import quantiles_of
from .scores import Blocks
from .total import Sums, total_of

# A total is drawn about so often over all its rows, within these limits. With the fewest draws, an end of a 90%
# interval is off by a tenth of a standard deviation.
_ROW_DRAWS = 10_000_000
_DRAWS = 500, 4000
_MOST_CELLS = 25 * 10**6  # of groups by draws: under a gigabyte, for up to half a million groups
_LEAST_FOR_MANY = 50  # draws: fewer would hardly show a 90% interval
_ENDS = np.array([[0.0, 1.0]])

Forecasts = Callable[[Array], Distributions]


def draws_for(n_rows: int, n_groups: int) -> int:
    usual = np.clip(_ROW_DRAWS // max(n_rows, 1), *_DRAWS)
    return int(min(usual, max(_MOST_CELLS // max(n_groups, 1), _LEAST_FOR_MANY)))


def _each(blocks: Blocks, read: Callable[[Array, Floats], Floats], workers: Workers) -> Blocks:
    """Yield each block's rows, and what is read of them at the levels of their scores. A few are at work at once."""
    while some := list(islice(blocks, workers.threads)):
        found = workers.map(lambda block: read(block[0], ndtr(block[1])), some)
        for (rows, _), values in zip(some, found, strict=True):
            workers.advance(len(rows))
            yield rows, values


def outcomes(blocks: Blocks, forecast: Forecasts, workers: Workers) -> Blocks:
    """Return each row's quantiles at the levels of its scores."""
    return _each(blocks, lambda rows, levels: quantiles_of(forecast(rows), levels), workers)


def totals(blocks: Blocks, forecast: Forecasts, workers: Workers, groups: Array, n_groups: int, size: int) -> Listed:
    """Return the distribution of each group's sum, from so many draws."""

    def with_sums(rows: Array, levels: Floats) -> Floats:
        own, found = forecast(rows), np.empty((len(rows), count + size))
        for some in own.blocks():
            atoms = own.take(some).atoms()
            found[some] = np.column_stack([atoms.mean(), atoms.var(), atoms.ppf(_ENDS), atoms.ppf(levels[some])])
        return found

    count = len(Sums._fields)
    sums = np.zeros((n_groups, count + size))
    for rows, values in _each(blocks, with_sums, workers):
        present, places = np.unique(groups[rows], return_inverse=True)
        sums[present] += csr_array((np.ones(len(rows)), (places, np.arange(len(rows))))) @ values
    return Listed.of([total_of(own[count:], Sums(*own[:count])) for own in sums])
