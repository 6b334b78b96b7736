"""The columns of the additive centre: a line and some ramps for each number, and indicators of categories and missing
values."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from ..._base.native import Array, Floats, lib, pointer, struct
from ..._base.stored import Stored, frozen, require
from ..._encoding.schema import Encoded
from ..._trees.grid import blurred
from ..._trees.outliers import fences
from ..._trees.partition import rows_struct

N_RAMPS = 8  # enough for a curve with a few bends; trees find the rest
RAMP_SCALES = (0.02, 0.3, 2.0)  # beside lines of variance 1: from nearly straight to freely bent

# These keep the regression to some 2,000 columns, whose eigendecomposition takes a second or two.
MOST_RAMPED = 100  # numbers; the others get only a line
_MOST_LINES = 600  # beyond it, only the numbers most correlated with the target
_MOST_CATEGORIES = 600  # the commonest, over all columns

_RANKED_AT_ONCE = 32  # columns: a call's overhead is then small, and so is its memory

_OVERRUN = 0.25  # of a number's range: how far beyond it a line goes on
_TREND_OVERRUN = 1.0  # the time's line goes on for as long again as the history

_NUMBERS = "starts", "stops", "middles", "lengths", "codes"  # the fields that C reads as they are


def can_be_squared(width: float) -> bool:
    """Whether a number's range is neither nothing, nor so small or large that its square would leave the floats."""
    return 1e-150 < width < 1e150


def indicators(x: Floats, features: Array, codes: Floats) -> Array:
    """Whether each of these features has its code. A code of NaN stands for a missing value."""
    values = x[:, features]
    return np.asarray((values == codes) | (np.isnan(values) & np.isnan(codes)))


@dataclass(frozen=True, eq=False)
class Basis(Stored):
    """The columns of the regression: ramps, then indicators.

    A ramp follows its feature from `starts` to `stops` and is flat outside; a line is a long ramp. It is measured from
    `middles`, its mean, over `lengths`, so a missing value gives 0. An indicator is 1 where its feature has its code,
    or has a missing value if the code is NaN.
    """

    ramp_features: Array
    starts: Floats
    stops: Floats
    middles: Floats
    lengths: Floats
    is_line: Array
    indicator_features: Array
    codes: Floats
    features: Array = field(init=False)
    _least_width: int = field(init=False)
    _struct: Any = field(init=False)

    def __post_init__(self) -> None:
        per_ramp = self.ramp_features, self.starts, self.stops, self.middles, self.lengths, self.is_line
        require(len(set(map(len, per_ramp))) == 1, "ramps of unequal length")
        require(len(self.indicator_features) == len(self.codes), "indicators of unequal length")
        features = frozen(np.concatenate([self.ramp_features, self.indicator_features]), np.int64)
        require((features >= 0).all(), "a basis of other columns")
        numbers = {name: frozen(getattr(self, name), np.float64) for name in _NUMBERS}
        described = struct(
            "sw_basis",
            n_ramps=len(self.starts),
            n_indicators=len(self.codes),
            features=pointer(features, "int64_t"),
            **{name: pointer(values) for name, values in numbers.items()},
        )
        self._derive(features=features, _least_width=int(features.max(initial=-1)) + 1, _struct=described, **numbers)

    def design(self, x: Floats) -> Floats:
        require(x.shape[1] >= self._least_width, "a basis of other columns")
        out = np.empty((len(x), len(self.features)))
        rows, _memory = rows_struct(Encoded(x))
        lib.sw_design(self._struct, rows, pointer(out))
        return out

    def take(self, columns: Array) -> "Basis":
        """Return the basis of some ascending columns."""
        ramps, others = columns[columns < len(self.starts)], columns[columns >= len(self.starts)] - len(self.starts)
        per_ramp = self.ramp_features, self.starts, self.stops, self.middles, self.lengths, self.is_line
        features, starts, stops, middles, lengths, is_line = (own[ramps] for own in per_ramp)
        return Basis(
            features, starts, stops, middles, lengths, is_line, self.indicator_features[others], self.codes[others]
        )

    def scalings(self) -> list[Floats]:
        ramp_scales = RAMP_SCALES[:1] if self.is_line.all() else RAMP_SCALES
        return [np.append(np.where(self.is_line, 1, scale), np.ones(len(self.codes))) for scale in ramp_scales]


class _Ramp(NamedTuple):
    feature: int
    start: float
    stop: float
    middle: float
    length: float
    is_line: bool


def _ramps_of(feature: int, ascending: Floats, with_ramps: bool, overrun: float) -> list[_Ramp]:
    values = np.clip(ascending, *fences(ascending))
    if not can_be_squared(float(values[-1]) - float(values[0])):
        return []
    knots = np.unique(blurred(values, np.arange(N_RAMPS + 1) * (len(values) - 1) // N_RAMPS))
    low, high = float(knots[0]), float(knots[-1])
    overrun *= high - low
    ramps = [_Ramp(feature, low - overrun, high + overrun, values.mean(), values.std() or high - low, True)]
    for start, stop in pairwise(knots) if with_ramps and len(knots) > 2 else ():
        ramps.append(_Ramp(feature, start, stop, np.clip(values, start, stop).mean(), stop - start, False))
    return ramps


def by_relevance(x: Floats, y: Floats, features: Array) -> Array:
    """Numeric features, from the most correlated with the target in rank."""
    centred = rankdata(y) - (len(y) + 1) / 2
    groups = np.array_split(features, 1 + len(features) // _RANKED_AT_ONCE)
    ranks = (rankdata(np.nan_to_num(x.T[group], nan=np.inf), axis=1) for group in groups)
    relevance = np.abs(np.concatenate([own @ centred for own in ranks]))
    return features[np.argsort(-relevance, kind="stable")]


def commonest_categories(x: Floats, features: Array, most: int) -> tuple[Array, Floats]:
    """The features and codes of the categories that most rows have, if several do and not all. A missing value is a
    category."""
    found = []
    for feature in features:
        codes, counts = np.unique(x[:, feature], return_counts=True)
        found += [(count, feature, code) for code, count in zip(codes, counts, strict=True) if 1 < count < len(x)]
    found = sorted(found, key=lambda entry: -entry[0])[:most]
    return np.array([entry[1] for entry in found], np.intp), np.array([entry[2] for entry in found], np.float64)


def depends_on_targets(n_categories: Array) -> bool:
    """Whether there are so many numbers that the targets choose among them."""
    return bool((n_categories == 0).sum() > MOST_RAMPED)


def learn_basis(x: Floats, y: Floats, n_categories: Array, time_feature: int | None = None) -> Basis:
    """The time gets only a line, which carries the trend and runs on further."""
    numbers = np.flatnonzero(n_categories == 0)
    if depends_on_targets(n_categories):
        numbers = by_relevance(x, y, numbers)[:_MOST_LINES]
    ramps = list[_Ramp]()
    with_missing = []
    for place, feature in enumerate(numbers.tolist()):
        present = np.sort(x[~np.isnan(x[:, feature]), feature])
        if len(present):
            is_time = feature == time_feature
            with_ramps = place < MOST_RAMPED and not is_time
            ramps += _ramps_of(feature, present, with_ramps, _TREND_OVERRUN if is_time else _OVERRUN)
        if 0 < len(present) < len(x):
            with_missing.append(feature)
    features, codes = commonest_categories(x, np.flatnonzero(n_categories), _MOST_CATEGORIES)
    table = np.array(ramps, np.float64).reshape(-1, len(_Ramp._fields)).T
    return Basis(
        ramp_features=table[0].astype(np.intp),
        starts=table[1].copy(),
        stops=table[2].copy(),
        middles=table[3].copy(),
        lengths=table[4].copy(),
        is_line=table[5].astype(bool),
        indicator_features=np.append(features, with_missing).astype(np.intp),
        codes=np.append(codes, np.full(len(with_missing), np.nan)),
    )
