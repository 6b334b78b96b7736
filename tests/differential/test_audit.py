"""The audit must refuse what is wrong, or its acceptance would mean nothing."""

import numpy as np
import pytest

import pyref
from pyfast import DistributionTreeRegressor, ValidatedTreeRegressor

rng = np.random.default_rng(0)
X = rng.integers(0, 9, (30, 2)).astype(float)
y = 3 * X[:, 0] + X[:, 1] + rng.integers(0, 3, 30)


def tree(**options):
    return DistributionTreeRegressor(**{"min_samples_leaf": 2} | options).fit(X, y).to_dict()


def problems(fitted):
    report = pyref.audit(fitted, X.tolist(), y.tolist())
    assert report.ok == (not report.problems)
    return " ".join(report.problems)


@pytest.mark.parametrize(
    ("field", "node", "change", "complaint"),
    [
        ("threshold", 0, lambda value: value + 1, "was available"),
        ("threshold", 0, lambda value: value + 0.25, "not admissible"),
        ("threshold", 0, lambda value: 99.0, "not admissible"),
        ("missing_right", 0, lambda value: not value, "not admissible"),
        ("gain", 0, lambda value: value * 1.000001, "recorded gain"),
        ("mean", -1, lambda value: value + 1e-6, "mean is wrong"),
        ("values", -1, lambda values: [values[0] - 1, *values[1:]], "its own rows"),
        ("weights", -1, lambda weights: [2.0, *weights[1:]], "its own rows"),
        ("left", 0, lambda value: 0, "malformed"),
        ("left", 0, lambda value: -1, "malformed"),
        ("right", 0, lambda value: value + 1, "malformed"),
        ("feature", 0, lambda value: -1, "malformed"),
    ],
)
def test_an_altered_node(field, node, change, complaint):
    fitted = tree()
    assert problems(fitted) == ""
    fitted[field][node] = change(fitted[field][node])
    assert complaint in problems(fitted)


@pytest.mark.parametrize(
    ("grown", "claimed", "complaint"),
    [
        ({"max_depth": 1}, {"max_depth": None}, "a split would gain"),
        ({}, {"max_depth": 1}, "stopping rule"),
        ({}, {"max_leaf_nodes": 2}, "more leaves"),
        ({}, {"max_leaf_nodes": 99}, "smaller gain was split before"),
        ({}, {"min_impurity_decrease": 0.5}, "gains too little"),
        ({}, {"ccp_alpha": 0.5}, "another subtree"),
    ],
)
def test_a_tree_grown_under_other_options(grown, claimed, complaint):
    fitted = tree(**grown)
    fitted["options"] |= claimed
    assert complaint in problems(fitted)


def test_labels_whose_means_tie_may_have_gone_in_either_order():
    """The middle labels differ by less than rounding, and only a cut between them leaves five rows on each side."""
    labels = [[label] for label in "aaabbbcccddd"]
    for hair in 1e-13, -1e-13:
        targets = [0, 0, 0, 5 + hair, 5, 5, 5, 5, 5, 9, 9, 9]
        fitted = DistributionTreeRegressor("squared_error", min_samples_leaf=5).fit(labels, targets).to_dict()
        assert fitted["left"] == [1, -1, -1]
        for claimed in hair, -hair:
            assert not any(
                "split" in own for own in pyref.audit(fitted, labels, [0, 0, 0, 5 + claimed, *targets[4:]]).problems
            )
        assert "not admissible" in " ".join(
            pyref.audit(fitted, labels, [0, 0, 0, 5 - 1e11 * hair, *targets[4:]]).problems
        )


def test_what_cannot_be_audited():
    with pytest.raises(ValueError, match="needs 2 values"):
        pyref.audit(tree(), [[1], *X[1:].tolist()], y.tolist())
    with pytest.raises(ValueError, match="only a DistributionTreeRegressor"):
        problems(ValidatedTreeRegressor().fit(X, y).to_dict())
