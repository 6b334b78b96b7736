"""Which columns drive a model's forecasts, and which differ from training in the rows that it is judged on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._auto.totals.rows import RowCopula
from .._base.findings import gathered
from .._base.native import Floats
from .._encoding.data_checks import is_too_many
from .._encoding.schema import UNKNOWN, Schema
from .._forecasts.fit import Fit
from .._forecasts.wrappers import Unwrapped

_LEAST_ROWS = 30  # before one value in all of them is odd, if training had none that most rows shared
_LEAST_FOR_FLAGS = 300  # and otherwise
_NOTABLE = 0.05  # of the rows, more than in training
_MOVED = 0.45  # of the rows, in a part that held a fifth of training


class Driver(NamedTuple):
    """A column, its share of the forecast, and how it differs from training, if it does."""

    name: str
    importance: float
    change: str


def _changes(schema: Schema, feature: int, values: Floats, fifths: Floats | None) -> Iterator[str]:
    """Yield them, the gravest first. `fifths` cut the training values into five equal parts, or fewer if they tie."""
    if (history := schema.history) is None:
        return
    n, known = len(values), values[~np.isnan(values)]

    def has_risen(count: int, in_training: int) -> bool:
        return count / n > in_training / history.n_rows + _NOTABLE and history.is_unlikely(count, n, in_training)

    if has_risen(n - len(known), history.n_missing[feature]):
        share = history.n_missing[feature] / history.n_rows
        yield f"is missing in {1 - len(known) / n:.0%} of the rows, and was in {share:.0%}"
    low, high = (np.nan, np.nan) if history.ranges is None else history.ranges.ends[:, feature]
    least_rows = _LEAST_FOR_FLAGS if fifths is None or len(fifths) < 3 else _LEAST_ROWS
    is_unseen = (known == UNKNOWN) & bool(schema.n_categories[feature])
    if has_risen(int(is_unseen.sum()), history.n_lone[feature]):
        yield f"has new categories in {is_unseen.sum() / n:.0%} of the rows"
    elif len(known) >= least_rows and not np.ptp(known) and (schema.n_categories[feature] > 1 or low < high):
        yield "has one value in all the rows"
    if has_risen(count := int(((known < low) | (known > high)).sum()), 0):
        yield f"lies outside its training range in {count / n:.0%} of the rows"
    if fifths is None:
        return
    for side, count in ("low", (known < fifths[0]).sum()), ("high", (known > fifths[-1]).sum()):
        if count > _MOVED * n and is_too_many(int(count), n, history.n_rows // 5, history.n_rows):
            yield f"has {count / n:.0%} of the rows in what was its {side}est fifth"


def _fifths(fit: Fit) -> dict[int, Floats]:
    """Return those of the numbers, as far as the model keeps them."""
    copula = getattr(getattr(fit, "fallback", fit), "copula", None)
    pairs = zip(copula.features, copula.starts, strict=True) if isinstance(copula, RowCopula) else ()
    n_categories = fit.schema.n_categories
    return {k: own[:-1] for k, own in pairs if k < len(n_categories) and not n_categories[k] and len(own) > 2}


def drivers_of(model: Unwrapped) -> list[Driver]:
    """Return the columns of one of this library's models, the most important first. Dates, keys and units are expected
    to differ from training."""
    estimator, X, _ = model
    if not isinstance(fit := getattr(estimator, "_fit", None), Fit):
        return []
    with gathered():  # the model's own forecast says whatever is unfamiliar
        x = estimator._encode(X).x
    schema, fifths = fit.schema, _fifths(fit)
    expected = {*schema.dates, *fit.key_columns, schema.unit}
    found = []
    for k, importance in enumerate(getattr(estimator, "feature_importances_", np.zeros(schema.n_columns)).tolist()):
        change = "" if k in expected else next(_changes(schema, k, x[:, k], fifths.get(k)), "")
        is_history = k in fit.key_columns[-1:]
        found.append(
            Driver(f"{schema.name(k)}, and each series' history" if is_history else schema.name(k), importance, change)
        )
    return sorted(found, key=lambda each: -each.importance)
