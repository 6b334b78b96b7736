"""The far tails, by peaks over a threshold. A forest's outermost quantiles rest on a few targets, and stop at the last.

A row's threshold is its own quantile u = Q(1 − p), usually for p = 0.05. Beyond it,

    y = u + s·Z,  with s = offset + Q(1 − p′) − Q(½),

where Z has one generalised Pareto distribution for all rows. So each row has its own threshold and scale, and most
share the shape. Z is fitted to the held-out exceedances, and the offset by their likelihood. Four pairs (p, p′)
compete, and so does having no tail, by the pinball loss at far levels. The shape is shrunk towards 0.1 with the weight
of ten exceedances, and capped at 0.9. A tail is kept discrete, as atoms of falling mass.

A segment with a heavier tail shows in its forecasts' skew: its quartile lies a small share of the way from the median
to Q(1 − p′). So the rows whose share is below an *edge* may get a distribution of their
own, and the rest another. Eight edges are tried. Each shape is shrunk towards the common one. That must gain 4 in the
log-likelihood.

This is written for the upper tail. The lower one is the upper tail of the negated outcome.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import pairwise
from math import ceil, log
from statistics import fmean, median
from typing import NamedTuple

from ...algebra import Vector, columns_of
from ...forecast import Distribution
from ...pareto import CHANCES, Pareto
from ...ranks import Number
from ..problem.units import effective_count, upper_confidence_bound
from ..scoring.held_out import HeldOut
from .adjustment import Context
from .support import Support, with_point_masses

THRESHOLDS = ((0.05, 0.02), (0.05, 0.05), (0.02, 0.005), (0.005, 0.005))
"""The pairs (p, p′), which the code calls `start` and `scale_chance`."""

LEAST_EXCEEDANCES = 5  # rows, for a pair after the first: it is judged on the rows that taught it

JUDGED = (0.05, 0.04, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)


class Marks(NamedTuple):
    """One forecast's median, its quantile at each exceedance probability in JUDGED, and its upper quartile. A lower
    tail's are negated."""

    median: float
    passed_with: dict[float, float]
    quartile: float

    @classmethod
    def of(cls, forecast: Distribution, sign: int) -> "Marks":
        levels = {chance: 1 - chance if sign > 0 else chance for chance in JUDGED}
        passed_with = {own: sign * float(forecast.ppf(levels[own])) for own in JUDGED}
        return cls(sign * float(forecast.ppf(0.5)), passed_with, sign * float(forecast.ppf(0.5 + sign / 4)))


class Tail(NamedTuple):
    """`excesses[k]` is the value of the slice between `chances[k]` and the next, in a row's scale. That scale grows
    with the row's spread. Under constraints it is measured from one fixed `middle`, so that it cannot fall as the
    forecast rises."""

    start: float
    scale_chance: float
    middle: float | None
    n_rows: int = 0
    offset: float = 0.0
    chances: Sequence[float] = ()
    excesses: Sequence[float] = ()
    edge: float = 0.0
    heavy: Sequence[float] = ()

    def is_heavy(self, marks: Marks) -> bool:
        return marks.quartile - marks.median < self.edge * self.gap(marks)

    def gap(self, marks: Marks) -> float:
        return max(marks.passed_with[self.scale_chance] - (marks.median if self.middle is None else self.middle), 0)

    def values(self, marks: Marks, step: float, limit: Number) -> list[float]:
        """On a lattice, any move takes a whole step."""
        moves = [
            (self.offset + self.gap(marks)) * excess
            for excess in (self.heavy if self.is_heavy(marks) else self.excesses)
        ]
        moves = [ceil(move / step) * step if step else move for move in moves]
        return [float(min(marks.passed_with[self.start] + move, limit)) for move in moves]


@dataclass
class Side:
    """The held-out rows, with the tail turned upwards."""

    y: Vector
    w: Vector
    units: Sequence[Hashable]
    marks: Sequence[Marks]
    step: float
    limit: Number
    point_masses: Vector
    is_constrained: bool

    def tail(self, start: float, scale_chance: float) -> Tail | None:
        """None if no row passes the start."""
        middle = min(marks.passed_with[scale_chance] for marks in self.marks) if self.is_constrained else None
        tail = Tail(start, scale_chance, middle)
        beyond = [y - marks.passed_with[start] for y, marks in zip(self.y, self.marks, strict=True)]
        rows = [row for row, excess in enumerate(beyond) if excess > 1e-9 * (max(self.y) - min(self.y))]
        if not rows:
            return None
        excesses = [max(beyond[row] - self.step / 2, beyond[row] / 2) for row in rows]  # a step stands for any up to it
        w = [self.w[row] for row in rows]
        usual = max(median(map(tail.gap, self.marks)), median(excesses))

        # The offset says how far the scale follows a row's spread. It is the likeliest of five, with a log-normal
        # prior around the usual spread.
        def scaled(offset: float) -> list[tuple[float, float]]:
            scales = [offset + tail.gap(self.marks[row]) for row in rows]
            return [(excess / scale, scale) for excess, scale in zip(excesses, scales, strict=True)]

        def fitted(offset: float) -> Pareto:
            return Pareto.fit([excess for excess, _ in scaled(offset)], w)

        def log_loss(offset: float) -> float:
            pareto = fitted(offset)
            each = [pareto.log_loss(excess) + log(scale) for excess, scale in scaled(offset)]
            return len(rows) * fmean(each, w) + log(offset / usual) ** 2 / 8

        offset = min((share * usual for share in (0.1, 0.3, 1, 3, 30)), key=log_loss)
        edge, paretos = self.segments(tail, rows, [excess for excess, _ in scaled(offset)], fitted(offset))

        # The start is passed as often as the held-out rows say, as if two more had passed at the stated chance. If
        # that is less than stated, the difference stays at the start; and a hundredth of the tail does in any case.
        count = effective_count(range(len(self.w)), self.w)
        chance = fmean([sum(w) / sum(self.w), start], [count, 2 / start])
        beyond_start = min(chance, 0.99 * start)
        slices = [[0, *Pareto(size, min(shape, 0.9)).slices(within=beyond_start / chance)] for size, shape in paretos]
        chances = [start, *(beyond_start * own for own in CHANCES)]
        return Tail(start, scale_chance, middle, len(rows), offset, chances, slices[0], edge, slices[-1])

    def segments(self, tail: Tail, rows: list[int], excesses: Vector, common: Pareto) -> tuple[float, list[Pareto]]:
        """Return the edge, and the distributions of the light and of the heavy segment. Each needs ten exceedances.
        Under constraints there is one segment, or a quantile could fall where a row leaves the heavy one."""
        shares = sorted((marks.quartile - marks.median) / tail.gap(marks) for marks in self.marks if tail.gap(marks))
        w = [self.w[row] for row in rows]
        found = [(-4.0, 0.0, [common])]
        low, high = (shares[len(shares) // 20], shares[-1 - len(shares) // 20]) if shares else (0, 0)
        for step in range(1, 9) if high - low > 1e-9 and not self.is_constrained else ():
            edge = high - (high - low) * step / 9
            which = [tail._replace(edge=edge).is_heavy(self.marks[row]) for row in rows]
            segments = [[k for k, own in enumerate(which) if own == is_heavy] for is_heavy in (False, True)]
            if min(map(len, segments)) >= 10:
                fits = [Pareto.fit([excesses[k] for k in own], [w[k] for k in own], common.shape) for own in segments]
                changes = [fits[own].log_loss(z) - common.log_loss(z) for own, z in zip(which, excesses, strict=True)]
                change = effective_count(rows, w) * fmean(changes, w)
                found += [(change, edge, fits)] if fits[1].shape > fits[0].shape else []
        return min(found, key=lambda each: each[0])[1:]

    def losses(self, tail: Tail | None) -> list[list[float]]:
        """The pinball loss of each row at each judged level."""

        def of_row(y: float, marks: Marks) -> list[float]:
            values = tail.values(marks, self.step, self.limit) if tail else []
            found = []
            for chance, own in marks.passed_with.items():
                quantile = own
                if tail and chance < tail.start:
                    quantile = values[sum(inner > chance for inner in tail.chances) - 1]
                for point_mass in self.point_masses:
                    quantile = quantile if (quantile - point_mass) * (own - point_mass) > 0 else point_mass
                found.append((y - quantile) * (1 - chance - (y < quantile)))
            return found

        return [of_row(y, marks) for y, marks in zip(self.y, self.marks, strict=True)]

    @cached_property
    def best(self) -> Tail | None:
        """The first pair, unless another beats it by a standard error, or no tail at all does by three."""
        tails = [tail for pair in THRESHOLDS if (tail := self.tail(*pair))]
        if not tails:
            return None
        tails[1:] = [tail for tail in tails[1:] if tail.n_rows >= LEAST_EXCEEDANCES]
        first = self.losses(tails[0])
        sizes = [fmean(level, self.w) or 1 for level in columns_of(first)]  # each level counts in its own loss

        def loss_bound(tail: Tail | None) -> float:
            pairs = zip(self.losses(tail), first, strict=True)
            worse = [fmean((a - b) / size for a, b, size in zip(*pair, sizes, strict=True)) for pair in pairs]
            return round(
                upper_confidence_bound(worse, self.w, self.units, 1 if tail else 3), 12
            )  # under a cap, pairs can tie

        return min([*tails, None], key=loss_bound)

    def atoms(self, marks: Marks) -> list[tuple[float, float]]:
        """The tail of one forecast: values and their chances."""
        if self.best is None:
            return []
        masses = [inner - outer for inner, outer in pairwise(self.best.chances)]
        return list(zip(self.best.values(marks, self.step, self.limit), masses, strict=True))


class Tails:
    """Both of them. They keep the support, and all its point masses."""

    def __init__(self, held_out: HeldOut, support: Support, is_constrained: bool) -> None:
        self.support = support
        self.point_masses = support.point_masses
        self.sides = {
            sign: Side(
                y=[sign * y for y in held_out.y],
                w=held_out.w,
                units=held_out.units,
                marks=[Marks.of(forecast, sign) for forecast in held_out.forecasts],
                step=float(support.step),
                limit=sign * limit,
                point_masses=[sign * float(atom) for atom in self.point_masses],
                is_constrained=is_constrained,
            )
            for sign, limit in ((-1, support.low), (1, support.high))
        }

    def __call__(self, forecast: Distribution, context: Context) -> Distribution:
        tails = [
            (Fraction(self.support.confine(sign * value)), Fraction(mass))
            for sign, side in self.sides.items()
            for value, mass in side.atoms(Marks.of(forecast, sign))
        ]
        below, above = (side.best.start if side.best else 0 for side in self.sides.values())
        body = forecast.between(Fraction(below), 1 - Fraction(above))
        return reduce(
            lambda own, point_mass: with_point_masses(own, forecast, point_mass),
            self.point_masses,
            Distribution([*tails, *body]),
        )
