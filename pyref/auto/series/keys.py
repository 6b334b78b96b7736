"""The key: the columns that tell a table's series apart. Within one series, times do not repeat."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, pairwise
from math import inf
from statistics import fmean, median

from ...forest import within_fences
from ...table import Cell, Table, category_key, is_missing
from ..problem.features import as_number
from ..problem.problem import Row


def key_of(row: Row, columns: Sequence[int]) -> tuple[Hashable, ...]:
    """Keys sort by their cells, with a missing one last."""
    return tuple((True,) if is_missing(row[column]) else (False, category_key(row[column])) for column in columns)


def possible_keys(table: Table, time: int, declared: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Up to three columns, with the declared unit among them. The others are of the eight with the most categories, and
    of the first eight whole numbers or dates. Keys of categories alone come first, then the fewest columns, and then
    those with the fewest values."""
    cells = {k: {row[k] for row in table.X} for k in range(len(table.X[0])) if k not in (time, *declared)}
    n_categories = {k: len(cells[k] - {None}) for k in cells if k in table.categorical}
    categories = sorted((k for k in n_categories if n_categories[k] > 1), key=n_categories.__getitem__)[-8:]
    numbers = [
        k for k in cells if k not in n_categories and all(not is_missing(c) and as_number(c) % 1 == 0 for c in cells[k])
    ]
    numbers = sorted(numbers[:8], key=lambda k: len(cells[k]))
    keys = [key for size in range(4 - len(declared)) for key in combinations(categories + numbers, size)]
    return [declared + key for key in sorted(keys, key=lambda key: not set(key) <= set(categories))]


def keeps_time(table: Table, time: int, columns: Sequence[int]) -> bool:
    """A series has two rows on average, and half the gaps are within a quarter of the usual one. If the mean gap is ten
    times that, the rows only come in bursts."""
    rows = sorted((key_of(row, columns), as_number(row[time])) for row in table.X)
    gaps = [after - before for (key, before), (other, after) in pairwise(rows) if key == other]
    if 2 * len(gaps) < len(rows) or not (usual := median(gaps)):
        return False
    return fmean(abs(gap / usual - 1) < 0.25 for gap in gaps) >= 0.5 and fmean(gaps) <= 10 * usual


def cells_of(table: Table, time: int, columns: Sequence[int]) -> list[tuple[Hashable, Cell]]:
    """Return each row's series and time."""
    return [(key_of(row, columns), row[time]) for row in table.X]


def share_filled(table: Table, time: int, columns: Sequence[int]) -> float:
    """Return the share of the table's times within each series' span at which it has a row."""
    moments = sorted({row[time] for row in table.X})
    places = defaultdict[Hashable, set[int]](set)
    for key, moment in cells_of(table, time, columns):
        places[key].add(moments.index(moment))
    return sum(map(len, places.values())) / sum(max(own) - min(own) + 1 for own in places.values())


def is_panel(table: Table, time: int, columns: Sequence[int], least_filled: float) -> bool:
    """A series has two rows on average, and nine rows in ten have their series and time to themselves. Scattered rows
    are alone only by chance, so the series must also be filled."""
    cells = set(cells_of(table, time, columns))
    is_alone = 2 * len({key for key, _ in cells}) <= len(table.X) and len(cells) >= 0.9 * len(table.X)
    return is_alone and share_filled(table, time, columns) >= least_filled


def unmerged(table: Table, time: int, found: tuple[int, ...], keys: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """A city nearly names the stores if only a few share one. So if three rows or more are not alone, take the first
    key that parts nine in ten of them, and whose series are about as well filled. One that parts them by chance leaves
    holes."""
    cells = cells_of(table, time, found)
    counts = Counter(cells)
    if (n_merged := len(cells) - len(counts)) < 3:
        return found
    shared = [row for row, cell in enumerate(cells) if counts[cell] > 1]
    least_filled = 0.9 * share_filled(table, time, found)
    for key in keys:
        n_left = len(shared) - len(set(cells_of(table.take(shared), time, key)))
        if n_left <= (1 - 0.9) * n_merged and is_panel(table, time, key, least_filled):
            return key
    return found


def variance_within(table: Table, time: int, columns: Sequence[int]) -> float:
    """Return the targets' variance within one series and time, or infinity if nine rows in ten are alone there."""
    by_cell = defaultdict[Hashable, list[float]](list)
    for cell, y in zip(cells_of(table, time, columns), within_fences([*map(float, table.y)]), strict=True):
        by_cell[cell].append(y)
    freedom = len(table.X) - len(by_cell)
    squares = sum((y - fmean(own)) ** 2 for own in by_cell.values() for y in own)
    return squares / freedom if freedom >= (1 - 0.9) * len(table.X) else inf


def by_variance(table: Table, time: int, found: tuple[int, ...], categories: Sequence[int]) -> tuple[int, ...]:
    """Where rows share times under every key, as single sales do, add categories one at a time, while one halves the
    variance within a series and time and leaves the series filled."""
    while len(found) < 3:
        tried = [(*found, k) for k in categories if k not in found and share_filled(table, time, (*found, k)) >= 0.25]
        best = min(tried, key=lambda key: variance_within(table, time, key), default=found)
        if not variance_within(table, time, best) < variance_within(table, time, found) / 2:
            break
        found = best
    return found


def series_columns(table: Table, time: int, unit: int | None = None, is_log: bool = False) -> tuple[int, ...]:
    """The first key that makes a panel, in which a series fills a quarter of its span; a log without its zeros need
    not. If each series logs at its own moment, no time repeats at all; then the first key whose series keep time."""
    keys = possible_keys(table, time, () if unit is None else (unit,))
    if len(set(cells_of(table, time, keys[0]))) >= 0.9 * len(table.X):
        suitable = (key for key in keys if unit is None and keeps_time(table, time, key))
        return unmerged(table, time, next(suitable, keys[0]), keys)
    for key in keys:
        if is_panel(table, time, key, 0 if is_log else 0.25):
            return unmerged(table, time, key, keys)
    categories = [key[-1] for key in keys if len(key) == len(keys[0]) + 1 and key[-1] in table.categorical]
    return by_variance(table, time, keys[0], categories)
