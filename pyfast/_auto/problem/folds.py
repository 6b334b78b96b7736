"""Held-out folds: which rows fit a model, and which then judge it. The model's only folds are dealt here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..._base.native import Array, Floats
from ..._data.holdout import Fold
from .problem import Problem

N_FOLDS = 5  # a fold's model then has four fifths of the rows, and errs little more than the whole one

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Each of the ascending `rows` is held out by one fold, with the rest of its unit. If the rows stand alone, any
    one of them may also judge a model of all the others."""

    rows: Array
    folds: list[Fold]
    rows_stand_alone: bool

    @classmethod
    def of(cls, problem: Problem, rows: Array, n_folds: int = N_FOLDS) -> "CrossValidation":
        """The same rows and number always give the same folds, so that centres are compared on equal terms."""
        holdout = problem.holdout.take(rows)
        folds = holdout.folds(problem.stream("folds"), min(n_folds, holdout.n_units))
        return cls(rows, [Fold(rows[kept], rows[held]) for kept, held in folds], holdout.n_units == len(rows))

    @property
    def can_judge(self) -> bool:
        """A single unit leaves nothing to fit on."""
        return len(self.folds) > 1

    def split(self, problem: Problem, name: str, size: int) -> Fold:
        """One further division, which holds out about `size` of the rows."""
        return problem.holdout.split(problem.stream(name), self.rows, size)

    def gathered(self, by_fold: Iterable[Array]) -> Array:
        """From values for each fold's held rows, to values for `rows`."""
        values = np.concatenate(list(by_fold))
        return np.asarray(values[np.argsort(np.concatenate([fold.held for fold in self.folds]))])

    def refit(
        self,
        fit: Callable[[Array], Model],
        predict: Callable[[Model, Array], Floats],
        each: Callable[[Callable[[Array], Model], Sequence[Array]], Iterator[Model]] = map,
    ) -> tuple[Model, Floats]:
        """The model of all the rows, and each row's prediction by the model that lacks its fold. `each` may be a map
        that runs the fits on threads."""
        models = each(fit, [self.rows, *(fold.kept for fold in self.folds)])
        whole = next(models)
        return whole, self.gathered(predict(model, fold.held) for model, fold in zip(models, self.folds, strict=True))
