"""The report of a fitted model on new rows."""

from typing import Any

from numpy.typing import ArrayLike

from .._base import checks
from .._base.findings import warns_once
from .._base.native import Floats
from .._base.reference import documented
from .._data.groups import read_groups
from .._estimators.by_horizon import later_fit_of
from .._estimators.conformal import ConformalRegressor
from .._forecasts import wrappers
from .._forecasts.fit import Fit
from .baselines import constant_crps
from .outcomes import judge
from .reading import course_of, labelled, layers_of, positions_of, read_rows, setting_of
from .report import Report
from .segments import Judged
from .study import Study


def _training_targets(model: Any) -> tuple[Floats, Floats | None] | None:
    """And their weights, if the model keeps them."""
    layers = list(layers_of(model))
    fit = getattr(layers[-1], "_fit", None)
    if not isinstance(fit, Fit):
        return None
    values = fit.targets.y
    for outermost in reversed(
        [model, *(layer.estimator_ for layer in layers if isinstance(layer, ConformalRegressor))]
    ):
        values = wrappers.inverse_of(outermost)(values)
    return values, fit.targets.w


@warns_once
@documented
def evaluate(
    model: Any, X: Any, y: ArrayLike, *, confidence_level: float = 0.9, groups: ArrayLike | None = None
) -> Report:
    """Returns a report of a fitted model on rows that it has not seen.

    The baseline is the constant forecast: the distribution of the training targets, or of these outcomes if the model
    does not keep those. A `ConformalRegressor` around one of this library's models is judged by its calibrated
    intervals; the loss and the reliability plot are of its `predict_distribution`, which calibration does not change.

    Parameters
    ----------
    model
        A fitted estimator of one target, alone or inside scikit-learn's wrappers.
    groups
        For a `ConformalRegressor` that was calibrated within groups: one label for each row.
    """
    level = checks.probability("confidence_level", confidence_level)
    table, outcomes = read_rows(X, y)
    if groups is not None:
        read_groups(groups, len(table))
    judged = judge(model, table.data, outcomes, level, groups)
    baseline = constant_crps(*(_training_targets(model) or (outcomes, None)), outcomes)
    inner = list(layers_of(model))[-1]

    keys = [setting_of(model, "unit_column")]
    if (fit := later_fit_of(inner)) is not None:
        keys = [
            feature if fit.schema.names is None else fit.schema.name(feature) for feature in fit.state.series.features
        ]
    positions = positions_of(model, table, keys)
    times = positions_of(model, table, [setting_of(model, "time_column")])
    course = course_of(table, times[0], positions) if times else None
    units = [labelled(table, positions)[0]] if positions else []
    scored = Judged(judged, baseline, units if course is None else course.clusterings(), level)
    title = f"{type(inner).__name__} on new rows"
    return Report(Study(title, "the constant forecast", scored, table, frozenset(positions), course))
