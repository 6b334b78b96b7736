"""One regression problem: its rows, its cross-validation folds, and the sizes of its trees.

There are five folds of whole units, or as many as there are units. Every learner gets the same ones,
but for boosting on a large table.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import sqrt
from statistics import fmean
from typing import NamedTuple, TypeVar
from zlib import crc32

from ... import holdout, rng
from ...algebra import Vector
from ...forest import winsorised
from ...ranks import exact
from ...table import Cell, Table
from .chooser import Chooser
from .target import ABSOLUTE_ERROR, PointLoss
from .units import rows_worth

Row = Sequence[Cell]
Model = TypeVar("Model")


class Effort(NamedTuple):
    """Limits on computation. The defaults are the released model's, and tests lower them."""

    one_tree_in: int = 1
    most_rounds: int = 600
    patience: int = 40
    small_table: int = 3000
    most_trees: int = 100
    large_table: int = 20_000


@dataclass(frozen=True)
class Problem:
    """Leaves hold the true targets, which are the table's. Splits and centres learn `y`, in which outliers are
    clipped. Every row has weight. A row that belongs to no unit is its own."""

    table: Table
    y: Sequence[Fraction]
    units: Sequence[Hashable]
    signs: Mapping[int, int]
    seed: int
    effort: Effort = field(default_factory=Effort)
    chooser: Chooser = field(default_factory=Chooser)
    point_loss: PointLoss = ABSOLUTE_ERROR

    @property
    def y_by_unit(self) -> list[Fraction]:
        """The true targets, ascending, with each unit's counted once: a value that one unit repeats is no atom."""
        return sorted(value for value, _ in set(zip(self.table.y, self.units, strict=True)))

    @property
    def rows(self) -> list[int]:
        return self.table.rows()

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def d(self) -> int:
        return len(self.table.X[0])

    @cached_property
    def w(self) -> list[float]:
        return [float(weight) for weight in self.table.w]

    @property
    def n_units(self) -> int:
        return len(set(self.units))

    def stream(self, name: str) -> int:
        return rng.word(self.seed, crc32(name.encode()))

    # ---- Scores ----

    def average(self, values: Vector) -> float:
        return fmean(values, self.w)

    def errors(self, predicted: Vector) -> list[float]:
        return [float(y - own) for y, own in zip(self.y, predicted, strict=True)]

    def loss(self, predicted: Vector, rows: Sequence[int] | None = None) -> float:
        """Return the mean point loss of predictions of these rows, or of all."""
        rows = range(self.n) if rows is None else rows
        each = [self.point_loss.of_row(float(self.y[row]), own) for row, own in zip(rows, predicted, strict=True)]
        return fmean(each, [self.w[row] for row in rows])

    def squared_error(self, predicted: Vector) -> float:
        return self.average([error**2 for error in self.errors(predicted)])

    # ---- Held-out folds ----

    def folds(self, rows: Sequence[int], count: int = 5) -> list[tuple[list[int], list[int]]]:
        """The kept and the held rows of so many folds of whole units. Whatever uses folds has the same ones."""
        count = min(count, len({self.units[row] for row in rows}))
        parts = holdout.folds(self.stream("folds"), rows, self.units, count)
        return [([row for row in rows if row not in held], held) for held in parts]

    def fold_models(self, fit: Callable[[list[int]], Model]) -> list[Model]:
        """For each row, the model that lacks its fold."""
        found: dict[int, Model] = {}
        for kept, held in self.folds(self.rows):
            found |= dict.fromkeys(held, fit(kept))
        return [found[row] for row in range(self.n)]

    # ---- The sizes of trees ----

    def leaf(self, rows: int, least: int = 1) -> int:
        """A small table keeps room for twenty leaves. With units a leaf needs several units, and not several rows."""
        usual = max(least, min(rows, self.n // 20))
        if self.n_units == self.n:
            return usual
        return max(usual, min(round(sqrt(rows) * (self.n / self.n_units)), self.n // 10))

    def rows_worth(self, independent: int) -> int:
        """Return how many clustered rows tell as much as so many independent ones, or 0 without units."""
        if self.n_units == self.n or len(set(self.y)) == 1:
            return 0
        return rows_worth(independent, [float(y) for y in self.y], self.units)

    # ---- Other problems on the same rows ----

    def learning(self, y: Vector) -> "Problem":
        """Return the problem whose splits and centres learn these values."""
        return replace(self, y=exact(y))

    def choosing(self, part: str) -> "Problem":
        """Return the same problem, for a part of the model that makes choices of its own."""
        return replace(self, chooser=self.chooser.within(part))

    def with_true_values(self, values: Vector) -> "Problem":
        table = replace(self.table, y=exact(values))
        return replace(self, table=table, y=winsorised(table).y)

    def blind_to(self, features: Collection[int]) -> "Problem":
        """With these features made constant, so that nothing can use them."""
        X = [[0 if feature in features else cell for feature, cell in enumerate(row)] for row in self.table.X]
        return replace(self, table=replace(self.table, X=X))
