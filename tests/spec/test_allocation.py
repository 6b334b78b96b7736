from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyref import allocation
from support import strategies as s


@st.composite
def regions(draw):
    count = draw(st.integers(1, 4))
    sizes = draw(s.exactly(count, st.integers(1, 9)))
    difficulty, exponent = draw(s.exactly(count, st.integers(1, 200))), draw(s.exactly(count, st.integers(1, 3)))
    return [Fraction(size, sum(sizes)) for size in sizes], difficulty, exponent


@given(regions(), st.integers(0, 7), st.integers(1, 2), st.integers(0, 5))
@s.examples(0.6)
def test_whole_leaves_equal_exhaustive_search(model, spare, low, room):
    count = len(model[0])
    budget = count * low + min(spare, count * room)
    found = allocation.allocate_budget(*model, budget, min_leaves=low, max_leaves=low + room)
    every = (leaves for leaves in product(range(low, low + room + 1), repeat=count) if sum(leaves) == budget)
    assert sum(found.leaves) == budget
    assert found.bound == min(allocation.approximation_bound(*model, leaves) for leaves in every)


@given(regions(), st.integers(4, 10**6))
@s.examples(0.6)
def test_no_next_gain_exceeds_a_last_gain(model, budget):
    found = allocation.allocate_budget(*model, budget)
    last = [
        p * c * ((k - 1) ** -Fraction(a) - k ** -Fraction(a))
        for p, c, a, k in zip(*model, found.leaves, strict=True)
        if k > 1
    ]
    assert sum(found.leaves) == budget
    assert all(max(found.marginal_gains) <= gain for gain in last)
    assert found.bound <= allocation.allocate_proportional(*model, budget).bound


@given(regions(), st.fractions(Fraction(1, 10), 50))
def test_a_leaf_cost_equals_exhaustive_search(model, cost):
    best = [
        min(range(1, 60), key=lambda k, p=p, c=c, a=a: p * c / k**a + cost * k) for p, c, a in zip(*model, strict=True)
    ]
    assert allocation.allocate_penalized(*model, cost).leaves == best
    real = allocation.allocate_penalized(*model, cost, integer=False)
    assert real.marginal_gains == pytest.approx([cost] * len(best))


@given(regions(), st.floats(0.1, 4), st.floats(0.5, 1e6))
@s.examples(0.3)
def test_a_shared_exponent_has_its_closed_form(model, exponent, budget):
    probability, difficulty, _ = model
    found = allocation.allocate_budget(probability, difficulty, exponent, budget, integer=False)
    a = [p * c for p, c in zip(probability, difficulty, strict=True)]
    leaves, bound = allocation.shared_exponent_optimum(a, exponent, budget)
    assert [*found.leaves, found.bound] == pytest.approx([*leaves, bound])


def test_rounding_the_real_optimum_is_not_enough():
    model = [Fraction(1, 5)] * 5, [45, 45, 45, 45, 3920], 1
    assert allocation.allocate_budget(*model, 20, integer=False).leaves == pytest.approx([1.5, 1.5, 1.5, 1.5, 14])
    assert allocation.allocate_budget(*model, 20).leaves[-1] == 13


def test_proportional_counts_round_by_largest_remainder_with_a_leaf_each():
    assert allocation.allocate_proportional([0.46, 0.34, 0.2], 1, 1, 10).leaves == [5, 3, 2]
    assert allocation.allocate_proportional([0.98, 0.01, 0.01], 1, 1, 5).leaves == [3, 1, 1]


def test_a_difficult_region_gets_more_than_its_share():
    model = [Fraction(4, 5), Fraction(1, 5)], [1, 9], 1
    best, even = allocation.allocate_budget(*model, 100), allocation.allocate_proportional(*model, 100)
    assert (best.leaves, best.bound) == ([40, 60], Fraction(1, 20))
    assert (even.leaves, even.bound) == ([80, 20], Fraction(1, 10))


def test_a_smooth_and_a_rough_region_under_a_leaf_cost():
    model, cost = ([Fraction(1, 2)] * 2, [1, 2], [2, 1]), Fraction(1, 64)
    best = allocation.allocate_penalized(*model, cost)
    assert (best.leaves, best.bound, best.objective) == ([4, 8], Fraction(5, 32), Fraction(11, 32))
    assert allocation.allocate_penalized(*model, cost, integer=False).leaves == pytest.approx([4, 8])
    assert allocation.approximation_bound(*model, [6, 6]) + 12 * cost == Fraction(53, 144) > best.objective


def test_a_budget_in_two_dimensions():
    model = [Fraction(9, 10), Fraction(1, 10)], [1, 25], allocation.approximation_exponent(1, 2)
    assert allocation.allocate_budget(*model, 100, integer=False).leaves == pytest.approx([37.5, 62.5])
    whole, even = allocation.allocate_budget(*model, 100), allocation.allocate_proportional(*model, 100)
    assert (whole.leaves, whole.bound) == ([38, 62], pytest.approx(0.06400679))
    assert (even.leaves, even.bound) == ([90, 10], Fraction(13, 50))
