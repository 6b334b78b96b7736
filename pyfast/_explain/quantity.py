"""What is explained: one number from each forecast."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import checks
from .._base.native import Floats
from .._encoding.schema import Encoded
from .._estimators.conformal import ConformalRegressor
from .._forecasts import wrappers
from .._forecasts.coverage import widths
from .._forecasts.fit import Fit
from .._forecasts.forecast import Forecast
from .._input.durations import read_amounts


@dataclass(frozen=True)
class Quantity:
    """The mean, unless one of these is given."""

    quantile: float | None
    width: float | None
    above: float | None

    @classmethod
    def checked(cls, quantile: Any, width: Any, above: Any, in_seconds: bool) -> "Quantity":
        if sum(value is not None for value in (quantile, width, above)) > 1:
            raise ValueError("give at most one of quantile, width and above")
        above = None if above is None else read_amounts("above", above, in_seconds)[()]
        return cls(
            None if quantile is None else checks.real("quantile", quantile, 0, 1, "[]"),
            None if width is None else checks.probability("width", width),
            None if above is None else checks.real("above", above, -math.inf, math.inf, "()"),
        )

    def __str__(self) -> str:
        if self.quantile is not None:
            return f"{100 * self.quantile:g}% quantile"
        if self.width is not None:
            return f"width of the {100 * self.width:g}% interval"
        return "mean" if self.above is None else f"P(Y > {self.above:g})"

    @property
    def is_mean(self) -> bool:
        return self == Quantity(None, None, None)

    def _checked(self, found: Floats) -> Floats:
        if found.ndim != 1 or not np.isfinite(found).all():
            raise ValueError(
                f"the {self} must be one finite number for each row, or it has no contributions. Of durations that "
                "may outlast the data, explain the mean or the chance of lasting `above` a time"
            )
        return found

    def _of_forecast(self, forecast: Forecast) -> Floats:
        if self.quantile is not None:
            return forecast.ppf(self.quantile)[:, 0]
        if self.width is not None:
            return widths(*forecast.interval(self.width).T)
        return forecast.mean() if self.above is None else forecast.sf(self.above)

    def of_fit(self, fit: Fit, rows: Encoded) -> Floats:
        return self._checked(fit.means(rows) if self.is_mean else self._of_forecast(Forecast(fit.distributions(rows))))

    def of_model(self, model: Any, X: Any) -> Floats:
        """A conformal model's width is that of its calibrated interval."""
        if self.width is not None and isinstance(wrappers.core(model), ConformalRegressor):
            found = np.diff(wrappers.predict_interval(model, X, self.width))[:, 0]
        elif self.is_mean:
            found = np.asarray(model.predict(X), np.float64)
        else:
            found = self._of_forecast(wrappers.predict_distribution(model, X))
        return self._checked(found)
