"""A member for later rows: a stack of simple forecasts, plus a scale times a forest of the back-tests' scaled errors.

One follows each series' own values. The other follows what remains of them once the columns' effects are taken out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._base.native import Array, Floats, lib
from ..._base.stored import Stored, require
from ..._data.holdout import WholeUnits
from ..._data.schema import Encoded
from ..._data.table import Table, Targets
from ..._trees.grow import Options
from ..._trees.wild import fences
from ..blend.support import Support
from ..members.member import Forest
from ..problem.forests import LEFT_OUT_CRPS, Habit, grow_ensemble
from ..problem.problem import Problem
from ..problem.target import Target
from .effects import Adjustment, Effects
from .noise import Noise
from .past import Guesses
from .setting import Setting
from .trials import GOLDEN, TimeTrials
from .weights import at_horizons, cautious_weights, says_at_knots

_DISAGREEMENT = 0.7  # of the simple forecasts' mean distance from their stack, which joins the scale
_TRUST_TO_SEE = 0.75  # which is thirty separate surprises
_SIZE_ROUNDS = 8  # each takes the sizes about halfway to where they settle
_N_TREES = 60  # their leaves are large, so more would change little
_LEAST_LEAF = 15  # trials
_LEAST_LEAVES = 16  # that the trials must have room for
_FEATURE_SHARE = 0.6  # that a split tries, so that the trees differ
_LARGEST_RATIO = 1000  # of two sizes, one of which may be zero
_DECIMALS = 6  # of a feature that is free of units. Beyond them it has only rounding to split on


class Reading(NamedTuple):
    """What a follower is told of some questions: the simple forecasts in the target's own terms, the scale of their
    errors, the facts about each series at its origin, the horizons, and the features of the rows themselves."""

    forecasts: Floats
    scales: Floats
    facts: Floats
    horizons: Array
    columns: Floats

    @classmethod
    def of(
        cls,
        noise: Noise,
        support: Support,
        own: Guesses,
        horizons: Array,
        longest: float,
        remainder: "Remainder | None" = None,
    ) -> "Reading":
        """The scale always rests on the series' own values. A model's remainders are too small on the rows that it was
        fitted to, which at the end are all of them."""
        error = noise.one_step(own)
        facts = [own.zero_share, own.since_nonzero, error / np.maximum(own.level, error / _LARGEST_RATIO)]
        facts += [own.error / error, own.short_change / error, own.long_change / error]
        followed = own
        forecasts = own.values
        columns = [horizons, own.season.round(_DECIMALS)]
        if remainder is not None:
            followed, (offsets, lengths), features = remainder
            forecasts = offsets[:, None] + lengths[:, None] * followed.values
            columns = [features, *columns, (offsets / np.maximum(own.level, error)).round(_DECIMALS)]
        facts += [followed.alpha, followed.strength]
        scales = np.hypot(noise.scale(own) * noise.growth(own, horizons, longest), own.unrest)
        forecasts = np.clip(forecasts, support.low, support.high)
        return cls(forecasts, scales, np.column_stack(facts), horizons, np.column_stack(columns))


class Remainder(NamedTuple):
    """The guesses of what remains after the effects, the way back, and the features of the rows that are asked for."""

    guesses: Guesses
    adjustment: Adjustment
    columns: Floats


def _sizes_at(knots: Floats, horizons: Array, sizes: Floats) -> Floats:
    """A power of the horizon between each two knots."""
    return np.exp(np.interp(np.log(horizons), np.log(knots), np.log(sizes)))


def _fit_sizes(errors: Floats, knots: Floats, horizons: Array, says: Sequence[tuple[Array, Floats]]) -> Floats:
    """Those over which the absolute errors around each knot average 1, as Laplace's law would have it."""
    sizes = np.ones(len(knots))
    for _ in range(_SIZE_ROUNDS if errors.any() else 0):
        relative = errors / _sizes_at(knots, horizons, sizes)
        sizes = sizes * [np.average(relative[rows], weights=w) for rows, w in says]
        sizes = np.maximum(sizes, sizes.max() / _LARGEST_RATIO)
    return sizes


class Located(NamedTuple):
    centres: Floats
    scales: Floats
    features: Encoded


def _locate(reading: Reading, knots: Floats, by_knot: Floats, sees_series: bool) -> Located:
    """Every feature is free of the target's units, so that series of any size can teach each other."""
    weights = at_horizons(knots, reading.horizons, by_knot)
    first = reading.forecasts[:, :1]
    centres = first[:, 0] + ((reading.forecasts - first) * weights).sum(axis=1)  # exact where they all agree
    distances = reading.forecasts - centres[:, None]
    disagreement = (np.abs(distances) * weights).sum(axis=1)
    scales = np.hypot(reading.scales, _DISAGREEMENT * disagreement)
    x = reading.columns
    if sees_series:
        about_series = np.column_stack([reading.facts, disagreement / reading.scales, distances / scales[:, None]])
        x = np.hstack([x, about_series.round(_DECIMALS)])
    return Located(centres, scales, Encoded(x, not np.isnan(reading.columns).any()))


def _sized(located: Located, reading: Reading, sizes: Floats) -> Located:
    """A size above 1 allows for errors that no forecast saw coming, so it does not magnify their disagreement."""
    unforeseen = np.sqrt(np.maximum(sizes**2 - 1, 0)) * reading.scales
    return located._replace(scales=np.hypot(np.minimum(sizes, 1) * located.scales, unforeseen))


@dataclass(frozen=True, eq=False)
class Follower(Stored):
    """For each knot of the horizon, the simple forecasts' `weights` and the `sizes` of the scaled errors. The forest
    `sees_series` if there were trials enough to learn from their facts; with few, those only say when a trial was."""

    effects: Effects | None
    weights: Floats
    sizes: Floats
    errors: Forest
    sees_series: bool

    def __post_init__(self) -> None:
        require(type(self.errors) is Forest, "a member without trees")
        require(self.weights.shape == (len(self.sizes), lib.SW_N_GUESSES), "weights of other forecasts")

    def locate(self, reading: Reading, knots: Floats) -> Located:
        located = _locate(reading, knots, self.weights, self.sees_series)
        return _sized(located, reading, _sizes_at(knots, reading.horizons, self.sizes))


def tamed_by_row(errors: Floats, rows: Array) -> Floats:
    """A wild row has many trials, so the fences are those of each row's last."""
    last = np.unique(rows[::-1], return_index=True)[1]
    return np.clip(errors, *fences(np.sort(errors[::-1][last])))


def with_unknown_bias(errors: Floats, trials: TimeTrials) -> Floats:
    """Errors of one surprise share a bias, so a few surprises tell its usual size but hardly its sign. Each error keeps
    the trusted part of its surprise's median, and gets a normal draw of the rest's size in place of the rest. Near
    horizons have more surprises and less bias, so each doubling of the horizon is taken by itself."""
    normal = ndtri((np.arange(len(errors)) * GOLDEN + 0.5) % 1)
    ends = np.minimum(2 ** np.ceil(np.log2(trials.questions.horizons)), trials.longest)
    found = errors.copy()
    for end in np.unique(ends).tolist():
        own = np.flatnonzero(ends == end)
        _, surprises, sizes = np.unique(trials.surprises(end)[own], return_inverse=True, return_counts=True)
        ascending = errors[own][np.lexsort((errors[own], surprises))]
        biases = ascending[np.cumsum(sizes) - 1 - sizes // 2][surprises]
        trust = trials.trust(end)
        found[own] += biases * (trust - 1 + normal[own] * np.sqrt(1 - trust**2))
    return found


def _grow_errors(setting: Setting, trials: TimeTrials, features: Encoded, errors: Floats, has_columns: bool) -> Forest:
    """The trials of one surprise are alike, so a leaf holds at least so many."""
    true = Targets.of(errors, trials.w)
    n_labels = np.zeros(features.x.shape[1], np.uint32)
    if has_columns:
        n_labels[: len(setting.features.n_labels)] = setting.features.n_labels
    table = Table.of(features, n_labels, true.rows)
    holdout = WholeUnits.of(trials.units[true.rows], len(trials))
    problem = Problem(table, Target.tamed(true), holdout, np.zeros(0, np.intc), setting.seed, setting.workers)
    n_surprises = int(trials.surprises(trials.longest).max() + 1)
    leaf = max(_LEAST_LEAF, len(trials) // max(n_surprises, _LEAST_LEAVES))
    n_features = math.ceil(_FEATURE_SHARE * problem.d)
    options = Options(LEFT_OUT_CRPS, max_features=n_features, min_samples_leaf=leaf, splitter="random")
    name = "columns" if has_columns else "past"
    return Forest.of(grow_ensemble(problem, name, Habit(options, share=0.5, n_trees=_N_TREES))[0])


def learn_follower(
    setting: Setting, trials: TimeTrials, reading: Reading, knots: Floats, effects: Effects | None
) -> tuple[Follower, Located]:
    says = says_at_knots(knots, reading.horizons, trials.w)
    errors = (trials.y[:, None] - reading.forecasts) / reading.scales[:, None]
    weights = np.array(
        [cautious_weights(errors[rows], w, trials.trust(knot)) for knot, (rows, w) in zip(knots, says, strict=True)]
    )

    sees_series = trials.trust(knots[-1]) > _TRUST_TO_SEE
    located = _locate(reading, knots, weights, sees_series)
    scaled = tamed_by_row((trials.y - located.centres) / located.scales, trials.rows)
    sizes = _fit_sizes(np.abs(scaled), knots, reading.horizons, says)
    sized = _sized(located, reading, _sizes_at(knots, reading.horizons, sizes))
    scaled = scaled * (located.scales / sized.scales)
    if not sees_series:
        scaled = with_unknown_bias(scaled, trials)
    forest = _grow_errors(setting, trials, located.features, scaled, has_columns=effects is not None)
    return Follower(effects, weights, sizes, forest, sees_series), sized
