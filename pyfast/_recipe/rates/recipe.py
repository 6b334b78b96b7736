"""The recipe for events: rates → balance → law. `pyref/rates/recipe.py` is its specification."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._data.training import Training
from ..._forecasts.maps import Lattice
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
WIDEST = 4.0  # the variance of an unknown logarithm, at which a rate may well be 50 times what it seems


def lattice_of(y: Floats) -> Lattice | None:
    """It passes through zero. Whole numbers lie on one, however few they are."""
    found = find_lattice(np.sort(np.append(0, y)))
    return Lattice(0.0, 1.0, 1.0) if found is None and (y == np.rint(y)).all() and y.max() < 2**40 else found


def count_step(y: Floats) -> float | None:
    """What one event adds to a target that counts them. None for a cost."""
    lattice = lattice_of(y)
    if lattice is None or (lattice.steps_of(y[y > 0]).round() == 1).mean() < ONES:
        return None
    return lattice.step / lattice.denominator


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
        arrivals = Arrivals.learn(self.events[rows], has_any, book.counts)
        factor = arrivals.factor_for(self.events[rows], has_any, book.w)
        events = self.events * factor
        sizes = self.sizes / factor
        law = Costs.learn(book.y / sizes[rows], events[rows], book.counts, arrivals)
        return Priced(self.frequency.times(factor), self.size.times(1 / factor), law, events, sizes)

    def pricing(self, book: Book, problem: Problem, limits: tuple[float, float]) -> Pricing:
        """`problem` is any of the book's."""
        expected = self.frequency.held_out * book.exposure
        most = limits[1] / self.size.rate.factor
        variance = float(self.influence @ self.influence)
        return Pricing(
            frequency=self.frequency.rate,
            size=self.size.rate,
            laws=self.law.laws(expected, most),
            wide=self.law.less_sure(np.expm1(min(variance, WIDEST))).laws(expected, most),
            doubt=Doubt.of_shares(problem, self.influence**2 / (variance or 1)),
            lattice=lattice_of(book.y),
            low=limits[0],
            high=limits[1],
        )


def cook_events(portfolio: Portfolio, book: Book, rows: Array, ordinary: Sequence[Method]) -> Priced:
    """The book has these `rows` of the portfolio."""
    if is_rare(book.training):
        ordinary = ()
    step = count_step(book.y)
    if step is None:
        frequency, arrivals = learn_frequency(book)
        size = book.learn(book.y, arrivals.given_any(frequency.held_out * book.exposure) * (book.y > 0), ordinary)
    else:
        frequency = book.learn(np.rint(book.y / step), book.exposure, ordinary)
        size = book.constant(step)

    # The forecasts of the training rows must add up to their outcomes.
    events = portfolio.predicted(frequency.rate) * portfolio.exposure
    sizes = portfolio.predicted(size.rate)
    balance = float(portfolio.w @ portfolio.training.y / (portfolio.w @ (events * sizes)))
    if step is None:
        size = size.times(balance)
        sizes *= balance
    else:
        frequency = frequency.times(balance)
        events *= balance

    events[rows] = frequency.held_out * book.exposure
    sizes[rows] = size.held_out
    held_out = book.y / sizes[rows], events[rows], book.counts
    law = Costs.learn(*held_out, arrivals) if step is None else Counts.learn(*held_out)
    return Priced(frequency, size, law, events, sizes)
