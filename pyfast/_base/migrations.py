"""The format version, and how the pieces of each earlier one become today's.

A step takes the fields of one piece, whose own pieces are up to date already, and returns them as the next version
would have written them. Files and pickles both pass through here.
"""

from collections.abc import Callable
from typing import Any

VERSION = 2

Fields = dict[str, Any]


def _unpack_uses(fields: Fields) -> Fields:
    """Version 1 held twice a row's copies in its leaf, plus 1 if it helped to choose the splits."""
    uses = fields.pop("uses")
    return fields | {"copies": uses >> 1, "seen": uses > 0}


# By the version that wrote a piece, then by the name of its class there.
_STEPS: dict[int, dict[str, Callable[[Fields], Fields]]] = {1: {"Tree": _unpack_uses}}
_RENAMED: dict[int, dict[str, str]] = {1: {"Centre": "TreeCentre"}}


def upgrade(name: str, version: int, fields: Fields) -> tuple[str, Fields]:
    """Today's class name and fields for a piece of any version."""
    if version > VERSION:
        raise ValueError(f"this model has format version {version}, and this release reads up to {VERSION}")
    for written in range(version, VERSION):
        if name in _STEPS[written]:
            fields = _STEPS[written][name](dict(fields))
        name = _RENAMED[written].get(name, name)
    return name, fields
