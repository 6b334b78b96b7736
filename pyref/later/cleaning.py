"""Taking wild values and jumps of level out of a window.

A window holds a series' values up to an origin. It maps a step, counted from the first, to its value. A step with no
value is left out.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf

Window = Mapping[int, float]

LEAST_CHANGES = 8  # fewer do not show what is usual
STEPS_PER_WILD = 100
FAR = 5  # times the largest usual change


def far_change(window: Window) -> float:
    """One value in a hundred may be wild, and one more in any window. Each makes two large changes, and the largest of
    the others is usual. In a series that seldom changes, nothing is far."""
    changes = sorted((abs(after - before) for before, after in pairwise(window.values())), reverse=True)
    if len(changes) < LEAST_CHANGES:
        return inf
    return FAR * changes[2 * (1 + len(changes) // STEPS_PER_WILD)] or inf


def recurs(window: Window, step: int, seasons: Sequence[int], within: float) -> bool:
    """Whether the same phase of a neighbouring cycle comes this near. A seasonal peak is not wild."""
    others = [step + side * season for season in seasons for side in (-1, 1)]
    return any(abs(window[step] - window[other]) < within for other in others if other in window)


def without_wild_values(window: Window, seasons: Sequence[int], far: float) -> Window:
    """A wild value lies far beyond both its neighbours. The last value has only one, so it takes two values in a new
    place to show that the level has moved."""
    kept = dict(window)
    for step in window:
        before = [value for other, value in kept.items() if other < step][-1:]
        after = [value for other, value in kept.items() if other > step][:1]
        neighbours = before + after or [window[step]]
        apart = max(window[step] - max(neighbours), min(neighbours) - window[step])
        if apart > far and not recurs(kept, step, seasons, apart / 2):
            del kept[step]
    return kept


def without_jumps(window: Window, seasons: Sequence[int], far: float) -> Window:
    """What came before a jump is moved to the level after it, so that the old values still teach the season and the
    slope. They are moved in proportion where that has a meaning, and are shifted otherwise."""
    is_signed = min(window.values()) < 0
    moved = dict(window)
    factor, shift = 1.0, 0.0
    for later, step in pairwise(reversed(list(window))):
        jump = abs(window[later] - window[step])
        if jump > far and not all(recurs(window, end, seasons, jump / 2) for end in (step, later)):
            if not is_signed and window[step] > 0 and moved[later] > 0 and not shift:
                factor = moved[later] / window[step]
            else:
                shift = moved[later] - factor * window[step]
        moved[step] = factor * window[step] + shift
    return moved


def cleaned(window: Window, seasons: Sequence[int]) -> Window:
    far = far_change(window)
    return without_jumps(without_wild_values(window, seasons, far), seasons, far)
