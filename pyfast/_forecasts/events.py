"""Forecasts of events: nothing, or with some chance a positive amount. `pyref/auto/events/distributions.py` is their
specification."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .distributions import Atoms, Distributions, Index
from .maps import Lattice, OfOne
from .pareto import CHANCES

TAIL = 0.05  # at each end, where the cells shrink
_LOW_CELLS = 25  # down to a chance of one in five thousand: a positive amount cannot go far that way

_LOW_END = 1 - TAIL * CHANCES[_LOW_CELLS - 1 : 0 : -1]
_MIDDLE = np.arange(95, 5, -1) / 100
BEYOND = np.concatenate([[1], _LOW_END, _MIDDLE, TAIL * CHANCES])
"""The chance that a positive amount passes the start of each cell, and the end of the last."""

MASSES = -np.diff(BEYOND)


@dataclass(frozen=True, eq=False)
class Family(Stored):
    """A family in which every quantile rises with the mean. Each distribution has a chance of an event, and the mean of
    each of its cells given one. The first has no chance."""

    chances: Floats
    cells: Floats

    def __post_init__(self) -> None:
        chances = frozen(self.chances, np.float64)
        cells = frozen(self.cells, np.float64, (len(chances), len(MASSES)))
        require(len(chances) > 1 and chances[0] == 0 < chances[1], "a family without distributions")
        self._derive(chances=chances, cells=cells, means=chances * (cells * MASSES).sum(axis=1))

    @classmethod
    def of(cls, chances: Floats, cells: Floats, usual: int = 0) -> "Family":
        """From distributions with events, in order. The `usual` one is the best known. So a quantile that would fall is
        held up after it, and held down before it. Then repeats are dropped."""
        chances = np.maximum.accumulate(chances)
        earlier = np.minimum.accumulate(cells[usual::-1], axis=0)[:0:-1]
        later = np.maximum.accumulate(cells[usual:], axis=0)
        cells = np.maximum.accumulate(np.vstack([earlier, later]), axis=1)
        _, kept = np.unique(chances * (cells * MASSES).sum(axis=1), return_index=True)
        return cls(np.append(0, chances[kept]), cells[np.append(0, kept)])

    def forecasts(self, means: Floats, exposure: Floats) -> "Events":
        return Events(self, means)

    def at(self, means: Floats) -> tuple[Floats, Floats]:
        """Between the two distributions around each mean. Past the last one, its cells grow in proportion."""
        own: Floats = vars(self)["means"]
        within = np.minimum(means, own[-1])
        above = np.maximum(own.searchsorted(within), 1)
        below = above - 1
        share = (within - own[below]) / (own[above] - own[below])
        chances = self.chances[below] + share * (self.chances[above] - self.chances[below])
        # The upper distribution's share of the events.
        share = np.minimum(share * self.chances[above] / np.where(chances > 0, chances, 1), 1)
        cells = self.cells[below] + share[:, None] * (self.cells[above] - self.cells[below])
        return chances, np.maximum.accumulate(cells, axis=1) * np.maximum(means / own[-1], 1)[:, None]


@dataclass(frozen=True, eq=False)
class Events(Distributions):
    """The distribution of a family that has each row's mean."""

    family: Family
    means: Floats

    def __post_init__(self) -> None:
        require(type(self.family) is Family, "an unknown family")
        self._derive(means=frozen(self.means, np.float64))

    def __len__(self) -> int:
        return len(self.means)

    def take(self, index: Index) -> Self:
        return replace(self, means=self.means[index])

    def sizes(self) -> Array:
        return np.full(len(self), len(BEYOND))

    def mean(self) -> Floats:
        return self.means.copy()

    def atoms(self) -> Atoms:
        chances, cells = self.family.at(self.means)
        values = np.column_stack([np.zeros(len(self)), cells])
        cumulative = 1 - chances[:, None] * BEYOND
        has_mass = ~(np.diff(cumulative, prepend=0) <= 0)
        return Atoms(len(BEYOND) * np.arange(len(self) + 1), values.ravel(), cumulative.ravel()).keep(has_mass.ravel())


@dataclass(frozen=True, eq=False)
class Rounded(OfOne):
    """Each value goes to the points of a lattice on either side of it, with the chances that keep its mean."""

    lattice: Lattice

    def sizes(self) -> Array:
        return 2 * self.base.sizes()

    def mean(self) -> Floats:
        return self.base.mean()

    def atoms(self) -> Atoms:
        atoms = self.base.atoms().merged()
        steps = self.lattice.steps_of(atoms.values)
        below = np.floor(steps)
        # The values between two points make one pair of atoms. A row with no forecast keeps its NaN.
        cells = atoms._replace(values=below).merged()
        firsts = np.append(True, below[1:] != below[:-1])
        firsts[atoms.offsets[:-1]] = True
        up = np.add.reduceat(atoms.mass() * (steps - below), np.flatnonzero(firsts))
        down = np.maximum(cells.mass() - up, 0)
        values = self.lattice.at(cells.values[:, None] + [0, 1]).ravel()
        rounded = Atoms(2 * cells.offsets, values, np.column_stack([cells.cumulative - up, cells.cumulative]).ravel())
        return rounded.keep(~(np.column_stack([down, up]).ravel() <= 0)).merged()
