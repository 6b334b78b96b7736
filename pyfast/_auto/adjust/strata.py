"""An adjustment that is learned for each third of the held-out rows, by horizon, by season or by size.
`pyref/auto/adjust/strata.py` is the specification."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from ..._base.native import Floats
from ..._base.stored import require
from ..._forecasts.batches import Interleaved
from ..._forecasts.distributions import Distributions, Index
from ..scoring.held_out import HeldOut
from .adjustment import Adjustment, Context

STRATA = "horizon", "season", "size"
"""The columns of a held-out record's `strata`."""

N_PARTS = 3


@dataclass(frozen=True, eq=False)
class Stratified(Adjustment):
    """The `edges` cut one of the STRATA into `parts`, each of which has its adjustment or None. A row at an edge lies
    below it."""

    by: str
    edges: Floats
    parts: tuple[Adjustment | None, ...]

    def __post_init__(self) -> None:
        require(self.by in STRATA and self.edges.shape == (len(self.parts) - 1,), "unknown strata")
        require(all(part is None or isinstance(part, Adjustment) for part in self.parts), "an unknown adjustment")

    @classmethod
    def learn(cls, held_out: HeldOut, by: str, learn: Callable[[HeldOut], Adjustment | None]) -> "Stratified | None":
        """Return None if no part needs the adjustment."""
        if not len(held_out):
            return None
        values = cast(Floats, held_out.strata)[:, STRATA.index(by)]
        edges = np.unique(np.quantile(values, np.arange(1, N_PARTS + 1) / N_PARTS, method="inverted_cdf"))[:-1]
        part_of = edges.searchsorted(values)
        parts = tuple(learn(held_out.take(np.flatnonzero(part_of == k))) for k in range(len(edges) + 1))
        return cls(by, edges, parts) if any(parts) else None

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        def of_part(part: Adjustment | None, some: Index) -> Distributions:
            return forecasts.take(some) if part is None else part.apply(forecasts.take(some), Context())

        part_of = self.edges.searchsorted(cast(Floats, context.strata)[:, STRATA.index(self.by)])
        return Interleaved.of(part_of, [partial(of_part, part) for part in self.parts])

    def notes(self) -> list[str]:
        ranges = [f"up to {edge:.3g}" for edge in self.edges] + [f"above {edge:.3g}" for edge in self.edges[-1:]]
        ranges[1:-1] = [f"from {low:.3g} to {high:.3g}" for low, high in zip(self.edges, self.edges[1:], strict=False)]
        what = {"horizon": "horizons", "season": "seasonal factors", "size": "series of levels"}[self.by]
        ends = [f", for {what} {each}." for each in ranges] or ["."]
        return [note[:-1] + end for part, end in zip(self.parts, ends, strict=True) if part for note in part.notes()]
