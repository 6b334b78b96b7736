"""The public view of a batch of forecast distributions."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.findings import note
from .._base.native import Floats
from .._base.reference import documented
from .._base.stored import public
from .._base.text import text_table
from .._input.durations import read_amounts, read_asked_times
from .._input.indexes import check_order, index_of
from .._input.keys import Keys, library_of
from .arithmetic import Arithmetic
from .distributions import Atoms, Distributions, Index, levels_of
from .maps import Above, Mapped, evaluate

MAX_DRAWS = 10**10  # 80 GB; more is refused at once
_ROWS_AT_ONCE = 2**13  # with the next, this bounds the memory of a batch of quantiles
_LEVELS_AT_ONCE = 2**21
_SHOWN_ROWS = 3  # at each end of a printed forecast
_SHOWN_LEVELS = 0.05, 0.25, 0.5, 0.75, 0.95


def quantiles_of(distributions: Distributions, levels: Floats) -> Floats:
    """Quantiles at levels in any order: a vector for all rows, or a row of levels for each."""
    if levels.ndim == 1 and (listed := levels.tolist()) == sorted(listed):  # for the usual few, a list is quicker
        return distributions.ppf(np.ascontiguousarray(levels)[None])
    levels = np.atleast_2d(levels)
    if (levels[:, 1:] >= levels[:, :-1]).all():
        return distributions.ppf(np.ascontiguousarray(levels))
    order = levels.argsort(axis=1)
    quantiles = distributions.ppf(np.ascontiguousarray(np.take_along_axis(levels, order, axis=1)))
    return np.take_along_axis(quantiles, order.argsort(axis=1), axis=1)


def in_steps(n: int, compute: Callable[[slice], Floats], *shape: int, work: int = 1) -> Floats:
    """compute(rows) over n rows, a few at a time, since Ctrl-C is only seen between calls into C. Each number of the
    result takes the memory of `work` numbers."""
    out = np.empty((n, *shape))
    step = max(1, min(_ROWS_AT_ONCE, _LEVELS_AT_ONCE // (work * math.prod(shape))))
    for start in range(0, n, step):
        rows = slice(start, min(n, start + step))
        out[rows] = compute(rows)
    return out


def selected(index: Any, n: int, labels: Any) -> Index:
    """The rows of a forecast that a position, slice, list or mask means. `labels` is its pandas index, or None."""
    if index_of(index) is not None and np.asarray(index).dtype == bool:
        check_order(labels, "X", {"the mask": index})
    rows = index if isinstance(index, slice) else np.atleast_1d(np.arange(n)[index])
    if not isinstance(rows, slice) and rows.ndim != 1:
        raise IndexError("a forecast has one dimension")
    return rows


@public
@documented
class Forecast:
    """One discrete distribution per row, from an estimator's ``predict_distribution``.

    Every summary is exact. Where a method takes `y`, that is one number for all rows or one for each.
    Indexing by a position, slice, list or mask gives another `Forecast`. So do ``+``, ``-``, ``*`` and ``/``
    with a number or one number for each row, and negation.

    A duration that outlasts the data lies at +∞. So its late quantiles, its mean and its CRPS may be infinite. If the
    model was fitted on timedeltas, the numbers are seconds, and a time may be given as a timedelta too.

    Parameters
    ----------
    distributions
        Private: a Forecast comes from an estimator's ``predict_distribution``.
    """

    __array_ufunc__ = None  # so that an array or a Series on the left leaves the arithmetic to this class
    __pandas_priority__ = 10_000
    _index: Any = None  # of the pandas frame that the rows came from, so that a reordered Series is noticed
    _keys = Keys()

    def __init__(self, distributions: Distributions) -> None:
        if not isinstance(distributions, Distributions):
            raise TypeError("a Forecast comes from an estimator's predict_distribution or oob_distribution")
        self._distributions = distributions

    def _of_rows(self, index: Any, keys: Keys | None = None) -> "Forecast":
        """Return itself, now knowing its rows' index and their keys."""
        self._index = index
        self._keys = Keys(None if index is None else "pandas") if keys is None else keys
        return self

    def _of_table(self, X: Any) -> "Forecast":
        """Return itself, as the forecast of the table that its own was made from."""
        return self._of_rows(index_of(X), self._keys._replace(library=library_of(X)))

    def _changed(self, distributions: Distributions) -> "Forecast":
        return Forecast(distributions)._of_rows(self._index, self._keys)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds these distributions, and no model."""
        return vars(self) | {"_distributions": self._distributions.detached(), "_keys": tuple(self._keys)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._distributions = state["_distributions"]
        self._of_rows(state.get("_index"), Keys(*state["_keys"]) if "_keys" in state else None)

    def __len__(self) -> int:
        return len(self._distributions)

    def __repr__(self) -> str:
        """The quantiles of a few rows, at both ends."""
        n = len(self)
        title = f"<Forecast of {n:,} distribution{'' if n == 1 else 's'}>"
        rows = np.arange(n) if n <= 2 * _SHOWN_ROWS else np.r_[:_SHOWN_ROWS, n - _SHOWN_ROWS : n]
        if not n:
            return title
        quantiles = quantiles_of(self._distributions.take(rows), np.array(_SHOWN_LEVELS))
        names = rows if self._index is None else self._index[rows]
        lines = [[name, *own] for name, own in zip(names, quantiles.tolist(), strict=True)]
        if len(rows) < n:
            lines.insert(_SHOWN_ROWS, ["...", *[""] * len(_SHOWN_LEVELS)])
        return f"{title}\n" + text_table(["row", *(f"{level:.0%}" for level in _SHOWN_LEVELS)], lines)

    def __getitem__(self, index: Any) -> "Forecast":
        rows = selected(index, len(self), self._index)
        keys = self._keys.take(np.arange(len(self))[rows]) if self._keys.columns else self._keys
        return Forecast(self._distributions.take(rows))._of_rows(
            None if self._index is None else self._index[rows], keys
        )

    def __iter__(self) -> Iterator["Forecast"]:
        return (self[row : row + 1] for row in range(len(self)))

    def _per_row(self, name: str, given: ArrayLike, finite: bool = True) -> Floats:
        if isinstance(given, Forecast):
            raise TypeError("two forecasts cannot be combined without their dependence: see JointForestRegressor")
        check_order(self._index, "X", {name: given})
        values = read_amounts(name, given, self._distributions.in_seconds)
        return checks.vector(name, values if values.ndim else np.full(len(self), values), len(self), finite=finite)

    def _each(self, compute: Callable[[Distributions, slice], Floats], *shape: int) -> Floats:
        return in_steps(len(self), lambda rows: compute(self._distributions.take(rows), rows), *shape)

    def _summary(self, summary: Callable[[Atoms], Floats]) -> Floats:
        return self._each(lambda part, _: part.summarise(summary))

    def _around(self, y: ArrayLike) -> Floats:
        outcomes = self._per_row("y", y, finite=False)
        self._distributions.check_outcomes(outcomes)
        return self._each(lambda part, rows: part.around(outcomes[rows]), 2)

    def __neg__(self) -> "Forecast":
        return self._changed(Arithmetic.of(self._distributions, factor=-1))

    def __add__(self, amount: ArrayLike) -> "Forecast":
        return self._changed(Arithmetic.of(self._distributions, shift=self._per_row("the shift", amount)))

    def __sub__(self, amount: ArrayLike) -> "Forecast":
        return self + -self._per_row("the shift", amount)

    def __rsub__(self, amount: ArrayLike) -> "Forecast":
        return -self + amount

    def __mul__(self, factor: ArrayLike) -> "Forecast":
        return self._changed(Arithmetic.of(self._distributions, factor=self._per_row("the factor", factor)))

    def __truediv__(self, divisor: ArrayLike) -> "Forecast":
        by = self._per_row("the divisor", divisor)
        if not by.all():
            raise ValueError(f"the divisor is zero, first at position {np.argmin(by != 0)}")
        return self._changed(Arithmetic.of(self._distributions, factor=np.sign(by), divisor=np.abs(by)))

    __radd__, __rmul__ = __add__, __mul__

    def transform(self, function: Callable[[Floats], ArrayLike]) -> "Forecast":
        """Returns the forecast of a function of the outcome.

        Parameters
        ----------
        function
            Takes a vector and gives one. Where the forecast lies it must not decrease, and must be finite at finite
            outcomes, or `ValueError` is raised.
        """
        mapped = self._changed(Mapped(self._distributions, _callable(function)))
        mapped.mean()  # which checks the function on every atom
        return mapped

    def given_above(self, t: ArrayLike) -> "Forecast":
        """Returns the forecast of the outcome, given that it exceeds `t`.

        Of a duration that has lasted `t` so far, ``forecast.given_above(t) - t`` is the rest. A row whose forecast has
        nothing above `t` lies at +∞, with a warning.

        Parameters
        ----------
        t
            One number for all rows, or one for each.
        """
        limits = self._per_row("t", t).copy()
        self._distributions.check_outcomes(limits)
        given = self._above(limits)
        suspects = np.flatnonzero(self._quantile(1) <= limits)
        if len(lost := suspects[given[suspects]._quantile(0) == np.inf]):
            note(
                "nothing above",
                f"{len(lost):,} of {len(self):,} forecasts have nothing above t, first at position {lost[0]}, where t "
                f"is {limits[lost[0]]:g}. The data say nothing of such rows, so they are put at infinity.",
            )
        return given

    def _above(self, limits: Floats) -> "Forecast":
        better = self._distributions.above(limits)
        return self._changed(Above(self._distributions, limits) if better is None else better)

    def _quantile(self, level: float) -> Floats:
        return self._each(lambda part, _: part.ppf(np.full((1, 1), level, np.float64))[:, 0])

    def mean(self) -> Floats:
        """Returns the means, shape (n,)."""
        return self._each(lambda part, _: part.mean())

    def var(self) -> Floats:
        """Returns the variances, shape (n,)."""
        return self._summary(Atoms.var)

    def std(self) -> Floats:
        """Returns the standard deviations, shape (n,)."""
        return np.sqrt(self.var())

    def expect(self, function: Callable[[Floats], ArrayLike]) -> Floats:
        """Returns the expectation of a function of the outcome, shape (n,).

        Parameters
        ----------
        function
            Takes a vector and gives one.
        """
        return self._summary(lambda atoms: atoms.expect(evaluate(_callable(function), atoms.values)))

    def tail_mean(self, level: float, side: str = "upper") -> Floats:
        """Returns the mean of the quantiles beyond a level, shape (n,): the expected shortfall.

        An atom that straddles the level counts in part. A tail of no mass gives the last value on its side.

        Parameters
        ----------
        level
            From 0 to 1.
        side
            ``"upper"`` averages the quantiles above the level, and ``"lower"`` those below it.
        """
        at = checks.real("level", level, 0, 1, "[]")
        start, stop = (at, 1.0) if checks.choice("side", side, ("upper", "lower")) == "upper" else (0.0, at)
        return self.ppf(at)[:, 0] if start == stop else self._summary(lambda atoms: atoms.tail_mean(start, stop))

    def atoms(self, i: int) -> tuple[Floats, Floats]:
        """Returns one row's distinct values, ascending, and their probabilities.

        Parameters
        ----------
        i
            The row's position.
        """
        atoms = self[operator.index(i)]._distributions.atoms().merged()
        mass = np.where(np.isnan(atoms.values), np.nan, atoms.mass())
        return atoms.values[mass != 0], mass[mass != 0]

    def ppf(self, levels: ArrayLike) -> Floats:
        """Returns the quantiles in the order asked, with no interpolation: shape (n, levels).

        Parameters
        ----------
        levels
            Levels from 0 to 1, in any order: one list for all rows, or an array of shape (n, k) for each its own.
        """
        asked = checks.floats("levels", levels)
        if asked.ndim == 2:
            check_order(self._index, "X", {"levels": levels})
        if asked.ndim < 2:
            asked = checks.levels("levels", asked)[None]
        elif asked.ndim > 2 or len(asked) != len(self) or not asked.shape[1]:
            raise ValueError(f"levels must be a flat list, or have one row for each of the {len(self):,} forecasts")
        elif asked.size:
            checks.levels("levels", [asked.min(), asked.max()])
        self._distributions.check_levels(asked)
        return self._each(lambda part, rows: quantiles_of(part, levels_of(asked, rows)), asked.shape[1])

    def interval(self, confidence_level: float = 0.9) -> Floats:
        """Returns the central intervals, shape (n, 2)."""
        return self.ppf(checks.central_levels(confidence_level))

    def to_frame(self, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Any:
        """Returns a table with a row for each distribution: its keys, ``"mean"``, and a column for each level.

        The keys are the series and the time, or a total's groups. The table is the kind of frame that X was, and pandas
        keeps its index. After an array it is a dict of columns.

        Parameters
        ----------
        quantiles
            Levels from 0 to 1. Each names its column, as ``"0.05"``.
        """
        levels = checks.levels("quantiles", quantiles)
        columns = dict(zip(map(str, levels.tolist()), self.ppf(levels).T, strict=True))
        return self._keys.table({"mean": self.mean(), **columns}, self._index)

    def sample(self, size: int = 1, random_state: checks.RandomState = None) -> Floats:
        """Returns independent draws from each distribution, shape (n, size).

        Parameters
        ----------
        size
            The number of draws for each row.
        """
        count = checks.whole("size", size, 1, MAX_DRAWS // max(1, len(self)))
        generator = np.random.default_rng(checks.seed(random_state))

        def draw(part: Distributions, _: slice) -> Floats:
            pieces = np.diff([*range(0, count, _LEVELS_AT_ONCE), count])
            return np.hstack([quantiles_of(part, generator.random((len(part), piece))) for piece in pieces])

        return self._each(draw, count)

    def cdf(self, y: ArrayLike) -> Floats:
        """Returns P(Y ≤ y), shape (n,)."""
        return self._around(y)[:, 1]

    def sf(self, y: ArrayLike) -> Floats:
        """Returns P(Y > y), shape (n,)."""
        return 1 - self.cdf(y)

    def curves(self, times: ArrayLike) -> Floats:
        """Returns P(Y > t) at each of these values, shape (n, len(times)): of durations, their survival curves.

        Parameters
        ----------
        times
            A flat list, the same for all rows.
        """
        asked = read_asked_times(times, self._distributions.in_seconds)
        self._distributions.check_outcomes(np.full(len(self), asked.max()))
        return 1 - self._each(lambda part, _: part.cdf_at(asked), len(asked))

    def crps(self, y: ArrayLike) -> Floats:
        """Returns the continuous ranked probability score of each forecast at its outcome, shape (n,)."""
        outcomes = self._per_row("y", y)
        return self._each(lambda part, rows: part.crps(outcomes[rows]))

    def pit(self, y: ArrayLike, random_state: checks.RandomState = None) -> Floats:
        """Returns the probability integral transform, uniform between P(Y < y) and P(Y ≤ y): shape (n,)."""
        below, through = self._around(y).T
        uniform = np.random.default_rng(checks.seed(random_state)).random(len(self))
        return np.asarray(below + uniform * (through - below))


def _callable(function: Any) -> Callable[[Floats], Any]:
    if not callable(function):
        raise TypeError(f"function must be a function of a vector; got {function!r}")
    return cast(Callable[[Floats], Any], function)
