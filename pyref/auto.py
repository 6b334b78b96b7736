"""The tree centres of AutoForestRegressor, the forest around a centre, and the blend. smooth.py has the other centres.

A forest's leaves blur a smooth trend into their spread. A centre takes the trend out first. For the residuals to look
like those of new rows, each training row's centre must be predicted without its own target; and nothing that is
judged on a row may be able to recover that target, which is the subject of own_target.py.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import gcd, inf, sqrt
from statistics import median

from . import rng
from .forecast import Distribution, pointwise
from .forest import FilledTree, Forest, bulk, grow_forest, grow_member, tamed
from .grow import grow
from .holdout import Units
from .losses import Loss
from .metrics import pinball_loss
from .own_target import Scale
from .ranks import Number, add, mean
from .split import Options
from .table import ALONE, Cell, Table, is_missing
from .tree import Tree, path

LEVELS = [Fraction(k, 20) for k in range(1, 20)]


@dataclass(frozen=True)
class Centre:
    """A base plus one value from each tree, and its prediction for each training row without that row's target."""

    base: Fraction
    terms: Sequence[tuple[Tree, Mapping[int, Number]]]
    held_out: Sequence[Fraction] = ()

    def predict(self, row: Sequence[Cell]) -> Fraction:
        return self.base + add(Fraction(values[path(tree, row)[-1]]) for tree, values in self.terms)


def residuals(table: Table, predicted: Sequence[Fraction]) -> Table:
    return replace(table, y=[y - p for y, p in zip(table.y, predicted, strict=True)])


def squared_error(table: Table, predicted: Sequence[Fraction]) -> Fraction:
    return mean([(error**2, w) for error, w in residuals(table, predicted).sample(table.rows())])


def node_values(filled: FilledTree, scale: Fraction, signs: Mapping[int, int] | None = None) -> dict[int, Number]:
    """Each node's mean, times `scale`, and bounded so that the tree is monotone in each feature that has a sign.

    Under a split on such a feature, the middle of the children's means bounds one side from above and the other
    from below, all the way down. Two rows that differ only in that feature part at such a split, or not at all.
    """
    tree, table = filled.tree, filled.table
    bounds: dict[int, tuple[Number, Number]] = {0: (-inf, inf)}

    def bounded(node: int, low: Number, high: Number) -> Number:
        rows = [row for row in filled.filling if node in path(tree, table.X[row])]
        return max(low, min(mean(table.sample(rows)), high))

    for index, node in enumerate(tree):
        if node.split:
            low, high = bounds[index]
            middle = (bounded(node.left, low, high) + bounded(node.left + 1, low, high)) / 2
            sign = 0 if node.split.threshold == ALONE else (signs or {}).get(node.split.feature, 0)
            sides = {
                0: [(low, high), (low, high)],
                1: [(low, middle), (middle, high)],
                -1: [(middle, high), (low, middle)],
            }
            bounds[node.left], bounds[node.left + 1] = sides[sign]
    return {node: scale * bounded(node, *bounds[node]) for node in bounds}


def chain_forests(table: Table, options: Options, n_trees: int, size: int, n_stages: int, seed: int) -> Centre:
    """Forests, each fitted to the out-of-bag residuals of those before, for as long as that lowers them by 2%."""
    base = mean(table.sample(table.rows()))
    centre = Centre(base, [], [base] * len(table.y))
    for stage in range(n_stages):
        rest, streams = residuals(table, centre.held_out), [rng.word(rng.word(seed, stage), t) for t in range(n_trees)]
        trees = [grow_member(rest, table.rows(), options, stream, size) for stream in streams]
        unseen = map(Forest(trees).out_of_bag, range(len(table.y)))
        better = [old + (new.mean() if new else 0) for old, new in zip(centre.held_out, unseen, strict=True)]
        if not squared_error(table, better) < Fraction(98, 100) * squared_error(table, centre.held_out):
            break
        terms = [(filled.tree, node_values(filled, Fraction(1, n_trees))) for filled in trees]
        centre = Centre(base, [*centre.terms, *terms], better)
    return centre


@dataclass(frozen=True)
class Schedule:
    """Rounds take the options of `rotation` in turn, each on a `share` of the rows, and add `rate` times their tree."""

    rotation: Sequence[Options]
    rate: Fraction
    share: float
    max_rounds: int
    patience: int


def boost(
    table: Table, schedule: Schedule, folds: Sequence[Sequence[int]], seed: int, signs: Mapping[int, int] | None = None
) -> Centre:
    """One boosted model without each fold. Every ten rounds it stops if the last `patience` have not lowered the
    held-out error by a thousandth. The centre is the mean of the models as they were at the best round."""
    rows, base = table.rows(), mean(table.sample(table.rows()))
    terms: list[list[tuple[Tree, Mapping[int, Number]]]] = [[] for _ in folds]
    predicted = [[base] * len(table.y) for _ in folds]

    def held_out() -> list[Fraction]:
        """A row that weighs nothing is in no fold, and is new to all the models."""
        unseen = [
            [own[row] for own, fold in zip(predicted, folds, strict=True) if row in fold or row not in rows]
            for row in range(len(table.y))
        ]
        return [add(values) / len(values) for values in unseen]

    history = [held_out()]
    for done in range(schedule.max_rounds):
        errors = [squared_error(table, each) for each in history]
        if (
            done % 10 == 0
            and done >= schedule.patience
            and min(errors) >= Fraction(999, 1000) * min(errors[: -schedule.patience])
        ):
            break
        for k, fold in enumerate(folds):
            stream, rest = rng.word(rng.word(seed, k), done), residuals(table, predicted[k])
            kept = [row for row in rows if row not in fold]
            drawn = [row for row in kept if rng.uniform(rng.word(stream, 0), rows.index(row)) < schedule.share] or kept
            options = schedule.rotation[done % len(schedule.rotation)]
            tree = grow(rest, drawn, options, rng.word(stream, 1), in_ensemble=True)
            values = node_values(FilledTree(tree, rest, drawn), schedule.rate, signs)
            terms[k].append((tree, values))
            predicted[k] = [
                old + Fraction(values[path(tree, x)[-1]]) for old, x in zip(predicted[k], table.X, strict=True)
            ]
        history.append(held_out())
    best = min(range(len(history)), key=lambda rounds: squared_error(table, history[rounds]))
    averaged = [
        (tree, {node: value / len(folds) for node, value in values.items()})
        for own in terms
        for tree, values in own[:best]
    ]
    return Centre(base, averaged, history[best])


def forest_around(
    table: Table, held_out: Sequence[Fraction], scale: Scale, options: Options, n_trees: int, size: int, seed: int
) -> Forest:
    """A forest of the residuals, each over the scale at its centre. It sees the table's own features and no others;
    own_target.py says why. Its leaves are pooled, to honour uneven weights."""
    scaled = [(y - centre) / scale.at(centre) for y, centre in zip(table.y, held_out, strict=True)]
    return grow_forest(replace(table, y=scaled), options, n_trees, size, seed, aggregation="pooled")


def tamed_unless_explained(table: Table, n_trees: int, size: int, seed: int, units: Units = None) -> list[Fraction]:
    """A target is wild only if nothing explains it. A forest splits on what lies beyond the fences, and so finds any
    column that marks such rows. Where three quarters of a row's out-of-bag forecast lie outside the bulk, the bulk is
    stretched that far for that row, and its fences with it."""
    excess = [y - clipped for y, clipped in zip(table.y, tamed(table).y, strict=True)]
    rows, streams = table.rows(), [rng.word(seed, t) for t in range(n_trees)]
    suspects = [row for row in rows if excess[row]]
    ranks = [Fraction(0)] * len(excess)
    for row in suspects:  # by rank, so that no wild target outweighs a peak
        rank = len(suspects) + sum(abs(excess[other]) <= abs(excess[row]) for other in suspects)
        ranks[row] = Fraction(rank if excess[row] > 0 else -rank)
    options = Options(Loss("crps"), min_samples_leaf=1)
    judge = Forest(
        [grow_member(table, rows, options, stream, size, units=units, splitting=ranks) for stream in streams], "pooled"
    )
    found = list(table.y)
    for row in suspects:
        low, high = bulk([table.y[other] for other in rows])
        if unseen := judge.out_of_bag(row):
            low, high = min(low, unseen.ppf(0.75)), max(high, unseen.ppf(0.25))
        found[row] = max(low - (high - low), min(table.y[row], high + (high - low)))
    return found


def lattice_step(y: Sequence[Fraction]) -> Fraction | None:
    """Twelve targets or more that are whole numbers lie on a lattice. Decimals, sixteenths, twelfths and sixtieths do
    only if values repeat four times on average, since every measurement is rounded."""
    values = sorted(set(y))
    for denominator in (1, 10, 100, 1000, 16, 12, 60) if 4 * len(values) <= len(y) else (1,):
        if len(y) >= 12 and len(values) > 1 and all((value * denominator).denominator == 1 for value in values):
            return Fraction(gcd(*(int((value - values[0]) * denominator) for value in values)), denominator)
    return None


def atoms(y: Sequence[Number]) -> list[Number]:
    """The values that hold mass of their own. That takes five rows, or two at zero; and 1% of the rows at an end or at
    zero, or 3% elsewhere. Where most values repeat, an inner one must also have three times its neighbours' rows."""
    values = sorted(set(y))
    counts, found = [y.count(value) for value in values], []
    for k, (value, count) in enumerate(zip(values, counts, strict=True)):
        is_end = k in (0, len(values) - 1)
        enough = count >= (2 if value == 0 else 5) and 100 * count >= (1 if is_end or value == 0 else 3) * len(y)
        if enough and (is_end or median(counts) == 1 or count >= 3 * max(counts[k - 1], counts[k + 1])):
            found.append(value)
    return found


def confined(forecast: Distribution, low: Number, high: Number, origin: Number = 0, step: Number = 0) -> Distribution:
    """Each value rounded to the lattice origin + k·step, if there is one, and clipped."""

    def nearest(value: Fraction) -> Number:
        return origin + round((value - Fraction(origin)) / Fraction(step)) * step if step else value

    return forecast.transform(lambda value: max(low, min(nearest(value), high)))


def anchored(forecast: Distribution, guide: Distribution, anchor: Fraction) -> Distribution:
    """Shifting and averaging smear the mass at a value that many targets share. So at each level, a plain forest says
    on which side of that value the quantile lies, or that it is the value itself."""

    def held(values: list[Fraction]) -> Fraction:
        return values[0] if (values[0] - anchor) * (values[1] - anchor) > 0 else anchor

    return pointwise([forecast, guide], held)


def lean(unknown_variances: Sequence[float]) -> float:
    """How far a row moves from the blend to a plain forest, which averages over what it does not know. Each of its
    unfamiliar features leaves part of the centre unknown, here in units of the residuals' variance. The lean is the
    unknown parts' share of the whole spread."""
    return sqrt(sum(unknown_variances) / (1 + sum(unknown_variances)))


def tested_lean(
    feared: float, labels: Sequence[Cell], units: Sequence[Hashable], loss: Callable[[list[int], float], float]
) -> float:
    """The lean for a new label of one column. A label that only one unit has is new when that unit is held out. If ten
    units have such rows, their out-of-bag `loss` chooses among the whole of the lean, a half, a quarter and none."""
    holders = {label: {unit for own, unit in zip(labels, units, strict=True) if own == label} for label in labels}
    lone = [row for row, label in enumerate(labels) if not is_missing(label) and len(holders[label]) == 1]
    if len({units[row] for row in lone}) < 10:
        return feared
    return min((feared, feared / 2, feared / 4, 0), key=lambda lean: loss(lone, lean))


def blend_counts(
    quantiles: Sequence[Sequence[Sequence[Fraction]]], y: Sequence[Number], w: Sequence[Number] | None, steps: int
) -> list[int]:
    """Fill an average one place at a time, each with the member that then has the least pinball loss.
    `quantiles[m][i]` is member m's out-of-bag forecast of row i at LEVELS. The first member wins a near tie."""
    chosen: list[int] = []

    def loss(members: list[int]) -> Number:
        blend = [
            [add(quantiles[m][i][k] for m in members) / len(members) for k in range(len(LEVELS))] for i in range(len(y))
        ]
        return pinball_loss(y, blend, LEVELS, sample_weight=w)

    for _ in range(steps):
        losses = [loss([*chosen, member]) for member in range(len(quantiles))]
        chosen.append(next(m for m, value in enumerate(losses) if value <= min(losses) * (1 + Fraction(1, 10**9))))
    return [chosen.count(member) for member in range(len(quantiles))]
