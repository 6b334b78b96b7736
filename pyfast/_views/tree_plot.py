"""Drawing a tree from left to right, with a histogram at each end; and the plots' shared look."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._data.schema import Schema
from .._trees.filled import Tree
from . import export

# From the Okabe-Ito palette, which stays distinct under every common kind of colour blindness.
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#BBBBBB"

_BINS = 30
_LEVEL_WIDTH = 0.6  # of the histograms' width


def as_text(value: Any, width: int = 80) -> str:
    """A user's label, shortened, and safe from being read as mathematics."""
    text = " ".join(str(value).split())
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


class Layout(NamedTuple):
    """The nodes at the ends, from the top, and each drawn node's depth and height."""

    ends: list[int]
    depth: dict[int, int]
    height: dict[int, float]

    def size(self) -> tuple[float, float]:
        return 3.4 + 1.9 * max(self.depth.values()), max(3.0, 0.8 + 0.62 * len(self.ends))


def lay_out(tree: Tree, max_depth: int) -> Layout:
    child, layout = tree.partition.nodes["child"], Layout([], {}, {})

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


def draw(tree: Tree, schema: Schema, layout: Layout, ax: Axes) -> Axes:
    """The histograms span 0 to 1 of the horizontal axis, and the branches lie to their left."""
    y, deepest = tree.targets.y, max(layout.depth.values())
    low, high = y[[int(0.005 * len(y)), -1 - int(0.005 * len(y))]]
    low, high = (low, high) if low < high else (low - (abs(low) or 1), low + (abs(low) or 1))
    for node, depth in layout.depth.items():
        left, level = (depth - deepest) * _LEVEL_WIDTH - 0.03, layout.height[node]
        if node in layout.ends:
            ranks = tree.ranks(node)
            w = None if tree.targets.w is None else tree.targets.w[ranks]
            counts, edges = np.histogram(np.clip((y[ranks] - low) / (high - low), 0, 1), _BINS, (0, 1), weights=w)
            ax.plot([left, 1], [level, level], color=GREY, linewidth=1, zorder=0)
            ax.stairs(level + 0.75 * counts / counts.max(), edges, baseline=level, fill=True, color=BLUE)
            more = "" if tree.partition.is_leaf()[node] else ", splits further"
            ax.text(1.02, level, f"weight {tree.spans['weight'][node]:,.6g}{more}", fontsize=8, va="bottom")
            continue
        for side, condition in enumerate(export.conditions(tree, node, schema, digits=5)):
            branch = layout.height[int(tree.partition.nodes["child"][node]) + side]
            ax.plot([left, left, left + _LEVEL_WIDTH], [level, branch, branch], color=GREY, linewidth=1)
            lines = textwrap.wrap(condition, 24, max_lines=2, placeholder="…")
            ax.text(left + 0.02, branch + 0.04, "\n".join(map(as_text, lines)), fontsize=8, va="bottom")
    ax.set_xticks([0, 0.5, 1], [f"{value:.4g}" for value in (low, low / 2 + high / 2, high)])
    ax.set(xlim=(-deepest * _LEVEL_WIDTH - 0.06, 1.5), ylim=(0.8 - len(layout.ends), 0.9), yticks=[])
    ax.set_xlabel(
        "target (the outer bars hold the tails)", x=(deepest * _LEVEL_WIDTH + 0.56) / (deepest * _LEVEL_WIDTH + 1.56)
    )
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.spines["bottom"].set_bounds(0, 1)
    return ax
