"""The CRPS scan, row by row, from the Fenwick trees of the specification."""

import matplotlib.pyplot as plt

from pyref.ranks import weighted
from pyref.scan import PairSums

sample = weighted([2, 1, 3, -1, -3, -2])
sums = PairSums(sample)
axes = plt.subplots(3, 2, figsize=(8, 6.5), layout="constrained")[1]
for ax, (y, w) in zip(axes.flat, sample, strict=True):
    rank, before = sums.rank[y], list(sums.weights.cells)
    c, s = sums.weights.prefix_sum(rank), sums.sums.prefix_sum(rank)
    looked_up = {rank >> bit << bit for bit in range(rank.bit_length())}
    sums.add(y, w)
    for cell, (count, total) in enumerate(zip(sums.weights.cells, sums.sums.cells, strict=True), 1):
        width = cell & -cell
        colour = "#F3CF80" if count != before[cell - 1] else "#9CCBEA" if cell in looked_up else "#EEEEEE"
        ax.barh(width.bit_length(), width - 0.08, 0.8, cell - width - 0.46, color=colour)
        ax.text(cell - width / 2 - 0.5, width.bit_length(), f"{count}, {total}", ha="center", va="center")
    ax.set_title(f"add y = {y}:  c = {c}, s = {s}, G = {sums.pairs}", loc="left")
    ax.set_xticks(list(sums.rank.values()), list(map(str, sums.rank)))
    ax.set(yticks=[], xlabel="y", frame_on=False)
