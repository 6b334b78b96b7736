"""Which rows may judge which. A row of a new person is only like a held-out row if all of that row's person was held
out, so subsamples and folds take whole units. Without units, each row is its own."""

from collections.abc import Hashable, Sequence

from . import rng

Units = Sequence[Hashable] | None
"""The unit of each row of the table."""


def by_unit(rows: Sequence[int], units: Units) -> list[list[int]]:
    """The rows of each unit, with the units in order of their first row."""
    members: dict[Hashable, list[int]] = {}
    for row in rows:
        members.setdefault(row if units is None else units[row], []).append(row)
    return list(members.values())


def unit_count(size: int, n_rows: int, n_units: int) -> int:
    """As large a share of the units as `size` is of the rows. Anything short of all the rows leaves a unit out."""
    return n_units if size == n_rows else min(max(1, size * n_units // n_rows), n_units - 1)


def draw(seed: int, rows: Sequence[int], units: Units, size: int, replace: bool = False) -> dict[int, int]:
    """How often each row is drawn."""
    groups = by_unit(rows, units)
    counts = rng.draw_rows(seed, len(groups), unit_count(size, len(rows), len(groups)), replace)
    return {row: count for group, count in zip(groups, counts, strict=True) for row in group}


def split(seed: int, rows: Sequence[int], units: Units, size: int) -> tuple[list[int], list[int]]:
    """The rows that are kept, and about `size` that are held out."""
    held = draw(rng.word(seed, 0), rows, units, size)
    return [row for row in rows if not held[row]], [row for row in rows if held[row]]


def folds(seed: int, rows: Sequence[int], units: Units, count: int) -> list[list[int]]:
    """The held-out rows of each fold. Folds have equal numbers of units, to within one."""
    groups = by_unit(rows, units)
    parts = rng.deal(seed, range(len(groups)), [(len(groups) + k) // count for k in range(count - 1)])
    return [sorted((row for unit in part for row in groups[unit]), key=rows.index) for part in parts]


def deal_shards(orders: Sequence[Sequence[int]], n_shards: int) -> list[list[int]]:
    """A table too large for one machine: each partition's rows, in a random order, go round the shards from where the
    partition before left off. Shards are then equal in size, and alike however the table was sorted. Tree t grows on
    shard t mod n_shards, and all the trees are mixed equally."""
    rows = [row for order in orders for row in order]
    return [rows[shard::n_shards] for shard in range(n_shards)]
