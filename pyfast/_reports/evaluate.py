"""The report of a fitted model on new rows."""

from typing import Any

from numpy.typing import ArrayLike

from .._base import checks
from .._base.findings import note, warns_once
from .._base.reference import documented
from .._estimators.by_horizon import series_model_of
from .._estimators.seen_rows import check_unseen
from .._estimators.survival import SurvivalForestRegressor
from .._forecasts import wrappers
from .._input.durations import read_durations
from .._input.groups import read_groups
from .._input.indexes import check_aligned
from .baselines import baseline_of
from .drivers import drivers_of
from .outcomes import judge, losses_of
from .reading import (
    course_of,
    gives_points,
    innermost,
    labelled,
    name_of,
    positions_of,
    read_rows,
    read_table,
    setting_of,
)
from .report import Report
from .segments import Judged
from .study import Study
from .survival import JudgedDurations, SurvivalStudy

_REMEDY = (
    "It forecasts those too well, so a report would flatter it. Evaluate on rows that it has not seen, or use backtest "
    "for series, or a forest's oob_distribution"
)
_OF_BASELINE = "That model is the baseline, which a report would flatter. Compare on rows that neither has seen"


def _study_of_survival(
    model: Any, inner: SurvivalForestRegressor, X: Any, y: Any, level: float, baseline: Any
) -> Study:
    table = read_table(X)
    subjects = read_durations(y, len(table))
    check_aligned(X=X, y=y)
    forecast = wrappers.predict_distribution(model, table.data)
    check_unseen(innermost(model, table.data), subjects.times, _REMEDY)
    subjects.check_unit(forecast._distributions.in_seconds)
    if forecast._distributions.in_seconds and not subjects.in_seconds:
        note("seconds", "This model was fitted on timedeltas, so the times of y are read as seconds.")
    positions = positions_of(model, table, [inner.unit_column])
    units = [labelled(table, positions)[0]] if positions else []
    judged = JudgedDurations(forecast, subjects, inner._fitted, units, level)
    title = f"{type(inner).__name__} on new rows"
    name = "one Kaplan–Meier curve for all"
    if baseline is not None:
        if not isinstance(wrappers.core(baseline), SurvivalForestRegressor):
            raise TypeError(f"baseline must be a SurvivalForestRegressor too; got {type(baseline).__name__}")
        check_unseen(innermost(baseline, table.data), subjects.times, _OF_BASELINE)
        name = name_of(baseline)
        judged.baseline = judged.losses_of(wrappers.predict_distribution(baseline, table.data))
    drivers = drivers_of(innermost(model, table.data))
    return SurvivalStudy(title, name, judged, table, frozenset(positions), drivers=drivers)


@warns_once
@documented
def evaluate(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    confidence_level: float = 0.9,
    groups: ArrayLike | None = None,
    baseline: Any = None,
) -> Report:
    """Returns a report of a fitted model on rows that it has not seen. Any that it recognises are refused.

    By default the baseline is the constant forecast: the distribution of the training targets, or of these outcomes if
    the model does not keep those. With an exposure it is one rate times that, and for later rows seasonal naive if that
    is better.

    A `ConformalRegressor` around one of this library's models is judged by its calibrated
    intervals; the loss and the reliability plot are of its `predict_distribution`, which calibration does not change.

    For a `SurvivalForestRegressor`, y has the times and the events. The loss, under the key ``crps``, is then the
    Brier score integrated over the time in which enough rows were watched, and the baseline is the training rows'
    Kaplan–Meier curve. The balance is the number of ends that were expected over the number seen.

    Parameters
    ----------
    model
        A fitted estimator of one target, alone or inside scikit-learn's wrappers.
    groups
        For a `ConformalRegressor` that was calibrated within groups: one label for each row.
    baseline
        Another fitted model of the same columns to compare with, such as the one in use. It may be another library's.
    """
    level = checks.probability("confidence_level", confidence_level)
    if isinstance(core := wrappers.core(model), SurvivalForestRegressor):
        return Report(_study_of_survival(model, core, X, y, level, baseline))
    table, outcomes = read_rows(X, y)
    if groups is not None:
        read_groups(groups, len(table))
    judged = judge(model, table.data, outcomes, level, groups)
    unwrapped = innermost(model, table.data)
    check_unseen(unwrapped, outcomes, _REMEDY)
    if baseline is None:
        baseline_name, losses = baseline_of(unwrapped, outcomes)
    else:
        baseline_name, losses = name_of(baseline), losses_of(baseline, table.data, outcomes)
        check_unseen(innermost(baseline, table.data), outcomes, _OF_BASELINE)
    inner = unwrapped.estimator

    if setting_of(model, "absent_rows") == "zero" and outcomes.all():
        note(
            "absent rows",
            "This model forecasts zeros too, but y has none. Give evaluate a row for every step, or use backtest.",
        )

    keys = [setting_of(model, "unit_column")]
    if (fit := series_model_of(inner)) is not None:
        keys = [feature if fit.schema.names is None else fit.schema.name(feature) for feature in fit.series_keys or ()]
    positions = positions_of(model, table, keys)
    times = positions_of(model, table, [setting_of(model, "time_column")])
    course = course_of(table, times[0], positions) if times else None
    units = [labelled(table, positions)[0]] if positions else []
    scored = Judged(judged, losses, units if course is None else course.clusterings(), level)
    title = f"{type(inner).__name__} on new rows"
    name = getattr(y, "name", None) or None
    return Report(
        Study(
            title,
            baseline_name,
            scored,
            table,
            frozenset(positions),
            course,
            {},
            name,
            drivers_of(unwrapped),
            gives_points(baseline),
        )
    )
