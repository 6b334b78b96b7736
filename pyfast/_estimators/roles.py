"""The time and the units of a calibration: which column holds them, and in which table."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._base.cached import cached_property
from .._base.native import Array, Floats
from .._conformal.calibration import UnitColumn
from .._data.training import read_times, read_units
from .._forecasts import wrappers
from .._input.frames import Input


def innermost(estimator: Any) -> Any:
    return list(wrappers.planned_layers(estimator))[-1]


def role_key(own: Any, role: str, estimator: Any) -> Any:
    """The calibration's own column for a role, or else the estimator's."""
    return getattr(innermost(estimator), role, None) if own is None else own


@dataclass(frozen=True)
class Roles:
    """A column that the calibration names is in the user's table. One that the estimator names is in the table that
    reaches it, which a Pipeline's transformers may have rearranged."""

    estimator: Any
    is_fitted: bool
    X: Any
    y: Floats
    w: Floats | None

    @cached_property
    def _inner_table(self) -> Input:
        """Transformers that are not fitted yet are tried on all the rows. That only decides which rows go together."""
        X = self.X
        is_fitted = self.is_fitted
        for layer in wrappers.planned_layers(self.estimator):
            is_fitted = is_fitted or isinstance(layer, FrozenEstimator)
            for step in wrappers.transformers_of(layer):
                X = step.transform(X) if is_fitted else Pipeline([("step", clone(step))]).fit_transform(X, self.y)
        return Input(X)

    def _table(self, own: Any, role: str) -> tuple[Input, int]:
        """The table that holds a role's column, and its position there."""
        key = role_key(own, role, self.estimator)
        table = Input(self.X)
        if own is None and not (isinstance(key, str) and key in (table.names or ())):
            table = self._inner_table
        return table, table.position(key, role)

    def times(self, own: Any) -> Floats:
        return read_times(*self._table(own, "time_column"), self.w)

    def units(self, own: Any) -> Array:
        return read_units(*self._table(own, "unit_column"), self.w, least=2)

    def unit_column(self, own: Any) -> UnitColumn:
        """An estimator that names the column itself, or was fitted with it, is given it."""
        is_known = getattr(innermost(self.estimator), "unit_column", None) is not None
        table, position = self._table(None if is_known else own, "unit_column")
        was_fitted_with = getattr(self.estimator, "n_features_in_", None) == table.shape[1]
        name = None if table.names is None else table.names[position]
        return UnitColumn(name, position, table.shape[1], hidden=not (is_known or was_fitted_with))
