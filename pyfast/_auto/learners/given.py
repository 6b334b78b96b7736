"""A user's own model as a centre. It reads the user's own table, and learns the true targets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from ..._base.checks import MAX_TARGET
from ..._base.findings import note
from ..._base.native import Array, Floats
from ..._encoding.schema import Encoded
from ..._forecasts import wrappers
from ..._input.frames import Input, take_rows
from ..._input.layout import Layout
from ..._trees.grow import Options
from ..problem.folds import CrossValidation
from ..problem.forests import SQUARED, ForestSettings, grow_ensemble
from ..problem.problem import Problem
from .centre import Candidate, Centre, Learner, deviation

WORDS = "your own model"

_SUSPECT = 0.9  # of the incumbent's error: a model that is flattered by less costs few points of coverage


@contextmanager
def _blaming(name: str, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(f"centres[{name!r}] could not {action}: {type(error).__name__}: {error}") from error


def _predictions(name: str, model: Any, X: Any, n: int) -> Floats:
    with _blaming(name, "predict"):
        predicted = np.asarray(model.predict(X), np.float64)
    if predicted.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"centres[{name!r}] must predict one number for each of {n:,} rows; got shape {predicted.shape}"
        )
    is_wrong = ~(np.abs(predicted.ravel()) <= MAX_TARGET)
    if is_wrong.any():
        raise ValueError(
            f"centres[{name!r}] predicted {predicted.ravel()[is_wrong][0]:g} for {is_wrong.sum():,} of {n:,} rows; "
            f"predictions must be finite, and within ±{MAX_TARGET:g}"
        )
    return predicted.ravel()


@dataclass(frozen=True, eq=False)
class Given(Centre):
    """It is consulted once for a whole table, and its predictions then travel with the encoded rows."""

    name: str
    model: Any
    layout: Layout
    is_best: bool

    def consult(self, table: Input, positions: Sequence[int]) -> Floats:
        if not len(table):
            return np.empty(0)
        with _blaming(self.name, "be given this table"):
            X = self.layout.arranged(table, positions)
        return _predictions(self.name, self.model, X, len(table))

    def predict(self, encoded: Encoded) -> Floats:
        return encoded.given[self.name]

    def held_within(self, predicted: Floats, low: float, high: float) -> Floats:
        """A distribution that beats the other centres may well hold far beyond the targets. A lesser one may not."""
        return predicted if self.is_best else super().held_within(predicted, low, high)


def _influence(problem: Problem, held_out: Floats) -> Floats:
    """Nothing is known of how the model uses the features, so a small forest of its predictions estimates that.
    Its trees are shallow, since deep ones would also split on features that do not matter."""
    options = Options(SQUARED, max_features=problem.d, min_samples_leaf=problem.leaf(5), max_leaf_nodes=32)
    imitating = problem.learning(problem.target.learned_as(held_out))
    _, gains = grow_ensemble(imitating, "imitation", ForestSettings(options, share=0.5, n_trees=10))
    return np.asarray(np.sqrt(gains) * deviation(held_out))


def _note_if_flattered(name: str, estimator: Any, error: float, incumbent_error: float) -> None:
    """No fold can be held out of a frozen model, or of a frozen part of one."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    if error < _SUSPECT * incumbent_error and any(isinstance(part, FrozenEstimator) for part in parts):
        note(
            f"frozen centre {name}",
            f"centres[{name!r}] is frozen, or has a frozen part, and has {error / incumbent_error:.0%} of the other "
            "centres' error. If that was fitted on any of these rows, the intervals will be far too narrow: pass it "
            "unfrozen, or fit on other rows.",
        )


def _learn(
    name: str, estimator: Any, table: Input, problem: Problem, cv: CrossValidation, incumbent: Floats | None
) -> Candidate:
    target = problem.target
    layers = list(wrappers.planned_layers(estimator))
    is_frozen = any(isinstance(layer, FrozenEstimator) for layer in layers)
    takes_weights = target.w is not None and not is_frozen and has_fit_parameter(layers[-1], "sample_weight")
    problem.workers.stage(f"Fitting {name}", 1 + len(cv.folds), "fit")

    def users_order(rows: Array) -> Array:
        """The problem's rows ascend by target. A model must not learn from that, nor stop early on its last rows."""
        return np.argsort(target.users_rows(rows))

    def fit(rows: Array) -> Any:
        rows = rows[users_order(rows)]
        weights = {wrappers.fit_argument("sample_weight", layers): target.weights_of(rows)} if takes_weights else {}
        with _blaming(name, "be cloned (if it copies an argument that is a list, as CatBoost does, give a tuple)"):
            model = clone(estimator)
        with _blaming(name, "be fitted"):
            model.fit(take_rows(table.data, target.users_rows(rows)), target.true.y[rows], **weights)
        problem.workers.advance()
        return model

    def predict(model: Any, rows: Array) -> Floats:
        order = users_order(rows)
        predicted = np.empty(len(rows))
        predicted[order] = _predictions(name, model, take_rows(table.data, target.users_rows(rows[order])), len(rows))
        return predicted

    model, held_out = cv.refit(fit, predict)
    judging = target.explained_by(held_out)
    error = float(judging.losses(held_out[: problem.n]))
    incumbent_error = np.inf if incumbent is None else float(judging.losses(incumbent[: problem.n]))
    _note_if_flattered(name, estimator, error, incumbent_error)
    centre = Given(name, model, Layout.of(table), is_best=error < incumbent_error)
    return Candidate(centre, held_out, _influence(problem, held_out), predict_rows=partial(predict, model))


def given(name: str, estimator: Any, table: Input) -> Learner:
    return Learner(name, partial(_learn, name, estimator, table), WORDS, learns_true_values=True)
