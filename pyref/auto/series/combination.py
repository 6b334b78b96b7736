"""A forecast combination with a global model of its errors. It is one member of the series model:

    y = Σ aₖ(h)·fₖ + s·ε.

The fₖ are a series' base forecasts at the horizon h, and any autoregressions. `weights.py` gives their weights aₖ. The
scale s is built in four steps:

1. that of `noise.py`, with 0.7 times the forecasts' mean distance from their combination in quadrature;
2. times a power of each trait of `inputs.py`, by a regression of the errors' log Laplace scale, so that the spread
   follows the season and the size of the forecast as the back-tests' did;
3. times a Laplace scale for each knot of the horizon, which makes the back-tests' |ε| average 1 there;
4. with any seasonal deviation in quadrature. That share of the error is normal, and is not the forest's.

The distribution of ε is a quantile regression forest of the back-tests' scaled errors, pooled over all series. It sees
the horizon and the season; and, given enough back-tests, features of the series that are free of its units.

In the member with covariates, each base forecast is the covariate model's forecast plus one of its residuals.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, exp, hypot, log, log2, pi, sqrt
from statistics import fmean, median_low
from typing import NamedTuple

from ...algebra import Matrix, Vector, columns_of, dot, solve
from ...forecast import Distribution
from ...forest import fences
from ...ranks import exact
from ..adjust.small_sample import normal_quantile, widened
from ..learners.scale import GRID
from ..problem.chooser import Chooser
from ..problem.problem import Row
from ..problem.task import Task
from .autoregression import DECIMALS
from .backtests import GOLDEN, Backtests
from .base_forecasts import NAMES
from .error_forest import ErrorForest
from .inputs import LARGEST_RATIO, Inputs
from .weights import Knots, shrunk_weights

DISAGREEMENT = 0.7  # of the base forecasts' mean distance from their combination, which joins the scale
CREDIBLE_ENOUGH = 0.75  # which is thirty separate error blocks
MEAN_SIZE = sqrt(2 / pi)  # of a normal error, over its standard deviation
PRIOR_BLOCKS = 5  # error blocks' worth of belief that an exponent is 0, and that a seasonal deviation comes true
LARGEST_SCORE = 10  # times its scale, that one error counts for in those


class LocationScale(NamedTuple):
    """The `scale` is that of steps 1 to 3, and the `deviation` is a standard one."""

    centre: float
    scale: float
    deviation: float
    features: Row

    @property
    def total(self) -> float:
        return hypot(self.scale, MEAN_SIZE * self.deviation)

    def scaled(self, y: float) -> float:
        return (y - self.centre) / self.total

    def unscaled(self, errors: Distribution) -> Distribution:
        """The forest's far errors were small beside a seasonal deviation, and must not grow with it."""
        found = errors.transform(lambda error: Fraction(self.centre) + Fraction(self.scale) * error)
        rest = (self.total - self.scale) / MEAN_SIZE
        return widened(found, exact([rest * normal_quantile(float(level)) for level in GRID])) if rest else found


def nested_weights(
    errors: Matrix, w: Vector, credibility: float, in_time: float, n_values: int, chooser: Chooser, name: str
) -> Vector:
    """Return the weights of the classical forecasts, and then of any autoregressions.

    The classical ones are alike, and would outvote the others, so their combination counts as one. An autoregression
    has learned from the periods on both sides of a back-test, which flatters it. So its share is multiplied by the
    credibility `in_time`. Its many coefficients are noisy in a small table. So with n values in all, and a mean error r
    times the classical one, that is multiplied by n/(n + 1000·r²).
    """
    count = len(NAMES)
    classical = shrunk_weights([row[:count] for row in errors], w, chooser, name, credibility / 2)
    if len(errors[0]) == count:
        return classical
    others = shrunk_weights([row[count:] for row in errors], w, chooser, f"{name}, autoregressions", credibility)
    pair = [[dot(row[:count], classical), dot(row[count:], others)] for row in errors]
    theirs, own = (dot(w, [*map(abs, column)]) ** 2 for column in columns_of(pair))
    known = n_values / (n_values + 1000 * own / theirs) if theirs else 0
    share = in_time * known * shrunk_weights(pair, w, chooser, f"{name}, both", credibility / 2)[1]
    return [(1 - share) * weight for weight in classical] + [share * weight for weight in others]


def winsorised_by_row(errors: Vector, rows: Sequence[int]) -> list[float]:
    """An outlying row has many back-tests, so the fences are those of each row's last."""
    low, high = fences(sorted(exact([*dict(zip(rows, errors, strict=True)).values()])))
    return [float(max(low, min(error, high))) for error in errors]


def with_unknown_bias(errors: Vector, backtests: Backtests) -> list[float]:
    """Errors of one error block share a bias, so a few error blocks tell its usual size but hardly its sign. Each error
    keeps the credible part of its error block's median, and gets a normal draw of the rest's size in place of the rest.
    Near horizons have more error blocks and less bias, so each doubling of the horizon is taken by itself."""
    ends = [min(2 ** ceil(log2(horizon)), max(backtests.horizons)) for horizon in backtests.horizons]
    credibilities = {end: backtests.credibility_of_bias(end, errors) for end in set(ends)}
    found = []
    for k, (error, end) in enumerate(zip(errors, ends, strict=True)):
        error_blocks = backtests.error_blocks(end)
        alike = [j for j in range(len(errors)) if ends[j] == end and error_blocks[j] == error_blocks[k]]
        bias = median_low(errors[j] for j in alike)
        credibility = credibilities[end]
        draw = normal_quantile((k * GOLDEN + 0.5) % 1)
        found.append(error - bias + bias * (credibility + draw * sqrt(1 - credibility**2)))
    return found


def size_at(knots: Knots, sizes: Vector, horizon: int) -> float:
    """A power of the horizon between each two knots."""
    return exp(dot(knots.shares(horizon), [log(size) for size in sizes]))


def fit_sizes(errors: Vector, backtests: Backtests, knots: Knots) -> list[float]:
    """Return the Laplace scale of the errors at each knot: their weighted mean absolute value. Each round takes the
    scales about halfway to where they settle."""
    knot_weights = knots.near(backtests.horizons, backtests.w)
    sizes = [1.0] * len(knot_weights)
    for _ in range(8 if any(errors) else 0):
        relative = [abs(error) / size_at(knots, sizes, h) for error, h in zip(errors, backtests.horizons, strict=True)]
        means = [fmean([relative[k] for k in own], own.values()) for own in knot_weights]
        sizes = [size * mean for size, mean in zip(sizes, means, strict=True)]
        sizes = [max(size, max(sizes) / LARGEST_RATIO) for size in sizes]
    return sizes


def cautious_sizes(sizes: Vector, growth: Vector, knots: Sequence[int], n_blocks: Sequence[int]) -> list[float]:
    """Return the sizes, with any that is less than the nearer knots foretell shrunk towards that.

    Those foretell that a fall goes on as a power of the horizon, and that a rise stops. Far knots have few error
    blocks: over two of them a random walk may well have seemed to return. A shortfall d in the logarithm is believed by
    the share 1 − c²/d², where c = 1.5/√B is two standard errors of a mean of B absolute normal errors.
    But what the errors had at the first knot is known well. So c² is multiplied by the share of their variance that has
    built up since, which the sizes times the scale's own `growth` show.
    """
    logs, slope = [*map(log, sizes)], 0.0
    for k in range(1, len(knots)):
        span = log(knots[k] / knots[k - 1])
        if (shortfall := logs[k - 1] + slope * span - logs[k]) > 0:
            built_up = max(1 - (sizes[0] * growth[0] / (sizes[k] * growth[k])) ** 2, 0)
            logs[k] += shortfall * min(1, 1.5**2 * built_up / n_blocks[k] / shortfall**2)
        slope = min((logs[k] - logs[k - 1]) / span, 0)
    return [*map(exp, logs)]


def fit_exponents(errors: Vector, traits: Matrix, by_knot: Matrix, w: Vector, n_blocks: int) -> Vector:
    """Return β of the regression log E|e| = β·traits + a term for each knot. It takes twelve of Fisher's scoring steps
    on Laplace's likelihood, under a ridge penalty that few error blocks cannot overcome."""
    n_traits = len(traits[0])
    if not any(errors):
        return [0] * n_traits
    x = [[*own, *shares] for own, shares in zip(traits, by_knot, strict=True)]
    weighted = columns_of([[weight / sum(w) * value for value in row] for weight, row in zip(w, x, strict=True)])
    penalties = [PRIOR_BLOCKS / n_blocks] * n_traits + [1e-6] * len(by_knot[0])
    information = [
        [dot(one, other) + penalties[i] * (i == j) for j, other in enumerate(columns_of(x))]
        for i, one in enumerate(weighted)
    ]
    usual = fmean(map(abs, errors), w)
    slopes = [0.0] * len(penalties)
    for _ in range(12):
        pairs = zip(errors, x, strict=True)
        scores = [min(abs(error) / usual / exp(dot(row, slopes)), LARGEST_SCORE) - 1 for error, row in pairs]
        each = zip(weighted, penalties, slopes, strict=True)
        step = solve(information, [dot(column, scores) - penalty * slope for column, penalty, slope in each])
        slopes = [slope + change for slope, change in zip(slopes, step, strict=True)]
    return slopes[:n_traits]


def fit_deviation_size(found: Sequence[LocationScale], backtests: Backtests) -> float:
    """Return how much of a seasonal deviation comes true, at most 1: the mean size of the errors over its own, in the
    rows where it exceeds the scale. A spike that never comes again gives none."""
    own = [k for k, each in enumerate(found) if MEAN_SIZE * each.deviation > each.scale]
    ratios = [min(abs(backtests.y[k] - found[k].centre) / (MEAN_SIZE * found[k].deviation), LARGEST_SCORE) for k in own]
    count = len({backtests.rows[k] for k in own})
    return min((count * fmean(ratios or [0]) + PRIOR_BLOCKS) / (count + PRIOR_BLOCKS), 1)


class Combination:
    def __init__(self, task: Task, backtests: Backtests, inputs: Sequence[Inputs], name: str) -> None:
        self.knots = knots = Knots(max(backtests.horizons))
        errors = [
            [(y - value) / own.yardstick for value in own.forecasts] for y, own in zip(backtests.y, inputs, strict=True)
        ]
        n_values = len({each[:2] for each in backtests.panel})
        self.weights = []
        for knot, near in zip(knots.horizons, knots.near(backtests.horizons, backtests.w), strict=True):
            trust = backtests.credibility(knot), backtests.credibility_in_time(knot), n_values
            own = [errors[k] for k in near]
            self.weights.append(nested_weights(own, [*near.values()], *trust, task.chooser, f"{name} at {knot}"))

        # With few error blocks, a series' features would only say when a back-test was. Then the forest does not see
        # them.
        self.sees_series = backtests.credibility(knots.longest) > CREDIBLE_ENOUGH

        # Each step of the scale is learned from the errors as the earlier ones leave them.
        self.exponents: Vector = [0] * 4
        self.sizes = [1.0] * len(knots.horizons)
        self.deviation_size = 1.0
        self.deviation_size = fit_deviation_size([*map(self.location_and_scale, inputs)], backtests)
        first = [*map(self.location_and_scale, inputs)]
        scaled = winsorised_by_row([own.scaled(y) for own, y in zip(first, backtests.y, strict=True)], backtests.rows)

        def rescaled() -> list[float]:
            each = zip(scaled, first, map(self.location_and_scale, inputs), strict=True)
            return [error * old.scale / new.scale for error, old, new in each]

        traits = [own.traits_at(found.centre, found.scale) for own, found in zip(inputs, first, strict=True)]
        by_knot = [*map(knots.shares, backtests.horizons)]
        n_blocks = [*map(backtests.n_blocks, knots.horizons)]
        self.exponents = fit_exponents(scaled, traits, by_knot, backtests.w, n_blocks[len(n_blocks) // 2])
        self.sizes = fit_sizes(rescaled(), backtests, knots)
        learned = rescaled()
        if backtests.credibility_of_bias(knots.longest, learned) <= CREDIBLE_ENOUGH:
            learned = with_unknown_bias(learned, backtests)
        self.forest = ErrorForest(task, name, backtests, [own.features for own in first], learned, backtests.w)

        # Only now, or the forest would learn smaller errors and undo it.
        by_near = knots.near(backtests.horizons, backtests.w)
        growth = [fmean([inputs[k].growth for k in own], own.values()) for own in by_near]
        self.sizes = cautious_sizes(self.sizes, growth, knots.horizons, n_blocks)
        self.held_out = [*map(self.location_and_scale, inputs)]

    def weights_at(self, horizon: int) -> Vector:
        """An autoregression carries no trend past the last knot H, so its weight fades there as (H/h)²."""
        fade = min(self.knots.longest / horizon, 1) ** 2
        weights = [own * fade if k >= len(NAMES) else own for k, own in enumerate(self.knots.at(horizon, self.weights))]
        return [own / sum(weights) for own in weights]

    def location_and_scale(self, inputs: Inputs) -> LocationScale:
        """What is said of a series is free of the target's units, so that series of any size can teach each other. A
        size above 1 allows for errors that no forecast saw coming, so it does not magnify their disagreement."""
        weights = self.weights_at(inputs.horizon)
        first = inputs.forecasts[0]
        centre = first + dot(weights, [value - first for value in inputs.forecasts])  # exact where they all agree
        distances = [value - centre for value in inputs.forecasts]
        disagreement = dot(weights, [*map(abs, distances)])
        scale = hypot(inputs.scale, DISAGREEMENT * disagreement)
        about_series = [*inputs.series_features, disagreement / inputs.scale, *(own / scale for own in distances)]
        seen = [round(value, DECIMALS) for value in about_series] if self.sees_series else []

        factor = exp(dot(self.exponents, inputs.traits_at(centre, scale)))
        size = size_at(self.knots, self.sizes, inputs.horizon)
        scale = factor * hypot(min(size, 1) * scale, sqrt(max(size**2 - 1, 0)) * inputs.scale)
        return LocationScale(centre, scale, self.deviation_size * inputs.deviation, [*inputs.columns, *seen])

    def forecast(self, found: LocationScale) -> Distribution:
        return found.unscaled(self.forest.forecast(found.features))

    def out_of_bag(self, backtest: int) -> Distribution | None:
        errors = self.forest.out_of_bag(backtest)
        return self.held_out[backtest].unscaled(errors) if errors else None
