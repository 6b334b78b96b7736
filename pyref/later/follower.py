"""A member for later rows: a stack of simple forecasts, plus a scale times a forest of their scaled errors."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from math import ceil, exp, hypot, log, log2, sqrt
from statistics import fmean, median_low
from typing import NamedTuple

from ..algebra import Matrix, Vector, dot
from ..auto.caution import normal_quantile
from ..auto.forests import Habit, grow_ensemble
from ..auto.problem import Problem, Row
from ..auto.support import Support, nearest
from ..forecast import Distribution
from ..forest import fences
from ..grid import on_grid
from ..losses import Loss
from ..ranks import exact
from ..split import Options
from .noise import Noise
from .panel import Guesses
from .setting import Setting
from .trials import GOLDEN, Trials
from .weights import Knots, cautious_weights

DISAGREEMENT = 0.7  # of the simple forecasts' mean distance from their stack, which joins the scale
TRUST_TO_SEE = 0.75  # which is thirty separate surprises
LARGEST_RATIO = 1000  # of two sizes, one of which may be zero
DECIMALS = 6  # of a feature that is free of units. Beyond them it has only rounding to split on


class Remainder(NamedTuple):
    """The guesses of what remains after the columns' effects; the way back, which is a length and then an offset; and
    the features of the row that is asked for, without its time."""

    guesses: Guesses
    offset: float
    length: float
    features: Row


class Reading(NamedTuple):
    """What a follower is told of one question: the simple forecasts in the target's own terms, the scale of their
    errors, the horizon, the features of the row, and the facts about its series."""

    forecasts: Vector
    scale: float
    horizon: int
    columns: Row
    facts: Vector


def read(
    noise: Noise, own: Guesses, horizon: int, longest: int, support: Support, remainder: Remainder | None
) -> Reading:
    """The scale always rests on the series' own values. A model's remainders are too small on the rows that it was
    fitted to, which at the end are all of them."""
    facts = own.facts
    error = noise.one_step(facts)
    followed = own
    forecasts = own.values
    columns: Row = [horizon, round(facts.season, DECIMALS)]
    if remainder:
        followed = remainder.guesses
        forecasts = [remainder.offset + remainder.length * value for value in followed.values]
        columns = [*remainder.features, *columns, round(remainder.offset / max(facts.level, error), DECIMALS)]
    about_series = [facts.zero_share, facts.since_nonzero, error / max(facts.level, error / LARGEST_RATIO)]
    about_series += [size / error for size in (facts.error, facts.short_change, facts.long_change)]
    about_series += [followed.facts.alpha, followed.facts.strength]
    forecasts = [float(nearest(value, support.low, support.high)) for value in forecasts]
    return Reading(forecasts, noise.scale(own, horizon, longest), horizon, columns, about_series)


class Located(NamedTuple):
    centre: float
    scale: float
    features: Row

    def scaled(self, y: float) -> float:
        return (y - self.centre) / self.scale

    def unscaled(self, errors: Distribution) -> Distribution:
        return errors.transform(lambda error: Fraction(self.centre) + Fraction(self.scale) * error)


def tamed_by_row(errors: Vector, rows: Sequence[int]) -> list[float]:
    """A wild row has many trials, so the fences are those of each row's last."""
    low, high = fences(sorted(exact([*dict(zip(rows, errors, strict=True)).values()])))
    return [float(max(low, min(error, high))) for error in errors]


def with_unknown_bias(errors: Vector, trials: Trials) -> list[float]:
    """Errors of one surprise share a bias, so a few surprises tell its usual size but hardly its sign. Each error keeps
    the trusted part of its surprise's median, and gets a normal draw of the rest's size in place of the rest. Near
    horizons have more surprises and less bias, so each doubling of the horizon is taken by itself."""
    ends = [min(2 ** ceil(log2(horizon)), max(trials.horizons)) for horizon in trials.horizons]
    found = []
    for k, (error, end) in enumerate(zip(errors, ends, strict=True)):
        surprises = trials.surprises(end)
        alike = [j for j in range(len(errors)) if ends[j] == end and surprises[j] == surprises[k]]
        bias = median_low(errors[j] for j in alike)
        trust = trials.trust(end)
        draw = normal_quantile((k * GOLDEN + 0.5) % 1)
        found.append(error - bias + bias * (trust + draw * sqrt(1 - trust**2)))
    return found


def stack_by_knot(setting: Setting, trials: Trials, readings: Sequence[Reading], knots: Knots, name: str) -> Matrix:
    errors = [[(y - value) / own.scale for value in own.forecasts] for y, own in zip(trials.y, readings, strict=True)]
    found = []
    for knot, says in zip(knots.horizons, knots.says(trials.horizons, trials.w), strict=True):
        own = [errors[k] for k in says]
        found.append(cautious_weights(own, [*says.values()], setting.chooser, f"{name} at {knot}", trials.trust(knot)))
    return found


def size_at(knots: Knots, sizes: Vector, horizon: int) -> float:
    """A power of the horizon between each two knots."""
    return exp(dot(knots.shares(horizon), [log(size) for size in sizes]))


def fit_sizes(errors: Vector, trials: Trials, knots: Knots) -> list[float]:
    """Those over which the absolute errors around each knot average 1, as Laplace's law would have it. Each round takes
    them about halfway to where they settle."""
    says = knots.says(trials.horizons, trials.w)
    sizes = [1.0] * len(says)
    for _ in range(8 if any(errors) else 0):
        relative = [abs(error) / size_at(knots, sizes, h) for error, h in zip(errors, trials.horizons, strict=True)]
        means = [fmean([relative[k] for k in own], own.values()) for own in says]
        sizes = [size * mean for size, mean in zip(sizes, means, strict=True)]
        sizes = [max(size, max(sizes) / LARGEST_RATIO) for size in sizes]
    return sizes


def habit_of(problem: Problem, n_surprises: int) -> Habit:
    """Like the smooth forest's, with random thresholds, which are cheaper. The trials of one surprise are alike, so a
    leaf holds at least so many, while there is room for sixteen leaves; and fifteen in any case, to show a spread."""
    leaf = max(15, problem.n // max(n_surprises, 16))
    loss = Loss("crps", leave_one_out=True)
    return Habit(Options(loss, "random", max_features=ceil(0.6 * problem.d), min_samples_leaf=leaf), 0.5, 60)


class Follower:
    """`labels` are the readings' columns that hold labels."""

    def __init__(
        self, setting: Setting, trials: Trials, readings: Sequence[Reading], name: str, labels: Collection[int] = ()
    ) -> None:
        self.knots = Knots(max(trials.horizons))
        self.weights = stack_by_knot(setting, trials, readings, self.knots, name)

        # With few surprises, a series' facts would only say when a trial was. Then the forest does not see them.
        self.sees_series = trials.trust(self.knots.longest) > TRUST_TO_SEE

        unsized = [self._before_size(own) for own in readings]
        errors = tamed_by_row([own.scaled(y) for own, y in zip(unsized, trials.y, strict=True)], trials.rows)
        self.sizes = fit_sizes(errors, trials, self.knots)
        self.located = [self.locate(own) for own in readings]
        errors = [error * old.scale / new.scale for error, old, new in zip(errors, unsized, self.located, strict=True)]

        if not self.sees_series:
            errors = with_unknown_bias(errors, trials)
        X = [own.features for own in self.located]
        problem, self.places = setting.problem(X, errors, trials.w, labels, trials.units())
        n_surprises = len(set(trials.surprises(self.knots.longest)))
        grown = grow_ensemble(problem, problem.stream(name), habit_of(problem, n_surprises))
        self.forest = on_grid(grown, problem.table)

    def _before_size(self, reading: Reading) -> Located:
        """What is said of a series is free of the target's units, so that series of any size can teach each other."""
        weights = self.knots.at(reading.horizon, self.weights)
        first = reading.forecasts[0]
        centre = first + dot(weights, [value - first for value in reading.forecasts])  # exact where they all agree
        distances = [value - centre for value in reading.forecasts]
        disagreement = dot(weights, [*map(abs, distances)])
        scale = hypot(reading.scale, DISAGREEMENT * disagreement)
        about_series = [*reading.facts, disagreement / reading.scale, *(distance / scale for distance in distances)]
        seen = [round(value, DECIMALS) for value in about_series] if self.sees_series else []
        return Located(centre, scale, [*reading.columns, *seen])

    def locate(self, reading: Reading) -> Located:
        """A size above 1 allows for errors that no forecast saw coming, so it does not magnify their disagreement."""
        located = self._before_size(reading)
        size = size_at(self.knots, self.sizes, reading.horizon)
        unforeseen = sqrt(max(size**2 - 1, 0)) * reading.scale
        return located._replace(scale=hypot(min(size, 1) * located.scale, unforeseen))

    def forecast(self, located: Located) -> Distribution:
        return located.unscaled(self.forest.forecast(located.features))

    def out_of_bag(self, trial: int) -> Distribution | None:
        errors = self.forest.out_of_bag(self.places[trial])
        return self.located[trial].unscaled(errors) if errors else None
