"""The guarantees for units, for CV+ and under drift, exactly; and for each, a wrong procedure that fails it."""

from fractions import Fraction
from math import inf

from hypothesis import given
from hypothesis import strategies as st

from pyref import Distribution
from pyref.calibration import cross
from pyref.conformal import Method, conformal_quantile, masses_by_unit, weighted_threshold
from pyref.ranks import add, weighted
from pyref.table import Table
from pyref.tracking import ETA, Tracker
from support import strategies as s

confidence = st.sampled_from([Fraction(1, 2), Fraction(7, 10), Fraction(4, 5)])


def coverage_of_a_new_unit(units, threshold):
    """Each unit is equally likely to be the new one, and each of its rows to be the one asked about."""
    shares = []
    for new, own in enumerate(units):
        rows = [(score, unit) for unit, scores in enumerate(units) for score in scores if unit != new]
        limit = threshold(*map(list, zip(*rows, strict=True)))
        shares.append(Fraction(sum(score <= limit for score in own), len(own)))
    return add(shares) / len(shares)


@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=6), min_size=2, max_size=8), confidence)
def test_a_new_unit_is_covered(units, level):
    def threshold(scores, labels):
        return weighted_threshold(scores, masses_by_unit(labels), level)

    assert coverage_of_a_new_unit(units, threshold) >= level


def test_pooling_the_rows_of_units_covers_too_seldom():
    units, level = [[0] * 40, [5], [6], [7], [8]], Fraction(7, 10)
    assert coverage_of_a_new_unit(units, lambda scores, _: conformal_quantile(scores, level)) == Fraction(1, 5)
    assert weighted_threshold([0] * 40 + [5, 6, 7], masses_by_unit([0] * 40 + [1, 2, 3]), level) == 7


def nearest_neighbour(table):
    """It has no error on its own rows, and changes as they do: the hardest case."""

    def forecast(row):
        return Distribution(weighted([min((abs(x - row[0]), y) for (x,), y in zip(table.X, table.y, strict=True))[1]]))

    return forecast


def coverage(points, interval):
    hits = 0
    for new, (x, y) in enumerate(points):
        others = points[:new] + points[new + 1 :]
        low, high = interval(Table.of([[x] for x, _ in others], [y for _, y in others]), [x])
        hits += low <= y <= high
    return Fraction(hits, len(points))


def jackknife_plus(level):
    return lambda table, row: cross(Method("cqr", level), nearest_neighbour, table, [[k] for k in table.rows()], row)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 50)), min_size=3, max_size=9), confidence)
@s.examples(0.3)
def test_cv_plus_misses_at_most_twice_as_often_as_asked(points, level):
    assert coverage(points, jackknife_plus(level)) >= 1 - 2 * (1 - level)


def test_scoring_the_rows_that_the_model_saw_covers_nothing():
    points, method = [(k, k * k) for k in range(9)], Method("cqr", Fraction(4, 5))

    def in_sample(table, row):
        forecast = nearest_neighbour(table)
        return method.interval(forecast(row), method.thresholds([*map(forecast, table.X)], table.y)[None])

    assert coverage(points, in_sample) == 0
    assert Fraction(3, 5) <= coverage(points, jackknife_plus(method.confidence_level)) < 1


def excess_over_the_bound(outcomes, learns=True):
    """How far the worse end's miss rate is from α/2, less the theorem's bound."""
    tracker, misses, reach = Tracker(Fraction(1, 5), Fraction(20), newest=Fraction(1, 4)), [0, 0], -inf
    for y in outcomes:
        low, high = tracker.adjust(Fraction(-10), Fraction(10))
        misses = [misses[0] + (y < low), misses[1] + (y > high)]
        reach = max(reach, abs(tracker.drift - 10 - y) / 20, abs(y - tracker.drift - 10) / 20)
        if learns:
            tracker.update(Fraction(-10), Fraction(10), Fraction(y))
    gap = max(abs(Fraction(count, len(outcomes)) - tracker.alpha / 2) for count in misses)
    return gap - (reach + ETA) / (ETA * len(outcomes))


@given(st.lists(st.tuples(st.integers(-30, 30), st.integers(1, 90)), min_size=1, max_size=5))
@s.examples(0.3)
def test_updates_keep_each_miss_rate_near_its_aim_on_any_sequence(runs):
    assert excess_over_the_bound([y for y, length in runs for _ in range(length)]) <= 0


def test_an_interval_that_never_moves_breaks_that_bound():
    assert excess_over_the_bound([15] * 100) <= 0 < excess_over_the_bound([15] * 100, learns=False)
