"""What the recipe for later rows learns from."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from zlib import crc32

from .. import rng
from ..algebra import Vector
from ..auto.chooser import Chooser
from ..auto.problem import Effort, Problem, Row
from ..forest import tamed
from ..table import Table
from .clock import Clock
from .panel import Panel


@dataclass(frozen=True)
class Setting:
    """`time` and `categorical` are places among the panel's features."""

    panel: Panel
    clock: Clock
    time: int
    categorical: Collection[int]
    seed: int
    effort: Effort
    chooser: Chooser

    def stream(self, name: str) -> int:
        return rng.word(self.seed, crc32(name.encode()))

    def problem(
        self, X: Sequence[Row], y: Vector, w: Vector, categorical: Collection[int], units: Sequence[Hashable]
    ) -> tuple[Problem, list[int]]:
        """A problem has its rows in the order of their targets. So this also returns where each given row went."""
        table = Table.of(X, y, w, categorical)
        order = table.rows()
        table = table.take(order)
        problem = Problem(
            table, tamed(table).y, [units[row] for row in order], {}, self.seed, self.effort, self.chooser
        )
        return problem, [order.index(row) for row in range(len(y))]
