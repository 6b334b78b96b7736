"""The seeded random numbers that C and the specification share."""

import numpy as np
from scipy.special import ndtri

from .native import Array, Floats, lib, pointer


def word(seed: int, index: int) -> int:
    """Word `index` of the stream that starts at `seed`; it can seed another stream."""
    return int(lib.sw_random(seed, index))


def uniform(seed: int, index: int) -> float:
    """A number in [0, 1), from that word's top 53 bits."""
    return (word(seed, index) >> 11) / 2**53


def draw_rows(seed: int, n: int, size: int, replace: bool = False) -> Array:
    """How often each of n rows is among `size` draws."""
    counts = np.empty(n, np.uint8)
    lib.sw_draw_rows(seed, n, size, replace, pointer(counts, "uint8_t"))
    return counts


def deal(seed: int, rows: Array, sizes: list[int]) -> list[Array]:
    """Random parts of `rows` of these sizes, then the rest. Each keeps its order."""
    parts = []
    for index, size in enumerate(sizes):
        drawn = draw_rows(word(seed, index), len(rows), size).view(bool)
        parts.append(rows[drawn])
        rows = rows[~drawn]
    return [*parts, rows]


def words(seeds: Array, indexes: Array) -> Array:
    """`word`, for arrays of unsigned 64-bit numbers."""
    z = seeds + (indexes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ z >> np.uint64(31))


def normals(seed: int, keys: Array, size: int) -> Floats:
    """Standard normal draws: a row for each key, which is the same wherever that key comes."""
    distinct, which = np.unique(keys, return_inverse=True)
    streams = words(np.array([seed], np.uint64), distinct.astype(np.uint64))
    drawn = words(streams[:, None], np.arange(size, dtype=np.uint64))
    return np.asarray(ndtri(((drawn >> np.uint64(12)) + 0.5) / 2**52)[which])
