"""Choosing among fitted candidates by validation, and what that choice guarantees.

One sample gives M candidate partitions, a second fills their leaves, and a third, of m rows, scores them. Given the
first two, each candidate's validation losses are independent draws, which is all that the bounds below need.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, inf, log, sqrt
from statistics import mean, variance

from .losses import CRITERIA
from .ranks import Number, add, exact

__all__ = [
    "Selection",
    "expected_fit_risk",
    "expected_risk_bound",
    "loss_bound",
    "required_validation_size",
    "select_candidate",
    "validation_deviation",
]


@dataclass(frozen=True)
class Selection:
    """The chosen candidate; ε and 2ε; and the Bernstein bound on its risk above the best candidate's."""

    index: int
    epsilon: float
    oracle_slack: float
    regret_bound: float


def _confidence_term(loss_bound: Number, n_candidates: int, delta: Number) -> float:
    if not 0 < delta < 1:
        raise ValueError("delta must lie strictly between 0 and 1")
    if not 0 < loss_bound < inf or n_candidates < 1:
        raise ValueError("loss_bound and n_candidates must be positive")
    return log(2 * n_candidates / delta)


def validation_deviation(loss_bound: Number, n_candidates: int, n_validation: int, delta: Number) -> float:
    """ε = C·sqrt(log(2M/δ)/(2m)). By Hoeffding's inequality and a union bound, with probability at least 1 − δ
    all M mean losses are within ε of their expectations."""
    if n_validation < 1:
        raise ValueError("n_validation must be positive")
    return float(loss_bound) * sqrt(_confidence_term(loss_bound, n_candidates, delta) / (2 * n_validation))


def required_validation_size(loss_bound: Number, n_candidates: int, epsilon: Number, delta: Number) -> int:
    """The fewest validation rows that bring the deviation down to ε."""
    if epsilon <= 0:
        raise ValueError("epsilon must be positive")
    return max(
        1, ceil(_confidence_term(loss_bound, n_candidates, delta) * (loss_bound / epsilon) ** 2 / 2 * (1 - 1e-14))
    )


def expected_fit_risk(
    approximation_error: Number,
    leaf_probability: Sequence[Number],
    leaf_variance: Sequence[Number],
    leaf_count: Sequence[Number],
) -> Fraction:
    """A + Σ q·v/n: the risk of the true leaf means, plus the variance of each fitted one. It holds when the
    fitting rows played no part in choosing the partition."""
    if min(leaf_count) < 1:
        raise ValueError("leaf_count must be at least 1 in every leaf")
    leaves = zip(exact(leaf_probability), exact(leaf_variance), exact(leaf_count), strict=True)
    return Fraction(approximation_error) + add(q * v / n for q, v, n in leaves)


def expected_risk_bound(
    expected_risks: Sequence[Number],
    epsilon: Number,
    delta: Number,
    risk_bound: Number,
    penalties: Sequence[Number] | None = None,
) -> Fraction:
    """min_T {E R(f_T) + pen(T)} + 2ε + δ·C_R: the oracle inequality where it holds, and C_R where it fails."""
    pairs = zip(
        exact(expected_risks), exact([0] * len(expected_risks) if penalties is None else penalties), strict=True
    )
    return (
        min(risk + penalty for risk, penalty in pairs) + 2 * Fraction(epsilon) + Fraction(delta) * Fraction(risk_bound)
    )


def loss_bound(
    criterion: str,
    y_bounds: Sequence[Number],
    quantiles: Sequence[Number] = (0.1, 0.5, 0.9),
    forecast_bounds: Sequence[Number] | None = None,
) -> Fraction:
    """The largest loss C of one row, for targets and forecasts (by default alike) within bounds."""
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {CRITERIA}")
    (y_low, y_high), (f_low, f_high) = exact(y_bounds), exact(y_bounds if forecast_bounds is None else forecast_bounds)
    under = y_high - f_low
    over = f_high - y_low
    levels = exact(quantiles)
    if criterion == "pinball":
        return max(under * add(levels), over * add(1 - level for level in levels))
    return max(under, over) ** (2 if criterion == "squared_error" else 1)


def bernstein_bound(differences: Sequence[Fraction], n_others: int, largest: Number, delta: Number) -> float:
    """An upper bound on E[D] for |D| ≤ c: mean D + sqrt(2·V·L/m) + 14·c·L/(3(m − 1)), with L = log(2(M − 1)/δ)."""
    m = len(differences)
    confidence = log(2 * n_others / delta)
    if m < 2:
        return inf
    return float(
        mean(differences) + sqrt(2 * variance(differences) * confidence / m) + 14 * largest * confidence / (3 * (m - 1))
    )


def select_candidate(
    losses: Sequence[Sequence[Number]],
    *,
    loss_bound: Number,
    penalties: Sequence[Number] | None = None,
    delta: Number = 0.05,
    difference_bounds: Sequence[Sequence[Number]] | None = None,
) -> Selection:
    """Minimise mean loss + penalty over the columns of `losses`; the first wins a tie.

    With probability at least 1 − δ, R(chosen) ≤ min {R + pen} + 2ε. With another δ, R(chosen) − min R ≤ regret_bound.
    `difference_bounds[s][t]`, fixed beforehand, bounds the difference of two candidates' losses; C always does.
    """
    columns = [exact(column) for column in zip(*losses, strict=True)]
    costs = exact([0] * len(columns) if penalties is None else penalties)
    epsilon = validation_deviation(loss_bound, len(columns), len(losses), delta)
    if not all(0 <= loss <= loss_bound for column in columns for loss in column):
        raise ValueError("losses must lie from 0 to loss_bound")
    if min(costs) < 0:
        raise ValueError("penalties must not be negative")
    objective = [mean(column) + cost for column, cost in zip(columns, costs, strict=True)]
    chosen = objective.index(min(objective))
    regret = 0.0
    for other, column in enumerate(columns):
        if other != chosen:
            differences = [ours - theirs for ours, theirs in zip(columns[chosen], column, strict=True)]
            largest = loss_bound if difference_bounds is None else min(loss_bound, difference_bounds[chosen][other])
            regret = max(regret, bernstein_bound(differences, len(columns) - 1, largest, delta))
    return Selection(chosen, epsilon, 2 * epsilon, regret)
