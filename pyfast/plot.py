"""Diagnostic plots. Each draws on `ax`, or on a new figure, and returns the Axes. They need the ``plot`` extra."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter
from numpy.typing import ArrayLike
from scipy.stats import binom

from ._base import checks
from ._base.native import Floats
from ._base.reference import documented
from ._estimators.regional import RegionalTreeRegressor
from ._estimators.single import SingleTree
from ._estimators.validated import ValidatedTreeRegressor
from ._explain import plots as contribution_plots
from ._explain.explanation import Explanation
from ._explain.sweep import sweep_column
from ._forecasts.forecast import Forecast
from ._input.categories import as_plain, shown
from ._input.durations import read_durations
from ._input.groups import read_groups
from ._input.indexes import check_aligned, check_order
from ._views import axis, bands, curves, tree_plot
from ._views.tree_plot import BLUE, GREY, ORANGE, as_text, ink

__all__ = [
    "allocation",
    "calibration_curve",
    "contributions",
    "effect",
    "fan_chart",
    "pit_histogram",
    "selection_path",
    "survival_curves",
    "tree",
]

_MAX_BARS = 30  # whose labels still fit
_MAX_CURVES = 10  # each has a colour of its own


def _axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _expect(name: str, value: Any, kind: type, description: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {description}; got {type(value).__name__}")


def _pit(y: ArrayLike, forecast: Forecast, random_state: checks.RandomState) -> Floats:
    _expect("forecast", forecast, Forecast, "of one target, from predict_distribution")
    values = forecast.pit(y, random_state)
    if np.isnan(values).all():
        raise ValueError("forecast has no rows to plot")
    return values[~np.isnan(values)]


@documented
def fan_chart(
    forecast: Forecast,
    y: ArrayLike | None = None,
    *,
    x: ArrayLike | None = None,
    confidence_levels: ArrayLike = (0.5, 0.8, 0.95),
    ax: Axes | None = None,
    history: tuple[ArrayLike, ArrayLike] | None = None,
) -> Axes:
    """The median and central intervals of each row, with the outcomes `y`, against `x` or by rising median.

    Beyond 400 rows, neighbours' bands are averaged. Outcomes far outside all the bands are marked at the edge.

    Parameters
    ----------
    x
        A number, a date or a period for each row.
    confidence_levels
        The probability of each band.
    history
        The times and the outcomes of one series' past, to draw before a forecast that runs along `x`.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("forecast", forecast, Forecast, "of one target, from predict_distribution")
    check_order(forecast._index, "X", {"y": y, "x": x})
    levels = bands.widest_first(confidence_levels)
    quantiles = forecast.ppf(bands.levels_of(levels))
    outcomes = np.empty(0) if y is None else checks.vector("y", y, len(forecast))
    given = None if x is None else axis.places("x", x, len(forecast))
    order = np.argsort(quantiles[:, 0] if given is None else given, kind="stable")
    places = np.arange(len(order)) if given is None else given[order]
    past = np.empty(0)
    if history is not None and (x is None or len(history) != 2):
        raise ValueError("history must be a pair (times, outcomes), and needs the forecast's own times as x")
    ax = _axes(ax)
    drawn = bands.draw(ax, places, quantiles[order], levels)
    if history is not None:
        check_aligned(times=history[0], outcomes=history[1])
        past = checks.vector("history", history[1])
        times = axis.places("history", history[0], len(past))
        ax.plot(np.sort(times), past[np.argsort(times, kind="stable")], color=ink(), linewidth=0.7, label="history")
    if y is not None:
        bands.draw_outcomes(ax, places, outcomes[order], np.append(drawn, past))
    ax.set_xlabel("rows, by forecast median" if x is None else as_text(getattr(x, "name", None) or "x"))
    ax.set_ylabel(as_text(getattr(y, "name", None) or "target"))
    if places.dtype.kind in "MO" and len(places):
        axis.label_dates(ax, x)
    ax.legend(loc="upper left")
    return ax


@documented
def survival_curves(
    forecast: Forecast, y: Any = None, *, groups: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The chance of outlasting each time: for each of up to ten rows, for each group, or for all the rows together.

    A curve stops where the data do. The height at which it stops is the chance that lies at +∞.

    Parameters
    ----------
    y
        The rows' times and events. Their Kaplan–Meier curve is drawn dashed, beside each mean curve.
    groups
        One label for each row, of up to ten distinct ones.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("forecast", forecast, Forecast, "of one target, from predict_distribution")
    check_order(forecast._index, "X", {"y": y, "groups": groups})
    n = len(forecast)
    if not n:
        raise ValueError("forecast has no rows to plot")
    subjects = None if y is None else read_durations(y, n)
    if subjects is not None:
        subjects.check_unit(forecast._distributions.in_seconds)
    if groups is not None:
        labels, codes = read_groups(groups, n)
        if len(labels) > _MAX_CURVES:
            raise ValueError(f"groups has {len(labels):,} labels, and at most {_MAX_CURVES} curves can be told apart")
        names = ["(missing)" if label is None else shown(label) for label in labels]
    elif y is None and n <= _MAX_CURVES:
        names = [f"row {name}" for name in (range(n) if forecast._index is None else forecast._index)]
        codes = np.arange(n)
    else:
        names, codes = [f"mean of {n:,} forecasts"], np.zeros(n, np.intp)
    ax = _axes(ax)
    rows_of = [(as_text(name, 30), np.flatnonzero(codes == k)) for k, name in enumerate(names)]
    curves.draw(ax, forecast, subjects, rows_of)
    return ax


@documented
def effect(
    model: Any, X: Any, column: str | int, *, confidence_levels: ArrayLike = (0.5, 0.8, 0.95), ax: Axes | None = None
) -> Axes:
    """The median and central intervals as one column varies and the others stay, averaged over the rows of X.

    It shows the model, and not causes. If some quantile is infinite, the rows' median is drawn in place of their mean.

    Parameters
    ----------
    model
        A fitted estimator of one target, or a wrapper of one.
    X
        The rows to average over, of which up to 200 are used. The column runs over its values in all of them: the
        20 commonest labels, or 40 quantiles.
    column
        Its name or position.
    confidence_levels
        The probability of each band.

    Returns
    -------
    Axes
        What was drawn on.
    """
    levels = bands.widest_first(confidence_levels)
    sweep = sweep_column(model, X, column, bands.levels_of(levels))
    ax = _axes(ax)
    if sweep.is_labels:
        bands.draw_apart(ax, [as_text(value, 20) for value in sweep.values], sweep.quantiles, levels)
    else:
        bands.draw(ax, np.array(sweep.values), sweep.quantiles, levels)
    ax.set(xlabel=as_text(sweep.name), ylabel="forecast")
    ax.legend()
    return ax


@documented
def contributions(explanation: Explanation, row: int | None = None, *, ax: Axes | None = None) -> Axes:
    """One row's contributions as a waterfall from the base value to its forecast; or a summary of all the rows.

    Parameters
    ----------
    explanation
        The result of `pyfast.explain`.
    row
        The position of the row, or None for the summary.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("explanation", explanation, Explanation, "the result of explain")
    n, d = explanation.values.shape
    if not n:
        raise ValueError("explanation has no rows to plot")
    position = None if row is None else checks.whole("row", row, -n, n - 1)
    ax = _axes(ax, (7, 1.6 + 0.36 * min(d, contribution_plots.MOST_COLUMNS + 1)))
    if position is None:
        return contribution_plots.summary(ax, explanation)
    return contribution_plots.waterfall(ax, explanation, position)


@documented
def pit_histogram(
    y: ArrayLike,
    forecast: Forecast,
    *,
    bins: int = 10,
    random_state: checks.RandomState = None,
    ax: Axes | None = None,
) -> Axes:
    """The randomised PIT. It is flat for a calibrated forecast, U-shaped for a narrow one and humped for a wide one.

    Parameters
    ----------
    bins
        The number of bars.

    Returns
    -------
    Axes
        What was drawn on.
    """
    values = _pit(y, forecast, random_state)
    count = checks.whole("bins", bins, 1, 1000)
    low, high = np.array(binom.interval(0.95, len(values), 1 / count)) * count / len(values)
    ax = _axes(ax)
    ax.hist(values, bins=count, range=(0, 1), density=True, color=BLUE, edgecolor="white")
    ax.axhspan(low, high, color=ORANGE, alpha=0.35, linewidth=0, zorder=0, label="95% range of a bar, if calibrated")
    ax.axhline(1, color=ink(), linewidth=1)
    ax.set(xlabel="probability integral transform", ylabel="density", xlim=(0, 1), ylim=(0, 1.15 * ax.get_ylim()[1]))
    ax.legend(loc="upper center")
    return ax


@documented
def calibration_curve(
    y: ArrayLike, forecast: Forecast, *, random_state: checks.RandomState = None, ax: Axes | None = None
) -> Axes:
    """The share of outcomes below each quantile, counting atoms at random, with its pointwise sampling band.

    Returns
    -------
    Axes
        What was drawn on.
    """
    values = np.sort(_pit(y, forecast, random_state))
    levels = np.linspace(0, 1, 101)
    low, high = np.array(binom.interval(0.95, len(values), levels)) / len(values)
    ax = _axes(ax)
    ax.fill_between(levels, low, high, color=ORANGE, alpha=0.35, linewidth=0, label="95% range, if calibrated")
    ax.plot([0, 1], [0, 1], "--", color=ink(), linewidth=1)
    ax.plot(levels, values.searchsorted(levels, "right") / len(values), color=BLUE, label="observed")
    ax.set(xlabel="quantile level", ylabel="share of outcomes below the quantile", xlim=(0, 1), ylim=(0, 1))
    ax.legend(loc="upper left")
    return ax


@documented
def tree(estimator: SingleTree[Any], *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """A fitted tree down to `max_depth` (at most 6), with the distribution at each end on one axis of the target.

    Parameters
    ----------
    estimator
        A fitted single-tree estimator.
    max_depth
        The deepest level to draw.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("estimator", estimator, SingleTree, "one of the single-tree estimators")
    fit = estimator._fitted
    layout = tree_plot.lay_out(fit.tree, checks.whole("max_depth", max_depth, 0, 6))
    return tree_plot.draw(fit.tree, fit.schema, layout, _axes(ax, layout.size()))


@documented
def allocation(estimator: RegionalTreeRegressor, *, ax: Axes | None = None) -> Axes:
    """The oracle's leaves beside the proportional ones and those realised, for up to 30 of the largest regions.

    Parameters
    ----------
    estimator
        A fitted `RegionalTreeRegressor`.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("estimator", estimator, RegionalTreeRegressor, "a RegionalTreeRegressor")
    fit = estimator._fitted
    largest = np.sort(np.argsort(-np.maximum(fit.oracle.leaves, fit.realised), kind="stable")[:_MAX_BARS])
    ax = _axes(ax, (6.4, max(4.8, 0.32 * len(largest))))
    bars = (
        ("oracle", fit.oracle.leaves, BLUE),
        ("realised", fit.realised, ORANGE),
        ("proportional", fit.proportional.leaves, GREY),
    )
    for k, (label, leaves, colour) in enumerate(bars):
        ax.barh(np.arange(len(largest)) + 0.27 * (k - 1), leaves[largest], 0.27, color=colour, label=label)
    ax.set_yticks(
        range(len(largest)),
        [as_text("(missing)" if fit.regions[j] is None else as_plain(fit.regions[j]), 30) for j in largest],
    )
    cut = f" ({len(largest)} of {len(fit.regions):,})" if len(largest) < len(fit.regions) else ""
    ax.set(xlabel="leaves", ylabel="region" + cut, ylim=(len(largest) - 0.4, -0.6))
    ax.locator_params("x", integer=True)
    ax.legend()
    return ax


@documented
def selection_path(estimator: ValidatedTreeRegressor, *, ax: Axes | None = None) -> Axes:
    """Each candidate's validation loss, within ε of its expectation, and the one chosen.

    Parameters
    ----------
    estimator
        A fitted `ValidatedTreeRegressor`.

    Returns
    -------
    Axes
        What was drawn on.
    """
    _expect("estimator", estimator, ValidatedTreeRegressor, "a ValidatedTreeRegressor")
    found = estimator.candidates_
    chosen = estimator.selection_
    ax = _axes(ax)
    ax.plot(found.n_leaves, found.loss, "o-", color=BLUE, markersize=4, label="validation loss")
    if found.penalty.any():
        ax.plot(found.n_leaves, found.loss + found.penalty, "--", color=ink(), linewidth=1, label="loss + penalty")
    leaves = found.n_leaves[chosen.index]
    ax.plot(leaves, found.loss[chosen.index], "*", color=ORANGE, markersize=15, label=f"chosen: {leaves} leaves")
    view = ax.get_ylim()
    too_wide = chosen.epsilon > 2 * np.ptp(found.loss)
    band = np.maximum(found.loss - chosen.epsilon, 0), found.loss + chosen.epsilon
    label = f"± ε = {chosen.epsilon:.3g}" + (" (wider than the plot)" if too_wide else "")
    ax.fill_between(found.n_leaves, *band, color=BLUE, alpha=0.12, linewidth=0, label=label)
    if too_wide:
        ax.set_ylim(view)
    ax.set(xlabel="leaves", ylabel="mean loss", xscale="log")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
    ax.legend()
    return ax
