"""Normal scores: of held-out outcomes, and drawn as sums of parts that rows share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._base import rng
from ..._base.native import Array, Floats
from ..._forecasts.distributions import Atoms

ROW, GROUP, STEP, PATH, COMMON_STEP, COMMON_PATH, WHOLE, HISTORY, SCATTER, BIN = range(10)
"""The streams of the parts. Those of further features' bins follow the last."""

NOVEL = 2**32
"""The stream of what unfamiliar rows share."""

_BLOCK_CELLS = 2**20  # of draws, which bounds the memory

Blocks = Iterator[tuple[Array, Floats]]
"""Some rows, and a line of scores for each; and so on until every row has come."""


class Draws(NamedTuple):
    seed: int
    size: int

    def of(self, stream: int, keys: Array) -> Floats:
        return rng.normals(rng.word(self.seed, stream), keys, self.size)

    def blocks(self, rows: Array) -> Iterator[Array]:
        step = max(1, _BLOCK_CELLS // self.size)
        return (rows[start : start + step] for start in range(0, len(rows), step))


def mixed(shares: Floats | float, shared: Floats, own: Floats) -> Floats:
    """Of two standard normal parts, another. There is one share, or one for each row."""
    shares = np.reshape(shares, (-1, 1))
    return np.asarray(np.sqrt(shares) * shared + np.sqrt(1 - shares) * own)


def normal_scores(y: Floats, quantiles: Floats) -> Floats:
    """From each outcome's place among its quantiles, at even levels. They get a mean square of 1, but keep their
    mean."""
    places = ((quantiles < y[:, None]).sum(axis=1) + (quantiles <= y[:, None]).sum(axis=1)) / 2
    scores = ndtri((places + 0.5) / (quantiles.shape[1] + 1))
    return np.asarray(scores / (np.sqrt(scores @ scores / max(len(y), 1)) or 1))


def slopes_on_scores(atoms: Atoms) -> Floats:
    """The mean of each outcome times its score: the sum of its steps, each times the normal density at its level."""
    densities = np.exp(-(ndtri(atoms.cumulative) ** 2) / 2) / np.sqrt(2 * np.pi)  # which is 0 at a row's last atom
    return np.asarray(atoms.total(densities * np.diff(atoms.values, append=0)))


def as_share(total: float, count: float) -> float:
    return float(np.clip(total / count, 0, 1)) if count > 0 else 0.0
