"""What a fit of events says of itself."""

from textwrap import fill

import numpy as np

from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._base.text import text_table
from ..centres.driver import METHODS
from .rate import Book, Learned
from .stack import WORDS

_CENTRE_WORDS = WORDS | {method.name: method.words for method in METHODS}
_FEW_EVENTS = 10  # rows with one: the rate is then known to a third at best
_RULING_SHARE = 0.25  # of the total, in one row among many
_MANY_EVENTS = 100  # among so many, only a wild value or a tail with no mean gives one row that share


def tables_of(what: str, learned: Learned) -> list[str]:
    if not learned.scores:
        return []
    name, _, weight = max(learned.scores, key=lambda centre: centre[2])
    table = text_table((f"centre of the {what}", "held-out deviance", "weight"), learned.scores)
    return [table, fill(f"The {what} is {weight:.0%} {_CENTRE_WORDS[name]}.", 80)]


def note_what_the_total_rests_on(book: Book, means: Floats, places: Array) -> None:
    """`means` are the rows' held-out ones, and `places` where they are in the user's table."""
    n_events = int(np.count_nonzero(book.y))
    if n_events < _FEW_EVENTS:
        note(
            "few events",
            f"y is above zero in only {n_events} row{'s' * (n_events != 1)}, so the rate and the size of an event are "
            "hardly known, and forecasts may be far too narrow.",
        )
    surprises = book.w * (book.y - means) / (book.w @ book.y)
    row = int(surprises.argmax())
    if n_events >= _MANY_EVENTS and surprises[row] > _RULING_SHARE:
        note(
            "one event rules",
            f"y is {book.y[row]:g} at position {places[row]}, which nothing explains, and which is "
            f"{surprises[row]:.0%} of the total. Every mean rises to balance it. Correct it if it is wrong, or cap it.",
        )
