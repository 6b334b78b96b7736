"""The distribution of a cost: a number of events, and what they come to if there are any."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._base.native import Floats
from ..._forecasts.events import BEYOND, MASSES, TAIL, Family
from ..._forecasts.pareto import N_SLICES, Pareto
from ..adjust.tails import tail_in_words
from .arrivals import Arrivals
from .dispersion import knots_for, likeliest

# The share of the variance that lasts, and whether the number of events adds its own. In the first and usual form,
# none lasts and the number does.
FORMS = tuple(product((0.0, 0.25, 0.5, 0.75, 0.9, 1.0), (True, False)))

_NEARLY_ONE = 1 - 1e-9  # the shape of a tail that one outlying cost holds nearly all of


class Spread(NamedTuple):
    """Over n events, a cost has the squared coefficient of variation `nb2` + `per_event`/n; and perhaps that of n."""

    nb2: float
    per_event: float
    count_varies: bool
    arrivals: Arrivals

    def of_logarithm(self, expected: Floats) -> Floats:
        """The standard deviation of the logarithm, as it would be for a log-normal cost."""
        n = self.arrivals.given_any(expected)
        of_count = self.arrivals.variation(expected)
        return np.sqrt(np.log1p(self.nb2 + self.per_event / n + self.count_varies * of_count))

    def scores(self, ratios: Floats, expected: Floats, w: Floats) -> Floats:
        """Of costs over their means: the logarithms, centred and in their standard deviations."""
        deviations = self.of_logarithm(expected)
        logarithms = np.log(ratios) + deviations**2 / 2
        return np.asarray((logarithms - np.average(logarithms, weights=w / deviations**2)) / deviations)

    @classmethod
    def learn(cls, ratios: Floats, expected: Floats, w: Floats, arrivals: Arrivals) -> "Spread":
        n = arrivals.given_any(expected)
        usual = float(np.exp(np.average(np.log(n), weights=w)))

        def of(form: tuple[float, bool], variance: float) -> Spread:
            share, count_varies = form
            # The mean cost is known no better than their number tells, and that lasts too.
            return cls(variance * (share + 1 / w.sum()), variance * (1 - share) * usual, count_varies, arrivals)

        def loss(form: tuple[float, bool], variance: float) -> float:
            spread = of(form, variance)
            return float(w @ (np.log(spread.of_logarithm(expected)) + spread.scores(ratios, expected, w) ** 2 / 2))

        return of(*likeliest(FORMS, loss))


def _cells_of(values: Floats, w: Floats) -> tuple[Floats, float, int]:
    """The mean of each cell of a sample. The top ones are those of a Pareto tail, whose shape keeps their mean. Also
    that shape, and how many values it rests on."""
    order = np.argsort(values, kind="stable")
    values, w = values[order], w[order] / w.sum()
    levels = np.append(0, w.cumsum())
    sums = np.append(0, (w * values).cumsum())
    body = BEYOND[:-N_SLICES]
    cells = np.diff(np.interp(1 - body, levels, sums)) / MASSES[:-N_SLICES]
    second_largest = values[max(len(values) - 2, 0)]  # so that the tail of a few costs has one of them
    start = min(values[levels[1:-1].searchsorted(1 - TAIL)], second_largest)
    is_past = values > start
    if not is_past.any():
        return np.append(cells, np.full(N_SLICES, start)), 0.0, 0
    excesses = values[is_past] - start
    likeliest_tail = Pareto.fit(excesses, w[is_past])
    keeping_the_mean = 1 - likeliest_tail.size / np.average(excesses, weights=w[is_past])
    least = min(likeliest_tail.shape, 0)  # the tail ends only where the likelihood says so too
    tail = likeliest_tail._replace(shape=float(np.clip(keeping_the_mean, least, _NEARLY_ONE)))
    return np.append(cells, max(start, cells[-1]) + tail.slices()), tail.shape, len(excesses)


class Costs(NamedTuple):
    """`cells` are those of a cost over its mean, where its logarithm has the standard deviation `usual`. Elsewhere they
    are raised to a power. The tail's `shape` rests on `n_in_tail` costs. To have the right chance of a zero,
    a row expects `factor` times as many events, each that much smaller."""

    spread: Spread
    usual: float
    cells: Floats
    shape: float
    n_in_tail: int
    factor: float

    @classmethod
    def learn(cls, y: Floats, expected: Floats, w: Floats, arrivals: Arrivals, factor: float = 1) -> "Costs":
        """From costs in units of the held-out size of an event, and the held-out number of those."""
        y, expected, w = (each[y > 0] for each in (factor * y, factor * expected, w))
        ratios = y / arrivals.given_any(expected)
        spread = Spread.learn(ratios, expected, w, arrivals)
        usual = float(np.sqrt(np.average(spread.of_logarithm(expected) ** 2, weights=w)))
        cells, shape, n_in_tail = _cells_of(np.exp(usual * spread.scores(ratios, expected, w)), w)
        return cls(spread, usual, cells, shape, n_in_tail, factor)

    def words(self) -> str:
        distribution = "negative binomial" if self.spread.arrivals.nb2 else "Poisson"
        words = f"A row has a {distribution} number of events, whose sizes have the shape of the held-out ones."
        tail = tail_in_words("upper", TAIL, self.shape, self.n_in_tail, " of the amounts above zero")
        return f"{words} {tail}"

    def less_sure(self, variance: float) -> "Costs":
        """If the size is multiplied by something unknown, with a mean of 1 and this variance."""
        nb2 = self.spread.nb2 + variance * (1 + self.spread.nb2)
        return self._replace(spread=self.spread._replace(nb2=nb2, per_event=self.spread.per_event * (1 + variance)))

    def family(self, expected: Floats, most: float) -> Family:
        """Around these numbers of events, in units of the size of one. Sizes differ, so `most` is left to each row."""
        expected = self.factor * expected
        means = knots_for(expected)
        cells = (self.cells / self.cells[-1]) ** (self.spread.of_logarithm(means) / self.usual)[:, None]
        cells *= (self.spread.arrivals.given_any(means) / self.factor / (cells * MASSES).sum(axis=1))[:, None]
        return Family.of(self.spread.arrivals.chance(means), cells, usual=int(means.searchsorted(np.median(expected))))
