"""Closing the loop of allocation: learn each region's rate from held-out risk, allocate, and grow to the counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import sqrt

from . import rng
from .allocation import allocate_budget, allocate_penalized, allocate_proportional
from .forest import FilledTree
from .grow import grow
from .ranks import Number, add, mean
from .split import Options
from .table import Table
from .tree import Tree, n_leaves, path, splits, subtree
from .validated import ladder, row_loss

FOLDS = 3  # each grows a whole tree for each region
EXPONENTS = [2 ** (step / 32) for step in sorted(range(-128, 97), key=abs)]
"""From 1/16 to 8, nearest to 1 first."""


@dataclass(frozen=True)
class Rate:
    """risk(k) ≈ noise + difficulty·k^(−exponent). The difficulty is 0 where leaves gain nothing."""

    difficulty: float = 0
    exponent: float = 1
    noise: float = 0
    r_squared: float = 0


def first_leaves(tree: Tree, count: int) -> Tree:
    """A best-first tree as it was when it had this many leaves."""
    return subtree(tree, splits(tree)[: count - 1])


def held_out_losses(table: Table, rows: Sequence[int], options: Options, seed: int) -> dict[int, list[Fraction]]:
    """For each number of leaves, every row's loss in a best-first tree grown without its fold."""
    folds = rng.deal(seed, rows, [len(rows) // FOLDS] * (FOLDS - 1))
    others = [[row for row in rows if row not in fold] for fold in folds]
    trees = [grow(table, kept, options) for kept in others]
    fold_of = {row: k for k in range(FOLDS) for row in folds[k]}

    def loss(row: int, count: int) -> Fraction:
        model = FilledTree(first_leaves(trees[fold_of[row]], count), table, others[fold_of[row]])
        return row_loss(model.forecast(table.X[row]), table.y[row], options.loss)

    return {count: [loss(row, count) for row in rows] for count in ladder(max(map(n_leaves, trees)), 24)}


def fit_power_law(risks: dict[int, Fraction]) -> Rate:
    """Least squares in relative error. For each exponent the model is a line in k^(−α), whose slope and intercept
    may not be negative. Fitting the noise with the rest matters: taking the last risk for it would bias α."""
    weights = [max(risk, risks[1] / 10**6) ** -2 for risk in risks.values()]

    def average(values: Sequence[Number]) -> Fraction:
        return mean([(Fraction(value), weight) for value, weight in zip(values, weights, strict=True)])

    r = list(risks.values())
    fits = []
    for alpha in EXPONENTS:
        x = [Fraction(k**-alpha) for k in risks]
        xr, xx = average([a * b for a, b in zip(x, r, strict=True)]), average([a * a for a in x])
        slope = max(Fraction(0), (xr - average(x) * average(r)) / (xx - average(x) ** 2))
        noise = average(r) - slope * average(x)
        if noise < 0:
            slope = xr / xx
            noise = Fraction(0)
        misfit = average([(noise + slope * a - b) ** 2 for a, b in zip(x, r, strict=True)])
        fits.append(
            Rate(float(slope), alpha, float(noise), float(1 - misfit / (average([b * b for b in r]) - average(r) ** 2)))
        )
    return next(fit for fit in fits if fit.r_squared >= max(other.r_squared for other in fits) - 1e-9)


def learn_rate(table: Table, rows: Sequence[int], options: Options, seed: int) -> Rate:
    """A region is flat unless its best risk is two standard errors below that of one leaf. Beyond twice the best
    number of leaves the curve shows overfitting, which the law does not describe."""
    if len(rows) < 2 * FOLDS * options.min_samples_leaf:
        return Rate()
    losses = held_out_losses(table, rows, options, seed)
    w = [table.w[row] for row in rows]
    risks = {count: mean(list(zip(column, w, strict=True))) for count, column in losses.items()}
    best = min(risks, key=lambda count: risks[count])
    fall = risks[1] - risks[best]
    squares = add(weight * (a - b - fall) ** 2 for a, b, weight in zip(losses[1], losses[best], w, strict=True))
    if fall <= 2 * sqrt(squares) / add(w):
        return Rate(noise=float(risks[1]))
    return fit_power_law({count: risk for count, risk in risks.items() if count <= 2 * best})


def learn_regions(table: Table, options: Options, n_regions: int) -> list[list[int]]:
    """With no column to name them, the regions are the leaves of a small best-first tree, by node number. Each must
    hold an eighth of an even share of the rows, so that its rate can be learned."""
    rows = table.rows()
    least = max(options.min_samples_leaf, len(rows) // (8 * n_regions))
    top = grow(table, rows, replace(options, max_leaf_nodes=n_regions, min_samples_leaf=least))
    leaf_of = {row: path(top, table.X[row])[-1] for row in rows}
    return [[row for row in rows if leaf_of[row] == leaf] for leaf in sorted(set(leaf_of.values()))]


def proportional_within(probability: Sequence[Fraction], budget: int, capacity: Sequence[int]) -> list[int]:
    """Leaves in proportion to weight. A region that cannot use its share keeps what it can, and the others share
    the rest again."""
    full: dict[int, int] = {}
    while True:
        others = [j for j in range(len(capacity)) if j not in full]
        shares = [probability[j] / add(probability[k] for k in others) for j in others]
        leaves = allocate_proportional(shares, 1, 1, budget - sum(full.values())).leaves
        offered = {j: int(count) for j, count in zip(others, leaves, strict=True)}
        over = {j: capacity[j] for j in others if offered[j] > capacity[j]}
        if not over:
            return [(full | offered)[j] for j in range(len(capacity))]
        full |= over


def grow_regions(
    table: Table,
    regions: Sequence[Sequence[int]],
    options: Options,
    budget: int,
    seed: int,
    *,
    leaf_cost: Number | None = None,
    proportional: bool = False,
) -> list[Tree]:
    """One tree per region. No region is given more leaves than its tree can have.

    A `leaf_cost` replaces the budget: each region takes leaves while they gain more than that. The `proportional`
    rule spends as many leaves as the oracle would, but shares them by weight alone.
    """
    options = replace(options, max_leaf_nodes=budget if leaf_cost is None else len(table.rows()))
    rates = [learn_rate(table, rows, options, rng.word(seed, j)) for j, rows in enumerate(regions)]
    trees = [grow(table, rows, options) for rows in regions]
    capacity = [n_leaves(tree) for tree in trees]

    # A flat region gets a difficulty too small to compete with any other.
    least = 1e-15 * (max(rate.difficulty for rate in rates) or max(rate.noise for rate in rates) or 1)
    probability = [table.weight(rows) / table.weight(table.rows()) for rows in regions]
    model = probability, [max(rate.difficulty, least) for rate in rates], [rate.exponent for rate in rates]
    if leaf_cost is None:
        allocation = allocate_budget(*model, min(budget, sum(capacity)), max_leaves=capacity)
    else:
        allocation = allocate_penalized(*model, leaf_cost, max_leaves=capacity)
    counts = [int(count) for count in allocation.leaves]
    if proportional:
        counts = proportional_within(probability, sum(counts), capacity)
    return [first_leaves(tree, count) for tree, count in zip(trees, counts, strict=True)]
