"""One row's quantiles, in one call into C.

For a single row, the calls between the layers of a forecast cost several times its arithmetic. The bits are the same.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from ..._base.native import Floats, check, ffi, lib, pointer, struct
from ..._encoding.schema import Encoded
from ..._forecasts.far_tails import body_between
from ..._trees.partition import rows_struct
from ..adjust.adjustment import Adjustment
from ..adjust.support import Support
from ..adjust.tails import Tails
from ..adjust.unfamiliar import Unfamiliar
from ..learners.forest import Forest, Member
from .centred import Centred


class Packed(NamedTuple):
    """The average of the members, confined to the support, as an sw_blend."""

    blend: Any
    members: Any  # which the sw_blend points to
    n_features: int
    centred: Centred | None
    unfamiliar: Unfamiliar
    body: tuple[float, float]  # the levels between the far tails

    @classmethod
    def of(cls, members: Sequence[Member], weights: Floats, adjustments: Sequence[Adjustment]) -> "Packed | None":
        """Return None unless the members with a weight are forests of one table, of which at most one has a centre; and
        the body of a familiar row's forecast is only confined."""
        match adjustments:
            case [Unfamiliar() as unfamiliar, Support() as support]:
                body = 0.0, 1.0
            case [Unfamiliar() as unfamiliar, Support() as support, Tails() as tails]:
                body = body_between(tails.lower, tails.upper)
            case _:
                return None
        described = []
        widths = set()
        centred = []
        for member, weight in zip(members, weights.tolist(), strict=True):
            if not weight:
                continue
            forest = member
            if type(member) is Centred:
                centred.append(member)
                forest = member.residuals
            if type(forest) is not Forest:
                return None
            described.append(forest.struct() | {"weight": weight, "is_centred": forest is not member})
            widths.add(forest.n_features)
        if len(centred) > 1 or len(widths) > 1 or len(support.point_masses):
            return None
        structs = ffi.new("sw_member[]", described)
        lattice = {} if support.lattice is None else asdict(support.lattice)
        limits = {"low": support.low, "high": support.high}
        blend = struct("sw_blend", n_members=len(structs), members=structs, **limits, **lattice)
        return cls(blend, structs, widths.pop(), centred[0] if centred else None, unfamiliar, body)

    def serves(self, encoded: Encoded, levels: Floats) -> bool:
        """Return whether this is one familiar row, and the levels ascend within the body."""
        asked = [self.body[0], *levels.tolist(), self.body[1]]
        is_one_row = encoded.x.shape == (1, self.n_features)
        return is_one_row and asked == sorted(asked) and self.unfamiliar.are_familiar(encoded)[0]

    def quantiles(self, encoded: Encoded, ascending: Floats) -> Floats:
        row, _memory = rows_struct(encoded)
        centre = scale = 0.0
        if self.centred is not None:
            centre = self.centred.stack.predict_one(encoded, row)
            scale = self.centred.scale.at(centre)
        out = np.empty((1, len(ascending)))
        status = lib.sw_blend_row(self.blend, row, centre, scale, pointer(ascending), len(ascending), pointer(out))
        check(status, "quantiles")
        return out
