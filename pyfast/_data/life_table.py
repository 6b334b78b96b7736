"""Subjects among their event times. `pyref/life_table.py` is the specification."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.cached import cached_property
from .._base.native import Array, Floats

_SLACK = 1e-9  # so that a share which lies on a boundary has one side, however it was rounded
# The end of a curve is not believed where one subject stands for more than so many, and for more than this share of
# all.
_MOST_SUBJECTS = 10
_MOST_SHARE = 0.05
_MOST_ADDED = 0.05  # to the risk sets, by making entries earlier
_CANCELLING = 1e-15


def with_full_risk_sets(entries: Floats, times: Floats, w: Floats) -> Floats:
    """Return the entries, with some made earlier so that enough subjects are at risk while any are yet to enter."""
    if entries.max() == -np.inf:
        return entries
    rows = np.flatnonzero(w)
    rows = rows[np.argsort(entries[rows], kind="stable")]
    exits = np.sort(times[rows])
    missed = exits.searchsorted(entries[rows], "right")
    allowed = _MOST_ADDED * (exits.searchsorted(times[rows], "right") - missed).sum()
    for least in range(_MOST_SUBJECTS, 0, -1):
        moved = np.minimum(entries[rows], np.append(np.full(least, -np.inf), exits)[: len(rows)])
        if (missed - exits.searchsorted(moved, "right")).sum() <= allowed:
            entries = entries.copy()
            entries[rows] = moved
            break
    return entries


@dataclass(frozen=True, eq=False)
class LifeTable:
    """A subject's event-time code is 2k + 1 if it ended at times[k], and 2k if it was censored after k of the times. So
    it is at risk at the times k with 2k < event-time code, and passes those with 2k + 1 < event-time code; except for
    the first `n_missed`, which came before its entry."""

    times: Floats
    event_codes: Array
    w: Floats
    n_missed: Array

    @classmethod
    def of(cls, watched: Floats, has_ended: Array, w: Floats | None, entries: Floats | None = None) -> "LifeTable":
        """An event that weighs nothing makes no time, and counts as censored. So does one that was never at risk."""
        w = np.ones(len(watched)) if w is None else w
        entries = np.full(len(watched), -np.inf) if entries is None else np.minimum(entries, watched)
        has_ended = has_ended & (w > 0) & (entries < watched)
        times = np.unique(watched[has_ended])
        return cls(times, 2 * times.searchsorted(watched, "right") - has_ended, w, times.searchsorted(entries, "right"))

    def take(self, rows: Array) -> "LifeTable":
        return LifeTable(self.times, self.event_codes[rows], self.w[rows], self.n_missed[rows])

    @property
    def was_at_risk(self) -> Array:
        return np.asarray(self.event_codes > 2 * self.n_missed)

    @property
    def has_ended(self) -> Array:
        return np.asarray(self.event_codes % 2 == 1)

    @property
    def n_passed(self) -> Array:
        return self.event_codes // 2

    def sums(self, values: Floats) -> tuple[Floats, Floats]:
        """Of one value for each subject: the sums over those that end at each time, and over those that pass it.
        If none pass while some are yet to enter, so many stand in that the hazard is Nelson and Aalen's."""
        by_code = np.bincount(self.event_codes, values, 2 * len(self.times) + 1).astype(np.float64)
        from_code = by_code[::-1].cumsum()[::-1]
        if not self.n_missed.any():
            return by_code[1::2], from_code[2::2]

        def beyond(counts: Array, weights: Array) -> Floats:
            return np.asarray(np.bincount(counts, weights, len(self.times) + 1)[:0:-1].cumsum()[::-1], np.float64)

        # A difference of sums cancels, so the subjects are counted too.
        is_any = beyond(self.n_passed, values > 0) > beyond(self.n_missed, values > 0)
        passing = np.maximum(from_code[2::2] - beyond(self.n_missed, values), _CANCELLING * from_code[2::2])
        is_open = beyond(self.n_missed, values > 0) > 0
        return by_code[1::2], np.where(is_any, passing, is_open * by_code[1::2] / (math.e - 1))

    @cached_property
    def ending(self) -> Floats:
        return self.sums(self.w)[0]

    @cached_property
    def at_risk(self) -> Floats:
        return self.ending + self.sums(self.w)[1]

    @property
    def hazards(self) -> Floats:
        return np.divide(self.ending, self.at_risk, out=np.zeros(len(self.times)), where=self.at_risk > 0)

    def kaplan_meier(self) -> Floats:
        """The chance of outlasting none of the times, and then each of them."""
        return np.append(1, np.cumprod(1 - self.hazards))

    def log_rank_scores(self) -> Floats:
        nelson_aalen = np.append(0, self.hazards.cumsum())
        return np.asarray(self.has_ended - nelson_aalen[self.n_passed + self.has_ended] + nelson_aalen[self.n_missed])

    def first_thin_time(self) -> float:
        """The earliest event, but the first, from which too few subjects are left. Infinite if there is none."""
        most = max(_MOST_SUBJECTS / self.w.sum(), _MOST_SHARE) + _SLACK
        is_thin = np.logical_and.accumulate((self.kaplan_meier()[:-1] / self.at_risk > most)[::-1])[::-1]
        return float(self.times[1:][is_thin[1:]].min(initial=np.inf))

    def coarser(self, most: int) -> tuple["LifeTable", Array]:
        """With at most so many times; and the new event-time code of each old one."""
        old = np.arange(2 * len(self.times) + 1)
        if len(self.times) <= most:
            return self, old
        ended, hazard = self.ending.cumsum(), self.hazards.cumsum()
        # By the share before it, so that a time at which many end closes its period, and stays where it is.
        shares = np.append(0, ended[:-1] / ended[-1] + hazard[:-1] / hazard[-1]) / 2
        numbers = np.minimum(np.floor(most * shares * (1 + _SLACK)), most - 1)
        ends = np.flatnonzero(np.diff(numbers, append=np.inf))
        before = np.append(0, ended[ends[:-1]])
        middles = ended.searchsorted((before + ended[ends]) / 2 * (1 - _SLACK))
        middles = np.maximum(middles, np.append(0, ends[:-1] + 1))
        new = np.where(old % 2, 2 * ends.searchsorted(old // 2) + 1, 2 * middles.searchsorted(old // 2))
        codes = new[self.event_codes]
        return LifeTable(self.times[ends], codes, self.w, np.minimum(new[2 * self.n_missed], codes) // 2), new
