"""Node losses: their settings, and the loss of every prefix of a sequence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._native import Floats, check, ffi, lib, pointer
from ._stored import Stored

CRITERIA = {"crps": lib.SW_CRPS, "pinball": lib.SW_PINBALL, "squared_error": lib.SW_SQUARED_ERROR}
ALGORITHMS = {"auto": lib.SW_AUTO, "portable": lib.SW_PORTABLE, "textbook": lib.SW_TEXTBOOK}
DEFAULT_LEVELS = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class Loss(Stored):
    """A criterion and the way it is computed. Only the pinball criterion has levels."""

    criterion: str
    quantiles: tuple[float, ...] = ()
    leave_one_out: bool = False
    algorithm: str = "auto"
    _levels: Floats = field(init=False, compare=False, repr=False)

    @classmethod
    def of(cls, criterion: Any, quantiles: Any, leave_one_out: Any = False, algorithm: Any = "auto") -> "Loss":
        name = _checks.choice("criterion", criterion, CRITERIA)
        levels = _checks.levels("quantiles", DEFAULT_LEVELS if quantiles is None else quantiles, criterion=True)
        return cls(
            name,
            tuple(sorted(levels.tolist())) if name == "pinball" else (),
            _checks.flag("leave_one_out", leave_one_out),
            _checks.choice("algorithm", algorithm, ALGORITHMS),
        )

    def __post_init__(self) -> None:
        self._derive(_levels=np.array(self.quantiles, np.float64))

    def struct(self) -> tuple[Any, ...]:
        """The fields of an sw_loss, valid while this object lives."""
        levels = self._levels
        return CRITERIA[self.criterion], ALGORITHMS[self.algorithm], self.leave_one_out, len(levels), pointer(levels)


def prefix_losses(
    y: ArrayLike,
    criterion: str = "crps",
    *,
    quantiles: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    leave_one_out: bool = False,
    algorithm: str = "auto",
) -> Floats:
    """The node loss of every prefix: entry k is the loss of ``y[:k+1]``.

    `criterion` is ``"crps"``, ``"pinball"`` (summed over `quantiles`, by default 0.1, 0.5 and 0.9) or
    ``"squared_error"``. Weights are frequencies and are not rescaled. A leave-one-out loss is infinite
    until the weight reaches 2. `algorithm` is ``"auto"``, ``"portable"`` or ``"textbook"``.
    """
    loss = Loss.of(criterion, quantiles, leave_one_out, algorithm)
    values = _checks.targets(y)
    w = _checks.weights(sample_weight, len(values))
    kept = np.ones(len(values), bool) if w is None else w > 0
    values, w = values[kept], None if w is None else w[kept]
    out = np.full(len(values) + 1, np.inf if loss.leave_one_out else 0.0)
    settings = ffi.new("sw_loss *", loss.struct())
    check(lib.sw_prefix_losses(settings, pointer(values), pointer(w), len(values), pointer(out[1:])), "prefix losses")
    return out[np.cumsum(kept)]
