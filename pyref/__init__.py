"""The specification of scorewood: every algorithm and theorem in plain Python.

Trees and forecasts are exact on fractions, and regressions use floats. It is written to be read. Each file opens with
its method's name and its model, and the code follows.

1. One split: `ranks`, `losses`, `fenwick`, `minmax_heap`, `scan`, `fast_scans`, `projection`.
2. One tree: `rng`, `table`, `categories`, `split`, `tree`, `grow`, `prune`.
3. Forests: `forecast`, `holdout`, `counts`, `forest`, `grid`, `leaf_size`, `joint`, `frames`, `audit`.
4. Trees with guarantees: `allocation`, `selection`, `validated`, `regional`.
5. Conformal prediction: `conformal`, `calibration`, `tracking`.
6. Scores and explanations: `metrics`, `shapley`.
7. The four automatic models: `algebra`, `pareto` and `life_table`, and then `auto/`, whose `__init__` states each
   model in a few lines and gives its own reading order.

To go straight to part 7, read `ranks`, `table`, `forecast`, `holdout`, `forest` and `grid`, and take the growth of a
tree as given.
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
