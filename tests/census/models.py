"""The ways in which a case is forecast."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from cases import Case

from pyfast import AutoForestRegressor, ConformalRegressor, DistributionForestRegressor

UNIT = "the census's unit"


@dataclass(frozen=True)
class Model:
    """`must_compete` with the baselines, as an untuned model that is free to use every column must. One that `may_warn`
    is excused intervals that are too narrow if it says so."""

    make: Callable[[Case], Any]
    is_weighted: bool = False
    by_units: bool = False
    must_compete: bool = False
    may_warn: bool = False


def auto(case: Case, **options: Any) -> AutoForestRegressor:
    return AutoForestRegressor(random_state=case.seed, **options)


def monotone(case: Case) -> AutoForestRegressor | None:
    """The first number is held to the direction in which it goes with the target."""
    numbers = case.X[: case.n_training].select_dtypes("number")
    varying = [name for name in numbers if numbers[name].nunique() > 1]
    if not varying:
        return None
    column, y = numbers[varying[0]], case.y[: case.n_training]
    rises = ((column - column.mean()) * (y - y.mean())).sum() >= 0
    return auto(case, monotonic_cst={varying[0]: 1 if rises else -1})


def forest(case: Case, **options: Any) -> DistributionForestRegressor:
    return DistributionForestRegressor(random_state=case.seed, **options)


def conformal(case: Case, inner: Callable[[Case], Any] = forest, **options: Any) -> ConformalRegressor:
    return ConformalRegressor(inner(case), random_state=case.seed, **options)


MODELS = {
    "auto": Model(auto, must_compete=True),
    "auto-weights": Model(auto, is_weighted=True),
    "auto-monotone": Model(monotone),
    "auto-units": Model(partial(auto, unit_column=UNIT), by_units=True),
    "forest": Model(forest, may_warn=True),
    "forest-weights": Model(forest, is_weighted=True, may_warn=True),
    "forest-units": Model(partial(forest, unit_column=UNIT), by_units=True, may_warn=True),
    "cqr": Model(partial(conformal, method="cqr")),
    "cqr_r-weights": Model(partial(conformal, method="cqr_r"), is_weighted=True),
    "cqr_m-cross": Model(partial(conformal, method="cqr_m", calibration="cross")),
    "distributional-units": Model(partial(conformal, method="distributional", unit_column=UNIT), by_units=True),
    "distributional-oob-auto": Model(partial(conformal, inner=auto, method="distributional", calibration="oob")),
}


def survey_weights(case: Case) -> np.ndarray:
    """Uneven, and unrelated to the rows, so that the right forecast is the same as without them."""
    return np.random.default_rng(case.seed).lognormal(0, 0.7, len(case.y))
