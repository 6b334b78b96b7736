"""Checks of arguments and of one-dimensional data, and the limits that they enforce."""

import math
import secrets
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .native import Array, Floats, lib

MAX_ROWS: int = lib.SW_MAX_ROWS
MAX_COLUMNS: int = lib.SW_MAX_FEATURES
MAX_CRITERION_LEVELS: int = lib.SW_MAX_LEVELS
MAX_LEVELS = 100_000  # in one call; more is taken for a mistake, and refused before it fills the memory
MAX_TREES = 100_000  # the same
# Within these, no sum of weighted squares overflows and no squared spread underflows.
MAX_TARGET = 1e100
MAX_WEIGHT = 1e30
RANK_TOLERANCE = 1e-12  # of the total weight: it gives the level 0.07 its rank of 7 in 100

RandomState = int | np.random.RandomState | np.random.Generator | None


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")
    return str(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number; got {value!r}")
    if not least <= int(value) <= most:
        allowed = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be {allowed}; got {value!r}")
    return int(value)


def real(name: str, value: Any, low: float, high: float = math.inf, ends: str = "[)") -> float:
    """A number in an interval whose `ends` are written as in mathematics."""
    if isinstance(value, bool) or not isinstance(value, (float, Real)):
        raise TypeError(f"{name} must be a number; got {value!r}")
    number = float(value)
    if not (low < number < high or (ends[0] == "[" and number == low) or (ends[1] == "]" and number == high)):
        raise ValueError(f"{name} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}")
    return number


def probability(name: str, value: Any) -> float:
    return real(name, value, 0, 1, "()")


def as_array(values: Any) -> Array:
    """NumPy has no type for polars' integers of 128 bits, which its sums and hashes give."""
    if type(values) is np.ndarray:
        return values
    if nw.dependencies.is_polars_series(values) and str(values.dtype).endswith("Int128"):
        values = values.cast(float)
    return np.asarray(values)


def floats(name: str, values: Any) -> Floats:
    """Real numbers of any shape as a native, contiguous array. Whatever is missing becomes NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.carray:
        return values
    try:
        array = as_array(values)
        if array.dtype.kind == "U":
            array = np.asarray(values, object)
        if array.dtype.kind not in "biufO":
            raise ValueError("Complex data not supported" if array.dtype.kind == "c" else f"its dtype is {array.dtype}")
        if array.dtype.kind == "O":
            array = np.array(_numbers(array.ravel().tolist()), np.float64).reshape(array.shape)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    array = np.asarray(array, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def is_missing(cell: Any) -> bool:
    """None, or a value such as NaN, NaT or pandas' NA that is not plainly equal to itself."""
    try:
        return cell is None or cell is np.ma.masked or bool(cell != cell)
    except TypeError:  # NA has no truth value
        return True


def reads_as_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def text_at_fault(texts: list[Any]) -> Any:
    """One stray cell makes a file's whole column text. This is that cell, or else the first."""
    return next((text for text in texts if not reads_as_number(text)), texts[0])


def _numbers(cells: list[Any]) -> list[float]:
    if texts := [cell for cell in cells if isinstance(cell, str | bytes)]:
        raise ValueError(f"it holds the text {text_at_fault(texts)!r}")
    return [math.nan if is_missing(cell) else float(cell) for cell in cells]


def vector(name: str, values: Any, n: int | None = None, *, finite: bool = True) -> Floats:
    """One number per row; a single column counts."""
    array = floats(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; got shape {array.shape}")
    if n is not None and len(array) != n:
        raise ValueError(f"{name} has {len(array):,} values, but {n:,} are needed: one for each row")
    bad = ~np.isfinite(array) if finite else np.isnan(array)
    if bad.any():
        at = int(bad.argmax())
        found = "NaN or a missing value" if np.isnan(array[at]) else "infinity"
        raise ValueError(f"{name} contains {found}, first at position {at}")
    return array


def targets(values: Any, n: int | None = None, name: str = "y") -> Floats:
    y = vector(name, values, n)
    largest = np.abs(y).max(initial=0)
    if largest > MAX_TARGET or 0 < largest < 1 / MAX_TARGET:
        raise ValueError(
            f"the largest magnitude in {name} must lie from {1 / MAX_TARGET:g} to {MAX_TARGET:g}; rescale y"
        )
    return y


def weights(values: Any, n: int) -> Floats | None:
    if values is None:
        return None
    w = vector("sample_weight", values, n)
    if (w < 0).any() or (w > MAX_WEIGHT).any():
        raise ValueError(f"sample_weight must not be negative or above {MAX_WEIGHT:g}")
    if n and not w.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be positive")
    return w


def levels(name: str, values: Any, *, criterion: bool = False) -> Floats:
    """Quantile levels as a vector. A criterion's levels exclude 0 and 1."""
    array = np.atleast_1d(floats(name, values))
    most = MAX_CRITERION_LEVELS if criterion else MAX_LEVELS
    if array.ndim != 1 or not 1 <= len(array) <= most:
        raise ValueError(f"{name} must be a level or a flat list of 1 to {most:,} levels; got shape {array.shape}")
    if all(0 < level < 1 for level in array.tolist()):  # for the usual few, a list is quicker than NumPy
        return array
    inside = (array > 0) & (array < 1) if criterion else (array >= 0) & (array <= 1)
    if not inside.all():
        allowed = "strictly between 0 and 1" if criterion else "from 0 to 1"
        raise ValueError(f"{name} must lie {allowed}; got {array[~inside][0]}")
    return array


def central_levels(confidence_level: Any) -> Floats:
    level = probability("confidence_level", confidence_level)
    return np.array([(1 - level) / 2, (1 + level) / 2])


def bounds(value: Any, name: str = "y_bounds") -> tuple[float, float]:
    """y_bounds as two numbers; None, for the pair or for one end, is no bound."""
    if value is None:
        return -math.inf, math.inf
    if np.shape(value) == (2,):
        low, high = floats(
            name, [-math.inf if value[0] is None else value[0], math.inf if value[1] is None else value[1]]
        )
        if low < high:
            return float(low), float(high)
    raise ValueError(f"{name} must be a pair (low, high) with low < high; got {value!r}")


def within_bounds(y: Floats, limits: tuple[float, float]) -> None:
    if y.min() < limits[0] or y.max() > limits[1]:
        raise ValueError(f"y runs from {y.min():g} to {y.max():g}, outside y_bounds {limits}")


def seed(random_state: Any) -> int:
    """A 64-bit seed. None draws from the system, never from a global generator."""
    if random_state is None:
        return secrets.randbits(64)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    return whole("random_state", random_state, 0, 2**64 - 1)


def rank(level: Any, n: Any) -> Any:
    """Which of n equally weighted values is the quantile, counting from 1."""
    return np.maximum(1, np.ceil((level - RANK_TOLERANCE) * n)).astype(np.intp)
