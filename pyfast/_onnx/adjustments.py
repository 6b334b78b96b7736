"""Adjustments: each maps a forecast, given what a `Context` knows of the rows."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from .._auto.adjust.beyond import DISTANCES, FARTHEST, Beyond
from .._auto.adjust.groups import MIXER, MOST_STEPS, PRIME, Groups
from .._auto.adjust.recalibration import Recalibration
from .._auto.adjust.small_sample import SmallSample
from .._auto.adjust.support import StochasticRounding, Support
from .._auto.adjust.tails import Tails
from .._auto.adjust.unfamiliar import NORMAL, Novelty, Unfamiliar
from .._auto.events.caps import Ceiling
from .._auto.learners.scale import Scale
from .._base import checks
from .._base.native import Floats
from .._encoding.schema import UNKNOWN
from .._forecasts.batches import Gridded
from .._forecasts.blends import with_point_masses
from .._forecasts.far_tails import N_MARKS, Tail, Tailed
from .._forecasts.maps import Lattice
from .._forecasts.tails import moved_levels
from .atoms import towards
from .pieces import Atoms, Forecast, graph_of, lines_of, reach_of
from .tensor import Value


class Context(NamedTuple):
    features: Value
    fallback: Callable[[], Forecast]
    guide: Callable[[], Forecast] | None = None
    exposure: Value = None


def _with_median(forecast: Forecast, levels: Floats) -> tuple[Value, Value]:
    found = forecast.ppf(np.append(0.5, levels))
    return found[:, 1:], found[:, :1]


def _at(values: Floats, levels: Floats) -> Floats:
    """Return the quantiles of equally likely values."""
    return cast(Floats, values[checks.rank(levels, len(values)) - 1])


@lines_of(Groups)
def _groups(groups: Groups, x: Value) -> Value:
    """Return whether each row's group is new, as a column."""
    cells = x[:, groups.key]
    counts = np.rint(np.clip(cells, -MOST_STEPS * groups.steps, MOST_STEPS * groups.steps) / groups.steps)
    counts, found = np.where(np.isnan(counts), MOST_STEPS + 1, counts).astype(np.int64), 0
    for k in range(len(groups.key)):
        found = (((found + counts[:, k]) % PRIME * MIXER + 1) % PRIME) ** 2 % PRIME
    remainders = found % groups.size
    is_known = x.graph.tensor(np.append(groups.known, -1))[np.searchsorted(groups.known, remainders)] == remainders
    return (~is_known | ((cells == UNKNOWN) & groups.is_category).any(1))[:, None]


@lines_of(Beyond)
def _beyond(beyond: Beyond, x: Value) -> list[Value]:
    """Return the variances below the median and above it, as columns."""
    cells, deviations = x[:, beyond.features], []
    for side, ends, variances in zip((-1, 1), beyond.ends, beyond.variances, strict=True):
        d = np.where(np.isnan(cells), 0, np.clip(side * (cells - ends) / beyond.lengths, 0, FARTHEST))
        slopes = np.diff(variances) / np.diff(DISTANCES)
        near = (np.clip(d[:, :, None] - DISTANCES[:-1], 0, np.diff(DISTANCES)) * slopes).sum(2)
        deviations.append((side, np.sqrt(near + np.diff(variances)[:, -1] * (np.maximum(d, 1) ** 2 - 1))))
    sums: list[Value] = [
        sum((own * (beyond.signs * side != -way)).sum(1) for side, own in deviations) for way in (-1, 1)
    ]
    return [each[:, None] ** 2 for each in sums]


@lines_of(Novelty, parts=(Scale,))
def _novelty(novelty: Novelty, forecast: Forecast, x: Value, unknown: Value) -> Forecast:
    are_new = [graph_of(own, x) for own in novelty.groups]
    beyond: list[Value] = graph_of(novelty.beyond, x) if len(novelty.beyond.features) else [0, 0]

    def ppf(levels: Floats) -> Value:
        found, medians = _with_median(forecast, levels)
        normal = _at(NORMAL, levels)
        down, up = (novelty.deviations(medians, unknown, own, are_new)[1] for own in beyond)
        return found + down * np.minimum(normal, 0) + up * np.maximum(normal, 0)

    return Forecast(ppf)


@lines_of(Unfamiliar)
def _unfamiliar(unfamiliar: Unfamiliar, forecast: Forecast, context: Context) -> Forecast:
    x = context.features
    is_unknown = ((x == UNKNOWN) & unfamiliar.is_category) | (np.isnan(x) & unfamiliar.missing_is_new)
    unknown = np.where(is_unknown, unfamiliar.variances, 0).sum(1)[:, None]
    if unfamiliar.variances[unfamiliar.is_category | unfamiliar.missing_is_new].any():
        forecast = towards(forecast, context.fallback(), np.sqrt(unknown / (1 + unknown)))
    return forecast if unfamiliar.novelty is None else graph_of(unfamiliar.novelty, forecast, x, unknown)


@lines_of(SmallSample)
def _small_sample(small: SmallSample, forecast: Forecast, context: Context) -> Forecast:
    def ppf(levels: Floats) -> Value:
        found, medians = _with_median(forecast, levels)
        return found + small.scale.at(medians) * _at(small.correction, levels)

    return Forecast(ppf)


@lines_of(Support, parts=(Lattice,))
def _support(support: Support, forecast: Forecast, context: Context) -> Forecast:
    if not len(support.point_masses) or context.guide is None:
        return Forecast(forecast.ppf).mapped(support.confine)
    guide = context.guide()
    kept = Forecast(lambda levels: with_point_masses(forecast.ppf(levels), guide.ppf(levels), support.point_masses))
    return kept.mapped(support.confine)


@lines_of(Recalibration)
def _recalibration(recalibration: Recalibration, forecast: Forecast, context: Context) -> Forecast:
    return Forecast(lambda levels: forecast.ppf(moved_levels(levels, recalibration.tail)))


@lines_of(Tails, parts=(Tail,))
def _tails(tails: Tails, forecast: Forecast, context: Context) -> Forecast:
    tailed = tails.around(Gridded(np.zeros((0, 1))))

    def ppf(levels: Floats) -> Value:
        if not isinstance(tailed, Tailed) or tailed.is_body(levels.min(), levels.max()):
            return forecast.ppf(levels)
        found = forecast.ppf(np.append(tailed.marks, levels))
        return tailed.from_marks(found, found[:, N_MARKS:], levels)

    return Forecast(ppf)


@lines_of(StochasticRounding)
def _rounding(rounding: StochasticRounding, forecast: Forecast, context: Context) -> Forecast:
    """A quantile is the point below the unrounded one, unless too little of the mass stays at or below that."""
    lattice, (values, cumulative, _) = rounding.lattice, cast(Callable[[], Atoms], forecast.atoms)()
    mass = np.hstack([cumulative[:, :1], cumulative[:, 1:] - cumulative[:, :-1]])

    def ppf(levels: Floats) -> Value:
        steps = lattice.steps_of(forecast.ppf(levels))
        below = np.floor(steps)
        staying = np.clip(below[:, :, None] + 1 - lattice.steps_of(values)[:, None], 0, 1) * mass[:, None]
        return lattice.at(
            below + np.where(levels < 1, 1.0 * (staying.sum(2) < reach_of(levels)), 1.0 * (steps > below))
        )

    return Forecast(ppf)


@lines_of(Ceiling)
def _ceiling(ceiling: Ceiling, forecast: Forecast, context: Context) -> Forecast:
    return Forecast(forecast.ppf).mapped(lambda values: np.minimum(values, ceiling.at(context.exposure)[:, None]))
