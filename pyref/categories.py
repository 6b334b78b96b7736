"""Categorical features: put a node's labels in order, and a subset split becomes a threshold on that order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from .losses import TWO_UNITS, inflated, squared_loss
from .ranks import Number, Sample, add, mean, quantile, total_weight
from .table import Cell, Table, is_missing, label_key


@dataclass(frozen=True)
class Ordering:
    """Each label's mean of some quantity, and that quantity's squared error about the node's mean and about the
    leave-one-out label means."""

    means: dict[Cell, Fraction]
    by_node: Fraction
    by_label: Number

    def labels(self) -> list[Cell]:
        return sorted(self.means, key=lambda label: (self.means[label], label_key(label)))

    def informs(self, margin: Fraction = Fraction(1, 10**10)) -> bool:
        """The gate. Sorting labels by their own targets makes any column look good, even an identifier, so an
        order is used only if the label means predict rows that they have not seen."""
        return self.by_label < self.by_node * (1 - margin)


def _ordering(cells: Sequence[Cell], sample: Sample) -> Ordering:
    groups = defaultdict(list)
    for cell, row in zip(cells, sample, strict=True):
        groups[None if is_missing(cell) else cell].append(row)  # in the gate, missing counts as a label
    centre = mean(sample)
    by_label = sum(
        add(w * (z - centre) ** 2 for z, w in group)  # a lone row has only the node's mean to go by
        if total_weight(group) < TWO_UNITS
        else inflated(squared_loss(group), total_weight(group))
        for group in groups.values()
    )
    return Ordering(
        {label: mean(group) for label, group in groups.items() if label is not None}, squared_loss(sample), by_label
    )


def orderings(table: Table, rows: Sequence[int], feature: int, criterion: str) -> list[Ordering]:
    """By mean y; and for a criterion that can see spread, by mean distance from the node's median."""
    cells, sample = [table.X[row][feature] for row in rows], table.sample(rows)
    median = quantile(sample, Fraction(1, 2))
    quantities = [sample] if criterion == "squared_error" else [sample, [(abs(y - median), w) for y, w in sample]]
    return [_ordering(cells, quantity) for quantity in quantities]
