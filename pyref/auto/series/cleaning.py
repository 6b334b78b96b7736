"""Cleaning a series of additive outliers, temporary changes and level shifts, before its base forecasts are made.

A change is *far* if it is five times the largest usual one, and does not recur a season away. Only the copy that the
base forecasts read is cleaned: the back-tests' outcomes are not.

A window holds a series' values up to an origin. It maps a step to its value. A step with no value is left out.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import dropwhile, pairwise, takewhile
from math import inf
from statistics import fmean

Window = Mapping[int, float]

LEAST_CHANGES = 8  # fewer do not show what is usual
STEPS_PER_OUTLIER = 100
FAR = 5  # times the largest usual change
BESIDE_JUMP = 3  # values on each side, whose means measure it


def since_launch(window: Window) -> Window:
    """Return it without the zeros before a launch. That is when all its k demands lie in the latest m of n steps, the
    chance (m/n)ᵏ of which is below one in ten thousand; and fewer than a quarter of those m are zero."""
    since = dict(dropwhile(lambda each: not each[1], window.items()))
    count = sum(map(bool, since.values()))
    return since if (len(since) / len(window)) ** count < 1e-4 and count > 0.75 * len(since) else window


def far_change(window: Window) -> float:
    """One value in a hundred may be an outlier, and one more in any window. Each makes two large changes, and the
    largest of the others is usual. In a series that seldom changes, nothing is far."""
    changes = sorted((abs(after - before) for before, after in pairwise(window.values())), reverse=True)
    if len(changes) < LEAST_CHANGES:
        return inf
    return FAR * changes[2 * (1 + len(changes) // STEPS_PER_OUTLIER)] or inf


def recurs(window: Window, step: int, seasons: Sequence[int], within: float) -> bool:
    """Whether the same phase of a neighbouring cycle comes this near. A seasonal peak is no outlier."""
    others = [step + side * season for season in seasons for side in (-1, 1)]
    return any(abs(window[step] - window[other]) < within for other in others if other in window)


def without_outliers(window: Window, seasons: Sequence[int], far: float) -> Window:
    """An outlier lies far beyond both its neighbours. The last value has only one, so it takes two values in a new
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


def jumps(window: Window, seasons: Sequence[int], far: float) -> list[int]:
    """The steps after which the values move far, unless they do about the same in a neighbouring cycle."""
    found = []
    for step, later in pairwise(window):
        move = window[later] - window[step]
        shifts = [side * season for season in seasons for side in (-1, 1)]
        others = [window[later + by] - window[step + by] for by in shifts if {step + by, later + by} <= window.keys()]
        if abs(move) > far and not any(abs(move - other) < abs(move) / 2 for other in others):
            found.append(step)
    return found


def without_excursions(window: Window, seasons: Sequence[int], far: float) -> Window:
    """A jump is no new level if the values come back, as after a shop's closure. What lies between is dropped, if it is
    less than what came before."""

    def is_away(start: int, step: int) -> bool:
        return abs(window[step] - window[start]) > far / 2

    kept = dict(window)
    for start in jumps(window, seasons, far):
        if start in kept:
            after = [step for step in kept if step > start]
            away = list(takewhile(partial(is_away, start), after))
            if len(away) < min(len(after), len(kept) - len(after)):
                kept = {step: value for step, value in kept.items() if step not in away}
    return kept


def without_slumps(window: Window, seasons: Sequence[int], far: float) -> Window:
    """Nor is a jump a new level if it only comes back to where the values were before they slid away, as at the end of
    a lockdown. What lies between is dropped, if it is less than a quarter of what came before."""
    kept = dict(window)
    for end in jumps(window, seasons, far):
        after = window[min(step for step in window if step > end)]
        before = [step for step in reversed(kept) if step <= end]
        n_away = next((k for k, step in enumerate(before) if abs(window[step] - after) <= far / 2), len(before))
        if 4 * n_away < len(before) - n_away:
            kept = {step: value for step, value in kept.items() if step not in before[:n_away]}
    return kept


def without_jumps(window: Window, seasons: Sequence[int], far: float) -> Window:
    """What came before a jump is moved to the level after it, so that the old values still teach the season and the
    slope. They are moved in proportion where that has a meaning, and are shifted otherwise. Values that never moved,
    such as the zeros before a launch, teach nothing and are dropped, with all before them."""
    is_signed = min(window.values()) < 0
    moved = dict(window)
    ends = [min(window) - 1, *jumps(window, seasons, far)]
    for start, end in reversed(list(pairwise(ends))):
        piece = {step: value for step, value in window.items() if start < step <= end}
        if len(set(piece.values())) == 1 < len(piece):
            return {step: value for step, value in moved.items() if step > end}
        before = fmean(list(piece.values())[-BESIDE_JUMP:])
        after = fmean([value for step, value in moved.items() if step > end][:BESIDE_JUMP])
        in_proportion = not is_signed and before > 0 and after > 0
        moved |= {step: y * after / before if in_proportion else y + after - before for step, y in piece.items()}
    return moved


def cleaned(window: Window, seasons: Sequence[int]) -> Window:
    far = far_change(window)
    for clean in without_outliers, without_excursions, without_slumps, without_jumps:
        window = clean(window, seasons, far)
    return window
