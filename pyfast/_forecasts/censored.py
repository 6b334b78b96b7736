"""Scoring forecasts against subjects that have not all ended. `pyref/metrics.py` is the specification."""

from typing import Literal, NamedTuple

import numpy as np

from .._base.native import Array, Floats, check, lib, pointer
from .._data.life_table import LifeTable
from .._input.durations import Durations

_CANCELLING = 1e-15  # of each weight that is added and taken off again


class Censoring(NamedTuple):
    """The times since their entries at which subjects were censored; and the chance of being watched beyond none, and
    then each, of them."""

    times: Floats
    chances: Floats

    @classmethod
    def of(cls, subjects: Durations, w: Floats | None) -> "Censoring":
        # A subject that ends at a time can no longer be censored then, so it leaves just before.
        left = np.where(subjects.has_ended, np.nextafter(subjects.since_entry, -np.inf), subjects.since_entry)
        table = LifeTable.of(left, ~subjects.has_ended, w)
        return cls(table.times, table.kaplan_meier())


class Watching(NamedTuple):
    """The censoring in each stratum of the entries, which ends at one of the `edges`."""

    edges: Floats
    strata: tuple[Censoring, ...]

    @classmethod
    def of(cls, subjects: Durations, w: Floats | None) -> "Watching":
        late = np.sort(subjects.entries[subjects.entries > 0])
        count = round(len(late) ** (1 / 3))
        edges = np.union1d(-np.inf, late[np.arange(1, count + 1) * len(late) // max(count, 1) - 1])
        members = (edges.searchsorted(subjects.entries) == k for k in range(len(edges)))
        return cls(edges, tuple(Censoring.of(subjects.take(own), None if w is None else w[own]) for own in members))

    def _chances(self, subjects: Durations, times: Floats, side: Literal["left", "right"]) -> Floats:
        """Return each subject's chance of being watched until its row of times; on the right side, beyond them."""
        since, stratum_of = times - np.maximum(subjects.entries, 0)[:, None], self.edges.searchsorted(subjects.entries)
        found = np.ones(since.shape)
        for k, own in enumerate(self.strata):
            found[stratum_of == k] = own.chances[own.times.searchsorted(since[stratum_of == k], side)]
        return found

    def are_scored(self, subjects: Durations, times: Floats, least: float = 0) -> Array:
        """Whether each subject had entered by each time, and had more than this chance of still being watched."""
        return np.asarray((times > subjects.entries[:, None]) & (self._chances(subjects, times, "right") > least))

    def brier_scores(self, subjects: Durations, curves: Floats, times: Floats, least: float = 0) -> Floats:
        """Of each subject at each time, over the chance that it was watched long enough; 0 if it was not, or is not
        scored. The curves are given each subject's entry."""
        is_running = subjects.times[:, None] > times
        until_the_end = self._chances(subjects, subjects.times[:, None], "left")
        chances = np.where(is_running, self._chances(subjects, times, "right"), until_the_end)
        is_known = self.are_scored(subjects, times, least) & (is_running | subjects.has_ended[:, None])
        return np.divide((is_running - curves) ** 2, chances, out=np.zeros(curves.shape), where=is_known)


def ordered_pairs(subjects: Durations, predicted: Floats, w: Floats | None) -> Floats:
    """The weight of the pairs whose shorter subject was forecast to be shorter, as long, and longer."""
    table = LifeTable.of(subjects.times, subjects.has_ended, None, subjects.entries)
    # The pairs from before a subject's entry are taken off by a copy of it with the opposite weight, censored then.
    late = np.flatnonzero(table.n_missed)
    places = np.append(table.event_codes, 2 * table.n_missed[late])
    w = table.w if w is None else w / w.max()
    order = np.argsort(places)
    distinct, ranks = np.unique(np.append(predicted, predicted[late])[order], return_inverse=True)
    out = np.empty(3)
    given = pointer(places[order].astype(np.uint32), "uint32_t"), pointer(ranks.astype(np.uint32), "uint32_t")
    weights = np.append(w, -w[late])[order]
    check(lib.sw_count_pairs(*given, pointer(weights), len(order), len(distinct), pointer(out)), "pairs")
    return np.where(out > _CANCELLING * len(late) * w[table.has_ended].sum(), out, 0)
