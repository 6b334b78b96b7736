"""A tabular model's forecasts of familiar rows. C reads their quantiles or means, for any number, in one call."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..._base.format import Fields
from ..._base.native import Array, Floats, check, ffi, lib, pointer
from ..._base.stored import require
from ..._encoding.schema import Encoded
from ..._forecasts.blends import blended
from ..._forecasts.distributions import Atoms, Distributions, Index
from ..._forecasts.far_tails import Tail, ends_of, marks_of
from ..._forecasts.maps import Affine
from ..._forecasts.mixture import Mixture
from ..._trees.partition import route
from ..adjust.adjustment import Adjustment, Context, adjusted
from ..adjust.recalibration import Recalibration
from ..adjust.small_sample import SmallSample
from ..adjust.support import Support
from ..adjust.tails import Tails
from ..adjust.unfamiliar import Unfamiliar
from ..learners.forest import Forest, Member
from .centred import Centred

_ORDER = Unfamiliar, SmallSample, Support, Recalibration, Tails
_UNBOUNDED = {"low": -np.inf, "high": np.inf}
_MEDIAN = np.array([[0.5]])

Hold = Callable[[Floats], Any]


def _support(support: Support, hold: Hold) -> dict[str, Any]:
    lattice = {} if support.lattice is None else asdict(support.lattice)
    masses = {"n_point_masses": len(support.point_masses), "point_masses": hold(support.point_masses)}
    return {"low": support.low, "high": support.high} | lattice | masses


def _tail(tail: Tail, hold: Hold) -> dict[str, Any]:
    slices = {"n_slices": len(tail.chances), "excesses": hold(tail.excesses), "heavy": hold(tail.heavy)}
    return slices | {"offset": tail.offset, "middle": np.nan if tail.middle is None else tail.middle, "edge": tail.edge}


def _fields_of(adjustment: Adjustment, hold: Hold) -> dict[str, Any]:
    """Return an adjustment's fields of an sw_blend."""
    match adjustment:
        case SmallSample(correction=correction):
            return {"n_corrections": len(correction), "corrections": hold(correction)}
        case Support():
            return {"support": _support(adjustment, hold)}
        case Recalibration(tail=tail):
            return {"moved_tail": tail}
        case Tails(lower=lower, upper=upper, support=support) if lower.n_rows or upper.n_rows:
            levels = {"marks": hold(marks_of(lower, upper)), "ends": hold(ends_of(lower, upper))}
            sides = {"lower": _tail(lower, hold), "upper": _tail(upper, hold)}
            return levels | sides | {"tail_support": _support(support, hold)}
    return {}


class Blend(NamedTuple):
    """Forests with their `weights`, the last of which may only be the `guide`; and the adjustments. `whole` is the
    sw_blend of all that, and `bare` that of the average alone. `trees` are those of one forest after another."""

    forests: tuple[Forest, ...]
    weights: list[float]
    guide: int
    centred: Centred | None
    adjustments: Sequence[Adjustment]
    small_sample: SmallSample | None
    trees: Any
    whole: Any
    bare: Any
    memory: list[Any]  # which the structs point to

    @classmethod
    def of(
        cls, members: Sequence[Member], weights: Floats, guide: int, adjustments: Sequence[Adjustment]
    ) -> "Blend | None":
        """Return None unless the members are forests of one table, of which at most one has a centre; and the
        adjustments come in their usual order."""
        used = np.flatnonzero(weights).tolist()
        n_averaged = len(used)
        if guide not in used and any(isinstance(own, Support) and len(own.point_masses) for own in adjustments):
            used.append(guide)
        chosen = [members[k] for k in used]
        centred = [own for own in chosen if type(own) is Centred]
        inner = [own.residuals if type(own) is Centred else own for own in chosen]
        forests = tuple(own for own in inner if type(own) is Forest)
        kinds = [*map(type, adjustments)]
        if len(forests) < len(used) or len(centred) > 1 or kinds != [kind for kind in _ORDER if kind in kinds]:
            return None
        require(len({own.n_features for own in forests}) == 1, "trees of different tables")
        require((weights >= 0).all(), "weights are negative")
        shares = weights[used].tolist()
        each = zip(forests, chosen, shares, strict=True)
        described = [forest.struct() | {"weight": w, "is_centred": forest is not own} for forest, own, w in each]
        memory = [ffi.new("sw_member[]", described)]

        def hold(values: Floats) -> Any:
            memory.append(pointer(np.array(values, np.float64).ravel()))
            return memory[-1]

        bare = {"n_members": len(used), "n_averaged": n_averaged, "members": memory[0], "support": _UNBOUNDED}
        place = used.index(guide) if guide in used else 0
        whole = bare | {"guide": place}
        for adjustment in adjustments:
            whole = whole | _fields_of(adjustment, hold)
        small = next((own for own in adjustments if isinstance(own, SmallSample)), None)
        trees = ffi.new("sw_tree[]", [tree for forest in forests for tree in forest.trees])
        structs = ffi.new("sw_blend *", whole), ffi.new("sw_blend *", bare)
        return cls(forests, shares, place, centred[0] if centred else None, adjustments, small, trees, *structs, memory)

    def forecast(self, rows: Encoded) -> "Blended":
        require(rows.x.shape[1] == self.forests[0].n_features, "trees do not match the columns")
        centres = scales = None
        if self.centred is not None:
            centres = self.centred.stack.predict(rows)
            scales = self.centred.scale.at(centres)
        found = Blended(self, route(self.trees, rows), centres, scales)
        if self.small_sample is None:
            return found
        return replace(found, sizes_added=self.small_sample.scale.at(found.quantiles(self.bare, _MEDIAN)[:, 0]))


@dataclass(frozen=True, eq=False)
class Blended(Distributions):
    """What a blend needs of some rows. Their atoms, and their pickle, are those of the same forecasts in `layers`."""

    blend: Blend
    leaves: Array
    centres: Floats | None
    scales: Floats | None
    sizes_added: Floats | None = None

    def __len__(self) -> int:
        return len(self.leaves)

    def take(self, index: Index) -> Self:
        per_row = self.centres, self.scales, self.sizes_added
        taken = (own if own is None else np.ascontiguousarray(own[index]) for own in per_row)
        return type(self)(self.blend, np.ascontiguousarray(self.leaves[index]), *taken)

    def _rows(self) -> Any:
        per_row = pointer(self.centres), pointer(self.scales), pointer(self.sizes_added)
        return ffi.new("sw_blend_rows *", (len(self.leaves), pointer(self.leaves, "uint32_t"), *per_row))

    def quantiles(self, struct: Any, levels: Floats) -> Floats:
        n, count = len(self.leaves), levels.shape[1]
        out, step = np.empty((n, count)), count if len(levels) == n else 0
        check(lib.sw_blend_quantiles(struct, self._rows(), pointer(levels), count, step, pointer(out)), "quantiles")
        return out

    def ppf(self, levels: Floats) -> Floats:
        return self.quantiles(self.blend.whole, levels)

    def mean(self) -> Floats:
        out = np.empty(len(self.leaves))
        check(lib.sw_blend_means(self.blend.whole, self._rows(), pointer(out)), "means")
        return out

    def layers(self) -> Distributions:
        blend = self.blend
        stops = np.cumsum([len(forest.partitions) for forest in blend.forests])
        parts = list[Distributions]()
        for forest, leaves in zip(blend.forests, np.hsplit(self.leaves, stops[:-1]), strict=True):
            parts.append(Mixture(forest.leaves, np.ascontiguousarray(leaves), forest.is_pooled))
            if (
                blend.centred
                and forest is blend.centred.residuals
                and self.scales is not None
                and self.centres is not None
            ):
                parts[-1] = Affine(parts[-1], self.scales, self.centres)
        average = blended(parts.__getitem__, blend.weights)
        return adjusted(average, blend.adjustments, Context(guide=lambda: parts[blend.guide]))

    def sizes(self) -> Array:
        return self.layers().sizes()

    def atoms(self) -> Atoms:
        return self.layers().atoms()

    def with_parts(self, change: Callable[[Distributions], Distributions]) -> Any:
        return self.layers().with_parts(change)

    def _saved(self) -> tuple[str, Fields]:
        return self.layers()._saved()

    def detached(self) -> Distributions:
        return self.layers().detached()
