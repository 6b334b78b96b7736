"""A direct autoregression with exogenous inputs, shared by all series. For a series at an origin, and a horizon h,

    y = y₀ + s·(Σ bₖ(h)·xₖ + sinh T(x)).

y₀ is the latest value in the same phase, and s and the xₖ are the scale and the inputs of `lags.py`. It is *direct*:
each horizon is regressed on what is known at the origin, so no forecast is fed back. The coefficients bₖ are linear in
log h between the knots. They come from a ridge regression that is reweighted towards Huber's loss. T is gradient
boosting of the asinh of its residuals, which also sees the row's own columns and calendar. The combination gets the
forecast both without T and with it.

The training rows are cut into three to twelve periods of time, which are dealt in turn to three folds. A period spans
two horizons if it can, or its neighbours would give its errors away. Each back-test is forecast by the version that
lacks its fold. A new row gets the ridge of all three, and the mean of their trees.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import asinh, ceil, floor, sinh, sqrt
from statistics import fmean, median, pstdev
from typing import NamedTuple

from ... import rng
from ...algebra import Matrix, Vector, columns_of, dot, solve
from ...forest import within_fences
from ...split import Options
from ...table import Table
from ..learners.boosting import Booster, tree_sum
from ..problem.problem import Problem, Row
from ..problem.task import Task
from .backtests import Backtest, Backtests, spread_over_history
from .clock import Clock
from .lags import Columns, Lags, of_covariate, of_target
from .noise import ROUNDING
from .panel import Panel, Past
from .trends import Model, best_round
from .weights import Knots

NAMES = "autoregression", "boosted autoregression"
PENALTIES = 1e-4, 1e-3, 1e-2, 1e-1, 1.0  # of the rows' total weight
DECIMALS = 6  # of an input that is free of units. Beyond them it has only rounding to split on


class Covariate(NamedTuple):
    """A lagged column: how it is read from a row, its standard deviation within the series, and the values at which its
    effect may bend."""

    number_in: Callable[[Row], float | None]
    size: float
    hinges: list[float]

    @staticmethod
    def past_of(panel: Panel, number_in: Callable[[Row], float | None]) -> Past:
        """A missing value repeats its series' latest, or is 0 before the first."""
        values: list[float] = []
        for k, each in enumerate(panel):
            before = values[-1] if k and panel[k - 1].series == each.series else 0
            values.append(before if (own := number_in(each.features)) is None else own)
        return Past.of(panel, values)

    @classmethod
    def learn(cls, panel: Panel, number_in: Callable[[Row], float | None]) -> "Covariate":
        """The hinges are its 25%, 60% and 85% quantiles. One at its end would add nothing."""
        past = cls.past_of(panel, number_in)
        means = [fmean(past.values_of(series).values()) for series in range(past.n_series)]
        values = sorted(each.value for each in past.observations)
        hinges = {values[floor(level * (len(values) - 1))] for level in (0.25, 0.6, 0.85)} - {values[0], values[-1]}
        size = pstdev(each.value - means[each.series] for each in past.observations)
        return cls(number_in, size or 1, sorted(hinges))


class Known(NamedTuple):
    """The past of the target, of each lagged covariate, and of what any covariate model explains; and that model's
    forecast of the row."""

    past: Past
    covariates: Sequence[Past]
    explained: tuple[Past, float] | None


class Design(NamedTuple):
    """y₀, s, the linear inputs of every knot, and the trees' inputs."""

    start: float
    scale: float
    linear: Vector
    trees: Row


def lags_of(past: Past, series: int, origin: int, horizon: int, clock: Clock, cleans: bool = False) -> Lags:
    return Lags.of(past.by_age(series, origin, clock, cleans), past.values_of(series)[origin], horizon, clock)


def products(rows: Matrix) -> Matrix:
    """Return the sum of products of each two columns."""
    columns = columns_of(rows)
    return [[dot(one, other) for other in columns] for one in columns]


def robust_ridge(x: Matrix, lengths: Vector, y: Vector, w: Vector, fold_of: Sequence[int], n_knots: int) -> Matrix:
    """Return the coefficients without each fold, and last those of all the rows.

    The penalty is on each coefficient, and three times as much on its change from one knot to the next. Each of three
    rounds takes the strength with the least held-out absolute error, and then weighs a row down by how far its held-out
    residual passes the median one. A row whose inputs are longer than nine in ten is weighed down too.
    """
    d, folds = len(x[0]) // n_knots, range(max(fold_of) + 1)

    def penalty(i: int, j: int) -> float:
        n_neighbours = (i >= d) + (i < len(x[0]) - d)
        return ((1 + 3 * n_neighbours) * (i == j) - 3 * (abs(i - j) == d)) / n_knots

    usual = sorted(lengths)[floor(0.9 * (len(y) - 1))]
    w = [own / max(length / usual, 1) for own, length in zip(w, lengths, strict=True)]
    residuals = y
    for _ in range(3):
        middle = median(map(abs, residuals)) or 1
        weights = [own / max(abs(residual) / middle, 1) for own, residual in zip(w, residuals, strict=True)]
        rooted = [
            [sqrt(own) * value for value in (*row, target)] for own, row, target in zip(weights, x, y, strict=True)
        ]
        by_fold = [products([row for row, own in zip(rooted, fold_of, strict=True) if own == fold]) for fold in folds]
        tried = []
        for strength in PENALTIES:
            found = []
            for without in [*folds, None]:
                kept = [own for fold, own in enumerate(by_fold) if fold != without]
                *gram, moments = ([*map(sum, zip(*rows, strict=True))] for rows in zip(*kept, strict=True))
                ridge = strength * sum(weights)
                matrix = [
                    [value + ridge * penalty(i, j) for j, value in enumerate(row[:-1])] for i, row in enumerate(gram)
                ]
                found.append(solve(matrix, moments[:-1]))
            errors = [value - dot(row, found[fold]) for value, row, fold in zip(y, x, fold_of, strict=True)]
            tried.append((dot(w, [*map(abs, errors)]), found, errors))
        _, coefficients, residuals = min(tried, key=lambda each: each[0])
    return coefficients


class LagBooster(Booster):
    """The rows of one origin are alike, so leaves are larger and each tree draws fewer."""

    share = 0.6

    def options(self) -> Options:
        return replace(super().options(), min_samples_leaf=self.problem.leaf(20))


class Autoregression:
    """The trees do not see the `hidden` features: the time and the keys."""

    def __init__(self, clock: Clock, knots: Knots, covariates: Sequence[Covariate], hidden: Sequence[int]) -> None:
        self.clock = clock
        self.knots = knots
        self.covariates = covariates
        self.hidden = hidden
        self.ends: list[int] = []
        self.coefficients: Matrix = []
        self.trees: list[Model] = []

    def inputs(self, known: Known, series: int, origin: int, horizon: int, row: Row) -> Design:
        """The target's lags enter twice, once times its noisiness. So the coefficients differ between a noisy series
        and one whose lags stand far out of its noise. A covariate is measured in the mean of its size and its own
        scale."""
        own = lags_of(known.past, series, origin, horizon, self.clock, cleans=True)
        scale = own.scale if own.scale > ROUNDING * abs(own.level) else 0
        linear, trees = of_target(own).over(scale or 1)
        noisiness = 1 / (1 + sqrt(fmean(value**2 for value in linear)))
        parts = [Columns([1, *linear, *(noisiness * value for value in linear)], trees)]
        for covariate, past in zip(self.covariates, known.covariates, strict=True):
            lags = lags_of(past, series, origin, horizon, self.clock)
            parts.append(
                of_covariate(lags, covariate.number_in(row), covariate.hinges).over((covariate.size + lags.scale) / 2)
            )
        if known.explained:
            past, now = known.explained
            parts.append(of_covariate(lags_of(past, series, origin, horizon, self.clock), now, []).over(scale or 1))
        seen = [0 if feature in self.hidden else cell for feature, cell in enumerate(row)]
        seen += [horizon, *((origin + horizon) % season for season in self.clock.seasons)]
        seen += [round(value, DECIMALS) for part in parts for value in part.trees]
        return Design(own.level + own.in_phase[0], scale, [value for part in parts for value in part.linear], seen)

    def by_knot(self, design: Design, horizon: int) -> list[float]:
        return [share * value for share, value in product(self.knots.shares(max(horizon, 1)), design.linear)]

    def fit(self, task: Task, panel: Panel, known: Callable[[Backtest], Known]) -> None:
        """It stays without `ends`, and unused, unless it has more outcomes than inputs, in two periods at least.
        `known` says what was known for a back-test. A row's weight halves in half of the history."""
        sample = Backtests(panel, spread_over_history(panel, self.knots.longest))
        designs = [self.inputs(known(each), *each[1:], panel[each.row].features) for each in sample.each]
        used = [k for k, design in enumerate(designs) if design.scale]
        if not used or len({sample.rows[k] for k in used}) <= len(designs[0].linear):
            return
        steps = [sample.steps[k] for k in used]
        count = max(3, min((max(steps) - min(steps)) // (2 * self.knots.longest), 12))
        self.ends = sorted({sorted(steps)[ceil((k + 1) / count * (len(steps) - 1))] for k in range(count)})[:-1]
        if not self.ends:
            return
        fold_of = [*map(self.fold_of, steps)]
        x = [self.by_knot(designs[k], sample.horizons[k]) for k in used]
        y = within_fences([(sample.y[k] - designs[k].start) / designs[k].scale for k in used])
        w = [sample.w[k] * 0.25 ** ((max(steps) - sample.steps[k]) / (max(steps) - min(steps))) for k in used]
        lengths = [sqrt(fmean(value**2 for value in designs[k].linear)) for k in used]
        self.coefficients = robust_ridge(x, lengths, y, w, fold_of, len(self.knots.horizons))

        weights = [own / fmean(w) for own in w]
        table = Table.of([designs[k].trees for k in used], [0] * len(used), weights, task.table.categorical)
        effort = task.effort._replace(most_rounds=task.effort.most_rounds // 4, patience=task.effort.patience // 2)
        problem = Problem(table, table.y, [sample.rows[k] for k in used], {}, task.seed, effort)
        boosters, held = [], []
        for fold, own in enumerate(self.coefficients[:-1]):
            residuals = [asinh(value - dot(row, own)) for value, row in zip(y, x, strict=True)]
            held.append([row for row in range(len(y)) if fold_of[row] == fold])
            kept = [row for row in range(len(y)) if fold_of[row] != fold]
            seed = rng.word(task.stream("autoregression"), fold)
            boosters.append(LagBooster(problem.learning(residuals), kept, seed, [0] * len(y)))
        rounds = best_round(boosters, held, problem)
        self.trees = [partial(tree_sum, 0, booster.trees[:rounds], 1) for booster in boosters]

    def fold_of(self, step: int) -> int:
        return sum(end < step for end in self.ends) % 3

    def forecasts(self, known: Known, series: int, origin: int, horizon: int, row: Row, is_backtest: bool) -> Vector:
        """Return one for each of NAMES."""
        design = self.inputs(known, series, origin, horizon, row)
        fold = self.fold_of(origin + horizon) if is_backtest else -1
        linear = dot(self.by_knot(design, horizon), self.coefficients[fold])
        boosted = fmean(trees(design.trees) for trees in ([self.trees[fold]] if is_backtest else self.trees))
        return [design.start + design.scale * change for change in (linear, linear + sinh(boosted))]
