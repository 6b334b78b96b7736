"""Where each column's numbers lay in training, and so which new ones are far outside."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import le
from typing import NamedTuple

import numpy as np

from .._base.cached import cached_property
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require

_SAMPLED_ROWS = 1000  # enough to tell a heavy tail from a light one
_CACHED_CELLS = 2**16  # half a megabyte, so that a second pass finds a block in the cache
_OUTSIDE = 0.25  # of the range: a model that is flat beyond the range is still about right this far out
_LEAST_MARGIN, _MOST_MARGIN = 3.0, 100.0  # ranges: how far a real value may lie beyond a light tail, and a heavy one
_NEGATIVE_CODE = -9  # in a column that was never negative, one such as −9 or −999 stands for a missing value


def _margin(extreme: Floats, inner: Floats, median: Floats) -> Floats:
    """A tail that grew by some factor from its 95% point to its last value may well grow by it again, twice over."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        growth = np.abs((extreme - median) / (inner - median))
    return np.asarray(np.clip(np.nan_to_num(growth, nan=0.0), 0, _MOST_MARGIN**0.5) ** 2)


def _rounded_out(ends: Floats) -> Floats:
    """Return the ends of each range, rounded outward so that neither is a row's own cell: at the third digit of the
    range, or of the end itself if that is finer."""
    with np.errstate(all="ignore"):
        scale = 10 ** (2 - np.floor(np.log10(np.minimum(ends[1] - ends[0], np.abs(ends)))))
        rounded = np.array([np.floor(ends[0] * scale[0]), np.ceil(ends[1] * scale[1])]) / scale
    return np.where(np.isfinite(rounded), rounded, ends)


class Strays(NamedTuple):
    """For each column of some new rows: how many are outside, how many of those are far, and the extremes of them."""

    n_outside: Array
    n_far: Array
    least: Floats
    greatest: Floats

    def joined(self, other: "Strays") -> "Strays":
        return Strays(
            self.n_outside + other.n_outside,
            self.n_far + other.n_far,
            np.fmin(self.least, other.least),
            np.fmax(self.greatest, other.greatest),
        )


@dataclass(frozen=True, eq=False)
class Ranges(Stored):
    """Each array has a row for the lower end and one for the upper, and NaN in `ends` for a column that is not watched.

    A value beyond `outside` is odd if many are. One beyond `far`, which is `margin` ranges out, is odd by itself.
    """

    ends: Floats
    margin: Floats
    outside: Floats = field(init=False)
    far: Floats = field(init=False)

    def __post_init__(self) -> None:
        require(self.ends.ndim == 2 and len(self.ends) == 2, "unknown ranges")
        margin = frozen(self.margin, np.float64, self.ends.shape)
        low, high = self.ends
        with np.errstate(over="ignore", invalid="ignore"):
            outward = np.outer([-1, 1], np.where(high > low, high - low, np.nan))  # no model uses a constant column
            far = self.ends + outward * np.maximum(margin, _LEAST_MARGIN)
            outside = self.ends + outward * _OUTSIDE
        far[0] = np.where(low >= 0, np.maximum(far[0], np.nextafter(_NEGATIVE_CODE, 0)), far[0])
        # In a larger unit, a skewed column falls far below its least value, but by a small part of its range.
        outside[0] = np.maximum(outside[0], np.where(low > 0, low / 2, far[0]))
        self._derive(far=far, outside=outside)

    @classmethod
    def learn(cls, x: Floats, is_watched: Array) -> "Ranges":
        ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
        sample = np.sort(x[:: len(x) // _SAMPLED_ROWS + 1].T)  # missing values come last
        last = np.maximum((~np.isnan(sample)).sum(axis=1) - 1, 0)
        low, median, high = (sample[np.arange(len(sample)), last * k // 20] for k in (1, 10, 19))
        return cls(np.where(is_watched, _rounded_out(ends), np.nan), _margin(ends, np.array([low, high]), median))

    @classmethod
    def merged(cls, parts: Sequence["Ranges"]) -> "Ranges":
        lows, highs = np.stack([part.ends for part in parts], axis=1)
        return cls(np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)]), np.max([part.margin for part in parts], 0))

    def _cells_outside(self, x: Floats) -> tuple[Array, Array]:
        """Their rows and features. The table is read as it lies in memory, a part that fits the cache at a time."""
        by_column = x.strides[0] < x.strides[1]
        lines = x.T if by_column else x
        step = max(1, _CACHED_CELLS // lines.shape[1])
        found = []
        for start in range(0, len(lines), step):
            part = lines[start : start + step]
            low, high = self.outside[:, start : start + step, None] if by_column else self.outside
            found.append(start * lines.shape[1] + np.flatnonzero((part < low) | (part > high)))
        line, place = np.divmod(np.concatenate(found), lines.shape[1])
        return (place, line) if by_column else (line, place)

    @cached_property
    def _usual(self) -> list[list[float]]:
        """`outside`, with the greatest floats for a column that has none."""
        most = np.finfo(float).max
        return [np.fmax(self.outside[0], -most).tolist(), np.fmin(self.outside[1], most).tolist()]

    def is_usual(self, row: list[float]) -> bool:
        """Whether every value is finite, and none is outside. For one row, lists are quicker than NumPy."""
        lows, highs = self._usual
        return all(map(le, lows, row)) and all(map(le, row, highs))

    def strays(self, x: Floats) -> Strays | None:
        """None for a few rows with no value outside, which is the usual case in service."""
        if x.size <= _CACHED_CELLS and not ((x < self.outside[0]) | (x > self.outside[1])).any():
            return None
        rows, features = self._cells_outside(x)
        values = x[rows, features]
        d = x.shape[1]
        is_far = (values < self.far[0, features]) | (values > self.far[1, features])
        least, greatest = np.full(d, np.inf), np.full(d, -np.inf)
        np.minimum.at(least, features, values)
        np.maximum.at(greatest, features, values)
        return Strays(np.bincount(features, minlength=d), np.bincount(features[is_far], minlength=d), least, greatest)

    def example(self, feature: int, strays: Strays) -> float:
        """The least value if it is far, or if the greatest is not outside; else the greatest."""
        least, greatest = strays.least[feature], strays.greatest[feature]
        return float(least if least < self.far[0, feature] or greatest <= self.outside[1, feature] else greatest)
