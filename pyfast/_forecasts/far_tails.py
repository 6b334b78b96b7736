"""Distributions whose outermost quantiles are replaced by tails that pass the data."""

from dataclasses import dataclass, field

import numpy as np

from .._base.checks import RANK_TOLERANCE
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .blends import aligned, with_point_masses
from .distributions import Atoms
from .maps import Lattice, OfOne

N_MARKS = 7  # quantiles of a forecast, from which its tails are made


@dataclass(frozen=True, eq=False)
class Tail(Stored):
    """An upper tail; a lower one is that of the negated outcome. It starts from the quantile that is passed with the
    chance `chances[0]`, and `excesses[k]` is the value of the slice from `chances[k]` to the next, in a row's scale.

    The scale is `offset`, plus how far the quantile that is passed with the chance `scale_chance` lies above the
    median, or above a fixed `middle`. `shape` is what the data wanted, and `n_rows` how many of them passed the start.

    A row is in the heavy segment if its quartile lies less than `edge` of the way from its median to that quantile. Its
    excesses are then `heavy`.
    """

    chances: Floats
    excesses: Floats
    scale_chance: float
    offset: float
    middle: float | None
    shape: float
    n_rows: int
    edge: float = 0.0
    heavy: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        chances = frozen(self.chances, np.float64)
        require(len(chances) and (np.diff(chances, prepend=0.5, append=0) <= 0).all(), "an unknown tail")
        require(0 <= self.scale_chance <= chances[0], "a tail whose scale lies elsewhere")
        heavy = frozen(self.heavy, np.float64, chances.shape if self.edge else (0,))
        self._derive(chances=chances, excesses=frozen(self.excesses, np.float64, chances.shape), heavy=heavy)

    @classmethod
    def none(cls) -> "Tail":
        return cls(np.zeros(1), np.zeros(1), 0.0, 0.0, None, 0.0, 0)

    @property
    def start(self) -> float:
        return float(self.chances[0])

    def scales(self, scale_chances: Floats, medians: Floats) -> Floats:
        return self.offset + np.maximum(scale_chances - (medians if self.middle is None else self.middle), 0)

    def moves(self, slices: Array, scale_chances: Floats, quartiles: Floats, medians: Floats) -> Floats:
        """Return how far beyond their starts some slices lie, for rows with these quantiles."""
        excesses = self.excesses.take(slices, mode="clip")
        if self.edge:
            is_heavy = quartiles - medians < self.edge * (scale_chances - medians)
            excesses = np.where(is_heavy, self.heavy.take(slices, mode="clip"), excesses)
        return self.scales(scale_chances, medians) * excesses


def marks_of(lower: Tail, upper: Tail) -> Floats:
    """The levels of a forecast from which its tails are made."""
    return np.array([lower.scale_chance, lower.start, 0.25, 0.5, 0.75, 1 - upper.start, 1 - upper.scale_chance])


def ends_of(lower: Tail, upper: Tail) -> Floats:
    """Where each step ends: those of the lower tail, then the body, and then those of the upper tail."""
    return np.concatenate([lower.chances[::-1], 1 - upper.chances, [1]])


def moved_out(starts: Floats, by: Floats, lattice: Lattice | None) -> Floats:
    """On a lattice, any move takes a whole step."""
    if lattice is None:
        return starts + by
    steps = by / lattice.spacing
    return lattice.at(np.rint(lattice.steps_of(starts)) + np.sign(steps) * np.ceil(np.abs(steps)))


@dataclass(frozen=True, eq=False)
class Tailed(OfOne):
    """The base between the starts of two tails. They keep its limits and its lattice, and its mass at the
    `point_masses`."""

    lower: Tail
    upper: Tail
    low: float
    high: float
    lattice: Lattice | None
    point_masses: Floats

    def __post_init__(self) -> None:
        require(type(self.lower) is type(self.upper) is Tail, "unknown tails")

    def sizes(self) -> Array:
        return self.base.sizes() + len(self._ends)

    @property
    def marks(self) -> Floats:
        return marks_of(self.lower, self.upper)

    @property
    def _ends(self) -> Floats:
        return ends_of(self.lower, self.upper)

    def _steps(self, marked: Floats, steps: Array) -> Floats:
        """The values of some steps, from the base's quantiles at the marks. The body's is NaN."""
        low_scale, low_start, low_quartile, median, high_quartile, high_start, high_scale = (
            marked[:, k : k + 1] for k in range(N_MARKS)
        )
        body = len(self.lower.chances)
        down = self.lower.moves(body - 1 - steps, -low_scale, -low_quartile, -median)
        up = self.upper.moves(steps - body - 1, high_scale, high_quartile, median)
        moves = np.where(steps < body, -down, np.where(steps > body, up, np.nan))
        values = moved_out(np.where(steps < body, low_start, high_start), moves, self.lattice)
        return np.minimum(np.maximum(values, self.low), self.high)

    def _joined(self, of_steps: Floats, of_base: Floats) -> Floats:
        return np.where(np.isnan(of_steps), of_base, with_point_masses(of_steps, of_base, self.point_masses))

    def is_body(self, least: float, most: float) -> bool:
        return bool(self.lower.start - RANK_TOLERANCE <= least and most <= 1 - self.upper.start + RANK_TOLERANCE)

    def from_marks(self, marked: Floats, of_base: Floats, levels: Floats) -> Floats:
        """Return the quantiles, from the base's at the marks and at these levels."""
        ends = self._ends
        steps = np.where(levels < 1, ends[:-1].searchsorted(levels - RANK_TOLERANCE), len(ends) - 1)
        return self._joined(self._steps(marked, steps), of_base)

    def ppf(self, levels: Floats) -> Floats:
        """The base is asked once, for the levels and the marks together; and for no marks, if only its body is."""
        if not levels.size or self.is_body(levels[:, 0].min(), levels[:, -1].max()):
            return self.base.ppf(levels)
        asked = np.hstack([np.tile(self.marks, (len(levels), 1)), levels])
        order = asked.argsort(axis=1)
        found = self.base.ppf(np.take_along_axis(asked, order, axis=1))
        found = np.take_along_axis(found, order.argsort(axis=1), axis=1)
        return self.from_marks(found, found[:, N_MARKS:], levels)

    def atoms(self) -> Atoms:
        own = self.base.atoms()
        ends = self._ends
        values = self._steps(own.ppf(self.marks[None]), np.arange(len(ends))[None])
        steps = Atoms(len(ends) * np.arange(len(self) + 1), values.ravel(), np.tile(ends, len(self)))
        both, of_steps = aligned(own, steps)
        return both._replace(values=self._joined(of_steps, both.values))

    def mean(self) -> Floats:
        if len(self.point_masses):
            return super().mean()
        found = self.base.trimmed(self.marks, self.lower.start, 1 - self.upper.start)
        ends = self._ends
        body = found[:, -1:]
        moves = self._steps(found, np.arange(len(ends))[None]) - body
        moves[:, len(self.lower.chances)] = 0
        return np.asarray(body[:, 0] + (moves * np.diff(ends, prepend=0)).sum(axis=1))
