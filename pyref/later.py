"""Forecasting later rows: the calendar, forward back-tests, a series' latest level, and the cautious stack."""

import datetime
from collections.abc import Sequence
from fractions import Fraction
from math import exp
from statistics import NormalDist, median

from . import rng
from .algebra import Matrix, Vector, dot
from .auto.stack import best_corner
from .ranks import Number


def calendar(moment: datetime.datetime) -> dict[str, float]:
    """Read from the clock of the moment's own time zone, and counted from 0."""
    return {
        "day of year": moment.timetuple().tm_yday - 1,
        "hour": moment.hour + moment.minute / 60 + moment.second / 3600,
        "weekday": moment.weekday(),
        "month": moment.month - 1,
        "day of month": moment.day - 1,
    }


def forward_folds(times: Sequence[Number], starts: Sequence[float], length: float) -> list[tuple[list[int], list[int]]]:
    """Each back-test keeps the rows up to a share of the distinct times, and holds out the next `length` of them.
    Rows that share a time stay together. It keeps at least two times, and holds out at least one."""
    distinct = sorted(set(times))
    folds = []
    for count in sorted({min(max(2, round(start * len(distinct))), len(distinct) - 1) for start in starts} - {0, 1}):
        kept, held = distinct[:count], distinct[count : count + max(1, round(length * len(distinct)))]
        folds.append(
            ([i for i, time in enumerate(times) if time in kept], [i for i, time in enumerate(times) if time in held])
        )
    return folds


def _recent_weights(times: Vector, w: Vector, half_life: float) -> list[float]:
    return [weight * 0.5 ** ((max(times) - time) / half_life) for time, weight in zip(times, w, strict=True)]


def level(residuals: Vector, times: Vector, w: Vector, half_life: float) -> float:
    """One series' mean residual from a centre, weighted to its latest rows. Adding it starts the centre there."""
    weights = _recent_weights(times, w, half_life)
    return float(dot(weights, residuals) / sum(weights))


def slope(residuals: Vector, times: Vector, w: Vector, half_life: float, step: float) -> float:
    """The least-squares trend of those residuals per step. A quarter is added to the variance of the times, so that
    a series of one row has no trend."""
    steps = [(time - level(times, times, w, half_life)) / step for time in times]
    covariance = level([a * b for a, b in zip(steps, residuals, strict=True)], times, w, half_life)
    return covariance / (level([a * a for a in steps], times, w, half_life) + 0.25)


def course(kind: str, time: float, horizon: float, step: float) -> float:
    """How much of a level applies at a horizon, or for how many steps a damped slope has run."""
    left = exp(-horizon / time)
    return {"fading": left, "arriving": 1 - left, "slope": (1 - left) * time / step}[kind]


def choose_terms(terms: Matrix, is_slope: Sequence[bool], errors: Vector, w: Vector, window_of: Vector) -> list[float]:
    """`terms[k]` is what the k-th would add to each back-test forecast. The first, the recent level, is always added.
    Up to three times, take the step along another that saves the most absolute error, if it saves some in every
    back-test and 1% in all. The other levels share a coefficient of at most 1, and so do the slopes."""
    coefficients = [1.0] + [0.0] * (len(terms) - 1)
    for _ in range(3):
        left = [error - dot(coefficients, own) for error, own in zip(errors, zip(*terms, strict=True), strict=True)]
        typical = median(map(abs, left)) or 1
        offers = []
        robust = [weight / max(abs(error), typical) for weight, error in zip(w, left, strict=True)]
        for k, term in list(enumerate(terms))[1:]:
            room = 1 - sum(coefficients[j] for j in range(1, len(terms)) if is_slope[j] == is_slope[k])
            pulled = [weight * value for weight, value in zip(robust, term, strict=True)]
            step = max(0, min(dot(pulled, left) / (dot(pulled, term) or 1), room))
            saved = [weight * (abs(e) - abs(e - step * value)) for weight, e, value in zip(w, left, term, strict=True)]
            if all(dot(saved, [own == window for own in window_of]) > 0 for window in set(window_of)):
                offers.append((sum(saved), k, step))
        saving, k, step = max(offers, default=(0, 0, 0))
        if saving <= dot(w, list(map(abs, left))) / 100:
            break
        coefficients[k] += step
    return coefficients


def cautious_weights(errors: Matrix, w: Vector) -> list[Fraction]:
    """Halfway from the stack to weights in proportion to (least error / error)⁶, without those below 3%."""
    sizes = [dot(w, [abs(error) for error in column]) for column in zip(*errors, strict=True)]
    by_error = [(min(sizes) / size) ** 6 for size in sizes]
    halfway = [(a + b / sum(by_error)) / 2 for a, b in zip(best_corner(errors, w), by_error, strict=True)]
    kept = [weight if weight >= Fraction(3, 100) else Fraction(0) for weight in halfway]
    return [weight / sum(kept) for weight in kept]


def with_unknown_bias(errors: Sequence[float], window_of: Sequence[int], seed: int) -> list[float]:
    """All the errors of one back-test share a bias, so four back-tests show its size but hardly its sign. Each error
    keeps a quarter of its window's bias, and has a normal draw of that size added."""
    bias = {k: median(e for e, own in zip(errors, window_of, strict=True) if own == k) for k in set(window_of)}
    draws = (NormalDist().inv_cdf(max(1e-4, min(rng.uniform(seed, i), 1 - 1e-4))) for i in range(len(errors)))
    return [error - bias[k] + bias[k] / 4 + bias[k] * z for error, k, z in zip(errors, window_of, draws, strict=True)]
