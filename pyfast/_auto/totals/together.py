"""Rows that are asked for together. They are put in an order of their own, so that the user's changes nothing."""

from typing import NamedTuple

import numpy as np

from ..._base import rng
from ..._base.findings import note
from ..._base.native import Array
from ..._encoding.schema import UNKNOWN, Encoded, Positions, Schema
from ..._input.frames import Input
from ..._input.groups import group_column


def _hashes(encoded: Encoded) -> Array:
    found = np.zeros(len(encoded.x), np.uint64)
    for column in (*encoded.x.T, *encoded.given.values()):
        found = rng.words(found, (np.where(np.isnan(column), np.inf, column) + 0.0).view(np.uint64))
    return found


class Together(NamedTuple):
    """`places` are the rows' in the user's table. `units` has a number for each row's unit, and a row with none is its
    own. `names` tells apart the categories that training never saw, for each feature that has some."""

    encoded: Encoded
    places: Array
    units: Array
    names: dict[int, Array]

    @classmethod
    def of(cls, schema: Schema, table: Input, positions: Positions, encoded: Encoded, groups: Array) -> "Together":
        """Only the rows whose group is not negative are kept."""
        with_unseen = [
            k for k in np.flatnonzero(schema.n_categories).tolist() if k != schema.unit and UNKNOWN in encoded.x[:, k]
        ]
        names = {k: group_column(table.column(positions[k])).codes for k in with_unseen}
        units = np.full(len(table), -1)
        if schema.unit is not None and positions[schema.unit] < 0:
            note("no units", "X lacks unit_column, so each row is taken for a unit, and a total may be too narrow.")
        elif schema.unit is not None:
            labels, codes = group_column(table.column(positions[schema.unit]))
            units = np.where(codes == len(labels) - 1, -1, codes) if None in labels[-1:] else codes
        places = np.lexsort((groups, units, *names.values(), _hashes(encoded)))
        places = places[groups[places] >= 0]
        units = np.where(units[places] < 0, len(table) + np.arange(len(places)), units[places])
        return cls(encoded.take(places), places, units, {k: codes[places] for k, codes in names.items()})
