"""The contract of a member, which forecasts whole distributions; and the plain forest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from ..._base.native import ffi, lib, pointer
from ..._base.stored import Stored, require
from ..._encoding.schema import Encoded
from ..._forecasts.distributions import Distributions
from ..._forecasts.mixture import Mixture, OutOfBag
from ..._trees.leaves import Leaves
from ..._trees.partition import Partition, route


class Member(Stored, ABC):
    @abstractmethod
    def forecast(self, encoded: Encoded) -> Distributions: ...


@dataclass(frozen=True, eq=False)
class Forest(Member):
    """Its `leaves` hold the points of a grid. They are pooled, so that small ones do not cancel uneven weights."""

    partitions: tuple[Partition, ...]
    leaves: Leaves
    trees: Any = field(init=False)

    def __post_init__(self) -> None:
        partitions = self.partitions
        require(partitions and all(type(each) is Partition for each in partitions), "a member without trees")
        require(len({each.n_features for each in partitions}) == 1, "trees of different tables")
        require(type(self.leaves) is Leaves, "leaves of other trees")
        self.leaves.check(partitions)
        pairs = zip(partitions, self.leaves.roots, strict=True)
        self._derive(trees=ffi.new("sw_tree[]", [each.struct() | self.leaves.struct(root) for each, root in pairs]))

    @classmethod
    def of(cls, grown: OutOfBag) -> "Forest":
        """Return the same trees and leaves, without their training rows."""
        return cls(tuple(tree.partition for tree in grown.ensemble.trees), grown.leaves)

    @property
    def n_features(self) -> int:
        return self.partitions[0].n_features

    @property
    def is_pooled(self) -> bool:
        return self.leaves.values.w is not None

    def struct(self) -> dict[str, Any]:
        """Return its fields of an sw_member."""
        mixing = lib.SW_POOLED if self.is_pooled else lib.SW_EQUAL
        return {
            "forest": self.leaves.mixture_fields,
            "tallies": pointer(self.leaves.tallies, "float"),
            "mixing": mixing,
        }

    def forecast(self, encoded: Encoded) -> Mixture:
        require(encoded.x.shape[1] == self.n_features, "trees do not match the columns")
        return Mixture(self.leaves, route(self.trees, encoded), self.is_pooled)
