"""The frequency–severity model: a row expects its frequency times its exposure in events, each of a mean severity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._forecasts.maps import Lattice
from ..adjust.support import find_lattice
from ..learners.centre import Learner
from ..problem.task import Task
from .arrivals import Arrivals
from .caps import uncensored
from .classes import Classes
from .frequency import learn_frequency
from .rate import Learned, Rate, constant_rate, learn_rate, predicted
from .successes import EM_STEPS, Share, learn_share, uncapped, with_hidden

Kind = Literal["count", "cost", "successes", "binary"]
"""A binary target is 0 or its cap."""

ONES = 0.05  # of the rows with an event. Counts have at least so many ones; costs in whole money have next to none
RARE = 0.25  # of the rows. Where fewer have an event, the ordinary centres see too little to be worth their time


def lattice_of(y: Floats) -> Lattice | None:
    """Return the targets' lattice, which passes through zero. Whole numbers lie on one, however few they are."""
    found = find_lattice(np.sort(np.append(0, y)))
    return Lattice(0.0, 1.0, 1.0) if found is None and (y == np.rint(y)).all() and y.max() < 2**40 else found


def is_count(y: Floats) -> bool:
    """Return whether these are whole numbers, of which enough are 1."""
    return bool((y == np.rint(y)).all() and (y[y > 0] == 1).mean() >= ONES)


def may_be_large_count(y: Floats) -> bool:
    """Return whether these are whole numbers with next to no zeros, so that the lack of ones says nothing."""
    lattice = lattice_of(y)
    return lattice is not None and lattice.spacing == 1 and bool((y == 0).mean() < ONES)


def is_rare(task: Task) -> bool:
    return bool(np.average(task.y > 0, weights=task.w) < RARE)


class FrequencySeverity(NamedTuple):
    """The two rates. `events` and `severities` are for every training row, and are held out for the `sampled` ones.
    `y` has the targets as they are learned, and `means` their forecasts by the whole model. Successes also have a rate
    of `failures`."""

    kind: Kind
    frequency: Learned
    severity: Learned
    arrivals: Arrivals
    events: Floats
    severities: Floats
    sampled: Array
    y: Floats
    means: Floats
    failures: Learned | None = None

    @property
    def influence(self) -> Floats:
        of_failures = 0 if self.failures is None else self.failures.influence
        return np.hypot(self.frequency.influence + of_failures, self.severity.influence)

    @property
    def per_exposure(self) -> Rate | Share:
        return self.frequency.rate if self.failures is None else Share(self.frequency.rate, self.failures.rate)

    def balanced_in(self, classes: Classes, class_of: Array, task: Task) -> tuple["FrequencySeverity", Classes]:
        """Return it with factors by which each class adds up to its own outcomes. `class_of` is held out."""
        if self.kind not in ("count", "cost"):
            return self, classes
        fitted = predicted(classes, task)
        seen, expected = (np.bincount(fitted, task.w * own, len(classes.edges) + 1) for own in (self.y, self.means))
        factors = np.ones(classes.factors.shape)
        np.divide(seen, expected, out=factors[int(self.kind == "cost")], where=seen > 0)
        events, severities = factors[:, class_of] * [self.events, self.severities]
        return self._replace(events=events, severities=severities), replace(classes, factors=factors)

    def as_successes(self, task: Task, sample: Task) -> "FrequencySeverity":
        """Under a cap the rows that cannot pass it give a first share, and EM then finds what it hides in the rest."""
        known = self.frequency if uncapped(task).all() else None
        y, trials = uncapped(task) * [task.y, task.exposure]
        successes, failures, chances = learn_share(task, sample, self.sampled, y, trials, known)
        for _ in range(0 if known else EM_STEPS):
            y = with_hidden(task, chances)
            successes, failures, chances = learn_share(task, sample, self.sampled, y, task.exposure)
        events = task.exposure * chances
        return self._replace(kind="successes", frequency=successes, failures=failures, events=events, y=y)


def _kind_of(sample: Task) -> Kind:
    if np.array_equal(np.unique(sample.y), [0, sample.limits[1]]):
        return "binary"
    return "count" if is_count(sample.y) or may_be_large_count(sample.y) else "cost"


def fit_frequency_severity(task: Task, sample: Task, rows: Array, ordinary: Sequence[Learner]) -> FrequencySeverity:
    """Return the model that is learned from a sample, which has these `rows` of the task."""
    if is_rare(sample):
        ordinary = ()
    kind = _kind_of(sample)
    every_y, y = uncensored(task, sample) if kind == "cost" else (task.y, sample.y)
    if kind == "count":
        frequency, arrivals = learn_rate(sample, y, sample.exposure, ordinary), Arrivals()
    else:
        frequency, arrivals = learn_frequency(sample)
    if kind == "cost":
        severity = learn_rate(sample, y, arrivals.given_any(frequency.held_out * sample.exposure) * (y > 0), ordinary)
    else:
        severity = constant_rate(sample, sample.limits[1] if kind == "binary" else 1.0)

    # The forecasts of the training rows must add up to their outcomes.
    events = predicted(frequency.rate, task) * task.exposure
    severities = predicted(severity.rate, task)
    if kind == "binary":
        balance = arrivals.factor_for(events, (task.y > 0).astype(float), task.w)
    else:
        balance = float(task.w @ every_y / (task.w @ (events * severities)))
    if kind == "cost":
        severity = severity.times(balance)
        severities *= balance
    else:
        frequency = frequency.times(balance)
        events *= balance

    means = events * severities
    events[rows] = frequency.held_out * sample.exposure
    severities[rows] = severity.held_out
    return FrequencySeverity(kind, frequency, severity, arrivals, events, severities, rows, every_y, means)
