"""Choosing among fitted models by validation, and what that choice guarantees.

The guarantees need validation rows that are independent of each other and of the models, and a `loss_bound` and
penalties that were fixed without them.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base import checks
from ._base.native import Floats
from ._base.reference import documented
from ._base.stored import Stored
from ._trees.losses import DEFAULT_LEVELS, Loss

__all__ = [
    "Selection",
    "expected_fit_risk",
    "expected_risk_bound",
    "loss_bound",
    "required_validation_size",
    "select_candidate",
    "validation_deviation",
]


@dataclass(frozen=True, eq=False)
class Selection(Stored):
    """A choice and its two certificates. Each holds with probability at least 1 − δ."""

    index: int
    """The chosen candidate."""
    epsilon: float
    """Every mean validation loss is within this of its expectation."""
    oracle_slack: float
    """2ε: the chosen risk is at most the best risk plus penalty, plus this."""
    regret_bound: float
    """The empirical Bernstein bound on the chosen risk less the best; 0 for one candidate."""


def _positive(name: str, value: Any) -> float:
    return checks.real(name, value, 0, ends="()")


def _not_negative(name: str, values: Any, count: int | None = None) -> Floats:
    array = checks.vector(name, values)
    if count not in (None, len(array)) or not len(array) or array.min() < 0:
        raise ValueError(f"{name} needs {count or 'one or more'} values, none of them negative")
    return array


def _confidence_term(n_candidates: Any, delta: Any) -> float:
    return math.log(2 * checks.whole("n_candidates", n_candidates, 1)) - math.log(checks.probability("delta", delta))


@documented
def validation_deviation(loss_bound: float, n_candidates: int, n_validation: int, delta: float) -> float:
    """Returns ε = C·sqrt(log(2M/δ)/(2m)), for M candidates whose losses on m rows lie in [0, C].

    Parameters
    ----------
    n_validation
        The number of validation rows, m.
    """
    rows = checks.whole("n_validation", n_validation, 1)
    return _positive("loss_bound", loss_bound) * math.sqrt(_confidence_term(n_candidates, delta) / (2 * rows))


@documented
def required_validation_size(loss_bound: float, n_candidates: int, epsilon: float, delta: float) -> int:
    """Returns the fewest validation rows that bring the deviation down to `epsilon`."""
    ratio = checks.real(
        "loss_bound / epsilon", _positive("loss_bound", loss_bound) / _positive("epsilon", epsilon), 0, 1e150
    )
    return max(1, math.ceil(_confidence_term(n_candidates, delta) * ratio**2 / 2 * (1 - 1e-14)))


@documented
def expected_fit_risk(
    approximation_error: float, leaf_probability: ArrayLike, leaf_variance: ArrayLike, leaf_count: ArrayLike
) -> float:
    """Returns a + Σ q·v/n: the expected risk of a partition whose leaves are fitted on independent rows.

    Parameters
    ----------
    approximation_error
        The risk A of the true leaf means.
    leaf_probability
        Each leaf's probability q.
    leaf_variance
        Each leaf's variance v of the target.
    leaf_count
        Each leaf's number n of fitting rows.
    """
    q = _not_negative("leaf_probability", leaf_probability)
    v = _not_negative("leaf_variance", leaf_variance, len(q))
    n = _not_negative("leaf_count", leaf_count, len(q))
    if abs(q.sum() - 1) > 1e-6:
        raise ValueError(f"leaf_probability must sum to 1; it sums to {q.sum():.9g}")
    if n.min() < 1:
        raise ValueError("leaf_count must be at least 1 in every leaf")
    return checks.real("approximation_error", approximation_error, 0) + float((q * v / n).sum())


@documented
def expected_risk_bound(
    expected_risks: ArrayLike, epsilon: float, delta: float, risk_bound: float, penalties: ArrayLike | None = None
) -> float:
    """Returns min {expected risk + penalty} + 2ε + δ·`risk_bound`, which bounds the chosen expected risk.

    Parameters
    ----------
    expected_risks
        Each candidate's expected risk.
    risk_bound
        The largest risk that any candidate can have.
    """
    risks = _not_negative("expected_risks", expected_risks)
    best = float((risks if penalties is None else risks + _not_negative("penalties", penalties, len(risks))).min())
    failure = checks.probability("delta", delta) * _positive("risk_bound", risk_bound)
    return best + 2 * checks.real("epsilon", epsilon, 0) + failure


@documented
def loss_bound(
    criterion: str, y_bounds: ArrayLike, quantiles: ArrayLike = DEFAULT_LEVELS, forecast_bounds: ArrayLike | None = None
) -> float:
    """Returns the largest loss of one row.

    Parameters
    ----------
    y_bounds
        The limits (low, high) of the target.
    quantiles
        The levels over which the pinball loss is summed.
    forecast_bounds
        The limits of the forecasts; by default those of the target.
    """
    loss = Loss.of(criterion, quantiles)
    targets = checks.bounds(y_bounds)
    forecasts = targets if forecast_bounds is None else checks.bounds(forecast_bounds, "forecast_bounds")
    under, over = targets[1] - forecasts[0], forecasts[1] - targets[0]
    if not (widest := max(under, over)) < 1e150:
        raise ValueError("y_bounds and forecast_bounds must be finite, and less than 1e150 apart")
    if loss.criterion == "pinball":
        return max(under * sum(loss.quantiles), over * sum(1 - level for level in loss.quantiles))
    return widest * widest if loss.criterion == "squared_error" else widest


@documented
def select_candidate(
    losses: ArrayLike,
    *,
    loss_bound: float,
    penalties: ArrayLike | None = None,
    delta: float = 0.05,
    difference_bounds: ArrayLike | None = None,
) -> Selection:
    """Choose the candidate with the least mean loss plus penalty; the first wins a tie.

    Parameters
    ----------
    losses
        Validation rows by candidates.
    difference_bounds
        Entry [s][t], if known beforehand, bounds the difference between the losses of candidates s and t on any row,
        and tightens `regret_bound`.

    Returns
    -------
    Selection
        The choice and its certificates.
    """
    table = checks.floats("losses", losses)
    if table.ndim != 2 or not table.size:
        raise ValueError(
            f"losses must be validation rows by candidates, with at least one of each; got shape {table.shape}"
        )
    m, count = table.shape
    epsilon = validation_deviation(loss_bound, count, m, delta)
    if not 0 <= table.min() <= table.max() <= loss_bound:
        raise ValueError(
            f"losses must lie from 0 to loss_bound {loss_bound}; they run from {table.min()} to {table.max()}"
        )
    costs = 0 if penalties is None else _not_negative("penalties", penalties, count)
    given = (
        np.full((count, count), np.inf)
        if difference_bounds is None
        else checks.floats("difference_bounds", difference_bounds)
    )
    if given.shape != (count, count) or not given.min() >= 0:
        raise ValueError(f"difference_bounds must be {count} by {count}, with no negative or missing value")
    chosen = int((table.mean(axis=0) + costs).argmin())
    regret = 0.0 if m > 1 or count == 1 else math.inf
    for other in range(count if m > 1 else 0):
        if other != chosen:
            differences = (table[:, chosen] - table[:, other]) / loss_bound  # so that their squares cannot overflow
            largest = min(1, given[chosen, other] / loss_bound)
            confidence = _confidence_term(count - 1, delta)
            if np.abs(differences).max() > largest + 1e-9:
                raise ValueError(
                    f"the losses of candidates {chosen} and {other} differ by more than difference_bounds allows"
                )
            deviation = math.sqrt(2 * differences.var(ddof=1) * confidence / m)
            regret = max(regret, float(differences.mean() + deviation + 14 * largest * confidence / (3 * (m - 1))))
    return Selection(chosen, epsilon, 2 * epsilon, regret * float(loss_bound))
