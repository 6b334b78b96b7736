"""scorewood: regression trees and forests that forecast whole distributions."""

from . import allocation, conformal, metrics, selection
from ._estimators.auto import AutoForestRegressor
from ._estimators.conformal import ConformalRegressor
from ._estimators.forest import DistributionForestRegressor
from ._estimators.regional import RegionalTreeRegressor
from ._estimators.tree import DistributionTreeRegressor
from ._estimators.validated import ValidatedTreeRegressor
from ._forecast import Forecast
from ._scan import prefix_losses
from ._storage import load
from ._structures import FenwickTree, MinMaxHeap

__all__ = [
    "AutoForestRegressor",
    "ConformalRegressor",
    "DistributionForestRegressor",
    "DistributionTreeRegressor",
    "FenwickTree",
    "Forecast",
    "MinMaxHeap",
    "RegionalTreeRegressor",
    "ValidatedTreeRegressor",
    "allocation",
    "conformal",
    "load",
    "metrics",
    "prefix_losses",
    "selection",
]
