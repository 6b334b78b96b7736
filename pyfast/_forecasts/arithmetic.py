"""A user's shifts and scales of a forecast, however many there are.

Each is applied by itself, so that it rounds as the same sum on an outcome does. Were two joined into one, an atom could
move to the other side of a threshold that had gone through the same sums.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._base.cached import cached_property
from .._base.native import Floats
from .._base.stored import require
from .batches import Interleaved
from .distributions import Atoms, Distributions, Index
from .maps import Confined, Negated, OfOne


@dataclass(frozen=True, eq=False)
class Arithmetic(OfOne):
    """Each of the `steps` has a factor, then a shift, and then a positive divisor. It has a column for each row, or one
    for all."""

    steps: tuple[Floats, ...]

    @classmethod
    def of(
        cls, base: Distributions, factor: Floats | float = 1, shift: Floats | float = 0, divisor: Floats | float = 1
    ) -> "Arithmetic":
        step = np.array([np.broadcast_to(each, len(base)) for each in (factor, shift, divisor)], np.float64)
        if (step == step[:, :1]).all():
            step = step[:, :1].copy()
        if isinstance(base, Arithmetic):
            return cls(base.base, (*base.steps, step))
        return cls(base, (step,))

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        shapes = (3, 1), (3, len(fields["base"]))
        require(all(step.shape in shapes for step in fields["steps"]), "unknown arithmetic")
        return cls(**fields)

    @cached_property
    def _signs(self) -> Floats:
        """Whether each row's outcomes keep their order, reverse it, or all become one."""
        signs = np.ones(len(self))
        for factor, _, _ in self.steps:
            signs *= np.sign(factor)
        return signs

    @cached_property
    def _in_order(self) -> Distributions:
        """The base times the signs. A factor of zero must give zero even where a forecast is infinite."""
        take = self.base.take
        by_sign = [lambda rows: Negated(take(rows)), lambda rows: Confined(take(rows), 0, 0), take]
        return Interleaved.of(self._signs.astype(np.intp) + 1, by_sign)

    def _applied(self, in_order: Floats, spread: Callable[[Floats], Floats]) -> Floats:
        """`spread` gives each value its row's number."""
        values = in_order * spread(self._signs)
        for step in self.steps:
            factor, shift, divisor = step[:, 0] if step.shape[1] == 1 else map(spread, step)
            values = (values * factor + shift) / divisor
        return values

    def take(self, index: Index) -> "Arithmetic":
        steps = tuple(step if step.shape[1] == 1 else step[:, index] for step in self.steps)
        return replace(self, base=self.base.take(index), steps=steps)

    @property
    def in_seconds(self) -> bool:
        only_shifts = all(((factor == 1) & (divisor == 1)).all() for factor, _, divisor in self.steps)
        return self.base.in_seconds and only_shifts

    def check_outcomes(self, y: Floats) -> None:
        for factor, shift, divisor in reversed(self.steps):
            y = (y * divisor - shift) / np.where(factor, factor, np.nan)
        self.base.check_outcomes(y)

    def ppf(self, levels: Floats) -> Floats:
        return self._applied(self._in_order.ppf(levels), lambda numbers: numbers[:, None])

    def mean(self) -> Floats:
        return self._applied(self._in_order.mean(), np.asarray)

    def atoms(self) -> Atoms:
        atoms = self._in_order.atoms()
        return atoms._replace(values=self._applied(atoms.values, atoms.per_atom))
