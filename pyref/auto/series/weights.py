"""Combination weights that vary with the horizon, and are shrunk towards inverse-error weights.

Weights are learned at up to four knots of the horizon, and are linear in log h between them. At a knot, with eₖ the
mean absolute scaled error of forecast k in the back-tests near it,

    aₖ = λ·gₖ + (1 − λ)·eₖ⁻⁶/Σeⱼ⁻⁶,

where g is from greedy ensemble selection. Back-tests overlap and cannot support a fine choice, so λ is only half
of the back-tests' credibility Z. Between the two autoregressions, of which one refines the other, it is Z.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import log
from statistics import fmean

from ...algebra import Matrix, Vector, columns_of, dot, identity
from ...ranks import exact
from ..learners.scale import shares
from ..problem.chooser import Chooser
from ..scoring.weights import greedy_selection

ERROR_POWER = 6  # a forecast with a tenth more error gets about half the weight
LARGEST_MISS = 10  # times a row's scale: a row that every forecast misses by more counts only this much


class Knots:
    """Up to four horizons, evenly spaced in their logarithms. What is learned at each is joined by lines between."""

    def __init__(self, longest: int) -> None:
        self.horizons = sorted({round(longest ** (k / 3)) for k in range(4)})
        self.longest = longest

    def shares(self, horizon: int) -> list[float]:
        """Beyond the last knot, that one has it all."""
        return [float(share) for share in shares(exact([*map(log, self.horizons)]), Fraction(log(horizon)))]

    def at(self, horizon: int, by_knot: Matrix) -> list[float]:
        return [dot(self.shares(horizon), column) for column in columns_of(by_knot)]

    def near(self, horizons: Sequence[int], w: Vector) -> list[dict[int, float]]:
        """For each knot, the back-tests that speak for it and their weights. If none does, all do."""
        by_knot = columns_of([self.shares(horizon) for horizon in horizons])
        found = [{k: w[k] * share for k, share in enumerate(own) if share} for own in by_knot]
        return [own or dict(enumerate(w)) for own in found]


def shrunk_weights(
    errors: Matrix, w: Vector, chooser: Chooser, name: str, selected_share: float = 0.5, least: float = 0
) -> list[float]:
    """errors[i][k] is forecast k's scaled error in back-test i. Any weight below `least` is dropped."""
    errors = [[error / max(1, min(map(abs, row)) / LARGEST_MISS) for error in row] for row in errors]

    def loss(weights: Vector) -> float:
        used = [k for k, weight in enumerate(weights) if weight]
        return fmean([abs(sum(row[k] * weights[k] for k in used)) for row in errors], w)

    sizes = [*map(loss, identity(len(errors[0])))]
    by_error = [(min(sizes) / size) ** ERROR_POWER if size > min(sizes) else 1 for size in sizes]
    pairs = zip(greedy_selection(len(sizes), loss), by_error, strict=True)
    weights = [selected_share * selected + (1 - selected_share) * own / sum(by_error) for selected, own in pairs]
    kept = [weight if weight >= least else 0 for weight in weights]
    own = [weight / sum(kept) for weight in kept]
    return chooser.choose(name, own, loss)
