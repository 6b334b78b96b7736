"""The rows that judge the members, and the members' out-of-bag quantiles of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._base.native import Array, Floats
from ..._forecasts.coverage import Coverage
from ..._trees.losses import pinball_losses
from ..members.grow import Grown
from ..problem.problem import SCORED_ROWS, Problem

LEVELS = np.arange(1, 20)[None] / 20
"""Their mean pinball loss is near half the CRPS, and the outer two are the ends of a 90% interval."""


def mean_pinball(quantiles: Floats, y: Floats, w: Floats | None) -> float:
    return float(np.average(pinball_losses(y, quantiles, LEVELS).mean(axis=1), weights=w))


@dataclass(frozen=True, eq=False)
class Scored:
    """Only rows that every member has a forecast of. On a tiny table there may be none."""

    problem: Problem
    rows: Array
    quantiles: dict[str, Floats]

    @classmethod
    def of(cls, problem: Problem, grown: Mapping[str, Grown]) -> "Scored":
        return cls(problem, problem.some_rows("scored", SCORED_ROWS), {}).with_members(grown)

    def with_members(self, grown: Mapping[str, Grown]) -> "Scored":
        members = [each.member for each in grown.values()]
        found = self.problem.workers.map(lambda member: member.out_of_bag(self.users_rows).ppf(LEVELS), members)
        quantiles = self.quantiles | dict(zip(grown, found, strict=True))
        is_known = ~np.isnan([own[:, 0] for own in quantiles.values()]).any(axis=0)
        return Scored(self.problem, self.rows[is_known], {name: own[is_known] for name, own in quantiles.items()})

    @property
    def users_rows(self) -> Array:
        return self.problem.target.users_rows(self.rows)

    @cached_property
    def y(self) -> Floats:
        return self.problem.target.y[self.rows]

    @cached_property
    def w(self) -> Floats:
        return self.problem.target.weights_of(self.rows)

    @cached_property
    def units(self) -> Array:
        return self.problem.units_of(self.rows)

    @cached_property
    def losses(self) -> dict[str, float]:
        return {name: self.loss(own) for name, own in self.quantiles.items()}

    def loss(self, quantiles: Floats) -> float:
        return mean_pinball(quantiles, self.y, self.w) if len(self.rows) else np.nan

    def coverage(self, quantiles: Floats) -> Coverage:
        """Of the intervals between the outermost quantiles."""
        return Coverage.of(quantiles[:, [0, -1]], self.y, self.w, self.units)
