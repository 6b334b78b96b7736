"""scorewood: regression trees and forests that forecast whole distributions."""

from importlib.metadata import version as _installed_version

from . import allocation, conformal, metrics, selection
from ._base.stored import _restore as _restore
from ._estimators import old_pickles as _old_pickles
from ._estimators.auto import AutoForestRegressor
from ._estimators.conformal import ConformalRegressor
from ._estimators.forest import DistributionForestRegressor
from ._estimators.model_file import load
from ._estimators.regional import RegionalTreeRegressor
from ._estimators.tree import DistributionTreeRegressor
from ._estimators.validated import ValidatedTreeRegressor
from ._forecasts.forecast import Forecast
from ._trees.losses import prefix_losses
from ._trees.structures import FenwickTree, MinMaxHeap

__version__ = _installed_version("scorewood")
_old_pickles.install()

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
