"""A split-conformal model: each level gives one end of a calibrated central interval."""

import numpy as np

from .._base import checks
from .._base.findings import note
from .._base.native import Floats
from .._conformal.calibration import Calibration
from .._conformal.sorted_scores import SortedScores
from .._conformal.sources import Source, is_ours
from .._forecasts import wrappers
from .pieces import Forecast, graph_of, lines_of, refuse
from .tensor import Value

_DIGITS = 12  # of a confidence level, so that 0.05 and 0.95 are the ends of one interval


def check_exportable(fit: Calibration) -> None:
    if fit.tracker is not None:
        graph_of(fit.tracker)
    if len(fit.sources) > 1:
        raise refuse("a cross-conformal model, whose ends are selected from every fold's. Use calibration='split'")
    if fit.labels is not None:
        raise refuse("a conformal model with groups, each of which has its own ends. Export one without")
    if fit.unit is not None and fit.unit.hidden and not isinstance(fit.unit.name, str):
        raise refuse("a conformal model that hides an unnamed unit column from its estimator. Name the columns")
    if not is_ours(fit.estimator) or wrappers.core(fit.estimator) is not fit.estimator:
        raise refuse(f"a conformal model around a {type(fit.estimator).__name__}, which only its own library can run")


def _ends(fit: Calibration, forecast: Forecast, level: float) -> Value:
    [source] = fit.sources
    score = fit.score(source, level)
    thresholds = source.ranked(score, 1).thresholds(level)[:1]
    if thresholds[0] == np.inf:
        note(f"infinite {level}", f"The ends at the confidence level {level} are infinite: too few rows calibrated.")
    if fit.method == "distributional":
        return score.beyond(forecast.ppf(score.tail_levels(thresholds)[0]), thresholds)
    return score.band_intervals(forecast.ppf(score.band_levels()), thresholds)


@lines_of(Calibration, parts=(Source, SortedScores))
def _calibrated(fit: Calibration, forecast: Forecast) -> Forecast:
    """The level ½ gives the estimator's own median."""

    def at(level: float) -> Value:
        if level == 0.5:
            return forecast.ppf(np.array([0.5]))
        confidence = checks.probability("twice the distance of each of the quantiles from 0.5", abs(1 - 2 * level))
        ends = _ends(fit, forecast, round(confidence, _DIGITS))
        low, high = ends[:, :1], ends[:, 1:]
        return np.clip(np.where(low > high, (low + high) / 2, low if level < 0.5 else high), *fit.y_bounds)

    def ppf(levels: Floats) -> Value:
        return np.hstack([*map(at, levels.tolist())])

    return Forecast(ppf)
