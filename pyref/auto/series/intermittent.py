"""Intermittent demand: series that are often zero, at no time that their seasons foretell.

A forecast of a level, plus errors, suits those badly. They are split into a size of demand and the rest:

    y = z·ρ,

where z is the series' mean positive value so far. The distribution of ρ, zeros included, is a quantile regression
forest of the back-tests of all such series. It sees how often and how much the series sold in its latest 4, 12, 36 and
108 steps and in the same phase, and the row's own columns. Its leaves are large, since most outcomes are zero. With
covariates it is also grown with leaves an eighth of that size, which a rare promotion needs, and the out-of-bag squared
error of the means decides.

A size that was too small by chance gives large ratios, so E[y/z]·E[z] exceeds E[y]. A back-test is therefore weighed by
its z over that of its whole series. A leaf's mean is then a ratio of sums, which has no such bias.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import inf, log
from statistics import fmean
from typing import NamedTuple

from ...forecast import Distribution
from ...forest import fences
from ...ranks import exact
from ..problem.problem import Row
from ..problem.task import Task
from .autoregression import DECIMALS
from .backtests import Backtests
from .base_forecasts import SeriesFeatures
from .clock import Clock
from .error_forest import ErrorForest
from .lags import ages_of, changes_of, mean_within
from .panel import Past

SPANS = 4, 12, 36, 108  # steps, beside the whole window


def is_intermittent(past: Past, series: int, origin: int, features: SeriesFeatures, clock: Clock) -> bool:
    """A quarter of its values are zero; and its mean change over each season that it has seen twice is at least six
    tenths of its mean. Closed days are zeros with no such noise."""
    values = past.by_age(series, origin, clock)
    cycles = [cycle for cycle in clock.seasons or [1] if past.span(series, origin) >= 2 * cycle]
    changes = [changes_of(values, cycle).values() for cycle in cycles]
    return features.zero_share >= 0.25 and not any(fmean(own) < 0.6 * fmean(values.values()) for own in changes if own)


def size_of(values: Sequence[float]) -> float | None:
    return fmean(value for value in values if value) if any(values) else None


class Request(NamedTuple):
    """One row that is asked for: its series, its origin, its horizon, its features, and its series' features."""

    series: int
    origin: int
    horizon: int
    row: Row
    features: SeriesFeatures


class Intermittent:
    """The forest does not see the `hidden` features. A series with no demand yet has the others' mean size."""

    def __init__(
        self,
        task: Task,
        past: Past,
        backtests: Backtests,
        requests: Sequence[Request],
        clock: Clock,
        hidden: Sequence[int],
        has_covariates: bool,
    ) -> None:
        self.clock = clock
        self.hidden = hidden
        own = [size_of([*past.by_age(each.series, each.origin, clock).values()]) for each in requests]
        self.usual = fmean(filter(None, own)) if any(own) else 1
        self.sizes = [size or self.usual for size in own]
        ratios = [y / size for y, size in zip(backtests.y, self.sizes, strict=True)]
        most = fences(sorted(exact([*filter(None, ratios)])))[1] if any(ratios) else inf
        wholes = [size_of([*past.values_of(each.series).values()]) for each in requests]
        w = [w * size / whole if size and whole else w for w, size, whole in zip(backtests.w, own, wholes, strict=True)]
        X = [self.inputs(past, each)[1] for each in requests]
        clipped = [float(min(ratio, most)) for ratio in ratios]
        given = task, "intermittent", backtests, X, clipped, w, fmean(map(bool, ratios))
        forests = [ErrorForest(*given, divisor) for divisor in ([1, 8] if has_covariates else [1])]
        by_backtest = ([forest.out_of_bag(k) for forest in forests] for k in range(len(X)))
        errors = [
            [weight * (forecast.mean() - ratio) ** 2 for forecast in filter(None, forecasts)]
            for weight, ratio, forecasts in zip(w, clipped, by_backtest, strict=True)
            if all(forecasts)
        ]
        self.forest = forests[min(range(len(forests)), key=lambda k: sum(row[k] for row in errors))]

    def inputs(self, past: Past, request: Request) -> tuple[float, Row]:
        """Return the size, and what the forest sees. The mean in the phase counts the whole mean as one more value."""
        values = past.by_age(request.series, request.origin, self.clock)
        size = size_of([*values.values()]) or self.usual
        spans = [*SPANS, self.clock.window]
        means = [mean_within(values, span) or 0 for span in spans]
        chances = [mean_within({age: y > 0 for age, y in values.items()}, span) or 0 for span in spans]
        in_phase = fmean(
            [means[-1], *(values[age] for age in ages_of(request.horizon, self.clock)[1] if age in values)]
        )
        about = [*(mean / size for mean in [*means, in_phase]), *chances, request.features.since_nonzero, log(size)]
        seen = [0 if feature in self.hidden else cell for feature, cell in enumerate(request.row)]
        return size, [*seen, request.horizon, *(round(value, DECIMALS) for value in about)]

    def forecast(self, past: Past, request: Request) -> tuple[Distribution, float]:
        """Return the forecast and its scale."""
        size, seen = self.inputs(past, request)
        return self.forest.forecast(seen).transform(lambda ratio: Fraction(size) * ratio), size

    def out_of_bag(self, backtest: int) -> Distribution | None:
        ratios = self.forest.out_of_bag(backtest)
        return ratios and ratios.transform(lambda ratio: Fraction(self.sizes[backtest]) * ratio)
