"""A fitted event model."""

from dataclasses import dataclass

import numpy as np

from ..._base.findings import note
from ..._base.native import Floats
from ..._base.stored import require
from ..._data.training import check_exposures
from ..._encoding.schema import Encoded
from ..._forecasts.distributions import Distributions
from ..._forecasts.events import Family
from ..._forecasts.forecast import Forecast
from ..._forecasts.wrappers import Inverse
from ..._trees.partition import Partition
from ..adjust.adjustment import Context, adjusted
from ..model import StackedModel
from ..problem.task import without_exposure
from ..totals.rows import RowCopula
from ..totals.scores import Blocks, Draws
from ..totals.together import Together
from .frequency_severity import totals_of
from .rate import Rate

_FAR = 10  # times the longest exposure in fitting


@dataclass(frozen=True, eq=False)
class EventModel(StackedModel):
    """A row expects `frequency` times its exposure in events, each of a mean `severity`. `family` has the distribution
    of its total, in units of that. The `wide` one is the fallback, and allows for all that the columns do to a rate.

    `exposure` is that feature, and `longest` its greatest value in fitting. `one_rate` is the frequency and the
    severity of all the training rows together.
    """

    exposure: int | None
    longest: float
    frequency: Rate
    severity: Rate
    family: Family
    wide: Family
    one_rate: tuple[float, float]
    copula: RowCopula

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.frequency) is type(self.severity) is Rate and len(self.one_rate) == 2, "unknown rates")

    @property
    def partitions(self) -> tuple[Partition, ...]:
        return ()

    def _check(self, exposure: Floats, title: str) -> None:
        check_exposures(exposure, title, in_order=False)
        if (exposure > _FAR * self.longest).any():
            note(
                "far exposure",
                f"exposure_column, {title}, was at most {self.longest:g} in fitting, but is {exposure.max():g} here. "
                "The mean follows it, but the spread is untested. For many risks together, give each its row and call "
                "predict_total.",
            )

    def distributions(self, encoded: Encoded) -> Distributions:
        encoded, exposure = without_exposure(encoded, self.exposure)
        if self.exposure is not None:
            self._check(exposure, self.schema.title(self.exposure))
        rows = self.features_of(encoded)
        events = self.frequency.predict(rows) * exposure
        severities = self.severity.predict(rows)
        context = Context(features=rows, fallback=lambda some: totals_of(self.wide, events[some], severities[some]))
        return adjusted(totals_of(self.family, events, severities), self.adjustments, context)

    def naive_losses(self, encoded: Encoded, y: Floats, inverse: Inverse, constant: Floats) -> tuple[str, Floats]:
        if self.exposure is None:
            return super().naive_losses(encoded, y, inverse, constant)
        frequency, severity = self.one_rate
        totals = totals_of(self.wide, frequency * encoded.x[:, self.exposure], np.full(len(y), severity))
        forecast = Forecast(adjusted(totals, self.adjustments, Context()))
        return "one rate times the exposure", inverse.of_forecast(forecast).crps(y)

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        rows, _ = without_exposure(together.encoded, self.exposure)
        return self.copula.scores(self.features_of(rows), np.arange(len(rows.x)), together, draws)

    def paragraphs(self) -> list[str]:
        return self.choices.paragraphs("out-of-bag loss", [])
