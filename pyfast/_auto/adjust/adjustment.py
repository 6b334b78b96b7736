"""The contract of an adjustment. A model lists its own, and they are learned and applied in that order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..._base.native import Floats
from ..._base.stored import Stored
from ..._encoding.schema import Encoded
from ..._forecasts.distributions import Distributions, Index
from ..scoring.held_out import HeldOut


class Context(NamedTuple):
    """What an adjustment may know of some rows besides their forecasts.

    `scales`, `strata` and the `guide` are as in a held-out record. New rows also have their `features`, and a
    `fallback` forecast for any of them that are unfamiliar.
    """

    scales: Floats | None = None
    guide: Callable[[], Distributions | None] = lambda: None
    features: Encoded | None = None
    fallback: Callable[[Index], Distributions] | None = None
    strata: Floats | None = None


class Adjustment(Stored, ABC):
    """A map of distributions. Its class has a `learn` that reads a held-out record, and gives None if there is nothing
    to adjust."""

    @abstractmethod
    def apply(self, forecasts: Distributions, context: Context) -> Distributions: ...

    def notes(self) -> list[str]:
        """Return its sentences for the summary."""
        return []


Step = Adjustment | Callable[[HeldOut], Adjustment | None]
"""An adjustment, or the way to learn one."""


def adjusted(forecasts: Distributions, adjustments: Iterable[Adjustment], context: Context) -> Distributions:
    for adjustment in adjustments:
        forecasts = adjustment.apply(forecasts, context)
    return forecasts


def adjusted_record(held_out: HeldOut, adjustments: Iterable[Adjustment]) -> HeldOut:
    context = Context(held_out.scales, lambda: held_out.guide, strata=held_out.strata)
    return replace(held_out, forecasts=adjusted(held_out.forecasts, adjustments, context))


def learn_adjustments(held_out: HeldOut, *steps: Step) -> tuple[tuple[Adjustment, ...], HeldOut]:
    """Return the adjustments, each learned from the forecasts as the earlier ones leave them; and the record as they
    all leave it."""
    adjustments = []
    for step in steps:
        if (adjustment := step if isinstance(step, Adjustment) else step(held_out)) is not None:
            adjustments.append(adjustment)
            held_out = adjusted_record(held_out, [adjustment])
    return tuple(adjustments), held_out
