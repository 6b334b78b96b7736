"""The held-out record: forecasts that were made without their outcomes, beside those outcomes.

A forest's are out of bag, a regression's are cross-validated, and a series model's are back-tests. Whichever they are,
weights and adjustments read only this record. Its score is the mean pinball loss,

    (y − Q(τ))·(τ − [y < Q(τ)]),  averaged over τ = 0.05, 0.10, …, 0.95,

which is near half the CRPS.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from math import inf
from statistics import fmean

from ...algebra import Vector, dot
from ...forecast import Distribution
from .weights import Loss

LEVELS = [Fraction(k, 20) for k in range(1, 20)]


def periods_of(steps: Sequence[int], horizon: int, least: int) -> list[int]:
    """Return each step's period of time. Each is one horizon long, since errors within one tend to be alike; or
    shorter, to make at least about so many."""
    last = max(steps)
    length = max(1, min(horizon, (last - min(steps) + 1) // least))
    return [(last - step) // length for step in steps]


@dataclass(frozen=True)
class HeldOut:
    """For each forecast: its outcome `y`, the same with any outlier clipped, its weight and its unit.

    `scales` are those in which the errors are measured. `guides` are second forecasts that keep the target's point
    masses, where those are needed. A back-test also has the step of its outcome, and its `strata`, of which the first
    is its horizon.
    """

    forecasts: Sequence[Distribution]
    y: Sequence[float]
    winsorised: Sequence[float]
    w: Sequence[float]
    units: Sequence[Hashable]
    scales: Sequence[float]
    guides: Sequence[Distribution | None]
    steps: Sequence[int] = ()
    strata: Sequence[Sequence[float]] = ()

    def take(self, rows: Sequence[int]) -> "HeldOut":
        columns = (getattr(self, field.name) for field in fields(self))
        return HeldOut(*([column[row] for row in rows] if column else column for column in columns))

    def periods(self) -> list[int]:
        """Return each back-test's period of time. Three are the fewest that can show how much their errors share."""
        return periods_of(self.steps, int(max(horizon for horizon, *_ in self.strata)), 3)

    @cached_property
    def quantiles(self) -> list[list[float]]:
        return [[float(forecast.ppf(level)) for level in LEVELS] for forecast in self.forecasts]

    @cached_property
    def loss(self) -> float:
        return loss_of_blend([self], self.w)([1])

    def coverage(self, tail: Fraction) -> float:
        """Return the share of the outcomes that lie within the intervals which leave out `tail` on each side."""
        slack = 1e-9 * (max(self.winsorised) - min(self.winsorised))  # an average of equal values may miss them
        pairs = zip(self.forecasts, self.winsorised, strict=True)
        return fmean([own.ppf(tail) - slack <= y <= own.ppf(1 - tail) + slack for own, y in pairs], self.w)


def loss_of_blend(members: Sequence[HeldOut], w: Vector) -> Loss:
    """Return the pinball loss of a weighted average of the members' quantiles, as a function of its weights. It is in
    the first member's scales, with the weights `w` on the rows; and infinite if there is no row."""
    first = members[0]
    rows = [row for row in range(len(first.y)) if w[row]]

    def of_row(row: int, weights: Vector) -> float:
        by_level = zip(*(member.quantiles[row] for member in members), strict=True)
        errors = [dot(weights, [first.winsorised[row] - value for value in values]) for values in by_level]
        pinball = fmean(error * (float(level) - (error < 0)) for error, level in zip(errors, LEVELS, strict=True))
        return pinball / first.scales[row]

    return lambda weights: fmean([of_row(row, weights) for row in rows], [w[row] for row in rows]) if rows else inf
