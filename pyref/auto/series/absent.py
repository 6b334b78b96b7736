"""Steps that have no row. They are unknown, unless the table is a log that leaves out its zeros.

In such a log nearly all the targets are positive multiples of one amount. Let n₁ and n₂ be the numbers of ones and
twos, in that amount. Whatever mixture of Poisson distributions they came from, about n₀ = n₁(n₁ − 1)/(2n₂ + 2) zeros or
more came with them, which is Chao's lower bound. With A absent steps among N, the table lacks its zeros if A ≥ N/10 and
n₀ ≥ A/4.
"""

from itertools import groupby
from statistics import fmean

from .panel import Panel, Record


def lacks_its_zeros(panel: Panel) -> bool:
    least = min((each.y for each in panel if each.y > 0), default=1)
    y = [round(each.y / least, 6) for each in panel]
    steps = [{each.step for each in own} for _, own in groupby(panel, lambda each: each.series)]
    n_steps = sum(max(own) - min(own) + 1 for own in steps)
    n_absent = n_steps - sum(map(len, steps))
    expected = y.count(1) * (y.count(1) - 1) / (2 * y.count(2) + 2)
    are_counts = fmean(value > 0 and value % 1 == 0 for value in y) >= 0.98
    return are_counts and n_absent >= 0.1 * n_steps and expected >= n_absent / 4


def absent_steps(panel: Panel) -> list[tuple[int, Record]]:
    """Return each step that a series lacks, from its first row to the table's end, with its latest row before that.
    The zero that is put in has that row's other columns."""
    last = max(each.step for each in panel)
    found = []
    for each, following in zip(panel, [*panel[1:], None], strict=True):
        stop = following.step if following and following.series == each.series else last + 1
        found += [(step, each) for step in range(each.step + 1, stop)]
    return found
