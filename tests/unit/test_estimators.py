"""The estimators' arguments, warnings and files, on both sides of each limit."""

import json
import struct
import warnings
from math import inf
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils import get_tags

import pyfast
from pyfast import AutoForestRegressor, allocation, metrics, selection
from pyfast._auto.totals.together import Together
from pyfast._base import checks
from pyfast._data.training import Training
from pyfast._encoding.schema import Encoded
from pyfast._estimators import auto, base, model_file, regional, survival
from pyfast._estimators.forest import ForestFit
from pyfast._input.durations import Durations
from pyfast._input.frames import Input
from pyfast._regional import rates
from pyfast.dask import DaskForestRegressor
from support.data import forest, numbers
from support.outcomes import notes, refusal
from support.saved_models import FOLDER, table

X, y = numbers(40)


def test_signs_by_column():
    given = Input({"x": [1, 2], "word": ["a", "b"], "years": [1, 2]})
    training = Training.read(given, np.ones(2), None, None, exposure_column="years")

    def signs(constraints):
        return auto._checked_signs(auto._read_signs(constraints, given), training)

    assert signs({"x": -1, "years": 1}).tolist() == [-1, 0, 0]
    assert "rise with an exposure" in refusal(signs, {"years": -1})
    assert "has no direction" in refusal(signs, {"word": 1})
    assert auto.read_horizon(1, "day").steps == 1
    for centre in LinearRegression, "text":
        assert "must be a regressor" in refusal(auto._given_centres, {"own": centre}, given)


@pytest.mark.parametrize(
    ("first", "weight", "bounds", "low"),
    [(0, 1, None, 0), (-1, 0.5, None, -inf), (-1, 0, None, 0), (0, 1, (None, None), -inf)],
)
def test_a_target_that_is_never_negative_is_bounded_at_zero(first, weight, bounds, low, monkeypatch):
    asked = []
    monkeypatch.setattr(auto, "fit_best_model", lambda task, *_: asked.append(task.limits))
    AutoForestRegressor(bounds).fit(X[:3], [first, 2, 3], [weight, 1, 1])
    assert asked == [(low, inf)]


def test_a_row_without_a_unit_is_its_own():
    schema, table = SimpleNamespace(unit=0, n_categories=np.zeros(1)), Input({"unit": ["b", None, "a", None, "b"]})
    together = Together.of(schema, table, [0], Encoded(np.zeros((5, 1))), np.zeros(5, int))
    assert together.units[np.argsort(together.places)].tolist() == [1, 5, 0, 6, 1]


@pytest.mark.filterwarnings("ignore::pyfast.DataWarning")
def test_what_a_saved_automatic_forest_refuses():
    rows = table()[0]
    assert "earlier release" in refusal(pyfast.load(FOLDER / "v2" / "auto-monotone.scorewood").sample_jointly, rows)
    model = pyfast.load(FOLDER / "v3" / "auto-monotone.scorewood")
    assert (model.sample_jointly(rows[:2]).shape, model.sample_jointly(rows[:0]).shape) == ((2, 1), (0, 1))
    assert "from 1 to 5,000,000,000" in refusal(model.sample_jointly, rows[:2], 0)
    later = pyfast.load(FOLDER / "v3" / "auto-later.scorewood")
    assert "has 1 values, but 0 are needed" in refusal(later.update, rows[:0], [1])


def test_a_column_of_targets_is_read_with_a_warning():
    with pytest.warns(DataConversionWarning):
        forest().fit(X, y[:, None])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        forest().fit(X[:1], y[:1])
    assert get_tags(forest()).input_tags.allow_nan
    assert get_tags(pyfast.JointForestRegressor()).target_tags.multi_output


def test_a_block_of_a_wide_frame_has_rows_enough_to_repay_its_columns():
    def rows(n, d, cells_made=1, is_pandas=False, is_all_numbers=True):
        return base._block_rows(
            SimpleNamespace(shape=(n, d), is_pandas=is_pandas, is_all_numbers=is_all_numbers), cells_made
        )

    assert [rows(257, 2**11), rows(256, 2**11, is_pandas=True), rows(9, 2, 2**11), rows(9, 2, 2**22)] == [1024] * 3 + [
        1
    ]
    assert rows(257, 2**11, is_pandas=True) == rows(257, 2**11, is_all_numbers=False) == 4096


def test_progress_counts_the_trees_that_are_left_to_grow(capsys):
    model = forest(n_estimators=1, warm_start=True).fit(X, y)
    model.fit(X, y).set_params(n_estimators=4, verbose=True).fit(X, y).predict(np.tile(X, (10, 1)))
    assert "| 3/3 " in (shown := capsys.readouterr().err)
    assert "Predicting" not in shown
    pyfast.DistributionTreeRegressor(verbose=True).fit(X, y)
    assert "| 1/1 " in capsys.readouterr().err
    pyfast.ValidatedTreeRegressor().fit(X, y)
    assert capsys.readouterr().err == ""


def test_a_mask_by_name_is_saved_as_names():
    model = forest(categorical_features=pd.Series({"a": False, "b": True}))
    assert model._plain_parameters()["categorical_features"] == ["b"]


@pytest.mark.parametrize(("n_out", "is_judged"), [(19, False), (20, True)])
def test_a_row_is_judged_by_twenty_trees_that_left_it_out(n_out, is_judged, monkeypatch):
    fit = forest(n_estimators=100, max_depth=1).fit(X, y)._fitted
    leaves = np.full((40, 100), 2**32 - 1, np.uint32)
    leaves[0, :n_out] = 0
    monkeypatch.setattr(type(fit.ensemble), "out_of_bag", lambda *_: leaves)
    assert (fit.held_out_coverage is not None) == is_judged


def unbalanced(means, n=30):
    """Of targets that are all 10, whose out-of-bag means are given."""
    targets = SimpleNamespace(y=np.full(n, 10.0), w=np.ones(n), rows=np.arange(n))
    ensemble = SimpleNamespace(out_of_bag=lambda rows: SimpleNamespace(mean=lambda: np.resize(means, n)[rows]))
    fit = SimpleNamespace(targets=targets, seed=0, ensemble=ensemble, aggregate=lambda own: own)
    return notes(ForestFit.note_if_unbalanced, fit)


def test_means_that_are_a_tenth_off_by_two_standard_errors():
    assert "about 11.1 where y averages 10" in unbalanced([11.1])
    assert "about 8.9 where" in unbalanced([8.9])
    assert unbalanced([11.0]) == unbalanced([12.0], n=29) == ""
    assert [bool(unbalanced([mean - 1, mean + 1], n=100)) for mean in (11.19, 11.21)] == [False, True]
    assert unbalanced([12.0] * 99 + [1e4], n=100)


def test_a_joint_forest_of_one_vector_and_of_the_most_targets():
    model = pyfast.JointForestRegressor(1, max_depth=1, random_state=0)
    assert model.fit(X, y).predict(X[:2], 0.5).shape == (2,)
    assert model.fit(X, y[:, None]).predict(X[:2]).shape == (2, 1)
    assert not refusal(model._read_targets, np.ones((1, pyfast._estimators.joint.MAX_TARGETS)), 1)


def test_a_header_may_claim_the_largest_sizes_and_no_more(tmp_path):
    def refused(json_bytes, array_bytes, rest=b""):
        (tmp_path / "model").write_bytes(model_file.MAGIC + struct.pack("<IQQ", 3, json_bytes, array_bytes) + rest)
        return refusal(pyfast.load, tmp_path / "model")

    assert "checksum" in refused(2**31, 2**40)
    assert "beyond the limits" in refused(2**31 + 1, 0)
    assert "beyond the limits" in refused(0, 2**40 + 1)
    assert "checksum" in refused(0, 0, bytes(1024 - 32))
    assert "larger than its header" in refused(0, 0, bytes(1025 - 32))


def read_back(value, change=lambda text: text):
    writer = model_file._Writer()
    return model_file._Reader(memoryview(b"")).value(json.loads(change(json.dumps(writer.value(value)))))


def test_plain_values_in_a_file():
    assert read_back({"a": 1, 2: 3}) == {"a": 1, 2: 3}
    assert read_back(np.timedelta64(90, "s")).total_seconds() == 90
    assert type(read_back(np.random.default_rng(0))) is np.random.Generator
    reader = model_file._Reader(memoryview(bytes(8)))
    for content in ["<c8", [1], 0], ["<f8", [1, -1], 0], ["<f8", [1.0], 0]:
        assert "unknown kind of array" in refusal(reader.value, {"array": content})


@pytest.mark.parametrize(
    ("bits", "name", "most"), [(np.random.MT19937, "pos", 624), (np.random.Philox, "buffer_pos", 4)]
)
def test_a_generators_position_lies_within_its_buffer(bits, name, most):
    for position in -1, 0, most, most + 1:
        state = bits(0).state
        (state["state"] if name == "pos" else state)[name] = position
        assert ("out of range" in refusal(model_file._generator, state, legacy=False)) == (not 0 <= position <= most)


def test_the_smallest_regional_and_validated_trees():
    assert pyfast.RegionalTreeRegressor(1, n_regions=1).fit(X, y).get_n_leaves() == 1
    assert not refusal(pyfast.RegionalTreeRegressor()._check_room, regional.MAX_REGIONS, None)
    assert regional._proportional_within(np.array([0.5, 0.3, 0.2]), 10, np.array([2, 3, 9])).tolist() == [2, 3, 5]
    assert pyfast.DistributionTreeRegressor().fit(X, y).best_subtree(1).get_n_leaves() == 1
    assert pyfast.ValidatedTreeRegressor(n_candidates=1).fit(X[:4], y[:4])._fitted.sizes == (2, 1, 1)
    assert "too few rows" in refusal(pyfast.ValidatedTreeRegressor(fractions=(0.5, 0.4, 0.1)).fit, X[:4], y[:4])
    for fractions in (0.5, 0.5), (0.5, 0.5, 0), (0.5, 0.4, 0.3):
        assert "three positive shares" in refusal(pyfast.ValidatedTreeRegressor(fractions=fractions).fit, X, y)
    assert "from 1 to 1,000" in refusal(pyfast.ValidatedTreeRegressor(n_candidates=0).fit, X, y)
    assert "must be a pair" in refusal(pyfast.ValidatedTreeRegressor().fit_samples, (X, y, y), (X, y), (X, y))
    assert not pyfast.ValidatedTreeRegressor(y_bounds=(-9, None)).fit(X, y)._fitted.bounds_given


def test_a_rate_is_fitted_to_an_exact_power_law():
    leaves = np.arange(1.0, 7)

    def fitted(risk, error=0.0):
        return rates.fit_rate(rates.Curve(leaves[: len(risk)], risk, np.full(len(risk), error)))

    risk = 1 + 4 / leaves
    assert fitted(risk)[:4] == pytest.approx((4, 1, 1, 1))
    assert [fitted(risk[:count]).quality for count in (4, 5)] == [rates.POOR, rates.GOOD]
    assert [fitted(risk[:4], error).quality == rates.FLAT for error in (1.4, 1.5)] == [False, True]
    assert fitted(np.array([8, 4, 4, 9, 99, 99.0])).r_squared == fitted(np.array([8, 4, 4, 9.0])).r_squared < 1
    assert fitted(np.array([8, 4, 4, 9.0])).noise != fitted(np.array([8, 4, 4.0])).noise
    found = [rates.Rate(0.0, 1.0, noise, 0.0, rates.FLAT) for noise in (2.0, 3.0)]
    assert rates.gather(np.ones(2), found).difficulty.tolist() == [1e-15 * 3] * 2
    assert rates.gather(np.ones(2), [found[0], rates.Rate(7.0, 1, 9, 0, rates.GOOD)]).difficulty.tolist() == [
        1e-15 * 7,
        7,
    ]


def given_away(column, n=20, n_ended=10):
    lives = Durations(np.arange(n) % 7 + 1.0, np.arange(n) < n_ended, np.full(n, -np.inf), False, "")
    training = Training.read(Input(column(lives)), lives.times, None, None)
    return notes(survival._check_outcome_in, training, lives)


def test_a_column_that_gives_the_outcome_away():
    def day_left(lives):
        return {"a": np.where(lives.has_ended, np.arange(len(lives.times)), np.nan)}

    def two_dates(lives):
        joined = (np.arange(len(lives.times)) * 5 % 11 * 9).astype("M8[D]")
        return {"joined": joined, "left": joined + lives.times.astype("m8[D]")}

    assert "gives away the event" in given_away(day_left, n_ended=5)
    assert given_away(day_left, n_ended=4) == given_away(day_left, n_ended=16) == given_away(day_left, n=19) == ""
    assert "with column 'left' of X, gives away the time" in refusal(given_away, two_dates)
    lives = {"time": [1, 2], "event": [True, False]}
    assert "false in every row" in refusal(pyfast.SurvivalForestRegressor().fit, X[:2], lives, [0, 1])
    assert not refusal(pyfast.SurvivalForestRegressor().fit, X[:2], lives, [0.5, 1])


def test_shards_are_even_and_their_weights_average_at_least_one(monkeypatch):
    lazy = da.from_array(X, (7, -1)), da.from_array(y, 7)

    def shards(w=None, **options):
        model = DaskForestRegressor(**{"n_estimators": 4, "shard_rows": 10, "random_state": 0} | options)
        return [tree.targets for tree in model.fit(*lazy, w)._fitted.trees]

    assert [len(own.y) for own in shards()] == [10] * 4
    assert [shards(np.full(40, weight))[0].w[0] for weight in (0.25, 3)] == [1, 3]
    assert notes(shards) == ""
    assert "only 2% of its rows" in notes(shards, n_estimators=1, shard_rows=1)
    monkeypatch.setattr(checks, "MAX_ROWS", 20)
    assert not refusal(shards, n_estimators=2)
    assert "more than 20 rows" in refusal(shards, n_estimators=3)


def test_the_theory_refuses_one_bad_value_among_good_ones():
    assert not refusal(allocation.allocate_budget, [0.5, 0.5], 1, [1, 1000], 4)
    assert "at most 1000" in refusal(allocation.allocate_budget, [0.5, 0.5], 1, [1, 1001], 4)
    assert "region 1 no positive" in refusal(
        allocation.allocate_budget, [0.5, 0.5], 1, 1, 4, integer=False, max_leaves=[9, 0]
    )
    assert "more leaves than can be counted" in refusal(allocation.allocate_penalized, [0.5, 0.5], [1, 1e300], 1, 1e-3)
    assert allocation.approximation_exponent(0.5, 1) == 1
    assert "none of them negative" in refusal(selection.expected_fit_risk, 0, [0.5, 0.5], [1, -1], [1, 1])
    assert "needs 2 values" in refusal(selection.expected_fit_risk, 0, [0.5, 0.5], [1], [1, 1])
    assert "at least 1 in every leaf" in refusal(selection.expected_fit_risk, 0, [0.5, 0.5], [1, 1], [2, 0.5])
    assert "no negative" in refusal(
        selection.select_candidate, [[0, 1]], loss_bound=1, difference_bounds=[[0, 1], [-1, 0]]
    )
    assert "no NaN" in refusal(metrics.pinball_loss, [1, 2], [1, np.nan], 0.5)


def test_a_selection_from_the_fewest_rows():
    def regret(losses):
        return selection.select_candidate(losses, loss_bound=1).regret_bound

    assert (regret([[1]]), regret([[1, 1]]), np.isfinite(regret([[0, 1], [1, 1]]))) == (0, inf, True)
    assert metrics.pinball_loss([1, 1], [[-inf, inf], [1, 1]], [0, 1]) == 0
    assert metrics.mean_width([[0, inf], [0, 2]], sample_weight=[0, 0.5]) == 2
