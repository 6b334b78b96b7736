"""The fast path's scans equal the definitions, and its bound is a theorem. All in exact arithmetic."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from pyref.fast_scans import crps_in_one_pass, pinball_by_deletion
from pyref.losses import Loss, crps_loss, node_loss
from pyref.projection import projected_gain, remainder_bound
from pyref.ranks import weighted
from support import strategies as s

samples = s.samples().map(lambda pair: weighted(*pair))


@given(samples)
def test_one_pass_gives_every_prefix_and_suffix(sample):
    sizes = range(1, len(sample) + 1)
    assert crps_in_one_pass(sample) == ([crps_loss(sample[:k]) for k in sizes], [crps_loss(sample[-k:]) for k in sizes])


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
        assert lower <= gain(left, right) <= lower + remainder_bound(sample, knots)
        assert projected_gain(left, right, values) == gain(left, right)


def test_without_its_remainder_the_bound_would_skip_a_change_of_spread():
    left, right, knots = weighted([0, 4]), weighted([2, 2]), [Fraction(0), Fraction(4)]
    assert projected_gain(left, right, knots) == 0 < gain(left, right) <= remainder_bound(left + right, knots)
