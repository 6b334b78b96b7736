"""The automatic forests of format version 1. They are only loaded, and forecast exactly as they did."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base.native import Array, Floats, ffi, lib, pointer
from .._base.stored import Stored, frozen, require
from .._data.schema import Encoded
from .._forecasts.blends import Anchored, Average
from .._forecasts.distributions import Atoms, Distributions, Index
from .._forecasts.mixture import Mixture
from .._recipe.auto_fit import AutomaticFit
from .._recipe.choices import Choices
from .._recipe.stack.stack import Score
from .._trees.filled import Ensemble, Tree
from .._trees.partition import Partition, rows_struct

REFIT = "Release 0.2.0 or an earlier one fitted this model. Its intervals may be far too narrow: fit it again."


@dataclass(frozen=True, eq=False)
class Shifted(Distributions):
    """Each distribution moved by its own amount, then clipped."""

    base: Distributions
    shift: Floats
    low: float
    high: float

    def __post_init__(self) -> None:
        require(self.shift.shape == (len(self.base),), "forecasts of unequal length")

    def __len__(self) -> int:
        return len(self.base)

    def take(self, index: Index) -> "Shifted":
        return replace(self, base=self.base.take(index), shift=self.shift[index])

    def sizes(self) -> Array:
        return self.base.sizes()

    def ppf(self, levels: Floats) -> Floats:
        return np.clip(self.base.ppf(levels) + self.shift[:, None], self.low, self.high)

    def atoms(self) -> Atoms:
        atoms = self.base.atoms()
        return atoms._replace(values=np.clip(atoms.values + atoms.per_atom(self.shift), self.low, self.high))


@dataclass(frozen=True, eq=False)
class FirstCentre(Stored):
    """`base` plus one value from each tree. `values` holds the nodes of one tree after another, and `held_out`
    the training rows in the user's order."""

    base: float
    partitions: tuple[Partition, ...]
    values: Floats
    held_out: Floats
    _structs: Any = field(init=False)

    def __post_init__(self) -> None:
        require(all(type(partition) is Partition for partition in self.partitions), "a centre without trees")
        starts = np.cumsum([0, *(len(partition.nodes) for partition in self.partitions)])
        values = frozen(self.values, np.float64, (starts[-1],))
        trees = [p.struct() | {"means": pointer(values[at:])} for p, at in zip(self.partitions, starts, strict=False)]
        self._derive(values=values, held_out=frozen(self.held_out, np.float64), _structs=ffi.new("sw_tree[]", trees))

    def predict(self, encoded: Encoded) -> Floats:
        out = np.zeros(len(encoded.x))
        given, _memory = rows_struct(encoded)
        lib.sw_add_trees(self._structs, len(self._structs), given, pointer(out))
        return self.base + out


@dataclass(frozen=True, eq=False)
class FirstMember(Stored):
    """A forest of the targets or, if it has centres, of the residuals from their mean, which is then a last feature."""

    name: str
    ensemble: Ensemble
    importances: Floats
    centres: tuple[FirstCentre, ...] = ()

    def __post_init__(self) -> None:
        require(type(self.ensemble) is Ensemble, "a member without trees")
        require(all(type(centre) is FirstCentre for centre in self.centres), "an unknown centre")
        widths = {partition.n_features + 1 for centre in self.centres for partition in centre.partitions}
        require(widths <= {self.ensemble.n_features}, "a centre of other columns")

    def forecast(
        self, encoded: Encoded, limits: tuple[float, float], known: dict[FirstCentre, Floats]
    ) -> Distributions:
        """`known` keeps each centre's prediction of these rows for the other members."""
        if not self.centres:
            return Mixture(self.ensemble, self.ensemble.apply(encoded), merges_ties=False)
        require(encoded.x.shape[1] + 1 == self.ensemble.n_features, "trees do not match the columns")
        known.update({centre: centre.predict(encoded) for centre in self.centres if centre not in known})
        shift = np.mean([known[centre] for centre in self.centres], axis=0)
        leaves = self.ensemble.apply(encoded.with_columns([shift]))
        return Shifted(Mixture(self.ensemble, leaves, merges_ties=False), shift, *limits)

    def out_of_bag(self, limits: tuple[float, float]) -> Distributions:
        mixture = Mixture(self.ensemble, self.ensemble.out_of_bag(), merges_ties=False)
        if not self.centres:
            return mixture
        return Shifted(mixture, np.mean([centre.held_out for centre in self.centres], axis=0), *limits)


@dataclass(frozen=True, eq=False)
class FirstAutoFit(AutomaticFit):
    """`scores` has each member's name, out-of-bag loss and weight; `members` only those that a forecast needs.
    The first of them is plain, and if `keeps_zero` it says at which levels the forecast is zero."""

    members: tuple[FirstMember, ...]
    weights: Floats
    limits: tuple[float, float]
    keeps_zero: bool
    scores: tuple[Score, ...]
    blend_loss: float
    importances: Floats

    def __post_init__(self) -> None:
        require(all(type(member) is FirstMember for member in self.members), "unknown members")
        require(not self.members[0].centres, "the first member is not plain")
        require(self.weights.shape == (len(self.members),) and self.weights.any(), "weights of other members")
        self._derive(choices=Choices(self.scores, (), self.blend_loss, 1.0))

    @property
    def trees(self) -> tuple[Tree, ...]:
        return sum((member.ensemble.trees for member in self.members), ())

    def _blend(self, forecast: Callable[[FirstMember], Distributions]) -> Distributions:
        used = np.flatnonzero(self.weights)
        parts = tuple(forecast(self.members[index]) for index in used)
        average = parts[0] if len(parts) == 1 else Average(parts, self.weights[used])
        if not self.keeps_zero:
            return average
        return Anchored(average, parts[0] if used[0] == 0 else forecast(self.members[0]), np.zeros(1))

    def distributions(self, encoded: Encoded) -> Distributions:
        known: dict[FirstCentre, Floats] = {}
        return self._blend(lambda member: member.forecast(encoded, self.limits, known))

    def out_of_bag(self) -> Distributions:
        return self._blend(lambda member: member.out_of_bag(self.limits))

    def plain_mixtures(self, encoded: Encoded) -> list[tuple[float, Mixture]]:
        ensemble = self.members[0].ensemble
        return [(1.0, Mixture(ensemble, ensemble.apply(encoded)))]

    def notes(self) -> list[str]:
        zero = ["The mass at zero is kept."] if self.keeps_zero else []
        limits = "Forecasts lie within [{:g}, {:g}].".format(*self.limits)
        return ["For the two members with centres it is approximate.", limits, *zero, REFIT]
