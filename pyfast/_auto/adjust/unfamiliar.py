"""Rows that are unlike the training rows. `pyref/auto/adjust/unfamiliar.py` is the specification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import ndtri

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import UNKNOWN, Encoded
from ..._forecasts.batches import Interleaved, grid_levels
from ..._forecasts.blends import Average
from ..._forecasts.distributions import Distributions, Index
from ..._forecasts.tails import Widened
from ..learners.scale import Scale
from ..problem.keys import find_keys
from ..problem.problem import Problem
from .adjustment import Adjustment, Context
from .beyond import Beyond
from .groups import PRIME, Groups
from .probe import Probe
from .small_sample import N_LEVELS

FEW_ROWS = 10  # too few to learn from what a missing value means

_LEAST_ERROR = 1e-12  # of the centre's variance: an exact centre leaves every fallback weight just below 1
NORMAL = ndtri(grid_levels(N_LEVELS))


@dataclass(frozen=True, eq=False)
class Novelty(Stored):
    """What lies outside training: values `beyond` a range, and new `groups`. The residuals have the `variance`, times
    the square of the `scale` at a forecast's median."""

    variance: float
    scale: Scale
    beyond: Beyond
    groups: tuple[Groups, ...]

    def __post_init__(self) -> None:
        require(type(self.beyond) is Beyond and all(type(own) is Groups for own in self.groups), "an unknown novelty")

    @classmethod
    def learn(cls, probe: Probe) -> "Novelty":
        rows = np.arange(probe.problem.n)
        scale = probe.scale_of(rows, probe.held_out)
        groups = tuple(found for key in find_keys(probe.problem) if (found := Groups.learn(probe, key)))
        return cls(probe.variance_of(rows, probe.held_out), scale, Beyond.learn(probe, scale), groups)

    def are_novel(self, x: Floats) -> Array:
        found = self.beyond.are_outside(x)
        for groups in self.groups:
            found |= groups.are_new(x)
        return found

    def shared(self, x: Floats, named: Floats) -> tuple[Array, Floats]:
        """Return for each row what it is novel by, and that one's share of its variance. Rows that are novel by the
        same group, or by lying beyond a range, err together. In `named`, unseen categories differ."""
        keys, added = np.full(len(x), PRIME), self.beyond.added(x).mean(axis=0)
        for own in self.groups:
            is_greater = own.are_new(x) * own.variance > added
            keys = np.where(is_greater, own.hashes(named), keys)
            added = np.where(is_greater, own.variance, added)
        return keys, added / np.where(added, added + self.variance, 1)

    def deviations(
        self, medians: Floats, unknown: Floats, beyond: Floats, are_new: Sequence[Array]
    ) -> tuple[Floats, Floats]:
        """Return the usual standard deviations; and those to be added to forecasts that allow already for what is
        `unknown`. The rows lie so far `beyond` their ranges, and are new to some of the groups."""
        squares = self.scale.at(medians) ** 2
        usual = self.variance * squares
        pairs = zip(self.groups, are_new, strict=True)
        of_groups = [is_new * own.variance * own.scale.at(medians) ** 2 for own, is_new in pairs]
        whole = usual + reduce(np.maximum, of_groups, unknown * usual + beyond * squares)
        return np.sqrt(usual), np.sqrt(whole) - np.sqrt(usual + unknown * usual)

    def added(self, medians: Floats, x: Floats, unknown: Floats) -> tuple[Floats, Floats]:
        """Return the same, with one row for below the median and one for above it."""
        return self.deviations(medians, unknown, self.beyond.added(x), [own.are_new(x) for own in self.groups])

    def widened(self, forecasts: Distributions, x: Floats, unknown: Floats) -> Distributions:
        down, up = self.added(forecasts.ppf(np.array([[0.5]]))[:, 0], x, unknown)[1]
        return Widened(Widened(forecasts, down, np.minimum(NORMAL, 0)), up, np.maximum(NORMAL, 0))


@dataclass(frozen=True, eq=False)
class Unfamiliar(Adjustment):
    """It moves an unfamiliar row's quantiles towards those of the model's fallback, which averages over what it does
    not know; and widens them by any `novelty`.

    A new category, or a missing value in a feature that had next to none, leaves unknown what that feature adds to the
    centre. `variances` holds the variance of that, over the variance of the residuals. `texts` has the feature and
    the same of each text, which is unknown if it scores 0. If a row's unknown features have the variance u in
    all, the fallback's weight is √(u/(1 + u)).
    """

    variances: Floats
    missing_is_new: Array
    is_category: Array
    texts: tuple[tuple[int, float], ...] = ()
    novelty: Novelty | None = None

    @classmethod
    def learn(cls, probe: Probe, of_texts: dict[int, float]) -> "Unfamiliar":
        """Return a centre's, from the standard deviation of what each text adds to that."""
        influence = probe.stacked.influence
        error = probe.problem.target.squared_error(probe.held_out)
        error = max(error, _LEAST_ERROR * float(influence @ influence + sum(own**2 for own in of_texts.values()))) or 1
        texts = tuple((feature, own**2 / error) for feature, own in of_texts.items())
        return replace(cls.of(probe.problem, influence**2 / error), texts=texts, novelty=Novelty.learn(probe))

    @classmethod
    def of(cls, problem: Problem, variances: Floats) -> "Unfamiliar":
        n_missing = np.array([np.isnan(column[: problem.n]).sum() for column in problem.table.x])
        return cls(np.where(n_missing < problem.n, variances, 0), n_missing < FEW_ROWS, problem.table.n_categories > 0)

    @classmethod
    def of_shares(cls, problem: Problem, shares: Floats) -> "Unfamiliar":
        """Return the one whose fallback weight for one unknown feature is the root of its share."""
        return cls.of(problem, shares / np.maximum(1 - shares, _LEAST_ERROR))

    @cached_property
    def _has_categories(self) -> bool:
        return bool(self.is_category.any())

    def _unknown(self, encoded: Encoded) -> Floats:
        found = np.zeros(len(encoded.x))
        for feature, variance in self.texts:
            found += variance * (encoded.given[feature] == 0)
        if encoded.complete and not self._has_categories:
            return found
        is_unknown = (encoded.x == UNKNOWN) & self.is_category
        if not encoded.complete:
            is_unknown |= np.isnan(encoded.x) & self.missing_is_new
        if not is_unknown.any():
            return found
        return np.asarray(found + np.ascontiguousarray(np.where(is_unknown, self.variances, 0)).sum(axis=1))

    def fallback_weights(self, encoded: Encoded) -> Floats:
        unknown = self._unknown(encoded)
        return np.asarray(np.sqrt(unknown / (1 + unknown)))

    def stretches(self, encoded: Encoded, centres: Floats) -> Floats:
        """Return each row's standard deviation over a familiar one's, for a model that has no fallback."""
        unknown = self._unknown(encoded)
        if self.novelty is None:
            return np.sqrt(1 + unknown)
        usual, added = self.novelty.added(centres, encoded.x, unknown)
        return np.asarray(np.sqrt(1 + unknown) + added[1] / np.maximum(usual, _LEAST_ERROR))

    def are_unfamiliar(self, encoded: Encoded) -> Array:
        unknown = self._unknown(encoded)
        return unknown > 0 if self.novelty is None else np.logical_or(unknown, self.novelty.are_novel(encoded.x))

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        fallback, features, novelty = context.fallback, context.features, self.novelty
        if features is None or fallback is None:  # a held-out row was in training
            return forecasts
        unknown = self._unknown(features)
        weights = np.sqrt(unknown / (1 + unknown))

        def moved(rows: Index) -> Distributions:
            return Average((forecasts.take(rows), fallback(rows)), np.column_stack([1 - weights[rows], weights[rows]]))

        found = Interleaved.of(weights > 0, [forecasts.take, moved]) if weights.any() else forecasts
        if novelty is None or not (is_novel := novelty.are_novel(features.x)).any():
            return found

        def widened(rows: Index) -> Distributions:
            return novelty.widened(found.take(rows), features.x[rows], unknown[rows])

        return Interleaved.of(is_novel, [found.take, widened])
