"""How often events happen, where a row says only what they cost together."""

from dataclasses import replace

from .arrivals import Arrivals
from .rate import Book, Learned
from .spread import WORTH_A_FORM

POWERS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0)  # a cost hides a second event, which flattens the rates where those are common


def learn_frequency(book: Book) -> tuple[Learned, Arrivals]:
    """A row with a cost is given the number of events that it would have at a constant rate. What that hides of the
    rates' differences is put back by a power."""
    has_any = (book.y > 0).astype(float)
    if has_any.all():
        return book.constant(Arrivals().factor_for(book.exposure, has_any, book.w)), Arrivals()
    pooled = Arrivals.learn(book.exposure, has_any, book.effective_w)
    events = has_any * pooled.given_any(pooled.factor_for(book.exposure, has_any, book.w) * book.exposure)
    flat = book.learn(events, book.exposure)

    def loss(own: Learned) -> float:
        return pooled.loss(own.held_out * book.exposure, has_any, book.effective_w) + WORTH_A_FORM * (
            own.rate.power != 1
        )

    powers = [flat._replace(rate=replace(flat.rate, power=power)) for power in POWERS]
    raised = min(powers, key=loss)
    arrivals = Arrivals.learn(raised.held_out * book.exposure, has_any, book.effective_w)
    return raised.times(arrivals.factor_for(raised.held_out * book.exposure, has_any, book.w)), arrivals
