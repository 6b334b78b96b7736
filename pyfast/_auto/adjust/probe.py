"""Asking a fitted centre about training rows whose cells were altered."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._encoding.schema import Consulted, Encoded
from ..learners.scale import Scale
from ..learners.stack import Stacked
from ..problem.problem import Problem


class Probe(NamedTuple):
    """`given` has each training row's held-out predictions by the parts that read the user's table, which stay as they
    are. A feature's `proxies` move with it."""

    problem: Problem
    stacked: Stacked
    given: Consulted
    proxies: Mapping[int, list[int]] = {}

    @property
    def x(self) -> Floats:
        return self.problem.table.x.T[: self.problem.n]

    @property
    def held_out(self) -> Floats:
        return self.stacked.held_out[: self.problem.n]

    def predict(self, rows: Array, altered: Floats) -> Floats:
        given = {name: values[rows] for name, values in self.given.items()}
        encoded = Encoded(altered, self.problem.table.complete, given)
        return self.problem.workers.call(self.stacked.stack.predict, encoded)

    def scale_of(self, rows: Array, predicted: Floats) -> Scale:
        """Return how the size of these errors follows the prediction. Under constraints it may not."""
        target = self.problem.target
        return (
            Scale() if self.problem.is_constrained else Scale.learn(predicted, target.y[rows], target.weights_of(rows))
        )

    def variance_of(self, rows: Array, predicted: Floats) -> float:
        """Return that of normal errors with the same mean absolute value, which no few rows decide."""
        target = self.problem.target
        return float(np.pi / 2 * target.average(np.abs(target.y[rows] - predicted), rows) ** 2)
