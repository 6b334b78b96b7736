"""Scoring forecasts against lives that have not all ended. `pyref/metrics.py` is the specification."""

from typing import NamedTuple

import numpy as np

from .._base.native import Floats, check, lib, pointer
from .._data.life_table import LifeTable
from .._data.lives import Lives


class Watching(NamedTuple):
    """The times at which lives were censored; and the chance of being watched beyond none, and then each, of them."""

    times: Floats
    chances: Floats

    @classmethod
    def of(cls, lives: Lives, w: Floats | None) -> "Watching":
        # A life that ends at a time can no longer be censored then, so it leaves just before.
        left = np.where(lives.has_ended, np.nextafter(lives.times, -np.inf), lives.times)
        table = LifeTable.of(left, ~lives.has_ended, w)
        return cls(table.times, table.kaplan_meier())

    def beyond(self, times: Floats) -> Floats:
        return self.chances[self.times.searchsorted(times, "right")]

    def until(self, times: Floats) -> Floats:
        return self.chances[self.times.searchsorted(times)]

    def brier_scores(self, lives: Lives, curves: Floats, times: Floats) -> Floats:
        """Of each life at each time, over the chance that it was watched long enough; 0 if it was not."""
        is_running = lives.times[:, None] > times
        ended = np.divide(1, self.until(lives.times), out=np.zeros(len(curves)), where=lives.has_ended)
        return np.where(is_running, (1 - curves) ** 2 / self.beyond(times), curves**2 * ended[:, None])


def ordered_pairs(lives: Lives, predicted: Floats, w: Floats | None) -> Floats:
    """The weight of the pairs whose shorter life was forecast to be shorter, as long, and longer."""
    places = LifeTable.of(lives.times, lives.has_ended, None).places
    order = np.argsort(places)
    distinct, ranks = np.unique(predicted[order], return_inverse=True)
    out = np.empty(3)
    given = pointer(places[order].astype(np.uint32), "uint32_t"), pointer(ranks.astype(np.uint32), "uint32_t")
    weights = None if w is None else w[order] / w.max()
    check(lib.sw_count_pairs(*given, pointer(weights), len(order), len(distinct), pointer(out)), "pairs")
    return out
