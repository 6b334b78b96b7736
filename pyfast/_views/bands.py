"""Drawing a median inside its central intervals, and the outcomes beside them."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from .._base import checks
from .._base.native import Array, Floats
from .._base.text import short_number
from .tree_plot import ORANGE, ink

_MOST_POINTS = 400  # along the axis: more than this would only draw noise
_MARGIN = 0.5  # of the bands' range: how far the view follows the outcomes beyond them
_INFINITE_GAP = 0.1  # of the same: enough to set infinity apart


def widest_first(confidence_levels: Any) -> Floats:
    return np.sort(checks.levels("confidence_levels", confidence_levels, criterion=True))[::-1]


def levels_of(bands: Floats) -> Floats:
    """The median, the lower ends and the upper ends."""
    return np.concatenate([[0.5], (1 - bands) / 2, (1 + bands) / 2])


def _look(k: int, bands: Floats) -> dict[str, Any]:
    shade = plt.get_cmap("Blues")(0.25 + 0.45 * k / max(1, len(bands) - 1))
    return {"color": shade, "linewidth": 0, "label": f"{100 * bands[k]:g}% interval"}


def _within_view(ax: Axes, quantiles: Floats) -> Floats:
    """What is infinite is drawn to a line a little beyond the rest."""
    finite = quantiles[np.isfinite(quantiles)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    gap = _INFINITE_GAP * (high - low or abs(high) or 1)
    for end, edge, name in (-np.inf, low - gap, "−∞"), (np.inf, high + gap, "+∞"):
        if (quantiles == end).any():
            ax.axhline(edge, color=ink(), linestyle=":", linewidth=1, label=f"{name}: beyond the data")
    return np.asarray(np.clip(quantiles, low - gap, high + gap))


def draw(ax: Axes, places: Array, quantiles: Floats, bands: Floats) -> Floats:
    """Along ascending places. Returns the quantiles as drawn."""
    if len(places) > _MOST_POINTS:
        has_forecast = ~np.isnan(quantiles[:, 0])
        places = places[has_forecast]
        quantiles = quantiles[has_forecast]
    if len(places) > _MOST_POINTS:
        edges = np.linspace(0, len(places), _MOST_POINTS // 2 + 1).astype(int)
        places = places[(edges[:-1] + edges[1:]) // 2]
        quantiles = np.add.reduceat(quantiles, edges[:-1]) / np.diff(edges)[:, None]
    quantiles = _within_view(ax, quantiles)
    for k in range(len(bands)):
        ax.fill_between(places, quantiles[:, 1 + k], quantiles[:, 1 + k + len(bands)], **_look(k, bands))
    ax.plot(places, quantiles[:, 0], color=ink(), linewidth=1.2, label="median", zorder=3)
    return quantiles


def draw_apart(ax: Axes, names: list[str], quantiles: Floats, bands: Floats) -> None:
    """One bar for each label."""
    places = np.arange(len(names))
    quantiles = _within_view(ax, quantiles)
    for k in range(len(bands)):
        low, high = quantiles[:, 1 + k], quantiles[:, 1 + k + len(bands)]
        ax.bar(places, high - low, 0.6, low, **_look(k, bands))
    ax.hlines(quantiles[:, 0], places - 0.3, places + 0.3, color=ink(), label="median")
    ax.use_sticky_edges = False
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")


def draw_outcomes(ax: Axes, places: Array, outcomes: Floats, in_view: Floats) -> None:
    """The more dots, the smaller and fainter. A few outliers must not flatten the bands, so they go to the edge."""
    faintness = min(1, (300 / max(1, len(outcomes))) ** 0.5)
    dots: dict[str, Any] = {"markersize": 2.5 + 2.5 * faintness, "alpha": max(0.45, faintness), "markeredgewidth": 0}
    ax.plot(places, outcomes, ".", color=ORANGE, label="outcome", **dots)
    if np.isnan(in_view).all():
        return
    low, high = np.nanmin(in_view), np.nanmax(in_view)
    margin = _MARGIN * (high - low)
    low, high = max(low - margin, min(low, outcomes.min())), min(high + margin, max(high, outcomes.max()))
    if low == high:
        return
    for beyond, edge, marker, side in (outcomes > high, high, "^", "above"), (outcomes < low, low, "v", "below"):
        if count := int(beyond.sum()):
            label = f"{count:,} {side}, as far as {short_number(outcomes.max() if side == 'above' else outcomes.min())}"
            ax.plot(places[beyond], np.full(count, edge), marker, color=ORANGE, markersize=4, label=label)
    ax.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
