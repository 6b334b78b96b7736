from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfast
import pyref
from pyfast import ValidatedTreeRegressor
from pyref.losses import Loss
from pyref.split import Options
from pyref.table import as_known, kept_categories
from pyref.tree import n_leaves, path
from pyref.validated import divide, validate
from support import strategies as s
from support.twins import assert_same_forecasts, assert_same_tree, close, fitted, ref_table

PACKAGES = pyfast.selection, pyref.selection
eighths = st.integers(0, 16).map(lambda k: k / 8)
deltas = st.floats(1e-6, 0.99)


def both(name, *arguments, **options):
    return [getattr(package, name)(*arguments, **options) for package in PACKAGES]


@given(st.integers(1, 4), st.sampled_from([1, 2, 8, 16]), deltas, st.data())
def test_the_choice_and_its_certificates(count, rows, delta, data):
    losses = data.draw(s.exactly(rows, s.exactly(count, eighths)))
    penalties = data.draw(st.none() | s.exactly(count, eighths))
    fast, ref = both("select_candidate", losses, loss_bound=2, penalties=penalties, delta=delta)
    assert astuple(fast) == close(astuple(ref))


@given(st.floats(0.01, 100), st.integers(1, 1000), st.integers(1, 10**6), deltas, s.criteria, s.levels)
def test_the_formulas(bound, count, rows, delta, criterion, levels):
    for fast, ref in (
        both("validation_deviation", bound, count, rows, delta),
        both("required_validation_size", bound, count, 0.37, delta),
        both("expected_fit_risk", bound, [0.25, 0.75], [bound, delta], [count, rows]),
        both("expected_risk_bound", [bound, 1], 0.1, delta, bound, [0, delta]),
        both("expected_risk_bound", [bound, 1], 0.1, delta, bound),
        both("loss_bound", criterion, (-1, bound), levels),
        both("loss_bound", criterion, (-1, bound), levels, (-delta, count)),
    ):
        assert fast == close(ref)


@given(
    s.tables(most=36, weighted=False).filter(lambda data: len(data.y) > 5), s.criteria, st.integers(1, 9), st.booleans()
)
@s.examples(0.6)
def test_the_validated_tree(data, criterion, count, bounded):
    parts = [replace(data, X=data.X[k::3], y=data.y[k::3]) for k in range(3)]
    # An irrational-looking penalty leaves no tie between candidates for rounding to settle.
    options = {"leaf_penalty": 0.0123457, "y_bounds": (-30, 30) if bounded else None}
    growth = Options(Loss(criterion, [0.25, 0.5]))
    kept = kept_categories(ref_table(parts[0]))
    first, second, third = ([as_known(row, kept) for row in part.X] for part in parts)
    later = replace(ref_table(parts[1]), X=second), replace(ref_table(parts[2]), X=third)
    expected = validate(ref_table(parts[0]), *later, growth, count, **options)
    model = ValidatedTreeRegressor(criterion, quantiles=[0.25, 0.5], n_candidates=count, min_samples_leaf=1, **options)
    model.set_params(categorical_features=data.categorical).fit_samples(*((part.X, part.y) for part in parts))
    trees, chosen = [candidate.tree for candidate in expected.candidates], expected.candidates[expected.selection.index]
    assert model.candidates_.n_leaves.tolist() == list(map(n_leaves, trees))
    assert model.candidates_.loss == close([sum(column) / len(column) for column in zip(*expected.losses, strict=True)])
    empty = [n_leaves(tree) - len({path(tree, row)[-1] for row in second}) for tree in trees]
    assert model.candidates_.n_empty_leaves.tolist() == empty
    assert astuple(model.selection_) == close(astuple(expected.selection), 100)
    assert_same_tree(model, chosen.tree, parts[0].X)
    assert_same_forecasts(model.predict_distribution(parts[0].X), list(map(chosen.forecast, first)), at=[0])


@pytest.mark.parametrize("package", PACKAGES)
@pytest.mark.parametrize(
    ("name", "arguments", "options", "cause"),
    [
        ("validation_deviation", (1, 2, 10, 1), {}, "delta"),
        ("validation_deviation", (0, 2, 10, 0.1), {}, "loss_bound"),
        ("validation_deviation", (1, 2, 0, 0.1), {}, "n_validation"),
        ("required_validation_size", (1, 2, 0, 0.1), {}, "epsilon"),
        ("expected_fit_risk", (0, [1], [1], [0]), {}, "leaf_count"),
        ("loss_bound", ("mae", (0, 1)), {}, "criterion"),
        ("select_candidate", ([[0, 3]],), {"loss_bound": 2}, "loss_bound"),
        ("select_candidate", ([[-1, 1]],), {"loss_bound": 2}, "loss_bound"),
        ("select_candidate", ([[0, 1]],), {"loss_bound": 2, "penalties": [0, -1]}, "penalties"),
    ],
)
def test_both_refuse_the_same_input(package, name, arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(package, name)(*arguments, **options)


@given(s.tables(most=36).filter(lambda data: data.w and np.count_nonzero(data.w) > 7), s.criteria, s.seeds)
@s.examples(0.3)
def test_the_validated_tree_with_weights(data, criterion, seed):
    data = replace(data, w=[2 * weight for weight in data.w])  # so that no sample's weights are rescaled
    parts = divide(ref_table(data), (0.4, 0.35, 0.25), seed)
    expected = validate(*parts, Options(Loss(criterion, [0.5])), 5, leaf_penalty=0.0123457)
    model = ValidatedTreeRegressor(criterion, quantiles=[0.5], n_candidates=5, min_samples_leaf=1, random_state=seed)
    fitted(model.set_params(leaf_penalty=0.0123457), data)
    chosen = expected.candidates[expected.selection.index]
    assert astuple(model.selection_) == close(astuple(expected.selection), 100)
    assert_same_tree(model, chosen.tree, data.X)
    known = [as_known(row, kept_categories(ref_table(data))) for row in data.X]
    assert_same_forecasts(model.predict_distribution(data.X), list(map(chosen.forecast, known)), at=[0])
