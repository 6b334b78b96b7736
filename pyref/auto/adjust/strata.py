"""A stratified adjustment. A model can be right on the whole and wrong in its busy season, or for its small series.

So the held-out rows are cut into thirds by their horizon, their seasonal factor or their series' level. Each third
learns the adjustment from its own rows, and a new row gets that of the third it falls in.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil

from ...forecast import Distribution
from ..scoring.held_out import HeldOut
from .adjustment import Adjustment, Context

STRATA = "horizon", "season", "size"


def stratified(held_out: HeldOut, by: str, learn: Callable[[HeldOut], Adjustment | None]) -> Adjustment | None:
    """Return None if no third needs the adjustment. Rows that tie stay together, so there may be fewer than three."""
    values = [own[STRATA.index(by)] for own in held_out.strata]
    edges = sorted({sorted(values)[ceil(k / 3 * len(values)) - 1] for k in (1, 2, 3) if values})[:-1]
    thirds = [
        [row for row, value in enumerate(values) if bisect_left(edges, value) == k] for k in range(len(edges) + 1)
    ]
    parts = [learn(held_out.take(rows)) for rows in thirds if rows]

    def apply(forecast: Distribution, context: Context) -> Distribution:
        part = parts[bisect_left(edges, context.strata[STRATA.index(by)])]
        return part(forecast, context) if part else forecast

    return apply if any(parts) else None
