"""Drawing a tree from left to right, with a histogram at each end; and the plots' shared look."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from .._base.native import Floats
from .._base.text import short_number
from .._encoding.schema import Schema
from .._trees.filled import Tree
from . import export

# From the Okabe-Ito palette, which stays distinct under every common kind of colour blindness.
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#BBBBBB"

_BINS = 30  # as many as a leaf's small histogram can show
_CROWDED = 0.1  # of the axis, for the middle half of the targets
_SHOWN_LEVELS = np.array([0.1, 0.5, 0.9]) - 1e-12  # less the tolerance of a rank
_LEVEL_WIDTH = 0.6  # of the histograms' width


def as_text(value: Any, width: int = 80) -> str:
    """A user's label, shortened, and safe from being read as mathematics."""
    text = " ".join(str(value).split())
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def ink() -> str:
    """Return the colour of a plain line, which is light in a dark style."""
    return str(rcParams["text.color"])


class Layout(NamedTuple):
    """The nodes at the ends, from the top, and each drawn node's depth and height."""

    ends: list[int]
    depth: dict[int, int]
    height: dict[int, float]

    def size(self) -> tuple[float, float]:
        return 4.6 + 1.9 * max(self.depth.values()), max(3.0, 0.8 + 0.62 * len(self.ends))


def lay_out(tree: Tree, max_depth: int) -> Layout:
    child = tree.partition.nodes["child"]
    layout = Layout([], {}, {})

    def place(node: int, depth: int) -> float:
        layout.depth[node] = depth
        if child[node] == node or depth == max_depth:
            layout.height[node] = -len(layout.ends)
            layout.ends.append(node)
        else:
            layout.height[node] = (place(int(child[node]), depth + 1) + place(int(child[node]) + 1, depth + 1)) / 2
        return layout.height[node]

    place(0, 0)
    return layout


class _Axis(NamedTuple):
    """Nearly all the targets, from 0 to 1. If most of them would crowd into a corner, the axis is linear only within
    `bend` of its `origin`, and logarithmic beyond."""

    low: float
    high: float
    origin: float
    bend: float | None

    @classmethod
    def of(cls, ascending: Floats) -> "_Axis":
        values = np.unique(ascending)
        low, high = ascending[[len(ascending) // 200, -1 - len(ascending) // 200]]
        if low == high:
            low, high = (values[0], values[-1]) if len(values) > 1 else (low - (abs(low) or 1), low + (abs(low) or 1))
        first, median, third = np.quantile(ascending, [0.25, 0.5, 0.75])
        if third - first >= _CROWDED * (high - low) or len(values) <= _BINS:
            return cls(low, high, 0.0, None)
        origin = low if median - low < _CROWDED * (high - low) else median
        return cls(low, high, origin, float(np.quantile(np.abs(values[values != origin] - origin), 0.02)))

    def _warp(self, values: Any) -> Any:
        return values if self.bend is None else np.arcsinh((values - self.origin) / self.bend)

    def place(self, values: Floats) -> Floats:
        low, high = self._warp(self.low), self._warp(self.high)
        return np.asarray(np.clip((self._warp(values) - low) / (high - low), 0, 1))

    def value(self, places: Floats) -> Floats:
        warped = (1 - places) * self._warp(self.low) + places * self._warp(self.high)
        return np.asarray(warped if self.bend is None else self.origin + self.bend * np.sinh(warped))


def draw(tree: Tree, schema: Schema, layout: Layout, ax: Axes) -> Axes:
    """The histograms span 0 to 1 of the horizontal axis, and the branches lie to their left."""
    y = tree.targets.y
    deepest = max(layout.depth.values())
    axis = _Axis.of(y)
    spots = axis.place(y)
    for node, depth in layout.depth.items():
        left = (depth - deepest) * _LEVEL_WIDTH - 0.03
        level = layout.height[node]
        if node in layout.ends:
            ranks = tree.ranks(node)
            w = None if tree.targets.w is None else tree.targets.w[ranks]
            counts, edges = np.histogram(spots[ranks], _BINS, (0, 1), weights=w)
            ax.plot([left, 1], [level, level], color=GREY, linewidth=1, zorder=0)
            ax.stairs(level + 0.75 * counts / counts.max(), edges, baseline=level, fill=True, color=BLUE)
            more = "" if tree.partition.is_leaf()[node] else ", splits further"
            weights = np.cumsum(np.ones(len(ranks)) if w is None else w)
            low, median, high = map(short_number, y[ranks[weights[:-1].searchsorted(_SHOWN_LEVELS * weights[-1])]])
            size = f"weight {tree.spans['weight'][node]:,.6g}{more}"
            lines = [f"median {median}, mean {short_number(tree.means[node])}", f"80% from {low} to {high}", size]
            ax.text(1.03, level, "\n".join(lines), fontsize=7.5, va="bottom", linespacing=1.1)
            continue
        for side, condition in enumerate(export.conditions(tree, node, schema, digits=5)):
            branch = layout.height[int(tree.partition.nodes["child"][node]) + side]
            ax.plot([left, left, left + _LEVEL_WIDTH], [level, branch, branch], color=GREY, linewidth=1)
            lines = textwrap.wrap(condition, 24, max_lines=2, placeholder="…")
            ax.text(left + 0.02, branch + 0.04, "\n".join(map(as_text, lines)), fontsize=8, va="bottom")
    ticks = np.linspace(0, 1, 4)
    ax.set_xticks(ticks, map(short_number, axis.value(ticks)), fontsize=8)
    ax.set(xlim=(-deepest * _LEVEL_WIDTH - 0.06, 1.8), ylim=(0.8 - len(layout.ends), 0.9), yticks=[])
    scale = "" if axis.bend is None else ", on a compressed scale"
    middle = (deepest * _LEVEL_WIDTH + 0.56) / (deepest * _LEVEL_WIDTH + 1.86)
    ax.set_xlabel(f"target{scale}\n(the outer bars hold the tails)", x=middle)
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.spines["bottom"].set_bounds(0, 1)
    return ax
