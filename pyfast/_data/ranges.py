"""Where each column's numbers lay in training, and so which new ones are far outside."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require

_SAMPLED_ROWS = 1000  # enough to tell a heavy tail from a light one
_OUTSIDE = 0.25  # of the range: a model that is flat beyond the range is still about right this far out
_LEAST_REACH, _MOST_REACH = 3.0, 100.0  # ranges: how far a real value may lie beyond a light tail, and a heavy one
_NEGATIVE_CODE = -9  # in a column that was never negative, one such as −9 or −999 stands for a gap


def _reach(extreme: Floats, inner: Floats, median: Floats) -> Floats:
    """A tail that grew by some factor from its 95% point to its last value may well grow by it again, twice over."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        growth = np.abs((extreme - median) / (inner - median))
    return np.asarray(np.clip(np.nan_to_num(growth, nan=0.0), 0, _MOST_REACH**0.5) ** 2)


@dataclass(frozen=True, eq=False)
class Ranges(Stored):
    """Each array has a row for the lower end and one for the upper, and NaN in `ends` for a column that is not watched.

    A value beyond `outside` is odd if many are. One beyond `far`, which is `reach` ranges out, is odd by itself.
    """

    ends: Floats
    reach: Floats
    outside: Floats = field(init=False)
    far: Floats = field(init=False)

    def __post_init__(self) -> None:
        require(self.ends.ndim == 2 and len(self.ends) == 2, "unknown ranges")
        reach = frozen(self.reach, np.float64, self.ends.shape)
        low, high = self.ends
        with np.errstate(over="ignore", invalid="ignore"):
            outward = np.outer([-1, 1], np.where(high > low, high - low, np.nan))  # no model uses a constant column
            far = self.ends + outward * np.maximum(reach, _LEAST_REACH)
            outside = self.ends + outward * _OUTSIDE
        far[0] = np.where(low >= 0, np.maximum(far[0], np.nextafter(_NEGATIVE_CODE, 0)), far[0])
        # In a larger unit, a skewed column falls far below its least value, but by a small part of its range.
        outside[0] = np.maximum(outside[0], np.where(low > 0, low / 2, far[0]))
        self._derive(far=far, outside=outside)

    @classmethod
    def learn(cls, x: Floats, is_watched: Array) -> "Ranges":
        ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
        sample = np.sort(x[:: len(x) // _SAMPLED_ROWS + 1].T)  # gaps come last
        last = np.maximum((~np.isnan(sample)).sum(axis=1) - 1, 0)
        low, median, high = (sample[np.arange(len(sample)), last * k // 20] for k in (1, 10, 19))
        return cls(np.where(is_watched, ends, np.nan), _reach(ends, np.array([low, high]), median))

    @classmethod
    def merged(cls, parts: Sequence["Ranges"]) -> "Ranges":
        lows, highs = np.stack([part.ends for part in parts], axis=1)
        return cls(np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)]), np.max([part.reach for part in parts], 0))

    def strays(self, x: Floats) -> dict[int, Floats]:
        """The values that are outside, by feature."""
        is_outside = (x < self.outside[0]) | (x > self.outside[1])
        if not is_outside.any():
            return {}
        return {feature: x[is_outside[:, feature], feature] for feature in np.flatnonzero(is_outside.any(0)).tolist()}

    def are_far(self, feature: int, values: Floats) -> Array:
        return np.asarray((values < self.far[0, feature]) | (values > self.far[1, feature]))
