"""The grid that leaves hold: pyfast's equals pyref's, and it keeps what it claims to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast._data.table import Values
from pyfast._trees.grid import Grid, blurred, marginal_of
from pyref import grid as reference
from pyref.ranks import exact

KINDS = {
    "normal": lambda random, n: random.normal(size=n),
    "heavy": lambda random, n: random.pareto(0.8, n),
    "rounded": lambda random, n: random.normal(0, 0.03 * n + 1, n).round(),
    "counts": lambda random, n: random.poisson(random.lognormal(0, 1, n)).astype(float),
    "heaped": lambda random, n: np.where(random.random(n) < 0.95, random.integers(3, 9, n), random.uniform(3, 8, n)),
    "mostly zero": lambda random, n: random.lognormal(3, 1, n) * (random.random(n) < 0.1),
    "two modes": lambda random, n: random.normal(size=n) + 1000 * (random.random(n) < 0.3),
    "peaks": lambda random, n: random.normal(size=n) + np.append(np.zeros(n), [500, 500, 500, 1e6])[-n:],
}
samples = st.tuples(
    st.sampled_from(list(KINDS)), st.sampled_from([1, 2, 3, 7, 12, 40, 150, 900]), st.integers(0, 2**31)
)


def sample(kind, n, seed):
    return KINDS[kind](np.random.default_rng(seed), n)


def points_by_row(grid):
    owners, points = grid.each_point(grid.cell_of)
    return np.split(points, np.flatnonzero(np.diff(owners)) + 1)


WEIGHTS = {
    "none": lambda random, n: np.ones(n),
    "whole": lambda random, n: random.integers(1, 9, n).astype(float),
    "uneven": lambda random, n: random.lognormal(0, 3, n),
}


@given(samples, st.sampled_from(list(WEIGHTS)), st.booleans())
def test_the_points_of_each_row_and_its_turns(drawn, weights, is_looked_up):
    y = sample(*drawn)
    w = WEIGHTS[weights](np.random.default_rng(drawn[2] + 1), len(y))
    grid = Grid.of(y, w, is_looked_up)
    expected = reference.grid(y.tolist(), w.tolist(), is_looked_up)
    for value, points in zip(y, points_by_row(grid), strict=True):
        assert points == pytest.approx(expected[value], rel=1e-9, abs=1e-9)
    for turn in 0, 1, 6, 99:
        taken = [reference.point_in_turn(expected[value], turn) for value in y]
        assert grid.points[grid.places(turn, grid.cell_of)] == pytest.approx(taken, rel=1e-9, abs=1e-9)


def test_a_large_table_has_cells_of_more_than_five_rows():
    y = sample("heavy", 6000, 0)
    grid, expected = Grid.of(y, None), reference.grid(y.tolist(), [1] * len(y))
    assert 200 < len(grid.sizes) < 600
    assert np.concatenate(points_by_row(grid)) == pytest.approx([point for value in y for point in expected[value]])


@given(samples)
def test_weights_become_the_means_of_their_classes(drawn):
    y = sample(*drawn)
    w = np.random.default_rng(drawn[2]).lognormal(0, 2, len(y))
    grid, weights = Grid.of(y, w).by_weight(w)
    found = weights[grid.places(0, grid.cell_of)]
    assert found == pytest.approx([float(weight) for weight in reference.weight_classes(exact(w.tolist()))])
    assert (np.abs(np.log2(found / w)) < 1 / 4).all()


@given(samples)
def test_blurred_order_statistics(drawn):
    y = np.sort(sample(*drawn))
    found = blurred(y, np.arange(len(y)))
    assert found == pytest.approx([reference.blurred(y.tolist(), rank) for rank in range(len(y))], abs=1e-9)
    assert found[0] <= y[0]
    assert found[-1] >= y[-1]


@pytest.mark.parametrize("kind", ["normal", "heavy", "mostly zero", "two modes", "peaks"])
@pytest.mark.parametrize("n", [2, 9, 60, 2000])
def test_no_point_is_the_value_of_one_row(kind, n):
    y = sample(kind, n, n)
    values, counts = np.unique(y, return_counts=True)
    assert not np.isin(values[(counts == 1) & (values != 0)], Grid.of(y, None).points).any()


@pytest.mark.parametrize("n", [5, 12, 60, 2000])
def test_cells_have_five_rows_and_keep_the_mean_and_the_spread(n):
    y = np.sort(sample("normal", n, 1))
    assert np.bincount(Grid.of(y, None).cell_of).min() >= 5
    marginal = marginal_of(Values(y, None))
    mean = np.average(marginal.y, weights=marginal.w)
    assert mean == pytest.approx(y.mean())
    assert 0.995 < np.average((marginal.y - mean) ** 2, weights=marginal.w) / y.var() < 1.26


def test_an_outlier_a_peak_and_a_gap_move_no_other_row():
    y = sample("peaks", 400, 0) + 100 * (np.arange(400) < 200)
    errors = [np.abs(points - value).max() for value, points in zip(y, points_by_row(Grid.of(y, None)), strict=True)]
    assert max(errors[:-1]) < 10  # a cell across a gap would move a row by a fifth of it, or more
    assert 0 < errors[-1] < 0.2 * y[-1]


def test_the_grid_follows_a_change_of_unit():
    y = sample("peaks", 100, 0)
    assert Grid.of(1.8 * y + 32, None).points == pytest.approx(1.8 * Grid.of(y, None).points + 32)


def test_uneven_weights_keep_their_mean_and_a_ruling_row_its_secret():
    y = np.sort(sample("normal", 20, 0))
    w = np.where(np.arange(20) % 5, 1.0, 20.5)
    marginal = marginal_of(Values(y, w))
    assert np.average(marginal.y, weights=marginal.w) == pytest.approx(np.average(y, weights=w))
    ruled = Grid.of(y, np.where(np.arange(20) == 7, 1e25, 1.5))
    assert 1e-6 < abs(points_by_row(ruled)[7].mean() - y[7]) < 0.1


def test_a_table_of_frequencies_stays_exact_but_a_survey_does_not():
    w = np.array([90.0, 40, 9, 12, 30, 7])
    assert Grid.of(np.arange(6.0), w).points.tolist() == [0, 1, 2, 3, 4, 5]
    salaries = np.array([31_870.0, 40_233, 44_019, 52_500, 57_941, 66_380])
    assert not np.isin(salaries, Grid.of(salaries, w).points).any()


@pytest.mark.parametrize("seed", range(5))
def test_the_greatest_value_does_not_follow_from_its_blurred_self_and_the_mean_of_its_cell(seed):
    y = np.sort(np.random.default_rng(seed).lognormal(size=200))
    found = []
    for shift in np.linspace(0, (y[-1] - y[-2]) / 100, 9):  # the five greatest keep their sum
        other = y + np.append(np.zeros(198), [shift, -shift])
        found.append(blurred(other, np.array([199]))[0])
    assert len(np.unique(np.round(found, 9))) <= 2


def test_no_weight_is_that_of_one_row():
    w = np.random.default_rng(0).lognormal(0, 2, 200)
    assert not np.isin(w, Grid.of(np.arange(200.0), w).by_weight(w)[1]).any()


@given(samples, st.integers(1, 9))
def test_the_rows_of_a_unit_that_share_a_value_count_as_one(drawn, copies):
    y = np.append(sample(*drawn), 0.25).repeat(copies)
    units = np.arange(len(y)) // (2 * copies)
    grid = Grid.of(y, None, units=units)
    expected = reference.grid(y.tolist(), [1] * len(y), units=units.tolist())
    assert grid.each_point(grid.cell_of)[1] == pytest.approx([at for value in y for at in expected[value]], abs=1e-9)
