"""The validated tree: one sample proposes partitions, a second fills them, and a third chooses."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from . import rng
from .forecast import Distribution
from .forest import FilledTree
from .grow import grow
from .losses import Loss, pinball
from .prune import pruning_path
from .ranks import Number, add, exact
from .selection import Selection, loss_bound, select_candidate
from .split import Options
from .table import Table
from .tree import Tree, n_leaves


class Validated(NamedTuple):
    candidates: list[FilledTree]
    losses: list[list[Fraction]]
    selection: Selection


def row_loss(forecast: Distribution, y: Fraction, loss: Loss) -> Fraction:
    if loss.criterion == "pinball":
        return add(pinball(y - forecast.ppf(level), level) for level in loss.levels)
    return Fraction(forecast.crps(y)) if loss.criterion == "crps" else (y - forecast.mean()) ** 2


def ladder(top: int, count: int) -> list[int]:
    """At most `count` whole numbers that rise geometrically from 1 to `top`; all of them, if there is room."""
    if top <= count:
        return list(range(1, top + 1))
    return sorted({round(top ** (step / max(1, count - 1))) for step in range(count)})


def candidates(tree: Tree, count: int) -> list[Tree]:
    """The pruning path from the root up or, if that is too long, its first subtree at each rung of the ladder."""
    path = [step for _, step in reversed(pruning_path(tree))]
    if len(path) <= count:
        return path
    sizes = [n_leaves(step) for step in path]
    kept = {min(size for size in sizes if size >= rung) for rung in ladder(sizes[-1], count)}
    return [step for step in path if n_leaves(step) in kept]


def divide(table: Table, fractions: Sequence[Number], seed: int) -> list[Table]:
    """The structure, fitting and validation samples. Rows are dealt whatever they weigh, and keep their weights;
    `validate` then counts each validation row once, since the bounds are about independent rows."""
    rows = table.rows()
    sizes = [int(len(rows) * share + Fraction(1, 2)) for share in fractions[:2]]
    return [table.take(part) for part in rng.deal(seed, rows, sizes)]


def validate(
    structure: Table,
    fitting: Table,
    validation: Table,
    options: Options,
    n_candidates: int,
    *,
    leaf_penalty: Number = 0,
    delta: Number = 0.05,
    y_bounds: Sequence[Number] | None = None,
) -> Validated:
    """Bounds that are not given come from the first two samples, so they too are fixed before validation."""
    low, high = exact(y_bounds or (min([*structure.y, *fitting.y]), max([*structure.y, *fitting.y])))
    trees = candidates(grow(structure, structure.rows(), options), n_candidates)
    models = [FilledTree(tree, fitting, fitting.rows()) for tree in trees]
    losses = [
        [row_loss(model.forecast(row), max(low, min(y, high)), options.loss) for model in models]
        for row, y in zip(validation.X, validation.y, strict=True)
    ]
    gaps = None
    if options.loss.criterion == "squared_error":  # |(y − f)² − (y − g)²| ≤ 2(b − a)·|f − g|
        means = [[model.forecast(structure.X[row]).mean() for row in structure.rows()] for model in models]
        gaps = [[2 * (high - low) * max(abs(a - b) for a, b in zip(f, g, strict=True)) for g in means] for f in means]
    chosen = select_candidate(
        losses,
        loss_bound=loss_bound(options.loss.criterion, (low, high), options.loss.quantiles) or 1e-300,
        penalties=[Fraction(leaf_penalty) * n_leaves(tree) / len(fitting.rows()) for tree in trees],
        delta=delta,
        difference_bounds=gaps,
    )
    return Validated(models, losses, chosen)
