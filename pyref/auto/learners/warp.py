"""A Box–Cox transformation of a target that is never negative: it is left alone, or its root or logarithm is taken.

A learner that assumes errors of one size does better on the scale where they have one. Of the three, the target gets
the one under which an incumbent's errors are likeliest to be normal. With g for the map, the negative log-likelihood of
a row is, up to a constant,

    ½·log(the mean of (g(y) − g(incumbent))²) − the mean of log g′(y).
"""

from math import exp, inf, log
from typing import NamedTuple

from ...grid import blurred
from ..problem.problem import Problem
from .centre import Candidate, Incumbent


class Warp(NamedTuple):
    """g(y) = (y + shift)^power, or its logarithm if the power is 0."""

    power: float = 1
    shift: float = 0

    def of(self, y: float) -> float:
        return float((y + self.shift) ** self.power) if self.power else log(y + self.shift)

    def slope(self, y: float) -> float:
        return float((self.power or 1) * (y + self.shift) ** (self.power - 1))

    def back(self, value: float) -> float:
        if self.power == 1:
            return value
        return (max(value, 0) ** 2 if self.power else exp(min(value, 700))) - self.shift

    def problem(self, problem: Problem) -> Problem:
        return problem.learning([self.of(float(y)) for y in problem.y])

    def predictions(self, problem: Problem, incumbent: Incumbent) -> Incumbent:
        least = -inf if self.power == 1 else float(min(problem.y))
        return incumbent and [self.of(max(value, least)) for value in incumbent]

    def restored(self, problem: Problem, inner: Candidate) -> Candidate:
        """Return a centre of the warped target as one of the target."""
        slope = self.slope(problem.average([*map(float, problem.y)]))
        influence = [size / slope for size in inner.influence]
        return Candidate(lambda row: self.back(inner.predict(row)), [*map(self.back, inner.held_out)], influence)


def learn_warp(problem: Problem, incumbent: Incumbent) -> Warp:
    """A target with zeros is first shifted by the first decile of its other values. A warp must gain 0.01 for each row.
    A rate is left alone, since a warped centre is no mean."""
    y = [*map(float, problem.y)]
    if incumbent is None or min(y) < 0 or max(y) == 0 or problem.point_loss.has_log_link:
        return Warp()
    positive = sorted(value for value in y if value > 0)
    shift = 0 if min(y) > 0 else blurred(positive, len(positive) // 10)

    def log_loss(warp: Warp) -> float:
        pairs = zip(y, incumbent, strict=True)
        error = problem.average([(warp.of(value) - warp.of(max(own, min(y)))) ** 2 for value, own in pairs])
        jacobian = problem.average([log(warp.slope(value)) for value in y])
        return (log(error) / 2 if error else -inf) - jacobian + 0.01 * (warp.power != 1)

    return min([Warp(), Warp(0.5, shift), Warp(0, shift)], key=log_loss)
