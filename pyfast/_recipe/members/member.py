"""What every member offers, and the plain forest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from ..._base.native import Array, lib
from ..._base.stored import Stored, require
from ..._data.schema import Encoded
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.mixture import Mixture
from ..._trees.compact import Cells, Routed, compacted
from ..._trees.filled import Ensemble


class Member(Stored, ABC):
    caveat: ClassVar[str | None] = None
    """What the summary must say of any model that holds such a member."""

    @abstractmethod
    def forecast(self, encoded: Encoded) -> Distributions: ...

    @abstractmethod
    def out_of_bag(self, rows: Index) -> Distributions:
        """Of training rows, by their place in the user's table."""

    def compacted(self, cells: Cells, keeps_cells: bool) -> Self:
        """Smaller to store: see `_trees/compact.py`."""
        return self


@dataclass(frozen=True, eq=False)
class Forest(Member):
    """Leaves are pooled, so that small ones do not cancel uneven weights."""

    ensemble: Ensemble

    def __post_init__(self) -> None:
        require(type(self.ensemble) in (Ensemble, Routed), "a member without trees")

    @property
    def _is_pooled(self) -> bool:
        return self.ensemble.targets.w is not None

    def _mixture(self, leaves: Array) -> Mixture:
        return Mixture(self.ensemble, leaves, self._is_pooled)

    def struct(self) -> dict[str, Any]:
        """Its fields of an sw_member."""
        trees = self.ensemble.structs
        mixing = lib.SW_POOLED if self._is_pooled else lib.SW_EQUAL
        return {"targets": self.ensemble.targets_struct, "n_trees": len(trees), "trees": trees, "mixing": mixing}

    def forecast(self, encoded: Encoded) -> Mixture:
        return self._mixture(self.ensemble.apply(encoded))

    def out_of_bag(self, rows: Index) -> Mixture:
        return self._mixture(self.ensemble.out_of_bag(rows))

    def compacted(self, cells: Cells, keeps_cells: bool) -> Self:
        return replace(self, ensemble=compacted(self.ensemble, cells, keeps_cells))
