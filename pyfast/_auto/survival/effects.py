"""Time-varying effects, with a random-walk prior. `pyref/auto/survival/effects.py` is the specification."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, frozen, require
from ..._data.life_table import LifeTable
from ..learners.basis import Basis, learn_basis
from ..problem.problem import SCORED_ROWS, Problem
from ..scoring.weights import weighted_sum
from .cox import exposures, worth_of

N_PERIODS = 20
STEPS = np.array([0, 0.06, 0.2, 0.6])  # standard deviations from one period to the next; the first is a constant's
KNEES = -0.5, 0.5  # standard deviations from the mean, among the events that a period expects
BEND = 0.5  # the standard deviation of each slope around 1, before any data
MOST_TERMS = 5
_ROUNDING = 1e-12  # of a variance
SWEEPS = 4  # of Newton's steps over all the terms, after each is added
_THIN = 0.05  # of a term's greatest variance: those at risk then hardly differ in it
_WIDEST = 300  # logarithms stay within it, so that no sum overflows


def _hinges(logarithms: Floats, knees: Floats) -> Floats:
    """Return their parts below the lower knees, between the two, and above the upper ones."""
    low, high = knees
    between = np.clip(logarithms, low, high)
    return np.array([np.minimum(logarithms - low, 0), between - low, np.maximum(logarithms - high, 0)])


@dataclass(frozen=True, eq=False)
class TimeEffects(Stored):
    """In each period, a log hazard ratio is the sum of its terms times their `slopes`. The terms are the steady one,
    and then the columns of any `basis`. It is then bent at the period's two `knees`: the `bends` are its slopes
    below, between and above those."""

    basis: Basis | None
    slopes: Floats
    knees: Floats
    bends: Floats

    def __post_init__(self) -> None:
        require(isinstance(self.basis, Basis | None), "an unknown basis")
        n_terms = 1 + (0 if self.basis is None else len(self.basis.features))
        n_periods = self.knees.shape[-1]
        self._derive(slopes=frozen(self.slopes, np.float64, (n_terms, n_periods)))
        self._derive(knees=frozen(self.knees, np.float64, (2, n_periods)), bends=frozen(self.bends, np.float64, (3,)))

    def hazard_ratios(self, x: Floats, steady: Floats) -> Floats:
        """Return each row's in each period."""
        terms = [np.log(steady), *(() if self.basis is None else self.basis.design(x).T)]
        logarithms = np.zeros((len(steady), self.slopes.shape[1]))
        for term, slopes in zip(terms, self.slopes, strict=True):
            logarithms += np.outer(term, slopes)
        bent = weighted_sum(_hinges(logarithms, self.knees), self.bends)
        return np.asarray(np.exp(np.clip(bent, -_WIDEST, _WIDEST)))


class Periods(NamedTuple):
    """The effects, the last event time of each period, and the effective number of parameters."""

    effects: TimeEffects
    ends: Floats
    freedom: float

    def of(self, times: Floats) -> Array:
        return self.ends[:-1].searchsorted(times).astype(np.uint32)


class Posterior(NamedTuple):
    evidence: Floats
    means: Floats
    freedom: Floats


def filtered(scores: Floats, information: Floats, step: Floats) -> Posterior:
    """Return Kalman's smoothed path. Periods are the first axis, and the others broadcast."""
    evidence = mean = np.zeros(np.broadcast(scores[0], step).shape)
    variance, noise = mean + 1, step**2
    path = []
    for u, i in zip(scores, information, strict=True):
        variance = variance + noise
        shrinkage, left = 1 + i * variance, u - i * mean
        variance = variance / shrinkage
        evidence = evidence + ((u + left) * mean + left**2 * variance - np.log(shrinkage)) / 2
        mean = mean + variance * left
        path.append((mean, variance))
    means, freedom = [mean], information[-1] * variance
    for (mean, own), i in zip(path[-2::-1], information[-2::-1], strict=True):
        gain = own / (own + noise)
        means.append(mean + gain * (means[-1] - mean))
        variance = own + gain**2 * (variance - own - noise)
        freedom = freedom + i * variance
    return Posterior(evidence, np.array(means[::-1]), freedom)


class _Events(NamedTuple):
    """Each subject's events in each period, and those that were expected, with a row for each period."""

    seen: Floats
    expected: Floats

    def times(self, logarithms: Floats) -> "_Events":
        """Return them with these added to the log hazard ratios. Each period expects as many as it had."""
        found = self.expected * np.exp(np.clip(logarithms, -_WIDEST, _WIDEST))
        totals = np.maximum(found.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return self._replace(expected=found / totals * self.seen.sum(axis=1, keepdims=True))

    def means(self, sums: Floats) -> Floats:
        """Return sums over each period's events, divided by their number."""
        return np.asarray(sums / np.maximum(self.seen.sum(axis=1, keepdims=True), np.finfo(float).tiny))


def _paths(terms: Floats, events: _Events) -> tuple[Floats, float]:
    """Return each term's β in each period, and their effective number of parameters."""
    paths = np.zeros((len(events.seen), terms.shape[1]))
    step_of, freedom = dict[int, Floats](), dict[int, float]()
    squares, sums = terms**2, events.seen @ terms

    def scored(columns: slice) -> tuple[Floats, Floats]:
        """Return the scores at a β of 0, and the information."""
        expected = events.expected @ terms[:, columns]
        information = np.maximum(events.expected @ squares[:, columns] - expected * events.means(expected), 0)
        variances = events.means(information)
        counts = variances > _THIN * variances.max(axis=0) + _ROUNDING
        return counts * (sums[:, columns] - expected + information * paths[:, columns]), counts * information

    needed = 1 + np.log(max(terms.shape[1] - 1, 1)) * (np.arange(terms.shape[1]) > 0)
    for _ in range(MOST_TERMS):
        evidence = filtered(*scored(slice(None)), STEPS[:, None]).evidence
        gains = (evidence[1:] - evidence[0]).T
        gains[gains <= needed[:, None]] = gains[[*step_of]] = 0
        if not gains.max() > 0:
            break
        term, step = divmod(int(gains.argmax()), len(STEPS) - 1)
        step_of[term] = STEPS[step + 1]
        for term in [*step_of] * SWEEPS:
            scores, information = scored(slice(term, term + 1))
            found = filtered(scores[:, 0], information[:, 0], step_of[term])
            change = np.clip(found.means - paths[:, term], -1, 1)  # a longer step may overshoot
            events = events.times(np.outer(change, terms[:, term]))
            paths[:, term] += change
            freedom[term] = float(found.freedom)
    return paths, sum(freedom.values())


def _bends(hinges: Floats, events: _Events) -> Floats:
    """Return what is added to the slopes, by Newton's steps."""
    bends = np.zeros(len(hinges))
    for _ in range(SWEEPS):
        expected = events.times(np.tensordot(bends, hinges, 1)).expected
        centred = hinges - events.means((hinges * expected).sum(axis=2, keepdims=True))
        information = np.tensordot(centred * expected, centred, ((1, 2), (1, 2))) + np.eye(len(bends)) / BEND**2
        scores = np.tensordot(centred, events.seen) - bends / BEND**2
        bends += np.clip(np.linalg.solve(information, scores), -BEND, BEND)
    return bends


def learn_effects(problem: Problem, subjects: LifeTable, hazard_ratios: Floats) -> Periods:
    """The subjects and their held-out hazard ratios are those of the problem's target."""
    ends = subjects.coarser(N_PERIODS)[0].times
    n_times = subjects.times.searchsorted(ends, "right")
    rows = problem.some_rows("scored", SCORED_ROWS)
    x, own = problem.table.x.T[rows], subjects.take(rows)
    is_in = n_times.searchsorted(own.n_passed, "right") == np.arange(len(ends))[:, None]
    through = exposures(subjects, hazard_ratios, n_times)[rows].T * own.w
    steady = _Events(is_in * own.has_ended * own.w * worth_of(subjects), through).times(np.log(hazard_ratios[rows]))

    basis = learn_basis(x, problem.target.y[rows], problem.table.n_categories)
    terms = np.column_stack([np.log(hazard_ratios[rows]), basis.design(x)])
    paths, freedom = _paths(terms, steady)
    used = np.flatnonzero(paths.any(axis=0) | (np.arange(terms.shape[1]) == 0))
    added = paths[:, used] @ terms[:, used].T
    events, logarithms = steady.times(added), terms[:, 0] + added
    means = events.means((events.expected * logarithms).sum(axis=1, keepdims=True))
    deviations = np.sqrt(events.means((events.expected * (logarithms - means) ** 2).sum(axis=1, keepdims=True)))
    knees = means + np.multiply.outer(KNEES, deviations)
    bends = 1 + _bends(_hinges(logarithms, knees), events)
    kept = basis.take(used[1:] - 1) if len(used) > 1 else None
    return Periods(
        TimeEffects(kept, (paths[:, used] + (used == 0)).T, knees[:, :, 0], bends), ends, freedom + len(bends)
    )
