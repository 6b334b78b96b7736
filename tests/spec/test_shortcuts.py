"""The fast path's scans equal the definitions, and its bound is a theorem. All in exact arithmetic."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyref import projection
from pyref.fast_scans import crps_from_one_end, pinball_by_deletion
from pyref.losses import Loss, crps_loss, node_loss
from pyref.projection import grouped_error, projected_gain, squared_norm, squared_remainder_bound, squared_stray
from pyref.ranks import total_weight, weighted
from support import strategies as s

samples = s.samples().map(lambda pair: weighted(*pair))


@given(samples)
def test_a_scan_from_one_end_gives_both_sides_of_every_cut(sample):
    expected = [(crps_loss(sample[:k]), crps_loss(sample[k:])) for k in range(1, len(sample))]
    assert list(crps_from_one_end(sample)) == expected


@given(samples, s.level)
def test_deletion_gives_every_prefix(sample, level):
    expected = [node_loss(sample[:k], Loss("pinball", [level])) for k in range(len(sample), 0, -1)]
    assert list(pinball_by_deletion(sample, Fraction(level))) == expected


def gain(left, right):
    return crps_loss(left + right) - crps_loss(left) - crps_loss(right)


@given(samples, st.data())
def test_the_projection_bounds_the_gain_of_every_cut(sample, data):
    values = sorted({y for y, _ in sample})
    knots = sorted({values[0], values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=3))})
    for cut in range(1, len(sample)):
        left, right = sample[:cut], sample[cut:]
        lower = projected_gain(left, right, knots)
        assert lower <= gain(left, right)
        assert (gain(left, right) - lower) ** 2 <= squared_remainder_bound(sample, knots)
        assert projected_gain(left, right, values) == gain(left, right)


def test_without_its_remainder_the_bound_would_skip_a_change_of_spread():
    left, right, knots = weighted([0, 4]), weighted([2, 2]), [Fraction(0), Fraction(4)]
    assert (
        projected_gain(left, right, knots) == 0 < gain(left, right) ** 2 <= squared_remainder_bound(left + right, knots)
    )


def test_the_remainder_bound_of_one_inner_row():
    assert squared_remainder_bound(weighted([1, 2, 5], [1, 3, 1]), [Fraction(1), Fraction(5)]) == Fraction(9, 4) ** 2


@given(samples)
def test_the_whole_norm_gives_the_gain(sample):
    for cut in range(1, len(sample)):
        left, right = sample[:cut], sample[cut:]
        assert squared_norm(left, sample) * (1 / total_weight(left) + 1 / total_weight(right)) == gain(left, right)


@given(samples, st.data())
def test_a_sum_strays_little_from_the_line_across_a_block(sample, data):
    start = data.draw(st.integers(0, len(sample) - 1))
    block = sample[start:]
    for cut in range(1, len(block)):
        assert squared_norm(block[:cut], block) <= squared_stray(block, sample)


def test_a_block_of_two_runs_strays_as_far_as_is_allowed():
    block = weighted([0, 0, 3, 3])
    assert squared_norm(block[:2], block) == squared_stray(block, block) == 3


@given(st.lists(s.small, min_size=1, max_size=20), st.integers(1, 6))
def test_the_middles_of_groups_move_any_sum_little(values, size):
    values = sorted(map(Fraction, values))
    groups = [values[start : start + size] for start in range(0, len(values), size)]
    moves = sum(abs(value - (group[0] + group[-1]) / 2) for group in groups for value in group)
    assert moves <= grouped_error(values, size)


def test_one_group_with_its_values_at_the_ends_moves_by_the_whole_bound():
    assert grouped_error([Fraction(2), Fraction(2), Fraction(8)], 3) == 3 + 3 + 3


def left_out(left, right):
    return sum(node_loss(side, Loss("crps", leave_one_out=True)) for side in (left, right))


def rows(least):
    return st.lists(st.tuples(s.small.map(Fraction), st.integers(1, 3).map(Fraction)), min_size=least, max_size=6)


@given(rows(2), rows(2))
def test_the_norm_gives_the_leave_one_out_score(left, right):
    assert projection.left_out_score(left, right, squared_norm(left, left + right)) == left_out(left, right)


def least_in_block(before, block, after):
    return min(left_out(before + block[:cut], block[cut:] + after) for cut in range(1, len(block) + 1))


@given(rows(1), rows(1), rows(2), st.data())
def test_no_cut_in_a_block_scores_below_its_floor(before, block, after, data):
    values = sorted({y for y, _ in before + block + after})
    knots = sorted({values[0], values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=3))})
    assert projection.block_floor(before, block, after, knots) <= least_in_block(before, block, after)


@pytest.mark.parametrize(
    ("part", "before", "block", "after"),
    [
        ("squared_stray", [0, 4] * 9, [0] * 5 + [4] * 5, [0, 4] * 9),
        ("squared_remainder_bound", [0, 4] * 4, [2], [2] * 8),
    ],
)
def test_without_either_allowance_the_floor_would_hide_a_cut(part, before, block, after, monkeypatch):
    sides = [weighted(side) for side in (before, block, after)]
    knots = [Fraction(0), Fraction(4)]
    assert projection.block_floor(*sides, knots) <= least_in_block(*sides)
    monkeypatch.setattr(projection, part, lambda *_: Fraction(0))
    assert projection.block_floor(*sides, knots) > least_in_block(*sides)


def test_the_floor_of_one_row_with_every_knot_lacks_only_its_stray(monkeypatch):
    before, block, after = weighted([0, 1, 0]), weighted([1]), weighted([5, 4, 6])
    monkeypatch.setattr(projection, "squared_stray", lambda *_: Fraction(0))
    floor = projection.block_floor(before, block, after, [*map(Fraction, (0, 1, 4, 5, 6))])
    own_share = (projection.inflation(Fraction(4)) - 1) * projection.shares(block, before + block + after)
    assert 0 <= least_in_block(before, block, after) - own_share - floor < 1e-6
