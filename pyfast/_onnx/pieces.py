"""Which stored pieces have lines in a graph, which are refused, and which no quantile needs."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.checks import RANK_TOLERANCE
from .._base.native import Floats
from .tensor import Value

Function = TypeVar("Function", bound=Callable[..., Any])

LINES: dict[type, Callable[..., Any]] = {}
PARTS: set[type] = set()
"""Those whose fields are read by the lines of the piece that holds them."""

_SERIES = "a series model, whose forecasts go on from a state that each update changes"
_SURVIVAL = "a survival model, whose late quantiles lie at infinity and whose use is its whole curves"
_UPDATED = "a conformal model that has been updated, whose ends go on moving. Export it before any update"
REFUSED = {
    **dict.fromkeys(["SeriesModel", "SecondSeriesModel"], _SERIES),
    **dict.fromkeys(["Tracker", "UniformTracker"], _UPDATED),
    "SurvivalModel": _SURVIVAL,
    "Words": "a model that reads free text, since no standard operator splits words as it does",
    "Given": "a model that keeps a centre of your own, which only its own library can run",
    "JointFit": "a joint forest, which has no quantiles of one target",
}
"""By class, what the model then is."""

BEHIND_A_REFUSAL = {
    *("Aft", "Baseline", "LogResiduals", "TimeEffects", "Outcomes"),
    *("Autoregression", "Lagging", "Intermittent", "PooledSeasons", "Clock", "CovariatePart", "CovariateModel"),
    *("Combination", "GlobalModel", "Noise", "Recent", "Series", "SeriesScales", "State", "Form", "Layout"),
    *("Balance", "Stratified", "Restart", "RestartedCentre", "Widening", "SecondSeries"),
}
"""Only refused models hold these."""

UNREAD = {
    *("History", "Sketch", "Ranges", "Loss", "Options", "Growth", "HeldOut", "Record", "Choices", "Retired"),
    *("RowCopula", "TimeCopula", "NoCopula", "Digest", "Positions", "UnitColumn"),
    *("Allocation", "Candidates", "Rates", "Selection"),
}
"""These serve warnings, summaries, totals and further fits. Forecasts that were already made are not listed."""


def lines_of(*classes: type, parts: tuple[type, ...] = ()) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        LINES.update(dict.fromkeys(classes, function))
        PARTS.update(parts)
        return function

    return register


def refuse(what: str) -> ValueError:
    return ValueError(f"to_onnx cannot export {what}")


def graph_of(piece: Any, *inputs: Any) -> Any:
    """Return what the piece makes of these tensors."""
    if type(piece) not in LINES:
        raise refuse(REFUSED[type(piece).__name__])
    return LINES[type(piece)](piece, *inputs)


def reach_of(levels: Floats) -> Floats:
    """Return the cumulative probability that the quantile at each level is the first to reach."""
    return np.maximum(levels - RANK_TOLERANCE, np.finfo(float).tiny)


class Atoms(NamedTuple):
    """So many ascending values in each row, and their cumulative probabilities."""

    values: Value
    cumulative: Value
    width: int


class Forecast(NamedTuple):
    """The rows' quantiles at any fixed levels; and for events, whose rounding needs them, their atoms."""

    ppf: Callable[[Floats], Value]
    atoms: Callable[[], Atoms] | None = None

    def mapped(self, function: Callable[[Value], Value]) -> "Forecast":
        """Return it through a non-decreasing function of each row's values."""
        ppf, atoms = self
        if atoms is None:
            return Forecast(lambda levels: function(ppf(levels)))
        found = atoms()
        return Forecast(lambda levels: function(ppf(levels)), lambda: found._replace(values=function(found.values)))
