"""The rules of the automatic forest that depend on a size or a count, on both sides of each limit. A whole fit in pyref
is too slow to meet many of them."""

import datetime
from fractions import Fraction
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtri

from pyfast._auto.adjust import tails
from pyfast._auto.adjust.probe import Probe
from pyfast._auto.adjust.support import Support, find_atoms, find_lattice
from pyfast._auto.adjust.unfamiliar import Unfamiliar
from pyfast._auto.learners import additive, basis, boosting, ridge, scale, stack
from pyfast._auto.problem import forests
from pyfast._auto.problem.features import Features
from pyfast._auto.scoring.held_out import FAR_CHANCES, blend_weights
from pyfast._auto.tabular import centred, isotonic
from pyfast._encoding.schema import Encoded
from pyfast._forecasts.batches import grid_levels
from pyfast._forecasts.coverage import Coverage, upper_confidence_bound
from pyfast._trees import outliers
from pyref import forest as ref_forest
from pyref.auto.adjust import recalibration as ref_recalibration
from pyref.auto.adjust import support as ref_support
from pyref.auto.adjust import tails as ref_tails
from pyref.auto.adjust import unfamiliar as ref_unfamiliar
from pyref.auto.learners import additive as ref_additive
from pyref.auto.learners import boosting as ref_boosting
from pyref.auto.learners import scale as ref_scale
from pyref.auto.learners import stack as ref_stack
from pyref.auto.learners.centre import Candidate
from pyref.auto.problem import features as ref_features
from pyref.auto.problem import forests as ref_forests
from pyref.auto.problem import units as ref_units
from pyref.auto.scoring import weights as ref_weights
from pyref.auto.scoring.held_out import loss_of_blend
from pyref.auto.tabular import isotonic as ref_isotonic
from pyref.auto.tabular import members as ref_members
from pyref.ranks import exact, weighted
from support.twins import close, every_row, problem_of, records_of, ref_problem_of


def described(options, d):
    sizes = min(options.max_features, d), options.min_samples_leaf, options.max_leaf_nodes
    return options.loss.criterion, options.loss.leave_one_out, options.splitter, *sizes


@pytest.mark.parametrize("per_unit", [1, 2, 7])
def test_the_settings_of_forests_and_of_boosting(per_unit):
    for n, d in [(1, 1), (19, 3), (39, 9), (40, 13), (60, 17), (105, 25), (199, 2), (210, 1), (420, 1)]:
        units = np.arange(n) // per_unit
        for y in units + np.arange(n) % 2.0, np.zeros(n):
            fast = problem_of(np.zeros((n, d)), y, units=units)[0]
            slow = ref_problem_of(np.zeros((n, d)), y, units=units)
            assert fast.rows_worth(10) == slow.rows_worth(10)
        for name in "fine", "sharp", "smooth":
            found, expected = getattr(forests, name)(fast), getattr(ref_forests, name)(slow)
            assert (described(found.options, d), *found[1:]) == (described(expected.options, d), *expected[1:])
        found, expected = boosting.Schedule.of(fast).rotation, ref_boosting.rotation(slow)
        assert [described(each, d) for each in found] == [described(each, d) for each in expected]


def test_atoms_and_lattices_at_their_limits():
    bodies = [np.arange(1, 1 + n) for n in (1, 6, 7, 9, 10, 95, 161, 162, 198, 199, 495, 496)]
    bodies += [np.arange(1, 6).repeat(count) for count in (1, 2, 3)]
    for body, value, count in product(bodies, [-1, 0, 2.5], [1, 2, 4, 5, 6, 10, 11]):
        if len(body) > 100 and count not in (2, 5):
            continue
        y = np.sort(np.append(body - 2 * (value == 0 and count < 5) - 0.5 * (value == 0), [value] * count))
        assert find_atoms(y).tolist() == ref_support.atoms(y.tolist())
    denominators = [1, 10, 100, 1000, 16, 12, 60, 7, 11, 13, 17, 61, 101, 1001]
    for denominator, n_values, n in product(denominators, [1, 2, 3, 4], [11, 12, 15, 16]):
        steps = np.sort(1 + np.arange(n) % n_values)
        lattice = find_lattice(steps / denominator)
        expected = ref_support.lattice_step([value / denominator for value in exact(steps.tolist())])
        assert (lattice and lattice.spacing) == (expected and float(expected))


@pytest.mark.parametrize("n_kept", [8, 9, 10])
def test_an_atom_gets_a_point_mass_if_a_tenth_of_its_mass_is_lost(n_kept):
    y = np.array([0] * 10 + [k + 0.123 for k in range(10)])
    quantiles = np.array([-1] * n_kept + [2] * (20 - n_kept), float)[:, None]
    fast, slow = records_of(quantiles, y)
    found, expected = Support.of(y, (-5, 50)).learn(fast), ref_support.Support(exact(y.tolist()), (-5, 50)).learn(slow)
    assert (found.low, found.high, found.point_masses.tolist()) == (expected.low, expected.high, expected.point_masses)
    assert len(found.point_masses) == (n_kept < 9)


def test_runs_sizes_and_knots():
    for n in [*range(1, 60), 200, 333, 1000, 2500]:
        assert [*scale.run_ends(n).tolist(), n] == np.cumsum(ref_scale.run_lengths(n)).tolist()
    for n in 11, 12, 13:
        residuals = np.append(np.arange(n - 1) - 4.0, 900)
        assert scale.mean_size(residuals, None) == close(ref_scale.mean_size(weighted(residuals.tolist())))
    for n, size in [(59, 1), (119, 1), (120, 1), (120, 120), (120, 119), (121, 0.25), (245, 140), (2460, 1)]:
        centres = np.arange(n) / (1 if size >= 1 else 256)
        y = centres + size * (-1) ** np.arange(n) / np.where((n == 245) & (centres > 70), 9, 1)
        expected = ref_isotonic.place_knots(exact(centres.tolist()), exact(y.tolist()))
        assert isotonic.place_knots(centres, y).tolist() == expected


def test_when_coverage_is_short():
    for n, n_missed in [*product([50], range(4, 10)), *product([1000], [119, 121, 125])]:
        y = np.append(np.full(n_missed, 2.0), np.arange(n - n_missed) % 2)
        found = Coverage.of(np.tile([0.0, 1], (n, 1)), y, np.ones(n), np.arange(n))
        assert found.share == close(1 - n_missed / n)
        assert found.is_short == ref_recalibration.is_short(found.share, n)
    values, w, units = np.sin(np.arange(9.0)), 1.0 + np.arange(9) % 2, np.arange(9) // 2
    assert upper_confidence_bound(values, w, units, 2) == close(ref_units.upper_confidence_bound(values, w, units, 2))


def test_the_parts_of_a_calendar():
    start = datetime.datetime(2023, 1, 30)
    steps = [1 / 48, 0.5, 1, 3, 26, 27, 45]
    for step, span, is_later in product(steps, [0, 0.9, 1, 6, 7, 89, 90, 364, 365, 400], [False, True]):
        offsets = {span, *(step * k for k in range(5) if step * k <= span - step)}
        dates = [start + datetime.timedelta(offset) for offset in offsets]
        x = np.array([[ref_features.as_number(date)] for date in dates] + [[np.nan]])
        found = Features.learn(SimpleNamespace(dates=[0], zones=[None]), x, (), is_later)
        assert list(dict(found.calendars).get(0, ())) == ref_features.useful_parts([*dates, None], is_later)


@pytest.mark.parametrize("error", [0, 0.5])
def test_what_a_new_missing_value_leaves_unknown(error):
    X = np.ones((30, 3))
    X[:9, 0] = X[:10, 1] = np.nan
    y, influence = np.arange(30.0), np.array([1.0, 2, 3])
    stacked = SimpleNamespace(influence=influence, held_out=y + error)
    found = Unfamiliar.learn(Probe(problem_of(X, y)[0], stacked, {}), {})
    slow = ref_problem_of(X, y)
    variances = ref_unfamiliar.variances_of(slow, Candidate(None, (y + error).tolist(), influence.tolist()))
    expected = ref_unfamiliar.Unfamiliar(slow, variances, {})
    assert found.variances == close(expected.variances)
    rows = np.where(np.eye(3), np.nan, 1)
    fallback_weights = [expected.fallback_weight([None if np.isnan(cell) else cell for cell in row]) for row in rows]
    assert found.fallback_weights(Encoded(rows)) == close(fallback_weights)


@pytest.mark.parametrize("time", [None, 0])
def test_the_columns_of_the_additive_centre(time):
    for seed, n in enumerate([3, 8, 9, 10, 17, 18, 30, 30]):
        random = np.random.default_rng(seed)
        labels = [random.integers(0, count, n) for count in (1, 3, n, 2 * n)]
        X = np.column_stack([random.random(n) ** 9, np.arange(n) % 2, np.arange(n) % 3, np.ones(n), *labels])
        X[:, 1:][random.random((n, 7)) < 0.1 * (seed % 2)] = np.nan
        y = np.arange(float(n))
        found = basis.learn_basis(X, y, np.array([0] * 4 + [2 * n] * 4), time)
        problem = ref_problem_of(X, y, categorical=range(4, 8))
        columns = ref_additive.learn_basis(problem, problem.rows, time)
        rows = np.vstack([X, np.full(8, -9), np.full(8, 1.1), np.full(8, 9), np.full(8, np.nan)])
        expected = [[own(None if np.isnan(row[k]) else row[k]) for row in rows] for k, _, own in columns]
        in_order = partial(sorted, key=lambda column: np.round(column, 6).tolist())
        assert np.array(in_order(found.design(rows).T.tolist())) == close(in_order(expected))


def test_the_order_of_relevance():
    random = np.random.default_rng(0)
    X = random.integers(0, 5, (20, 40)).astype(float)
    X[X == 4] = np.nan
    y = np.sort(random.integers(0, 9, 20)).astype(float)
    problem = ref_problem_of(X, y)
    assert basis.by_relevance(X, y, np.arange(40)).tolist() == ref_additive.by_relevance(problem, problem.rows)


def test_what_saves_too_little_is_let_go():
    n_kept = set()
    for seed, apart in product(range(4), [0.003, 0.03, 0.3]):
        random = np.random.default_rng(seed)
        y, w = random.standard_normal(8), random.uniform(1, 2, 8)
        errors = y[:, None] + apart * random.standard_normal((8, 3))
        pairs = [records_of((y - own)[:, None] * 3 + ndtri(grid_levels(21)), y, w) for own in errors.T]
        fast, slow = zip(*pairs, strict=True)
        expected = ref_weights.pruned_selection(3, loss_of_blend(slow, w.tolist()))
        assert blend_weights(fast) == close(expected)
        n_kept.add(np.count_nonzero(expected))
    assert len(n_kept) > 1


OUTCOMES = {
    "normal": lambda random, size: size * random.standard_normal(len(size)),
    "heavy": lambda random, size: size * random.standard_t(1, len(size)),
    "one scale": lambda random, size: 2 * random.standard_t(3, len(size)),
    "too wide": lambda random, size: size * random.standard_normal(len(size)) / 1.5,
    "too narrow": lambda random, size: size * random.standard_normal(len(size)) * 2,
    "none passes": lambda random, size: -size,
}


@pytest.mark.parametrize("kind", ["plain", "whole", "capped", "constrained"])
@pytest.mark.parametrize("name", OUTCOMES)
def test_the_far_tail(name, kind):
    random = np.random.default_rng(len(name + kind))
    n = 80
    sizes, medians, w = random.choice([1.0, 4], n), 100 + random.integers(0, 3, n), random.uniform(1, 2, n)
    y = medians + OUTCOMES[name](random, sizes)
    quantiles = medians[:, None] + sizes[:, None] * ndtri(1 - FAR_CHANCES)
    step = 1.0 * (kind == "whole")
    limit = 111.0 if kind == "capped" else np.inf
    y, quantiles = (np.minimum(own.round() if step else own, limit) for own in (y, quantiles))
    point_masses = np.array([104.0] if step else [])
    units, quartiles = np.arange(n) // 2, medians + sizes * random.uniform(0.4, 0.8, n)
    fast = tails._Side(y, w, units, quantiles, quartiles, medians, limit, point_masses, step, kind == "constrained")
    passed = (dict(zip(ref_tails.JUDGED, row, strict=True)) for row in quantiles.tolist())
    marks = [*map(ref_tails.Marks, medians.tolist(), passed, quartiles.tolist())]
    slow = ref_tails.Side(
        y.tolist(), w.tolist(), units.tolist(), marks, step, limit, point_masses, kind == "constrained"
    )
    found, expected = fast.best_tail(), slow.best
    assert found.n_rows == (expected.n_rows if expected else 0)
    assert fast.losses(found) == pytest.approx(np.array(slow.losses(expected)), rel=1e-3, abs=1e-6)
    if expected:
        assert (found.scale_chance, found.middle, found.offset) == (
            expected.scale_chance,
            expected.middle,
            close(expected.offset),
        )
        assert found.chances == close(expected.chances[:-1])
        assert found.excesses == pytest.approx(expected.excesses, rel=1e-2)


@pytest.mark.usefixtures("quick_algebra")
@pytest.mark.parametrize("per_unit", [1, 3])
def test_a_ridges_errors_without_each_row_or_each_fold_of_units(per_unit):
    random = np.random.default_rng(0)
    X, w, units = random.random((21, 2)), random.uniform(1, 2, 21), np.arange(21) // per_unit
    y = np.sort(random.random(21))
    fast = problem_of(X, y, w / w.mean(), units=units)[0]
    slow = ref_problem_of(X, y, w / w.mean(), units=units)
    regression = ridge._Regression(fast, every_row(fast), X.__getitem__)
    spectrum = regression.spectrum(np.ones(2))
    design = ref_additive.Design([ref_additive.Column(k, "line", float) for k in range(2)], 1)
    penalties = spectrum.penalties[[0, 20, 24]]
    unit = np.mean(slow.w)
    expected = [ref_additive.held_out_errors(slow, slow.rows, design)(unit * penalty) for penalty in penalties]
    assert regression.size * regression.held_out_errors(spectrum, penalties).T == close(expected)
    generalised = np.array([design.regression(slow, slow.rows).generalised_error(unit * own) for own in penalties])
    found = spectrum.generalised_errors(21)[[0, 20, 24]]
    assert found / found[0] == close(generalised / generalised[0])


def test_which_targets_get_a_multiplicative_centre(monkeypatch):
    class Tried(Exception):
        pass

    def begin(problem, *_):
        raise Tried

    def is_tried(learn, *given):
        try:
            learn(*given)
        except Tried:
            return True
        return False

    monkeypatch.setattr(ref_additive, "additive", begin)
    monkeypatch.setattr(additive, "basis_of", begin)
    found = set()
    for n, least, high, n_high, n_low in product([39, 40], [0, 1], [10, 10.5], [1, 2, 3], [1, 2, 3]):
        y = [least] + [1] * (n_low - 1) + [5] * (n - n_low - n_high) + [high] * n_high
        fast, slow = problem_of(np.zeros((n, 1)), y)[0], ref_problem_of(np.zeros((n, 1)), y)
        expected = is_tried(ref_additive.multiplicative, slow, None)
        assert is_tried(additive.multiplicative, fast, every_row(fast), None) == expected
        found.add(expected)
    assert found == {False, True}


def test_the_limits_of_a_centre_and_the_targets_that_it_explains():
    true, winsorised, predicted = [2.0, 3, 30, 30, 30], [2.0, 3, 6, 6, 6], [-9.0, 3, 17, 18, 19]
    fast = problem_of(np.zeros((5, 1)), true)[0].target.learned_as(np.array(winsorised))
    slow = ref_problem_of(np.zeros((5, 1)), true).learning(winsorised)
    assert fast.explained_by(np.array(predicted)).y.tolist() == ref_stack.explained(slow, predicted).y
    held = ref_stack.stack_centres(slow, {"any": lambda *_: Candidate(None, predicted, [])}).centre.held_out
    assert fast.limits(stack.OVERRUN) == close([min(held), max(held)])


class Scripted:
    """A booster whose held-out errors are given."""

    def __init__(self, errors, schedule):
        self.errors, self.schedule, self.rounds = errors, schedule, 0

    def first_error(self):
        return self.errors[0]

    def advance(self, *_):
        self.rounds += boosting.ROUNDS_AT_ONCE
        return self.errors[self.rounds - boosting.ROUNDS_AT_ONCE + 1 : self.rounds + 1]


def test_residuals_over_their_scales_with_an_outlier_on_each_side():
    random = np.random.default_rng(0)
    residuals, scales = np.append(random.standard_normal(60), [-1e4, 1e6]), random.uniform(1, 5, 62)
    expected = ref_members.scaled(residuals.tolist(), exact(scales.tolist()))
    assert centred.scaled_residuals(residuals, scales) == close(expected)


def test_when_boosting_stops():
    fast, slow = (twin(np.zeros((4, 1)), np.arange(4.0)) for twin in (problem_of, ref_problem_of))
    rounds = np.arange(boosting.MOST_ROUNDS + 1)
    curves = [1 + 1 / (1 + rounds) ** power for power in (0, 0.1, 1, 3)]
    curves += [1 + abs(rounds - best) / 99 for best in (0, 1, 10, 11, 100)]
    curves += [np.exp(-rounds * gain / boosting.PATIENCE) for gain in (0.00099, 0.00102)]
    stops = set()
    for errors, incumbent_error in product(curves, [np.inf, 0.3, 0.25, 0.1]):
        booster = Scripted(errors, boosting.Schedule.of(fast[0]))
        best = boosting.run_together([booster], fast[0].workers, incumbent_error)
        looks = rounds[:: boosting.ROUNDS_AT_ONCE]
        stop = next(k for k in looks if ref_boosting.should_stop(errors[: k + 1].tolist(), incumbent_error, slow))
        assert (booster.rounds, best) == (stop, errors[: stop + 1].argmin())
        stops.add(stop)
    assert stops >= {boosting.PATIENCE, 2 * boosting.PATIENCE, boosting.MOST_ROUNDS}


def test_the_bulk_of_few_and_of_many_targets():
    for n in 1, 2, 3, 4, 199, 399, 400, 600:
        y = np.arange(n) ** 2.0
        assert outliers.bulk(y) == ref_forest.bulk(exact(y.tolist()))


def test_an_outcome_at_the_end_of_its_interval_is_covered():
    for end in 4, 94:
        fast, slow = records_of([range(100)] * 50, [end] * 50)
        assert fast.coverage(fast.quantiles[:, [0, -1]]).share == slow.coverage(Fraction(1, 20)) == 1
