"""A user's shifts and scales of a forecast, however many there are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.native import Floats
from .._base.stored import require
from .batches import Interleaved
from .distributions import Atoms, Distributions, Index
from .maps import Affine, Confined, Divided, Negated, OfOne

# The latest steps are kept apart, so that they round as the same sums on the outcomes do. Earlier ones are joined.
MOST_STEPS = 8


def _times(base: Distributions, factor: Floats) -> Distributions:
    """A factor of zero must give zero even where a forecast is infinite."""
    by_sign = [lambda rows: Negated(base.take(rows)), lambda rows: Confined(base.take(rows), 0, 0), base.take]
    return Interleaved.of(np.sign(factor).astype(np.intp) + 1, by_sign)


def _joined(first: Floats, second: Floats) -> Floats:
    """One step that does both."""
    factor, shift, divisor = first
    next_factor, next_shift, next_divisor = second
    return np.array([factor / divisor * next_factor, shift / divisor * next_factor + next_shift, next_divisor])


@dataclass(frozen=True, eq=False)
class Arithmetic(OfOne):
    """Each of the `steps` has a factor, then a shift, and then a positive divisor, for each row."""

    steps: Floats

    def __post_init__(self) -> None:
        require(self.steps.shape[1:] == (3, len(self.base)) and len(self.steps) <= MOST_STEPS, "unknown arithmetic")

    @classmethod
    def of(
        cls, base: Distributions, factor: Floats | float = 1, shift: Floats | float = 0, divisor: Floats | float = 1
    ) -> "Arithmetic":
        steps = [np.array([np.broadcast_to(each, len(base)) for each in (factor, shift, divisor)], np.float64)]
        if isinstance(base, Arithmetic):
            steps = [*base.steps, *steps]
            base = base.base
        if len(steps) > MOST_STEPS:
            steps[:2] = [_joined(*steps[:2])]
        return cls(base, np.array(steps))

    @cached_property
    def _nested(self) -> Distributions:
        result = self.base
        for factor, shift, divisor in self.steps:
            result = Affine(_times(result, factor), np.abs(factor), shift)
            if (divisor != 1).any():
                result = Divided(result, divisor)
        return result

    def take(self, index: Index) -> "Arithmetic":
        return Arithmetic(self.base.take(index), self.steps[:, :, index])

    @property
    def in_seconds(self) -> bool:
        return self._nested.in_seconds

    def check_outcomes(self, y: Floats) -> None:
        self._nested.check_outcomes(y)

    def ppf(self, levels: Floats) -> Floats:
        return self._nested.ppf(levels)

    def mean(self) -> Floats:
        return self._nested.mean()

    def atoms(self) -> Atoms:
        return self._nested.atoms()
