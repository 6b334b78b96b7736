"""The whole recipe for events.

    totals and exposures → frequency → size → balance → law → forecast

A row expects its frequency times its exposure in events, each of a mean size. A count's size is 1. A cost does
not say how many events it had, so its frequency is learned from whether it had any. This is the recipe of a table with
up to 30,000 rows that have no event. A larger one draws some of those, and gives them more weight.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import tee
from math import exp, expm1, hypot, inf, log
from statistics import fmean, median
from typing import NamedTuple

from ..algebra import Vector, dot
from ..auto.caution import cautious_mean
from ..auto.centre import Method
from ..auto.chooser import Chooser
from ..auto.doubt import Doubt
from ..auto.forests import as_shares, tamed_unless_explained
from ..auto.problem import Effort, Problem, Row
from ..auto.support import lattice_step
from ..forecast import Distribution, quantile_average
from ..forest import fences
from ..ranks import Number, exact
from ..table import Cell, Table
from .centres import stack_rate
from .laws import Arrivals, Costs, Counts, Law, law_with_mean, rounded

CERTAIN = 10_000  # events in the shortest exposure, for a cost that was never zero


def step_of(y: Sequence[Fraction]) -> Fraction | None:
    """Of the targets' lattice, which passes through zero. Whole numbers lie on one, however few they are."""
    simple = [value.limit_denominator(1000) for value in y]
    if any(float(near) != value for near, value in zip(simple, y, strict=True)):
        return None
    return lattice_step([Fraction(0), *simple]) or (Fraction(1) if all(value % 1 == 0 for value in y) else None)


def is_count(y: Sequence[Fraction]) -> bool:
    """A count is 1 in a twentieth of the rows that have any. A cost in whole money hardly ever is."""
    return all(value % 1 == 0 for value in y) and fmean(value == 1 for value in y if value) >= 0.05


def may_be_large_count(y: Sequence[Fraction]) -> bool:
    """Whole numbers with next to no zeros, so that the lack of ones says nothing."""
    return step_of(y) == 1 and fmean(value == 0 for value in y) < 0.05


def is_rare(table: Table) -> bool:
    return fmean([y > 0 for y in table.y], [*map(float, table.w)]) < 0.25


class Rate(NamedTuple):
    """A function of a row, and its held-out value in each training row. `influence` is on its logarithm."""

    predict: Callable[[Row], float]
    held_out: list[float]
    influence: list[float]
    losses: dict[str, float]

    def times(self, factor: float, power: float = 1) -> "Rate":
        held_out = [factor * own**power for own in self.held_out]
        sizes = [power * size for size in self.influence]
        return Rate(lambda row: factor * self.predict(row) ** power, held_out, sizes, self.losses)


@dataclass(frozen=True)
class Book:
    """The training rows that have a weight and an exposure, in the user's order."""

    table: Table
    exposure: Sequence[float]
    units: Sequence[Hashable]
    signs: Mapping[int, int]
    seed: int
    effort: Effort
    chooser: Chooser

    @property
    def y(self) -> list[float]:
        return [*map(float, self.table.y)]

    @property
    def w(self) -> list[float]:
        """As independent rows: together as many as would give a mean that is as precise."""
        return [float(weight * sum(self.table.w) / dot(self.table.w, self.table.w)) for weight in self.table.w]

    def expected(self, frequency: Rate) -> list[float]:
        return [rate * exposure for rate, exposure in zip(frequency.held_out, self.exposure, strict=True)]

    def problem(self, y: Vector, w: Vector, name: str = "") -> tuple[Problem, list[int]]:
        """And which rows of the book it has."""
        table = replace(self.table, y=exact(y), w=exact(w))
        return Problem.of(
            table, self.units, self.signs, self.seed, self.effort, self.chooser.within(name)
        ), table.rows()

    def constant(self, rate: float) -> Rate:
        return Rate(lambda _: rate, [rate] * len(self.y), [0.0] * len(self.table.X[0]), {})

    def tamed(self, totals: Vector, exposure: Vector) -> list[float]:
        """A total is judged beside what was expected of its row, plus a typical one. So neither one event in a short
        exposure nor many in a long one are wild. Nothing is clipped if that would take only a hundredth away."""
        pooled = dot(self.w, totals) / dot(self.w, exposure)
        yardsticks = [pooled * own + median(total for total in totals if total) for own in exposure]
        ratios = [total / yardstick for total, yardstick in zip(totals, yardsticks, strict=True)]
        problem, rows = self.problem(ratios, [w * (own > 0) for w, own in zip(self.table.w, exposure, strict=True)])
        _, fence = fences(problem.y)
        excess = [max(ratio - fence, 0) * yardstick for ratio, yardstick in zip(ratios, yardsticks, strict=True)]
        found = list(totals)
        if dot(self.w, excess) > 0.01 * dot(self.w, totals):
            for row, ratio in zip(rows, tamed_unless_explained(problem), strict=True):
                found[row] = min(totals[row], float(ratio) * yardsticks[row])
        return found

    def learn(self, name: str, totals: Vector, exposure: Vector, ordinary: Mapping[str, Method]) -> Rate:
        """A row with no exposure is only predicted."""
        rates = [total / (own or 1) for total, own in zip(self.tamed(totals, exposure), exposure, strict=True)]
        problem, rows = self.problem(rates, [w * own for w, own in zip(self.table.w, exposure, strict=True)], name)
        unseen = [row for row, own in zip(self.table.X, exposure, strict=True) if not own]
        centre, losses = stack_rate(problem, ordinary, unseen)
        seen = dict(zip(rows, centre.held_out, strict=True))
        held_out = [seen[k] if k in seen else centre.predict(row) for k, row in enumerate(self.table.X)]
        sizes = [size / problem.average(problem.y) for size in centre.influence]
        return Rate(centre.predict, held_out, sizes, {f"{name} {each}": loss for each, loss in losses.items()})

    def factor_for(self, expected: Vector, arrivals: Arrivals) -> float:
        """On these numbers of events, so that as many rows are expected to have none as did."""
        if all(self.y):
            return CERTAIN / float(min(expected))
        low, high = -300.0, 300.0
        while high - low > 1e-12:
            middle = (low + high) / 2
            pairs = zip(expected, self.y, strict=True)
            excess = dot(self.w, [(y > 0) - arrivals.chance(exp(middle) * own) for own, y in pairs])
            low, high = (middle, high) if excess > 0 else (low, middle)
        return exp(low)

    def surprise(self, expected: Vector, arrivals: Arrivals) -> float:
        """The negative log-likelihood of which rows had any event, at that factor."""
        factor = self.factor_for(expected, arrivals)
        pairs = zip(self.y, (factor * own for own in expected), strict=True)
        return -float(dot(self.w, [log(arrivals.chance(own)) if y else arrivals.log_none(own) for y, own in pairs]))

    def arrivals(self, expected: Vector) -> Arrivals:
        """Poisson, unless another gains 2 in the log-likelihood."""
        tried = map(Arrivals, (0,) if all(self.y) else (0, 0.25, 0.5, 1, 2, 4))
        return min(tried, key=lambda own: self.surprise(expected, own) + 2 * (own.lasting > 0))


def frequency_of_costs(book: Book) -> tuple[Rate, Arrivals]:
    """A row with a cost is given the number of events that it would have at a constant rate. That flattens the rates
    where a second event is common, so they are raised to the likeliest power. One other than 1 must gain 2."""
    pooled = book.arrivals(book.exposure)
    rate = book.factor_for(book.exposure, pooled)
    if all(book.y):
        return book.constant(rate), pooled
    events = [pooled.given_any(rate * exposure) if y else 0 for y, exposure in zip(book.y, book.exposure, strict=True)]
    flat = book.learn("frequency", events, book.exposure, {})

    def loss(power: float) -> float:
        return book.surprise(book.expected(flat.times(1, power)), pooled) + 2 * (power != 1)

    power = min((1, 1.25, 1.5, 2, 3, 4), key=loss)
    expected = book.expected(flat.times(1, power))
    arrivals = book.arrivals(expected)
    return flat.times(book.factor_for(expected, arrivals), power), arrivals


class Priced:
    """A frequency and a size, with the law that their held-out values learn."""

    def __init__(self, book: Book, frequency: Rate, size: Rate, arrivals: Arrivals | None, limits: Vector) -> None:
        """Counts need no `arrivals`."""
        self.frequency = frequency
        self.size = size
        self.limits = limits
        self.lists: dict[int, Iterator[Law]] = {}
        self.step = step_of(book.table.y)
        self.expected = book.expected(frequency)
        held_out = [y / own for y, own in zip(book.y, size.held_out, strict=True)], self.expected, book.w
        self.law = Counts.learn(*held_out) if arrivals is None else Costs.learn(*held_out, arrivals)
        self.influence = [*map(hypot, frequency.influence, size.influence)]
        self.wide = self.law.less_sure(expm1(min(dot(self.influence, self.influence), 4)))

        # What a cap takes from the means of costs is given back to the size of an event.
        wanted = dot(book.w, [events * own for events, own in zip(self.expected, size.held_out, strict=True)])
        for _ in range(5 if arrivals is not None and limits[1] < inf else 0):
            self.size = self.size.times(
                wanted / dot(book.w, [self.out_of_bag(row).mean() for row in range(len(book.y))])
            )

    def out_of_bag(self, row: int) -> Distribution:
        return self.forecast(self.expected[row], self.size.held_out[row])

    def listed(self, law: Counts | Costs) -> Iterator[Law]:
        """Its laws in order, of which each is worked out once."""
        self.lists[id(law)], listed = tee(self.lists.get(id(law)) or law.laws(self.expected, self.limits[1]))
        return listed

    def forecast(self, events: float, size: float, lean: float = 0) -> Distribution:
        """An unfamiliar row leans on a law that allows for all that the columns do to a rate."""
        laws = [self.law, self.wide] if lean else [self.law]
        parts = [law_with_mean(events, self.listed(law)).distribution() for law in laws]
        forecast = quantile_average(parts, [1 - lean, lean]) if lean else parts[0]
        forecast = forecast.transform(lambda value: value * Fraction(size))
        forecast = rounded(forecast, self.step) if self.step else forecast
        return forecast.transform(lambda value: max(self.limits[0], min(value, self.limits[1])))


def clearly_beats(one: Priced, other: Priced, book: Book) -> bool:
    """By two standard errors of the held-out CRPS."""
    worse = [float(one.out_of_bag(row).crps(y) - other.out_of_bag(row).crps(y)) for row, y in enumerate(book.y)]
    return cautious_mean(worse, book.w, book.units, 2) < 0


class Events:
    """A fit. The `ordinary` centres are tried too, unless events are rare. `labels` are those that training had."""

    def __init__(
        self,
        book: Book,
        ordinary: Mapping[str, Method],
        limits: tuple[Number, Number] = (0, inf),
        labels: Mapping[int, set[Cell]] | None = None,
    ) -> None:
        ordinary = {} if is_rare(book.table) else ordinary
        counts = is_count(book.table.y) or may_be_large_count(book.table.y)
        if counts:
            frequency = book.learn("frequency", book.y, book.exposure, ordinary)
            size = book.constant(1)
        else:
            frequency, arrivals = frequency_of_costs(book)
            events = [
                arrivals.given_any(own) * (y > 0) for y, own in zip(book.y, book.expected(frequency), strict=True)
            ]
            size = book.learn("size", book.y, events, ordinary)

        # The forecasts of the training rows must add up to their outcomes.
        rows = zip(book.table.X, book.exposure, strict=True)
        means = [frequency.predict(row) * exposure * size.predict(row) for row, exposure in rows]
        balance = dot(book.w, book.y) / dot(book.w, means)
        frequency, size = (frequency.times(balance), size) if counts else (frequency, size.times(balance))
        self.priced = Priced(book, frequency, size, None if counts else arrivals, limits)

        # As costs, common counts may have more zeros than a negative binomial law allows, or less variance.
        # They are costs in any case if their variance is a hundred times their mean.
        if isinstance(law := self.priced.law, Counts) and not is_rare(book.table):
            arrivals = book.arrivals(self.priced.expected)
            factor = book.factor_for(self.priced.expected, arrivals)
            other = Priced(book, frequency.times(factor), size.times(1 / factor), arrivals, limits)
            is_coarse = 1 + law.clustered + law.lasting * median(self.priced.expected) > 100
            self.priced = other if is_coarse or clearly_beats(other, self.priced, book) else self.priced

        # A row that lacks one feature leans by the root of that feature's share of the influence.
        self.losses = frequency.losses | size.losses
        self.importances = as_shares([own**2 for own in self.priced.influence])
        self.doubt = Doubt(book.problem(book.y, book.table.w)[0], None, dict(labels or {}))
        self.doubt.variances = [share / max(1 - share, 1e-12) for share in self.importances]

    def forecast(self, row: Row, exposure: float = 1) -> Distribution:
        events = self.priced.frequency.predict(row) * exposure
        return self.priced.forecast(events, self.priced.size.predict(row), self.doubt.lean(row))
