"""The additive centre, a ridge regression on `basis.py`; and the multiplicative one, which is that of the logarithm."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.native import Array, Floats
from ..._encoding.schema import Encoded
from ..problem.folds import CrossValidation
from ..problem.problem import Problem
from .basis import RAMP_SCALES, Basis, depends_on_targets, learn_basis
from .centre import Candidate, Centre, Exponential, Learner, exponential
from .ridge import Judge, Ridge, fit_ridge

_MOST_ROWS = 40_000  # by then the slopes are settled, and further rows only cost time
_BLOCK_CELLS = 2**20  # of the design, which bounds the memory of a prediction
_TAIL_PARTS = 20  # the skew is judged by the targets a twentieth from each end, which no outlier decides
_LEAST_SKEW = 0.25  # how much further the upper of those must lie from the median, for the logarithm to be tried


@dataclass(frozen=True, eq=False)
class Additive(Centre):
    basis: Basis
    slopes: Floats
    intercept: float

    def predict(self, encoded: Encoded) -> Floats:
        """NumPy sums each row alike in any batch, which a matrix product does not."""
        step = max(1, _BLOCK_CELLS // max(1, len(self.slopes)))
        if len(encoded.x) > step:
            starts = range(0, len(encoded.x), step)
            return np.concatenate([self.predict(encoded.take(slice(at, at + step))) for at in starts])
        terms = self.basis.design(encoded.x) * self.slopes[None]
        return np.asarray(np.add.reduce(terms, axis=1) + self.intercept)

    def held_at(self, feature: int, last: float) -> "Additive":
        """The same, but flat in one feature from `last` on."""
        stops = np.where(self.basis.ramp_features == feature, np.minimum(self.basis.stops, last), self.basis.stops)
        return replace(self, basis=replace(self.basis, stops=stops))


def influence_of(basis: Basis, ridge: Ridge, d: int) -> Floats:
    """The variance of what a feature adds is the sum of the covariances between its columns' terms."""
    is_same_feature = basis.features[:, None] == basis.features
    covariances = ridge.covariance * np.outer(ridge.slopes, ridge.slopes) * is_same_feature
    return np.sqrt(np.maximum(np.bincount(basis.features, covariances.sum(axis=1), d), 0))


def basis_of(problem: Problem, cv: CrossValidation, time_feature: int | None = None) -> Basis:
    rows = cv.rows
    basis = learn_basis(problem.table.x.T[rows], problem.target.y[rows], problem.table.n_categories, time_feature)
    if not len(basis.features):
        raise np.linalg.LinAlgError("no column varies")
    return basis


def fit_on(basis: Basis, problem: Problem, cv: CrossValidation, judge: Judge | None = None) -> tuple[Additive, Ridge]:
    x = problem.table.x.T
    signs = np.append(problem.signs[basis.ramp_features], np.zeros(len(basis.codes), int))
    ridge = fit_ridge(problem, cv, lambda block: basis.design(x[block]), basis.scalings(), signs, judge)
    slopes = np.where(signs * ridge.slopes < 0, 0, ridge.slopes)  # by rounding, a slope of zero may have any sign
    return Additive(basis, slopes, ridge.intercept), ridge


def fit_additive(problem: Problem, cv: CrossValidation, time_feature: int | None = None) -> tuple[Additive, Ridge]:
    return fit_on(basis_of(problem, cv, time_feature), problem, cv)


def additive(problem: Problem, cv: CrossValidation, incumbent: Floats | None) -> Candidate:
    problem.workers.stage("Fitting the additive centre", None, "block")

    def fit(rows: Array) -> tuple[Additive, Ridge]:
        return fit_additive(problem, CrossValidation.of(problem, rows))

    def predict(fitted: tuple[Additive, Ridge], rows: Array) -> Floats:
        return fitted[0].predict(problem.table.encoded().take(rows))

    if depends_on_targets(problem.table.n_categories):
        # The targets choose the columns, which the ridge's own formulas cannot undo. So each fold chooses again.
        (centre, ridge), held_out = cv.refit(fit, predict)
    else:
        centre, ridge = fit_additive(problem, cv)
        held_out = ridge.held_out
    settings = {"ramp scale": RAMP_SCALES[ridge.scaling], "strength": ridge.strength}
    return Candidate(centre, held_out, influence_of(centre.basis, ridge, problem.d), settings)


def _is_skewed_right(y: Floats) -> bool:
    tail = len(y) // _TAIL_PARTS
    low, middle, high = np.sort(y)[[tail, len(y) // 2, -1 - tail]]
    return bool(high - middle > (1 + _LEAST_SKEW) * (middle - low))


def multiplicative(problem: Problem, cv: CrossValidation, incumbent: Floats | None) -> Candidate | None:
    """For a positive target that is skewed to the right."""
    logarithm = problem.target.logarithm()
    if logarithm is None or not _is_skewed_right(problem.target.y):
        return None
    inner = additive(problem.learning(logarithm), cv, None)
    influence = inner.influence * problem.target.mean
    return Candidate(Exponential(inner.centre), exponential(inner.held_out), influence, inner.settings)


ADDITIVE = Learner("additive", additive, "additive: each column has its own effect", _MOST_ROWS, obeys_signs=True)
MULTIPLICATIVE = replace(
    ADDITIVE, name="multiplicative", learn=multiplicative, words="multiplicative: each column has its own factor"
)
