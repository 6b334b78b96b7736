"""A fitted automatic forest of events."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .._base.native import Array, Floats
from .._base.stored import frozen, require
from .._data.schema import Encoded
from .._data.training import check_exposures
from .._forecasts.distributions import Distributions, Index
from .._forecasts.mixture import Mixture
from .._trees.filled import Tree
from .auto_fit import AutomaticFit
from .choices import Choices
from .members.member import Forest
from .problem.features import Features
from .rates.portfolio import without_exposure
from .rates.pricing import Pricing
from .totals.rows import RowCopula
from .totals.scores import Blocks, Draws


@dataclass(frozen=True, eq=False)
class RateFit(AutomaticFit):
    """`events` and `sizes` are held out, for each training row. `forest` only finds comparable rows, among the
    `sampled` ones. `words` and `tables` are for the summary."""

    features: Features
    exposure: int | None
    pricing: Pricing
    events: Floats
    sizes: Floats
    forest: Forest
    sampled: Array
    choices: Choices
    importances: Floats
    copula: RowCopula
    words: tuple[str, ...]
    tables: tuple[str, ...]

    def __post_init__(self) -> None:
        require(type(self.pricing) is Pricing and type(self.forest) is Forest, "unknown rates")
        require(self.features.schema is self.schema, "features of other columns")
        require(len(self.sampled) == len(self.targets.rows), "a sample of other rows")
        events = frozen(self.events, np.float64)
        self._derive(events=events, sizes=frozen(self.sizes, np.float64, events.shape))

    @property
    def trees(self) -> tuple[Tree, ...]:
        return self.forest.ensemble.trees

    def features_of(self, encoded: Encoded) -> Encoded:
        return self.features.of(encoded)  # no tree or centre reads the exposure, since it was constant in fitting

    def distributions(self, encoded: Encoded) -> Distributions:
        rows, exposure = without_exposure(encoded, self.exposure)
        if self.exposure is not None:
            check_exposures(exposure, self.schema.title(self.exposure), in_order=False)
            self.pricing.note_if_far(exposure, self.schema.title(self.exposure))
        return self.pricing.forecast(self.features_of(rows), exposure)

    def joint_scores(self, encoded: Encoded, units: Array, draws: Draws) -> Blocks:
        rows, _ = without_exposure(encoded, self.exposure)
        return self.copula.scores(self.features_of(rows), np.arange(len(units)), units, draws)

    def out_of_bag(self, rows: Index = slice(None)) -> Distributions:
        return self.pricing.of(self.events[rows], self.sizes[rows])

    def plain_mixtures(self, encoded: Encoded) -> list[tuple[float, Mixture]]:
        return [(1.0, self.forest.forecast(self.features_of(encoded)))]

    def row_weights(self, encoded: Encoded) -> csr_array:
        found = super().row_weights(encoded)
        shape = len(encoded.x), len(self.events)
        return csr_array((found.data, self.sampled[found.indices], found.indptr), shape=shape)

    def notes(self) -> list[str]:
        return list(self.words)

    def sections(self) -> list[str]:
        return list(self.tables)
