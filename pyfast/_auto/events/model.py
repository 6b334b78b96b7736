"""A fitted event model."""

from dataclasses import dataclass

import numpy as np

from ..._base.findings import note
from ..._base.native import Floats
from ..._base.stored import require
from ..._data.training import check_exposures
from ..._encoding.schema import Encoded
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.forecast import Forecast
from ..._forecasts.wrappers import Inverse
from ..._trees.partition import Partition
from ..adjust.adjustment import Context, adjusted
from ..learners.scale import Scale
from ..model import StackedModel
from ..problem.task import without_exposure
from ..totals.rows import RowCopula
from ..totals.scores import Blocks, Draws
from ..totals.together import Together
from .classes import Classes
from .forms import AtEveryMean, totals_by_class, totals_of
from .rate import Rate
from .successes import Share

_FAR = 10  # times the longest exposure in fitting


@dataclass(frozen=True, eq=False)
class EventModel(StackedModel):
    """A row expects `frequency` times its exposure in events, each of a mean `severity`. Its class's member of
    `families` has the distribution of its total, in units of that. The `wide` one is the fallback, and allows for all
    that the columns do to a rate. Under a limit the severity has a `lift`, by the mean per exposure.

    `exposure` is that feature, and `longest` its greatest value in fitting. `one_rate` is the frequency and the
    severity of all the training rows together.
    """

    exposure: int | None
    longest: float
    frequency: Rate | Share
    severity: Rate
    lift: Scale
    classes: Classes | None
    families: tuple[AtEveryMean, ...]
    wide: AtEveryMean
    one_rate: tuple[float, float]
    copula: RowCopula

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.frequency) in (Rate, Share) and type(self.severity) is Rate, "unknown rates")
        require(type(self.lift) is Scale and len(self.one_rate) == 2, "unknown rates")
        require(isinstance(self.classes, Classes | None), "unknown rates")
        require(len(self.families) == 1 + (0 if self.classes is None else len(self.classes.edges)), "other classes")
        require(all(isinstance(own, AtEveryMean) for own in (*self.families, self.wide)), "an unknown family")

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
        rates, severities = self.frequency.predict(rows), self.severity.predict(rows)
        class_of = np.zeros(len(rates), np.intp)
        if self.classes is not None:
            class_of = self.classes.predict(rows)
            rates, severities = self.classes.factors[:, class_of] * [rates, severities]
        events, severities = rates * exposure, severities * self.lift.at(rates * severities)

        def fallback(some: Index) -> Distributions:
            return totals_of(self.wide, events[some], severities[some], exposure[some])

        totals = totals_by_class(self.families, class_of, events, severities, exposure)
        return adjusted(totals, self.adjustments, Context(exposure, features=rows, fallback=fallback))

    def naive_losses(self, encoded: Encoded, y: Floats, inverse: Inverse, constant: Floats) -> tuple[str, Floats]:
        if self.exposure is None:
            return super().naive_losses(encoded, y, inverse, constant)
        frequency, severity = self.one_rate
        exposure = encoded.x[:, self.exposure]
        totals = totals_of(self.wide, frequency * exposure, np.full(len(y), severity), exposure)
        forecast = Forecast(adjusted(totals, self.adjustments, Context(exposure)))
        return "one rate times the exposure", inverse.of_forecast(forecast).crps(y)

    def joint_scores(self, together: Together, draws: Draws) -> Blocks:
        rows, _ = without_exposure(together.encoded, self.exposure)
        return self.copula.scores(self.features_of(rows), np.arange(len(rows.x)), together, draws)

    def paragraphs(self) -> list[str]:
        return self.choices.paragraphs("out-of-bag loss", self.adjustment_notes())
