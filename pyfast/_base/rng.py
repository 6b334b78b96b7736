"""The seeded random numbers that C and the specification share."""

import numpy as np

from .native import Array, lib, pointer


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
