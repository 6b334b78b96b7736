"""The specification's rules, exactly on their limits, and with one bad value among good ones."""

from datetime import datetime
from fractions import Fraction
from math import inf, log

import pytest

from pyref import allocation, conformal, holdout, joint, metrics, ranks, regional, selection, split
from pyref.auto import choose
from pyref.auto.adjust import support, tails
from pyref.auto.events import distributions
from pyref.auto.learners import additive, kernel, poisson
from pyref.auto.problem import features
from pyref.auto.series import cleaning, cycles, keys, panel, smoothers, update
from pyref.fenwick import FenwickTree
from pyref.forecast import Distribution
from pyref.life_table import Subject
from pyref.losses import Loss
from pyref.pareto import Pareto
from pyref.table import Table
from pyref.tracking import Tracker
from support.outcomes import refusal
from support.twins import ref_problem_of

HALVES = [Fraction(1, 2)] * 2

REFUSED = [
    lambda: allocation.allocate_budget(HALVES, [1, inf], 1, 4),
    lambda: allocation.allocate_budget(HALVES, 1, 1, 4, integer=False, max_leaves=[9, 0]),
    lambda: allocation.allocate_budget(HALVES, 1, 1, 0, integer=False),
    lambda: allocation.allocate_budget(HALVES, 1, 1, inf, integer=False),
    lambda: allocation.allocate_penalized(HALVES, 1, 1, inf),
    lambda: allocation.approximation_bound(HALVES, 1, 1, [1, 0]),
    lambda: conformal.conformal_quantile([1], 0),
    lambda: FenwickTree(-1),
    lambda: Loss("pinball", (0.5, 0)),
    lambda: ranks.weighted([1, 2], [1, -1]),
    lambda: selection.validation_deviation(1, 1, 1, 0),
    lambda: selection.validation_deviation(inf, 1, 1, 0.1),
    lambda: selection.expected_fit_risk(0, HALVES, [1, 1], [2, 0.5]),
    lambda: Table.of([[0], [0]], [1, 2], [2, -1]),
    lambda: Table.of([[0], [0]], [1, 2], [0, 0]),
]


@pytest.mark.parametrize("call", REFUSED)
def test_what_is_just_outside_its_range_is_refused(call):
    assert any(word in refusal(call) for word in ("must", "need", "no positive"))


def test_what_is_just_inside_is_taken():
    assert allocation.approximation_exponent(1, 1) == 2
    assert FenwickTree(0).cells == []
    assert metrics.pinball_loss([1], [[-inf, inf]], [0, 1]) == 0
    assert holdout.unit_count(3, 4, 1) == 0
    assert split.midpoint(1.0, 1 + 2.0**-52) == 1
    assert joint.JointDistribution([(1, 2)], [Fraction(1)]).probability((1, 2), (1, 2)) == 1


def test_a_life_censored_at_the_time_asked_weighs_on_those_that_go_on():
    lives = [Subject(1, False, 1), Subject(2, True, 1)]
    forecast = [Distribution(ranks.weighted([0]))] * 2
    assert metrics.brier_score(lives, forecast, [1]) == 1


@pytest.mark.parametrize("side", [-1, 1])
def test_a_tracker_covers_an_outcome_on_an_end_and_jumps_only_beyond_its_reach(side):
    def after(outcome):
        tracker = Tracker(Fraction(1, 5), Fraction(2))
        tracker.update(Fraction(-1), Fraction(1), Fraction(outcome))
        return tracker

    assert after(side).lower == after(side).upper < 0
    assert (after(6 * side).side, after(7 * side).side) == (0, side)


@pytest.mark.parametrize(
    ("value", "count", "n", "is_atom"),
    [
        *((-1, 5, 500, True), (-1, 5, 501, False), (0, 2, 200, True), (0, 2, 201, False)),
        *((0.01, 6, 200, True), (0.01, 6, 201, False), (1, 5, 200, False)),
    ],
)
def test_an_atom_needs_a_hundredth_at_an_end_or_zero_and_three_elsewhere(value, count, n, is_atom):
    others = [Fraction(2 * k - 1, 4) for k in range(n - count)]
    assert support.atoms(others + [Fraction(value)] * count) == [Fraction(value)] * is_atom


def test_a_column_with_one_value_or_nearly_one():
    assert [len(additive.number_columns(0, cells, True)) for cells in ([None, None], [1, None])] == [0, 1]
    assert kernel.number_input([1, 2, *[3] * 56, 5, 10])(6) == pytest.approx(kernel.soft_clip(1))
    problem = ref_problem_of([[0, 0], [0, 1]], [0, 1])
    assert [column.feature for column in kernel.learn_inputs(problem, [0, 1])] == [1]


def test_a_date_column_with_a_gap_has_a_calendar_whose_labels_follow_the_table():
    days = [[0.0, datetime(2020, 1 + k % 12, 1 + k % 28)] for k in range(99)]
    found = features.Features(Table.of([*days, [0.0, None]], range(100)), ())
    assert [found.added[place - 2][1] for place in found.categorical] == ["weekday", "month"]


def test_a_tail_moves_by_whole_steps_of_a_lattice():
    tail = tails.Tail(0.05, 0.05, None, offset=1, excesses=[0.1, 1.1])
    assert tail.values(tails.Marks(7, {0.05: 7}, 7), 0.5, inf) == [7.5, 8.5]
    assert distributions.rounded(Distribution(ranks.weighted([7])), Fraction(5)).atoms == [
        (5, Fraction(3, 5)),
        (10, Fraction(2, 5)),
    ]


def test_a_pareto_law_of_shape_zero_is_exponential():
    assert (Pareto(2, 0).passed_with(0.5), Pareto(2, 0).log_loss(3)) == pytest.approx((2 * log(2), log(2) + 1.5))


def test_what_may_be_events():
    def may_be(y):
        return choose.may_be_events(Table.of([[0]] * len(y), y))

    amounts = [0.5, 1.7, 2.9]
    assert [may_be(y) for y in ([0, 1], [0, 0], [0] * 3 + amounts, [0] * 2 + amounts)] == [True, False, True, False]
    assert [may_be([0] * 9 + [1] * count) for count in (2000, 2001)] == [True, False]


def test_a_rate_has_only_the_constant_where_nothing_can_be_judged():
    one_unit, flat = ref_problem_of([[0], [1]], [1, 2], units=[0, 0]), ref_problem_of([[0], [1]], [1e6, 1e6 + 1e-9])
    assert [*poisson.poisson_candidates(one_unit)] == [*poisson.poisson_candidates(flat)] == ["constant"]
    assert len(poisson.poisson_candidates(ref_problem_of([[0], [1]], [1, 2]))) > 1
    assert poisson.clipped_logarithm(ref_problem_of([[0]], [1]), 99) == 30


def test_a_region_needs_two_leaves_for_each_fold():
    table = Table.of([[k] for k in range(6)], [0, 0, 0, 9, 9, 9])
    options = split.Options(Loss("squared_error"), max_leaf_nodes=4)
    assert [regional.learn_rate(table, range(n), options, 0) == regional.Rate() for n in (5, 6)] == [True, False]


def test_a_move_is_no_jump_if_a_neighbouring_cycle_comes_within_half_of_it():
    def jumps(other):
        return cleaning.jumps({0: 0, 1: other, 3: 0, 4: 10}, [3], far=9)

    assert [3 in jumps(other) for other in (-10, 5, 5.5)] == [True, True, False]
    assert [cleaning.recurs({0: 0, 3: 2}, 3, [3], within) for within in (2, 2.5)] == [False, True]
    assert cleaning.jumps({0: 0, 1: 10, 2: 0, 3: 10}, [2], far=9) == [1]


def test_an_excursion_ends_within_half_a_jump_of_its_start():
    def kept(last):
        return [*cleaning.without_excursions({0: 0, 1: 0, 2: 0, 3: 0, 4: 11, 5: last, 6: 0}, [], far=10)]

    assert (kept(5), kept(6)) == ([0, 1, 2, 3, 5, 6], [0, 1, 2, 3, 6])
    assert cleaning.without_jumps({0: 9, 1: 11, 2: 0, 3: 0}, [], far=5) == {0: -1, 1: 1, 2: 0, 3: 0}


def test_smoothers_of_an_empty_window_and_of_one_that_ends_early():
    assert (smoothers.smooth({}, 4, drift=2)[0], smoothers.fit_line({}, 4)) == (8, (0, 0, 0))
    assert smoothers.run({0: 1}, 3, 0.5, drift=2) == (5, [])


def test_cycles_are_looked_for_in_the_latest_values_of_a_series_that_is_long_enough():
    least = 2 * cycles.LEAST_CYCLES
    assert [len(cycles.scores_of({k: k % 2 for k in range(n)})) for n in (least - 1, least)] == [0, least]
    window = 2 * cycles.LONGEST_SEASON
    assert [*cycles.scores_of({0: 5, **{1 + k: k % 2 for k in range(least)}, window: 0})][:1] == [1]
    assert cycles.correlations([{0: 1, 4: 1}])[1] == 0


def test_strays_are_a_hundredth_of_the_rows():
    assert [panel.without_strays([*range(300 - count), *[999] * count])[1] for count in (3, 4)] == [296, inf]
    assert sorted([[None], [5]], key=lambda row: keys.key_of(row, [0])) == [[5], [None]]


def test_only_a_broken_limit_or_lattice_is_dropped():
    def after(*y):
        own = support.Support([Fraction(value) for value in [0, 5] * 6], (-inf, inf))
        update.loosen(own, y, (-9, 9))
        return own.low, own.high, own.step

    assert [after(0, 5), after(-5, 5), after(0, 6)] == [(0, 5, 5), (-9, 5, 5), (0, 9, 0)]
