"""Putting the same problem to both packages, and comparing their answers."""

from dataclasses import replace

import numpy as np
import pytest

from pyfast._auto.problem.folds import CrossValidation
from pyfast._auto.problem.problem import Problem
from pyfast._auto.problem.target import Target
from pyfast._auto.scoring.held_out import HeldOut
from pyfast._base.workers import Workers
from pyfast._data.holdout import RandomRows, WholeUnits
from pyfast._data.table import Table as FastTable
from pyfast._data.table import Targets
from pyfast._encoding.schema import Encoded
from pyfast._forecasts.batches import Gridded
from pyref.audit import read_tree
from pyref.auto.problem import problem as ref_problem
from pyref.auto.scoring import held_out as ref_held_out
from pyref.forecast import Distribution, exact_if_finite
from pyref.losses import Loss
from pyref.ranks import exact, weighted
from pyref.split import Options
from pyref.table import UNSEEN, Table, as_known, category_key, is_missing, kept_categories

LEVELS = [0, 0.07, 0.25, 1 / 3, 0.5, 0.7, 0.9, 1]


def close(expected, scale=1.0):
    """Within rounding of an exact answer, at the scale of the problem."""
    return pytest.approx(np.array(expected, float), rel=1e-9, abs=1e-10 * float(scale), nan_ok=True)


def ref_table(data):
    return Table.of(data.X, data.y, data.w, data.categorical)


def ref_options(growth):
    rest = {name: value for name, value in growth.items() if name not in Loss.__dataclass_fields__}
    return Options(Loss(**{name: growth[name] for name in growth.keys() - rest.keys()}), **rest)


def fitted(estimator, data):
    return estimator.set_params(categorical_features=data.categorical).fit(data.X, data.y, data.w)


def queries(data):
    """A few training rows, with a new category for any that is not kept; then rows that are missing, new, and between
    the training values."""
    d = len(data.X[0])
    kept = kept_categories(ref_table(data))
    known = [[99.0 if cell is UNSEEN else cell for cell in as_known(row, kept)] for row in data.X[:4]]
    return [*known, [np.nan] * d, [99.0] * d, [1.5] * d]


def with_lone(kept, cells):
    """A tree has None for each category that only one row had. The table says which, since they are sorted."""
    if kept is None or None not in kept:
        return kept
    return sorted({cell for cell in cells if not is_missing(cell)}, key=category_key)


def assert_same_tree(estimator, expected, X=()):
    """X names the categories that the estimator did not keep."""
    described = estimator.to_dict()
    labels = [with_lone(kept, [row[k] for row in X]) for k, kept in enumerate(described["labels"])]
    tree = read_tree(described | {"labels": labels})
    assert [replace(node, gain=0) for node in tree] == [replace(node, gain=0) for node in expected]
    assert [node.gain for node in tree] == close([node.gain for node in expected])


def assert_same_forecasts(forecast, expected, at, scale=10.0):
    """Every summary of a Forecast against pyref's distributions, where None is a row with no forecast."""

    def each(summary, width=()):
        return [np.full(width, np.nan) if one is None else summary(one) for one in expected]

    assert len(forecast) == len(expected)
    assert forecast.ppf(LEVELS) == close(each(lambda one: [one.ppf(q) for q in LEVELS], len(LEVELS)), scale)
    assert forecast.mean() == close(each(lambda one: one.mean()), scale)
    assert forecast.var() == close(each(lambda one: one.var()), scale**2)
    for y in at:
        assert forecast.crps(y) == close(each(lambda one, y=y: one.crps(y)), scale)
        assert forecast.cdf(y) == close(each(lambda one, y=y: one.cdf(y)))
        assert forecast.sf(y) == close(each(lambda one, y=y: one.sf(y)))
        draws = iter(np.random.default_rng(0).random(len(expected)))
        pits = [np.nan if one is None else one.pit(y, u) for one, u in zip(expected, draws, strict=True)]
        assert forecast.pit(y, random_state=0) == close(pits)


def problem_of(X, y, w=None, *, n_categories=None, units=None, signs=None, seed=7):
    """The automatic forest's private form of some data, and its targets. `targets.rows` gives each row's old place."""
    X, targets = np.array(X, float), Targets.of(np.array(y, float), w)
    n_categories = np.array(n_categories or [0] * X.shape[1], np.uint32)
    table = FastTable.of(Encoded(X, not np.isnan(X).any()), n_categories, targets.rows).presorted(Workers())
    n = len(targets.y)
    holdout = RandomRows(n) if units is None else WholeUnits.of(np.array(units)[targets.rows], n)
    signs = np.array(signs or [0] * X.shape[1], np.intc)
    return Problem(table, Target(targets, targets.y), holdout, signs, seed, Workers()), targets


def ref_problem_of(X, y, w=None, *, categorical=(), units=None, signs=None, seed=7, effort=None):
    """The same for pyref, with the rows in the same order."""
    cells = [[None if np.isnan(cell) else cell for cell in row] for row in np.array(X, float).tolist()]
    table = Table.of(cells, list(y), w, categorical)
    rows = table.rows()
    table = table.take(rows)
    unit_of = rows if units is None else [units[row] for row in rows]
    signs = {feature: sign for feature, sign in enumerate(signs or []) if sign}
    return ref_problem.Problem(table, table.y, unit_of, signs, seed, effort or ref_problem.Effort())


def records_of(values, y, w=None, units=None):
    """The same held-out record in both packages. A row of `values` has a forecast's equally likely ones, ascending."""
    values, y = np.array(values, float), np.array(y, float)
    w = np.ones(len(y)) if w is None else w
    units = np.arange(len(y)) if units is None else units
    forecasts = [Distribution(weighted(own)) for own in values.tolist()]
    lists = y.tolist(), y.tolist(), w.tolist(), units.tolist(), [1] * len(y), [None] * len(y)
    return HeldOut(Gridded(values), y, y, w, units, np.arange(len(y))), ref_held_out.HeldOut(forecasts, *lists)


def every_row(problem):
    return CrossValidation.of(problem, np.arange(problem.n))


def distributions_of(distributions):
    """Each row of a batch, as the specification holds it."""
    atoms = distributions.atoms()
    values, masses = (np.split(own, atoms.offsets[1:-1]) for own in (atoms.values, atoms.mass()))
    return [
        Distribution([*zip(map(exact_if_finite, own.tolist()), exact(mass.tolist()), strict=True)])
        for own, mass in zip(values, masses, strict=True)
    ]
