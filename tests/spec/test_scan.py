"""The scans equal the formulas, and the formulas equal what they are meant to measure. All exactly."""

from fractions import Fraction
from itertools import pairwise, product
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyref import Distribution, prefix_losses
from pyref.losses import Loss, node_loss, pinball_at
from pyref.ranks import weighted
from pyref.scan import HeapChain, PairSums
from pyref.validated import row_loss
from support import strategies as s

counted = st.lists(st.tuples(s.small, st.integers(1, 3)), min_size=1, max_size=7)
round_levels = st.lists(st.fractions(Fraction(1, 10), Fraction(9, 10), max_denominator=10), min_size=1, max_size=3)


@given(s.samples(), s.criteria, s.levels, st.booleans())
@s.examples(2)
def test_each_prefix_has_the_loss_of_its_definition(sample, criterion, levels, left_out):
    (y, w), loss = sample, Loss(criterion, levels, left_out)
    expected = [node_loss(weighted(y[:k], w and w[:k]), loss) for k in range(1, len(y) + 1)]
    assert prefix_losses(y, criterion, quantiles=levels, sample_weight=w, leave_one_out=left_out) == expected


@pytest.mark.parametrize("left_out", [False, True])
@pytest.mark.parametrize("criterion", s.CRITERIA)
def test_every_short_sequence(criterion, left_out):
    """Sequences of seven hold every shorter one as a prefix."""
    loss, known = Loss(criterion, (Fraction(1, 4), Fraction(2, 3)), left_out), {}
    for y in product((0, 1, 3), repeat=7):
        for k, found in enumerate(prefix_losses(y, criterion, quantiles=loss.quantiles, leave_one_out=left_out), 1):
            if (values := tuple(sorted(y[:k]))) not in known:
                known[values] = node_loss(weighted(values), loss)
            assert found == known[values]


@given(counted, s.criteria, round_levels)
def test_a_node_loss_is_its_own_forecast_scored_on_its_rows(pairs, criterion, levels):
    sample, loss = weighted(*zip(*pairs, strict=True)), Loss(criterion, levels)
    assert node_loss(sample, loss) == sum(w * row_loss(Distribution(sample), y, loss) for y, w in sample)


@given(counted, s.criteria, round_levels)
def test_leave_one_out_scores_each_unit_by_the_forecast_without_it(pairs, criterion, levels):
    units, loss = [y for y, count in pairs for _ in range(count)], Loss(criterion, levels, True)
    rests = [(y, units[:i] + units[i + 1 :]) for i, y in enumerate(units)]
    expected = sum(row_loss(Distribution(weighted(rest)), y, loss) if rest else inf for y, rest in rests)
    assert node_loss(weighted(*zip(*pairs, strict=True)), loss) == expected


@given(counted, round_levels)
def test_no_forecast_has_a_lower_pinball_loss_than_the_quantile(pairs, levels):
    sample = weighted(*zip(*pairs, strict=True))
    least = sum(min(pinball_at(sample, level, Fraction(z, 2)) for z in range(-9, 10)) for level in levels)
    assert node_loss(sample, Loss("pinball", levels)) == least


@given(counted, s.small)
def test_the_crps_is_the_integral_of_the_squared_gap_between_the_cdfs(pairs, y):
    forecast = Distribution(weighted(*zip(*pairs, strict=True)))
    assert forecast.crps(y) == sum((forecast.cdf(a) - (y <= a)) ** 2 * (b - a) for a, b in pairwise(range(-5, 6)))


def test_the_worked_crps_example():
    sample = weighted([2, 1, 3, -1, -3, -2])
    sums = PairSums(sample)
    assert [sums.add(*row) or sums.pairs for row in sample] == [0, 1, 4, 13, 30, 44]
    assert Distribution(weighted([0, 1, 2, 3])).crps(1) == Fraction(3, 8)


def test_the_worked_pinball_example():
    y, levels, chain = [0, 1, 2, 3, -1, -2, -3], [Fraction(3, 10), Fraction(7, 10)], HeapChain(2)
    for n, row in enumerate(weighted(y), 1):
        chain.add(row, [level * n for level in levels])
    assert [sorted(value for value, _ in heap.items) for heap in chain.heaps] == [[-3, -2, -1], [0, 1], [2, 3]]
    plain, left_out = (prefix_losses(y, "pinball", quantiles=levels, leave_one_out=flag) for flag in (False, True))
    assert [10 * loss for loss in plain] == [0, 6, 18, 32, 50, 74, 102]
    assert [10 * loss for loss in left_out] == [inf, 20, 32, 50, 78, 102, 132]


@pytest.mark.parametrize(("criterion", "levels", "cause"), [("mae", None, "criterion"), ("pinball", [1], "quantiles")])
def test_bad_input(criterion, levels, cause):
    with pytest.raises(ValueError, match=cause):
        prefix_losses([1], criterion, quantiles=levels)
