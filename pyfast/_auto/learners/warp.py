"""A Box–Cox transformation of the target, for a learner that assumes errors of one size.
`pyref/auto/learners/warp.py` is the specification."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._base.native import Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._trees.compact import Cells
from ..._trees.grid import blurred
from ..problem.target import Target
from .centre import Candidate, Centre, exponential

_LEAST_GAIN = 0.01  # of the log-likelihood for each row, which is as much as 1% of the error


@dataclass(frozen=True, eq=False)
class Warp(Stored):
    """It takes y to (y + shift)^power, or to its logarithm if the power is 0."""

    power: float = 1.0
    shift: float = 0.0

    def __post_init__(self) -> None:
        require(self.power in (0, 0.5, 1), "an unknown warp")

    @classmethod
    def learn(cls, target: Target, incumbent: Floats | None) -> "Warp":
        """Return the one under which the incumbent's errors are likeliest to be normal. A rate is left alone, since a
        warped centre is no mean."""
        y = target.y
        if incumbent is None or y.min() < 0 or not y.any() or target.loss.has_log_link:
            return cls()
        positive = np.sort(y[y > 0])
        shift = 0.0 if y.min() > 0 else float(blurred(positive, np.array([len(positive) // 10]))[0])
        predicted = np.maximum(incumbent[: target.n], y.min())

        def log_loss(warp: "Warp") -> float:
            error = target.average((warp.of(y) - warp.of(predicted)) ** 2)
            jacobian = target.average(warp.log_slope(y)) if warp.power != 1 else _LEAST_GAIN
            return (np.log(error) / 2 if error > 0 else -np.inf) - jacobian

        return min([cls(), cls(0.5, shift), cls(0.0, shift)], key=log_loss)

    def of(self, y: Floats) -> Floats:
        return np.asarray((y + self.shift) ** self.power if self.power else np.log(y + self.shift))

    def log_slope(self, y: Any) -> Any:
        return np.log(self.power or 1) + (self.power - 1) * np.log(y + self.shift)

    def usual_slope(self, target: Target) -> float:
        return 1.0 if self.power == 1 else float(np.exp(self.log_slope(target.mean)))

    def back(self, values: Floats) -> Floats:
        if self.power == 1:
            return values
        return (np.maximum(values, 0) ** 2 if self.power else exponential(values)) - self.shift

    def predictions(self, target: Target, incumbent: Floats | None) -> Floats | None:
        return incumbent if incumbent is None or self.power == 1 else self.of(np.maximum(incumbent, target.y.min()))

    def restored(self, target: Target, inner: Candidate) -> Candidate:
        """Return a centre of the warped target as one of the target."""
        if self.power == 1:
            return inner
        influence = inner.influence / self.usual_slope(target)
        return Candidate(Warped(inner.centre, self), self.back(inner.held_out), influence, inner.settings)


@dataclass(frozen=True, eq=False)
class Warped(Centre):
    """A centre that was fitted to the warped target."""

    inner: Centre
    warp: Warp

    def predict(self, encoded: Encoded) -> Floats:
        return self.warp.back(self.inner.predict(encoded))

    def compacted(self, cells: Cells) -> "Warped":
        return replace(self, inner=self.inner.compacted(cells))
