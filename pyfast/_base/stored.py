"""The base of every immutable piece of a fitted model."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from .format import NAME_OF_CLASS, PIECES, VERSION, Fields
from .native import Array

CLASSES: dict[str, type["Stored"]] = {}

UPGRADES: dict[int, Callable[[str, Fields], tuple[str, Fields]]] = {}
"""From the name and fields of a piece of each earlier version to those of the next. `_old/` fills it."""

Record = TypeVar("Record")
Public = TypeVar("Public", bound=Callable[..., Any])


def public(item: Public) -> Public:
    """Name a class or function as ``pyfast`` exports it, so that its pickles outlive any move of its file."""
    item.__module__ = "pyfast"
    return item


@public
def _restore(name: str, version: int, fields: dict[str, Any]) -> "Stored":
    """A piece from its saved form. Every pickle names this function, so its name and arguments must never change."""
    if version > VERSION:
        raise ValueError(f"this model has format version {version}, and this release reads up to {VERSION}")
    for written in range(version, VERSION):
        name, fields = UPGRADES[written](name, fields)
    piece = PIECES[name]
    return CLASSES[piece.class_name]._from_fields(piece.read(fields))


class Stored:
    """A frozen dataclass whose constructor is the only way in, for `load` and pickle too.

    `format.py` has the names under which a class and the keys of its `_fields` are saved.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _row_fields: ClassVar[tuple[str, ...]] = ()
    """Those that record single training rows. No forecast needs them, and they are None once they are dropped."""

    def __init_subclass__(cls) -> None:
        if CLASSES.setdefault(cls.__name__, cls) is not cls:
            raise TypeError(f"two stored classes are named {cls.__name__}, so a model file could not tell them apart")

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    def _derive(self, **values: Any) -> None:
        """Set attributes from within the constructor."""
        self.__dict__.update(values)

    def _saved(self) -> tuple[str, Fields]:
        """Its name and fields in the format."""
        name = NAME_OF_CLASS[type(self).__name__]
        return name, PIECES[name].written(self._fields())

    def _without_rows(self) -> Self:
        """Return the piece with every record of single rows dropped. A piece that two others share stays shared."""
        if "_rowless" not in vars(self):
            given = Stored._fields(self)
            kept = {
                name: None if name in self._row_fields else _each_without_rows(value) for name, value in given.items()
            }
            if all(kept[name] is given[name] for name in given):
                return self
            self._derive(_rowless=type(self)(**kept))
        return cast(Self, vars(self)["_rowless"])

    def __reduce__(self) -> tuple[Any, ...]:
        name, fields = self._saved()
        return _restore, (name, VERSION, fields)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _each_without_rows(value: Any) -> Any:
    if type(value) is tuple and value and isinstance(value[0], Stored):
        kept = tuple(map(_each_without_rows, value))
        return value if all(map(operator.is_, kept, value)) else kept
    return value._without_rows() if isinstance(value, Stored) else value


def recorded(value: Record | None) -> Record:
    """Return the value of one of a piece's `_row_fields`, which must not have been dropped."""
    if value is None:
        raise ValueError(
            "this needs the record of the training rows, which a model leaves behind when it is saved, pickled or sent "
            "to another process. Fit it with keep_rows=True to keep that"
        )
    return value


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"invalid model: {what}")


def frozen(array: Array, dtype: Any, shape: tuple[int, ...] | None = None) -> Array:
    """A read-only array that C can use. It is a vector, unless a shape is given."""
    require(array.ndim == 1 if shape is None else array.shape == shape, "an array has the wrong shape")
    require(np.can_cast(array.dtype, dtype), "an array has the wrong type")
    result = np.require(array, dtype, ("C", "A"))
    result.flags.writeable = False
    return result


def narrowed(array: Array) -> Array:
    """Non-negative whole numbers in the smallest type that holds them."""
    return array.astype(np.min_scalar_type(int(array.max(initial=0))), copy=False)
