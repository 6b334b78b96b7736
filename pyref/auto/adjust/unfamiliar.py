"""Unfamiliar rows. Held-out rows are like the training rows, so their errors say little of a row that is not.

Whatever is unfamiliar in a row adds a variance to the residuals' own, σ².

**What the row leaves unknown.** A new category, a missing value in a feature that had fewer than ten, or an unfamiliar
text, leaves unknown what that feature adds to the centre. Let u·σ² be the variance of that. The forecast moves
towards a fallback that averages over what it does not know: a plain forest, a wider distribution of events, or a
series' own history.

    Q = (1 − a)·Q_model + a·Q_fallback,  with a = √(u/(1 + u)),

which is the unknown part's share of the whole standard deviation.

**What lies outside training.** A new group (`groups.py`) and a value beyond a column's range (`beyond.py`) add a
variance v that no fallback shows. The standard deviation is made up by adding a normal distribution's quantiles:

    Q(τ) + (√((1 + u)·σ² + v) − √((1 + u)·σ²))·Φ⁻¹(τ).

A new group is often a new category or a later date too, so only the greater of the two counts. Features that are beyond
their ranges together tend to be alike, so their standard deviations add up. Beyond the range of a constrained feature
the target can only have gone one way, so only that half of the forecast is widened, and every quantile stays monotone.
"""

from collections.abc import Callable, Mapping, Sequence
from math import pi, sqrt
from statistics import NormalDist, fmean

from ...forecast import Distribution, quantile_average
from ...ranks import exact
from ...table import Cell
from ..learners.centre import Candidate
from ..learners.scale import GRID, scale_of
from ..problem.keys import find_keys
from ..problem.problem import Problem, Row
from .adjustment import Context
from .beyond import learn_ends
from .groups import learn_groups
from .small_sample import widened

FEW_ROWS = 10  # too few to learn from what a missing value means


def fallback_weight(variance: float) -> float:
    return sqrt(variance / (1 + variance))


def variances_of(problem: Problem, centre: Candidate | None) -> list[float]:
    """Return u for each feature alone, and then for each text."""
    if centre is None:
        return [0.0] * problem.d
    squares = [size**2 for size in centre.influence]
    error = max(problem.squared_error(centre.held_out), 1e-12 * sum(squares)) or 1
    return [square / error for square in squares]


class Novelty:
    """The variance of what lies outside training. σ follows the centre, unless there are constraints."""

    def __init__(self, problem: Problem, centre: Candidate, proxies: Mapping[int, list[int]]) -> None:
        self.signs = problem.signs
        scale = scale_of(centre.held_out, problem.y, problem.table.w, is_constant=bool(problem.signs))
        self.scale: Callable[[float], float] = lambda at: float(scale(at))
        self.variance = pi / 2 * problem.average([*map(abs, problem.errors(centre.held_out))]) ** 2
        self.ends = learn_ends(problem, centre, self.scale, proxies)
        self.groups = [found for key in find_keys(problem) if (found := learn_groups(problem, centre, key))]

    def share(self, row: Row) -> float:
        """Return the share of a row's variance that a total takes as common: to the rows of its new group, or else to
        all rows that lie beyond a range. It is mixed into the row's normal score, as `totals/copula.py` mixes a
        unit's."""
        beyond = fmean(self.beyond(row, direction) for direction in (-1, 1))
        added = max([beyond, *(own.variance for own in self.groups if own.is_new(row))])
        return added and added / (added + self.variance)

    def beyond(self, row: Row, direction: int) -> float:
        ends = [end for end in self.ends if self.signs.get(end.feature, 0) * end.side != -direction]
        return sum(sqrt(end.variance(row)) for end in ends) ** 2

    def added(self, row: Row, median: float, unknown: float, direction: int) -> float:
        """Return the standard deviation that is added to one half of the forecast."""
        usual = self.variance * self.scale(median) ** 2
        of_groups = [own.variance * own.scale(median) ** 2 for own in self.groups if own.is_new(row)]
        beyond = self.beyond(row, direction) * self.scale(median) ** 2
        return sqrt(usual + max([unknown * usual + beyond, *of_groups])) - sqrt(usual + unknown * usual)


class Unfamiliar:
    """`known` has the categories of each of the user's categorical columns. After its features, a row has the score of
    each text, which is 0 if that is unfamiliar."""

    def __init__(
        self,
        problem: Problem,
        variances: Sequence[float],
        known: Mapping[int, set[Cell]],
        novelty: Novelty | None = None,
    ) -> None:
        self.variances = variances
        self.known = known
        self.novelty = novelty
        self.n_missing = [[row[feature] for row in problem.table.X].count(None) for feature in range(problem.d)]

    def unknown(self, row: Row) -> float:
        """Return u."""

        def is_unknown(feature: int) -> bool:
            if feature >= len(self.n_missing):
                return bool(row[feature] == 0)
            if row[feature] is None:
                return self.n_missing[feature] < FEW_ROWS
            return feature in self.known and row[feature] not in self.known[feature]

        return sum(variance for feature, variance in enumerate(self.variances) if is_unknown(feature))

    def fallback_weight(self, row: Row) -> float:
        return fallback_weight(self.unknown(row))

    def __call__(self, forecast: Distribution, context: Context) -> Distribution:
        row = context.features
        if row is None or context.fallback is None:
            return forecast
        if weight := self.fallback_weight(row):
            forecast = quantile_average([forecast, context.fallback()], [1 - weight, weight])
        if self.novelty is None:
            return forecast
        down, up = (self.novelty.added(row, float(forecast.ppf(0.5)), self.unknown(row), way) for way in (-1, 1))
        normal = [NormalDist().inv_cdf(float(level)) for level in GRID]
        return widened(forecast, exact([z * (up if z > 0 else down) for z in normal])) if up or down else forecast
