"""Classes of rows by their dispersion. `pyref/auto/events/classes.py` is the specification."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, frozen, require
from ..._encoding.schema import Encoded
from ..._forecasts.coverage import upper_confidence_bound
from ..learners.additive import ADDITIVE
from ..learners.centre import Centre
from ..learners.driver import cross_fit
from ..problem.task import Task
from ..scoring.held_out import HeldOut
from .rate import predicted

LEAST_ROWS = 30  # in a class
_DEPTH = 2  # of the cuts
_LEAST_GAP = 0.02  # between two classes' mean distances, which is about a seventh of a standard deviation
_CLEARLY = 3  # standard errors, since the best of many cuts is tested
_LEAST_CHANCE = 1e-12


def distances_from_middle(held_out: HeldOut, is_given_any: bool) -> Floats:
    """Return the mean of |U − ½| over the levels that each outcome takes up; perhaps given that it is positive."""
    none = held_out.forecasts.cdf_at(np.zeros(1)) if is_given_any else np.zeros(1)
    low, high = ((held_out.forecasts.around(held_out.y) - none) / np.maximum(1 - none, _LEAST_CHANCE) - 0.5).T
    found: Floats = np.abs(low + high) / 2
    np.divide(low**2 + high**2, 2 * (high - low), out=found, where=low * high < 0)
    return found


def edges_of(centres: Floats, distances: Floats, w: Floats, units: Array) -> list[float]:
    """Return the held-out centres at which the classes part."""

    def cuts(rows: Array, depth: int) -> list[float]:
        if not depth or len(rows) < 2 * LEAST_ROWS:
            return []
        deviations = distances[rows] - np.average(distances[rows], weights=w[rows])
        lower, upper = w[rows].cumsum()[:-1], w[rows][::-1].cumsum()[-2::-1]
        gaps = -(w[rows] * deviations).cumsum()[:-1] * (1 / lower + 1 / upper)
        gains = (np.diff(centres[rows]) > 0) * np.maximum(gaps, 0) ** 2 * lower * upper
        last = LEAST_ROWS - 1 + int(gains[LEAST_ROWS - 1 : len(rows) - LEAST_ROWS].argmax())
        contrasts = np.where(np.arange(len(rows)) > last, lower[last], -upper[last]) * deviations
        bound = upper_confidence_bound(contrasts, w[rows], units[rows], -_CLEARLY)
        if not gains[last] or gaps[last] < _LEAST_GAP or bound <= 0:
            return []
        edge = float(centres[rows[last : last + 2]].mean())
        return [*cuts(rows[: last + 1], depth - 1), edge, *cuts(rows[last + 1 :], depth - 1)]

    return cuts(np.argsort(centres, kind="stable"), _DEPTH)


@dataclass(frozen=True, eq=False)
class Classes(Stored):
    """A row's class is the number of `edges` that its `centre` passes. Each class has a factor on the number of events
    and one on the severity, in the two rows of `factors`."""

    centre: Centre
    edges: Floats
    factors: Floats

    def __post_init__(self) -> None:
        require(isinstance(self.centre, Centre), "an unknown centre")
        self._derive(edges=frozen(self.edges, np.float64))
        self._derive(factors=frozen(self.factors, np.float64, (2, len(self.edges) + 1)))

    def predict(self, encoded: Encoded) -> Array:
        return self.edges.searchsorted(self.centre.predict(encoded))


class Classified(NamedTuple):
    """The classes, if there are several; that of each training row; and their centre's influence and settings."""

    classes: Classes | None
    class_of: Array
    influence: Floats
    settings: dict[str, Any]


def learn_classes(task: Task, sample: Task, rows: Array, held_out: HeldOut, is_given_any: bool) -> Classified:
    """The record is of some of the sample, which has these `rows` of the task."""
    single = Classified(None, np.zeros(len(task.y), np.intp), np.zeros(len(task.signs)), {})
    held_out = held_out.take(np.flatnonzero(held_out.y)) if is_given_any else held_out
    if len(held_out) < 2 * LEAST_ROWS:
        return single
    judged = sample.take(held_out.rows)
    problem = judged.with_outcomes(distances_from_middle(held_out, is_given_any), judged.training.w).make_problem()
    if (found := cross_fit(ADDITIVE, problem.blind_to(np.flatnonzero(task.signs)))) is None:
        return single
    edges = edges_of(found.held_out, problem.target.y, problem.target.weights_of(), problem.units)
    if not edges:
        return single._replace(settings=found.settings)
    classes = Classes(found.centre, np.array(edges), np.ones((2, len(edges) + 1)))
    class_of = predicted(classes, task)
    class_of[rows[held_out.rows]] = classes.edges.searchsorted(problem.target.in_users_order(found.held_out))
    return Classified(classes, class_of, found.influence, found.settings)
