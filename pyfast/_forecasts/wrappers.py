"""Reaching the forecasts inside scikit-learn's wrappers."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base import checks
from .._base.native import Floats
from .._base.reference import documented
from .forecast import Forecast
from .maps import Mapped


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


def core(estimator: Any) -> Any:
    return list(layers(estimator))[-1]


@dataclass(frozen=True)
class Inverse:
    """Takes an inner model's outcomes back to the user's scale, through the transformers from the outermost in."""

    transformers: tuple[Any, ...]

    def __call__(self, values: Floats) -> Floats:
        column = values.reshape(-1, 1)
        for transformer in reversed(self.transformers) if values.size else ():
            column = transformer.inverse_transform(column)
        return np.asarray(column, np.float64).reshape(values.shape)

    def of_forecast(self, forecast: Forecast) -> Forecast:
        return Forecast(Mapped(forecast._distributions, self)) if self.transformers else forecast

    def of_quantiles(self, quantiles: Floats) -> Floats:
        mapped = self(quantiles)
        if self.transformers and ((np.diff(mapped.ravel()) * np.diff(quantiles.ravel())) < 0).any():
            raise ValueError("the inverse of the target's transform must be non-decreasing, but it decreases")
        return mapped


class Unwrapped(NamedTuple):
    """The innermost estimator, X as it reaches it, and the way back from its outcomes."""

    estimator: Any
    X: Any
    inverse: Inverse


def inverse_of(estimator: Any) -> Inverse:
    return Inverse(
        tuple(each.transformer_ for each in layers(estimator) if isinstance(each, TransformedTargetRegressor))
    )


def unwrap(estimator: Any, X: Any) -> Unwrapped:
    for layer in layers(estimator):
        for _, step in layer.steps[:-1] if isinstance(layer, Pipeline) else ():
            X = X if step in (None, "passthrough") else step.transform(X)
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
    inner, X, inverse = unwrap(model, X)
    return inverse.of_forecast(_method(inner, "predict_distribution")(X))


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
