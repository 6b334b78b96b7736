"""Forecasts of several targets at once: each is a weighting of the training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from .._base import checks
from .._base.findings import note
from .._base.native import Array, Floats, lib, pointer
from .._base.reference import documented
from .._base.stored import Stored, frozen, public, require
from .._data.table import Values
from .._input import by_target
from .._input.indexes import check_order, index_of
from .._trees.leaves import Leaves
from .distributions import Atoms
from .forecast import MAX_DRAWS, Forecast, selected
from .maps import OfOne
from .mixture import Mixture

_PAIRS_AT_ONCE = 2**20  # which bounds the memory of an energy score


@dataclass(frozen=True, eq=False)
class Outcomes(Stored):
    """The training rows' targets, shape (rows, k), and their names. The trees' own target is each row's number."""

    values: Floats
    names: tuple[Any, ...] | None

    def __post_init__(self) -> None:
        require(self.values.ndim == 2 and self.values.size, "no targets")
        require(self.names is None or len(self.names) == self.values.shape[1], "names of other targets")
        self._derive(values=frozen(self.values, np.float64, self.values.shape))


def _detached(mixture: Mixture) -> tuple[Mixture, Array]:
    """Return a mixture of only the training rows that it needs, numbered afresh; and their present numbers."""
    own = mixture.detached()
    leaves = cast(Leaves, own.ensemble)
    numbers = Values(np.arange(len(leaves.values.y), dtype=np.float64), leaves.values.w)
    return replace(own, ensemble=replace(leaves, values=numbers)), leaves.values.y.astype(np.intp)


@dataclass(frozen=True, eq=False)
class Projected(OfOne):
    """The distribution of one number for each training row, under a mixture of those rows."""

    base: Mixture
    values: Floats

    def __post_init__(self) -> None:
        require(self.values.shape == self.base.ensemble.targets.y.shape, "values of other rows")

    def detached(self) -> "Projected":
        base, rows = _detached(self.base)
        return Projected(base, self.values[rows])

    def atoms(self) -> Atoms:
        offsets, rows, mass, _ = self.base.by_rank()
        atoms = Atoms(offsets, np.where(np.isnan(mass), np.nan, self.values[rows]), np.empty(len(mass)))
        order = np.argsort(atoms.values, kind="stable")
        order = order[
            np.argsort(atoms.per_atom(np.arange(len(self), dtype=np.min_scalar_type(len(self))))[order], kind="stable")
        ]
        lib.sw_accumulate_steps(atoms.struct(), pointer(mass[order]), len(self))
        return atoms._replace(values=atoms.values[order])


@public
@documented
class JointForecast:
    """One discrete distribution of k targets per row, from `JointForestRegressor`.

    Every summary is exact. Indexing by a position, slice, list or mask gives another `JointForecast`.
    Arguments that name their targets, as a frame, a Series or a dict does, are matched to them by name.

    Parameters
    ----------
    mixture
        Private: a JointForecast comes from ``predict_distribution``.
    outcomes
        Private too.
    """

    _index: Any = None  # as in Forecast

    def __init__(self, mixture: Mixture, outcomes: Outcomes) -> None:
        if not (isinstance(mixture, Mixture) and isinstance(outcomes, Outcomes)):
            raise TypeError(
                "a JointForecast comes from JointForestRegressor's predict_distribution or oob_distribution"
            )
        self._mixture = mixture
        self._outcomes = outcomes
        self._k = outcomes.values.shape[1]

    def _of_table(self, X: Any) -> "JointForecast":
        return self._of_rows(index_of(X))

    def _of_rows(self, index: Any) -> "JointForecast":
        self._index = index
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds these distributions, and no model."""
        mixture, rows = _detached(self._mixture)
        return vars(self) | {
            "_mixture": mixture,
            "_outcomes": replace(self._outcomes, values=self._outcomes.values[rows]),
        }

    def __len__(self) -> int:
        return len(self._mixture)

    def __repr__(self) -> str:
        return f"<JointForecast of {len(self):,} by {self._k:,} targets>"

    def __getitem__(self, index: Any) -> "JointForecast":
        rows = selected(index, len(self), self._index)
        taken = JointForecast(self._mixture.take(rows), self._outcomes)
        return taken._of_rows(None if self._index is None else self._index[rows])

    def __iter__(self) -> Iterator["JointForecast"]:
        return (self[row : row + 1] for row in range(len(self)))

    @property
    def _distributions(self) -> NoReturn:
        """Whatever takes a Forecast apart asks for this."""
        raise TypeError("this needs forecasts of one target, and a JointForestRegressor's are of several")

    def _each(self, summary: Callable[[int, Floats, Floats], Any], *shape: int) -> Floats:
        """summary(row, its points, their probabilities); NaN for a row with no forecast."""
        out = np.full((len(self), *shape), np.nan)
        for block in self._mixture.blocks():
            offsets, rows, mass, _ = self._mixture.take(block).by_rank()
            for row, start, stop in zip(range(block.start, block.stop), offsets, offsets[1:], strict=False):
                if not np.isnan(mass[start]):
                    out[row] = summary(row, self._outcomes.values[rows[start:stop]], mass[start:stop])
        return out

    def _by_target(self, name: str, given: Any) -> Floats:
        """A value for each target, or a row of them for each forecast."""
        values = by_target.in_order(name, given, self._outcomes.names)
        if values.shape not in ((), (self._k,), (len(self), self._k)):
            raise ValueError(f"{name} must have shape ({self._k},) or ({len(self)}, {self._k}); got {values.shape}")
        if values.ndim == 2:
            check_order(self._index, "X", {name: given})
        if np.isnan(values).any():
            raise ValueError(f"{name} contains NaN or a missing value")
        return np.broadcast_to(values, (len(self), self._k))

    def mean(self) -> Floats:
        """Returns the means, shape (n, k)."""
        return self._each(lambda _, points, mass: _mean(points, mass), self._k)

    def cov(self) -> Floats:
        """Returns the covariance matrices, shape (n, k, k)."""

        def covariance(_: int, points: Floats, mass: Floats) -> Any:
            scaled = (points - _mean(points, mass)) * np.sqrt(mass)[:, None]
            return scaled.T @ scaled

        return self._each(covariance, self._k, self._k)

    def probability(self, lower: ArrayLike, upper: ArrayLike) -> Floats:
        """Returns the probability of a closed box, shape (n,).

        Parameters
        ----------
        lower
            The least value of each target: shape (k,), or (n, k) for each row its own. It may be infinite.
        upper
            The greatest, likewise.
        """
        low, high = self._by_target("lower", lower), self._by_target("upper", upper)
        if (low > high).any():
            raise ValueError("lower must not exceed upper")
        return self._each(
            lambda row, points, mass: (
                mass[((low[row] <= points) & (points <= high[row])).all(axis=1)].sum() / mass.sum()
            )
        )

    def sample(self, size: int = 1, random_state: checks.RandomState = None) -> Floats:
        """Returns independent joint draws, shape (n, size, k).

        Parameters
        ----------
        size
            The number of draws for each row.
        """
        count = checks.whole("size", size, 1, MAX_DRAWS // max(1, len(self) * self._k))
        rows = Forecast(self._mixture).sample(count, random_state)
        return np.where(np.isnan(rows)[..., None], np.nan, self._outcomes.values[np.nan_to_num(rows).astype(np.intp)])

    def energy_score(self, Y: ArrayLike) -> Floats:
        """Returns E‖X − y‖ − ½E‖X − X′‖ for each row, shape (n,), in the targets' own units.

        A row's time grows with the square of the number of training rows in its forecast.

        Parameters
        ----------
        Y
            The outcomes, shape (n, k).
        """
        outcomes = self._by_target("Y", Y)
        if np.isinf(outcomes).any():
            raise ValueError("Y contains infinity")

        def score(row: int, points: Floats, mass: Floats) -> Any:
            step = max(1, min(128, _PAIRS_AT_ONCE // len(mass)))
            pairs = 0.0
            for start in range(0, len(mass), step):  # each pair once, but for those within a step, which come twice
                own = slice(start, start + step)
                halved = mass[start:].copy()
                halved[:step] /= 2
                pairs += float(mass[own] @ cdist(points[own], points[start:]) @ halved)
            return mass @ cdist(points, outcomes[row, None])[:, 0] - pairs

        return self._each(score)

    def marginal(self, target: int | str) -> Forecast:
        """Returns the forecast of one target.

        Parameters
        ----------
        target
            Its position, or its name.
        """
        names = self._outcomes.names or ()
        if isinstance(target, int | np.integer) and not isinstance(target, bool) and -self._k <= target < self._k:
            position = int(target) % self._k
            if target in names and names[position] != target:
                note(
                    f"target {target}",
                    f"target {target} is taken as a position, and so means the target named {names[position]!r}. To "
                    f"mean the one named {target}, give its position {names.index(target)}, or use text for names.",
                )
        elif isinstance(target, str | int | np.integer) and not isinstance(target, bool) and target in names:
            position = names.index(target)
        else:
            raise ValueError(f"target must be a position below {self._k} or one of {list(names)}; got {target!r}")
        return Forecast(Projected(self._mixture, self._outcomes.values[:, position]))._of_rows(self._index)

    def combine(self, weights: ArrayLike) -> Forecast:
        """Returns the forecast of a weighted sum of the targets.

        Parameters
        ----------
        weights
            One number for each target.
        """
        factors = by_target.in_order("weights", weights, self._outcomes.names)
        if factors.shape != (self._k,) or not np.isfinite(factors).all():
            raise ValueError(f"weights must be {self._k} finite numbers, one for each target; got {weights!r}")
        with np.errstate(over="ignore", invalid="ignore"):
            sums = (self._outcomes.values * factors).sum(axis=1)
        if not np.abs(sums).max() <= checks.MAX_TARGET:
            raise ValueError(f"weights must keep the sum of the targets within {checks.MAX_TARGET:g}; got {weights!r}")
        return Forecast(Projected(self._mixture, sums))._of_rows(self._index)


def _mean(points: Floats, mass: Floats) -> Floats:
    """Measured from the first point, so that equal values average exactly."""
    return np.asarray(points[0] + ((points - points[0]) * mass[:, None]).sum(axis=0))
