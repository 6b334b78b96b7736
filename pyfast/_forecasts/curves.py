"""Forecasts of durations: product limits, with what outlasts the data at infinity. See `pyref/auto/survival/fit.py`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._base.findings import note
from .._base.native import Array, Floats, lib, pointer, struct
from .._base.stored import Stored, frozen, require
from .distributions import Atoms, Distributions, Index
from .mixture import Mixture, OutOfBag

_FAR_TOO_SOON = 0.1  # of the first event time: a time before it was probably meant in another unit


@dataclass(frozen=True, eq=False)
class LogResiduals(Stored):
    """The distribution of a log time around its centre. Its `log_odds` are linear between the `knots`, and go on beyond
    them as those of a logistic distribution with this `scale`. A time counts as no less than `least`."""

    knots: Floats
    log_odds: Floats
    scale: float
    least: float

    def __post_init__(self) -> None:
        knots = frozen(self.knots, np.float64)
        require(len(knots) and self.scale > 0 and self.least > 0, "unknown residuals")
        self._derive(knots=knots, log_odds=frozen(self.log_odds, np.float64, knots.shape))

    def at_least(self, scale: float) -> "LogResiduals":
        """Return them widened to this scale if theirs is less, by adding a logistic distribution's quantiles."""
        added = max(scale - self.scale, 0)
        return replace(self, knots=self.knots + added * self.log_odds, scale=self.scale + added)

    def edges(self, times: Floats, end: float) -> Floats:
        """Return the logarithm up to which each time takes the durations: those that are nearest to it. The last takes
        those up to the `end`."""
        logs = np.log(np.maximum(np.append(times, end), self.least))
        return np.append((logs[:-2] + logs[1:-1]) / 2, logs[-1])

    def steps(self, edges: Floats, centres: Floats, stretches: Floats) -> Floats:
        """Return each row's hazard from each edge to the next."""
        residuals = (edges - centres[:, None]) / stretches[:, None]
        beyond = residuals - np.clip(residuals, self.knots[0], self.knots[-1])
        log_odds = np.interp(residuals, self.knots, self.log_odds) + beyond / self.scale
        return np.maximum(np.diff(np.logaddexp(0, log_odds), prepend=0), 0)


@dataclass(frozen=True, eq=False)
class Baseline(Stored):
    """What all the curves of a model share: the event times, Cox's step at each and its period, and his share against
    the neighbours. Any AFT model has its `residuals`, and its share against both. The curves are known until `watched`.
    `in_seconds` if the user gave timedeltas."""

    times: Floats
    steps: Floats
    periods: Array
    share: float
    watched: float
    in_seconds: bool
    residuals: LogResiduals | None = None
    aft_share: float = 0.0

    def __post_init__(self) -> None:
        times = frozen(self.times, np.float64)
        require(len(times) and (np.diff(times) > 0).all(), "times that do not ascend")
        require(type(self.residuals) is LogResiduals or (self.residuals is None and not self.aft_share), "no residuals")
        self._derive(times=times, steps=frozen(self.steps, np.float64, times.shape))
        self._derive(periods=frozen(self.periods, np.uint32, times.shape))

    @property
    def n_places(self) -> int:
        return 2 * len(self.times) + 1

    @property
    def is_open(self) -> bool:
        """Whether a subject can outlast the data."""
        return bool(self.steps[-1] < np.inf)

    def aft_steps(self, centres: Floats, stretches: Floats) -> Floats | None:
        if self.residuals is None:
            return None
        edges = self.residuals.edges(self.times, self.watched if self.is_open else np.inf)
        return self.residuals.steps(edges, centres, stretches)

    def product_limits(
        self, tallies: Floats, entries: Floats | None, hazard_ratios: Floats, aft: Floats | None, starts: Array
    ) -> Floats:
        """Each row's chance of outlasting each time. The arguments are those of `sw_curve_rows` in scorewood.h."""
        n, n_periods = hazard_ratios.shape
        out = np.empty((n, len(self.times)))
        require(tallies.shape == (n, self.n_places) and self.periods.max() < n_periods, "tallies of other times")
        require(aft is None or aft.shape == out.shape, "hazards of other times")
        require(entries is None or entries.shape == (n, len(self.times) + 1), "entries of other times")
        subjects = struct(
            "sw_curve_rows",
            n=n,
            n_times=len(self.times),
            n_periods=n_periods,
            tallies=pointer(tallies),
            ratios=pointer(hazard_ratios),
            baseline=pointer(self.steps),
            periods=pointer(self.periods, "uint32_t"),
            entries=pointer(entries),
            aft=pointer(aft),
            share=self.share,
            aft_share=self.aft_share,
            starts=pointer(starts, "uint32_t"),
        )
        lib.sw_curves(subjects, pointer(out))
        return out


Neighbours = Mixture | OutOfBag


@dataclass(frozen=True, eq=False)
class Curves(Distributions):
    """The `neighbours`' targets are event-time codes in the life table. With late entry, `entries` has the same
    neighbours with the number of times that each missed. A row has a hazard ratio for each period, and for the AFT
    model a centre and the stretch of its residual. It has passed the first `starts` of the times."""

    baseline: Baseline
    neighbours: Neighbours
    entries: Neighbours | None
    hazard_ratios: Floats
    centres: Floats
    stretches: Floats
    starts: Array

    def __post_init__(self) -> None:
        require(type(self.baseline) is Baseline and isinstance(self.neighbours, Neighbours), "unknown curves")
        require(isinstance(self.entries, Neighbours | None) and self.hazard_ratios.ndim == 2, "unknown curves")
        n = len(self.neighbours)
        self._derive(hazard_ratios=frozen(self.hazard_ratios, np.float64, (n, self.hazard_ratios.shape[1])))
        self._derive(centres=frozen(self.centres, np.float64, (n,)), stretches=frozen(self.stretches, np.float64, (n,)))
        self._derive(starts=frozen(self.starts, np.uint32, (n,)))

    @classmethod
    def of(
        cls, baseline: Baseline, neighbours: Neighbours, hazard_ratios: Floats, entries: Neighbours | None = None
    ) -> "Curves":
        """Return them from the start, with no AFT centres yet."""
        n = len(hazard_ratios)
        return cls(baseline, neighbours, entries, hazard_ratios, np.zeros(n), np.ones(n), np.zeros(n, np.uint32))

    def __len__(self) -> int:
        return len(self.hazard_ratios)

    def _with_neighbours(self, change: Callable[[Neighbours], Mixture], **more: Any) -> Self:
        entries = None if self.entries is None else change(self.entries)
        return replace(self, neighbours=change(self.neighbours), entries=entries, **more)

    def take(self, index: Index) -> Self:
        columns = {name: getattr(self, name)[index] for name in ("hazard_ratios", "centres", "stretches", "starts")}
        return self._with_neighbours(lambda own: own.take(index), **columns)

    def detached(self) -> Self:
        return self._with_neighbours(lambda own: own.take(slice(None)).of_own_leaves())

    def sizes(self) -> Array:
        return np.full(len(self), len(self.baseline.times) + 1)

    @property
    def in_seconds(self) -> bool:
        return self.baseline.in_seconds

    def _outlasting(self) -> Floats:
        tallies = self.neighbours.take(slice(None)).tally(self.baseline.n_places)
        entries = None if self.entries is None else self.entries.take(slice(None)).tally(len(self.baseline.times) + 1)
        aft = self.baseline.aft_steps(self.centres, self.stretches)
        return self.baseline.product_limits(tallies, entries, self.hazard_ratios, aft, self.starts)

    def atoms(self) -> Atoms:
        values = np.append(self.baseline.times, np.inf)
        cumulative = np.ones((len(self), len(values)))
        cumulative[:, :-1] -= self._outlasting()
        has_mass = np.diff(cumulative, prepend=0) > 0
        offsets = np.append(0, has_mass.sum(axis=1).cumsum())
        return Atoms(offsets, np.broadcast_to(values, cumulative.shape)[has_mass], cumulative[has_mass])

    def cdf_at(self, values: Floats) -> Floats:
        last_steps = self.baseline.times.searchsorted(values, "right") - 1
        out = np.empty((len(self), len(values)))
        for rows in self.blocks():
            np.subtract(1, self.take(rows)._outlasting().take(last_steps, axis=1), out=out[rows])
        out[:, last_steps < 0] = 0
        return out

    def restricted_means(self, last: float) -> Floats:
        """The area under each curve up to a time that is not before its last step."""
        times = self.baseline.times
        lengths = np.diff(times, append=last)
        out = np.empty(len(self))
        for rows in self.blocks():
            out[rows] = times[0] + (self.take(rows)._outlasting() * lengths).sum(axis=1)
        return out

    def above(self, limits: Floats) -> Distributions:
        """The product starts again, so that nothing is lost where the chance of coming so far is tiny."""
        passed = self.baseline.times.searchsorted(limits, "right").astype(np.uint32)
        return replace(self, starts=np.maximum(self.starts, passed))

    def check_outcomes(self, y: Floats) -> None:
        times, watched = self.baseline.times, self.baseline.watched
        if self.in_seconds and 0 < y.max(initial=0) < _FAR_TOO_SOON * times[times > 0].min(initial=watched):
            note(
                "seconds",
                "This model was fitted on timedeltas, so numbers are seconds; these come long before any end.",
            )
        if self.baseline.is_open and (is_beyond := (y > watched) & (y < np.inf)).any():
            note(
                "beyond the data",
                f"{is_beyond.sum():,} of {len(y):,} rows are asked about a time after {watched:g}, where the training "
                "data end. No end after that is counted, so the chance of lasting so long is an upper bound.",
            )
