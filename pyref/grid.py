"""A grid: what a forest's leaves hold in place of the training targets.

A forecast needs each leaf's distribution, and not the rows in it. So the targets are put into cells of at least five
rows, as in microaggregation, and a leaf holds only the points of its rows' cells. No point is a value that one row
alone had, and the rows of a cell cannot be told apart.

Four things would make that coarse, and each has its rule.

- A value that many rows share must stay exact, so it is a cell by itself, and no other cell crosses it. Where fewer
  than five rows lie between two such values, each is rounded to quarters of the way from one to the other.
- A target that is looked up from the columns, such as a list price, must stay exact too. There two rows are many.
- A mean across a wide gap would lie where no target does, so no cell crosses one. Fewer than five rows may then be cut
  off, as an outlier or a rare peak is. Their mean and standard deviation are rounded so coarsely that they give no
  row away.
- Few cells would understate the spread. So a cell that holds a notable share of its stretch has several points, which
  are normal quantiles with its mean and variance. The trees take them in turn.

None of this is differential privacy: a model that forecasts well tells much about rows like its own.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, groupby, pairwise
from math import copysign, floor, log2, sqrt
from statistics import NormalDist, fmean, pstdev

from .forest import Forest
from .ranks import Number, exact, mean
from .table import Table

LEAST_ROWS = 5
N_CELLS = 512
WIDE_GAP = 3
NEIGHBOURS = 10
FINEST_SHARE = 50
WEIGHT_CLASSES = 4
MOST_JUDGED = 1000
SLACK = 1e-9  # so that a share which lies on a boundary has one side, however it was rounded

Cell = list[float]
"""The values of its rows, ascending."""


def stretches(values: Sequence[float]) -> list[list[float]]:
    """Cut distinct ascending values at each gap that is over three times the span of the ten values on one side of it.
    A side needs four values to say so."""

    def is_wide(k: int) -> bool:
        sides = values[max(0, k - NEIGHBOURS) : k], values[k : k + NEIGHBOURS]
        gap = values[k] - values[k - 1]
        return any(len(side) >= 4 and gap > WIDE_GAP * (side[-1] - side[0]) * (1 + SLACK) for side in sides)

    cuts = [k for k in range(1, len(values)) if is_wide(k)]
    return [list(values[start:stop]) for start, stop in pairwise([0, *cuts, len(values)]) if start < stop]


def common_values(y: Sequence[float], is_looked_up: bool = False) -> set[float]:
    least = 2 if is_looked_up else max(LEAST_ROWS, len(y) / N_CELLS)
    return {value for value, count in Counter(y).items() if count >= (2 if value == 0 else least)}


def cells_of(run: Sequence[float], counts: Counter[float], length: float) -> list[Cell]:
    """Divide a run of distinct values. Each has a position: the mean of the share of all rows that lie before it, and
    its distance along the run over the `length` of all stretches. A cell takes five rows, and all others within 1/512
    of its first position. So cells are narrow both where rows are dense and where they are sparse."""
    before = accumulate((counts[value] for value in run), initial=0)
    position = {value: (next(before) / counts.total() + (value - run[0]) / length) / 2 for value in run}
    cells: list[Cell] = [[]]
    for value in run:
        if len(cells[-1]) >= LEAST_ROWS and position[value] - position[cells[-1][0]] > (1 + SLACK) / N_CELLS:
            cells.append([])
        cells[-1] += [value] * counts[value]
    if len(cells) > 1 and len(cells[-1]) < LEAST_ROWS:
        cells[-2:] = [cells[-2] + cells[-1]]
    return cells


def squeezed(counts: Counter[float], common: set[float]) -> dict[float, float]:
    """Return the point of each value that has fewer than five rows with it between two common ones."""
    found = {}
    for low, high in pairwise(sorted(common)):
        between = [value for value in counts if low < value < high]
        if sum(counts[value] for value in between) < LEAST_ROWS:
            for value in between:
                quarters = round(4 * (value - low) / (high - low) + SLACK)
                found[value] = high if quarters == 4 else low + quarters * (high - low) / 4
    return found


def is_frequency_table(y: Sequence[float], w: Sequence[Number]) -> bool:
    """Return whether the weights are whole, and most values are one step from the next, as in a life table. A value
    then counts by its weight, and is no secret."""
    steps = [high - low for low, high in pairwise(sorted(set(y)))]
    return all(weight % 1 == 0 for weight in w) and 2 * sum(step < min(steps) * (1 + SLACK) for step in steps) > len(
        steps
    )


def unit_of(y: Sequence[float]) -> float:
    origin = fmean(y)
    return fmean(abs(value - origin) for value in y) or abs(origin) or 1


def coarse_step(y: Sequence[float], most: float) -> float:
    """Return their mean absolute deviation, times the greatest power of two that keeps it within `most`."""
    return float(unit_of(y) * 2 ** floor(log2(most / unit_of(y)) + SLACK))


def moments(cell: Cell, weights: Mapping[float, float], y: Sequence[float]) -> tuple[float, float]:
    """Return a cell's weighted mean and standard deviation.

    They would give its rows away if there are fewer than five, or if one has nine tenths of the weight. Then both are
    rounded to one coarse step, about as large as the deviation. With one such row, the deviation is at least a
    sixteenth of the cell's least distance from a value.
    """
    own = {value: weights[value] for value in cell}
    middle = fmean(own.keys(), [*own.values()])
    deviation = sqrt(
        fmean([(value - middle) ** 2 for value in own], [*own.values()]) * len(cell) / max(len(cell) - 1, 1)
    )
    is_ruled = any(cell.count(value) == 1 and weight > 0.9 * sum(own.values()) for value, weight in own.items())
    if len(cell) >= LEAST_ROWS and not is_ruled:
        return middle, deviation
    origin = fmean(y)
    if is_ruled:
        distance = min((abs(other - value) for other in y for value in own if other != value), default=unit_of(y))
        deviation = max(deviation, distance / 16)
    step = coarse_step(y, deviation)
    return origin + step * round((middle - origin) / step + SLACK), 1.5 * step


def points(cell: Cell, rows_in_stretch: int, middle: float, deviation: float) -> list[float]:
    """Return two for each fiftieth that the cell has of the rows in its stretch's cells, but at most four for each
    row; or else its mean."""
    count = 2 * min(FINEST_SHARE * len(cell) // rows_in_stretch, 2 * len(cell))
    normal = [NormalDist().inv_cdf((k + 0.5) / count) for k in range(count)]
    return [middle + deviation * value / pstdev(normal) for value in normal] or [middle]


def grid(
    y: Sequence[Number],
    w: Sequence[Number],
    is_looked_up: bool = False,
    among: Sequence[Number] = (),
    units: Sequence[Hashable] = (),
) -> dict[float, list[float]]:
    """Return the points that stand for each of these values, which may lie `among` others of their column. The rows
    of one unit that share a value count as one, since it is that unit's own."""
    values = [float(value) for value in y]
    counts = Counter(value for value, _ in set(zip(values, units or range(len(y)), strict=True)))
    weights = defaultdict[float, float](float)
    for value, weight in zip(values, w, strict=True):
        weights[value] += float(weight)
    common = common_values([*counts.elements()], is_looked_up)
    if counts.total() == len(y) and is_frequency_table([*map(float, among or y)], w):
        common |= {value for value, weight in weights.items() if weight >= LEAST_ROWS}
    found = {value: [value] for value in common} | {value: [point] for value, point in squeezed(counts, common).items()}
    parts = stretches(sorted(counts))
    length = sum(part[-1] - part[0] for part in parts) or 1
    for part in parts:
        runs = [list(run) for is_placed, run in groupby(part, found.__contains__) if not is_placed]
        cells = [cell for run in runs for cell in cells_of(run, counts, length)]
        for cell in cells:
            is_tied = len(cell) > 1 and cell[0] == cell[-1]
            own = cell[:1] if is_tied else points(cell, sum(map(len, cells)), *moments(cell, weights, values))
            found |= dict.fromkeys(cell, own)
    return found


def is_looked_up(forest: Forest, table: Table) -> bool:
    """Return whether the out-of-bag median is the very target, for most of the rows whose value is not common."""
    common = common_values([float(value) for value in table.y])
    rows = [row for row in table.rows() if float(table.y[row]) not in common]
    rows = rows[:: len(rows) // MOST_JUDGED + 1]
    hits = [row for row in rows if (own := forest.out_of_bag(row)) and own.ppf(0.5) == table.y[row]]
    return 2 * len(hits) > len(rows)


def point_in_turn(own: Sequence[float], turn: int) -> float:
    """The turns go through the lower half evenly, by the golden ratio, and every other one is the last one's mirror."""
    place = floor((turn // 2 * (sqrt(5) - 1) / 2 + 0.5) % 1 * len(own) / 2)
    return own[-1 - place] if turn % 2 else own[place]


def weight_classes(w: Sequence[Fraction]) -> list[Fraction]:
    """A weight would name its row too. So each becomes the mean of its class, and there are four classes to a doubling,
    counted from the greatest weight. One that is alone in its class is rounded as finely, counted from the mean."""
    greatest = max(w)
    classes = [floor(WEIGHT_CLASSES * log2(greatest / weight) + SLACK) for weight in w]
    members = defaultdict(list)
    for own, weight in zip(classes, w, strict=True):
        members[own].append((weight, Fraction(1)))

    def rounded(weight: Fraction) -> Fraction:
        return Fraction(fmean(w) * 2 ** (round(WEIGHT_CLASSES * log2(weight / fmean(w)) + SLACK) / WEIGHT_CLASSES))

    return [mean(members[own]) if members[own][1:] else rounded(members[own][0][0]) for own in classes]


def on_grid(forest: Forest, table: Table, may_be_looked_up: bool = False, units: Sequence[Hashable] = ()) -> Forest:
    """Return a forest of this table, all of whose rows have weight, with each tree's targets on its turn's points."""
    points_of = grid(table.y, table.w, may_be_looked_up and is_looked_up(forest, table), units=units)
    w = weight_classes(table.w)
    trees = [
        replace(tree, table=replace(table, y=exact([point_in_turn(points_of[float(y)], turn) for y in table.y]), w=w))
        for turn, tree in enumerate(forest.members)
    ]
    return replace(forest, members=trees)


def limits(y: Sequence[Number], overrun: float) -> tuple[float, float]:
    """Return the blurred ends of these values, each moved outward by this share of the distance between them."""
    ascending = sorted(map(float, y))
    low, high = blurred(ascending, 0), blurred(ascending, len(y) - 1)
    return low - overrun * (high - low), high + overrun * (high - low)


def blurred(ascending: Sequence[float], rank: int) -> float:
    """Return an order statistic that is no single row's value. One that is not tied becomes the mean of the five
    around it. At an end it is rounded outward instead, by at most half its distance from that mean."""
    value = ascending[rank]
    if ascending.count(value) > 1:
        return value
    start = max(0, min(rank - LEAST_ROWS // 2, len(ascending) - LEAST_ROWS))
    around = fmean(ascending[start : start + LEAST_ROWS])
    if 0 < rank < len(ascending) - 1 or around == value:
        return around
    step = copysign(coarse_step(ascending, abs(value - around) / 2), value - around)
    return fmean(ascending) + step * (floor((value - fmean(ascending)) / step + SLACK) + 1)
