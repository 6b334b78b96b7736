"""The training table in the layout that C grows trees on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._base.cached import cached_property
from .._base.native import Array, Floats, check, lib, pointer, struct
from .._base.stored import Stored, frozen, narrowed, require
from .._base.workers import Shipped, Workers
from .._encoding.schema import Encoded

_BLOCK_CELLS = 2**15  # that are transposed at once, within the cache
_BLOCK_ROWS = 2**10  # whose cache lines last until their other columns are read
_LARGE_CELLS = 2**22  # 32 MB: a smaller table is not worth sparing its copy
# Columns that share a cache line are fetched together, while the copies stay within one part in four of the table.
_CELLS_PER_LINE = 8
_COPIED_PARTS = 4


def sort_order(values: Floats) -> Array:
    """The stable ascending order of a vector."""
    order = np.empty(len(values), np.uint32)
    check(lib.sw_sort_column(pointer(values), len(values), pointer(order, "uint32_t")), "sorting")
    return order & np.uint32(lib.SW_ROW_MASK)


def rescaled(w: Floats | None) -> Floats | None:
    """Positive weights that average at least 1, or None where all are 1."""
    if w is None:
        return None
    if w.sum() < len(w):
        w = w / w.max()
        w = np.maximum(w / w.mean(), np.finfo(np.float64).tiny)
    return None if (w == 1).all() else w


@dataclass(frozen=True, eq=False)
class Values(Stored):
    """Ascending values, and their positive weights unless those are all 1."""

    y: Floats
    w: Floats | None
    weight: float = field(init=False)

    def __post_init__(self) -> None:
        y = frozen(self.y, np.float64)
        w = None if self.w is None else frozen(self.w, np.float64, y.shape)
        require(len(y), "no targets")
        require(np.isfinite(y[[0, -1]]).all() and (y[1:] >= y[:-1]).all(), "targets are not finite and ascending")
        require(w is None or ((w > 0) & (w < np.inf)).all(), "weights are not positive")
        self._derive(y=y, w=w, weight=float(len(y) if w is None else w.sum()))

    @cached_property
    def last_tie(self) -> Array | None:
        """For each rank, the last one with the same y; None if no two tie."""
        if (self.y[1:] > self.y[:-1]).all():
            return None
        return (self.y.searchsorted(self.y, "right") - 1).astype(np.uint32)

    def struct(self) -> dict[str, Any]:
        return {"n": len(self.y), "y": pointer(self.y), "w": pointer(self.w)}


@dataclass(frozen=True, eq=False)
class Targets(Values):
    """The targets of positive weight in ascending order. `rows` gives each one's place in the user's table,
    followed by the places of the rows that weigh nothing."""

    rows: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = frozen(self.rows, np.uint32)
        require(len(self.y) <= len(rows) and rows.max() < len(rows), "targets do not match their rows")
        self._derive(rows=rows)

    @classmethod
    def of(cls, y: Floats, w: Floats | None) -> "Targets":
        rows = sort_order(y)
        if w is None:
            return cls(y[rows], None, rows)
        kept = rows[w[rows] > 0]
        return cls(y[kept], rescaled(w[kept]), np.concatenate([kept, rows[w[rows] == 0]]))

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"rows": narrowed(self.rows)}

    def _without_rows(self) -> Self:
        raise ValueError(
            "this model forecasts from its training rows themselves, as those of release 0.3.0 and earlier do, so it "
            "cannot leave them behind. Fit it again, or set keep_rows=True"
        )


def _by_feature(cells: Floats, rows: Array) -> Floats:
    """The transpose of cells[rows], with no second copy."""
    d = cells.shape[1]
    x = np.empty((d, len(rows)))
    if cells.flags.f_contiguous:
        for feature in range(d):
            np.take(cells[:, feature], rows, out=x[feature], mode="clip")
        return x
    step = max(16, _BLOCK_CELLS // d)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        x[:, start : start + step] = (cells.take(part, axis=0) if cells.flags.c_contiguous else cells[part]).T
    return x


def _some_features(cells: Floats, rows: Array, features: slice) -> Floats:
    """The transpose of cells[rows, features], for cells in C order. Taking single cells lets the processor wait for
    many rows at once, where indexing would copy each row's part in turn."""
    d = cells.shape[1]
    flat = cells.reshape(-1)
    chosen = range(d)[features]
    x = np.empty((len(chosen), len(rows)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        first_cells = rows[block].astype(np.intp) * d
        for column, feature in zip(x, chosen, strict=True):
            flat[feature:].take(first_cells, out=column[block], mode="clip")
    return x


@dataclass(frozen=True, eq=False)
class Table(Shipped):
    """Features by rows, with the rows in the order of `Targets.rows`; `order` sorts each numeric feature."""

    x: Floats
    n_categories: Array
    complete: bool
    order: Array | None = None

    @classmethod
    def of(cls, encoded: Encoded, n_categories: Array, rows: Array) -> "Table":
        return cls(_by_feature(encoded.x, rows), n_categories, encoded.complete)

    @property
    def shape(self) -> tuple[int, int]:
        """Features and rows."""
        return len(self.n_categories), self.x.shape[1]

    def columns(self, features: slice) -> Floats:
        return self.x[features]

    def _groups(self, threads: int) -> list[slice]:
        d = self.shape[0]
        size = max(1, min(_CELLS_PER_LINE, d // (_COPIED_PARTS * threads)))
        return [slice(first, first + size) for first in range(0, d, size)]

    def each_column(self) -> Iterator[Floats]:
        for features in self._groups(1):
            yield from self.columns(features)

    def presorted(self, workers: Workers) -> Self:
        order = np.empty(self.shape, np.uint32)

        def sort(features: slice) -> None:
            for feature, column in enumerate(self.columns(features), features.start):
                if not self.n_categories[feature]:
                    out = pointer(order[feature], "uint32_t")
                    check(lib.sw_sort_column(pointer(column), len(column), out), "sorting")

        list(workers.map(sort, self._groups(workers.threads), brief=True))
        return replace(self, order=order)

    def encoded(self) -> Encoded:
        return Encoded(self.x.T, self.complete)

    def locate(self, rows: Array) -> tuple[Encoded, Array]:
        """Where some of the table's rows can be read."""
        return self.encoded(), rows.astype(np.uint32)

    def copied(self) -> "Table":
        """With columns of its own."""
        return self

    def struct(self) -> Any:
        d, n = self.shape
        n_categories = self.n_categories if self.n_categories.any() else None
        order = pointer(self.order, "uint32_t")
        return struct(
            "sw_table",
            n_rows=n,
            n_features=d,
            x=self._columns(),
            n_labels=pointer(n_categories, "uint32_t"),
            order=order,
        )

    def _columns(self) -> Any:
        return pointer(self.x)


@dataclass(frozen=True, eq=False)
class TableView(Table):
    """A large table of numbers that stays where it is: here `x` is the user's rows by features, and `rows` their order.
    Once its features are sorted, growth works on their ranks, and reads only the two cells beside each threshold."""

    rows: Array = field(kw_only=True)

    @classmethod
    def if_large(cls, encoded: Encoded, n_categories: Array, rows: Array) -> Table:
        flags = encoded.x.flags
        if encoded.x.size < _LARGE_CELLS or n_categories.any() or not (flags.forc and flags.aligned):
            return Table.of(encoded, n_categories, rows)
        return cls(encoded.x, n_categories, encoded.complete, rows=rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.n_categories), len(self.rows)

    def columns(self, features: slice) -> Floats:
        if self.x.flags.f_contiguous:
            return _by_feature(self.x[:, features], self.rows)
        return _some_features(self.x, self.rows, features)

    def encoded(self) -> Encoded:
        return self.copied().encoded()

    def locate(self, rows: Array) -> tuple[Encoded, Array]:
        return Encoded(self.x, self.complete), self.rows[rows]

    def copied(self) -> Table:
        return Table.of(Encoded(self.x, self.complete), self.n_categories, self.rows)

    def _columns(self) -> Any:
        return pointer(None)
