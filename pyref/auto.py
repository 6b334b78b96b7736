"""The parts of AutoForestRegressor: two kinds of centre, a forest around a centre, and the blend.

A forest's leaves blur a smooth trend into their spread. A centre takes the trend out first. For the residuals to look
like those of new rows, each training row's centre must be predicted without its own target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from . import rng
from .forecast import Distribution, pointwise
from .forest import FilledTree, Forest, grow_forest, grow_member
from .grow import grow
from .metrics import pinball_loss
from .ranks import Number, add, mean
from .split import Options
from .table import Cell, Table

LEVELS = [Fraction(k, 20) for k in range(1, 20)]


@dataclass(frozen=True)
class Centre:
    """A sum of scaled tree means, and its prediction for each training row without that row's target."""

    terms: Sequence[tuple[Fraction, FilledTree]]
    held_out: Sequence[Fraction]

    def predict(self, row: Sequence[Cell]) -> Fraction:
        return add(scale * tree.forecast(row).mean() for scale, tree in self.terms)


def residuals(table: Table, predicted: Sequence[Fraction]) -> Table:
    return replace(table, y=[y - p for y, p in zip(table.y, predicted, strict=True)])


def squared_error(table: Table, predicted: Sequence[Fraction]) -> Fraction:
    return mean([(error**2, w) for error, w in residuals(table, predicted).sample(table.rows())])


def chain_forests(table: Table, options: Options, n_trees: int, size: int, n_stages: int, seed: int) -> Centre:
    """Forests, each fitted to the out-of-bag residuals of those before, for as long as that lowers them by 1%."""
    centre = Centre([], [Fraction(0)] * len(table.y))
    for stage in range(n_stages):
        rest, streams = residuals(table, centre.held_out), [rng.word(rng.word(seed, stage), t) for t in range(n_trees)]
        forest = Forest([grow_member(rest, table.rows(), options, stream, size) for stream in streams])
        unseen = [forest.out_of_bag(row) for row in range(len(table.y))]
        better = [
            before + (forecast.mean() if forecast else 0)
            for before, forecast in zip(centre.held_out, unseen, strict=True)
        ]
        if not squared_error(table, better) < Fraction(99, 100) * squared_error(table, centre.held_out):
            break
        centre = Centre([*centre.terms, *((Fraction(1, n_trees), tree) for tree in forest.members)], better)
    return centre


def boost(
    table: Table,
    rotation: Sequence[Options],
    rate: Fraction,
    size: int,
    n_folds: int,
    max_rounds: int,
    patience: int,
    seed: int,
) -> Centre:
    """One boosted model without each fold. Each round adds `rate` times a tree of the residuals on a sample of rows.

    Every ten rounds it stops if the last `patience` have not lowered the held-out error by a thousandth. The centre
    is the mean of the models as they were at the best round.
    """
    rows, everyone = table.rows(), range(len(table.y))
    folds = rng.deal(rng.word(seed, n_folds), rows, [(len(rows) + k) // n_folds for k in range(n_folds - 1)])
    predicted = [[Fraction(0)] * len(table.y) for _ in folds]
    history = [Centre([], predicted[0])]
    errors = [squared_error(table, predicted[0])]
    for done in range(max_rounds):
        if done % 10 == 0 and done >= patience and min(errors) >= Fraction(999, 1000) * min(errors[:-patience]):
            break
        terms = list(history[-1].terms)
        for k, fold in enumerate(folds):
            stream, kept = rng.word(rng.word(seed, k), done), [row for row in rows if row not in fold]
            counts = rng.draw_rows(rng.word(stream, 0), len(kept), min(size, len(kept)))
            drawn, rest = (
                [row for row, count in zip(kept, counts, strict=True) if count],
                residuals(table, predicted[k]),
            )
            tree = FilledTree(grow(rest, drawn, rotation[done % len(rotation)], rng.word(stream, 1)), rest, drawn)
            predicted[k] = [predicted[k][row] + rate * tree.forecast(table.X[row]).mean() for row in everyone]
            terms.append((rate / n_folds, tree))
        unseen = [
            [own[row] for own, fold in zip(predicted, folds, strict=True) if row in fold or row not in rows]
            for row in everyone
        ]
        history.append(Centre(terms, [add(values) / len(values) for values in unseen]))
        errors.append(squared_error(table, history[-1].held_out))
    return history[errors.index(min(errors))]


def forest_around(
    table: Table, held_out: Sequence[Fraction], options: Options, n_trees: int, size: int, seed: int
) -> Forest:
    """A forest of the residuals, with the centre as a last feature, since spread often grows with level."""
    wider = [[*row, centre] for row, centre in zip(table.X, held_out, strict=True)]
    return grow_forest(replace(residuals(table, held_out), X=wider), options, n_trees, size, seed)


def shifted(forecast: Distribution, centre: Number, low: Number, high: Number) -> Distribution:
    """The residuals' forecast moved back by the centre, and clipped."""
    return pointwise([forecast], lambda values: Fraction(max(low, min(values[0] + Fraction(centre), high))))


def keeping_zero(forecast: Distribution, guide: Distribution) -> Distribution:
    """Shifting and averaging smear a mass at zero. So at each level, take the sign from a plain forest."""

    def held(values: list[Fraction]) -> Fraction:
        return values[0] if values[0] * values[1] > 0 else Fraction(0)

    return pointwise([forecast, guide], held)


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
