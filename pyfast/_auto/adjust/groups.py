"""Groups that nobody named, and the variance of a new one. `pyref/auto/adjust/groups.py` is the specification."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..._base.native import Array, Floats
from ..._base.stored import Stored, frozen, require
from ..._encoding.schema import UNKNOWN
from ..._forecasts.coverage import upper_confidence_bound
from ..learners.basis import can_be_squared
from ..learners.scale import Scale
from ..problem.keys import LEAST_GROUPS, agreement, codes_of
from .probe import Probe

PRIME = 2**31 - 1  # so that a square fits 64 bits
MIXER = 1_327_217_885  # the prime over the golden ratio, so that neighbouring numbers land far apart
MOST_STEPS = 2**52

_GROUPED_PARTS = 3  # a third of the rows must have a twin
_ROUNDS = (48, 0), (400, 2)  # rows that are probed, and by how many standard errors their error must rise
_NEIGHBOUR = 6  # which of the nearest groups a row is moved to: a centre smooths its own into the very nearest
_FINEST = 2  # times the least chance of agreeing: a coarser feature stays, as a new county's state is no new one
_LEAST_ALONE = 10  # rows that are alone in their groups, whose held-out errors then say more than the probe does
_LEAST_RISE = 1.05  # of the absolute error
_FINEST_STEP = 45  # binary digits below a feature's greatest value
_PLACES_PER_GROUP = 64  # so a new group passes for a known one once in so many


def _step_of(column: Floats) -> float:
    """Return a power of two that keeps all these numbers apart, though they were rounded a little."""
    values = np.unique(column[~np.isnan(column)])
    gap = np.diff(values).min() if len(values) > 1 else 1
    finest = np.ceil(np.log2(np.abs(values).max() or 1)) - _FINEST_STEP
    return float(2 ** max(np.floor(np.log2(gap)) - 1, finest, -1000))


def hashes_of(cells: Floats, steps: Floats) -> Array:
    """It needs only 64-bit whole numbers."""
    counts = np.rint(np.minimum(np.maximum(cells, -MOST_STEPS * steps), MOST_STEPS * steps) / steps)
    found = np.zeros(len(cells), np.int64)
    for count in np.where(np.isnan(counts), MOST_STEPS + 1, counts).astype(np.int64).T:
        found = (((found + count) % PRIME * MIXER + 1) % PRIME) ** 2 % PRIME
    return found


@dataclass(frozen=True, eq=False)
class Groups(Stored):
    """The features of the `key` are hashed in their `steps`. `known` has the ascending remainders, by `size`, of the
    groups that had several rows. A new group adds the `variance`, times the square of the `scale` at its forecast."""

    key: Array
    is_category: Array
    steps: Floats
    size: int
    known: Array
    variance: float
    scale: Scale

    def __post_init__(self) -> None:
        require(self.size > 0 and len(frozen(self.known, np.int64)), "unknown groups")
        require((frozen(self.steps, np.float64, self.key.shape) > 0).all(), "unknown groups")

    @classmethod
    def learn(cls, probe: Probe, key: tuple[int, ...]) -> "Groups | None":
        """Return None unless rows are forecast clearly worse without their own group."""
        problem = probe.problem
        cells = probe.x[:, key]
        lows, highs = np.fmin.reduce(cells), np.fmax.reduce(cells)
        if not all(low == high or can_be_squared(high / 2 - low / 2) for low, high in zip(lows, highs, strict=True)):
            return None
        steps = np.array([*map(_step_of, cells.T)])
        hashes, firsts, which, counts = np.unique(hashes_of(cells, steps), True, True, True)
        if (counts > 1).sum() < LEAST_GROUPS or _GROUPED_PARTS * counts[counts > 1].sum() < problem.n:
            return None
        places = np.nan_to_num((cells - lows) / np.where(highs > lows, highs - lows, 1), nan=-1)
        chances = np.array([agreement(codes_of(column)) for column in cells.T])
        is_moved = chances <= _FINEST * chances.min()
        is_category = problem.table.n_categories[[*key]] > 0
        neighbours = KDTree(places[firsts])
        for count, n_errors in _ROUNDS:
            rows = problem.at_most("probed", np.arange(problem.n), count)
            near = cells[firsts[np.ravel(neighbours.query(places[rows], [_NEIGHBOUR + 1])[1])]]
            away = 2 * cells[rows] - near
            away = np.where(np.isnan(away) | is_category, near, away)
            altered = probe.x[np.tile(rows, 2)]
            altered[:, key] = np.where(is_moved, np.vstack([near, away]), altered[:, key])
            predicted = probe.predict(np.tile(rows, 2), altered).reshape(2, -1).mean(axis=0)
            old, new = np.abs(problem.target.y[rows] - [probe.held_out[rows], predicted])
            if upper_confidence_bound(_LEAST_RISE * old - new, problem.target.weights_of(rows), rows, n_errors) >= 0:
                return None
        alone = np.flatnonzero(counts[which] == 1)
        new_rows, as_new = (alone, probe.held_out[alone]) if len(alone) >= _LEAST_ALONE else (rows, predicted)
        variance = probe.variance_of(new_rows, as_new) - probe.variance_of(rows, probe.held_out[rows])
        if variance <= 0:
            return None
        size = _PLACES_PER_GROUP * int((counts > 1).sum()) + 1
        known = np.unique(hashes[counts > 1] % size)
        return cls(np.array(key, np.intp), is_category, steps, size, known, variance, probe.scale_of(rows, predicted))

    def hashes(self, x: Floats) -> Array:
        return hashes_of(x[:, self.key], self.steps)

    def are_new(self, x: Floats) -> Array:
        remainders = self.hashes(x) % self.size
        has_unseen = ((x[:, self.key] == UNKNOWN) & self.is_category).any(axis=1)
        return np.asarray(
            has_unseen | (self.known.take(self.known.searchsorted(remainders), mode="clip") != remainders)
        )
