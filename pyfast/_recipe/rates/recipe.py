"""The recipe for events: rates → balance → law. `pyref/rates/recipe.py` is its specification."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._data.training import Training
from ..._forecasts.maps import Lattice
from ..._trees.grid import blurred
from ..blend.doubt import Doubt
from ..blend.support import find_lattice
from ..centres.centre import Method
from ..problem.problem import Problem
from .arrivals import Arrivals
from .costs import Costs
from .counts import Counts
from .frequency import learn_frequency
from .portfolio import Portfolio
from .pricing import Pricing
from .rate import Book, Learned

ONES = 0.05  # of the rows with an event. Counts have at least so many ones; costs in whole money have next to none
RARE = 0.25  # of the rows. Where fewer have an event, the ordinary centres see too little to be worth their time
MOST_UNKNOWN = 4.0  # the variance of an unknown logarithm, at which a rate may well be 50 times what it seems


def lattice_of(y: Floats) -> Lattice | None:
    """It passes through zero. Whole numbers lie on one, however few they are."""
    found = find_lattice(np.sort(np.append(0, y)))
    return Lattice(0.0, 1.0, 1.0) if found is None and (y == np.rint(y)).all() and y.max() < 2**40 else found


def is_count(y: Floats) -> bool:
    """Whole numbers, of which enough are 1."""
    return bool((y == np.rint(y)).all() and (y[y > 0] == 1).mean() >= ONES)


def may_be_large_count(y: Floats) -> bool:
    """Whole numbers with next to no zeros, so that the lack of ones says nothing."""
    lattice = lattice_of(y)
    return lattice is not None and lattice.spacing == 1 and bool((y == 0).mean() < ONES)


def is_rare(training: Training) -> bool:
    return bool(np.average(training.y > 0, weights=training.w) < RARE)


class Priced(NamedTuple):
    """`events` and `sizes` are for every row of the portfolio, and held out for those of the book."""

    frequency: Learned
    size: Learned
    law: Counts | Costs
    events: Floats
    sizes: Floats

    @property
    def influence(self) -> Floats:
        return np.hypot(self.frequency.influence, self.size.influence)

    def as_costs(self, book: Book, rows: Array) -> "Priced":
        """The same means of counts, as fewer or more events of a size that is learned. That allows for more zeros
        than a negative binomial law has, and for less variance."""
        has_any = (book.y > 0).astype(float)
        arrivals = Arrivals.learn(self.events[rows], has_any, book.effective_w)
        factor = arrivals.factor_for(self.events[rows], has_any, book.w)
        events = self.events * factor
        sizes = self.sizes / factor
        law = Costs.learn(book.y / sizes[rows], events[rows], book.effective_w, arrivals)
        return Priced(self.frequency.times(factor), self.size.times(1 / factor), law, events, sizes)

    def dearer(self, multiplier: float) -> "Priced":
        return self._replace(size=self.size.times(multiplier), sizes=self.sizes * multiplier)

    def pricing(self, book: Book, problem: Problem, limits: tuple[float, float]) -> Pricing:
        """`problem` is any of the book's."""
        expected = self.frequency.held_out * book.exposure
        most = limits[1]  # in events, for counts. The law of costs leaves it to each row
        variance = float(self.influence @ self.influence)
        return Pricing(
            frequency=self.frequency.rate,
            size=self.size.rate,
            laws=self.law.laws(expected, most),
            wide=self.law.less_sure(np.expm1(min(variance, MOST_UNKNOWN))).laws(expected, most),
            doubt=Doubt.of_shares(problem, self.influence**2 / (variance or 1)),
            lattice=lattice_of(book.y),
            low=limits[0],
            high=limits[1],
            longest=float(blurred(np.sort(book.exposure), np.array([len(book.y) - 1]))[0]),
        )


def cook_events(portfolio: Portfolio, book: Book, rows: Array, ordinary: Sequence[Method]) -> Priced:
    """The book has these `rows` of the portfolio."""
    if is_rare(book.training):
        ordinary = ()
    is_cost = not is_count(book.y) and not may_be_large_count(book.y)
    if is_cost:
        frequency, arrivals = learn_frequency(book)
        size = book.learn(book.y, arrivals.given_any(frequency.held_out * book.exposure) * (book.y > 0), ordinary)
    else:
        frequency = book.learn(book.y, book.exposure, ordinary)
        size = book.constant(1.0)

    # The forecasts of the training rows must add up to their outcomes.
    events = portfolio.predicted(frequency.rate) * portfolio.exposure
    sizes = portfolio.predicted(size.rate)
    balance = float(portfolio.w @ portfolio.training.y / (portfolio.w @ (events * sizes)))
    if is_cost:
        size = size.times(balance)
        sizes *= balance
    else:
        frequency = frequency.times(balance)
        events *= balance

    events[rows] = frequency.held_out * book.exposure
    sizes[rows] = size.held_out
    held_out = book.y / sizes[rows], events[rows], book.effective_w
    law = Costs.learn(*held_out, arrivals) if is_cost else Counts.learn(*held_out)
    return Priced(frequency, size, law, events, sizes)
