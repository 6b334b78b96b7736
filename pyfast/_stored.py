"""The base of every immutable piece of a fitted model."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from ._native import Array

CLASSES: dict[str, type["Stored"]] = {}


class Stored:
    """A frozen dataclass whose constructor is the only way in, for `load` and pickle too.

    Class names and the keys of `_fields` are part of the file format.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        CLASSES[cls.__name__] = cls

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    @classmethod
    def _restore(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    def _derive(self, **values: Any) -> None:
        """Set attributes from within the constructor."""
        self.__dict__.update(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, (self._fields(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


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
