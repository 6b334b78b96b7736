"""A forecast combination: a weighted sum of point forecasts, plus a scale times a forest of the back-tests' scaled
errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.batches import Interleaved, grid_levels
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.maps import Affine
from ..._forecasts.tails import Widened
from ..._trees.outliers import fences
from ..adjust.small_sample import N_LEVELS
from ..learners.forest import Forest
from ..problem.task import Task
from . import autoregression
from .autoregression import Autoregression
from .backtests import GOLDEN, Backtests
from .covariates import CovariateModel
from .error_forest import grow_error_forest
from .inputs import LARGEST_RATIO, N_TRAITS, Inputs
from .lags import DECIMALS
from .past import BASE_FORECASTS
from .weights import at_horizons, knot_shares, shrunk_weights, weights_at_knots

NORMAL = ndtri(grid_levels(N_LEVELS))

_MEAN_SIZE = np.sqrt(2 / np.pi)  # of a normal error, over its standard deviation
_DISAGREEMENT = 0.7  # of the base forecasts' mean distance from their combination, which joins the scale
_CREDIBLE_ENOUGH = 0.75  # which is thirty separate error blocks
_SIZE_ROUNDS = 8  # each takes the sizes about halfway to where they settle
_LOG_MARGIN = 1.5  # two standard deviations of one normal error's size, over its mean
_PRIOR_BLOCKS = 5  # error blocks' worth of belief that an exponent is 0
_HALF_KNOWN = 1000  # values, or thirty for each input, at which an autoregression that gains nothing is half believed
_NEWTON_ROUNDS = 12
_LARGEST_SCORE = 10  # times its scale, that one error counts for in them


def _sizes_at(knots: Floats, horizons: Array, sizes: Floats) -> Floats:
    """A power of the horizon between each two knots."""
    return np.exp(np.interp(np.log(horizons), np.log(knots), np.log(sizes)))


def _fit_sizes(errors: Floats, knots: Floats, horizons: Array, knot_weights: Sequence[tuple[Array, Floats]]) -> Floats:
    """Return the Laplace scale of the errors at each knot of the horizon: their weighted mean absolute value."""
    sizes = np.ones(len(knots))
    for _ in range(_SIZE_ROUNDS if errors.any() else 0):
        relative = errors / _sizes_at(knots, horizons, sizes)
        sizes = sizes * [np.average(relative[rows], weights=w) for rows, w in knot_weights]
        sizes = np.maximum(sizes, sizes.max() / LARGEST_RATIO)
    return sizes


def fit_deviation_size(errors: Floats, scales: Floats, deviations: Floats, rows: Array) -> float:
    """Return how much of a seasonal deviation comes true, at most 1: the mean size of the errors over its own, in the
    rows where it exceeds the scale. A spike that never comes again gives none."""
    sizes = _MEAN_SIZE * deviations
    own = np.flatnonzero(sizes > scales)
    count = len(np.unique(rows[own]))
    found = np.minimum(np.abs(errors[own]) / sizes[own], _LARGEST_SCORE).mean() if count else 0
    return float(min((count * found + _PRIOR_BLOCKS) / (count + _PRIOR_BLOCKS), 1))


def cautious_sizes(sizes: Floats, growth: Floats, knots: Floats, n_blocks: Sequence[int]) -> Floats:
    """Return the sizes, with any that is less than the nearer knots foretell shrunk towards that, by the share of the
    shortfall that chance could give so few error blocks. They foretell that a fall goes on as a power of the horizon,
    and that a rise stops. Only the share of an error that has built up since the first knot is in doubt."""
    logs, spans = np.log(sizes), np.diff(np.log(knots))
    built_up = np.maximum(1 - (sizes[0] * growth[0] / (sizes * growth)) ** 2, 0)
    slope = 0.0
    for k, span in enumerate(spans, 1):
        if (shortfall := logs[k - 1] + slope * span - logs[k]) > 0:
            logs[k] += min(shortfall, _LOG_MARGIN**2 * built_up[k] / n_blocks[k] / shortfall)
        slope = min((logs[k] - logs[k - 1]) / span, 0)
    return np.asarray(np.exp(logs))


def fit_exponents(errors: Floats, traits: Floats, by_knot: Floats, w: Floats, n_blocks: int) -> Floats:
    """Return the slopes of a regression of the errors' log Laplace scale on their traits, beside a term for each knot.
    The errors are absolute. It takes Fisher's scoring steps, under a ridge penalty that few error blocks cannot
    overcome."""
    if not errors.any():
        return np.zeros(traits.shape[1])
    x = np.hstack([traits, by_knot])
    w = w / w.sum()
    penalty = np.diag(np.append(np.full(traits.shape[1], _PRIOR_BLOCKS / n_blocks), np.full(by_knot.shape[1], 1e-6)))
    information = (x.T * w) @ x + penalty
    relative = errors / (w @ errors)
    slopes = np.zeros(x.shape[1])
    for _ in range(_NEWTON_ROUNDS):
        scores = np.minimum(relative * np.exp(-x @ slopes), _LARGEST_SCORE) - 1
        slopes += np.linalg.solve(information, (w * scores) @ x - penalty @ slopes)
    return slopes[: traits.shape[1]]


class LocationScale(NamedTuple):
    """`unsized` is the scale that the base forecasts' disagreement has not joined."""

    centres: Floats
    scales: Floats
    features: Encoded
    unsized: Floats
    traits: Floats

    def powered(self, exponents: Floats) -> "LocationScale":
        factors = np.exp((self.traits * exponents).sum(axis=1))
        return self._replace(scales=self.scales * factors, unsized=self.unsized * factors)

    def sized(self, sizes: Floats) -> "LocationScale":
        """A size above 1 allows for errors that no forecast saw coming, so it does not magnify their disagreement."""
        unforeseen = np.sqrt(np.maximum(sizes**2 - 1, 0)) * self.unsized
        return self._replace(scales=np.hypot(np.minimum(sizes, 1) * self.scales, unforeseen))

    def forecast(self, errors: Distributions, deviations: Floats) -> Affine:
        """Return the centre plus the scale times the errors. A seasonal deviation adds normal errors of its own, so
        that the forest's far errors, which were small beside it, do not grow with it."""
        totals = np.hypot(self.scales, _MEAN_SIZE * deviations)
        shares = self.scales / totals

        def widened(some: Index) -> Distributions:
            own = shares[some]
            return Widened(Affine(errors.take(some), own, np.zeros(len(own))), (1 - own) / _MEAN_SIZE, NORMAL)

        return Affine(Interleaved.of(shares < 1, [errors.take, widened]), totals, self.centres)


def _location_and_scale(inputs: Inputs, knots: Floats, by_knot: Floats, sees_series: bool) -> LocationScale:
    """Every feature is free of the target's units, so that series of any size can teach each other. An autoregression
    carries no trend past the last knot, so its weight fades there."""
    weights = at_horizons(knots, inputs.horizons, by_knot)
    if len(far := np.flatnonzero(inputs.horizons > knots[-1])):
        is_direct = np.isin(inputs.names, autoregression.NAMES)
        weights[np.ix_(far, is_direct)] *= (knots[-1] / inputs.horizons[far, None]) ** 2
        weights[far] /= weights[far].sum(axis=1, keepdims=True)
    first = inputs.forecasts[:, :1]
    centres = first[:, 0] + ((inputs.forecasts - first) * weights).sum(axis=1)  # exact where they all agree
    distances = inputs.forecasts - centres[:, None]
    disagreement = (np.abs(distances) * weights).sum(axis=1)
    scales = np.hypot(inputs.scales, _DISAGREEMENT * disagreement)
    x = inputs.columns
    if sees_series:
        relative = [disagreement / inputs.scales, distances / scales[:, None]]
        x = np.hstack([x, np.column_stack([inputs.series_features, *relative]).round(DECIMALS)])
    traits = inputs.traits_at(centres, scales)
    return LocationScale(centres, scales, Encoded(x, not np.isnan(inputs.columns).any()), inputs.scales, traits)


@dataclass(frozen=True, eq=False)
class Combination(Stored):
    """For each knot of the horizon, the `weights` of the named `base_forecasts` and the `sizes` of the scaled errors.
    The scale also has a power of each trait, by the `exponents`, and seasonal deviations have their own size. The
    forest `sees_series` if there were back-tests enough to learn from their features; with few, those only say when a
    back-test was."""

    covariate_model: CovariateModel | None
    autoregression: Autoregression | None
    base_forecasts: tuple[str, ...]
    weights: Floats
    exponents: Floats
    sizes: Floats
    deviation_size: float
    errors: Forest
    sees_series: bool

    def __post_init__(self) -> None:
        require(type(self.errors) is Forest, "a member without trees")
        known = *BASE_FORECASTS, *(autoregression.NAMES if self.autoregression else ())
        require(set(self.base_forecasts) <= set(known), "an unknown base forecast")
        require(self.weights.shape == (len(self.sizes), len(self.base_forecasts)), "weights of other forecasts")
        require(self.exponents.shape == (N_TRAITS,), "exponents of other traits")

    def location_and_scale(self, inputs: Inputs, knots: Floats) -> LocationScale:
        found = _location_and_scale(inputs.named(self.base_forecasts), knots, self.weights, self.sees_series)
        return found.powered(self.exponents).sized(_sizes_at(knots, inputs.horizons, self.sizes))


def winsorised_by_row(errors: Floats, rows: Array) -> Floats:
    """An outlying row has many back-tests, so the fences are those of each row's last."""
    last = np.unique(rows[::-1], return_index=True)[1]
    return np.clip(errors, *fences(np.sort(errors[::-1][last])))


def with_unknown_bias(errors: Floats, backtests: Backtests) -> Floats:
    """Errors of one error block share a bias, so a few error blocks tell its usual size but hardly its sign. Each error
    keeps the credible part of its error block's median, and gets a normal draw of the rest's size in place of the rest.
    Near horizons have more error blocks and less bias, so each doubling of the horizon is taken by itself."""
    normal = ndtri((np.arange(len(errors)) * GOLDEN + 0.5) % 1)
    ends = np.minimum(2 ** np.ceil(np.log2(backtests.requests.horizons)), backtests.longest)
    found = errors.copy()
    for end in np.unique(ends).tolist():
        own = np.flatnonzero(ends == end)
        _, error_blocks, sizes = np.unique(backtests.error_blocks(end)[own], return_inverse=True, return_counts=True)
        ascending = errors[own][np.lexsort((errors[own], error_blocks))]
        biases = ascending[np.cumsum(sizes) - 1 - sizes // 2][error_blocks]
        credibility = backtests.credibility_of_bias(end, errors)
        found[own] += biases * (credibility - 1 + normal[own] * np.sqrt(1 - credibility**2))
    return found


def nested_weights(errors: Floats, w: Floats, credibility: float, in_time: float, n_values: int) -> Floats:
    """Return the weights of the classical forecasts, and then of any autoregressions. The classical ones are alike, and
    would outvote the others, so their combination counts as one. An autoregression has learned from the periods on both
    sides of a back-test, so it is believed only as far as the series are long beside the horizon, `in_time`; and
    as far as there are values enough for its coefficients, which need fewer the less error it leaves."""
    count = len(BASE_FORECASTS)
    classical = shrunk_weights(errors[:, :count], w, credibility / 2)
    if errors.shape[1] == count:
        return classical
    others = shrunk_weights(errors[:, count:], w, credibility)
    pair = np.column_stack([errors[:, :count] @ classical, errors[:, count:] @ others])
    theirs, own = (w @ np.abs(pair)) ** 2
    known = n_values * theirs / (n_values * theirs + _HALF_KNOWN * own) if theirs else 0
    share = shrunk_weights(pair, w, credibility / 2)[1] * in_time * known
    return np.append((1 - share) * classical, share * others)


def fit_combination(
    task: Task,
    backtests: Backtests,
    inputs: Inputs,
    knots: Floats,
    covariate_model: CovariateModel | None = None,
    regression: Autoregression | None = None,
) -> tuple[Combination, Affine]:
    """Return the combination, and its out-of-bag forecast of each back-test."""
    knot_weights = weights_at_knots(knots, inputs.horizons, backtests.w)
    errors = (backtests.y[:, None] - inputs.forecasts) / inputs.yardsticks[:, None]
    credibilities = [backtests.credibility(knot) for knot in knots]
    n_values = len(backtests.panel.observation_starts)
    by_knot = zip(knot_weights, credibilities, map(backtests.credibility_in_time, knots), strict=True)
    weights = np.array([nested_weights(errors[rows], w, own, in_time, n_values) for (rows, w), own, in_time in by_knot])

    sees_series = credibilities[-1] > _CREDIBLE_ENOUGH
    found = _location_and_scale(inputs, knots, weights, sees_series)
    deviation_size = fit_deviation_size(backtests.y - found.centres, found.scales, inputs.deviations, backtests.rows)
    deviations = deviation_size * inputs.deviations
    relative = (backtests.y - found.centres) / np.hypot(found.scales, _MEAN_SIZE * deviations)
    residuals = found.scales * winsorised_by_row(relative, backtests.rows)
    n_blocks = backtests.n_blocks(knots[len(knots) // 2])
    shares = knot_shares(knots, inputs.horizons)
    exponents = fit_exponents(np.abs(residuals) / found.scales, found.traits, shares, backtests.w, n_blocks)
    found = found.powered(exponents)
    sizes = _fit_sizes(np.abs(residuals) / found.scales, knots, inputs.horizons, knot_weights)
    scaled = residuals / found.sized(_sizes_at(knots, inputs.horizons, sizes)).scales
    growth = np.array([np.average(inputs.growth[rows], weights=w) for rows, w in knot_weights])
    sizes = cautious_sizes(sizes, growth, knots, [*map(backtests.n_blocks, knots)])
    found = found.sized(_sizes_at(knots, inputs.horizons, sizes))
    if backtests.credibility_of_bias(knots[-1], scaled) <= _CREDIBLE_ENOUGH:
        scaled = with_unknown_bias(scaled, backtests)
    has_columns = covariate_model is not None
    trees = grow_error_forest(
        task, "columns" if has_columns else "past", backtests, found.features, scaled, has_columns, backtests.w
    )
    combination = Combination(
        covariate_model,
        regression,
        inputs.names,
        weights,
        exponents,
        sizes,
        deviation_size,
        Forest.of(trees),
        sees_series,
    )
    return combination, found.forecast(trees, deviations)
