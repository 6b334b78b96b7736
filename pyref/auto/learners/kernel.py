"""The kernel centre: the posterior mean of the Gaussian process in `process.py`,

    μ(x) = ȳ + Σ cⱼ·k(x, landmark j).

With `keep_rows` the landmarks are the rows themselves, and c = C⁻¹y. Otherwise each landmark is a random mix of three
neighbouring rows, and c is that of a sparse process: it minimises Σ errorᵢ²/vᵢ + cᵀKc, where K is the covariance of the
landmarks. A row's noise vᵢ includes a twentieth of the variance that the landmarks cannot express there.

The hyperparameters are many, and leaving a row out of the fit does not take it out of them. So each half of the rows
teaches a process, and a row's held-out prediction is by the *other* half's, fitted without that row or its fold. The
centre itself starts between the two, and goes on to learn from all the rows. The target is first warped: `warp.py`.

Collinear inputs, such as a spectrum's, may hide the signal along an axis in which they hardly vary. For those a second
process is tried, on the principal axes.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import product
from math import hypot, sqrt
from statistics import fmean, pstdev, pvariance

from ... import holdout, rng
from ...algebra import Matrix, Vector, columns_of, dot, eigenpairs, identity, solve, solve_each
from ...grid import blurred
from ...table import Cell
from ..problem.keys import find_keys
from ..problem.problem import Problem, Row
from ..scoring.weights import greedy_selection
from .additive import Column, by_relevance, category_columns, numbers_of
from .centre import Candidate, Incumbent
from .process import LEAST_NOISE, NOISE, ROUGH, SMOOTH, UNIT, Point, Process, learn_process, slope_over_distance
from .warp import learn_warp

MOST_NUMBERS = 128  # more are mostly noise in a distance
MOST_EXACT = 3000  # rows: those that may be their own landmarks, teach a process, or be mixed
LANDMARKS = 1200


def soft_clip(z: float) -> float:
    """Near the identity for a few sizes, and never beyond 4, so that one outlying input cannot swamp a distance."""
    return z / sqrt(1 + (z / 4) ** 2)


def number_input(ascending: Sequence[float]) -> Callable[[Cell], float]:
    """Measured from the median, in thirds of the range that holds nine tenths of the values. A missing value is the
    median."""
    tail = len(ascending) // 20
    size = (ascending[-1 - tail] - ascending[tail] or ascending[-1] - ascending[0]) / 3
    middle = blurred(ascending, len(ascending) // 2)
    return lambda cell: 0.0 if cell is None else soft_clip((cell - middle) / size)


def ranking(ascending: Sequence[float]) -> Callable[[float], float]:
    """Return the map from an input to its rank, which has a variance of about 1. It is linear between 17 quantiles."""
    n = len(ascending)
    knots = sorted({blurred(ascending, (2 * k + 1) * n // 34) for k in range(17)})
    ranks = [sqrt(3) * ((bisect_left(ascending, z) + bisect_right(ascending, z)) / n - 1) for z in knots]

    def rank(z: float) -> float:
        k = bisect_right(knots, z)
        if k in (0, len(knots)):
            return ranks[max(k - 1, 0)]
        return ranks[k - 1] + (ranks[k] - ranks[k - 1]) * (z - knots[k - 1]) / (knots[k] - knots[k - 1])

    return rank


def learn_inputs(problem: Problem, fitting: Sequence[int]) -> list[Column]:
    """Of too many numbers, those that follow the fitting rows' targets best; then the forty commonest categories."""
    numbers = numbers_of(problem)
    if len(numbers) > MOST_NUMBERS:
        numbers = by_relevance(problem, fitting)[:MOST_NUMBERS]
    inputs = []
    for feature in numbers:
        known = sorted(row[feature] for row in problem.table.X if row[feature] is not None)
        if len(set(known)) > 1:
            inputs.append(Column(feature, "line", number_input(known)))
    return inputs + category_columns(problem, problem.rows, 40)


def principal_axes(problem: Problem, inputs: Sequence[Column]) -> list[Vector]:
    """Return up to twenty, each scaled to give a variance of 1; or none, unless a third of them hold 99% of the
    variance."""
    columns = [[of_cell(row[feature]) for row in problem.table.X] for feature, _, of_cell in inputs]
    centred = [[value - fmean(column) for value in column] for column in columns]
    found = sorted(eigenpairs([[dot(a, b) / problem.n for b in centred] for a in centred]), reverse=True)
    variances = [variance for variance, _ in found]
    if not sum(variances[: len(found) // 3]) > 0.99 * sum(variances):
        return []
    return [[part / sqrt(own) for part in axis] for own, axis in found[:20] if own > 1e-9 * variances[0]]


class Taught:
    """All that some rows' targets decide: the inputs, the target's mean and spread, and the process."""

    def __init__(self, problem: Problem, rows: Sequence[int], is_turned: bool = False) -> None:
        self.problem = problem
        self.inputs = learn_inputs(problem, rows)
        self.axes = principal_axes(problem, self.inputs) if is_turned else []
        by_input = [sorted(of_cell(row[feature]) for row in problem.table.X) for feature, _, of_cell in self.inputs]
        pairs = zip(self.inputs, by_input, strict=True)
        self.rankings = [ranking(own) if column.kind == "line" else float for column, own in pairs]
        y, w = [float(problem.y[row]) for row in rows], [problem.w[row] for row in rows]
        self.mean, self.spread = fmean(y, w), pstdev(y) or 1
        self.points = [
            self.point(cells)._replace(y=(float(y) - self.mean) / self.spread, w=w / fmean(problem.w), unit=unit)
            for cells, y, w, unit in zip(problem.table.X, problem.y, problem.w, problem.units, strict=True)
        ]
        self.process = learn_process([self.points[row] for row in rows], problem.stream("batches"))

    def point(self, row: Row) -> Point:
        values = [of_cell(row[feature]) for feature, _, of_cell in self.inputs]
        if turned := [dot(axis, values) for axis in self.axes]:
            return Point(turned, turned)
        return Point(values, [rank(value) for rank, value in zip(self.rankings, values, strict=True)])

    def z(self, rows: Sequence[int]) -> list[tuple[float, ...]]:
        return [self.process.mixed(self.points[row]) for row in rows]

    def noise(self, row: int) -> float:
        """The fit takes a unit's effect for noise."""
        return self.process.variances[NOISE] / self.points[row].w + self.process.variances[UNIT] + LEAST_NOISE


class Posterior:
    """The fit on some rows. With no `landmarks` it sits on those rows."""

    def __init__(self, taught: Taught, rows: Sequence[int], landmarks: Matrix | None = None) -> None:
        self.taught = taught
        process, y = taught.process, [taught.points[row].y for row in rows]
        self.landmarks = landmarks or taught.z(rows)
        among = process.covariances(self.landmarks, self.landmarks)
        for k, own in enumerate(among):
            own[k] += taught.noise(rows[k]) if landmarks is None else LEAST_NOISE
        if landmarks is None:
            self.coefficients = solve(among, y)
            return
        values = process.covariances(taught.z(rows), landmarks)
        whole = process.variances[SMOOTH] + process.variances[ROUGH]
        lacking = [max(whole - dot(*pair), 0) for pair in zip(values, solve_each(among, values), strict=True)]
        noises = [taught.noise(row) + own / 20 for row, own in zip(rows, lacking, strict=True)]
        columns = columns_of(values)
        weighed = [[value / noise for value, noise in zip(column, noises, strict=True)] for column in columns]
        matrix = [[among[j][k] + dot(a, b) for k, b in enumerate(columns)] for j, a in enumerate(weighed)]
        self.coefficients = solve(matrix, [dot(column, y) for column in weighed])

    def at(self, z: Vector) -> float:
        [values] = self.taught.process.covariances([z], self.landmarks)
        return float(self.taught.mean + self.taught.spread * dot(self.coefficients, values))

    def predict(self, row: Row) -> float:
        return self.at(self.taught.process.mixed(self.taught.point(row)))

    def slopes(self, z: Vector) -> list[float]:
        """Return the slope of `at` in each input, with the rough kernel's cusp rounded off as in the likelihood."""
        process = self.taught.process
        found = [0.0] * len(z)
        for kernel, (coefficient, landmark) in product(
            (SMOOTH, ROUGH), zip(self.coefficients, self.landmarks, strict=True)
        ):
            apart = [a - b for a, b in zip(process.place(kernel, z), process.place(kernel, landmark), strict=True)]
            pull = coefficient * process.variances[kernel] * slope_over_distance(kernel, hypot(*apart))
            for k, (length, shear) in enumerate(zip(process.lengths[kernel], process.shear, strict=True)):
                found[k] += self.taught.spread * pull * length * dot(shear, apart)
        return found

    def influence(self, rows: Sequence[int]) -> list[float]:
        """Return the root of each input's mean squared slope times its variance, gathered by feature. A principal
        axis shares its own among the inputs, by the squares of its direction."""
        z = self.taught.z(rows)
        variances = [0.0] * self.taught.problem.d
        axes = self.taught.axes or identity(len(self.taught.inputs))
        for axis, values, slopes in zip(axes, columns_of(z), columns_of([*map(self.slopes, z)]), strict=True):
            variance = fmean(slope**2 for slope in slopes) * pvariance(values)
            for column, part in zip(self.taught.inputs, axis, strict=True):
                variances[column.feature] += variance * part**2 / dot(axis, axis)
        return [*map(sqrt, variances)]


def at_most(problem: Problem, name: str, rows: Sequence[int], size: int) -> list[int]:
    return rng.deal(problem.stream(name), rows, [min(size, len(rows))])[0]


def mixed_landmarks(taught: Taught) -> list[Vector]:
    """Each mixes the three rows nearest to one, with weights of which none is more than a half. No two of the three
    share a unit or their inputs. Nor are all three of one group, whose constant features would then show."""
    problem = taught.problem
    rows = at_most(problem, "mixed", problem.rows, MOST_EXACT)
    z = taught.z(rows)
    cells, keys = [problem.table.X[row] for row in rows], [key for key in find_keys(problem) if len(key) > 1]
    landmarks = []
    for number, seed in enumerate(at_most(problem, "landmarks", range(len(z)), min(LANDMARKS, 9 * len(z) // 10))):
        left, chosen = taught.process.by_nearness(z[seed], z), list[int]()
        for place in range(3):
            for key in keys if place == 2 else ():
                left = [k for k in left if any(cells[k][own] != cells[chosen[0]][own] for own in key)]
            chosen.append(near := left[0] if left else 0)
            left = [k for k in left if z[k] != z[near] and problem.units[rows[k]] != problem.units[rows[near]]]
        weights = [1 + rng.uniform(problem.stream("mixes"), 3 * number + k) for k in range(3)]
        landmarks.append(tuple(fmean(column, weights) for column in columns_of([z[k] for k in chosen])))
    return needed(taught.process, landmarks)


def needed(process: Process, landmarks: Matrix) -> list[Vector]:
    """Take the landmark whose variance the earlier ones leave most of, while that is a tenth of the noise or more. This
    is a pivoted Cholesky factorisation."""
    left = process.covariances(landmarks, landmarks)
    least = (process.variances[NOISE] + process.variances[UNIT] + LEAST_NOISE) / 10
    taken: list[int] = []
    k = 0
    while not taken or left[k][k] + LEAST_NOISE > least:
        taken.append(k)
        pivot = left[k][k] + LEAST_NOISE
        left = [[a - row[k] * b / pivot for a, b in zip(row, left[k], strict=True)] for row in left]
        if len(taken) == len(left):
            break
        k = max((k for k in range(len(left)) if k not in taken), key=lambda k: left[k][k])
    return [landmarks[k] for k in taken]


def after_pilot(problem: Problem, first: list[int], second: list[int], incumbent: Incumbent) -> Taught | None:
    """Return what the first half teaches, on the principal axes if a pilot fit is better there. Give up unless the
    pilot, stacked with the incumbent, saves 0.3% of the second half's error, or more on a large table. The bias that a
    warp gives the incumbent is no gain."""
    fitting, judging = at_most(problem, "kept", first, 1000), at_most(problem, "held", second, 1200)

    def error(predicted: Vector) -> float:
        errors = [abs(problem.y[row] - own) for row, own in zip(judging, predicted, strict=True)]
        return fmean(errors, [problem.w[row] for row in judging])

    views = [False, True] if principal_axes(problem, learn_inputs(problem, first)) else [False]
    pilots = [Posterior(Taught(problem, first, is_turned), fitting) for is_turned in views]
    by_pilot = {own.taught: [own.predict(problem.table.X[row]) for row in judging] for own in pilots}
    taught = min(by_pilot, key=lambda own: error(by_pilot[own]))
    if incumbent is None:
        return taught
    bias = fmean([incumbent[row] - float(problem.y[row]) for row in judging], [problem.w[row] for row in judging])
    needed = 0.003 * max(1, problem.n / MOST_EXACT) ** 1.5
    pairs = [(incumbent[row] - bias, own) for row, own in zip(judging, by_pilot[taught], strict=True)]

    def stacked(weights: Vector) -> float:
        return error([dot(weights, pair) for pair in pairs])

    return taught if stacked(greedy_selection(2, stacked)) < (1 - needed) * stacked([1, 0]) else None


def unwarped(problem: Problem, incumbent: Incumbent, keeps_rows: bool) -> Candidate | None:
    """On a large table each process goes on with its own rows instead, and the first is the centre's own."""
    size = min(problem.n // 2, MOST_EXACT)
    second, first = holdout.split(problem.stream("halves"), problem.rows, problem.units, size)
    if not learn_inputs(problem, first) or (taught := after_pilot(problem, first, second, incumbent)) is None:
        return None
    teaching = at_most(problem, "taught", second, MOST_EXACT)
    other = Taught(problem, teaching, bool(taught.axes))
    for own, rows in ((taught, first), (other, teaching)) if size == MOST_EXACT else ():
        own.process = learn_process([own.points[row] for row in rows], problem.stream("last batches"), own.process)
    stand_alone = problem.n_units == problem.n

    def landmarks_of(own: Taught) -> Matrix | None:
        return None if keeps_rows and stand_alone and problem.n <= MOST_EXACT else mixed_landmarks(own)

    held_out = [0.0] * problem.n
    parts = [([*range(row), *range(row + 1, problem.n)], [row]) for row in range(problem.n)]
    for own, judged in (taught, second), (other, first):
        landmarks = landmarks_of(own)
        for kept, held in parts if stand_alone else problem.folds(problem.rows):
            if rows := [row for row in held if row in judged]:
                fit = Posterior(own, kept, landmarks)
                for row in rows:
                    held_out[row] = fit.predict(problem.table.X[row])

    if size < MOST_EXACT:
        start = taught.process
        if [column.feature for column in taught.inputs] == [column.feature for column in other.inputs]:
            start = Process({name: (own + other.process.theta[name]) / 2 for name, own in start.theta.items()})
        taught.process = learn_process(taught.points, problem.stream("last batches"), start)
    whole = Posterior(taught, problem.rows, landmarks_of(taught))
    return Candidate(whole.predict, held_out, whole.influence(at_most(problem, "influence", problem.rows, 300)))


def kernel(problem: Problem, incumbent: Incumbent, keeps_rows: bool = False) -> Candidate | None:
    if problem.n < 40 or len(set(problem.y)) == 1:
        return None
    warp = learn_warp(problem, incumbent)
    found = unwarped(warp.problem(problem), warp.predictions(problem, incumbent), keeps_rows)
    return found and warp.restored(problem, found)
