"""An adjustment maps a forecast to a better one, by what a held-out record shows of the model's errors.

A model lists its own adjustments. Each is learned from the held-out forecasts as the earlier ones leave them, and they
are applied to a new row in the same order.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from ...forecast import Distribution
from ..problem.problem import Row
from ..scoring.held_out import HeldOut


class Context(NamedTuple):
    """What an adjustment may know of a row besides its forecast. The `scale`, the `guide` and the `strata` are as in a
    held-out record. A new row also has its `features`, and a `fallback` forecast in case those are unfamiliar."""

    scale: float = 1
    guide: Distribution | None = None
    features: Row | None = None
    fallback: Callable[[], Distribution] | None = None
    strata: Sequence[float] = ()


Adjustment = Callable[[Distribution, Context], Distribution]


def adjusted(forecast: Distribution, adjustments: Iterable[Adjustment], context: Context) -> Distribution:
    for adjustment in adjustments:
        forecast = adjustment(forecast, context)
    return forecast


def learn_adjustments(held_out: HeldOut, *steps: Callable[[HeldOut], Adjustment | None]) -> list[Adjustment]:
    """Return what each step learns. It gives None if it finds nothing to adjust."""
    adjustments: list[Adjustment] = []
    pending = None
    for learn in steps:
        if pending:
            each = zip_longest(held_out.scales, held_out.guides, held_out.strata)
            contexts = (Context(scale, guide, strata=strata) for scale, guide, strata in each)
            held_out = replace(held_out, forecasts=[*map(pending, held_out.forecasts, contexts)])
        if pending := learn(held_out):
            adjustments.append(pending)
    return adjustments
