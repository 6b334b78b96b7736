"""SplitMix64, addressed by index. Any word can seed a stream of its own, so each tree and each node has one,
and no result depends on the order in which work is done."""

from collections.abc import Sequence

_MASK = 2**64 - 1


def word(seed: int, index: int) -> int:
    z = (seed + (index + 1) * 0x9E3779B97F4A7C15) & _MASK
    z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    z = ((z ^ z >> 27) * 0x94D049BB133111EB) & _MASK
    return z ^ z >> 31


def uniform(seed: int, index: int) -> float:
    """A float in [0, 1), from the word's top 53 bits."""
    return (word(seed, index) >> 11) / 2**53


def below(seed: int, index: int, n: int) -> int:
    """A whole number in [0, n)."""
    return int(uniform(seed, index) * n)


def draw_rows(seed: int, n: int, size: int, replace: bool = False) -> list[int]:
    """How often each of n rows is among `size` draws."""
    counts = [0] * n
    if replace:
        for draw in range(size):
            counts[below(seed, draw, n)] += 1
        return counts
    for row in range(n):  # take each row with probability (rows still wanted) / (rows still to come)
        counts[row] = int(below(seed, row, n - row) < size)
        size -= counts[row]
    return counts


def deal(seed: int, rows: Sequence[int], sizes: Sequence[int]) -> list[list[int]]:
    """Random parts of `rows` of these sizes, then the rest."""
    parts = []
    for index, size in enumerate(sizes):
        drawn = draw_rows(word(seed, index), len(rows), size)
        parts.append([row for row, count in zip(rows, drawn, strict=True) if count])
        rows = [row for row, count in zip(rows, drawn, strict=True) if not count]
    return [*parts, list(rows)]


def shuffled(seed: int, n: int) -> list[int]:
    """0..n−1 in random order: each place takes one of those that are left."""
    order = list(range(n))
    for place in range(n):
        other = place + below(seed, place, n - place)
        order[place], order[other] = order[other], order[place]
    return order
