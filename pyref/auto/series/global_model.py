"""What is learned across the series: the members, their blend and its adjustments.

A series that is intermittent at an origin is forecast by `intermittent.py` alone. Any other gets

    Q(τ) = Σ aₘ(h)·Qₘ(τ)

over one or two forecast combinations, with weights that vary with the horizon h. The member *history* combines the base
forecasts of the series' own values. If there are covariates, the member *covariates* combines those of a regression's
residuals. The last member also has the autoregression.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import hypot, inf
from typing import NamedTuple, cast

from ...algebra import dot
from ...forecast import Distribution, quantile_average
from ...ranks import exact
from ...table import category_key
from ..adjust.adjustment import Context, adjusted
from ..adjust.small_sample import normal_quantile, widened
from ..adjust.support import Support
from ..learners.scale import GRID
from ..problem.problem import Row
from ..problem.task import Task
from .autoregression import Autoregression, Covariate, Known
from .backtests import Backtests, draw_backtests
from .clock import Clock
from .combination import Combination
from .covariates import CovariateModel, windows_of
from .inputs import CovariateResidual, Inputs, read
from .intermittent import Intermittent, Request, is_intermittent
from .noise import Noise
from .panel import BaseForecasts, Panel, Past
from .pooled import PooledSeasons, between
from .scoring import Tested, adjustments_of, blend
from .weights import Knots


class Roles(NamedTuple):
    """The features that are the time and the keys; the user's numbers and flags, which may be lagged; and the parts of
    the calendar that are slower than the week. With `has_covariates`, some feature changes within a series. With
    `has_years`, the day of the year is a covariate: holidays recur by the date, which no season in steps can follow."""

    time: int
    keys: Sequence[int]
    numbers: Sequence[int]
    slow: Sequence[int]
    has_covariates: bool
    has_years: bool


def number_in(task: Task, feature: int, row: Row) -> float | None:
    """A flag's two categories are 0 and 1, and an unseen one is −1."""
    if row[feature] is None or feature not in task.table.categorical:
        return None if row[feature] is None else float(row[feature])
    known = sorted({own[feature] for own in task.table.X} - {None}, key=category_key)
    return known.index(row[feature]) if row[feature] in known else -1


def worth_lagging(task: Task, panel: Panel, numbers: Sequence[int], sizes: Sequence[float]) -> list[int]:
    """Return the four whose changes from step to step go most with the target's, each series' in its own size."""

    def changes(past: Past) -> list[float]:
        pairs = zip(past.observations, past.observations[1:], strict=False)
        return [after.value - before.value for before, after in pairs if before.series == after.series]

    of_target = changes(Past.of(panel, [each.y / sizes[each.series] for each in panel]))
    strengths = {}
    for feature in numbers:
        own = changes(Covariate.past_of(panel, partial(number_in, task, feature)))
        if product := abs(dot(own, of_target)):
            strengths[feature] = product / hypot(*own)
    return sorted(sorted(strengths, key=lambda feature: -strengths[feature])[:4])


class GlobalModel:
    def __init__(self, task: Task, panel: Panel, clock: Clock, roles: Roles, horizon: int, support: Support) -> None:
        self.clock = clock
        self.roles = roles
        self.support = support
        self.panel = panel
        self.n_series = panel[-1].series + 1
        self.past = Past.of(panel, [each.y for each in panel])
        self.members: list[Combination] = []
        self.pooled = PooledSeasons.learn(self.past, clock)

        # Every back-test needs a version of the covariate model that was fitted before its origin. The series' scales,
        # the pooled seasons and all weights come from the whole history, which flatters the back-tests a little.
        windows = windows_of(panel) if roles.has_covariates or roles.has_years else []
        earliest = max(panel[row].step for row in windows[0].kept) if windows else -inf
        every = Backtests(panel, draw_backtests(panel, self.past, horizon, earliest, task.stream("origins")))
        own = [self.base_forecasts(*each[1:], self.past.span(each.series)) for each in every.each]
        requests = [
            Request(*each[1:], panel[each.row].features, found.series_features)
            for each, (found, _) in zip(every.each, own, strict=True)
        ]

        # The back-tests of intermittent series teach their own member, and no other while there are enough of the rest.
        sparse = [k for k, request in enumerate(requests) if self.is_sparse(request)]
        sparse = sparse if every.take(sparse).are_enough() else []
        rest = [k for k in range(len(requests)) if k not in sparse]
        rest = rest if every.take(rest).are_enough() else list(range(len(requests)))
        self.covariates = CovariateModel(task, panel, roles.time) if windows else None
        self._fit_members(task, every.take(rest), [own[k] for k in rest])
        self.weights, blended = blend(every.take(rest), self.members, task.chooser)
        if not any(weights[-1] for weights in self.weights):
            self.members, self.weights = self.members[:1], [[1.0] for _ in self.weights]
            blended = [each._replace(forecast=self.members[0].out_of_bag(k)) for k, each in enumerate(blended)]
        tested = dict(zip(rest, blended, strict=True))

        self.intermittent = None
        if sparse:
            given = (
                every.take(sparse),
                [requests[k] for k in sparse],
                clock,
                [roles.time, *roles.keys],
                roles.has_covariates,
            )
            self.intermittent = member = Intermittent(task, self.past, *given)
            tested |= {k: Tested(member.out_of_bag(j), every.y[k], member.sizes[j]) for j, k in enumerate(sparse)}
        strata = [[each.horizon, each.features.season, each.features.level] for each in requests]
        self.adjustments = adjustments_of(every, [tested[k] for k in range(len(requests))], strata, support)

    def _fit_members(self, task: Task, backtests: Backtests, own: Sequence[tuple[BaseForecasts, float]]) -> None:
        self.knots = Knots(max(backtests.horizons))
        features = [found.series_features for found, _ in own]
        self.noise = Noise.learn(features, backtests.credibility(self.knots.longest))
        self.lagged: list[Covariate] = []
        if self.covariates and self.covariates.weights:
            sizes = [scale.size for scale in self.covariates.scales]
            lagged = worth_lagging(task, self.panel, self.roles.numbers, sizes)
            self.lagged = [Covariate.learn(self.panel, partial(number_in, task, feature)) for feature in lagged]
        else:
            self.covariates = None
        self.observe(self.panel)

        def version_of(origin: int) -> int:
            return self.covariates.version_at(origin) if self.covariates else 0

        self.regression = Autoregression(self.clock, self.knots, self.lagged, [self.roles.time, *self.roles.keys])
        self.regression.fit(
            task,
            self.panel,
            lambda each: self.known(each.series, self.panel[each.row].features, version_of(each.origin)),
        )
        for name in ["past", "columns"] if self.covariates else ["past"]:
            inputs = [
                self.inputs(name, *found, *each[1:], self.panel[each.row].features, version_of(each.origin))
                for each, found in zip(backtests.each, own, strict=True)
            ]
            self.members.append(Combination(task, backtests, inputs, name))
        pairs = zip(self.members[0].held_out, self.members[-1].held_out, strict=True)
        self.tested_distance = max(abs(first.scaled(last.centre)) for first, last in pairs)

    def observe(self, panel: Panel) -> None:
        """Go on from these rows. A series that the fit never saw has no scale in the covariate model, and no
        residual."""
        self.past = Past.of(panel, [each.y for each in panel])
        self.lagged_pasts = [Covariate.past_of(panel, each.number_in) for each in self.lagged]
        known = [each for each in panel if each.series < self.n_series]
        self.explained: Callable[[int], tuple[Past, Past]] = cache(partial(self._explained, known))

    def _explained(self, panel: Panel, version: int) -> tuple[Past, Past]:
        """Return the past of one version of the covariate model's forecasts, and that of its residuals."""
        model = cast(CovariateModel, self.covariates)
        found = [model.covariate_forecast(version, each.series, each.features) for each in panel]
        residuals = [(each.y - offset) / length for each, (offset, length) in zip(panel, found, strict=True)]
        return Past.of(panel, [offset for offset, _ in found]), Past.of(panel, residuals)

    def known(self, series: int, row: Row, version: int) -> Known:
        if not self.covariates:
            return Known(self.past, self.lagged_pasts, None)
        now = self.covariates.covariate_forecast(version, series, row)[0]
        return Known(self.past, self.lagged_pasts, (self.explained(version)[0], now))

    def base_forecasts(self, series: int, origin: int, horizon: int, span: int) -> tuple[BaseForecasts, float]:
        """Return them, and how far a series of this span rests on the pooled seasons. A back-test goes by its series'
        whole span, so that it tests what that series will be given."""
        own = self.past.base_forecasts(series, origin, horizon, self.clock)
        if not self.pooled or not (youth := self.pooled.youth(span)):
            return own, 0
        youth *= self.pooled.fits(self.past, series, origin, self.clock)
        return between(own, self.pooled.base_forecasts(self.past, series, origin, horizon, self.clock), youth), youth

    def is_sparse(self, request: Request) -> bool:
        is_zero_least = self.support.low >= 0
        return is_zero_least and is_intermittent(
            self.past, request.series, request.origin, request.features, self.clock
        )

    def inputs(
        self,
        name: str,
        own: BaseForecasts,
        youth: float,
        series: int,
        origin: int,
        horizon: int,
        row: Row,
        version: int,
    ) -> Inputs:
        """Return one member's. The version of the covariate model is −1 for a new row, and else a back-test's."""
        residual = None
        if self.covariates and name == "columns":
            of_residuals = self.explained(version)[1].base_forecasts(series, origin, horizon, self.clock)
            undated = [0 if k in (self.roles.time, *self.roles.slow) else cell for k, cell in enumerate(row)]
            residual = CovariateResidual(
                of_residuals, *self.covariates.covariate_forecast(version, series, row), undated
            )
        inputs = read(self.noise, own, max(horizon, 1), self.knots.longest, self.support, residual)
        if self.regression.ends and (residual or not self.covariates):
            more = self.regression.forecasts(
                self.known(series, row, version), series, origin, horizon, row, version >= 0
            )
            inputs = inputs.with_forecasts(more, youth, self.support)
        return inputs

    def forecast(self, series: int, origin: int, step: int, row: Row, fallback_weight: float) -> Distribution:
        """A later time may still be in its series' last step; it is then weighed as the next."""
        horizon = step - origin
        own, youth = self.base_forecasts(series, origin, horizon, self.past.span(series, origin))
        request = Request(series, origin, horizon, row, own.series_features)
        if self.intermittent and self.is_sparse(request):
            forecast, scale = self.intermittent.forecast(self.past, request)
        else:
            forecast, scale = self._combined(request, own, youth, fallback_weight)
        context = Context(scale, strata=[horizon, own.series_features.season, own.series_features.level])
        return adjusted(forecast, self.adjustments, context)

    def _combined(
        self, request: Request, own: BaseForecasts, youth: float, fallback_weight: float
    ) -> tuple[Distribution, float]:
        """Return the blend and its scale. The first member is the fallback for an unfamiliar row, and a series that
        came with an update has only that."""
        is_new = request.series >= self.n_series
        fallback_weight = 1 if is_new else fallback_weight
        pairs = zip(self.members, ["past"] if is_new else ["past", "columns"], strict=False)
        found = [member.location_and_scale(self.inputs(name, own, youth, *request[:4], -1)) for member, name in pairs]
        weights = [(1 - fallback_weight) * each for each in self.knots.at(max(request.horizon, 1), self.weights)]
        weights[0] += fallback_weight
        weights = weights[: len(found)]
        forecast = quantile_average([*map(Combination.forecast, self.members, found)], weights)

        # If the covariates take a row further from the first member than they took any back-test, the rest is untested,
        # and is added as a normal error. They may have been blamed for a late shift of level, which no back-test saw.
        first, last = found[0], found[-1]
        untested = weights[-1] * max(abs(first.scaled(last.centre)) - self.tested_distance, 0) * first.total
        return widened(forecast, exact([untested * normal_quantile(float(level)) for level in GRID])), first.total
