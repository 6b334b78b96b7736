"""Which distribution some rows get, given their held-out means. `pyref/auto/events/forms.py` is the specification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._forecasts.batches import Interleaved
from ..._forecasts.coverage import AIM, Coverage, upper_confidence_bound
from ..._forecasts.distributions import Atoms, Distributions, Index
from ..._forecasts.events import Family
from ..._forecasts.maps import Affine
from ..adjust.adjustment import Adjustment, adjusted_record
from ..problem.task import Task
from ..scoring.held_out import HeldOut
from .arrivals import Arrivals
from .costs import Costs
from .counts import LEAST_ODDS, Counts
from .frequency_severity import FrequencySeverity, Kind, is_rare
from .successes import BetaBinomial

CLEARLY = 2  # standard errors by which a forecast must beat the usual one, since held-out scores favour some kinds
COARSE = 100  # a count's variance over its mean, beyond which single events no longer show
WIDENINGS = 1 / 8, 1 / 4, 1 / 2, 1, 2  # of the forecasts' own squared coefficient of variation

Form = Counts | Costs | BetaBinomial
AtEveryMean = Family | BetaBinomial


def totals_of(family: AtEveryMean, events: Floats, severities: Floats, exposure: Floats) -> Distributions:
    """Return the forecasts of rows that expect so many events of these mean severities."""
    return Affine(family.forecasts(events, exposure), severities, np.zeros(len(events)))


def totals_by_class(families: Sequence[AtEveryMean], class_of: Array, *columns: Floats) -> Distributions:
    """Return the same, with each row in its own class's family."""

    def of_class(family: AtEveryMean, rows: Index) -> Distributions:
        return totals_of(family, *(column[rows] for column in columns))

    return Interleaved.of(class_of, [partial(of_class, family) for family in families])


class Entrant(NamedTuple):
    """A form, the same at every mean, and its adjusted record."""

    form: Form
    family: AtEveryMean
    held_out: HeldOut

    @property
    def coverage(self) -> Coverage:
        return self.held_out.coverage(self.held_out.quantiles[:, [0, -1]])


@dataclass(frozen=True, eq=False)
class Contest:
    """Some training rows, with their held-out numbers of `events` and `severities`. `y` is learned, and the sample's
    own targets judge, in the rows that are `scored`."""

    sample: Task
    y: Floats
    events: Floats
    severities: Floats
    is_scored: Array
    kind: Kind
    arrivals: Arrivals
    adjustments: Sequence[Adjustment]

    @classmethod
    def of(cls, fitted: FrequencySeverity, sample: Task, scored: Array, adjustments: Sequence[Adjustment]) -> "Contest":
        y, events, severities = (own[fitted.sampled] for own in (fitted.y, fitted.events, fitted.severities))
        is_scored = np.isin(np.arange(len(y)), scored)
        return cls(sample, y, events, severities, is_scored, fitted.kind, fitted.arrivals, adjustments)

    def take(self, rows: Array) -> "Contest":
        columns = {name: getattr(self, name)[rows] for name in ("y", "events", "severities", "is_scored")}
        return replace(self, sample=self.sample.take(rows), **columns)

    def record(self, forecasts: Distributions) -> HeldOut:
        held_out = replace(HeldOut.of(self.sample, forecasts), scales=self.sample.exposure)
        return adjusted_record(held_out.take(np.flatnonzero(self.is_scored)), self.adjustments)

    def family_of(self, form: Form) -> AtEveryMean:
        """A count's family keeps its means under a cap. A binary target is any event at all, clipped later."""
        return form.family(self.events, np.inf if self.kind == "binary" else self.sample.limits[1])

    def entered(self, form: Form) -> Entrant:
        family = self.family_of(form)
        return Entrant(form, family, self.record(totals_of(family, self.events, self.severities, self.sample.exposure)))

    def _likeliest(self) -> Entrant:
        sample = self.sample
        y, events, w = self.y / self.severities, self.events, sample.effective_w
        if self.kind == "binary":
            return self.entered(Counts(0.0, self.arrivals.nb2 + LEAST_ODDS))
        if self.kind == "successes":
            return self.entered(BetaBinomial.learn(y, events, sample.exposure, w))

        def hurdle() -> Entrant:
            has_any = (y > 0).astype(float)
            arrivals = Arrivals.learn(events, has_any, w)
            return self.entered(Costs.learn(y, events, w, arrivals, arrivals.factor_for(events, has_any, w)))

        if self.kind == "cost":
            return hurdle()
        counts = Counts.learn(y, events, w)
        if is_rare(sample):
            return self.entered(counts)
        other = hurdle()
        if counts.dispersion(float(np.median(events))) > COARSE:
            return other
        first = self.entered(counts)
        outcomes = first.held_out
        worse = other.held_out.forecasts.crps(outcomes.y) - outcomes.forecasts.crps(outcomes.y)
        return other if upper_confidence_bound(worse, outcomes.w, outcomes.units, CLEARLY) < 0 else first

    def winner(self) -> Entrant:
        """Return the form that suits the rows, made wider if its intervals fall short."""
        best = first = self._likeliest()
        if not first.coverage.is_short:
            return first
        forecasts, w = first.held_out.forecasts, first.held_out.w
        variation = float(w @ forecasts.summarise(Atoms.var) / (w @ forecasts.mean() ** 2))
        for share in WIDENINGS:
            if best.coverage.share < AIM:
                wider = self.entered(first.form.less_sure(share * variation))
                best = wider if wider.coverage.share > best.coverage.share else best
        return best
