"""One row's average of the members, in one call into C.

For a single row, the calls between the layers of a forecast cost several times its arithmetic. The bits are the same.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._base.native import Floats, check, ffi, lib, pointer
from ..._data.schema import Encoded
from ..._forecasts.distributions import Distributions, Index
from ..._trees.partition import rows_struct
from ..members.centred import Centred
from ..members.member import Forest, Member

_ONLY_QUANTILES = "only quantiles can be read from one packed row"


class Packed(NamedTuple):
    """The members that have a weight, as an array of sw_member."""

    structs: Any
    n_features: int
    centred: Centred | None

    @classmethod
    def of(cls, members: Sequence[Member], weights: Floats) -> "Packed | None":
        """None unless they are forests of one table, of which at most one has a centre."""
        structs = []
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
            structs.append(forest.struct() | {"weight": weight, "is_centred": forest is not member})
            widths.add(forest.ensemble.n_features)
        if len(centred) > 1 or len(widths) > 1:
            return None
        return cls(ffi.new("sw_member[]", structs), widths.pop(), centred[0] if centred else None)


class OneRow(Distributions):
    """It gives only quantiles, and so is never handed to a user."""

    def __init__(self, packed: Packed, encoded: Encoded) -> None:
        self._members = packed.structs
        self._row, self._memory = rows_struct(encoded)
        self._centre = 0.0
        self._scale = 1.0
        if packed.centred is not None:
            self._centre = packed.centred.stack.predict_one(encoded, self._row)
            self._scale = packed.centred.spread_at(self._centre)

    def __len__(self) -> int:
        return 1

    def ppf(self, levels: Floats) -> Floats:
        out = np.empty(levels.shape)
        asked = pointer(levels), levels.size, pointer(out)
        status = lib.sw_blend_row(self._members, len(self._members), self._row, self._centre, self._scale, *asked)
        check(status, "quantiles")
        return out

    def take(self, index: Index) -> NoReturn:
        raise TypeError(_ONLY_QUANTILES)

    def sizes(self) -> NoReturn:
        raise TypeError(_ONLY_QUANTILES)

    def atoms(self) -> NoReturn:
        raise TypeError(_ONLY_QUANTILES)
