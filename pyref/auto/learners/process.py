"""A Gaussian process, and how its hyperparameters are learned from the marginal likelihood.

The standardised targets are jointly normal, with the mean 0 and the covariance

    Cᵢⱼ = a·(1 + r + r²/3)·e^(−r) + b·e^(−r′) + u·[i and j share a unit] + (s/wᵢ)·[i = j].

The first term is Matérn's 5/2 kernel, which is smooth, and the second the exponential one, which is rough. Each
measures the distance between two rows' *places*. A row's input k is a mix zₖ = (1 − mₖ)·value + mₖ·rank, and its place
is (z·l)T, where the inverse lengths l are the kernel's own. The shear T is shared. It has ones on its diagonal, and
lets the target vary along an oblique direction, as it does with coordinates.

The log marginal likelihood is −½·yᵀC⁻¹y − ½·log det C. With α = C⁻¹y and W = ααᵀ − C⁻¹, its slope in any hyperparameter
is ½·Σᵢⱼ Wᵢⱼ·∂Cᵢⱼ. Adam climbs that on small batches, under normal priors. Every second batch is one row's
neighbourhood, since rows that are drawn from all over lie too far apart to show fine detail.
"""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import product
from math import dist, exp, log, sqrt
from typing import NamedTuple

from ... import rng
from ...algebra import Matrix, Vector, columns_of, dot, identity, solve_each

N_STEPS = 40
BATCH, LAST_BATCH = 300, 420
LEAST_NOISE = 1e-6

Name = tuple[str, int, int]
Hyperparameters = dict[Name, float]
"""The logarithms of l for each of the two kernels, the logits of m, the logarithms of a, b, s and u, and the entries of
T that are off its diagonal."""

SMOOTH, ROUGH, NOISE, UNIT = range(4)


class Point(NamedTuple):
    """One row. The weights average 1."""

    values: Vector
    ranks: Vector
    y: float = 0.0
    w: float = 1.0
    unit: Hashable = None


class Prior(NamedTuple):
    """A hyperparameter starts at its mean. `pace` is the relative size of its steps."""

    mean: float
    deviation: float
    pace: float = 1.0


def priors(d: int) -> dict[Name, Prior]:
    """They are weak, except that each row of the shear is expected to have a length of about 1 off its diagonal."""
    found = {("length", SMOOTH, k): Prior(log(1.5 / sqrt(d)), 1.2) for k in range(d)}
    found |= {("length", ROUGH, k): Prior(log(0.3 / sqrt(d)), 1.2) for k in range(d)}
    found |= {("mix", 0, k): Prior(0, 1.2) for k in range(d)}
    found |= {("variance", 0, k): Prior(log(usual), 3) for k, usual in enumerate([0.7, 0.3, 0.05, 0.05])}
    off_diagonal = [(j, k) for j, k in product(range(d), repeat=2) if j != k]
    return found | {("shear", j, k): Prior(0, 1 / sqrt(d), 0.6 / sqrt(d)) for j, k in off_diagonal}


def correlation(kernel: int, r: float) -> float:
    return (1 + r + r * r / 3) * exp(-r) if kernel == SMOOTH else exp(-r)


def slope_over_distance(kernel: int, r: float) -> float:
    """The correlation's slope, over r. The rough kernel's cusp is rounded off."""
    return -(1 + r) / 3 * exp(-r) if kernel == SMOOTH else -exp(-r) / max(r, 1e-3)


class Process:
    def __init__(self, theta: Hyperparameters) -> None:
        self.theta = theta
        self.inputs = [k for name, _, k in theta if name == "mix"]
        self.mixes = [1 / (1 + exp(-theta["mix", 0, k])) for k in self.inputs]
        self.lengths = [[exp(theta["length", kernel, k]) for k in self.inputs] for kernel in (SMOOTH, ROUGH)]
        self.variances = [exp(theta["variance", 0, k]) for k in range(4)]
        self.shear = [[theta.get(("shear", j, k), 1.0) for k in self.inputs] for j in self.inputs]
        self.place = cache(self._place)
        self.covariance = cache(self._covariance)

    def mixed(self, point: Point) -> tuple[float, ...]:
        return tuple((1 - m) * value + m * rank for m, value, rank in zip(self.mixes, *point[:2], strict=True))

    def _place(self, kernel: int, z: Vector) -> list[float]:
        scaled = [own * length for own, length in zip(z, self.lengths[kernel], strict=True)]
        return [dot(scaled, column) for column in columns_of(self.shear)]

    def _covariance(self, a: Vector, b: Vector) -> float:
        return sum(
            self.variances[k] * correlation(k, dist(self.place(k, a), self.place(k, b))) for k in (SMOOTH, ROUGH)
        )

    def covariances(self, rows: Matrix, others: Matrix) -> list[list[float]]:
        """Return those of the two kernels together, between mixed inputs."""
        return [[self.covariance(a, b) for b in others] for a in rows]

    def by_nearness(self, z: Vector, others: Matrix) -> list[int]:
        """Return the others' numbers, from the nearest. Each kernel's distance counts by its variance."""

        def farness(other: Vector) -> float:
            apart = [dist(self.place(k, z), self.place(k, other)) for k in (SMOOTH, ROUGH)]
            return self.variances[SMOOTH] * apart[SMOOTH] ** 2 / 3 + self.variances[ROUGH] * apart[ROUGH] ** 2

        return sorted(range(len(others)), key=lambda number: farness(others[number]))

    def covariance_of(self, points: Sequence[Point]) -> list[list[float]]:
        """Return C."""
        z = [*map(self.mixed, points)]
        found = self.covariances(z, z)
        for (i, a), (j, b) in product(enumerate(points), repeat=2):
            found[i][j] += self.variances[UNIT] * (a.unit == b.unit)
            found[i][j] += (self.variances[NOISE] / a.w + LEAST_NOISE) * (i == j)
        return found

    def slopes(self, points: Sequence[Point]) -> Hyperparameters:
        """Return those of the log marginal likelihood, by the chain rule through each row's places."""
        inverse = solve_each(self.covariance_of(points), identity(len(points)))
        alpha = [dot(row, [point.y for point in points]) for row in inverse]
        found = dict.fromkeys(self.theta, 0.0)
        places = [[self.place(kernel, self.mixed(point)) for point in points] for kernel in (SMOOTH, ROUGH)]
        for i, point in enumerate(points):
            W = [alpha[i] * own - entry for own, entry in zip(alpha, inverse[i], strict=True)]
            found["variance", 0, NOISE] += W[i] * self.variances[NOISE] / point.w / 2
            found["variance", 0, UNIT] += (
                dot(W, [point.unit == each.unit for each in points]) * self.variances[UNIT] / 2
            )
            for kernel, own in enumerate(places):
                apart = [dist(own[i], other) for other in own]
                variance = self.variances[kernel]
                found["variance", 0, kernel] += variance * dot(W, [correlation(kernel, r) for r in apart]) / 2
                pulls = [variance * entry * slope_over_distance(kernel, r) for entry, r in zip(W, apart, strict=True)]
                by_place = [dot(pulls, [own[i][k] - other[k] for other in own]) for k in self.inputs]
                for j, (z, length, m) in enumerate(
                    zip(self.mixed(point), self.lengths[kernel], self.mixes, strict=True)
                ):
                    by_input = length * dot(self.shear[j], by_place)
                    found["length", kernel, j] += by_input * z
                    found["mix", 0, j] += by_input * (point.ranks[j] - point.values[j]) * m * (1 - m)
                    for k in (k for k in self.inputs if k != j):
                        found["shear", j, k] += z * length * by_place[k]
        return found


def batch_of(process: Process, points: Sequence[Point], seed: int, step: int, size: int) -> list[Point]:
    rows: Sequence[int] = range(len(points))
    if len(points) > size and step % 2:
        rows = rng.deal(rng.word(seed, step), rows, [size])[0]
    elif len(points) > size:
        z = [*map(process.mixed, points)]
        rows = process.by_nearness(z[rng.below(seed, step, len(z))], z)[:size]
    return [points[row] for row in rows]


def learn_process(points: Sequence[Point], seed: int, start: Process | None = None) -> Process:
    """Adam, whose steps shrink from 0.4 to 0.02. From a `start` they are half as long, on larger batches. A batch bears
    its share of the prior."""
    prior = priors(len(points[0].values))
    process = start or Process({name: each.mean for name, each in prior.items()})
    means, squares = dict.fromkeys(prior, 0.0), dict.fromkeys(prior, 0.0)
    for step in range(1, N_STEPS + 1):
        batch = batch_of(process, points, seed, step, LAST_BATCH if start else BATCH)
        size = (0.4 - 0.38 * step / N_STEPS) / (2 if start else 1)
        theta = dict(process.theta)
        for name, slope in process.slopes(batch).items():
            slope -= len(batch) / len(points) * (theta[name] - prior[name].mean) / prior[name].deviation ** 2
            means[name] += 0.2 * (slope - means[name])
            squares[name] += 0.05 * (slope**2 - squares[name])
            usual = sqrt(squares[name] / (1 - 0.95**step)) + 1e-3
            theta[name] += size * prior[name].pace * means[name] / (1 - 0.8**step) / usual
        process = Process(theta)
    return process
