"""Reaching the forecasts inside scikit-learn's wrappers."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PowerTransformer
from sklearn.utils.validation import check_is_fitted

from .._base import checks
from .._base.native import Floats
from .._base.reference import documented
from .forecast import Forecast
from .maps import Mapped

_POWER_MARGIN = 10  # times the targets' range: far enough beyond it to change no ordinary forecast


def _inner(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return estimator[-1]
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if isinstance(estimator, TransformedTargetRegressor):
        return getattr(estimator, "regressor_", estimator.regressor)
    return getattr(estimator, "best_estimator_", None)


def layers(estimator: Any) -> Iterator[Any]:
    """The estimator, and each one inside it: through pipelines, frozen estimators, transformed targets and searches."""
    while estimator is not None:
        yield estimator
        estimator = _inner(estimator)


def is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def planned_layers(estimator: Any) -> Iterator[Any]:
    """The same, but also inside a search that is not fitted yet."""
    yield from (found := list(layers(estimator)))
    if is_search(found[-1]):
        yield from planned_layers(found[-1].estimator)


def fit_argument(name: str, outer_layers: Sequence[Any]) -> str:
    """What to call an argument of `fit`, for it to pass through these wrappers."""
    if get_config()["enable_metadata_routing"]:
        return name
    steps = [layer.steps[-1][0] for layer in outer_layers if isinstance(layer, Pipeline)]
    return "__".join([*steps, name])


def core(estimator: Any) -> Any:
    return list(layers(estimator))[-1]


@dataclass(frozen=True)
class Inverse:
    """Takes an inner model's outcomes back to the user's scale, through the transformers from the outermost in.

    Outcomes are first held within `domain`, where those have an inverse. What is infinite or missing stays so.
    """

    transformers: tuple[Any, ...]
    domain: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, values: Floats) -> Floats:
        if not self.transformers:
            return np.asarray(values, np.float64)
        out = values.astype(np.float64)
        finite = np.isfinite(values)
        column = np.clip(values[finite], *self.domain)[:, None]
        for transformer in reversed(self.transformers) if finite.any() else ():
            column = transformer.inverse_transform(column)
        out[finite] = np.ravel(column)
        if (lost := finite & np.isnan(out)).any():
            raise ValueError(
                f"the target's transform has no inverse at {values[lost][0]:g}, where a forecast lies; keep the "
                "estimator within the transform's range by y_bounds"
            )
        return out

    def of_forecast(self, forecast: Forecast) -> Forecast:
        if not self.transformers:
            return forecast
        return Forecast(Mapped(forecast._distributions, self))._of_rows(forecast._index, forecast._keys)

    def of_quantiles(self, quantiles: Floats) -> Floats:
        mapped = self(quantiles)
        finite = np.isfinite(mapped)
        if self.transformers and (np.diff(mapped[finite]) * np.diff(quantiles[finite]) < 0).any():
            raise ValueError("the inverse of the target's transform must be non-decreasing, but it decreases")
        return mapped


class Unwrapped(NamedTuple):
    """The innermost estimator, X as it reaches it, and the way back from its outcomes."""

    estimator: Any
    X: Any
    inverse: Inverse


def _power_domain(transformer: PowerTransformer, seen: Floats) -> tuple[float, float]:
    """A power transform may squeeze a whole half-line into a finite range, and a forecast may pass the end of that.
    `seen` are the least and the greatest of the transformed targets."""
    low, high = np.ravel(transformer.inverse_transform(seen[:, None]))
    margin = _POWER_MARGIN * (high - low)
    least = low / _POWER_MARGIN if transformer.method == "box-cox" else low - margin  # Box-Cox takes only positives
    first, last = np.ravel(transformer.transform(np.array([[least], [high + margin]])))
    return float(first), float(last)


def inverse_of(estimator: Any) -> Inverse:
    transformers = tuple(
        each.transformer_ for each in layers(estimator) if isinstance(each, TransformedTargetRegressor)
    )
    if transformers and isinstance(transformers[-1], PowerTransformer):
        seen = getattr(getattr(core(estimator), "_fit", None), "target_range", None)
        if seen is not None:
            return Inverse(transformers, _power_domain(transformers[-1], seen))
    return Inverse(transformers)


def transformers_of(layer: Any) -> list[Any]:
    """The steps by which one wrapper changes X."""
    steps = layer.steps[:-1] if isinstance(layer, Pipeline) else ()
    return [step for _, step in steps if step not in (None, "passthrough")]


def unwrap(estimator: Any, X: Any) -> Unwrapped:
    for layer in layers(estimator):
        for step in transformers_of(layer):
            X = step.transform(X)
        if isinstance(layer, TransformedTargetRegressor):
            check_is_fitted(layer)
    return Unwrapped(layer, X, inverse_of(estimator))


def has_quantiles(estimator: Any) -> bool:
    """Whether it has ``predict_quantiles(X, levels)`` or ``predict(X, quantiles=)``."""
    inner = core(estimator)
    if hasattr(inner, "predict_quantiles"):
        return True
    return hasattr(inner, "predict") and "quantiles" in inspect.signature(inner.predict).parameters


def _method(estimator: Any, name: str) -> Any:
    if not hasattr(estimator, name):
        raise TypeError(f"this needs an estimator with {name}; got {type(estimator).__name__}")
    return getattr(estimator, name)


@documented
def predict_distribution(model: Any, X: Any) -> Forecast:
    """Returns the forecasts of a model that scikit-learn may have wrapped.

    Parameters
    ----------
    model
        A fitted estimator, alone or inside any of ``Pipeline``, a search, ``FrozenEstimator`` and
        ``TransformedTargetRegressor``. The forecasts are on the scale of the original target.
    """
    inner, transformed, inverse = unwrap(model, X)
    forecast = inverse.of_forecast(_method(inner, "predict_distribution")(transformed))
    return forecast._of_table(X)


def predict_quantiles(model: Any, X: Any, levels: list[float]) -> Floats:
    """From any model that `has_quantiles`; shape (n, levels)."""
    inner, X, inverse = unwrap(model, X)
    if has_quantiles(inner) and not hasattr(inner, "predict_quantiles"):
        found = inner.predict(X, quantiles=levels)
    else:
        found = _method(inner, "predict_quantiles")(X, levels)
    quantiles = checks.floats("the estimator's quantiles", found)
    if quantiles.ndim > 2:
        raise TypeError(f"this needs forecasts of one target, and a {type(inner).__name__}'s are of several")
    return inverse.of_quantiles(quantiles[:, None] if quantiles.ndim == 1 else quantiles)


def predict_interval(model: Any, X: Any, level: float) -> Floats:
    inner, X, inverse = unwrap(model, X)
    return inverse.of_quantiles(_method(inner, "predict_interval")(X, level))
