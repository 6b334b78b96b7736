"""Forecasts of events, whose atoms are laid out in rows of one width."""

import numpy as np

from .._auto.events.successes import BetaBinomial
from .._base.native import Floats
from .._forecasts.blends import between
from .._forecasts.events import BEYOND, Family
from .._forecasts.successes import LEAST, MOST_POINTS, SPACING, ends_of
from .pieces import Atoms, Forecast, lines_of, reach_of
from .tensor import Value, first_reaching

_RAISED = 8  # by which Stirling's series is moved to where it has twelve digits
_TINY = np.finfo(float).tiny


def of_atoms(atoms: Atoms) -> Forecast:
    values, cumulative, width = atoms

    def ppf(levels: Floats) -> Value:
        first = values.graph.add("Range", 0, values.shape[0], 1)[:, None] * width
        wanted = np.where(levels < 1, reach_of(levels), 2)
        return values.ravel()[first_reaching(cumulative.ravel(), wanted, first, first + width - 1, width)]

    return Forecast(ppf, lambda: atoms)


def towards(own: Forecast, other: Forecast, shares: Value) -> Forecast:
    """Return the forecasts whose quantiles lie these shares of the way to the other's."""

    def ppf(levels: Floats) -> Value:
        return between(own.ppf(levels), other.ppf(levels), shares)

    if own.atoms is None or other.atoms is None:
        return Forecast(ppf)
    a, b = own.atoms(), other.atoms()
    both: Value = np.hstack([a.cumulative, b.cumulative])
    cumulative, origins = both.sorted(1)
    is_own = origins < a.width
    sides = (a, is_own), (b, ~is_own)
    start, end = (each.values.along_rows(np.minimum(is_in.cumsum(1, True), each.width - 1)) for each, is_in in sides)
    atoms = Atoms(between(start, end, shares), cumulative, a.width + b.width)
    return Forecast(ppf, lambda: atoms)


@lines_of(Family)
def _family(family: Family, means: Value, exposure: Value) -> Atoms:
    graph, own = means.graph, vars(family)["means"]
    within = np.minimum(means, own[-1])
    above = np.maximum(np.searchsorted(own, within), 1)
    (low_mean, high_mean), (low, high), (low_cells, high_cells) = (
        (graph.tensor(table)[above - 1], graph.tensor(table)[above]) for table in (own, family.chances, family.cells)
    )
    share = (within - low_mean) / (high_mean - low_mean)
    chances = low + share * (high - low)
    share = np.minimum(share * high / np.maximum(chances, _TINY), 1)
    growth = np.maximum(means / own[-1], 1) * (chances > 0)
    cells = (low_cells + share[:, None] * (high_cells - low_cells)) * growth[:, None]
    return Atoms(np.hstack([0 * chances[:, None], cells]), 1 - chances[:, None] * BEYOND, len(BEYOND))


def _log_gamma(x: Value) -> Value:
    """Up to a constant."""
    product, z = x, x + _RAISED
    for k in range(1, _RAISED):
        product = product * (x + k)
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * z * z)) / (z * z)) / (z * z)) / z
    return (z - 0.5) * np.log(z) - z + series - np.log(product)


@lines_of(BetaBinomial)
def _beta_binomial(form: BetaBinomial, means: Value, exposure: Value) -> Atoms:
    n = np.ceil(exposure)[:, None]
    p = np.clip(means[:, None] / np.maximum(n, 1), LEAST, 1 - LEAST)
    low, high = ends_of(n, p, form.correlation)
    spans = high - low
    counts = low + np.where(spans < MOST_POINTS, np.minimum(np.arange(MOST_POINTS), spans), np.rint(spans * SPACING))
    a, b = p * (1 / form.correlation - 1), (1 - p) * (1 / form.correlation - 1)
    logarithms: Value = sum(_log_gamma(k + own) - _log_gamma(k + 1) for k, own in ((counts, a), (n - counts, b)))
    widths = np.hstack([counts[:, 1:], high + 1]) - np.hstack([low - 1, counts[:, :-1]])
    mass = widths * np.exp(logarithms - logarithms.max(1)[:, None])
    return Atoms(counts, mass.cumsum(1) / mass.sum(1)[:, None], MOST_POINTS)
