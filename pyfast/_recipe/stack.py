"""The stack: non-negative weights on the centres that sum to 1 and have the least held-out absolute error."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from .._base.native import Floats
from .._base.stored import Stored, require
from .._data.schema import Encoded
from .centre import Centre

_STEPS = 20
_LEAST_ERROR = 1e-3  # of the mean error: a smaller one is not reweighted further
WORTH_KEEPING = 0.001  # of the loss: what a centre or a member must save


def absolute_error(errors: Floats, w: Floats | None) -> float:
    return float(np.average(np.abs(errors), weights=w))


def stack_weights(errors: Floats, w: Floats | None) -> Floats:
    """For each centre's column of errors. Least squares that weighs each row by 1/|its error| is least absolute error,
    so that is repeated. A last row asks the weights to sum to 1, which fixes only their common scale."""
    count = errors.shape[1]
    errors, weights = errors / (np.abs(errors).max() or 1), np.full(count, 1 / count)
    for _ in range(_STEPS):
        sizes = np.abs((errors * weights).sum(axis=1))
        if not sizes.any():
            break
        row_weights = (1 if w is None else w) / np.maximum(sizes, _LEAST_ERROR * sizes.mean())
        scaled = errors * np.sqrt(row_weights / (row_weights * sizes**2).sum())[:, None]
        weights = nnls(np.vstack([scaled, np.ones(count)]), np.append(np.zeros(len(errors)), 1), maxiter=1000)[0]
        weights /= weights.sum()
    return weights


def frugal_weights(errors: Floats, w: Floats | None) -> Floats:
    """The same, without the centres that save too little. The last, which cost most, are let go first."""
    weights = stack_weights(errors, w)
    for centre in reversed(range(len(weights))):
        others = (weights > 0) & (np.arange(len(weights)) != centre)
        if weights[centre] and others.any():
            without = np.zeros(len(weights))
            without[others] = stack_weights(errors[:, others], w)
            if absolute_error(errors @ without, w) <= (1 + WORTH_KEEPING) * absolute_error(errors @ weights, w):
                weights = without
    return weights


@dataclass(frozen=True, eq=False)
class Stack(Stored):
    """Each centre is held between `low` and `high`, so that no row, however far out, gets an absurd one."""

    centres: tuple[Centre, ...]
    weights: Floats
    low: float
    high: float

    def __post_init__(self) -> None:
        require(all(isinstance(centre, Centre) for centre in self.centres), "an unknown centre")
        require(self.weights.shape == (len(self.centres),) and self.centres, "weights of other centres")

    def held(self, predicted: Floats) -> Floats:
        return np.minimum(np.maximum(predicted, self.low), self.high)

    def combine(self, predictions: list[Floats]) -> Floats:
        return np.asarray(sum(weight * self.held(own) for weight, own in zip(self.weights, predictions, strict=True)))

    def predict(self, encoded: Encoded) -> Floats:
        return self.combine([centre.predict(encoded) for centre in self.centres])
