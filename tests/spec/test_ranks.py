from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyref
from pyref import ranks, rng


def test_a_level_that_floats_overstate_keeps_its_rank():
    assert ranks.rank(0.07, 100) == 7
    assert ranks.quantile(ranks.weighted(range(1, 101)), 0.07) == 7


def test_levels_zero_and_one_are_the_ends_however_light():
    sample = ranks.weighted([1, 2, 3], [1e-20, 1, 1e-20])
    assert [ranks.quantile(sample, level) for level in (0, 0.5, 1)] == [1, 2, 3]


@given(st.lists(st.integers(-5, 5), min_size=1), st.fractions(0, 1, max_denominator=50))
def test_the_quantile_is_the_first_value_that_reaches_its_level(values, level):
    found = ranks.quantile(ranks.weighted(values), level)
    assert found == min(y for y in values if Fraction(sum(z <= y for z in values), len(values)) >= level)
    assert found == sorted(values)[ranks.rank(level, len(values)) - 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ranks.weighted([1], [-1]), "negative"),
        (lambda: ranks.quantile(ranks.weighted([1]), 2), "level"),
        (lambda: ranks.value_at(ranks.weighted([1]), Fraction(2)), "exceeds"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_the_generator_is_splitmix64():
    assert [rng.word(0, index) for index in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize("replace", [False, True])
def test_every_row_is_drawn_equally_often(replace):
    draws = [rng.draw_rows(seed, 5, 2, replace) for seed in range(2000)]
    assert {sum(counts) for counts in draws} == {2}
    assert [sum(row) / 2000 for row in zip(*draws, strict=True)] == pytest.approx([0.4] * 5, abs=0.04)


def test_arrays_count_as_sequences_and_their_integers_do_not_overflow():
    big, pair = np.array([0, 2**62]), np.array([1, 3], np.float32)
    assert pyref.prefix_losses(big, "squared_error", sample_weight=pair) == [0, 3 * 2**122]
    assert pyref.metrics.mean_width(np.array([[0, 4], [0, 8]]), sample_weight=pair) == 7
    assert pyref.allocation.approximation_bound(pair / 4, pair, np.array([1, 40]), np.array([1, 4])) == Fraction(
        1, 4
    ) + Fraction(9, 4**41)
