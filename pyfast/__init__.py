"""scorewood: regression trees and forests that forecast whole distributions."""

from importlib.metadata import version as _installed_version

from . import _old, allocation, conformal, metrics, selection
from ._base.findings import DataWarning
from ._base.stored import _restore as _restore
from ._estimators.auto import AutoForestRegressor
from ._estimators.conformal import ConformalRegressor
from ._estimators.forest import DistributionForestRegressor
from ._estimators.joint import JointForestRegressor
from ._estimators.model_file import load
from ._estimators.regional import RegionalTreeRegressor
from ._estimators.survival import SurvivalForestRegressor
from ._estimators.tree import DistributionTreeRegressor
from ._estimators.validated import ValidatedTreeRegressor
from ._explain.explain import explain
from ._explain.explanation import Explanation
from ._forecasts.forecast import Forecast
from ._forecasts.joint import JointForecast
from ._forecasts.wrappers import predict_distribution
from ._onnx.to_onnx import to_onnx
from ._reports.backtest import backtest
from ._reports.evaluate import evaluate
from ._reports.report import Report
from ._trees.losses import prefix_losses
from ._trees.structures import FenwickTree, MinMaxHeap

__version__ = _installed_version("scorewood")
_old.install()

__all__ = [
    "AutoForestRegressor",
    "ConformalRegressor",
    "DataWarning",
    "DistributionForestRegressor",
    "DistributionTreeRegressor",
    "Explanation",
    "FenwickTree",
    "Forecast",
    "JointForecast",
    "JointForestRegressor",
    "MinMaxHeap",
    "RegionalTreeRegressor",
    "Report",
    "SurvivalForestRegressor",
    "ValidatedTreeRegressor",
    "allocation",
    "backtest",
    "conformal",
    "evaluate",
    "explain",
    "load",
    "metrics",
    "predict_distribution",
    "prefix_losses",
    "selection",
    "to_onnx",
]
