"""The losses of two forecasts that anyone could make."""

import numpy as np
from scipy.stats import norm

from .._base.native import Array, Floats
from .._recipe.later.clock import Clock
from .._recipe.later.past import SEASONAL_NAIVE, Past


def constant_crps(values: Floats, w: Floats | None, y: Floats) -> Floats:
    """Of the distribution of some weighted values, at each outcome: E|X − y| − ½E|X − X′|."""
    order = np.argsort(values)
    middle = np.median(values)  # so that no large sums cancel
    ascending = values[order] - middle
    mass = np.ones(len(values)) / len(values) if w is None else w[order] / w.sum()
    below = np.append(0, mass.cumsum())
    sums = np.append(0, (mass * ascending).cumsum())

    def mean_distance(at: Floats) -> Floats:
        count = ascending.searchsorted(at)
        return np.asarray(at * (2 * below[count] - 1) + sums[-1] - 2 * sums[count])

    return np.maximum(mean_distance(y - middle) - mass @ mean_distance(ascending) / 2, 0)


def seasonal_naive_crps(past: Past, clock: Clock, series: Array, steps: Array, y: Floats) -> Floats:
    """It repeats each series' last season, or its last value. Its errors are normal, with the usual size of that
    series' changes over a season, and add up from one season to the next."""
    questions = past.ask(series, steps)
    guesses = past.guess(questions, clock)
    cycles = np.ceil(questions.horizons / (clock.seasons[0] if clock.seasons else 1))
    usual = np.where(guesses.short_change > 0, guesses.short_change, guesses.error)
    deviation = np.sqrt(np.pi / 2) * np.hypot(usual * np.sqrt(cycles), guesses.scatter)
    errors = y - guesses.values[:, SEASONAL_NAIVE]
    z = errors / np.where(deviation > 0, deviation, 1)
    of_normal = deviation * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
    return np.where(deviation > 0, of_normal, np.abs(errors))
