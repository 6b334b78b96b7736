"""The public function. It imports `onnx` only when it is called."""

from typing import Any

from numpy.typing import ArrayLike

from .._base import checks
from .._base.findings import warns_once
from .._base.reference import documented


@warns_once
@documented
def to_onnx(model: Any, quantiles: ArrayLike) -> Any:
    """Export a fitted model as one ONNX graph of standard operators, from its raw columns to these quantiles.

    It needs the extra ``[onnx]``. Each input is a vector that is named as its column. Numbers are doubles, with NaN for
    a missing value; categories are strings, with "" for one; dates and durations are doubles of seconds, since 1970 for
    a date. Categories must match exactly. Where `predict_quantiles` would raise for a row, the graph gives NaN.

    Parameters
    ----------
    model
        A tree, a plain forest, or an automatic forest with no `time_column`; or a `ConformalRegressor` around one, with
        no groups and no folds. Any other is refused with the reason.
    quantiles
        The levels, in any order. Of a conformal model, 0.05 and 0.95 give the ends of its calibrated 90% interval, and
        so on; 0.5 gives its estimator's median.

    Returns
    -------
    onnx.ModelProto
        Its output ``"quantiles"`` has doubles, of the shape (rows, levels).
    """
    from .export import exported

    return exported(model, checks.levels("quantiles", quantiles))
