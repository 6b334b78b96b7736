"""The estimator that needs no tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, rng
from .._base.native import Floats
from .._base.reference import documented
from .._base.stored import public, require
from .._base.text import text_table
from .._data.schema import Encoded
from .._forecasts.blends import Anchored, Average
from .._forecasts.distributions import Distributions
from .._forecasts.forecast import Forecast
from .._recipe.centre import Centre
from .._recipe.members import BLEND_STEPS, LEVELS, Member, blend_counts, grow_all, pinball
from .._trees.filled import Tree
from .base import Fit, Forecaster, Training

_SCORED_ROWS = 20_000
_LEAST_ZERO_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class AutoFit(Fit):
    """`report` has each member's name, out-of-bag loss and weight; `members` only those that a forecast needs.
    The first of them is plain, and if `keeps_zero` it says at which levels the forecast is zero."""

    members: tuple[Member, ...]
    weights: Floats
    limits: tuple[float, float]
    keeps_zero: bool
    report: tuple[tuple[str, float, float], ...]
    blend_loss: float
    importances: Floats

    def __post_init__(self) -> None:
        require(
            all(type(member) is Member for member in self.members) and not self.members[0].centres, "unknown members"
        )
        require(
            self.weights.shape == (len(self.members),) and self.weights.any(), "the weights do not match the members"
        )

    @property
    def trees(self) -> tuple[Tree, ...]:
        return sum((member.ensemble.trees for member in self.members), ())

    def blend(self, forecast: Callable[[Member], Distributions]) -> Distributions:
        used = np.flatnonzero(self.weights)
        parts = tuple(forecast(self.members[index]) for index in used)
        average = parts[0] if len(parts) == 1 else Average(parts, self.weights[used])
        if not self.keeps_zero:
            return average
        return Anchored(average, parts[0] if used[0] == 0 else forecast(self.members[0]), np.zeros(1))

    def distributions(self, encoded: Encoded) -> Distributions:
        known: dict[Centre, Floats] = {}
        return self.blend(lambda member: member.forecast(encoded, self.limits, known))


def _weigh(
    members: list[Member], training: Training, limits: tuple[float, float], seed: int
) -> tuple[Floats, Floats, float]:
    """Each member's weight and out-of-bag loss, and the blend's loss."""
    targets = members[0].ensemble.targets
    rows = rng.deal(seed, targets.rows[: len(targets.y)], [min(_SCORED_ROWS, len(targets.y))])[0]
    quantiles = np.array([member.out_of_bag(rows, limits).ppf(LEVELS) for member in members])
    scored = ~np.isnan(quantiles[:, :, 0]).any(axis=0)
    if not scored.any():
        return np.eye(len(members))[0], np.full(len(members), np.nan), np.nan
    centre = targets.y[len(targets.y) // 2]
    quantiles, y = quantiles[:, scored] - centre, training.y[rows[scored]] - centre
    w = None if training.w is None else training.w[rows[scored]]
    weights = blend_counts(list(quantiles), y, w) / BLEND_STEPS
    blended = (weights[:, None, None] * quantiles).sum(axis=0)
    return weights, np.array([pinball(own, y, w) for own in quantiles]), pinball(blended, y, w)


@public
@documented
class AutoForestRegressor(Forecaster[AutoFit]):
    """Four forests of different habits, blended by their out-of-bag scores. Start with this estimator.

    Two forecast the target directly, with fine and with smooth leaves. The other two forecast what remains around
    a centre: one from gradient boosting, and one that averages it with a chain of forests.

    Parameters
    ----------
    y_bounds
        Known limits (low, high) of the target. By default a target that never went below zero is not forecast
        below zero; ``(None, None)`` lifts that.

    Examples
    --------
    >>> import pyfast
    >>> X, y = [[0], [0], [1], [1]] * 25, [1, 2, 8, 9] * 25
    >>> pyfast.AutoForestRegressor(random_state=0).fit(X, y).predict_quantiles([[1]], [0.1, 0.9])
    array([[8., 9.]])
    """

    _fit_class = AutoFit

    def __init__(
        self,
        y_bounds: ArrayLike | None = None,
        *,
        categorical_features: ArrayLike | None = "from_dtype",
        n_jobs: int | None = None,
        random_state: checks.RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.y_bounds = y_bounds
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the members and weigh them. Weights are frequencies; rows are drawn without regard to them.

        Returns
        -------
        self
            The fitted estimator.
        """
        limits, seed = checks.bounds(self.y_bounds), checks.seed(self.random_state)
        training = self._read(X, y, sample_weight)
        counted = training.y if training.w is None else training.y[training.w > 0]
        checks.within_bounds(counted, limits)
        if self.y_bounds is None and counted.min() >= 0:
            limits = 0.0, limits[1]
        with self._workers() as workers:
            members = grow_all(training.encoded, training.schema.n_labels, training.y, training.w, seed, workers)
        weights, losses, blend_loss = _weigh(members, training, limits, rng.word(seed, 6))
        guide = int(losses[1] < losses[0])
        kept = [guide, *(index for index in np.flatnonzero(weights).tolist() if index != guide)]
        self._fit = AutoFit(
            training.schema,
            tuple(members[index] for index in kept),
            weights[kept],
            limits,
            keeps_zero=bool((counted == 0).sum() >= max(2, _LEAST_ZERO_SHARE * len(counted))),
            report=tuple(zip((member.name for member in members), losses.tolist(), weights.tolist(), strict=True)),
            blend_loss=blend_loss,
            importances=members[1].importances,
        )
        return self

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's share of the blend, by name."""
        return {name: weight for name, _, weight in self._fitted.report}

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain in the smooth forest."""
        return self._fitted.importances.copy()

    def oob_distribution(self) -> Forecast:
        """Returns each training row's forecast from the trees that never saw it, in training order.

        It is a rough guide. The weights and other rows' residuals have seen the row's target, which flatters it; and
        its centre comes from fewer trees than a new row's, which does the opposite.
        """
        fit = self._fitted
        return Forecast(fit.blend(lambda member: member.out_of_bag(slice(None), fit.limits)))

    def summary(self) -> str:
        """Returns the members, with their out-of-bag pinball losses and weights."""
        fit = self._fitted
        table = text_table(("member", "out-of-bag loss", "weight"), [*fit.report, ("blend", fit.blend_loss, 1.0)])
        notes = [
            "The loss is the mean pinball loss at 19 levels.",
            "For the two members with centres it is approximate.",
            "Forecasts lie within [{:g}, {:g}].".format(*fit.limits)
            + (" The mass at zero is kept." if fit.keeps_zero else ""),
        ]
        return "\n".join([table, "", *notes, ""])
