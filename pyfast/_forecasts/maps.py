"""Distributions made from one other, row by row: by arithmetic, by a function, by a condition, or by clipping and
rounding.

Each class applies one formula both to quantiles and to atoms, so the two agree to the bit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, require
from .distributions import Atoms, Distributions, Index

_ROUNDING = 1e-12  # by which a computed function may seem to fall between neighbouring values
_ENDS = np.array([[0.0, 1.0]])


@dataclass(frozen=True, eq=False)
class OfOne(Distributions):
    base: Distributions

    def __len__(self) -> int:
        return len(self.base)

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index))

    def sizes(self) -> Array:
        return self.base.sizes()

    def check_levels(self, levels: Floats) -> None:
        self.base.check_levels(levels)


@dataclass(frozen=True, eq=False)
class Affine(OfOne):
    """Each distribution times its own scale, which is not negative, plus its own shift."""

    scale: Floats
    shift: Floats

    def __post_init__(self) -> None:
        require(self.scale.shape == self.shift.shape == (len(self.base),), "forecasts of unequal length")

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), scale=self.scale[index], shift=self.shift[index])

    def ppf(self, levels: Floats) -> Floats:
        return self.base.ppf(levels) * self.scale[:, None] + self.shift[:, None]

    def mean(self) -> Floats:
        return self.base.mean() * self.scale + self.shift

    def trimmed(self, levels: Floats, start: float, stop: float) -> Floats:
        return self.base.trimmed(levels, start, stop) * self.scale[:, None] + self.shift[:, None]

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=atoms.values * atoms.per_atom(self.scale) + atoms.per_atom(self.shift))


@dataclass(frozen=True, eq=False)
class Negated(OfOne):
    def mean(self) -> Floats:
        return -self.base.mean()

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        before = np.append(0, atoms.cumulative[:-1])
        before[atoms.offsets[:-1]] = 0
        mirror = atoms.per_atom(atoms.offsets[:-1] + atoms.offsets[1:] - 1) - np.arange(len(before))
        return Atoms(atoms.offsets, 0 - atoms.values[mirror], 1 - before[mirror])


@dataclass(frozen=True, eq=False)
class Above(OfOne):
    """Each distribution given that it exceeds its own limit. One that has nothing there lies at infinity."""

    limits: Floats

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), limits=self.limits[index])

    def check_outcomes(self, y: Floats) -> None:
        self.base.check_outcomes(y)

    @property
    def in_seconds(self) -> bool:
        return self.base.in_seconds

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        is_out = atoms.values <= atoms.per_atom(self.limits)
        passed = atoms.per_atom(np.maximum.reduceat(np.where(is_out, atoms.cumulative, 0), atoms.offsets[:-1]))
        cumulative = np.divide(atoms.cumulative - passed, 1 - passed, out=np.ones(len(passed)), where=passed < 1)
        is_kept = ~is_out
        is_kept[atoms.offsets[1:] - 1] = True
        return Atoms(atoms.offsets, np.where(is_out, np.inf, atoms.values), cumulative).keep(is_kept)


@dataclass(frozen=True, eq=False)
class AtLeast(OfOne):
    """Each distribution, with whatever lies below its own floor moved up to that."""

    floors: Floats

    def __post_init__(self) -> None:
        require(self.floors.shape == (len(self.base),), "forecasts of unequal length")

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), floors=self.floors[index])

    def ppf(self, levels: Floats) -> Floats:
        return np.maximum(self.base.ppf(levels), self.floors[:, None])

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=np.maximum(atoms.values, atoms.per_atom(self.floors)))


@dataclass(frozen=True, eq=False)
class AtMost(OfOne):
    """Each distribution, with whatever lies above its own ceiling moved down to that."""

    ceilings: Floats

    def __post_init__(self) -> None:
        require(self.ceilings.shape == (len(self.base),), "forecasts of unequal length")

    def take(self, index: Index) -> Self:
        return replace(self, base=self.base.take(index), ceilings=self.ceilings[index])

    def ppf(self, levels: Floats) -> Floats:
        return np.minimum(self.base.ppf(levels), self.ceilings[:, None])

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=np.minimum(atoms.values, atoms.per_atom(self.ceilings)))


def evaluate(function: Callable[[Floats], Any], values: Floats) -> Floats:
    """A user's vectorised function of a vector. A row with no forecast stays NaN, and is not shown to it. What is
    infinite may stay so."""
    out = values.copy()
    present = ~np.isnan(values)
    if not present.any():
        return out
    found = np.asarray(function(values[present]), np.float64)
    if found.shape not in ((), (present.sum(),)):
        raise ValueError(f"function must give one number for each of {present.sum():,} values; got shape {found.shape}")
    out[present] = found
    if (bad := present & ~np.isfinite(out) & ~(np.isinf(values) & np.isinf(out))).any():
        raise ValueError(f"function must be finite where the forecast lies; at {values[bad][0]:g} it is {out[bad][0]}")
    return out


@dataclass(frozen=True, eq=False)
class Mapped(OfOne):
    """A non-decreasing function of each outcome."""

    function: Callable[[Floats], Any]

    def _apply(self, values: Floats, row_starts: Array) -> Floats:
        mapped = evaluate(self.function, values)
        least_next = mapped * (1 - _ROUNDING * np.sign(mapped))
        falls = np.append(False, mapped[1:] < least_next[:-1])[: len(mapped)]
        falls[row_starts] = False
        if falls.any():
            at = falls.argmax()
            raise ValueError(
                f"function must be non-decreasing, but it decreases from {values[at - 1]:g} to {values[at]:g}; "
                "for a decreasing f, use -forecast.transform(lambda y: -f(y))"
            )
        return mapped

    def ppf(self, levels: Floats) -> Floats:
        quantiles = self.base.ppf(levels)
        return self._apply(quantiles.ravel(), np.arange(0, quantiles.size, levels.shape[1])).reshape(quantiles.shape)

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=self._apply(atoms.values, atoms.offsets[:-1]))


@dataclass(frozen=True, eq=False)
class Lattice(Stored):
    """The values (origin + k·step)/denominator. All three are whole, so that 0.3 is the float that a user wrote."""

    origin: float
    step: float
    denominator: float

    @property
    def spacing(self) -> float:
        return self.step / self.denominator

    def steps_of(self, values: Floats) -> Floats:
        return (values * self.denominator - self.origin) / self.step

    def at(self, steps: Floats) -> Floats:
        return (self.origin + steps * self.step) / self.denominator

    def nearest(self, values: Floats) -> Floats:
        return self.at(np.rint(self.steps_of(values)))


@dataclass(frozen=True, eq=False)
class Confined(OfOne):
    """Rounded to a lattice, if there is one, and clipped."""

    low: float
    high: float
    lattice: Lattice | None = None

    def confine(self, values: Floats) -> Floats:
        rounded = values if self.lattice is None else self.lattice.nearest(values)
        return np.minimum(np.maximum(rounded, self.low), self.high)

    def ppf(self, levels: Floats) -> Floats:
        return self.confine(self.base.ppf(levels))

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=self.confine(atoms.values))

    def mean(self) -> Floats:
        """Only the rows that are changed need their atoms."""
        if self.lattice is not None:
            return self.summarise(Atoms.mean)
        least, most = self.base.ppf(_ENDS).T
        is_clipped = (least < self.low) | (most > self.high)
        out = np.empty(len(self))
        clipped = np.flatnonzero(is_clipped)
        whole = np.flatnonzero(~is_clipped)
        out[clipped] = self.take(clipped).summarise(Atoms.mean)
        out[whole] = self.base.take(whole).mean()
        return out

    def trimmed(self, levels: Floats, start: float, stop: float) -> Floats:
        """Likewise, only the rows that are changed between the two levels."""
        if self.lattice is not None:
            return super().trimmed(levels, start, stop)
        out = self.base.trimmed(levels, start, stop)
        least, most = out[:, levels.searchsorted([start, stop])].T
        clipped = np.flatnonzero((least < self.low) | (most > self.high))
        out[clipped] = Distributions.trimmed(self.take(clipped), levels, start, stop)
        return self.confine(out)
