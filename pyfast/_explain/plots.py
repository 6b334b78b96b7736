"""Drawing contributions. Only `pyfast.plot` imports this, since it needs matplotlib."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from scipy.stats import rankdata

from .._base.text import short_number
from .._views.tree_plot import BLUE, GREY, ORANGE, as_text, ink
from .explanation import Explanation, as_numbers

MOST_COLUMNS = 12  # that can be read in one plot


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "missing"
    return short_number(value) if isinstance(value, float) else as_text(value, 22)


def waterfall(ax: Axes, explanation: Explanation, row: int) -> Axes:
    values = explanation.values[row]
    errors = explanation.standard_errors[row]
    cells = explanation.data[row]
    shown, rest = np.split(np.argsort(-np.abs(values), kind="stable"), [MOST_COLUMNS])
    names = [f"{as_text(explanation.feature_names[k], 28)} = {_cell(cells[k])}" for k in shown]
    steps = values[shown]
    shown_errors = errors[shown]
    if len(rest):
        names.append(f"{len(rest):,} other columns")
        steps = np.append(steps, values[rest].sum())
        shown_errors = np.append(shown_errors, np.linalg.norm(errors[rest]))
    ends = explanation.base_value + np.cumsum(steps)
    places = np.arange(len(steps))
    ax.barh(places, steps, 0.7, ends - steps, color=np.where(steps > 0, ORANGE, BLUE))
    if shown_errors.any():
        ax.errorbar(
            ends, places, xerr=2 * shown_errors, fmt="none", color=ink(), linewidth=1, label="± 2 standard errors"
        )
    for place, step, end, error in zip(places, steps, ends, shown_errors, strict=True):
        text = ("+" if step > 0 else "") + short_number(step)
        ax.annotate(text, (max(end + 2 * error, end - step), place), (4, 0), textcoords="offset points", va="center")
    for value, name, style in (explanation.base_value, "background", ":"), (ends[-1], "this row", "--"):
        ax.axvline(value, color=ink(), linestyle=style, linewidth=1, zorder=0, label=f"{name}: {short_number(value)}")
    ax.use_sticky_edges = False
    ax.margins(x=0.16)
    ax.set_yticks(places, names)
    ax.set(xlabel=explanation.quantity, ylim=(len(steps) - 0.4, -0.6))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
    return ax


def summary(ax: Axes, explanation: Explanation) -> Axes:
    """A dot for each row and column, coloured by the rank of the row's value in that column."""
    values = explanation.values
    colours = plt.get_cmap("viridis").with_extremes(bad=GREY)
    shown = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:MOST_COLUMNS]
    jitter = (np.arange(len(values)) * 0.618034 % 1 - 0.5) * 0.6
    for place, k in enumerate(shown):
        numbers = as_numbers(explanation.data[:, k])
        is_ranked = ~np.isnan(numbers) & [not isinstance(cell, str) for cell in explanation.data[:, k]]
        ranks = np.full(len(values), np.nan)
        ranks[is_ranked] = (rankdata(numbers[is_ranked]) - 0.5) / max(1, is_ranked.sum())
        ax.scatter(values[:, k], place + jitter, s=12, color=colours(ranks), linewidths=0)
    ax.axvline(0, color=ink(), linewidth=1, zorder=0)
    ax.set_yticks(range(len(shown)), [as_text(explanation.feature_names[k], 28) for k in shown])
    ax.set(xlabel=f"contribution to the {explanation.quantity}", ylim=(len(shown) - 0.4, -0.6))
    label = "the row's value\n(grey: a category, or missing)"
    bar = ax.figure.colorbar(ScalarMappable(cmap=colours), ax=ax, label=label)
    bar.set_ticks([0, 1], labels=["low", "high"])
    return ax
