"""A rate as a function of the columns, and how one is learned from totals and their exposures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._trees.outliers import fences
from ..learners.centre import Learner
from ..learners.stack import Score, Stack, Stacked, stack_centres
from ..learners.tree_sum import TreeSum
from ..problem.outliers import winsorised_unless_explained
from ..problem.target import POISSON_DEVIANCE
from ..problem.task import Task

HARMLESS = 0.01  # of the total: so little beyond the fences cannot mislead a centre
_BLOCK_ROWS = 2**14  # which bounds the memory of a prediction


@dataclass(frozen=True, eq=False)
class Rate(Stored):
    """`factor` times a power of the stack over its `usual` value."""

    stack: Stack
    usual: float
    factor: float
    power: float = 1.0

    def __post_init__(self) -> None:
        require(type(self.stack) is Stack, "a rate without centres")

    def of_stack(self, values: Floats) -> Floats:
        return self.factor * (values / self.usual) ** self.power

    def predict(self, encoded: Encoded) -> Floats:
        return self.of_stack(self.stack.predict(encoded))


class Learned(NamedTuple):
    """A rate; its stack's held-out value for each row of the sample; and the rest of what `Stacked` says of that."""

    rate: Rate
    stack_held_out: Floats
    stack_influence: Floats
    scores: tuple[Score, ...]
    settings: dict[str, dict[str, Any]]

    @property
    def held_out(self) -> Floats:
        return self.rate.of_stack(self.stack_held_out)

    @property
    def influence(self) -> Floats:
        """The standard deviation of what each feature adds to the rate's logarithm."""
        return self.rate.power * self.stack_influence / self.rate.usual

    def times(self, factor: float) -> "Learned":
        return self._replace(rate=replace(self.rate, factor=self.rate.factor * factor))


class _Predictor(Protocol):
    def predict(self, encoded: Encoded) -> Array: ...


def predicted(model: _Predictor, task: Task) -> Array:
    """Return its prediction for every training row."""
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(task.y), _BLOCK_ROWS)]
    return np.concatenate(list(task.workers.map(lambda rows: model.predict(task.features_of(rows)), blocks)))


def _winsorised(task: Task, totals: Floats, exposure: Floats) -> Floats:
    """Return the totals with any outlier clipped. Each is judged beside what was expected of its row, plus a typical
    total. So neither one event in a short exposure nor many in a long one are outliers."""
    w = task.w
    expected = exposure * (w @ totals) / (w @ exposure)
    yardsticks = expected + np.median(totals[totals > 0])
    ratios = totals / yardsticks
    excess = (ratios - np.minimum(ratios, fences(np.sort(ratios[exposure > 0]))[1])) * yardsticks
    if w @ excess <= HARMLESS * (w @ totals):
        return totals
    problem = task.with_outcomes(ratios, w * (exposure > 0)).make_problem()
    ratios[problem.target.users_rows(slice(problem.n))] = winsorised_unless_explained(problem).y
    return np.minimum(totals, ratios * yardsticks)


def constant_rate(task: Task, rate: float) -> Learned:
    d = len(task.features.n_categories)
    stack = Stack((TreeSum.of(1.0, [], d),), np.ones(1), 1.0, 1.0)
    return Learned(Rate(stack, 1.0, rate), np.ones(len(task.y)), np.zeros(d), (), {})


def learn_rate(task: Task, totals: Floats, exposure: Floats, ordinary: Sequence[Learner] = ()) -> Learned:
    """Return the rate of these totals. A row with no exposure is only predicted. The `ordinary` learners are tried
    beside those with a log link."""
    rates = _winsorised(task, totals, exposure) / np.where(exposure > 0, exposure, 1)
    problem = task.with_outcomes(rates, task.w * exposure).make_problem(POISSON_DEVIANCE)
    stacked = cast(Stacked, stack_centres(problem, ordinary))
    mean = problem.target.mean
    held_out = problem.target.in_users_order(stacked.held_out)
    return Learned(Rate(stacked.stack, mean, mean), held_out, stacked.influence, stacked.scores, stacked.settings)
