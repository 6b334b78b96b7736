"""C's prefix losses against the specification's, on every path and on both sides of every change of method."""

from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfast
import pyref
from pyref.fast_scans import crps_from_one_end, pinball_by_deletion
from pyref.losses import Loss, crps_loss, node_loss
from pyref.ranks import weighted
from support import strategies as s
from support.twins import close


def on_every_path(y, criterion, **options):
    found = np.array([pyfast.prefix_losses(y, criterion, algorithm=name, **options) for name in s.ALGORITHMS])
    assert found[0].tobytes() == found[1].tobytes(), "vector and portable code must give the same bits"
    return found


def assert_close(found, expected):
    """Relative to the largest loss, which is that of the node unless a row is left out."""
    expected = np.array(expected, float)
    tolerance = 1e-11 * expected[np.isfinite(expected)].max(initial=0)
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), rtol=0, atol=tolerance)


@given(
    s.samples(most=20), s.criteria, st.lists(s.level.filter(lambda q: q > 1e-3), min_size=1, max_size=6), st.booleans()
)
@s.examples(2)
def test_any_sample(sample, criterion, levels, left_out):
    options = {"quantiles": levels, "sample_weight": sample[1], "leave_one_out": left_out}
    assert_close(on_every_path(sample[0], criterion, **options), pyref.prefix_losses(sample[0], criterion, **options))


@pytest.mark.parametrize("left_out", [False, True])
@pytest.mark.parametrize("criterion", s.CRITERIA)
def test_every_short_sequence(criterion, left_out):
    loss = Loss(criterion, (0.25, 2 / 3), left_out)
    definition = cache(lambda values: float(node_loss(weighted(values), loss)))
    for n in range(1, 8):
        sequences = list(product((0, 1, 3), repeat=n))
        found = [
            on_every_path(y, criterion, quantiles=loss.quantiles, leave_one_out=left_out) for y in np.array(sequences)
        ]
        expected = [[definition(tuple(sorted(y[:k]))) for k in range(1, n + 1)] for y in sequences]
        assert_close(np.swapaxes(found, 0, 1), expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "n", "levels"),
    [
        # Vector blocks of 4 to 16 rows; pair sums up to 96; then trees of height 3 and 4.
        *(("crps", n, None) for n in (4, 5, 8, 9, 12, 13, 16, 17, 29, 96, 97, 512, 513)),
        # Levels go in groups of four, cursors cross words of 64 rows, and a tiny level cannot use the list.
        *(("pinball", 24, np.arange(1, count + 1) / (count + 1)) for count in (1, 2, 3, 4, 5, 9)),
        *(("pinball", n, [0.02, 0.6]) for n in (64, 65, 200)),
        ("pinball", 30, [1e-13, 1e-11, 0.5]),
        ("squared_error", 200, None),
    ],
)
def test_each_side_of_each_change_of_method(criterion, n, levels, weighted):
    rng = np.random.default_rng(n)
    y, w = rng.integers(-n, n, n).tolist(), rng.choice([0.25, 1, 3], n).tolist() if weighted else None
    for left_out in (False, True):
        options = {"quantiles": levels, "sample_weight": w, "leave_one_out": left_out}
        assert_close(on_every_path(y, criterion, **options), pyref.prefix_losses(y, criterion, **options))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [4096, 4097, 32768, 32769])
@pytest.mark.parametrize("criterion", ["crps", "pinball"])
def test_tall_trees_equal_the_textbook(criterion, n, weighted):
    """Too long for fractions. The textbook path has no change of method, and stands in for them."""
    rng = np.random.default_rng(n)
    y, w = np.round(rng.standard_t(3, n), 3), rng.choice([0.25, 1, 3], n) if weighted else None
    found = on_every_path(y, criterion, sample_weight=w, leave_one_out=True)
    assert_close(found[:2], found[2])


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_cursor_crosses_long_gaps_between_the_rows_seen(order):
    y = np.column_stack([np.arange(100), 400 - np.arange(100)]).ravel()[order].tolist()
    options = {"quantiles": [0.5], "sample_weight": [1.5, 2.5] * 100, "leave_one_out": True}
    assert_close(on_every_path(y, "pinball", **options), pyref.prefix_losses(y, "pinball", **options))


@pytest.mark.parametrize("left_out", [False, True])
@pytest.mark.parametrize("heavy", [200, 1e7])
def test_weights_that_swing_the_median_across_the_node_at_every_row(heavy, left_out):
    """Such walks exhaust the budget of the list and of the cursors, and the scan ends on a Fenwick tree."""
    middle = np.random.default_rng(0).integers(-40, 40, 90).tolist()
    y, w = [*middle, -50, *[50, -50] * 30, *middle[:9]], [1] * 90 + [heavy] + [2 * heavy] * 60 + [1.5] * 9
    options = {"quantiles": [0.01, 0.5, 0.501], "sample_weight": w, "leave_one_out": left_out}
    assert_close(on_every_path(y, "pinball", **options), pyref.prefix_losses(y, "pinball", **options))


@pytest.mark.parametrize(("shortfall", "has_loss"), [(0.9e-9, True), (1.1e-9, False)])
@pytest.mark.parametrize("criterion", s.CRITERIA)
def test_the_least_weight_that_can_leave_a_unit_out(criterion, shortfall, has_loss):
    options = {"sample_weight": [1, 1 - shortfall], "leave_one_out": True}
    losses = [
        *on_every_path([0, 1], criterion, **options)[:, -1],
        pyref.prefix_losses([0, 1], criterion, **options)[-1],
    ]
    assert {loss < np.inf for loss in losses} == {has_loss}


@pytest.mark.parametrize("criterion", s.CRITERIA)
def test_a_total_weight_that_only_rounding_parts_from_the_least_with_a_loss(criterion):
    """Sums taken in different orders may disagree on whether a row can be left out. Either answer must be sound."""
    rng = np.random.default_rng(0)
    for _ in range(1500):
        n = rng.integers(2, 12)
        y, w = np.arange(n), rng.random(n) + 0.01
        w *= (2 - 1e-9) / w.sum()
        found = on_every_path(y, criterion, sample_weight=w, leave_one_out=True)
        nearby = pyfast.prefix_losses(y, criterion, sample_weight=w * (1 + 1e-12), leave_one_out=True)[-1]
        assert np.isinf(found[:, :-1]).all()
        assert np.isfinite(nearby)
        assert all(loss == np.inf or loss == pytest.approx(nearby) for loss in found[:, -1])


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_level_exactly_one_tolerance_above_a_step_still_belongs_to_it(order):
    y, level = [0, 1, 5, 20][order], (2 + 4e-12) / 3
    assert level * 3 - 1e-12 * 4 == 2
    found = on_every_path(y, "pinball", quantiles=[level], leave_one_out=True)
    assert_close(found[:, -1], pyref.prefix_losses(y, "pinball", quantiles=[level - 1e-15], leave_one_out=True)[-1])


@given(s.samples(), s.level.filter(lambda level: level > 1e-3))
def test_the_fast_scans_are_those_that_are_specified(sample, level):
    y, w = sample[0], [1] * len(sample[0]) if sample[1] is None else sample[1]
    rows, kept = weighted(y, w), np.flatnonzero(w)
    sides, whole = list(crps_from_one_end(rows)), crps_loss(rows)
    prefixes, suffixes = [near for near, _ in sides] + [whole], [far for _, far in sides[::-1]] + [whole]
    deleted = list(pinball_by_deletion(rows, Fraction(level)))[::-1]
    y, w, scale = np.take(y, kept), np.take(w, kept), float(max(prefixes[-1], deleted[-1]))
    assert pyfast.prefix_losses(y, sample_weight=w) == close(prefixes, scale)
    assert pyfast.prefix_losses(y[::-1], sample_weight=w[::-1]) == close(suffixes, scale)
    assert pyfast.prefix_losses(y, "pinball", quantiles=[level], sample_weight=w) == close(deleted, scale)
