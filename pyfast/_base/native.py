"""The boundary with C: the only importer of the extension, and the only maker of pointers."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import ffi as ffi
from .._core import lib as lib

Array = NDArray[Any]
Floats = NDArray[np.float64]

NODE = np.dtype([("threshold", np.float64), ("child", np.uint32), ("test", np.uint32)], align=True)
SPAN = np.dtype([("start", np.uint32), ("stop", np.uint32), ("weight", np.float64)], align=True)
NONE = 2**32 - 1  # C's SW_NONE

_DTYPES: dict[str, np.dtype[Any]] = {
    "double": np.dtype(np.float64),
    "float": np.dtype(np.float32),
    "int": np.dtype(np.intc),
    "int64_t": np.dtype(np.int64),
    "uint64_t": np.dtype(np.uint64),
    "uint8_t": np.dtype(np.uint8),
    "uint32_t": np.dtype(np.uint32),
    "sw_node": NODE,
    "sw_span": SPAN,
}
_ARRAYS = {ctype: ffi.typeof(ctype + "[]") for ctype in _DTYPES}


def pointer(array: Array | None, ctype: str = "double") -> Any:
    """A C pointer to an array that has exactly this type. A struct field does not keep the array alive."""
    if array is None:
        return ffi.NULL
    if array.dtype != _DTYPES[ctype] or not ((flags := array.flags).c_contiguous and flags.aligned):
        raise TypeError(f"expected a contiguous, aligned array of {ctype}, got {array.dtype}")
    return ffi.from_buffer(_ARRAYS[ctype], array)


def struct(ctype: str, **fields: Any) -> Any:
    """A pointer to a new C struct. Fields that are not named are zero."""
    return ffi.new(ctype + " *", fields)


def copy_out(source: Any, count: int, ctype: str) -> Array:
    """A NumPy copy of an array that C owns. It is made as bytes, since NumPy copies records field by field."""
    dtype = _DTYPES[ctype]
    return np.frombuffer(ffi.buffer(source, count * dtype.itemsize), np.uint8).copy().view(dtype)


def check(status: int, subject: str) -> None:
    """Turn a C status into an exception."""
    if status == lib.SW_NO_MEMORY:
        raise MemoryError(f"not enough memory for {subject}")
    if status == lib.SW_CANCELLED:
        raise CancelledError(subject)
    if status != lib.SW_OK:
        raise ValueError(f"invalid {subject}")


@contextmanager
def host(cancel: Array, lanes: int) -> Iterator[Any]:
    """What C may use while it grows trees: a cancel flag, and `lanes` threads that last as long as it does."""
    if lanes == 1:
        yield struct("sw_host", cancel=pointer(cancel, "int"), lanes=1)
        return
    with ThreadPoolExecutor(lanes - 1) as pool:
        handle = ffi.new_handle((pool, lanes))
        yield struct("sw_host", cancel=pointer(cancel, "int"), lanes=lanes, run=lib.run_lanes, context=handle)


def _run_lanes(context: Any, job: Any) -> None:
    pool, lanes = ffi.from_handle(context)
    started = []
    try:
        for lane in range(1, lanes):
            started.append(pool.submit(lib.sw_run_lane, job, lane))
        lib.sw_run_lane(job, 0)
    except RuntimeError:  # no thread could start, and a lane is still queued: it must not outlive the job
        pool.shutdown(cancel_futures=True)
    else:
        wait(started)


ffi.def_extern("run_lanes")(_run_lanes)
