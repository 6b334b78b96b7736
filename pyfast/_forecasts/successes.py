"""Forecasts of successes among trials. `pyref/auto/events/successes.py` is their specification."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaln

from .._base.native import Array, Floats, lib, pointer
from .._base.stored import frozen, require
from .distributions import Atoms, Distributions, Index

MOST_POINTS = 512
LEAST = 1e-9  # of a chance, of its complement and of the correlation
DEVIATIONS = 10  # from the mean to the last point; and then so many times the scale of a skewed tail
TAIL_SCALES = 25
SPACING = np.sin(np.pi / 2 * np.arange(MOST_POINTS) / (MOST_POINTS - 1)) ** 2


def log_chances(k: Floats, n: Floats, chances: Floats, correlation: float) -> Floats:
    """Return the beta-binomial log-probabilities."""
    chances = np.clip(chances, LEAST, 1 - LEAST)
    a, b = chances * (1 / correlation - 1), (1 - chances) * (1 / correlation - 1)
    return np.asarray(betaln(k + a, n - k + b) - betaln(a, b) - betaln(k + 1, n - k + 1) - np.log1p(n))


def ends_of(n: Floats, p: Floats, correlation: float) -> tuple[Floats, Floats]:
    """Return the least and the greatest count that have any mass to speak of."""
    inflation = 1 + np.maximum(n - 1, 0) * correlation
    body = DEVIATIONS * np.sqrt(n * p * (1 - p) * inflation)
    low = np.floor(n * p - body - TAIL_SCALES * p * inflation)
    high = np.ceil(n * p + body + TAIL_SCALES * (1 - p) * inflation)
    return np.maximum(low, 0), np.minimum(high, n)


@dataclass(frozen=True, eq=False)
class Successes(Distributions):
    """Beta-binomial distributions with these `means`. Two of a row's `trials` have the `correlation`."""

    means: Floats
    trials: Floats
    correlation: float

    def __post_init__(self) -> None:
        means = frozen(self.means, np.float64)
        require(LEAST <= self.correlation < 1 and (self.trials >= 0).all(), "unknown trials")
        self._derive(means=means, trials=frozen(self.trials, np.float64, means.shape))

    def __len__(self) -> int:
        return len(self.means)

    def take(self, index: Index) -> Self:
        return replace(self, means=self.means[index], trials=self.trials[index])

    def mean(self) -> Floats:
        return self.means.copy()

    @property
    def _chances(self) -> Floats:
        return np.clip(self.means / np.maximum(self.trials, 1), LEAST, 1 - LEAST)

    def sizes(self) -> Array:
        low, high = ends_of(self.trials, self._chances, self.correlation)
        return np.minimum(high - low + 1, MOST_POINTS).astype(np.int64)

    def atoms(self) -> Atoms:
        low, high = ends_of(self.trials, self._chances, self.correlation)
        offsets = np.append(0, self.sizes().cumsum())
        rows = np.arange(len(self)).repeat(np.diff(offsets))
        places, spans = np.arange(len(rows)) - offsets[rows], (high - low)[rows]
        counts = low[rows] + np.where(spans < MOST_POINTS, places, np.rint(spans * SPACING[places]))
        before, after = np.roll(counts, 1), np.roll(counts, -1)
        before[offsets[:-1]], after[offsets[1:] - 1] = low - 1, high + 1
        logarithms = log_chances(counts, self.trials[rows], self._chances[rows], self.correlation)
        mass = (after - before) * np.exp(logarithms - np.maximum.reduceat(logarithms, offsets[:-1])[rows])
        atoms = Atoms(offsets, counts, np.empty(len(rows)))
        mass /= atoms.total(mass)[rows]
        lib.sw_accumulate_steps(atoms.struct(), pointer(mass), len(self))
        return atoms.merged()
