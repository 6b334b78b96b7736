"""Level recalibration: if 90% intervals miss too many held-out rows, they are taken further out in the forecast."""

from dataclasses import dataclass

import numpy as np

from ..._base.findings import warn
from ..._base.stored import require
from ..._forecasts.coverage import AIM
from ..._forecasts.distributions import Distributions
from ..._forecasts.tails import TAIL, MovedLevels
from ..scoring.held_out import HeldOut
from .adjustment import Adjustment, Context

TAILS = np.array([TAIL, 0.04, 0.03, 0.02, 0.01, 0.005])  # down to what 200 rows can show


@dataclass(frozen=True, eq=False)
class Recalibration(Adjustment):
    """A 90% interval leaves out `tail` of the forecast on each side."""

    tail: float

    def __post_init__(self) -> None:
        require(0 < self.tail <= TAIL, "an unknown tail")

    @classmethod
    def learn(cls, held_out: HeldOut, warns: bool = True) -> "Recalibration | None":
        """Return the first of TAILS that covers 90%, or else the last; or None, unless the coverage is short."""
        if not len(held_out) or not held_out.coverage(held_out.quantiles[:, [0, -1]]).is_short:
            return None
        ends = held_out.forecasts.ppf(np.append(TAILS[::-1], 1 - TAILS)[None])
        coverages = [held_out.coverage(ends[:, [len(TAILS) - 1 - k, len(TAILS) + k]]) for k in range(len(TAILS))]
        if warns and coverages[-1].is_poor:
            warn(
                f"This model's 90% intervals cover only {coverages[-1].share:.0%} of its out-of-bag rows, however far "
                "out in its forecasts they are taken. A ConformalRegressor around it allows for that."
            )
        covering = [tail for tail, found in zip(TAILS.tolist(), coverages, strict=True) if found.share >= AIM]
        return cls(max(covering, default=float(TAILS[-1])))

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        return MovedLevels(forecasts, self.tail)

    def notes(self) -> list[str]:
        return [f"To cover its held-out rows, a 90% interval is the blend's {1 - 2 * self.tail:.0%} one."]
