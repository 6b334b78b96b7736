"""Reaching the estimator inside scikit-learn's wrappers."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def _inner(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return estimator[-1]
    return (
        estimator.estimator if isinstance(estimator, FrozenEstimator) else getattr(estimator, "best_estimator_", None)
    )


def core(estimator: Any) -> Any:
    """The estimator at the end of any pipelines, frozen estimators and fitted searches."""
    while (inner := _inner(estimator)) is not None:
        estimator = inner
    return estimator


def unwrap(estimator: Any, X: Any) -> tuple[Any, Any]:
    """That estimator, and X as it reaches it."""
    while (inner := _inner(estimator)) is not None:
        if isinstance(estimator, Pipeline):
            for _, step in estimator.steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
        estimator = inner
    return estimator, X


def call(estimator: Any, method: str, X: Any, *arguments: Any) -> Any:
    """A method of that estimator, on X as it reaches it."""
    inner, X = unwrap(estimator, X)
    if not hasattr(inner, method):
        raise TypeError(f"this needs an estimator with {method}; got {type(inner).__name__}")
    return getattr(inner, method)(X, *arguments)
