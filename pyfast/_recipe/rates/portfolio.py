"""All the training rows with their exposures, and those of them that are worth learning from."""

from typing import NamedTuple

import numpy as np

from ..._base import rng
from ..._base.native import Array, Floats
from ..._base.workers import Workers
from ..._data.schema import Encoded
from ..._data.table import rescaled
from ..._data.training import Training
from ..problem.features import Features
from .rate import Book, Rate

# Beyond so many rows with no event for each row with one, further ones add less than a quarter to what is known.
QUIET_PER_EVENT = 3
LEAST_QUIET = 30_000  # rows with no event that are kept in any case, since so few cost little
_THINNING_STREAM = 2**33  # no named stream has this word
_BLOCK_ROWS = 2**14  # which bounds the memory of a prediction


def without_exposure(encoded: Encoded, column: int | None) -> tuple[Encoded, Floats]:
    """The rows with that column made constant, and the exposures; each is 1 if there is no such column."""
    if column is None:
        return encoded, np.ones(len(encoded.x))
    x = encoded.x.copy(order="K")
    x[:, column] = 0
    return Encoded(x, encoded.complete), encoded.x[:, column].copy()


def thinned(has_event: Array, units: Array, seed: int) -> Floats:
    """A multiplier on each row's weight. Units with no event are dropped at random, and those left weigh more."""
    is_quiet = (np.bincount(units, has_event) == 0)[units]
    wanted = max(QUIET_PER_EVENT * int((~is_quiet).sum()), LEAST_QUIET)
    multipliers = np.ones(len(units))
    if is_quiet.sum() > wanted:
        quiet, places = np.unique(units[is_quiet], return_inverse=True)
        count = max(1, len(quiet) * wanted // len(places))
        is_kept = rng.draw_rows(rng.word(seed, _THINNING_STREAM), len(quiet), count) > 0
        multipliers[is_quiet] = np.where(is_kept[places], len(quiet) / count, 0)
    return multipliers


class Portfolio(NamedTuple):
    training: Training
    exposure: Floats
    features: Features
    signs: Array
    seed: int
    workers: Workers

    @property
    def w(self) -> Floats:
        """A row with no exposure says nothing."""
        return np.asarray((1.0 if self.training.w is None else self.training.w) * (self.exposure > 0))

    def book(self) -> tuple[Book, Array]:
        """The book, and which rows of the portfolio it has."""
        rows = np.flatnonzero(self.w)
        units = rows if self.training.units is None else self.training.units[rows]
        w = self.w[rows] * thinned(self.training.y[rows] > 0, units, self.seed)
        rows, w = rows[w > 0], w[w > 0]
        training = self.training.take(rows)._replace(w=rescaled(w / w.max()))
        return Book(training, self.exposure[rows], self.features, self.signs, self.seed, self.workers), rows

    def predicted(self, rate: Rate) -> Floats:
        def of_block(start: int) -> Floats:
            return rate.predict(self.features.of(self.training.encoded.take(slice(start, start + _BLOCK_ROWS))))

        return np.concatenate(list(self.workers.map(of_block, range(0, len(self.exposure), _BLOCK_ROWS))))
