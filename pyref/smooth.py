"""The smooth centres of AutoForestRegressor, which are both ridge regressions, and the stack of all its centres."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, pairwise
from math import atan2, cos, dist, exp, sin, sqrt
from typing import Any

from .ranks import Number
from .table import Cell, is_missing

Vector = Sequence[Any]
Matrix = Sequence[Vector]
"""Of fractions, for an exact result, or of floats."""


def dot(a: Vector, b: Vector) -> Any:
    return sum(x * y for x, y in zip(a, b, strict=True))


def solve(matrix: Matrix, right: Vector) -> list[Any]:
    """By Gauss–Jordan elimination. A singular matrix raises ZeroDivisionError."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        rows[k:] = [row for _, row in sorted(((abs(row[k]), row) for row in rows[k:]), reverse=True)]
        pivot = [value / rows[k][k] for value in rows[k]]
        rows = [
            pivot if i == k else [a - row[k] * b for a, b in zip(row, pivot, strict=True)] for i, row in enumerate(rows)
        ]
    return [row[-1] for row in rows]


# ---- Ridge regression ----


def _normal_equations(columns: Matrix, w: Vector, penalty: Number) -> tuple[Matrix, Matrix]:
    """The rows with a leading 1, and their weighted products. Every slope is penalised, but not the intercept."""
    rows = [[1, *row] for row in columns]
    size = range(len(rows[0]))
    products = [
        [dot(w, [row[a] * row[b] for row in rows]) + (penalty if a == b > 0 else 0) for b in size] for a in size
    ]
    return rows, products


def ridge(columns: Matrix, y: Vector, w: Vector, penalty: Number) -> list[Any]:
    """The intercept and slopes that minimise Σ w·error² + penalty·Σ slope²."""
    rows, products = _normal_equations(columns, w, penalty)
    return solve(
        products, [dot(w, [a * b for a, b in zip(column, y, strict=True)]) for column in zip(*rows, strict=True)]
    )


def left_out_errors(columns: Matrix, y: Vector, w: Vector, penalty: Number) -> list[Any]:
    """**Theorem.** Each row's error in the fit made without it is r/(1 − h), for its residual r and leverage h.

    Replace the row's target by what the fit without it predicts. The row then has no error, so the fit of all the rows
    is that same fit. And the change in its target moved its own fitted value by h times as much.
    """
    (rows, products), coefficients = _normal_equations(columns, w, penalty), ridge(columns, y, w, penalty)
    return [
        (target - dot(row, coefficients)) / (1 - weight * dot(row, solve(products, row)))
        for row, target, weight in zip(rows, y, w, strict=True)
    ]


# ---- The additive centre ----


def number_columns(values: Sequence[Cell], cell: Cell, ramp_scale: float) -> list[float]:
    """What one number adds to the regression, given its training values.

    A line of unit variance, which stops a quarter of the range beyond it; a ramp from 0 to `ramp_scale` between each
    two of nine quantiles; and if training had gaps, their indicator. All but the last are measured from their means,
    so a gap is an average value.
    """
    known = sorted(value for value in values if not is_missing(value))
    overrun, middle = (known[-1] - known[0]) / 4, sum(known) / len(known)
    spread = sqrt(sum((value - middle) ** 2 for value in known) / len(known))
    knots = sorted({known[k * (len(known) - 1) // 8] for k in range(9)})
    pieces = [(known[0] - overrun, known[-1] + overrun, 1 / spread)]
    pieces += [(start, stop, ramp_scale / (stop - start)) for start, stop in pairwise(knots) if len(knots) > 2]

    def along(start: float, stop: float) -> float:
        average = sum(max(start, min(value, stop)) for value in known) / len(known)
        return 0.0 if is_missing(cell) else float(max(start, min(cell, stop)) - average)

    gap = [float(is_missing(cell))] if len(known) < len(values) else []
    return [scale * along(start, stop) for start, stop, scale in pieces] + gap


def label_columns(values: Sequence[Cell], cell: Cell) -> list[float]:
    """An indicator for each label. Where most rows have a label of their own, only for those that several rows have.
    Any other label has the intercept alone."""
    is_identifier = 2 * sum(values.count(label) == 1 for label in values) > len(values)
    least = 2 if is_identifier else 1
    return [float(cell == label) for label in sorted(set(values)) if least <= values.count(label) < len(values)]


# ---- The kernel centre ----


def soft_clip(z: float) -> float:
    """Near the identity for a few spreads, and never beyond 4, so that one wild input cannot swamp a distance."""
    return z / sqrt(1 + (z / 4) ** 2)


def kernel_value(shape: str, r: float) -> float:
    return exp(-r) if shape == "laplace" else (1 + r + r * r / 3) * exp(-r)


class KernelRidge:
    """The mean, plus Σ c_j·k(‖M(z − z_j)‖), where (K + penalty/w)·c = y − mean. The map M is scaled so that the root
    mean square distance between rows is 1/width."""

    def __init__(self, shape: str, width: float, penalty: float, map: Matrix, z: Matrix, y: Vector, w: Vector) -> None:
        places = [[dot(axis, row) for axis in map] for row in z]
        size = width * sqrt(sum(dist(a, b) ** 2 for a in places for b in places)) / len(z)
        self.shape, self.z, self.mean = shape, z, dot(w, y) / sum(w)
        self.map = [[value / size for value in axis] for axis in map]
        gram = [self._values(row) for row in z]
        for k, weight in enumerate(w):
            gram[k][k] += penalty * sum(w) / len(w) / weight
        self.coefficients = solve(gram, [target - self.mean for target in y])

    def _values(self, row: Vector) -> list[float]:
        place = [dot(axis, row) for axis in self.map]
        return [kernel_value(self.shape, dist(place, [dot(axis, other) for axis in self.map])) for other in self.z]

    def predict(self, row: Vector) -> float:
        return float(self.mean + dot(self.coefficients, self._values(row)))

    def gradient(self, row: Vector, step: float = 1e-5) -> list[float]:
        """By central differences, which give the cusp of Laplace's kernel no slope at its own centre."""

        def moved(k: int, by: float) -> float:
            return self.predict([value + by * (j == k) for j, value in enumerate(row)])

        return [(moved(k, step) - moved(k, -step)) / (2 * step) for k in range(len(row))]

    def next_map(self, power: float = 0.35) -> Matrix:
        """The average gradient outer product, to a power. It stretches the directions in which the target moves."""
        by_input = list(zip(*map(self.gradient, self.z), strict=True))
        product = [[dot(a, b) for b in by_input] for a in by_input]
        return [[max(value, 0) ** power * part for part in vector] for value, vector in eigenpairs(product)]


def on_landmarks(values: Matrix, among: Matrix, y: Vector, w: Vector, penalty: Number) -> list[Any]:
    """The intercept and coefficients c of a kernel model that sums over a few landmarks, and not over every row.
    `values[i][j]` is the kernel between row i and landmark j, and `among` that between the landmarks. They minimise
    Σ w·error² + penalty·cᵀ·among·c."""
    rows, products = _normal_equations(values, w, 0)
    padded = [[0] * len(products), *([0, *row] for row in among)]
    penalised = [[a + penalty * b for a, b in zip(*pair, strict=True)] for pair in zip(products, padded, strict=True)]
    return solve(
        penalised, [dot(w, [a * b for a, b in zip(column, y, strict=True)]) for column in zip(*rows, strict=True)]
    )


def eigenpairs(matrix: Matrix, sweeps: int = 10) -> Iterator[tuple[float, Vector]]:
    """Of a symmetric matrix, by Jacobi's method: turn each two axes until the matrix no longer mixes them."""
    axes = [[float(i == j) for j in range(len(matrix))] for i in range(len(matrix))]

    def form(a: Vector, b: Vector) -> float:
        return float(dot(a, [dot(row, b) for row in matrix]))

    for i, j in list(combinations(range(len(axes)), 2)) * sweeps:
        a, b = axes[i], axes[j]
        angle = atan2(2 * form(a, b), form(a, a) - form(b, b)) / 2
        axes[i] = [cos(angle) * p + sin(angle) * q for p, q in zip(a, b, strict=True)]
        axes[j] = [cos(angle) * q - sin(angle) * p for p, q in zip(a, b, strict=True)]
    return ((form(axis, axis), axis) for axis in axes)


# ---- The stack ----


def stack(errors: Matrix, w: Vector) -> list[Fraction]:
    """The non-negative weights, summing to 1, with the least weighted absolute error. errors[i][c] is centre c's.

    That error is convex, and linear except where a row's error or a weight is zero. So it is least at a corner where
    enough of those hold at once, and every corner is tried.
    """
    count = len(errors[0])
    zeros, corners = [*errors, *([Fraction(c == k) for c in range(count)] for k in range(count))], []
    for chosen in combinations(zeros, count - 1):
        try:
            corners.append(solve([[Fraction(1)] * count, *chosen], [1, *[0] * (count - 1)]))
        except ZeroDivisionError:
            continue
    allowed = (corner for corner in corners if min(corner) >= 0)
    return min(allowed, key=lambda corner: dot(w, [abs(dot(row, corner)) for row in errors]))
