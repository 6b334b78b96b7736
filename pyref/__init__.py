"""The specification of scorewood: every algorithm and theorem in plain Python, exact on fractions.

It is written to be read, in this order: ranks, losses, fenwick, minmax_heap, scan, fast_scans, projection; rng, table,
categories, split, tree, grow, prune; forecast, holdout, counts, forest, audit; allocation, selection, validated,
regional; conformal, calibration, tracking, metrics; recipe and its parts in auto/; rates/, lives/ and later/;
copula, shapley and joint.
"""

from . import allocation, conformal, metrics, selection
from .audit import Report, audit
from .fenwick import FenwickTree
from .forecast import Distribution
from .minmax_heap import MinMaxHeap
from .scan import prefix_losses

__all__ = [
    "Distribution",
    "FenwickTree",
    "MinMaxHeap",
    "Report",
    "allocation",
    "audit",
    "conformal",
    "metrics",
    "prefix_losses",
    "selection",
]
