"""Pieces that today's models have no class for. Each waits for the piece that holds it to be converted."""

from dataclasses import dataclass
from typing import Any

from .._base.format import Fields
from .._base.stored import Stored, require


@dataclass(frozen=True, eq=False)
class Retired(Stored):
    name: str
    fields: Fields


def fields_of(piece: Any, name: str) -> Fields:
    require(type(piece) is Retired and piece.name == name, f"no {name} where one is needed")
    return dict(piece.fields)
