"""The errors that the same rows would have had together, earlier in the history. `pyref/auto/series/past_errors.py` is
the specification."""

import numpy as np

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..totals.scores import HISTORY, SCATTER, Draws
from .clock import Clock
from .past import Past
from .pooled import CLOSED, LEAST_CYCLES, deviations_of, means_of

MOST_SHIFTS = 256
PRIOR_HORIZONS = 0.5  # of history, that the simple structure is worth
GAINS = np.array([0.02, 0.1, 0.25, 0.5, 1.0])
CLIPPED = 0.02  # of a row's errors, so that one mistyped value does not drown the rest
_MOST_SERIES = 200  # whose mean error stands in for one that is unknown
_ROUNDING = 1e-9  # of a series' values: a smaller error is none


def _without_season(values: Floats, steps: Array, season: int, as_ratio: bool) -> Floats:
    """Each series' indices are shrunk by the share of their variance that its noise would give them."""
    deviations = deviations_of(values, season, as_ratio)
    lead = steps[0] % season
    by_cycle = np.pad(deviations, [(0, 0), (lead, -(lead + len(steps)) % season)], constant_values=np.nan)
    by_cycle = by_cycle.reshape(len(values), -1, season)
    indices = means_of(by_cycle, 1)
    count, n_phases = ((~np.isnan(each)).sum(axis=1) for each in (deviations, indices))
    within = np.nansum((by_cycle - indices[:, None]) ** 2, axis=(1, 2)) / np.maximum(count - n_phases, 1)
    between = np.nansum(deviations**2, axis=1) - within * (count - n_phases)
    kept = np.maximum(1 - within * n_phases / np.where(between > 0, between, np.inf), 0) * (count > 1.5 * season)
    own = kept[:, None] * np.nan_to_num(indices)[:, steps % season]
    return np.asarray(values / np.where(1 + own > CLOSED, 1 + own, np.nan) if as_ratio else values - own)


def _without_line(values: Floats) -> Floats:
    places = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    places, values = (each - means_of(each, 1)[:, None] for each in (places, values))
    slopes = np.nansum(places * values, axis=1) / np.maximum(np.nansum(places**2, axis=1), 1)
    return np.asarray(values - slopes[:, None] * places)


def _levels(values: Floats) -> Floats:
    """Return each series' exponential smoothing, at the gain with the least absolute error. It starts as a mean."""
    is_known = ~np.isnan(values.T)
    known, counts = np.nan_to_num(values.T), is_known.cumsum(axis=0)
    levels = np.zeros((len(known), len(GAINS), len(values)))
    losses = np.zeros(levels.shape[1:])
    for step, own in enumerate(known):
        errors = (own - levels[step - 1]) * is_known[step]
        losses += np.abs(errors)
        levels[step] = levels[step - 1] + errors * np.maximum(GAINS[:, None], 1 / np.maximum(counts[step], 1))
    best = (losses <= losses.min(axis=0) * (1 + _ROUNDING)).argmax(axis=0)
    return np.where(counts > 0, levels[:, best, np.arange(len(values))], np.nan).T


class PastErrors:
    """For rows that lie up to `lead` steps after the table's last."""

    def __init__(self, past: Past, clock: Clock, lead: int) -> None:
        self.past, self.clock = past, clock
        last = past.steps.max()
        self.steps = np.arange(max(past.steps.min(), last - clock.window + 1), last + 1)
        lead = max(lead, 1)
        span = max(len(self.steps) - lead, 0)
        stride = span // MOST_SHIFTS + 1
        while any(np.gcd(stride, season) > 1 for season in clock.seasons):
            stride += 1
        self.shifts = lead + np.arange(0, span, stride)
        self.stride = stride
        self._common = dict[int, Floats]()

    @cached_property
    def _as_ratio(self) -> bool:
        return bool(self.past.values.min() >= 0)

    def _smoothed(self, series: Array) -> tuple[Floats, Floats, Floats]:
        """Return some ascending series without their seasons and their line; their levels; and their sizes."""
        values = self.past.at_steps(series, self.steps)
        sizes = np.nansum(np.abs(values), axis=1) / len(self.steps)
        for season in self.clock.seasons:
            if len(self.steps) >= LEAST_CYCLES * season:
                values = _without_season(values, self.steps, season, self._as_ratio)
        values = _without_line(values)
        return values, _levels(values), sizes

    def _errors(self, smoothed: tuple[Floats, ...], which: Array, series: Array, steps: Array) -> tuple[Floats, Floats]:
        """Return each row's errors at each shift, with a mean square of 1 and NaN where unknown; and their size."""
        values, levels, sizes = smoothed

        def read(table: Floats, at: Array) -> Floats:
            places = at[:, None] - self.shifts - self.steps[0]
            return np.where(places >= 0, table[which[:, None], np.maximum(places, 0)], np.nan)

        errors = read(values, steps) - read(levels, self.past.steps[self.past.ends[series] - 1])
        counts = (~np.isnan(errors)).sum(axis=1)
        ranks = np.maximum(counts - 1 - (CLIPPED * counts).astype(np.intp), 0)
        limits = np.sort(np.abs(errors), axis=1)[np.arange(len(errors)), ranks, None]
        errors = np.clip(errors, -limits, limits)
        size = np.sqrt(means_of(errors**2, 1))
        return errors / np.where(size > _ROUNDING * sizes[which], size, np.nan)[:, None], np.nan_to_num(size)

    @cached_property
    def _sample(self) -> tuple[Array, tuple[Floats, ...]]:
        series = np.arange(len(self.past.ends))[:: len(self.past.ends) // _MOST_SERIES + 1]
        return series, self._smoothed(series)

    def _mean_errors(self, step: int) -> Floats:
        if step not in self._common:
            series, smoothed = self._sample
            errors, _ = self._errors(smoothed, np.arange(len(series)), series, np.full(len(series), step))
            self._common[step] = np.nan_to_num(means_of(errors, 0))
        return self._common[step]

    def loadings(self, series: Array, steps: Array) -> tuple[Floats, Floats]:
        """Return each row's loading on each shift; and the size of its errors."""
        distinct, which = np.unique(series, return_inverse=True)
        errors, sizes = self._errors(self._smoothed(distinct), which, series, steps)
        for row in np.flatnonzero(np.isnan(errors).any(axis=1)):
            errors[row] = np.where(np.isnan(errors[row]), self._mean_errors(int(steps[row])), errors[row])
        squares = (errors**2).mean(axis=1, keepdims=True)
        counts = len(self.shifts) + PRIOR_HORIZONS * np.maximum(steps - self.steps[-1], 1) / self.stride
        return errors / np.sqrt(np.maximum(squares, 1) * counts[:, None]), sizes

    def scores(self, rows: Array, series: Array, steps: Array, simple: Floats, draws: Draws) -> Floats:
        """Return the rows' scores, given those of the `simple` structure."""
        if not len(self.shifts):
            return simple
        loadings, sizes = self.loadings(series, steps)
        share = (loadings**2).sum(axis=1, keepdims=True)
        found = loadings @ draws.of(HISTORY, self.shifts)
        scatter = np.sqrt(np.pi / 2) * self.past.usual_scatter(self.past.firsts[series], self.past.ends[series])
        if scatter.any():
            own = np.sin(np.arctan2(scatter, sizes))[:, None]
            found = np.sqrt(1 - own**2) * found + own * np.sqrt(share) * draws.of(SCATTER, rows)
        return np.asarray(found + np.sqrt(1 - share) * simple)
