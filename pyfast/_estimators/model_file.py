"""Model files: a header, compressed JSON and arrays, and a checksum. docs/saving.md describes the format."""

import datetime
import errno
import hashlib
import io
import json
import math
import os
import secrets
import stat
import struct
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._base.format import VERSION
from .._base.reference import documented
from .._base.stored import Stored, _restore, require
from .._input.columns import of_cells
from . import planes

MAGIC = b"scorewood\r\n\x1a"
MAX_JSON_BYTES = 2**31  # with the next, far above any real model, so that a damaged header is refused at once
MAX_ARRAY_BYTES = 2**40

_HEADER = struct.Struct("<12sIQQ")  # magic, version, bytes of JSON, bytes of arrays
_DIGEST_BYTES = 32  # of SHA-256
_DTYPES = {"|b1", "|u1", "<u2", "<u4", "<u8", "|i1", "<i2", "<i4", "<i8", "<f4", "<f8"}
_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")

ESTIMATORS: dict[str, Any] = {}
FilePath = str | os.PathLike[str]


class _Writer:
    """Turns a model into JSON values. A piece that is held twice is written once."""

    def __init__(self) -> None:
        self.arrays = planes.Planes()
        self.pieces: list[Any] = []
        self._numbers: dict[int, int] = {}

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: self.value(value, key) for key, value in values.items()}

    def value(self, value: Any, field: str = "") -> Any:
        if isinstance(value, datetime.timedelta | np.timedelta64):
            return {"seconds": float(of_cells([value], "a duration").floats()[0])}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, Stored):
            if id(value) not in self._numbers:
                name, fields = value._saved()
                self.pieces.append([name, self.fields(fields)])
                self._numbers[id(value)] = len(self.pieces) - 1
            return {"piece": self._numbers[id(value)]}
        if isinstance(value, list | range):
            return [self.value(item, field) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.value(list(value), field)}
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": self.fields(dict(value))}
        if isinstance(value, Mapping):  # JSON would turn its keys into text
            return {"pairs": self.value([list(pair) for pair in value.items()])}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.fields(dict(value.get_state(legacy=False)))}
        if isinstance(value, np.random.Generator):
            return {"generator": self.fields(dict(value.bit_generator.state))}
        if ESTIMATORS.get(type(value).__name__) is type(value):
            parameters = self.fields(value._plain_parameters())
            return {"estimator": [type(value).__name__, parameters, self.value(value._fit_to_send())]}
        if type(value) is FrozenEstimator:
            return {"frozen": self.value(value.estimator)}
        if hasattr(value, "__array__"):
            return self.array(np.asarray(value), field)
        raise TypeError(
            "a model file holds only scorewood's own estimators and plain data, "
            f"not a {type(value).__name__}; use pickle"
        )

    def array(self, array: Any, field: str) -> Any:
        dtype = array.dtype.newbyteorder("<")
        if dtype.str not in _DTYPES:
            return self.value(array.tolist())
        return {"array": self.arrays.add(field, array.astype(dtype, copy=False))}


class _Reader:
    def __init__(self, arrays: memoryview) -> None:
        self.arrays = arrays
        self.pieces: list[Stored] = []

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: self.value(value) for key, value in values.items()}

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(kind, content)] = value.items()
        match kind:
            case "float":
                return float(content)
            case "seconds":
                return datetime.timedelta(seconds=content)
            case "piece":
                return self.pieces[content]
            case "tuple":
                return tuple(self.value(content))
            case "dict":
                return self.fields(content)
            case "pairs":
                return dict(self.value(content))
            case "array":
                dtype, shape, offset = content
                require(
                    dtype in _DTYPES and all(type(size) is int and size >= 0 for size in shape),
                    "an unknown kind of array",
                )
                return np.frombuffer(self.arrays, dtype, math.prod(shape), offset).reshape(shape).copy()
            case "frozen":
                return FrozenEstimator(self.value(content))
            case "estimator":
                name, parameters, fit = content
                estimator = ESTIMATORS[name]
                return estimator(**estimator._completed(self.fields(parameters)))._with_fit(self.value(fit))
        require(kind in ("random_state", "generator"), f"an unknown entry {kind!r}")
        return _generator(self.fields(content), legacy=kind == "random_state")


def _generator(state: dict[str, Any], legacy: bool) -> Any:
    require(state["bit_generator"] in _GENERATORS, "an unknown random generator")
    # NumPy indexes its buffers by these positions without checking them.
    require(
        0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4, "a random state out of range"
    )
    bits = getattr(np.random, state["bit_generator"])()
    if not legacy:
        bits.state = state
        return np.random.Generator(bits)
    generator = np.random.RandomState(bits)
    generator.set_state(state)
    return generator


def as_bytes(value: Any) -> bytes:
    """Return the file that holds an estimator, or only its fit."""
    writer = _Writer()
    model = writer.value(value)
    runs = writer.arrays.runs()
    document = {"pieces": writer.pieces, "model": model, "runs": [*map(planes.described, runs)]}
    text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    if len(text) > MAX_JSON_BYTES or writer.arrays.size > MAX_ARRAY_BYTES:
        raise ValueError(
            f"a model file holds at most {MAX_JSON_BYTES:,} bytes of JSON and {MAX_ARRAY_BYTES:,} of arrays"
        )
    packer = zlib.compressobj(4, strategy=zlib.Z_FILTERED)  # as small as any setting makes it, and nearly the quickest
    chunks = [
        _HEADER.pack(MAGIC, VERSION, len(text), writer.arrays.size),
        packer.compress(text),
        *(packer.compress(plane) for run in runs for plane in planes.planes_of(run)),
        packer.flush(),
    ]
    whole = b"".join(chunks)
    return whole + hashlib.sha256(whole).digest()


def save(estimator: Any, path: FilePath) -> None:
    contents = as_bytes(estimator)
    target = Path(path).resolve()
    draft = target.with_name(f".scorewood-{secrets.token_hex(8)}")
    if target.exists() and not target.is_file():
        raise OSError(errno.EISDIR if target.is_dir() else errno.EINVAL, "Not a regular file", os.fspath(path))
    try:
        # A model may hold its training targets, so the draft is never more open than the file that it replaces.
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        with open(draft, "xb", opener=partial(os.open, mode=0o666 if mode is None else mode)) as file:
            if mode is not None:
                draft.chmod(mode)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _contents(file: BinaryIO, path: FilePath) -> tuple[int, bytes, memoryview]:
    """The format version, the JSON and the arrays."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(MAGIC):
        raise ValueError(f"{path} is not a scorewood model file, or has been cut short")
    _, version, json_bytes, array_bytes = _HEADER.unpack(header)
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}: it is newer, or damaged"
        )
    if json_bytes > MAX_JSON_BYTES or array_bytes > MAX_ARRAY_BYTES:
        raise ValueError(f"{path} is damaged: it claims a size beyond the limits of a model file")
    # Compression adds at most a few bytes in every thousand.
    if file.seekable() and file.seek(0, os.SEEK_END) > 1.01 * (json_bytes + array_bytes) + 1024:
        raise ValueError(f"{path} is damaged: it is larger than its header says")
    if file.seekable():
        file.seek(_HEADER.size)
    digest = hashlib.sha256(header)
    rest = memoryview(file.read())
    digest.update(rest[:-_DIGEST_BYTES])
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise ValueError(f"{path} is damaged or cut short: its checksum does not match")
    body = zlib.decompressobj().decompress(rest[:-_DIGEST_BYTES], json_bytes + array_bytes + 1)
    require(len(body) == json_bytes + array_bytes, "the sizes in the header are wrong")
    return version, body[:json_bytes], memoryview(body)[json_bytes:]


@documented
def load(path: FilePath) -> Any:
    """Open a model written by an estimator's ``save``. No code in the file is run.

    Raises `ValueError` if the file is cut short, altered, or in a newer format than this release reads.

    Returns
    -------
    estimator
        The model as it was saved.
    """
    with Path(path).open("rb") as file:
        return _read(file, path, "estimator")


def fit_from(contents: bytes) -> Stored:
    return cast(Stored, _read(io.BytesIO(contents), "the stored fit", "piece"))


def _read(file: BinaryIO, path: FilePath, kind: str) -> Any:
    try:
        version, text, arrays = _contents(file, path)
    except zlib.error as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    try:
        document = json.loads(text)
        reader = _Reader(planes.restored(arrays, document["runs"]) if version >= 3 else arrays)
        for name, fields in document["pieces"]:
            reader.pieces.append(_restore(name, version, reader.fields(fields)))
        require(kind in document["model"], f"no {kind}")
        return reader.value(document["model"])
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} does not hold a valid model: {error!r}") from error
