"""The pinball scan, row by row, from the min-max heaps of the specification."""

from fractions import Fraction

import matplotlib.pyplot as plt

from pyref import prefix_losses
from pyref.ranks import weighted
from pyref.scan import HeapChain

y, levels, chain = [0, 1, 2, 3, -1, -2, -3], [Fraction(3, 10), Fraction(7, 10)], HeapChain(2)
plain, left_out = (prefix_losses(y, "pinball", quantiles=levels, leave_one_out=flag) for flag in (False, True))
ax = plt.subplots(figsize=(8, 7), layout="constrained")[1]
for n, row in enumerate(weighted(y), 1):
    chain.add(row, [level * n for level in levels])
    for m, heap in enumerate(chain.heaps):
        places = [(m + dx, n + dy) for dx, dy in ((0, -0.22), (-0.22, 0.22), (0.22, 0.22))]
        for place, (value, _) in zip(places, heap.items, strict=False):
            ax.plot(*zip(places[0], place, strict=True), color="grey", linewidth=1, zorder=0)
            ring = "black" if value in (chain.quantile(0), chain.quantile(1)) else "none"
            ax.scatter(*place, s=430, color="#F3CF80" if value == row[0] else "#9CCBEA", edgecolor=ring, linewidth=1.5)
            ax.text(*place, str(value), ha="center", va="center")
    ax.axhline(n - 0.5, color="#DDDDDD", linewidth=1)
    for column, losses in (2.9, plain), (3.7, left_out):
        ax.text(column, n, f"{float(losses[n - 1]):g}", ha="center", va="center")
ax.set_xticks([0, 1, 2, 2.9, 3.7], ["heap 1", "heap 2", "heap 3", "loss", "leave-one-out"])
ax.set_yticks(range(1, 8), [f"add {value}" for value in y])
ax.set(xlim=(-0.6, 4.2), ylim=(7.5, 0.5), frame_on=False)
ax.tick_params(labeltop=True, labelbottom=False, length=0)
