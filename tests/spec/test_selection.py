"""The risk decomposition exactly, the three bounds by simulation with a known truth, and two real pitfalls."""

from fractions import Fraction
from itertools import product
from math import prod
from statistics import mean

import numpy as np
import pytest

from pyref import Distribution, selection
from pyref.losses import crps_loss, squared_loss
from pyref.ranks import weighted

# A law on three cells: each has a probability, and outcomes with their conditional probabilities.
CELLS = [
    (Fraction(1, 4), weighted([0, 2], [Fraction(1, 2)] * 2)),
    (Fraction(1, 4), weighted([1, 5], [Fraction(3, 4), Fraction(1, 4)])),
    (Fraction(1, 2), weighted([0, 6], [Fraction(1, 3), Fraction(2, 3)])),
]
SPLIT, STUMP = [(0, 1), (2,)], [(0, 1, 2)]


def leaf_law(cells):
    return Distribution([(y, CELLS[cell][0] * p) for cell in cells for y, p in CELLS[cell][1]])


def risk(partition, forecasts, criterion):
    """The expected loss above that of the true conditional laws."""

    def loss(forecast, y):
        return forecast.crps(y) if criterion == "crps" else (y - forecast.mean()) ** 2

    return sum(
        CELLS[cell][0] * p * (loss(forecast, y) - loss(leaf_law([cell]), y))
        for cells, forecast in zip(partition, forecasts, strict=True)
        for cell in cells
        for y, p in CELLS[cell][1]
    )


def formula(partition, counts, criterion):
    laws = [leaf_law(cells) for cells in partition]
    variances = [(crps_loss if criterion == "crps" else squared_loss)(law.atoms) for law in laws]
    shares = [sum(CELLS[cell][0] for cell in cells) for cells in partition]
    return selection.expected_fit_risk(risk(partition, laws, criterion), shares, variances, counts)


def fitting_samples(counts):
    """Every sample with these counts in the leaves of SPLIT: its probability, and its values leaf by leaf."""
    draws = [product(leaf_law(cells).atoms, repeat=count) for cells, count in zip(SPLIT, counts, strict=True)]
    for leaves in product(*draws):
        yield prod(p for leaf in leaves for _, p in leaf), [[y for y, _ in leaf] for leaf in leaves]


def split_risk(leaves, criterion="squared_error"):
    return risk(SPLIT, [Distribution(weighted(values)) for values in leaves], criterion)


@pytest.mark.parametrize("criterion", ["squared_error", "crps"])
@pytest.mark.parametrize("counts", [(1, 1), (2, 1), (2, 3)])
def test_the_decomposition_is_exact(counts, criterion):
    expected = sum(p * split_risk(leaves, criterion) for p, leaves in fitting_samples(counts))
    assert expected == formula(SPLIT, counts, criterion)


def test_filling_leaves_from_the_structure_sample_breaks_the_decomposition():
    """The split is made only when the sample's two means lie far apart, which selects samples that exaggerate."""
    chosen = [(p, leaves) for p, leaves in fitting_samples((2, 2)) if abs(mean(leaves[0]) - mean(leaves[1])) >= 5]
    reused = sum(p * split_risk(leaves) for p, leaves in chosen) / sum(p for p, _ in chosen)
    assert reused != formula(SPLIT, (2, 2), "squared_error")


def test_a_realised_risk_can_exceed_its_expectation():
    expected = formula(SPLIT, (2, 2), "squared_error")
    assert sum(p for p, leaves in fitting_samples((2, 2)) if split_risk(leaves) > 2 * expected) > Fraction(1, 10)


TRUTH, SIZES, DELTA = np.array([1, 2, 1, 3, 19, 17, 18, 19]) / 20, (1, 2, 4, 8), 0.2
PENALTIES = [leaves / 500 for leaves in SIZES]


@pytest.fixture(scope="module")
def trials():
    """y is Bernoulli in eight equal cells. Candidates merge them in 1, 2, 4 or 8 leaves, with 24 fitting rows.
    There are enough validation rows that 2ε is well below the risk of the single leaf."""
    rng, results = np.random.default_rng(0), []
    for _ in range(25):
        forecasts = []
        for leaves in SIZES:
            means = rng.binomial(24 // leaves, TRUTH.reshape(leaves, -1).mean(axis=1)) / (24 // leaves)
            forecasts.append(np.repeat(means, 8 // leaves))
        cells = rng.integers(0, 8, 1000)
        losses = (np.array(forecasts).T[cells] - (rng.random(1000) < TRUTH[cells])[:, None]) ** 2
        chosen = selection.select_candidate(losses.tolist(), loss_bound=1, penalties=PENALTIES, delta=DELTA)
        results.append((chosen, ((forecasts - TRUTH) ** 2).mean(axis=1), losses))
    return results


def ours(chosen, losses):
    return chosen.index


def worst(chosen, losses):
    return losses.mean(axis=0).argmax()


def test_the_deviation_holds_but_not_for_a_fiftieth_of_the_rows(trials):
    def failures(rows):
        noise = (TRUTH * (1 - TRUTH)).mean()
        return np.mean(
            [abs(seen[:rows].mean(axis=0) - risks - noise).max() > one.epsilon for one, risks, seen in trials]
        )

    assert failures(1000) <= DELTA < failures(20)


def test_the_oracle_inequality_holds_but_not_for_the_worst_candidate(trials):
    def failures(choose):
        return np.mean(
            [risk[choose(one, seen)] > min(risk + PENALTIES) + one.oracle_slack for one, risk, seen in trials]
        )

    assert failures(ours) <= DELTA < failures(worst)


def test_the_certificate_holds_but_not_for_the_worst_candidate(trials):
    def failures(choose):
        return np.mean([risks[choose(one, seen)] - min(risks) > one.regret_bound for one, risks, seen in trials])

    assert failures(ours) <= DELTA < failures(worst)
    assert any(risks[one.index] > min(risks) for one, risks, _ in trials), "the choice should sometimes be wrong"


def test_the_expected_risk_bound_holds_but_not_for_the_worst_candidate(trials):
    expected = []
    for leaves in SIZES:
        means = TRUTH.reshape(leaves, -1).mean(axis=1)
        error = ((np.repeat(means, 8 // leaves) - TRUTH) ** 2).mean()
        expected.append(
            selection.expected_fit_risk(error, [1 / leaves] * leaves, means * (1 - means), [24 // leaves] * leaves)
        )
    assert np.mean([risks for _, risks, _ in trials], axis=0) == pytest.approx(np.array(expected, float), rel=0.3)
    delta = 0.01  # the choice does not depend on it, and the bound pays for it in full
    epsilon = selection.validation_deviation(1, len(SIZES), 1000, delta)
    bound = selection.expected_risk_bound(expected, epsilon, delta, 1, PENALTIES)
    right, wrong = (np.mean([risks[choose(one, seen)] for one, risks, seen in trials]) for choose in (ours, worst))
    assert right <= bound < wrong


@pytest.mark.parametrize("epsilon", [0.5, 0.03, 0.001])
def test_the_required_size_is_the_least_that_suffices(epsilon):
    size = selection.required_validation_size(2, 10, epsilon, 0.05)
    assert (
        selection.validation_deviation(2, 10, size, 0.05)
        <= epsilon
        < selection.validation_deviation(2, 10, size - 1, 0.05)
    )


def test_the_loss_bounds_are_attained():
    assert selection.loss_bound("squared_error", (-2, 2), forecast_bounds=(-1, 1)) == (2 + 1) ** 2
    assert selection.loss_bound("crps", (1, 4)) == Distribution(weighted([1])).crps(4)
    assert selection.loss_bound("pinball", (1, 4), [0.25, 0.5]) == 3 * (0.75 + 0.5)
