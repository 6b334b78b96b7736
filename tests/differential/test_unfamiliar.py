"""New groups, values beyond a range, free text and a heavy segment's tail."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfast import AutoForestRegressor
from pyfast._auto.adjust import beyond, groups
from pyfast._auto.adjust.adjustment import Context
from pyfast._auto.adjust.probe import Probe
from pyfast._auto.adjust.support import Support
from pyfast._auto.adjust.tails import Tails
from pyfast._auto.adjust.unfamiliar import Unfamiliar
from pyfast._auto.problem.keys import find_keys
from pyfast._encoding.schema import Encoded
from pyfast._forecasts.batches import Gridded
from pyfast._input.words import terms_of
from pyref.auto.adjust import adjustment as ref_adjustment
from pyref.auto.adjust import beyond as ref_beyond
from pyref.auto.adjust import groups as ref_groups
from pyref.auto.adjust import support as ref_support
from pyref.auto.adjust import tails as ref_tails
from pyref.auto.adjust import unfamiliar as ref
from pyref.auto.choose import AutoForest
from pyref.auto.learners import text as ref_text
from pyref.auto.learners.centre import Candidate
from pyref.auto.problem import keys as ref_keys
from pyref.auto.problem.chooser import Chooser
from pyref.ranks import exact
from pyref.table import Table
from support import strategies as s
from support.twins import close, distributions_of, problem_of, records_of, ref_problem_of
from support.whole_fit import FAR_LEVELS, LEVELS, SMALL, choices_of, with_effort

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("quick_algebra")]


def patients(seed):
    """Age and height are constant in each. The dose is not, and the stage mostly is."""
    random = np.random.default_rng(seed)
    unit = np.arange(40).repeat(5)
    stage = np.where(random.random(200) < 0.8, random.integers(0, 4, 40)[unit], random.integers(0, 4, 200))
    return np.column_stack([random.random(40)[unit], random.random(40)[unit], random.random(200), stage])


@given(s.seeds, st.sampled_from([1, 2, 9]))
@s.examples(0.1)
def test_the_keys_of_groups(seed, decimals):
    X = patients(seed).round(decimals)
    found = find_keys(problem_of(X, np.arange(200))[0])
    assert found == ref_keys.find_keys(ref_problem_of(X, range(200)))
    assert decimals < 9 or found == [(0, 1)]


def test_constant_features_confirm_a_key_before_a_linked_one_can_join_it():
    random = np.random.default_rng(0)
    unit = np.arange(40).repeat(10)
    ward = np.where(random.random(400) < 0.8, unit // 2, random.integers(0, 20, 400))
    X = np.column_stack([unit, ward, unit % 8]).astype(float)
    found = find_keys(problem_of(X, np.arange(400))[0])
    assert found == ref_keys.find_keys(ref_problem_of(X, range(400)))
    assert (0, 2) in found


@pytest.mark.parametrize("n", [3, 30, 600])
def test_the_ends_of_a_range_as_its_last_value_strays(n):
    for last in 0.7 + np.geomspace(0.3, 30, 60):
        values = np.append(np.linspace(0, 1, n) ** 0.5, last)
        assert beyond._ends_of(values) == close(ref_beyond.ends_of(values.tolist()))


@given(st.lists(st.floats(allow_infinity=False), min_size=2, max_size=2), st.sampled_from([2.0**-40, 0.5, 2.0**30]))
@s.examples(0.3)
def test_the_hash_of_a_group(cells, step):
    expected = ref_groups.hash_of([None if np.isnan(cell) else cell for cell in cells], [step, 1.0])
    assert groups.hashes_of(np.array([cells]), np.array([step, 1])).tolist() == [expected]


@pytest.mark.parametrize("signs", [None, [0, 0, 1, 0]], ids=["free", "constrained"])
def test_a_new_group_and_a_value_beyond_a_range(signs):
    def centre(x):
        return np.sin(999 * np.nan_to_num(x[..., 0])) + 5 * x[..., 2]

    X = patients(0)
    y = centre(X) + np.random.default_rng(0).normal(0, 0.1, 200) * (1 + 3 * X[:, 2])
    problem, targets = problem_of(X, y, signs=signs)
    held_out, influence = centre(X[targets.rows]), np.array([0.7, 0, 1.4, 0])
    stacked = SimpleNamespace(
        stack=SimpleNamespace(predict=lambda rows: centre(rows.x)), held_out=held_out, influence=influence
    )
    found = Unfamiliar.learn(Probe(problem, stacked, {}), {})
    slow = ref_problem_of(X, y, signs=signs)
    candidate = Candidate(lambda row: centre(np.array(row, float)), held_out.tolist(), influence.tolist())
    expected = ref.Unfamiliar(slow, ref.variances_of(slow, candidate), {}, ref.Novelty(slow, candidate, {}))
    assert [(own.size, set(own.known)) for own in found.novelty.groups] == [
        (own.size, own.known) for own in expected.novelty.groups
    ]

    new = np.tile(X[0], (7, 1))
    new[1:, 2] = 1.08, -0.3, 2.5, 99, 0.5, 1.5
    new[5:, 0] = 0.123, np.nan
    forecasts = Gridded(np.add.outer(centre(new), [-1, 0, 1.0]))
    adjusted = found.apply(forecasts, Context(features=Encoded(new), fallback=forecasts.take))
    assert found.are_unfamiliar(Encoded(new)).tolist() == [False] + [True] * 6
    for row, before, after in zip(
        new.tolist(), distributions_of(forecasts), adjusted.ppf(np.array([LEVELS])), strict=True
    ):
        cells = [None if np.isnan(cell) else cell for cell in row]
        wanted = expected(before, ref_adjustment.Context(features=cells, fallback=lambda own=before: own))
        assert after == close([*map(wanted.ppf, LEVELS)], 100)
        assert found.novelty.shared(*np.array([[row]] * 2))[1] == close([expected.novelty.share(cells)])


@given(st.text())
def test_the_terms_of_a_text(text):
    assert terms_of(text) == ref_text.terms_of(text)


@pytest.mark.parametrize("kind", ["added", "multiplied in units", "in nine units"])
def test_a_whole_fit_with_free_text(kind):
    random = np.random.default_rng(1)
    x, is_dear = random.random(38), np.arange(38) % 2
    texts = [" ".join([*random.choice([*"abcdef"], 3), ["plain", "Grand!"][dear]]) for dear in is_dear]
    texts[:5] = [""] * 5
    y = x + 3 * is_dear * (np.arange(38) >= 5) + random.normal(0, 0.2, 38)
    y, units = {
        "added": (y, None),
        "multiplied in units": (np.exp(y + 3 * x), (np.arange(38) * 2 // 3).tolist()),
        "in nine units": (y, (np.arange(38) % 9).tolist()),
    }[kind]
    columns = {"x": x, "text": texts} | ({"unit": units} if units else {})
    with with_effort(SMALL):
        model = AutoForestRegressor(random_state=0, unit_column=units and "unit").fit(columns, y)
    table = Table.of([[value, 0, *([0] if units else [])] for value in x.tolist()], y.tolist(), None, [1])
    chooser = Chooser(choices_of(model._fitted))
    expected = AutoForest(table, 0, units=units, texts={1: texts}, effort=SMALL, chooser=chooser)
    new = ["a b grand", "plain c", "never seen", ""]
    found = model.predict_quantiles({"x": [0.5] * 4, "text": new}, LEVELS)
    wanted = [expected.forecast([0.5, *table.X[0][1:]], texts={1: text}) for text in new]
    assert bool(model._fitted.texts) == (kind != "in nine units")
    assert not chooser.problems
    assert found == pytest.approx(np.array([[*map(own.ppf, LEVELS)] for own in wanted], float), rel=1e-4, abs=1e-4)
    assert model.feature_importances_ == pytest.approx(expected.importances, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_segment_gets_a_heavier_tail(sign):
    random = np.random.default_rng(0)
    is_heavy = np.arange(300) % 2 == 1
    levels = (np.arange(25) + 0.5) / 25
    values = np.where(is_heavy[:, None], (1 - levels) ** -0.5, 4 * levels) * random.uniform(1, 1.1, (300, 1))
    values[:, -6:] = values[:, -6:-5] + np.where(is_heavy[:, None], 0.3, 0.01) * np.arange(6) ** random.uniform(
        1, 1.1, (300, 1)
    )
    y = values[:, -2] + np.where(is_heavy, random.pareto(1.2, 300), random.random(300)) * (random.random(300) < 0.3)
    fast, slow = records_of(np.sort(sign * values), sign * y)
    found = Tails.learn(fast, Support.of(np.sort(sign * y), (-np.inf, np.inf)))
    expected = ref_tails.Tails(slow, ref_support.Support(exact(sorted(sign * y)), (-np.inf, np.inf)), False)
    assert (found.upper if sign > 0 else found.lower).edge > 0
    wanted = [expected(own, ref_adjustment.Context()) for own in slow.forecasts[:6]]
    forecasts = found.apply(fast.forecasts.take(slice(6)), Context())
    assert forecasts.ppf(np.array([FAR_LEVELS])) == close([[*map(own.ppf, FAR_LEVELS)] for own in wanted], 1e3)
    assert forecasts.mean() == close([own.mean() for own in wanted], 1e3)
