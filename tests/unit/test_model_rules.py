"""The rules of the automatic models that only large, lopsided or odd tables meet."""

from dataclasses import replace
from math import inf, nan
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

import pyfast
from pyfast._auto import choose
from pyfast._auto.adjust import support, tails
from pyfast._auto.adjust.support import confining
from pyfast._auto.events import diagnostics, frequency_severity, sample
from pyfast._auto.events.counts import Counts
from pyfast._auto.learners import additive, basis, boosting, driver, given
from pyfast._auto.learners.centre import Candidate, Learner
from pyfast._auto.learners.kernel_model import Inputs
from pyfast._auto.learners.tree_sum import TreeSum
from pyfast._auto.model import Record
from pyfast._auto.problem import problem as problems
from pyfast._auto.tabular import centred
from pyfast._auto.tabular.model import comparable_rows
from pyfast._auto.totals import outcomes
from pyfast._encoding.schema import Encoded
from pyfast._forecasts.mixture import OutOfBag
from support import saved_models
from support.data import forest, numbers
from support.outcomes import notes, refusal
from support.twins import every_row, problem_of, records_of

X, y = numbers(60)
PROBLEM = problem_of(X, y)[0]


@pytest.mark.parametrize(("many_rows", "is_large"), [(61, False), (60, True)])
def test_a_large_table_takes_fewer_and_larger_trees(many_rows, is_large, monkeypatch):
    for module in problems, boosting:
        monkeypatch.setattr(module, "MANY_ROWS", many_rows)
    schedule = boosting.Schedule.of(PROBLEM).for_means(PROBLEM)
    found = PROBLEM.n_trees(50), schedule.max_rounds, schedule.options_after(70)[-1].max_leaf_nodes
    assert found == ((25, 100, 255) if is_large else (50, 200, 32))
    assert [len(PROBLEM.some_rows("any", most)) for most in (59, 60)] == [59, 60]


def test_a_boosted_tree_draws_no_more_rows_than_any_other(monkeypatch):
    def first_errors(share):
        schedule = replace(boosting.Schedule.of(PROBLEM), share=share)
        sample = boosting.Sample.of(np.arange(60), PROBLEM.target.y, None)
        return boosting.Booster(PROBLEM, sample, sample, schedule, 0).advance(PROBLEM.workers.cancel).tolist()

    expected = first_errors(0.5)
    monkeypatch.setattr(boosting, "TREE_ROWS", 30)
    assert first_errors(0.9) == expected


def test_the_additive_centre_predicts_alike_in_blocks(monkeypatch):
    centre = additive.additive(PROBLEM, every_row(PROBLEM), None).centre
    expected = centre.predict(Encoded(X))
    for cells in 1, 7 * len(centre.slopes):
        monkeypatch.setattr(additive, "_BLOCK_CELLS", cells)
        assert centre.predict(Encoded(X)).tolist() == expected.tolist()


def test_a_column_gets_an_indicator_if_it_has_both_a_value_and_a_missing_one():
    x = np.array([[1, nan, 1], [nan, nan, 2]])
    assert basis.learn_basis(x, np.arange(2.0), np.zeros(3, int)).indicator_features.tolist() == [0]
    assert [basis.depends_on_targets(np.zeros(count)) for count in (100, 101)] == [False, True]


def test_a_kernels_input_that_is_nearly_constant_is_measured_by_its_range():
    x = np.array([1, 2, *[3] * 56, 5, 10.0])[:, None]
    assert Inputs.learn(x, np.array([0]), np.array([], int)).sizes.tolist() == [3]


def test_a_centre_with_one_infinite_prediction_is_dropped():
    held_out = np.append(np.zeros(59), inf)
    assert driver.cross_fit(Learner("any", lambda *_: Candidate(None, held_out, np.zeros(3)), ""), PROBLEM) is None


def test_a_users_centre_must_predict_one_finite_number_for_each_row():
    def refused(predicted):
        return refusal(given._predictions, "own", SimpleNamespace(predict=lambda _: predicted), None, 2)

    assert refused([[1], [1e100]]) == ""
    assert "got shape (2, 2)" in refused(np.ones((2, 2)))
    assert "predicted nan for 1 of 2" in refused([1, nan])
    frozen = FrozenEstimator(DummyRegressor().fit(X, y))
    wrapped = pyfast.ConformalRegressor(frozen)
    assert [bool(notes(given._note_if_flattered, "own", wrapped, error, 1.0)) for error in (0.89, 0.9)] == [True, False]


def test_a_sum_of_trees_refuses_other_columns():
    assert "do not match" in refusal(TreeSum.of(0.0, [], X.shape[1] + 1).predict, Encoded(X[:2]))


def test_a_support_has_a_limit_only_at_an_end_that_is_an_atom():
    def limits(ascending):
        found = support.Support.of(np.array(ascending, float), (-inf, inf))
        return found.low, found.high

    inner = [*np.linspace(2, 3, 30)]
    assert [limits([1] * 9 + inner), limits(inner + [4] * 9)] == [(1, inf), (-inf, 4)]
    assert limits([0.5, *[1] * 9, *inner, *[4] * 9, 5]) == (-inf, inf)
    assert support.find_lattice(np.append(np.arange(12.0), 1e13)) is None
    assert [frequency_severity.lattice_of(np.array([1, top], float)) is None for top in (2**40 - 1, 2**40)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("shape", "n_rows", "is_in_doubt"), [(0.5, 1, False), (0.6, 16, True), (0.6, 17, False), (0.91, 9999, True)]
)
def test_a_tails_mean_is_in_doubt_within_a_standard_error_of_one(shape, n_rows, is_in_doubt):
    assert ("may not exist" in tails.tail_in_words("upper", 0.05, shape, n_rows)) == is_in_doubt


def may_be_events(targets):
    return choose.may_be_events(SimpleNamespace(y=np.array(targets, float), w=np.ones(len(targets))))


def test_what_may_be_events():
    amounts = [0.5, 1.7, 2.9]
    assert [may_be_events(own) for own in ([0, 1], [0, 0], [0] * 3 + amounts, [0] * 2 + amounts)] == [
        True,
        False,
        True,
        False,
    ]
    assert [may_be_events([0] * n_zeros + [1] * n) for n_zeros, n in ((9, 2000), (9, 2001), (6004, 2001))] == [
        True,
        False,
        True,
    ]


def test_units_with_no_event_are_down_sampled_whole_and_keep_their_total_weight(monkeypatch):
    monkeypatch.setattr(sample, "LEAST_NON_EVENTS", 1)
    monkeypatch.setattr(sample, "NON_EVENTS_PER_EVENT", 5)
    units = np.arange(102) // 2
    found = sample.down_sampled(np.arange(102) == 0, units, 0)
    assert found[::2].tolist() == found[1::2].tolist()
    assert (found[0], sorted(found[2::2])) == (1, [0] * 45 + [10] * 5)
    assert sorted(sample.down_sampled(np.arange(41) == 0, (np.arange(41) + 19) // 20, 0)) == [0] * 20 + [1] + [2] * 20


def test_one_event_rules_the_total_only_among_many():
    def noted(n_events, largest):
        y = np.append(largest, np.ones(n_events - 1))
        sample = SimpleNamespace(y=y, w=np.ones(n_events))
        return notes(diagnostics.note_what_the_total_rests_on, sample, np.ones(n_events), np.arange(n_events))

    assert [
        "nothing explains" in noted(count, 1e6) for count in (diagnostics._MANY_EVENTS - 1, diagnostics._MANY_EVENTS)
    ] == [
        False,
        True,
    ]


def test_the_dispersion_of_counts():
    assert Counts(nb1=2.0, nb2=0.5).dispersion(4) == 5


def test_a_far_exposure_and_a_floor_above_zero():
    [floor] = confining(None, 0.5, inf)
    assert floor.confine(np.zeros(1)).tolist() == [0.5]
    model = pyfast.load(saved_models.FOLDER / "v3" / "auto-events.scorewood")
    row = saved_models.table(model)[0][1:2]
    assert ["untested" in notes(model.predict, row.assign(years=own)) for own in (20, 50)] == [False, True]


def test_the_draws_of_a_total_have_limits():
    least, most = outcomes._DRAWS
    assert [outcomes.draws_for(*sizes) for sizes in ((0, 0), (10**9, 1), (1, 10**9))] == [
        most,
        least,
        outcomes._LEAST_FOR_MANY,
    ]
    assert outcomes.draws_for(outcomes._ROW_DRAWS // (2 * least), 1) == pytest.approx(2 * least, rel=0.01)


def test_comparable_rows_are_those_of_a_blends_plain_members():
    trees = [OutOfBag.on_grid(forest(random_state=seed).fit(X, y)._fitted.ensemble) for seed in (0, 1)]
    first, second = (forest(random_state=seed).fit(X, y).predict_weights(X).toarray() for seed in (0, 1))
    for shares, expected in ([0.1, 0.3, 0.6], first / 4 + 3 * second / 4), ([0, 0, 1], second):
        comparable = comparable_rows([*trees, "centred"], shares, trees[1])
        record = Record(records_of(np.zeros((60, 1)), y)[0], 60, *comparable, np.arange(60))
        assert record.row_weights(Encoded(X)).toarray() == pytest.approx(expected)


def test_the_range_of_durations_runs_from_the_first_event_to_the_last_time_seen():
    fit = pyfast.load(saved_models.FOLDER / "v3" / "survival.scorewood")._fitted
    assert fit.target_range.tolist() == [0, saved_models.table()[1].max()]
    fading = replace(fit, effects=replace(fit.effects, slopes=np.array([[1.5, 0.5]]), knees=np.zeros((2, 2))))
    assert "fades from the power 1.50 to 0.50" in " ".join(" ".join(fading.paragraphs()).split())


def test_an_outlying_residual_is_measured_in_the_greatest_scale():
    residuals = np.append(np.linspace(-1, 1, 99), 1e9)
    scales = np.append(np.tile([1.0, 4.0], 50)[1:], 1)
    assert centred.scaled_residuals(residuals, scales)[-1] == pytest.approx(1e9 / 4, rel=1e-4)
