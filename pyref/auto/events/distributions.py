"""The distribution of a row's total given m, the number of events that it expects, in units of one event's severity.

**Counts** are negative binomial, with the variance m·(1 + nb1 + nb2·m). The two terms are NB1 and NB2 overdispersion,
and are fitted by maximum likelihood at the held-out means.

**Costs** have a hurdle distribution. A cost is positive with the chance P(N > 0) of a Poisson or negative binomial
count N. Given that, its mean is n = E[N | N > 0], and its squared coefficient of variation is a + b/n, perhaps plus
that of N. Its shape is that of the held-out costs over their means, with a Pareto tail, raised to the power that gives
this spread.

Either is tabulated as a *family*: a list of distributions at a grid of means. Each holds P(y > 0), and the mean of y
in each slice of probability given y > 0: its *cells*. Every quantile rises along the list, and a row gets
the distribution between two neighbours that has exactly its mean. So means are proportional to the exposure, and a
monotone rate gives monotone quantiles.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, count, pairwise, product
from math import ceil, exp, expm1, floor, lgamma, log, log1p, log2, sqrt
from statistics import fmean, median
from typing import NamedTuple, TypeVar

from ...algebra import Vector, dot
from ...forecast import Distribution
from ...pareto import CHANCES, Pareto
from ...ranks import Number, weighted

Form = TypeVar("Form")

BEYOND = [1, *(1 - own / 20 for own in CHANCES[24:0:-1]), *(k / 100 for k in range(95, 5, -1))]
BEYOND += [own / 20 for own in CHANCES]
"""The chances of passing the cells' edges: a point of probability apart, and closer towards both ends."""

MASSES = [inner - outer for inner, outer in pairwise(BEYOND)]


class Hurdle(NamedTuple):
    chance: float
    cells: Sequence[float]

    @property
    def mean(self) -> float:
        return float(self.chance * dot(MASSES, self.cells))

    def distribution(self) -> Distribution:
        masses = [1 - self.chance, *(self.chance * mass for mass in MASSES)]
        return Distribution([atom for atom in weighted([0, *self.cells], masses) if atom[1]])


def member_with_mean(mean: float, listed: Iterable[Hurdle]) -> Hurdle:
    """A quantile that would fall along the list is held up. Past the last distribution, its cells grow in
    proportion."""
    below = Hurdle(0, [0] * len(MASSES))
    for distribution in listed:
        above = Hurdle(
            max(distribution.chance, below.chance), [*accumulate(map(max, distribution.cells, below.cells), max)]
        )
        if above.mean >= mean:
            share = (mean - below.mean) / (above.mean - below.mean)
            chance = below.chance + share * (above.chance - below.chance)
            share = share * above.chance / chance if below.chance else 1  # the upper distribution's share of the events
            return Hurdle(
                chance, [low + share * (high - low) for low, high in zip(below.cells, above.cells, strict=True)]
            )
        below = above
    return Hurdle(below.chance, [cell * mean / below.mean for cell in below.cells])


def knots_for(expected: Vector) -> list[float]:
    """Four to a doubling, for ten doublings beyond the training rows; but none so rare that a second event is too."""
    first, last = max(floor(log2(min(expected))) - 10, -8), max(ceil(log2(max(expected))), 0) + 10
    return [2 ** (k / 4) for k in range(4 * first, 4 * last + 1)]


def cell_means(ascending: Vector, w: Vector) -> list[float]:
    """Of a weighted sample. Sums run down from the top, where the cells are smallest."""
    total = sum(w)
    values = ascending[::-1]
    masses = [weight / total for weight in w[::-1]]
    chances = [0, *accumulate(masses)]
    sums = [0, *accumulate(value * mass for value, mass in zip(values, masses, strict=True))]

    def place(chance: float) -> int:
        return max(0, min(bisect_left(chances, chance), len(values)) - 1)

    def sum_beyond(chance: float) -> float:
        return float(sums[place(chance)] + (chance - chances[place(chance)]) * values[place(chance)])

    def mean(inner: float, outer: float) -> float:
        is_one_value = place(inner) == place(outer)
        return float(
            values[place(inner)] if is_one_value else (sum_beyond(inner) - sum_beyond(outer)) / (inner - outer)
        )

    return [mean(inner, outer) for inner, outer in pairwise(BEYOND)]


def rounded(forecast: Distribution, step: Fraction) -> Distribution:
    """Each value goes to the multiples of `step` on either side of it, with the chances that keep its mean."""
    sample = []
    for value, p in forecast.atoms:
        below, share = divmod(value / step, 1)
        sample += [(below * step, p * (1 - share)), ((below + 1) * step, p * share)]
    return Distribution([atom for atom in sample if atom[1]])


def likeliest(forms: Sequence[Form], loss: Callable[[Form, float], float], scale: float = 1) -> tuple[Form, float]:
    """The form and the spread with the least negative log-likelihood. Any form but the first must gain 2."""

    def search(form: Form) -> float:
        low, high = -16.0, 12 + log(max(scale, 1))
        while high - low > 1e-6:
            left, right = low + 0.45 * (high - low), high - 0.45 * (high - low)
            low, high = (low, right) if loss(form, exp(left)) <= loss(form, exp(right)) else (left, high)
        return exp(low)

    return min(((form, search(form)) for form in forms), key=lambda found: loss(*found) + 2 * (found[0] != forms[0]))


# ---- Counts ----


class Counts(NamedTuple):
    """Negative binomial, with the variance m·(1 + nb1 + nb2·m) at the mean m. The NB1 term averages out over a long
    exposure. The NB2 term, which is unexplained heterogeneity of the rate, does not."""

    nb1: float
    nb2: float

    @classmethod
    def learn(cls, y: Vector, expected: Vector, w: Vector) -> "Counts":
        """The form is the NB2 share of the overdispersion. The rate itself is known no better than the number
        of events tells, and that error adds to the NB2 term."""

        def of(share: float, extra: float) -> Counts:
            return cls((1 - share) * extra, 1 / dot(w, expected) + share * extra / fmean(expected, w))

        def loss(share: float, extra: float) -> float:
            return float(-dot(w, [*map(of(share, extra).log_chance, y, expected)]))

        return of(*likeliest((1, 0.75, 0.5, 0.25, 0), loss, fmean(expected, w)))

    def log_chance(self, y: float, mean: float) -> float:
        odds = self.nb1 + self.nb2 * mean
        r = mean / odds
        return lgamma(r + y) - lgamma(r) - lgamma(y + 1) + y * log(odds) - (r + y) * log1p(odds)

    def less_sure(self, variance: float) -> "Counts":
        """If the rate is multiplied by something unknown, with a mean of 1 and this variance."""
        return Counts(self.nb1, (1 + self.nb2) * (1 + variance) - 1)

    def family(self, expected: Vector, most: Number) -> Iterator[Hurdle]:
        for mean in knots_for(expected):
            chances: list[float] = []
            for y in count(1):
                chances.append(exp(self.log_chance(y, mean)))
                if y > mean and chances[-1] < 1e-22:
                    break
            cells = cell_means(range(1, len(chances) + 1), chances)
            yield Hurdle(-expm1(self.log_chance(0, mean)), [float(min(cell, most)) for cell in cells])


# ---- Costs ----


class Arrivals(NamedTuple):
    """The number of events behind a cost. It is Poisson, at a rate that is multiplied by a gamma variable with a mean
    of 1 and the variance `nb2`. So some rows may go without an event however long their exposure."""

    nb2: float = 0

    def log_none(self, expected: float) -> float:
        return -log1p(self.nb2 * expected) / self.nb2 if self.nb2 else -expected

    def chance(self, expected: float) -> float:
        return -expm1(self.log_none(expected))

    def given_any(self, expected: float) -> float:
        """The mean number, if there is one at all."""
        return expected / self.chance(expected)

    def share_at_risk(self, expected: float, has_any: bool) -> float:
        """The share a of the exposure for which Poisson's score, has_any − a·m, is that of this distribution."""
        slope = 1 / (1 + self.nb2 * expected)
        if has_any and expected < 1e-5:
            return (1 + self.nb2) / 2
        return (1 - slope * exp(self.log_none(expected)) * self.given_any(expected)) / expected if has_any else slope

    def variation(self, expected: float) -> float:
        """The squared coefficient of variation of that number."""
        return max((1 + (1 + self.nb2) * expected) / self.given_any(expected) - 1, 0)


class Spread(NamedTuple):
    """A cost of n events has the squared coefficient of variation nb2 + per_event/n, plus that of the count if
    `count_varies`."""

    nb2: float
    per_event: float
    count_varies: bool
    arrivals: Arrivals

    def of_logarithm(self, expected: float) -> float:
        """The standard deviation of a cost's logarithm, if the cost were log-normal."""
        n = self.arrivals.given_any(expected)
        return sqrt(log1p(self.nb2 + self.per_event / n + self.count_varies * self.arrivals.variation(expected)))

    def scores(self, ratios: Vector, expected: Vector, w: Vector) -> list[float]:
        """The logarithms of costs over their means, centred and in their standard deviations."""
        sizes = [*map(self.of_logarithm, expected)]
        logarithms = [log(ratio) + size**2 / 2 for ratio, size in zip(ratios, sizes, strict=True)]
        middle = fmean(logarithms, [weight / size**2 for weight, size in zip(w, sizes, strict=True)])
        return [(own - middle) / size for own, size in zip(logarithms, sizes, strict=True)]

    @classmethod
    def learn(cls, ratios: Vector, expected: Vector, w: Vector, arrivals: Arrivals) -> "Spread":
        """The form is the NB2 share of the variance, and whether the count varies. The mean cost is known no
        better than the number of costs tells, and that error adds to the NB2 term."""
        usual = exp(fmean([log(arrivals.given_any(own)) for own in expected], w))

        def of(form: tuple[float, bool], variance: float) -> Spread:
            return cls(variance * (form[0] + 1 / sum(w)), variance * (1 - form[0]) * usual, form[1], arrivals)

        def loss(form: tuple[float, bool], variance: float) -> float:
            spread = of(form, variance)
            pairs = zip(expected, spread.scores(ratios, expected, w), strict=True)
            return float(dot(w, [log(spread.of_logarithm(own)) + score**2 / 2 for own, score in pairs]))

        return of(*likeliest([*product((0, 0.25, 0.5, 0.75, 0.9, 1), (True, False))], loss))


def with_tail(sample: Sequence[tuple[float, float]]) -> list[float]:
    """The cells of a weighted sample, whose top twentieth is a Pareto tail. Its size is the likeliest, and its shape is
    the one that keeps the excesses' mean. So an outlying cost moves only the farthest cells."""
    values, w = zip(*sorted(sample), strict=True)
    body = cell_means(values, w)[: 1 - len(CHANCES)]
    start = min(float(Distribution(weighted(values, w)).ppf(0.95)), values[-2:][0])
    past = [(value - start, weight) for value, weight in sample if value > start]
    if not past:
        return body + [start] * (len(CHANCES) - 1)
    excesses, weights = zip(*past, strict=True)
    size, wanted = Pareto.fit(excesses, weights)
    shape = max(min(wanted, 0), min(1 - size / fmean(excesses, weights), 1 - 1e-9))
    return body + [max(start, body[-1]) + excess for excess in Pareto(size, shape).slices()]


class Costs(NamedTuple):
    """The `cells` describe a positive cost divided by its mean, at the `usual` standard deviation of its logarithm. At
    another, σ, they are raised to the power σ/usual and rescaled. To have the right chance of a zero, a row expects
    `factor` times as many events, each that much smaller."""

    spread: Spread
    usual: float
    cells: Sequence[float]
    factor: float = 1

    @classmethod
    def learn(cls, y: Vector, expected: Vector, w: Vector, arrivals: Arrivals, factor: float = 1) -> "Costs":
        """`y` is in units of the size of one event."""
        y, expected = [factor * own for own in y], [factor * own for own in expected]
        rows = [row for row, own in enumerate(y) if own > 0]
        ratios = [y[row] / arrivals.given_any(expected[row]) for row in rows]
        expected, w = [expected[row] for row in rows], [w[row] for row in rows]
        spread = Spread.learn(ratios, expected, w, arrivals)
        usual = sqrt(fmean([spread.of_logarithm(own) ** 2 for own in expected], w))
        values = [exp(usual * score) for score in spread.scores(ratios, expected, w)]
        return cls(spread, usual, with_tail([*zip(values, w, strict=True)]), factor)

    def less_sure(self, variance: float) -> "Costs":
        nb2 = (1 + self.spread.nb2) * (1 + variance) - 1
        return self._replace(spread=self.spread._replace(nb2=nb2, per_event=self.spread.per_event * (1 + variance)))

    def family(self, expected: Vector, most: Number) -> Iterator[Hurdle]:
        """The distribution of the usual row is the best known, so no quantile of an earlier one may pass it. Rows have
        their own sizes, so `most` is left to them."""

        def at(mean: float) -> Hurdle:
            cells = [(cell / self.cells[-1]) ** (self.spread.of_logarithm(mean) / self.usual) for cell in self.cells]
            factor = self.spread.arrivals.given_any(mean) / dot(MASSES, cells) / self.factor
            return Hurdle(self.spread.arrivals.chance(mean), [factor * cell for cell in cells])

        def held_down(later: Hurdle, distribution: Hurdle) -> Hurdle:
            return distribution._replace(cells=[*map(min, distribution.cells, later.cells)])

        expected = [self.factor * own for own in expected]
        knots = knots_for(expected)
        usual = bisect_left(knots, median(expected))
        yield from reversed([*accumulate(map(at, knots[usual::-1]), held_down)])
        yield from map(at, knots[usual + 1 :])
