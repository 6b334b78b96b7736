"""An episode that has ended, such as a lockdown. Its rows are left out, as in intervention analysis: they would bend
the seasons, and their errors would rule the spread for years.

A value *stands out* by its distance outside the range of the same step a year before and a year after, or two years,
whichever is more. In the last year, the range is that of the two years before. It is measured on a logarithm, in its
series' median change over a year. A step stands out by the median of its series, if half of them have a value.

The candidate is the stretch of steps with the largest sum of (distance − 2), and its depth is its mean distance. It is
an episode if

- it lasts three steps and a fifth of a year, and its depth is 6 or more;
- it has four times the sum of any other stretch, since what recurs belongs in the forecast;
- it began suddenly, by a third of its depth within three steps, which a boom does not;
- the three steps after it are within a third of its depth of the years before it, which a new level is not;
- no covariate marks it, since that covariate's effect must then be learned.
"""

from collections.abc import Collection, Iterable, Sequence
from math import asinh, ceil, inf
from statistics import fmean, median

from ...algebra import Vector, columns_of
from ...table import Cell
from .cleaning import Window
from .panel import Panel, Past


def in_usual_changes(values: Window, year: int) -> Window:
    """Return a series' logarithms, over their median change in a year; or nothing, if it has no such change."""
    size = median(map(abs, values.values()))
    z = {step: asinh(10 * y / size) for step, y in values.items() if size}
    usual = median([abs(z[step] - z[step - year]) for step in z if step - year in z] or [0])
    return {step: value / usual for step, value in z.items() if usual}


def standing_out(z: Window, step: int, year: int, last: int) -> float | None:
    """Return a value's distance, if it has the neighbours for one."""
    found = []
    for lags in [(1, 2)] if step + year > last else [(1, -1), (2, -2)]:
        if all(step - lag * year in z for lag in (0, *lags)):
            low, high = sorted(z[step - lag * year] for lag in lags)
            found.append(max(low - z[step], z[step] - high, 0))
    return max(found, default=None)


def change(z: Window, *signed_steps: tuple[int, int]) -> float | None:
    """Return the size of a sum of some steps' values with their signs, if the series has them all."""
    return (
        abs(sum(sign * z[step] for sign, step in signed_steps)) if all(step in z for _, step in signed_steps) else None
    )


def best_stretch(scores: Vector) -> tuple[int, int, float]:
    """Return the start, the stop and the sum of the stretch with the largest sum, by Kadane's algorithm."""
    best, start, total = (0, 0, 0.0), 0, 0.0
    for k, score in enumerate(scores):
        start, total = (k, score) if total <= 0 else (start, total + score)
        best = (start, k + 1, total) if total > best[2] else best
    return best


def find_episode(past: Past, year: int) -> tuple[int, int] | None:
    """Return its first and last step."""
    steps = range(min(each.step for each in past.observations), max(each.step for each in past.observations) + 1)
    if year < 2 or len(steps) < 2 * year + 4:
        return None
    series = [in_usual_changes(past.values_of(number), year) for number in range(past.n_series)]

    def of_most(values: Iterable[float | None], otherwise: float) -> float:
        known = [value for value in values if value is not None]
        return median(known) if 2 * len(known) >= len(series) else otherwise

    scores = [of_most((standing_out(z, step, year, steps[-1]) for z in series), 0) - 2 for step in steps]
    start, stop, score = best_stretch(scores)
    length = stop - start
    others = max(best_stretch(scores[:start])[2], best_stretch(scores[stop:])[2])
    if length < max(3, year / 5) or score < 4 * max(length, others) or stop + 3 > len(steps):
        return None
    second, before = steps[start + 1], steps[start + 1] - 3
    onset = of_most((change(z, (1, second), (-1, before), (-1, second - year), (1, before - year)) for z in series), 0)
    lag = year * ceil((length + 3) / year)
    remains = fmean(
        of_most((change(z, (1, step), (-1, step - lag)) for z in series), inf) for step in steps[stop : stop + 3]
    )
    return (steps[start], steps[stop - 1]) if onset >= (score / length + 2) / 3 >= remains else None


def marks(within: Sequence[Cell], others: Sequence[Cell], is_category: bool) -> bool:
    """Return whether most of an episode's values are as rare as one in twenty in the other rows: as a category, or as
    so extreme a number. A missing number counts as the largest."""

    def share(cell: Cell) -> float:
        if is_category:
            return fmean(other == cell for other in others)
        key, keys = (cell is None, cell or 0), [(other is None, other or 0) for other in others]
        return min(fmean(other <= key for other in keys), fmean(other >= key for other in keys))

    return fmean(share(cell) < 0.05 for cell in within) > 0.5


def without_episode(panel: Panel, year: int, covariates: Collection[int], categorical: Collection[int]) -> Panel:
    """A series that ended within the episode keeps its rows."""
    if (found := find_episode(Past.of(panel, [each.y for each in panel]), year)) is None:
        return panel
    within, others = (
        columns_of([each.features for each in panel if (found[0] <= each.step <= found[1]) == is_within])
        for is_within in (True, False)
    )
    if any(marks(within[k], others[k], k in categorical) for k in covariates):
        return panel
    going_on = {each.series for each in panel if each.step > found[1]}
    return [each for each in panel if each.series not in going_on or not found[0] <= each.step <= found[1]]
