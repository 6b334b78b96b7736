"""The columns that tell a table's series apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._trees.outliers import within_fences

_MOSTLY_ALONE = 0.9  # of the rows, that must have their series and time to themselves
_LEAST_FILLED = 0.25  # of the table's times within a series' span; scattered rows are alone only by chance
_LEAST_MERGED = 3  # rows that share a series and a time, before another key is looked for
_MOST_KEYS = 8  # columns of categories, and of whole numbers, whose combinations are tried
_MOST_TOGETHER = 3  # such as store, product and channel
_NEAR_USUAL = 0.25  # of a gap: months differ by less, and only a sixth of random gaps come so near
_BURST = 10  # times the usual gap: office hours have a mean gap of four


def _places(known: Floats, cells: Floats) -> Array:
    """Of each cell among the ascending known values, or −1. A missing value counts as one."""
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


def _possible_keys(
    x: Floats, n_categories: Array, time_feature: int, declared: tuple[int, ...]
) -> list[tuple[int, ...]]:
    """The declared unit, or nothing; then that with a few categories, the fewest first; and then with whole numbers or
    dates, such as a store's, among them."""
    others = [feature for feature in range(len(n_categories)) if feature not in (time_feature, *declared)]
    categories = sorted((k for k in others if n_categories[k] > 1), key=n_categories.__getitem__)[-_MOST_KEYS:]
    numbers = [k for k in others if not n_categories[k] and (x[:, k] % 1 == 0).all()][:_MOST_KEYS]
    numbers.sort(key=lambda k: len(np.unique(x[:, k])))  # an item before its price, which has parted its rows too
    sizes = range(_MOST_TOGETHER + 1 - len(declared))
    keys = [key for size in sizes for key in combinations(categories + numbers, size)]
    return [declared + key for key in sorted(keys, key=lambda key: not set(key) <= set(categories))]


def _keeps_time(series: Array, times: Floats) -> bool:
    """Whether the series have one usual gap, and do not only come in bursts."""
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    if 2 * len(gaps) < len(times) or not (usual := np.median(gaps)):
        return False
    return bool((np.abs(gaps / usual - 1) < _NEAR_USUAL).mean() >= 0.5 and gaps.mean() <= _BURST * usual)


def _n_alone(series: Array, moments: Array) -> int:
    return len(np.unique(series * (moments.max() + 1) + moments))


def count_filled(x: Floats, features: tuple[int, ...], time_feature: int) -> int:
    """Return the number of distinct pairs of a series and a time."""
    return _n_alone(Series.by(x, features).of(x), np.unique(x[:, time_feature], return_inverse=True)[1])


def _share_filled(series: Array, moments: Array) -> float:
    """Return the share of the table's times within each series' span at which it has a row."""
    count = series.max() + 1
    firsts, lasts = np.full(count, moments.max()), np.zeros(count, moments.dtype)
    np.minimum.at(firsts, series, moments)
    np.maximum.at(lasts, series, moments)
    return float(_n_alone(series, moments) / (lasts - firsts + 1).sum())


def _is_panel(series: Array, moments: Array, least_filled: float) -> bool:
    is_alone = 2 * (series.max() + 1) <= len(series) and _n_alone(series, moments) >= _MOSTLY_ALONE * len(series)
    return is_alone and _share_filled(series, moments) >= least_filled


def _unmerged(found: "Series", x: Floats, moments: Array, keys: Sequence[tuple[int, ...]]) -> "Series":
    """Return the first key that parts nearly all the rows that share a series and a time under the one that was found,
    and whose series are about as well filled. A column that parts them by chance leaves holes."""
    own = found.of(x)
    _, which, sizes = np.unique(own * (moments.max() + 1) + moments, return_inverse=True, return_counts=True)
    if (n_merged := len(x) - len(sizes)) < _LEAST_MERGED:
        return found
    shared = np.flatnonzero(sizes[which] > 1)
    least_filled = _MOSTLY_ALONE * _share_filled(own, moments)
    for key in keys:
        n_left = len(shared) - _n_alone(Series.by(x[shared], key).of(x[shared]), moments[shared])
        if n_left <= (1 - _MOSTLY_ALONE) * n_merged and _is_panel(
            (other := Series.by(x, key)).of(x), moments, least_filled
        ):
            return other
    return found


def _variance_within(series: Array, moments: Array, y: Floats) -> float:
    """Return the targets' variance within one series and time, or infinity if most rows are alone there."""
    _, which, sizes = np.unique(series * (moments.max() + 1) + moments, return_inverse=True, return_counts=True)
    residuals = y - (np.bincount(which, y) / sizes)[which]
    freedom = len(y) - len(sizes)
    return float(residuals @ residuals / freedom) if freedom >= (1 - _MOSTLY_ALONE) * len(y) else np.inf


def _by_variance(found: "Series", x: Floats, y: Floats, moments: Array, categories: Sequence[int]) -> "Series":
    """Where rows share times under every key, add categories one at a time, while one halves the variance within a
    series and time, and leaves the series filled."""
    y = within_fences(y)
    while len(found.features) < _MOST_TOGETHER:
        tried = [Series.by(x, (*found.features, k)) for k in categories if k not in found.features]
        filled = [(each, own) for each in tried if _share_filled(own := each.of(x), moments) >= _LEAST_FILLED]
        variances = [_variance_within(own, moments, y) for _, own in filled]
        if not min(variances, default=np.inf) < _variance_within(found.of(x), moments, y) / 2:
            break
        found = filled[int(np.argmin(variances))][0]
    return found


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
    def learn(
        cls, x: Floats, y: Floats, n_categories: Array, time_feature: int, declared: int | None, is_log: bool = False
    ) -> "Series":
        """Return the first key within which times hardly repeat, but rows do. If each series logs at its own moment, no
        time repeats at all; then the first whose series keep time. A log without its zeros need not fill its steps."""
        times = x[:, time_feature]
        moments = np.unique(times, return_inverse=True)[1]
        keys = _possible_keys(x, n_categories, time_feature, () if declared is None else (declared,))
        first = cls.by(x, keys[0])
        never_repeat = _n_alone(first.of(x), moments) >= _MOSTLY_ALONE * len(x)
        least_filled = 0 if is_log else _LEAST_FILLED
        for series in () if never_repeat and declared is not None else (cls.by(x, key) for key in keys):
            if _keeps_time(series.of(x), times) if never_repeat else _is_panel(series.of(x), moments, least_filled):
                return _unmerged(series, x, moments, keys)
        if never_repeat:
            return _unmerged(first, x, moments, keys)
        categories = [key[-1] for key in keys if len(key) == len(keys[0]) + 1 and n_categories[key[-1]]]
        return _by_variance(first, x, y, moments, categories)

    def cells(self) -> Floats:
        """Each series' value of each of its features."""
        if not self.features:
            return np.empty((1, 0))
        places = np.unravel_index(self.keys.astype(np.int64), [len(known) for known in self.values])
        return np.column_stack([known[own] for known, own in zip(self.values, places, strict=True)])

    def extended(self, x: Floats) -> tuple["Series", Array]:
        """With the series of these rows too; and the number that each present series has there."""
        present = np.zeros((len(self), x.shape[1]))
        present[:, self.features] = self.cells()
        more = Series.by(np.vstack([present, x]), self.features)
        return more, more.of(present)

    def __len__(self) -> int:
        return len(self.keys)

    def of(self, x: Floats) -> Array:
        """Each row's series, or −1 for a new one."""
        return _places(self.keys, _keys(x, self.features, self.values))
