"""A table of counts has one row for each kind of case, and says by a weight how many there were.

Held out whole, such a row takes every case of its kind with it. A group's survivors are then judged by its failures
alone, and the reverse, so that the group seems to tell nothing. The rows must be spelled out first.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from fractions import Fraction
from math import ceil

from .ranks import add
from .table import Cell, is_missing

MOST_COPIES = 20_000  # further rows; beyond that, a copy weighs more than 1


def is_counted(X: Sequence[Sequence[Cell]], outcomes: Sequence[Hashable], w: Sequence[Fraction]) -> bool:
    """The weights are whole, and no two rows are the same. Yet most of the weight is in rows that share their features
    with one row, and their outcome with another."""
    keys = (tuple(None if is_missing(cell) else cell for cell in row) for row in X)
    rows = [row for row in zip(keys, outcomes, w, strict=True) if row[2]]
    features = Counter(key for key, _, _ in rows)
    values = Counter(outcome for _, outcome, _ in rows)
    shared = add(weight for key, outcome, weight in rows if features[key] > 1 and values[outcome] > 1)
    are_distinct = len({(key, outcome) for key, outcome, _ in rows}) == len(rows)
    return all(weight.denominator == 1 for weight in w) and are_distinct and 2 * shared > add(w)


def spelled_out(
    X: Sequence[Sequence[Cell]], outcomes: Sequence[Hashable], w: Sequence[Fraction]
) -> tuple[list[int], list[Fraction]]:
    """Every row and then its further copies, with their weights. Any other table stays as it is."""
    rows = list(range(len(w)))
    if not is_counted(X, outcomes, w):
        return rows, list(w)
    size = max(Fraction(1), add(w) / MOST_COPIES)
    counts = [max(ceil(weight / size), 1) for weight in w]
    rows += [row for row, count in enumerate(counts) for _ in range(count - 1)]
    return rows, [w[row] / counts[row] for row in rows]
