"""Durations: the life table, Cox's formulas, the curves, their scores, and the whole fit."""

from dataclasses import replace
from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pyfast import DistributionForestRegressor, Forecast, SurvivalForestRegressor, metrics
from pyfast._auto.learners import basis
from pyfast._auto.survival import cox, effects, fit, on_grid
from pyfast._auto.survival.share import _holding
from pyfast._data.life_table import LifeTable, with_full_risk_sets
from pyfast._forecasts.curves import Baseline, Curves, LogResiduals
from pyref import life_table as ref
from pyref import metrics as ref_metrics
from pyref.auto.learners import additive as ref_additive
from pyref.auto.learners import poisson as ref_centres
from pyref.auto.problem.chooser import Chooser
from pyref.auto.survival import aft as ref_aft
from pyref.auto.survival import cox as ref_cox
from pyref.auto.survival import effects as ref_effects
from pyref.auto.survival import fit as ref_fit
from pyref.table import Table
from support import strategies as s
from support.cases import as_columns, case
from support.twins import close, distributions_of
from support.whole_fit import SMALL, choices_of, losses_of, with_effort

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("quick_algebra")]
GRID = np.arange(-1, 42) / 2


@st.composite
def subjects(draw, most=16, may_enter=True):
    """With tied times, times of zero, weights of zero and perhaps late entries. Some with a weight has ended."""
    n = draw(st.integers(1, most))
    times = draw(s.exactly(n, st.integers(0, draw(st.sampled_from([3, 20])))))
    events = draw(s.exactly(n, st.booleans()))
    w = draw(s.weights(n, exact=True)) or [1] * n
    entries = draw(s.exactly(n, st.integers(0, 9))) if may_enter and draw(st.booleans()) else [0] * n
    entries = [entry if 0 < entry < time else -inf for entry, time in zip(entries, times, strict=True)]
    made = [*map(ref.Subject, times, events, map(Fraction, w), entries)]
    assume(ref.event_times(made))
    return made


def columns(made):
    times, events, w, entries = zip(*made, strict=True)
    return np.array(times, float), np.array(events), np.array(w, float), np.array(entries, float)


def as_y(made):
    times, events, _, entries = columns(made)
    return {"time": times, "event": events, "entry": np.maximum(entries, 0)}


def event_codes(made):
    times = ref.event_times(made)
    return [ref.event_code(subject, times) for subject in made if subject.weight]


def some_forecast(made, seed):
    """Of each life, on the same few times."""
    X = np.random.default_rng(seed).random((len(made), 1))
    forest = DistributionForestRegressor(3, min_samples_leaf=2, random_state=0)
    return forest.fit(X, columns(made)[0]).predict_distribution(X)


@given(subjects())
def test_the_curve_and_the_log_rank_scores(made):
    table = LifeTable.of(*columns(made))
    curve = ref.kaplan_meier(made)
    assert table.times.tolist() == ref.event_times(made)
    assert table.kaplan_meier() == close([1, *(curve.sf(time) for time in table.times)])
    assert table.w * table.log_rank_scores() == close(table.w * np.array(ref.log_rank_scores(made), float))


@given(subjects(), st.integers(1, 5))
def test_fewer_times(made, most):
    coarse, _ = LifeTable.of(*columns(made)).coarser(most)
    expected = ref.coarsened(made, most)
    assert coarse.times.tolist() == ref.event_times(expected)
    assert len(coarse.times) <= most
    assert coarse.event_codes[coarse.w > 0].tolist() == event_codes(expected)
    assert coarse.at_risk == close([ref.ending(expected, time) / ref.hazard(expected, time) for time in coarse.times])


@given(subjects(30))
def test_the_entries_that_are_made_earlier(made):
    times, _, w, entries = columns(made)
    expected = ref.with_full_risk_sets(made)
    assert with_full_risk_sets(entries, times, w).tolist() == [own.entry for own in expected]


@pytest.mark.parametrize("seed", range(3))
def test_fewer_times_leave_the_curve_where_it_was_even_at_a_great_tie(seed):
    random = np.random.default_rng(seed)
    times = random.exponential(500, 5000)
    times[(times > 365) & (random.random(5000) < 0.5)] = 365
    table = LifeTable.of(times, random.random(5000) < 0.8, None)
    coarse, _ = table.coarser(200)
    found = coarse.kaplan_meier()[coarse.times.searchsorted(table.times, "right")]
    assert found == pytest.approx(table.kaplan_meier()[1:], abs=3 / 200)


@given(subjects(), st.integers(0, 60))
def test_where_watching_stops(made, n_lost):
    made = [*made, *[ref.Subject(2, False)] * n_lost]
    thin = LifeTable.of(*columns(made)).first_thin_time()
    unseen = set(ref.event_times(made)) - set(ref.event_times(ref.until_thin(made)))
    assert thin == min(unseen, default=inf)


@pytest.mark.parametrize("step", [1, 7, 86_400, 0.3])
def test_the_grid_of_event_times_keeps_their_common_step(step):
    random = np.random.default_rng(0)
    times, has_ended = step * np.ceil(random.exponential(90, 80)), random.random(80) < 0.7
    found = on_grid.GriddedTimes.of(times, has_ended, np.ones(80), inf, False)
    expected = ref_fit.times_on_grid([*map(ref.Subject, times.tolist(), has_ended.tolist())], inf)
    assert found.times == close(np.unique([at for row in np.flatnonzero(has_ended) for at in expected[row]]))
    assert step < 1 or not (found.times % step).any()


@given(subjects(24), st.data())
def test_the_formulas_of_cox(made, data):
    made = ref.with_full_risk_sets([subject for subject in made if subject.weight])
    extremes = [1e-7, 4000] if max(own.entry for own in made) < 0 else []  # a difference of sums loses digits
    hazard_ratios = data.draw(s.exactly(len(made), st.sampled_from([0.1, 1, 1, 2.5, *extremes])))
    table, array = LifeTable.of(*columns(made)), np.array(hazard_ratios, float)
    steps = ref_cox.baseline(made, hazard_ratios)
    assert cox.baseline_steps(table, array[:, None], np.zeros(len(steps), int)) == close([*steps.values()])
    each = [ref_cox.exposures(*own, steps) for own in zip(made, hazard_ratios, strict=True)]
    expected = np.array([[own.get(time, 0) for time in steps] for own in each], float)
    assert cox.exposures(table, array, np.arange(len(steps)) + 1) == pytest.approx(expected, rel=1e-4, abs=1e-8)
    assert cox.log_loss(table, array) == close(ref_cox.log_loss(made, hazard_ratios))


@given(subjects(), st.sampled_from([0.2, 1, 7]))
def test_with_equal_ratios_cox_is_kaplan_and_meier(made, hazard_ratio):
    steps = ref_cox.baseline(made, [hazard_ratio] * len(made))
    curve = ref_fit.blended([], {time: hazard_ratio * step for time, step in steps.items()}, 1)
    assert [curve.sf(t) for t in GRID] == close([ref.kaplan_meier(made).sf(t) for t in GRID])


@given(s.seeds, st.sampled_from(effects.STEPS.tolist()))
def test_the_smoothed_path_is_the_posterior_of_a_random_walk(seed, step):
    random = np.random.default_rng(seed)
    information = random.exponential(9, 6) * (random.random(6) < 0.7)
    scores = random.normal(size=6) * information
    prior = 1 + step**2 * np.minimum.outer(np.arange(1, 7), np.arange(1, 7))
    widened = np.eye(6) + prior * information
    covariance = np.linalg.solve(widened, prior)
    evidence = (scores @ covariance @ scores - np.linalg.slogdet(widened)[1]) / 2
    for found in effects.filtered(scores, information, step), ref_effects.filtered(scores, information, step):
        assert [found.evidence, found.freedom] == pytest.approx([evidence, information @ covariance.diagonal()])
        assert found.means == pytest.approx(covariance @ scores)


def curves_of(made, share=0.0, leaf=2, aft_share=0.0):
    """A forest's curves at its own rows, with the weights that it gives them, and the two models' parts."""
    table = LifeTable.of(*columns(made))
    X = np.arange(len(made))[:, None] * 7 % 5
    forest = DistributionForestRegressor(4, min_samples_leaf=leaf, random_state=0)
    mixture = forest.fit(X, table.event_codes, table.w).predict_distribution(X)
    near = mixture._distributions
    missed = table.n_missed[near.ensemble.targets.rows[: len(near.ensemble.targets.y)]]
    entries = replace(near, ensemble=_holding(near.ensemble, missed)) if missed.any() else None
    hazard_ratios, periods = (1.0 + X) ** [1.5, 0.25], (table.times > 2).astype(np.uint32)
    steps = cox.baseline_steps(table, hazard_ratios, periods)
    residuals = LogResiduals(np.array([-1.0, 1]), np.array([-2.0, 1]), 0.5, 0.5) if aft_share else None
    baseline = Baseline(table.times, steps, periods, share, columns(made)[0].max(), False, residuals, aft_share)
    curves = replace(Curves.of(baseline, near, hazard_ratios, entries), centres=X[:, 0] / 2)
    return Forecast(curves), mixture, forest.predict_weights(X).toarray()


@given(subjects(30), *map(st.sampled_from, [[0.01, 0.5, 1], [-1, 1, 2.5, 30], [1, 15], [0, 0.3, 1]]))
def test_blended_curves(made, share, above, leaf, aft_share):
    forecast, _, weights = curves_of(made, share, leaf, aft_share)
    curves = forecast._distributions
    baseline = curves.baseline
    aft = baseline.aft_steps(curves.centres, curves.stretches)
    found = forecast.given_above(above).curves(GRID)
    for row in range(min(len(made), 5)):
        near = [subject._replace(weight=Fraction(own)) for subject, own in zip(made, weights[row], strict=True)]
        steps = dict(zip(baseline.times, baseline.steps * curves.hazard_ratios[row, baseline.periods], strict=True))
        distribution = ref_fit.blended(near, steps, share, aft[row].tolist() if aft_share else [], aft_share, above)
        assert found[row] == close([distribution.sf(t) for t in GRID])


@given(subjects(30, may_enter=False))
def test_with_no_censoring_the_curve_is_the_forests_ordinary_forecast(made):
    made = [subject._replace(has_ended=True) for subject in made]
    forecast, of_places, _ = curves_of(made)
    times = np.array(ref.event_times(made), float)
    ordinary = of_places.transform(lambda event_code: times[event_code.astype(int) // 2])
    assert forecast.curves(GRID) == close(ordinary.curves(GRID))
    assert forecast.mean() == close(ordinary.mean())


@given(subjects(), s.seeds, st.sampled_from([-1, 0, 1, 2.5, 20]))
def test_any_forecast_given_that_it_is_above(made, seed, t):
    forecast = some_forecast(made, seed)
    expected = [distribution.given_above(t) for distribution in distributions_of(forecast._distributions)]
    assert forecast.given_above(t).curves(GRID) == close(
        [[distribution.sf(at) for at in GRID] for distribution in expected]
    )


@given(subjects(), st.sampled_from([1, -2]))
def test_summaries_and_scores_of_what_outlasts_the_data(made, factor):
    forecast = curves_of([*made, ref.Subject(25, False)], share=0.5)[0]
    times = np.arange(len(forecast))
    distributions = [
        distribution.transform(lambda time: factor * time) for distribution in distributions_of(forecast._distributions)
    ]
    forecast = forecast * factor
    assert forecast.mean() == close([distribution.mean() for distribution in distributions])
    assert forecast.var() == close([distribution.var() for distribution in distributions])
    assert metrics.crps(times, forecast) == ref_metrics.crps(times.tolist(), distributions)
    for levels in [0, 0.3], [0.99, 1]:
        ends = forecast.ppf(levels)
        assert metrics.mean_width(ends) == close(ref_metrics.mean_width(ends.tolist()))
        for asked in levels, [0, 0], [1, 1]:
            expected = ref_metrics.pinball_loss(times.tolist(), ends.tolist(), asked)
            assert metrics.pinball_loss(times, ends, asked) == close(expected)


@given(subjects(), s.seeds, st.lists(st.sampled_from([0, 1, 1.5, 2, 7, 25]), min_size=1, max_size=3))
def test_the_brier_score(made, seed, times):
    forecast = some_forecast(made, seed)
    try:
        expected = ref_metrics.brier_score(made, distributions_of(forecast._distributions), times)
    except ZeroDivisionError:  # no row can be scored
        with pytest.raises(ValueError, match="times must be"):
            metrics.brier_score(as_y(made), forecast, times, sample_weight=columns(made)[2])
        return
    found = metrics.brier_score(as_y(made), forecast, times, sample_weight=columns(made)[2])
    assert found == close(expected)


@given(subjects(), st.data())
def test_the_concordance(made, data):
    made = [*made, ref.Subject(20, False)]
    predicted = data.draw(s.exactly(len(made), s.small | st.just(inf)))
    found = metrics.concordance(as_y(made), predicted, sample_weight=columns(made)[2])
    assert found == close(ref_metrics.concordance(made, predicted))


# ---- The whole fit ----

DURATIONS = {
    "proportional": lambda a, draws: draws / np.exp(3 * a),
    "stepped": lambda a, draws: np.where(abs(a - 0.5) < 0.2, 0.1, 1) + draws / 20,
    "nearly fixed": lambda a, draws: np.exp(2 * a - 2 + draws / 50),
    "tied": lambda a, draws: np.floor(9 * draws / np.exp(2 * a)) / 9,
}
FEATURES = ["weights", "units", "labels", "rare labels", "gaps", "dates", "late entry"]


def case_of_durations(kind, features, seed, n=36):
    made = case("linear", set(features) - {"late entry"}, seed, n)
    random = np.random.default_rng(seed)
    durations = DURATIONS[kind](np.array([row[0] for row in made.X]), random.exponential(size=n))
    watched = np.append(inf, random.uniform(0, 2, n - 1))
    times = np.minimum(durations, watched)
    entries = times * random.choice([0, 0.3, 0.8] if "late entry" in features else [0], n)
    return replace(made, y=times.tolist()), (durations <= watched).tolist(), entries.tolist()


@pytest.fixture(autouse=True, scope="module")
def with_little_filling():
    with pytest.MonkeyPatch.context() as patch:
        for module in on_grid, ref_fit:
            patch.setattr(module, "N_FILLING", 12)
        yield


def assert_same_fit(made, has_ended, entries=None, follows_ties=True):
    model = SurvivalForestRegressor(random_state=made.seed, unit_column=None if made.units is None else "unit")
    with with_effort(SMALL):
        y = {"time": made.y, "event": has_ended} | ({"entry": entries} if entries else {})
        model.fit(as_columns(made.X, made.units, None), y, made.w)
    constant = [] if made.units is None else [0]
    table = Table.of([[*row, *constant] for row in made.X], made.y, made.w, made.categorical)
    chooser = Chooser(choices_of(model._fitted) if follows_ties else None)
    expected = ref_fit.SurvivalForest(table, has_ended, made.seed, made.units, SMALL, chooser, entries)

    assert losses_of(model._fitted) == pytest.approx(expected.cox.losses, rel=1e-4)
    assert model._fitted.choices.blend_loss == pytest.approx(expected.loss, rel=1e-4)
    assert not chooser.problems, "\n".join(chooser.problems)
    assert choices_of(model._fitted).items() <= chooser.made.items()

    new, rows = as_columns(made.new, made.units, None), [[*row, *constant] for row in made.new]
    times = np.unique(made.y)
    curves = [[distribution.sf(t) for t in times] for distribution in map(expected.forecast, rows)]
    assert model.predict_distribution(new).curves(times) == pytest.approx(np.array(curves, float), abs=1e-4)
    assert model.predict(new) == pytest.approx([float(expected.predict(row)) for row in rows], abs=1e-4)
    assert model.feature_importances_ == pytest.approx(expected.importances, abs=1e-4)
    return model


def test_a_fit_of_proportional_hazards():
    assert_same_fit(*case_of_durations("proportional", ["weights"], 0, n=24), follows_ties=False)


@pytest.mark.slow
@given(s.whole_fits(DURATIONS, FEATURES))
@s.examples(0.06)
def test_the_whole_fit(drawn):
    assert_same_fit(*case_of_durations(*drawn, n=24))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "feature"), s.pairs(DURATIONS, FEATURES, one_in=3))
def test_each_kind_of_duration_with_each_kind_of_table(kind, feature):
    # At its usual seed, one case has two categories of equal means, which rounding puts in either order.
    seed = 0 if (kind, feature) == ("tied", "dates") else len(kind + feature)
    assert_same_fit(*case_of_durations(kind, [feature], seed))


@pytest.mark.slow
def test_a_duration_that_is_nearly_fixed_with_late_entry():
    assert assert_same_fit(*case_of_durations("nearly fixed", ["late entry"], 0, n=30)).weights_["AFT"] > 0.5


@pytest.mark.slow
def test_an_effect_that_turns_round():
    made, *_ = case_of_durations("proportional", [], 0, n=50)
    a, draws = np.array([row[0] for row in made.X]), np.random.default_rng(7).random(50)
    made.y[:] = np.where(a > 0.5, 1 + draws, np.where(draws < 0.5, draws, 2 + draws)).tolist()
    assert np.ptp(assert_same_fit(made, [True] * 50)._fitted.effects.slopes, axis=1).max() > 1


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_tiny_table(n):
    assert_same_fit(*case_of_durations("proportional", [], 0, n))


@pytest.mark.slow
def test_a_table_with_too_many_numbers(monkeypatch):
    for module in basis, ref_additive, ref_centres, ref_cox, ref_aft:
        monkeypatch.setattr(module, "MOST_RAMPED", 1)
    assert_same_fit(*case_of_durations("proportional", [], 1, n=24))


@pytest.mark.slow
def test_a_lone_late_event():
    made, *_ = case_of_durations("proportional", [], 2, n=24)
    made.y[:3] = 1e-3, 2e-3, 99
    assert_same_fit(made, [k < 3 for k in range(24)])


@pytest.mark.slow
def test_more_times_than_are_kept(monkeypatch):
    for module in fit, ref_fit:
        monkeypatch.setattr(module, "MOST_TIMES", 12)
    assert_same_fit(*case_of_durations("proportional", [], 1))
