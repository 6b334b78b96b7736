"""Which distribution some rows get, given their held-out means. Each form is judged by its held-out record.

1. Costs have the hurdle distribution, and successes the beta-binomial one. A target that is 0 or its cap has the
   distribution of the events behind it, which the cap then clips.
2. Other counts are negative binomial. Common ones may have more zeros than that allows, or less variance, so the
   hurdle distribution competes for them. It wins if its CRPS is lower by two standard errors; and in any case if the
   variance is a hundred times the mean, where single events no longer show.
3. If the 90% intervals then fall short, as `adjust/recalibration.py` defines that, the rate is taken to be multiplied
   by something unknown. Its variance is a share of the forecasts' own squared coefficient of variation: the first of
   WIDENINGS that covers 90%, or else the one that covers most. Unlike a change of levels, that keeps every mean.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import tee
from math import inf
from statistics import fmean, median

from ...algebra import dot
from ...forecast import Distribution
from ...ranks import Number
from ..adjust.adjustment import Adjustment, Context, adjusted
from ..adjust.recalibration import TAILS, is_short
from ..problem.task import Task
from ..problem.units import effective_count, upper_confidence_bound
from ..scoring.held_out import HeldOut
from .distributions import Arrivals, Costs, Counts, Hurdle, member_with_mean
from .frequency import factor_for, likeliest_arrivals
from .successes import BetaBinomial

WIDENINGS = 1 / 8, 1 / 4, 1 / 2, 1, 2


def is_rare(y: Sequence[Number], w: Sequence[Number]) -> bool:
    return fmean([own > 0 for own in y], [*map(float, w)]) < 0.25


@dataclass
class Form:
    """A distribution, with the means of the rows that it was learned from, and the greatest count."""

    distribution: Counts | Costs | BetaBinomial
    expected: Sequence[float]
    most: Number
    _family: Iterator[Hurdle] | None = field(init=False, default=None)

    def less_sure(self, variance: float) -> "Form":
        return replace(self, distribution=self.distribution.less_sure(variance))

    def total(self, events: float, severity: float, exposure: float) -> Distribution:
        """Return the forecast before any adjustment. Each member of a family is worked out once."""
        if isinstance(self.distribution, BetaBinomial):
            return self.distribution.distribution(events, exposure)
        self._family, family = tee(self._family or self.distribution.family(self.expected, self.most))
        return member_with_mean(events, family).distribution().transform(lambda value: value * Fraction(severity))


@dataclass(frozen=True)
class Contest:
    """Some training rows, with their held-out numbers of events and severities. `y` is learned, and the task's own
    targets judge. The `kind` is "count", "cost", "successes" or "binary"; only the last needs the `arrivals`."""

    task: Task
    y: Sequence[float]
    expected: Sequence[float]
    severities: Sequence[float]
    kind: str
    arrivals: Arrivals
    adjustments: Sequence[Adjustment]

    def take(self, rows: Sequence[int]) -> "Contest":
        task = self.task
        columns = task.exposure, self.y, self.expected, self.severities
        exposure, y, expected, severities = ([own[row] for row in rows] for own in columns)
        task = replace(task, table=task.table.take(rows), exposure=exposure, units=[task.units[row] for row in rows])
        return replace(self, task=task, y=y, expected=expected, severities=severities)

    def record(self, form: Form) -> HeldOut:
        task = self.task
        rows = zip(self.expected, self.severities, task.exposure, strict=True)
        forecasts = [adjusted(form.total(*own), self.adjustments, Context(own[2])) for own in rows]
        return HeldOut(forecasts, task.y, task.y, task.w, task.units, task.exposure, ())

    @cached_property
    def likeliest_form(self) -> Form:
        task, expected, w = self.task, self.expected, self.task.w
        y = [own / severity for own, severity in zip(self.y, self.severities, strict=True)]
        if self.kind == "binary":
            return Form(Counts(0, self.arrivals.nb2 + 1e-7), expected, inf)
        if self.kind == "successes":
            return Form(BetaBinomial.learn(y, expected, task.exposure, w), expected, inf)

        def hurdle() -> Form:
            arrivals = likeliest_arrivals(task, expected)
            return Form(Costs.learn(y, expected, w, arrivals, factor_for(task, expected, arrivals)), expected, inf)

        if self.kind == "cost":
            return hurdle()
        counts = Counts.learn(y, expected, w)
        first = Form(counts, expected, task.limits[1])
        if is_rare(y, w):
            return first
        other = hurdle()
        if 1 + counts.nb1 + counts.nb2 * median(expected) > 100:
            return other
        rows = zip(self.record(other).forecasts, self.record(first).forecasts, task.y, strict=True)
        worse = [float(own.crps(outcome) - theirs.crps(outcome)) for own, theirs, outcome in rows]
        return other if upper_confidence_bound(worse, w, task.units, 2) < 0 else first

    @cached_property
    def best_form(self) -> Form:
        form = self.likeliest_form
        record = self.record(form)
        coverage = record.coverage(TAILS[0])
        if not is_short(coverage, effective_count(record.units, record.w)):
            return form
        variation = dot(record.w, [float(own.var()) for own in record.forecasts])
        variation /= dot(record.w, [float(own.mean()) ** 2 for own in record.forecasts])
        best = form
        for share in WIDENINGS:
            wider = form.less_sure(share * variation)
            if coverage < 0.9 and (covered := self.record(wider).coverage(TAILS[0])) > coverage:
                best, coverage = wider, covered
        return best
