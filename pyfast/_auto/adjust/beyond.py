"""The variance that a value beyond its column's range adds. `pyref/auto/adjust/beyond.py` is the specification."""

from dataclasses import dataclass

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, frozen
from ..._trees.grid import blurred
from ..learners.basis import can_be_squared
from ..learners.scale import Scale
from .probe import Probe

DISTANCES = np.array([0, 1 / 64, 1 / 8, 1])  # in ranges
FARTHEST = 3  # ranges: a value that is further out is more likely a code or another unit, and draws a warning
SIDES = np.array([[-1], [1]])

_MARGIN = 1.5  # on the variance: a centre is smoother than its target, and drifts itself where it has no rows
_LEAST_INFLUENCE = 0.02  # of the residuals' variance, that a feature must add to the centre to be probed
_PROBED_ROWS = 4, 32  # the fewest and the most at one end
_ALL_PROBED_ROWS = 160  # at one end of all the features together, which bounds the time on a wide table
_BULKS = 3  # spans of the middle four fifths, that a range counts as at most, so that no outlier decides
_LAST_GAPS = 4  # between rows: a range goes on for as far again, since held-out rows lay so far beyond the others
_NEXT_GAPS = 24  # if those span several times as much as these, they hold a stray value, and are passed over
_OUTER_PARTS = 4  # they lie in the outer quarter


def _ends_of(ascending: Floats) -> tuple[float, float, float]:
    """Return the lower end, the upper end, and the length in which distances are measured."""
    n = len(ascending)
    ranks = np.array([0, min(_LAST_GAPS, n // 20), min(_NEXT_GAPS, n // _OUTER_PARTS), n // 10])
    last, inner, further, decile = SIDES.T * blurred(ascending, np.append(ranks, n - 1 - ranks)).reshape(2, -1).T
    has_stray = last - inner > _BULKS * (inner - further)
    low, high = SIDES.ravel() * np.where(has_stray, 2 * inner - further, 2 * last - inner)
    return low, high, min(high - low, _BULKS * decile.sum() or np.inf)


@dataclass(frozen=True, eq=False)
class Beyond(Stored):
    """The lower and the upper `ends` of some `features`, and the `lengths` in which distances are measured.
    At each, `variances` has one for each of the DISTANCES. A
    feature's `sign` is that of its constraint."""

    features: Array
    signs: Array
    ends: Floats
    lengths: Floats
    variances: Floats

    def __post_init__(self) -> None:
        count = len(self.features)
        self._derive(
            signs=frozen(self.signs, np.int64, (count,)),
            ends=frozen(self.ends, np.float64, (2, count)),
            lengths=frozen(self.lengths, np.float64, (count,)),
            variances=frozen(self.variances, np.float64, (2, count, len(DISTANCES))),
        )

    @classmethod
    def learn(cls, probe: Probe, scale: Scale) -> "Beyond":
        """Return how much the centre changes, in its scale, when rows near each end are moved inward."""
        problem = probe.problem
        least = _LEAST_INFLUENCE * problem.target.squared_error(probe.held_out)
        found = dict[int, tuple[Array, tuple[float, float, float]]]()
        added = probe.stacked.influence**2
        for feature, proxies in probe.proxies.items():
            added[feature] += added[proxies].sum()
            added[proxies] = 0
        for feature in np.flatnonzero((problem.table.n_categories == 0) & (added > least)).tolist():
            column = probe.x[:, feature]
            rows = np.argsort(column, kind="stable")[: (~np.isnan(column)).sum()]
            if len(rows) and can_be_squared(column[rows[-1]] / 2 - column[rows[0]] / 2):
                ends = _ends_of(column[rows])
                found |= {feature: (rows, ends)} if can_be_squared(ends[2]) else {}
        count = int(np.clip(_ALL_PROBED_ROWS // max(len(found), 1), *_PROBED_ROWS))
        variances = np.zeros((2, len(found), len(DISTANCES)))
        for k, (feature, (rows, (low, high, length))) in enumerate(found.items()):
            ranks = np.arange(count) ** 2 * len(rows) // (_OUTER_PARTS * count**2)
            outer = np.broadcast_to(rows[[ranks, -1 - ranks]][:, None], (2, len(DISTANCES) - 1, count)).ravel()
            moved = probe.x[outer]
            moves = (SIDES * DISTANCES[1:] * length).repeat(count)
            moved[:, feature] = np.clip(moved[:, feature] - moves, low, high)
            if proxies := probe.proxies.get(feature, []):
                alike = rows.take(probe.x[rows, feature].searchsorted(moved[:, feature]), mode="clip")
                moved[:, proxies] = probe.x[alike][:, proxies]
            squares = (
                np.array([probe.held_out[outer] - probe.predict(outer, moved), scale.at(probe.held_out[outer])]) ** 2
            )
            changes, usual = squares.reshape(2, 2, -1, count).mean(axis=3)
            variances[:, k, 1:] = np.maximum.accumulate(_MARGIN * changes / usual, axis=1)
        features = np.array([*found], np.intp)
        spans = np.reshape([own for _, own in found.values()], (-1, 3)).T
        return cls(features, problem.signs[features], spans[:2], spans[2], variances)

    def are_outside(self, x: Floats) -> Array:
        cells = x.take(self.features, 1)
        return np.asarray(np.logical_or.reduce((cells < self.ends[:1]) | (cells > self.ends[1:]), 1))

    def added(self, x: Floats) -> Floats:
        """Return the variances that each row adds below its median, and above it. Features that are beyond together
        tend to be alike, so their standard deviations add up."""
        found = np.zeros((2, len(x)))
        for k, (feature, low, high, length) in enumerate(zip(self.features, *self.ends, self.lengths, strict=True)):
            reach = FARTHEST * length
            distances = SIDES * (np.clip(x[:, feature], low - reach, high + reach) - [[low], [high]]) / length
            for side, d, own in zip(SIDES, np.nan_to_num(distances), self.variances[:, k], strict=True):
                trend = (own[-1] - own[-2]) * (np.maximum(d, 1) ** 2 - 1)
                found += (self.signs[k] * side != -SIDES) * np.sqrt(np.interp(d, DISTANCES, own) + trend)
        return found**2
