"""From the draws of a total to its distribution. `pyref/auto/totals/total.py` is the specification."""

from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._forecasts.pareto import CHANCES, Pareto

N_REPLACED = 10  # draws at each end, which are too few to show its shape
_LEAST_DRAWS = 100
_FITTED = 20  # one in so many draws teaches a tail
_ROUNDING = 1e-12  # of a mean
_CHANCE = 4  # standard errors of the draws' mean
_MOST_STEPS = 200  # of Newton's; three or four are usual
_TAIL_MASSES = -N_REPLACED * np.diff(CHANCES)


class Sums(NamedTuple):
    """Of the rows' means, their variances, and their least and greatest values."""

    mean: float
    variance: float
    low: float
    high: float


def _upper_tail(draws: Floats) -> Floats | None:
    """Return the values that take the place of the greatest of some ascending draws, if they show a tail."""
    if len(draws) < _LEAST_DRAWS or draws[-1] == draws[-2]:
        return None
    below = draws[-max(len(draws) // _FITTED, 2 * N_REPLACED) - 1]
    passing = draws[draws.searchsorted(below, "right") :]
    if len(passing) < 2 * N_REPLACED:
        return None
    half_gap, start = (passing[0] - below) / 2, draws[-N_REPLACED - 1]
    size, shape = Pareto.fit(passing - below - half_gap, np.ones(len(passing))).held()
    return np.asarray(start + Pareto(max(size + shape * (start - below - half_gap), 0), shape).slices())


def _with_tails(draws: Floats, sums: Sums) -> tuple[Floats, Floats]:
    values, masses = draws, np.ones(len(draws))
    if (upper := _upper_tail(draws)) is not None:
        values = np.append(values[:-N_REPLACED], upper)
        masses = np.append(masses[:-N_REPLACED], _TAIL_MASSES)
    if (lower := _upper_tail(-draws[::-1])) is not None:
        values = np.append(-lower[::-1], values[N_REPLACED:])
        masses = np.append(_TAIL_MASSES[::-1], masses[N_REPLACED:])
    values = values if (draws % 1).any() else values.round()
    return np.clip(values, min(sums.low, draws[0]), max(sums.high, draws[-1])), masses


def _reaching(values: Floats, masses: Floats, sums: Sums) -> tuple[Floats, Floats]:
    """Return them with one more atom, if their mean is further off than chance allows."""
    count = masses.sum()
    gap = masses @ (sums.mean - values) / count
    error = np.sqrt(masses @ (sums.mean - gap - values) ** 2) / count
    if abs(gap) <= _CHANCE * error + _ROUNDING * abs(sums.mean):
        return values, masses
    far = sums.mean + np.copysign(max(sums.variance / abs(gap), abs(gap)), gap)
    if not (values % 1).any():
        far = np.ceil(far) if gap > 0 else np.floor(far)
    far = np.clip(far, sums.low, sums.high)
    if (far - sums.mean) * gap <= 0:
        return values, masses
    place = values.searchsorted(far)
    return np.insert(values, place, far), np.insert(masses, place, count * gap / (far - sums.mean))


def _tilted(values: Floats, masses: Floats, mean: float) -> Floats:
    """Return the masses that have this mean. Newton's method runs on the log of the ratio of the two sides' sums, which
    is nearly a line in the tilt however far that must go."""
    if values[0] < mean < values[-1]:
        distances = (values - mean) / (values[-1] - values[0])
        scores = np.arcsinh(distances / np.sqrt(masses @ distances**2 / masses.sum()))
        sides = np.maximum([distances, -distances], 0)
        for _ in range(_MOST_STEPS):
            above, below = sums = sides @ masses
            if abs(above - below) <= _ROUNDING * above:
                break
            rising, falling = sides @ (masses * scores) / sums
            masses = masses * np.exp(np.clip(np.log(below / above) / (rising - falling), -2, 2) * scores)
            masses /= masses.max()
    return np.asarray(masses / masses.sum())


def total_of(draws: Floats, sums: Sums) -> tuple[Floats, Floats]:
    """Return the distinct values, ascending, and their masses."""
    values, masses = _reaching(*_with_tails(np.sort(draws), sums), sums)
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return values[starts], _tilted(values[starts], np.add.reduceat(masses, starts), sums.mean)
