"""Forecasts of later rows: centres chosen, stacked and given their spread by forward back-tests."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from ..._base import rng
from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._data.holdout import Fold, WholeUnits, forward_folds
from ..._data.schema import Encoded
from ..._data.table import Table, Targets
from ..._forecasts.batches import Gridded, Interleaved
from ..._forecasts.distributions import Distributions
from ..._forecasts.maps import Affine
from ..._trees.grow import Options
from ..blend.scored import LEVELS, mean_pinball
from ..centres.centre import Centre, exponential
from ..members.member import Forest
from ..problem.forests import LEFT_OUT_CRPS, Habit, grow_ensemble
from ..problem.problem import Problem
from ..problem.target import Target
from ..stack.weights import stack_weights, weighted_sum
from .series import Clock, Past, Restart, Series, choose_terms, possible_terms
from .trends import Path, with_trend, without_trend

STARTS = (0.45, 0.6, 0.75, 0.88)  # of the distinct times: where each back-test starts
LENGTH = 0.3  # and its length
LEAST_TIMES = 3
LEAST_ROWS = 20

_HELD_ROWS = 5000  # the most that judge one back-test
_ERROR_POWER = 6
_LEAST_WEIGHT = 0.03
_HORIZON_BINS = 4
_REACH = 10  # times the targets' range: no centre goes further beyond it
_NEAR_PREFERENCE = 3  # the nearest horizon counts this much more than the farthest
_LASTING_BIAS = 0.25


@dataclass(frozen=True, eq=False)
class RestartedCentre(Stored):
    """A centre started from each series' latest level. It works on the logarithm of the target if `is_log`."""

    centre: Centre
    restart: Restart
    is_log: bool

    def predict(self, encoded: Encoded, series: Array, horizons: Floats) -> Floats:
        values = self.centre.predict(encoded) + self.restart.at(series, horizons)
        return exponential(values) if self.is_log else values


@dataclass(frozen=True, eq=False)
class Widening(Stored):
    """The scale of an error: sqrt(a + b·u) at u times the longest horizon tested, times a power of the centre.
    Past that horizon nothing was tested, so it grows at least as a random walk with as much noise does."""

    coefficients: Floats
    longest: float
    power: float
    floor: float

    @classmethod
    def learn(cls, errors: Floats, horizons: Floats, centres: Floats, w: Floats, is_positive: bool) -> "Widening":
        """The power under which the errors are most likely, if they follow Laplace's law."""
        edges = np.unique(np.quantile(horizons, [0.02, 0.06, 0.15, 0.3, 0.5, 0.75]))
        bin_of = np.unique(edges.searchsorted(horizons), return_inverse=True)[1]
        longest = float(horizons.max())
        totals = np.bincount(bin_of, w)
        floor = float(np.quantile(np.abs(centres), 0.02)) or 1.0
        shapes = (np.bincount(bin_of, w * horizons / longest) / totals)[:, None] ** np.arange(2)
        fits = []
        for power in (0.0, 0.5, 1.0) if is_positive else (0.0,):
            sizes = np.bincount(bin_of, w * np.abs(errors) / np.maximum(centres, floor) ** power) / totals
            sizes = np.maximum(sizes, 1e-3 * sizes.max()) if sizes.any() else np.ones(len(sizes))
            relative = np.sqrt(totals / totals.sum()) * (sizes.max() / sizes) ** 2
            found = nnls(shapes * relative[:, None], relative * (sizes / sizes.max()) ** 2)[0]
            found[0] = max(found[0], 0.01 * (sizes.min() / sizes.max()) ** 2)
            fits.append(cls(found * sizes.max() ** 2, longest, power, floor))

        def surprise(fit: Widening) -> float:
            scales = fit.at(horizons, centres)
            return float(np.average(np.log(scales) + np.abs(errors) / scales, weights=w))

        return min(fits, key=surprise)

    def at(self, horizons: Floats, centres: Floats) -> Floats:
        u = np.minimum(horizons / self.longest, 1e6)
        variance = np.maximum(
            np.polyval(self.coefficients[::-1], u), np.where(u > 1, self.coefficients.sum() * (1 + u) / 2, 0)
        )
        return np.asarray(np.sqrt(variance) * np.maximum(centres, self.floor) ** self.power)


@dataclass(frozen=True, eq=False)
class Backtests(Stored):
    """Each back-test forecast's centre and scale; each training row's latest one, or −1; and the report's rows."""

    centres: Floats
    scales: Floats
    of_row: Array
    by_centre: tuple[tuple[str, float, float], ...]
    by_horizon: tuple[tuple[float, int, float, float], ...]


@dataclass(frozen=True, eq=False)
class Outlook(Stored):
    """A stack of restarted centres, plus a scale times a forest of the back-tests' scaled errors."""

    time_feature: int
    end: float
    series: Series
    last_times: Floats
    centres: tuple[RestartedCentre, ...]
    weights: Floats
    limits: tuple[float, float]
    widening: Widening
    errors: Forest
    backtests: Backtests

    def __post_init__(self) -> None:
        require(type(self.errors) is Forest and len(self.centres) == len(self.weights), "an unknown outlook")

    def centre(self, encoded: Encoded) -> tuple[Floats, Floats]:
        """The stacked centre, and the horizon since each row's series was last seen."""
        series = self.series.of(encoded.x)
        horizons = np.maximum(encoded.x[:, self.time_feature] - self.last_times[series], 0)
        parts = [np.clip(each.predict(encoded, series, horizons), *self.limits) for each in self.centres]
        return weighted_sum(parts, self.weights), horizons

    def forecast(self, encoded: Encoded) -> Distributions:
        centre, horizons = self.centre(encoded)
        return Affine(self.errors.forecast(encoded), self.widening.at(horizons, centre), centre)

    def out_of_bag(self) -> Distributions:
        tests = self.backtests

        def untested(rows: Array | slice) -> Distributions:
            return Gridded(np.full((len(tests.of_row[rows]), 1), np.nan))

        def tested(rows: Array | slice) -> Distributions:
            which = tests.of_row[rows]
            return Affine(self.errors.out_of_bag(which), tests.scales[which], tests.centres[which])

        return Interleaved.of(tests.of_row >= 0, [untested, tested])


class _Trials(NamedTuple):
    """The held-out rows of all the back-tests, end to end. `w` is each one's say in the choices."""

    windows: list[Fold]
    pasts: list[Past]
    rows: Array
    window_of: Array
    series: Array
    horizons: Floats
    w: Floats
    clock: Clock

    @classmethod
    def of(cls, problem: Problem, times: Floats, series: Array, n_series: int) -> "_Trials":
        w = problem.target.weights_of(np.arange(problem.n))
        windows = []
        for kept, held in forward_folds(times, STARTS, LENGTH):
            windows.append(Fold(kept, rng.deal(problem.stream("held"), held, [min(len(held), _HELD_ROWS)])[0]))
        windows.append(Fold(np.arange(problem.n), np.arange(0)))
        pasts = [Past.of(series[kept], times[kept], w[kept], n_series) for kept, _ in windows]
        rows = np.concatenate([held for _, held in windows])
        window_of = np.repeat(np.arange(len(windows)), [len(held) for _, held in windows])
        horizons = times[rows] - np.array([past.last_times for past in pasts])[window_of, series[rows]]
        says = w[rows] / (1 + _NEAR_PREFERENCE * horizons / horizons.max())
        return cls(windows, pasts, rows, window_of, series[rows], horizons, says, Clock.of(times))

    def restart(self, path: Path, y: Floats, is_log: bool) -> tuple[RestartedCentre, Floats]:
        """The last window's centre with the restart that served the back-tests best, and its forecasts in them."""
        histories = zip(self.windows, self.pasts, path.predicted, strict=True)
        states = np.array([past.states((y - own)[kept], self.clock) for (kept, _), past, own in histories])
        terms = possible_terms(states.shape[1], self.clock)
        values = states[self.window_of, :, self.series]
        columns = np.column_stack(
            [values[:, term.state] * term.shape(self.horizons, self.clock.step) for term in terms]
        )
        predicted = np.array(path.predicted)[self.window_of, self.rows]
        coefficients = choose_terms(
            columns,
            np.array([term.course == "slope" for term in terms]),
            y[self.rows] - predicted,
            self.w,
            self.window_of,
        )
        used = np.flatnonzero(coefficients)
        final = coefficients[used, None] * states[-1, [terms[k].state for k in used]]
        restart = Restart(tuple(terms[k] for k in used), final, self.clock.step)
        predicted = predicted + columns @ coefficients
        return RestartedCentre(path.centres[-1], restart, is_log), exponential(predicted) if is_log else predicted


def cautious_weights(errors: Floats, w: Floats) -> Floats:
    """A few back-tests cannot support a fine choice, so go halfway from the stack to weights by each centre's error."""
    sizes = np.average(np.abs(errors), axis=0, weights=w)
    by_error = ((sizes.min() + 1e-300) / (sizes + 1e-300)) ** _ERROR_POWER
    weights = (stack_weights(errors, w) + by_error / by_error.sum()) / 2
    weights[weights < _LEAST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def with_unknown_bias(errors: Floats, window_of: Array, seed: int) -> Floats:
    """A back-test's errors share one bias, so a few back-tests tell its usual size but hardly its sign. Each error
    keeps a quarter of its window's bias, and gets a normal draw of that size in place of the rest."""
    biases = np.array([np.median(errors[window_of == window]) for window in range(window_of.max() + 1)])[window_of]
    normal = ndtri(np.array([rng.uniform(seed, k) for k in range(len(errors))]).clip(1e-4, 1 - 1e-4))
    return np.asarray(errors + biases * (_LASTING_BIAS - 1 + normal))


def _error_forest(problem: Problem, trials: _Trials, scaled: Floats, time_feature: int) -> Forest:
    """Its leaves are large, since neighbouring errors of one back-test say nearly the same thing.

    The back-tests overlap, so a row may have several errors, and each gives away the others. A tree sees all or none.
    """
    targets = Targets.of(scaled, None if problem.target.w is None else problem.target.w[trials.rows])
    x = problem.table.x[:, trials.rows].T.copy()
    x[:, time_feature] = 0
    table = Table.of(Encoded(x, problem.table.complete), problem.table.n_labels, targets.rows)
    n = len(scaled)
    holdout = WholeUnits.of(trials.rows[targets.rows], n)
    own = replace(problem, table=table.presorted(problem.workers), target=Target.tamed(targets), holdout=holdout)
    options = Options(LEFT_OUT_CRPS, max_features=max(1, own.d // 3), min_samples_leaf=max(30, n // 20))
    return Forest(grow_ensemble(own, "errors", Habit(options, share=0.5, n_trees=60))[0])


def _by_horizon(
    quantiles: Floats, y: Floats, horizons: Floats, w: Floats
) -> tuple[tuple[float, int, float, float], ...]:
    """For each range of horizons: its end, its forecasts, their loss and the coverage of their 90% intervals."""
    ends = np.unique(np.quantile(horizons, np.arange(1, _HORIZON_BINS + 1) / _HORIZON_BINS, method="higher"))
    covered = (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])
    table = []
    for k, end in enumerate(ends.tolist()):
        rows = np.flatnonzero((ends.searchsorted(horizons) == k) & ~np.isnan(quantiles[:, 0]))
        if len(rows):
            table.append(
                (
                    end,
                    len(rows),
                    mean_pinball(quantiles[rows], y[rows], w[rows]),
                    float(np.average(covered[rows], weights=w[rows])),
                )
            )
    return tuple(table)


def can_backtest(times: Floats) -> bool:
    return len(times) >= LEAST_ROWS and len(np.unique(times)) >= LEAST_TIMES


def look_ahead(problem: Problem, time_feature: int, series_feature: int | None) -> Outlook:
    targets = problem.target.true
    x = problem.table.x.T[: problem.n]
    times = x[:, time_feature]
    series = Series.learn(x, times, problem.table.n_labels, series_feature)
    least = problem.target.y.min()
    limits = problem.target.limits(_REACH)
    trials = _Trials.of(problem, times, series.of(x), len(series.keys))
    y = problem.target.y[trials.rows]
    found = dict[str, tuple[RestartedCentre, Floats]]()
    for is_log in (False, True) if least > 0 else (False,):
        own = problem.learning(problem.target.learned_as(np.log(problem.target.y))) if is_log else problem
        for make in with_trend, without_trend:
            for path in make(own, trials.windows, time_feature):
                found[f"log {path.name}" if is_log else path.name] = trials.restart(path, own.target.y, is_log)
    predicted = np.clip(np.column_stack([own for _, own in found.values()]), *limits)
    weights = cautious_weights(y[:, None] - predicted, trials.w)
    centres = predicted @ weights
    losses = np.average(np.abs(y[:, None] - predicted), axis=0, weights=trials.w)

    widening = Widening.learn(y - centres, trials.horizons, centres, trials.w, bool(least >= 0))
    scales = widening.at(trials.horizons, centres)
    scaled = with_unknown_bias((targets.y[trials.rows] - centres) / scales, trials.window_of, problem.stream("bias"))
    errors = _error_forest(problem, trials, scaled, time_feature)
    quantiles = Affine(errors.out_of_bag(slice(None)), scales, centres).ppf(LEVELS)
    w = problem.target.weights_of(trials.rows)
    of_row = np.full(len(targets.rows), -1)
    np.maximum.at(of_row, targets.rows[trials.rows], np.arange(len(y)))
    return Outlook(
        time_feature=time_feature,
        end=float(times.max()),
        series=series,
        last_times=trials.pasts[-1].last_times,
        centres=tuple(centre for (centre, _), weight in zip(found.values(), weights, strict=True) if weight),
        weights=weights[weights > 0],
        limits=limits,
        widening=widening,
        errors=errors,
        backtests=Backtests(
            centres=centres,
            scales=scales,
            of_row=of_row,
            by_centre=tuple(zip(found, losses.tolist(), weights.tolist(), strict=True)),
            by_horizon=_by_horizon(quantiles, targets.y[trials.rows], trials.horizons, w),
        ),
    )
