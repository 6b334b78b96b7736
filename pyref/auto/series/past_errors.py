"""How later rows err together, learned from the errors that the same rows had together earlier in the history.

Move every row that is asked for, and its series' origin, back by the same j steps. Row r then has a known outcome, and
can be forecast from its origin; call its error eᵣⱼ, scaled to a mean square of 1 over the J shifts. With independent
standard normal gⱼ, its score is

    zᵣ = Σⱼ aᵣⱼ·gⱼ + √(1 − Σⱼ aᵣⱼ²)·sᵣ,    aᵣⱼ = eᵣⱼ/√(J + k).

So any two rows have nearly the correlation that their errors had: a region's shock adds up, and demand that moves
between two series cancels. No matrix of rows by rows is formed. sᵣ is the score of the simple structure in
`totals/copula.py`, in which nothing cancels. It has the share k/(J + k), where k is half the row's horizon, in shifts.

Only the errors' correlations are used, so their forecast can be a cheap one: exponential smoothing, once the series'
seasons and its least-squares line are taken out. Those two have seen the whole window. An error that is unknown, as
before a young series began, is the other series' mean.
"""

from functools import cache
from itertools import count
from math import floor, gcd, hypot, pi, sqrt
from statistics import fmean

from ...algebra import Vector, dot
from ..totals.copula import HISTORY, SCATTER, mixed, normal
from .cleaning import Window
from .clock import Clock
from .panel import Past
from .pooled import deviations_by_phase
from .seasons import CLOSED

GAINS = 0.02, 0.1, 0.25, 0.5, 1.0
ROUNDING = 1e-9


def without_season(values: Window, steps: range, season: int, as_ratio: bool) -> Window:
    """The indices are shrunk by the share of their variance that noise would give them. A closed step is dropped."""
    by_phase = deviations_by_phase(values, steps, season, as_ratio)
    n = sum(map(len, by_phase.values()))
    within = sum((each - fmean(own)) ** 2 for own in by_phase.values() for each in own) / max(n - len(by_phase), 1)
    between = sum(len(own) * fmean(own) ** 2 for own in by_phase.values())
    kept = max(1 - within * len(by_phase) / between, 0) if between and n > 1.5 * season else 0
    index = {step: kept * fmean(by_phase.get(step % season, [0])) for step in values}
    if as_ratio:
        return {step: y / (1 + index[step]) for step, y in values.items() if 1 + index[step] > CLOSED}
    return {step: y - index[step] for step, y in values.items()}


def without_line(values: Window) -> Window:
    middle, mean = fmean(values or [0]), fmean(values.values() or [0])
    slope = sum((step - middle) * y for step, y in values.items()) / max(sum((t - middle) ** 2 for t in values), 1)
    return {step: y - mean - slope * (step - middle) for step, y in values.items()}


def levels_of(values: Window, steps: range) -> Window:
    """Return the exponential smoothing after each step, at the least gain that has the least absolute error. It starts
    as a running mean."""
    tried = []
    for gain in GAINS:
        level, loss, n_seen, levels = 0.0, 0.0, 0, {}
        for step in (step for step in steps if values and step >= min(values)):
            if step in values:
                n_seen, error = n_seen + 1, values[step] - level
                level, loss = level + max(gain, 1 / n_seen) * error, loss + abs(error)
            levels[step] = level
        tried.append((loss, levels))
    return next(levels for loss, levels in tried if loss <= min(each[0] for each in tried) * (1 + ROUNDING))


class PastErrors:
    """For rows that lie up to `lead` steps after the table's last. There are about 256 shifts at most, with a stride
    that meets every phase of the seasons."""

    def __init__(self, past: Past, clock: Clock, lead: int) -> None:
        self.past, self.clock = past, clock
        first, last = (end(each.step for each in past.observations) for end in (min, max))
        self.steps = range(max(first, last - clock.window + 1), last + 1)
        lead = max(lead, 1)
        least = max(len(self.steps) - lead, 0) // 256 + 1
        stride = next(k for k in count(least) if all(gcd(k, season) == 1 for season in clock.seasons))
        self.shifts = range(lead, len(self.steps), stride)
        self.errors = cache(self._errors)

    def _errors(self, series: int, step: int) -> tuple[dict[int, float], float]:
        """Return a row's known errors by their shifts, and their size before they were scaled. The greatest fiftieth
        are clipped, so that one mistyped value does not drown the rest."""
        values: Window = {at: y for at, y in self.past.values_of(series).items() if at in self.steps}
        least = ROUNDING * sum(map(abs, values.values())) / len(self.steps)
        as_ratio = min(each.value for each in self.past.observations) >= 0
        for season in (season for season in self.clock.seasons if len(self.steps) >= 2 * season):
            values = without_season(values, self.steps, season, as_ratio)
        values = without_line(values)
        levels, origin = levels_of(values, self.steps), max(self.past.values_of(series))
        known = (j for j in self.shifts if step - j in values and origin - j in levels)
        if not (errors := {j: values[step - j] - levels[origin - j] for j in known}):
            return {}, 0
        limit = sorted(map(abs, errors.values()))[-1 - floor(0.02 * len(errors))]
        errors = {j: max(-limit, min(error, limit)) for j, error in errors.items()}
        size = sqrt(fmean(error**2 for error in errors.values()))
        return {j: error / size for j, error in errors.items() if size > least}, size

    def loadings(self, series: int, step: int) -> Vector:
        """Return aᵣⱼ for each shift. Of more than 200 series, only some give the mean."""
        others = [self.errors(k, step)[0] for k in range(0, self.past.n_series, self.past.n_series // 200 + 1)]
        known = self.errors(series, step)[0]
        errors = [known.get(j, fmean([own[j] for own in others if j in own] or [0])) for j in self.shifts]
        n = len(self.shifts) + max(step - self.steps[-1], 1) / self.shifts.step / 2
        return [error / sqrt(max(fmean(each**2 for each in errors), 1) * n) for error in errors]

    def score(self, row: int, series: int, step: int, simple: float, seed: int, draw: int) -> float:
        """Where a step has several rows, these errors are of their mean, and each row adds its own scatter."""
        loadings = self.loadings(series, step)
        share = dot(loadings, loadings)
        shared = [normal(seed, HISTORY, j, draw) for j in self.shifts]
        origin = max(self.past.values_of(series))
        scatter = sqrt(pi / 2) * self.past.base_forecasts(series, origin, 1, self.clock).scatter
        own = (scatter / hypot(scatter, self.errors(series, step)[1])) ** 2 if scatter else 0
        found = mixed(own, sqrt(share) * normal(seed, SCATTER, row, draw), dot(loadings, shared))
        return found + sqrt(1 - share) * simple
