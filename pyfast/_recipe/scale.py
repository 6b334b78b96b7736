"""How the size of a residual follows its centre. This is all that a member learns from a held-out centre.

`pyref/own_target.py` says why no forest may see that centre, and why this may.
"""

from dataclasses import dataclass

import numpy as np

from .._base.native import Floats
from .._base.stored import Stored, require
from .._trees.wild import fences

POWERS = (0.25, 0.5, 0.75, 1.0)  # counts are near ½, and prices near 1
FLOOR = 0.05  # of the mean distance: a centre at the very end can still be wrong


@dataclass(frozen=True, eq=False)
class Scale(Stored):
    """(1 + distance/floor) to a power, for the centre's distance from one end of the targets. A negative `floor` means
    the upper end."""

    end: float = 0.0
    floor: float = 1.0
    power: float = 0.0

    def __post_init__(self) -> None:
        require(self.floor != 0 and 0 <= self.power <= 1, "an unknown scale")

    def at(self, centre: Floats) -> Floats:
        return np.asarray((1 + np.maximum((centre - self.end) / self.floor, 0)) ** self.power)

    @classmethod
    def learn(cls, centre: Floats, y: Floats, w: Floats | None) -> "Scale":
        """The end and the power under which the residuals are most likely, if they follow Laplace's law."""
        residuals = y - centre
        sizes = np.abs(np.clip(residuals, *fences(np.sort(residuals))))
        if not sizes.any():
            return cls()
        choices = [cls()]
        for end, inward in (float(y.min()), 1), (float(y.max()), -1):
            floor = FLOOR * float(np.average(np.maximum(inward * (centre - end), 0), weights=w))
            choices += [cls(end, inward * floor, power) for power in POWERS if floor > 0]

        def surprise(scale: Scale) -> float:
            scales = scale.at(centre)
            return float(np.average(np.log(scales), weights=w) + np.log(np.average(sizes / scales, weights=w)))

        return min(choices, key=surprise)
