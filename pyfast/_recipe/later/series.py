"""The columns that tell a table's series apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require

_MOSTLY_ALONE = 0.9  # of the rows, that must have their series and time to themselves
_LEAST_FILLED = 0.25  # of the table's times within a series' span; scattered rows are alone only by chance
_MOST_KEYS = 8  # columns of labels, whose combinations are tried
_MOST_TOGETHER = 3  # such as store, product and channel


def _places(known: Floats, cells: Floats) -> Array:
    """Of each cell among the ascending known values, or −1. A gap is a value."""
    places = np.minimum(known.searchsorted(cells), len(known) - 1)
    is_found = (known[places] == cells) | (np.isnan(known[places]) & np.isnan(cells))
    return np.where(is_found, places, -1)


def _keys(x: Floats, features: Sequence[int], values: Sequence[Floats]) -> Floats:
    """One number for each combination of values; −1 if one of them is unknown."""
    keys = np.zeros(len(x))
    for feature, known in zip(features, values, strict=True):
        places = _places(known, x[:, feature])
        keys = np.where((places < 0) | (keys < 0), -1, keys * len(known) + places)
    return keys


def _possible_keys(x: Floats, n_labels: Array, time_feature: int) -> Iterator[tuple[int, ...]]:
    """None; then a few labels together, the fewest first; then one whole number or date, such as a store's."""
    labelled = np.flatnonzero(n_labels > 1)
    labelled = labelled[np.argsort(n_labels[labelled], kind="stable")][-_MOST_KEYS:].tolist()
    for size in range(_MOST_TOGETHER + 1):
        yield from combinations(labelled, size)
    numbers = [feature for feature in np.flatnonzero(n_labels == 0).tolist() if feature != time_feature]
    yield from ((feature,) for feature in numbers if (x[:, feature] % 1 == 0).all())


def _is_panel(series: Array, moments: Array) -> bool:
    count = series.max() + 1
    n_alone = len(np.unique(series * (moments.max() + 1) + moments))
    if 2 * count > len(series) or n_alone < _MOSTLY_ALONE * len(series):
        return False
    firsts, lasts = np.full(count, moments.max()), np.zeros(count, moments.dtype)
    np.minimum.at(firsts, series, moments)
    np.maximum.at(lasts, series, moments)
    return bool(n_alone >= _LEAST_FILLED * (lasts - firsts + 1).sum())


@dataclass(frozen=True, eq=False)
class Series(Stored):
    """Those features, the values of each, and their combinations in training. With none, all rows are one series."""

    features: tuple[int, ...]
    values: tuple[Floats, ...]
    keys: Floats

    def __post_init__(self) -> None:
        require(len(self.features) == len(self.values) and len(self.keys), "unknown series")

    @classmethod
    def by(cls, x: Floats, features: tuple[int, ...]) -> "Series":
        values = tuple(np.unique(x[:, feature]) for feature in features)
        return cls(features, values, np.unique(_keys(x, features, values)))

    @classmethod
    def learn(cls, x: Floats, n_labels: Array, time_feature: int, declared: int | None) -> "Series":
        """The declared unit; or else the first columns within which times hardly repeat, but rows do."""
        if declared is not None:
            return cls.by(x, (declared,))
        moments = np.unique(x[:, time_feature], return_inverse=True)[1]
        possible = (cls.by(x, features) for features in _possible_keys(x, n_labels, time_feature))
        return next((series for series in possible if _is_panel(series.of(x), moments)), cls.by(x, ()))

    def __len__(self) -> int:
        return len(self.keys)

    def of(self, x: Floats) -> Array:
        """Each row's series, or −1 for a new one."""
        return _places(self.keys, _keys(x, self.features, self.values))
