"""The training table in the layout that C grows trees on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base.native import Array, Floats, check, lib, pointer, struct
from .._base.stored import Stored, frozen, narrowed, require
from .._base.workers import Shipped, Workers
from .schema import Encoded

_BLOCK_CELLS = 2**15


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
class Targets(Stored):
    """The targets of positive weight in ascending order. `rows` gives each one's place in the user's table,
    followed by the places of the rows that weigh nothing."""

    y: Floats
    w: Floats | None
    rows: Array
    weight: float = field(init=False)

    def __post_init__(self) -> None:
        y = frozen(self.y, np.float64)
        w = None if self.w is None else frozen(self.w, np.float64, y.shape)
        rows = frozen(self.rows, np.uint32)
        require(0 < len(y) <= len(rows) and rows.max() < len(rows), "targets do not match their rows")
        require(np.isfinite(y[[0, -1]]).all() and (y[1:] >= y[:-1]).all(), "targets are not finite and ascending")
        require(w is None or ((w > 0) & (w < np.inf)).all(), "weights are not positive")
        self._derive(y=y, w=w, rows=rows, weight=float(len(y) if w is None else w.sum()))

    @classmethod
    def of(cls, y: Floats, w: Floats | None) -> "Targets":
        rows = sort_order(y)
        if w is None:
            return cls(y[rows], None, rows)
        kept = rows[w[rows] > 0]
        return cls(y[kept], rescaled(w[kept]), np.concatenate([kept, rows[w[rows] == 0]]))

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"rows": narrowed(self.rows)}

    def struct(self) -> dict[str, Any]:
        return {"n": len(self.y), "y": pointer(self.y), "w": pointer(self.w)}


@dataclass(frozen=True, eq=False)
class Table(Shipped):
    """Features by rows, with the rows in the order of `Targets.rows`; `order` sorts each numeric feature."""

    x: Floats
    n_labels: Array
    complete: bool
    order: Array | None = None

    @classmethod
    def of(cls, encoded: Encoded, n_labels: Array, rows: Array) -> "Table":
        d = encoded.x.shape[1]
        x = np.empty((d, len(rows)))
        if encoded.x.flags.f_contiguous:
            for feature in range(d):
                np.take(encoded.x[:, feature], rows, out=x[feature], mode="clip")
        else:
            step = max(16, _BLOCK_CELLS // d)
            take = (
                (lambda part: encoded.x.take(part, axis=0)) if encoded.x.flags.c_contiguous else encoded.x.__getitem__
            )
            for start in range(0, len(rows), step):
                x[:, start : start + step] = take(rows[start : start + step]).T
        return cls(x, n_labels, encoded.complete)

    def presorted(self, workers: Workers) -> "Table":
        order = np.empty(self.x.shape, np.uint32)

        def sort(feature: int) -> None:
            column = self.x[feature]
            check(lib.sw_sort_column(pointer(column), len(column), pointer(order[feature], "uint32_t")), "sorting")

        list(workers.map(sort, np.flatnonzero(self.n_labels == 0).tolist(), brief=True))
        return replace(self, order=order)

    def encoded(self) -> Encoded:
        return Encoded(self.x.T, self.complete)

    def struct(self) -> Any:
        d, n = self.x.shape
        return struct(
            "sw_table",
            n_rows=n,
            n_features=d,
            x=pointer(self.x),
            n_labels=pointer(self.n_labels, "uint32_t"),
            order=pointer(self.order, "uint32_t"),
        )
