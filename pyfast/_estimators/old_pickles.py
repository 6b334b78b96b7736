"""The private modules that pickles of format version 1 name. Those files have moved, so stand-ins answer for them."""

import sys
from functools import partial
from types import ModuleType, SimpleNamespace

from .._base.stored import _restore
from .._forecasts.forecast import Forecast
from .._trees.structures import FenwickTree, MinMaxHeap

_PIECES = {
    "_auto": ["Member"],
    "_blends": ["Anchored", "Average", "Shifted"],
    "_calibration": ["Calibration"],
    "_centres": ["Centre"],
    "_distributions": ["Mixture"],
    "_grow": ["Options"],
    "_model": ["Ensemble", "Tree"],
    "_partition": ["Partition"],
    "_rates": ["Rates"],
    "_scan": ["Loss"],
    "_schema": ["Schema"],
    "_table": ["Targets"],
}
_CLASSES: dict[str, list[type]] = {"_forecast": [Forecast], "_structures": [FenwickTree, MinMaxHeap]}


def old_piece(name: str) -> SimpleNamespace:
    """What such a pickle needs of a stored class."""
    return SimpleNamespace(_restore=partial(_restore, name, 1))


def _stand_in(name: str, contents: dict[str, object]) -> None:
    module = sys.modules[f"pyfast.{name}"] = ModuleType(f"pyfast.{name}")
    vars(module).update(contents)


def install() -> None:
    for module, names in _PIECES.items():
        _stand_in(module, {name: old_piece(name) for name in names})
    for module, classes in _CLASSES.items():
        _stand_in(module, {each.__name__: each for each in classes})
