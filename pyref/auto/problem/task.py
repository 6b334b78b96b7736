"""What a user asks of a fit. A model makes one or more regression problems of it, each with its own target."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from zlib import crc32

from ... import rng
from ...algebra import Vector, dot
from ...ranks import Number, exact
from ...table import Cell, Table
from .chooser import Chooser
from .problem import Effort, Problem
from .target import ABSOLUTE_ERROR, PointLoss


@dataclass(frozen=True)
class Task:
    """The training rows that have a weight and an exposure, with their features, in the user's order.

    `signs` has the direction of each constrained feature, and `categories` those that each categorical column had.
    `texts` has each row's, for each feature whose words are read. `proxies` are those of `adjust/beyond.py`.
    """

    table: Table
    exposure: Sequence[float]
    units: Sequence[Hashable]
    signs: Mapping[int, int]
    seed: int
    effort: Effort
    chooser: Chooser
    limits: tuple[Number, Number] = (-inf, inf)
    categories: Mapping[int, set[Cell]] = field(default_factory=dict)
    proxies: Mapping[int, list[int]] = field(default_factory=dict)
    texts: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def y(self) -> list[float]:
        return [*map(float, self.table.y)]

    @property
    def w(self) -> list[float]:
        """The weights, scaled to add up to Kish's effective number of rows."""
        return [float(weight * sum(self.table.w) / dot(self.table.w, self.table.w)) for weight in self.table.w]

    def stream(self, name: str) -> int:
        return rng.word(self.seed, crc32(name.encode()))

    def problem(self, y: Vector, w: Vector, loss: PointLoss = ABSOLUTE_ERROR) -> tuple[Problem, list[int]]:
        """Return the problem of these targets, and which rows it has: those with weight, in the order of the
        targets."""
        table = replace(self.table, y=exact(y), w=exact(w))
        rows = table.rows()
        ordered = table.take(rows)
        units = [self.units[row] for row in rows]
        return Problem(ordered, ordered.y, units, self.signs, self.seed, self.effort, self.chooser, loss), rows


def usual_limits(y: Sequence[Number]) -> tuple[Number, Number]:
    """A target that never went below zero is not forecast below it."""
    return 0 if min(y) >= 0 else -inf, inf
