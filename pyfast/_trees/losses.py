"""Node losses: their settings, and the loss of every prefix of a sequence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.native import Floats, check, ffi, lib, pointer
from .._base.reference import documented
from .._base.stored import Stored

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
        name = checks.choice("criterion", criterion, CRITERIA)
        levels = checks.levels("quantiles", DEFAULT_LEVELS if quantiles is None else quantiles, criterion=True)
        return cls(
            name,
            tuple(sorted(levels.tolist())) if name == "pinball" else (),
            checks.flag("leave_one_out", leave_one_out),
            checks.choice("algorithm", algorithm, ALGORITHMS),
        )

    def __post_init__(self) -> None:
        self._derive(_levels=np.array(self.quantiles, np.float64))

    def struct(self) -> dict[str, Any]:
        """The fields of an sw_loss, valid while this object lives."""
        return {
            "criterion": CRITERIA[self.criterion],
            "algorithm": ALGORITHMS[self.algorithm],
            "leave_one_out": self.leave_one_out,
            "n_levels": len(self._levels),
            "levels": pointer(self._levels),
        }


def pinball_losses(y: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """ρ(y − q) for each row and level."""
    errors = y[:, None] - quantiles
    return np.asarray(np.maximum(levels * errors, (levels - 1) * errors))


@documented
def prefix_losses(
    y: ArrayLike,
    criterion: str = "crps",
    *,
    quantiles: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    leave_one_out: bool = False,
    algorithm: str = "auto",
) -> Floats:
    """Returns the node loss of every prefix: entry k is the loss of ``y[:k+1]``.

    Parameters
    ----------
    quantiles
        The pinball criterion's levels; by default 0.1, 0.5 and 0.9.
    sample_weight
        Frequencies, which are not rescaled.
    leave_one_out
        Score each unit of weight by the forecast made without it. The loss is then infinite until the weight reaches 2.
    """
    loss = Loss.of(criterion, quantiles, leave_one_out, algorithm)
    values = checks.targets(y)
    w = checks.weights(sample_weight, len(values))
    kept = np.ones(len(values), bool) if w is None else w > 0
    values = values[kept]
    w = None if w is None else w[kept]
    out = np.full(len(values) + 1, np.inf if loss.leave_one_out else 0.0)
    settings = ffi.new("sw_loss *", loss.struct())
    check(lib.sw_prefix_losses(settings, pointer(values), pointer(w), len(values), pointer(out[1:])), "prefix losses")
    return out[np.cumsum(kept)]
