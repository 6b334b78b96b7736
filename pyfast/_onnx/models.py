"""Whole fits: each gives the forecast of the encoded rows."""

from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

import numpy as np

from .._auto.adjust.adjustment import Adjustment
from .._auto.events.model import EventModel
from .._auto.tabular.centred import Centred
from .._auto.tabular.isotonic import Curve, Isotonic
from .._auto.tabular.model import TabularModel
from .._base import checks
from .._base.native import Floats
from .._estimators.forest import ForestFit
from .._estimators.regional import RegionalFit
from .._estimators.single import SingleFit
from .._estimators.tree import TreeFit
from .._estimators.validated import ValidatedFit
from .adjustments import Context
from .atoms import of_atoms, towards
from .pieces import Atoms, Forecast, graph_of, lines_of
from .tensor import Value, select
from .trees import averaged, mixed


@lines_of(SingleFit, TreeFit, ValidatedFit, RegionalFit)
def _tree(fit: SingleFit, x: Value) -> Forecast:
    return averaged(x, fit.ensemble)


@lines_of(ForestFit)
def _plain_forest(fit: ForestFit, x: Value) -> Forecast:
    if fit.aggregation == "quantile_average":
        return averaged(x, fit.ensemble)
    return mixed(x, fit.ensemble, fit.partitions, fit.aggregation == "pooled")


@lines_of(Centred)
def _centred(member: Centred, x: Value) -> Forecast:
    centres = graph_of(member.stack, x)[:, None]
    scales = member.scale.at(centres)
    residuals: Forecast = graph_of(member.residuals, x)
    return residuals.mapped(lambda values: values * scales + centres)


@lines_of(Isotonic, parts=(Curve,))
def _isotonic(member: Isotonic, x: Value) -> Forecast:
    knots, quantiles = member.curve.knots, member.curve.quantiles
    places = np.interp(graph_of(member.stack, x), knots, np.arange(len(knots), dtype=float))
    below = places.astype(np.int64)

    def ppf(levels: Floats) -> Value:
        table = x.graph.tensor(quantiles[:, checks.rank(levels, quantiles.shape[1]) - 1])
        low, high = table[below], table[np.minimum(below + 1, len(knots) - 1)]
        return low + (places - below)[:, None] * (high - low)

    return Forecast(ppf)


def _adjusted(forecast: Forecast, adjustments: Iterable[Adjustment], context: Context) -> Forecast:
    return reduce(lambda so_far, adjustment: graph_of(adjustment, so_far, context), adjustments, forecast)


@lines_of(TabularModel)
def _tabular(model: TabularModel, x: Value) -> Forecast:
    x = graph_of(model.features, x)
    member = cache(lambda k: graph_of(model.members[k], x))
    first, *others = np.flatnonzero(model.weights).tolist()
    blend = member(first)
    for k in others:
        blend = towards(blend, member(k), model.weights[k] / model.weights[: k + 1].sum())
    return _adjusted(blend, model.adjustments, Context(x, lambda: member(model.plain), lambda: member(model.guide)))


@lines_of(EventModel)
def _events(model: EventModel, x: Value) -> Forecast:
    """A row whose exposure is missing or negative gets NaN."""
    given = x.graph.add("Expand", 1.0, x.shape[:1]) if model.exposure is None else x[:, model.exposure]
    exposure = np.where(given >= 0, given, 0)
    x = graph_of(model.features, np.where(np.arange(len(model.schema.kinds)) == model.exposure, 0, x))
    rates, severities, class_of = graph_of(model.frequency, x), graph_of(model.severity, x), None
    if model.classes is not None:
        class_of = graph_of(model.classes, x)
        of_rates, of_severities = (x.graph.tensor(own)[class_of] for own in model.classes.factors)
        rates, severities = rates * of_rates, severities * of_severities
    sizes = (severities * model.lift.at(rates * severities))[:, None]

    def totals(families: Iterable[Any]) -> Forecast:
        values, cumulative, widths = zip(*(graph_of(own, rates * exposure, exposure) for own in families), strict=True)
        which = None if class_of is None else class_of[:, None]
        return of_atoms(Atoms(select(which, values) * sizes, select(which, cumulative), widths[0]))

    context = Context(x, lambda: totals([model.wide]), exposure=exposure)
    found = _adjusted(totals(model.families), model.adjustments, context)
    return Forecast(found.ppf).mapped(lambda values: np.where(given[:, None] >= 0, values, np.nan))
