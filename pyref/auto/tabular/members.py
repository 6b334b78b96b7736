"""The members of the tabular blend. Each forecasts a new row, and a training row without its own target.

A *plain* member is a quantile regression forest: a row's forecast is the distribution of the training targets in its
leaves. `problem/forests.py` has the three kinds, which differ in their leaves' size and in how they cut.

The *centred* member is a location–scale model,

    y = μ(x) + σ(μ(x))·ε,

where μ is the stack, σ is the curve of `learners/scale.py`, and the distribution of ε given x is a smooth forest of the
held-out residuals (yᵢ − μ₋ᵢ)/σ(μ₋ᵢ). That forest sees the table's own features and no others:
`learners/own_target.py` says why.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...forecast import Distribution
from ...forest import fences
from ...grid import on_grid
from ...ranks import exact
from ..learners.centre import Candidate
from ..learners.scale import scale_of
from ..problem.forests import ForestSettings, as_shares, grow_ensemble, importances, pilot, smooth
from ..problem.problem import Problem, Row


class Member(NamedTuple):
    """A training row that every tree has seen has no forecast out of bag."""

    forecast: Callable[[Row], Distribution]
    out_of_bag: Callable[[int], Distribution | None]
    importances: Sequence[float]


def plain(problem: Problem, name: str, settings: ForestSettings) -> Member:
    grown = grow_ensemble(problem, problem.stream(name), settings)
    forest = on_grid(grown, problem.table, may_be_looked_up=True, units=problem.units)
    return Member(forest.forecast, forest.out_of_bag, importances(forest))


def scaled(residuals: Sequence[float], scales: Sequence[Fraction]) -> list[float]:
    """Return each residual over its scale. An outlier says nothing of its scale. So what lies beyond the fences is
    measured in the greatest one, and no other row can be forecast a larger excess than was seen."""
    plain = [residual / scale for residual, scale in zip(residuals, scales, strict=True)]
    low, high = fences(sorted(exact(plain)))
    fenced = [float(max(low, min(value, high))) for value in plain]
    greatest = max(scales)
    return [kept + (value - kept) * scale / greatest for value, kept, scale in zip(plain, fenced, scales, strict=True)]


def centre_shares(centre: Candidate) -> list[float]:
    return as_shares([size**2 for size in centre.influence])


def centred(problem: Problem, centre: Candidate) -> Member:
    """Under monotone constraints σ is constant, since it could otherwise move a quantile the wrong way."""
    scale = scale_of(centre.held_out, problem.y, problem.table.w, is_constant=bool(problem.signs))
    residuals = [y - own for y, own in zip(problem.table.y, centre.held_out, strict=True)]
    remaining = problem.with_true_values(scaled(residuals, [*map(scale, centre.held_out)]))
    # Where the centre explains all, what it leaves is fine detail, for small leaves. Otherwise it is noise. Under
    # constraints no learner follows fine detail, so the leaves are half as large.
    variance = problem.squared_error([problem.average(problem.y)] * problem.n)
    unexplained = min(1, problem.squared_error(centre.held_out) / (variance or 1))
    settings = pilot(remaining, smooth(remaining, round((4 + 60 * unexplained) / (2 if problem.signs else 1))))
    grown = grow_ensemble(remaining, problem.stream("centred"), settings)
    forest = on_grid(grown, remaining.table)

    def around(location: float, errors: Distribution) -> Distribution:
        size = scale(location)
        return errors.transform(lambda error: location + float(size) * error)

    def out_of_bag(row: int) -> Distribution | None:
        errors = forest.out_of_bag(row)
        return errors and around(centre.held_out[row], errors)

    # A feature's importance is in the centre as far as that explains the variance, and else in the forest.
    pairs = zip(centre_shares(centre), importances(forest), strict=True)
    shares = [(1 - unexplained) * of_centre + unexplained * of_forest for of_centre, of_forest in pairs]
    return Member(lambda row: around(centre.predict(row), forest.forecast(row)), out_of_bag, shares)
