"""Distributions and their maps, on atoms that can be checked by eye."""

from math import inf, nan
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import genpareto
from sklearn.preprocessing import FunctionTransformer, PowerTransformer

from pyfast import Forecast, JointForecast, JointForestRegressor, SurvivalForestRegressor, metrics
from pyfast._forecasts import censored, events, forecast, pareto, wrappers
from pyfast._forecasts.batches import Gridded
from pyfast._forecasts.blends import Average, with_point_masses
from pyfast._forecasts.coverage import Coverage
from pyfast._forecasts.curves import Baseline, Curves
from pyfast._forecasts.distributions import Atoms, row_blocks
from pyfast._forecasts.far_tails import Tail, Tailed
from pyfast._forecasts.maps import Confined, Lattice
from pyfast._forecasts.tails import MovedLevels
from pyfast._input.durations import Durations
from support.outcomes import notes, refusal


def even(*rows):
    """Each row's values are equally likely."""
    return Forecast(Gridded(np.array(rows, float)))


def listed(own):
    return [[part.tolist() for part in own.atoms(row)] for row in range(len(own))]


def test_arithmetic_row_by_row():
    own = even([1, 3], [1, 3], [1, inf])
    assert listed(own * [2, -1, 0]) == [[[2, 6], [0.5, 0.5]], [[-3, -1], [0.5, 0.5]], [[0], [1]]]
    assert listed(-own[:2]) == [[[-3, -1], [0.5, 0.5]]] * 2
    assert (10 - own[:1]).ppf([0, 1]).tolist() == [[7, 9]]
    assert "infinity" in refusal(own.__add__, inf)


def test_rows_that_share_a_value_do_not_share_an_atom():
    assert listed(even([1, 2], [2, 3])) == [[[1, 2], [0.5, 0.5]], [[2, 3], [0.5, 0.5]]]
    merged = even([1, 2], [2, 2], [2, 3])._distributions.atoms().merged()
    assert (merged.offsets.tolist(), merged.values.tolist()) == ([0, 2, 3, 5], [1, 2, 2, 2, 3])


def test_a_forecast_given_that_it_is_above():
    own = even([1, 2, 3, 4], [1, 2, 3, 4], [1, 2, 3, inf])
    assert "1 of 3 forecasts" in notes(own.given_above, [2, 4, 2])
    assert "2 of 3 forecasts" not in notes(own.given_above, [2, 3.5, 3])
    with pytest.warns(UserWarning, match="nothing above"):
        assert listed(own.given_above([2, 4, 2])) == [[[3, 4], [0.5, 0.5]], [[inf], [1]], [[3, inf], [0.5, 0.5]]]


def test_the_arguments_of_a_forecast_at_their_limits():
    own = even([1, 2], [3, 4])
    assert own.cdf([inf, -inf]).tolist() == [1, 0]
    assert (own.tail_mean(1).tolist(), own.tail_mean(0, "lower").tolist()) == ([2, 4], [1, 3])
    assert "level must lie in [0, 1]" in refusal(own.tail_mean, 1.5)
    assert "flat list" in refusal(own.ppf, np.full((2, 1, 1), 0.5))
    for bad in -0.5, 1.5:
        assert "from 0 to 1" in refusal(own.ppf, [[0.5], [bad]])
    assert [len(row) for row in own] == [1, 1]
    assert (own.sample().shape, own[:0].sample().shape) == ((2, 1), (0, 1))
    assert "from 1 to 5,000,000,000" in refusal(own.sample, 0)
    assert "from 1 to 10,000,000,000" in refusal(own[:1].sample, 0)


@pytest.mark.parametrize(("n", "names"), [(6, "0 1 2 3 4 5"), (7, "0 1 2 ... 4 5 6")])
def test_a_printed_forecast_has_three_rows_at_each_end(n, names):
    assert [line.split()[0] for line in repr(even(*[[1]] * n)).splitlines()[2:]] == names.split()


def test_a_step_of_rows_bounds_its_memory():
    def sizes(*shape, **options):
        asked = []
        forecast.in_steps(3, lambda rows: asked.append(rows.stop - rows.start) or 0, *shape, **options)
        return asked

    assert [sizes(2**20), sizes(2**10, work=2**10), sizes(2, work=2**21)] == [[2, 1], [2, 1], [1, 1, 1]]
    assert [*row_blocks(np.array([1, 1, 9, 1]), 4)] == [slice(0, 2), slice(2, 3), slice(3, 4)]
    assert [*row_blocks(np.array([4, 1]), 4)] == [slice(0, 2)]


def test_a_map_is_checked_within_each_row():
    own = even([1, 2], [1, 2])
    assert not refusal(own.transform, lambda values: 0 * values)
    assert not refusal(own.transform, lambda values: 1 - 2e-16 * (values > 1))
    assert "decreases from 1 to 2" in refusal(own.transform, lambda values: 1 - 1e-6 * values)
    assert "at 2 it is inf" in refusal(own.transform, lambda values: np.where(values > 1, inf, values))
    assert even([nan], [3]).transform(np.square).mean()[1] == 9


def test_a_lattice_and_rounding_to_it():
    lattice = Lattice(1, 3, 10)
    assert lattice.at(np.array([0.0, 2])).tolist() == [0.1, 0.7]
    assert lattice.steps_of(np.array([0.1, 0.7])) == pytest.approx([0, 2])
    rounded = events.Rounded(Gridded(np.array([[1.0], [1.25]])), Lattice(0, 1, 1))
    assert rounded.atoms().values.tolist() == [1, 1, 2]
    assert rounded.sizes().tolist() == [2, 2]
    assert Confined(Gridded(np.array([[0.0, 2], [1, 3], [1, 2]])), 1, 2).mean().tolist() == [1.5] * 3


def test_an_average_passes_over_a_part_that_has_no_forecast():
    parts = Gridded(np.array([[nan], [1], [nan]])), Gridded(np.array([[5.0], [5], [nan]]))
    np.testing.assert_equal(Average(parts, np.array([0.75, 0.25])).mean(), [5, 2, nan])
    assert len(Average(parts[:1], np.ones(1))) == 3
    assert with_point_masses(np.array([-1.0, 1, -1, 1]), np.array([0.0, 0, 1, -1]), np.zeros(1)).tolist() == [
        0,
        0,
        0,
        0,
    ]


def test_stretched_tails_keep_the_median_and_the_ends():
    base = Gridded(np.arange(1000.0)[None])
    found = MovedLevels(base, 0.01).ppf(np.array([[0, 0.05, 0.5, 0.95, 1]]))
    assert found.tolist() == base.ppf(np.array([[0, 0.01, 0.5, 0.99, 1]])).tolist()


@pytest.mark.parametrize("lattice", [None, Lattice(0, 1, 2)])
def test_far_tails_go_out_by_each_rows_own_scale(lattice):
    """The quantiles at 10%, 50% and 90% are 9, 49 and 89, so each tail has a scale of 43."""
    tail = Tail(np.array([0.1, 0.05]), np.array([0.5, 2]), 0.1, 3.0, None, 0.2, 9)
    tailed = Tailed(Gridded(np.arange(100.0)[None]), tail, tail, -40, 140, lattice, np.zeros(0))
    levels = np.array([[0, 0.07, 0.3, 0.9, 0.93, 1]])
    assert tailed.ppf(levels).tolist() == [[-40, -12.5, 29, 89, 110.5, 140]]
    assert tailed.atoms().ppf(levels).tolist() == tailed.ppf(levels).tolist()
    for level in 0.07, 0.93:
        both = np.sort([[level, 0.5], [0.5, 0.5]])
        assert tailed.take(np.zeros(2, int)).ppf(both)[0].tolist() == sorted([49, -12.5 if level < 0.5 else 110.5])
    assert tail.scales(np.array([1.0]), np.array([2.0])).tolist() == [3]


@pytest.mark.parametrize("shape", [-0.2, 0.0, 0.4])
def test_a_pareto_laws_surprises_are_its_negative_log_densities(shape):
    excesses = np.array([0.5, 3.0])
    assert pareto.Pareto(2.0, shape).log_losses(excesses) == pytest.approx(-genpareto(shape, scale=2).logpdf(excesses))
    assert np.isfinite(pareto.Pareto(2.0, -0.2).log_losses(np.array([99.0]))).all()
    assert [pareto.Pareto(1, own).held().shape for own in (0.1, 5)] == [0.1, pareto.MOST_SHAPE]


def test_a_family_of_laws_never_falls():
    cells = np.array([[5.0], [2], [1], [3]]) * np.ones(len(events.MASSES))
    distributions = events.Family.of(np.array([0.1, 0.2, 0.3, 0.4]), cells, usual=1)
    assert distributions.chances.tolist() == [0, 0.1, 0.2, 0.3, 0.4]
    assert distributions.cells[:, 0].tolist() == [2, 2, 2, 2, 3]
    assert events.Family.of(np.array([0.1, 0.2]), cells[:2]).cells[:, 0].tolist() == [5, 5, 5]


def test_coverage_is_poor_two_standard_errors_below_its_aim():
    assert [Coverage(share, 0.05).is_poor for share in (0.79, 0.81)] == [True, False]
    assert [Coverage(share, 0.01).is_poor for share in (0.819, 0.82)] == [True, False]
    outcomes = np.array([0, 1e6 + 1e-4, 1e6 + 1e-2])
    assert Coverage.of(np.tile([0, 1e6], (3, 1)), outcomes, np.ones(3), np.arange(3)).share == 2 / 3
    assert Coverage.of(np.ones((1, 2)), np.ones(1), np.ones(1), np.arange(1)).share == 1


def test_brier_scores_weigh_each_life_by_its_chance_of_being_watched():
    lives = Durations(np.array([1.0, 2, 2, 3]), np.array([False, True, False, True]), np.full(4, -inf), False, "")
    watching = censored.Watching.of(lives, None)
    assert watching.strata[0].chances.tolist() == [1, 0.75, 0.375]
    found = watching.brier_scores(lives, np.full((4, 1), 0.25), np.array([2.0]))
    assert found[:, 0] == pytest.approx([0, 0.25**2 / 0.75, 0, 0.75**2 / 0.375])


def test_the_metrics_of_durations_at_their_edges():
    lives = {"time": [1, 2, 3], "event": [True, True, False]}
    assert metrics.concordance(lives, [1, inf, inf]) == 2.5 / 3
    assert metrics.concordance(lives, np.array([3, 2, 1], "m8[s]"), sample_weight=[1e-200] * 3) == 0
    assert metrics.concordance({"time": [1, 2], "event": [1, 0]}, [5, 5]) == 0.5
    own = even([1, 9], [1, 9], [5, 9])
    kept = {name: cells[1:] for name, cells in lives.items()}
    assert metrics.brier_score(lives, own, 2, sample_weight=[0, 0.5, 0.5]) == metrics.brier_score(kept, own[1:], 2)
    assert "must be before 3" in refusal(metrics.brier_score, lives, own, [1, 3])
    assert "no forecast" in refusal(metrics.brier_score, lives, even([1], [nan], [1]), 1)
    assert callable(metrics.make_brier_scorer(np.timedelta64(1, "D")))


def curves_of(times, steps, watched, in_seconds):
    baseline = Baseline(
        np.array(times, float), np.array(steps, float), np.zeros(len(times), bool), 0.5, watched, in_seconds
    )
    return SimpleNamespace(baseline=baseline, in_seconds=in_seconds)


def test_questions_that_come_far_too_soon_or_after_the_data():
    def noted(own, *asked):
        return notes(Curves.check_outcomes, own, np.array(asked, float))

    in_seconds, closed = curves_of([0, 0.5, 90], [1, 1, 1], 100.0, True), curves_of([0.5, 90], [1, inf], 90.0, False)
    assert "numbers are seconds" in noted(in_seconds, 0, 0.04)
    assert noted(in_seconds, 0) == noted(in_seconds, 0.01, 0.05) == noted(closed, 0.01) == noted(closed, 200) == ""
    assert "1 of 3 rows are asked about a time after 100" in noted(in_seconds, 100, 101, inf)


def test_only_a_shift_keeps_durations_in_their_unit():
    lives = {"time": np.arange(1, 9).repeat(5).astype("m8[s]"), "event": np.arange(40) < 30}
    model = SurvivalForestRegressor(random_state=0)
    model.fit(np.zeros((40, 1)), lives)
    own = model.predict_distribution([[0], [0]])
    changed = own + 1, own * [1, 2], own / [1, 2], own * 2 + 1, even([1]) + 1
    assert [each._distributions.in_seconds for each in changed] == [True, False, False, False, False]
    assert ["after 8" in notes(((own * 2 + 4) / 8).cdf, time) for time in (2.4, 2.6)] == [False, True]
    assert "after 8" in notes(own.curves, [1, 9])
    assert own._distributions.sizes().tolist() == [7, 7]


@pytest.fixture(scope="module")
def joint():
    Y = np.array([[0.0, 0], [1, 2], [1, 2], [2, 1]])
    return JointForestRegressor(1, max_samples=None).fit(np.zeros((4, 1)), Y).predict_distribution(np.zeros((2, 1)))


def test_a_joint_forecast_at_its_edges(joint):
    assert joint.probability([1, 2], [1, 2]).tolist() == [0.5, 0.5]
    assert joint.marginal(-2).mean().tolist() == [1, 1]
    assert ([len(row) for row in joint], joint.sample().shape, joint[:0].sample().shape) == (
        [1, 1],
        (2, 1, 2),
        (0, 1, 2),
    )
    assert "from 1 to 2,500,000,000" in refusal(joint.sample, 0)
    assert "contains infinity" in refusal(joint.energy_score, [[0, 0], [0, inf]])
    assert not refusal(joint.combine, [5e99, 0])
    assert "within 1e+100" in refusal(joint.combine, [6e99, 0])
    assert "comes from" in refusal(JointForecast, joint._mixture, None)


def test_the_inverse_of_a_targets_transform():
    rounding = wrappers.Inverse((FunctionTransformer(inverse_func=np.round),))
    assert rounding.of_quantiles(np.array([[-inf, 0.1, 0.2, 0.9]])).tolist() == [[-inf, 0, 0, 1]]
    falling = wrappers.Inverse((FunctionTransformer(inverse_func=np.negative),))
    assert "must be non-decreasing" in refusal(falling.of_quantiles, np.array([[0.1, 0.2]]))
    assert not wrappers.is_search(SimpleNamespace(estimator=None))

    power = PowerTransformer().fit(targets := np.array([[1.0], [2], [5]]))
    domain = wrappers._power_domain(power, power.transform(targets)[[0, -1], 0])
    assert power.inverse_transform(np.array(domain)[:, None])[:, 0] == pytest.approx([1 - 40, 5 + 40])


def test_a_tail_mean_of_atoms():
    atoms = Atoms(np.array([0, 3]), np.array([1.0, 2, inf]), np.array([0.5, 0.75, 1]))
    assert (atoms.tail_mean(0, 0.75).tolist(), atoms.tail_mean(0.5, 1).tolist()) == ([pytest.approx(4 / 3)], [inf])
