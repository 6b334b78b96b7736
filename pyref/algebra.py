"""The little linear algebra that the specification needs."""

from collections.abc import Iterator, Sequence
from itertools import combinations, starmap
from math import atan2, cos, sin
from operator import mul
from typing import Any

Vector = Sequence[Any]
Matrix = Sequence[Vector]
"""Of fractions, for an exact result, or of floats."""


def dot(a: Vector, b: Vector) -> Any:
    return sum(starmap(mul, zip(a, b, strict=True)))


def columns_of(matrix: Matrix) -> list[Vector]:
    return list(zip(*matrix, strict=True))


def identity(size: int) -> list[list[int]]:
    return [[int(i == j) for j in range(size)] for i in range(size)]


def solve_each(matrix: Matrix, rights: Matrix) -> list[Vector]:
    """Return a solution for each right side, by Gaussian elimination and then back substitution. Clearing the rows
    above a pivot at once would lose more digits. A singular matrix raises ZeroDivisionError."""
    rows = [[*row, *values] for row, values in zip(matrix, columns_of(rights), strict=True)]

    def cleared(row: Vector, k: int) -> list[Any]:
        return [a - row[k] * b for a, b in zip(row, rows[k], strict=True)]

    for k in range(len(rows)):
        largest = max((abs(rows[i][k]), i) for i in range(k, len(rows)))[1]
        rows[k], rows[largest] = rows[largest], rows[k]
        rows[k] = [value / rows[k][k] for value in rows[k]]
        rows[k + 1 :] = [cleared(row, k) for row in rows[k + 1 :]]
    for k in reversed(range(len(rows))):
        rows[:k] = [cleared(row, k) for row in rows[:k]]
    return columns_of(rows)[len(rows) :]


def solve(matrix: Matrix, right: Vector) -> list[Any]:
    return list(solve_each(matrix, [right])[0])


def largest_eigenvalue(matrix: Matrix, squarings: int = 24) -> float:
    """Of a matrix of products. A high power of it keeps only the part along its first axis."""
    power = matrix
    for _ in range(squarings):
        trace = sum(row[k] for k, row in enumerate(power))
        power = [[dot(a, b) / trace**2 for b in power] for a in power]
    return float(sum(map(dot, matrix, power)) / sum(row[k] for k, row in enumerate(power)))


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
