"""The additive centre: ridge regression on a line and some ramps for each number, and on labels and gaps."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .._data.schema import Encoded
from .._trees.wild import fences
from .centre import Candidate, Centre, Exponential, exponential
from .problem import Problem
from .ridge import Ridge, completed, fit_ridge

N_RAMPS = 8
_MOST_ROWS = 40_000
_MOST_LINES = 600  # beyond it, only the numbers most correlated with the target
_MOST_RAMPED = 100  # numbers; the others get only a line
_MOST_LABELS = 600  # the commonest, over all columns
_RAMP_SCALES = (0.02, 0.3, 2.0)  # beside lines of unit variance
_OVERRUN = 0.25  # of a number's range: how far beyond it a line goes on
_TREND_OVERRUN = 1.0
_BLOCK_CELLS = 2**20
_LEAST_SKEW = 0.25  # from here, the logarithm of a positive target is tried too


def indicators(x: Floats, features: Array, codes: Floats) -> Array:
    """Whether each of these features has its code. A code of NaN stands for a gap."""
    values = x[:, features]
    return np.asarray((values == codes) | (np.isnan(values) & np.isnan(codes)))


@dataclass(frozen=True, eq=False)
class Basis(Stored):
    """The columns of the regression: ramps, then indicators.

    A ramp follows its feature from `starts` to `stops` and is flat outside; a line is a long ramp. It is measured from
    `middles`, its mean, in `units`, so a gap gives 0. An indicator is 1 where its feature has its code, or has a gap
    if the code is NaN.
    """

    ramp_features: Array
    starts: Floats
    stops: Floats
    middles: Floats
    units: Floats
    is_line: Array
    indicator_features: Array
    codes: Floats

    def __post_init__(self) -> None:
        per_ramp = self.ramp_features, self.starts, self.stops, self.middles, self.units, self.is_line
        require(len(set(map(len, per_ramp))) == 1, "ramps of unequal length")
        require(len(self.indicator_features) == len(self.codes), "indicators of unequal length")

    @property
    def features(self) -> Array:
        return np.concatenate([self.ramp_features, self.indicator_features])

    def design(self, x: Floats) -> Floats:
        out, n_ramps = np.empty((len(x), len(self.starts) + len(self.codes))), len(self.starts)
        ramps = np.minimum(np.maximum(x[:, self.ramp_features], self.starts), self.stops)
        out[:, :n_ramps] = np.where(np.isnan(ramps), 0, (ramps - self.middles) / self.units)
        out[:, n_ramps:] = indicators(x, self.indicator_features, self.codes)
        return out

    def scalings(self) -> list[Floats]:
        ramp_scales = _RAMP_SCALES[:1] if self.is_line.all() else _RAMP_SCALES
        return [np.append(np.where(self.is_line, 1, scale), np.ones(len(self.codes))) for scale in ramp_scales]


class _Ramp(NamedTuple):
    feature: int
    start: float
    stop: float
    middle: float
    unit: float
    is_line: bool


def _ramps_of(feature: int, ascending: Floats, with_ramps: bool, overrun: float) -> list[_Ramp]:
    values = np.clip(ascending, *fences(ascending))
    low, high = float(values[0]), float(values[-1])
    if not 1e-150 < high - low < 1e150:
        return []
    overrun *= high - low
    ramps = [_Ramp(feature, low - overrun, high + overrun, values.mean(), values.std() or high - low, True)]
    knots = np.unique(values[np.arange(N_RAMPS + 1) * (len(values) - 1) // N_RAMPS])
    for start, stop in pairwise(knots) if with_ramps and len(knots) > 2 else ():
        ramps.append(_Ramp(feature, start, stop, np.clip(values, start, stop).mean(), stop - start, False))
    return ramps


def by_relevance(x: Floats, y: Floats, features: Array) -> Array:
    """Numeric features, from the most correlated with the target in rank."""
    centred = rankdata(y) - (len(y) + 1) / 2
    ranks = (rankdata(np.nan_to_num(x[:, feature], nan=np.inf)) for feature in features)
    return features[np.argsort([-abs(float(own @ centred)) for own in ranks], kind="stable")]


def commonest_labels(x: Floats, features: Array, most: int) -> tuple[Array, Floats]:
    """The features and codes of the labels that most rows have, if not all do. A gap is a label.

    A label of one row counts too, unless the column is an identifier. A row that is left out of a pair learns from the
    other one, so it would be better informed than a new row is beside a lone one.
    """
    found = []
    for feature in features:
        codes, counts = np.unique(x[:, feature], return_counts=True)
        least = 2 if 2 * (counts == 1).sum() > len(x) else 1
        found += [(count, feature, code) for code, count in zip(codes, counts, strict=True) if least <= count < len(x)]
    found = sorted(found, key=lambda entry: -entry[0])[:most]
    return np.array([entry[1] for entry in found], np.intp), np.array([entry[2] for entry in found], np.float64)


def learn_basis(x: Floats, y: Floats, n_labels: Array, time_feature: int | None = None) -> Basis:
    """The time gets only a line, which carries the trend and runs on further."""
    numbers = np.flatnonzero(n_labels == 0)
    if len(numbers) > _MOST_RAMPED:
        numbers = by_relevance(x, y, numbers)[:_MOST_LINES]
    ramps, with_gaps = list[_Ramp](), []
    for place, feature in enumerate(numbers.tolist()):
        present = np.sort(x[~np.isnan(x[:, feature]), feature])
        if len(present):
            is_time = feature == time_feature
            ramps += _ramps_of(
                feature, present, place < _MOST_RAMPED and not is_time, _TREND_OVERRUN if is_time else _OVERRUN
            )
        if 0 < len(present) < len(x):
            with_gaps.append(feature)
    features, codes = commonest_labels(x, np.flatnonzero(n_labels), _MOST_LABELS)
    table = np.array(ramps, np.float64).reshape(-1, len(_Ramp._fields)).T
    return Basis(
        ramp_features=table[0].astype(np.intp),
        starts=table[1].copy(),
        stops=table[2].copy(),
        middles=table[3].copy(),
        units=table[4].copy(),
        is_line=table[5].astype(bool),
        indicator_features=np.append(features, with_gaps).astype(np.intp),
        codes=np.append(codes, np.full(len(with_gaps), np.nan)),
    )


@dataclass(frozen=True, eq=False)
class Additive(Centre):
    basis: Basis
    slopes: Floats
    intercept: float

    def predict(self, encoded: Encoded) -> Floats:
        """NumPy sums each row alike in any batch, which a matrix product does not."""
        out, step = np.empty(len(encoded.x)), max(1, _BLOCK_CELLS // max(1, len(self.slopes)))
        for start in range(0, len(out), step):
            out[start : start + step] = (self.basis.design(encoded.x[start : start + step]) * self.slopes).sum(axis=1)
        return out + self.intercept

    def held_at(self, feature: int, last: float) -> "Additive":
        """The same, but flat in one feature from `last` on."""
        stops = np.where(self.basis.ramp_features == feature, np.minimum(self.basis.stops, last), self.basis.stops)
        return replace(self, basis=replace(self.basis, stops=stops))


def _influence(basis: Basis, ridge: Ridge, d: int) -> Floats:
    terms = ridge.covariance * np.outer(ridge.slopes, ridge.slopes) * (basis.features[:, None] == basis.features)
    return np.sqrt(np.maximum(np.bincount(basis.features, terms.sum(axis=1), d), 0))


def fit_additive(problem: Problem, rows: Array, y: Floats, basis: Basis) -> tuple[Additive, Ridge]:
    if not len(basis.features):
        raise np.linalg.LinAlgError("no column varies")
    x, signs = problem.table.x.T, np.append(problem.signs[basis.ramp_features], np.zeros(len(basis.codes), int))
    ridge = fit_ridge(problem, lambda block: basis.design(x[block]), rows, y, basis.scalings(), signs)
    slopes = np.where(signs * ridge.slopes < 0, 0, ridge.slopes)  # by rounding, a slope of zero may have any sign
    return Additive(basis, slopes, float(ridge.intercept)), ridge


def additive(problem: Problem, rival: Floats | None = None) -> Candidate:
    problem.workers.stage("Fitting the additive centre", None, "block")
    rows, encoded = problem.some_rows("trials", _MOST_ROWS), problem.table.encoded()

    def fit(some: Array) -> tuple[Additive, Ridge]:
        basis = learn_basis(encoded.x[some], problem.y[some], problem.table.n_labels)
        return fit_additive(problem, some, problem.y, basis)

    centre, ridge = fit(rows)
    held_out = completed(problem, rows, ridge.held_out, lambda block: centre.predict(encoded.take(block)))
    if (problem.table.n_labels == 0).sum() > _MOST_RAMPED:
        # The targets chose the columns, which the leave-one-out formula cannot undo. So each fold chooses again.
        for kept, held in problem.folds(rows):
            held_out[held] = fit(kept)[0].predict(encoded.take(held))
    return Candidate(centre, held_out, _influence(centre.basis, ridge, problem.d))


def multiplicative(problem: Problem, rival: Floats | None = None) -> Candidate | None:
    """The additive centre of the logarithm, for a positive target that is skewed to the right."""
    low, middle, high = np.sort(problem.y)[[problem.n // 20, problem.n // 2, -1 - problem.n // 20]]
    if problem.y.min() <= 0 or (high - middle) <= (1 + _LEAST_SKEW) * (middle - low):
        return None
    inner = additive(replace(problem, y=np.log(problem.y)))
    return Candidate(
        Exponential(inner.centre), exponential(inner.held_out), inner.influence * problem.average(problem.y)
    )
