"""Finding groups of rows that nobody named, such as patients.

A *key* is a set of features that tells groups apart: an identifier, or features that are constant together.
"""

from collections import Counter
from collections.abc import Sequence

from ... import rng
from .problem import Problem, Row

LEAST_GROUPS = 20


def agreement(rows: Sequence[Row], key: Sequence[int]) -> float:
    """Return the chance that two different rows agree in all these features."""
    counts = Counter(tuple(row[feature] for feature in key) for row in rows).values()
    return sum(count * (count - 1) for count in counts) / (len(rows) * (len(rows) - 1))


def find_keys(problem: Problem) -> list[tuple[int, ...]]:
    """A key starts from one of the six features in which rows agree least, though a row has a twin there on average.

    It takes in each feature that is constant within its groups. Until one of those has confirmed the groups, it also
    takes a coarser one in which their rows agree three times as often as chance, if a row is left with two twins.
    The first three keys are returned.
    """
    if problem.n < 2 * LEAST_GROUPS:
        return []
    sample = rng.deal(problem.stream("groups"), range(problem.n), [min(problem.n, 10_000)])[0]
    rows = [problem.table.X[row] for row in sample]
    chances = {feature: agreement(rows, [feature]) for feature in range(problem.d) if feature not in problem.signs}
    repeated = sorted(
        (k for k, chance in chances.items() if chance * (problem.n - 1) >= 1 and chance < 1), key=chances.__getitem__
    )[:24]
    keys = []
    for start in (feature for feature in repeated[:6] if chances[feature] < 1 / 10):
        key = [start]
        is_confirmed = False
        for only_constant in True, False, True:
            for feature in (feature for feature in repeated if feature not in key):
                together = agreement(rows, [*key, feature])
                share = together / agreement(rows, key)
                is_constant = share > 0.95 and 1 - share <= (1 - chances[feature]) / 10
                is_linked = share > 3 * chances[feature] >= 3 * chances[start] and together * (problem.n - 1) >= 2
                if is_constant or (is_linked and not only_constant and not is_confirmed):
                    key.append(feature)
                    is_confirmed |= is_constant and chances[feature] < 1 / 5
        keys.append(tuple(sorted(key)))
    return list(dict.fromkeys(keys))[:3]
