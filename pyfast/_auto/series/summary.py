"""The series model's scores in its back-tests, beside seasonal naive's; and what its summary says."""

from textwrap import fill
from typing import cast

import numpy as np
from scipy.stats import norm

from ..._base.findings import warn
from ..._base.native import Floats
from ..._base.text import text_table
from ..._encoding.schema import Schema
from ..._forecasts.coverage import Coverage
from ..adjust.support import Support
from ..scoring.held_out import LEVELS, LOSS_WORDS, HeldOut, mean_pinball
from .clock import Clock
from .global_model import GlobalModel
from .keys import Series
from .past import BASE_FORECASTS, Past, Requests

MEMBERS = "history", "covariates"
_RANGES = 4  # of the horizon
_LISTED = 5  # base forecasts

Line = tuple[int, int, float, float, float]
"""The end of a range of horizons, its back-tests, their loss, seasonal naive's, and the coverage of 90% intervals."""


def scores_by_horizon(held_out: HeldOut, naive: Floats, support: Support) -> tuple[Line, ...]:
    """Return a line for each range. Seasonal naive is given the quantiles of its own scaled errors there."""
    y, ours = support.confine(held_out.winsorised), held_out.quantiles
    horizons, scales, w = held_out.steps_ahead, cast(Floats, held_out.scales), held_out.w
    ends = np.unique(np.quantile(horizons, np.arange(1, _RANGES + 1) / _RANGES, method="higher"))
    lines = []
    for number, end in enumerate(ends.tolist()):
        rows = np.flatnonzero(ends.searchsorted(horizons) == number)
        errors = np.quantile((y - naive)[rows] / scales[rows], LEVELS[0], method="inverted_cdf")
        theirs = support.confine(naive[rows, None] + scales[rows, None] * errors)
        losses = [mean_pinball(quantiles, y[rows], w[rows]) for quantiles in (ours[rows], theirs)]
        covered = Coverage.of(ours[rows][:, [0, -1]], y[rows], w[rows], np.arange(len(rows))).share
        lines.append((end, len(rows), losses[0], losses[1], covered))
    return tuple(lines)


def warn_unless_it_beats_naive(by_horizon: tuple[Line, ...]) -> None:
    _, counts, ours, theirs, _ = np.transpose(by_horizon)
    if counts @ ours > counts @ theirs:
        warn(
            "In its back-tests this model does not beat seasonal naive, which repeats each series' last season, or its "
            "last value. summary() has both losses. Its intervals still rest on its own errors."
        )


def seasonal_naive_crps(past: Past, clock: Clock, requests: Requests, y: Floats) -> Floats:
    """Return the CRPS of repeating each series' last season, or its last value. Its errors are normal, with the usual
    size of that series' changes over a season, and add up from one season to the next."""
    base = past.base_forecasts(requests, clock)
    cycles = np.ceil(requests.horizons / (clock.seasons[0] if clock.seasons else 1))
    usual = np.where(base.short_change > 0, base.short_change, base.error)
    deviation = np.sqrt(np.pi / 2) * np.hypot(usual * np.sqrt(cycles), base.scatter)
    errors = y - base.values[:, BASE_FORECASTS.index("seasonal naive")]
    z = errors / np.where(deviation > 0, deviation, 1)
    of_normal = deviation * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
    return np.where(deviation > 0, of_normal, np.abs(errors))


def _weights_tables(learned: GlobalModel) -> list[str]:
    """Return the weights of the members, and of the leading base forecasts over all members, at the two end knots."""
    ends = learned.weights[[0, -1]]
    by_name = dict[str, Floats]()
    for member, shares in zip(learned.members, ends.T, strict=True):
        for name, weights in zip(member.base_forecasts, member.weights[[0, -1]].T, strict=True):
            by_name[name] = by_name.get(name, 0) + shares * weights
    leading = sorted(by_name, key=lambda name: -by_name[name].sum())
    others = sum(by_name[name] for name in leading[_LISTED:]) + np.zeros(2)
    base = [*((name, *by_name[name].tolist()) for name in leading[:_LISTED]), ("all others", *others.tolist())]
    header = "weight 1 step ahead", f"{learned.knots[-1]:.0f} ahead"
    members = [(name, *shares) for name, shares in zip(MEMBERS, ends.T.tolist(), strict=False)]
    return [text_table(("member", *header), members), text_table(("base forecast", *header), base)]


def describe(
    learned: GlobalModel, by_horizon: tuple[Line, ...], series: Series, schema: Schema, notes: list[str]
) -> list[str]:
    keys = " and ".join(repr(schema.name(feature)) for feature in series.features)
    seasons = " and ".join(map(str, learned.clock.seasons))
    words = [
        LOSS_WORDS,
        "The weights and the spread were chosen on these back-tests, so expect somewhat less coverage.",
        f"Later rows go on from the end of each of the {len(series):,} series of {keys}."
        if keys
        else "All rows are one series.",
        f"A step is {learned.clock.step_in_words()}.",
        f"Seasons of {seasons} steps are looked for in each series." if seasons else "There is no season.",
        *notes,
    ]
    members = 'The member "history" combines base forecasts of each series\' own values.'
    if len(learned.members) > 1:
        members += ' The member "covariates" adds a covariate model to base forecasts of its residuals.'
    if learned.members[-1].autoregression is not None:
        lagged = ", ".join(repr(schema.name(feature)) for feature in learned.lagged_covariates)
        members += f" The autoregressions read the lags of the target{' and of ' + lagged if lagged else ''}."
    if learned.intermittent is not None:
        members += " Series that are often zero get a forest of their own, for intermittent demand."
    if learned.pooled is not None:
        members += " A series with less than two cycles borrows the others' seasons."
    members += " Rows in the past, and new series, get a tabular model instead."
    header = "steps ahead, up to", "back-tests", "loss", "seasonal naive's", "coverage of 90%"
    return [text_table(header, by_horizon), fill(" ".join(words), 80), *_weights_tables(learned), fill(members, 80)]
