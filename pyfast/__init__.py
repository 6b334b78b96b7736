"""scorewood: regression trees and forests that forecast whole distributions."""

from ._estimators.forest import DistributionForestRegressor
from ._estimators.tree import DistributionTreeRegressor
from ._forecast import Forecast
from ._scan import prefix_losses
from ._storage import load
from ._structures import FenwickTree, MinMaxHeap

__all__ = [
    "DistributionForestRegressor",
    "DistributionTreeRegressor",
    "FenwickTree",
    "Forecast",
    "MinMaxHeap",
    "load",
    "prefix_losses",
]
