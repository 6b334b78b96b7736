"""The kernel centre: a Gaussian process whose held-out predictions are by hyperparameters that other rows taught.
`pyref/auto/learners/kernel.py` is the specification."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ..._base.native import Array, Floats
from ..._data.holdout import Fold
from ..problem.folds import CrossValidation
from ..problem.problem import Problem
from ..scoring.weights import greedy_selection
from .basis import by_relevance
from .centre import Candidate, Centre, Learner, Sum
from .kernel_model import Inputs, Kernel
from .posterior import MOST_EXACT, Posterior, on_landmarks, on_rows
from .process import KERNELS, Points, Process, distances, learn_process, slopes_at
from .warp import Warp

_LEAST_ROWS = 40  # with fewer, a half teaches little that the priors do not
_MOST_ROWS = 24_000  # 20 for each landmark: more hardly move their coefficients
_MOST_NUMBERS = 128  # more are mostly noise in a distance
_COLLINEAR, _COLLINEAR_PARTS = 0.99, 3  # inputs are collinear if a third of the axes hold this share of their variance
_MOST_AXES = 20
_LEAST_VARIANCE = 1e-9  # of the first axis's: less is rounding
_PILOT_ROWS, _JUDGING_ROWS = 1000, 1200
_LEAST_GAIN = 0.003  # of the other centres' error, that the pilot must show
_COST_POWER = 1.5  # of the rows, by which that grows: the fit costs more, and the trees leave it less
_INFLUENCE_ROWS = 300
_SHAPES = "matern", "laplace"


class _View(NamedTuple):
    """How a process reads rows: by the `inputs` and their `ranks`, or else by the inputs along some principal
    `axes`."""

    inputs: Inputs
    ranks: Inputs
    axes: Floats
    is_turned: bool

    @classmethod
    def each(cls, problem: Problem, x: Floats, y: Floats, some: Array) -> list["_View"]:
        """Return the plain view; and the turned one, if the inputs are collinear. Of too many numbers, `some` rows
        choose those that follow their targets best."""
        numbers = np.flatnonzero(problem.table.n_categories == 0)
        if len(numbers) > _MOST_NUMBERS:
            numbers = by_relevance(x[some], y[some], numbers)[:_MOST_NUMBERS]
        inputs = Inputs.learn(x, numbers, np.flatnonzero(problem.table.n_categories))
        if not (d := len(inputs.features)):
            raise np.linalg.LinAlgError("no column varies")
        plain = cls(inputs, inputs.ranked(x), np.eye(d), False)
        variances, axes = (each[..., ::-1] for each in eigh(np.atleast_2d(np.cov(inputs.of(x).T, bias=True))))
        if not variances[: d // _COLLINEAR_PARTS].sum() > _COLLINEAR * variances.sum():
            return [plain]
        count = min(_MOST_AXES, (variances > _LEAST_VARIANCE * variances[0]).sum())
        return [plain, cls(inputs, inputs, axes[:, :count] / np.sqrt(variances[:count]), True)]


class _Taught(NamedTuple):
    """All that some rows' targets decide. `points` has every row of the folds."""

    view: _View
    mean: float
    spread: float
    points: Points
    process: Process

    @classmethod
    def by(cls, problem: Problem, cv: CrossValidation, some: Array, is_turned: bool | None = None) -> list["_Taught"]:
        """Return what these of the folds' rows teach in each view, or in the one that is asked for if they have it."""
        x, y, w = problem.table.x.T[cv.rows], problem.target.y[cv.rows], problem.target.weights_of(cv.rows)
        mean, spread = float(np.average(y[some], weights=w[some])), float(y[some].std()) or 1.0
        views = _View.each(problem, x, y, some)
        found = []
        for view in views if is_turned is None else [views[-is_turned]]:
            values, ranks = (own.of(x) @ view.axes for own in (view.inputs, view.ranks))
            points = Points(values, ranks, (y - mean) / spread, w / w.mean(), problem.units_of(cv.rows))
            process = problem.workers.call(learn_process, points.take(some), problem.stream("batches"))
            problem.workers.advance()
            found.append(cls(view, mean, spread, points, process))
        return found

    def taught_on(self, problem: Problem, some: Array, start: Process) -> "_Taught":
        """Return it after further steps on these rows."""
        seed = problem.stream("last batches")
        return self._replace(process=problem.workers.call(learn_process, self.points.take(some), seed, start))

    def pilot_errors(self, fitting: Array, judging: Array) -> Floats:
        fit, held = on_rows(self.process, self.points.take(fitting)), self.points.take(judging)
        return np.asarray(held.y - self.process.covariances(self.process.mixed(held), fit.landmarks) @ fit.coefficients)

    def centre(self, fit: Posterior, is_on_rows: bool) -> Centre:
        inputs = self.view.ranks.mixed_with_values(self.process.mixes)
        parts = []
        for kernel, shape, map in zip(KERNELS, _SHAPES, self.process.maps, strict=True):
            coefficients = self.spread * self.process.variances[kernel] * fit.coefficients
            maps = (self.view.axes @ map).T, (fit.landmarks @ map).T
            parts.append(Kernel(inputs, shape, *maps, coefficients, self.mean / 2, is_on_rows))
        return Sum(tuple(parts))

    def influence(self, fit: Posterior, some: Array, d: int) -> Floats:
        """Return the root of each input's mean squared slope times its variance, gathered by feature. A principal
        axis shares its own among the inputs, by the squares of its direction."""
        z = self.process.mixed(self.points.take(some))
        slopes = np.zeros_like(z)
        for kernel, map in zip(KERNELS, self.process.maps, strict=True):
            places, landmarks = z @ map, fit.landmarks @ map
            r = distances(places, landmarks)
            by_place = slopes_at(kernel, r, np.exp(-r) * fit.coefficients, places, landmarks)
            slopes += self.process.variances[kernel] * by_place @ map.T
        shares = self.view.axes**2 / (self.view.axes**2).sum(axis=0)
        variances = shares @ ((slopes**2).mean(axis=0) * z.var(axis=0))
        return self.spread * np.sqrt(np.bincount(self.view.inputs.features, variances, d))


def _after_pilot(problem: Problem, cv: CrossValidation, halves: Fold, incumbent: Floats | None) -> _Taught | None:
    """Return what the kept half teaches in the better view; or None, unless a pilot fit of that, stacked with the
    incumbent, saves enough of the other half's error."""
    fitting, judging = (
        problem.at_most("kept", halves.kept, _PILOT_ROWS),
        problem.at_most("held", halves.held, _JUDGING_ROWS),
    )
    found = _Taught.by(problem, cv, halves.kept)
    held = found[0].points.take(judging)
    by_view = np.array([problem.workers.call(own.pilot_errors, fitting, judging) for own in found])
    taught = found[best := int((np.abs(by_view) @ held.w).argmin())]
    if incumbent is None:
        return taught
    errors = np.array([held.y - (incumbent[cv.rows[judging]] - taught.mean) / taught.spread, by_view[best]])
    errors[0] -= np.average(errors[0], weights=held.w)  # the bias that a warp gives it is no gain
    needed = _LEAST_GAIN * max(1, len(cv.rows) / MOST_EXACT) ** _COST_POWER
    together = greedy_selection(errors, lambda each: np.abs(each) @ held.w) @ errors
    return taught if np.abs(together) @ held.w < (1 - needed) * (np.abs(errors[0]) @ held.w) else None


def _unwarped(problem: Problem, cv: CrossValidation, incumbent: Floats | None, keeps_rows: bool) -> Candidate | None:
    n = len(cv.rows)
    problem.workers.stage("Fitting the kernel centre", None, "step")
    second, first = map(cv.rows.searchsorted, cv.split(problem, "halves", min(n // 2, MOST_EXACT)))
    if (taught := _after_pilot(problem, cv, Fold(first, second), incumbent)) is None:
        return None
    teaching = problem.at_most("taught", second, MOST_EXACT)
    [other] = _Taught.by(problem, cv, teaching, taught.view.is_turned)
    is_large = n // 2 >= MOST_EXACT  # so that the first process has rows enough, and is the centre's own
    if is_large:
        taught, other = (
            own.taught_on(problem, rows, own.process) for own, rows in ((taught, first), (other, teaching))
        )
    is_on_rows = keeps_rows and cv.rows_stand_alone and n <= MOST_EXACT

    def posterior(own: _Taught) -> Posterior:
        return on_rows(own.process, own.points) if is_on_rows else on_landmarks(problem, cv, own.process, own.points)

    held_out = problem.target.y[cv.rows]
    for own, judged in (other, first), (taught, second):
        fit = posterior(own)
        held_out[judged] -= own.spread * fit.errors(judged)
    if not is_large:
        start = taught.process
        if np.array_equal(taught.view.inputs.features, other.view.inputs.features):
            start = Process((start.theta + other.process.theta) / 2, len(start.mixes))
        fit = posterior(taught := taught.taught_on(problem, np.arange(n), start))
    influence = taught.influence(fit, problem.at_most("influence", np.arange(n), _INFLUENCE_ROWS), problem.d)
    return Candidate(taught.centre(fit, is_on_rows), held_out, influence)


def kernel(problem: Problem, cv: CrossValidation, incumbent: Floats | None, keeps_rows: bool) -> Candidate | None:
    """Return None, after a cheap pilot, unless it would add to `incumbent`."""
    target = problem.target
    if len(cv.rows) < _LEAST_ROWS or not np.ptp(target.y):
        return None
    warp = Warp.learn(target, incumbent)
    warped = problem.learning(target.learned_as(warp.of(target.y)))
    found = _unwarped(warped, cv, warp.predictions(target, incumbent), keeps_rows)
    return found and warp.restored(target, found)


_WORDS = "a Gaussian process, which is smooth in several columns together"
KERNEL = Learner("kernel", partial(kernel, keeps_rows=False), _WORDS, _MOST_ROWS)
KERNEL_ON_ROWS = replace(KERNEL, learn=partial(kernel, keeps_rows=True))
