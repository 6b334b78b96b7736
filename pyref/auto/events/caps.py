"""Limits that the data show: a cap on every total, or a ceiling that grows with the exposure.

A limit is shown when five outcomes were expected beyond it and none came, which is a chance of under 1%.

**A cap** is the greatest target. Let c₁ rows have that value, and c₂ the next one down. Counts that go on dying away
as Poisson's do would put about c₁²/(2c₂) rows beyond it. But outcomes that follow the exposure closely also end
abruptly, at the longest exposure. So it is no cap if only the longest exposures reach it, although the shorter ones had
three such rows to expect.

A cost at the cap is censored. It is learned as the cap plus its expected excess, by an exponential distribution: the
sum of all costs over the number of those below the cap. The forecast is clipped afterwards, which puts the mass back.

**A ceiling** is c times the exposure, where c is 1 if no outcome passes its exposure, and else the greatest ratio if
five rows share that. The held-out forecasts say how many outcomes were expected beyond it. If outcomes and exposures
are whole and c is 1, they are successes among trials; for those it is enough that Poisson counts would pass it, or
that two rows of five trials or more had nothing but successes.
"""

from collections import Counter
from collections.abc import Sequence
from math import exp, inf, lgamma, log

from ...algebra import Vector, dot
from ...forecast import Distribution
from ..problem.task import Task

SHOWN = 5
SLACK = 1e-9  # by which equal ratios differ


def may_be_trials(task: Task) -> bool:
    pairs = zip(task.y, task.exposure, strict=True)
    return max(task.exposure) > 1 and all(y % 1 == exposure % 1 == 0 and y <= exposure for y, exposure in pairs)


def find_cap(task: Task) -> float:
    """Return the cap, or infinity. Successes that reach the greatest number of trials need no other."""
    counts = sorted(Counter(y for y, _ in set(zip(task.y, task.units, strict=True))).items())
    if len(counts) < 2:
        return inf
    (_, next_count), (cap, count) = counts[-2:]
    if count < SHOWN or count**2 < 2 * SHOWN * next_count or (may_be_trials(task) and cap == max(task.exposure)):
        return inf
    shorter = [row for row, exposure in enumerate(task.exposure) if exposure < 0.8 * max(task.exposure)]
    expected = count * sum(task.exposure[row] for row in shorter) / sum(task.exposure)
    return inf if expected >= 3 and all(task.y[row] < cap for row in shorter) else cap


def uncensored(y: Vector, w: Vector, cap: float) -> list[float]:
    """Some cost lies between 0 and the cap."""
    excess = dot(w, y) / dot(w, [0 < own < cap for own in y])
    return [own + excess * (own == cap) for own in y]


def poisson_beyond(count: int, mean: float) -> float:
    return 1 - sum(exp(k * log(mean) - mean - lgamma(k + 1)) for k in range(count + 1))


def find_ceiling(task: Task, forecasts: Sequence[Distribution]) -> float:
    """Return c, or infinity."""
    ratios = [y / exposure for y, exposure in zip(task.y, task.exposure, strict=True)]
    is_shared = sum(ratio >= (1 - SLACK) * max(ratios) for ratio in ratios) >= SHOWN
    c = 1 if may_be_trials(task) else max(ratios) if is_shared else 1 if max(ratios) <= 1 else inf
    pairs = [pair for pair in zip(forecasts, task.exposure, strict=True) if c * pair[1] < task.limits[1]]
    if may_be_trials(task):
        n_full = sum(y == trials >= SHOWN for y, trials in zip(task.y, task.exposure, strict=True))
        if n_full > 1 or sum(poisson_beyond(int(trials), float(own.mean())) for own, trials in pairs) >= SHOWN:
            return c
    return c if c < inf and sum(own.sf((1 + SLACK) * c * exposure) for own, exposure in pairs) >= SHOWN else inf
