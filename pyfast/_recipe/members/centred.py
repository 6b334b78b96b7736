"""The centred member: the stack, and a forest of what remains."""

from dataclasses import dataclass, field

import numpy as np

from ..._base.native import Floats
from ..._data.schema import Encoded
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.maps import Affine
from ..._trees.wild import within_fences
from ..problem.forests import grow_ensemble, smooth
from ..problem.problem import Problem
from ..stack.stack import Stack, Stacked
from .member import Forest, Member
from .scale import Scale


@dataclass(frozen=True, eq=False)
class Centred(Member):
    """The stack, plus its scale times a forest of the scaled residuals, which sees the features and nothing else.

    Residuals are multiplied by `factor`; for a new row also by `sharpening`, since its centre is better than a
    held-out one.
    """

    stack: Stack
    held_out: Floats
    residuals: Forest
    sharpening: float
    factor: float = 1.0
    scale: Scale = field(default_factory=Scale)

    def forecast(self, encoded: Encoded) -> Distributions:
        centre = self.stack.predict(encoded)
        return Affine(self.residuals.forecast(encoded), self.factor * self.sharpening * self.scale.at(centre), centre)

    def out_of_bag(self, rows: Index) -> Distributions:
        centre = self.held_out[rows]
        return Affine(self.residuals.out_of_bag(rows), self.factor * self.scale.at(centre), centre)


def _scaled(residuals: Floats, scales: Floats) -> Floats:
    """A wild residual says nothing of its scale. So what lies beyond the fences is measured in the greatest one, and no
    other row can be forecast a larger excess than was seen."""
    scaled = residuals / scales
    fenced = within_fences(scaled)
    return np.where(fenced == scaled, scaled, fenced + (scaled - fenced) * scales / scales.max())


def grow_centred(problem: Problem, stacked: Stacked) -> tuple[Centred, Floats]:
    """The member, and each feature's share of its forest's gains."""
    target = problem.target
    centre = stacked.held_out[: problem.n]
    # A scale that follows the centre could move a quantile against a constraint.
    scale = Scale() if problem.is_constrained else Scale.learn(centre, target.y, target.weights_of())
    remaining = problem.with_true_values(_scaled(target.true.y - centre, scale.at(centre)))
    ensemble, gains = grow_ensemble(remaining, "centred", smooth(remaining))
    held_out = target.in_users_order(stacked.held_out)
    return Centred(stacked.stack, held_out, Forest(ensemble), stacked.sharpening, scale=scale), gains
