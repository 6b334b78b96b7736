"""Gaussian factor copulas: how the rows of a forecast depend on each other, which is what a total needs.

Each row keeps its own forecast, and takes the value Q(Φ(z)) for a standard normal score z. A score is a sum of
independent factors, each of which some rows share. So no matrix of rows by rows is ever formed.

- The rows of a table share random effects of their unit and their categories, and the estimation error of the fit.
- The rows of series share a persistent path along each series, and a shock that is common to all series. That is only
  the simple structure that `series/past_errors.py` shrinks towards.

Each factor's share of the variance is estimated by moments, from the normal scores of the held-out outcomes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import combinations, pairwise, product
from math import exp, log, log2, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from ... import rng
from ...algebra import Matrix, Vector, dot
from ...forecast import Distribution
from ...holdout import by_unit
from ..problem.units import effective_count

ROW, GROUP, STEP, PATH, COMMON_STEP, COMMON_PATH, WHOLE, HISTORY, SCATTER, BIN = range(10)
"""The streams of the parts. Those of further features' bins follow the last."""


def normal(seed: int, stream: int, key: int, draw: int) -> float:
    """The middle of one of 2⁵² equal slices of the normal distribution."""
    word = rng.word(rng.word(rng.word(seed, stream), key), draw)
    return NormalDist().inv_cdf(((word >> 12) + 0.5) / 2**52)


def mixed(share: float, shared: float, own: float) -> float:
    """Of two standard normal parts, another."""
    return sqrt(share) * shared + sqrt(1 - share) * own


def normal_scores(y: Vector, quantiles: Matrix) -> list[float]:
    """From each outcome's place among its held-out quantiles, at even levels. One that equals some is in their middle.
    The scores get a mean square of 1, but keep their mean: a bias is something that rows share."""
    scores = []
    for outcome, own in zip(y, quantiles, strict=True):
        place = fmean([sum(value < outcome for value in own), sum(value <= outcome for value in own)])
        scores.append(NormalDist().inv_cdf((place + 0.5) / (len(own) + 1)))
    size = sqrt(fmean(score**2 for score in scores)) or 1
    return [score / size for score in scores]


def slope_on_score(forecast: Distribution) -> float:
    """The mean of the outcome times its score: the sum of its steps, each times the normal density at its level."""
    nearer_ends = [float(min(level, 1 - level)) for level in forecast.levels]
    steps = zip(pairwise(value for value, _ in forecast.atoms), nearer_ends, strict=False)
    normal = NormalDist()
    return sum(float(high - low) * normal.pdf(normal.inv_cdf(level)) for (low, high), level in steps)


def as_share(total: float, count: float) -> float:
    return max(0, min(total / count, 1)) if count > 0 else 0


# ---- Tables ----


MOST_FIT_ERROR = 0.3  # of a score's variance: beyond it a fit would have shrunk its effects
MOST_INFLATION = 10


UNSEEN = 0  # the bin of the categories that training never saw, or saw once


class Errors(NamedTuple):
    """Held-out errors, each of which is about its score times its slope; and the outcomes' `distances` from a forecast
    that knows no column, in the same units. Two rows whose scores have the correlation ρ have about ρ times their
    slopes as covariance. The fit's own error has `inflation` times the variance of a mean of scores."""

    errors: Vector
    slopes: Vector
    distances: Vector
    inflation: float
    w: Vector
    units: Sequence[Hashable]

    @classmethod
    def of_scores(cls, y: Vector, quantiles: Matrix, w: Vector, units: Sequence[Hashable]) -> "Errors":
        """The variance of a mean of skewed errors is inflated by 1/corr(error, score)², which is at most 10."""
        scores = normal_scores(y, quantiles)
        errors = [outcome - fmean(own) for outcome, own in zip(y, quantiles, strict=True)]
        shared = as_share(dot(scores, errors) ** 2, dot(scores, scores) * dot(errors, errors))
        distances = [(outcome - fmean(y)) / (sqrt(dot(errors, errors) / len(y)) or 1) for outcome in y]
        return cls(scores, [1] * len(y), distances, 1 / max(shared, 1 / MOST_INFLATION), w, units)

    @classmethod
    def of_events(
        cls, y: Vector, forecasts: Sequence[Distribution], exposure: Vector, w: Vector, units: Sequence[Hashable]
    ) -> "Errors":
        """An outcome of zero hardly shows its score. But a small shift of a score moves the mean by the outcome's slope
        on its score. A rare event may not have happened yet, so the errors count as no smaller than the slopes."""
        slopes = [*map(slope_on_score, forecasts)]
        errors = [outcome - float(own.mean()) for outcome, own in zip(y, forecasts, strict=True)]
        distances = [outcome - own * dot(w, y) / dot(w, exposure) for outcome, own in zip(y, exposure, strict=True)]
        squares = [sum((a * b) ** 2 for a, b in zip(w, values, strict=True)) for values in (errors, slopes)]
        return cls(errors, slopes, distances, max(squares[0] / squares[1], 1), w, units)

    @property
    def unit(self) -> float:
        """A unit's share of a score, from the products of its rows' errors. Each unit counts by its rows and not by its
        pairs, or one large unit would decide for all."""
        units = by_unit(range(len(self.w)), self.units)
        pairs = [(i, j, 1 / (len(own) - 1)) for own in units for i, j in combinations(own, 2)]
        return as_share(*(sum(w * each[i] * each[j] for i, j, w in pairs) for each in (self.errors, self.slopes)))

    @property
    def bias(self) -> float:
        return float(dot(self.w, self.errors) / dot(self.w, self.slopes))

    def of_mean(self, rows: Sequence[int]) -> float:
        """Return the variance of these rows' mean score."""
        w: Vector = [self.w[row] * self.slopes[row] for row in rows]
        of_units = self.unit / effective_count([self.units[row] for row in rows], w)
        return float(self.inflation * (of_units + (1 - self.unit) / effective_count(rows, w)))

    def between(self, bins: Sequence[int]) -> tuple[float, float]:
        """Return the variance of the bins' effects that the fit has left; and that of their whole effects, plus
        two standard errors. Both come from the pairs of rows that share a bin but not a unit."""
        pairs = [
            (i, j)
            for own in by_unit(range(len(bins)), bins)
            for i, j in combinations(own, 2)
            if bins[i] != UNSEEN and self.units[i] != self.units[j]
        ]

        def over_pairs(values: Vector) -> float:
            return sum(values[i] * values[j] for i, j in pairs)

        if not (count := over_pairs(self.slopes)):
            return 0, 0
        error = self.inflation * sqrt(over_pairs([slope**2 for slope in self.slopes])) / count
        bias = self.bias
        left = over_pairs([own - bias * slope for own, slope in zip(self.errors, self.slopes, strict=True)]) / count
        return max(left, 0), max(over_pairs(self.distances) / count, 0) + 2 * error


class RowCopula(NamedTuple):
    """A `unit` share of a score is its unit's. Before that comes the error of the fit itself, which is taken to be that
    of an additive model: each bin of each feature has an error, with these `variances`. A bin is a category, or a fifth
    of a number. The `whole` table's error is counted once, so a feature's errors are measured from their mean."""

    unit: float
    whole: float
    variances: list[dict[int, float]]

    @classmethod
    def learn(
        cls, errors: Errors, bins: Sequence[Sequence[int]], counts: Sequence[Counter[int]], categorical: Collection[int]
    ) -> "RowCopula":
        """`bins` has each feature's bin of each held-out row, and `counts` its bins' numbers of training rows.

        A bin errs as the mean of its own training rows would, with a variance v, plus what the fit has left of the
        bins' effects. If categories' effects have the variance τ², only the share τ²/(τ² + v) of v is learned, as with
        any random effect; and an unseen category has all of τ². The errors' own mean is a bias of the whole table.
        """
        rows, n = range(len(errors.w)), counts[0].total()
        whole = errors.of_mean(rows) * len(rows) / n
        fitted, left, n_learned = [], [], 0.0
        for feature, (own, count) in enumerate(zip(bins, counts, strict=True)):
            of_row = {own[some[0]]: errors.of_mean(some) * len(some) for some in by_unit(rows, own)}
            variances = {number: of_row.get(number, whole * n) / count[number] for number in count}
            remaining, effects = errors.between(own if feature in categorical else [number + 1 for number in own])
            learned, more = dict.fromkeys(count, 1.0), dict.fromkeys(count, remaining)
            if feature in categorical:
                learned = {number: effects / (effects + variances[number]) for number in count} | {UNSEEN: 0}
                more[UNSEEN] = effects
            fitted.append({number: share * variances.get(number, 0) for number, share in learned.items()})
            left.append(more)
            n_learned += max(sum(learned.values()) - 1, 0)
        shrinking = min(1, MOST_FIT_ERROR / (whole * n_learned or 1))
        found = [{k: shrinking * own[k] + more[k] for k in own} for own, more in zip(fitted, left, strict=True)]
        return cls(errors.unit, whole + errors.bias**2, [{k: v for k, v in own.items() if v} for own in found])

    def score(self, row: int, bins: Sequence[int], unseen: Mapping[int, int], unit: int, seed: int, draw: int) -> float:
        """A bin with no variance adds nothing. `unseen` has a key for each of the row's unseen categories, by its
        feature, which is no bin's number."""
        total = mixed(self.unit, normal(seed, GROUP, unit, draw), normal(seed, ROW, row, draw))
        total += sqrt(self.whole) * normal(seed, WHOLE, 0, draw)
        variance = 1 + self.whole
        for feature, (number, own) in enumerate(zip(bins, self.variances, strict=True)):
            if number in own:
                total += sqrt(own[number]) * normal(seed, BIN + feature, unseen.get(feature, number), draw)
                variance += own[number]
            if number in own and feature not in unseen:
                precisions = [1 / each for each in own.values()]
                total -= fmean([sqrt(own[k]) * normal(seed, BIN + feature, k, draw) for k in own], precisions)
                variance -= 1 / sum(precisions)
        return total / sqrt(variance)


# ---- Series ----


class Scored(NamedTuple):
    """A back-test, its normal score and its scale. Those of one origin are adjacent, in order of their horizons."""

    series: int
    origin: int
    horizon: int
    score: float
    scale: float


SHARES = [k / 10 for k in range(11)]
POWERS = (0.5, 0.25, 0.125, 0, 1)  # a random walk's first, since the first of equals wins
RATES = (0, 1 / 64, 1 / 16, 1 / 4, 1)


def pairs_of(backtests: Sequence[Scored]) -> list[tuple[Scored, Scored]]:
    """Of one series from one origin. Those that are 1, 2, 4 and so on apart in the list are enough."""
    pairs = (
        pair for k in range(len(backtests).bit_length()) for pair in zip(backtests, backtests[2**k :], strict=False)
    )
    return [(one, other) for one, other in pairs if (one.series, one.origin) == (other.series, other.origin)]


class TimeCopula(NamedTuple):
    """A share of a score lasts along its series, as a path; the rest belongs to its step. Between the horizons h < k a
    path has the correlation (h/k)^power · exp(−rate·(k − h)). A random walk's errors have the power ½, a wrong level or
    slope has 0, and errors that die away have a rate.

    A `common` share of both parts is the same for every series. Both shares are given at the first and the `longest`
    horizon, with a line in the logarithm between. `step` is how much of a series' own step its rows there share.
    """

    longest: int
    persistent: tuple[float, float] = (1, 1)
    power: float = 0.5
    rate: float = 0
    common: tuple[float, float] = (0, 0)
    step: float = 0

    def along(self, horizon: float) -> float:
        return min(log(horizon) / log(self.longest), 1) if self.longest > 1 else 0

    def at(self, ends: tuple[float, float], horizon: float) -> float:
        return ends[0] + (ends[1] - ends[0]) * self.along(horizon)

    def carried(self, near: float, far: float) -> float:
        return float((near / far) ** self.power * exp(-self.rate * (far - near)))

    def correlation(self, near: float, far: float) -> float:
        """Of one series at two horizons."""
        return sqrt(self.at(self.persistent, near) * self.at(self.persistent, far)) * self.carried(near, far)

    @classmethod
    def learn(cls, backtests: Sequence[Scored]) -> "TimeCopula":
        pairs = pairs_of(backtests)
        copula = cls(max(backtest.horizon for backtest in backtests))
        copula = copula.with_paths([(one, other) for one, other in pairs if one.horizon < other.horizon])
        copula = copula.with_common_share(backtests)

        # What two rows of one step share, beyond what those parts give them.
        more = room = 0.0
        for one, other in pairs:
            if one.horizon == other.horizon:
                own = (1 - copula.at(copula.common, one.horizon)) * (1 - copula.at(copula.persistent, one.horizon))
                more += one.score * other.score - (1 - own)
                room += own
        return copula._replace(step=as_share(more, room))

    def with_paths(self, pairs: Sequence[tuple[Scored, Scored]]) -> "TimeCopula":
        """By least squares on the pairs' products. Pairs are pooled if their horizons and their distances are within
        half a doubling. With none, errors are taken for a random walk's, which is the cautious assumption."""
        cells = defaultdict(list)
        for one, other in pairs:
            cell = round(2 * log2(one.horizon)), round(2 * log2(other.horizon - one.horizon))
            cells[cell].append((one.horizon, other.horizon, one.score * other.score))
        means = [(len(own), *map(fmean, zip(*own, strict=True))) for own in cells.values()]

        def misfit(copula: TimeCopula) -> float:
            return sum(count * (copula.correlation(near, far) - found) ** 2 for count, near, far, found in means)

        tried = product(POWERS, RATES, reversed(SHARES), reversed(SHARES))
        return min(
            (self._replace(persistent=(a, b), power=power, rate=rate) for power, rate, a, b in tried), key=misfit
        )

    def with_common_share(self, backtests: Sequence[Scored]) -> "TimeCopula":
        """The mean product of two series' scores, from one origin at one horizon. Large series make most of a total,
        and so count by the root of their scale."""
        products = [0.0, 0.0]
        counts = [0.0, 0.0]
        for cell in by_unit(range(len(backtests)), [(backtest.origin, backtest.horizon) for backtest in backtests]):
            for one, other in product([backtests[k] for k in cell], repeat=2):
                for end, share in enumerate([1 - self.along(one.horizon), self.along(one.horizon)]):
                    weight = share * sqrt(one.scale * other.scale) * (one.series != other.series)
                    products[end] += weight * one.score * other.score
                    counts[end] += weight
        near, far = map(as_share, products, counts)
        return self._replace(common=(near, far if self.longest > 1 else near))

    def path(self, horizons: Sequence[int], keys: Sequence[int], seed: int, stream: int, draw: int) -> dict[int, float]:
        """At some ascending horizons, each of which has a key for its fresh part."""
        values: list[float] = []
        for k, key in enumerate(keys):
            kept = self.carried(horizons[k - 1], horizons[k]) ** 2 if k else 0
            values.append(mixed(kept, values[-1] if k else 0, normal(seed, stream, key, draw)))
        return dict(zip(horizons, values, strict=True))

    def scores(self, series: Sequence[int], horizons: Sequence[int], seed: int, draw: int) -> list[float]:
        cells = sorted(set(zip(series, horizons, strict=True)))
        distinct = sorted(set(horizons))
        common_path = self.path(distinct, distinct, seed, COMMON_PATH, draw)
        found = []
        for row, (own, horizon) in enumerate(zip(series, horizons, strict=True)):
            keys = [key for key, cell in enumerate(cells) if cell[0] == own]
            path = self.path([cells[key][1] for key in keys], keys, seed, PATH, draw)
            persistent = self.at(self.persistent, horizon)
            of_step = normal(seed, STEP, cells.index((own, horizon)), draw)
            of_series = mixed(persistent, path[horizon], mixed(self.step, of_step, normal(seed, ROW, row, draw)))
            of_all = mixed(persistent, common_path[horizon], normal(seed, COMMON_STEP, horizon, draw))
            found.append(mixed(self.at(self.common, horizon), of_all, of_series))
        return found
